//! EXPLAIN: the plan that would run, with the columns, partitions and splits of each scan.

use std::fmt::{self, Display};
use std::sync::Arc;

use combdb_hiveql::ast::{Explain, ExplainOption, Statement, TableSource};
use combdb_metastore::Table;
use combdb_planner::{Effect, InsertPlan, Modification};
use datafusion::datasource::physical_plan::FileGroup;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlan};

use super::modify;
use crate::operators::DeclaredExec;
use crate::scan::{Reading, config_of};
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
    let mut text = String::new();
    for (heading, plan) in plans(context, &explain.statement)? {
        text += &format!("{heading}\n");
        let Some(plan) = plan else { continue };
        if has(Logical) || has(Cbo) || reads_shared_source(&plan) {
            text.extend(runner.optimize(plan)?.display_indent().to_string().lines().map(|line| format!("  {line}\n")));
            continue;
        }
        let prepared = runner.prepare(plan)?;
        let plan = prepared.plan.clone();
        if has(Analyze) {
            runner.rows(prepared).try_for_each(|batch| batch.map(drop))?;
        }
        let most_splits = if has(Extended) { usize::MAX } else { SPLITS_SHOWN };
        text += &Tree { node: &plan, depth: 1, most_splits, with_counters: has(Analyze) }.to_string();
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

#[derive(Clone, Copy)]
struct Tree<'a> {
    node: &'a Arc<dyn ExecutionPlan>,
    depth: usize,
    most_splits: usize,
    with_counters: bool,
}

impl Display for Tree<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // These do nothing to the rows.
        if self.node.is::<CooperativeExec>() || self.node.is::<DeclaredExec>() {
            return Tree { node: self.node.children()[0], ..*self }.fmt(f);
        }
        let indent = "  ".repeat(self.depth);
        let scan = config_of(self.node);
        f.write_str(&indent)?;
        match scan {
            Some(scan) => {
                f.write_str("Scan: ")?;
                scan.file_source().fmt_extra(DisplayFormatType::Default, f)?;
            }
            None => self.node.fmt_as(DisplayFormatType::Default, f)?,
        }
        if self.with_counters
            && let Some(metrics) = self.node.metrics()
        {
            let milliseconds = metrics.elapsed_compute().unwrap_or(0) as f64 / 1e6;
            write!(f, " [rows={}, {milliseconds:.1} ms]", metrics.output_rows().unwrap_or(0))?;
        }
        writeln!(f)?;
        let mut splits = scan.iter().flat_map(|scan| &scan.file_groups).flat_map(FileGroup::iter);
        for split in splits.by_ref().take(self.most_splits) {
            let (start, end) = split.range();
            let path = split.extension::<Reading>().map(|reading| reading.file.path.to_string());
            writeln!(f, "{indent}  {}, bytes {start}..{end}", path.unwrap_or_default())?;
        }
        if let more @ 1.. = splits.count() {
            writeln!(f, "{indent}  and {more} more, which EXPLAIN EXTENDED lists")?;
        }
        self.node.children().into_iter().try_for_each(|node| Tree { node, depth: self.depth + 1, ..*self }.fmt(f))
    }
}
