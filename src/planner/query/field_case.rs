//! The case in which the names of struct fields are printed. Hive shows the declared names only in rows that come
//! straight from an ORC or Parquet table. Its other SerDes, and any shuffle, put them in lower case.

use datafusion_expr::LogicalPlan;

use crate::binder::Binder;
use crate::relation::Relation;
use crate::{Result, nodes};

impl Binder<'_> {
    /// Gives the fields the types by which they are printed.
    pub(crate) fn for_printing(&mut self, mut relation: Relation) -> Result<Relation> {
        if self.scan_keeps_field_case && relation.arrangement.order.is_empty() && is_fetch(&relation.plan) {
            return Ok(relation);
        }
        let mut computed = vec![];
        for field in relation.fields.iter_mut().filter(|field| !field.ty.is_primitive()) {
            let value = self.cast(field.typed(), &field.ty.with_lower_case_fields())?;
            (field.column, field.ty) = (self.column_for(&field.name, value.expr, &mut computed), value.ty);
        }
        relation.plan = nodes::extend(relation.plan, computed)?;
        Ok(relation)
    }
}

fn is_fetch(mut plan: &LogicalPlan) -> bool {
    while let (LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::Limit(_), [input]) =
        (plan, &plan.inputs()[..])
    {
        plan = input;
    }
    matches!(plan, LogicalPlan::TableScan(_))
}
