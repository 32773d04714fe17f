//! The standard's views of the catalog, with the columns that Hive's own have.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array};
use combdb_metastore::{ConstraintKind, Field, Table};
use combdb_types::{Column, HiveType};

use super::Session;
use super::outcome::{optional_texts, texts};
use crate::Result;

pub(super) const DATABASE: &str = "information_schema";
pub(super) const TABLES: [&str; 4] = ["columns", "schemata", "tables", "views"];

/// Hive's name for its one catalog.
const CATALOG: &str = "default";

type Columns = Vec<(Column, ArrayRef)>;

/// `None` if there is no such table.
pub(super) fn rows(session: &Session, name: &str) -> Result<Option<Columns>> {
    let all_tables = || -> Result<Vec<Table>> {
        let tables =
            session.metastore.database_names()?.into_iter().map(|database| session.definitions(&database, |_| true));
        Ok(tables.collect::<Result<Vec<_>>>()?.concat())
    };
    Ok(Some(match name {
        "schemata" => schemata(session)?,
        "tables" => tables(&all_tables()?),
        "views" => views(&Vec::from_iter(all_tables()?.into_iter().filter(Table::is_view))),
        "columns" => columns(&all_tables()?),
        _ => return Ok(None),
    }))
}

fn schemata(session: &Session) -> Result<Columns> {
    let mut databases = Vec::new();
    for name in session.metastore.database_names()? {
        databases.extend(session.metastore.database(&name)?);
    }
    Ok(vec![
        texts("catalog_name", &databases, |_| CATALOG.to_owned()),
        texts("schema_name", &databases, |database| database.name.clone()),
        texts("schema_owner", &databases, |database| database.owner.clone()),
    ])
}

fn names<T>(rows: &[T], table: impl Fn(&T) -> &Table) -> Columns {
    vec![
        texts("table_catalog", rows, |_| CATALOG.to_owned()),
        texts("table_schema", rows, |row| table(row).name.database.clone()),
        texts("table_name", rows, |row| table(row).name.table.clone()),
    ]
}

fn yes_or_no(is_so: bool) -> String {
    if is_so { "YES" } else { "NO" }.to_owned()
}

fn tables(tables: &[Table]) -> Columns {
    let kind = |table: &Table| match table {
        _ if table.is_view() => "VIEW",
        _ if table.materialized.is_some() => "MATERIALIZED VIEW",
        _ if table.temporary => "LOCAL TEMPORARY",
        _ => "BASE TABLE",
    };
    let mut columns = names(tables, |table| table);
    columns.extend([
        texts("table_type", tables, |table| kind(table).to_owned()),
        texts("is_insertable_into", tables, |table| yes_or_no(table.query_texts().is_none())),
        optional_texts("table_comment", tables, |table| table.properties.get("comment").cloned()),
    ]);
    columns
}

fn views(views: &[Table]) -> Columns {
    let text = |view: &Table| view.query_texts().map(|(original, _)| original.to_owned());
    let mut columns = names(views, |view| view);
    columns.push(optional_texts("view_definition", views, text));
    columns
}

struct TableColumn<'a> {
    table: &'a Table,
    /// From 1.
    position: usize,
    field: &'a Field,
}

impl TableColumn<'_> {
    fn constraints(&self) -> impl Iterator<Item = &ConstraintKind> {
        let own = self.table.constraints.iter().filter(|it| it.enabled && it.columns.contains(&self.field.name));
        own.map(|constraint| &constraint.kind)
    }

    fn default(&self) -> Option<String> {
        self.constraints()
            .find_map(|kind| if let ConstraintKind::Default(text) = kind { Some(text.clone()) } else { None })
    }
}

fn columns(tables: &[Table]) -> Columns {
    let mut rows = Vec::new();
    for table in tables {
        rows.extend(table.fields().zip(1..).map(|(field, position)| TableColumn { table, position, field }));
    }
    let integers = |name: &str, value: fn(&TableColumn) -> Option<i32>| {
        (Column::new(name, HiveType::Int), Arc::new(rows.iter().map(value).collect::<Int32Array>()) as ArrayRef)
    };
    let mut columns = names(&rows, |row| row.table);
    columns.extend([
        texts("column_name", &rows, |row| row.field.name.clone()),
        integers("ordinal_position", |row| Some(row.position as i32)),
        optional_texts("column_default", &rows, TableColumn::default),
        texts("is_nullable", &rows, |row| yes_or_no(!row.constraints().any(|it| *it == ConstraintKind::NotNull))),
        texts("data_type", &rows, |row| row.field.ty.to_string()),
        integers("character_maximum_length", |row| match row.field.ty {
            HiveType::Varchar(length) | HiveType::Char(length) => Some(length as i32),
            _ => None,
        }),
        integers("numeric_precision", |row| match row.field.ty {
            HiveType::Decimal { precision, .. } => Some(precision.into()),
            _ => None,
        }),
        integers("numeric_scale", |row| match row.field.ty {
            HiveType::Decimal { scale, .. } => Some(scale.into()),
            _ => None,
        }),
        texts("is_partition_column", &rows, |row| yes_or_no(row.position > row.table.storage.columns.len())),
        optional_texts("column_comment", &rows, |row| row.field.comment.clone()),
    ]);
    columns
}
