//! TRANSFORM, MAP and REDUCE: rows that go through a script.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use combdb_hiveql::ast::{self, RowFormat};
use combdb_types::arrays::arrow_schema;
use combdb_types::{Column, HiveType};
use datafusion_common::{DFSchema, DFSchemaRef, internal_err};
use datafusion_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};
use serde::{Deserialize, Serialize};

use crate::binder::Binder;
use crate::relation::{Field, Relation};
use crate::{Error, Result, nodes};

const TEXT_RECORD_CLASSES: [&str; 2] =
    ["org.apache.hadoop.hive.ql.exec.TextRecordReader", "org.apache.hadoop.hive.ql.exec.TextRecordWriter"];

/// A script, and the rows that it reads and prints.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Script {
    pub command: String,
    /// Tells the scripts of one statement apart.
    pub id: usize,
    /// The first fields of the node's input. Any further ones are only sort keys.
    pub input_columns: Vec<Column>,
    pub input_format: Option<RowFormat>,
    pub output_columns: Vec<Column>,
    pub output_format: Option<RowFormat>,
    /// Without AS, the output is a key and the rest of the line.
    pub last_column_takes_rest: bool,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Transform {
    pub script: Script,
    input: LogicalPlan,
    schema: DFSchemaRef,
}

impl Binder<'_> {
    pub(crate) fn transform(&mut self, input: Relation, transform: &ast::Transform) -> Result<Relation> {
        let ast::Transform { script, input_format, record_writer, columns, output_format, record_reader } = transform;
        if !self.options.allows_scripts {
            return Err(Error::new("TRANSFORM is not allowed through the server"));
        }
        let mut classes = record_writer.iter().chain(record_reader);
        if let Some(class) = classes.find(|class| !TEXT_RECORD_CLASSES.contains(&class.as_str())) {
            return Err(Error::new(format!("TRANSFORM passes lines of text: {class} is not supported")));
        }
        let Relation { plan, fields, arrangement } = self.for_printing(input)?;
        let input_columns: Vec<_> =
            fields.iter().map(|field| Column::new(self.fresh(&field.name).name, field.ty.clone())).collect();
        let values = fields.iter().zip(&input_columns).map(|(field, column)| field.expr().alias(&column.name));
        let keys = nodes::columns_read(arrangement.seen_order().iter().map(|key| &key.expr));
        let plan = nodes::project(plan, values.chain(keys.into_iter().map(Into::into)).collect())?;

        let key_and_value = ["key", "value"].map(|name| Column::new(name, HiveType::String));
        let outputs = if columns.is_empty() { &key_and_value[..] } else { columns };
        let fields: Vec<_> = outputs
            .iter()
            .map(|output| Field::new(&output.name, self.fresh(&output.name), output.ty.clone()))
            .collect();
        let output_columns: Vec<_> =
            fields.iter().map(|field| Column::new(&field.column.name, field.ty.clone())).collect();
        let schema = Arc::new(DFSchema::try_from(arrow_schema(&output_columns))?);
        let script = Script {
            command: script.clone(),
            id: self.next_id(),
            input_columns,
            input_format: input_format.clone(),
            output_columns,
            output_format: output_format.clone(),
            last_column_takes_rest: columns.is_empty(),
        };
        let node = Arc::new(Transform { script, input: arrangement.sort_as_seen(plan), schema });
        Ok(Relation::new(LogicalPlan::Extension(Extension { node }), fields))
    }
}

impl PartialOrd for Transform {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self.script.id, &self.input).partial_cmp(&(other.script.id, &other.input))
    }
}

impl UserDefinedLogicalNodeCore for Transform {
    fn name(&self) -> &str {
        "Transform"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        vec![]
    }

    fn necessary_children_exprs(&self, _: &[usize]) -> Option<Vec<Vec<usize>>> {
        Some(vec![(0..self.input.schema().fields().len()).collect()])
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Transform: {}", self.script.command)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> datafusion_common::Result<Self> {
        let Some(input) = inputs.pop() else { return internal_err!("Transform has one input") };
        Ok(Self { script: self.script.clone(), input, schema: Arc::clone(&self.schema) })
    }
}
