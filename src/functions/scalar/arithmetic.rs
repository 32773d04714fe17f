//! Arithmetic and bit operators. Integers wrap; division by zero and decimal overflow give NULL.

use arrow::datatypes::{ArrowNativeTypeOp, ArrowPrimitiveType, Decimal128Type, Int32Type};
use combdb_types::HiveType;
use combdb_types::value::POWERS_OF_TEN;
use datafusion_common::ScalarValue;
use datafusion_expr::Operator;

use super::interval;
use crate::call::Call;
use crate::decimal::Checked;
use crate::error::bail;
use crate::kernel::vector::{pair, with_integer, with_number};
use crate::kernel::{BIGINT, INT, Number, native_binary};
use crate::literal::digit_count;
use crate::registry::define;
use crate::rules::{Arithmetic, Digits, is_datetime, is_interval};
use crate::{Result, Typed};

/// A bit operation in the wider of two integer types.
macro_rules! bitwise {
    ($operator:tt) => {
        |mut call| {
            let ty = integers(&mut call)?;
            with_integer!(&ty, T => call.vectors(pair::<T>(&ty), Number::<T>::new(ty), |a, b| Some(a $operator b)),
                Err(call.wrong_type(0, "an integer")))
        }
    };
}

define! { Scalar:
    "+", "a + b", "The sum of numbers, or a date or time moved on by an interval. A DATE also takes a number of days."
        => |call| if call.arguments.len() == 1 { positive(call) } else { binary(call, Arithmetic::Add) };
    "-", "a - b", "The difference of numbers, dates, times or intervals. Before one operand, its negative."
        => |call| if call.arguments.len() == 1 { negative(call) } else { binary(call, Arithmetic::Subtract) };
    "*", "a * b", "The product." => |call| binary(call, Arithmetic::Multiply);
    "/", "a / b", "The quotient: a DOUBLE for integers, and NULL if b is 0." => |call| binary(call, Arithmetic::Divide);
    "%" | "mod", "a % b", "The remainder, with the sign of a; NULL if b is 0."
        => |call| binary(call, Arithmetic::Remainder);
    "div", "a DIV b", "The whole part of the quotient, as a BIGINT. It is an error if b is 0." => |mut call| {
        if !integers(&mut call)?.is_integer() {
            bail!("takes only integers");
        }
        call.map((BIGINT, BIGINT), BIGINT, |(a, b)| if b == 0 { bail!("division by zero") } else { Ok(a.wrapping_div(b)) })
    };
    "pmod", "pmod(a, b)", "The remainder, with the sign of b." => |call| binary(call, Arithmetic::PositiveRemainder);
    "positive", "positive(a)", "The number itself." => positive;
    "negative", "negative(a)", "The negative of a number or an interval." => negative;
    "&", "a & b", "Bitwise AND." => bitwise!(&);
    "|", "a | b", "Bitwise OR." => bitwise!(|);
    "^", "a ^ b", "Bitwise exclusive OR." => bitwise!(^);
    "~", "~a", "Bitwise NOT." => |mut call| {
        let ty = integers(&mut call)?;
        with_integer!(&ty, T => call.vector(Number::<T>::new(ty.clone()), Number::<T>::new(ty), |a| Some(!a)),
            Err(call.wrong_type(0, "an integer")))
    };
    "shiftleft", "shiftleft(a, bits)", "An INT or BIGINT shifted left."
        => |call| shift(call, i32::wrapping_shl, i64::wrapping_shl);
    "shiftright", "shiftright(a, bits)", "An INT or BIGINT shifted right, keeping its sign."
        => |call| shift(call, i32::wrapping_shr, i64::wrapping_shr);
    "shiftrightunsigned", "shiftrightunsigned(a, bits)", "An INT or BIGINT shifted right, filled with zeros." => |call| {
        shift(call, |a, bits| (a as u32).wrapping_shr(bits) as i32, |a, bits| (a as u64).wrapping_shr(bits) as i64)
    };
}

fn integers(call: &mut Call) -> Result<HiveType> {
    let common = call.unify(0..call.arguments.len())?;
    Ok(if common == HiveType::Void { HiveType::Int } else { common })
}

fn shift(call: Call, int: fn(i32, u32) -> i32, bigint: fn(i64, u32) -> i64) -> Result<Typed> {
    match call.ty(0)? {
        HiveType::BigInt => call.vectors((BIGINT, INT), BIGINT, move |a, bits| Some(bigint(a, bits as u32))),
        ty if ty.is_integer() || ty == HiveType::Void => {
            call.vectors((INT, INT), INT, move |a, bits| Some(int(a, bits as u32)))
        }
        _ => Err(call.wrong_type(0, "an integer")),
    }
}

fn positive(mut call: Call) -> Result<Typed> {
    if !is_interval(&call.ty(0)?) {
        call.number(0)?;
    }
    call.take().map(|[value]| value)
}

fn negative(mut call: Call) -> Result<Typed> {
    fn negate<T: ArrowPrimitiveType>(call: Call, ty: HiveType) -> Result<Typed> {
        call.vector(Number::<T>::new(ty.clone()), Number::<T>::new(ty), |value| Some(value.neg_wrapping()))
    }
    let ty = if is_interval(&call.ty(0)?) { call.ty(0)? } else { call.number(0)? };
    match ty {
        HiveType::IntervalYearMonth => negate::<Int32Type>(call, ty),
        _ => with_number!(&ty, T => negate::<T>(call, ty), negate::<Decimal128Type>(call, ty)),
    }
}

fn binary(mut call: Call, operation: Arithmetic) -> Result<Typed> {
    call.expect_count(2..=2)?;
    if call.arguments.iter().any(|argument| is_datetime(&argument.ty) || is_interval(&argument.ty)) {
        return interval::arithmetic(call, operation);
    }
    let is_exact_division = operation == Arithmetic::Divide && call.environment.divides_integers_exactly;
    if is_exact_division || call.arguments.iter().any(|argument| matches!(argument.ty, HiveType::Decimal { .. })) {
        // Beside a decimal, an integer constant counts for only as many digits as it has.
        for index in 0..2 {
            if let Some(integer) = call.arguments[index].constant_integer() {
                call.convert(index, &HiveType::decimal(digit_count(integer.into()), 0))?;
            } else if is_exact_division && let Some(digits) = Digits::of(&call.ty(index)?) {
                call.convert(index, &digits.ty())?;
            }
        }
    }
    let (left, right) = (call.ty(0)?, call.ty(1)?);
    let Some(ty) = operation.result(&left, &right) else { bail!("cannot be applied to {left} and {right}") };
    if let (HiveType::Decimal { .. }, Some(left), Some(right), Some(result)) =
        (&ty, Digits::of(&left), Digits::of(&right), Digits::of(&ty))
    {
        return decimals(call, operation, Checked { left, right, result });
    }
    call.convert(0, &ty)?;
    call.convert(1, &ty)?;
    let operator = match operation {
        Arithmetic::Add => Operator::Plus,
        Arithmetic::Subtract => Operator::Minus,
        Arithmetic::Multiply => Operator::Multiply,
        Arithmetic::Divide if is_positive(&call.arguments[1]) => Operator::Divide,
        _ => return with_number!(&ty, T => division::<T>(call, operation, ty), Err(call.wrong_type(0, "a number"))),
    };
    call.take().map(|[left, right]| native_binary(left, operator, right, ty))
}

fn is_positive(divisor: &Typed) -> bool {
    matches!(divisor.constant(), Some(ScalarValue::Float64(Some(value))) if *value > 0.0)
}

fn division<T: ArrowPrimitiveType>(call: Call, operation: Arithmetic, ty: HiveType) -> Result<Typed> {
    let (inputs, output) = (pair::<T>(&ty), Number::<T>::new(ty));
    match operation {
        Arithmetic::Divide => call.vectors(inputs, output, |a, b| (!b.is_zero()).then(|| a.div_wrapping(b))),
        Arithmetic::Remainder => call.vectors(inputs, output, |a, b| (!b.is_zero()).then(|| a.mod_wrapping(b))),
        _ => call.vectors(inputs, output, |a, b| {
            let zero = T::Native::ZERO;
            let rest = (!b.is_zero()).then(|| a.mod_wrapping(b))?;
            Some(rest.add_wrapping(if rest != zero && (rest < zero) != (b < zero) { b } else { zero }))
        }),
    }
}

fn decimals(call: Call, operation: Arithmetic, checked: Checked) -> Result<Typed> {
    let Checked { left, right, result } = checked;
    let number = |digits: Digits| Number::<Decimal128Type>::new(digits.ty());
    let (inputs, output) = ((number(left), number(right)), number(result));
    let cannot_overflow = operation.exact_digits(left, right) == result;
    // Up to 18 digits fit 64 bits, whose product is one instruction.
    let narrow = left.precision.max(right.precision) <= 18 && result.scale <= 18;
    let times = |a: i128, b: i128| i128::from(a as i64) * i128::from(b as i64);
    let unit = |operand: Digits| POWERS_OF_TEN[usize::from(result.scale.saturating_sub(operand.scale))];
    let (left_unit, right_unit) =
        (unit(left), if operation == Arithmetic::Subtract { -unit(right) } else { unit(right) });
    match operation {
        Arithmetic::Add | Arithmetic::Subtract if cannot_overflow && narrow => {
            call.vectors(inputs, output, move |a, b| Some(times(a, left_unit) + times(b, right_unit)))
        }
        Arithmetic::Add | Arithmetic::Subtract if cannot_overflow => call.vectors(inputs, output, move |a, b| {
            Some(a.wrapping_mul(left_unit).wrapping_add(b.wrapping_mul(right_unit)))
        }),
        Arithmetic::Multiply if cannot_overflow && narrow => {
            call.vectors(inputs, output, move |a, b| Some(times(a, b)))
        }
        Arithmetic::Multiply if cannot_overflow => call.vectors(inputs, output, |a, b| Some(a.wrapping_mul(b))),
        Arithmetic::Multiply if result.scale == left.scale + right.scale => {
            call.vectors(inputs, output, move |a, b| {
                // Two 64-bit factors make at most 38 digits.
                if a as i64 as i128 == a && b as i64 as i128 == b { Some(times(a, b)) } else { checked.multiply(a, b) }
            })
        }
        Arithmetic::Multiply => call.vectors(inputs, output, move |a, b| checked.multiply(a, b)),
        Arithmetic::Divide => call.vectors(inputs, output, move |a, b| checked.divide(a, b)),
        _ => call.vectors(inputs, output, move |a, b| checked.aligned(operation, a, b)),
    }
}
