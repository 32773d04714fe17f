//! AND, OR, NOT and the tests for NULL.

use combdb_types::HiveType;
use datafusion_expr::{Expr, Operator};

use super::lazy::{may_fail_on_a_row, short_circuit};
use crate::call::Call;
use crate::kernel::{native, native_binary};
use crate::registry::define;
use crate::{Result, Typed, condition};

define! { Scalar:
    "and", "a AND b", "Whether both hold. NULL if one is NULL and the other is not false."
        => |call| conditions(call, Expr::IsFalse).map(all);
    "or", "a OR b", "Whether either holds. NULL if one is NULL and the other is not true."
        => |call| conditions(call, Expr::IsTrue).map(any);
    "not" | "!", "NOT a", "Whether a is false." => |call| test_condition(call, Expr::Not);
    "isnull", "a IS NULL", "Whether a is NULL." => |call| test(call, Expr::IsNull);
    "isnotnull", "a IS NOT NULL", "Whether a has a value." => |call| test(call, Expr::IsNotNull);
    "istrue", "a IS TRUE", "Whether a is true. Never NULL." => |call| test_condition(call, Expr::IsTrue);
    "isnottrue", "a IS NOT TRUE", "Whether a is false or NULL." => |call| test_condition(call, Expr::IsNotTrue);
    "isfalse", "a IS FALSE", "Whether a is false. Never NULL." => |call| test_condition(call, Expr::IsFalse);
    "isnotfalse", "a IS NOT FALSE", "Whether a is true or NULL." => |call| test_condition(call, Expr::IsNotFalse);
}

fn conditions(call: Call, settles: fn(Box<Expr>) -> Expr) -> Result<Vec<Typed>> {
    call.expect_count(2..)?;
    let conditions = call.arguments.into_iter().map(|argument| condition(argument, call.environment));
    short_circuit(conditions.collect::<Result<_>>()?, settles, may_fail_on_a_row)
}

fn test(mut call: Call, test: fn(Box<Expr>) -> Expr) -> Result<Typed> {
    call.take().map(|[value]| native(test(value.expr.into()), HiveType::Boolean))
}

fn test_condition(mut call: Call, expression: fn(Box<Expr>) -> Expr) -> Result<Typed> {
    call.convert(0, &HiveType::Boolean)?;
    test(call, expression)
}

pub fn all(conditions: Vec<Typed>) -> Typed {
    balanced(conditions, Operator::And)
}

pub fn any(conditions: Vec<Typed>) -> Typed {
    balanced(conditions, Operator::Or)
}

/// A chain of thousands of conditions would overflow the stack of whatever walks it.
fn balanced(mut conditions: Vec<Typed>, operator: Operator) -> Typed {
    if conditions.len() < 2 {
        return conditions.pop().unwrap_or(Typed::boolean(operator == Operator::And));
    }
    let rest = conditions.split_off(conditions.len().div_ceil(2));
    native_binary(balanced(conditions, operator), operator, balanced(rest, operator), HiveType::Boolean)
}
