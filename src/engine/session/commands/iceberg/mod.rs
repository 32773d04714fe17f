//! What statements do differently on Iceberg tables.

pub(super) mod alter;
pub(super) mod convert;
pub(super) mod create;
pub(super) mod insert;
mod maintenance;
pub(super) mod partitions;

use combdb_hiveql::ast::PartitionTransform;
use combdb_iceberg::{Metadata, NewColumn, Spec, Transform, Writing};
use combdb_metastore::{ConstraintKind, Field, Table};

use crate::session::Context;
use crate::table::iceberg::Iceberg;
use crate::{Error, Result};

/// Each with the name of its column.
pub(super) type Transforms = Vec<(Transform, String)>;

fn transforms(spec: &[PartitionTransform]) -> Result<Transforms> {
    let known = |PartitionTransform { name, argument, column }: &PartitionTransform| {
        let Some(name) = name else { return Ok((Transform::Identity, column.name.clone())) };
        let unknown = || {
            let choices =
                "year(column), month(column), day(column), hour(column), bucket(n, column) or truncate(n, column)";
            Error::semantic(format!("{name}(...) is not a partition transform: use {choices}")).at(name.position)
        };
        Ok((Transform::named(&name.name, *argument).ok_or_else(unknown)?, column.name.clone()))
    };
    spec.iter().map(known).collect()
}

pub(super) fn transforms_of(spec: &Spec) -> Transforms {
    spec.active_fields().map(|field| (field.transform, field.source.column().name)).collect()
}

/// Gives the metadata the table's columns. `renamed` has a column's old name and its new one.
fn set_columns(metadata: &mut Metadata, table: &Table, renamed: Option<(&str, &str)>) -> Result<()> {
    let column = |field: &Field| NewColumn {
        column: field.column(),
        former_name: renamed.filter(|(_, new)| *new == field.name).map(|(old, _)| old.to_owned()),
        comment: field.comment.clone(),
        is_required: table
            .constraints
            .iter()
            .any(|it| it.enabled && it.kind == ConstraintKind::NotNull && it.columns.contains(&field.name)),
    };
    metadata.set_columns(&Vec::from_iter(table.fields().map(column))).map_err(Error::semantic)
}

/// Refuses properties under which no file could be written.
fn check_settings(context: &Context, iceberg: &Iceberg) -> Result<()> {
    let formats = iceberg.formats(context)?;
    for writing in [Writing::of_rows(&iceberg.metadata), Writing::of_deletes(&iceberg.metadata)] {
        writing.and_then(|writing| writing.format(&formats).validate()).map_err(Error::semantic)?;
    }
    Ok(())
}
