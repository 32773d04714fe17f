use arrow::array::RecordBatch;
use chrono_tz::Tz;
use combdb_types::value::{ColumnView, Values, write_integer, write_json_string, write_list};
use combdb_types::{Column, HiveType};

use super::binary_is_base64;
use super::names::Mappings;
use crate::serdes::encoder::{views, write_primitive};
use crate::serdes::timestamps::TimestampFormat;
use crate::serdes::{Encoded, RowEncoder};
use crate::{Error, FileFormat, Result, SerDe};

pub struct JsonWriter {
    columns: Vec<Column>,
    /// Each column's key, with its colon.
    keys: Vec<Vec<u8>>,
    mappings: Mappings,
    binary_is_base64: bool,
    /// Whether a column or field that is NULL has its key.
    writes_nulls: bool,
    zone: Tz,
    timestamps: Option<TimestampFormat>,
    has_lines: bool,
}

impl JsonWriter {
    pub fn new(format: &FileFormat) -> Result<Self> {
        let has_nested_key = |ty: &HiveType| matches!(ty, HiveType::Map(key, _) if !key.is_primitive());
        if let Some(column) = format.columns.iter().find(|column| column.ty.contains(&has_nested_key)) {
            return Err(Error::invalid(format!("column {}: in JSON, a map's key must be primitive", column.name)));
        }
        let mappings = Mappings::new(format);
        let key = |column: &Column| {
            let mut key = Vec::new();
            write_key(&mut key, mappings.key_for(&column.name));
            key
        };
        Ok(Self {
            columns: format.columns.clone(),
            keys: format.columns.iter().map(key).collect(),
            mappings,
            binary_is_base64: binary_is_base64(format)?,
            writes_nulls: format.flag("explicit.null", format.serde != SerDe::OpenXJson)?,
            zone: format.time_zone,
            timestamps: TimestampFormat::of(format)?,
            has_lines: format.has_lines(),
        })
    }

    fn has_key(&self, column: &ColumnView, row: usize) -> bool {
        self.writes_nulls || !column.is_null(row)
    }

    fn value(&self, column: &ColumnView, row: usize, out: &mut Vec<u8>) {
        match &column.values {
            _ if column.is_null(row) => out.extend_from_slice(b"null"),
            Values::Array { offsets, elements } => {
                write_list(out, b"[]", ColumnView::children(offsets, row), |out, at| self.value(elements, at, out));
            }
            Values::Map { offsets, keys, values } => {
                write_list(out, b"{}", ColumnView::children(offsets, row), |out, at| {
                    self.string(keys, at, out);
                    out.push(b':');
                    self.value(values, at, out);
                })
            }
            Values::Struct(fields) => write_list(
                out,
                b"{}",
                fields.iter().filter(|(_, field)| self.has_key(field, row)),
                |out, (name, field)| {
                    write_key(out, self.mappings.key_for(name));
                    self.value(field, row, out);
                },
            ),
            Values::Union { tags, variants } => {
                out.extend_from_slice(b"{\"");
                write_integer(out, tags[row].into());
                out.extend_from_slice(b"\":");
                self.value(&variants[tags[row] as usize], row, out);
                out.push(b'}');
            }
            Values::Timestamp(_) | Values::TimestampLocalTz(_) if let Some(format) = &self.timestamps => {
                let start = out.len();
                format.write(column, row, out);
                let text = out.split_off(start);
                write_json_string(out, &text);
            }
            // JSON has no NaN or Infinity.
            Values::Float(values) if !values[row].is_finite() => self.string(column, row, out),
            Values::Double(values) if !values[row].is_finite() => self.string(column, row, out),
            Values::Binary(_) | Values::IntervalYearMonth(_) | Values::IntervalDayTime(_) => {
                self.string(column, row, out)
            }
            _ => column.print_nested(row, self.zone, out),
        }
    }

    /// A primitive value in quotes.
    fn string(&self, column: &ColumnView, row: usize, out: &mut Vec<u8>) {
        match &column.values {
            Values::Text { .. } => column.print_nested(row, self.zone, out),
            Values::Binary(values) if !self.binary_is_base64 => write_json_string(out, values.value(row)),
            _ => {
                out.push(b'"');
                write_primitive(column, row, self.zone, out);
                out.push(b'"');
            }
        }
    }
}

fn write_key(out: &mut Vec<u8>, name: &str) {
    write_json_string(out, name.as_bytes());
    out.push(b':');
}

impl RowEncoder for JsonWriter {
    fn encode(&self, batch: &RecordBatch, out: &mut Encoded) -> Result<()> {
        let columns = views(batch, &self.columns)?;
        for row in 0..batch.num_rows() {
            let members = self.keys.iter().zip(&columns).filter(|(_, column)| self.has_key(column, row));
            write_list(&mut out.bytes, b"{}", members, |out, (key, column)| {
                out.extend_from_slice(key);
                self.value(column, row, out);
            });
            out.end_line(self.has_lines);
        }
        Ok(())
    }
}
