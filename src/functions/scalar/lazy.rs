//! A branch that is not taken raises no error.
//!
//! DataFusion computes the operands of a function, an AND or an OR for whole batches, which is the cheapest way. Only
//! CASE keeps rows from its branches, so an operand that can fail is put in one. The optimiser moves nothing out of it.

use combdb_types::HiveType;
use datafusion_common::ScalarValue;
use datafusion_common::tree_node::TreeNode;
use datafusion_expr::{Case, Expr, lit};

use crate::call::Call;
use crate::kernel::lambdas_of;
use crate::{Recipe, Result, Typed};

/// The functions that fail on some values of their first argument.
const FAIL_BY_VALUE: &[&str] = &[
    "assert_true",
    "create_union",
    "internal_interval",
    "json_read",
    "map_concat",
    "map_from_arrays",
    "map_from_entries",
    "sequence",
    "space",
    "strict from_json",
    "transform_keys",
];

/// So do those that read XML or run Java's code.
const FAILING_PREFIXES: &[&str] = &["java ", "reflect2", "xpath"];

/// The functions that fail on a bad pattern, size or divisor, which follows their first argument.
const FAIL_BY_PARAMETER: &[&str] = &[
    "array_insert",
    "array_repeat",
    "cast_format",
    "decode",
    "div",
    "element_at",
    "encode",
    "format time",
    "format_number",
    "from_unixtime",
    "lpad",
    "make_timestamp",
    "regexp_extract",
    "regexp_replace",
    "repeat",
    "rlike",
    "rpad",
    "slice",
    "split",
    "str_to_map",
    "to_timestamp",
    "to_timestamp_ntz",
    "unix_timestamp",
    "width_bucket",
];

/// Whether computing `expr` can raise an error.
pub fn can_fail(expr: &Expr) -> bool {
    has_call(expr, |name, arguments| match name {
        "div" => fails_on_a_row(name, arguments),
        _ => name == "printf" || FAIL_BY_PARAMETER.contains(&name) || fails_on_a_row(name, arguments),
    })
}

/// As [`can_fail`], but trusts constant patterns and sizes. A condition in a CASE neither prunes nor gives a join its
/// key, which `lpad(month, 2, '0') = part` must.
pub fn may_fail_on_a_row(expr: &Expr) -> bool {
    has_call(expr, fails_on_a_row)
}

fn fails_on_a_row(name: &str, arguments: &[Expr]) -> bool {
    let varies = |argument: &Expr| argument.as_literal().is_none();
    match (name, arguments) {
        ("div", [_, Expr::Literal(divisor, _)]) => *divisor == ScalarValue::Int64(Some(0)),
        ("printf", [format, ..]) if varies(format) => true,
        (_, [_, parameters @ ..]) if FAIL_BY_PARAMETER.contains(&name) && parameters.iter().any(varies) => true,
        // A call of constants would be a constant itself, had it not failed.
        _ => {
            FAIL_BY_VALUE.contains(&name)
                || FAILING_PREFIXES.iter().any(|it| name.starts_with(it))
                || !arguments.iter().any(varies)
        }
    }
}

fn has_call(expr: &Expr, test: fn(&str, &[Expr]) -> bool) -> bool {
    let passes = |part: &Expr| match part {
        // A lambda that compares fails by giving NULL.
        Expr::ScalarFunction(call) if call.name() == "array_sort" && !lambdas_of(call).is_empty() => true,
        Expr::ScalarFunction(call) if !lambdas_of(call).is_empty() => {
            lambdas_of(call).iter().any(|body| has_call(body, test)) || test(call.name(), &call.args)
        }
        // Nothing is known of a function that a program has registered.
        Expr::ScalarFunction(call) if part.is_volatile_node() => Recipe::of_scalar(&call.func).is_none(),
        Expr::ScalarFunction(call) => test(call.name(), &call.args),
        _ => false,
    };
    matches!(expr.exists(|part| Ok(passes(part))), Ok(true))
}

/// Keeps each operand that `fails` from the rows that an earlier one `settles`, as in `b = 0 OR a DIV b > 1`.
pub fn short_circuit(
    mut operands: Vec<Typed>,
    settles: fn(Box<Expr>) -> Expr,
    fails: fn(&Expr) -> bool,
) -> Result<Vec<Typed>> {
    for index in (1..operands.len()).rev() {
        let (earlier, [Typed { expr, ty }, ..]) = operands.split_at_mut(index) else { continue };
        if !fails(expr) {
            continue;
        }
        let guards = earlier.iter().filter(|guard| can_be_copied(&guard.expr));
        let null = Box::new(Typed::null(ty)?.expr);
        let branches: Vec<_> = guards.map(|guard| (settles(guard.expr.clone().into()).into(), null.clone())).collect();
        if !branches.is_empty() {
            *expr = Expr::Case(Case::new(None, branches, Some(std::mem::take(expr).into())));
        }
    }
    Ok(operands)
}

/// Keeps each later argument that can fail from the rows in which the first is not its position.
pub fn only_chosen(mut call: Call) -> Result<Call> {
    call.convert(0, &HiveType::Int)?;
    let choice = call.arguments[0].expr.clone();
    for (position, Typed { expr, .. }) in (0_i32..).zip(&mut call.arguments).skip(1) {
        if can_fail(expr) && can_be_copied(&choice) {
            let branch = (lit(position).into(), std::mem::take(expr).into());
            *expr = Expr::Case(Case::new(Some(choice.clone().into()), vec![branch], None));
        }
    }
    Ok(call)
}

/// Copies multiply when they nest, and a copy of `rand()` is another draw.
fn can_be_copied(expr: &Expr) -> bool {
    const MOST_NODES: usize = 2_000;
    let mut nodes = 0;
    let is_unfit = expr.exists(|part| {
        nodes += 1;
        Ok(nodes > MOST_NODES || part.is_volatile_node())
    });
    matches!(is_unfit, Ok(false))
}
