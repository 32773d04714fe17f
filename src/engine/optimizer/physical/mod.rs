//! Chooses the nodes that run a logical plan.
//!
//! Every sort and shuffle that a node needs is placed here, and is left out only on the two facts that [`Rows`] keeps.
//! What DataFusion's nodes infer about their rows is never asked, and is hidden from the nodes that would act on it.

mod aggregate;
mod exchange;
mod join;
mod order;
mod rows;

use std::sync::Arc;

use combdb_planner::{Explode, Transform};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, HashMap, NullHandling, Result, UnnestOptions, internal_err};
use datafusion::datasource::source_as_provider;
use datafusion::execution::SessionState;
use datafusion::logical_expr::physical_planning_context::{
    PhysicalPlanningContext, ScalarSubqueryResults, SubqueryIndex,
};
use datafusion::logical_expr::{Expr, Extension, Filter, LogicalPlan, Projection, Subquery, TableScan};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::filter::FilterExecBuilder;
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::scalar_subquery::{ScalarSubqueryExec, ScalarSubqueryLink};
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::unnest::{ListUnnest, UnnestExec};
use futures::executor::block_on;

use super::columns::{Columns, narrowed, read_by};
use crate::base::Activity;
use crate::operators::{DeclaredExec, Host, Plan, TransformExec};
use crate::scan::ListedTable;
use rows::Rows;

type Expression = Arc<dyn PhysicalExpr>;

/// How a plan is to run.
pub(crate) struct Target<'a> {
    /// It has the number of partitions, and of rows in a batch.
    pub state: &'a SessionState,
    pub is_cluster: bool,
    /// Without it, no choice rests on an estimate, and a LIMIT shortens nothing below it.
    pub optimizes: bool,
    /// Joins sort and merge their sides, which can spill as a hash table cannot.
    pub joins_spill: bool,
    /// A hash table of no more rows is built once and shared, which saves shuffling the rows that probe it.
    pub most_shared_rows: f64,
    /// How many bytes each partition may produce before its turn.
    pub look_ahead: usize,
    pub activity: &'a Arc<Activity>,
    pub host: &'a Arc<Host>,
}

/// Plans one query, which may be a scalar subquery.
struct Planner<'a> {
    target: &'a Target<'a>,
    subqueries: PhysicalPlanningContext,
}

/// A plan of one partition.
#[recursive::recursive]
pub(crate) fn plan(query: &LogicalPlan, target: &Target) -> Result<Plan> {
    let (mut numbers, mut links) = (HashMap::new(), Vec::new());
    for subquery in scalar_subqueries(query)? {
        let index = SubqueryIndex::new(links.len());
        links.push(ScalarSubqueryLink { plan: plan(&subquery.subquery, target)?, index });
        numbers.insert(subquery, index);
    }
    let results = ScalarSubqueryResults::new(links.len());
    let planner = Planner { target, subqueries: PhysicalPlanningContext::new(numbers, results.clone()) };
    let rows = planner.merged(planner.rows(query)?)?.plan;
    Ok(if links.is_empty() { rows } else { Arc::new(ScalarSubqueryExec::new(rows, links, results)) })
}

/// Each once, and without those inside them.
fn scalar_subqueries(query: &LogicalPlan) -> Result<Vec<Subquery>> {
    let mut found = Vec::new();
    let mut visit = |part: &Expr| {
        if let Expr::ScalarSubquery(subquery) = part
            && !found.contains(subquery)
        {
            found.push(subquery.clone());
        }
        Ok(TreeNodeRecursion::Continue)
    };
    query.apply(|node| node.apply_expressions(|expr| expr.apply(&mut visit)))?;
    Ok(found)
}

fn all_columns(plan: &LogicalPlan) -> Columns {
    (0..plan.schema().fields().len()).collect()
}

impl Planner<'_> {
    #[recursive::recursive]
    fn rows(&self, node: &LogicalPlan) -> Result<Rows> {
        match node {
            LogicalPlan::TableScan(scan) => self.scan(scan).map(Rows::new),
            LogicalPlan::EmptyRelation(empty) => Ok(Rows::new(match empty.produce_one_row {
                true => Arc::new(PlaceholderRowExec::new(empty.schema.inner().clone())),
                false => Arc::new(EmptyExec::new(empty.schema.inner().clone())),
            })),
            LogicalPlan::SubqueryAlias(alias) => self.rows(&alias.input),
            LogicalPlan::Projection(projection) => self.projection(projection),
            LogicalPlan::Filter(filter) => self.filter(filter, &all_columns(node)),
            LogicalPlan::Join(join) => self.join(join, &all_columns(node)),
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate, None),
            LogicalPlan::Window(window) => self.window(window),
            LogicalPlan::Sort(sort) => self.sort(sort),
            LogicalPlan::Limit(limit) => self.limit(limit),
            LogicalPlan::Union(union) => {
                let inputs = union.inputs.iter().map(|input| Ok(DeclaredExec::unordered(self.rows(input)?.plan)));
                UnionExec::try_new(inputs.collect::<Result<_>>()?).map(Rows::new)
            }
            LogicalPlan::Extension(extension) => self.extension(extension),
            other => internal_err!("the binder makes no {}", other.display()),
        }
    }

    fn partitions(&self) -> usize {
        self.target.state.config().target_partitions()
    }

    fn expression(&self, expr: &Expr, schema: &DFSchema) -> Result<Expression> {
        create_physical_expr(expr, schema, self.target.state.execution_props(), &self.subqueries)
    }

    fn scan(&self, scan: &TableScan) -> Result<Plan> {
        if let Some(table) = ListedTable::of(&scan.source) {
            return Ok(table.execution_plan(scan, self.partitions(), self.target.activity)?);
        }
        block_on(source_as_provider(&scan.source)?.scan(self.target.state, scan.projection.as_ref(), &[], scan.fetch))
    }

    fn projection(&self, projection: &Projection) -> Result<Rows> {
        // These two copy each column that they yield, so they are told which are read.
        let mut schema = projection.input.schema().clone();
        let read = read_by(&projection.expr, &schema);
        let input = match &*projection.input {
            LogicalPlan::Filter(filter) => self.filter(filter, &read)?,
            LogicalPlan::Join(join) => self.join(join, &read)?,
            other => self.rows(other)?,
        };
        if input.plan.schema().fields().len() < schema.fields().len() {
            schema = Arc::new(narrowed(&schema, &read)?);
        }
        let names = projection.schema.fields().iter().map(|field| field.name().clone());
        let values = projection.expr.iter().map(|expr| self.expression(expr, &schema)).collect::<Result<Vec<_>>>()?;
        input.project(values.into_iter().zip(names).collect())
    }

    fn filter(&self, filter: &Filter, wanted: &Columns) -> Result<Rows> {
        let input = self.rows(&filter.input)?;
        let predicate = self.expression(&filter.predicate, filter.input.schema())?;
        let wanted = Vec::from_iter(wanted.iter().copied());
        let plan = FilterExecBuilder::new(predicate, DeclaredExec::unordered(input.plan.clone()))
            .with_batch_size(self.target.state.config().batch_size())
            .apply_projection((wanted.len() < filter.input.schema().fields().len()).then(|| wanted.clone()))?
            .build()?;
        Ok(input.passed_through(Arc::new(plan), |column| wanted.iter().position(|kept| *kept == column)))
    }

    fn extension(&self, Extension { node }: &Extension) -> Result<Rows> {
        let input = self.rows(node.inputs()[0])?;
        if let Some(transform) = node.as_any().downcast_ref::<Transform>() {
            let script = TransformExec::new(&transform.script, self.target.host.clone(), self.merged(input)?.plan)?;
            return Ok(Rows::new(Arc::new(script)));
        }
        let Some(explode) = node.as_any().downcast_ref::<Explode>() else {
            return internal_err!("the binder makes no {}", node.name());
        };
        let array = ListUnnest { index_in_input_schema: explode.index, depth: 1 };
        let nulls = if explode.outer { NullHandling::PreserveAndExpandEmpty } else { NullHandling::Drop };
        let (schema, options) = (node.schema().inner().clone(), UnnestOptions::new().with_null_handling(nulls));
        let plan = UnnestExec::new(input.plan.clone(), vec![array], vec![], schema, options)?;
        Ok(input.passed_through(Arc::new(plan), |column| (column != explode.index).then_some(column)))
    }
}
