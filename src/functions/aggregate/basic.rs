//! count, sum, avg, min, max and the collectors.

use arrow::datatypes::Decimal128Type;
use arrow::row::{RowConverter, SortField};
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;
use combdb_types::value::parse_double;
use datafusion_functions_aggregate::count::count_udaf;
use datafusion_functions_aggregate::sum::sum_udaf;

use super::collect::Collect;
use super::sum::CheckedSum;
use super::{Aggregation, as_double, extreme};
use crate::call::Call;
use crate::canonical::{canonical_array, is_canonical, row_bytes};
use crate::decimal::Checked;
use crate::kernel::{BIGINT, DOUBLE, Number, Operand, Text, any_null};
use crate::registry::define;
use crate::rules::Digits;
use crate::{Result, Typed};

define! { Aggregate:
    "count", "count(*), count([DISTINCT] a, ...)", "The number of rows, or of those in which no argument is NULL." => count;
    "approx_distinct", "approx_distinct(a)", "The number of distinct values, which here is exact."
        => |call, rows| count(call, Aggregation { distinct: true, ..rows });
    "sum", "sum(x)", "The sum. That of integers wraps, and that of decimals is NULL if it overflows." => |mut call, rows| {
        call.expect_count(1..=1)?;
        if call.ty(0)?.is_text() {
            // Text that is not a number adds nothing, but the sum is no longer NULL.
            let text = call.step("number or zero", call.arguments.clone());
            let parse = |text: &str| parse_double(text.as_bytes()).unwrap_or(0.0);
            call.arguments = vec![text.map(Text, DOUBLE, parse)?];
        }
        sum(call, rows)
    };
    "avg", "avg(x)", "The mean: a DOUBLE, or for decimals a DECIMAL with four more places." => average;
    "min", "min(x)", "The smallest value." => extreme::min;
    "max", "max(x)", "The largest value." => extreme::max;
    "collect_list", "collect_list(x)", "The values that are not NULL, as an array."
        => |call, rows| collect_values(call, rows, rows.distinct);
    "collect_set", "collect_set(x)", "The distinct values that are not NULL, as an array."
        => |call, rows| collect_values(call, rows, true);
}

pub fn count(mut call: Call, rows: Aggregation) -> Result<Typed> {
    if rows.distinct {
        call.expect_count(1..)?;
    }
    match &call.arguments[..] {
        [] => call.arguments.push(Typed::bigint(1)),
        [value] if value.ty == HiveType::Void => call.convert(0, &HiveType::BigInt)?,
        [value] if value.constant().is_some() && !value.is_null() => call.arguments[0] = Typed::bigint(1),
        [value] if value.ty.is_primitive() || !rows.distinct => {}
        _ => call.arguments = vec![row_key(call.step("row key", call.arguments.clone()))?],
    }
    rows.native(count_udaf(), call, HiveType::BigInt)
}

/// Bytes that are equal where all the arguments are, and NULL where any is.
fn row_key(call: Call) -> Result<Typed> {
    let converter = RowConverter::new(call.arguments.iter().map(|it| SortField::new(arrow_type(&it.ty))).collect())?;
    call.kernel(HiveType::Binary, move |operands, rows| {
        let column = |operand: &Operand| canonical_array(&operand.expanded(rows)?);
        let columns = operands.iter().map(column).collect::<Result<Vec<_>>>()?;
        Ok(row_bytes(&converter.convert_columns(&columns)?, any_null(operands, rows).as_ref()))
    })
}

fn sum(mut call: Call, rows: Aggregation) -> Result<Typed> {
    let result = match call.ty(0)? {
        HiveType::Decimal { precision, scale } => {
            let digits = Digits { precision, scale }.sum();
            if digits.precision < precision + 10 {
                call.name = "checked sum".into();
                return rows.combine(call, 1, CheckedSum(digits));
            }
            digits.ty()
        }
        ty if ty.is_integer() => call.convert(0, &HiveType::BigInt).map(|()| HiveType::BigInt)?,
        _ => as_double(&mut call, 0).map(|()| HiveType::Double)?,
    };
    rows.native(sum_udaf(), call, result)
}

/// A sum over a count, so that a query that also asks for the sum computes it once.
pub fn average(mut call: Call, rows: Aggregation) -> Result<Typed> {
    call.expect_count(1..=1)?;
    let ty = call.ty(0)?;
    // The sum of BIGINTs could wrap.
    if Digits::of(&ty).is_none() || ty == HiveType::BigInt {
        as_double(&mut call, 0)?;
    }
    let count = count(call.step("count", call.arguments.clone()), rows)?;
    let mut quotient = call.step("avg", Vec::new());
    quotient.arguments = vec![sum(call, rows)?, count];
    let HiveType::Decimal { precision, scale } = ty else {
        return quotient.vectors((DOUBLE, BIGINT), DOUBLE, |sum, count| (count > 0).then(|| sum / count as f64));
    };
    let digits = Digits { precision, scale };
    let division = Checked { left: digits.sum(), right: Digits::capped(19, 0), result: digits.average() };
    let [sum, mean] = [division.left, division.result].map(|digits| Number::<Decimal128Type>::new(digits.ty()));
    quotient.vectors((sum, BIGINT), mean, move |sum, count| division.divide(sum, count.into()))
}

/// The argument's type. A NULL is converted to STRING.
pub fn value_type(call: &mut Call) -> Result<HiveType> {
    call.expect_count(1..=1)?;
    if call.ty(0)? == HiveType::Void {
        call.convert(0, &HiveType::String)?;
    }
    call.ty(0)
}

pub fn collect_values(mut call: Call, rows: Aggregation, distinct: bool) -> Result<Typed> {
    let (ty, environment) = (value_type(&mut call)?, call.environment);
    call.name = if distinct { "collect_set" } else { "collect_list" }.into();
    let collect = Collect { element: arrow_type(&ty), is_set: distinct };
    let values = Aggregation { distinct: false, ..rows }.accumulate(call, 1, collect, HiveType::array(ty.clone()))?;
    // It keeps values as they came, and so keeps apart those that are equal but not identical.
    if distinct && !is_canonical(&ty) { crate::call("array_distinct", vec![values], environment) } else { Ok(values) }
}
