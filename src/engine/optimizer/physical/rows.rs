//! A physical plan, with all that the planner knows of its rows.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr_common::physical_expr::{fmt_sql, is_volatile};

use crate::operators::sort::SortKey;
use crate::operators::{Expression, Plan, Project, Step, partition_count};

pub(super) struct Rows {
    pub plan: Plan,
    /// If there are any, rows that agree in all of these columns are in one partition.
    pub hashed_by: Vec<usize>,
    /// Each partition is in this order.
    pub order: Vec<SortKey>,
}

impl Rows {
    pub fn new(plan: Plan) -> Self {
        Self { plan, hashed_by: Vec::new(), order: Vec::new() }
    }

    pub fn partition_count(&self) -> usize {
        partition_count(&self.plan)
    }

    pub fn width(&self) -> usize {
        self.plan.schema().fields().len()
    }

    /// Whether rows that agree in `keys` are in one partition.
    pub fn is_hashed_within(&self, keys: &[usize]) -> bool {
        !self.hashed_by.is_empty() && self.hashed_by.iter().all(|key| keys.contains(key))
    }

    /// A column under its name, as [`Self::project`] takes it.
    pub fn column(&self, place: usize) -> (Expression, String) {
        let name = self.plan.schema().field(place).name().clone();
        (Arc::new(Column::new(&name, place)), name)
    }

    pub fn project(self, columns: Vec<(Expression, String)>) -> Result<Self> {
        let (values, names): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let (schema, project) = (self.plan.schema(), Project(values));
        let sources: Vec<_> = (0..names.len()).map(|column| project.source_of(column)).collect();
        if sources.iter().copied().eq((0..self.width()).map(Some)) {
            return Ok(self);
        }
        let types = project.0.iter().map(|value| value.data_type(&schema)).collect::<Result<Vec<_>>>()?;
        let plan = Step::plan(project, vec![self.plan.clone()], names.iter().map(String::as_str).zip(types));
        Ok(self.passed_through(plan, |column| sources.iter().position(|it| *it == Some(column))))
    }

    pub fn pick(self, places: impl IntoIterator<Item = usize>) -> Result<Self> {
        let columns = places.into_iter().map(|place| self.column(place)).collect();
        self.project(columns)
    }

    /// Adds those of the values that are not columns already. Also returns the place of each.
    pub fn with_values(self, values: Vec<Expression>) -> Result<(Self, Vec<usize>)> {
        let mut columns: Vec<_> = (0..self.width()).map(|place| self.column(place)).collect();
        let mut place_of = |value: Expression| {
            let known = || columns.iter().position(|(known, _)| known == &value && !is_volatile(&value));
            if let Some(place) = value.downcast_ref().map(Column::index).or_else(known) {
                return place;
            }
            columns.push((value.clone(), fmt_sql(value.as_ref()).to_string()));
            columns.len() - 1
        };
        let places = values.into_iter().map(&mut place_of).collect();
        Ok((self.project(columns)?, places))
    }

    /// The rows of a node that keeps each of these in its partition and in its order, if it keeps it at all. `place_of`
    /// tells where a column goes.
    pub fn passed_through(self, plan: Plan, place_of: impl Fn(usize) -> Option<usize>) -> Self {
        let order = self.order.iter().map_while(|key| Some(SortKey { column: place_of(key.column)?, ..*key }));
        let hashed_by = self.hashed_by.iter().copied().map(&place_of).collect::<Option<_>>().unwrap_or_default();
        Self { hashed_by, order: order.collect(), plan }
    }
}
