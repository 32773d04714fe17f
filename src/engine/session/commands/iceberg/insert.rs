//! INSERT and LOAD. A PARTITION clause names columns by which the table is partitioned as they are.

use std::sync::Arc;

use combdb_hiveql::ast::{Ident, PartitionSpec, StoredAs};
use combdb_iceberg::Content;
use combdb_metastore::{Field, Storage, Table};
use combdb_planner::WritePlan;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, lit};

use super::partitions::{fixed_values, identity_column};
use crate::Result;
use crate::run::Writes;
use crate::session::Context;
use crate::session::commands::{data_source, definition};
use crate::table::iceberg::{Iceberg, is_derived};
use crate::write::Replaced;

/// The table as the planner is to see it: the clause's columns are its partition columns, the static ones first.
pub(in crate::session::commands) fn as_partitioned(
    context: &Context,
    mut table: Table,
    clause: &PartitionSpec,
) -> Result<Table> {
    if clause.is_empty() {
        return Ok(table);
    }
    let iceberg = Iceberg::open(context, table.clone())?;
    let (fixed, dynamic): (Vec<_>, Vec<_>) = clause.iter().partition(|given| given.value.is_some());
    for given in fixed.into_iter().chain(dynamic) {
        let name = identity_column(&iceberg, &given.column)?.column().name;
        let moved = Arc::make_mut(&mut table.storage).columns.extract_if(.., |column| column.name == name);
        table.partition_columns.extend(moved);
    }
    Ok(table)
}

/// The plain table whose files LOAD expects.
pub(in crate::session::commands) fn as_plain(context: &Context, table: Table, clause: &PartitionSpec) -> Result<Table> {
    let format = Iceberg::open(context, table.clone())?.metadata.container()?.name().to_lowercase();
    let storage = definition::storage(context, None, Some(StoredAs::Named(Ident::new(&format))), &format)?;
    let mut table = as_partitioned(context, table, clause)?;
    table.storage = Arc::new(Storage { columns: table.storage.columns.clone(), ..storage });
    table.properties.retain(|key, _| !is_derived(key));
    Ok(table)
}

/// `target` is what [`as_partitioned`] gave, and the rows were planned for it.
pub(in crate::session::commands) fn add_branch(
    context: &Context,
    writes: &mut Writes,
    target: &Table,
    clause: &PartitionSpec,
    rows: WritePlan,
    overwrites: bool,
) -> Result<()> {
    let iceberg = super::open_for_rows(context, target.clone())?;
    let fixed = fixed_values(context, &iceberg, clause)?;
    let is_static = !fixed.is_empty() && rows.dynamic_columns.is_empty();
    let replaced = match overwrites {
        false => Replaced::Nothing,
        true if is_static || data_source::overwrites_all_partitions(context, target)? => {
            Replaced::Matching(fixed.iter().map(|it| (it.column.clone(), it.stored.clone())).collect())
        }
        true => Replaced::WrittenPartitions,
    };
    let mut outputs: Vec<_> = rows.plan.schema().columns().into_iter().map(Expr::Column).collect();
    let reducer = outputs.split_off(rows.columns.len() + rows.dynamic_columns.len());
    let value = |Field { name, .. }: &Field| match fixed.iter().find(|it| it.column.column().name == *name) {
        Some(it) => Ok(lit(ScalarValue::try_from_array(&it.value, 0)?).alias(format!("{name} of the partition"))),
        None => {
            Ok(outputs[rows.columns.iter().chain(&rows.dynamic_columns).take_while(|it| it.name != *name).count()]
                .clone())
        }
    };
    let in_order = iceberg.table.storage.columns.iter().map(value).collect::<Result<Vec<_>>>()?;
    let plan = match clause.is_empty() {
        true => rows.plan.clone(),
        false => LogicalPlanBuilder::from(rows.plan.clone()).project(in_order.into_iter().chain(reducer))?.build()?,
    };
    writes.add_to_iceberg(&iceberg, WritePlan { plan, ..rows }, Content::Data, replaced).map(drop)
}
