//! What a column's statistics and bloom filters prove, given the faults of the writers that made them.

use combdb_types::HiveType;
use combdb_types::calendar::{GREGORIAN_START_DAY, hybrid_to_proleptic_days};
use combdb_types::value::parse_decimal;
use orc_rust::proto::{ColumnStatistics, IntegerStatistics};
use prost::Message;

use super::file::{File, Writer};
use crate::Literal;
use crate::orc::bloom::{BloomFilter, hash_bytes, hash_double, hash_number, hash_padded};
use crate::orc::options::ReadOptions;
use crate::orc::schema::FileColumn;
use crate::scan::skip::Summary;

/// The version of Java's writer from which each of these is sound.
const SOUND_BOUNDS: u32 = 1;
const SOUND_UTF8_HASHES: u32 = 3;
const SOUND_TIMESTAMPS: u32 = 6;
const SOUND_DECIMALS: u32 = 7;

const MILLIS_PER_DAY: i64 = 86_400_000;

/// Earlier timestamps depend on the writer's calendar and on its idea of local mean time.
const MILLIS_IN_1901: i64 = -2_177_452_800_000;

/// Judges one of a file's primitive columns, whose values are the same in the table's type.
pub struct Judge {
    pub id: usize,
    ty: HiveType,
    writer: Writer,
    is_proleptic: bool,
}

impl Judge {
    pub fn new(file: &File, column: &FileColumn, options: &ReadOptions) -> Self {
        let is_proleptic = file.is_proleptic(options.proleptic_by_default);
        Self { id: column.id, ty: column.ty.clone(), writer: file.writer, is_proleptic }
    }

    /// The least and the greatest value themselves, where the statistics are sure to hold those and not just bounds.
    pub fn exact_bounds(&self, statistics: &ColumnStatistics, rows: u64) -> Option<[Literal; 2]> {
        let Summary { min, max, .. } = self.checked(statistics, rows)?;
        let bounds = [min?, max?];
        let is_exact = match self.ty {
            // Writers do not tell 0.0 from -0.0.
            HiveType::Float | HiveType::Double => !bounds.contains(&Literal::Float(0.0)),
            HiveType::String | HiveType::Varchar(_) => {
                let strings = statistics.string_statistics.as_ref()?;
                self.writer.is_java && strings.lower_bound.is_none() && strings.upper_bound.is_none()
            }
            HiveType::Timestamp if !self.writer.is_java => return None,
            HiveType::Timestamp => {
                let times = statistics.timestamp_statistics.as_ref()?;
                let time = |millis: Option<i64>, nanos: Option<i32>| {
                    let millis = millis.filter(|&millis| millis >= MILLIS_PER_DAY)?;
                    Some(Literal::Integer(i128::from(millis) * 1_000_000 + i128::from(nanos?) - 1))
                };
                return Some([
                    time(times.minimum_utc, times.minimum_nanos)?,
                    time(times.maximum_utc, times.maximum_nanos)?,
                ]);
            }
            HiveType::Char(_) | HiveType::TimestampLocalTz => false,
            _ => true,
        };
        is_exact.then_some(bounds)
    }

    /// Statistics that cannot be read prove nothing.
    pub fn summary(&self, statistics: &[u8], rows: u64) -> Summary {
        let statistics = ColumnStatistics::decode(statistics).ok();
        statistics.and_then(|statistics| self.checked(&statistics, rows)).unwrap_or(Summary::UNKNOWN)
    }

    /// `None` if the statistics are missing, or contradict one another.
    pub fn checked(&self, statistics: &ColumnStatistics, rows: u64) -> Option<Summary> {
        let values = statistics.number_of_values.filter(|&values| values <= rows)?;
        if values == 0 {
            // Some writers count nothing when they write no index.
            return (statistics.has_null == Some(true) && !shows_values(statistics)).then_some(Summary::ALL_NULL);
        }
        let (min, max) =
            if self.writer.version >= SOUND_BOUNDS { self.bounds(statistics).unzip() } else { (None, None) };
        if min > max || !has_possible_sum(statistics) {
            return None;
        }
        // A decimal with too many digits reads as NULL, and only the bounds can rule one out.
        let may_overflow = matches!(self.ty, HiveType::Decimal { .. }) && min.is_none();
        let may_have_nulls = values != rows || statistics.has_null() || may_overflow;
        Some(Summary { min, max, may_have_nulls, ..Summary::UNKNOWN })
    }

    fn bounds(&self, statistics: &ColumnStatistics) -> Option<(Literal, Literal)> {
        let integers = |min: i128, max: i128| Some((Literal::Integer(min), Literal::Integer(max)));
        match self.ty {
            HiveType::Boolean => {
                let trues = *statistics.bucket_statistics.as_ref()?.count.first()?;
                integers((trues == statistics.number_of_values()).into(), (trues > 0).into())
            }
            HiveType::TinyInt | HiveType::SmallInt | HiveType::Int | HiveType::BigInt => {
                let bounds = statistics.int_statistics.as_ref()?;
                integers(bounds.minimum?.into(), bounds.maximum?.into())
            }
            HiveType::Float | HiveType::Double => {
                // A NaN shows only in the sum, and spoils the bounds of the other values.
                let bounds =
                    statistics.double_statistics.as_ref().filter(|it| it.sum.is_some_and(|sum| !sum.is_nan()))?;
                let round = |bound: f64| if self.ty == HiveType::Float { (bound as f32).into() } else { bound };
                Some((Literal::Float(round(bounds.minimum?)), Literal::Float(round(bounds.maximum?))))
            }
            HiveType::Decimal { precision, scale } => {
                let is_faulty = self.writer.is_java && self.writer.version == SOUND_DECIMALS - 1 && precision <= 18;
                if is_faulty {
                    return None;
                }
                let bounds = statistics.decimal_statistics.as_ref()?;
                let parse = |bound: &Option<String>| parse_decimal(bound.as_ref()?.as_bytes(), precision, scale);
                integers(parse(&bounds.minimum)?, parse(&bounds.maximum)?)
            }
            HiveType::Date => {
                let bounds = statistics.date_statistics.as_ref()?;
                let day = |day| if self.is_proleptic { day } else { hybrid_to_proleptic_days(day) };
                integers(day(bounds.minimum?).into(), day(bounds.maximum?).into())
            }
            HiveType::Timestamp | HiveType::TimestampLocalTz if self.writer.version >= SOUND_TIMESTAMPS => {
                let bounds = statistics.timestamp_statistics.as_ref()?;
                let (min, max) = (bounds.minimum_utc.filter(|&min| min > MILLIS_IN_1901)?, bounds.maximum_utc?);
                // Java is a second off around 1970, and other writers apply their zone the wrong way round.
                let slack = if self.writer.is_java {
                    1000 * i128::from(min < MILLIS_PER_DAY)
                } else {
                    2 * i128::from(MILLIS_PER_DAY)
                };
                integers((i128::from(min) - slack) * 1_000_000, (i128::from(max) + slack + 1) * 1_000_000 - 1)
            }
            HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) => {
                let bounds = statistics.string_statistics.as_ref()?;
                let mut min = bounds.minimum.as_deref().or(bounds.lower_bound.as_deref())?;
                let max = bounds.maximum.as_deref().or(bounds.upper_bound.as_deref())?;
                if let HiveType::Char(_) = self.ty {
                    // The bounds were found among padded values, which sort in another order from the first blank on.
                    min = min.split(|c| c <= ' ').next()?;
                }
                // Java has replaced bytes that are not UTF-8, after comparing them.
                let is_exact = !min.contains(char::REPLACEMENT_CHARACTER) && !max.contains(char::REPLACEMENT_CHARACTER);
                is_exact.then(|| (Literal::Bytes(min.into()), Literal::Bytes(max.into())))
            }
            _ => None,
        }
    }

    /// `is_utc` says that timestamps were hashed as wall clocks.
    pub fn may_contain(&self, filter: &BloomFilter, is_utc: bool, value: &Literal) -> bool {
        let Writer { is_java, version, .. } = self.writer;
        match (value, &self.ty) {
            (&Literal::Integer(value), ty) => {
                let is_sound = match ty {
                    HiveType::SmallInt | HiveType::Int | HiveType::BigInt => true,
                    HiveType::Date => value >= GREGORIAN_START_DAY.into(),
                    HiveType::TinyInt => is_java,
                    HiveType::Decimal { .. } => is_java && version >= SOUND_DECIMALS,
                    HiveType::Timestamp | HiveType::TimestampLocalTz => {
                        is_java && is_utc && value / 1_000_000 >= MILLIS_PER_DAY.into()
                    }
                    _ => false,
                };
                !is_sound || filter.may_contain(hash_number(value, ty, &mut Vec::new()))
            }
            (&Literal::Float(value), ty) => {
                (*ty == HiveType::Float && !is_java) || filter.may_contain(hash_double(value))
            }
            (Literal::Bytes(bytes), HiveType::Binary) => filter.may_contain(hash_bytes(bytes)),
            (Literal::Bytes(bytes), ty) => {
                let text = String::from_utf8_lossy(bytes);
                let has_padded = |length| filter.may_contain(hash_padded(&text, length));
                text.contains(char::REPLACEMENT_CHARACTER)
                    || (version < SOUND_UTF8_HASHES && !text.is_ascii())
                    || has_padded(0)
                    || matches!(*ty, HiveType::Char(length) if length > 65_535 || has_padded(length as usize))
            }
        }
    }
}

/// Whether a sum shows that there are values, whatever their count says. Some writers give bounds to no values.
fn shows_values(statistics: &ColumnStatistics) -> bool {
    statistics.int_statistics.as_ref().is_some_and(|it| it.sum() != 0)
        || statistics.double_statistics.as_ref().is_some_and(|it| it.sum() != 0.0)
        || statistics.string_statistics.as_ref().is_some_and(|it| it.sum() != 0)
        || statistics.binary_statistics.as_ref().is_some_and(|it| it.sum() != 0)
}

/// Whether so many integers or booleans can have their sum, within their bounds.
fn has_possible_sum(statistics: &ColumnStatistics) -> bool {
    let values = statistics.number_of_values();
    if let Some(trues) = statistics.bucket_statistics.as_ref().and_then(|buckets| buckets.count.first()) {
        return *trues <= values;
    }
    let Some(IntegerStatistics { minimum: Some(min), maximum: Some(max), sum: Some(sum) }) = statistics.int_statistics
    else {
        return true;
    };
    let total = |each: i64| i128::from(each) * i128::from(values);
    (total(min)..=total(max)).contains(&sum.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(values: u64, has_null: bool, [min, max, sum]: [i64; 3]) -> (Summary, Option<[Literal; 2]>) {
        let judge = Judge {
            id: 1,
            ty: HiveType::Int,
            writer: Writer { is_java: true, is_trino: false, version: 9 },
            is_proleptic: true,
        };
        let statistics = ColumnStatistics {
            number_of_values: Some(values),
            has_null: Some(has_null),
            int_statistics: Some(IntegerStatistics { minimum: Some(min), maximum: Some(max), sum: Some(sum) }),
            ..Default::default()
        };
        (judge.summary(&statistics.encode_to_vec(), 3), judge.exact_bounds(&statistics, 3))
    }

    #[test]
    fn statistics_that_contradict_one_another_prove_nothing() {
        assert_eq!(judged(3, false, [1, 3, 6]).1, Some([1, 3].map(Literal::Integer)));
        assert_eq!(judged(0, true, [0, 0, 0]).0, Summary::ALL_NULL);
        for (values, has_null, numbers) in
            [(3, false, [3, 1, 6]), (3, false, [1, 3, 10]), (4, false, [1, 3, 6]), (0, true, [1, 3, 4])]
        {
            assert_eq!(judged(values, has_null, numbers), (Summary::UNKNOWN, None), "{values} {numbers:?}");
        }
    }
}
