//! The default partition of a text column is NULL, and yet scripts name it: `p = '__HIVE_DEFAULT_PARTITION__'`.
//!
//! Such a comparison reads a marked copy of the column, which has the name in that partition's rows. The copy is made at
//! the scan and carried up beside the column, so a NULL that an outer join or a ROLLUP adds is never taken for it.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::DataType;
use combdb_functions::Typed;
use combdb_hiveql::ast::PartitionValue;
use combdb_types::HiveType;
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{DataFusionError, ScalarValue};
use datafusion_expr::{Aggregate, Expr, LogicalPlan, Projection, TryCast, cast, lit, try_cast};
use datafusion_functions_aggregate::expr_fn::max;

use crate::binder::Binder;
use crate::relation::{Field, PlanColumn};
use crate::{Explode, Result, nodes};

#[derive(Default)]
pub(crate) struct NullPartitions {
    /// The marked copy of each text partition column, over the columns of its scan.
    marked: HashMap<PlanColumn, Expr>,
    /// The statement compares some column with the name.
    is_named: bool,
}

impl NullPartitions {
    pub fn note_scanned(&mut self, partition_columns: &[Field]) {
        let name = Typed::string(PartitionValue::DEFAULT_PARTITION).expr;
        for field in partition_columns.iter().filter(|field| field.ty.is_text()) {
            self.marked.insert(field.column.clone(), nodes::or_else(field.expr(), name.clone()));
        }
    }

    /// The rows that a multi-insert shares have the marked copy of `field` in `column`.
    pub fn note_shared(&mut self, field: &Field, column: PlanColumn) {
        self.marked.insert(field.column.clone(), column.into());
    }
}

impl Binder<'_> {
    /// Tags each text column that a call compares with the name. The tag is a `TryCast`, which nothing else emits, and
    /// which changes no value.
    pub(crate) fn look_for_null_partition(&mut self, function: &str, arguments: &mut [Typed]) {
        let is_name = |value: &Typed| {
            value.constant().and_then(ScalarValue::try_as_str) == Some(Some(PartitionValue::DEFAULT_PARTITION))
        };
        let Some((first, others)) = arguments.split_first_mut() else { return };
        if matches!(first.ty, HiveType::Struct(_)) {
            return self.look_in_row(function, first, others);
        }
        let compared = match function {
            _ if self.environment().reads_text_exactly => return,
            "=" | "==" | "<>" | "!=" | "<=>" | "in" if is_name(first) => others,
            "=" | "==" | "<>" | "!=" | "<=>" | "in" if others.iter().any(is_name) => std::slice::from_mut(first),
            "case" if others.chunks_exact(2).any(|branch| is_name(&branch[0])) => std::slice::from_mut(first),
            _ => return,
        };
        for value in compared {
            if value.ty.is_text() && matches!(value.expr, Expr::Column(_) | Expr::OuterReferenceColumn(..)) {
                value.expr = try_cast(value.expr.clone(), DataType::Utf8View);
                self.null_partitions.is_named = true;
            }
        }
    }

    /// The same for each column of a row, as in `(p, q) IN ((name, 1))`.
    fn look_in_row(&mut self, function: &str, row: &mut Typed, others: &[Typed]) {
        let (Expr::ScalarFunction(call), HiveType::Struct(fields)) = (&mut row.expr, &row.ty) else { return };
        if call.name() != "struct" || !matches!(function, "=" | "==" | "<>" | "!=" | "<=>" | "in") {
            return;
        }
        for (value, field) in call.args.iter_mut().zip(fields).filter(|(_, field)| field.ty.is_text()) {
            let mut compared = vec![Typed::new(value.clone(), field.ty.clone())];
            compared.extend(others.iter().filter_map(|other| combdb_functions::field(other.clone(), &field.name).ok()));
            self.look_for_null_partition(function, &mut compared);
            *value = compared.swap_remove(0).expr;
        }
    }

    /// Replaces each tag by the marked copy, or by the column itself where that comes from no partition column.
    pub(crate) fn find_null_partitions(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        if !self.null_partitions.is_named {
            return Ok(plan);
        }
        let resolved = plan.transform_up_with_subqueries(|node| {
            self.resolve_tags(node).map_err(|error| DataFusionError::Plan(error.to_string()))
        });
        Ok(resolved?.data)
    }

    /// Adds the marked copy of a field to the source of a multi-insert, if a branch may need it.
    pub(crate) fn share_null_partition(&mut self, plan: &mut LogicalPlan, field: &Field) -> Result<Option<PlanColumn>> {
        if !self.null_partitions.is_named {
            return Ok(None);
        }
        let copy = self.fresh("marked");
        let Some(extended) = self.with_marked(plan, &field.column, &copy)? else { return Ok(None) };
        *plan = extended;
        Ok(Some(copy))
    }

    fn resolve_tags(&mut self, node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
        let mut inputs: Vec<_> = node.inputs().into_iter().cloned().collect();
        let mut copies: HashMap<PlanColumn, PlanColumn> = HashMap::new();
        let mut exprs = node.expressions();
        for expr in &mut exprs {
            let mut tagged = vec![];
            expr.exists(|part| {
                tagged.extend(tagged_column(part).cloned());
                Ok(false)
            })?;
            for column in tagged {
                if !copies.contains_key(&column) {
                    let copy = self.fresh("marked");
                    let is_marked = self.mark_in_any(&mut inputs, &column, &copy)?;
                    copies.insert(column.clone(), if is_marked { copy } else { column });
                }
            }
            *expr = nodes::replace(expr.clone(), |part| Some(copies.get(tagged_column(part)?)?.clone().into()))?;
        }
        if copies.is_empty() {
            return Ok(Transformed::no(node));
        }
        // The nodes above do not expect the copies.
        Ok(Transformed::yes(nodes::project(node.with_new_exprs(exprs, inputs)?, nodes::columns(&node))?))
    }

    fn mark_in_any(&mut self, inputs: &mut [LogicalPlan], column: &PlanColumn, copy: &PlanColumn) -> Result<bool> {
        let Some(input) = inputs.iter_mut().find(|input| input.schema().has_column(column)) else { return Ok(false) };
        let Some(extended) = self.with_marked(input, column, copy)? else { return Ok(false) };
        *input = extended;
        Ok(true)
    }

    /// `plan` with the marked copy of `column` as `copy`. `None` if the column is not a partition column, handed on.
    #[recursive::recursive]
    fn with_marked(
        &mut self,
        plan: &LogicalPlan,
        column: &PlanColumn,
        copy: &PlanColumn,
    ) -> Result<Option<LogicalPlan>> {
        let Some(index) = plan.schema().maybe_index_of_column(column) else { return Ok(None) };
        match plan {
            LogicalPlan::TableScan(_) => {
                let Some(marked) = self.null_partitions.marked.get(column) else { return Ok(None) };
                nodes::extend(plan.clone(), vec![marked.clone().alias(&copy.name)]).map(Some)
            }
            LogicalPlan::Projection(Projection { expr, input, .. }) => {
                let Expr::Column(source) = expr[index].clone().unalias() else { return Ok(None) };
                let Some(input) = self.with_marked(input, &source, copy)? else { return Ok(None) };
                nodes::project(input, [&expr[..], &[copy.clone().into()]].concat()).map(Some)
            }
            LogicalPlan::Aggregate(aggregate) => self.marked_key(aggregate, index, copy),
            LogicalPlan::Union(union) => self.marked_union(&union.inputs, index, copy),
            LogicalPlan::Extension(extension) if !extension.node.as_any().is::<Explode>() => Ok(None),
            LogicalPlan::Filter(_)
            | LogicalPlan::Sort(_)
            | LogicalPlan::Limit(_)
            | LogicalPlan::Window(_)
            | LogicalPlan::Join(_)
            | LogicalPlan::Extension(_) => {
                let mut inputs: Vec<_> = plan.inputs().into_iter().cloned().collect();
                if !self.mark_in_any(&mut inputs, column, copy)? {
                    return Ok(None);
                }
                Ok(Some(plan.with_new_exprs(plan.expressions(), inputs)?))
            }
            _ => Ok(None),
        }
    }

    /// The copy is no key, so that all NULLs stay one group. That group has the name if one of its rows has.
    fn marked_key(&mut self, aggregate: &Aggregate, index: usize, copy: &PlanColumn) -> Result<Option<LogicalPlan>> {
        let Aggregate { input, group_expr, aggr_expr, .. } = aggregate;
        let (keys, has_sets) = match &group_expr[..] {
            [Expr::GroupingSet(sets)] => (sets.distinct_expr(), true),
            keys => (keys.iter().collect(), false),
        };
        let Some(Expr::Column(key)) = keys.get(index).map(|&key| key.clone().unalias()) else { return Ok(None) };
        let (below, greatest) = (self.fresh("marked"), self.fresh("marked"));
        let Some(input) = self.with_marked(input, &key, &below)? else { return Ok(None) };
        let aggregates = [&aggr_expr[..], &[max(below.into()).alias(&greatest.name)]].concat();
        let grouped = nodes::aggregate(input, group_expr.clone(), aggregates)?;
        let mut value = Expr::Column(greatest);
        if has_sets {
            let set = cast(Expr::Column(PlanColumn::from_name(Aggregate::INTERNAL_GROUPING_ID)), DataType::Int64);
            let has_key = (set & lit(1_i64 << (keys.len() - 1 - index))).eq(lit(0_i64));
            value = nodes::case(vec![(has_key, value)], None);
        }
        nodes::extend(grouped, vec![value.alias(&copy.name)]).map(Some)
    }

    fn marked_union(
        &mut self,
        inputs: &[Arc<LogicalPlan>],
        index: usize,
        copy: &PlanColumn,
    ) -> Result<Option<LogicalPlan>> {
        let (mut extended, mut is_marked) = (vec![], false);
        for input in inputs {
            let (column, own) = (PlanColumn::from(input.schema().qualified_field(index)), self.fresh("marked"));
            let marked = self.with_marked(input, &column, &own)?;
            is_marked |= marked.is_some();
            let (plan, value) = marked.map_or_else(|| (LogicalPlan::clone(input), column), |plan| (plan, own));
            let values = [nodes::columns(input), vec![Expr::Column(value).alias(&copy.name)]].concat();
            extended.push(nodes::project(plan, values)?);
        }
        is_marked.then(|| nodes::union(extended)).transpose()
    }
}

fn tagged_column(expr: &Expr) -> Option<&PlanColumn> {
    match expr {
        Expr::TryCast(TryCast { expr, .. }) => expr.try_as_col(),
        _ => None,
    }
}
