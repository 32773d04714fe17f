//! SELECT.

use arrow::array::RecordBatch;
use combdb_hiveql::ast;
use combdb_planner::QueryPlan;
use combdb_types::Column;
use combdb_types::arrays::arrow_schema;

use crate::session::Context;
use crate::{Result, Rows};

pub(super) fn rows(context: &Context, query: &ast::Query) -> Result<Rows> {
    let QueryPlan { plan, columns } = context.plan(|planner| planner.query(query))?;
    let runner = context.runner();
    let prepared = runner.prepare(plan)?;
    context.transaction.finish_listing();

    let labels = columns.iter().map(|column| column.label.clone()).collect();
    let columns: Vec<_> = columns.into_iter().map(|column| Column::new(column.name, column.ty)).collect();
    let (schema, transaction) = (arrow_schema(&columns), context.transaction.clone());
    let batches = runner.rows(prepared).map(move |batch| {
        let _keeps_the_files_in_place = &transaction;
        Ok(RecordBatch::try_new(schema.clone(), batch?.columns().to_vec())?)
    });
    Ok(Rows::new(columns, labels, batches))
}
