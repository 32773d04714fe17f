//! Rows are first cut into cells, so that both SerDes decode a column at a time.

use std::sync::Arc;

use arrow::array::{ArrayRef, NullBufferBuilder, PrimitiveArray, RecordBatch, UInt32Array};
use arrow::buffer::Buffer;
use arrow::datatypes::{ArrowPrimitiveType, Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type};
use combdb_types::arrays::arrow_type;
use combdb_types::value::ColumnBuilder;
use combdb_types::{Column, HiveType};

use super::EMPTY_STRING;
use super::scalar::{take_array, take_decimal, take_int, take_interval, take_timestamp};
use crate::io::writable::{take_length, take_vlong};
use crate::scan::skip::{LazyColumns, Sieve};
use crate::serdes::{CellDecoder, RowDecoder, Span, read_strings};
use crate::{Error, FileFormat, Misfits, Notices, Result, Scan};

pub fn row_decoder(format: &FileFormat, scan: &Scan, file: &str) -> Box<dyn RowDecoder> {
    let sieve = Sieve::new(scan, &format.columns);
    let needed = sieve.needed_columns();
    let cells = (0..needed.last().map_or(0, |last| last + 1)).map(|column| needed.contains(&column).then(Vec::new));
    let columns = Columns::new(format, &scan.notices, file, true);
    Box::new(Rows { sieve, fields: Fields { columns, buffer: Buffer::default(), cells: cells.collect() } })
}

pub fn cell_decoder(format: &FileFormat, notices: &Notices, file: &str) -> Box<dyn CellDecoder> {
    Box::new(Columns::new(format, notices, file, false))
}

struct Rows {
    sieve: Sieve,
    fields: Fields,
}

struct Fields {
    columns: Columns,
    buffer: Buffer,
    /// Up to the last column that is needed: the batch's cells, if this one is.
    cells: Vec<Option<Vec<Span>>>,
}

impl RowDecoder for Rows {
    fn decode(&mut self, buffer: &Buffer, records: &[Span]) -> Result<Option<RecordBatch>> {
        let Fields { columns, cells, .. } = &mut self.fields;
        cells.iter_mut().flatten().for_each(Vec::clear);
        for record in records {
            let (mut rest, mut bits) = (&buffer[record.range()], 0);
            for (number, (column, cells)) in columns.columns.iter().zip(cells.iter_mut()).enumerate() {
                let is_present = next_field(number, &mut bits, &mut rest);
                let start = record.end - rest.len() as u32;
                if is_present {
                    skip(&column.ty, &mut rest).ok_or_else(|| mismatch(column))?;
                }
                if let Some(cells) = cells {
                    cells.push(Span { start, end: record.end - rest.len() as u32 });
                }
            }
        }
        self.fields.buffer = buffer.clone();
        self.sieve.sift(records.len(), &mut self.fields)
    }
}

impl LazyColumns for Fields {
    fn decode(&mut self, column: usize, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
        let cells = self.cells[column].get_or_insert_default();
        Span::keep(cells, rows);
        self.columns.decode(column, &self.buffer, cells)
    }
}

/// Whether a struct's field is not NULL. Those that the table gained later are past the end, and so NULL.
#[inline(always)]
fn next_field(number: usize, bits: &mut u8, bytes: &mut &[u8]) -> bool {
    if number.is_multiple_of(8) {
        *bits = bytes.split_off_first().copied().unwrap_or(0);
    }
    *bits >> (number % 8) & 1 == 1
}

#[inline(always)]
fn skip(ty: &HiveType, bytes: &mut &[u8]) -> Option<()> {
    let length = match ty {
        HiveType::Void => 0,
        HiveType::Boolean | HiveType::TinyInt => 1,
        HiveType::SmallInt => 2,
        HiveType::Float => 4,
        HiveType::Double => 8,
        HiveType::Int | HiveType::BigInt | HiveType::Date | HiveType::IntervalYearMonth => {
            take_vlong(bytes).and(Some(0))?
        }
        HiveType::Decimal { .. } => take_vlong(bytes).and_then(|_| take_length(bytes))?,
        HiveType::Timestamp | HiveType::TimestampLocalTz => take_timestamp(bytes).and(Some(0))?,
        HiveType::IntervalDayTime => take_interval(bytes).and(Some(0))?,
        HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) | HiveType::Binary => take_length(bytes)?,
        HiveType::Array(_) | HiveType::Map(..) | HiveType::Struct(_) | HiveType::Union(_) => take_size(bytes)?,
    };
    bytes.split_off(..length).map(drop)
}

fn take_size(bytes: &mut &[u8]) -> Option<usize> {
    take_array(bytes).map(|size| u32::from_be_bytes(size) as usize)
}

fn mismatch(Column { name, ty }: &Column) -> Error {
    Error::corrupt(format!(
        "column {name} holds bytes that are not a binary {ty}: the file is damaged, or has other types or another SerDe"
    ))
}

struct Columns {
    columns: Vec<Column>,
    notices: Notices,
    file: String,
    /// Whether cells are cut from rows, and so start with their count or size.
    are_inner: bool,
}

impl Columns {
    fn new(format: &FileFormat, notices: &Notices, file: &str, are_inner: bool) -> Self {
        Self { columns: format.columns.clone(), notices: notices.clone(), file: file.to_owned(), are_inner }
    }
}

impl CellDecoder for Columns {
    fn decode(&mut self, column: usize, buffer: &Buffer, cells: &[Span]) -> Result<ArrayRef> {
        let column = &self.columns[column];
        let ty = &column.ty;
        let mut misfits = Misfits::default();
        let array = match *ty {
            HiveType::Int => numbers::<Int32Type>(ty, buffer, cells, |bytes| take_int(bytes).map(Some)),
            HiveType::Date => numbers::<Date32Type>(ty, buffer, cells, |bytes| take_int(bytes).map(Some)),
            HiveType::BigInt => numbers::<Int64Type>(ty, buffer, cells, |bytes| take_vlong(bytes).map(Some)),
            HiveType::Double => {
                numbers::<Float64Type>(ty, buffer, cells, |bytes| Some(Some(f64::from_be_bytes(take_array(bytes)?))))
            }
            HiveType::Decimal { precision, scale } => numbers::<Decimal128Type>(ty, buffer, cells, |bytes| {
                take_decimal(bytes, precision, scale, &mut misfits)
            }),
            HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) => {
                let range =
                    cells.first().zip(cells.last()).map_or(0..0, |(first, last)| first.range().start..last.range().end);
                let mut texts = text_spans(buffer, cells, self.are_inner);
                Some(read_strings(column, (buffer, range), &mut texts, &self.notices, &self.file))
            }
            _ => {
                let mut builder = ColumnBuilder::new(ty, cells.len());
                let mut appender = Appender { misfits: &mut misfits };
                let appended = cells.iter().try_for_each(|cell| {
                    let mut bytes = &buffer[cell.range()];
                    if bytes.is_empty() {
                        builder.append_null();
                        return Some(());
                    }
                    appender.append(&mut builder, &mut bytes, self.are_inner).filter(|()| bytes.is_empty())
                });
                appended.map(|()| builder.finish()).transpose()?
            }
        };
        misfits.report(&self.notices, &column.name, &self.file);
        array.ok_or_else(|| mismatch(column))
    }
}

/// Where the text of each cell lies.
fn text_spans(buffer: &[u8], cells: &[Span], are_inner: bool) -> Vec<Span> {
    let text = |&Span { start, end }: &Span| match buffer.get(start as usize..end as usize).unwrap_or_default() {
        [] => Span::NULL,
        [EMPTY_STRING] => Span { start: end, end },
        mut counted if are_inner => Span { start: end - take_length(&mut counted).unwrap_or_default() as u32, end },
        _ => Span { start, end },
    };
    cells.iter().map(text).collect()
}

/// `take` sees the bytes after a cell too, so that it can load a word at a time.
#[inline(always)]
fn numbers<T: ArrowPrimitiveType>(
    ty: &HiveType,
    buffer: &[u8],
    cells: &[Span],
    mut take: impl FnMut(&mut &[u8]) -> Option<Option<T::Native>>,
) -> Option<ArrayRef> {
    let mut values = vec![T::Native::default(); cells.len()];
    let mut nulls = None;
    for (row, (cell, slot)) in cells.iter().zip(&mut values).enumerate() {
        let mut rest = buffer.get(cell.start as usize..)?;
        match if cell.start == cell.end { None } else { take(&mut rest)? } {
            Some(value) => *slot = value,
            None => nulls.get_or_insert_with(|| NullBufferBuilder::new_with_len(cells.len())).set_bit(row, false),
        }
        if buffer.len() - rest.len() != cell.end as usize {
            return None;
        }
    }
    let nulls = nulls.and_then(|mut nulls| nulls.finish());
    Some(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(arrow_type(ty))))
}

/// Decodes values of any type, one at a time.
struct Appender<'a> {
    misfits: &'a mut Misfits,
}

impl Appender<'_> {
    /// A value that is not `inner` to another has no count or size, and takes all of `bytes`.
    #[inline]
    fn append<'a>(&mut self, builder: &mut ColumnBuilder, bytes: &mut &'a [u8], is_inner: bool) -> Option<()> {
        let body = |bytes: &mut &'a [u8], take_length: fn(&mut &[u8]) -> Option<usize>| {
            let length = if is_inner { take_length(bytes)? } else { bytes.len() };
            bytes.split_off(..length)
        };
        match builder {
            ColumnBuilder::Void(_) => builder.append_null(),
            ColumnBuilder::Boolean(values) => values.append_value(bytes.split_off_first().filter(|&&b| b <= 1)? == &1),
            ColumnBuilder::TinyInt(values) => values.append_value(i8::from_be_bytes(take_array(bytes)?)),
            ColumnBuilder::SmallInt(values) => values.append_value(i16::from_be_bytes(take_array(bytes)?)),
            ColumnBuilder::Int(values) | ColumnBuilder::IntervalYearMonth(values) => {
                values.append_value(take_int(bytes)?)
            }
            ColumnBuilder::BigInt(values) => values.append_value(take_vlong(bytes)?),
            ColumnBuilder::Float(values) => values.append_value(f32::from_be_bytes(take_array(bytes)?)),
            ColumnBuilder::Double(values) => values.append_value(f64::from_be_bytes(take_array(bytes)?)),
            ColumnBuilder::Decimal { values, precision, scale } => {
                values.append_option(take_decimal(bytes, *precision, *scale, self.misfits)?);
            }
            ColumnBuilder::Text(values) => self.misfits.append_text(values, body(bytes, take_length)?),
            ColumnBuilder::Binary(values) => values.append_value(body(bytes, take_length)?),
            ColumnBuilder::Date(values) => values.append_value(take_int(bytes)?),
            ColumnBuilder::Timestamp(values) | ColumnBuilder::TimestampLocalTz(values) => {
                values.append_value(take_timestamp(bytes)?);
            }
            ColumnBuilder::IntervalDayTime(values) => values.append_value(take_interval(bytes)?),
            ColumnBuilder::Array(array) => {
                self.append_entries(&mut [&mut array.elements], body(bytes, take_size)?)?;
                array.end_row();
            }
            ColumnBuilder::Map(map) => {
                self.append_entries(&mut [&mut map.keys, &mut map.values], body(bytes, take_size)?)?;
                map.end_row();
            }
            ColumnBuilder::Struct(fields) => {
                let (mut rest, mut bits) = (body(bytes, take_size)?, 0);
                for (number, field) in fields.fields.iter_mut().enumerate() {
                    self.append_if(next_field(number, &mut bits, &mut rest), field, &mut rest)?;
                }
                fields.end_row();
            }
            ColumnBuilder::Union(union) => {
                let (&tag, mut rest) = body(bytes, take_size)?.split_first()?;
                self.append_if(!rest.is_empty(), union.variant(tag.into())?, &mut rest)?;
            }
        }
        Some(())
    }

    fn append_if(&mut self, is_present: bool, builder: &mut ColumnBuilder, bytes: &mut &[u8]) -> Option<()> {
        if is_present {
            return self.append(builder, bytes, true);
        }
        builder.append_null();
        Some(())
    }

    /// An entry is a value for each of `parts`.
    fn append_entries(&mut self, parts: &mut [&mut ColumnBuilder], mut bytes: &[u8]) -> Option<()> {
        let count = take_length(&mut bytes)? * parts.len();
        let bits = bytes.split_off(..count.div_ceil(8))?;
        for number in 0..count {
            let part = number % parts.len();
            self.append_if(bits[number / 8] >> (number % 8) & 1 == 1, parts[part], &mut bytes)?;
        }
        bytes.is_empty().then_some(())
    }
}
