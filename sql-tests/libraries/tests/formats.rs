//! Each side reads the rows that the other writes.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use combdb_formats::SerDe;
use combdb_types::{Column, HiveType};
use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use crate::files::{self, Library};
use crate::json_members;
use crate::random::{cases, pick};

/// What orc-rust can write. It garbles INT values that lie more than 2^31 apart, as Apache's C++ reader confirms.
const FLAT: &str = "flag:boolean,big:bigint,ratio:double,name:string,day:date";
const NESTED: &str = "list:array<array<bigint>>,point:struct<x:int,tags:array<string>>,pairs:map<string,double>";

/// A value that follows from `number`, so that runs and steps of numbers become runs and steps of values.
fn value(ty: &HiveType, number: i64, random: &mut StdRng) -> Value {
    let count = number.rem_euclid(4);
    match ty {
        HiveType::Boolean => json!(count == 0),
        HiveType::Int => json!(number as i32),
        HiveType::BigInt => json!(number),
        HiveType::Double => json!(f64::from(number as i32) / 8.0),
        HiveType::Decimal { .. } => json!(f64::from(number as i32) / 4.0),
        HiveType::Date => json!(format!("{}-0{}-17", 1600 + number.rem_euclid(900), 1 + count)),
        HiveType::Array(element) => (0..count).map(|at| nullable(element, number ^ at, random)).collect(),
        HiveType::Map(_, ty) => (0..count).map(|at| (format!("k{at}"), nullable(ty, number, random))).collect(),
        HiveType::Struct(fields) => {
            fields.iter().map(|field| (field.name.clone(), nullable(&field.ty, number, random))).collect()
        }
        _ => json!(
            format!("{number}{}", ["é", ",|\"\n", "\\😀\u{1}", " "][count as usize])
                .repeat(number.rem_euclid(3) as usize)
        ),
    }
}

fn nullable(ty: &HiveType, number: i64, random: &mut StdRng) -> Value {
    if random.random_ratio(1, 12) { Value::Null } else { value(ty, number, random) }
}

/// Stretches that repeat, step evenly, or scatter with a few outliers: one for each layout of ORC's and Parquet's runs.
fn any_objects(columns: &[Column], random: &mut StdRng) -> Vec<Value> {
    let (row_type, mut objects) = (HiveType::Struct(columns.to_vec()), Vec::new());
    for _ in 0..random.random_range(1..6) {
        let first = random.random::<i64>() >> random.random_range(2..64);
        let (step, scatter) = (pick(random, &[0, 0, 1, -7, 1000]), pick(random, &[1, 1, 5, 300, 1 << 40]));
        for at in 0..pick(random, &[1, 3, 11, 130, 600]) {
            let outlier = if scatter > 1 && random.random_ratio(1, 40) { 1 << 50 } else { 0 };
            objects.push(value(&row_type, first + at * step + random.random_range(0..scatter) + outlier, random));
        }
    }
    objects
}

fn rows_of(objects: &[Value], columns: &[Column]) -> RecordBatch {
    let lines: String = objects.iter().map(|object| format!("{object}\n")).collect();
    files::read(&files::format(SerDe::Json, columns), &lines.into())
}

fn check_container(library: Library, columns_we_write: &str, columns_they_write: &str) {
    let mut their_files = 0;
    for mut random in cases(30) {
        let format = files::format(library.serde(), &files::columns(columns_we_write));
        let rows = rows_of(&any_objects(&format.columns, &mut random), &format.columns);
        let file = files::write(&format, &rows);
        let batches = Vec::from_iter(library.read(&file).map(|batch| files::with_schema(&batch, &rows.schema())));
        assert_eq!(concat_batches(&rows.schema(), &batches).unwrap(), rows, "ours wrote");

        let format = files::format(library.serde(), &files::columns(columns_they_write));
        let rows = rows_of(&any_objects(&format.columns, &mut random), &format.columns);
        // orc-rust's writer panics on some runs of integers.
        if let Ok(file) = catch_unwind(AssertUnwindSafe(|| library.write(&library.prepare(&rows)))) {
            assert_eq!(files::read(&format, &file), rows, "ours read");
            their_files += 1;
        }
    }
    assert!(their_files >= 20, "{library:?} wrote only {their_files} files");
}

fn all_columns() -> String {
    format!("{FLAT},n:int,amount:decimal(12,2),{NESTED}")
}

#[test]
fn orc_agrees_with_orc_rust() {
    check_container(Library::OrcRust, &all_columns(), FLAT);
}

#[test]
fn parquet_agrees_with_the_parquet_crate() {
    check_container(Library::Parquet, &all_columns(), &all_columns());
}

#[test]
fn avro_agrees_with_arrow_avro() {
    check_container(Library::ArrowAvro, &all_columns(), &all_columns());
}

#[test]
fn csv_reads_what_the_csv_crate_writes() {
    let mut format = files::format(SerDe::OpenCsv, &files::columns("a:string,b:string"));
    // Otherwise a bare empty field among quoted ones is NULL.
    format.properties.insert("applyQuotesToAll".into(), "false".into());
    for mut random in cases(300) {
        let style = pick(&mut random, &[csv::QuoteStyle::Always, csv::QuoteStyle::Necessary]);
        let mut writer = csv::WriterBuilder::new().quote_style(style).from_writer(Vec::new());
        let mut objects = Vec::new();
        for _ in 0..random.random_range(1..20) {
            // A backslash is left out: it escapes in Hive's CSV, and not in the crate's.
            let [a, b] = [2, 40].map(|longest| {
                let length = random.random_range(0..longest);
                String::from_iter((0..length).map(|_| pick(&mut random, &['a', 'é', ' ', ',', '"', '\n', '\r'])))
            });
            writer.write_record([&a, &b]).unwrap();
            objects.push(json!({"a": a, "b": b}));
        }
        assert_eq!(files::read(&format, &writer.into_inner().unwrap().into()), rows_of(&objects, &format.columns));
    }
}

#[test]
fn json_lines_come_back_to_serde_json() {
    let format = files::format(SerDe::Json, &files::columns(&format!("{FLAT},{NESTED}")));
    for mut random in cases(30) {
        let objects = any_objects(&format.columns, &mut random);
        let file = files::write(&format, &rows_of(&objects, &format.columns));
        let found = serde_json::Deserializer::from_slice(&file).into_iter::<Value>().map(Result::unwrap);
        assert_eq!(Vec::from_iter(found), objects);
    }
}

#[test]
fn the_json_scanner_cuts_where_serde_json_does() {
    let row_type = HiveType::Struct(files::columns(&all_columns()));
    for mut random in cases(3000) {
        let object = value(&row_type, random.random::<i16>().into(), &mut random);
        let mut text = if random.random() { format!("{object}") } else { format!("{object:#}") };
        for _ in 0..3 {
            let (mut ours, mut theirs) = (Vec::new(), Vec::new());
            let is_scanned = json_members::ours(&text, &mut ours).is_some();
            if json_members::theirs(&text, &mut theirs).is_some() {
                assert!(is_scanned && ours == theirs, "{text}");
            } else if is_scanned {
                // What is inside a number or a string is for its column to judge.
                let cause = serde_json::from_str::<Value>(&text).unwrap_err().to_string();
                let is_in_value =
                    ["number", "escape", "control character", "expected `,`"].iter().any(|kind| cause.contains(kind));
                assert!(is_in_value, "{cause}: {text}");
            }
            let at = text.floor_char_boundary(random.random_range(0..text.len()));
            let damage = pick(&mut random, &["", "\"", "\\", ",", ":", "{", "}", "[", "]", " ", "1", "x"]);
            text.replace_range(at..text.ceil_char_boundary(at + 1), damage);
        }
    }
}
