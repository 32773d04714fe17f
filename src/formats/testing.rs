//! What the tests of containers share: random rows, files in memory, and the files that Hive wrote.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{concat_batches, filter_record_batch};
use arrow::datatypes::Int32Type;
use combdb_types::arrays::arrow_schema;
use combdb_types::value::{ColumnBuilder, POWERS_OF_TEN, Printer};
use combdb_types::{Column, HiveType};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::{ByteSource, Container, FileFormat, MemorySource, Result, RowFilter, Scan, SerDe};

/// Runs a property test on the same cases every time.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

pub fn format(container: Container, serde: SerDe, columns: Vec<Column>, properties: &[(&str, &str)]) -> FileFormat {
    let properties = properties.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    FileFormat { container, serde, columns, properties, time_zone: chrono_tz::UTC, field_ids: None }
}

/// The settings that compress with this codec, or do not if it is `none`.
pub fn compression(codec: &str) -> [(&str, &str); 2] {
    let is_on = if codec == "none" { "false" } else { "true" };
    [("hive.exec.compress.output", is_on), ("mapreduce.output.fileoutputformat.compress.codec", codec)]
}

/// A column of each type that a table can have. The first is an INT.
pub fn every_type() -> Vec<Column> {
    use HiveType::*;
    let numbered = |types: Vec<HiveType>| (0..).zip(types).map(|(n, ty)| Column::new(format!("c{n}"), ty)).collect();
    let mut types = vec![Int, Boolean, TinyInt, SmallInt, BigInt, Float, Double, HiveType::decimal(12, 2)];
    types.extend([HiveType::decimal(38, 10), String, Varchar(30), Char(30), Binary, Date, Timestamp]);
    types.extend([
        Struct(numbered(types.clone())),
        HiveType::array(HiveType::array(Int)),
        HiveType::map(String, HiveType::array(Double)),
        Union(vec![Int, String, HiveType::array(Date)]),
    ]);
    numbered(types)
}

/// A tenth of the values are NULL. Text, arrays and maps are never empty, and a map has one key.
pub fn random_rows(columns: &[Column], rows: usize, seed: u64) -> RecordBatch {
    let random = &mut StdRng::seed_from_u64(seed);
    let column = |column: &Column| {
        let mut builder = ColumnBuilder::new(&column.ty, rows);
        (0..rows).for_each(|_| append_nullable(&mut builder, random));
        builder.finish().unwrap()
    };
    RecordBatch::try_new(arrow_schema(columns), columns.iter().map(column).collect()).unwrap()
}

fn append_nullable(builder: &mut ColumnBuilder, random: &mut StdRng) {
    if random.random_ratio(1, 10) { builder.append_null() } else { append_random(builder, random) }
}

fn append_random(builder: &mut ColumnBuilder, random: &mut StdRng) {
    const DAYS: Range<i32> = -719_162..2_932_897;
    const NANOS_PER_DAY: i128 = 86_400_000_000_000;
    let number = random.random::<i64>() >> random.random_range(0..64);
    match builder {
        ColumnBuilder::Void(_) => builder.append_null(),
        ColumnBuilder::Boolean(values) => values.append_value(number < 0),
        ColumnBuilder::TinyInt(values) => values.append_value(number as i8),
        ColumnBuilder::SmallInt(values) => values.append_value(number as i16),
        ColumnBuilder::Int(values) | ColumnBuilder::IntervalYearMonth(values) => values.append_value(number as i32),
        ColumnBuilder::BigInt(values) => values.append_value(number),
        ColumnBuilder::Float(values) => values.append_value(number as f32 / 7.0),
        ColumnBuilder::Double(values) => values.append_value(number as f64 / 7.0),
        ColumnBuilder::Decimal { values, precision, .. } => {
            let digits = random.random::<i128>() >> random.random_range(0..128);
            values.append_value(digits % POWERS_OF_TEN[usize::from(*precision)]);
        }
        ColumnBuilder::Text(values) => values.append_value(&format!("é {number}")),
        ColumnBuilder::Binary(values) => values.append_value(number.to_le_bytes()),
        ColumnBuilder::Date(values) => values.append_value(random.random_range(DAYS)),
        ColumnBuilder::Timestamp(values) | ColumnBuilder::TimestampLocalTz(values) => {
            let time = i128::from(number).rem_euclid(NANOS_PER_DAY);
            values.append_value(i128::from(random.random_range(DAYS)) * NANOS_PER_DAY + time);
        }
        ColumnBuilder::IntervalDayTime(values) => values.append_value(number.into()),
        ColumnBuilder::Array(array) => {
            append_random(&mut array.elements, random);
            (0..number.rem_euclid(10)).for_each(|_| append_nullable(&mut array.elements, random));
            array.end_row();
        }
        ColumnBuilder::Map(map) => {
            append_random(&mut map.keys, random);
            append_nullable(&mut map.values, random);
            map.end_row();
        }
        ColumnBuilder::Struct(fields) => {
            fields.fields.iter_mut().for_each(|field| append_nullable(field, random));
            fields.end_row();
        }
        ColumnBuilder::Union(union) => {
            for tag in (0..=number.rem_euclid(3) as usize).rev() {
                if let Some(variant) = union.variant(tag) {
                    return append_random(variant, random);
                }
            }
        }
    }
}

/// An output whose bytes can still be had once a writer owns it.
#[derive(Clone, Default)]
pub struct SharedOutput(Arc<Mutex<Vec<u8>>>);

impl SharedOutput {
    pub fn bytes(&self) -> Vec<u8> {
        self.0.lock().unwrap().clone()
    }
}

impl Write for SharedOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn write_file(format: &FileFormat, rows: &RecordBatch, batch_rows: usize) -> Result<Vec<u8>> {
    let output = SharedOutput::default();
    let mut writer = format.write(Box::new(output.clone()))?;
    for start in (0..rows.num_rows()).step_by(batch_rows) {
        writer.write(&rows.slice(start, batch_rows.min(rows.num_rows() - start)))?;
    }
    writer.close().map(|_| output.bytes())
}

pub fn all_columns(format: &FileFormat) -> Scan {
    Scan { projection: (0..format.columns.len()).collect(), ..Scan::default() }
}

/// The rows of all splits of a file named `the-file`.
pub fn read_file(format: &FileFormat, file: &[u8], split_bytes: usize, scan: &Scan) -> Result<RecordBatch> {
    let source = Arc::new(MemorySource::new("the-file", file.to_vec()));
    let mut batches = Vec::new();
    for start in (0..file.len()).step_by(split_bytes) {
        let range = start as u64..file.len().min(start.saturating_add(split_bytes)) as u64;
        batches.extend(format.read(source.clone(), range, scan)?.collect::<Result<Vec<_>>>()?);
    }
    Ok(concat_batches(&arrow_schema(scan.projection.iter().map(|&column| &format.columns[column])), &batches)?)
}

pub fn read_all(format: &FileFormat, file: &[u8]) -> RecordBatch {
    read_file(format, file, usize::MAX, &all_columns(format)).unwrap()
}

/// What a scan must make of these rows.
pub fn filtered(rows: &RecordBatch, scan: &Scan) -> RecordBatch {
    let apply = |rows: RecordBatch, filter: &Arc<dyn RowFilter>| {
        let passing = filter.evaluate(&[rows.column(filter.columns()[0]).clone()]).unwrap();
        filter_record_batch(&rows, &BooleanArray::new(passing, None)).unwrap()
    };
    scan.filters.iter().fold(rows.clone(), apply).project(&scan.projection).unwrap()
}

/// Each row as the command line prints it.
pub fn printed_rows(rows: &RecordBatch, columns: &[Column]) -> Vec<String> {
    let printer = |(array, column): (&ArrayRef, &Column)| Printer::new(array, &column.ty, chrono_tz::UTC).unwrap();
    let printers: Vec<_> = rows.columns().iter().zip(columns).map(printer).collect();
    let cell = |printer: &Printer, row| {
        let mut text = Vec::new();
        printer.print(row, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    };
    (0..rows.num_rows()).map(|row| Vec::from_iter(printers.iter().map(|p| cell(p, row))).join("\t")).collect()
}

/// A file, and how many bytes have been read from it.
pub struct Counted(pub MemorySource, pub AtomicU64);

impl ByteSource for Counted {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.1.fetch_add(buffer.len() as u64, Ordering::Relaxed);
        self.0.read_exact_at(buffer, offset)
    }
}

/// Cuts the file, and flips bits in it. A read may succeed, but an error must name the place.
pub fn assert_survives_damage(format: &FileFormat, file: &[u8], rounds: usize) {
    let random = &mut StdRng::seed_from_u64(file.len() as u64);
    for round in 0..rounds {
        let (mut damaged, at) = (file.to_vec(), random.random_range(0..file.len()));
        match round % 3 {
            0 => damaged.truncate(at),
            1 => damaged[at] ^= 1 << random.random_range(0..8),
            _ => damaged[at] = random.random(),
        }
        if let Err(error) = read_file(format, &damaged, file.len() / 2, &all_columns(format)) {
            assert!(error.to_string().starts_with("the-file, at byte "), "{error}");
        }
    }
}

/// Passes the rows in which this INT column is above zero.
pub struct IsPositive(pub [usize; 1]);

impl RowFilter for IsPositive {
    fn columns(&self) -> &[usize] {
        &self.0
    }

    fn evaluate(&self, columns: &[ArrayRef]) -> Result<BooleanBuffer> {
        Ok(columns[0].as_primitive::<Int32Type>().iter().map(|value| value > Some(0)).collect())
    }
}

/// The one file of a table in sql-tests/fixtures/hive-files.
pub fn hive_file(table: &str) -> Vec<u8> {
    let folder = format!("{}/../../sql-tests/fixtures/hive-files/{table}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read(std::fs::read_dir(folder).unwrap().next().unwrap().unwrap().path()).unwrap()
}

/// The columns of those tables.
pub fn hive_file_columns() -> Vec<Column> {
    use HiveType::*;
    let columns = [
        ("id", Int),
        ("big", BigInt),
        ("ratio", Double),
        ("amount", HiveType::decimal(12, 2)),
        ("name", String),
        ("flag", Boolean),
        ("day", Date),
        ("ts", Timestamp),
        ("tags", HiveType::array(String)),
        ("attrs", HiveType::map(String, Int)),
        ("point", Struct(vec![Column::new("x", Int), Column::new("label", String)])),
    ];
    columns.map(|(name, ty)| Column::new(name, ty)).into()
}
