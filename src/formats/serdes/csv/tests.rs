use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow::array::{AsArray, RecordBatch};
use combdb_types::HiveType;
use proptest::prelude::*;

use super::quotes::MAX_MULTILINE;
use crate::serdes::tests::{EXACT, read, rows, strings, table};
use crate::testing::{Counted, SharedOutput, all_columns, compression, read_file, seeded, write_file};
use crate::{ByteSource, FileFormat, MemorySource, Scan, SerDe};

type Table = Vec<Vec<String>>;

fn pairs(properties: &[(&str, &str)]) -> FileFormat {
    table(SerDe::OpenCsv, &[HiveType::String, HiveType::String], properties)
}

/// The fields that each row has.
fn fields(batch: &RecordBatch) -> Table {
    let columns: Vec<Vec<_>> = batch.columns().iter().map(|column| column.as_string_view().iter().collect()).collect();
    (0..batch.num_rows()).map(|row| columns.iter().filter_map(|column| column[row]).map(Into::into).collect()).collect()
}

fn ours(format: &FileFormat, file: &[u8], split_bytes: usize) -> Table {
    let batch = read_file(format, file, split_bytes, &all_columns(format)).unwrap();
    assert_eq!(read_file(format, file, split_bytes, &Scan::default()).unwrap().num_rows(), batch.num_rows());
    fields(&batch)
}

/// As the `csv` crate reads the file.
fn theirs(file: &[u8]) -> Table {
    let reader = ::csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(file);
    reader.into_records().map(|record| record.unwrap().iter().map(Into::into).collect()).collect()
}

/// Quoted values that look like rows, and bare values with stray quotes and backslashes.
const FIELD: &str = r#"("([,\n\n\ra]|""|\\a){0,8}"|a[a" ]{0,2}|a\\a|)"#;

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_cut_into_splits_yields_the_rows_of_another_reader(
        lines in prop::collection::vec((FIELD, FIELD, "\n|\n|\r\n|\r|\n\n"), 1..12),
        split_bytes in 1..40usize, header in 0..2usize, has_last_end: bool,
    ) {
        let text: String = lines.iter().map(|(first, second, end)| format!("{first},{second}{end}")).collect();
        let text = if has_last_end { &text } else { text.trim_end_matches(['\r', '\n']) };
        // The other reader knows no NULL.
        let format = pairs(&[("skip.header.line.count", &header.to_string()), ("applyQuotesToAll", "false")]);
        assert_eq!(ours(&format, text.as_bytes(), split_bytes), theirs(text.as_bytes())[header..]);
    }

    #[test]
    fn any_text_reads_or_fails_alike_in_any_splits(text in "[\"\"\",,\n\n\r\\\\ a]{0,30}", split_bytes in 1..9usize) {
        let format = pairs(&[(MAX_MULTILINE, "12")]);
        let read = |split_bytes| read_file(&format, text.as_bytes(), split_bytes, &all_columns(&format)).ok();
        assert_eq!(read(split_bytes), read(usize::MAX));
    }

    #[test]
    fn another_reader_reads_what_is_written(values in prop::collection::vec("[a,\"\r\n ]{0,5}", 1..5), quotes_all: bool) {
        let format = pairs(&[("applyQuotesToAll", &quotes_all.to_string())]);
        let rows = strings(&format, &values);
        assert_eq!(theirs(&write_file(&format, &rows, 2).unwrap()), fields(&rows));
    }
}

#[test]
fn a_value_may_be_longer_than_blocks_and_splits_and_look_like_rows() {
    let bare = "1,2\n".repeat(20_000);
    // In the last part, no quote shows whether it opens or closes.
    let text =
        format!("{bare}a,\"{bare}\"\n{bare}\"{}\",b\n{}", "\"\",\"\"\n".repeat(9000), "\"\n\",\"\n\"\n".repeat(3000));
    for split_bytes in [usize::MAX, 100_003, 19_001] {
        assert!(ours(&pairs(&[]), text.as_bytes(), split_bytes) == theirs(text.as_bytes()), "{split_bytes}");
    }
}

#[test]
fn compressed_splits_part_outside_quotes() {
    let format = pairs(&compression("bzip2"));
    let values: Vec<_> = (0..40).map(|number| format!("{number},x\n").repeat(5000)).collect();
    let rows = strings(&format, &values);
    let source = Arc::new(MemorySource::new("f.bz2", write_file(&format, &rows, 40).unwrap()));
    let cut = |part: u64| source.size() * part / 5;
    let split = |part| format.read(source.clone(), cut(part)..cut(part + 1), &all_columns(&format)).unwrap();
    let splits: Vec<Table> =
        (0..5).map(|part| split(part).flat_map(|batch| fields(&batch.unwrap())).collect()).collect();
    assert!(splits.iter().filter(|split| !split.is_empty()).count() > 1);
    assert!(splits.concat() == fields(&rows));
}

#[test]
fn a_split_reads_little_before_its_start() {
    for (line, most) in [("\"1\",\"a\nb\"\n", 10_000), ("1,2\n", 1_300_000)] {
        let (format, text) = (pairs(&[]), line.repeat(4_000_000 / line.len()));
        let source = Arc::new(Counted(MemorySource::new("f", text), 0.into()));
        assert!(format.is_splittable(&*source).unwrap());
        let batches = format.read(source.clone(), 3_000_000..3_000_100, &Scan::default()).unwrap();
        assert_eq!(batches.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 100 / line.len());
        assert!(source.1.load(Ordering::Relaxed) < most);
    }
}

#[test]
fn the_second_byte_of_a_character_is_no_escape() {
    let (file, format) = (b"a,\"x\n\x95\\\"\n".repeat(5), pairs(&[("serialization.encoding", "Shift_JIS")]));
    for split_bytes in 1..12 {
        assert_eq!(ours(&format, &file, split_bytes), [["a", "x\n表"]; 5]);
    }
}

#[test]
fn joined_files_keep_one_header_of_several_lines() {
    let (format, output) = (pairs(&[("skip.header.line.count", "1")]), SharedOutput::default());
    let file = || Ok(Arc::new(MemorySource::new("f", "\"a\nb\",c\n1,\"2\n3\"\n")) as Arc<dyn ByteSource>);
    crate::text::concatenate(&format, [file(), file()].into_iter(), Box::new(output.clone())).unwrap();
    assert_eq!(ours(&format, &output.bytes(), 5), [["1", "2\n3"]; 2]);
}

#[test]
fn quotes_and_backslashes() {
    assert_eq!(
        rows(
            &pairs(&[]),
            "\"a,b\",\"say \"\"hi\"\"\"\n\"\", \"c\"\n\"\\\"\\\\\",a\"b\"c\nshort\n,\n\"a \"b\" c\",d\\\n"
        ),
        ["a,b | say \"hi\"", " | c", "\"\\ | a\"b\"c", "short | NULL", "NULL | NULL", "a \"b\" c | d\\"]
    );
    assert_eq!(rows(&pairs(&[]), "C:\\temp,5\" pipe\n6\",\"\\d\"\n"), ["C:\\temp | 5\" pipe", "6\" | \\d"]);
    assert_eq!(rows(&pairs(&[EXACT]), "C:\\temp,a\"b,c\"d\n"), ["C:temp | a\"b,c\"d"]);
}

#[test]
fn an_empty_field_is_null_in_a_row_whose_values_are_all_quoted() {
    let text = "\"a\",\n,\"b\"\n\"\",\n,\na,\n,b\n";
    let expected = ["a | NULL", "NULL | b", " | NULL", "NULL | NULL", "a | ", " | b"];
    assert_eq!(rows(&pairs(&[]), text), expected);
    assert_eq!(rows(&pairs(&[("separatorChar", "§")]), text.replace(',', "§")), expected);
    for as_hive in [EXACT, ("applyQuotesToAll", "false")] {
        assert_eq!(rows(&pairs(&[as_hive]), text), expected.map(|row| row.replace("NULL", "")));
    }
}

#[test]
fn an_open_quote_fails_and_joins_no_rows() {
    for (text, properties) in [
        ("a,b\n\"open,c\nd,e\n", &[][..]),
        ("a,b\n\"open,c\n\"d\",e\n", &[]),
        ("a,b\n\"C:\\\",\"c\"\n\"d\",e\n", &[]),
        ("a,b\n\"two\nlines\",c\n", &[EXACT]),
        ("a,b\n\"two\nlines\",c\n", &[(MAX_MULTILINE, "12")]),
    ] {
        let error = read(&pairs(properties), text).unwrap_err().to_string();
        assert!(error.starts_with("the-file, at byte 4: ") && error.contains("a quote that is not closed"), "{error}");
    }
    let format = pairs(&[(MAX_MULTILINE, "12")]);
    let error = write_file(&format, &strings(&format, &["two\nlines".into()]), 1).unwrap_err();
    assert!(error.to_string().contains(MAX_MULTILINE));
}
