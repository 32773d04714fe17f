//! Rewrites a correlated subquery as a plan that stands alone, and the conditions that join it to the outer rows.
//!
//! Most subqueries are correlated only in their filters, which can be lifted out to become the join's conditions. Any
//! other is computed once for each distinct outer value, by joining those values in at its leaves (Neumann and
//! Kemper's unnesting of arbitrary queries).

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::JoinType;
use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_expr::utils::split_conjunction_owned;
use datafusion_expr::{
    Aggregate, BinaryExpr, Expr, ExprSchemable, FetchType, Join, Limit, LogicalPlan, Operator, SkipType, SubqueryAlias,
    cast, lit,
};

use crate::binder::Binder;
use crate::relation::PlanColumn;
use crate::{Error, Explode, Result, nodes};

/// The outer rows, and their columns that the subquery reads.
pub(crate) struct Correlation<'a> {
    pub outer: &'a LogicalPlan,
    pub columns: &'a [PlanColumn],
}

pub(crate) struct Lifted {
    pub plan: LogicalPlan,
    /// They may still hold outer references, which [`Correlation::resolve`] replaces.
    pub conditions: Vec<Expr>,
}

/// A plan that yields its rows for every outer value. `keys` hold that value, one for each correlated column.
struct Keyed {
    plan: LogicalPlan,
    keys: Vec<Expr>,
}

impl Correlation<'_> {
    fn index(&self, expr: &Expr) -> Option<usize> {
        let Expr::OuterReferenceColumn(_, column) = expr else { return None };
        self.columns.iter().position(|known| known == column)
    }

    fn is_in(&self, expr: &Expr) -> bool {
        expr.exists(|part| Ok(self.index(part).is_some())).unwrap_or(true)
    }

    fn is_under(&self, plan: &LogicalPlan) -> Result<bool> {
        Ok(outer_references(plan)?.iter().any(|column| self.columns.contains(column)))
    }

    /// Turns outer references into plain columns, for a node that has the outer rows as its input.
    pub fn resolve(&self, exprs: Vec<Expr>) -> Result<Vec<Expr>> {
        let column = |part: &Expr| Some(self.columns[self.index(part)?].clone().into());
        exprs.into_iter().map(|expr| nodes::replace(expr, column)).collect()
    }

    /// The outer rows' keys. A float's is its text: the subquery may tell -0.0 from 0.0, which a grouping would not.
    fn outer_keys(&self) -> Result<Vec<Expr>> {
        let key = |column: &PlanColumn| {
            let value = Expr::Column(column.clone());
            let is_float = value.get_type(self.outer.schema())?.is_floating();
            Ok(if is_float { cast(value, DataType::Utf8View) } else { value })
        };
        self.columns.iter().map(key).collect()
    }

    fn substitute(&self, exprs: Vec<Expr>, keys: &[Expr]) -> Result<Vec<Expr>> {
        let value = |part: &Expr| {
            let Expr::OuterReferenceColumn(field, _) = part else { return None };
            let key = keys[self.index(part)?].clone();
            Some(if field.data_type().is_floating() { cast(key, field.data_type().clone()) } else { key })
        };
        exprs.into_iter().map(|expr| nodes::replace(expr, value)).collect()
    }
}

/// The columns of enclosing queries that `plan` reads.
pub(crate) fn outer_references(plan: &LogicalPlan) -> Result<Vec<PlanColumn>> {
    let mut columns = vec![];
    let mut visit = |part: &Expr| {
        if let Expr::OuterReferenceColumn(_, column) = part
            && !columns.contains(column)
        {
            columns.push(column.clone());
        }
        Ok(TreeNodeRecursion::Continue)
    };
    plan.apply(|node| node.apply_expressions(|expr| expr.apply(&mut visit)))?;
    Ok(columns)
}

/// After a left join to the groups of `aggregate`, gives a row without a group the values for no rows: a count is 0.
pub(crate) fn restore_empty_values(joined: LogicalPlan, aggregate: &Aggregate) -> Result<LogicalPlan> {
    let mut outputs = nodes::columns(&joined);
    for (expr, field) in aggregate.aggr_expr.iter().zip(aggregate.schema.fields()) {
        let Expr::AggregateFunction(function) = expr.clone().unalias() else { continue };
        let empty = function.func.default_value(field.data_type())?;
        if !empty.is_null() {
            let index = joined.schema().index_of_column(&PlanColumn::from_name(field.name()))?;
            outputs[index] = nodes::or_else(outputs[index].clone(), lit(empty)).alias(field.name());
        }
    }
    nodes::project(joined, outputs)
}

fn join_conditions(join: &Join) -> Vec<Expr> {
    join.filter.clone().map(split_conjunction_owned).unwrap_or_default()
}

/// Whether each row of the result comes from one row of the left side, whatever the other left rows are.
fn follows_left(kind: JoinType) -> bool {
    matches!(kind, JoinType::Inner | JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark)
}

fn has_grouping_sets(aggregate: &Aggregate) -> bool {
    matches!(aggregate.group_expr.as_slice(), [Expr::GroupingSet(_)])
}

fn unsupported(what: &str) -> Error {
    Error::coded(10249, format!("Unsupported SubQuery Expression: {what} cannot depend on an outer query's columns"))
}

impl Binder<'_> {
    /// Moves the correlated filters out of `plan`, if nothing else in it is correlated and nothing is in their way.
    #[recursive::recursive]
    pub(crate) fn lift(&mut self, plan: &LogicalPlan, correlation: &Correlation) -> Result<Option<Lifted>> {
        if !correlation.is_under(plan)? {
            return Ok(Some(Lifted { plan: plan.clone(), conditions: vec![] }));
        }
        let split = |conditions: Vec<Expr>| conditions.into_iter().partition::<Vec<_>, _>(|c| correlation.is_in(c));
        let is_own = |exprs: &[Expr]| !exprs.iter().any(|expr| correlation.is_in(expr));
        Ok(Some(match plan {
            LogicalPlan::Filter(filter) => {
                let Some(input) = self.lift(&filter.input, correlation)? else { return Ok(None) };
                let (lifted, kept) = split(split_conjunction_owned(filter.predicate.clone()));
                Lifted { plan: nodes::filter(input.plan, kept)?, conditions: [input.conditions, lifted].concat() }
            }
            LogicalPlan::Projection(projection) if is_own(&projection.expr) => {
                let Some(Lifted { plan, conditions }) = self.lift(&projection.input, correlation)? else {
                    return Ok(None);
                };
                let read = nodes::columns_read(&conditions).into_iter().map(Expr::Column);
                Lifted {
                    plan: nodes::project(plan, projection.expr.iter().cloned().chain(read).collect())?,
                    conditions,
                }
            }
            LogicalPlan::Aggregate(aggregate) if !aggregate.group_expr.is_empty() && !has_grouping_sets(aggregate) => {
                return self.lift_over_aggregate(aggregate, correlation);
            }
            LogicalPlan::Join(join) if join.join_type == JoinType::Inner => {
                let Some(left) = self.lift(&join.left, correlation)? else { return Ok(None) };
                let Some(right) = self.lift(&join.right, correlation)? else { return Ok(None) };
                let (lifted, kept) = split(join_conditions(join));
                let plan = nodes::join(left.plan, right.plan, JoinType::Inner, kept)?;
                Lifted { plan, conditions: [left.conditions, right.conditions, lifted].concat() }
            }
            LogicalPlan::Join(join)
                if follows_left(join.join_type)
                    && is_own(join.filter.as_slice())
                    && !correlation.is_under(&join.right)? =>
            {
                let Some(Lifted { plan, conditions }) = self.lift(&join.left, correlation)? else { return Ok(None) };
                Lifted {
                    plan: nodes::join(plan, (*join.right).clone(), join.join_type, join_conditions(join))?,
                    conditions,
                }
            }
            _ => return Ok(None),
        }))
    }

    /// An equality with the outer row passes an aggregate if its inner side becomes one more key.
    fn lift_over_aggregate(&mut self, aggregate: &Aggregate, correlation: &Correlation) -> Result<Option<Lifted>> {
        if aggregate.aggr_expr.iter().any(|expr| correlation.is_in(expr)) {
            return Ok(None);
        }
        let Some(Lifted { plan, mut conditions }) = self.lift(&aggregate.input, correlation)? else { return Ok(None) };
        let (mut keys, mut computed) = (aggregate.group_expr.clone(), vec![]);
        for condition in conditions.iter_mut().filter(|condition| condition.any_column_refs()) {
            let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq | Operator::IsNotDistinctFrom, right }) =
                condition
            else {
                return Ok(None);
            };
            let (inner, outer) = if left.any_column_refs() { (left, right) } else { (right, left) };
            if outer.any_column_refs() || correlation.is_in(inner) {
                return Ok(None);
            }
            **inner = self.column_for("key", (**inner).clone(), &mut computed).into();
            keys.push((**inner).clone());
        }
        let plan = nodes::aggregate(nodes::extend(plan, computed)?, keys, aggregate.aggr_expr.clone())?;
        Ok(Some(Lifted { plan, conditions }))
    }

    /// An aggregate without keys, as one group for each outer value that has rows.
    pub(crate) fn grouped_by_correlation(
        &mut self,
        aggregate: &Aggregate,
        correlation: &Correlation,
    ) -> Result<Lifted> {
        if let Some(lifted) = self.lift_over_aggregate(aggregate, correlation)? {
            return Ok(lifted);
        }
        matching_outer_row(self.keyed_groups(aggregate, correlation)?, correlation)
    }

    pub(crate) fn per_outer_value(&mut self, plan: &LogicalPlan, correlation: &Correlation) -> Result<Lifted> {
        matching_outer_row(self.keyed(plan, correlation)?, correlation)
    }

    /// The distinct values of the correlated columns, under new names.
    fn outer_values(&mut self, correlation: &Correlation) -> Result<Keyed> {
        let values =
            correlation.columns.iter().map(|column| column.name.clone()).zip(correlation.outer_keys()?).collect();
        let plan = self.output(source_of(correlation.outer, correlation.columns)?, values)?;
        let keys = nodes::columns(&plan);
        Ok(Keyed { plan: nodes::distinct(plan, keys.clone())?, keys })
    }

    #[recursive::recursive]
    fn keyed(&mut self, plan: &LogicalPlan, correlation: &Correlation) -> Result<Keyed> {
        if !correlation.is_under(plan)? {
            let Keyed { plan: values, keys } = self.outer_values(correlation)?;
            return Ok(Keyed { plan: nodes::join(plan.clone(), values, JoinType::Inner, vec![])?, keys });
        }
        let input = match plan {
            LogicalPlan::Aggregate(aggregate) => return self.keyed_aggregate(aggregate, correlation),
            LogicalPlan::Join(join) => return self.keyed_join(join, correlation),
            LogicalPlan::Limit(limit) => return self.keyed_limit(limit, correlation),
            LogicalPlan::Union(union) => return self.keyed_union(&union.inputs, correlation),
            other => other.inputs().pop().ok_or_else(|| unsupported(&other.display().to_string()))?,
        };
        let Keyed { plan: input, mut keys } = self.keyed(input, correlation)?;
        let mut exprs = correlation.substitute(plan.expressions(), &keys)?;
        let plan = match plan {
            LogicalPlan::Filter(_) => nodes::filter(input, exprs)?,
            LogicalPlan::Projection(_) => nodes::project(input, [exprs, keys.clone()].concat())?,
            LogicalPlan::Sort(_) => input,
            LogicalPlan::Window(_) => {
                for expr in &mut exprs {
                    if let Expr::Alias(alias) = expr
                        && let Expr::WindowFunction(function) = &mut *alias.expr
                    {
                        function.params.partition_by.extend(keys.iter().cloned());
                    }
                }
                nodes::window(input, exprs)?
            }
            LogicalPlan::SubqueryAlias(SubqueryAlias { alias, .. }) => {
                for key in &mut keys {
                    if let Expr::Column(column) = key {
                        column.relation = Some(alias.clone());
                    }
                }
                LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(Arc::new(input), alias.clone())?)
            }
            LogicalPlan::Extension(extension) if extension.node.as_any().is::<Explode>() => {
                plan.with_new_exprs(exprs, vec![input])?
            }
            _ => return Err(unsupported("TRANSFORM")),
        };
        Ok(Keyed { plan, keys })
    }

    fn keyed_groups(&mut self, aggregate: &Aggregate, correlation: &Correlation) -> Result<Keyed> {
        if has_grouping_sets(aggregate) {
            return Err(unsupported("grouping sets"));
        }
        let Keyed { plan, keys } = self.keyed(&aggregate.input, correlation)?;
        let aggregates = correlation.substitute(aggregate.aggr_expr.clone(), &keys)?;
        Ok(Keyed { plan: nodes::aggregate(plan, [aggregate.group_expr.as_slice(), &keys].concat(), aggregates)?, keys })
    }

    fn keyed_aggregate(&mut self, aggregate: &Aggregate, correlation: &Correlation) -> Result<Keyed> {
        let groups = self.keyed_groups(aggregate, correlation)?;
        if !aggregate.group_expr.is_empty() {
            return Ok(groups);
        }
        // Without keys there is a row even for an outer value that has no input.
        let Keyed { plan: values, keys } = self.outer_values(correlation)?;
        let joined = nodes::join(values, groups.plan, JoinType::Left, same_values(&keys, &groups.keys))?;
        Ok(Keyed { plan: restore_empty_values(joined, aggregate)?, keys })
    }

    fn keyed_join(&mut self, join: &Join, correlation: &Correlation) -> Result<Keyed> {
        let (kind, conditions) = (join.join_type, join_conditions(join));
        if follows_left(kind) && !correlation.is_under(&join.right)? {
            let Keyed { plan, keys } = self.keyed(&join.left, correlation)?;
            let conditions = correlation.substitute(conditions, &keys)?;
            return Ok(Keyed { plan: nodes::join(plan, (*join.right).clone(), kind, conditions)?, keys });
        }
        let right = self.keyed(&join.right, correlation)?;
        if matches!(kind, JoinType::Inner | JoinType::Right) && !correlation.is_under(&join.left)? {
            let conditions = correlation.substitute(conditions, &right.keys)?;
            return Ok(Keyed {
                plan: nodes::join((*join.left).clone(), right.plan, kind, conditions)?,
                keys: right.keys,
            });
        }
        let left = self.keyed(&join.left, correlation)?;
        let conditions =
            [correlation.substitute(conditions, &left.keys)?, same_values(&left.keys, &right.keys)].concat();
        let plan = nodes::join(left.plan, right.plan, kind, conditions)?;
        let mut computed = vec![];
        let keys = match kind {
            JoinType::Right => right.keys,
            JoinType::Full => {
                let either = |(left, right)| self.column_for("key", nodes::or_else(left, right), &mut computed).into();
                left.keys.into_iter().zip(right.keys).map(either).collect()
            }
            _ => left.keys,
        };
        Ok(Keyed { plan: nodes::extend(plan, computed)?, keys })
    }

    /// LIMIT counts the rows of each outer value apart.
    fn keyed_limit(&mut self, limit: &Limit, correlation: &Correlation) -> Result<Keyed> {
        let (SkipType::Literal(skip), FetchType::Literal(fetch)) = (limit.get_skip_type()?, limit.get_fetch_type()?)
        else {
            return Err(unsupported("LIMIT"));
        };
        let (input, order) = match &*limit.input {
            LogicalPlan::Sort(sort) => (&*sort.input, sort.expr.clone()),
            input => (input, vec![]),
        };
        let Keyed { plan, keys } = self.keyed(input, correlation)?;
        let number = self.fresh("row_number");
        let plan = nodes::number_rows(plan, keys.clone(), order, &number)?;
        let mut bounds = vec![Expr::Column(number.clone()).gt(lit(skip as u64))];
        bounds.extend(fetch.map(|fetch| Expr::Column(number).lt_eq(lit((skip + fetch) as u64))));
        Ok(Keyed { plan: nodes::filter(plan, bounds)?, keys })
    }

    fn keyed_union(&mut self, inputs: &[Arc<LogicalPlan>], correlation: &Correlation) -> Result<Keyed> {
        let names: Vec<_> = correlation.columns.iter().map(|column| self.fresh(&column.name)).collect();
        let mut plans = vec![];
        for input in inputs {
            let Keyed { plan, keys } = self.keyed(input, correlation)?;
            let keys = keys.into_iter().zip(&names).map(|(key, name)| key.alias(&name.name));
            plans.push(nodes::project(plan, nodes::columns(input).into_iter().chain(keys).collect())?);
        }
        Ok(Keyed { plan: nodes::union(plans)?, keys: names.into_iter().map(Expr::Column).collect() })
    }
}

/// A part of `plan` that has all of its values for `columns`, and perhaps more. It leaves out the joins of earlier
/// subqueries, each of which would otherwise double the plan.
fn source_of(plan: &LogicalPlan, columns: &[PlanColumn]) -> Result<LogicalPlan> {
    let has =
        |plan: &LogicalPlan, columns: &[PlanColumn]| columns.iter().all(|column| plan.schema().has_column(column));
    match plan {
        LogicalPlan::Projection(projection)
            if columns.iter().all(|column| projection.expr.contains(&column.clone().into())) =>
        {
            source_of(&projection.input, columns)
        }
        LogicalPlan::Join(join)
            if join.join_type != JoinType::Inner && follows_left(join.join_type) && has(&join.left, columns) =>
        {
            source_of(&join.left, columns)
        }
        LogicalPlan::Filter(filter) => {
            let input = source_of(&filter.input, columns)?;
            let mut conditions = split_conjunction_owned(filter.predicate.clone());
            conditions.retain(|condition| !condition.is_volatile() && has(&input, &nodes::columns_read([condition])));
            nodes::filter(input, conditions)
        }
        other => Ok(other.clone()),
    }
}

fn same_values(left: &[Expr], right: &[Expr]) -> Vec<Expr> {
    left.iter().zip(right).map(|(left, right)| nodes::null_safe_equal(left.clone(), right.clone())).collect()
}

fn matching_outer_row(keyed: Keyed, correlation: &Correlation) -> Result<Lifted> {
    Ok(Lifted { plan: keyed.plan, conditions: same_values(&correlation.outer_keys()?, &keyed.keys) })
}
