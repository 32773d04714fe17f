//! Writes one file. Rows are held until they make a row group, whose leaves are then encoded on all cores.

mod chunk;
mod options;
mod schema;
mod shred;
mod statistics;
mod values;

use std::io::BufWriter;
use std::mem;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use combdb_types::arrays::arrow_schema;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};
use rayon::prelude::*;

use self::chunk::{Chunk, ChunkEncoder};
use self::options::{Options, bloom_filter_error};
use self::shred::{Piece, shred};
use super::footer::{INT96_CALENDAR, WRITER_PROLEPTIC};
use crate::io::parallel::Pipeline;
use crate::logical::clock::WRITER_ZONE;
use crate::{Error, FileFormat, FileWriter, Output, Result, SerDe, Written};

const MAX_GROUP_ROWS: usize = 1 << 20;
/// What the row groups that are being encoded may hold, however many cores there are.
const MAX_BYTES_IN_FLIGHT: usize = 128 << 20;
/// A smaller row group is not worth waking other threads for.
const MIN_PARALLEL_BYTES: usize = 1 << 20;

/// What a table's columns and properties settle about its files.
struct Plan {
    options: Options,
    schema: SchemaDescriptor,
    bloom_filter_errors: Vec<Option<f64>>,
}

impl Plan {
    fn new(format: &FileFormat) -> Result<Self> {
        format.require_serde(SerDe::Parquet)?;
        let options = Options::new(format)?;
        let schema = SchemaDescriptor::new(schema::of_table(format, &options)?);
        let errors = schema.columns().iter().map(|leaf| bloom_filter_error(format, &leaf.path().string()));
        Ok(Self { bloom_filter_errors: errors.collect::<Result<_>>()?, options, schema })
    }

    fn encode_leaf(&self, (number, pieces): (usize, Vec<Piece>)) -> Result<Chunk> {
        let column: ColumnDescPtr = self.schema.column(number);
        let encoder = ChunkEncoder::new(column, &self.options, self.bloom_filter_errors[number]);
        values::encode(encoder, pieces).map_err(|error| error.in_column(self.schema.get_column_root(number).name()))
    }
}

pub fn validate(format: &FileFormat) -> Result<()> {
    format.flag("parquet.column.index.access", false)?;
    Plan::new(format).map(drop)
}

pub fn write(format: &FileFormat, output: Output) -> Result<Box<dyn FileWriter>> {
    let plan = Plan::new(format)?;
    let is_proleptic = plan.options.calendar.is_proleptic.to_string();
    let keys = [(WRITER_ZONE, "UTC"), (WRITER_PROLEPTIC, &is_proleptic), (INT96_CALENDAR, "julian")];
    // Hive 2 shifts timestamps by its own zone only in files that parquet-mr created.
    let properties = WriterProperties::builder()
        .set_created_by(format!("combdb version {} (build release)", env!("CARGO_PKG_VERSION")))
        .set_key_value_metadata(Some(keys.map(|(key, value)| KeyValue::new(key.to_owned(), value.to_owned())).into()));
    // The crate copies chunks in small steps.
    let output = BufWriter::with_capacity(256 << 10, output);
    Ok(Box::new(Writer {
        file: SerializedFileWriter::new(output, plan.schema.root_schema_ptr(), Arc::new(properties.build()))?,
        arrow_schema: arrow_schema(&format.columns),
        plan: Arc::new(plan),
        group: Group::default(),
        encoding: Pipeline::default(),
    }))
}

struct Writer {
    file: SerializedFileWriter<BufWriter<Output>>,
    arrow_schema: SchemaRef,
    plan: Arc<Plan>,
    group: Group,
    encoding: Pipeline<Vec<Chunk>>,
}

#[derive(Default)]
struct Group {
    leaves: Vec<Vec<Piece>>,
    rows: usize,
    bytes: usize,
}

impl Writer {
    fn end_group(&mut self) -> Result<()> {
        let (Group { leaves, rows, bytes }, plan) = (mem::take(&mut self.group), self.plan.clone());
        if rows == 0 {
            return Ok(());
        }
        let encode = move || match bytes < MIN_PARALLEL_BYTES {
            true => leaves.into_iter().enumerate().map(|leaf| plan.encode_leaf(leaf)).collect(),
            false => leaves.into_par_iter().enumerate().with_max_len(1).map(|leaf| plan.encode_leaf(leaf)).collect(),
        };
        if let Some(chunks) = self.encoding.submit(bytes, encode)? {
            self.append(chunks)?;
        }
        self.drain_to(MAX_BYTES_IN_FLIGHT)
    }

    fn drain_to(&mut self, bytes: usize) -> Result<()> {
        while self.encoding.buffered_bytes() > bytes
            && let Some(chunks) = self.encoding.pop()?
        {
            self.append(chunks)?;
        }
        Ok(())
    }

    fn append(&mut self, chunks: Vec<Chunk>) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for Chunk { bytes, description } in chunks {
            group.append_column(&bytes, description)?;
        }
        Ok(group.close().map(drop)?)
    }
}

impl FileWriter for Writer {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let fields = self.arrow_schema.fields();
        let fits = |(field, array): (&arrow::datatypes::FieldRef, &arrow::array::ArrayRef)| {
            field.data_type().equals_datatype(array.data_type())
        };
        if fields.len() != batch.num_columns() || !fields.iter().zip(batch.columns()).all(fits) {
            return Err(Error::invalid("a batch does not have the table's columns"));
        }
        if batch.num_rows() == 0 {
            return Ok(());
        }
        self.group.leaves.resize_with(self.plan.schema.num_columns(), Vec::new);
        let mut leaves = self.group.leaves.iter_mut();
        for array in batch.columns() {
            for (pieces, leaf) in shred(array, &self.plan.options)?.into_iter().zip(&mut leaves) {
                self.group.bytes += pieces.iter().map(|piece| piece.held_bytes).sum::<usize>();
                leaf.extend(pieces);
            }
        }
        self.group.rows += batch.num_rows();
        if self.group.bytes >= self.plan.options.group_bytes || self.group.rows >= MAX_GROUP_ROWS {
            self.end_group()?;
        }
        Ok(())
    }

    fn buffered_bytes(&self) -> usize {
        self.group.bytes + self.encoding.buffered_bytes()
    }

    fn flush(&mut self) -> Result<()> {
        self.end_group()?;
        self.drain_to(0)
    }

    fn close(mut self: Box<Self>) -> Result<Written> {
        self.flush()?;
        self.file.close()?;
        Ok(Written::default())
    }
}
