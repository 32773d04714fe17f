use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{RecordBatch, StringViewArray};
use arrow::compute::concat_batches;
use combdb_types::arrays::arrow_schema;
use combdb_types::{Column, HiveType};

use super::read::SplitCells;
use crate::codec::Codec;
use crate::testing::*;
use crate::{ByteSource, Container, FileFormat, MemorySource, Scan, SerDe};

const SMALL_GROUPS: (&str, &str) = ("hive.io.rcfile.record.buffer.size", "3000");

fn binary_format(codec: &str, columns: Vec<Column>, property: (&str, &str)) -> FileFormat {
    format(Container::RcFile, SerDe::LazyBinaryColumnar, columns, &[&compression(codec)[..], &[property]].concat())
}

#[test]
fn rows_come_back_once_from_any_splits() {
    let rows = random_rows(&every_type(), 60, 1);
    for codec in Codec::ALL.map(Codec::short_name).into_iter().chain(["none"]) {
        let format = binary_format(codec, every_type(), SMALL_GROUPS);
        let file = write_file(&format, &rows, 17).unwrap();
        for split_bytes in [61, 4000, usize::MAX] {
            assert_eq!(read_file(&format, &file, split_bytes, &all_columns(&format)).unwrap(), rows, "{codec}");
        }
    }
}

#[test]
fn the_old_header_is_written_and_read() {
    let format = binary_format("gzip", every_type(), ("hive.exec.rcfile.use.explicit.header", "false"));
    let rows = random_rows(&format.columns, 5, 2);
    let file = write_file(&format, &rows, 5).unwrap();
    assert!(file.starts_with(b"SEQ\x06\x2dorg.apache.hadoop.hive.ql.io.RCFile$KeyBuffer"));
    assert_eq!(read_file(&format, &file, 50, &all_columns(&format)).unwrap(), rows);
}

#[test]
fn a_scan_filters_and_projects_groups_of_several_batches() {
    let format = binary_format("lz4", every_type()[..5].to_vec(), ("hive.io.rcfile.record.interval", "20000"));
    let rows = random_rows(&format.columns, 30_000, 3);
    let file = write_file(&format, &rows, 3000).unwrap();
    let scan = Scan { projection: vec![4, 1], filters: vec![Arc::new(IsPositive([0]))], ..Scan::default() };
    assert_eq!(read_file(&format, &file, 50_000, &scan).unwrap(), filtered(&rows, &scan));

    let counts = format.read(Arc::new(MemorySource::new("f", file)), 0..u64::MAX, &Scan::default()).unwrap();
    assert_eq!(counts.map(|batch| batch.unwrap().num_rows()).collect::<Vec<_>>(), [8192, 8192, 3616, 8192, 1808]);
}

#[test]
fn columns_that_are_not_needed_are_not_read() {
    let format = binary_format("none", every_type(), ("hive.io.rcfile.record.interval", "200"));
    let file = write_file(&format, &random_rows(&format.columns, 500, 4), 500).unwrap();
    let source = Arc::new(Counted(MemorySource::new("f", file.clone()), AtomicU64::new(0)));
    let scan = Scan { projection: vec![0], ..Scan::default() };
    let splits = (0..4).map(|quarter| source.size() * quarter / 4..source.size() * (quarter + 1) / 4);
    assert_eq!(splits.flat_map(|range| format.read(source.clone(), range, &scan).unwrap()).flatten().count(), 3);
    assert!(source.1.load(Ordering::Relaxed) < source.size() / 15);
}

#[test]
fn writes_the_same_cells_as_hive() {
    let cells = |file: Vec<u8>| {
        let mut cells = SplitCells::open(Arc::new(MemorySource::new("f", file)), 0..u64::MAX).unwrap();
        assert_eq!(cells.next_batch().unwrap(), Some(200));
        let column = |column| cells.column(column).unwrap().map(|(bytes, spans)| (bytes.to_vec(), spans.clone()));
        (0..11).map(column).collect::<Vec<_>>()
    };
    let expected = cells(hive_file("rcfile-none"));
    for codec in ["none", "deflate", "gzip", "lz4", "lzo", "snappy", "zstd"] {
        let format = binary_format(codec, hive_file_columns(), ("", ""));
        let rows = read_file(&format, &hive_file(&format!("rcfile-{codec}")), 999, &all_columns(&format)).unwrap();
        assert!(cells(write_file(&format, &rows, 64).unwrap()) == expected, "{codec}");
    }
}

#[test]
fn an_empty_string_comes_back_and_an_empty_varchar_is_refused() {
    let write = |ty| {
        let format = binary_format("none", vec![Column::new("note", ty)], SMALL_GROUPS);
        let values = Arc::new(StringViewArray::from(vec![Some(""), None]));
        let rows = RecordBatch::try_new(arrow_schema(&format.columns), vec![values]).unwrap();
        write_file(&format, &rows, 2).map(|file| read_file(&format, &file, 99, &all_columns(&format)).unwrap() == rows)
    };
    assert!(write(HiveType::String).unwrap() && write(HiveType::Char(3)).unwrap());
    assert!(write(HiveType::Varchar(3)).unwrap_err().to_string().starts_with("column note: "));
}

#[test]
fn files_with_fewer_columns_are_read_and_concatenated() {
    let wide = binary_format("zstd", every_type(), SMALL_GROUPS);
    let narrow = binary_format("none", every_type()[..3].to_vec(), SMALL_GROUPS);
    let files = [&narrow, &wide].map(|format| write_file(format, &random_rows(&format.columns, 30, 5), 30).unwrap());
    let read = |file: &[u8]| read_all(&wide, file);
    let parts = [read(&files[0]), read(&files[1])];
    assert_eq!(parts[0].columns()[..3], *random_rows(&narrow.columns, 30, 5).columns());
    assert!(parts[0].columns()[3..].iter().all(|column| column.null_count() == 30));

    let output = SharedOutput::default();
    let sources = files.into_iter().map(|file| Ok(Arc::new(MemorySource::new("f", file)) as Arc<dyn ByteSource>));
    wide.concatenate(sources, Box::new(output.clone())).unwrap();
    assert_eq!(read(&output.bytes()), concat_batches(&parts[0].schema(), &parts).unwrap());
}

#[test]
fn text_cells_are_not_taken_for_binary_ones() {
    let format = binary_format("none", hive_file_columns(), SMALL_GROUPS);
    let error = read_file(&format, &hive_file("rcfile-text-none"), usize::MAX, &all_columns(&format)).unwrap_err();
    assert!(error.to_string().contains("column id holds bytes that are not a binary int"), "{error}");
}

#[test]
fn damage_never_panics() {
    for codec in ["none", "snappy"] {
        let format = binary_format(codec, every_type(), SMALL_GROUPS);
        let file = write_file(&format, &random_rows(&format.columns, 12, 6), 12).unwrap();
        assert_survives_damage(&format, &file, 900);
        assert!(read_file(&format, &file[..file.len() - 1], usize::MAX, &Scan::default()).is_err());
    }
}

#[test]
fn a_file_that_is_cut_anywhere_but_between_groups_fails() {
    let format = binary_format("none", every_type()[..2].to_vec(), ("hive.io.rcfile.record.interval", "2"));
    let rows = random_rows(&format.columns, 6, 7);
    let file = write_file(&format, &rows, 6).unwrap();
    let whole = [0, 2, 4].map(|count| write_file(&format, &rows.slice(0, count), 6).unwrap().len());
    for length in 1..file.len() {
        for (split_bytes, scan) in [(usize::MAX, all_columns(&format)), (7, Scan::default())] {
            let read = read_file(&format, &file[..length], split_bytes, &scan);
            assert_eq!(read.is_ok(), whole.contains(&length), "cut at {length}");
        }
    }
}

#[test]
fn summarizes_rows_and_the_bytes_of_each_column() {
    let summary = Container::RcFile.summarize(&MemorySource::new("f", hive_file("rcfile-snappy"))).unwrap();
    assert_eq!((summary.codec.as_str(), summary.rows, summary.columns.len()), ("snappy", Some(200), 11));
    assert_eq!((summary.columns[0].name.as_str(), summary.columns[0].bytes), ("_col0", 286));
}
