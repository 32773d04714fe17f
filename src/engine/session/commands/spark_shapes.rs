//! SHOW TABLES, SHOW TABLE EXTENDED and DESCRIBE, in the shapes that the clients of Spark's Thrift server parse.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use combdb_hiveql::ast::{self, DescribeDetail, Ident};
use combdb_metastore::{Field, Table, TableKind, TableName};
use combdb_types::{Column, HiveType};

use super::definition::COMMENT;
use super::describe::{Rows, properties_with_totals};
use super::show;
use super::show_create::joined;
use crate::session::Context;
use crate::session::outcome::texts;
use crate::{Client, Error, Outcome, Result};

/// Spark's clients know a missing table or database by the class in the message.
fn with_class(error: Error) -> Error {
    let class = match error.code() {
        Some(10001) => "TABLE_OR_VIEW_NOT_FOUND",
        Some(10072) => "SCHEMA_NOT_FOUND",
        _ => return error,
    };
    error.reworded(|message| format!("[{class}] {message}"))
}

fn read(context: &Context, names: &[TableName]) -> Result<Vec<Table>> {
    Ok(names.iter().filter_map(|name| context.metastore.table(name).transpose()).collect::<Result<_, _>>()?)
}

fn name_columns(label: &str, tables: &[Table]) -> [(Column, ArrayRef); 3] {
    let are_temporary = BooleanArray::from(Vec::from_iter(tables.iter().map(|table| table.temporary)));
    [
        texts("namespace", tables, |table| table.name.database.clone()),
        texts(label, tables, |table| table.name.table.clone()),
        (Column::new("isTemporary", HiveType::Boolean), Arc::new(are_temporary)),
    ]
}

pub(super) fn tables(
    context: &Context,
    names: &[TableName],
    temporary_views: &[String],
    only_views: bool,
) -> Result<Outcome> {
    let mut tables = read(context, names)?;
    let in_no_database = |name: &String| Table { name: TableName::new("", name), temporary: true, ..Table::default() };
    tables.extend(temporary_views.iter().map(in_no_database));
    Outcome::columns(name_columns(if only_views { "viewName" } else { "tableName" }, &tables))
}

pub(super) fn table_extended(context: &Context, database: Option<&Ident>, pattern: &str) -> Result<Outcome> {
    let tables = read(context, &show::table_names(context, database, Some(pattern)).map_err(with_class)?)?;
    let information = |table: &Table| {
        let facts = joined(facts(context, table)?, "", |(label, value)| format!("{label}: {value}\n"));
        let columns =
            joined(table.fields(), "", |field| format!(" |-- {}: {} (nullable = true)\n", field.name, field.ty));
        Ok(format!("{facts}Schema: root\n{columns}"))
    };
    let information = tables.iter().map(information).collect::<Result<Vec<_>>>()?;
    let information = texts("information", &information, String::clone);
    Outcome::columns(name_columns("tableName", &tables).into_iter().chain([information]))
}

/// Clients search these for words such as `Type: VIEW`, so a comment or a view's text, which could hold them, is left out.
fn facts(context: &Context, table: &Table) -> Result<Vec<(&'static str, String)>> {
    let kind = match table.kind {
        _ if table.is_view() => "VIEW",
        TableKind::External => "EXTERNAL",
        _ => "MANAGED",
    };
    let mut facts = vec![
        ("Database", table.name.database.clone()),
        ("Table", table.name.table.clone()),
        ("Owner", table.owner.clone()),
        ("Type", kind.to_owned()),
    ];
    if table.is_view() {
        return Ok(facts);
    }
    facts.push(("Provider", if table.is_iceberg() { "iceberg" } else { "hive" }.to_owned()));
    let properties = properties_with_totals(context, table)?;
    let figure = |key: &str| properties.get(key)?.parse::<u64>().ok();
    if let Some(bytes) = figure("totalSize") {
        let rows = figure("numRows").map(|rows| format!(", {rows} rows")).unwrap_or_default();
        facts.push(("Statistics", format!("{bytes} bytes{rows}")));
    }
    facts.extend([
        ("Location", table.location.uri()),
        ("Serde Library", table.storage.serde.clone()),
        ("InputFormat", table.storage.input_format.clone()),
        ("OutputFormat", table.storage.output_format.clone()),
    ]);
    Ok(facts)
}

pub(super) fn describe(context: &Context, name: &ast::TableName, detail: DescribeDetail) -> Result<Outcome> {
    let table = context.table(name).map_err(with_class)?;
    let mut rows = Rows::new(Client::Spark);
    let push_field = |rows: &mut Rows, field: &Field| {
        let ty = field.ty.to_string();
        rows.push(&Vec::from_iter([field.name.as_str(), &ty].into_iter().chain(field.comment.as_deref())));
    };
    table.fields().for_each(|field| push_field(&mut rows, field));
    if table.is_partitioned() {
        rows.push(&["# Partition Information", "", ""]);
        rows.column_header();
        table.partition_columns.iter().for_each(|field| push_field(&mut rows, field));
    }
    if detail != DescribeDetail::Plain {
        rows.push(&["", "", ""]);
        rows.push(&["# Detailed Table Information", "", ""]);
        facts(context, &table)?.iter().for_each(|(label, value)| rows.push(&[label, value, ""]));
        table.properties.get(COMMENT).into_iter().for_each(|comment| rows.push(&["Comment", comment, ""]));
        if let TableKind::View { original_text, .. } = &table.kind {
            rows.push(&["View Text", original_text, ""]);
        }
    }
    rows.finish()
}
