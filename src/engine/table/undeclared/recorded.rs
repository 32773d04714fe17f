//! The columns that ORC, Parquet and Avro files record: those of one file, or ones that hold every file's values.

use combdb_formats::scan::evolve::{Matching, has_placeholder_names, match_fields};
use combdb_formats::{Container, acid};
use combdb_fs::{DataFile, map_files};
use combdb_functions::rules::Digits;
use combdb_types::{Column, HiveType};

use super::Depth;
use crate::base::{CountedFile, Statement};
use crate::table::acid::Version;
use crate::{Error, Result};

/// Also returns whether any of the files holds the events of a transactional table.
pub(crate) fn columns(
    statement: &Statement,
    container: Container,
    files: &[DataFile],
    depth: Depth,
) -> Result<(Vec<Column>, bool)> {
    let own_columns = |file: &DataFile| -> Result<Vec<Column>> {
        let source = CountedFile::open(file, &statement.activity)?.uncounted();
        match container.file_columns(&source) {
            Ok(columns) => Ok(columns),
            Err(cause) if *file == files[0] => Err(cause.into()),
            Err(cause) => match Container::sniff(&source) {
                _ if depth == Depth::Sample => statement.activity.check_cancelled().map(|()| Vec::new()),
                Ok(other) if other != container => Err(mixed_formats(file, other, &files[0])),
                _ => Err(cause.into()),
            },
        }
    };
    let recorded = map_files(files, |file| &file.path, own_columns)?;
    let holds_events = recorded.iter().any(|columns| columns_in_events(columns).is_some());
    let rows = recorded.iter().map(|columns| columns_in_events(columns).unwrap_or(columns));
    let mut schemas = Vec::from_iter(files.iter().zip(rows));
    // A file that names no columns is matched by position, so the names must be there first.
    schemas.sort_by_key(|(_, columns)| has_placeholder_names(columns.iter().map(|column| column.name.as_str())));

    let mut columns = Vec::new();
    for (file, own) in schemas {
        add_fields(&mut columns, own).map_err(|cause| {
            Error::semantic(format!(
                "No type holds {cause} in {}. Name one file, or list the table's columns",
                file.path
            ))
        })?;
    }
    columns.iter_mut().for_each(|column| settle_voids(&mut column.ty));
    Ok((columns, holds_events))
}

pub(super) fn mixed_formats(file: &DataFile, container: Container, first: &DataFile) -> Error {
    let (path, name) = (&file.path, container.name());
    Error::semantic(format!("{path} is {name}, unlike {}; name a glob that matches files of one format", first.path))
}

/// An empty file has no columns, and one of deletes need not list them.
pub(crate) fn holds_rows(file: &DataFile) -> bool {
    file.size > 0 && !file.path.folder().name().to_str().and_then(Version::parse).is_some_and(Version::holds_deletes)
}

/// The table's columns, if these are those of a file of a transactional table.
pub(crate) fn columns_in_events(file_columns: &[Column]) -> Option<&[Column]> {
    let names = acid::event_columns(&[]).into_iter().map(|column| column.name.to_lowercase());
    match &file_columns.last()?.ty {
        HiveType::Struct(row) if names.eq(file_columns.iter().map(|column| column.name.clone())) => Some(row),
        _ => None,
    }
}

/// Widens the fields that `own` has too, and appends its others. An error describes the field that has no type.
fn add_fields(fields: &mut Vec<Column>, own: &[Column]) -> Result<(), String> {
    let sources = match_fields(own.iter().map(|field| field.name.as_str()), fields, Matching::Name);
    let mut is_new = vec![true; own.len()];
    for (Column { name, ty }, source) in fields.iter_mut().zip(sources) {
        let Some(source) = source else { continue };
        let other = &own[source].ty;
        *ty = holding(ty, other).ok_or_else(|| format!("column {name}, which is {ty} in earlier files and {other}"))?;
        is_new[source] = false;
    }
    fields.extend(own.iter().zip(is_new).filter(|(_, is_new)| *is_new).map(|(field, _)| field.clone()));
    Ok(())
}

/// A type as which the values of both are read, and none of them as NULL.
fn holding(left: &HiveType, right: &HiveType) -> Option<HiveType> {
    use HiveType::*;
    Some(match (left, right) {
        _ if left == right => left.clone(),
        (Void, other) | (other, Void) => other.clone(),
        (Array(left), Array(right)) => HiveType::array(holding(left, right)?),
        (Map(key, value), Map(other_key, other_value)) => {
            HiveType::map(holding(key, other_key)?, holding(value, other_value)?)
        }
        (Struct(left), Struct(right)) => {
            let mut fields = left.clone();
            add_fields(&mut fields, right).ok()?;
            Struct(fields)
        }
        (Union(left), Union(right)) if left.starts_with(right) => Union(left.clone()),
        (Union(left), Union(right)) if right.starts_with(left) => Union(right.clone()),
        _ if !left.is_primitive() || !right.is_primitive() => return None,
        _ if left.is_numeric() && right.is_numeric() => holding_numbers(left, right),
        (Date, Timestamp) | (Timestamp, Date) => Timestamp,
        (Binary, other) | (other, Binary) => other.is_text().then_some(Binary)?,
        _ => String,
    })
}

fn holding_numbers(left: &HiveType, right: &HiveType) -> HiveType {
    let Some((a, b)) = Digits::of(left).zip(Digits::of(right)) else { return HiveType::Double };
    if ![left, right].iter().any(|ty| matches!(ty, HiveType::Decimal { .. })) {
        return if a.holds(b) { left.clone() } else { right.clone() };
    }
    let both = Digits::capped(a.whole().max(b.whole()), a.scale.max(b.scale));
    if both.holds(a) && both.holds(b) { both.ty() } else { HiveType::String }
}

/// What no file gives a type, since it is always NULL, becomes INT.
fn settle_voids(ty: &mut HiveType) {
    match ty {
        HiveType::Void => *ty = HiveType::Int,
        HiveType::Array(element) => settle_voids(element),
        HiveType::Map(key, value) => [key, value].into_iter().for_each(|part| settle_voids(part)),
        HiveType::Struct(fields) => fields.iter_mut().for_each(|field| settle_voids(&mut field.ty)),
        _ => {}
    }
}
