//! AND, OR, NOT and the tests for NULL.

use combdb_hiveql::HiveType;
use datafusion_common::tree_node::TreeNode;
use datafusion_expr::{Case, Expr, Operator};

use crate::call::Call;
use crate::kernel::{arguments_of, native, native_binary};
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
    short_circuit(conditions.collect::<Result<_>>()?, settles)
}

/// Keeps each operand that can fail from the rows that an earlier one `settles`, as in `b = 0 OR a DIV b > 1`. The
/// others are cheaper to evaluate for all rows.
pub fn short_circuit(mut operands: Vec<Typed>, settles: fn(Box<Expr>) -> Expr) -> Result<Vec<Typed>> {
    for index in (1..operands.len()).rev() {
        let (earlier, [Typed { expr, ty }, ..]) = operands.split_at_mut(index) else { continue };
        if !can_fail(expr) {
            continue;
        }
        // Copies multiply when they nest, and a copy of `rand()` is another draw.
        let guards = earlier.iter().filter(|guard| !guard.expr.is_volatile() && is_small(&guard.expr));
        let null = Box::new(Typed::null(ty)?.expr);
        let branches: Vec<_> = guards.map(|guard| (settles(guard.expr.clone().into()).into(), null.clone())).collect();
        if !branches.is_empty() {
            *expr = Expr::Case(Case::new(Some(lazy_subject().into()), branches, Some(std::mem::take(expr).into())));
        }
    }
    Ok(operands)
}

/// DataFusion turns a boolean CASE into AND and OR, which evaluate every branch, unless the CASE has a subject.
pub fn lazy_subject() -> Expr {
    Typed::boolean(true).expr
}

pub fn can_fail(expr: &Expr) -> bool {
    let fails = |part: &Expr| match arguments_of(part, &["div"]) {
        Some([_, divisor]) => divisor.as_literal().is_none(),
        _ => arguments_of(part, &["assert_true"]).is_some(),
    };
    matches!(expr.exists(|part| Ok(fails(part))), Ok(true))
}

fn is_small(expr: &Expr) -> bool {
    const MOST_NODES: usize = 200;
    let mut nodes = 0;
    let is_large = expr.exists(|_| {
        nodes += 1;
        Ok(nodes > MOST_NODES)
    });
    matches!(is_large, Ok(false))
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
