//! DESCRIBE of databases, tables, partitions and columns.

mod column;
mod constraints;
mod extended;
mod formatted;
mod rows;

use combdb_formats::Container;
use combdb_hiveql::ast::{self, DescribeDetail, Ident, PartitionSpec};
use combdb_metastore::{Field, Properties, Storage, Table, TableName};

pub(super) use rows::{Rows, cell};

use super::definition::visible_properties;
use super::show_create::{escaped, joined, quoted};
use super::{database, partition_spec, spark_shapes};
use crate::session::Context;
use crate::table::iceberg::Iceberg;
use crate::{Client, Error, Outcome, Result};

/// A partitioned table's properties, with the totals of its partitions.
pub(super) fn properties_with_totals(context: &Context, table: &Table) -> Result<Properties> {
    let mut properties = visible_properties(table);
    if table.is_partitioned() {
        let partitions = partition_spec::covered(context, table, &Vec::new())?;
        properties.insert("numPartitions".to_owned(), partitions.len().to_string());
        for key in ["numFiles", "numRows", "totalSize"] {
            let figures = partitions.iter().map(|partition| partition.properties.get(key)?.parse::<u64>().ok());
            let total = figures.map(|figure| figure.map(u128::from)).sum::<Option<u128>>();
            properties.extend(total.map(|total| (key.to_owned(), total.to_string())));
        }
    }
    Ok(properties)
}

/// The input and output formats. Hive records those of text for a view, and its server sends them.
pub(super) fn format_classes(storage: &Storage, client: Client) -> [&str; 2] {
    if storage.input_format.is_empty() && client != Client::CommandLine {
        return [Container::Text.input_format(), Container::Text.output_format()];
    }
    [&storage.input_format, &storage.output_format]
}

fn or_null(text: &str) -> &str {
    if text.is_empty() { "null" } else { text }
}

fn java_list<T>(items: impl IntoIterator<Item = T>, show: impl FnMut(T) -> String) -> String {
    format!("[{}]", joined(items, ", ", show))
}

fn java_map(properties: &Properties) -> String {
    format!("{{{}}}", joined(properties, ", ", |(key, value)| format!("{key}={value}")))
}

/// The bucket count, bucket columns and sort columns, as Java prints them.
fn bucket_texts(storage: &Storage) -> [String; 3] {
    let Some(buckets) = &storage.buckets else { return ["-1", "[]", "[]"].map(str::to_owned) };
    let order =
        java_list(&buckets.sorted_by, |sort| format!("Order(col:{}, order:{})", sort.name, u8::from(sort.ascending)));
    [buckets.count.to_string(), java_list(&buckets.columns, String::clone), order]
}

/// The skewed columns and values, as Java prints them.
fn skew_texts(storage: &Storage) -> [String; 2] {
    let Some(skew) = &storage.skew else { return ["[]", "[]"].map(str::to_owned) };
    [java_list(&skew.columns, String::clone), java_list(&skew.values, |value| java_list(value, String::clone))]
}

pub(super) fn database(context: &Context, name: &Ident, extended: bool) -> Result<Outcome> {
    let database = database::existing(context, &name.name)?;
    let parameters =
        if extended && !database.properties.is_empty() { java_map(&database.properties) } else { String::new() };
    let (mut comment, location) = (database.comment.unwrap_or_default(), database.location.uri());
    if context.session.client != Client::CommandLine {
        comment = escaped(&comment, "\"");
    }
    Outcome::strings(
        ["db_name", "comment", "location", "owner_name", "owner_type", "parameters"],
        [[database.name, comment, location, database.owner, database.owner_type, parameters]],
    )
}

pub(super) fn table(
    context: &Context,
    name: &ast::TableName,
    spec: &PartitionSpec,
    path: &[Ident],
    detail: DescribeDetail,
) -> Result<Outcome> {
    let client = context.session.client;
    let mut rows = Rows::new(client);
    if let Some(table) =
        context.rows_without_files(&context.qualify(name))?.filter(|_| spec.is_empty() && path.is_empty())
    {
        rows.fields(&Vec::from_iter(table.columns.into_iter().map(Field::from)));
        return rows.finish();
    }
    if client == Client::Spark && spec.is_empty() && path.is_empty() {
        return spark_shapes::describe(context, name, detail);
    }
    // Here Hive writes the name without quotes, and SQLAlchemy knows a missing table by that.
    let unquoted = |error: Error| Error::semantic(error.message().replacen('\'', "", 2)).with_code(10001);
    let table = match context.table(name) {
        Err(error) if error.code() == Some(10001) => {
            temporary_namesake(context, name)?.ok_or_else(|| unquoted(error))?
        }
        found => found?,
    };
    let partition = (!spec.is_empty()).then(|| partition_spec::one(context, &table, spec)).transpose()?;
    if let Some((name, path)) = path.split_first() {
        return column::describe(context, &table, partition.as_ref(), name, path, detail);
    }
    let storage = partition.as_ref().map_or(&table.storage, |partition| &partition.storage);
    if detail == DescribeDetail::Formatted {
        rows.column_header();
        rows.fields(&storage.columns);
    } else {
        rows.fields(storage.columns.iter().chain(&table.partition_columns));
    }
    rows.partition_columns(&table);
    if table.is_iceberg() {
        rows.partition_transforms(&Iceberg::open(context, table.clone())?)?;
    }
    match detail {
        DescribeDetail::Plain => {}
        DescribeDetail::Extended => extended::details(context, &mut rows, &table, partition.as_ref())?,
        DescribeDetail::Formatted => formatted::details(context, &mut rows, &table, partition.as_ref())?,
    }
    rows.finish()
}

/// For a unit test, dbt-hive creates a temporary table without naming a database, and describes it under the model's.
fn temporary_namesake(context: &Context, name: &ast::TableName) -> Result<Option<Table>> {
    let in_current_database = TableName::new(&context.session.database, &name.name.name);
    let table = context.metastore.table(&in_current_database)?;
    Ok(table.filter(|table| table.temporary && context.session.client == Client::Hive))
}

/// Beyond the columns, the details are the format and the properties by which the files are read.
pub(super) fn files(context: &Context, path: &str, given: &ast::Properties, detail: DescribeDetail) -> Result<Outcome> {
    let found = context.path_tables.at(context, path, given)?;
    let (table, mut rows) = (&found.table, Rows::new(context.session.client));
    rows.fields(table.fields());
    rows.partition_columns(table);
    found.iceberg.iter().try_for_each(|iceberg| rows.partition_transforms(iceberg))?;
    if detail != DescribeDetail::Plain {
        let files: usize = match &found.iceberg {
            Some(iceberg) => iceberg.entries()?.len(),
            None => found.partitions.values().map(|(_, files)| files.len()).sum(),
        };
        rows.section("Storage Information");
        let facts = [("Format:", found.format_name()?.to_owned()), ("Files:", files.to_string())];
        facts.iter().for_each(|(name, value)| rows.aligned(&[name, value, ""]));
        let properties = table.storage.serde_properties.iter().chain(&table.properties);
        properties.for_each(|(key, value)| rows.aligned(&[key, &quoted(value), ""]));
    }
    rows.finish()
}
