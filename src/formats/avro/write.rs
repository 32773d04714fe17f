//! Writes one file. Runs of batches are encoded and compressed into blocks on all cores.

use std::mem;
use std::sync::Arc;

use arrow::array::RecordBatch;
use combdb_types::Column;
use combdb_types::value::ColumnView;

use super::container::{BlockCodec, CODEC_KEY, Header, Marker, SCHEMA_KEY};
use super::encode::encode;
use super::schema::Field;
use super::{SCHEMA_LITERAL, WRITER_PROLEPTIC, table_schema};
use crate::io::parallel::Pipeline;
use crate::logical::clock::{Calendar, WRITER_ZONE};
use crate::scan::evolve::{Evolution, Matching};
use crate::{Error, FileFormat, FileWriter, Output, Result, Scan, SerDe, Written};

const MAX_JOB_BYTES: usize = 4 << 20;

struct Encoder {
    columns: Vec<Column>,
    fields: Vec<Field>,
    evolution: Evolution,
    calendar: Calendar,
    codec: BlockCodec,
    block_bytes: usize,
    marker: Marker,
}

impl Encoder {
    /// Also gives the schema's JSON.
    fn new(format: &FileFormat) -> Result<(Self, String)> {
        format.require_serde(SerDe::Avro)?;
        let (json, fields) = table_schema(format)?;
        let codec = BlockCodec::from_name(format.property("avro.output.codec").unwrap_or("deflate"))?;
        let property = "hive.avro.proleptic.gregorian";
        let encoder = Self {
            columns: format.columns.clone(),
            fields,
            evolution: Evolution::of(format, Matching::Position),
            calendar: Calendar { is_proleptic: format.flag(property, false)?, property },
            codec: if format.flag("hive.exec.compress.output", false)? {
                codec
            } else {
                BlockCodec::from_name("null")?
            },
            block_bytes: format.number("avro.mapred.sync.interval", 256 << 10, 32..=1 << 28)?,
            marker: rand::random(),
        };
        Ok((encoder, json))
    }

    fn blocks(&self, batches: &[RecordBatch]) -> Result<Vec<u8>> {
        let (mut out, mut data, mut rows) = (Vec::new(), Vec::new(), 0);
        for batch in batches {
            let views = self.columns.iter().zip(&self.fields).zip(batch.columns()).map(|((column, field), array)| {
                let ty = field.schema.hive_type();
                Ok(ColumnView::new(&self.evolution.convert(array, &column.ty, &ty)?, &ty)?)
            });
            let views: Vec<_> = views.collect::<Result<_>>()?;
            for row in 0..batch.num_rows() {
                for (field, view) in self.fields.iter().zip(&views) {
                    encode(&field.schema, view, row, self.calendar, &mut data).map_err(|e| e.in_column(&field.name))?;
                }
                rows += 1;
                if data.len() >= self.block_bytes {
                    self.codec.write_block(mem::take(&mut rows), &data, self.marker, &mut out)?;
                    data.clear();
                }
            }
        }
        if rows > 0 {
            self.codec.write_block(rows, &data, self.marker, &mut out)?;
        }
        Ok(out)
    }
}

pub fn validate(format: &FileFormat) -> Result<()> {
    Encoder::new(format).map(drop)
}

pub fn write(format: &FileFormat, output: Output) -> Result<Box<dyn FileWriter>> {
    let (encoder, json) = Encoder::new(format)?;
    let names = encoder.fields.iter().map(|field| field.name.to_lowercase());
    if !names.eq(format.columns.iter().map(|column| column.name.to_lowercase())) {
        return Err(Error::invalid(format!("the table's columns are not the fields of its {SCHEMA_LITERAL}")));
    }
    let metadata = [
        (SCHEMA_KEY, json),
        (CODEC_KEY, encoder.codec.name.to_owned()),
        (WRITER_ZONE, "UTC".to_owned()),
        (WRITER_PROLEPTIC, encoder.calendar.is_proleptic.to_string()),
    ];
    let metadata = metadata.map(|(key, value)| (key.to_owned(), value.into_bytes())).into();
    let header = Header { metadata, marker: encoder.marker }.to_bytes();
    let (encoder, encoding) = (Arc::new(encoder), Pipeline::default());
    Ok(Box::new(Writer { output, header, encoder, held: Vec::new(), held_rows: 0, held_bytes: 0, encoding }))
}

struct Writer {
    output: Output,
    /// Until it is written, with the first blocks.
    header: Vec<u8>,
    encoder: Arc<Encoder>,
    held: Vec<RecordBatch>,
    held_rows: usize,
    held_bytes: usize,
    encoding: Pipeline<Vec<u8>>,
}

impl Writer {
    fn submit(&mut self) -> Result<()> {
        let (batches, encoder) = (mem::take(&mut self.held), self.encoder.clone());
        self.held_rows = 0;
        let done = self.encoding.submit(mem::take(&mut self.held_bytes), move || encoder.blocks(&batches))?;
        done.map_or(Ok(()), |blocks| self.append(&blocks))
    }

    fn append(&mut self, blocks: &[u8]) -> Result<()> {
        self.output.write_all(&mem::take(&mut self.header))?;
        Ok(self.output.write_all(blocks)?)
    }
}

impl FileWriter for Writer {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.held.push(batch.clone());
        self.held_rows += batch.num_rows();
        self.held_bytes += batch.get_array_memory_size();
        if self.held_rows >= Scan::BATCH_ROWS || self.held_bytes >= MAX_JOB_BYTES { self.submit() } else { Ok(()) }
    }

    fn buffered_bytes(&self) -> usize {
        self.held_bytes + self.encoding.buffered_bytes()
    }

    fn flush(&mut self) -> Result<()> {
        self.submit()?;
        while let Some(blocks) = self.encoding.pop()? {
            self.append(&blocks)?;
        }
        Ok(())
    }

    fn close(mut self: Box<Self>) -> Result<Written> {
        self.flush()?;
        self.output.flush()?;
        Ok(Written::default())
    }
}
