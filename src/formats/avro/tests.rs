use std::sync::Arc;

use combdb_types::{Column, HiveType};

use super::container::{BlockCodec, Header, SCHEMA_KEY};
use crate::testing::*;
use crate::{Container, FileFormat, MemorySource, Result, Scan, SerDe};

fn table(columns: Vec<Column>, codec: &str) -> FileFormat {
    let properties =
        [("hive.exec.compress.output", "true"), ("avro.output.codec", codec), ("avro.mapred.sync.interval", "5000")];
    format(Container::Avro, SerDe::Avro, columns, &properties)
}

fn as_hive(format: &FileFormat) -> FileFormat {
    let mut format = format.clone();
    format.properties.insert("combdb.text.exact".into(), "true".into());
    format
}

fn record(fields: &str) -> String {
    format!(r#"{{"type": "record", "name": "r", "fields": [{fields}]}}"#)
}

fn table_of(fields: &str) -> FileFormat {
    let columns = super::columns(&record(fields)).unwrap().into_iter().map(|(column, _)| column).collect();
    format(Container::Avro, SerDe::Avro, columns, &[("avro.schema.literal", &record(fields))])
}

fn file(fields: &str, keys: &[(&str, &str)], rows: usize, data: &[u8]) -> Vec<u8> {
    let schema = record(fields);
    let keys = keys.iter().copied().chain([(SCHEMA_KEY, schema.as_str())]);
    let header = Header { metadata: keys.map(|(key, value)| (key.into(), value.into())).collect(), marker: [7; 16] };
    let mut file = header.to_bytes();
    BlockCodec::from_name("null").unwrap().write_block(rows, data, header.marker, &mut file).unwrap();
    file
}

fn printed(format: &FileFormat, file: &[u8]) -> Result<Vec<String>> {
    Ok(printed_rows(&read_file(format, file, file.len(), &all_columns(format))?, &format.columns))
}

#[test]
fn any_rows_round_trip_in_every_codec_and_any_splits() {
    for (codec, seed) in ["null", "deflate", "snappy", "bzip2", "xz", "zstandard"].into_iter().zip(0..) {
        let format = table(every_type(), codec);
        let exact = random_rows(&format.columns, 200, seed);
        // The first trip cuts timestamps to milliseconds.
        let rows = read_all(&format, &write_file(&as_hive(&format), &exact, 200).unwrap());
        for (number, column) in format.columns.iter().enumerate() {
            let has_timestamp = column.ty.contains(&|ty| *ty == HiveType::Timestamp);
            assert_eq!(rows.column(number) != exact.column(number), has_timestamp, "{}", column.ty);
        }
        let file = write_file(&format, &rows, 30).unwrap();
        assert_eq!(read_file(&format, &file, 1000 + 900 * seed as usize, &all_columns(&format)).unwrap(), rows);

        let scan = Scan { projection: vec![17, 9], filters: vec![Arc::new(IsPositive([0]))], ..Scan::default() };
        assert_eq!(read_file(&format, &file, 20_000, &scan).unwrap(), filtered(&rows, &scan));
    }
}

#[test]
fn a_split_may_start_at_any_byte() {
    let mut format = table(vec![Column::new("n", HiveType::Int)], "null");
    format.properties.insert("avro.mapred.sync.interval".into(), "32".into());
    for count in [0, 40] {
        let rows = random_rows(&format.columns, count, 1);
        let file = write_file(&format, &rows, 7).unwrap();
        assert_eq!(read_file(&format, &file, 1, &all_columns(&format)).unwrap(), rows);
    }
}

#[test]
fn hives_files_read_alike_in_every_codec() {
    let format = table(hive_file_columns(), "null");
    let expected = printed(&format, &hive_file("avro-none")).unwrap();
    assert_eq!(expected.len(), 200);
    for codec in ["deflate", "snappy", "bzip2"] {
        let file = hive_file(&format!("avro-{codec}"));
        assert_eq!(printed(&format, &file).unwrap(), expected);
        let source = MemorySource::new("f", file);
        assert_eq!(Container::Avro.summarize(&source).unwrap().codec, codec);
        assert_eq!(Container::Avro.file_columns(&source).unwrap(), format.columns);
    }
}

#[test]
fn a_files_schema_is_resolved_against_the_tables() {
    let written = r#"{"name": "gone", "type": {"type": "array", "items": "int"}}, {"name": "old", "type": "int"},
        {"name": "e", "type": {"type": "enum", "name": "E", "symbols": ["A", "B"]}},
        {"name": "u", "type": ["string", "null", "int"]}"#;
    let file = file(written, &[], 2, &[1, 2, 6, 0, 10, 0, 0, 2, b'x', 0, 12, 2, 4, 14]);
    let wanted = r#"{"name": "u", "type": ["long", "string", "null"]}, {"name": "new", "type": "double", "aliases": ["old"]},
        {"name": "e", "type": {"type": "enum", "name": "E", "symbols": ["Z", "A"], "default": "Z"}},
        {"name": "m", "type": {"type": "map", "values": "bytes"}, "default": {"k": "v"}},
        {"name": "maybe", "type": ["int", "null"]}"#;
    let expected = ["{1:\"x\"}\t5.0\tA\t{\"k\":v}\tNULL", "{0:7}\t6.0\tZ\t{\"k\":v}\tNULL"];
    assert_eq!(printed(&table_of(wanted), &file).unwrap(), expected);
    assert_eq!(printed(&table_of(r#"{"name": "OLD", "type": "string"}"#), &file).unwrap(), ["5", "6"]);

    let refusal = |wanted| printed(&table_of(wanted), &file).unwrap_err().to_string();
    assert!(refusal(r#"{"name": "n", "type": "int"}"#).contains("column n: the file lacks it"));
    assert!(refusal(r#"{"name": "gone", "type": "int"}"#).contains("written as array<int> cannot be read as int"));
    assert!(
        refusal(r#"{"name": "e", "type": {"type": "enum", "name": "E", "symbols": ["A"]}}"#).contains("no symbol B")
    );
}

#[test]
fn decimals_may_be_declared_with_more_digits_than_hive_has() {
    let field = |precision, scale| {
        let ty = format!(r#""type": "bytes", "logicalType": "decimal", "precision": {precision}, "scale": {scale}"#);
        format!(r#"{{"name": "d", "type": {{{ty}}}}}"#)
    };
    let data = [&[4, 0, 150, 40][..], &[1; 20]].concat();
    let (format, connects) = (table_of(&field(64, 2)), file(&field(64, 2), &[], 2, &data));
    assert_eq!(format.columns[0].ty, HiveType::decimal(38, 2));
    let scan = all_columns(&format);
    let rows = read_file(&format, &connects, connects.len(), &scan).unwrap();
    assert_eq!(printed_rows(&rows, &format.columns), ["1.50", "NULL"]);
    assert!(scan.notices.lines()[0].starts_with("column d: 1 value(s) did not fit"));
    assert_eq!(printed(&format, &write_file(&format, &rows.slice(0, 1), 1).unwrap()).unwrap(), ["1.50"]);
    assert_eq!(printed(&table_of(&field(9, 4)), &file(&field(64, 45), &[], 2, &data)).unwrap(), ["0.0000", "5.7314"]);
}

#[test]
fn times_follow_the_writers_zone_and_calendar() {
    let fields = r#"{"name": "d", "type": {"type": "int", "logicalType": "date"}},
        {"name": "t", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "l", "type": {"type": "long", "logicalType": "local-timestamp-micros"}}"#;
    let mut data = Vec::new();
    [-354_280, 1, 1].into_iter().for_each(|number| crate::io::wire::write_zigzag(&mut data, number));
    let format = FileFormat { time_zone: chrono_tz::Asia::Tokyo, ..table_of(fields) };
    let read = |keys| printed(&format, &file(fields, keys, 1, &data)).unwrap().join("");
    assert_eq!(read(&[]), "1000-01-01\t1970-01-01 09:00:00.001\t1970-01-01 00:00:00.000001");
    let marked = [("writer.time.zone", "Asia/Shanghai"), ("writer.proleptic", "true")];
    assert_eq!(read(&marked), "1000-01-06\t1970-01-01 08:00:00.001\t1970-01-01 00:00:00.000001");
}

#[test]
fn a_setting_chooses_the_offsets_of_an_unnamed_zone_before_1900() {
    let fields = r#"{"name": "t", "type": {"type": "long", "logicalType": "timestamp-millis"}}"#;
    let mut data = Vec::new();
    crate::io::wire::write_zigzag(&mut data, -3_155_673_600_000);
    let mut format = FileFormat { time_zone: chrono_tz::America::Los_Angeles, ..table_of(fields) };
    assert_eq!(printed(&format, &file(fields, &[], 1, &data)).unwrap(), ["1869-12-31 16:00:00"]);
    format.properties.insert("hive.avro.timestamp.legacy.conversion.enabled".into(), "false".into());
    assert_eq!(printed(&format, &file(fields, &[], 1, &data)).unwrap(), ["1869-12-31 16:07:02"]);
}

#[test]
fn schemas_without_a_hive_type_or_beyond_the_limits_are_refused() {
    let refusal = |schema: &str| super::columns(schema).unwrap_err().to_string();
    assert!(refusal("{").contains("not JSON"));
    assert!(refusal(r#""int""#).contains("must be of a record"));
    assert!(refusal(&record(r#"{"name": "next", "type": ["null", "r"]}"#)).contains("holds itself"));
    assert!(refusal(&record(r#"{"name": "a", "type": "integer"}"#)).contains(r#"unknown type, "integer""#));
    let doubling = (0..40).map(|n| {
        let inner = if n == 0 { "int".to_owned() } else { format!("r{}", n - 1) };
        let fields = format!(r#"{{"name": "a", "type": "{inner}"}}, {{"name": "b", "type": "{inner}"}}"#);
        format!(r#"{{"name": "f{n}", "type": {{"type": "record", "name": "r{n}", "fields": [{fields}]}}}}"#)
    });
    assert!(refusal(&record(&Vec::from_iter(doubling).join(","))).contains("hold 200000 types"));
}

#[test]
fn damage_is_an_error_that_names_its_place() {
    for codec in ["null", "snappy", "xz"] {
        let format = as_hive(&table(hive_file_columns(), codec));
        assert_survives_damage(&format, &write_file(&format, &random_rows(&format.columns, 80, 2), 80).unwrap(), 300);
    }
    let nulls = r#"{"name": "a", "type": {"type": "array", "items": "null"}}"#;
    let endless = file(nulls, &[], 1, &[0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f, 0]);
    assert!(printed(&table_of(nulls), &endless).unwrap_err().to_string().contains("may take no bytes"));
}

#[test]
fn values_that_take_no_bytes_are_bounded_however_they_are_counted() {
    let nulls = r#"{"name": "a", "type": {"type": "array", "items": "null"}}"#;
    let nested = r#"{"name": "a", "type": {"type": "array", "items": {"type": "array", "items": "null"}}}"#;
    let run = [0x80, 0x80, 0x08];
    let whole = [&run[..], &[0]].concat();
    let many_runs = [run.repeat(1000), vec![0]].concat();
    let many_arrays = [vec![100], whole.repeat(50), vec![0]].concat();
    for (fields, data) in [(nulls, &many_runs), (nested, &many_arrays)] {
        let error = printed(&table_of(fields), &file(fields, &[], 1, data)).unwrap_err();
        assert!(error.to_string().contains("may take no bytes"));
    }

    let other = table_of(r#"{"name": "b", "type": ["null", "int"]}"#);
    assert_eq!(printed(&other, &file(nulls, &[], 1, &many_runs)).unwrap(), ["NULL"]);

    let (format, rows) = (table_of(nulls), file(nulls, &[], 40, &whole.repeat(40)));
    let size = rows.len() as u64;
    let source = Arc::new(MemorySource::new("rows", rows));
    let mut batches = super::read(&format, source, 0..size, &all_columns(&format)).unwrap();
    assert_eq!(batches.next().unwrap().unwrap().num_rows(), 32);
}

#[test]
fn days_are_written_as_other_engines_count_them_unless_the_old_calendar_is_asked_for() {
    let fields = r#"{"name": "d", "type": {"type": "int", "logicalType": "date"}}"#;
    let mut format = table_of(fields);
    let first_day = Arc::new(arrow::array::Date32Array::from(vec![-719_162])) as _;
    let rows = arrow::array::RecordBatch::try_from_iter_with_nullable([("d", first_day, true)]).unwrap();
    for stored in ["-719162", "-719164"] {
        let file = write_file(&format, &rows, 1).unwrap();
        assert_eq!(printed(&table_of(fields), &file).unwrap(), ["0001-01-01"]);
        assert_eq!(printed(&table_of(r#"{"name": "d", "type": "int"}"#), &file).unwrap(), [stored]);
        format.properties.insert("hive.avro.proleptic.gregorian".into(), "false".into());
    }
}
