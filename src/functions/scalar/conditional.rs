//! Functions that choose among their arguments.

use std::cmp::Ordering;
use std::mem::discriminant;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::compute::interleave;
use arrow::datatypes::DataType;
use combdb_types::HiveType;
use datafusion_expr::{Case, Expr, Operator};

use super::collection::adopt_empty;
use super::comparison::{comparable, compare};
use super::lazy::{can_fail, short_circuit};
use crate::call::Call;
use crate::canonical::comparator;
use crate::error::bail;
use crate::kernel::native;
use crate::registry::define;
use crate::{Result, Typed, rules};

define! { Scalar:
    "when", "CASE WHEN test THEN a ... [ELSE b] END", "The value after the first test that holds." => when;
    "case", "CASE x WHEN y THEN a ... [ELSE b] END", "The value after the first y that equals x." => case;
    "if", "if(test, a, b)", "a if the test holds; b if it is false or NULL."
        => |call| call.expect_count(3..=3).and_then(|()| when(call));
    "coalesce" | "nvl", "coalesce(a, ...)", "The first argument that is not NULL." => coalesce;
    "nullif", "nullif(a, b)", "NULL if a equals b, else a." => |mut call| {
        call.expect_repeatable(2)?;
        let [value, other] = call.take()?;
        let equal = compare(value.clone(), Operator::Eq, other, call.environment)?;
        call.arguments = vec![equal, Typed::null(&value.ty)?, value];
        when(call)
    };
    "greatest", "greatest(a, b, ...)", "The largest argument, or NULL if any is NULL." => |call| extreme(call, Ordering::Less);
    "least", "least(a, b, ...)", "The smallest argument, or NULL if any is NULL." => |call| extreme(call, Ordering::Greater);
    "field", "field(x, a, ...)", "The position, from 1, of the first value of x's type that equals x; else 0." => position;
    "grouping", "grouping(key, ...)", "A bit for each GROUP BY key, the last lowest, set if the row's grouping set lacks it."
        => |_| bail!("needs a GROUP BY");
    "assert_true", "assert_true(test)", "NULL if the test holds. Otherwise the statement fails." => |mut call| {
        call.expect_count(1..=1)?;
        call.convert(0, &HiveType::Boolean)?;
        call.unary(HiveType::Void, |tests| {
            if tests.as_boolean().true_count() < tests.len() {
                bail!("assertion failed");
            }
            Ok(new_null_array(&DataType::Null, tests.len()))
        })
    };
}

pub fn when(mut call: Call) -> Result<Typed> {
    call.expect_count(2..)?;
    (0..call.arguments.len() - 1).step_by(2).try_for_each(|index| call.convert(index, &HiveType::Boolean))?;
    choose(None, call)
}

/// Where Hive finds no common type, an empty array or map may still take that of the others.
fn unify_choices(call: &mut Call, indexes: impl Iterator<Item = usize> + Clone) -> Result<HiveType> {
    call.unify(indexes.clone()).or_else(|_| {
        adopt_empty(call, indexes.clone())?;
        call.unify(indexes)
    })
}

/// The arguments are tests and values by turns, and perhaps a last value.
fn choose(subject: Option<Expr>, mut call: Call) -> Result<Typed> {
    let count = call.arguments.len();
    let ty = unify_choices(&mut call, (0..count).filter(|index| index % 2 == 1 || *index == count - 1))?;
    // DataFusion tries out the tests of a CASE without a subject, and from one draw could infer that it is never NULL.
    let is_drawn = call.arguments.iter().any(|part| part.expr.is_volatile());
    let subject = subject.or_else(|| is_drawn.then(|| Typed::boolean(true).expr));
    let mut parts = call.arguments.into_iter().map(|argument| Box::new(argument.expr));
    let branches = (0..count / 2).filter_map(|_| parts.next().zip(parts.next())).collect();
    Ok(native(Expr::Case(Case::new(subject.map(Box::new), branches, parts.next())), ty))
}

fn case(mut call: Call) -> Result<Typed> {
    call.expect_count(3..)?;
    call.expect_repeatable(call.arguments.len() / 2)?;
    let subject = call.arguments.remove(0);
    let candidates = (0..call.arguments.len() - 1).step_by(2);
    let pair = |index: usize| comparable(subject.clone(), call.arguments[index].clone(), call.environment);
    let pairs = candidates.clone().map(pair).collect::<Result<Vec<_>>>()?;
    // DataFusion evaluates the subject once, and looks constants up, if all are compared in one type.
    if subject.ty.is_primitive() && pairs.iter().all(|(left, _)| *left == pairs[0].0) {
        let subject = pairs[0].0.expr.clone();
        candidates.zip(pairs).for_each(|(index, (_, candidate))| call.arguments[index] = candidate);
        return choose(Some(subject), call);
    }
    for index in candidates {
        call.arguments[index] =
            compare(subject.clone(), Operator::Eq, call.arguments[index].clone(), call.environment)?;
    }
    choose(None, call)
}

fn position(mut call: Call) -> Result<Typed> {
    call.expect_count(2..)?;
    let kind = discriminant(&call.arguments[0].ty);
    for (value, position) in call.arguments.split_off(1).into_iter().zip(1..) {
        let value = if discriminant(&value.ty) == kind { value } else { Typed::null(&HiveType::Void)? };
        call.arguments.extend([value, Typed::int(position)]);
    }
    call.arguments.push(Typed::int(0));
    case(call)
}

pub fn coalesce(mut call: Call) -> Result<Typed> {
    call.expect_count(1..)?;
    let count = call.arguments.len();
    let ty = unify_choices(&mut call, 0..count)?;
    call.arguments = short_circuit(call.arguments, Expr::IsNotNull, can_fail)?;
    call.kernel(ty, |operands, rows| {
        let mut result = operands[0].expanded(rows)?;
        for operand in &operands[1..] {
            let Some(nulls) = result.nulls().filter(|nulls| nulls.null_count() > 0) else { break };
            result = combdb_kernels::choose(nulls.inner(), &result, &operand.array)?;
        }
        Ok(result)
    })
}

/// `loses` is how a value compares with a better one.
fn extreme(mut call: Call, loses: Ordering) -> Result<Typed> {
    call.expect_count(2..)?;
    let ty = call.unify_by(0..call.arguments.len(), rules::comparison_type)?;
    call.kernel(ty, move |operands, rows| -> Result<ArrayRef> {
        let mut best = operands[0].expanded(rows)?;
        for operand in &operands[1..] {
            let order = comparator(&best, &operand.array)?;
            let (best_nulls, nulls) = (best.logical_nulls(), operand.nulls(rows));
            let is_null = |nulls: &Option<NullBuffer>, row| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
            let wins =
                |row| is_null(&nulls, row) || (!is_null(&best_nulls, row) && order(row, operand.index(row)) == loses);
            let pick = |row| if wins(row) { (1, operand.index(row)) } else { (0, row) };
            best = interleave(&[&best, &operand.array], &(0..rows).map(pick).collect::<Vec<_>>())?;
        }
        Ok(best)
    })
}
