//! The parts of a table's definition, as CREATE and ALTER both make and check them.

use std::collections::HashSet;
use std::sync::Arc;

use combdb_formats::{Classes, Container, FileFormat, SerDe, avro};
use combdb_fs::Location;
use combdb_hiveql::ast::{self, ColumnDef, Ident, ObjectKind, RowFormat, StoredAs};
use combdb_hiveql::parse_expression;
use combdb_metastore::{
    Buckets, Constraint, ConstraintKind, Field, HiveMetastore, Properties, Skew, SortColumn, Storage, Table, TableKind,
    TableName, unix_time,
};
use combdb_types::HiveType;

use crate::base::settings;
use crate::session::Context;
use crate::table::{AVRO_SCHEMA, Layout};
use crate::{Error, Result};

pub(super) const LAST_DDL_TIME: &str = "transient_lastDdlTime";
pub(super) const HEADER_LINES: &str = "skip.header.line.count";
pub(super) const COMMENT: &str = "comment";
/// Hive's comment on a column that comes from the SerDe.
pub(super) const FROM_DESERIALIZER: &str = "from deserializer";
/// Hive's metastore takes no more.
const MAX_BUCKETS: u32 = 100_000;

/// The folder that a LOCATION clause names.
pub(super) fn location(context: &Context, text: &str) -> Result<Location> {
    let path = context.resolve(text, false)?;
    if text.contains('*') && context.files().status(&path)?.is_none() {
        return Err(Error::semantic(format!(
            "LOCATION '{text}' is a pattern: name one folder, and SET mapred.input.dir.recursive=true to read its subfolders"
        )));
    }
    Ok(path.resolved()?)
}

/// Whether a file's columns are found by their names, and not by their positions.
pub(super) fn matches_by_name(format: &FileFormat) -> bool {
    let is_on = |key: &str| format.properties.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    match format.serde {
        SerDe::Orc => !is_on("orc.force.positional.evolution"),
        SerDe::Parquet => !is_on("parquet.column.index.access"),
        other => other == SerDe::Avro || other.is_json(),
    }
}

/// A table that is created now by this session's user, with nothing else defined yet.
pub(super) fn blank_table(name: TableName) -> Table {
    let mut table = Table { name, owner: settings::user_name(), created: unix_time(), ..Table::default() };
    touch(&mut table.properties);
    table
}

pub(super) fn kind_of(table: &Table) -> ObjectKind {
    match table.materialized {
        Some(_) => ObjectKind::MaterializedView,
        None if table.is_view() => ObjectKind::View,
        None => ObjectKind::Table,
    }
}

pub(super) fn touch(properties: &mut Properties) {
    properties.insert(LAST_DDL_TIME.to_owned(), unix_time().to_string());
}

/// The properties that a user may see, with the one by which Hive marks an external table.
pub(super) fn visible_properties(table: &Table) -> Properties {
    let mut properties = without_internal(&table.properties);
    properties.extend((table.kind == TableKind::External).then(|| ("EXTERNAL".to_owned(), "TRUE".to_owned())));
    properties
}

pub(super) fn without_internal(properties: &Properties) -> Properties {
    let mut properties = properties.clone();
    properties.retain(|key, _| !key.starts_with("combdb.written."));
    properties
}

/// As in Hive, the property `EXTERNAL` says whether the table is external.
pub(super) fn set_properties(table: &mut Table, properties: ast::Properties) {
    for (key, value) in properties {
        // Hive takes these in any case.
        let known = ["no_auto_compaction", "transactional", "transactional_properties"];
        let known = known.into_iter().find(|known| known.eq_ignore_ascii_case(&key));
        table.properties.insert(known.map_or(key, str::to_owned), value);
    }
    if kind_of(table) == ObjectKind::Table
        && let Some(value) = table.properties.remove("EXTERNAL")
    {
        table.kind = if value.eq_ignore_ascii_case("true") { TableKind::External } else { TableKind::Managed };
    }
}

pub(super) fn field(ColumnDef { name, ty, comment }: ColumnDef) -> Field {
    Field { name: name.name, ty, comment }
}

pub(super) fn names(idents: Vec<Ident>) -> Vec<String> {
    idents.into_iter().map(|ident| ident.name).collect()
}

/// The storage, without columns, for these clauses. `default_format` stands in for a missing STORED AS.
pub(super) fn storage(
    context: &Context,
    row_format: Option<RowFormat>,
    stored_as: Option<StoredAs>,
    default_format: &str,
) -> Result<Storage> {
    let mut storage = Storage::default();
    storage.serde_properties.insert("serialization.format".to_owned(), "1".to_owned());
    SerDe::LazySimple.class().clone_into(&mut storage.serde);
    set_file_format(context, &mut storage, stored_as.unwrap_or_else(|| StoredAs::Named(Ident::new(default_format))))?;
    set_row_format(&mut storage, row_format);
    Ok(storage)
}

pub(super) fn set_row_format(storage: &mut Storage, row_format: Option<RowFormat>) {
    match row_format {
        Some(RowFormat::Delimited(properties)) => storage.serde_properties.extend(properties),
        Some(RowFormat::Serde { class, properties }) => {
            storage.serde = class;
            storage.serde_properties.extend(properties);
        }
        None => {}
    }
}

pub(super) fn set_file_format(context: &Context, storage: &mut Storage, stored_as: StoredAs) -> Result<()> {
    match stored_as {
        StoredAs::Named(name) => {
            let Classes { input_format, output_format, mut serde } =
                Classes::stored_as(&name.name).map_err(|cause| Error::semantic(cause).at(name.position))?;
            if Container::from_input_format(input_format)? == Container::RcFile {
                serde = &context.config.new_tables.rcfile_serde;
            } else if serde == SerDe::LazySimple.class() {
                serde = &context.config.new_tables.text_serde;
            }
            (storage.input_format, storage.output_format) = (input_format.to_owned(), output_format.to_owned());
            if name.name.eq_ignore_ascii_case("csv") {
                storage.serde_properties.entry(HEADER_LINES.to_owned()).or_insert_with(|| "1".to_owned());
            }
            serde.clone_into(&mut storage.serde);
        }
        StoredAs::Classes { input_format, output_format, serde } => {
            // These containers have one SerDe each, so it goes without saying.
            let container = Container::from_input_format(&input_format).map_err(Error::semantic)?;
            if matches!(container, Container::Orc | Container::Parquet | Container::Avro) {
                Classes::stored_as(container.name())?.serde.clone_into(&mut storage.serde);
            }
            (storage.input_format, storage.output_format) = (input_format, output_format);
            storage.serde = serde.unwrap_or_else(|| storage.serde.clone());
        }
    }
    Ok(())
}

pub(super) fn buckets(ast::Buckets { columns, sorted_by, count }: ast::Buckets) -> Buckets {
    let sort = |(ident, descending): (Ident, bool)| SortColumn { name: ident.name, ascending: !descending };
    Buckets { count, columns: names(columns), sorted_by: sorted_by.into_iter().map(sort).collect() }
}

pub(super) fn skew(ast::Skew { columns, values, as_directories }: ast::Skew) -> Skew {
    Skew { columns: names(columns), values, stored_as_directories: as_directories }
}

pub(super) fn add_constraint(context: &Context, table: &mut Table, constraint: ast::Constraint) -> Result<()> {
    let ast::Constraint { name, columns, kind, enabled, validate, rely } = constraint;
    let (prefix, kind) = match kind {
        ast::ConstraintKind::NotNull => ("nn", ConstraintKind::NotNull),
        ast::ConstraintKind::Default(value) => ("dc", ConstraintKind::Default(value.text)),
        ast::ConstraintKind::Check(condition) => ("ch", ConstraintKind::Check(condition.text)),
        ast::ConstraintKind::PrimaryKey => ("pk", ConstraintKind::PrimaryKey),
        ast::ConstraintKind::Unique => ("uk", ConstraintKind::Unique),
        ast::ConstraintKind::ForeignKey { table: parent, columns } => {
            let (name, columns) = (context.qualify(&parent), names(columns));
            let parent = if name == table.name { table.clone() } else { context.table(&parent)? };
            columns.iter().try_for_each(|column| find_field(parent.fields(), column).map(drop))?;
            ("fk", ConstraintKind::ForeignKey { table: name, columns })
        }
    };
    let is_free = |name: &String| table.constraints.iter().all(|other| other.name != *name);
    let name = match name {
        Some(Ident { name, .. }) if is_free(&name) => name,
        Some(name) => return Err(Error::semantic(format!("Constraint {name} already exists")).at(name.position)),
        None => (1..).map(|n| format!("{prefix}_{}_{n}", table.name.table)).find(is_free).unwrap_or_default(),
    };
    let columns = names(columns);
    if enabled && matches!(prefix, "pk" | "uk" | "fk") {
        context.warn(&format!("The key {name} is recorded, but not enforced"));
    }
    // A column has one default, so a new one takes the place of the old.
    if let ConstraintKind::Default(_) = kind {
        table.constraints.retain(|old| !matches!(old.kind, ConstraintKind::Default(_)) || old.columns != columns);
    }
    table.constraints.push(Constraint { name, kind, columns, enabled, validated: validate, rely });
    Ok(())
}

pub(super) fn find_field<'a>(fields: impl IntoIterator<Item = &'a Field>, name: &str) -> Result<&'a Field> {
    let fields: Vec<_> = fields.into_iter().collect();
    fields.iter().copied().find(|field| field.name == name).ok_or_else(|| {
        let known: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
        let message = format!("Invalid column reference '{name}': (possible column names are: {})", known.join(", "));
        Error::semantic(message).with_code(10002)
    })
}

pub(super) fn check_distinct<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let mut seen = HashSet::new();
    match names.into_iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(Error::semantic(format!("Duplicate column name: {name}")).with_code(10036)),
        None => Ok(()),
    }
}

/// What becomes of a SerDe, column type or property that the format cannot honour.
#[derive(Clone, Copy)]
pub(super) enum Misfit {
    Refused,
    /// Scripts change the SerDe and the format one after the other.
    Warned,
}

/// Lets the SerDe have its say on the columns, and refuses a table that could not be read or written.
pub(super) fn complete(context: &Context, table: &mut Table, misfit: Misfit) -> Result<()> {
    let mut storage = Storage::clone(&table.storage);
    complete_storage(context, table, &mut storage, misfit)?;
    if storage.buckets.is_some() && !table.properties.contains_key("bucketing_version") {
        let is_for_hive_2 = context.metastore.hive().map_or(Ok(false), HiveMetastore::is_before_hive_3)?;
        table.properties.insert("bucketing_version".to_owned(), if is_for_hive_2 { "1" } else { "2" }.to_owned());
    }
    table.storage = Arc::new(storage);
    if let Some(version) = table.properties.get("bucketing_version").filter(|v| !["1", "2"].contains(&v.as_str())) {
        return Err(Error::semantic(format!("bucketing_version is '{version}', and must be 1 or 2")));
    }
    if let Some(Field { name, ty, .. }) = table.partition_columns.iter().find(|field| !field.ty.is_primitive()) {
        let message = format!("Partition column must be of primitive type: {name} is {ty}");
        return Err(Error::semantic(message).with_code(10126));
    }
    Layout::check_definition(table)?;
    table.constraints.iter().try_for_each(|constraint| check_constraint(context, table, constraint))
}

/// As [`complete`], for the storage of the table or of one of its partitions.
pub(super) fn complete_storage(context: &Context, table: &Table, storage: &mut Storage, misfit: Misfit) -> Result<()> {
    if table.is_iceberg() {
        return check_columns(table, storage);
    }
    let mut format = context.file_format(table, storage).map_err(|error| Error::semantic(error.message()))?;
    match (format.serde, format.properties.get(AVRO_SCHEMA)) {
        (SerDe::Avro, Some(schema)) if schema != "none" => {
            let columns = avro::columns(schema).map_err(Error::semantic)?.into_iter();
            storage.columns = columns.map(|(column, comment)| Field { comment, ..column.into() }).collect();
        }
        (SerDe::Avro, _) => storage.columns.iter_mut().for_each(|field| widen_for_avro(&mut field.ty)),
        (SerDe::OpenCsv, _) => {
            // Hive makes every column a STRING. Here only the nested ones are, which CSV cannot spell.
            for field in storage.columns.iter_mut().filter(|field| format.is_exact() || !field.ty.is_primitive()) {
                if !format.is_exact() {
                    context.warn(&format!("Column {} is a STRING, since CSV cannot hold {}", field.name, field.ty));
                }
                field.ty = HiveType::String;
                field.comment.get_or_insert_with(|| FROM_DESERIALIZER.to_owned());
            }
        }
        _ => {}
    }
    check_columns(table, storage)?;
    format.columns = storage.columns.iter().map(Field::column).collect();
    match (format.validate(), misfit) {
        (Err(cause), Misfit::Refused) => return Err(Error::semantic(cause)),
        (Err(cause), Misfit::Warned) => context.warn(&format!("{} cannot be used as it is now: {cause}", table.name)),
        (Ok(()), _) => {}
    }
    Ok(())
}

/// Avro has no integer narrower than INT.
fn widen_for_avro(ty: &mut HiveType) {
    match ty {
        HiveType::TinyInt | HiveType::SmallInt => *ty = HiveType::Int,
        HiveType::Array(inner) | HiveType::Map(_, inner) => widen_for_avro(inner),
        HiveType::Struct(fields) => fields.iter_mut().for_each(|field| widen_for_avro(&mut field.ty)),
        HiveType::Union(variants) => variants.iter_mut().for_each(widen_for_avro),
        _ => {}
    }
}

fn check_columns(table: &Table, storage: &Storage) -> Result<()> {
    if storage.columns.is_empty() {
        let message = "Either a list of columns or a SerDe that knows them must be specified";
        return Err(Error::semantic(message).with_code(10043));
    }
    if let Some(Field { name, .. }) =
        storage.columns.iter().chain(&table.partition_columns).find(|f| f.ty == HiveType::Void)
    {
        let message = format!(
            "CREATE-TABLE-AS-SELECT creates a VOID type, please use CAST to specify the type, near field: {name}"
        );
        return Err(Error::semantic(message).with_code(10305));
    }
    let is_data_column = |field: &&Field| storage.columns.iter().any(|column| column.name == field.name);
    if let Some(Field { name, .. }) = table.partition_columns.iter().find(is_data_column) {
        return Err(Error::semantic(format!("Column repeated in partitioning columns: {name}")).with_code(10035));
    }
    check_distinct(storage.columns.iter().chain(&table.partition_columns).map(|field| field.name.as_str()))?;
    let check_column = |name: &String| find_field(&storage.columns, name).map(drop);
    if let Some(Buckets { count, columns, sorted_by }) = &storage.buckets {
        columns.iter().chain(sorted_by.iter().map(|sort| &sort.name)).try_for_each(check_column)?;
        if !(1..=MAX_BUCKETS).contains(count) {
            return Err(Error::semantic(format!("A table has from 1 to {MAX_BUCKETS} buckets, not {count}")));
        }
    }
    if let Some(Skew { columns, values, stored_as_directories: _ }) = &storage.skew {
        columns.iter().try_for_each(check_column)?;
        if values.iter().any(|value| value.len() != columns.len()) {
            return Err(Error::semantic("Each skewed value must have one constant for each skewed column"));
        }
    }
    Ok(())
}

fn check_constraint(context: &Context, table: &Table, constraint: &Constraint) -> Result<()> {
    let check = || {
        let fields = constraint.columns.iter().map(|name| find_field(table.fields(), name));
        match (&constraint.kind, fields.collect::<Result<Vec<_>>>()?.as_slice()) {
            (ConstraintKind::Default(text), [field]) => {
                let value = parse_expression(text)?;
                context.plan(|planner| planner.constant(&value, &field.ty)).map(drop)
            }
            (ConstraintKind::Check(text), _) => {
                let (condition, columns) = (parse_expression(text)?, table.fields().map(Field::column));
                let columns: Vec<_> = columns.collect();
                match context.plan(|planner| planner.expression(&condition, &columns))?.ty {
                    HiveType::Boolean => Ok(()),
                    other => Err(Error::semantic(format!("a CHECK must be boolean, and ({text}) is {other}"))),
                }
            }
            _ => Ok(()),
        }
    };
    check().map_err(|error| Error::semantic(format!("Constraint {}: {}", constraint.name, error.message())))
}
