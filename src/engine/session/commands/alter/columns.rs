//! Adding, changing, replacing and dropping columns.

use std::sync::Arc;

use combdb_formats::SerDe;
use combdb_formats::scan::evolve::FORMER_NAMES;
use combdb_hiveql::ast::{ColumnChange, ColumnDef, ColumnPlace, Constraint, ConstraintKind, Ident, TableChange};
use combdb_hiveql::parse_query;
use combdb_metastore::{Change, Field, Storage, Table};

use super::old_files;
use crate::session::Context;
use crate::session::commands::definition::find_field;
use crate::session::commands::show_create::{backticked, qualified};
use crate::session::commands::{definition, partition_spec, query};
use crate::table::AVRO_SCHEMA;
use crate::{Error, Result};

/// The CHANGE COLUMN that makes one change, and restates the rest of the column.
pub(super) fn in_full(
    context: &Context,
    table: &Table,
    old: Ident,
    change: ColumnChange,
    cascade: bool,
) -> Result<TableChange> {
    let ty = find_field(&table.storage.columns, &old.name)?.ty.clone();
    let (mut new, mut constraints) = (ColumnDef { name: old.clone(), ty, comment: None }, Vec::new());
    match change {
        ColumnChange::Rename(name) => new.name = name,
        ColumnChange::SetType(ty) => new.ty = ty,
        ColumnChange::SetComment(comment) => new.comment = Some(comment),
        ColumnChange::SetNotNull => {
            refuse_nulls(context, table, &old)?;
            let (columns, kind) = (vec![old.clone()], ConstraintKind::NotNull);
            constraints.push(Constraint { name: None, columns, kind, enabled: true, validate: true, rely: false });
        }
    }
    Ok(TableChange::ChangeColumn { old, new, constraints, place: None, cascade })
}

pub(in crate::session::commands) fn refuse_nulls(context: &Context, table: &Table, column: &Ident) -> Result<()> {
    let text = format!("SELECT 1 FROM {} WHERE {} IS NULL LIMIT 1", qualified(&table.name), backticked(&column.name));
    for batch in query::start(context, &parse_query(&text)?)? {
        if batch?.num_rows() > 0 {
            return Err(
                Error::semantic(format!("The column {column} of {} holds NULLs", table.name)).at(column.position)
            );
        }
    }
    Ok(())
}

pub(in crate::session::commands) fn apply(storage: &mut Storage, change: TableChange) -> Result<()> {
    let columns = &mut storage.columns;
    match change {
        TableChange::AddColumns { columns: new, cascade: _ } => columns.extend(new.into_iter().map(definition::field)),
        TableChange::ReplaceColumns { columns: new, cascade: _ } => {
            *columns = new.into_iter().map(definition::field).collect();
        }
        TableChange::DropColumn { name, if_exists, cascade: _ } => match position(columns, &name.name) {
            Ok(position) => drop(columns.remove(position)),
            Err(error) if !if_exists => return Err(error),
            Err(_) => {}
        },
        TableChange::ChangeColumn { old, new, constraints: _, place, cascade: _ } => {
            let (at, new) = (position(columns, &old.name)?, definition::field(new));
            let comment = new.comment.or(columns.remove(at).comment);
            let at = match place {
                None => at,
                Some(ColumnPlace::First) => 0,
                Some(ColumnPlace::After(other)) => position(columns, &other.name)? + 1,
            };
            columns.insert(at, Field { name: new.name.clone(), ty: new.ty, comment });
            let buckets = storage.buckets.iter_mut().flat_map(|buckets| {
                buckets.columns.iter_mut().chain(buckets.sorted_by.iter_mut().map(|sort| &mut sort.name))
            });
            rename(buckets.chain(storage.skew.iter_mut().flat_map(|skew| &mut skew.columns)), &old.name, &new.name);
        }
        // The SerDe is asked for its columns after every change.
        TableChange::UpdateColumns { cascade: _ } => {}
        _ => return Err(Error::semantic("This change applies to a whole table, and takes no PARTITION clause")),
    }
    Ok(())
}

fn position(columns: &[Field], name: &str) -> Result<usize> {
    find_field(columns, name)?;
    Ok(columns.iter().take_while(|field| field.name != name).count())
}

fn rename<'a>(names: impl Iterator<Item = &'a mut String>, old: &str, new: &str) {
    names.filter(|name| *name == old).for_each(|name| new.clone_into(name));
}

/// Constraints follow a renamed column, and go with a dropped one.
pub(in crate::session::commands) fn update_constraints(
    context: &Context,
    table: &mut Table,
    change: &TableChange,
) -> Result<()> {
    if let TableChange::ChangeColumn { old, new, constraints, .. } = change {
        rename(table.constraints.iter_mut().flat_map(|constraint| &mut constraint.columns), &old.name, &new.name.name);
        constraints.iter().try_for_each(|constraint| definition::add_constraint(context, table, constraint.clone()))?;
    }
    let names: Vec<_> = table.fields().map(|field| field.name.clone()).collect();
    table.constraints.retain(|constraint| constraint.columns.iter().all(|column| names.contains(column)));
    Ok(())
}

/// ORC files keep a column's old name, so the table remembers it for as long as it has the column.
pub(super) fn update_former_names(table: &mut Table, change: &TableChange) {
    if let TableChange::ChangeColumn { old, new, .. } = change
        && old.name != new.name.name
        && matches!(SerDe::from_class(&table.storage.serde), Ok(SerDe::Orc))
    {
        let earlier = table.properties.remove(&format!("{FORMER_NAMES}{}", old.name));
        let names = earlier.map_or(old.name.clone(), |earlier| format!("{},{earlier}", old.name));
        table.properties.insert(format!("{FORMER_NAMES}{}", new.name.name), names);
    }
    let is_column = |name: &str| table.storage.columns.iter().any(|column| column.name == name);
    table.properties.retain(|key, _| key.strip_prefix(FORMER_NAMES).is_none_or(is_column));
}

pub(super) fn cascades(change: &TableChange) -> bool {
    matches!(
        change,
        TableChange::AddColumns { cascade: true, .. }
            | TableChange::ReplaceColumns { cascade: true, .. }
            | TableChange::ChangeColumn { cascade: true, .. }
            | TableChange::DropColumn { cascade: true, .. }
            | TableChange::UpdateColumns { cascade: true }
    )
}

/// Gives partitions the table's columns: all of them if `asked`. Those in Avro follow a new Avro schema unasked, since
/// their files describe themselves. A partition's columns stand for the table's by position, so where files are matched
/// by name, they move when the table's do.
pub(super) fn cascade(context: &Context, old: &Table, table: &Table, asked: bool) -> Result<Option<Change>> {
    let (before, after) = (&old.storage.columns, &table.storage.columns);
    if !table.is_partitioned() || table.is_view() || (!asked && before == after) {
        return Ok(None);
    }
    let has_schema = context.file_format(table, &table.storage)?.properties.contains_key(AVRO_SCHEMA);
    let has_moved = old_files::moved(before, after).is_some();
    if !(asked || has_schema || has_moved) {
        return Ok(None);
    }
    let mut partitions = Vec::new();
    for mut partition in partition_spec::covered(context, table, &Vec::new())? {
        let storage = Arc::make_mut(&mut partition.storage);
        if asked || (has_schema && matches!(SerDe::from_class(&storage.serde), Ok(SerDe::Avro))) {
            storage.columns.clone_from(after);
            let schemas = table.storage.serde_properties.iter().filter(|(key, _)| key.starts_with("avro.schema."));
            storage.serde_properties.extend(schemas.map(|(key, value)| (key.clone(), value.clone())));
        } else if has_moved && definition::matches_by_name(&context.file_format(table, storage)?) {
            let own = |field: &Field| storage.columns.get(before.iter().position(|old| old.name == field.name)?);
            storage.columns = after.iter().map(|field| own(field).unwrap_or(field).clone()).collect();
        } else {
            continue;
        }
        partitions.push(partition);
    }
    Ok(Some(Change::PutPartitions { table: table.name.clone(), partitions }))
}
