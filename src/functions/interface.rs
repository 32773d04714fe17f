use arrow::array::{ArrayRef, Int32Array};
use combdb_hiveql::HiveType;
use datafusion_expr::expr::Sort;
use datafusion_expr::{Expr, WindowFrame};

use crate::error::bail;
use crate::{Environment, Result, Typed};

/// Binds a scalar function or an operator.
///
/// | syntax | name | arguments |
/// |---|---|---|
/// | `a + b` | `+ - * / % div & \| ^ \|\| = == != <> < <= > >= <=>` | `a, b` |
/// | `-a`, `+a`, `~a`, `NOT a` | `-`, `+`, `~`, `not` | `a` |
/// | `a AND b AND c` | `and`, `or` | two or more |
/// | `a IS [NOT] NULL`, `TRUE`, `FALSE` | `isnull isnotnull istrue isnottrue isfalse isnotfalse` | `a` |
/// | `a IN (b, c)` | `in` | `a, b, c`; a row `(a, b)` is a call of `struct` |
/// | `a BETWEEN b AND c` | `between` | `a, b, c` |
/// | `a LIKE b`, `a RLIKE b` | `like`, `rlike` | `a, b` |
/// | `a LIKE ANY (b, c)` | `likeany`, `likeall` | `a, b, c` |
/// | `CASE a WHEN b THEN c ELSE d END` | `case` | `a, b, c[, ...][, d]` |
/// | `CASE WHEN a THEN b ELSE c END` | `when` | `a, b[, ...][, c]` |
/// | `a[b]` | `index` | `a, b` |
/// | `INTERVAL a DAY TO SECOND` | `internal_interval` | the unit as a string (`day`, `year to month`, ...), `a` |
/// | `EXTRACT(day FROM a)`, `FLOOR(a TO day)` | `day`, `floor_day` | `a` |
///
/// A negated form (`NOT IN`, `IS DISTINCT FROM`) is `not` of the plain one.
pub fn call(name: &str, _arguments: Vec<Typed>, _environment: &Environment) -> Result<Typed> {
    bail!("Invalid function {name}")
}

/// Converts as CAST and INSERT do. A value that does not convert becomes NULL. Nested types convert part by part.
pub fn cast(value: Typed, to: &HiveType, _environment: &Environment) -> Result<Typed> {
    bail!("cannot cast {} to {to}", value.ty)
}

/// `value.name`, of a struct or an array of structs.
pub fn field(value: Typed, name: &str) -> Result<Typed> {
    bail!("{} has no field {name}", value.ty)
}

/// A literal such as `10Y`, `1e3` or `DATE '2020-01-02'`, from its text without suffix. Bad text is an error.
pub fn literal(text: &str, ty: &HiveType, _environment: &Environment) -> Result<Typed> {
    bail!("'{text}' is not a valid {ty}")
}

/// A literal such as `1.50` or `2BD`, from its text without suffix, in the smallest DECIMAL that holds it.
pub fn decimal_literal(text: &str) -> Result<Typed> {
    bail!("'{text}' is not a valid decimal")
}

/// Converts both sides to the one type in which `=` compares them, so that they can be the keys of a join.
pub fn comparable(left: Typed, right: Typed, _environment: &Environment) -> Result<(Typed, Typed)> {
    bail!("cannot compare {} with {}", left.ty, right.ty)
}

/// Converts the condition of WHERE, HAVING or ON to BOOLEAN.
pub fn condition(value: Typed, environment: &Environment) -> Result<Typed> {
    cast(value, &HiveType::Boolean, environment)
}

/// Binds an aggregate. `count(*)` has no arguments.
///
/// The result is an expression over one or more `Expr::AggregateFunction`, which the caller moves into its
/// aggregation. Outside of those it refers to no column.
pub fn aggregate(name: &str, _arguments: Vec<Typed>, _distinct: bool, _environment: &Environment) -> Result<Typed> {
    bail!("Invalid function {name}")
}

/// What surrounds the arguments of a window function.
#[derive(Clone, Debug)]
pub struct Over {
    pub distinct: bool,
    pub ignore_nulls: bool,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<Sort>,
    /// Used as it is: the offsets of a RANGE frame already have the type of the sort key.
    pub frame: WindowFrame,
}

/// Binds a window function, or an aggregate with OVER.
///
/// The result is an expression over one or more `Expr::WindowFunction`, and perhaps over the arguments.
pub fn window(name: &str, _arguments: Vec<Typed>, _over: &Over, _environment: &Environment) -> Result<Typed> {
    bail!("Invalid function {name}")
}

/// Binds a table function, as an `ARRAY<STRUCT<...>>` with one element for each row that it yields.
///
/// The fields have Hive's default column names. A NULL or empty array is no rows; a NULL element is a row of NULLs.
pub fn table_function(name: &str, _arguments: Vec<Typed>, _environment: &Environment) -> Result<Typed> {
    bail!("Invalid function {name}")
}

/// A table's `bucketing_version`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BucketingVersion {
    /// Java's hash codes.
    V1,
    /// Murmur3.
    V2,
}

/// The bucket of each row, from 0, as an INT.
pub fn bucket(_keys: Vec<Typed>, buckets: u32, _version: BucketingVersion, _environment: &Environment) -> Result<Typed> {
    bail!("cannot hash into {buckets} buckets")
}

/// [`bucket`], on arrays.
pub fn bucket_numbers(_keys: &[(ArrayRef, HiveType)], buckets: u32, _version: BucketingVersion) -> Result<Int32Array> {
    bail!("cannot hash into {buckets} buckets")
}
