//! The functions by which a column's value gives a partition's.

use std::fmt;

use combdb_formats::{Error, Literal, Result};
use combdb_types::value::civil::{self, NANOS_PER_DAY};
use serde::{Deserialize, Serialize};

use crate::value::{encode, text};
use crate::{Type, unsupported};

const EPOCH_YEAR: i128 = 1970;
const HOURS_PER_DAY: i128 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Transform {
    Identity,
    Bucket(u32),
    Truncate(u32),
    Year,
    Month,
    Day,
    Hour,
    /// Always NULL. Version 1 has it in place of a field that was dropped.
    Void,
}

impl Transform {
    /// By its name in HiveQL or Spark SQL, in lower case.
    pub fn named(name: &str, argument: Option<u32>) -> Option<Self> {
        Some(match (name, argument) {
            ("identity", None) => Self::Identity,
            ("bucket", Some(count @ 1..=0x7fff_ffff)) => Self::Bucket(count),
            ("truncate", Some(width @ 1..=0x7fff_ffff)) => Self::Truncate(width),
            ("year" | "years", None) => Self::Year,
            ("month" | "months", None) => Self::Month,
            ("day" | "days" | "date", None) => Self::Day,
            ("hour" | "hours" | "date_hour", None) => Self::Hour,
            ("void", None) => Self::Void,
            _ => return None,
        })
    }

    /// As PARTITIONED BY SPEC has it.
    pub fn call_text(self, column: &str) -> String {
        match self {
            Self::Identity => column.to_owned(),
            Self::Bucket(count) => format!("bucket({count}, {column})"),
            Self::Truncate(width) => format!("truncate({width}, {column})"),
            other => format!("{other}({column})"),
        }
    }

    pub(crate) fn takes(self, source: &Type) -> bool {
        use Type::{Binary, Boolean, Date, Decimal, Double, Float, Int, Long, String, Timestamp, TimestampTz};
        match self {
            Self::Identity | Self::Void => source.is_primitive(),
            Self::Bucket(_) => source.is_primitive() && !matches!(source, Boolean | Float | Double),
            Self::Truncate(_) => matches!(source, Int | Long | Decimal { .. } | String | Binary),
            Self::Year | Self::Month | Self::Day => matches!(source, Date | Timestamp | TimestampTz),
            Self::Hour => matches!(source, Timestamp | TimestampTz),
        }
    }

    pub(crate) fn is_of_time(self) -> bool {
        matches!(self, Self::Year | Self::Month | Self::Day | Self::Hour)
    }

    pub(crate) fn result_type(self, source: &Type) -> Type {
        match self {
            Self::Identity | Self::Truncate(_) | Self::Void => source.clone(),
            Self::Day => Type::Date,
            Self::Bucket(_) | Self::Year | Self::Month | Self::Hour => Type::Int,
        }
    }

    /// `None` is NULL.
    pub(crate) fn apply(self, value: Literal, source: &Type) -> Option<Literal> {
        Some(match (self, value) {
            (Self::Identity, value) => value,
            (Self::Bucket(count), value) => Literal::Integer(((hash(&value, source)? & 0x7fff_ffff) % count).into()),
            (Self::Truncate(width), Literal::Integer(value)) => {
                Literal::Integer(value - value.rem_euclid(width.into()))
            }
            (Self::Truncate(width), Literal::Bytes(bytes)) => {
                Literal::Bytes(truncated(&bytes, source, width as usize).into())
            }
            (unit, Literal::Integer(value)) if unit.is_of_time() => {
                let nanos = if *source == Type::Date { value * i128::from(NANOS_PER_DAY) } else { value };
                Literal::Integer(unit.count_since_1970(nanos))
            }
            _ => return None,
        })
    }

    fn count_since_1970(self, nanos: i128) -> i128 {
        let hours = nanos.div_euclid(i128::from(NANOS_PER_DAY) / HOURS_PER_DAY);
        let days = hours.div_euclid(HOURS_PER_DAY);
        let months = || {
            let (year, month, _) = civil::civil_from_days(days as i32);
            (i128::from(year) - EPOCH_YEAR) * 12 + i128::from(month) - 1
        };
        match self {
            Self::Hour => hours,
            Self::Day => days,
            Self::Month => months(),
            _ => months().div_euclid(12),
        }
    }

    /// A result, of the type `result`, as a folder's name has it.
    pub(crate) fn text(self, value: &Literal, result: &Type) -> String {
        match (self, value) {
            (Self::Year, Literal::Integer(years)) => format!("{:04}", EPOCH_YEAR + years),
            (Self::Month, Literal::Integer(months)) => {
                format!("{:04}-{:02}", EPOCH_YEAR + months.div_euclid(12), months.rem_euclid(12) + 1)
            }
            (Self::Hour, Literal::Integer(hours)) => {
                let day = text(&Literal::Integer(hours.div_euclid(HOURS_PER_DAY)), &Type::Date);
                format!("{day}-{:02}", hours.rem_euclid(HOURS_PER_DAY))
            }
            _ => text(value, result),
        }
    }
}

/// The first characters of a string, or the first bytes of anything else.
pub(crate) fn truncated<'a>(bytes: &'a [u8], ty: &Type, length: usize) -> &'a [u8] {
    let mut starts = (0..bytes.len()).filter(|at| *ty != Type::String || bytes[*at] & 0xc0 != 0x80);
    &bytes[..starts.nth(length).unwrap_or(bytes.len())]
}

/// An INT hashes as a BIGINT does, so that widening a column moves no row.
fn hash(value: &Literal, ty: &Type) -> Option<u32> {
    let bytes = encode(value, if matches!(ty, Type::Int | Type::Date) { &Type::Long } else { ty });
    murmur3::murmur3_32(&mut &bytes[..], 0).ok()
}

impl fmt::Display for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bucket(count) => write!(f, "bucket[{count}]"),
            Self::Truncate(width) => write!(f, "truncate[{width}]"),
            other => f.write_str(&format!("{other:?}").to_lowercase()),
        }
    }
}

impl From<Transform> for String {
    fn from(transform: Transform) -> Self {
        transform.to_string()
    }
}

impl TryFrom<String> for Transform {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let lower = text.to_lowercase();
        let known = match lower.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
            Some((name, argument)) => argument.parse().ok().and_then(|argument| Self::named(name, Some(argument))),
            None => Self::named(&lower, None),
        };
        known.ok_or_else(|| unsupported(format!("a partition has the transform {text}")))
    }
}
