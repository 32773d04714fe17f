//! A lambda's body: parting it from its query, and evaluating it for many elements at once.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{Field, Schema, SchemaRef};
use combdb_types::HiveType;
use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_common::{DFSchema, ScalarValue};
use datafusion_expr::execution_props::ExecutionProps;
use datafusion_expr::{Expr, ident, lit};
use datafusion_physical_expr::{PhysicalExpr, create_physical_expr};

use crate::kernel::Operand;
use crate::{Result, Typed, can_fail};

const ARGUMENT: &str = "argument ";

fn parameter_name(place: usize) -> String {
    format!("parameter {place}")
}

/// Leaves `body` with no columns but numbered parameters and arguments. Each part that is the same for all of a row's
/// elements is added to `arguments`, unless it is there from `first` on, and so is computed once a row.
pub fn close(body: Expr, parameters: &[Expr], arguments: &mut Vec<Typed>, first: usize) -> Result<Expr> {
    let closed = body.transform_down(|part| {
        let name = match parameters.iter().position(|parameter| *parameter == part) {
            Some(place) => parameter_name(place),
            // What can fail must not be computed for a row that has no elements.
            None if part.as_literal().is_some()
                || part.exists(|inner| Ok(inner.is_volatile_node() || parameters.contains(inner)))?
                || can_fail(&part) =>
            {
                return Ok(Transformed::no(part));
            }
            None => {
                let place =
                    (first..arguments.len()).find(|&place| arguments[place].expr == part).unwrap_or_else(|| {
                        // Only its Arrow type matters, which its values tell.
                        arguments.push(Typed::new(part, HiveType::Void));
                        arguments.len() - 1
                    });
                format!("{ARGUMENT}{place}")
            }
        };
        Ok(Transformed::new(ident(name), true, TreeNodeRecursion::Jump))
    })?;
    Ok(closed.data)
}

/// A closed body, with the call's operands for some rows.
pub struct Body<'a> {
    expr: &'a Expr,
    operands: &'a [Operand],
    compiled: Option<Compiled>,
}

struct Compiled {
    expr: Arc<dyn PhysicalExpr>,
    /// The parameters, and then `captured`.
    schema: SchemaRef,
    captured: Vec<ArrayRef>,
}

impl<'a> Body<'a> {
    pub fn new(expr: &'a Expr, operands: &'a [Operand]) -> Self {
        Self { expr, operands, compiled: None }
    }

    /// One result for each of `owners`, which are the rows that the parameters' values come from.
    pub fn evaluate(&mut self, mut parameters: Vec<ArrayRef>, owners: &UInt32Array) -> Result<ArrayRef> {
        let compiled = match self.compiled.take() {
            Some(compiled) => compiled,
            None => self.compile(&parameters)?,
        };
        let Compiled { expr, schema, captured } = self.compiled.insert(compiled);
        if owners.is_empty() {
            return Ok(arrow::array::new_empty_array(&expr.data_type(schema)?));
        }
        for values in captured {
            parameters.push(take(values, owners, None)?);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(owners.len()));
        let batch = RecordBatch::try_new_with_options(schema.clone(), parameters, &options)?;
        Ok(expr.evaluate(&batch)?.into_array(owners.len())?)
    }

    /// A constant operand becomes a literal, so it is not copied for each element.
    fn compile(&self, parameters: &[ArrayRef]) -> Result<Compiled> {
        let field = |name, values: &ArrayRef| Field::new(name, values.data_type().clone(), true);
        let mut fields: Vec<_> =
            parameters.iter().enumerate().map(|(place, values)| field(parameter_name(place), values)).collect();
        let mut captured = vec![];
        let expr = self.expr.clone().transform_up(|part| {
            let Some((name, operand)) = self.operand_of(&part) else { return Ok(Transformed::no(part)) };
            if operand.constant {
                return Ok(Transformed::yes(lit(ScalarValue::try_from_array(&operand.array, 0)?)));
            }
            if fields.iter().all(|known| known.name() != name) {
                fields.push(field(name.to_owned(), &operand.array));
                captured.push(operand.array.clone());
            }
            Ok(Transformed::no(part))
        })?;
        let schema = DFSchema::try_from(Schema::new(fields))?;
        let expr = create_physical_expr(&expr.data, &schema, &ExecutionProps::new(), &Default::default())?;
        Ok(Compiled { expr, schema: schema.inner().clone(), captured })
    }

    fn operand_of<'e>(&self, part: &'e Expr) -> Option<(&'e str, &'a Operand)> {
        let name = &part.try_as_col()?.name;
        Some((name, self.operands.get(name.strip_prefix(ARGUMENT)?.parse::<usize>().ok()?)?))
    }
}
