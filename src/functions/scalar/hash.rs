//! Hive's two hashes of values, which place rows in buckets.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array};
use combdb_formats::put_timestamp;
use combdb_types::HiveType;
use combdb_types::value::{ColumnView, Values, Zone, civil};
use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::canonical::with_one_nan;
use crate::decimal::trimmed;
use crate::error::bail;
use crate::recipe::{Entry, Origin};
use crate::registry::define;
use crate::{Environment, Result, Typed};

define! { Scalar:
    "hash", "hash(a, ...)", "The hash that places rows in buckets under bucketing_version 1."
        => |call| hash(call, BucketingVersion::V1, None);
    "murmur_hash", "murmur_hash(a, ...)", "The hash that places rows in buckets under bucketing_version 2."
        => |call| hash(call, BucketingVersion::V2, None);
}

/// A table's `bucketing_version`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BucketingVersion {
    /// Java's hash codes.
    V1,
    /// Murmur3.
    V2,
}

/// The bucket of each row, from 0, as an INT.
pub fn bucket(keys: Vec<Typed>, buckets: u32, version: BucketingVersion, environment: &Environment) -> Result<Typed> {
    let origin = Origin::new(Entry::Bucket(buckets, version), &keys);
    hash(Call::new(origin, format!("{version:?} bucket of {buckets}"), keys, environment), version, Some(buckets))
}

/// [`bucket`], on arrays.
pub fn bucket_numbers(keys: &[(ArrayRef, HiveType)], buckets: u32, version: BucketingVersion) -> Result<Int32Array> {
    into_buckets(Hasher { version, zone: Zone::Fixed(0) }.rows(keys)?, buckets)
}

fn into_buckets(hashes: Int32Array, buckets: u32) -> Result<Int32Array> {
    if buckets == 0 {
        bail!("there must be at least one bucket");
    }
    Ok(hashes.unary(|hash| ((hash & i32::MAX) as u32 % buckets) as i32))
}

fn hash(call: Call, version: BucketingVersion, buckets: Option<u32>) -> Result<Typed> {
    call.expect_count(1..)?;
    let types: Vec<_> = call.arguments.iter().map(|argument| argument.ty.clone()).collect();
    // A table's buckets must not depend on the zone of whoever reads it.
    let hasher = Hasher { version, zone: if buckets.is_some() { Zone::Fixed(0) } else { call.environment.zone()? } };
    call.kernel(HiveType::Int, move |operands, rows| {
        let keys = operands.iter().zip(&types).map(|(operand, ty)| Ok((operand.expanded(rows)?, ty.clone())));
        let hashes = hasher.rows(&keys.collect::<Result<Vec<_>>>()?)?;
        Ok(Arc::new(if let Some(buckets) = buckets { into_buckets(hashes, buckets)? } else { hashes }))
    })
}

#[derive(Clone, Copy)]
struct Hasher {
    version: BucketingVersion,
    /// Version 1 hashes a timestamp's instant in this zone.
    zone: Zone,
}

fn combine(so_far: i32, next: i32) -> i32 {
    so_far.wrapping_mul(31).wrapping_add(next)
}

impl Hasher {
    fn rows(self, keys: &[(ArrayRef, HiveType)]) -> Result<Int32Array> {
        let mut hashes = vec![0; keys.first().map_or(0, |(array, _)| array.len())];
        for (array, ty) in keys {
            let (column, is_varchar) = (ColumnView::new(array, ty)?, matches!(ty, HiveType::Varchar(_)));
            for (row, hash) in hashes.iter_mut().enumerate() {
                *hash = combine(*hash, self.value(&column, is_varchar, row));
            }
        }
        Ok(hashes.into())
    }

    fn value(self, column: &ColumnView, is_varchar: bool, row: usize) -> i32 {
        match &column.values {
            _ if column.is_null(row) => 0,
            Values::Boolean(values) => values.value(row).into(),
            Values::TinyInt(values) => values[row].into(),
            Values::Array { offsets, elements } => {
                ColumnView::children(offsets, row).map(|at| self.value(elements, false, at)).fold(0, combine)
            }
            Values::Map { offsets, keys, values } => {
                let of_values = Self { version: BucketingVersion::V1, ..self };
                let entry = |at| self.value(keys, false, at) ^ of_values.value(values, false, at);
                ColumnView::children(offsets, row).map(entry).fold(0, i32::wrapping_add)
            }
            Values::Struct(fields) => fields.iter().map(|(_, field)| self.value(field, false, row)).fold(0, combine),
            Values::Union { tags, variants } => self.value(&variants[tags[row] as usize], false, row),
            values if self.version == BucketingVersion::V1 => java_hash(values, is_varchar, row, self.zone),
            values => murmur_hash(values, row),
        }
    }
}

fn fold_long(value: i64) -> i32 {
    (value ^ (value >> 32)) as i32
}

fn fold_bytes(start: i32, bytes: &[u8]) -> i32 {
    bytes.iter().map(|&byte| i32::from(byte as i8)).fold(start, combine)
}

fn fold_instant(nanos: i128) -> i32 {
    let (seconds, nanos) = civil::split_seconds(nanos);
    fold_long(seconds << 30 | i64::from(nanos))
}

fn java_hash(values: &Values, is_varchar: bool, row: usize, zone: Zone) -> i32 {
    match values {
        Values::SmallInt(values) => values[row].into(),
        Values::Int(values) | Values::Date(values) | Values::IntervalYearMonth(values) => values[row],
        Values::BigInt(values) => fold_long(values[row]),
        Values::Float(values) => float_bits(values[row]),
        Values::Double(values) => fold_long(double_bits(values[row])),
        Values::Decimal { values, scale } => {
            let (value, scale) = trimmed(values[row], *scale);
            let words = (0..4).rev().map(|word| (value.unsigned_abs() >> (32 * word)) as i32);
            combine(words.fold(0, combine).wrapping_mul(value.signum() as i32), scale.into())
        }
        Values::Text { values, padded_length } => {
            fold_bytes((is_varchar || *padded_length > 0).into(), values.value(row).as_bytes())
        }
        Values::Binary(values) => fold_bytes(1, values.value(row)),
        Values::Timestamp(values) => fold_instant(zone.to_instant(values[row])),
        Values::TimestampLocalTz(values) => fold_instant(values[row]),
        Values::IntervalDayTime(values) => {
            let second = i128::from(civil::NANOS_PER_SECOND);
            let parts = [fold_long((values[row] / second) as i64), (values[row] % second) as i32];
            parts.into_iter().fold(17, |so_far: i32, part| so_far.wrapping_mul(37).wrapping_add(part))
        }
        _ => 0,
    }
}

fn murmur_hash(values: &Values, row: usize) -> i32 {
    match values {
        Values::SmallInt(values) => murmur3(&values[row].to_be_bytes()),
        Values::BigInt(values) => murmur3(&values[row].to_be_bytes()),
        // Hive converts a float's bits to a float again before it hashes them.
        Values::Float(values) => murmur3(&(float_bits(values[row]) as f32).to_be_bytes()),
        Values::Double(values) => murmur3(&(double_bits(values[row]) as f64).to_be_bytes()),
        Values::Decimal { values, scale } => {
            let value = trimmed(values[row], *scale).0;
            let sign_bits = (value ^ (value >> 127)).leading_zeros() as usize;
            murmur3(&value.to_be_bytes()[(sign_bits - 1) / 8..])
        }
        Values::Text { values, .. } => murmur3(values.value(row).as_bytes()),
        Values::Binary(values) => murmur3(values.value(row)),
        Values::Timestamp(values) | Values::TimestampLocalTz(values) => {
            let mut bytes = vec![];
            put_timestamp(&mut bytes, values[row]);
            murmur3(&bytes)
        }
        _ => murmur3(&java_hash(values, false, row, Zone::Fixed(0)).to_be_bytes()),
    }
}

/// Murmur3 in 32 bits with Hive's seed, and with Hive's slip: the bytes of the tail are sign-extended.
fn murmur3(bytes: &[u8]) -> i32 {
    let scramble = |word: u32| word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
    let (words, tail) = bytes.as_chunks::<4>();
    let mix = |hash: u32, word: &[u8; 4]| {
        (hash ^ scramble(u32::from_le_bytes(*word))).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    };
    let tail = tail.iter().enumerate().fold(0, |word, (index, &byte)| word ^ (byte as i8 as u32) << (8 * index));
    let mut hash = words.iter().fold(104_729, mix) ^ scramble(tail) ^ bytes.len() as u32;
    hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
    (hash ^ (hash >> 16)) as i32
}

/// Java gives every NaN the same bits.
fn double_bits(value: f64) -> i64 {
    with_one_nan(value).to_bits() as i64
}

fn float_bits(value: f32) -> i32 {
    (if value.is_nan() { f32::NAN } else { value }).to_bits() as i32
}
