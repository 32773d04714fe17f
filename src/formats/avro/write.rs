//! Writes one file, as a row of blocks.

use arrow::array::RecordBatch;
use combdb_types::Column;
use combdb_types::value::ColumnView;

use super::container::{BlockCodec, CODEC_KEY, Header, Marker, SCHEMA_KEY};
use super::encode::{Options, encode};
use super::schema::Field;
use super::{SCHEMA_LITERAL, WRITER_PROLEPTIC, table_schema};
use crate::io::groups::{Group, GroupWriter, Layout, Limits};
use crate::logical::clock::{Calendar, WRITER_ZONE};
use crate::scan::evolve::{Evolution, Matching};
use crate::serdes::Encoded;
use crate::{Error, FileFormat, FileWriter, Output, Result, SerDe};

/// A row may take no bytes.
const MAX_BLOCK_ROWS: usize = 1 << 20;

struct Encoder {
    columns: Vec<Column>,
    fields: Vec<Field>,
    evolution: Evolution,
    options: Options,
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
        let calendar = Calendar { is_proleptic: format.flag(property, true)?, property };
        let encoder = Self {
            columns: format.columns.clone(),
            fields,
            evolution: Evolution::of(format, Matching::Position),
            options: Options { calendar, is_exact: format.is_exact() },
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
}

impl Layout for Encoder {
    fn encode(&self, batch: &RecordBatch) -> Result<Vec<Encoded>> {
        let views = self.columns.iter().zip(&self.fields).zip(batch.columns()).map(|((column, field), array)| {
            let ty = field.schema.hive_type();
            Ok(ColumnView::new(&self.evolution.convert(array, &column.ty, &ty)?, &ty)?)
        });
        let (views, mut rows) = (views.collect::<Result<Vec<_>>>()?, Encoded::default());
        for row in 0..batch.num_rows() {
            for (field, view) in self.fields.iter().zip(&views) {
                encode(&field.schema, view, row, self.options, &mut rows.bytes)
                    .map_err(|e| e.in_column(&field.name))?;
            }
            rows.end_record();
        }
        Ok(vec![rows])
    }

    fn frame(&self, group: &Group) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        self.codec.write_block(group.rows, &Vec::from_iter(group.slices(0)).concat(), self.marker, &mut out)?;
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
        (WRITER_PROLEPTIC, encoder.options.calendar.is_proleptic.to_string()),
    ];
    let more = format.field_ids.iter().flat_map(|ids| ids.header.clone());
    let metadata = metadata.map(|(key, value)| (key.to_owned(), value)).into_iter().chain(more);
    let metadata = metadata.map(|(key, value)| (key, value.into_bytes())).collect();
    let header = Header { metadata, marker: encoder.marker }.to_bytes();
    let limits = Limits { bytes: encoder.block_bytes, rows: MAX_BLOCK_ROWS, row_overhead: 0 };
    Ok(GroupWriter::open(encoder, limits, &header, output)?)
}
