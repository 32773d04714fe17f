//! What a table's definition asks of the plan that feeds it.

use combdb_functions::Typed;
use combdb_metastore::{Field, Table};
use combdb_planner::WritePlan;
use combdb_types::HiveType;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder};

use crate::base::Statement;
use crate::table::bucketing_version;
use crate::{Error, Result};

/// Converts a query's columns to those that a new table's SerDe has made of them: OpenCSVSerde's may be STRING.
pub(crate) fn converted(statement: &Statement, table: &Table, mut rows: WritePlan) -> Result<WritePlan> {
    let columns: Vec<_> = table.storage.columns.iter().map(Field::column).collect();
    if columns.len() != rows.columns.len() {
        let (has, given) = (columns.len(), rows.columns.len());
        return Err(Error::semantic(format!(
            "The schema of {} has {has} columns, but the query has {given}",
            table.name
        )));
    }
    let mut fields: Vec<_> = rows.plan.schema().columns().into_iter().map(Expr::Column).collect();
    for ((field, from), to) in
        fields.iter_mut().zip(&rows.columns).zip(&columns).filter(|((_, from), to)| from.ty != to.ty)
    {
        let (value, environment) = (Typed::new(field.clone(), from.ty.clone()), &statement.environment);
        let value = match to.ty {
            HiveType::String => combdb_functions::java_text(value, environment)?,
            _ => combdb_functions::cast(value, &to.ty, environment)?,
        };
        *field = value.expr.alias(format!("{field} converted"));
    }
    rows.plan = LogicalPlanBuilder::from(rows.plan).project(fields)?.build()?;
    Ok(WritePlan { columns, ..rows })
}

/// Makes the plan number each row's bucket, and sort the rows as the table says.
pub(crate) fn bucketed(statement: &Statement, table: &Table, mut rows: WritePlan) -> Result<WritePlan> {
    let Some(buckets) = &table.storage.buckets else { return Ok(rows) };
    let mut fields: Vec<_> = rows.plan.schema().columns().into_iter().map(Expr::Column).collect();
    fields.truncate(rows.columns.len() + rows.dynamic_columns.len());
    let column = |name: &String| {
        let position = rows.columns.iter().position(|column| column.name == *name);
        let missing =
            || Error::semantic(format!("{} is bucketed by {name}, which is not one of its columns", table.name));
        position.map(|at| Typed::new(fields[at].clone(), rows.columns[at].ty.clone())).ok_or_else(missing)
    };
    let keys = buckets.columns.iter().map(column).collect::<Result<_>>()?;
    let number = combdb_functions::bucket(keys, buckets.count, bucketing_version(table), &statement.environment)?;
    let form = |name| Ok::<_, Error>(combdb_functions::sort_form(column(name)?, true, &statement.environment)?.expr);
    let order = buckets.sorted_by.iter().map(|key| Ok(form(&key.name)?.sort(key.ascending, key.ascending)));
    let order = order.collect::<Result<Vec<_>>>()?;
    let plan = LogicalPlanBuilder::from(rows.plan);
    let plan = if order.is_empty() { plan } else { plan.sort(order)? };
    rows.plan = plan.project(fields.iter().cloned().chain([number.expr.alias("bucket number")]))?.build()?;
    rows.reducers = Some(buckets.count);
    Ok(rows)
}
