//! Sorts and limits.

use datafusion::common::{DFSchema, Result, internal_err};
use datafusion::logical_expr::{self, FetchType, LogicalPlan, SkipType, SortExpr};
use itertools::Itertools;

use super::{Planner, Rows};
use crate::operators::sort::{Merge, Sort, SortKey};
use crate::operators::{Limit, Step};

impl Planner<'_> {
    pub(super) fn sort(&self, sort: &logical_expr::Sort) -> Result<Rows> {
        let input = self.rows(&sort.input)?;
        let width = input.width();
        let (rows, order) = self.with_sort_keys(input, &sort.expr, sort.input.schema())?;
        self.sorted_in_one(rows, order, sort.fetch)?.pick(0..width)
    }

    /// Adds the keys that are not columns.
    pub(super) fn with_sort_keys(
        &self,
        rows: Rows,
        keys: &[SortExpr],
        schema: &DFSchema,
    ) -> Result<(Rows, Vec<SortKey>)> {
        let (rows, places) =
            rows.with_values(keys.iter().map(|key| self.expression(&key.expr, schema)).collect::<Result<_>>()?)?;
        let key =
            |(column, key): (usize, &SortExpr)| SortKey { column, descending: !key.asc, nulls_first: key.nulls_first };
        Ok((rows, places.into_iter().zip(keys).map(key).unique_by(|key| key.column).collect()))
    }

    /// One partition, in this order, cut to its first `fetch` rows.
    pub(super) fn sorted_in_one(&self, rows: Rows, order: Vec<SortKey>, fetch: Option<usize>) -> Result<Rows> {
        if order.is_empty() {
            return self.merged(rows);
        }
        let rows = self.sorted_in_each(self.spread(rows)?, order.clone(), fetch);
        if rows.partition_count() == 1 {
            return Ok(rows);
        }
        Ok(Rows { order: order.clone(), ..Rows::new(Step::over(Merge { keys: order, fetch }, rows.plan)) })
    }

    /// Each partition in this order. With `fetch`, only the first rows of all partitions together are sure to remain.
    pub(super) fn sorted_in_each(&self, rows: Rows, order: Vec<SortKey>, fetch: Option<usize>) -> Rows {
        if order.is_empty() || (self.target.optimizes && rows.order.starts_with(&order)) {
            let plan = if fetch.is_some() { Step::over(Limit { skip: 0, fetch }, rows.plan) } else { rows.plan };
            return Rows { plan, ..rows };
        }
        Rows { plan: Step::over(Sort::new(order.clone(), fetch), rows.plan), order, ..rows }
    }

    pub(super) fn limit(&self, limit: &logical_expr::Limit) -> Result<Rows> {
        let (SkipType::Literal(skip), FetchType::Literal(fetch)) = (limit.get_skip_type()?, limit.get_fetch_type()?)
        else {
            return internal_err!("the counts of a LIMIT are constants");
        };
        let needed = if self.target.optimizes { fetch.map(|fetch| skip + fetch) } else { None };
        let mut rows = match &*limit.input {
            LogicalPlan::Aggregate(aggregate) => self.noting_estimate(&limit.input, self.aggregate(aggregate, needed)?),
            other => self.rows(other)?,
        };
        if needed.is_some() && rows.partition_count() > 1 {
            rows.plan = Step::over(Limit { skip: 0, fetch: needed }, rows.plan);
        }
        let rows = self.merged(rows)?;
        Ok(Rows { plan: Step::over(Limit { skip, fetch }, rows.plan), ..rows })
    }
}
