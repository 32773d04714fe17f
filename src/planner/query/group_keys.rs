//! Grouping by keys whose equal values may differ: floats, and maps.

use combdb_functions::{aggregate, canonical, is_canonical};
use datafusion_expr::{Expr, LogicalPlan};

use crate::binder::Binder;
use crate::relation::Field;
use crate::{Result, nodes};

impl Binder<'_> {
    /// Calls `group` with the columns of the keys' canonical forms. Afterwards each key is one of its group's values,
    /// as it came.
    pub(crate) fn group_rows(
        &mut self,
        plan: LogicalPlan,
        keys: &[Field],
        mut aggregates: Vec<Expr>,
        group: impl FnOnce(LogicalPlan, Vec<Expr>, Vec<Expr>) -> Result<LogicalPlan>,
    ) -> Result<LogicalPlan> {
        let (mut columns, mut forms, mut restored) = (vec![], vec![], vec![]);
        for (index, key) in keys.iter().enumerate() {
            if let Some(earlier) = keys[..index].iter().position(|earlier| earlier.column == key.column) {
                columns.push(Expr::clone(&columns[earlier]));
                continue;
            }
            let form = canonical(key.typed(), self.environment())?.expr;
            let column = Expr::Column(self.column_for("canonical", form, &mut forms));
            if !is_canonical(&key.ty) {
                let shown = self.shown_value(key, &mut aggregates)?;
                // A grouping set that lacks the key has NULL for it.
                let value = nodes::case(vec![(column.clone().is_not_null(), shown)], None);
                restored.push(value.alias_qualified(key.column.relation.clone(), &key.column.name));
            }
            columns.push(column);
        }
        nodes::extend(group(nodes::extend(plan, forms)?, columns, aggregates)?, restored)
    }

    /// The greatest of a group's values, which does not depend on the order of the rows. Maps have none, so the first.
    fn shown_value(&mut self, key: &Field, aggregates: &mut Vec<Expr>) -> Result<Expr> {
        let value = match key.ty.has_map() {
            true => nodes::first_value(key.expr()),
            false => aggregate("max", vec![key.typed()], false, self.environment())?.expr,
        };
        nodes::replace(value, |part| {
            let column = matches!(part, Expr::AggregateFunction(_)).then(|| self.fresh("shown"))?;
            aggregates.push(part.clone().alias(&column.name));
            Some(column.into())
        })
    }

    pub(crate) fn distinct_rows(&mut self, plan: LogicalPlan, fields: &[Field]) -> Result<LogicalPlan> {
        self.group_rows(plan, fields, vec![], nodes::aggregate)
    }
}
