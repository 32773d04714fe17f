//! Computes all parts of a CASE for all rows, where they are cheap and cannot fail. That is several times as fast as
//! sorting the rows by branch.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, FieldRef, Schema};
use combdb_functions::CANONICAL;
use combdb_kernels::choose;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr::expressions::*;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};

use super::{Expression, passing};

const MOST_BRANCHES: usize = 6;

pub(super) fn with_eager_cases(expression: Expression, schema: &Schema) -> Result<Expression> {
    let rewrite = |part: Expression| {
        let Some(case) = part.downcast_ref::<CaseExpr>() else { return Ok(Transformed::no(part)) };
        let result = part.return_field(schema)?;
        let (mut parts, is_flat) = (case.children(), !result.data_type().is_nested() && !result.data_type().is_null());
        // The first test is computed for all rows anyway.
        let is_eager = is_flat && case.expr().is_none() && case.when_then_expr().len() <= MOST_BRANCHES;
        if !is_eager || parts[1..].iter().any(|part| !is_cheap(part, schema)) {
            return Ok(Transformed::no(part));
        }
        let parts = parts.drain(..).cloned().collect();
        Ok(Transformed::yes(Arc::new(EagerCase { parts, result }) as Expression))
    };
    expression.transform_up(rewrite).data()
}

#[recursive::recursive]
fn is_cheap(part: &Expression, schema: &Schema) -> bool {
    let type_of = |part: &Expression| part.data_type(schema).unwrap_or(DataType::Null);
    let is_safe = if let Some(binary) = part.downcast_ref::<BinaryExpr>() {
        let is_sum = matches!(binary.op(), Operator::Plus | Operator::Minus | Operator::Multiply);
        binary.op().is_logic_operator()
            || binary.op().negate().is_some()
            || (is_sum && !matches!(type_of(part), DataType::Decimal128(..)))
    } else if let Some(cast) = part.downcast_ref::<CastExpr>() {
        type_of(cast.expr()).is_signed_integer() && matches!(cast.cast_type(), DataType::Int64 | DataType::Float64)
    } else if let Some(call) = part.downcast_ref::<ScalarFunctionExpr>() {
        call.name() == CANONICAL || call.name().starts_with("cast to decimal")
    } else {
        part.is::<Column>()
            || part.is::<Literal>()
            || part.is::<EagerCase>()
            || part.is::<InListExpr>()
            || part.is::<IsNullExpr>()
            || part.is::<IsNotNullExpr>()
            || part.is::<NotExpr>()
    };
    is_safe && part.children().into_iter().all(|part| is_cheap(part, schema))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct EagerCase {
    /// Tests and values by turns, and perhaps a last value.
    parts: Vec<Expression>,
    result: FieldRef,
}

impl EagerCase {
    /// A constant is one value.
    fn value(&self, part: &Expression, batch: &RecordBatch) -> Result<ArrayRef> {
        match part.evaluate(batch)?.cast_to(self.result.data_type(), None)? {
            ColumnarValue::Array(values) => Ok(values),
            ColumnarValue::Scalar(value) => value.to_array(),
        }
    }
}

impl PhysicalExpr for EagerCase {
    fn return_field(&self, _: &Schema) -> Result<FieldRef> {
        Ok(self.result.clone())
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let (branches, otherwise) = self.parts.as_chunks();
        let mut values = match otherwise.first() {
            Some(otherwise) => self.value(otherwise, batch)?,
            None => new_null_array(self.result.data_type(), 1),
        };
        for [test, value] in branches.iter().rev() {
            values = choose(&passing(test, batch)?, &self.value(value, batch)?, &values)?;
        }
        Ok(ColumnarValue::Array(values))
    }

    fn children(&self) -> Vec<&Expression> {
        self.parts.iter().collect()
    }

    fn with_new_children(self: Arc<Self>, parts: Vec<Expression>) -> Result<Expression> {
        Ok(Arc::new(Self { parts, result: self.result.clone() }))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("CASE")
    }
}

impl fmt::Display for EagerCase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.fmt_sql(f)
    }
}
