//! Renaming tables and partitions, and EXCHANGE PARTITION.

use combdb_fs::Location;
use combdb_hiveql::ast::PartitionSpec;
use combdb_metastore::{Change, Field, Partition, PartitionFolders, Table, TableName};

use super::partitions::already_exists;
use crate::session::Context;
use crate::session::commands::{definition, partition_spec};
use crate::table::{Layout, partitions};
use crate::{Error, Result};

/// A folder follows its name only if it is the table's own, is where its old name put it, and serves no other table.
/// Iceberg's metadata holds absolute paths.
fn folder_moves(context: &Context, table: &Table, folder: &Location, usual: &Location) -> Result<bool> {
    let is_alone = || context.metastore.tables_using(folder).map(|users| users.iter().all(|u| *u == table.name));
    Ok(table.owns_files() && !table.is_iceberg() && folder == usual && is_alone()?)
}

pub(in crate::session::commands) fn table(
    context: &Context,
    mut table: Table,
    new_name: TableName,
) -> Result<Vec<Change>> {
    let (metastore, name) = (&context.metastore, table.name.clone());
    if metastore.table(&new_name)?.is_some_and(|other| other.temporary || !table.temporary) {
        return Err(Error::execution(format!("Table {new_name} already exists")));
    }
    let new_location = context.default_location(&new_name, false)?;
    let moves = table.location.is_in_store_of(&new_location)
        && folder_moves(context, &table, &table.location, &context.default_location(&name, false)?)?;
    table.name = new_name;
    definition::touch(&mut table.properties);
    Ok(vec![match moves && new_location != table.location {
        true => Change::MoveTable { name, table: Table { location: new_location, ..table } },
        false => Change::AlterTable { name, table },
    }])
}

pub(super) fn partition(
    context: &Context,
    table: &Table,
    old: &PartitionSpec,
    new: &PartitionSpec,
) -> Result<Vec<Change>> {
    let (partition, values) =
        (partition_spec::one(context, table, old)?, partition_spec::full_values(context, table, new)?);
    let mut places = partitions::folders(context, table);
    let usual = places.new_partition(partition.values.clone())?.location;
    let moves = folder_moves(context, table, &partition.location, &usual)?;
    transfer(context, table, partition, table, values, moves.then_some(&mut places))
}

pub(super) fn exchange(context: &Context, from: &Table, to: &Table, spec: &PartitionSpec) -> Result<Vec<Change>> {
    let columns = |table: &Table| table.fields().map(Field::column).collect::<Vec<_>>();
    if columns(from) != columns(to) || from.partition_columns.len() != to.partition_columns.len() || from.is_view() {
        let message =
            format!("{} and {} must be tables with the same columns and partition columns", from.name, to.name);
        return Err(Error::semantic(message).with_code(10235));
    }
    // Write ids belong to one table, so its folders would be misread in another.
    if let Some(table) = [from, to].into_iter().find(|table| Layout::of(table).is_transactional()) {
        return Err(Error::semantic(format!(
            "EXCHANGE PARTITION is not allowed on the transactional table {}",
            table.name
        )));
    }
    let mut places = partitions::folders(context, to);
    let exchange = |partition: Partition| {
        let values = partition.values.clone();
        transfer(context, from, partition, to, values, Some(&mut places))
    };
    let partitions = partition_spec::covered(context, from, spec)?.into_iter();
    Ok(partitions.map(exchange).collect::<Result<Vec<_>>>()?.concat())
}

/// Makes a partition of one table the partition of another, or of the same, that has these values. Its folder moves
/// if there are `places` to choose from.
fn transfer(
    context: &Context,
    from: &Table,
    old: Partition,
    to: &Table,
    values: Vec<String>,
    places: Option<&mut PartitionFolders>,
) -> Result<Vec<Change>> {
    if context.metastore.partition(to, &values)?.is_some() {
        return Err(already_exists(to, &values));
    }
    let location = match places {
        Some(places) => places.new_partition(values.clone())?.location,
        None => old.location.clone(),
    };
    let mut changes = vec![Change::ForgetPartitions { table: from.name.clone(), values: vec![old.values.clone()] }];
    if location != old.location && context.files().exists(&old.location)? {
        changes.push(Change::Move { from: old.location.clone(), to: location.clone() });
    }
    changes.push(Change::PutPartitions {
        table: to.name.clone(),
        partitions: vec![Partition { values, location, ..old }],
    });
    Ok(changes)
}
