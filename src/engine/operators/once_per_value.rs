//! Computes a function of one column once for each distinct value, for as long as that is seen to be faster.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use combdb_kernels::{Numbering, Pile, take};
use combdb_threads::lock;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::expressions::{Column, LikeExpr};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};

use super::Expression;

/// A batch of fewer rows tells nothing by its time.
const LEAST_ROWS: usize = 1024;
/// No row is looked up faster than this, in nanoseconds.
const LEAST_COST: f64 = 3.0;
const MOST_BYTES: usize = 12 << 20;

/// What an expression reads.
#[derive(Clone, Copy, PartialEq)]
enum Reads {
    Nothing,
    Column(usize),
    /// Several columns, or something that differs from row to row.
    More,
}

/// The expression for one partition, with each largest part that calls a function on one column remembered.
pub(super) fn remembering(expression: &Expression, schema: &Schema) -> Result<Expression> {
    Ok(match wrap_parts(expression, schema)? {
        (Reads::Column(_), true, _) => wrapped(expression, schema)?,
        (.., rewritten) => rewritten,
    })
}

/// Also tells whether it calls a function. An expression of one column is left for the caller to wrap whole.
#[recursive::recursive]
fn wrap_parts(expression: &Expression, schema: &Schema) -> Result<(Reads, bool, Expression)> {
    if let Some(column) = expression.downcast_ref::<Column>() {
        let is_flat = !schema.field(column.index()).data_type().is_nested();
        return Ok((if is_flat { Reads::Column(column.index()) } else { Reads::More }, false, expression.clone()));
    }
    let parts = expression.children().into_iter().map(|part| wrap_parts(part, schema)).collect::<Result<Vec<_>>>()?;
    let call = expression.downcast_ref::<ScalarFunctionExpr>();
    let own = if expression.is_volatile_node() { Reads::More } else { Reads::Nothing };
    let reads = parts.iter().fold(own, |so_far, (reads, ..)| match (so_far, *reads) {
        (Reads::Nothing, one) | (one, Reads::Nothing) => one,
        (one, other) => {
            if one == other {
                one
            } else {
                Reads::More
            }
        }
    });
    let calls = call.is_some() || expression.is::<LikeExpr>() || parts.iter().any(|(_, calls, _)| *calls);
    if reads != Reads::More || !parts.iter().any(|(_, calls, _)| *calls) {
        return Ok((reads, calls, expression.clone()));
    }
    let part = |(reads, calls, part)| {
        if calls && matches!(reads, Reads::Column(_)) { wrapped(&part, schema) } else { Ok(part) }
    };
    let parts = parts.into_iter().map(part).collect::<Result<_>>()?;
    Ok((reads, calls, expression.clone().with_new_children(parts)?))
}

fn wrapped(expression: &Expression, schema: &Schema) -> Result<Expression> {
    let (mut column, result) = (None, expression.return_field(schema)?);
    let to_first = |part: Expression| match part.downcast_ref::<Column>() {
        Some(found) => {
            let first: Expression = Arc::new(Column::new(found.name(), 0));
            column = Some(part);
            Ok(Transformed::new(first, true, TreeNodeRecursion::Continue))
        }
        None => Ok(Transformed::no(part)),
    };
    let function = expression.clone().transform_up(to_first).data()?;
    let Some(column) = column.filter(|_| !result.data_type().is_nested()) else { return Ok(expression.clone()) };
    let alone = Arc::new(Schema::new(vec![Field::new("value", column.data_type(schema)?, true)]));
    Ok(Arc::new(OncePerValue { column, function, alone, result, way: Arc::default() }))
}

#[derive(Clone)]
struct OncePerValue {
    column: Expression,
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
    fn compute(&self, values: ArrayRef) -> Result<ArrayRef> {
        let batch = RecordBatch::try_new(self.alone.clone(), vec![values])?;
        self.function.evaluate(&batch)?.into_array(batch.num_rows())
    }

    fn start_remembering(&self, cost: f64, credit: f64) -> Result<Way> {
        let values = Numbering::new([self.alone.field(0).data_type()])?;
        Ok(match Pile::new(self.result.data_type()) {
            Some(results) if cost > LEAST_COST => Way::Remembering(Box::new(Memory { values, results, cost, credit })),
            _ => Way::Computing,
        })
    }

    fn recall(&self, values: &ArrayRef, memory: &mut Memory) -> Result<ArrayRef> {
        let (mut next, mut new_rows) = (memory.values.count() as u32, Vec::new());
        let numbers = memory.values.number(std::slice::from_ref(values), values.len())?;
        if memory.values.count() as u32 > next {
            for (&number, row) in numbers.iter().zip(0..) {
                if number == next {
                    new_rows.push(row);
                    next += 1;
                }
            }
            memory.results.extend(&self.compute(take(values, &new_rows)?)?)?;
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
        let (values, rows) = (self.column.evaluate(batch)?.into_array(batch.num_rows())?, batch.num_rows() as f64);
        let (way, start) = (&mut *lock(&self.way), Instant::now());
        let results = match way {
            Way::Remembering(memory) => self.recall(&values, memory),
            _ => self.compute(values),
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
        vec![&self.column]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Expression>) -> Result<Expression> {
        Ok(Arc::new(Self { column: children.swap_remove(0), ..Self::clone(&self) }))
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
        (&self.column, &self.function) == (&other.column, &other.function)
    }
}

impl Eq for OncePerValue {}

impl Hash for OncePerValue {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.column, &self.function).hash(state);
    }
}
