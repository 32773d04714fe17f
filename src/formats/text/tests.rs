use combdb_types::value::{ColumnView, Values};
use combdb_types::{Column, HiveType};
use proptest::prelude::*;

use super::*;
use crate::testing::{
    all_columns, compression, format, hive_file, hive_file_columns, random_rows, read_file, seeded, write_file,
};
use crate::{Container, MemorySource};

fn table(types: &[HiveType], properties: &[(&str, &str)]) -> FileFormat {
    let columns = ["name", "age", "city"].into_iter().zip(types).map(|(name, ty)| Column::new(name, ty.clone()));
    format(Container::Text, SerDe::LazySimple, columns.collect(), properties)
}

/// The first column. A bare count must agree with it.
fn lines(format: &FileFormat, file: &[u8], split_bytes: usize) -> Vec<String> {
    let rows = read_file(format, file, split_bytes, &all_columns(format)).unwrap();
    assert_eq!(read_file(format, file, split_bytes, &Scan::default()).unwrap().num_rows(), rows.num_rows());
    let Values::Text { values, .. } = ColumnView::new(rows.column(0), &HiveType::String).unwrap().values else {
        panic!()
    };
    values.iter().map(|value| value.unwrap().to_owned()).collect()
}

fn review(format: &FileFormat, file: &[u8]) -> String {
    format.review_text(Arc::new(MemorySource::new("f", file.to_vec()))).join("\n")
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_cut_into_splits_yields_each_line_once(
        text in "\u{FEFF}?[ab\r\n]{0,60}", split_bytes in 1..30usize, header in 0..3usize, footer in 0..3usize, columns in 1..3usize,
    ) {
        let margins = [header, footer].map(|count| count.to_string());
        let properties = [("skip.header.line.count", &*margins[0]), ("skip.footer.line.count", &*margins[1])];
        let format = table(&vec![HiveType::String; columns], &properties);
        let plain = text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n");
        let all: Vec<_> = plain.lines().collect();
        let rows = all.iter().take(all.len().saturating_sub(footer)).skip(header);
        let expected: Vec<_> = rows.filter(|line| columns == 1 || !line.is_empty()).copied().collect();
        assert_eq!(lines(&format, text.as_bytes(), split_bytes), expected);
    }
}

#[test]
fn lines_may_be_longer_than_blocks_and_splits() {
    let expected: Vec<_> = [10, 500_000, 0, 1023, 70_000, 3].iter().map(|&length| "x".repeat(length)).collect();
    for end in ["\n", "\r\n", "\r"] {
        let text = expected.join(end);
        assert_eq!(lines(&table(&[HiveType::String], &[]), text.as_bytes(), 200_000), expected);
        let with_footer = table(&[HiveType::String], &[("skip.footer.line.count", "3")]);
        assert_eq!(lines(&with_footer, text.as_bytes(), 200_000), expected[..3]);
    }
}

#[test]
fn rows_round_trip_in_every_codec_with_their_margins() {
    let codecs = Codec::ALL.map(Codec::short_name);
    for (index, codec) in codecs.into_iter().chain(["none"]).enumerate() {
        let margins =
            [("skip.header.line.count", ["1", "2"][index % 2]), ("skip.footer.line.count", ["0", "1"][index % 2])];
        let format = table(&[HiveType::String, HiveType::Int], &[compression(codec), margins].concat());
        for count in [0, 500] {
            let rows = random_rows(&format.columns, count, 2);
            let file = write_file(&format, &rows, 100).unwrap();
            let size = file.len() as u64;
            let source = Arc::new(MemorySource::new(format!("000000_0{}", format.file_suffix().unwrap()), file));
            let read = |range| format.read(source.clone(), range, &all_columns(&format)).unwrap().map(Result::unwrap);
            let batches: Vec<_> = read(0..size / 2).chain(read(size / 2..size)).collect();
            assert_eq!(arrow::compute::concat_batches(&rows.schema(), &batches).unwrap(), rows, "{codec}");
        }
    }
}

#[test]
fn reads_what_hive_wrote_as_from_its_binary_format() {
    let text = format(Container::Text, SerDe::LazySimple, hive_file_columns(), &[]);
    let binary = format(Container::RcFile, SerDe::LazyBinaryColumnar, hive_file_columns(), &[]);
    let expected = read_file(&binary, &hive_file("rcfile-none"), usize::MAX, &all_columns(&binary)).unwrap();
    assert_eq!(read_file(&text, &hive_file("textfile-none"), 999, &all_columns(&text)).unwrap(), expected);
}

#[test]
fn utf16_is_read_once_it_is_named() {
    let text = "\u{FEFF}".to_owned() + &"né\u{10A}\r\n".repeat(3000);
    let file: Vec<_> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    assert!(review(&table(&[HiveType::String], &[]), &file).contains("('serialization.encoding'='UTF-16')"));
    let format = table(&[HiveType::String], &[("serialization.encoding", "UTF-16")]);
    assert_eq!(lines(&format, &file, 100), vec!["né\u{10A}"; 3000]);
    for bytes in [u16::to_be_bytes, u16::to_le_bytes] {
        let unmarked: Vec<_> = "一一\nb\n".encode_utf16().flat_map(bytes).collect();
        assert_eq!(lines(&format, &unmarked, 100), ["一一", "b"]);
    }
}

#[test]
fn a_review_names_the_clause_that_mends_a_file() {
    let format = table(&[HiveType::String, HiveType::Int, HiveType::String], &[("field.delim", ",")]);
    assert_eq!(review(&format, b"Ann,31,Oslo\r\n\r\nBo,,Rome,\r\n"), "");
    for (file, advice) in [
        ("Ann;31;Oslo, Norway\n", r"('field.delim'='\073')"),
        ("Ann\t31\tOslo\n", r"('field.delim'='\t')"),
        ("Name,Age,City\nAnn,31,Oslo\n", "('skip.header.line.count'='1')"),
        ("People\n\nwho,years,where\nAnn,31,Oslo\n", "('skip.header.line.count'='3')"),
        ("\"Doe, Ann\",31,Oslo\n", "OpenCSVSerde"),
        ("Ann, 31, Oslo\nBo, 4, Rome\n", "trim(city)"),
        ("Ann,31,Oslo,Norway\n", "more fields than the table has columns"),
        ("Ann,31,Oslo\n,,\n", "nothing but delimiters"),
        ("PK\x03\x04", "zip archive"),
        (&format!("a.csv{}ustar", "\0".repeat(252)), "tar archive"),
        ("Ann,31\nBo,4\n", "from city on are read as NULL"),
        (&format!("{}Bo,4,\"5\"\" Road\"\n", "Ann,31,Oslo\n".repeat(50)), "OpenCSVSerde"),
        ("Ann,31,\"Oslo\nNorway\"\n", "OpenCSVSerde"),
    ] {
        let review = review(&format, file.as_bytes());
        assert!(review.contains(advice), "{file:?}: {review}");
    }
    let format = table(&[HiveType::String, HiveType::Int], &[("field.delim", ","), ("skip.header.line.count", "1")]);
    assert_eq!(review(&format, b"Name,Years\nAnn,31\n"), "");
    assert!(review(&format, b"age,name\n31,1\n").contains("column name as field 2"));

    let csv = FileFormat { serde: SerDe::OpenCsv, ..table(&[HiveType::String, HiveType::String], &[]) };
    assert_eq!(review(&csv, b"\"Doe, Ann\",1\n\"Roe, Bo\",2\n"), "");
}

#[test]
fn a_file_of_another_container_is_refused_and_text_that_starts_like_one_is_not() {
    let format = table(&[HiveType::String], &[]);
    for name in ["orc", "sequencefile", "rcfile", "avro", "parquet"] {
        let file = hive_file(&format!("{name}-{}", if name == "parquet" { "snappy" } else { "none" }));
        assert!(review(&format, &file).contains(&format!("STORED AS {}", name.to_uppercase())), "{name}");
    }
    assert_eq!(review(&format, b"ORC\nORCHID\n"), "");
}
