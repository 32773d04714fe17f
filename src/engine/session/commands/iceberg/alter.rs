//! ALTER TABLE on an Iceberg table.

use std::sync::Arc;

use combdb_hiveql::ast::{self, PartitionSpec, TableChange};
use combdb_iceberg::Metadata;
use combdb_metastore::{Table, TableKind};

use super::{check_settings, maintenance, new_columns, partitions, transforms, transforms_of};
use crate::session::Context;
use crate::session::commands::alter::{columns, rename, stamp};
use crate::session::commands::{definition, misspelt};
use crate::table::Layout;
use crate::table::iceberg::{Commit, FORMAT, Iceberg, is_derived, set_properties};
use crate::{Error, Outcome, Result};

/// The caller holds the table's write lock.
pub(in crate::session::commands) fn run(
    context: &Context,
    name: &ast::TableName,
    table: Table,
    clause: &PartitionSpec,
    change: TableChange,
) -> Result<Outcome> {
    let iceberg = Iceberg::open(context, table)?;
    let changes = match change {
        TableChange::Compact { major, properties } => {
            maintenance::compact(context, iceberg, clause, major, properties)?
        }
        TableChange::Concatenate => maintenance::compact(context, iceberg, clause, false, Vec::new())?,
        _ if !clause.is_empty() => return Err(Layout::not_for_iceberg(&iceberg.table)),
        TableChange::Execute(procedure) => return maintenance::execute(context, &iceberg, &procedure),
        TableChange::DropPartitions { partitions, .. } => {
            return partitions::delete(context, name, &iceberg, &partitions);
        }
        TableChange::Rename(new) => {
            rename::table(context, context.transaction.lock_in_metastore(&iceberg.table)?, context.qualify(&new))?
        }
        change => {
            let mut commit = Commit::begin(context, &iceberg)?;
            let altered = alter(context, &commit.base, &mut commit.metadata, change)?;
            // The catalog takes the rest from the metadata.
            commit.table = Table { storage: commit.table.storage.clone(), ..altered };
            stamp(&mut commit.table.properties);
            commit.finish()?
        }
    };
    context.commit(changes)?;
    Ok(Outcome::Done)
}

fn alter(context: &Context, old: &Iceberg, metadata: &mut Metadata, change: TableChange) -> Result<Table> {
    let (mut table, mut renamed) = (old.table.clone(), None);
    match &change {
        TableChange::SetProperties(properties) | TableChange::ConvertToIceberg(properties) => {
            let keys = properties.iter().map(|(key, _)| key.as_str());
            misspelt::check(context, keys.clone())?;
            check_may_be_set(keys)?;
            definition::set_properties(&mut table, properties.clone());
        }
        TableChange::UnsetProperties { keys, if_exists } => {
            check_may_be_set(keys.iter().map(String::as_str))?;
            if let Some(key) = keys.iter().find(|key| table.properties.remove(*key).is_none() && !if_exists) {
                return Err(Error::semantic(format!("The property {key} does not exist")).with_code(10215));
            }
        }
        TableChange::SetOwner(owner) => table.owner.clone_from(&owner.name),
        TableChange::SetPartitionSpec(spec) => metadata.set_spec(&transforms(spec)?).map_err(Error::semantic)?,
        TableChange::ChangePartitionField { dropped, added } => {
            let mut spec = transforms_of(&metadata.default_spec()?);
            for gone in transforms(dropped.as_slice())? {
                if spec.extract_if(.., |field| *field == gone).count() == 0 {
                    return Err(Error::semantic(format!(
                        "{} is not partitioned by {}",
                        table.name,
                        gone.0.call_text(&gone.1)
                    )));
                }
            }
            spec.extend(transforms(added.as_slice())?);
            metadata.set_spec(&spec).map_err(Error::semantic)?;
        }
        TableChange::AddConstraint(constraint) => definition::add_constraint(context, &mut table, constraint.clone())?,
        TableChange::DropConstraint(name) => {
            if table.constraints.extract_if(.., |constraint| constraint.name == name.name).count() == 0 {
                return Err(Error::semantic(format!("{} has no constraint {name}", table.name)).at(name.position));
            }
        }
        TableChange::AddColumns { .. }
        | TableChange::ReplaceColumns { .. }
        | TableChange::DropColumn { .. }
        | TableChange::ChangeColumn { .. } => {
            if let TableChange::ChangeColumn { old, new, constraints, .. } = &change {
                renamed = Some((&old.name[..], &new.name.name[..]));
                if constraints.iter().any(|it| it.enabled && it.kind == ast::ConstraintKind::NotNull) {
                    columns::refuse_nulls(context, &table, old)?;
                }
            }
            columns::apply(Arc::make_mut(&mut table.storage), change.clone())?;
            columns::update_constraints(context, &mut table, &change)?;
            check_no_guess_is_needed(&old.table, &table, renamed)?;
        }
        TableChange::Touch | TableChange::UpdateColumns { .. } => {}
        TableChange::SetFileFormat(_) => {
            return Err(Error::semantic(format!("The format of an Iceberg table is its property {FORMAT}")));
        }
        TableChange::AddPartitions { .. } => {
            return Err(Error::semantic(
                "ADD PARTITION is not supported: an Iceberg table's partitions come with its rows",
            ));
        }
        _ => return Err(Layout::not_for_iceberg(&table)),
    }
    if table.kind != old.table.kind && table.kind != TableKind::External {
        return Err(Error::semantic(
            "An Iceberg table is always EXTERNAL. With 'external.table.purge'='true', DROP removes its files",
        ));
    }
    definition::complete(context, &mut table, definition::Misfit::Refused)?;
    set_properties(metadata, &old.table.properties, &table.properties)?;
    metadata.set_columns(&new_columns(&table, renamed)).map_err(Error::semantic)?;
    let mut new = old.clone();
    new.metadata = Arc::new(metadata.clone());
    // A table that combdb could not write before, such as one with a uuid, can still be altered.
    if check_settings(context, old).is_ok() {
        check_settings(context, &new)?;
    }
    Ok(table)
}

pub(super) fn check_may_be_set<'a>(mut keys: impl Iterator<Item = &'a str>) -> Result<()> {
    match keys.find(|key| is_derived(key)) {
        Some(key) => Err(Error::semantic(format!("The property {key} of an Iceberg table cannot be changed"))),
        None => Ok(()),
    }
}

/// In a plain table, REPLACE COLUMNS renames by position. Here that would lose the column's values.
fn check_no_guess_is_needed(old: &Table, new: &Table, renamed: Option<(&str, &str)>) -> Result<()> {
    let only_in = |one: &Table, other: &Table| one.fields().any(|own| other.fields().all(|it| it.name != own.name));
    if renamed.is_none() && only_in(old, new) && only_in(new, old) {
        return Err(Error::semantic(
            "REPLACE COLUMNS cannot both drop and add columns of an Iceberg table: use CHANGE COLUMN to rename one",
        ));
    }
    Ok(())
}
