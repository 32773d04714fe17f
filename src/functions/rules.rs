//! Which type two types meet in, what arithmetic gives, and which conversions need no CAST.

use combdb_types::{Column, HiveType};

const MAX_PRECISION: u8 = HiveType::MAX_PRECISION;
/// A result that needs more than 38 digits gives up scale, but not below this.
const MIN_ADJUSTED_SCALE: u8 = 6;

/// The type of CASE, IF, COALESCE and `array` over values of both types.
pub fn common_type(left: &HiveType, right: &HiveType) -> Option<HiveType> {
    meet(left, right, &|left, right| {
        let reads_as_text = |other: &HiveType| other.is_numeric() || is_datetime(other);
        [(left, right), (right, left)]
            .into_iter()
            .find(|(text, other)| text.is_text() && reads_as_text(other))
            .map(|_| HiveType::String)
    })
}

/// The type in which two values are compared.
pub fn comparison_type(left: &HiveType, right: &HiveType) -> Option<HiveType> {
    meet(left, right, &|left, right| {
        let (text, other) = if left.is_text() { (left, right) } else { (right, left) };
        let has_no_number = |ty: &HiveType| *ty == HiveType::Binary || is_interval(ty);
        if text.is_text() && (is_datetime(other) || has_no_number(other)) {
            return Some(other.clone());
        }
        if [left, right].contains(&&HiveType::Date) && (left.is_numeric() || right.is_numeric()) {
            return Some(HiveType::String);
        }
        (!has_no_number(left) && !has_no_number(right)).then_some(HiveType::Double)
    })
}

/// The type of a column of UNION, INTERSECT or EXCEPT.
pub fn union_type(left: &HiveType, right: &HiveType) -> Option<HiveType> {
    common_type(left, right)
}

/// Whether a value of `from` is accepted, without a CAST, where `to` is wanted.
pub fn converts_implicitly(from: &HiveType, to: &HiveType) -> bool {
    match (numeric_rank(from), numeric_rank(to)) {
        _ if from == to || *from == HiveType::Void => true,
        (Some(from), Some(to)) => from <= to,
        _ if to.is_text() => from.is_text() || from.is_numeric() || is_datetime(from),
        _ => from.is_text() && *to == HiveType::Double,
    }
}

/// Meets two types of one family; `across` decides for primitives of different families.
fn meet(
    left: &HiveType,
    right: &HiveType,
    across: &dyn Fn(&HiveType, &HiveType) -> Option<HiveType>,
) -> Option<HiveType> {
    use HiveType::*;
    Some(match (left, right) {
        _ if left == right => left.clone(),
        (Void, other) | (other, Void) => other.clone(),
        (Char(left), Char(right)) => Char(*left.max(right)),
        (Varchar(left), Varchar(right)) => Varchar(*left.max(right)),
        _ if left.is_text() && right.is_text() => String,
        _ if left.is_numeric() && right.is_numeric() => wider_number(left, right),
        (TimestampLocalTz, other) | (other, TimestampLocalTz) if is_datetime(other) => TimestampLocalTz,
        (Date, Timestamp) | (Timestamp, Date) => Timestamp,
        (Array(left), Array(right)) => HiveType::array(meet(left, right, across)?),
        (Map(left_key, left), Map(right_key, right)) => {
            HiveType::map(meet(left_key, right_key, across)?, meet(left, right, across)?)
        }
        (Struct(left), Struct(right)) if left.len() == right.len() => {
            let field =
                |(left, right): (&Column, &Column)| Some(Column::new(&left.name, meet(&left.ty, &right.ty, across)?));
            Struct(left.iter().zip(right).map(field).collect::<Option<_>>()?)
        }
        (Union(left), Union(right)) if left.len() == right.len() => {
            Union(left.iter().zip(right).map(|(left, right)| meet(left, right, across)).collect::<Option<_>>()?)
        }
        _ if left.is_primitive() && right.is_primitive() => across(left, right)?,
        _ => return None,
    })
}

fn wider_number(left: &HiveType, right: &HiveType) -> HiveType {
    let wider = if numeric_rank(left) > numeric_rank(right) { left } else { right };
    match (wider, Digits::of(left), Digits::of(right)) {
        (HiveType::Decimal { .. }, Some(left), Some(right)) => {
            let whole = left.whole().max(right.whole());
            let scale = left.scale.max(right.scale).min(MAX_PRECISION - whole);
            HiveType::decimal(whole + scale, scale)
        }
        _ => wider.clone(),
    }
}

fn numeric_rank(ty: &HiveType) -> Option<u8> {
    Some(match ty {
        HiveType::TinyInt => 0,
        HiveType::SmallInt => 1,
        HiveType::Int => 2,
        HiveType::BigInt => 3,
        HiveType::Decimal { .. } => 4,
        HiveType::Float => 5,
        HiveType::Double => 6,
        _ => return None,
    })
}

pub(crate) fn is_datetime(ty: &HiveType) -> bool {
    matches!(ty, HiveType::Date | HiveType::Timestamp | HiveType::TimestampLocalTz)
}

pub(crate) fn is_interval(ty: &HiveType) -> bool {
    matches!(ty, HiveType::IntervalYearMonth | HiveType::IntervalDayTime)
}

/// The precision and scale of an exact number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digits {
    pub precision: u8,
    pub scale: u8,
}

impl Digits {
    pub fn of(ty: &HiveType) -> Option<Self> {
        let (precision, scale) = match *ty {
            HiveType::TinyInt => (3, 0),
            HiveType::SmallInt => (5, 0),
            HiveType::Int => (10, 0),
            HiveType::BigInt => (19, 0),
            HiveType::Decimal { precision, scale } => (precision, scale),
            _ => return None,
        };
        Some(Self { precision, scale })
    }

    /// Keeps the scale, and as many whole digits as then fit.
    pub fn capped(whole: u8, scale: u8) -> Self {
        Self { precision: (whole + scale).clamp(1, MAX_PRECISION), scale }
    }

    /// The digits before the point.
    pub fn whole(self) -> u8 {
        self.precision - self.scale
    }

    /// Whether every number of `other` is one of these.
    pub fn holds(self, other: Self) -> bool {
        self.whole() >= other.whole() && self.scale >= other.scale
    }

    pub fn ty(self) -> HiveType {
        HiveType::decimal(self.precision, self.scale)
    }

    pub fn sum(self) -> Self {
        Self::capped(self.whole() + 10, self.scale)
    }

    pub fn average(self) -> Self {
        Self::capped(self.whole(), (self.scale + 4).min(MAX_PRECISION - self.whole()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    PositiveRemainder,
}

impl Arithmetic {
    /// The result of the operation on two numbers. Text and NULL count as DOUBLE.
    pub fn result(self, left: &HiveType, right: &HiveType) -> Option<HiveType> {
        let number = |ty: &HiveType, other: &HiveType| match ty {
            HiveType::Void if other.is_numeric() && Digits::of(other).is_none() => Some(other.clone()),
            _ if ty.is_text() || *ty == HiveType::Void => Some(HiveType::Double),
            _ => ty.is_numeric().then(|| ty.clone()),
        };
        let (left, right) = (number(left, right)?, number(right, left)?);
        Some(match wider_number(&left, &right) {
            HiveType::Decimal { .. } => self.decimal_result(Digits::of(&left)?, Digits::of(&right)?).ty(),
            _ if self == Self::Divide => HiveType::Double,
            wider => wider,
        })
    }

    /// The digits that hold every result, which can be more than 38.
    pub fn exact_digits(self, left: Digits, right: Digits) -> Digits {
        let wider_scale = left.scale.max(right.scale);
        let (whole, scale) = match self {
            Self::Add | Self::Subtract => (left.whole().max(right.whole()) + 1, wider_scale),
            Self::Multiply => (left.whole() + right.whole() + 1, left.scale + right.scale),
            Self::Divide => (left.whole() + right.scale, MIN_ADJUSTED_SCALE.max(left.scale + right.precision + 1)),
            Self::Remainder => (left.whole().min(right.whole()), wider_scale),
            Self::PositiveRemainder => (left.whole().max(right.whole()).min(MAX_PRECISION - wider_scale), wider_scale),
        };
        Digits { precision: whole + scale, scale }
    }

    fn decimal_result(self, left: Digits, right: Digits) -> Digits {
        let exact = self.exact_digits(left, right);
        let room = MAX_PRECISION.saturating_sub(exact.whole()).max(MIN_ADJUSTED_SCALE);
        Digits::capped(exact.whole(), exact.scale.min(room))
    }
}

#[cfg(test)]
mod tests {
    use HiveType::*;

    use super::*;

    #[test]
    fn decimal_results_give_up_scale_past_38_digits() {
        let decimal = HiveType::decimal;
        for (operation, left, right, result) in [
            (Arithmetic::Divide, decimal(10, 2), decimal(5, 1), decimal(17, 8)),
            (Arithmetic::Add, decimal(10, 2), BigInt, decimal(22, 2)),
            (Arithmetic::Remainder, decimal(10, 2), decimal(5, 1), decimal(6, 2)),
            (Arithmetic::Multiply, decimal(38, 10), decimal(38, 10), decimal(38, 6)),
            (Arithmetic::Multiply, decimal(38, 38), decimal(38, 38), decimal(38, 37)),
            (Arithmetic::Add, decimal(38, 0), decimal(38, 38), decimal(38, 6)),
            (Arithmetic::Divide, Int, Int, Double),
            (Arithmetic::Add, Float, Int, Float),
            (Arithmetic::Add, String, TinyInt, Double),
        ] {
            assert_eq!(operation.result(&left, &right), Some(result));
        }
        assert_eq!(Arithmetic::Add.result(&Boolean, &Int), None);
    }

    #[test]
    fn text_wins_a_choice_and_loses_a_comparison() {
        assert_eq!(common_type(&Int, &String), Some(String));
        assert_eq!(comparison_type(&Int, &String), Some(Double));
        assert_eq!(comparison_type(&Varchar(10), &Date), Some(Date));
        assert_eq!(common_type(&Boolean, &Int), None);
        assert_eq!(common_type(&HiveType::array(Int), &HiveType::array(Double)), Some(HiveType::array(Double)));
    }
}
