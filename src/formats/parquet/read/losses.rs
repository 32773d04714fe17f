//! The stored values that read as NULL: those that no type holds, and under `combdb.text.exact` those that Hive's
//! Parquet readers lose.

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::compute::nullif;
use arrow::datatypes::{Decimal128Type, Float64Type, Int32Type, Int64Type};
use combdb_types::HiveType;
use combdb_types::value::{ColumnView, civil};
use parquet::basic::ConvertedType;

use crate::{FileFormat, Misfits, Result};

/// Whose losses to repeat.
#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Ours,
    HiveByRow,
    HiveVectorized,
}

impl Reader {
    pub fn of(format: &FileFormat) -> Result<Self> {
        Ok(if !format.is_exact() {
            Self::Ours
        } else if format.flag("hive.vectorized.execution.enabled", false)? {
            Self::HiveVectorized
        } else {
            Self::HiveByRow
        })
    }

    /// Whether a 32-bit integer is rounded to a FLOAT on its way to `wanted`.
    pub fn rounds_integers(self, wanted: Option<&HiveType>) -> bool {
        self == Self::HiveByRow && wanted == Some(&HiveType::Double)
    }
}

/// The stored values of a leaf that read as NULL.
#[derive(Clone, Copy)]
pub enum Loss {
    /// A small unsigned type takes 32 bits, so a faulty writer can store a negative number. No reader keeps it.
    NegativeInt,
    /// A bare number that cannot be milliseconds, since its year would not be from 0 to 9999.
    BeyondYears,
    LargeUnsignedInt,
    LargeUnsignedLong,
    /// Hive takes zero to be too small for a FLOAT.
    ZeroDouble,
    ZeroDecimal,
}

impl Loss {
    /// `ty` is what the leaf is decoded as.
    pub fn of(reader: Reader, stored: ConvertedType, ty: &HiveType, wanted: Option<&HiveType>) -> Option<Self> {
        let wants_float = wanted == Some(&HiveType::Float);
        match (stored, ty) {
            (ConvertedType::UINT_8 | ConvertedType::UINT_16, HiveType::Int) => Some(Self::NegativeInt),
            _ if reader == Reader::Ours => None,
            (ConvertedType::UINT_32, HiveType::BigInt) => Some(Self::LargeUnsignedInt),
            (ConvertedType::UINT_64, HiveType::Decimal { .. }) => Some(Self::LargeUnsignedLong),
            (_, HiveType::Double) if wants_float => Some(Self::ZeroDouble),
            (_, HiveType::Decimal { .. }) if wants_float && reader == Reader::HiveVectorized => Some(Self::ZeroDecimal),
            _ => None,
        }
    }

    pub fn apply(self, values: ArrayRef, ty: &HiveType, misfits: &mut Misfits) -> Result<ArrayRef> {
        let decimals = || values.as_primitive::<Decimal128Type>();
        let is_lost = match self {
            Self::NegativeInt => BooleanArray::from_unary(values.as_primitive::<Int32Type>(), i32::is_negative),
            Self::BeyondYears => {
                let [first, end] = [0, 10_000].map(|year| civil::join_timestamp(civil::days_from_civil(year, 1, 1), 0));
                BooleanArray::from_unary(decimals(), |nanos| !(first..end).contains(&nanos))
            }
            Self::LargeUnsignedInt => {
                BooleanArray::from_unary(values.as_primitive::<Int64Type>(), |value| value > i32::MAX.into())
            }
            Self::LargeUnsignedLong => BooleanArray::from_unary(decimals(), |value| value > i64::MAX.into()),
            Self::ZeroDouble => BooleanArray::from_unary(values.as_primitive::<Float64Type>(), |value| value == 0.0),
            Self::ZeroDecimal => BooleanArray::from_unary(decimals(), |value| value == 0),
        };
        if is_lost.true_count() == 0 {
            return Ok(values);
        }
        let view = ColumnView::new(&values, ty)?;
        for row in is_lost.values().set_indices() {
            misfits.add(Misfits::READ_AS_NULL, |out| match self {
                Self::BeyondYears => out.extend((decimals().value(row) / 1_000_000).to_string().bytes()),
                _ => view.print(row, chrono_tz::UTC, out),
            });
        }
        Ok(nullif(&values, &is_lost)?)
    }
}
