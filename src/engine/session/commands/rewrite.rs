//! The commands that rewrite a table's files and keep its rows: CONCATENATE and COMPACT.

use chrono::DateTime;
use combdb_formats::{Container, FileFormat};
use combdb_fs::DataFile;
use combdb_hiveql::ast::{self, PartitionSpec};
use combdb_metastore::{Change, Table, TableName};
use combdb_types::fit::survives_rewrite;

use super::{partition_spec, show};
use crate::base::CountedFile;
use crate::session::Context;
use crate::table::{Layout, Statistics, foreign, manifests, partitions, reads_subfolders, removal};
use crate::write::{LAST_COMPACTION, Scope, Sink, Staging, merge_files, rewriting_format};
use crate::{Client, Error, Outcome, Result, write};

pub(super) fn concatenate(context: &Context, table: Table, spec: &PartitionSpec) -> Result<Outcome> {
    if Layout::of(&table).is_transactional() {
        return compact(context, table, spec, Scope::Major, Vec::new());
    }
    let mut parts = partition_spec::parts(context, &table, spec)?;
    let (mut changes, mut summary) = (Vec::new(), Vec::new());
    let listed = context.list(&parts)?;
    foreign::check_read(&listed, &table, &parts)?;
    for part in &mut parts {
        manifests::check_takes_rows(&table, &part.storage)?;
        let buckets = part.storage.buckets.as_ref();
        if buckets.is_some_and(|buckets| !buckets.sorted_by.is_empty()) {
            let message = format!("CONCATENATE would unsort the buckets of {}: use INSERT OVERWRITE", table.name);
            return Err(Error::semantic(message));
        }
        let files = listed.data_files(&part.location, reads_subfolders(context, &table))?;
        let before = Statistics::of_files(&files, &part.properties);
        let format = rewriting_format(context.file_format(&table, &part.storage)?);
        let sink = Sink::new(context, Staging::new(context, format, &part.location)?);
        files.iter().try_for_each(|file| check_nothing_is_lost(context, &sink.staging.format, file))?;
        let merged = merge_files(context, &sink, &files, buckets)?;
        let after = Statistics { rows: before.rows, ..merged.statistics };
        if before.is_bucketed(&table, &part.properties) {
            after.record_as_bucketed(&table, &mut part.properties);
        }
        after.record(&mut part.properties);
        summary.push(after.describe(&table, &part.values));
        // Only what was read goes: a file that was dropped in meanwhile stays.
        for file in files {
            changes.extend(listed.with_index(file)?.into_iter().map(|file| removal::rewritten_file(file.path)));
        }
        changes.push(Change::AddFiles { staged: merged.folder, folder: part.location.clone() });
    }
    changes.push(partitions::save(table, parts));
    context.commit(changes)?;
    summary.iter().for_each(|line| context.info(line));
    Ok(Outcome::Done)
}

/// A file that describes itself is rewritten through the table's columns, which may since have changed.
fn check_nothing_is_lost(context: &Context, format: &FileFormat, file: &DataFile) -> Result<()> {
    if file.size == 0 || !matches!(format.container, Container::Orc | Container::Parquet | Container::Avro) {
        return Ok(());
    }
    for (position, own) in
        format.container.file_columns(&CountedFile::open(file, &context.activity)?)?.iter().enumerate()
    {
        let is_unnamed = own.name == format!("_col{position}");
        let by_name = format.columns.iter().find(|column| column.name == own.name);
        let column = by_name.or(if is_unnamed { format.columns.get(position) } else { None });
        if !column.is_some_and(|column| survives_rewrite(&own.ty, &column.ty)) {
            return Err(Error::semantic(format!(
                "CONCATENATE could lose values of column {} {} in {}, which the table no longer has in that form. \
                 INSERT OVERWRITE keeps only what a query shows",
                own.name, own.ty, file.path
            )));
        }
    }
    Ok(())
}

/// `overrides` are table properties for this compaction alone.
pub(super) fn compact(
    context: &Context,
    table: Table,
    spec: &PartitionSpec,
    scope: Scope,
    overrides: ast::Properties,
) -> Result<Outcome> {
    if !Layout::of(&table).is_transactional() {
        let message = format!("Compaction is not allowed on non-ACID table {}: use CONCATENATE", table.name);
        return Err(Error::semantic(message).with_code(10286));
    }
    let parts = partition_spec::parts(context, &table, spec)?.into_iter().map(|part| (part, scope));
    let unprefixed = |(key, value): (String, String)| (key.trim_start_matches("tblprops.").to_owned(), value);
    write::compact(context, table, parts.collect(), &overrides.into_iter().map(unprefixed).collect())?;
    Ok(Outcome::Done)
}

/// The last compaction of each table and partition. None is ever pending: one is done when its statement returns.
pub(super) fn show_compactions(context: &Context) -> Result<Outcome> {
    let (metastore, mut rows) = (&context.metastore, Vec::new());
    for database in metastore.database_names()? {
        for name in metastore.table_names(&database)? {
            let table = metastore.table(&TableName::new(&database, &name))?;
            let Some(table) = table.filter(|table| Layout::of(table).is_transactional()) else { continue };
            for part in partitions::with_values(metastore, &table, &partitions::all_values(metastore, &table)?)? {
                let Some((scope, time)) = part.properties.get(LAST_COMPACTION).and_then(|it| it.split_once(' ')) else {
                    continue;
                };
                let time = time.parse().ok().and_then(|seconds| DateTime::from_timestamp(seconds, 0));
                if context.session.client != Client::CommandLine {
                    let (partition, start) = (table.partition_name(&part.values), time.unwrap_or_default());
                    rows.push(show::compaction_row(
                        rows.len() + 1,
                        &table.name,
                        &partition,
                        scope,
                        start.timestamp_millis(),
                    ));
                    continue;
                }
                let time = time.map(|time| time.with_timezone(&context.config.time_zone).naive_local());
                let (partition, time) = (table.partition_name(&part.values), time.unwrap_or_default().to_string());
                rows.push(vec![
                    database.clone(),
                    name.clone(),
                    partition,
                    scope.to_owned(),
                    "succeeded".to_owned(),
                    time,
                ]);
            }
        }
    }
    show::compactions(rows, context.session.client)
}
