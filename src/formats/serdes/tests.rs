use arrow::array::StringViewArray;
use combdb_types::arrays::arrow_schema;
use combdb_types::value::Printer;
use combdb_types::{Column, HiveType};
use proptest::prelude::*;

use crate::testing::{IsPositive, all_columns, every_type, format, random_rows, read_file, seeded, write_file};
use crate::{Container, FileFormat, Scan, SerDe};

use super::*;

pub(super) const EXACT: (&str, &str) = ("combdb.text.exact", "true");
const COMMA: (&str, &str) = ("field.delim", ",");
const ESCAPED: (&str, &str) = ("escape.delim", "\\");

pub(super) fn table(serde: SerDe, types: &[HiveType], properties: &[(&str, &str)]) -> FileFormat {
    let columns = ('a'..).zip(types).map(|(name, ty)| Column::new(name, ty.clone()));
    format(Container::Text, serde, columns.collect(), properties)
}

/// Each row with ` | ` between its values, and the notices.
pub(super) fn read(format: &FileFormat, text: impl AsRef<[u8]>) -> Result<(Vec<String>, String)> {
    let scan = all_columns(format);
    let batch = read_file(format, text.as_ref(), usize::MAX, &scan)?;
    let cell = |column: usize, row| {
        batch.column(column).to_data().validate_full().unwrap();
        let mut out = Vec::new();
        Printer::new(batch.column(column), &format.columns[column].ty, format.time_zone).unwrap().print(row, &mut out);
        String::from_utf8_lossy(&out).into_owned()
    };
    let row = |row| (0..batch.num_columns()).map(|column| cell(column, row)).collect::<Vec<_>>().join(" | ");
    Ok(((0..batch.num_rows()).map(row).collect(), scan.notices.lines().join("\n")))
}

pub(super) fn rows(format: &FileFormat, text: impl AsRef<[u8]>) -> Vec<String> {
    read(format, text).unwrap().0
}

pub(super) fn strings(format: &FileFormat, values: &[String]) -> RecordBatch {
    let column = Arc::new(StringViewArray::from_iter_values(values)) as _;
    RecordBatch::try_new(arrow_schema(&format.columns), vec![column; format.columns.len()]).unwrap()
}

#[test]
fn every_type_round_trips_in_every_serde() {
    let flat: Vec<_> = every_type().into_iter().filter(|column| column.ty.is_primitive()).collect();
    // CSV that leaves out quotes has no NULL for these.
    let flat: Vec<_> =
        flat.into_iter().filter(|column| !column.ty.is_text() && column.ty != HiveType::Binary).collect();
    let awkward = [("field.delim", " "), ("collection.delim", "-"), ("mapkey.delim", "."), ESCAPED];
    for (serde, columns, properties) in [
        (SerDe::LazySimple, every_type(), &[][..]),
        (SerDe::LazySimple, every_type(), &awkward),
        (SerDe::LazySimple, every_type(), &[("field.delim", "§"), ("collection.delim", "<>")]),
        (SerDe::LazySimple, every_type(), &[("field.delim", "-2"), ("serialization.null.format", "not known here")]),
        (SerDe::LazySimple, every_type(), &[("serialization.encoding", "ISO-8859-1")]),
        (SerDe::MultiDelimit, every_type(), &[("field.delim", "||")]),
        (SerDe::Json, every_type(), &[]),
        (SerDe::OpenXJson, every_type(), &[]),
        (SerDe::OpenCsv, every_type()[..15].to_vec(), &[]),
        (SerDe::OpenCsv, flat.clone(), &[("applyQuotesToAll", "false"), ("separatorChar", ".")]),
    ] {
        for container in [Container::Text, Container::SequenceFile] {
            let format = format(container, serde, columns.clone(), properties);
            let rows = random_rows(&columns, 150, 1);
            let file = write_file(&format, &rows, 40).unwrap();
            assert_eq!(
                read_file(&format, &file, 5000, &all_columns(&format)).unwrap(),
                rows,
                "{serde:?} {properties:?}"
            );

            let filter = Arc::new(IsPositive([0]));
            let passing = crate::RowFilter::evaluate(&*filter, rows.columns()).unwrap();
            let scan = Scan { projection: vec![columns.len() - 1, 4], filters: vec![filter], ..Scan::default() };
            let expected = arrow::compute::filter_record_batch(&rows, &passing.into()).unwrap();
            assert_eq!(read_file(&format, &file, 5000, &scan).unwrap(), expected.project(&scan.projection).unwrap());
        }
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn a_string_reads_back_or_is_refused(values in prop::collection::vec(r#"[|,"\\Nn \r\né§]{0,4}"#, 1..3)) {
        for (serde, properties, always_fits) in [
            (SerDe::LazySimple, &[COMMA][..], false),
            (SerDe::LazySimple, &[("field.delim", "||")], false),
            (SerDe::LazySimple, &[COMMA, ("serialization.last.column.takes.rest", "true")], false),
            (SerDe::LazySimple, &[COMMA, ESCAPED], true),
            (SerDe::LazySimple, &[("field.delim", "||"), ESCAPED, ("serialization.null.format", "nN")], true),
            (SerDe::LazySimple, &[("field.delim", "§"), ESCAPED], true),
            (SerDe::Json, &[], true),
            (SerDe::OpenXJson, &[], true),
            (SerDe::OpenCsv, &[], true),
            (SerDe::OpenCsv, &[("applyQuotesToAll", "false"), ("escapeChar", "\\")], true),
            (SerDe::OpenCsv, &[("escapeChar", "\0")], true),
        ] {
            let format = table(serde, &[HiveType::String, HiveType::String], properties);
            let rows = strings(&format, &values);
            match write_file(&format, &rows, 2) {
                Ok(file) => assert_eq!(read_file(&format, &file, 7, &all_columns(&format)).unwrap(), rows, "{properties:?}"),
                Err(error) => assert!(!always_fits && error.to_string().starts_with("column a: "), "{error}"),
            }
        }
    }

    /// Text files follow quotes in bit masks, and other containers one by one.
    #[test]
    fn csv_reads_the_same_from_lines_and_records(lines in prop::collection::vec(r#"(("([a, ]|""){0,40}"|a{0,3}|a"a?), ?){1,6}"#, 1..6)) {
        let format = table(SerDe::OpenCsv, &[HiveType::String, HiveType::String, HiveType::String], &[(KEEP_EMPTY_LINES, "true")]);
        let (text, scan) = (lines.join("\n") + "\n", all_columns(&format));
        let mut start = 0;
        let ends = memchr::memchr_iter(b'\n', text.as_bytes());
        let records: Vec<Span> = ends.map(|end| (std::mem::replace(&mut start, end + 1)..end).into()).collect();
        let expected = row_decoder(&format, &scan, "").unwrap().decode(&text.as_bytes().into(), &records).unwrap();
        assert_eq!(Some(read_file(&format, text.as_bytes(), usize::MAX, &scan).unwrap()), expected);
    }

    #[test]
    fn no_value_becomes_null_in_silence(value in "[-+.e0-9]{1,4}|[1-9][0-9]{2,44}|[0-9]{4}-[01][0-9]-[0-3][0-9]( 2[0-9]:6?)?|[atx\0]{1,2}") {
        for ty in every_type().into_iter().map(|column| column.ty).filter(HiveType::is_primitive) {
            for (serde, ty, text) in [
                (SerDe::LazySimple, ty.clone(), value.clone()),
                (SerDe::LazySimple, HiveType::array(ty.clone()), value.clone()),
                (SerDe::OpenCsv, ty.clone(), format!("\"{value}\"")),
                (SerDe::Regex, ty.clone(), value.clone()),
                (SerDe::Json, ty.clone(), format!(r#"{{"a":"{value}"}}"#)),
                (SerDe::Json, HiveType::array(ty.clone()), format!(r#"{{"a":"{value}"}}"#)),
                (SerDe::OpenXJson, HiveType::map(HiveType::Int, ty.clone()), format!("{{a:{{1:'{value}'}}}}")),
            ] {
                let (rows, notices) = read(&table(serde, &[ty], &[("input.regex", "(.*)")]), &text).unwrap();
                assert!(!rows[0].to_lowercase().contains("null") || notices.contains("column a: 1 value"), "{serde:?} {text:?}");
            }
        }
    }

    #[test]
    fn any_bytes_give_valid_arrays_or_an_error(text in prop::collection::vec(
        prop::sample::select(&b"\x01\x01\x02\x03\x04,,\"\"\\\n\r{}[]:01.-aN\xC3\xA9"[..]), 0..80),
    ) {
        let flat = [HiveType::Char(1), HiveType::String, HiveType::Timestamp];
        let json = [b"{\"c15\":", &text[..], b"}"].concat();
        for (format, text) in [
            (format(Container::Text, SerDe::LazySimple, every_type().split_off(14), &[ESCAPED]), &text),
            (table(SerDe::LazySimple, &flat, &[("field.delim", "-87")]), &text),
            (table(SerDe::MultiDelimit, &flat, &[("field.delim", ",,"), ESCAPED]), &text),
            (table(SerDe::OpenCsv, &flat, &[]), &text),
            (table(SerDe::Regex, &flat, &[("input.regex", "(.)(.*),(.*)")]), &text),
            (format(Container::Text, SerDe::Json, every_type(), &[("ignore.malformed.json", "true")]), &json),
            (format(Container::Text, SerDe::OpenXJson, every_type(), &[]), &json),
        ] {
            if let Err(error) = read(&format, text) {
                assert!(error.to_string().starts_with("the-file, at byte "), "{error}");
            }
        }
    }
}

#[test]
fn nested_fields_follow_hive() {
    let pair = HiveType::Struct(vec![Column::new("x", HiveType::String), Column::new("y", HiveType::Int)]);
    let types = [HiveType::Int, HiveType::array(HiveType::Int), HiveType::map(HiveType::Int, HiveType::String), pair];
    let format = table(SerDe::LazySimple, &types, &[COMMA, ("colelction.delim", ";"), ("mapkey.delim", ":")]);
    assert_eq!(
        rows(&format, "1,,,\n2,\\N,\\N,\\N\n3\n4,1;;\\N,1:a:b;01:c;2;x:d,p;1;extra\n"),
        [
            r#"1 | [] | {} | {"x":"","y":null}"#,
            "2 | NULL | NULL | NULL",
            "3 | NULL | NULL | NULL",
            r#"4 | [1,null,null] | {1:"a:b",2:null} | {"x":"p","y":1}"#
        ]
    );
}

#[test]
fn evident_values_are_read_unless_text_is_exact() {
    for (ty, text, evident) in [
        (HiveType::Int, " 12 ", "12"),
        (HiveType::decimal(5, 2), " 1.5", "1.50"),
        (HiveType::Double, "-inf", "-Infinity"),
        (HiveType::Boolean, "Yes", "true"),
        (HiveType::Boolean, "0", "false"),
        (HiveType::Date, "2021/03/04", "2021-03-04"),
        (HiveType::Date, "20210304", "2021-03-04"),
        (HiveType::Date, "Mar 4, 2021", "2021-03-04"),
        (HiveType::Timestamp, "2021-03-04", "2021-03-04 00:00:00"),
        (HiveType::Timestamp, "2021-03-04T05:06:07", "2021-03-04 05:06:07"),
        (HiveType::Timestamp, "2021-03-04T05:06:07.5+02:00", "2021-03-04 03:06:07.5"),
        (HiveType::Timestamp, "04-Mar-2021 5:06 PM", "2021-03-04 17:06:00"),
    ] {
        let types = [ty];
        assert_eq!(read(&table(SerDe::LazySimple, &types, &[]), text).unwrap(), (vec![evident.into()], "".into()));
        assert_eq!(rows(&table(SerDe::LazySimple, &types, &[EXACT]), text), ["NULL"], "{text}");
    }
}

#[test]
fn ambiguous_values_are_null_with_one_notice_for_each_column() {
    let format = table(SerDe::LazySimple, &[HiveType::Date, HiveType::Double], &[("field.delim", "|")]);
    let (rows, notices) = read(&format, "03/04/2021|1,5\n21-03-04|\n").unwrap();
    assert_eq!(rows, ["NULL | NULL"; 2]);
    assert_eq!(
        notices,
        "column a: 2 value(s) were read as NULL; declare the column TIMESTAMP, \
         and name their pattern in SERDEPROPERTIES ('timestamp.formats'='...'); the first is \"03/04/2021\" in the-file\n\
         column b: 1 value(s) did not fit the column's type and were read as NULL; the first is \"1,5\" in the-file"
    );
}

#[test]
fn a_value_that_is_cut_lost_or_doubtful_gives_a_notice() {
    let map = HiveType::map(HiveType::String, HiveType::Int);
    for (serde, ty, text, row, notice) in [
        (SerDe::LazySimple, HiveType::Varchar(2), "abc", "ab", "were cut"),
        (SerDe::OpenCsv, HiveType::Float, "1e50", "Infinity", "were too large"),
        (SerDe::Json, HiveType::Double, r#"{"a":-1e999}"#, "-Infinity", "were too large"),
        (SerDe::OpenCsv, HiveType::Date, "44259", "2091-03-06", "if a spreadsheet wrote them"),
        (SerDe::OpenCsv, HiveType::Timestamp, "1577934245", "1970-01-19 06:18:54.245", "if they are seconds"),
        (SerDe::OpenXJson, map, r#"{"a":{"K":1,"k":2}}"#, r#"{"k":2}"#, "the same key twice"),
    ] {
        let (rows, notices) = read(&table(serde, &[ty], &[]), text).unwrap();
        assert!(rows == [row] && notices.contains(notice), "{rows:?} {notices}");
    }
    let format = table(SerDe::LazySimple, &[HiveType::Char(2), HiveType::Float], &[COMMA]);
    assert_eq!(read(&format, "éé  ,inf").unwrap().1, "");
}

#[test]
fn timestamp_formats_come_before_the_usual_one() {
    let format =
        table(SerDe::LazySimple, &[HiveType::Timestamp], &[("timestamp.formats", r"MMM d\, yyyy,millis,dd/MM/yyyy")]);
    assert_eq!(
        rows(&format, "Mar 4, 2021\n1500\n03/04/2021\n2021-03-04 05:06:07"),
        ["2021-03-04 00:00:00", "1970-01-01 00:00:01.5", "2021-04-03 00:00:00", "2021-03-04 05:06:07"]
    );
}

#[test]
fn a_long_delimiter_is_used_whole_and_hives_byte_is_refused() {
    let types = [HiveType::Int, HiveType::String, HiveType::String];
    assert_eq!(rows(&table(SerDe::MultiDelimit, &types[..2], &[("field.delim", "~~")]), "7~~a~b"), ["7 | a~b"]);
    let format = table(SerDe::LazySimple, &types, &[("field.delim", "||")]);
    assert_eq!(rows(&format, "1||a|||b\n2||c"), ["1 | a | |b", "2 | c | NULL"]);
    assert!(read(&format, "1|a|b\n2||c").unwrap_err().to_string().contains("('field.delim'='|')"));
    assert_eq!(rows(&table(SerDe::LazySimple, &types, &[("field.delim", "||"), EXACT]), "1||b"), ["1 |  | b"]);
}

#[test]
fn text_is_decoded_before_it_is_split() {
    let types = [HiveType::String, HiveType::Int];
    let format = table(SerDe::LazySimple, &types, &[("field.delim", "|"), ("serialization.encoding", "Shift_JIS")]);
    assert_eq!(rows(&format, b"\x83|\x83X|1\n"), ["ポス | 1"]);
    let (rows, notices) = read(&table(SerDe::LazySimple, &types, &[COMMA]), b"caf\xE9,1\n").unwrap();
    assert_eq!(rows, ["caf\u{FFFD} | 1"]);
    assert!(notices.contains("'serialization.encoding'"));
}

#[test]
fn a_few_long_strings_do_not_keep_their_block_alive() {
    let format = table(SerDe::LazySimple, &[HiveType::Int, HiveType::String], &[COMMA]);
    let text = "0,a string that is too long for a view\n".repeat(1000) + "1,the only one that passes\n";
    let scan = Scan { projection: vec![1], filters: vec![Arc::new(IsPositive([0]))], ..Scan::default() };
    assert!(read_file(&format, text.as_bytes(), usize::MAX, &scan).unwrap().get_array_memory_size() < 1000);
}

#[test]
fn json_keys_are_found_in_any_order_and_case() {
    let types = [HiveType::Int, HiveType::String, HiveType::map(HiveType::String, HiveType::array(HiveType::Int))];
    let format = table(SerDe::Json, &types, &[]);
    let text = r#"{"a":1,"b":"\u00e9\n","c":{"k":[1],"k":[2,null]}}

        { "other" : [{"a":"}"}], "B" : {"x": 1}, "_col0": "2" }
        {"a":null,"b":"null","c":[]}"#;
    let (rows, notices) = read(&format, text).unwrap();
    assert_eq!(rows, ["1 | é\n | {\"k\":[2,null]}", r#"2 | {"x": 1} | NULL"#, "NULL | null | NULL"]);
    assert!(notices.contains("column c: 1 value(s) did not fit"), "{notices}");
    for bad in ["{", "[1]", r#"{"a":1} x"#, r#"{"a":tru}"#, r#"{"a":1,}"#, &format!(r#"{{"z":{}"#, "[".repeat(100_000))]
    {
        assert!(read(&format, bad).unwrap_err().to_string().contains("is not one JSON object"), "{bad}");
    }
}

#[test]
fn json_may_have_pythons_nan_and_infinity() {
    let format = table(SerDe::Json, &[HiveType::Double, HiveType::array(HiveType::Float)], &[]);
    let read = read(&format, r#"{"a": NaN, "b": [Infinity, -Infinity]}"#).unwrap();
    assert_eq!(read, (vec!["NaN | [Infinity,-Infinity]".into()], "".into()));
}

#[test]
fn regex_groups_are_columns() {
    let properties = [("input.regex", r"(\d+) \[(.*)\]"), ("output.format.string", "%1$s [%2$s]")];
    let format = table(SerDe::Regex, &[HiveType::Int, HiveType::String], &properties);
    let (rows, notices) = read(&format, "1 [a b]\n2 [c] and more\n").unwrap();
    assert_eq!(rows, ["1 | a b", "NULL | NULL"]);
    assert!(notices.starts_with("1 line(s) did not match 'input.regex'"), "{notices}");

    let format = table(SerDe::Regex, &[HiveType::String, HiveType::String], &properties);
    assert_eq!(write_file(&format, &strings(&format, &["7".into()]), 1).unwrap(), b"7 [7]\n");
    assert!(write_file(&format, &strings(&format, &["x".into()]), 1).is_err());
}
