//! SHOW CREATE TABLE and SHOW CREATE DATABASE. The spaces at the ends of lines are Hive's.

use std::fmt::Write;

use combdb_formats::SerDe;
use combdb_hiveql::ast::{self, Ident};
use combdb_iceberg::Spec;
use combdb_metastore::{
    Buckets, Constraint, ConstraintKind, Field, Materialized, Properties, Skew, Storage, Table, TableKind, TableName,
};
use combdb_types::HiveType;

use super::database;
use super::definition::{COMMENT, without_internal};
use crate::session::Context;
use crate::table::iceberg::{BY_FOLDER, Iceberg, STORAGE_HANDLER, is_derived};
use crate::table::statistics;
use crate::{Outcome, Result};

pub(super) fn backticked(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub(super) fn qualified(name: &TableName) -> String {
    format!("{}.{}", backticked(&name.database), backticked(&name.table))
}

/// A name that Hive prints bare, in backticks only where it would not parse otherwise.
fn bare(name: &str) -> String {
    let parses = combdb_hiveql::parse_statement(&format!("CREATE TABLE t ({name} int)")).is_ok();
    if parses && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        name.to_owned()
    } else {
        backticked(name)
    }
}

/// Writes control characters, and each of `also`, with a backslash.
pub(super) fn escaped(text: &str, also: &str) -> String {
    let escape = |character: char| match character {
        '\t' => "\\t".to_owned(),
        '\n' => "\\n".to_owned(),
        '\r' => "\\r".to_owned(),
        _ if character.is_control() => format!("\\u{:04X}", character as u32),
        _ if character == '\\' || also.contains(character) => format!("\\{character}"),
        _ => character.to_string(),
    };
    text.chars().map(escape).collect()
}

pub(super) fn quoted(text: &str) -> String {
    format!("'{}'", escaped(text, "';"))
}

pub(super) fn joined<T>(items: impl IntoIterator<Item = T>, separator: &str, show: impl FnMut(T) -> String) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(separator)
}

fn property_lines(properties: &Properties) -> String {
    joined(properties, ", \n", |(key, value)| format!("  {}={}", quoted(key), quoted(value)))
}

pub(super) fn database(context: &Context, name: &Ident) -> Result<Outcome> {
    let database = database::existing(context, &name.name)?;
    let mut text = format!("CREATE DATABASE {}\n", backticked(&database.name));
    if let Some(comment) = &database.comment {
        let _ = writeln!(text, "COMMENT\n  {}", quoted(comment));
    }
    let _ = writeln!(text, "LOCATION\n  {}", quoted(&database.location.uri()));
    if !database.properties.is_empty() {
        let _ = writeln!(text, "WITH DBPROPERTIES (\n{})", property_lines(&database.properties));
    }
    Outcome::lines("createdb_stmt", text.lines().map(str::to_owned))
}

pub(super) fn table(context: &Context, name: &ast::TableName) -> Result<Outcome> {
    let table = context.table(name)?;
    let name = joined(name.database.iter().chain([&name.name]), ".", |ident| backticked(&ident.name));
    let text = match (&table.kind, &table.materialized) {
        (TableKind::View { expanded_text, .. }, _) => view_text(context, &table, &name, expanded_text),
        (_, Some(view)) => materialized_text(context, &table, &name, view),
        (_, None) if table.is_iceberg() => iceberg_text(&Iceberg::open(context, table)?, &name)?,
        (_, None) => table_text(context, &table, &name),
    };
    Outcome::lines("createtab_stmt", text.lines().map(str::to_owned))
}

fn comment_clause(comment: Option<&String>) -> String {
    comment.map(|comment| format!(" COMMENT {}", quoted(comment))).unwrap_or_default()
}

fn view_text(context: &Context, view: &Table, name: &str, query: &str) -> String {
    let mut text = format!("CREATE {}VIEW {name}", if view.temporary { "TEMPORARY " } else { "" });
    let own_columns = context.plan(|planner| planner.view(query)).map(|view| view.columns).unwrap_or_default();
    let keeps_names = own_columns.iter().map(|column| &column.name).eq(view.fields().map(|field| &field.name));
    if !keeps_names || view.fields().any(|field| field.comment.is_some()) {
        let column = |field: &Field| backticked(&field.name) + &comment_clause(field.comment.as_ref());
        let _ = write!(text, " ({})", joined(view.fields(), ", ", column));
    }
    text += &comment_clause(view.properties.get(COMMENT));
    if view.is_partitioned() {
        let _ = write!(text, " PARTITIONED ON ({})", joined(&view.partition_columns, ", ", |f| backticked(&f.name)));
    }
    format!("{text} AS {query}")
}

fn materialized_text(context: &Context, table: &Table, name: &str, view: &Materialized) -> String {
    let rewrite = if view.allows_rewrite { "" } else { " DISABLE REWRITE" };
    let mut text =
        format!("CREATE MATERIALIZED VIEW {name}{rewrite}{}\n", comment_clause(table.properties.get(COMMENT)));
    let partitioned_on = table.partition_columns.iter().map(|field| field.name.clone()).collect();
    for (clause, columns) in
        [("PARTITIONED", &partitioned_on), ("DISTRIBUTED", &view.distributed_on), ("SORTED", &view.sorted_on)]
    {
        if !columns.is_empty() {
            let _ = writeln!(text, "{clause} ON ({})", joined(columns, ", ", |column| backticked(column)));
        }
    }
    format!("{text}{}\nAS {}", closing_text(context, table), view.expanded_text)
}

/// Up to the table's comment.
fn opening_text(table: &Table, name: &str) -> String {
    let temporary = if table.temporary { "TEMPORARY " } else { "" };
    let external = if table.kind == TableKind::External { "EXTERNAL " } else { "" };
    let column = |field: &Field| column_text(table, field);
    let standalone = table.constraints.iter().filter(|constraint| !is_on_column(constraint));
    let elements =
        table.storage.columns.iter().map(column).chain(standalone.map(|c| format!("  {}", constraint_text(c))));
    let mut text = format!("CREATE {temporary}{external}TABLE {name}(\n{})\n", joined(elements, ", \n", |line| line));
    if let Some(comment) = table.properties.get(COMMENT) {
        let _ = writeln!(text, "COMMENT {}", quoted(comment));
    }
    text
}

fn iceberg_text(Iceberg { table, metadata, .. }: &Iceberg, name: &str) -> Result<String> {
    let mut text = opening_text(table, name);
    text.extend(spec_text(&metadata.default_spec()?).map(|spec| spec + "\n"));
    let _ = writeln!(text, "STORED BY\n  {}\nLOCATION\n  {}", quoted(STORAGE_HANDLER.1), quoted(&table.location.uri()));
    let mut properties = without_internal(&table.properties);
    properties.retain(|key, _| key != COMMENT && (!is_derived(key) || key == BY_FOLDER.0));
    Ok(format!("{text}TBLPROPERTIES (\n{})", property_lines(&properties)))
}

pub(super) fn spec_text(spec: &Spec) -> Option<String> {
    let calls =
        joined(spec.active_fields(), ", ", |field| field.transform.call_text(&backticked(&field.source.column().name)));
    spec.is_partitioned().then(|| format!("PARTITIONED BY SPEC ({calls})"))
}

fn table_text(context: &Context, table: &Table, name: &str) -> String {
    let (mut text, column) = (opening_text(table, name), |field| column_text(table, field));
    if table.is_partitioned() {
        let _ = writeln!(text, "PARTITIONED BY ( \n{})", joined(&table.partition_columns, ", \n", column));
    }
    text.extend(table.storage.buckets.as_ref().map(buckets_text));
    text.extend(table.storage.skew.as_ref().map(skew_text));
    text + &closing_text(context, table)
}

/// The format, the location and the properties.
fn closing_text(context: &Context, table: &Table) -> String {
    let mut text = storage_text(context, table);
    let _ = writeln!(text, "LOCATION\n  {}", quoted(&table.location.uri()));
    let mut properties = without_internal(&table.properties);
    properties.retain(|key, _| key != COMMENT && !statistics::KEYS.contains(&key.as_str()));
    let _ = write!(text, "TBLPROPERTIES (\n{})", property_lines(&properties));
    text
}

fn is_on_column(constraint: &Constraint) -> bool {
    matches!(constraint.kind, ConstraintKind::NotNull | ConstraintKind::Default(_))
}

fn column_text(table: &Table, field: &Field) -> String {
    let mut text = format!("  {} {}", backticked(&field.name), type_text(&field.ty));
    for constraint in table.constraints.iter().filter(|c| is_on_column(c) && c.columns.contains(&field.name)) {
        let _ = write!(text, " {}", constraint_text(constraint));
    }
    text + &comment_clause(field.comment.as_ref())
}

/// As DESCRIBE prints it, but with the field names that need them in backticks.
pub(super) fn type_text(ty: &HiveType) -> String {
    match ty {
        HiveType::Array(element) => format!("array<{}>", type_text(element)),
        HiveType::Map(key, value) => format!("map<{key},{}>", type_text(value)),
        HiveType::Struct(fields) => {
            format!(
                "struct<{}>",
                joined(fields, ",", |field| format!("{}:{}", bare(&field.name), type_text(&field.ty)))
            )
        }
        HiveType::Union(variants) => format!("uniontype<{}>", joined(variants, ",", type_text)),
        primitive => primitive.to_string(),
    }
}

pub(super) fn constraint_text(constraint: &Constraint) -> String {
    let Constraint { name, kind, columns, enabled, validated, rely } = constraint;
    let list = |columns: &[String]| joined(columns, ", ", |column| backticked(column));
    let rule = match kind {
        ConstraintKind::NotNull => "NOT NULL".to_owned(),
        ConstraintKind::Default(value) => format!("DEFAULT {value}"),
        ConstraintKind::Check(condition) => format!("CHECK ({condition})"),
        ConstraintKind::PrimaryKey => format!("PRIMARY KEY ({})", list(columns)),
        ConstraintKind::Unique => format!("UNIQUE ({})", list(columns)),
        ConstraintKind::ForeignKey { table, columns: parents } => {
            format!("FOREIGN KEY ({}) REFERENCES {} ({})", list(columns), qualified(table), list(parents))
        }
    };
    let state = if *enabled { "ENABLE" } else { "DISABLE" };
    let validation = if *validated { "VALIDATE" } else { "NOVALIDATE" };
    format!("CONSTRAINT {} {rule} {state} {validation} {}", backticked(name), if *rely { "RELY" } else { "NORELY" })
}

fn buckets_text(Buckets { count, columns, sorted_by }: &Buckets) -> String {
    let mut text = format!("CLUSTERED BY ( \n{}) \n", joined(columns, ", \n", |name| format!("  {}", bare(name))));
    if !sorted_by.is_empty() {
        let columns = joined(sorted_by, ", \n", |sort| {
            format!("  {} {}", bare(&sort.name), if sort.ascending { "ASC" } else { "DESC" })
        });
        let _ = writeln!(text, "SORTED BY ( \n{columns}) ");
    }
    format!("{text}INTO {count} BUCKETS\n")
}

fn skew_text(Skew { columns, values, stored_as_directories }: &Skew) -> String {
    let values = joined(values, ",", |value| format!("({})", joined(value, ",", |constant| quoted(constant))));
    let directories = if *stored_as_directories { "  STORED AS DIRECTORIES\n" } else { "" };
    format!("SKEWED BY ({})\n  ON ({values})\n{directories}", joined(columns, ",", |name| bare(name)))
}

fn storage_text(context: &Context, table: &Table) -> String {
    let storage = storage_for_hive(context, &table.storage);
    let mut properties = storage.serde_properties.clone();
    properties.retain(|key, value| key != "serialization.format" || value != "1");
    let mut text = format!("ROW FORMAT SERDE \n  {} \n", quoted(&storage.serde));
    if !properties.is_empty() {
        let _ = writeln!(text, "WITH SERDEPROPERTIES ( \n{}) ", property_lines(&properties));
    }
    let (input, output) = (quoted(&storage.input_format), quoted(&storage.output_format));
    format!("{text}STORED AS INPUTFORMAT \n  {input} \nOUTPUTFORMAT \n  {output}\n")
}

/// The same storage, as every Hive must be told it in order to read our files.
pub(super) fn storage_for_hive(context: &Context, storage: &Storage) -> Storage {
    let mut serde_properties = storage.serde_properties.clone();
    // Hive 1 and 2 know only the misspelt key, and Hive 3 only the right one.
    let spellings = ["collection.delim", "colelction.delim"];
    if let Some(delimiter) = spellings.iter().find_map(|key| storage.serde_properties.get(*key)) {
        serde_properties.extend(spellings.map(|key| (key.to_owned(), delimiter.clone())));
    }
    Storage { serde: serde_for_hive(context, storage).to_owned(), serde_properties, ..storage.clone() }
}

/// Hive's LazySimpleSerDe uses one byte of a delimiter and ours uses all, so Hive needs another SerDe for our files.
fn serde_for_hive<'a>(context: &Context, storage: &'a Storage) -> &'a str {
    let delimiter = storage.serde_properties.get("field.delim").map(String::as_str);
    let serde = if context.config.text_rules.exact { None } else { SerDe::from_class(&storage.serde).ok() };
    let other = serde.map(|serde| serde.as_hive_needs_it(delimiter)).filter(|other| Some(*other) != serde);
    other.map_or(&storage.serde, |other| other.class())
}
