use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{
    Array, ArrayRef, AsArray, Int32Array, Int64Array, RecordBatch, Scalar, StringViewArray, StructArray, new_null_array,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp;
use arrow::compute::{cast, concat_batches, sort};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int32Type, Int64Type};
use combdb_types::arrays::{arrow_schema, arrow_type};
use combdb_types::{Column, HiveType};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::acid::{self, RowId};
use crate::scan::evolve::{Evolution, Matching};
use crate::testing::*;
use crate::{
    ByteSource, Comparison, Container, FileFormat, Literal, MemorySource, Predicate, Result, RowFilter, Scan, SerDe,
};

const EVOLUTION: Evolution =
    Evolution { fields: Matching::Name, text: combdb_types::value::TextRules { exact: false, zone: chrono_tz::UTC } };
const SMALL_GROUPS: (&str, &str) = ("orc.row.index.stride", "1000");

fn orc(columns: Vec<Column>, properties: &[(&str, &str)]) -> FileFormat {
    format(Container::Orc, SerDe::Orc, columns, properties)
}

fn batch(columns: &[Column], arrays: Vec<ArrayRef>) -> RecordBatch {
    RecordBatch::try_new(arrow_schema(columns), arrays).unwrap()
}

fn parsed<S: AsRef<str>>(ty: &HiveType, texts: impl IntoIterator<Item = S>) -> ArrayRef {
    EVOLUTION.convert(&(Arc::new(StringViewArray::from_iter_values(texts)) as _), &HiveType::String, ty).unwrap()
}

fn stripe_count(file: &[u8]) -> usize {
    let source = MemorySource::new("f", file.to_vec());
    super::read::File::open(&source).unwrap().unwrap().footer.stripes.len()
}

/// How many rows a scan yields, and how many bytes it reads.
fn cost(format: &FileFormat, file: &[u8], scan: &Scan) -> (usize, usize) {
    let source = Arc::new(Counted(MemorySource::new("f", file.to_vec()), AtomicU64::new(0)));
    let batches = format.read(source.clone(), 0..source.size(), scan).unwrap();
    (batches.map(|batch| batch.unwrap().num_rows()).sum(), source.1.load(Ordering::Relaxed) as usize)
}

/// Compares a column with one value, as a filter and as a predicate.
struct Compare([usize; 1], Comparison, ArrayRef);

impl Compare {
    fn predicate(&self) -> Predicate {
        let value = match self.2.data_type() {
            DataType::Utf8View => Literal::Bytes(self.2.as_string_view().value(0).into()),
            DataType::BinaryView => Literal::Bytes(self.2.as_binary_view().value(0).into()),
            DataType::Decimal128(..) => Literal::Integer(self.2.as_primitive::<Decimal128Type>().value(0)),
            DataType::Float32 | DataType::Float64 => {
                Literal::Float(cast(&self.2, &DataType::Float64).unwrap().as_primitive::<Float64Type>().value(0))
            }
            _ => Literal::Integer(cast(&self.2, &DataType::Int64).unwrap().as_primitive::<Int64Type>().value(0).into()),
        };
        Predicate::Compare { column: self.0[0], comparison: self.1, value }
    }

    fn scan(self, projection: Vec<usize>) -> Scan {
        Scan { projection, predicate: Some(self.predicate()), filters: vec![Arc::new(self)], ..Scan::default() }
    }
}

impl RowFilter for Compare {
    fn columns(&self) -> &[usize] {
        &self.0
    }

    fn evaluate(&self, columns: &[ArrayRef]) -> Result<BooleanBuffer> {
        let kernel = match self.1 {
            Comparison::Eq => cmp::eq,
            Comparison::NotEq => cmp::neq,
            Comparison::Lt => cmp::lt,
            Comparison::LtEq => cmp::lt_eq,
            Comparison::Gt => cmp::gt,
            Comparison::GtEq => cmp::gt_eq,
        };
        let passing = kernel(&columns[0], &Scalar::new(&self.2))?;
        Ok(passing.nulls().map_or(passing.values().clone(), |nulls| passing.values() & nulls.inner()))
    }
}

#[test]
fn every_type_comes_back_under_any_properties_and_splits() {
    let rows = random_rows(&every_type(), 3300, 1);
    let cases: [&[(&str, &str)]; 7] = [
        &[],
        &[SMALL_GROUPS, ("orc.compress", "none"), ("orc.dictionary.key.threshold", "1")],
        &[SMALL_GROUPS, ("orc.compress", "SNAPPY"), ("orc.compress.size", "100")],
        &[SMALL_GROUPS, ("orc.compress", "LZO"), ("orc.write.format", "0.11"), ("orc.bloom.filter.columns", "*")],
        &[SMALL_GROUPS, ("hive.exec.orc.default.compress", "LZ4"), ("orc.stripe.size", "1")],
        &[("orc.compress", "ZSTD"), ("orc.create.index", "false"), ("orc.stripe.row.count", "1234")],
        &[SMALL_GROUPS, ("orc.column.encoding.direct", "c9"), ("orc.proleptic.gregorian", "false")],
    ];
    for (properties, stripes) in cases.into_iter().zip([1, 1, 1, 1, 4, 3, 1]) {
        let format = orc(every_type(), properties);
        let file = write_file(&format, &rows, 700).unwrap();
        assert_eq!(stripe_count(&file), stripes, "{properties:?}");
        assert!(read_file(&format, &file, file.len() / 5, &all_columns(&format)).unwrap() == rows, "{properties:?}");
        let scan = Scan { filters: vec![Arc::new(IsPositive([0]))], ..all_columns(&format) };
        assert!(read_file(&format, &file, file.len() / 2, &scan).unwrap() == filtered(&rows, &scan), "{properties:?}");
    }
}

#[test]
fn a_file_may_have_no_rows_no_values_or_no_bytes() {
    let format = orc(every_type(), &[SMALL_GROUPS]);
    for rows in [0, 2001] {
        let nulls = format.columns.iter().map(|column| new_null_array(&arrow_type(&column.ty), rows));
        let nulls = batch(&format.columns, nulls.collect());
        let file = write_file(&format, &nulls, 999).unwrap();
        assert_eq!(read_file(&format, &file, 200, &all_columns(&format)).unwrap(), nulls);
    }
    assert_eq!(cost(&format, &[], &all_columns(&format)), (0, 0));
}

#[test]
fn skipping_never_changes_a_result() {
    use Comparison::*;
    let random = &mut StdRng::seed_from_u64(2);
    let columns: Vec<_> = every_type().into_iter().filter(|column| column.ty.is_primitive()).collect();
    let sorted = random_rows(&columns, 4500, 2).columns().iter().map(|array| sort(array, None).unwrap()).collect();
    let rows = batch(&columns, sorted);
    let format = orc(columns, &[SMALL_GROUPS, ("orc.stripe.row.count", "3000"), ("orc.bloom.filter.columns", "*")]);
    let file = write_file(&format, &rows, 4500).unwrap();
    for column in 0..rows.num_columns() {
        let values = rows.column(column);
        for comparison in [Eq, Eq, NotEq, Lt, LtEq, Gt, GtEq] {
            let row = [999, 1000, 2999, 3000, 4499, random.random_range(1000..4500)][random.random_range(0..6)];
            let scan = Compare([column], comparison, values.slice(row, 1)).scan(vec![0]);
            assert!(read_file(&format, &file, file.len(), &scan).unwrap() == filtered(&rows, &scan), "{column}, {row}");
        }
        let admitted =
            |predicate| cost(&format, &file, &Scan { projection: vec![column], predicate, ..Scan::default() }).0;
        assert_eq!(admitted(Some(Predicate::IsNull(column))), 1000);
        let last = Compare([column], Eq, values.slice(4499, 1)).predicate();
        assert!(admitted(Some(last)) <= 2500, "{column}");
    }
}

#[test]
fn the_footer_gives_exact_bounds_or_none() {
    let columns: Vec<_> = every_type().into_iter().filter(|column| column.ty.is_primitive()).collect();
    let format = orc(columns, &[]);
    let rows = random_rows(&format.columns, 500, 8);
    let file = write_file(&format, &rows, 500).unwrap();
    let mut answered = 0;
    for (column, values) in rows.columns().iter().enumerate() {
        let scan = Scan { projection: vec![column], wants_only_bounds: true, ..Scan::default() };
        let found = read_file(&format, &file, file.len(), &scan).unwrap();
        let ends = |values: &ArrayRef| {
            let sorted = sort(values, None).unwrap();
            [sorted.slice(sorted.null_count(), 1), sorted.slice(sorted.len() - 1, 1)]
        };
        assert_eq!(ends(found.column(0)), ends(values));
        answered += usize::from(found.num_rows() == 2);
    }
    assert_eq!(answered, 12, "all but CHAR, BINARY and timestamps before 1970");
}

#[test]
fn only_the_wanted_streams_and_row_groups_are_fetched() {
    let columns = ["sorted", "scattered", "other"].map(|name| Column::new(name, HiveType::BigInt));
    let column = |value: fn(i64) -> i64| Arc::new(Int64Array::from_iter_values((0..50_000).map(value))) as ArrayRef;
    let scattered = column(|row| row.wrapping_mul(0x1e37_79b9_7f4a_7c15));
    let rows = batch(&columns, vec![column(|row| row), scattered.clone(), scattered]);
    let format =
        orc(columns.into(), &[SMALL_GROUPS, ("orc.compress", "NONE"), ("orc.bloom.filter.columns", "Scattered")]);
    let file = write_file(&format, &rows, 8192).unwrap();
    let equal = |column: usize| Compare([column], Comparison::Eq, rows.column(column).slice(33_333, 1)).scan(vec![2]);
    let cases = [(Scan::default(), 50_000, 100), (equal(0), 1, 20), (equal(1), 1, 6), (equal(2), 1, 2)];
    for (scan, expected_rows, share) in cases {
        let (rows, bytes) = cost(&format, &file, &scan);
        assert!(rows == expected_rows && bytes < file.len() / share, "{rows} rows, {bytes} of {}", file.len());
    }
}

#[test]
fn filters_on_a_dictionary_agree_with_filters_on_rows() {
    let columns = vec![Column::new("id", HiveType::Int), Column::new("name", HiveType::Char(20))];
    let name = |row: i32| (row % 11 != 0).then(|| ["ab", "", "a rather long name"][(row % (2 + row / 2500)) as usize]);
    let names = Arc::new((0..5000).map(name).collect::<StringViewArray>());
    let rows = batch(&columns, vec![Arc::new(Int32Array::from_iter_values(-2000..3000)), names]);
    let format = orc(columns, &[SMALL_GROUPS, ("orc.stripe.row.count", "2500")]);
    let file = write_file(&format, &rows, 5000).unwrap();
    let summary = Container::Orc.summarize(&MemorySource::new("f", file.clone())).unwrap();
    assert_eq!((summary.rows, &summary.columns[1].encodings[..]), (Some(5000), &["DICTIONARY_V2".to_owned()][..]));
    for (comparison, value) in
        [(Comparison::Eq, "a rather long name"), (Comparison::NotEq, "x"), (Comparison::Lt, "ab")]
    {
        let mut scan = Compare([1], comparison, parsed(&HiveType::String, [value])).scan(vec![1, 0]);
        scan.filters.insert(0, Arc::new(IsPositive([0])));
        assert!(read_file(&format, &file, file.len() / 3, &scan).unwrap() == filtered(&rows, &scan));
    }
}

#[test]
fn long_strings_and_nan_do_not_hide_rows() {
    let columns = vec![Column::new("text", HiveType::String), Column::new("number", HiveType::Double)];
    let texts = ["é".repeat(600) + "a", "é".repeat(600) + "b"];
    let rows = batch(&columns, vec![parsed(&columns[0].ty, texts), parsed(&columns[1].ty, ["1", "NaN"])]);
    let format = orc(columns, &[]);
    let file = write_file(&format, &rows, 2).unwrap();
    for column in 0..2 {
        let scan = Compare([column], Comparison::Gt, rows.column(column).slice(0, 1)).scan(Vec::new());
        assert_eq!(cost(&format, &file, &scan).0, 1);
    }
}

#[test]
fn times_at_the_edges_come_back() {
    let columns = vec![Column::new("time", HiveType::Timestamp), Column::new("day", HiveType::Date)];
    let times = [
        "0001-01-01 00:00:00.000000001",
        "1582-10-10 12:00:00",
        "1969-12-31 23:59:58.5",
        "1969-12-31 23:59:59.0009",
        "1969-12-31 23:59:59.999",
        "1970-01-01 00:59:59.5",
        "9999-12-31 23:59:59.999999999",
    ];
    let rows = batch(&columns, columns.iter().map(|column| parsed(&column.ty, times)).collect());
    let format = orc(columns, &[]);
    assert_eq!(read_all(&format, &write_file(&format, &rows, 7).unwrap()), rows);

    let instants = orc(vec![Column::new("instant", HiveType::TimestampLocalTz)], &[]);
    let refusal = write_file(&instants, &batch(&instants.columns, vec![rows.column(0).clone()]), 7).unwrap_err();
    assert!(refusal.to_string().starts_with("ORC cannot store an instant"), "{refusal}");
}

#[test]
fn hives_files_read_alike_in_every_codec() {
    let format = orc(hive_file_columns(), &[]);
    let binary = crate::testing::format(Container::RcFile, SerDe::LazyBinaryColumnar, hive_file_columns(), &[]);
    let expected = read_all(&binary, &hive_file("rcfile-none"));
    for codec in ["none", "zlib", "snappy", "lzo", "lz4", "zstd"] {
        let file = hive_file(&format!("orc-{codec}"));
        assert_eq!(read_file(&format, &file, 500, &all_columns(&format)).unwrap(), expected);
        let source = MemorySource::new("f", file);
        assert_eq!(Container::Orc.file_columns(&source).unwrap(), format.columns);
        assert_eq!(Container::Orc.summarize(&source).unwrap().codec, codec);
    }
}

#[test]
fn orc_rust_reads_what_is_written() {
    use HiveType::{Timestamp, Union};
    let mut columns = every_type();
    columns.retain(|column| !column.ty.contains(&|ty| matches!(ty, Timestamp | Union(_) | HiveType::Char(_))));
    let rows = random_rows(&columns, 2500, 3);
    for property in [("orc.compress", "NONE"), ("orc.dictionary.key.threshold", "1"), ("orc.write.format", "0.11")] {
        let file = write_file(&orc(columns.clone(), &[SMALL_GROUPS, property]), &rows, 2500).unwrap();
        let reader = orc_rust::ArrowReaderBuilder::try_new(bytes::Bytes::from(file)).unwrap().build();
        let theirs = reader.collect::<Result<Vec<_>, _>>().unwrap();
        for (ours, theirs) in rows.columns().iter().zip(theirs[0].columns()) {
            assert!(cast(theirs, ours.data_type()).unwrap() == ours.clone(), "{property:?}: {}", ours.data_type());
        }
    }
}

#[test]
fn a_table_may_differ_from_its_files() {
    use HiveType::{BigInt, Int, Struct, Varchar};
    let point =
        |fields: &[(&str, HiveType)]| Struct(fields.iter().map(|(name, ty)| Column::new(*name, ty.clone())).collect());
    let old = vec![Column::new("A", Int), Column::new("p", point(&[("x", Int), ("Y", HiveType::String)]))];
    let new = vec![
        Column::new("p", point(&[("y", Varchar(3)), ("z", Int)])),
        Column::new("b", Int),
        Column::new("a", BigInt),
    ];
    let rows = random_rows(&old, 100, 4);
    let file = write_file(&orc(old.clone(), &[]), &rows, 100).unwrap();
    let whole: ArrayRef = Arc::new(StructArray::from(rows.clone()));
    let expected = EVOLUTION.convert(&whole, &Struct(old), &Struct(new.clone())).unwrap();
    assert_eq!(read_all(&orc(new.clone(), &[]), &file), RecordBatch::from(expected.as_struct()));

    let by_position = [("orc.force.positional.evolution", "true")];
    assert_eq!(read_all(&orc(vec![Column::new("renamed", Int)], &by_position), &file).column(0), rows.column(0));
    let format = orc(new, &by_position);
    let refusal = read_file(&format, &file, file.len(), &all_columns(&format)).unwrap_err().to_string();
    assert!(refusal.starts_with("the-file, at byte 3: column p: values that were written as int cannot"), "{refusal}");
}

#[test]
fn damage_gives_an_error_with_its_place() {
    let rows = random_rows(&every_type(), 40, 5);
    for property in [("orc.dictionary.key.threshold", "1"), ("orc.write.format", "0.11")] {
        let format = orc(every_type(), &[("orc.compress", "NONE"), property]);
        assert_survives_damage(&format, &write_file(&format, &rows, 40).unwrap(), 450);
    }
    let columns = vec![Column::new("a", HiveType::array(HiveType::Boolean))];
    let format = orc(columns, &[SMALL_GROUPS, ("orc.compress", "NONE")]);
    assert_survives_damage(&format, &write_file(&format, &random_rows(&format.columns, 2100, 6), 999).unwrap(), 150);
    assert_survives_damage(&orc(hive_file_columns(), &[]), &hive_file("orc-zlib"), 150);
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let refusal =
        |ty, properties: &[_]| orc(vec![Column::new("c", ty)], properties).validate().unwrap_err().to_string();
    let properties = [
        ("orc.compress", "GZIP"),
        ("hive.exec.orc.default.buffer.size", "8388608"),
        ("orc.stripe.size", "big"),
        ("orc.row.index.stride", "999"),
        ("orc.create.index", "maybe"),
        ("orc.bloom.filter.fpp", "1"),
        ("orc.encrypt", "key:c"),
    ];
    for (name, value) in properties {
        assert!(refusal(HiveType::Int, &[(name, value)]).starts_with(name), "{name}");
    }
    assert_eq!(refusal(HiveType::array(HiveType::Void), &[]), "column c: ORC cannot store values of type void");
}

#[test]
fn transactional_files_give_their_rows_ids() {
    let format = orc(vec![Column::new("n", HiveType::Int)], &[SMALL_GROUPS, ("orc.stripe.row.count", "2000")]);
    let rows = random_rows(&format.columns, 2500, 7);
    let event_columns = acid::event_columns(&format.columns);
    let events = |operations: [i32; 2]| {
        let operations = Int32Array::from_iter_values((0..2500).map(|row| operations[row % 2]));
        let is_insert = operations.values().iter().map(|&operation| operation == 0).collect();
        let row = StructArray::new(rows.schema().fields().clone(), rows.columns().into(), Some(is_insert));
        let (write, bucket) = (Arc::new(Int64Array::from_value(7, 2500)), Arc::new(Int32Array::from_value(9, 2500)));
        let row_ids = Arc::new(Int64Array::from_iter_values(100..2600));
        let output = SharedOutput::default();
        let mut writer = acid::write(&format, Box::new(output.clone())).unwrap();
        writer
            .write(&batch(
                &event_columns,
                vec![Arc::new(operations), write.clone(), bucket, row_ids, write, Arc::new(row)],
            ))
            .unwrap();
        writer.close().unwrap();
        output.bytes()
    };
    let read = |file: &[u8], projection: Vec<usize>| {
        let (source, first_id) =
            (Arc::new(MemorySource::new("f", file.to_vec())), RowId { write_id: 7, bucket: 9, row_id: 100 });
        let (scan, middle, mut batches) = (Scan { projection, ..Scan::default() }, source.size() / 3, Vec::new());
        for range in [0..middle, middle..source.size()] {
            batches.extend(acid::read(&format, source.clone(), range, &scan, first_id)?.collect::<Result<Vec<_>>>()?);
        }
        Ok::<_, crate::Error>(concat_batches(&batches[0].schema(), &batches)?)
    };
    let inserts = read(&events([0, 0]), vec![0, 1, 2, 3]).unwrap();
    assert_eq!((inserts.column(0), inserts.column(2).as_primitive::<Int32Type>().value(2499)), (rows.column(0), 9));
    assert_eq!(read(&write_file(&format, &rows, 999).unwrap(), vec![0, 1, 2, 3]).unwrap(), inserts);
    assert_eq!(read(&events([2, 2]), vec![1, 2, 3]).unwrap(), inserts.project(&[1, 2, 3]).unwrap());
    for operations in [[0, 1], [0, 2], [2, 2]] {
        assert!(read(&events(operations), vec![0]).unwrap_err().to_string().contains("major compaction"));
    }
    assert!(
        read_file(&format, &events([0, 0]), 1 << 20, &all_columns(&format))
            .unwrap_err()
            .to_string()
            .contains("transactional")
    );
    let metadata = super::read::File::open(&MemorySource::new("f", events([2, 2]))).unwrap().unwrap().footer.metadata;
    let value = |name| metadata.iter().find(|item| item.name() == name).unwrap().value();
    assert_eq!(value("hive.acid.key.index"), b"7,9,2099;7,9,2599;");
    assert_eq!(value("hive.acid.stats"), b"0,0,2500");
}
