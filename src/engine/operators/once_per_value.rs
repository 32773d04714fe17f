//! Computes a function of one column, or of two of strings, once for each distinct value, for as long as that is seen to be faster.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use combdb_kernels::{Numbering, Pile, take_batch};
use combdb_threads::lock;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::expressions::{Column, LikeExpr};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use itertools::Itertools;

use super::Expression;
use super::eager_case::with_eager_cases;

/// A batch of fewer rows tells nothing by its time.
const LEAST_ROWS: usize = 1024;
/// No row is looked up faster than this, in nanoseconds.
const LEAST_COST: f64 = 3.0;
const MOST_BYTES: usize = 12 << 20;

/// The columns that an expression reads. `None` if they are too many, or if it differs from row to row.
type Reads = Option<Vec<usize>>;

/// The expression for one partition, with the parts that call a function on few columns remembered.
pub(super) fn remembering(expression: &Expression, schema: &Schema) -> Result<Expression> {
    let (reads, calls, rewritten) = wrap_parts(expression, schema)?;
    with_eager_cases(if calls { wrapped(rewritten, reads, schema)? } else { rewritten }, schema)
}

/// Wraps each part that reads fewer columns than its parent. Also tells whether the expression calls a function.
#[recursive::recursive]
fn wrap_parts(expression: &Expression, schema: &Schema) -> Result<(Reads, bool, Expression)> {
    if let Some(column) = expression.downcast_ref::<Column>() {
        let is_flat = !schema.field(column.index()).data_type().is_nested();
        return Ok((is_flat.then(|| vec![column.index()]), false, expression.clone()));
    }
    let parts = expression.children().into_iter().map(|part| wrap_parts(part, schema)).collect::<Result<Vec<_>>>()?;
    let all = parts
        .iter()
        .map(|(reads, ..)| reads.clone())
        .collect::<Option<Vec<_>>>()
        .filter(|_| !expression.is_volatile_node() && !is_java(expression));
    let is_text = |column: &usize| *schema.field(*column).data_type() == DataType::Utf8View;
    let reads = all.map(|all| Vec::from_iter(all.into_iter().flatten().sorted().dedup()));
    let reads = reads.filter(|columns| columns.len() < 2 || (columns.len() == 2 && columns.iter().all(is_text)));
    let calls = expression.is::<ScalarFunctionExpr>() || expression.is::<LikeExpr>();
    if !parts.iter().any(|(_, calls, _)| *calls) {
        return Ok((reads, calls, expression.clone()));
    }
    let part = |(own, calls, part)| if calls && own != reads { wrapped(part, own, schema) } else { Ok(part) };
    let parts = parts.into_iter().map(part).collect::<Result<_>>()?;
    Ok((reads, true, expression.clone().with_new_children(parts)?))
}

/// Many a Java function counts its rows without saying so.
fn is_java(expression: &Expression) -> bool {
    expression.downcast_ref::<ScalarFunctionExpr>().is_some_and(|call| combdb_functions::is_java(call.fun()))
}

fn wrapped(expression: Expression, reads: Reads, schema: &Schema) -> Result<Expression> {
    let Some(reads) = reads.filter(|columns| !columns.is_empty()) else { return Ok(expression) };
    let result = expression.return_field(schema)?;
    if result.data_type().is_nested() {
        return Ok(expression);
    }
    let renumbered = |part: Expression| {
        let place = part.downcast_ref::<Column>().and_then(|column| reads.binary_search(&column.index()).ok());
        Ok(place.map_or(Transformed::no(part), |place| Transformed::yes(Arc::new(Column::new("value", place)))))
    };
    let alone =
        Arc::new(Schema::new(Vec::from_iter(reads.iter().map(|at| schema.field(*at).clone().with_nullable(true)))));
    let function = with_eager_cases(expression.transform_up(renumbered).data()?, &alone)?;
    let columns = reads.iter().map(|at| Arc::new(Column::new(schema.field(*at).name(), *at)) as Expression).collect();
    Ok(Arc::new(OncePerValue { columns, function, alone, result, way: Arc::default() }))
}

#[derive(Clone)]
struct OncePerValue {
    columns: Vec<Expression>,
    /// Of a batch with the schema `alone`.
    function: Expression,
    alone: SchemaRef,
    result: FieldRef,
    way: Arc<Mutex<Way>>,
}

enum Way {
    /// With the least cost of a row in the batches that have been timed.
    Timing {
        batches: usize,
        cost: f64,
    },
    Remembering(Box<Memory>),
    Computing,
}

impl Default for Way {
    fn default() -> Self {
        Self::Timing { batches: 0, cost: f64::MAX }
    }
}

struct Memory {
    values: Numbering,
    results: Pile,
    /// Of computing a row.
    cost: f64,
    /// How much longer it may be slower than that, in nanoseconds. The first rows bring most of the new values.
    credit: f64,
}

impl OncePerValue {
    fn compute(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        self.function.evaluate(batch)?.into_array(batch.num_rows())
    }

    fn start_remembering(&self, cost: f64, credit: f64) -> Result<Way> {
        let values = Numbering::new(self.alone.fields().iter().map(|field| field.data_type()))?;
        Ok(match Pile::new(self.result.data_type()) {
            Some(results) if cost > LEAST_COST => Way::Remembering(Box::new(Memory { values, results, cost, credit })),
            _ => Way::Computing,
        })
    }

    fn recall(&self, values: &RecordBatch, memory: &mut Memory) -> Result<ArrayRef> {
        let (mut next, mut new_rows) = (memory.values.count() as u32, Vec::new());
        let numbers = memory.values.number(values.columns(), values.num_rows())?;
        if memory.values.count() as u32 > next {
            for (&number, row) in numbers.iter().zip(0..) {
                if number == next {
                    new_rows.push(row);
                    next += 1;
                }
            }
            memory.results.extend(&self.compute(&take_batch(values, &new_rows)?)?)?;
        }
        Ok(memory.results.take(&numbers))
    }
}

impl PhysicalExpr for OncePerValue {
    fn return_field(&self, _: &Schema) -> Result<FieldRef> {
        Ok(self.result.clone())
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        const FIRST_CREDIT: f64 = 5e5;
        let columns = self.columns.iter().map(|column| column.evaluate(batch)?.into_array(batch.num_rows()));
        let (values, rows) =
            (RecordBatch::try_new(self.alone.clone(), columns.collect::<Result<_>>()?)?, batch.num_rows() as f64);
        let (way, start) = (&mut *lock(&self.way), Instant::now());
        let results = match way {
            Way::Remembering(memory) => self.recall(&values, memory),
            _ => self.compute(&values),
        };
        let (results, spent) = (results.inspect_err(|_| *way = Way::Computing)?, start.elapsed().as_nanos() as f64);
        match way {
            Way::Timing { batches, cost } if batch.num_rows() >= LEAST_ROWS => {
                (*batches, *cost) = (*batches + 1, cost.min(spent / rows));
                // A slow function is worth no second look.
                if *batches == 2 || *cost > 20.0 * LEAST_COST {
                    *way = self.start_remembering(*cost, FIRST_CREDIT)?;
                }
            }
            Way::Remembering(memory) => {
                memory.credit += memory.cost * rows - spent;
                if memory.credit < 0.0 {
                    *way = Way::Computing;
                } else if memory.values.bytes() + memory.results.bytes() > MOST_BYTES {
                    *way = self.start_remembering(memory.cost, memory.credit.min(10.0 * FIRST_CREDIT))?;
                }
            }
            Way::Timing { .. } | Way::Computing => {}
        }
        Ok(ColumnarValue::Array(results))
    }

    fn children(&self) -> Vec<&Expression> {
        self.columns.iter().collect()
    }

    fn with_new_children(self: Arc<Self>, columns: Vec<Expression>) -> Result<Expression> {
        Ok(Arc::new(Self { columns, ..Self::clone(&self) }))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.function.fmt_sql(f)
    }
}

impl fmt::Display for OncePerValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.fmt_sql(f)
    }
}

impl fmt::Debug for OncePerValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.fmt_sql(f)
    }
}

impl PartialEq for OncePerValue {
    fn eq(&self, other: &Self) -> bool {
        (&self.columns, &self.function) == (&other.columns, &other.function)
    }
}

impl Eq for OncePerValue {}

impl Hash for OncePerValue {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.columns, &self.function).hash(state);
    }
}
