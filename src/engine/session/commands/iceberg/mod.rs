//! What statements do differently on Iceberg tables.

pub(super) mod alter;
pub(super) mod convert;
pub(super) mod create;
pub(super) mod insert;
mod maintenance;
pub(super) mod partitions;

use combdb_hiveql::ast::PartitionTransform;
use combdb_iceberg::{NewColumn, Spec, Transform, Writing};
use combdb_metastore::{ConstraintKind, Field, Table};

use crate::session::Context;
use crate::table::iceberg::Iceberg;
use crate::{Error, Result};

const OPERATIONS: [&str; 3] = ["delete", "update", "merge"];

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

/// For a statement that changes rows. Spark would keep them off the main branch if the session says so.
pub(super) fn open_for_rows(context: &Context, table: Table) -> Result<Iceberg> {
    let iceberg = Iceberg::open(context, table)?;
    let is_set = |key: &&str| context.session.setting(key).is_some_and(|value| !value.is_empty());
    match ["spark.wap.branch", "spark.wap.id"].into_iter().find(is_set) {
        Some(key) if iceberg.metadata.flag("write.wap.enabled", false) => {
            Err(Error::semantic(format!("{key} is not supported: combdb writes only to a table's main branch")))
        }
        _ => Ok(iceberg),
    }
}

/// `renamed` has a column's old name and its new one.
fn new_columns(table: &Table, renamed: Option<(&str, &str)>) -> Vec<NewColumn> {
    let column = |field: &Field| NewColumn {
        column: field.column(),
        former_name: renamed.filter(|(_, new)| *new == field.name).map(|(old, _)| old.to_owned()),
        comment: field.comment.clone(),
        is_required: table
            .constraints
            .iter()
            .any(|it| it.enabled && it.kind == ConstraintKind::NotNull && it.columns.contains(&field.name)),
    };
    table.fields().map(column).collect()
}

/// Refuses properties under which no file could be written.
fn check_settings(context: &Context, iceberg: &Iceberg) -> Result<()> {
    let formats = iceberg.formats(context)?;
    for writing in [Writing::of_rows(&iceberg.metadata), Writing::of_deletes(&iceberg.metadata)] {
        writing.and_then(|writing| writing.format(&formats).validate()).map_err(Error::semantic)?;
    }
    OPERATIONS.iter().try_for_each(|it| iceberg.metadata.copies_on_write(it).map(drop)).map_err(Error::semantic)
}
