//! Decodes Avro's binary values into column builders.

use combdb_types::value::ColumnBuilder;

use super::schema::Schema;
use crate::io::wire::{read_array, read_bytes, read_zigzag};
use crate::logical::clock::Clock;
use crate::logical::wide_decimal::fit_decimal;
use crate::{Error, Misfits, Result};

/// How many values that take no bytes, such as NULLs, one column of a row may hold, and how many such rows a block.
const MAX_EMPTY_VALUES: u64 = 1 << 16;

/// How to read a value of the file's schema as one of the table's.
#[repr(u8)]
pub enum Plan {
    Null,
    Boolean,
    /// An int or a long, into any number at least as wide.
    Integer,
    Date(Clock),
    Timestamp {
        nanos_per_unit: i128,
        clock: Clock,
    },
    Float,
    Double,
    /// A string, bytes or a fixed of this length, into text or binary.
    Bytes(Option<usize>),
    Decimal {
        length: Option<usize>,
        scale: u8,
    },
    /// For each of the file's symbols, what it reads as.
    Enum(Vec<Result<String, String>>),
    Array(Box<Plan>),
    Map(Box<Plan>),
    /// A map in the order of Java's `HashMap`, with the file's schema of its values.
    HashedMap(Box<Plan>, Box<Schema>),
    Record(RecordPlan),
    /// The file has a union: one plan for each branch.
    Branches(Vec<Plan>),
    /// The table has a union: which variant this is.
    Tagged(usize, Box<Plan>),
    /// A branch that the table's schema has no place for. It is an error only if a value takes it.
    Refused(String),
}

pub struct RecordPlan {
    /// One for each of the file's fields.
    pub steps: Vec<Step>,
    /// For each field that the file lacks: its builder, its encoded default and how to read that.
    pub defaults: Vec<(usize, Vec<u8>, Plan)>,
}

#[repr(u8)]
pub enum Step {
    Read(usize, Plan),
    Skip(Schema),
}

/// What is counted while one column is decoded.
#[derive(Default)]
pub struct Tally {
    pub misfits: Misfits,
    /// The items that took no bytes, in all the arrays of the row in hand.
    pub empty_items: u64,
}

impl RecordPlan {
    /// `read` is given each field's number, so that a caller can tell which one failed or was repaired.
    #[inline]
    pub fn decode(
        &self,
        input: &mut &[u8],
        mut read: impl FnMut(usize, &Plan, &mut &[u8]) -> Result<()>,
    ) -> Result<()> {
        for step in &self.steps {
            match step {
                Step::Read(field, plan) => read(*field, plan, input)?,
                Step::Skip(schema) => skip(schema, input)?,
            }
        }
        self.defaults.iter().try_for_each(|(field, default, plan)| read(*field, plan, &mut &default[..]))
    }
}

impl Plan {
    pub fn decode(&self, input: &mut &[u8], builder: &mut ColumnBuilder, tally: &mut Tally) -> Result<()> {
        let plan = if let Self::Branches(plans) = self { choose(plans, input)? } else { self };
        match (plan, builder) {
            (Self::Null, builder) => builder.append_null(),
            (Self::Boolean, ColumnBuilder::Boolean(out)) => out.append_value(read_array(input)? != [0]),
            (Self::Integer, ColumnBuilder::Int(out)) => out.append_value(int(input)?),
            (Self::Integer, ColumnBuilder::BigInt(out)) => out.append_value(read_zigzag(input)?),
            (Self::Integer, ColumnBuilder::Float(out)) => out.append_value(read_zigzag(input)? as f32),
            (Self::Integer, ColumnBuilder::Double(out)) => out.append_value(read_zigzag(input)? as f64),
            (Self::Date(clock), ColumnBuilder::Date(out)) => out.append_value(clock.date(int(input)?)),
            (Self::Timestamp { nanos_per_unit, clock }, ColumnBuilder::Timestamp(out)) => {
                out.append_value(clock.timestamp(i128::from(read_zigzag(input)?) * nanos_per_unit));
            }
            (Self::Float, ColumnBuilder::Float(out)) => out.append_value(f32::from_le_bytes(read_array(input)?)),
            (Self::Float, ColumnBuilder::Double(out)) => {
                out.append_value(f32::from_le_bytes(read_array(input)?).into())
            }
            (Self::Double, ColumnBuilder::Double(out)) => out.append_value(f64::from_le_bytes(read_array(input)?)),
            (Self::Bytes(length), ColumnBuilder::Binary(out)) => out.append_value(bytes(input, *length)?),
            (Self::Bytes(length), ColumnBuilder::Text(out)) => tally.misfits.append_text(out, bytes(input, *length)?),
            (Self::Decimal { length, scale: stored_scale }, ColumnBuilder::Decimal { values, precision, scale }) => {
                let stored = bytes(input, *length)?;
                values.append_option(fit_decimal(stored, *stored_scale, *precision, *scale, &mut tally.misfits));
            }
            (Self::Enum(symbols), ColumnBuilder::Text(out)) => {
                out.append_value(choose(symbols, input)?.as_deref().map_err(Error::invalid)?);
            }
            (Self::Array(items), ColumnBuilder::Array(out)) => {
                each_item(input, |input| {
                    let left = input.len();
                    items.decode(input, &mut out.elements, tally)?;
                    if input.len() == left {
                        tally.empty_items += 1;
                        check_empty_values(tally.empty_items)?;
                    }
                    Ok(())
                })?;
                out.end_row();
            }
            (Self::Map(values), ColumnBuilder::Map(out)) => {
                each_item(input, |input| {
                    Self::Bytes(None).decode(input, &mut out.keys, tally)?;
                    values.decode(input, &mut out.values, tally)
                })?;
                out.end_row();
            }
            (Self::HashedMap(values, schema), ColumnBuilder::Map(out)) => {
                for mut entry in hashed_entries(input, schema)? {
                    Self::Bytes(None).decode(&mut entry, &mut out.keys, tally)?;
                    values.decode(&mut entry, &mut out.values, tally)?;
                }
                out.end_row();
            }
            (Self::Record(record), ColumnBuilder::Struct(out)) => {
                record.decode(input, |field, plan, input| {
                    plan.decode(input, out.fields.get_mut(field).ok_or_else(misfit)?, tally)
                })?;
                out.end_row();
            }
            (Self::Tagged(tag, plan), ColumnBuilder::Union(out)) => {
                plan.decode(input, out.variant(*tag).ok_or_else(misfit)?, tally)?;
            }
            (Self::Refused(cause), _) => return Err(Error::invalid(cause)),
            _ => return Err(misfit()),
        }
        Ok(())
    }
}

#[inline(always)]
fn skip(schema: &Schema, input: &mut &[u8]) -> Result<()> {
    match if let Schema::Union(branches) = schema { choose(branches, input)? } else { schema } {
        Schema::Null => {}
        Schema::Boolean => _ = read_bytes(input, 1)?,
        Schema::Int | Schema::Date | Schema::Long | Schema::Timestamp(_) | Schema::Enum { .. } => {
            _ = read_zigzag(input)?
        }
        Schema::Float => _ = read_bytes(input, 4)?,
        Schema::Double => _ = read_bytes(input, 8)?,
        Schema::Bytes(length) | Schema::Decimal { length, .. } => _ = bytes(input, *length)?,
        Schema::Text(_) => _ = bytes(input, None)?,
        nested => skip_nested(nested, input)?,
    }
    Ok(())
}

/// Apart from [`skip`], so that that can be inlined into the loop over a row's fields.
#[inline(never)]
fn skip_nested(schema: &Schema, input: &mut &[u8]) -> Result<()> {
    match schema {
        Schema::Array(items) => {
            while let count @ 1.. = item_count(input)? {
                let left = input.len();
                skip(items, input)?;
                // If one item takes no bytes, none does, however many the count claims.
                if input.len() < left {
                    (1..count).try_for_each(|_| skip(items, input))?;
                }
            }
        }
        Schema::Map(values) => each_item(input, |input| bytes(input, None).and_then(|_| skip(values, input)))?,
        Schema::Record { fields, .. } => fields.iter().try_for_each(|field| skip(&field.schema, input))?,
        other => skip(other, input)?,
    }
    Ok(())
}

/// Where each entry of a map starts, in the order in which a `HashMap` of Java's strings would yield them.
fn hashed_entries<'a>(input: &mut &'a [u8], values: &Schema) -> Result<Vec<&'a [u8]>> {
    let (whole, mut entries) = (*input, Vec::new());
    each_item(input, |input| {
        let entry = &whole[whole.len() - input.len()..];
        let key = String::from_utf8_lossy(bytes(input, None)?);
        let hash = key.encode_utf16().fold(0_u32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
        entries.push((hash ^ (hash >> 16), entry));
        skip(values, input)
    })?;
    // The table starts with 16 buckets, and doubles whenever it is over three quarters full.
    let buckets = (entries.len() * 4).div_ceil(3).next_power_of_two().max(16);
    entries.sort_by_key(|(hash, _)| *hash as usize % buckets);
    Ok(entries.into_iter().map(|(_, entry)| entry).collect())
}

#[cold]
fn misfit() -> Error {
    Error::invalid("a branch of the file's union cannot be read as the table's type")
}

#[inline(always)]
fn choose<'a, T>(choices: &'a [T], input: &mut &[u8]) -> Result<&'a T> {
    let number = read_zigzag(input)?;
    choices.get(number as usize).ok_or_else(|| no_such_choice(number))
}

#[cold]
fn no_such_choice(number: i64) -> Error {
    Error::corrupt(format!("a union or an enum has no choice {number}"))
}

#[inline]
fn int(input: &mut &[u8]) -> Result<i32> {
    read_zigzag(input)?.try_into().map_err(|_| Error::corrupt("an int is longer than 32 bits"))
}

#[inline(always)]
fn bytes<'a>(input: &mut &'a [u8], fixed_length: Option<usize>) -> Result<&'a [u8]> {
    let length = match fixed_length {
        Some(length) => length,
        None => read_zigzag(input)? as usize,
    };
    read_bytes(input, length)
}

/// How many items come next. An array or a map is runs of them, and ends with an empty run.
#[inline]
fn item_count(input: &mut &[u8]) -> Result<u64> {
    let count = read_zigzag(input)?;
    // A negative count is followed by the items' size.
    if count < 0 {
        read_zigzag(input)?;
    }
    Ok(count.unsigned_abs())
}

fn each_item(input: &mut &[u8], mut read: impl FnMut(&mut &[u8]) -> Result<()>) -> Result<()> {
    while let count @ 1.. = item_count(input)? {
        (0..count).try_for_each(|_| read(input))?;
    }
    Ok(())
}

/// Keeps a few bytes from standing for values without end.
pub fn check_empty_values(count: u64) -> Result<()> {
    if count > MAX_EMPTY_VALUES {
        return Err(Error::invalid(format!("at most {MAX_EMPTY_VALUES} values of a row or a block may take no bytes")));
    }
    Ok(())
}
