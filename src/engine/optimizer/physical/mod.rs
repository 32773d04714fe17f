//! Chooses the nodes that run a logical plan.
//!
//! Every sort and shuffle that a node needs is placed here, and is left out only on the two facts that [`Rows`] keeps.

mod aggregate;
mod exchange;
mod join;
mod order;
mod rows;
mod window;

use std::cell::{Cell, RefCell};
use std::sync::{Arc, LazyLock};

use combdb_planner::Transform;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, HashMap, Result, internal_datafusion_err, internal_err};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::{
    PhysicalPlanningContext, ScalarSubqueryResults, SubqueryIndex,
};
use datafusion::logical_expr::{self, Expr, Extension, LogicalPlan, Projection, Subquery, TableScan};
use datafusion::physical_expr::create_physical_expr;
use datafusion::physical_plan::scalar_subquery::{ScalarSubqueryExec, ScalarSubqueryLink};

use super::columns::{Columns, narrowed, read_by};
use super::estimate::{self, Estimate};
use super::sharing::SharedRows;
use super::unaliased;
use crate::base::Activity;
use crate::operators::{
    Explode, Expression, Filter, FrameRows, Gather, Generate, Host, Kept, KeptRows, Plan, Shared, Step, TransformExec,
    Union,
};
use crate::scan::ListedTable;
use rows::Rows;

/// How a plan is to run.
pub(crate) struct Target<'a> {
    pub partitions: usize,
    pub is_cluster: bool,
    /// Without it, no choice rests on an estimate, and a LIMIT shortens nothing below it.
    pub optimizes: bool,
    /// Whether rows are estimated, which may read the footers of files.
    pub estimates: bool,
    /// A hash table of no more rows is built once and shared, which saves shuffling the rows that probe it.
    pub most_shared_rows: f64,
    pub activity: &'a Activity,
    pub host: &'a Arc<Host>,
}

/// The steps of the shared parts that have been planned, by their numbers and whether their order is seen.
type SharedSteps = RefCell<HashMap<(usize, bool), Plan>>;

/// Plans one query, which may be a scalar subquery or a shared part.
struct Planner<'a> {
    target: &'a Target<'a>,
    shared: &'a SharedSteps,
    subqueries: PhysicalPlanningContext,
    /// Of the nodes that have been planned.
    estimates: RefCell<HashMap<*const LogicalPlan, Estimate>>,
    /// For the window that is planned next.
    wanted_ranks: RefCell<Vec<(Column, usize)>>,
    /// Whether an aggregate such as `collect_list` will show the order of the rows that are being planned. They then
    /// come as they do in Hive with one mapper and one reducer, which is how it runs all but large tables.
    is_order_seen: Cell<bool>,
}

/// How a query's rows are read.
enum Wanted {
    OnePartition,
    Partitions { is_order_seen: bool },
}

/// A plan of one partition.
pub(crate) fn plan(query: &LogicalPlan, target: &Target) -> Result<Plan> {
    plan_query(query, target, &SharedSteps::default(), Wanted::OnePartition)
}

#[recursive::recursive]
fn plan_query(query: &LogicalPlan, target: &Target, shared: &SharedSteps, wanted: Wanted) -> Result<Plan> {
    let (mut numbers, mut links) = (HashMap::new(), Vec::new());
    for subquery in scalar_subqueries(query)? {
        let index = SubqueryIndex::new(links.len());
        links.push(ScalarSubqueryLink {
            plan: plan_query(&subquery.subquery, target, shared, Wanted::OnePartition)?,
            index,
        });
        numbers.insert(subquery, index);
    }
    let results = ScalarSubqueryResults::new(links.len());
    let subqueries = PhysicalPlanningContext::new(numbers, results.clone());
    let (estimates, wanted_ranks, is_order_seen) = Default::default();
    let planner = Planner { target, shared, subqueries, estimates, wanted_ranks, is_order_seen };
    let rows = match wanted {
        Wanted::OnePartition => planner.merged(planner.rows(query)?)?.plan,
        Wanted::Partitions { is_order_seen } => planner.seeing_order(is_order_seen, || planner.rows(query))?.plan,
    };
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

fn columns_of(schema: &DFSchema) -> impl Iterator<Item = (&str, arrow::datatypes::DataType)> {
    schema.fields().iter().map(|field| (field.name().as_str(), field.data_type().clone()))
}

impl Planner<'_> {
    #[recursive::recursive]
    fn rows(&self, node: &LogicalPlan) -> Result<Rows> {
        self.target.activity.check_cancelled()?;
        let rows = match node {
            LogicalPlan::TableScan(scan) => self.scan(scan)?,
            LogicalPlan::EmptyRelation(empty) => {
                let nulls =
                    empty.schema.fields().iter().map(|field| arrow::array::new_null_array(field.data_type(), 1));
                let row = empty
                    .produce_one_row
                    .then(|| combdb_kernels::with_columns(empty.schema.inner(), nulls.collect(), 1));
                Rows::new(Step::plan(
                    Kept::constant(Vec::from_iter(row.transpose()?)),
                    Vec::new(),
                    columns_of(&empty.schema),
                ))
            }
            LogicalPlan::SubqueryAlias(alias) => self.rows(&alias.input)?,
            LogicalPlan::Projection(projection) => self.projection(projection)?,
            LogicalPlan::Filter(filter) => self.filter(filter, &all_columns(node))?,
            LogicalPlan::Join(join) => self.join(join, &all_columns(node))?,
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate, None)?,
            LogicalPlan::Window(window) => self.seeing_order(false, || self.window(window))?,
            LogicalPlan::Sort(sort) => self.seeing_order(false, || self.sort(sort))?,
            LogicalPlan::Limit(limit) => self.limit(limit)?,
            LogicalPlan::Union(union) => self.union(union)?,
            LogicalPlan::Extension(extension) => self.extension(extension)?,
            other => return internal_err!("the binder makes no {}", other.display()),
        };
        Ok(self.noting_estimate(node, rows))
    }

    /// Calls `plan` with this for [`Self::is_order_seen`]. A cluster keeps no order, since one task would get all rows.
    fn seeing_order<T>(&self, is_seen: bool, plan: impl FnOnce() -> T) -> T {
        let before = self.is_order_seen.replace(is_seen && !self.target.is_cluster);
        let planned = plan();
        self.is_order_seen.set(before);
        planned
    }

    /// For a node whose inputs have been planned.
    fn noting_estimate(&self, node: &LogicalPlan, rows: Rows) -> Rows {
        let mut estimates = self.estimates.borrow_mut();
        let inputs = node.inputs().into_iter().map(|input| estimates.remove(&std::ptr::from_ref(input)));
        if let Some(inputs) = inputs.collect::<Option<_>>().filter(|_| self.target.estimates) {
            let estimate = estimate::of_node(node, inputs);
            // The steps that only pick columns are not shown.
            let mut steps = std::iter::successors(Some(&rows.plan), |plan| plan.children().first().copied());
            steps.find(|plan| Step::is_shown(plan)).into_iter().for_each(|plan| Step::expect(plan, estimate.rows));
            estimates.insert(node, estimate);
        }
        rows
    }

    /// Of a node that has been planned, and whose parent has not.
    fn estimated_rows(&self, node: &LogicalPlan) -> Option<f64> {
        self.estimates.borrow().get(&std::ptr::from_ref(node)).map(|estimate| estimate.rows)
    }

    fn partitions(&self) -> usize {
        self.target.partitions
    }

    fn expression(&self, expr: &Expr, schema: &DFSchema) -> Result<Expression> {
        static PROPERTIES: LazyLock<ExecutionProps> = LazyLock::new(ExecutionProps::new);
        create_physical_expr(expr, schema, &PROPERTIES, &self.subqueries)
    }

    fn scan(&self, scan: &TableScan) -> Result<Rows> {
        if let Some(table) = ListedTable::of(&scan.source) {
            return Ok(Rows::new(table.execution_plan(scan, self.partitions(), self.target.is_cluster)?));
        }
        let columns = scan.projection.clone().unwrap_or_else(|| (0..scan.source.schema().fields().len()).collect());
        if let Some(frame) = FrameRows::of(&scan.source) {
            return frame.plan(&columns, self.partitions()).map(Rows::new);
        }
        if let Some(kept) = KeptRows::of(&scan.source) {
            return Rows::new((kept.plan)(self.partitions())).pick(columns);
        }
        let undefined = || internal_datafusion_err!("the table {} has no rows to read", scan.table_name);
        let source = SharedRows::of(&scan.source).ok_or_else(undefined)?;
        let key = (source.number, self.is_order_seen.get());
        let known = self.shared.borrow().get(&key).cloned();
        let step = match known {
            Some(step) => step,
            None => {
                let part = Wanted::Partitions { is_order_seen: self.is_order_seen.get() };
                let rows = plan_query(source.definition().ok_or_else(undefined)?, self.target, self.shared, part)?;
                self.shared.borrow_mut().entry(key).or_insert(Step::over(Shared::new(source.number), rows)).clone()
            }
        };
        Rows::new(step).pick(
            columns
                .into_iter()
                .map(|column| source.place_of(column))
                .collect::<Option<Vec<_>>>()
                .ok_or_else(undefined)?,
        )
    }

    fn projection(&self, projection: &Projection) -> Result<Rows> {
        // These two copy each column that they yield, so they are told which are read.
        let mut schema = projection.input.schema().clone();
        let read = read_by(&projection.expr, &schema);
        let input = match &*projection.input {
            LogicalPlan::Filter(filter) => self.noting_estimate(&projection.input, self.filter(filter, &read)?),
            LogicalPlan::Join(join) => self.noting_estimate(&projection.input, self.join(join, &read)?),
            other => self.rows(other)?,
        };
        if input.width() < schema.fields().len() {
            schema = Arc::new(narrowed(&schema, &read)?);
        }
        let names = projection.schema.fields().iter().map(|field| field.name().clone());
        let values = projection.expr.iter().map(|expr| self.expression(expr, &schema)).collect::<Result<Vec<_>>>()?;
        input.project(values.into_iter().zip(names).collect())
    }

    fn filter(&self, filter: &logical_expr::Filter, wanted: &Columns) -> Result<Rows> {
        self.note_wanted_ranks(filter);
        let (input, schema) = (self.rows(&filter.input)?, filter.input.schema());
        let step = Filter {
            condition: self.expression(&filter.predicate, schema)?,
            outputs: wanted.iter().copied().collect(),
        };
        let plan = Step::plan(step, vec![input.plan.clone()], columns_of(&narrowed(schema, wanted)?));
        Ok(input.passed_through(plan, |column| wanted.iter().position(|kept| *kept == column)))
    }

    fn union(&self, union: &logical_expr::Union) -> Result<Rows> {
        let inputs = union.inputs.iter().map(|input| self.rows(input)).collect::<Result<Vec<_>>>()?;
        let united = |inputs| Step::plan(Union, inputs, columns_of(&union.schema));
        let rows = Rows::new(united(inputs.iter().map(|input| input.plan.clone()).collect()));
        if !self.is_order_seen.get() || self.can_keep_order(&rows)? {
            return Ok(rows);
        }
        let inputs: Vec<_> = inputs.into_iter().map(|input| Ok(self.merged(input)?.plan)).collect::<Result<_>>()?;
        Ok(Rows::new(Step::over(Gather::InOrder(inputs.len()), united(inputs))))
    }

    fn extension(&self, Extension { node }: &Extension) -> Result<Rows> {
        let input = self.rows(node.inputs()[0])?;
        if let Some(transform) = node.as_any().downcast_ref::<Transform>() {
            let script = TransformExec::new(&transform.script, self.target.host.clone(), self.merged(input)?.plan)?;
            return Ok(Rows::new(Arc::new(script)));
        }
        let Some(&combdb_planner::Explode { index: array, outer, ref function, .. }) = node.as_any().downcast_ref()
        else {
            return internal_err!("the binder makes no {}", node.name());
        };
        if let Some(call) = function.clone() {
            let step = Generate { call, arguments: array, outer };
            return Ok(Rows::new(Step::plan(step, vec![self.merged(input)?.plan], columns_of(node.schema()))));
        }
        let plan = Step::plan(Explode { array, outer }, vec![input.plan.clone()], columns_of(node.schema()));
        Ok(input.passed_through(plan, |column| (column != array).then_some(column)))
    }
}
