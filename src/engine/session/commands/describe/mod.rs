//! DESCRIBE of databases, tables, partitions and columns, padded and spaced as Hive 2's command line prints them.

mod column;
mod extended;
mod formatted;

use combdb_hiveql::ast::{self, DescribeDetail, Ident, PartitionSpec};
use combdb_metastore::{Field, Properties, Storage, Table};

use super::show_create::{joined, quoted};
use super::{database, partition_spec};
use crate::session::Context;
use crate::{Error, Outcome, Result};

const COLUMNS: [&str; 3] = ["col_name", "data_type", "comment"];

pub(super) fn padded(text: &str) -> String {
    format!("{text:20}")
}

#[derive(Default)]
struct Rows(Vec<[String; 3]>);

impl Rows {
    /// A line of one cell. Hive shows each missing cell as a space.
    fn heading(&mut self, text: &str) {
        self.0.push([text, " ", " "].map(str::to_owned));
    }

    /// A blank line, and a heading.
    fn section(&mut self, title: &str) {
        self.heading("");
        self.heading(&format!("# {title}"));
    }

    fn column_header(&mut self) {
        self.0.push([format!("# {}", padded("col_name")), padded("data_type"), padded("comment")]);
        self.heading("");
    }

    fn fields<'a>(&mut self, fields: impl IntoIterator<Item = &'a Field>) {
        for Field { name, ty, comment } in fields {
            let mut lines = comment.as_deref().unwrap_or_default().lines();
            self.0.push([name, &ty.to_string(), lines.next().unwrap_or_default()].map(padded));
            self.0.extend(lines.map(|line| ["", "", line].map(padded)));
        }
    }

    fn partition_columns(&mut self, table: &Table) {
        if table.is_partitioned() {
            self.section("Partition Information");
            self.column_header();
            self.fields(&table.partition_columns);
        }
    }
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
    let (comment, location) = (database.comment.unwrap_or_default(), database.location.uri());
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
    if let Some(table) =
        context.rows_without_files(&context.qualify(name))?.filter(|_| spec.is_empty() && path.is_empty())
    {
        let mut rows = Rows::default();
        rows.fields(&Vec::from_iter(table.columns.into_iter().map(Field::from)));
        return Outcome::strings(COLUMNS, rows.0);
    }
    // Here Hive writes the name without quotes, and SQLAlchemy knows a missing table by that.
    let unquoted = |error: Error| match error.code() {
        Some(code @ 10001) => Error::semantic(error.message().replacen('\'', "", 2)).with_code(code),
        _ => error,
    };
    let table = context.table(name).map_err(unquoted)?;
    let partition = (!spec.is_empty()).then(|| partition_spec::one(context, &table, spec)).transpose()?;
    if let Some((name, path)) = path.split_first() {
        return column::describe(context, &table, partition.as_ref(), name, path, detail);
    }
    let storage = partition.as_ref().map_or(&table.storage, |partition| &partition.storage);
    let mut rows = Rows::default();
    if detail == DescribeDetail::Formatted {
        rows.column_header();
        rows.fields(&storage.columns);
    } else {
        rows.fields(storage.columns.iter().chain(&table.partition_columns));
    }
    rows.partition_columns(&table);
    match detail {
        DescribeDetail::Plain => {}
        DescribeDetail::Extended => extended::details(&mut rows, &table, partition.as_ref()),
        DescribeDetail::Formatted => formatted::details(context, &mut rows, &table, partition.as_ref())?,
    }
    Outcome::strings(COLUMNS, rows.0)
}

/// Beyond the columns, the details are the format and the properties by which the files are read.
pub(super) fn files(context: &Context, path: &str, given: &ast::Properties, detail: DescribeDetail) -> Result<Outcome> {
    let found = context.path_tables.at(context, path, given)?;
    let (table, mut rows) = (&found.table, Rows::default());
    rows.fields(table.fields());
    rows.partition_columns(table);
    if detail != DescribeDetail::Plain {
        let files: usize = found.partitions.values().map(|(_, files)| files.len()).sum();
        rows.section("Storage Information");
        let facts = [("Format:", found.format_name()?.to_owned()), ("Files:", files.to_string())];
        rows.0.extend(facts.map(|(name, value)| [name, &value, ""].map(padded)));
        let properties = table.storage.serde_properties.iter().chain(&table.properties);
        rows.0.extend(properties.map(|(key, value)| [key, &quoted(value), ""].map(padded)));
    }
    Outcome::strings(COLUMNS, rows.0)
}
