//! The SHOW statements that list names and properties.

use std::collections::BTreeSet;

use arrow::compute::{SortColumn, SortOptions, lexsort_to_indices};
use combdb_hiveql::ast::{self, Ident, PartitionFilter, PartitionSpec};
use combdb_metastore::{Table, TableName};
use regex::RegexBuilder;

use super::definition::visible_properties;
use super::describe::cell;
use super::{database, partition_spec, spark_shapes};
use crate::session::Context;
use crate::table::partitions::typed_values;
use crate::{Client, Error, Outcome, Result};

/// The names that match a pattern with `*` and `|`, as Hive 3 has them, or with `%` and `_`, as Hive 4 has.
pub(super) fn matching(names: impl IntoIterator<Item = String>, pattern: Option<&str>) -> Result<Vec<String>> {
    let Some(pattern) = pattern else { return Ok(names.into_iter().collect()) };
    let any_one = if pattern.contains('%') { "." } else { "_" };
    let piece = |character: char| match character {
        '*' | '%' => ".*".to_owned(),
        '_' => any_one.to_owned(),
        '.' | '|' => character.to_string(),
        other => regex::escape(&other.to_string()),
    };
    let expression: String = pattern.replace(".*", "*").replace("\\_", "\0").chars().map(piece).collect();
    let regex = RegexBuilder::new(&format!("^(?:{})$", expression.replace('\0', "_"))).case_insensitive(true).build();
    let regex = regex.map_err(|cause| Error::semantic(format!("the pattern '{pattern}' is not valid: {cause}")))?;
    Ok(names.into_iter().filter(|name| regex.is_match(name)).collect())
}

pub(super) fn databases(context: &Context, pattern: Option<&str>) -> Result<Outcome> {
    Outcome::lines("database_name", matching(context.metastore.database_names()?, pattern)?)
}

pub(super) fn table_names(
    context: &Context,
    database: Option<&Ident>,
    pattern: Option<&str>,
) -> Result<Vec<TableName>> {
    let database = database::existing(context, database.map_or(&context.session.database, |ident| &ident.name))?.name;
    let names = matching(context.metastore.table_names(&database)?, pattern)?;
    Ok(names.iter().map(|name| TableName::new(&database, name)).collect())
}

pub(super) fn tables(
    context: &Context,
    database: Option<&Ident>,
    pattern: Option<&str>,
    only_views: bool,
) -> Result<Outcome> {
    if let Some(database) = database
        && context.is_information_schema(&database.name)?
    {
        return Outcome::lines("tab_name", matching(context.session.table_names(&database.name)?, pattern)?);
    }
    let mut names = Vec::new();
    for name in table_names(context, database, pattern)? {
        if !only_views || context.metastore.table(&name)?.as_ref().is_some_and(Table::is_view) {
            names.push(name);
        }
    }
    // A client that names a database wants to qualify what it is given.
    let temporary_views = context.session.temporary_views.keys().filter(|_| database.is_none());
    let temporary_views = matching(temporary_views.cloned(), pattern)?;
    if context.session.client == Client::Spark {
        return spark_shapes::tables(context, &names, &temporary_views, only_views);
    }
    Outcome::lines("tab_name", BTreeSet::from_iter(names.into_iter().map(|name| name.table).chain(temporary_views)))
}

pub(super) fn columns(
    context: &Context,
    name: &ast::TableName,
    pattern: Option<&str>,
    sorted: bool,
) -> Result<Outcome> {
    let mut names = matching(context.table(name)?.fields().map(|field| field.name.clone()), pattern)?;
    if sorted {
        names.sort_unstable();
    }
    Outcome::lines("field", names.iter().map(|name| cell(name, context.session.client)))
}

pub(super) fn partitions(
    context: &Context,
    name: &ast::TableName,
    spec: &PartitionSpec,
    filter: Vec<PartitionFilter>,
    order_by: &[(Ident, bool)],
    limit: Option<u64>,
) -> Result<Outcome> {
    let table = context.table(name)?;
    if table.is_iceberg() {
        if !filter.is_empty() || !order_by.is_empty() {
            return Err(Error::semantic(
                "SHOW PARTITIONS takes no WHERE or ORDER BY on an Iceberg table: query its files table",
            ));
        }
        let names = super::iceberg::partitions::names(context, table, spec)?.into_iter();
        return Outcome::lines("partition", names.take(limit.map_or(usize::MAX, |limit| limit as usize)));
    }
    partition_spec::check_partitioned(&table)?;
    let (all, filters) =
        (context.metastore.partition_values(&table)?, [partition_spec::filters(spec), filter].concat());
    let mut values = partition_spec::passing(context, &table, all, &filters)?;
    if !order_by.is_empty() {
        let typed = typed_values(&table, &values, context.config.text_rules)?;
        let key = |(column, descending): &(Ident, bool)| {
            let options = Some(SortOptions { descending: *descending, nulls_first: !descending });
            Ok(SortColumn { values: typed.column(partition_spec::position(&table, column)?).clone(), options })
        };
        let order = lexsort_to_indices(&order_by.iter().map(key).collect::<Result<Vec<_>>>()?, None)?;
        values = order.values().iter().map(|&row| values[row as usize].clone()).collect();
    }
    let names = values.iter().map(|values| table.partition_name(values));
    Outcome::lines("partition", names.take(limit.map_or(usize::MAX, |limit| limit as usize)))
}

pub(super) fn table_properties(context: &Context, name: &ast::TableName, key: Option<&str>) -> Result<Outcome> {
    let table = context.table(name)?;
    let (mut properties, client) = (visible_properties(&table), context.session.client);
    let rows = match key.map(|key| (key, properties.remove(key))) {
        None => properties.into_iter().map(|(key, value)| vec![key, value]).collect(),
        Some((key, None)) => vec![vec![format!("Table {} does not have property: {key}", table.name)]],
        Some((_, Some(value))) if client == Client::CommandLine => vec![vec![value]],
        Some((key, Some(value))) => vec![vec![key.to_owned(), value]],
    };
    Outcome::ragged(&["prpt_name", "prpt_value"], &rows, client)
}

/// A row of HiveServer2's SHOW COMPACTIONS, for one that has ended.
pub(super) fn compaction_row(id: usize, table: &TableName, partition: &str, scope: &str, millis: i64) -> Vec<String> {
    const NONE: &str = " --- ";
    let (id, scope, start) = (id.to_string(), scope.to_uppercase(), millis.to_string());
    let partition = if partition.is_empty() { NONE } else { partition };
    let cells = [&id, &table.database, &table.table, partition, &scope, "succeeded", NONE, &start, NONE, NONE];
    cells.map(str::to_owned).to_vec()
}

pub(super) fn compactions(mut rows: Vec<Vec<String>>, client: Client) -> Result<Outcome> {
    if client == Client::CommandLine {
        return Outcome::ragged(&["dbname", "tabname", "partname", "type", "state", "time"], &rows, client);
    }
    let columns = [
        ("compactionid", "CompactionId"),
        ("dbname", "Database"),
        ("tabname", "Table"),
        ("partname", "Partition"),
        ("type", "Type"),
        ("state", "State"),
        ("workerid", "Worker"),
        ("starttime", "Start Time"),
        ("duration", "Duration(ms)"),
        ("hadoopjobid", "HadoopJobId"),
    ];
    // HiveServer2 sends a row of titles first, which its clients skip.
    rows.insert(0, columns.map(|(_, title)| title.to_owned()).to_vec());
    Outcome::ragged(&columns.map(|(name, _)| name), &rows, client)
}

/// Always empty: a statement's changes appear at once, so none is ever open or aborted.
pub(super) fn transactions() -> Result<Outcome> {
    Outcome::strings(["txnid", "state", "startedtime", "lastheartbeattime", "user", "host"], [])
}

pub(super) fn locks(context: &Context, database: Option<&Ident>, table: Option<&ast::TableName>) -> Result<Outcome> {
    let mut names = Vec::from_iter(table.map(|table| context.qualify(table)));
    if table.is_none() {
        let all = || context.metastore.database_names().map(|names| names.into_iter().map(Ident::new).collect());
        for database in database.map_or_else(all, |database| Ok(vec![database.clone()]))? {
            names.extend(table_names(context, Some(&database), None)?);
        }
    }
    let mut rows = Vec::new();
    for name in names {
        let (is_read, is_written) = context.transaction.activity_on(&name)?;
        let modes = [("SHARED", is_read), ("EXCLUSIVE", is_written)].into_iter().filter(|(_, is_held)| *is_held);
        rows.extend(modes.map(|(mode, _)| [format!("{}@{}", name.database, name.table), mode.to_owned()]));
    }
    Outcome::strings(["tab_name", "mode"], rows)
}
