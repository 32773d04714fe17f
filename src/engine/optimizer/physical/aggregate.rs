//! GROUP BY: in one stage where each group's rows are together already, and otherwise in two.

use std::sync::Arc;

use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{Aggregate, Expr, GroupingSet};
use datafusion::physical_expr::aggregate::LoweredAggregateBuilder;
use datafusion::physical_expr::expressions::lit;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, LimitOptions, PhysicalGroupBy};
use itertools::Itertools;

use super::{Expression, Planner, Rows};
use crate::operators::{DeclaredExec, Plan};

impl Planner<'_> {
    /// With `enough`, any that many groups will do.
    pub(super) fn aggregate(&self, aggregate: &Aggregate, enough: Option<usize>) -> Result<Rows> {
        let (input, schema) = (self.rows(&aggregate.input)?, aggregate.input.schema());
        let (keys, input_schema) = (self.keys(aggregate, schema)?, input.plan.schema());
        let (mut functions, mut filters) = (Vec::new(), Vec::new());
        for expr in &aggregate.aggr_expr {
            let properties = self.target.state.execution_props();
            let lowered =
                LoweredAggregateBuilder::new(expr, schema, &input_schema, properties, &self.subqueries).build()?;
            functions.push(lowered.aggregate);
            filters.push(lowered.filter);
        }
        // A group is complete with its first row only if nothing is computed for it.
        let enough = if functions.is_empty() && keys.is_single() { enough.map(LimitOptions::new) } else { None };
        let stage = |mode, keys: PhysicalGroupBy, input: Plan| {
            let (functions, input) = (functions.clone(), DeclaredExec::unordered(input));
            let stage = AggregateExec::try_new(mode, keys, functions, filters.clone(), input, input_schema.clone());
            stage.map(|stage| Arc::new(stage.with_limit_options(enough)) as Plan)
        };

        let (key_values, key_columns) = (keys.input_exprs(), keys.output_exprs());
        let is_together =
            input.is_hashed_within(&key_values) || (self.partitions() == 1 && input.partition_count() == 1);
        if is_together && keys.is_single() && enough.is_none() {
            let plan = stage(AggregateMode::SinglePartitioned, keys, input.plan)?;
            let output = |key: &Expression| Some(key_columns[key_values.iter().position(|it| it == key)?].clone());
            return Ok(Rows { hashed_by: input.hashed_by.iter().filter_map(output).collect(), ..Rows::new(plan) });
        }
        let partial = stage(AggregateMode::Partial, keys.clone(), self.spread(input)?.plan)?;
        let Rows { plan, hashed_by, order: _ } = self.shuffled(Rows::new(partial), key_columns)?;
        let mode = if hashed_by.is_empty() { AggregateMode::Final } else { AggregateMode::FinalPartitioned };
        Ok(Rows { hashed_by, ..Rows::new(stage(mode, keys.as_final(), plan)?) })
    }

    fn keys(&self, aggregate: &Aggregate, input: &DFSchema) -> Result<PhysicalGroupBy> {
        let names = || aggregate.schema.fields().iter().map(|field| field.name().clone());
        let named = |keys: &[&Expr]| {
            let values = keys.iter().map(|key| self.expression(key, input));
            values.zip(names()).map(|(value, name)| Ok((value?, name))).collect::<Result<Vec<_>>>()
        };
        let [Expr::GroupingSet(GroupingSet::GroupingSets(sets))] = aggregate.group_expr.as_slice() else {
            return named(&Vec::from_iter(&aggregate.group_expr)).map(PhysicalGroupBy::new_single);
        };
        let keys: Vec<_> = sets.iter().flatten().unique().collect();
        let fields = aggregate.schema.fields().iter().take(keys.len());
        let nulls = fields.map(|field| Ok((lit(ScalarValue::try_new_null(field.data_type())?), field.name().clone())));
        let absent = sets.iter().map(|set| keys.iter().map(|key| !set.contains(key)).collect()).collect();
        Ok(PhysicalGroupBy::new(named(&keys)?, nulls.collect::<Result<_>>()?, absent, true))
    }
}
