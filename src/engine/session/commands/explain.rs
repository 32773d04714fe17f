//! EXPLAIN: the plan that would run, with the columns, partitions and splits of each scan.

use std::collections::HashSet;
use std::fmt::Write;

use combdb_hiveql::ast::{Explain, ExplainOption, Statement, TableSource};
use combdb_metastore::Table;
use combdb_planner::{Effect, InsertPlan, Modification};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;

use super::modify;
use crate::operators::{Plan, Shared, Step, operator_of};
use crate::optimizer::Unlisted;
use crate::run::Runner;
use crate::scan::TableScan;
use crate::session::Context;
use crate::{Error, Outcome, Result};

/// Without EXTENDED, a scan lists no more splits than this.
const SPLITS_SHOWN: usize = 10;

/// What a statement does, each step with the query that feeds it.
type Steps = Vec<(String, Option<LogicalPlan>)>;

pub(super) fn run(context: &Context, explain: &Explain) -> Result<Outcome> {
    use ExplainOption::*;
    if let Some(option) = explain.options.iter().find(|o| matches!(o, Ast | Authorization | Dependency | Locks)) {
        return Err(Error::semantic(format!("EXPLAIN {} is not supported", format!("{option:?}").to_uppercase())));
    }
    let has = |option| explain.options.contains(&option);
    // The nodes that ANALYZE counts on must run in this process.
    let runner = if has(Analyze) { context.runner().in_this_process() } else { context.runner() };
    let (runner, mut text) = (Runner { explains: true, only_explains: !has(Analyze), ..runner }, String::new());
    for (heading, plan) in plans(context, &explain.statement)? {
        text += &format!("{heading}\n");
        let Some(plan) = plan else { continue };
        if has(Logical) || has(Cbo) || reads_shared_source(&plan) {
            text.extend(Unlisted::new(plan, context)?.describe().lines().map(|line| format!("  {line}\n")));
            continue;
        }
        let prepared = runner.prepare(plan)?;
        let plan = prepared.plan.clone();
        if has(Analyze) {
            runner.rows(prepared).try_for_each(|batch| batch.map(drop))?;
        }
        let most_splits = if has(Extended) { usize::MAX } else { SPLITS_SHOWN };
        Tree { text: &mut text, most_splits, with_counters: has(Analyze), shared: HashSet::new() }
            .add(&plan, 1)
            .map_err(Error::execution)?;
    }
    Outcome::lines("explain", text.lines().map(str::to_owned))
}

fn plans(context: &Context, statement: &Statement) -> Result<Steps> {
    Ok(match statement {
        Statement::Query(query) => vec![("Fetch".to_owned(), Some(context.plan(|planner| planner.query(query))?.plan))],
        Statement::Insert(insert) => {
            let (tables, plan) = super::insert::plan(context, insert)?;
            let target = |table: Option<Table>| table.map_or("a directory".to_owned(), |table| table.name.to_string());
            branches(plan, tables.into_iter().map(|table| format!("Write to {}", target(table))))
        }
        Statement::Update(update) => changes(context, Modification::Update(update.clone()))?,
        Statement::Delete(delete) => changes(context, Modification::Delete(delete.clone()))?,
        Statement::Merge(merge) => changes(context, Modification::Merge(merge.clone()))?,
        Statement::CreateTable(create) if let TableSource::Query { query, .. } = &create.source => {
            let heading = format!("Create {}", context.qualify(&create.name));
            vec![(heading, Some(context.plan(|planner| planner.query(query))?.plan))]
        }
        _ => vec![("The statement runs no query".to_owned(), None)],
    })
}

fn changes(context: &Context, modification: Modification) -> Result<Steps> {
    let (table, effects, plan) = modify::plan(context, modification)?;
    let heading = |effect| match effect {
        Effect::Delete => format!("Delete from {}", table.name),
        Effect::Insert => format!("Write to {}", table.name),
        Effect::DoubleMatch => "Look for rows that match twice".to_owned(),
    };
    Ok(branches(plan, effects.into_iter().map(heading)))
}

fn branches(plan: InsertPlan, headings: impl Iterator<Item = String>) -> Steps {
    let shared = plan.shared.map(|shared| ("Read once, as the shared source".to_owned(), Some(shared)));
    shared.into_iter().chain(headings.zip(plan.branches.into_iter().map(|rows| Some(rows.plan)))).collect()
}

fn reads_shared_source(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::TableScan(scan) => scan.table_name.table() == combdb_planner::SHARED_SOURCE,
        other => other.inputs().into_iter().any(reads_shared_source),
    }
}

struct Tree<'a> {
    text: &'a mut String,
    most_splits: usize,
    with_counters: bool,
    /// The shared parts that have been listed.
    shared: HashSet<usize>,
}

impl Tree<'_> {
    #[recursive::recursive]
    fn add(&mut self, node: &Plan, depth: usize) -> std::fmt::Result {
        if !Step::is_shown(node) {
            return self.add(node.children()[0], depth);
        }
        let indent = "  ".repeat(depth);
        if let Some(Shared { number, .. }) = operator_of(node)
            && !self.shared.insert(*number)
        {
            return writeln!(self.text, "{indent}Read again: result {number}");
        }
        match node.downcast_ref::<Step>() {
            Some(step) if self.with_counters => {
                let estimate = step.estimate.get().map(|rows| format!(", estimated={rows:.0}")).unwrap_or_default();
                let milliseconds = step.time().as_secs_f64() * 1e3;
                writeln!(self.text, "{indent}{step:?} [rows={}{estimate}, {milliseconds:.1} ms]", step.rows())?;
            }
            Some(step) => writeln!(self.text, "{indent}{step:?}")?,
            None if node.is::<ScalarSubqueryExec>() => {
                writeln!(self.text, "{indent}Query, and then the subqueries that run before it")?
            }
            None => writeln!(
                self.text,
                "{indent}{}",
                datafusion::physical_plan::displayable(node.as_ref()).one_line().to_string().trim_end()
            )?,
        }
        let splits = operator_of::<TableScan>(node).map_or(&[][..], |scan| &scan.splits);
        for split in splits.iter().take(self.most_splits) {
            writeln!(self.text, "{indent}  {}, bytes {:?}", split.file.path, split.range)?;
        }
        if let more @ 1.. = splits.len().saturating_sub(self.most_splits) {
            writeln!(self.text, "{indent}  and {more} more, which EXPLAIN EXTENDED lists")?;
        }
        node.children().into_iter().try_for_each(|input| self.add(input, depth + 1))
    }
}
