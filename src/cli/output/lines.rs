//! The formats that print each row without looking at the others: tsv, csv, json and vertical.

use std::sync::Arc;

use arrow::array::RecordBatch;
use base64::Engine;
use chrono_tz::Tz;
use combdb_formats::serdes::{Encoded, RowEncoder, row_encoder};
use combdb_formats::{Container, FileFormat, Result, SerDe};
use combdb_types::value::Printer;
use combdb_types::value::{ColumnView, Values, write_json_string, write_list};
use combdb_types::{Column, HiveType};
use unicode_width::UnicodeWidthStr;

use super::{distinct_names, printed, printers};
use crate::arguments::Format;
use crate::terminal::one_line;

pub struct Lines {
    format: Format,
    columns: Vec<Column>,
    names: Vec<String>,
    header: bool,
    zone: Tz,
    /// Writes the rows in place of `format`.
    serde: Option<Arc<dyn RowEncoder>>,
}

impl Lines {
    pub fn new(format: Format, columns: Vec<Column>, labels: &[String], header: bool, zone: Tz) -> Self {
        let names = if format == Format::Tsv { labels.to_vec() } else { distinct_names(&columns, labels) };
        Self { format, columns, names, header, zone, serde: None }
    }

    /// Has a SerDe write the rows with its default properties, as `hive.fetch.output.serde` asks.
    pub fn through(self, class: &str) -> Result<Self> {
        let format = FileFormat {
            container: Container::Text,
            serde: SerDe::from_class(class)?,
            columns: self.columns.clone(),
            properties: [("combdb.text.exact".to_owned(), "true".to_owned())].into(),
            time_zone: self.zone,
            field_ids: None,
        };
        format.validate()?;
        Ok(Self { serde: Some(row_encoder(&format)?), ..self })
    }

    /// What comes before the first row.
    pub fn start(&self) -> Vec<u8> {
        let mut out = Vec::new();
        match self.format {
            Format::Json => out.push(b'['),
            Format::Tsv | Format::Csv if self.header => {
                self.write_fields(&mut out, &self.names, |out, name| {
                    out.extend_from_slice(name.as_bytes());
                    true
                });
            }
            _ => {}
        }
        out
    }

    /// What comes after the last.
    pub fn end(&self) -> &'static [u8] {
        if self.format == Format::Json { b"\n]\n" } else { b"" }
    }

    /// `first_row` is the number of rows before this batch.
    pub fn render(&self, batch: &RecordBatch, first_row: usize) -> Result<Vec<u8>> {
        if let Some(serde) = &self.serde {
            let mut rows = Encoded::default();
            serde.encode(batch, &mut rows)?;
            return Ok(rows.bytes);
        }
        let mut out = Vec::with_capacity(batch.num_rows() * batch.num_columns() * 12);
        match self.format {
            Format::Json => self.write_objects(&mut out, batch, first_row)?,
            Format::Vertical => self.write_records(&mut out, batch, first_row)?,
            _ => {
                let printers = printers(batch, &self.columns, self.zone)?;
                (0..batch.num_rows()).for_each(|row| self.write_row(&mut out, &printers, row));
            }
        }
        // Hive prints BINARY as text.
        if self.columns.iter().any(|column| column.ty.contains(&|ty| *ty == HiveType::Binary)) {
            out = String::from_utf8_lossy(&out).into_owned().into_bytes();
        }
        Ok(out)
    }

    fn write_row(&self, out: &mut Vec<u8>, printers: &[Printer], row: usize) {
        self.write_fields(out, printers, |out, printer| {
            let has_text = self.format != Format::Csv || !printer.is_null(row);
            if has_text {
                printer.print(row, out);
            }
            has_text
        });
    }

    /// One line of fields. `write` says whether it wrote one, for in CSV a NULL is nothing and an empty text is `""`.
    #[inline]
    fn write_fields<T>(&self, out: &mut Vec<u8>, fields: &[T], write: impl Fn(&mut Vec<u8>, &T) -> bool) {
        let is_csv = self.format == Format::Csv;
        for field in fields {
            let start = out.len();
            if write(out, field) && is_csv {
                quote_for_csv(out, start);
            }
            out.push(if is_csv { b',' } else { b'\t' });
        }
        out.pop();
        out.push(b'\n');
    }

    fn write_objects(&self, out: &mut Vec<u8>, batch: &RecordBatch, first_row: usize) -> Result<()> {
        let views = batch.columns().iter().zip(&self.columns).map(|(array, column)| ColumnView::new(array, &column.ty));
        let fields: Vec<_> = self.names.iter().cloned().zip(views.collect::<Result<Vec<_>, _>>()?).collect();
        for row in 0..batch.num_rows() {
            out.extend_from_slice(if first_row + row == 0 { b"\n" } else { b",\n" });
            self.write_object(out, &fields, row);
        }
        Ok(())
    }

    fn write_object(&self, out: &mut Vec<u8>, fields: &[(String, ColumnView)], row: usize) {
        write_list(out, b"{}", fields, |out, (name, field)| {
            write_json_string(out, name.as_bytes());
            out.push(b':');
            self.write_json(out, field, row);
        });
    }

    /// Hive's own rendering of nested values is not JSON: it leaves keys, NaN, intervals and bytes unquoted.
    fn write_json(&self, out: &mut Vec<u8>, column: &ColumnView, row: usize) {
        match &column.values {
            _ if column.is_null(row) => out.extend_from_slice(b"null"),
            Values::Float(values) if !values[row].is_finite() => self.write_quoted(out, column, row),
            Values::Double(values) if !values[row].is_finite() => self.write_quoted(out, column, row),
            Values::IntervalYearMonth(_) | Values::IntervalDayTime(_) => self.write_quoted(out, column, row),
            Values::Binary(values) => {
                write_json_string(out, base64::engine::general_purpose::STANDARD.encode(values.value(row)).as_bytes());
            }
            Values::Array { offsets, elements } => {
                write_list(out, b"[]", ColumnView::children(offsets, row), |out, at| {
                    self.write_json(out, elements, at)
                });
            }
            Values::Map { offsets, keys, values } => {
                write_list(out, b"{}", ColumnView::children(offsets, row), |out, at| {
                    self.write_quoted(out, keys, at);
                    out.push(b':');
                    self.write_json(out, values, at);
                });
            }
            Values::Struct(fields) => self.write_object(out, fields, row),
            Values::Union { tags, variants } => write_list(out, b"{}", [tags[row]], |out, tag| {
                out.extend_from_slice(format!("\"{tag}\":").as_bytes());
                self.write_json(out, &variants[tag as usize], row);
            }),
            _ => column.print_nested(row, self.zone, out),
        }
    }

    fn write_quoted(&self, out: &mut Vec<u8>, column: &ColumnView, row: usize) {
        let mut text = Vec::new();
        if column.is_null(row) {
            text.extend_from_slice(b"null");
        } else {
            column.print(row, self.zone, &mut text);
        }
        write_json_string(out, &text);
    }

    fn write_records(&self, out: &mut Vec<u8>, batch: &RecordBatch, first_row: usize) -> Result<()> {
        let printers = printers(batch, &self.columns, self.zone)?;
        let width = self.names.iter().map(|name| name.width()).max().unwrap_or(0);
        for row in 0..batch.num_rows() {
            out.extend_from_slice(format!("-[ row {} ]-\n", first_row + row + 1).as_bytes());
            for (name, printer) in self.names.iter().zip(&printers) {
                let padding = " ".repeat(width - name.width());
                out.extend_from_slice(format!("{name}{padding}  {}\n", one_line(&printed(printer, row))).as_bytes());
            }
        }
        Ok(())
    }
}

/// Quotes the field that runs from `start` to the end of `out`, if RFC 4180 asks for it or it is empty.
fn quote_for_csv(out: &mut Vec<u8>, start: usize) {
    if start < out.len() && !out[start..].iter().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r')) {
        return;
    }
    let field = out.split_off(start);
    out.push(b'"');
    for byte in field {
        out.extend(std::iter::repeat_n(byte, if byte == b'"' { 2 } else { 1 }));
    }
    out.push(b'"');
}
