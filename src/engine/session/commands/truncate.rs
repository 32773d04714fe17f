//! TRUNCATE TABLE.

use combdb_hiveql::ast::{self, PartitionSpec};

use super::{definition, iceberg, lock_table, partition_spec};
use crate::session::Context;
use crate::table::{Statistics, partitions, removal};
use crate::{Error, Outcome, Result};

pub(super) fn run(context: &Context, name: &ast::TableName, spec: &PartitionSpec, force: bool) -> Result<Outcome> {
    let table = lock_table(context, name)?;
    if table.is_iceberg() {
        return iceberg::partitions::truncate(context, name, table, spec);
    }
    let mut parts = partition_spec::parts(context, &table, spec)?;
    if table.materialized.is_some() {
        return Err(Error::semantic(format!("Cannot truncate the materialized view {}", table.name)).with_code(10146));
    }
    if !table.owns_files() && !force {
        let message = format!("Cannot truncate non-managed table {}: add FORCE to remove its files", table.name);
        return Err(Error::semantic(message).with_code(10146));
    }
    let mut changes = Vec::new();
    for part in &mut parts {
        Statistics::EMPTY.record(&mut part.properties);
        definition::touch(&mut part.properties);
        changes.push(removal::empty_folder(&table, &part.location));
    }
    changes.push(partitions::save(table, parts));
    context.commit(changes)?;
    Ok(Outcome::Done)
}
