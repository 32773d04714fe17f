//! Subqueries in expressions: scalar, EXISTS, IN, ANY and ALL. Each becomes a join, unless it is one value for the
//! whole statement.

mod decorrelate;

use std::rc::Rc;
use std::sync::Arc;

use combdb_functions::Typed;
use combdb_hiveql::ast;
use combdb_types::HiveType;
use datafusion_common::{JoinType, ScalarValue, Spans};
use datafusion_expr::{Aggregate, Expr, LogicalPlan, Projection, SubqueryAlias, lit};
use datafusion_functions_aggregate::count::count;

use crate::binder::{Binder, check_size};
use crate::block::{Block, Deferred, Place};
use crate::expr::ensure::ensure;
use crate::relation::{Field, PlanColumn, Relation};
use crate::subquery::decorrelate::{Correlation, Lifted, outer_references, restore_empty_values};
use crate::{Error, Result, nodes};

pub(crate) struct Subquery {
    plan: LogicalPlan,
    /// The columns that it reads of the block that holds it. It may read those of blocks further out too.
    correlated: Vec<PlanColumn>,
    form: Form,
}

enum Form {
    /// The plan is projections over an aggregate without keys, and has one column.
    Scalar,
    /// Whether some row passes all of these comparisons with the block's row. EXISTS has none.
    Any(Vec<Comparison>),
}

/// It is unknown if `outer` or `inner` is NULL.
struct Comparison {
    outer: Expr,
    inner: Expr,
    holds: Expr,
}

impl Subquery {
    pub fn is_test(&self) -> bool {
        matches!(self.form, Form::Any(_))
    }

    fn comparisons(&self) -> &[Comparison] {
        match &self.form {
            Form::Scalar => &[],
            Form::Any(comparisons) => comparisons,
        }
    }

    /// `correlation`, and then all comparisons.
    fn matching(&self, correlation: &[Expr]) -> Vec<Expr> {
        correlation.iter().chain(self.comparisons().iter().map(|comparison| &comparison.holds)).cloned().collect()
    }

    /// The columns of the enclosing block that it needs.
    pub fn columns_read(&self) -> Vec<PlanColumn> {
        let columns = nodes::columns_read(self.comparisons().iter().map(|comparison| &comparison.outer));
        [columns, self.correlated.clone()].concat()
    }
}

impl Binder<'_> {
    pub(crate) fn scalar_subquery(&mut self, query: &ast::Query, block: &mut Block, place: Place) -> Result<Typed> {
        let Relation { plan, fields, .. } = self.subquery(query, block, place)?;
        let [field] = fields.as_slice() else { return Err(wrong_width(1, &fields)) };
        let (plan, value) = if is_one_row(&plan) { (plan, field.expr()) } else { self.only_row(plan, field)? };
        let plan = self.output(plan, vec![(field.name.clone(), value)])?;
        Ok(Typed::new(self.defer_subquery(plan, Form::Scalar, block)?, field.ty.clone()))
    }

    /// The value of the only row, or NULL if there is none.
    fn only_row(&mut self, plan: LogicalPlan, field: &Field) -> Result<(LogicalPlan, Expr)> {
        let (rows, first) = (self.fresh("rows"), self.fresh(&field.name));
        let mut aggregates = vec![count(lit(1)).alias(&rows.name)];
        let value = if field.ty == HiveType::Void {
            lit(ScalarValue::Null)
        } else {
            aggregates.push(nodes::first_value(field.expr()).alias(&first.name));
            first.into()
        };
        let message = "Scalar subquery expression returns more than one row.".to_owned();
        Ok((nodes::aggregate(plan, vec![], aggregates)?, ensure(value, Expr::Column(rows).lt_eq(lit(1i64)), message)))
    }

    pub(crate) fn exists(&mut self, query: &ast::Query, block: &mut Block, place: Place) -> Result<Typed> {
        let plan = only_existence(self.subquery(query, block, place)?.plan);
        if !outer_references(&plan)?.is_empty() {
            return Ok(Typed::new(self.defer_subquery(plan, Form::Any(vec![]), block)?, HiveType::Boolean));
        }
        let rows = count(lit(1)).alias(self.fresh("rows").name);
        let plan = nodes::aggregate(nodes::limit(plan, 0, Some(1)), vec![], vec![rows])?;
        Ok(Typed::new(self.defer_subquery(plan, Form::Scalar, block)?.gt(lit(0i64)), HiveType::Boolean))
    }

    /// `value <operator> ANY (query)`. IN is `= ANY`.
    pub(crate) fn any(
        &mut self,
        value: &ast::Expr,
        operator: &str,
        query: &ast::Query,
        block: &mut Block,
        place: Place,
    ) -> Result<Typed> {
        let Relation { plan, fields, .. } = self.subquery(query, block, place)?;
        let parts = match value {
            ast::Expr::Call(row) if row.name.name == "struct" && operator == "=" && fields.len() > 1 => &row.args,
            single => std::slice::from_ref(single),
        };
        if parts.len() != fields.len() {
            return Err(wrong_width(parts.len(), &fields));
        }
        let mut comparisons = vec![];
        for (part, field) in parts.iter().zip(&fields) {
            let mut part = self.expr(part, block, place)?;
            if part.expr.is_volatile() {
                part.expr = self.defer(block, "value", Deferred::Computed(part.expr.clone()));
            }
            let holds = self.apply(operator, vec![part.clone(), field.typed()])?.expr;
            let converts_text = part.ty.is_text() != field.ty.is_text();
            let (outer, inner) = match &holds {
                // As in Hive, IN looks for NULL before it converts: text that is no number differs from all numbers.
                Expr::BinaryExpr(converted) if converts_text && operator != "=" => {
                    (Expr::clone(&converted.left), Expr::clone(&converted.right))
                }
                _ => (part.expr, field.expr()),
            };
            comparisons.push(Comparison { outer, inner, holds });
        }
        Ok(Typed::new(self.defer_subquery(plan, Form::Any(comparisons), block)?, HiveType::Boolean))
    }

    fn subquery(&mut self, query: &ast::Query, block: &mut Block, place: Place) -> Result<Relation> {
        if !place.subqueries {
            return Err(Error::coded(10249, format!("Unsupported SubQuery Expression in {}", place.clause)));
        }
        let mut names = self.names.clone();
        names.outer.push(Rc::clone(&block.fields));
        let earlier = std::mem::take(&mut self.outer_aggregates);
        let relation = self.with_names(names, |binder| binder.query(query));
        let aggregates = std::mem::replace(&mut self.outer_aggregates, earlier);
        if !aggregates.is_empty() && !place.aggregates {
            return Err(Error::coded(
                10128,
                format!("Not yet supported place for UDAF: a subquery in {}", place.clause),
            ));
        }
        block.groups.aggregates.extend(aggregates);
        relation.and_then(|relation| check_size(&relation.plan).map(|()| relation))
    }

    fn defer_subquery(&mut self, plan: LogicalPlan, form: Form, block: &mut Block) -> Result<Expr> {
        let mut correlated = outer_references(&plan)?;
        if correlated.is_empty() && matches!(form, Form::Scalar) {
            let subquery = Arc::new(plan);
            return Ok(Expr::ScalarSubquery(datafusion_expr::Subquery {
                subquery,
                outer_ref_columns: vec![],
                spans: Spans::new(),
            }));
        }
        let own = block
            .fields
            .iter()
            .map(|field| &field.column)
            .chain(block.groups.aggregates.iter().map(|(_, column)| column));
        correlated.retain(|column| own.clone().any(|own| own == column));
        Ok(self.defer(block, "subquery", Deferred::Subquery(Rc::new(Subquery { plan, correlated, form }))))
    }

    /// Keeps the rows of `outer` for which a test is true, or for which it is false.
    pub(crate) fn join_test(&mut self, outer: LogicalPlan, subquery: &Subquery, wanted: bool) -> Result<LogicalPlan> {
        let (inner, conditions) = self.decorrelated(&outer, subquery)?;
        let matching = subquery.matching(&conditions);
        if wanted {
            return nodes::join(outer, inner, JoinType::LeftSemi, matching);
        }
        let unmatched = nodes::join(outer, inner.clone(), JoinType::LeftAnti, matching)?;
        if subquery.comparisons().is_empty() {
            return Ok(unmatched);
        }
        let (inner, undecided) = self.undecided(inner, conditions, subquery.comparisons())?;
        nodes::join(unmatched, inner, JoinType::LeftAnti, undecided)
    }

    /// Adds the subquery's value to `outer`, as `result`.
    pub(crate) fn join_value(
        &mut self,
        outer: LogicalPlan,
        subquery: &Subquery,
        result: &PlanColumn,
    ) -> Result<LogicalPlan> {
        let mut outputs = nodes::columns(&outer);
        let (plan, value) = match &subquery.form {
            Form::Scalar => self.join_scalar(outer, subquery)?,
            Form::Any(comparisons) => {
                let (inner, conditions) = self.decorrelated(&outer, subquery)?;
                let (plan, matched) = self.mark(outer, inner.clone(), subquery.matching(&conditions))?;
                if comparisons.is_empty() {
                    (plan, matched)
                } else {
                    let (inner, undecided) = self.undecided(inner, conditions, comparisons)?;
                    let (plan, unknown) = self.mark(plan, inner, undecided)?;
                    (plan, matched.or(unknown.and(lit(ScalarValue::Boolean(None)))))
                }
            }
        };
        outputs.push(value.alias(&result.name));
        nodes::project(plan, outputs)
    }

    fn decorrelated(&mut self, outer: &LogicalPlan, subquery: &Subquery) -> Result<(LogicalPlan, Vec<Expr>)> {
        let correlation = Correlation { outer, columns: &subquery.correlated };
        let Lifted { plan, conditions } = match self.lift(&subquery.plan, &correlation)? {
            Some(lifted) => lifted,
            None => self.per_outer_value(&subquery.plan, &correlation)?,
        };
        Ok((plan, correlation.resolve(conditions)?))
    }

    /// Joins `outer` to the subquery's aggregate, grouped by what it is correlated on. The projections above the
    /// aggregate are computed after the join, where a row without a group has the aggregates of no rows.
    fn join_scalar(&mut self, outer: LogicalPlan, subquery: &Subquery) -> Result<(LogicalPlan, Expr)> {
        let mut projections = vec![];
        let mut below = &subquery.plan;
        while let LogicalPlan::Projection(Projection { expr, input, .. }) = below {
            projections.push(expr);
            below = input;
        }
        let correlation = Correlation { outer: &outer, columns: &subquery.correlated };
        let mut plan = match below {
            LogicalPlan::Aggregate(aggregate) => {
                let Lifted { plan: groups, conditions } = self.grouped_by_correlation(aggregate, &correlation)?;
                let joined = nodes::join(outer.clone(), groups, JoinType::Left, correlation.resolve(conditions)?)?;
                restore_empty_values(joined, aggregate)?
            }
            _ => outer.clone(),
        };
        for exprs in projections.into_iter().rev() {
            plan = nodes::extend(plan, correlation.resolve(exprs.clone())?)?;
        }
        Ok((plan, Expr::Column(PlanColumn::from(subquery.plan.schema().qualified_field(0)))))
    }

    /// The rows and conditions with which an unmatched row of the block meets a NULL comparison. Of a single
    /// comparison only the NULLs matter, so few distinct rows are left and they need no equality to join on.
    fn undecided(
        &mut self,
        inner: LogicalPlan,
        mut conditions: Vec<Expr>,
        comparisons: &[Comparison],
    ) -> Result<(LogicalPlan, Vec<Expr>)> {
        let (mut computed, mut inner_nulls) = (vec![], vec![]);
        for Comparison { outer, inner, holds } in comparisons {
            let inner_is_null = self.column_for("is_null", inner.clone().is_null(), &mut computed);
            inner_nulls.push(Expr::from(inner_is_null.clone()));
            let is_unknown = outer.clone().is_null().or(inner_is_null.into());
            conditions.push(if comparisons.len() == 1 { is_unknown } else { is_unknown.or(holds.clone()) });
        }
        // One of the two rows must have a NULL. Put as an inequality, that finds the candidates without trying all pairs.
        let outer_is_whole = nodes::all_of(comparisons.iter().map(|it| it.outer.clone().is_not_null()).collect());
        let either = nodes::any_of(inner_nulls).zip(outer_is_whole).filter(|_| comparisons.len() > 1);
        conditions.extend(either.map(|(inner_has_null, outer_is_whole)| inner_has_null.gt_eq(outer_is_whole)));
        let inner = nodes::extend(inner, computed)?;
        let mut read = nodes::columns_read(&conditions);
        read.retain(|column| inner.schema().has_column(column));
        let inner =
            if read.is_empty() { inner } else { nodes::distinct(inner, read.into_iter().map(Expr::Column).collect())? };
        Ok((inner, conditions))
    }

    /// Adds a column that tells whether some row of `inner` meets the conditions.
    fn mark(&mut self, outer: LogicalPlan, inner: LogicalPlan, conditions: Vec<Expr>) -> Result<(LogicalPlan, Expr)> {
        // DataFusion calls the column `mark`, and qualifies it as the right side is qualified.
        let alias = self.fresh("subquery").name;
        let mut read = nodes::columns_read(&conditions);
        read.retain(|column| inner.schema().has_column(column));
        let values = read.iter().map(|column| (column.name.clone(), column.clone().into()));
        let inner = self.output(inner, values.chain([("row".to_owned(), lit(true))]).collect())?;
        let inner = LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(
            Arc::new(inner),
            datafusion_common::TableReference::bare(alias),
        )?);
        let renamed = inner.schema().columns();
        let rename = |part: &Expr| {
            read.iter().position(|column| part.try_as_col() == Some(column)).map(|at| renamed[at].clone().into())
        };
        let conditions =
            conditions.into_iter().map(|condition| nodes::replace(condition, rename)).collect::<Result<_>>()?;

        let mut outputs = nodes::columns(&outer);
        let plan = nodes::join(outer, inner, JoinType::LeftMark, conditions)?;
        let (mark, matched) = (PlanColumn::from(plan.schema().qualified_field(outputs.len())), self.fresh("matched"));
        outputs.push(Expr::Column(mark).alias(&matched.name));
        Ok((nodes::project(plan, outputs)?, matched.into()))
    }
}

/// The comparison that is true where `operator` is false.
pub(crate) fn opposite(operator: &str) -> Result<&'static str> {
    Ok(match operator {
        "=" => "<>",
        "<>" => "=",
        "<" => ">=",
        "<=" => ">",
        ">" => "<=",
        ">=" => "<",
        _ => return Err(Error::new(format!("{operator} ALL is not supported"))),
    })
}

fn wrong_width(wanted: usize, fields: &[Field]) -> Error {
    Error::coded(
        10250,
        format!("Invalid SubQuery expression: it must have {wanted} column(s), and has {}", fields.len()),
    )
}

/// Whether the plan is projections over an aggregate without keys, or over no table at all.
fn is_one_row(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => is_one_row(&projection.input),
        LogicalPlan::Aggregate(Aggregate { group_expr, .. }) => group_expr.is_empty(),
        LogicalPlan::EmptyRelation(relation) => relation.produce_one_row,
        _ => false,
    }
}

/// Drops the top nodes that cannot change whether there is a row.
fn only_existence(plan: LogicalPlan) -> LogicalPlan {
    let input = match &plan {
        LogicalPlan::Projection(projection) => &projection.input,
        LogicalPlan::Sort(sort) => &sort.input,
        LogicalPlan::Window(window) => &window.input,
        LogicalPlan::Limit(limit) if limit.skip.is_none() && limit.fetch.as_deref() != Some(&lit(0i64)) => &limit.input,
        _ => return plan,
    };
    only_existence((**input).clone())
}
