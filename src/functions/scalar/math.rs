//! Functions of numbers. An argument outside a function's domain gives NULL.

use std::f64::consts::{E, LN_2, PI};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::Float64Array;
use arrow::datatypes::Decimal128Type;
use combdb_types::HiveType;

use crate::call::Call;
use crate::error::bail;
use crate::java_random::JavaRandom;
use crate::kernel::{BIGINT, DOUBLE, INT, Number};
use crate::registry::define;
use crate::{Result, Typed};

define! { Scalar:
    "abs", "abs(x)", "The absolute value." => abs;
    "sign", "sign(x)", "-1, 0 or 1, as x is negative, zero or positive." => |mut call| match call.number(0)? {
        ty @ HiveType::Decimal { .. } => call.vector(Number::<Decimal128Type>::new(ty), INT, |x| Some(x.signum() as i32)),
        _ => total(call, |x| if x == 0.0 { 0.0 } else if x > 0.0 { 1.0 } else { -1.0 }),
    };
    "sqrt", "sqrt(x)", "The square root." => |call| partial(call, |x| x < 0.0, f64::sqrt);
    "cbrt", "cbrt(x)", "The cube root." => |call| total(call, f64::cbrt);
    "exp", "exp(x)", "e to the power of x." => |call| total(call, f64::exp);
    "power" | "pow", "power(x, y)", "x to the power of y."
        => |call| call.vectors((DOUBLE, DOUBLE), DOUBLE, |x, y| Some(positive_nan(x.powf(y))));
    "ln", "ln(x)", "The natural logarithm." => |call| logarithm(call, f64::ln);
    "log", "log([base, ]x)", "The logarithm, natural unless a base above 1 is given." => |call| {
        if call.arguments.len() == 1 {
            return logarithm(call, f64::ln);
        }
        call.vectors((DOUBLE, DOUBLE), DOUBLE, |base, x| if base <= 1.0 || x <= 0.0 { None } else { Some(x.log(base)) })
    };
    "log2", "log2(x)", "The logarithm to base 2." => |call| logarithm(call, |x| x.ln() / LN_2);
    "log10", "log10(x)", "The logarithm to base 10." => |call| logarithm(call, f64::log10);
    "sin", "sin(x)", "The sine of x radians." => |call| total(call, f64::sin);
    "cos", "cos(x)", "The cosine of x radians." => |call| total(call, f64::cos);
    "tan", "tan(x)", "The tangent of x radians." => |call| total(call, f64::tan);
    "asin", "asin(x)", "The arc sine, in radians." => |call| partial(call, |x| x.abs() > 1.0, f64::asin);
    "acos", "acos(x)", "The arc cosine, in radians." => |call| partial(call, |x| x.abs() > 1.0, f64::acos);
    "atan", "atan(x)", "The arc tangent, in radians." => |call| total(call, f64::atan);
    "sinh", "sinh(x)", "The hyperbolic sine." => |call| total(call, f64::sinh);
    "cosh", "cosh(x)", "The hyperbolic cosine." => |call| total(call, f64::cosh);
    "tanh", "tanh(x)", "The hyperbolic tangent." => |call| total(call, f64::tanh);
    "degrees", "degrees(x)", "x radians, in degrees." => |call| total(call, f64::to_degrees);
    "radians", "radians(x)", "x degrees, in radians." => |call| total(call, f64::to_radians);
    "e", "e()", "The base of natural logarithms." => |mut call| call.take().map(|[]| Typed::double(E));
    "pi", "pi()", "The ratio of a circle's circumference to its diameter."
        => |mut call| call.take().map(|[]| Typed::double(PI));
    "factorial", "factorial(n)", "The factorial, for n from 0 to 20."
        => |call| call.map(BIGINT, BIGINT, |n| (0..=20).contains(&n).then(|| (1..=n).product::<i64>()));
    "width_bucket", "width_bucket(x, low, high, n)",
        "Which of n equal buckets from low to high holds x; 0 before them, and n + 1 after."
        => |call| call.map((DOUBLE, DOUBLE, DOUBLE, INT), INT, width_bucket);
    "rand", "rand([seed])", "A random number from 0 up to 1. A constant seed gives Java's sequence." => random;
}

/// Arrow sorts a NaN with its sign set before all numbers; Java's one NaN comes after them.
fn positive_nan(value: f64) -> f64 {
    if value.is_nan() { f64::NAN } else { value }
}

fn total(call: Call, function: fn(f64) -> f64) -> Result<Typed> {
    partial(call, |_| false, function)
}

fn logarithm(call: Call, function: fn(f64) -> f64) -> Result<Typed> {
    partial(call, |x| x <= 0.0, function)
}

fn partial(call: Call, outside: fn(f64) -> bool, function: fn(f64) -> f64) -> Result<Typed> {
    call.vector(DOUBLE, DOUBLE, move |x| (!outside(x)).then(|| positive_nan(function(x))))
}

fn abs(mut call: Call) -> Result<Typed> {
    match call.number(0)? {
        ty @ HiveType::Decimal { .. } => {
            let number = || Number::<Decimal128Type>::new(ty.clone());
            call.vector(number(), number(), |x| Some(x.wrapping_abs()))
        }
        HiveType::BigInt => call.vector(BIGINT, BIGINT, |x| Some(x.wrapping_abs())),
        ty if ty.is_integer() => call.vector(INT, INT, |x| Some(x.wrapping_abs())),
        _ => call.vector(DOUBLE, DOUBLE, |x| Some(x.abs())),
    }
}

fn width_bucket((x, low, high, buckets): (f64, f64, f64, i32)) -> Result<i32> {
    if buckets < 1 || low == high {
        bail!("needs at least one bucket, between two different bounds");
    }
    let count = f64::from(buckets);
    Ok(((count * (x - low) / (high - low)).floor() + 1.0).clamp(0.0, count + 1.0) as i32)
}

fn random(call: Call) -> Result<Typed> {
    call.expect_count(0..=1)?;
    if call.arguments.is_empty() {
        let numbers = |rows| Float64Array::from_iter_values(rand::random_iter().take(rows));
        return Ok(call.volatile(HiveType::Double, move |rows| Arc::new(numbers(rows))));
    }
    let seed = if call.arguments[0].is_null() { 0 } else { call.constant_integer(0)? };
    let sequence = Mutex::new(JavaRandom::new(seed));
    Ok(call.volatile(HiveType::Double, move |rows| {
        let mut sequence = sequence.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::new(Float64Array::from_iter_values((0..rows).map(|_| sequence.next_double())))
    }))
}
