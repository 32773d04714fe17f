//! Computes recursive CTEs, round by round, before the plan that reads them is made.

use std::sync::Arc;

use combdb_planner::Recursion;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::logical_expr::{LogicalPlan, TableSource};

use super::Runner;
use crate::operators::{Collector, KeptRows, Resources, Running};
use crate::optimizer::has_node;
use crate::{Error, Result};

type Source = Arc<dyn TableSource>;

fn recursion_of(source: &Source) -> Option<&Recursion> {
    (source.as_ref() as &dyn std::any::Any).downcast_ref()
}

impl Runner<'_> {
    pub(super) fn with_recursions_computed(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let is_recursion =
            |node: &LogicalPlan| matches!(node, LogicalPlan::TableScan(scan) if recursion_of(&scan.source).is_some());
        if has_node(&plan, is_recursion)? { self.with_rows(plan, &[]) } else { Ok(plan) }
    }

    /// `known` pairs each stand-in of the enclosing recursions with its rows.
    fn with_rows(&self, plan: LogicalPlan, known: &[(Source, Source)]) -> Result<LogicalPlan> {
        let replace = |node| {
            let LogicalPlan::TableScan(mut scan) = node else { return Ok(Transformed::no(node)) };
            if let Some((_, rows)) = known.iter().find(|(stand_in, _)| Arc::ptr_eq(stand_in, &scan.source)) {
                scan.source = rows.clone();
            } else if let Some(recursion) = recursion_of(&scan.source) {
                scan.source = Arc::new(self.recur(recursion, known)?);
            }
            Ok(Transformed::yes(LogicalPlan::TableScan(scan)))
        };
        Ok(plan.transform_up_with_subqueries(replace).data()?)
    }

    /// A round is usually too small to be worth a cluster.
    fn recur(&self, recursion: &Recursion, enclosing: &[(Source, Source)]) -> Result<KeptRows> {
        let (statement, limit) = (self.statement, self.statement.config.most_recursion_rounds);
        let local = Runner {
            statement,
            cluster: None,
            strict: self.strict,
            host: self.host.clone(),
            explains: false,
            only_explains: false,
        };
        let running = Running { resources: Resources::new(&statement.config), activity: statement.activity.clone() };
        let mut found = Collector::new(recursion.schema(), running);
        let (mut plan, mut known) = (&recursion.start, enclosing.to_vec());
        for _ in 0..=limit {
            statement.activity.check_cancelled()?;
            let last = found.add(local.rows(local.prepare(self.with_rows(plan.clone(), &known)?)?))?;
            // EXPLAIN needs only an idea of the rows.
            if last.rows == 0 || self.only_explains {
                return Ok(found.finish());
            }
            (plan, known) = (&recursion.step, enclosing.to_vec());
            known.push((recursion.last_rows.clone(), Arc::new(last)));
            known.extend(recursion.all_rows.clone().map(|stand_in| (stand_in, Arc::new(found.so_far()) as Source)));
        }
        Err(Error::execution(format!(
            "the recursive CTE {} still finds rows after {limit} rounds; give it a condition that ends it, or raise \
             combdb.recursion.limit",
            recursion.name
        )))
    }
}
