use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use combdb_types::value::{ColumnView, Values, write_padded};
use combdb_types::{Column, HiveType};

use super::EMPTY_STRING;
use super::scalar::{put_decimal, put_interval, put_timestamp};
use crate::io::writable::put_vlong;
use crate::serdes::{CellEncoder, Encoded, RowEncoder};
use crate::{Error, FileFormat, Result};

struct Encoder(Vec<Column>);

pub fn row_encoder(format: &FileFormat) -> Arc<dyn RowEncoder> {
    Arc::new(Encoder(format.columns.clone()))
}

pub fn cell_encoder(format: &FileFormat) -> Arc<dyn CellEncoder> {
    Arc::new(Encoder(format.columns.clone()))
}

impl RowEncoder for Encoder {
    fn encode(&self, batch: &RecordBatch, out: &mut Encoded) -> Result<()> {
        let columns = self.0.iter().zip(batch.columns());
        let fields = columns.map(|(column, array)| Ok((column.name.clone(), ColumnView::new(array, &column.ty)?)));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            put_struct(&fields, row, &mut out.bytes);
            out.end_record();
        }
        Ok(())
    }
}

impl CellEncoder for Encoder {
    fn encode(&self, column: usize, array: &dyn Array, out: &mut Encoded) -> Result<()> {
        let Column { name, ty } = &self.0[column];
        let view = ColumnView::new(array, ty)?;
        out.ends.reserve(array.len());
        out.bytes.reserve(array.len() * 8);
        for row in 0..array.len() {
            if !view.is_null(row) {
                let start = out.bytes.len();
                put_bare(&view.values, row, &mut out.bytes);
                if out.bytes.len() == start {
                    if *ty != HiveType::String {
                        return Err(Error::invalid(format!(
                            "column {name}: LazyBinaryColumnarSerDe would store an empty {ty} as NULL; \
                             use the type STRING, ColumnarSerDe or another format"
                        )));
                    }
                    out.bytes.push(EMPTY_STRING);
                }
            }
            out.end_record();
        }
        Ok(())
    }
}

/// Appends a value without the count or size that precedes it inside another.
#[inline(always)]
fn put_bare(values: &Values, row: usize, out: &mut Vec<u8>) {
    match values {
        Values::Void => {}
        Values::Boolean(values) => out.push(values.value(row).into()),
        Values::TinyInt(values) => out.push(values[row] as u8),
        Values::SmallInt(values) => out.extend_from_slice(&values[row].to_be_bytes()),
        Values::Int(values) | Values::Date(values) | Values::IntervalYearMonth(values) => {
            put_vlong(out, values[row].into());
        }
        Values::BigInt(values) => put_vlong(out, values[row]),
        Values::Float(values) => out.extend_from_slice(&values[row].to_be_bytes()),
        Values::Double(values) => out.extend_from_slice(&values[row].to_be_bytes()),
        Values::Decimal { values, scale } => put_decimal(out, values[row], *scale),
        Values::Text { values, padded_length } => write_padded(out, values.value(row), *padded_length),
        Values::Binary(values) => out.extend_from_slice(values.value(row)),
        Values::Timestamp(values) | Values::TimestampLocalTz(values) => put_timestamp(out, values[row]),
        Values::IntervalDayTime(values) => put_interval(out, values[row]),
        Values::Array { offsets, elements } => put_collection(&[elements], ColumnView::children(offsets, row), out),
        Values::Map { offsets, keys, values } => {
            put_collection(&[keys, values], ColumnView::children(offsets, row), out);
        }
        Values::Struct(fields) => put_struct(fields, row, out),
        Values::Union { tags, variants } => put_union(tags[row] as u8, variants, row, out),
    }
}

/// Appends a value inside another. A NULL takes no bytes.
#[inline(always)]
fn put_inner(view: &ColumnView, row: usize, out: &mut Vec<u8>) {
    let mut size_at = None;
    match &view.values {
        _ if view.is_null(row) => return,
        Values::Text { values, padded_length } => {
            let text = values.value(row);
            let padding = if *padded_length > 0 { padded_length.saturating_sub(text.chars().count()) } else { 0 };
            put_vlong(out, (text.len() + padding) as i64);
        }
        Values::Binary(values) => put_vlong(out, values.value(row).len() as i64),
        Values::Array { .. } | Values::Map { .. } | Values::Struct(_) | Values::Union { .. } => {
            size_at = Some(out.len());
            out.extend([0; 4]);
        }
        _ => {}
    }
    put_bare(&view.values, row, out);
    if let Some(at) = size_at {
        let size = (out.len() - at - 4) as u32;
        out[at..at + 4].copy_from_slice(&size.to_be_bytes());
    }
}

/// An entry is a value of each of `parts`.
fn put_collection(parts: &[&ColumnView], entries: std::ops::Range<usize>, out: &mut Vec<u8>) {
    put_vlong(out, entries.len() as i64);
    let bits_at = out.len();
    out.resize(bits_at + (entries.len() * parts.len()).div_ceil(8), 0);
    for (number, (entry, part)) in entries.flat_map(|entry| parts.iter().map(move |part| (entry, part))).enumerate() {
        out[bits_at + number / 8] |= u8::from(!part.is_null(entry)) << (number % 8);
        put_inner(part, entry, out);
    }
}

fn put_struct(fields: &[(String, ColumnView)], row: usize, out: &mut Vec<u8>) {
    for eight in fields.chunks(8) {
        out.push(eight.iter().rfold(0, |bits, (_, field)| bits << 1 | u8::from(!field.is_null(row))));
        eight.iter().for_each(|(_, field)| put_inner(field, row, out));
    }
}

fn put_union(tag: u8, variants: &[ColumnView], row: usize, out: &mut Vec<u8>) {
    out.push(tag);
    put_inner(&variants[usize::from(tag)], row, out);
}
