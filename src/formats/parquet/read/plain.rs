//! A leaf column's Hive type, and its plain values as Arrow arrays.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, NullArray, PrimitiveArray, new_empty_array};
use arrow::buffer::Buffer;
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float16Type, Float32Type, Float64Type, Int8Type, Int16Type,
    Int32Type, Int64Type,
};
use bytes::{Buf, Bytes};
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;
use combdb_types::value::civil;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::ColumnDescPtr;

use super::losses::{Loss, Reader};
use crate::io::cursor::cut_short;
use crate::io::wire::{read_array, read_bytes, unscaled_decimal};
use crate::logical::clock::Clock;
use crate::logical::wide_decimal::{decimal_type, fit_decimal};
use crate::parquet::JULIAN_DAY_OF_1970;
use crate::parquet::footer::Clocks;
use crate::scan::strings::{Span, binaries, strings, view};
use crate::{Error, Misfits, Notices, Result};

/// What all the leaves of one file share.
pub struct Origin {
    pub clocks: Clocks,
    pub reader: Reader,
    pub file: Arc<str>,
    pub notices: Notices,
}

pub struct Leaf {
    /// Among the file's leaves.
    pub number: usize,
    pub column: ColumnDescPtr,
    pub ty: HiveType,
    pub is_unsigned: bool,
    pub loss: Option<Loss>,
    /// The stored scale of a decimal of over 38 digits, whose values are fitted to `ty` one by one.
    pub wide_scale: Option<u8>,
    pub clock: Clock,
    nanos_per_unit: i64,
    origin: Arc<Origin>,
}

impl Leaf {
    /// `wanted` is the table's type, which settles what the file leaves open.
    pub fn new(number: usize, column: ColumnDescPtr, wanted: Option<&HiveType>, origin: &Arc<Origin>) -> Result<Self> {
        use {ConvertedType as Converted, Physical::*};
        let (converted, logical) = (column.converted_type(), column.logical_type_ref());
        let wants_number = wanted.is_some_and(HiveType::is_numeric);
        let is_bare_long = column.physical_type() == INT64
            && matches!(converted, Converted::NONE | Converted::INT_64)
            && matches!(logical, None | Some(LogicalType::Integer { .. }));
        // Sqoop stores a time so, and Avro's longs are read in the same way.
        let is_bare_millis = is_bare_long && wanted == Some(&HiveType::Timestamp);
        let timestamp = match (logical, converted) {
            _ if is_bare_millis => Some((TimeUnit::MILLIS, true)),
            (Some(LogicalType::Timestamp(timestamp)), _) => Some((timestamp.unit, timestamp.is_adjusted_to_u_t_c)),
            (_, Converted::TIMESTAMP_MILLIS) => Some((TimeUnit::MILLIS, true)),
            (_, Converted::TIMESTAMP_MICROS) => Some((TimeUnit::MICROS, true)),
            _ => None,
        };
        let wants_instant = wanted == Some(&HiveType::TimestampLocalTz);
        let mut wide_scale = None;
        let ty = match (column.physical_type(), converted) {
            _ if logical == Some(&LogicalType::Unknown) => HiveType::Void,
            (BOOLEAN, _) => HiveType::Boolean,
            (FLOAT, _) => HiveType::Float,
            (DOUBLE, _) => HiveType::Double,
            (INT96, _) if wants_instant => HiveType::TimestampLocalTz,
            (INT64, _) if wants_instant && timestamp.is_some() => HiveType::TimestampLocalTz,
            (INT96, _) => HiveType::Timestamp,
            (_, Converted::DECIMAL) => match (column.type_precision(), column.type_scale()) {
                (precision @ 1..=38, scale @ 0..=38) => HiveType::decimal(precision as u8, scale as u8),
                (39.., scale @ 0..=255) => {
                    wide_scale = Some(scale as u8);
                    match wanted {
                        Some(wanted @ HiveType::Decimal { .. }) => wanted.clone(),
                        _ => decimal_type(u8::MAX, scale as u8),
                    }
                }
                (precision, scale) => {
                    return Err(Error::invalid(format!("decimal({precision},{scale}) is not supported")));
                }
            },
            (INT32, Converted::DATE) if !wants_number => HiveType::Date,
            (INT32, Converted::NONE) if wanted == Some(&HiveType::Date) => HiveType::Date,
            (INT32, Converted::INT_8) => HiveType::TinyInt,
            (INT32, Converted::INT_16) => HiveType::SmallInt,
            (INT32, Converted::UINT_32) => HiveType::BigInt,
            (INT32, Converted::NONE | Converted::INT_32) if origin.reader.rounds_integers(wanted) => HiveType::Float,
            (INT32, _) => HiveType::Int,
            (INT64, Converted::UINT_64) => HiveType::decimal(20, 0),
            (INT64, _) if timestamp.is_some() && !wants_number => HiveType::Timestamp,
            (INT64, _) => HiveType::BigInt,
            _ if logical == Some(&LogicalType::Float16) => HiveType::Float,
            _ if wanted == Some(&HiveType::Binary) => HiveType::Binary,
            // Impala and old Hive leave their strings unmarked.
            _ if wanted.is_some() => HiveType::String,
            (_, Converted::UTF8 | Converted::JSON | Converted::ENUM) => HiveType::String,
            _ => HiveType::Binary,
        };
        let clock = match timestamp {
            _ if ty == HiveType::TimestampLocalTz => Clock::PLAIN,
            _ if column.physical_type() == INT96 => origin.clocks.int96,
            Some((_, true)) => origin.clocks.instant,
            Some((_, false)) => Clock::PLAIN,
            None => origin.clocks.date,
        };
        let nanos_per_unit = timestamp.map_or(1, |(unit, _)| crate::parquet::nanos_per_unit(unit));
        let is_unsigned = matches!(converted, Converted::UINT_32 | Converted::UINT_64);
        let loss =
            if is_bare_millis { Some(Loss::BeyondYears) } else { Loss::of(origin.reader, converted, &ty, wanted) };
        let leaf =
            Self { number, column, ty, is_unsigned, loss, wide_scale, clock, nanos_per_unit, origin: origin.clone() };
        if leaf.width() == Some(0) {
            return Err(Error::corrupt("its values have a fixed length of zero"));
        }
        Ok(leaf)
    }

    /// The bytes of one value, unless each value states its own.
    pub fn width(&self) -> Option<usize> {
        match self.column.physical_type() {
            Physical::BOOLEAN => Some(1),
            Physical::INT32 | Physical::FLOAT => Some(4),
            Physical::INT64 | Physical::DOUBLE => Some(8),
            Physical::INT96 => Some(12),
            Physical::FIXED_LEN_BYTE_ARRAY => Some(self.column.type_length() as usize),
            Physical::BYTE_ARRAY => None,
        }
    }

    pub fn empty(&self) -> ArrayRef {
        new_empty_array(&arrow_type(&self.ty))
    }

    pub fn skip(&self, data: &mut Bytes, count: usize) -> Result<()> {
        let mut input = &data[..];
        match self.width() {
            Some(width) => _ = read_bytes(&mut input, count.saturating_mul(width))?,
            None => (0..count).try_for_each(|_| read_prefixed(&mut input).map(drop))?,
        }
        data.advance(data.len() - input.len());
        Ok(())
    }

    /// Takes `count` values off the front of `data`, and gives the bytes of those at the ascending `places`.
    pub fn pick(&self, data: &mut Bytes, count: usize, places: &[u32]) -> Result<Bytes> {
        fn words<const N: usize>(bytes: &[u8], places: &[u32]) -> Vec<u8> {
            let words = bytes.as_chunks::<N>().0;
            Vec::from_iter(places.iter().map(|&place| words[place as usize])).into_flattened()
        }
        let (mut input, mut picked, mut next) = (&data[..], Vec::new(), 0);
        match self.width() {
            Some(4) => picked = words::<4>(read_bytes(&mut input, count.saturating_mul(4))?, places),
            Some(8) => picked = words::<8>(read_bytes(&mut input, count.saturating_mul(8))?, places),
            width => {
                for &place in places {
                    (next..place).try_for_each(|_| read_value(&mut input, width).map(drop))?;
                    let start = input;
                    read_value(&mut input, width)?;
                    picked.extend_from_slice(&start[..start.len() - input.len()]);
                    next = place + 1;
                }
                (next as usize..count).try_for_each(|_| read_value(&mut input, width).map(drop))?;
            }
        }
        data.advance(data.len() - input.len());
        Ok(picked.into())
    }

    /// Takes `count` values off the front of `data`. A boolean here is a whole byte, as in statistics.
    pub fn decode(&self, data: &mut Bytes, count: usize) -> Result<ArrayRef> {
        let mut misfits = Misfits::default();
        let values = self.decode_counting(data, count, &mut misfits);
        if !misfits.is_empty() {
            misfits.report(&self.origin.notices, &self.column.path().string(), &self.origin.file);
        }
        values
    }

    fn decode_counting(&self, data: &mut Bytes, count: usize, misfits: &mut Misfits) -> Result<ArrayRef> {
        if let (Some(stored_scale), &HiveType::Decimal { precision, scale }) = (self.wide_scale, &self.ty) {
            let mut input = &data[..];
            let fit =
                |_| Ok(fit_decimal(read_value(&mut input, self.width())?, stored_scale, precision, scale, misfits));
            let values: PrimitiveArray<Decimal128Type> = (0..count).map(fit).collect::<Result<_>>()?;
            data.advance(data.len() - input.len());
            return Ok(Arc::new(values.with_data_type(arrow_type(&self.ty))));
        }
        let values = self.decode_as_stored(data, count)?;
        match self.loss {
            Some(loss) => loss.apply(values, &self.ty, misfits),
            None => Ok(values),
        }
    }

    fn decode_as_stored(&self, data: &mut Bytes, count: usize) -> Result<ArrayRef> {
        let width = match self.width() {
            Some(width) if !matches!(self.ty, HiveType::String | HiveType::Binary) => width,
            _ => return self.decode_byte_arrays(data, count),
        };
        let whole = data.clone();
        self.skip(data, count)?;
        let bytes = &whole[..count * width];
        let (int, long) = (i32::from_le_bytes, i64::from_le_bytes);
        let (clock, unit) = (self.clock, self.nanos_per_unit);
        Ok(match (&self.ty, self.column.physical_type()) {
            (HiveType::Void, _) => Arc::new(NullArray::new(count)),
            (HiveType::Boolean, _) => Arc::new(BooleanArray::from_iter(bytes.iter().map(|&byte| Some(byte != 0)))),
            (HiveType::TinyInt, _) => self.map::<Int8Type, _>(bytes, |value| int(value) as i8),
            (HiveType::SmallInt, _) => self.map::<Int16Type, _>(bytes, |value| int(value) as i16),
            (HiveType::Int, _) => self.map::<Int32Type, _>(bytes, int),
            (HiveType::BigInt, Physical::INT32) => self.map::<Int64Type, _>(bytes, |v| u32::from_le_bytes(v).into()),
            (HiveType::BigInt, _) => self.map::<Int64Type, _>(bytes, long),
            (HiveType::Float, Physical::FLOAT) => self.map::<Float32Type, _>(bytes, f32::from_le_bytes),
            (HiveType::Float, Physical::INT32) => self.map::<Float32Type, _>(bytes, |value| int(value) as f32),
            (HiveType::Float, _) => self.map::<Float32Type, _>(bytes, |value| {
                <Float16Type as ArrowPrimitiveType>::Native::from_le_bytes(value).to_f32()
            }),
            (HiveType::Double, _) => self.map::<Float64Type, _>(bytes, f64::from_le_bytes),
            (HiveType::Date, _) => self.map::<Date32Type, _>(bytes, |value| clock.date(int(value))),
            (HiveType::Timestamp | HiveType::TimestampLocalTz, Physical::INT96) => {
                self.map::<Decimal128Type, _>(bytes, |[nanos @ .., a, b, c, d]: [u8; 12]| {
                    let days = int([a, b, c, d]).wrapping_sub(JULIAN_DAY_OF_1970);
                    clock.timestamp(civil::join_timestamp(days, long(nanos)))
                })
            }
            (HiveType::Timestamp | HiveType::TimestampLocalTz, _) => {
                let nanos = move |value| i128::from(long(value)) * i128::from(unit);
                if clock.keeps_values() {
                    self.map::<Decimal128Type, _>(bytes, nanos)
                } else {
                    self.map::<Decimal128Type, _>(bytes, |value| clock.timestamp(nanos(value)))
                }
            }
            (_, Physical::INT32) => self.map::<Decimal128Type, _>(bytes, |value| int(value).into()),
            (_, Physical::INT64) if self.is_unsigned => {
                self.map::<Decimal128Type, _>(bytes, |value| u64::from_le_bytes(value).into())
            }
            (_, Physical::INT64) => self.map::<Decimal128Type, _>(bytes, |value| long(value).into()),
            _ => self.array::<Decimal128Type>(fixed_decimals(bytes, width)?),
        })
    }

    fn map<T: ArrowPrimitiveType, const N: usize>(&self, bytes: &[u8], f: impl Fn([u8; N]) -> T::Native) -> ArrayRef {
        self.array::<T>(bytes.as_chunks().0.iter().map(move |&value| f(value)).collect())
    }

    fn array<T: ArrowPrimitiveType>(&self, values: Vec<T::Native>) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new(values.into(), None).with_data_type(arrow_type(&self.ty)))
    }

    /// Strings and binaries are views into the page.
    fn decode_byte_arrays(&self, data: &mut Bytes, count: usize) -> Result<ArrayRef> {
        let (page, mut input, width) = (&data[..], &data[..], self.width());
        if count > page.len() {
            return Err(cut_short());
        }
        let (mut spans, mut views) = (vec![Span::default(); count], vec![0; count]);
        // Each length waits for the last, which leaves time to make a view.
        for (span, slot) in spans.iter_mut().zip(&mut views) {
            let length = read_value(&mut input, width)?.len();
            let end = page.len() - input.len();
            *span = (end - length..end).into();
            *slot = view(page, *span);
        }
        let bytes = Buffer::from(data.split_to(data.len() - input.len()));
        let Origin { file, notices, .. } = &*self.origin;
        let report = |value: &[u8]| notices.report(&self.column.path().string(), Notices::NOT_UTF8, 1, file, value);
        Ok(match self.ty {
            HiveType::Void => Arc::new(NullArray::new(count)),
            HiveType::Binary => Arc::new(binaries(bytes, views, None)),
            HiveType::String => Arc::new(strings(bytes, (&mut spans, views), None, report)),
            _ => {
                let digits = spans.iter().map(|span| unscaled_decimal(&bytes[span.range()]));
                self.array::<Decimal128Type>(digits.collect::<Result<_>>()?)
            }
        })
    }

    /// The number that one stored value stands for, if its type holds integers, days, nanoseconds or digits.
    pub fn decode_integer(&self, stored: &[u8]) -> Option<i128> {
        if self.width().is_none() {
            return unscaled_decimal(stored).ok();
        }
        let array = self.decode_counting(&mut Bytes::copy_from_slice(stored), 1, &mut Misfits::default());
        let array = array.ok().filter(|array| array.is_valid(0))?;
        Some(match self.ty {
            HiveType::Boolean => array.as_boolean().value(0).into(),
            HiveType::TinyInt => array.as_primitive::<Int8Type>().value(0).into(),
            HiveType::SmallInt => array.as_primitive::<Int16Type>().value(0).into(),
            HiveType::Int => array.as_primitive::<Int32Type>().value(0).into(),
            HiveType::BigInt => array.as_primitive::<Int64Type>().value(0).into(),
            HiveType::Date => array.as_primitive::<Date32Type>().value(0).into(),
            _ => array.as_primitive_opt::<Decimal128Type>()?.value(0),
        })
    }
}

#[inline(always)]
fn read_value<'a>(input: &mut &'a [u8], width: Option<usize>) -> Result<&'a [u8]> {
    match width {
        Some(width) => read_bytes(input, width),
        None => read_prefixed(input),
    }
}

/// Bytes that follow their four-byte length.
#[inline]
pub fn read_prefixed<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = u32::from_le_bytes(read_array(input)?);
    read_bytes(input, length as usize)
}

/// The `N` bytes at each multiple of `step`, for as long as there are that many.
fn words<const N: usize>(bytes: &[u8], step: usize) -> impl Iterator<Item = [u8; N]> {
    let count = bytes.len().checked_sub(N).map_or(0, |last| last / step + 1);
    (0..count).map(move |number| bytes[number * step..].first_chunk().copied().unwrap_or([0; N]))
}

fn fixed_decimals(bytes: &[u8], width: usize) -> Result<Vec<i128>> {
    let count = bytes.len() / width;
    let mut values = Vec::with_capacity(count);
    // A whole word is loaded, and a shift drops the bytes of the values that follow.
    match width {
        ..=8 => {
            values.extend(words(bytes, width).map(move |word| i128::from(i64::from_be_bytes(word) >> (64 - 8 * width))))
        }
        9..=16 => values.extend(words(bytes, width).map(move |word| i128::from_be_bytes(word) >> (128 - 8 * width))),
        _ => {}
    }
    for value in bytes[values.len() * width..].chunks_exact(width) {
        values.push(unscaled_decimal(value)?);
    }
    Ok(values)
}
