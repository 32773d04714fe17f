//! Each type's values as something that can be hashed, ordered and written plainly.

use std::hash::{Hash, Hasher};

use arrow::array::{Array, ArrayRef, AsArray, GenericByteViewArray};
use arrow::datatypes::{
    ArrowPrimitiveType, ByteViewType, DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type,
    Int16Type, Int32Type, Int64Type,
};
use combdb_types::value::{civil, write_timestamp};
use parquet::basic::{ConvertedType, Type as Physical};

use super::chunk::{Chunk, ChunkEncoder};
use super::shred::Piece;
use crate::logical::clock::Calendar;
use crate::parquet::{JULIAN_DAY_OF_1970, nanos_per_unit};
use crate::{Error, Result};

pub fn encode(encoder: ChunkEncoder, mut pieces: Vec<Piece>) -> Result<Chunk> {
    let (physical, calendar) = (encoder.column.physical_type(), encoder.options.calendar);
    let width = encoder.column.type_length() as usize;
    let put_int = |value: i32, out: &mut Vec<u8>| out.extend(value.to_le_bytes());
    let put_long = |value: i64, out: &mut Vec<u8>| out.extend(value.to_le_bytes());
    let data_type = pieces.first().map_or(DataType::Null, |piece| piece.values.data_type().clone());
    match (&data_type, physical) {
        (DataType::Boolean, Physical::BOOLEAN) => {
            encoder.encode(&pieces, |array| array.as_boolean().values().iter(), |value, out| out.push(value.into()))
        }
        (DataType::Int8, Physical::INT32) => {
            encoder.encode(&pieces, |a| natives::<Int8Type>(a).map(i32::from), put_int)
        }
        (DataType::Int16, Physical::INT32) => {
            encoder.encode(&pieces, |a| natives::<Int16Type>(a).map(i32::from), put_int)
        }
        (DataType::Int32, Physical::INT32) => encoder.encode(&pieces, natives::<Int32Type>, put_int),
        (DataType::Int64, Physical::INT64) => encoder.encode(&pieces, natives::<Int64Type>, put_long),
        (DataType::Float32, Physical::FLOAT) => {
            // Flipping a negative float's other bits orders floats as integers, and flipping again undoes it.
            let flip = |bits: i32| bits ^ ((bits >> 31) as u32 >> 1) as i32;
            let values = |array| natives::<Float32Type>(array).map(|value| flip(value.to_bits() as i32));
            encoder.encode(&pieces, values, |value, out| put_int(flip(value), out))
        }
        (DataType::Float64, Physical::DOUBLE) => {
            let flip = |bits: i64| bits ^ ((bits >> 63) as u64 >> 1) as i64;
            let values = |array| natives::<Float64Type>(array).map(|value| flip(value.to_bits() as i64));
            encoder.encode(&pieces, values, |value, out| put_long(flip(value), out))
        }
        (DataType::Date32, Physical::INT32) => {
            convert::<Date32Type, Date32Type>(&mut pieces, |days| calendar.stored_day(days))?;
            encoder.encode(&pieces, natives::<Date32Type>, put_int)
        }
        (DataType::Decimal128(..), Physical::FIXED_LEN_BYTE_ARRAY) => {
            let put = |digits: i128, out: &mut Vec<u8>| {
                // A copy of fixed length is much the faster.
                out.extend((digits << (128 - 8 * width)).to_be_bytes());
                out.truncate(out.len() - (16 - width));
            };
            encoder.encode(&pieces, natives::<Decimal128Type>, put)
        }
        (DataType::Decimal128(..), Physical::INT32) => {
            encoder.encode(&pieces, |a| natives::<Decimal128Type>(a).map(|digits| digits as i32), put_int)
        }
        (DataType::Decimal128(..), Physical::INT64) if encoder.column.converted_type() == ConvertedType::DECIMAL => {
            encoder.encode(&pieces, |a| natives::<Decimal128Type>(a).map(|digits| digits as i64), put_long)
        }
        (DataType::Decimal128(..), Physical::INT96) => {
            // Every Hive reads an INT96 in the old calendar, whatever the file says of its dates.
            let calendar = Calendar { is_proleptic: false, property: "hive.parquet.write.int64.timestamp" };
            convert::<Decimal128Type, Decimal128Type>(&mut pieces, |nanos| calendar.stored_nanos(nanos))?;
            encoder.encode(&pieces, natives::<Decimal128Type>, |nanos, out| {
                let (days, nanos_of_day) = civil::split_timestamp(nanos);
                put_long(nanos_of_day, out);
                put_int(days.wrapping_add(JULIAN_DAY_OF_1970), out);
            })
        }
        (DataType::Decimal128(..), Physical::INT64) => {
            let unit = encoder.options.timestamp_unit.map_or(1, nanos_per_unit);
            convert::<Decimal128Type, Int64Type>(&mut pieces, |nanos| {
                nanos.div_euclid(unit.into()).try_into().map_err(|_| beyond_64_bits(nanos))
            })?;
            encoder.encode(&pieces, natives::<Int64Type>, put_long)
        }
        (DataType::Utf8View, Physical::BYTE_ARRAY) => encoder.encode(&pieces, |a| texts(a.as_string_view()), Text::put),
        (DataType::BinaryView, Physical::BYTE_ARRAY) => {
            encoder.encode(&pieces, |a| texts(a.as_binary_view()), Text::put)
        }
        _ => Err(Error::invalid(format!("an array of {data_type} cannot be written as {physical}"))),
    }
}

fn natives<T: ArrowPrimitiveType>(array: &ArrayRef) -> impl Iterator<Item = T::Native> {
    array.as_primitive::<T>().values().iter().copied()
}

fn convert<From: ArrowPrimitiveType, To: ArrowPrimitiveType>(
    pieces: &mut [Piece],
    convert: impl Fn(From::Native) -> Result<To::Native>,
) -> Result<()> {
    for piece in pieces {
        piece.values = std::sync::Arc::new(piece.values.as_primitive::<From>().try_unary::<_, To, _>(&convert)?);
    }
    Ok(())
}

fn beyond_64_bits(nanos: i128) -> Error {
    let mut text = Vec::new();
    write_timestamp(&mut text, nanos);
    let text = String::from_utf8_lossy(&text);
    Error::invalid(format!("{text} does not fit in 64 bits; use a coarser hive.parquet.timestamp.time.unit"))
}

/// A string or binary. Most comparisons, and all between short ones, are settled by `head` alone.
#[derive(Clone, Copy, Eq, PartialOrd, Ord)]
struct Text<'a> {
    /// The first twelve bytes, big-endian, and then the length up to `LONG`.
    head: u128,
    /// What follows those twelve bytes.
    tail: &'a [u8],
}

const LONG: u128 = 13;

impl PartialEq for Text<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.head == other.head && (self.tail.is_empty() || self.tail == other.tail)
    }
}

impl Hash for Text<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u128(self.head);
        if !self.tail.is_empty() {
            state.write(self.tail);
        }
    }
}

impl Text<'_> {
    #[inline]
    fn put(self, out: &mut Vec<u8>) {
        let head_length = (self.head as u32).min(12) as usize;
        let length = (head_length + self.tail.len()) as u32;
        out.extend((self.head.swap_bytes() << 32 | u128::from(length)).to_le_bytes());
        out.truncate(out.len() - (12 - head_length));
        out.extend_from_slice(self.tail);
    }
}

fn texts<T: ByteViewType>(array: &GenericByteViewArray<T>) -> impl Iterator<Item = Text<'_>> {
    array.views().iter().enumerate().map(|(row, &view)| match u128::from(view as u32) {
        length @ ..LONG => Text { head: (view >> 32).swap_bytes() | length, tail: &[] },
        _ => {
            let (first, tail) = AsRef::<[u8]>::as_ref(array.value(row)).split_at(12);
            let mut head = [0; 16];
            head[..12].copy_from_slice(first);
            Text { head: u128::from_be_bytes(head) | LONG, tail }
        }
    })
}
