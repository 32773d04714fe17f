//! Rows to and from a file in memory, by our code and by the library for its format.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Field, Schema};
use bytes::Bytes;
use combdb_formats::{Container, FileFormat, MemorySource, Scan, SerDe};
use combdb_types::arrays::arrow_schema;
use combdb_types::{Column, HiveType};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

/// Takes columns as `a:int,b:string`.
pub fn columns(list: &str) -> Vec<Column> {
    let HiveType::Struct(columns) = combdb_hiveql::parse_type(&format!("struct<{list}>")).unwrap() else {
        unreachable!()
    };
    columns
}

/// Nothing is compressed, so that only the format's own coding is compared.
pub fn format(serde: SerDe, columns: &[Column]) -> FileFormat {
    let container = match serde {
        SerDe::Orc => Container::Orc,
        SerDe::Parquet => Container::Parquet,
        SerDe::Avro => Container::Avro,
        _ => Container::Text,
    };
    let properties = [("orc.compress", "NONE"), ("parquet.compression", "uncompressed"), ("field.delim", "|")];
    let properties = properties.map(|(key, value)| (key.into(), value.into())).into();
    FileFormat { container, serde, columns: columns.to_vec(), properties, time_zone: chrono_tz::UTC, field_ids: None }
}

pub fn read_batches(format: &FileFormat, file: &Bytes) -> impl Iterator<Item = RecordBatch> + use<> {
    let scan = Scan { projection: (0..format.columns.len()).collect(), ..Scan::default() };
    let source = Arc::new(MemorySource::new("file", file.clone()));
    format.read(source, 0..file.len() as u64, &scan).unwrap().map(Result::unwrap)
}

pub fn read(format: &FileFormat, file: &Bytes) -> RecordBatch {
    concat_batches(&arrow_schema(&format.columns), &Vec::from_iter(read_batches(format, file))).unwrap()
}

pub fn write(format: &FileFormat, rows: &RecordBatch) -> Bytes {
    let output = SharedOutput::default();
    let mut writer = format.write(Box::new(output.clone())).unwrap();
    batches(rows).for_each(|batch| writer.write(&batch).unwrap());
    writer.close().unwrap();
    std::mem::take(&mut *output.0.lock().unwrap()).into()
}

fn batches(rows: &RecordBatch) -> impl Iterator<Item = RecordBatch> {
    let starts = (0..rows.num_rows()).step_by(Scan::BATCH_ROWS);
    starts.map(|start| rows.slice(start, Scan::BATCH_ROWS.min(rows.num_rows() - start)))
}

#[derive(Clone, Default)]
struct SharedOutput(Arc<Mutex<Vec<u8>>>);

impl Write for SharedOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Library {
    OrcRust,
    Parquet,
    ArrowAvro,
}

impl Library {
    pub fn serde(self) -> SerDe {
        match self {
            Self::OrcRust => SerDe::Orc,
            Self::Parquet => SerDe::Parquet,
            Self::ArrowAvro => SerDe::Avro,
        }
    }

    pub fn read(self, file: &Bytes) -> Box<dyn Iterator<Item = RecordBatch>> {
        match self {
            Self::OrcRust => {
                let builder = orc_rust::ArrowReaderBuilder::try_new(file.clone()).unwrap();
                Box::new(builder.with_batch_size(Scan::BATCH_ROWS).build().map(Result::unwrap))
            }
            Self::Parquet => {
                let builder = ParquetRecordBatchReaderBuilder::try_new(file.clone()).unwrap();
                Box::new(builder.with_batch_size(Scan::BATCH_ROWS).build().unwrap().map(Result::unwrap))
            }
            Self::ArrowAvro => {
                let builder = arrow_avro::reader::ReaderBuilder::new().with_batch_size(Scan::BATCH_ROWS);
                Box::new(builder.build(io::Cursor::new(file.clone())).unwrap().map(Result::unwrap))
            }
        }
    }

    /// The rows as [`Self::write`] takes them: orc-rust knows no string views, and arrow-avro none as a map's keys.
    pub fn prepare(self, rows: &RecordBatch) -> RecordBatch {
        let field = |field: &Arc<Field>| match (self, field.data_type()) {
            (Self::OrcRust, DataType::Utf8View) => Field::new(field.name(), DataType::Utf8, true),
            (Self::ArrowAvro, DataType::Map(entries, _)) => {
                let DataType::Struct(parts) = entries.data_type() else { unreachable!() };
                let key = Field::new("key", DataType::Utf8, false);
                Field::new_map(field.name(), "entries", key, parts[1].clone(), false, true)
            }
            _ => Field::clone(field),
        };
        with_schema(rows, &Schema::new(Vec::from_iter(rows.schema().fields().iter().map(field))))
    }

    pub fn write(self, rows: &RecordBatch) -> Bytes {
        let mut file = Vec::new();
        match self {
            Self::OrcRust => {
                let mut writer = orc_rust::ArrowWriterBuilder::new(&mut file, rows.schema()).try_build().unwrap();
                batches(rows).for_each(|batch| writer.write(&batch).unwrap());
                writer.close().unwrap();
            }
            Self::Parquet => {
                let mut writer = parquet::arrow::ArrowWriter::try_new(&mut file, rows.schema(), None).unwrap();
                batches(rows).for_each(|batch| writer.write(&batch).unwrap());
                writer.close().unwrap();
            }
            Self::ArrowAvro => {
                let mut writer = arrow_avro::writer::AvroWriter::new(&mut file, Schema::clone(&rows.schema())).unwrap();
                batches(rows).for_each(|batch| writer.write(&batch).unwrap());
                writer.finish().unwrap();
            }
        }
        file.into()
    }
}

pub fn with_schema(rows: &RecordBatch, schema: &Schema) -> RecordBatch {
    let arrays =
        rows.columns().iter().zip(schema.fields()).map(|(array, field)| cast(array, field.data_type()).unwrap());
    RecordBatch::try_new(Arc::new(schema.clone()), arrays.collect()).unwrap()
}
