//! From the binder's plan to the nodes that run it.
//!
//! 1. `sharing` takes out the parts that occur more than once.
//! 2. [`BEFORE_LISTING`] brings each scan the conditions and columns that decide which files it reads.
//! 3. [`AFTER_LISTING`] knows how large the tables are.
//! 4. [`physical::plan`] chooses the operators, and places every sort and shuffle itself.
//! 5. [`runtime_filters::connect`] lets joins and sorts narrow the scans of their own process.
//!
//! Each pass runs once, in the order of its list. A rule of DataFusion's is listed only if it pays and has passed the
//! differential tests, so an upgrade adds none. With `combdb.optimize=false` only the required passes run.

mod columns;
mod estimate;
mod filters;
mod group_early;
mod join_keys;
mod join_order;
pub(crate) mod physical;
pub(crate) mod runtime_filters;
mod sharing;
mod subexpressions;

use std::sync::{Arc, LazyLock};

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::eliminate_limit::EliminateLimit;
use datafusion::optimizer::push_down_limit::PushDownLimit;
use datafusion::optimizer::{OptimizerContext, OptimizerRule};

use crate::base::Statement;
use crate::scan;

#[derive(Clone, Copy)]
enum Pass {
    PushFilters,
    FindJoinKeys,
    DropEmptyLimits,
    PushLimits,
    DropUnusedColumns,
    OrderJoins,
    GroupEarly,
    ShareSubexpressions,
}

const BEFORE_LISTING: &[Pass] =
    &[Pass::PushFilters, Pass::FindJoinKeys, Pass::DropEmptyLimits, Pass::PushLimits, Pass::DropUnusedColumns];

const AFTER_LISTING: &[Pass] = &[Pass::OrderJoins, Pass::GroupEarly, Pass::ShareSubexpressions];

impl Pass {
    /// Without keys a join of large tables would not end, and a column that nothing reads must raise no error.
    fn is_required(self) -> bool {
        matches!(self, Self::FindJoinKeys | Self::DropUnusedColumns)
    }

    /// Leaves the plans of scalar subqueries to calls of their own.
    fn apply(self, plan: LogicalPlan) -> Result<LogicalPlan> {
        static CONTEXT: LazyLock<OptimizerContext> = LazyLock::new(OptimizerContext::new);
        let has_limit = || plan.exists(|node| Ok(matches!(node, LogicalPlan::Limit(_))));
        match self {
            Self::PushFilters => filters::push_down(plan),
            Self::FindJoinKeys => join_keys::find(plan),
            Self::DropEmptyLimits | Self::PushLimits if !has_limit()? => Ok(plan),
            Self::DropEmptyLimits => plan.transform_up(|node| EliminateLimit.rewrite(node, &*CONTEXT)).data(),
            Self::PushLimits => plan.transform_down(|node| PushDownLimit::new().rewrite(node, &*CONTEXT)).data(),
            Self::DropUnusedColumns => columns::drop_unused(plan),
            Self::OrderJoins => join_order::order(plan),
            Self::GroupEarly => group_early::group(plan),
            Self::ShareSubexpressions => subexpressions::share(plan),
        }
    }
}

/// A plan whose tables are yet to be listed, and the parts that it shares.
pub(crate) struct Unlisted {
    plan: LogicalPlan,
    shared: sharing::Parts,
}

impl Unlisted {
    pub fn new(plan: LogicalPlan, statement: &Statement) -> Result<Self> {
        let optimizes = statement.config.optimizes;
        let (plan, mut parts) = if optimizes { sharing::split(plan)? } else { (plan, Vec::new()) };
        let mut query = Self { plan: run(BEFORE_LISTING, optimizes, statement, plan)?, shared: Vec::new() };
        while let Some((source, part)) = parts.pop() {
            let readers = std::iter::once(&query.plan).chain(query.shared.iter().map(|(_, reader)| reader));
            if let Some(part) = source.narrow(part, readers)? {
                query.shared.insert(0, (source, run(BEFORE_LISTING, optimizes, statement, part)?));
            }
        }
        Ok(query)
    }

    /// For EXPLAIN.
    pub fn describe(&self) -> String {
        let parts = self
            .shared
            .iter()
            .map(|(source, part)| format!("\nComputed once: result {}\n{}", source.number, part.display_indent()));
        self.plan.display_indent().to_string() + &parts.collect::<String>()
    }

    /// Runs the remaining passes. Also returns the size of all the files.
    pub fn list(self, statement: &Statement) -> crate::Result<(LogicalPlan, u64)> {
        let mut bytes = 0;
        let mut finish = |plan| {
            let (plan, own_bytes) = scan::list_tables(statement, plan)?;
            bytes += own_bytes;
            Ok::<_, crate::Error>(run(AFTER_LISTING, statement.config.optimizes, statement, plan)?)
        };
        for (source, part) in self.shared {
            source.define(finish(part)?);
        }
        Ok((finish(self.plan)?, bytes))
    }
}

/// The plan with its conditions at its scans and joins, whether or not the statement is optimised.
pub(crate) fn with_filters_pushed(plan: LogicalPlan, statement: &Statement) -> Result<LogicalPlan> {
    run(&[BEFORE_LISTING, &[Pass::OrderJoins]].concat(), true, statement, plan)
}

/// Rewrites the plan, and those of its scalar subqueries. Unless it `optimizes`, only the required passes run.
#[recursive::recursive]
fn run(passes: &[Pass], optimizes: bool, statement: &Statement, mut plan: LogicalPlan) -> Result<LogicalPlan> {
    if has_node(&plan, |node| matches!(node, LogicalPlan::Subquery(_)))? {
        let rewrite = |expr| match expr {
            Expr::ScalarSubquery(query) => {
                let plan = run(passes, optimizes, statement, LogicalPlan::clone(&query.subquery))?;
                Ok(Transformed::yes(Expr::ScalarSubquery(query.with_plan(Arc::new(plan)))))
            }
            other => Ok(Transformed::no(other)),
        };
        plan = plan.transform_down(|node| node.map_expressions(|expr| expr.transform_down(rewrite))).data()?;
    }
    for pass in passes.iter().filter(|pass| optimizes || pass.is_required()) {
        statement.activity.check_cancelled()?;
        plan = pass.apply(plan)?;
    }
    Ok(plan)
}

/// Looks into subqueries too.
pub(crate) fn has_node(plan: &LogicalPlan, is_wanted: impl Fn(&LogicalPlan) -> bool) -> Result<bool> {
    let stop_there =
        |node: &LogicalPlan| Ok(if is_wanted(node) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue });
    Ok(plan.apply_with_subqueries(stop_there)? == TreeNodeRecursion::Stop)
}

/// Whether a choice in planning it rests on estimates.
pub(crate) fn needs_estimates(plan: &LogicalPlan) -> Result<bool> {
    has_node(plan, |node| match node {
        LogicalPlan::TableScan(scan) => sharing::SharedRows::of(&scan.source).is_some(),
        other => matches!(other, LogicalPlan::Join(_)),
    })
}

fn has_join(plan: &LogicalPlan) -> Result<bool> {
    plan.exists(|node| Ok(matches!(node, LogicalPlan::Join(_))))
}

/// Whether it matters for which rows the expression is evaluated: it draws a new value each time, or can fail.
fn is_pinned(expr: &Expr) -> bool {
    expr.is_volatile() || combdb_functions::may_fail_on_a_row(expr)
}

fn unaliased(mut value: &Expr) -> &Expr {
    while let Expr::Alias(alias) = value {
        value = &alias.expr;
    }
    value
}

/// Replaces each column of `expr`.
fn substituted(expr: Expr, value_of: impl Fn(Column) -> Result<Expr>) -> Result<Expr> {
    let replace = |part| match part {
        Expr::Column(column) => value_of(column).map(Transformed::yes),
        other => Ok(Transformed::no(other)),
    };
    expr.transform_up(replace).data()
}
