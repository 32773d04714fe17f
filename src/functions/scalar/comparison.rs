//! Comparisons. A constant is converted to the other side's type where that is exact, so that filters can prune.

use std::sync::Arc;

use arrow::compute::and_kleene;
use arrow::compute::kernels::cmp::{gt_eq, lt_eq};
use arrow::datatypes::Decimal128Type;
use combdb_types::HiveType;
use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, Operator};

use super::lazy::{may_fail_on_a_row, short_circuit};
use super::logic::{all, any};
use super::structure::field;
use crate::call::Call;
use crate::cast::timestamp_as_seconds;
use crate::error::bail;
use crate::kernel::{INT, Number, arguments_of, native, native_binary};
use crate::recipe::{Entry, Origin};
use crate::registry::define;
use crate::rules::{self, Digits};
use crate::{Environment, Result, Typed, canonical, cast, decimal, decimal_literal};

define! { Scalar:
    "=" | "==", "a = b", "Whether a equals b." => |call| operator(call, Operator::Eq);
    "<>" | "!=", "a <> b", "Whether a differs from b." => |call| operator(call, Operator::NotEq);
    "<", "a < b", "Whether a is less than b." => |call| operator(call, Operator::Lt);
    "<=", "a <= b", "Whether a is at most b." => |call| operator(call, Operator::LtEq);
    ">", "a > b", "Whether a is greater than b." => |call| operator(call, Operator::Gt);
    ">=", "a >= b", "Whether a is at least b." => |call| operator(call, Operator::GtEq);
    "<=>", "a <=> b", "Whether a equals b, where NULL equals NULL. Never NULL."
        => |call| operator(call, Operator::IsNotDistinctFrom);
    "between", "a BETWEEN low AND high", "Whether a is at least low and at most high." => between;
    "in", "a IN (b, ...)", "Whether a equals one of the values." => is_in;
}

fn operator(mut call: Call, operator: Operator) -> Result<Typed> {
    let [left, right] = call.take()?;
    compare(left, operator, right, call.environment)
}

fn between(mut call: Call) -> Result<Typed> {
    call.expect_count(3..=3)?;
    if call.arguments[0].expr.is_volatile() {
        // `rand()` must be drawn once for both bounds.
        call.unify_by(0..3, rules::comparison_type)?;
        call.make_canonical()?;
        return call.kernel(HiveType::Boolean, |operands, rows| {
            let [value, low, high] = [0, 1, 2].map(|index| operands[index].expanded(rows));
            let value = value?;
            Ok(Arc::new(and_kleene(&gt_eq(&value, &low?)?, &lt_eq(&value, &high?)?)?))
        });
    }
    call.expect_repeatable(2)?;
    let [value, low, high] = call.take()?;
    let above = compare(value.clone(), Operator::GtEq, low, call.environment)?;
    let below = compare(value, Operator::LtEq, high, call.environment)?;
    short_circuit(vec![above, below], Expr::IsFalse, may_fail_on_a_row).map(all)
}

pub fn compare(left: Typed, operator: Operator, right: Typed, environment: &Environment) -> Result<Typed> {
    let (left, right) = narrow_constant(left, right, environment);
    if let Some((left_digits, right_digits)) = beyond_common_decimal(&left.ty, &right.ty) {
        let inputs =
            (Number::<Decimal128Type>::new(left_digits.ty()), Number::<Decimal128Type>::new(right_digits.ty()));
        let both_null = (operator == Operator::IsNotDistinctFrom)
            .then(|| all([&left, &right].map(|side| native(side.expr.clone().is_null(), HiveType::Boolean)).into()));
        let origin = Origin::new(Entry::named("<"), [&left, &right]);
        let order = Call::new(origin, "compare decimals", vec![left, right], environment).vectors(
            inputs,
            INT,
            move |a, b| Some(decimal::compare(a, left_digits.scale, b, right_digits.scale) as i32),
        )?;
        let result = native_binary(order, operator, Typed::int(0), HiveType::Boolean);
        return Ok(any(std::iter::once(result).chain(both_null).collect()));
    }
    if operator == Operator::Eq && (is_row(&left) || is_row(&right)) {
        return rows_equal(left, right, environment);
    }
    let mut sides = in_common_type(left, right, environment)?;
    if operator != Operator::Eq || !(equals_only_itself(&sides.0) || equals_only_itself(&sides.1)) {
        sides = both_canonical(sides, environment)?;
    }
    let (left, right) = sides;
    Ok(native_binary(left, operator, right, HiveType::Boolean))
}

/// Converts both sides to the one type in which `=` compares them, so that they can be the keys of a join.
pub fn comparable(left: Typed, right: Typed, environment: &Environment) -> Result<(Typed, Typed)> {
    let (left, right) = narrow_constant(left, right, environment);
    both_canonical(in_common_type(left, right, environment)?, environment)
}

fn both_canonical((left, right): (Typed, Typed), environment: &Environment) -> Result<(Typed, Typed)> {
    Ok((canonical(left, environment)?, canonical(right, environment)?))
}

/// Whether this is a float constant that no other bits equal. A column is then tested for it as it is, which lets the
/// test choose buckets.
fn equals_only_itself(value: &Typed) -> bool {
    match value.constant() {
        Some(&ScalarValue::Float32(Some(number))) => number != 0.0 && !number.is_nan(),
        Some(&ScalarValue::Float64(Some(number))) => number != 0.0 && !number.is_nan(),
        _ => false,
    }
}

fn in_common_type(mut left: Typed, mut right: Typed, environment: &Environment) -> Result<(Typed, Typed)> {
    let ty = match (beyond_common_decimal(&left.ty, &right.ty), rules::comparison_type(&left.ty, &right.ty)) {
        // A value that overflows at the finer scale equals nothing on the other side.
        (Some((left, right)), _) => HiveType::decimal(HiveType::MAX_PRECISION, left.scale.max(right.scale)),
        (_, Some(HiveType::Void)) => HiveType::Boolean,
        (_, Some(ty)) => ty,
        (_, None) => bail!("cannot compare {} with {}", left.ty, right.ty),
    };
    if ty == HiveType::Double {
        [&mut left, &mut right].into_iter().for_each(timestamp_as_seconds);
    }
    Ok((cast(left, &ty, environment)?, cast(right, &ty, environment)?))
}

/// The digits of two exact numbers that no one DECIMAL holds.
fn beyond_common_decimal(left: &HiveType, right: &HiveType) -> Option<(Digits, Digits)> {
    let (left, right) = (Digits::of(left)?, Digits::of(right)?);
    (left.whole().max(right.whole()) + left.scale.max(right.scale) > HiveType::MAX_PRECISION).then_some((left, right))
}

fn narrow_constant(left: Typed, right: Typed, environment: &Environment) -> (Typed, Typed) {
    match (narrowed(&left, &right, environment), narrowed(&right, &left, environment)) {
        (Some(left), _) => (left, right),
        (_, Some(right)) => (left, right),
        _ => (left, right),
    }
}

/// `constant` in the type of `other`, if that changes no comparison.
fn narrowed(constant: &Typed, other: &Typed, environment: &Environment) -> Option<Typed> {
    if constant.constant().is_none() || other.constant().is_some() || constant.ty == other.ty {
        return None;
    }
    let convert = |value: &Typed, to| cast(value.clone(), to, environment).ok().filter(|value| !value.is_null());
    let is_number = constant.ty.is_numeric() || constant.ty.is_text();
    let exact = match &other.ty {
        HiveType::Char(_) if constant.ty.is_text() => {
            let text = Typed::string(constant.constant_text()?.trim_end_matches(' '));
            return Some(Typed::new(text.expr, other.ty.clone()));
        }
        // Hive reads the constant as a FLOAT, so that `f = 0.1e0` finds the value that was stored.
        HiveType::Float if is_number && matches!(other.expr, Expr::Column(_)) => return convert(constant, &other.ty),
        HiveType::Date if constant.ty == HiveType::Timestamp => constant.clone(),
        ty if Digits::of(ty).is_none() || !is_number => return None,
        _ if Digits::of(&constant.ty).is_some() => constant.clone(),
        _ => decimal_literal(convert(constant, &HiveType::String)?.constant_text()?).ok()?,
    };
    convert(&exact, &other.ty).filter(|narrow| convert(narrow, &exact.ty).as_ref() == Some(&exact))
}

/// Whether this is `(a, b)`, whose parts are compared one by one, so that a NULL in one makes the answer unknown.
fn is_row(value: &Typed) -> bool {
    arguments_of(&value.expr, &["struct"]).is_some()
}

fn rows_equal(left: Typed, right: Typed, environment: &Environment) -> Result<Typed> {
    match (&left.ty, &right.ty) {
        (HiveType::Void, _) | (_, HiveType::Void) => Typed::null(&HiveType::Boolean),
        (HiveType::Struct(left_fields), HiveType::Struct(right_fields)) if left_fields.len() == right_fields.len() => {
            let parts = left_fields.iter().zip(right_fields).map(|(left_field, right_field)| {
                let (left, right) = (field(left.clone(), &left_field.name)?, field(right.clone(), &right_field.name)?);
                compare(left, Operator::Eq, right, environment)
            });
            parts.collect::<Result<_>>().map(all)
        }
        (left, right) => bail!("cannot compare {left} with {right}"),
    }
}

fn is_in(call: Call) -> Result<Typed> {
    call.expect_count(2..)?;
    call.expect_repeatable(call.arguments.len() - 1)?;
    let mut candidates = call.arguments.into_iter();
    let Some(value) = candidates.next() else { return Ok(Typed::boolean(false)) };
    // One list for each form that the value is compared in.
    let mut lists: Vec<(Expr, Vec<Expr>)> = vec![];
    let mut tests = vec![];
    for candidate in candidates {
        let (left, right) = narrow_constant(value.clone(), candidate, call.environment);
        if right.constant().is_none() || !left.ty.is_primitive() || beyond_common_decimal(&left.ty, &right.ty).is_some()
        {
            tests.push(compare(left, Operator::Eq, right, call.environment)?);
            continue;
        }
        let (mut left, mut right) = in_common_type(left, right, call.environment)?;
        if !equals_only_itself(&right) {
            (left, right) = both_canonical((left, right), call.environment)?;
        }
        match lists.iter_mut().find(|(known, _)| *known == left.expr) {
            Some((_, list)) => list.push(right.expr),
            None => lists.push((left.expr, vec![right.expr])),
        }
    }
    let lists = lists.into_iter().map(|(value, list)| native(value.in_list(list, false), HiveType::Boolean));
    short_circuit(lists.chain(tests).collect(), Expr::IsTrue, may_fail_on_a_row).map(any)
}
