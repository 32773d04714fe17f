//! Aggregates that other engines have and Hive lacks.

use combdb_types::HiveType;

use super::basic::{collect_values, count, value_type};
use super::{Aggregation, distribution, edge, extreme};
use crate::call::Call;
use crate::registry::define;
use crate::{Environment, Result, Typed, cast};

define! { Aggregate:
    "any_value", "any_value(x)", "One of the values that are not NULL." => |mut call, rows| {
        if !value_type(&mut call)?.has_map() {
            return extreme::min(call, rows);
        }
        call.arguments.push(call.arguments[0].clone());
        extreme::by(call, rows, false)
    };
    "count_if", "count_if(test)", "The number of rows in which the test holds." => |mut call, rows| {
        let [test] = call.take()?;
        call.arguments = vec![crate::call("when", vec![test, Typed::boolean(true)], call.environment)?];
        count(call, rows)
    };
    "bool_and" | "every", "bool_and(test)", "Whether the test holds in every row in which it is not NULL."
        => |call, rows| extreme::min(of_tests(call)?, rows);
    "bool_or", "bool_or(test)", "Whether the test holds in any row in which it is not NULL."
        => |call, rows| extreme::max(of_tests(call)?, rows);
    "first", "first(x[, skip_nulls]), first(x) IGNORE NULLS",
        "x from the first row, even if it is NULL. Unless a subquery or a window sorts the rows, any row may be the first."
        => |call, rows| edge::bind(call, rows, false);
    "last", "last(x[, skip_nulls]), last(x) IGNORE NULLS", "As first, from the last row." => |call, rows| edge::bind(call, rows, true);
    "max_by", "max_by(x, key)", "x from a row with the largest key, even if x is NULL there. Rows whose key is NULL are skipped."
        => |call, rows| by_key(call, rows, true);
    "min_by", "min_by(x, key)", "x from a row with the smallest key, even if x is NULL there. Rows whose key is NULL are skipped."
        => |call, rows| by_key(call, rows, false);
    "median", "median(x)", "The middle value, or the mean of the two in the middle, as a DOUBLE." => |mut call, rows| {
        call.expect_count(1..=1)?;
        call.number(0)?;
        distribution::exact(call.or_default(1, Typed::double(0.5)), rows, true)
    };
    "string_agg", "string_agg([DISTINCT] text[, separator] [ORDER BY key, ...])",
        "The values that are not NULL, joined by a constant separator or a comma. NULL if there are none." => |mut call, rows| {
        let (environment, (text, separator)) = (call.environment, text_and_separator(&mut call)?);
        call.arguments = vec![text];
        joined(collect_values(call, rows, rows.distinct)?, separator, environment)
    };
}

fn of_tests(mut call: Call) -> Result<Call> {
    if !matches!(call.ty(0)?, HiveType::Boolean | HiveType::Void) {
        return Err(call.wrong_type(0, "a boolean"));
    }
    call.convert(0, &HiveType::Boolean).map(|()| call)
}

fn by_key(call: Call, rows: Aggregation, is_max: bool) -> Result<Typed> {
    call.expect_count(2..=2)?;
    if call.ty(1)?.has_map() {
        return Err(call.wrong_type(1, "of a type that has an order"));
    }
    extreme::by(call, rows, is_max)
}

/// Binds `string_agg` over an array that `collect` makes of its values.
pub fn string_agg_of(
    arguments: Vec<Typed>,
    environment: &Environment,
    collect: impl FnOnce(&Typed) -> Result<Typed>,
) -> Result<Typed> {
    Call::bind(crate::registry::find("string_agg")?, None, arguments, environment, |mut call| {
        let (text, separator) = text_and_separator(&mut call)?;
        joined(collect(&text)?, separator, environment)
    })
}

fn text_and_separator(call: &mut Call) -> Result<(Typed, Typed)> {
    call.expect_count(1..=2)?;
    let separator = Typed::string(if call.arguments.len() == 2 { call.constant_text(1)? } else { "," });
    Ok((cast(call.arguments.remove(0), &HiveType::String, call.environment)?, separator))
}

fn joined(texts: Typed, separator: Typed, environment: &Environment) -> Result<Typed> {
    let call = |name, arguments| crate::call(name, arguments, environment);
    let has_any = call(">", vec![call("size", vec![texts.clone()])?, Typed::int(0)])?;
    call("when", vec![has_any, call("concat_ws", vec![separator, texts])?])
}
