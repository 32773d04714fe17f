use std::sync::Arc;

use arrow::compute::concat_batches;
use combdb_types::{Column, HiveType};

use super::as_text;
use crate::codec::Codec;
use crate::testing::*;
use crate::{ByteSource, Container, FileFormat, MemorySource, Result, Scan, SerDe};

fn binary_format(codec: &str, kind: &str, columns: Vec<Column>) -> FileFormat {
    let blocks = [("mapreduce.output.fileoutputformat.compress.type", kind), ("io.seqfile.compress.blocksize", "3000")];
    format(Container::SequenceFile, SerDe::LazyBinary, columns, &[compression(codec), blocks].concat())
}

fn source(file: Vec<u8>) -> Arc<dyn ByteSource> {
    Arc::new(MemorySource::new("the-file", file))
}

fn text_of(file: Vec<u8>) -> Vec<u8> {
    as_text(source(file)).unwrap().collect::<Result<Vec<_>>>().unwrap().concat()
}

#[test]
fn rows_come_back_once_from_any_splits() {
    let mut columns = every_type();
    let rare = [HiveType::TimestampLocalTz, HiveType::IntervalYearMonth, HiveType::IntervalDayTime];
    columns.extend(rare.map(|ty| Column::new(ty.to_string(), ty)));
    let rows = random_rows(&columns, 60, 1);
    for codec in Codec::ALL.map(Codec::short_name).into_iter().chain(["none"]) {
        for kind in ["RECORD", "BLOCK"] {
            let format = binary_format(codec, kind, columns.clone());
            let file = write_file(&format, &rows, 17).unwrap();
            assert_eq!(
                Container::SequenceFile.summarize(&*source(file.clone())).unwrap().codec,
                codec.replace("lzop", "lzo")
            );
            for split_bytes in [61, 4000, usize::MAX] {
                assert_eq!(read_file(&format, &file, split_bytes, &all_columns(&format)).unwrap(), rows, "{codec}");
            }
        }
    }
}

#[test]
fn a_large_file_keeps_its_order_and_is_shared_among_splits() {
    let columns = every_type()[..2].to_vec();
    let rows = random_rows(&columns, 120_000, 2);
    let format = binary_format("none", "NONE", columns);
    let file = write_file(&format, &rows, 5000).unwrap();
    assert_eq!(read_file(&format, &file, 100_000, &all_columns(&format)).unwrap(), rows);
    let second_half = file.len() as u64 / 3..file.len() as u64;
    assert!(format.read(source(file), second_half, &Scan::default()).unwrap().count() > 0);
}

#[test]
fn a_scan_filters_and_projects() {
    let format = binary_format("snappy", "BLOCK", every_type());
    let rows = random_rows(&format.columns, 100, 3);
    let scan = Scan { projection: vec![17, 9], filters: vec![Arc::new(IsPositive([0]))], ..Scan::default() };
    assert_eq!(
        read_file(&format, &write_file(&format, &rows, 100).unwrap(), usize::MAX, &scan).unwrap(),
        filtered(&rows, &scan)
    );
}

#[test]
fn columns_that_the_table_gained_are_null() {
    let (narrow, wide) = (binary_format("none", "NONE", every_type()[..7].to_vec()), every_type());
    let rows = random_rows(&narrow.columns, 10, 4);
    let wide = FileFormat { columns: wide, ..narrow.clone() };
    let read = read_all(&wide, &write_file(&narrow, &rows, 10).unwrap());
    assert_eq!(read.columns()[..7], *rows.columns());
    assert!(read.columns()[7..].iter().all(|column| column.null_count() == 10));
}

#[test]
fn damage_never_panics() {
    for (codec, kind) in [("none", "NONE"), ("lz4", "RECORD"), ("snappy", "BLOCK")] {
        let format = binary_format(codec, kind, every_type());
        assert_survives_damage(&format, &write_file(&format, &random_rows(&format.columns, 12, 5), 12).unwrap(), 600);
    }
}

#[test]
fn a_file_cut_inside_a_record_fails() {
    for (codec, kind) in [("none", "NONE"), ("gzip", "BLOCK")] {
        let format = binary_format(codec, kind, every_type());
        let file = write_file(&format, &random_rows(&format.columns, 1, 6), 1).unwrap();
        let header = write_file(&format, &random_rows(&format.columns, 0, 6), 1).unwrap();
        for length in (1..file.len()).filter(|&length| length != header.len()) {
            assert!(read_file(&format, &file[..length], 100, &Scan::default()).is_err(), "{codec} cut at {length}");
        }
    }
}

#[test]
fn shows_the_records_that_hive_wrote() {
    let lines = hive_file("textfile-none");
    let expected: Vec<_> =
        lines.split_inclusive(|&byte| byte == b'\n').flat_map(|line| [b"\t", line].concat()).collect();
    assert!(text_of(hive_file("sequencefile-none")) == expected);
    for codec in ["bzip2", "deflate", "gzip", "lz4", "lzo", "snappy", "zstd"] {
        for kind in ["record", "block"] {
            assert!(text_of(hive_file(&format!("sequencefile-{kind}-{codec}"))) == expected, "{kind} {codec}");
        }
    }
}

#[test]
fn concatenates_files_of_different_codecs() {
    let formats = [("zstd", "RECORD"), ("none", "NONE"), ("gzip", "BLOCK")];
    let [first, second, merged] = formats.map(|(codec, kind)| binary_format(codec, kind, every_type()));
    let rows = [7, 8].map(|seed| random_rows(&merged.columns, 20, seed));
    let files = [write_file(&first, &rows[0], 9).unwrap(), Vec::new(), write_file(&second, &rows[1], 9).unwrap()];
    let output = SharedOutput::default();
    merged.concatenate(files.into_iter().map(|file| Ok(source(file))), Box::new(output.clone())).unwrap();
    let read = read_all(&merged, &output.bytes());
    assert_eq!(read, concat_batches(&read.schema(), &rows).unwrap());
}

#[test]
fn refuses_another_container() {
    let format = binary_format("none", "NONE", hive_file_columns());
    for table in ["rcfile-none", "textfile-none"] {
        let error = read_file(&format, &hive_file(table), usize::MAX, &Scan::default()).unwrap_err();
        assert_eq!(error.to_string(), "the-file, at byte 0: the file does not have the header of SEQUENCEFILE");
    }
}
