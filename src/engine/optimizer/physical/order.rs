//! Sorts, limits and windows.

use std::sync::Arc;

use datafusion::common::{DFSchema, Result, internal_err};
use datafusion::logical_expr::{FetchType, Limit, LogicalPlan, SkipType, Sort, SortExpr, Window};
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr, create_physical_sort_exprs};
use datafusion::physical_plan::InputOrderMode;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_planner::create_window_expr;
use itertools::Itertools;

use super::{Expression, Planner, Rows};
use crate::operators::{DeclaredExec, Plan};

/// The heap of a top-k sort cannot spill, and past this many rows it is slower than a full sort.
const MOST_HEAP_ROWS: usize = 100_000;

impl Planner<'_> {
    pub(super) fn sort(&self, sort: &Sort) -> Result<Rows> {
        let order = self.sort_keys(&sort.expr, sort.input.schema())?;
        self.sorted_in_one(self.rows(&sort.input)?, order, sort.fetch)
    }

    fn sort_keys(&self, keys: &[SortExpr], schema: &DFSchema) -> Result<Vec<PhysicalSortExpr>> {
        create_physical_sort_exprs(keys, schema, self.target.state.execution_props(), &self.subqueries)
    }

    /// One partition, in this order, cut to its first `fetch` rows.
    fn sorted_in_one(&self, rows: Rows, order: Vec<PhysicalSortExpr>, fetch: Option<usize>) -> Result<Rows> {
        let Some(order) = LexOrdering::new(order) else { return self.merged(rows) };
        let rows = self.sorted_in_each(self.spread(rows)?, order.to_vec(), fetch)?;
        if rows.partition_count() == 1 {
            return Ok(rows);
        }
        let merge = SortPreservingMergeExec::new(order.clone(), rows.plan).with_fetch(fetch);
        Ok(Rows { order: order.to_vec(), ..Rows::new(Arc::new(merge)) })
    }

    /// Each partition in this order, cut to its first `fetch` rows.
    pub(super) fn sorted_in_each(
        &self,
        rows: Rows,
        order: Vec<PhysicalSortExpr>,
        fetch: Option<usize>,
    ) -> Result<Rows> {
        let limited = |plan: Plan| match fetch {
            Some(fetch) => Arc::new(LocalLimitExec::new(plan, fetch)),
            None => plan,
        };
        let is_sorted = |order: &LexOrdering| self.target.optimizes && rows.order.starts_with(order);
        let Some(order) = LexOrdering::new(order).filter(|order| !is_sorted(order)) else {
            return Ok(Rows { plan: limited(rows.plan), ..rows });
        };
        // The heap drops rows by comparisons that place a NULL inside a value otherwise than the sort does.
        let is_flat = |key: &PhysicalSortExpr| key.expr.data_type(&rows.plan.schema()).is_ok_and(|ty| !ty.is_nested());
        let uses_heap = fetch.is_some_and(|fetch| fetch <= MOST_HEAP_ROWS) && order.iter().all(is_flat);
        let sort = SortExec::new(order.clone(), DeclaredExec::unordered(rows.plan)).with_preserve_partitioning(true);
        let plan = if uses_heap { Arc::new(sort.with_fetch(fetch)) } else { limited(Arc::new(sort)) };
        Ok(Rows { plan, order: order.to_vec(), ..rows })
    }

    pub(super) fn limit(&self, limit: &Limit) -> Result<Rows> {
        let (SkipType::Literal(skip), FetchType::Literal(fetch)) = (limit.get_skip_type()?, limit.get_fetch_type()?)
        else {
            return internal_err!("the counts of a LIMIT are constants");
        };
        let needed = if self.target.optimizes { fetch.map(|fetch| skip + fetch) } else { None };
        let mut rows = match &*limit.input {
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate, needed)?,
            other => self.rows(other)?,
        };
        if let Some(needed) = needed {
            if rows.plan.is::<FilterExec>() {
                // It would otherwise wait for a whole batch of rows to pass.
                rows.plan = rows.plan.with_fetch(Some(needed)).unwrap_or(rows.plan);
            } else if rows.partition_count() > 1 {
                rows.plan = Arc::new(LocalLimitExec::new(rows.plan, needed));
            }
        }
        let rows = self.merged(rows)?;
        Ok(Rows { plan: Arc::new(GlobalLimitExec::new(rows.plan, skip, fetch)), ..rows })
    }

    pub(super) fn window(&self, window: &Window) -> Result<Rows> {
        let properties = self.target.state.execution_props();
        let function = |expr| create_window_expr(expr, &window.schema, properties, &self.subqueries);
        let functions = window.window_expr.iter().map(function).collect::<Result<Vec<_>>>()?;
        // The functions of one node all partition and order alike.
        let Some(first) = functions.first() else { return self.rows(&window.input) };
        let keys: Vec<Expression> = first.partition_by().iter().unique().cloned().collect();
        let by_keys = keys.iter().cloned().map(PhysicalSortExpr::new_default);
        let order: Vec<_> = by_keys.chain(first.order_by().to_vec()).unique_by(|key| key.expr.clone()).collect();

        let input = self.rows(&window.input)?;
        let input = if keys.is_empty() {
            self.sorted_in_one(input, order.clone(), None)?
        } else if input.is_hashed_within(&keys) {
            self.sorted_in_each(input, order.clone(), None)?
        } else {
            self.sorted_in_each(self.shuffled(input, keys)?, order.clone(), None)?
        };
        let declared = DeclaredExec::ordered(input.plan, order);
        let plan: Plan = if functions.iter().all(|function| function.uses_bounded_memory()) {
            Arc::new(BoundedWindowAggExec::try_new(functions, declared, InputOrderMode::Sorted, true)?)
        } else {
            Arc::new(WindowAggExec::try_new(functions, declared, true)?)
        };
        Ok(Rows { plan, ..input })
    }
}
