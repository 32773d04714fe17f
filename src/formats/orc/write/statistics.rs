//! A column's statistics over a row group, a stripe or a file.

use bytes::Bytes;
use combdb_types::HiveType;
use combdb_types::calendar::GREGORIAN_START_DAY;
use combdb_types::value::civil::join_timestamp;
use combdb_types::value::{fits_precision, write_decimal_trimmed};
use orc_rust::proto::{
    BinaryStatistics, BucketStatistics, CollectionStatistics, ColumnStatistics, DateStatistics, DecimalStatistics,
    DoubleStatistics, IntegerStatistics, StringStatistics, TimestampStatistics,
};
use prost::Message;

use crate::orc::bloom::split_millis;

/// A longer string is cut to this many bytes, to give a bound.
const MAX_STRING_BYTES: usize = 1024;

#[derive(Clone, Default)]
pub struct Statistics {
    pub values: u64,
    pub has_null: bool,
    pub bounds: Option<Bounds>,
}

#[derive(Clone)]
pub enum Bounds {
    /// Of anything that is held as an integer, or of the lengths of arrays. The sum is `None` once it overflows.
    Integers {
        min: i128,
        max: i128,
        sum: Option<i128>,
    },
    /// A NaN shows only in the sum, where readers look for it.
    Floats {
        min: f64,
        max: f64,
        sum: f64,
    },
    Strings {
        min: Vec<u8>,
        max: Vec<u8>,
        sum: i64,
    },
}

impl Bounds {
    pub fn of_integers(values: &[i64]) -> Option<Self> {
        let (mut min, mut max, mut sum) = (*values.first()?, i64::MIN, 0);
        for &value in values {
            (min, max, sum) = (min.min(value), max.max(value), sum + i128::from(value));
        }
        Some(Self::Integers { min: min.into(), max: max.into(), sum: Some(sum) })
    }

    pub fn of_wide_integers(values: &[i128]) -> Option<Self> {
        let sum = values.iter().try_fold(0i128, |sum, &value| sum.checked_add(value));
        Some(Self::Integers { min: *values.iter().min()?, max: *values.iter().max()?, sum })
    }

    pub fn of_floats(values: impl Iterator<Item = f64>) -> Option<Self> {
        let values = values.map(|value| (value, value, value));
        let (min, max, sum) = values.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1), all.2 + one.2))?;
        Some(Self::Floats { min, max, sum })
    }

    /// `values` may leave out repeats, which `total_bytes` counts.
    pub fn of_strings<'a>(mut values: impl Iterator<Item = &'a [u8]>, total_bytes: usize) -> Option<Self> {
        let first = values.next()?;
        let (min, max) = values.fold((first, first), |(min, max), value| {
            // Most values differ from both bounds in their first byte, which saves two calls.
            let is_between = min.first() < value.first() && value.first() < max.first();
            if is_between { (min, max) } else { (min.min(value), max.max(value)) }
        });
        let start = |value: &[u8]| value[..value.len().min(MAX_STRING_BYTES + 4)].to_vec();
        Some(Self::Strings { min: start(min), max: start(max), sum: total_bytes as i64 })
    }

    fn merge(self, other: &Self) -> Self {
        match (self, other) {
            (Self::Integers { min, max, sum }, &Self::Integers { min: low, max: high, sum: more }) => {
                let sum = sum.zip(more).and_then(|(sum, more)| sum.checked_add(more));
                Self::Integers { min: min.min(low), max: max.max(high), sum }
            }
            (Self::Floats { min, max, sum }, &Self::Floats { min: low, max: high, sum: more }) => {
                Self::Floats { min: min.min(low), max: max.max(high), sum: sum + more }
            }
            (Self::Strings { min, max, sum }, Self::Strings { min: low, max: high, sum: more }) => {
                Self::Strings { min: min.min(low.clone()), max: max.max(high.clone()), sum: sum + more }
            }
            (bounds, _) => bounds,
        }
    }
}

impl Statistics {
    pub fn merge(&mut self, other: &Self) {
        self.values += other.values;
        self.has_null |= other.has_null;
        if let Some(other) = &other.bounds {
            self.bounds = Some(self.bounds.take().map_or_else(|| other.clone(), |bounds| bounds.merge(other)));
        }
    }

    /// Whether some value falls where the two calendars differ.
    pub fn has_ancient_days(&self, ty: &HiveType) -> bool {
        let Some(Bounds::Integers { min, .. }) = self.bounds else { return false };
        match ty {
            HiveType::Date => min < GREGORIAN_START_DAY.into(),
            HiveType::Timestamp | HiveType::TimestampLocalTz => min < join_timestamp(GREGORIAN_START_DAY + 1, 0),
            _ => false,
        }
    }

    /// The part for the type is there even with no values, since Java tells the type by it.
    pub fn encode(&self, ty: &HiveType) -> Bytes {
        let mut message = ColumnStatistics {
            number_of_values: Some(self.values),
            has_null: Some(self.has_null),
            ..Default::default()
        };
        match (&self.bounds, ty) {
            (&Some(Bounds::Floats { min, max, sum }), _) => {
                message.double_statistics =
                    Some(DoubleStatistics { minimum: Some(min), maximum: Some(max), sum: Some(sum) });
            }
            (None, HiveType::Float | HiveType::Double) => {
                message.double_statistics = Some(DoubleStatistics { sum: Some(0.0), ..Default::default() });
            }
            (&Some(Bounds::Strings { sum, .. }), HiveType::Binary) => {
                message.binary_statistics = Some(BinaryStatistics { sum: Some(sum) });
            }
            (None, HiveType::Binary) => message.binary_statistics = Some(BinaryStatistics { sum: Some(0) }),
            (Some(Bounds::Strings { min, max, sum }), _) => {
                message.string_statistics = string_statistics(min, max, *sum)
            }
            (None, _) if ty.is_text() => message.string_statistics = Some(StringStatistics::default()),
            (&Some(Bounds::Integers { min, max, sum }), _) => {
                set_integers(&mut message, ty, [Some(min), Some(max), sum])
            }
            (None, _) => set_integers(&mut message, ty, [None, None, Some(0)]),
        }
        message.encode_to_vec().into()
    }
}

fn set_integers(message: &mut ColumnStatistics, ty: &HiveType, numbers: [Option<i128>; 3]) {
    fn narrow<T: TryFrom<i128>>(numbers: [Option<i128>; 3]) -> [Option<T>; 3] {
        numbers.map(|number| number?.try_into().ok())
    }
    match *ty {
        HiveType::Boolean => {
            message.bucket_statistics = Some(BucketStatistics { count: narrow(numbers)[2].into_iter().collect() });
        }
        HiveType::Date => {
            let [minimum, maximum, _] = narrow(numbers);
            message.date_statistics = Some(DateStatistics { minimum, maximum });
        }
        HiveType::Decimal { scale, .. } => {
            let [minimum, maximum, sum] = numbers.map(|number| {
                let mut text = Vec::new();
                write_decimal_trimmed(
                    &mut text,
                    number.filter(|&it| fits_precision(it, HiveType::MAX_PRECISION))?,
                    scale,
                );
                String::from_utf8(text).ok()
            });
            message.decimal_statistics = Some(DecimalStatistics { minimum, maximum, sum });
        }
        HiveType::Timestamp | HiveType::TimestampLocalTz => {
            let [(minimum_utc, minimum_nanos), (maximum_utc, maximum_nanos)] = [numbers[0], numbers[1]]
                .map(|bound| bound.map(split_millis).map(|(millis, nanos)| (millis, nanos + 1)).unzip());
            message.timestamp_statistics = Some(TimestampStatistics {
                minimum_utc,
                maximum_utc,
                minimum_nanos,
                maximum_nanos,
                ..Default::default()
            });
        }
        HiveType::Array(_) | HiveType::Map(..) => {
            let [min_children, max_children, total_children] = narrow(numbers);
            message.collection_statistics = Some(CollectionStatistics { min_children, max_children, total_children });
        }
        HiveType::Struct(_) | HiveType::Union(_) => {}
        _ => {
            let [minimum, maximum, sum] = narrow(numbers);
            message.int_statistics = Some(IntegerStatistics { minimum, maximum, sum });
        }
    }
}

/// A bound that was cut is also given as the minimum or maximum: old readers take a group without those for all NULL.
fn string_statistics(min: &[u8], max: &[u8], sum: i64) -> Option<StringStatistics> {
    let start = |value: &[u8]| {
        let whole_characters = value[..value.len().min(MAX_STRING_BYTES)].utf8_chunks().next();
        (whole_characters.map_or("", |chunk| chunk.valid()).to_owned(), value.len() > MAX_STRING_BYTES)
    };
    let ((minimum, min_is_cut), (mut maximum, max_is_cut)) = (start(min), start(max));
    if max_is_cut {
        let successor = std::iter::from_fn(|| maximum.pop()).find_map(|last| (last..=char::MAX).nth(1))?;
        maximum.push(successor);
    }
    Some(StringStatistics {
        lower_bound: min_is_cut.then(|| minimum.clone()),
        upper_bound: max_is_cut.then(|| maximum.clone()),
        minimum: Some(minimum),
        maximum: Some(maximum),
        sum: Some(sum),
    })
}
