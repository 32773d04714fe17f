//! ADD PARTITION and DROP PARTITION.

use std::collections::{BTreeSet, HashSet};

use combdb_fs::map_files;
use combdb_hiveql::ast::{PartitionFilter, PartitionSpec};
use combdb_metastore::{Change, Table};

use crate::session::Context;
use crate::session::commands::{definition, partition_spec};
use crate::table::{Statistics, partitions, removal};
use crate::{Error, Result};

pub(super) fn already_exists(table: &Table, values: &[String]) -> Error {
    Error::execution(format!("Partition {} of {} already exists", table.partition_name(values), table.name))
}

pub(super) fn add(
    context: &Context,
    table: &Table,
    specs: Vec<(PartitionSpec, Option<String>)>,
    if_not_exists: bool,
) -> Result<Vec<Change>> {
    let all_values = specs.iter().map(|(spec, _)| partition_spec::full_values(context, table, spec));
    let all_values = all_values.collect::<Result<Vec<_>>>()?;
    let mut taken: HashSet<_> =
        context.metastore.partitions(table, &all_values)?.into_iter().map(|it| it.values).collect();
    let (mut partitions, mut places) = (Vec::new(), partitions::folders(context, table));
    for (values, (_, location)) in all_values.into_iter().zip(specs) {
        if !taken.insert(values.clone()) {
            if if_not_exists {
                continue;
            }
            return Err(already_exists(table, &values));
        }
        let mut partition =
            if location.is_some() { table.new_partition(values) } else { places.new_partition(values)? };
        match location {
            Some(_) if table.is_view() => return Err(Error::semantic("A view's partition has no LOCATION")),
            Some(text) if text.starts_with('/') || text.contains(":/") => {
                partition.location = definition::location(context, &text)?;
            }
            // Here alone, Hive starts a relative path at the table's folder.
            Some(text) => partition.location = table.location.join(text).resolved()?,
            None => {}
        }
        partitions.push(partition);
    }
    let files = context.files();
    let found = map_files(&partitions, |partition| &partition.location, |partition| files.status(&partition.location))?;
    for (partition, _) in partitions.iter_mut().zip(found).filter(|(_, found)| found.is_none() && !table.is_view()) {
        Statistics::EMPTY.record(&mut partition.properties);
    }
    Ok(vec![Change::PutPartitions { table: table.name.clone(), partitions }])
}

pub(super) fn drop(
    context: &Context,
    table: &Table,
    clauses: &[Vec<PartitionFilter>],
    if_exists: bool,
    purge: bool,
) -> Result<Vec<Change>> {
    let metastore = &context.metastore;
    let (all, mut dropped) = (metastore.partition_values(table)?, BTreeSet::new());
    for filters in clauses {
        let found = partition_spec::passing(context, table, all.clone(), filters)?;
        if found.is_empty() && !if_exists && !context.config.drops_what_is_missing {
            return Err(partition_spec::not_found(table, &partition_spec::describe(context, filters)?));
        }
        dropped.extend(found);
    }
    let partitions = metastore.partitions(table, &Vec::from_iter(dropped))?;
    Ok(vec![removal::drop_partitions(table, partitions, purge)])
}
