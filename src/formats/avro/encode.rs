//! Encodes a column's values in Avro's binary form.

use combdb_types::value::{ColumnView, Values, write_timestamp};

use super::container::write_bytes;
use super::schema::{Schema, TimeKind};
use crate::io::wire::{decimal_length, write_unscaled_decimal, write_zigzag};
use crate::logical::clock::Calendar;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Options {
    pub calendar: Calendar,
    /// Whether to drop, as Hive does, what the schema cannot hold.
    pub is_exact: bool,
}

/// `column` is of the schema's Hive type.
pub fn encode(schema: &Schema, column: &ColumnView, row: usize, options: Options, out: &mut Vec<u8>) -> Result<()> {
    let (schema, column) = match schema {
        Schema::Union(branches) => choose_branch(branches, column, row, options, out)?,
        _ => (schema, column),
    };
    match (schema, &column.values) {
        (Schema::Null, _) => {}
        _ if column.is_null(row) => return Err(not_nullable()),
        (Schema::Boolean, Values::Boolean(values)) => out.push(values.value(row).into()),
        (Schema::Int, Values::Int(values)) => write_zigzag(out, values[row].into()),
        (Schema::Long, Values::BigInt(values)) => write_zigzag(out, values[row]),
        (Schema::Float, Values::Float(values)) => out.extend(values[row].to_le_bytes()),
        (Schema::Double, Values::Double(values)) => out.extend(values[row].to_le_bytes()),
        (Schema::Date, Values::Date(values)) => write_zigzag(out, options.calendar.stored_day(values[row])?.into()),
        (&Schema::Timestamp(TimeKind { nanos_per_unit, is_local }), Values::Timestamp(values)) => {
            let follows_hive = nanos_per_unit == 1_000_000 && !is_local;
            let nanos = if follows_hive { options.calendar.stored_nanos(values[row])? } else { values[row] };
            let units = nanos.div_euclid(nanos_per_unit);
            if units * nanos_per_unit != nanos && !options.is_exact {
                return Err(too_fine(values[row], nanos_per_unit));
            }
            write_zigzag(
                out,
                units.try_into().map_err(|_| Error::invalid("a timestamp does not fit in an Avro long"))?,
            );
        }
        (Schema::Text(_), Values::Text { values, .. }) => write_bytes(out, values.value(row).as_bytes()),
        (Schema::Enum { symbols, .. }, Values::Text { values, .. }) => {
            let text = values.value(row);
            let number = symbols.iter().position(|symbol| symbol == text);
            let unknown = || Error::invalid(format!("{text:?} is not one of the enum's {}", symbols.join(", ")));
            write_zigzag(out, number.ok_or_else(unknown)? as i64);
        }
        (Schema::Bytes(None), Values::Binary(values)) => write_bytes(out, values.value(row)),
        (&Schema::Bytes(Some(length)), Values::Binary(values)) => match values.value(row) {
            bytes if bytes.len() == length => out.extend_from_slice(bytes),
            bytes => return Err(not_fixed(bytes.len(), length)),
        },
        (Schema::Decimal { scale: stored, .. }, Values::Decimal { scale, .. }) if stored != scale => {
            return Err(Error::invalid(format!("decimals of the Avro schema's scale, {stored}, cannot be written")));
        }
        (Schema::Decimal { length, .. }, Values::Decimal { values, .. }) => {
            let needed = decimal_length(values[row]);
            match *length {
                None => write_zigzag(out, needed as i64),
                Some(length) if length < needed => return Err(not_fixed(needed, length)),
                Some(_) => {}
            }
            write_unscaled_decimal(out, values[row], length.unwrap_or(needed));
        }
        (Schema::Array(items), Values::Array { offsets, elements }) => {
            write_items(ColumnView::children(offsets, row), out, |row, out| {
                encode(items, elements, row, options, out)
            })?;
        }
        (Schema::Map(schema), Values::Map { offsets, keys, values }) => {
            write_items(ColumnView::children(offsets, row), out, |row, out| {
                encode(&Schema::Text(combdb_types::HiveType::String), keys, row, options, out)?;
                encode(schema, values, row, options, out)
            })?;
        }
        (Schema::Record { fields, .. }, Values::Struct(columns)) => {
            for (field, (_, column)) in fields.iter().zip(columns) {
                encode(&field.schema, column, row, options, out)?;
            }
        }
        _ => return Err(Error::invalid(format!("its values are not of the Avro schema's {}", schema.hive_type()))),
    }
    Ok(())
}

/// Writes the branch's number, and gives what is to follow it.
#[inline]
fn choose_branch<'a>(
    branches: &'a [Schema],
    column: &'a ColumnView,
    row: usize,
    options: Options,
    out: &mut Vec<u8>,
) -> Result<(&'a Schema, &'a ColumnView)> {
    let (tag, column) = match &column.values {
        Values::Union { tags, variants } if !column.is_null(row) => {
            let (tag, variant) = (tags[row] as usize, &variants[tags[row] as usize]);
            if variant.is_null(row) && !options.is_exact {
                return Err(Error::invalid(
                    "Avro has no NULL that keeps a union's tag; write NULL for the whole union, or use ORC",
                ));
            }
            (tag, variant)
        }
        _ => (0, column),
    };
    let is_null = column.is_null(row);
    let mut fitting = branches.iter().zip(0..).filter(|(branch, _)| matches!(branch, Schema::Null) == is_null);
    let (branch, number) = fitting.nth(if is_null { 0 } else { tag }).ok_or_else(not_nullable)?;
    write_zigzag(out, number);
    Ok((branch, column))
}

fn write_items(
    mut rows: std::ops::Range<usize>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    if !rows.is_empty() {
        write_zigzag(out, rows.len() as i64);
    }
    rows.try_for_each(|row| write(row, out))?;
    out.push(0);
    Ok(())
}

#[cold]
fn too_fine(nanos: i128, nanos_per_unit: i128) -> Error {
    let (mut shown, digits) = (Vec::new(), 9 - nanos_per_unit.ilog10());
    write_timestamp(&mut shown, nanos);
    Error::invalid(format!(
        "the Avro schema keeps {digits} digits of a second, fewer than {} has; use ORC or Parquet, or drop the others \
         with date_format(..., 'yyyy-MM-dd HH:mm:ss.{}')",
        String::from_utf8_lossy(&shown),
        "S".repeat(digits as usize)
    ))
}

fn not_nullable() -> Error {
    Error::invalid("the Avro schema does not allow NULL")
}

fn not_fixed(found: usize, length: usize) -> Error {
    Error::invalid(format!("a value of {found} bytes does not fit the Avro schema's fixed of {length}"))
}
