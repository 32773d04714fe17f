//! SELECT.

use arrow::array::RecordBatch;
use combdb_hiveql::ast;
use combdb_planner::QueryPlan;
use combdb_types::Column;
use combdb_types::arrays::arrow_schema;

use crate::operators::{Resources, Running};
use crate::session::Context;
use crate::{Result, Rows};

/// How much of a result is held back while the types of its files are only guessed.
const MOST_HELD_BYTES: usize = 32 << 20;
const UNKNOWN_COLUMN: u32 = 10004;

/// Reading a large text file twice would double the time. So the types of files that no table declares are guessed
/// from a sample, and the scan checks them. No row is given out until they are sure.
pub(super) fn rows(context: &mut Context, query: &ast::Query) -> Result<Rows> {
    context.path_tables.may_guess.set(context.session.cluster.is_none());
    let started = start(context, query);
    let guesses = context.path_tables.guesses();
    // Only JSON can have a column that its sample lacks.
    let is_misspelt = started.as_ref().is_err_and(|error| error.code() == Some(UNKNOWN_COLUMN));
    if guesses.is_empty() || (is_misspelt && !guesses.iter().any(|guess| guess.inference.serde().is_json())) {
        return started;
    }
    let started = started.and_then(|mut rows| Ok((rows.read_ahead(MOST_HELD_BYTES)?, rows)));
    let activity = context.activity.clone();
    activity.check_cancelled()?;
    let has_scanned_all = activity.input_bytes_done.get() == activity.input_bytes.get();
    // After a LIMIT has ended the scan, an unread row could still change what a condition on a column means.
    let needs_no_more = only_lists_columns(query) || !guesses.iter().any(|guess| guess.may_widen_watched());
    if started.as_ref().is_ok_and(|(has_ended, _)| has_scanned_all || (*has_ended && needs_no_more))
        && guesses.iter().all(|guess| guess.has_checked_rows())
    {
        return started.map(|(_, rows)| rows);
    }
    if context.path_tables.confirm(context)? {
        return started.map(|(_, rows)| rows);
    }
    drop(started);
    context.start_again();
    start(context, query)
}

/// As in `SELECT a, b FROM 'path' LIMIT 10`.
fn only_lists_columns(query: &ast::Query) -> bool {
    let ast::QueryBody::Select(select) = &query.body else { return false };
    let is_column = |item: &ast::SelectItem| matches!(item.expr, ast::Expr::Column(_) | ast::Expr::Star(_));
    let is_of_files =
        matches!(&select.from, Some(ast::Relation::Table(it)) if it.path.is_some() && it.sample.is_none());
    is_of_files && select.items.iter().all(is_column) && select.filter.is_none() && select.transform.is_none()
}

pub(super) fn start(context: &Context, query: &ast::Query) -> Result<Rows> {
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
    let running = Running { resources: Resources::new(&context.config), activity: context.activity.clone() };
    Ok(Rows::new(columns, labels, batches).with_room(running))
}
