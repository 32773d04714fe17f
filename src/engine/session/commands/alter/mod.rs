//! ALTER TABLE and ALTER VIEW.

pub(super) mod columns;
mod old_files;
mod partitions;
pub(super) mod rename;

use std::sync::Arc;

use combdb_formats::Container;
use combdb_formats::serdes::KEEP_EMPTY_LINES;
use combdb_fs::Location;
use combdb_hiveql::ast::{AlterTable, PartitionSpec, RowFormat, TableChange};
use combdb_metastore::{Change, Properties, Storage, Table, unix_time};

use super::definition::Misfit;
use super::{definition, iceberg, misspelt, partition_spec, rewrite, view};
use crate::base::settings;
use crate::session::Context;
use crate::table::Layout;
use crate::write::Scope;
use crate::{Error, Outcome, Result};

pub(super) fn run(context: &Context, statement: AlterTable) -> Result<Outcome> {
    let AlterTable { name, view, partition: spec, change } = statement;
    if context.session.temporary_view(&name).is_some() {
        return Err(Error::semantic(format!("{name} is a temporary view: use CREATE OR REPLACE TEMPORARY VIEW")));
    }
    let other = match change {
        TableChange::SetQuery(query) => return view::alter(context, name, *query),
        TableChange::Rename(ref other) | TableChange::ExchangePartition { from: ref other, .. } => Some(other),
        _ => None,
    };
    let names: Vec<_> = [&name].into_iter().chain(other).map(|name| context.qualify(name)).collect();
    context.transaction.lock_for_write(&names)?;
    let table = context.table(&name)?;
    if table.is_view() != view {
        let (is, statement) = if view { ("table", "ALTER TABLE") } else { ("view", "ALTER VIEW") };
        return Err(Error::semantic(format!("{} is a {is}: use {statement}", table.name)));
    }
    if table.materialized.is_some() && !keeps_rows(&change) {
        return Err(Error::semantic(format!(
            "{} is a materialized view, whose query gives its columns and rows",
            table.name
        )));
    }
    let change = match change {
        TableChange::AlterColumn { name, change, cascade } => columns::in_full(context, &table, name, change, cascade)?,
        change => change,
    };
    if table.is_iceberg() {
        return iceberg::alter::run(context, &name, table, &spec, change);
    }
    let changes = match change {
        TableChange::ConvertToIceberg(properties) => iceberg::convert::changes(context, table, properties)?,
        TableChange::SetPartitionSpec(_) | TableChange::ChangePartitionField { .. } | TableChange::Execute(_) => {
            return Err(Error::semantic(format!("{} is no Iceberg table: use CONVERT TO ICEBERG first", table.name)));
        }
        TableChange::Rename(new) => rename::table(context, table, context.qualify(&new))?,
        TableChange::RenamePartition(new) => rename::partition(context, &table, &spec, &new)?,
        TableChange::ExchangePartition { partition, from } => {
            let from = context.table(&from)?;
            super::check_is_table(&from)?;
            rename::exchange(context, &from, &table, &partition)?
        }
        TableChange::AddPartitions { partitions, if_not_exists } => {
            partitions::add(context, &table, partitions, if_not_exists)?
        }
        TableChange::DropPartitions { partitions, if_exists, purge } => {
            partitions::drop(context, &table, &partitions, if_exists, purge)?
        }
        TableChange::Concatenate => return rewrite::concatenate(context, table, &spec),
        TableChange::Compact { major, properties } => {
            return rewrite::compact(
                context,
                table,
                &spec,
                if major { Scope::Major } else { Scope::Minor },
                properties,
            );
        }
        change if spec.is_empty() => alter_table(context, table, change)?,
        change => alter_partitions(context, &table, &spec, &change)?,
    };
    context.commit(changes)?;
    Ok(Outcome::Done)
}

fn keeps_rows(change: &TableChange) -> bool {
    use TableChange::{Compact, Concatenate, Rename, SetOwner, SetProperties, Touch, UnsetProperties};
    match change {
        SetProperties(properties) => properties.iter().all(|(key, _)| key != "EXTERNAL"),
        other => {
            matches!(other, Rename(_) | UnsetProperties { .. } | SetOwner(_) | Touch | Concatenate | Compact { .. })
        }
    }
}

/// What a table and a partition both have.
struct Shared<'a> {
    storage: &'a mut Storage,
    properties: &'a mut Properties,
    location: &'a mut Location,
}

fn alter_table(context: &Context, mut table: Table, change: TableChange) -> Result<Vec<Change>> {
    let old = table.clone();
    let (cascades, misfit) = (columns::cascades(&change), misfit(&change));
    match change {
        TableChange::SetProperties(properties) => {
            misspelt::check(context, properties.iter().map(|(key, _)| key.as_str()))?;
            definition::set_properties(&mut table, properties);
            Layout::check_change(&old, &table)?;
        }
        TableChange::SetOwner(owner) => table.owner = owner.name,
        TableChange::AddConstraint(constraint) => definition::add_constraint(context, &mut table, constraint)?,
        TableChange::DropConstraint(name) => {
            table.constraints.retain(|constraint| constraint.name != name.name);
            if table.constraints.len() == old.constraints.len() {
                return Err(Error::semantic(format!("{} has no constraint {name}", table.name)).at(name.position));
            }
        }
        TableChange::ChangePartitionColumn(column) => {
            let position = partition_spec::position(&table, &column.name)?;
            table.partition_columns[position] = definition::field(column);
        }
        TableChange::UnsetProperties { ref keys, .. } if keys.iter().any(|key| key == "EXTERNAL") => {
            return Err(Error::semantic("To make the table managed, SET TBLPROPERTIES ('EXTERNAL'='FALSE')"));
        }
        ref change => {
            let Table { storage, properties, location, .. } = &mut table;
            apply(context, Shared { storage: Arc::make_mut(storage), properties, location }, change)?;
            columns::update_constraints(context, &mut table, change)?;
            columns::update_former_names(&mut table, change);
        }
    }
    if !table.is_view() {
        definition::complete(context, &mut table, misfit)?;
        Layout::check_change(&old, &table)?;
        old_files::check_transactional(&table, &old.storage, &table.storage)?;
        old_files::check_conversion(context, &old, &table)?;
        let applies = cascades || !table.is_partitioned();
        old_files::warn(context, &table, &table.location, [&old.storage, &table.storage], applies)?;
    }
    let is_text =
        [Container::Text, Container::SequenceFile].iter().any(|it| table.storage.input_format == it.input_format());
    if is_text && old.storage.columns.len() == 1 && table.storage.columns.len() > 1 {
        table.properties.insert(KEEP_EMPTY_LINES.to_owned(), "true".to_owned());
    }
    stamp(&mut table.properties);
    let partitions = columns::cascade(context, &old, &table, cascades)?;
    Ok([Change::AlterTable { name: old.name, table }].into_iter().chain(partitions).collect())
}

fn alter_partitions(
    context: &Context,
    table: &Table,
    spec: &PartitionSpec,
    change: &TableChange,
) -> Result<Vec<Change>> {
    let mut partitions = match change {
        TableChange::SetLocation(_) => vec![partition_spec::one(context, table, spec)?],
        _ => partition_spec::covered(context, table, spec)?,
    };
    for partition in &mut partitions {
        let mut storage = Storage::clone(&partition.storage);
        let (properties, location) = (&mut partition.properties, &mut partition.location);
        apply(context, Shared { storage: &mut storage, properties, location }, change)?;
        if storage != *partition.storage {
            definition::complete_storage(context, table, &mut storage, misfit(change))?;
            old_files::check_transactional(table, &partition.storage, &storage)?;
            old_files::warn(context, table, &partition.location, [&partition.storage, &storage], true)?;
            partition.storage = Arc::new(storage);
        }
        stamp(&mut partition.properties);
    }
    Ok(vec![Change::PutPartitions { table: table.name.clone(), partitions }])
}

fn misfit(change: &TableChange) -> Misfit {
    match change {
        TableChange::SetSerde { .. } | TableChange::SetFileFormat(_) => Misfit::Warned,
        _ => Misfit::Refused,
    }
}

pub(super) fn stamp(properties: &mut Properties) {
    properties.insert("last_modified_by".to_owned(), settings::user_name());
    properties.insert("last_modified_time".to_owned(), unix_time().to_string());
    definition::touch(properties);
}

fn apply(context: &Context, Shared { storage, properties, location }: Shared, change: &TableChange) -> Result<()> {
    let not_bucketed = || Error::semantic("The table is not bucketed: use CLUSTERED BY");
    match change.clone() {
        TableChange::SetProperties(new) => properties.extend(new),
        TableChange::UnsetProperties { keys, if_exists } => {
            for key in keys {
                if properties.remove(&key).is_none() && !if_exists {
                    return Err(Error::semantic(format!("The property {key} does not exist")).with_code(10215));
                }
            }
        }
        TableChange::SetSerde { class, properties } => {
            definition::set_row_format(storage, Some(RowFormat::Serde { class, properties }));
        }
        TableChange::SetSerdeProperties(new) => storage.serde_properties.extend(new),
        TableChange::UnsetSerdeProperties(keys) => storage.serde_properties.retain(|key, _| !keys.contains(key)),
        TableChange::SetFileFormat(stored_as) => definition::set_file_format(context, storage, stored_as)?,
        TableChange::SetLocation(text) => *location = definition::location(context, &text)?,
        TableChange::SetBuckets(buckets) => storage.buckets = buckets.map(definition::buckets),
        TableChange::SetBucketCount(count) => storage.buckets.as_mut().ok_or_else(not_bucketed)?.count = count,
        TableChange::NotSorted => storage.buckets.iter_mut().for_each(|buckets| buckets.sorted_by.clear()),
        TableChange::SetSkew(skew) => storage.skew = skew.map(definition::skew),
        TableChange::NotStoredAsDirectories => {
            storage.skew.iter_mut().for_each(|skew| skew.stored_as_directories = false)
        }
        TableChange::SetColumnStatistics { column, statistics: _ } => {
            definition::find_field(&storage.columns, &column.name)?;
            context.info("Column statistics are not stored: DESCRIBE FORMATTED computes them from the files");
        }
        TableChange::Touch => {}
        change => columns::apply(storage, change)?,
    }
    Ok(())
}
