use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, RecordBatch, StringViewArray};
use arrow::compute::{cast, concat_batches, filter_record_batch};
use arrow::datatypes::Int32Type;
use bytes::Bytes;
use combdb_types::arrays::arrow_schema;
use combdb_types::value::civil;
use combdb_types::{Column, HiveType};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::{Compression, Encoding};
use parquet::data_type::{DataType, Int96, Int96Type};
use parquet::file::metadata::{KeyValue, PageIndexPolicy};
use parquet::file::properties::{WriterProperties, WriterVersion};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::testing::*;
use crate::{ByteSource, Comparison, Container, FileFormat, Literal, MemorySource, Predicate, Scan, SerDe};

const SMALL_PIECES: [(&str, &str); 3] =
    [("parquet.block.size", "200000"), ("parquet.page.size", "2000"), ("parquet.page.row.count.limit", "150")];

fn table(columns: Vec<Column>, properties: &[(&str, &str)]) -> FileFormat {
    format(Container::Parquet, SerDe::Parquet, columns, properties)
}

fn parquet_types() -> Vec<Column> {
    let mut columns = every_type();
    columns.retain(|column| !matches!(column.ty, HiveType::Union(_)));
    columns
}

/// Rows that repeat, so that dictionaries are worth having.
fn repetitive_rows(columns: &[Column], seed: u64) -> RecordBatch {
    concat_batches(&arrow_schema(columns), &vec![random_rows(columns, 40, seed); 15]).unwrap()
}

#[test]
fn any_rows_round_trip_in_every_codec_and_any_splits() {
    let columns = parquet_types();
    for (codec, seed) in ["uncompressed", "snappy", "gzip", "zstd", "lzo", "lz4", "lz4_raw"].into_iter().zip(0..) {
        let format = table(columns.clone(), &[&SMALL_PIECES[..], &[("parquet.compression", codec)]].concat());
        let rows = if seed % 2 == 0 { random_rows(&columns, 600, seed) } else { repetitive_rows(&columns, seed) };
        let file = write_file(&format, &rows, 77 * (seed as usize + 1)).unwrap();
        assert_eq!(read_file(&format, &file, file.len() / (seed as usize + 2), &all_columns(&format)).unwrap(), rows);
        let summary = Container::Parquet.summarize(&MemorySource::new("f", file)).unwrap();
        assert_eq!((summary.rows, summary.codec), (Some(600), codec.replace("uncompressed", "none")));
    }
}

#[test]
fn a_file_with_no_rows_keeps_its_columns() {
    let format = table(hive_file_columns(), &[]);
    let file = write_file(&format, &random_rows(&format.columns, 0, 0), 1).unwrap();
    assert_eq!(read_all(&format, &file).num_rows(), 0);
    assert_eq!(Container::Parquet.file_columns(&MemorySource::new("f", file)).unwrap(), format.columns);
}

#[test]
fn the_parquet_crate_reads_what_is_written_and_writes_what_is_read() {
    let mut columns = parquet_types();
    columns.retain(|column| !column.ty.contains(&|ty| *ty == HiveType::Timestamp));
    let format = table(columns.clone(), &[&SMALL_PIECES[..], &[("parquet.compression", "snappy")]].concat());
    for rows in [random_rows(&columns, 600, 1), repetitive_rows(&columns, 2)] {
        let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Required);
        let file = Bytes::from(write_file(&format, &rows, 100).unwrap());
        let mut reader = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options).unwrap().build().unwrap();
        for (found, expected) in reader.next().unwrap().unwrap().columns().iter().zip(rows.columns()) {
            assert_eq!(&cast(found, expected.data_type()).unwrap(), expected);
        }

        let small_pages = || WriterProperties::builder().set_write_batch_size(50).set_data_page_row_count_limit(50);
        let second_version = || small_pages().set_writer_version(WriterVersion::PARQUET_2_0);
        let writers = [
            small_pages().set_dictionary_page_size_limit(300).set_max_row_group_row_count(Some(250)),
            second_version().set_compression(Compression::SNAPPY),
            WriterProperties::builder().set_writer_version(WriterVersion::PARQUET_2_0).set_dictionary_enabled(false),
            second_version()
                .set_dictionary_enabled(false)
                .set_column_encoding("c6".into(), Encoding::BYTE_STREAM_SPLIT),
        ];
        for properties in writers {
            let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties.build())).unwrap();
            writer.write(&rows).unwrap();
            assert_eq!(read_all(&format, &writer.into_inner().unwrap()), rows);
        }
    }
}

#[test]
fn hives_files_read_alike_in_every_codec() {
    let format = table(hive_file_columns(), &[]);
    let expected = read_all(&format, &hive_file("parquet-none"));
    assert_eq!(expected.num_rows(), 200);
    for codec in ["gzip", "lz4", "lz4_raw", "snappy", "zstd"] {
        assert_eq!(read_all(&format, &hive_file(&format!("parquet-{codec}"))), expected);
    }
}

#[test]
fn filters_keep_the_same_rows_with_and_without_dictionaries() {
    let format = table(parquet_types(), &SMALL_PIECES);
    for rows in [random_rows(&format.columns, 600, 3), repetitive_rows(&format.columns, 4)] {
        let scan = Scan { filters: vec![Arc::new(IsPositive([0]))], ..all_columns(&format) };
        let is_positive =
            rows.column(0).as_primitive::<Int32Type>().iter().map(|value| Some(value > Some(0))).collect();
        let found = read_file(&format, &write_file(&format, &rows, 600).unwrap(), 30_000, &scan).unwrap();
        assert_eq!(found, filter_record_batch(&rows, &is_positive).unwrap());
    }
}

/// Even numbers from zero, the same as text, and the same in arrays that are sometimes empty.
fn numbered(rows: i32, properties: &[(&str, &str)]) -> (FileFormat, RecordBatch, Vec<u8>) {
    let types = [("n", HiveType::Int), ("s", HiveType::String), ("a", HiveType::array(HiveType::Int))];
    let format = table(types.map(|(name, ty)| Column::new(name, ty)).into(), properties);
    let numbers = || (0..rows).map(|row| 2 * row);
    let lists = numbers().map(|number| Some(vec![Some(number); number as usize % 3]));
    let arrays: Vec<ArrayRef> = vec![
        Arc::new(Int32Array::from_iter_values(numbers())),
        Arc::new(StringViewArray::from_iter_values(numbers().map(|number| format!("{number:070}")))),
        Arc::new(arrow::array::ListArray::from_iter_primitive::<Int32Type, _, _>(lists)),
    ];
    let rows = RecordBatch::try_new(arrow_schema(&format.columns), arrays).unwrap();
    let file = write_file(&format, &rows, 1000).unwrap();
    (format, rows, file)
}

#[test]
fn statistics_page_indexes_and_bloom_filters_save_reads() {
    let properties = [("parquet.page.row.count.limit", "1000"), ("parquet.bloom.filter.enabled#n", "true")];
    let (format, rows, file) = numbered(20_000, &properties);
    let read = |projection: &[usize], number: Option<i128>| {
        let compare =
            |value| Predicate::Compare { column: 0, comparison: Comparison::Eq, value: Literal::Integer(value) };
        let scan = Scan { projection: projection.into(), predicate: number.map(compare), ..Scan::default() };
        let source = Arc::new(Counted(MemorySource::new("f", file.clone()), AtomicU64::new(0)));
        let batches: Vec<_> =
            format.read(source.clone(), 0..source.size(), &scan).unwrap().map(Result::unwrap).collect();
        (batches, source.1.load(Ordering::Relaxed) * 100 / source.size())
    };
    assert_eq!(read(&[0, 1, 2], Some(-1)), (vec![], 0));
    assert_eq!(read(&[0, 1, 2], Some(15_001)).0, []);
    let (batches, percent) = read(&[0, 1, 2], Some(15_000));
    assert_eq!(batches, [rows.slice(7000, 1000)]);
    assert!(percent < 15, "{percent}");
    let (batches, percent) = read(&[], None);
    assert_eq!((batches.iter().map(RecordBatch::num_rows).sum::<usize>(), percent), (20_000, 0));
}

#[test]
fn splits_share_one_large_row_group() {
    let format = table(vec![Column::new("n", HiveType::Int)], &[]);
    let numbers = Int32Array::from_iter((0..280_000).map(|row| (row % 7 > 0).then_some(row)));
    let rows = RecordBatch::try_new(arrow_schema(&format.columns), vec![Arc::new(numbers)]).unwrap();
    let file = write_file(&format, &rows, 10_000).unwrap();
    let half =
        format.read(Arc::new(MemorySource::new("f", file.clone())), 0..file.len() as u64 / 2, &all_columns(&format));
    assert_eq!(half.unwrap().map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 131_072);
    assert_eq!(read_file(&format, &file, file.len() / 5, &all_columns(&format)).unwrap(), rows);
}

#[test]
fn a_split_that_starts_beyond_the_keys_leaves_the_dictionary_alone() {
    let format = table(vec![Column::new("n", HiveType::Int)], &[]);
    let numbers = Int32Array::from_iter_values((0..280_000).map(|row| row / 3 * (row % 3 - 1)));
    let is_positive = numbers.iter().map(|value| Some(value > Some(0))).collect();
    let rows = RecordBatch::try_new(arrow_schema(&format.columns), vec![Arc::new(numbers)]).unwrap();
    let properties = WriterProperties::builder().set_dictionary_page_size_limit(200_000).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties)).unwrap();
    writer.write(&rows).unwrap();
    let file = writer.into_inner().unwrap();
    let scan = Scan { filters: vec![Arc::new(IsPositive([0]))], ..all_columns(&format) };
    let found = read_file(&format, &file, file.len() / 5, &scan).unwrap();
    assert_eq!(found, filter_record_batch(&rows, &is_positive).unwrap());

    let source = Arc::new(Counted(MemorySource::new("f", file), AtomicU64::new(0)));
    let last = format.read(source.clone(), source.size() - 1000..source.size(), &scan).unwrap();
    assert_eq!(last.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), (280_000 - 262_144) / 3);
    assert!(source.1.load(Ordering::Relaxed) < 200_000);
}

#[test]
fn columns_are_matched_by_name_or_position_and_widened() {
    let (_, rows, file) = numbered(5, &[]);
    let columns = |first: &str| vec![Column::new(first, HiveType::BigInt), Column::new("new", HiveType::String)];
    let widened = cast(rows.column(0), &arrow::datatypes::DataType::Int64).unwrap();
    let by_name = read_all(&table(columns("N"), &[]), &file);
    assert_eq!((by_name.column(0), by_name.column(1).null_count()), (&widened, 5));
    let by_position = read_all(&table(columns("renamed"), &[("parquet.column.index.access", "true")]), &file);
    assert_eq!(by_position.columns(), [widened, rows.column(1).clone()]);

    let format = table(vec![Column::new("a", HiveType::Int)], &[]);
    let error = read_file(&format, &file, file.len(), &all_columns(&format)).unwrap_err().to_string();
    assert!(error.contains("column a: values that were written as array<int> cannot be read as int"), "{error}");
}

/// A file of one leaf, as parquet-mr would write it.
fn java_file<T: DataType>(field: &str, keys: &[(&str, &str)], values: &[T::T], levels: [&[i16]; 2]) -> Vec<u8> {
    let keys = keys.iter().map(|&(key, value)| KeyValue::new(key.into(), value.to_owned())).collect();
    let properties = WriterProperties::builder().set_created_by("parquet-mr".into()).set_key_value_metadata(Some(keys));
    let schema = parse_message_type(&format!("message m {{ {field} }}")).unwrap();
    let mut writer = SerializedFileWriter::new(Vec::new(), schema.into(), properties.build().into()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(values, Some(levels[0]), Some(levels[1])).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.into_inner().unwrap()
}

fn printed(file: Vec<u8>, zone: chrono_tz::Tz) -> Vec<String> {
    let columns = Container::Parquet.file_columns(&MemorySource::new("f", file.clone())).unwrap();
    let format = FileFormat { time_zone: zone, ..table(columns, &[]) };
    printed_rows(&read_all(&format, &file), &format.columns)
}

#[test]
fn every_layout_of_a_list_is_read() {
    let read = |field, definitions: &[i16]| {
        let file = java_file::<parquet::data_type::Int32Type>(field, &[], &[1, 2], [definitions, &[0, 1, 0]]);
        printed(file, chrono_tz::UTC)
    };
    assert_eq!(read("repeated int32 a;", &[1, 1, 0]), ["[1,2]", "[]"]);
    assert_eq!(read("optional group a (LIST) { repeated int32 array; }", &[2, 2, 0]), ["[1,2]", "NULL"]);
    let wrapped = |name| format!("required group a (LIST) {{ repeated group {name} {{ required int32 x; }} }}");
    let layouts = ["list", "bag", "array", "a_tuple"].map(wrapped);
    let [list, bag, array, tuple] = layouts.each_ref().map(|field| read(field, &[1, 1, 0]).join(" "));
    assert_eq!([list, bag], ["[1,2] []"; 2]);
    assert_eq!([array, tuple], [r#"[{"x":1},{"x":2}] []"#; 2]);
}

#[test]
fn a_negative_value_of_a_small_unsigned_type_is_null() {
    let file =
        java_file::<parquet::data_type::Int32Type>("required int32 a (UINT_8);", &[], &[255, -1], [&[0, 0], &[0, 0]]);
    assert_eq!(printed(file, chrono_tz::UTC), ["255", "NULL"]);
}

#[test]
fn decimals_may_be_declared_with_more_digits_than_hive_has() {
    let values = [vec![0, 150].into(), vec![1; 20].into()];
    let field = "required binary d (DECIMAL(64,2));";
    let file = java_file::<parquet::data_type::ByteArrayType>(field, &[], &values, [&[0, 0], &[0, 0]]);
    assert_eq!(printed(file, chrono_tz::UTC), ["1.50", "NULL"]);
}

#[test]
fn times_follow_the_writers_zone_and_calendar() {
    use chrono_tz::{America, UTC};
    let timestamp = |keys: &[(&str, &str)], days: i32, zone| {
        let mut midnight = Int96::new();
        midnight.set_data(0, 0, (days + super::JULIAN_DAY_OF_1970) as u32);
        printed(java_file::<Int96Type>("optional int96 t;", keys, &[midnight], [&[1], &[0]]), zone).join("")
    };
    let day = civil::days_from_civil(2020, 1, 1);
    assert_eq!(timestamp(&[("writer.time.zone", "Asia/Shanghai")], day, America::Los_Angeles), "2020-01-01 08:00:00");
    assert_eq!(timestamp(&[], day, America::Los_Angeles), "2019-12-31 16:00:00");
    for keys in [&[][..], &[("writer.time.zone", "UTC")], &[("writer.date.proleptic", "true")]] {
        assert_eq!(timestamp(keys, -719_164, UTC), "0001-01-01 00:00:00");
    }
    assert_eq!(timestamp(&[("org.apache.spark.version", "3.5.1")], -719_162, UTC), "0001-01-01 00:00:00");

    let date = |keys: &[(&str, &str)]| {
        let file =
            java_file::<parquet::data_type::Int32Type>("optional int32 d (DATE);", keys, &[-354_280], [&[1], &[0]]);
        printed(file, UTC).join("")
    };
    assert_eq!([date(&[]), date(&[("writer.date.proleptic", "false")])], ["1000-01-01"; 2]);
    assert_eq!(date(&[("writer.date.proleptic", "true")]), "1000-01-06");
}

#[test]
fn days_are_written_as_other_engines_count_them_unless_the_old_calendar_is_asked_for() {
    let columns = vec![Column::new("d", HiveType::Date)];
    let first_day = Arc::new(arrow::array::Date32Array::from(vec![civil::days_from_civil(1, 1, 1)]));
    let rows = RecordBatch::try_new(arrow_schema(&columns), vec![first_day]).unwrap();
    let old_calendar = [("hive.parquet.date.proleptic.gregorian", "false")];
    for (properties, mark, stored) in [(&[][..], "true", -719_162), (&old_calendar[..], "false", -719_164)] {
        let file = write_file(&table(columns.clone(), properties), &rows, 1).unwrap();
        assert_eq!(read_all(&table(columns.clone(), &[]), &file), rows);
        let reader = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(file)).unwrap();
        let keys = reader.metadata().file_metadata().key_value_metadata().unwrap();
        assert!(keys.contains(&KeyValue::new("writer.date.proleptic".into(), mark.to_owned())));
        let days = reader.build().unwrap().next().unwrap().unwrap();
        assert_eq!(days.column(0).as_primitive::<arrow::datatypes::Date32Type>().value(0), stored);
    }
}

#[test]
fn an_int96_is_written_in_hives_calendar_and_earlier_files_keep_theirs() {
    let format = table(vec![Column::new("t", HiveType::Timestamp)], &[]);
    let first_day = arrow::array::Decimal128Array::from(vec![civil::join_timestamp(-719_162, 0)]);
    let first_day = Arc::new(first_day.with_data_type(combdb_types::arrays::NANOS));
    let rows = RecordBatch::try_new(arrow_schema(&format.columns), vec![first_day]).unwrap();
    let mut file = write_file(&format, &rows, 1).unwrap();
    assert_eq!(read_all(&format, &file), rows);
    let stored = [&[0; 8][..], &(super::JULIAN_DAY_OF_1970 - 719_164).to_le_bytes()].concat();
    assert!(memchr::memmem::find(&file, &stored).is_some());

    let mark = memchr::memmem::find(&file, super::footer::INT96_CALENDAR.as_bytes()).unwrap();
    file[mark] = b'x';
    assert_eq!(printed_rows(&read_all(&format, &file), &format.columns), ["0000-12-30 00:00:00"]);
}

#[test]
fn damage_is_an_error_that_names_its_place() {
    for codec in ["uncompressed", "snappy"] {
        let format = table(hive_file_columns(), &[("parquet.compression", codec)]);
        let file = write_file(&format, &repetitive_rows(&format.columns, 5).slice(0, 100), 50).unwrap();
        assert_survives_damage(&format, &file, 300);
        let mut flipped = file.clone();
        flipped[40] ^= 1;
        let error = read_file(&format, &flipped, file.len(), &all_columns(&format)).unwrap_err();
        assert_eq!(error.to_string(), "the-file, at byte 4: column id: the page does not match its checksum");
    }
    // Without checksums, the damage reaches the decoders.
    let format = table(hive_file_columns(), &[]);
    for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
        let rows = random_rows(&format.columns, 30, 6);
        let properties = WriterProperties::builder().set_writer_version(version);
        let properties = properties.set_dictionary_enabled(version == WriterVersion::PARQUET_1_0).build();
        let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties)).unwrap();
        writer.write(&rows).unwrap();
        assert_survives_damage(&format, &writer.into_inner().unwrap(), 600);
    }
}
