//! What a table's files really are: SHOW FILES, SHOW STORAGE, SHOW TABLE EXTENDED and SHOW CODECS.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use combdb_formats::codec::{Codec, Splitting};
use combdb_formats::{Container, FileFormat, FileSummary};
use combdb_fs::{DataFile, map_files};
use combdb_hiveql::ast::{self, Ident, PartitionSpec};
use combdb_metastore::{Field, Partition, Storage, Table};
use combdb_types::HiveType;

use super::describe::format_classes;
use super::show_create::joined;
use super::{partition_spec, show, spark_shapes};
use crate::base::{CORES, CountedFile};
use crate::scan::split_size;
use crate::session::Context;
use crate::session::outcome::{numbers, texts};
use crate::table::iceberg::Iceberg;
use crate::table::partitions;
use crate::{Client, Error, Outcome, Result};

pub(super) fn codecs() -> Result<Outcome> {
    let row = |codec: Codec| {
        let splits = match codec.splitting() {
            Splitting::Always => "yes",
            Splitting::OwnFiles => "if written by combdb",
            Splitting::Never => "no",
        };
        [codec.short_name(), codec.class_name(), codec.suffix(), splits].map(str::to_owned)
    };
    Outcome::strings(["codec", "class", "suffix", "splits"], Codec::ALL.map(row))
}

/// A file as its own bytes describe it.
struct Inspected {
    file: DataFile,
    storage: Arc<Storage>,
    container: Container,
    summary: FileSummary,
    is_splittable: bool,
}

fn inspect(context: &Context, table: &Table, spec: &PartitionSpec) -> Result<Vec<Inspected>> {
    let mut files = Vec::new();
    for (part, listed) in listed_parts(context, table, spec)? {
        let declared = Arc::new(match table.is_iceberg() {
            true => Iceberg::open(context, table.clone())?.formats(context)?.for_reading(Container::Parquet, &[]),
            false => context.file_format(table, &part.storage)?,
        });
        files.extend(listed.into_iter().map(|file| (file, part.storage.clone(), declared.clone())));
    }
    let activity = &context.activity;
    map_files(
        &files,
        |(file, ..)| &file.path,
        |(file, storage, declared)| {
            let source = CountedFile::open(file, activity)?;
            let container = if file.size == 0 { declared.container } else { Container::sniff(&source)? };
            let (summary, is_splittable) = match file.size {
                0 => (FileSummary { codec: "none".to_owned(), rows: Some(0), ..FileSummary::default() }, false),
                _ => (
                    container.summarize(&source)?,
                    FileFormat { container, ..FileFormat::clone(declared) }.is_splittable(&source)?,
                ),
            };
            Ok(Inspected { file: file.clone(), storage: storage.clone(), container, summary, is_splittable })
        },
    )
}

fn listed_parts(context: &Context, table: &Table, spec: &PartitionSpec) -> Result<Vec<(Partition, Vec<DataFile>)>> {
    if table.is_iceberg() {
        let iceberg = Iceberg::open(context, table.clone())?;
        let entries = super::iceberg::partitions::entries_in(context, &iceberg, spec)?;
        let files = entries.iter().map(|entry| iceberg.files.data_file(&entry.file.path, Some(entry.file.size)));
        return Ok(vec![(partitions::whole(table), files.collect::<Result<_>>()?)]);
    }
    let parts = partition_spec::parts(context, table, spec)?;
    let listed = context.list(&parts)?;
    parts.into_iter().map(|part| Ok(listed.data_files(&part.location, true).map(|files| (part, files))?)).collect()
}

pub(super) fn files(context: &Context, name: &ast::TableName, spec: &PartitionSpec) -> Result<Outcome> {
    let table = context.table(name)?;
    let rows = inspect(context, &table, spec)?;
    let split_size = split_size(rows.iter().map(|row| row.file.size).sum(), *CORES);
    let splits =
        |row: &Inspected| if row.is_splittable { row.file.size.div_ceil(split_size) } else { row.file.size.min(1) };
    Outcome::columns([
        texts("file", &rows, |row| match row.file.path.below(&table.location) {
            Some(inside) if inside != "" => inside.display().to_string(),
            _ => row.file.path.to_string(),
        }),
        texts("format", &rows, |row| row.container.name().to_owned()),
        texts("codec", &rows, |row| row.summary.codec.clone()),
        numbers("size", &rows, |row| Some(row.file.size)),
        numbers("splits", &rows, |row| Some(splits(row))),
    ])
}

pub(super) fn storage(context: &Context, name: &ast::TableName, spec: &PartitionSpec) -> Result<Outcome> {
    let table = context.table(name)?;
    let mut rows: Vec<(&Field, u64, BTreeSet<String>)> =
        table.storage.columns.iter().map(|field| (field, 0, BTreeSet::new())).collect();
    for Inspected { file, storage, container, summary, .. } in inspect(context, &table, spec)? {
        if !matches!(container, Container::Orc | Container::Parquet | Container::RcFile) {
            let (file, format) = (file.path, container.name());
            return Err(Error::semantic(format!("SHOW STORAGE needs columnar files, and {file} is {format}")));
        }
        for (position, column) in summary.columns.into_iter().enumerate() {
            let is_unnamed = column.name == format!("_col{position}");
            let by_position = storage.columns.get(position);
            let name = match by_position {
                Some(field) if is_unnamed => field.name.clone(),
                _ => column.name.to_lowercase(),
            };
            if let Some((_, bytes, encodings)) = rows.iter_mut().find(|(field, ..)| field.name == name) {
                *bytes += column.bytes;
                encodings.extend(column.encodings);
            }
        }
    }
    Outcome::columns([
        texts("col_name", &rows, |(field, ..)| field.name.clone()),
        texts("data_type", &rows, |(field, ..)| field.ty.to_string()),
        numbers("bytes", &rows, |(_, bytes, _)| Some(*bytes)),
        texts("encodings", &rows, |(.., encodings)| joined(encodings, ",", String::clone)),
    ])
}

pub(super) fn table_extended(
    context: &Context,
    database: Option<&Ident>,
    pattern: &str,
    spec: &PartitionSpec,
) -> Result<Outcome> {
    let client = context.session.client;
    if client == Client::Spark && spec.is_empty() {
        return spark_shapes::table_extended(context, database, pattern);
    }
    let mut lines = Vec::new();
    for name in show::table_names(context, database, Some(pattern))? {
        let Some(table) = context.transaction.read(&name)? else { continue };
        let partition = (!spec.is_empty()).then(|| partition_spec::one(context, &table, spec)).transpose()?;
        let (location, storage) =
            partition.map_or((table.location.clone(), table.storage.clone()), |it| (it.location, it.storage));
        let partition_columns = match table.is_partitioned() {
            true => thrift_struct("partition_columns", &table.partition_columns),
            false => String::new(),
        };
        let [input, output] = format_classes(&storage, client);
        lines.extend([
            format!("tableName:{}", name.table),
            format!("owner:{}", table.owner),
            format!("location:{}", if table.is_view() { "null".to_owned() } else { location.uri() }),
            format!("inputformat:{input}"),
            format!("outputformat:{output}"),
            format!("columns:{}", thrift_struct("columns", &storage.columns)),
            format!("partitioned:{}", table.is_partitioned()),
            format!("partitionColumns:{partition_columns}"),
        ]);
        let has_no_folder = table.is_partitioned() && context.metastore.partition_values(&table)?.is_empty();
        if !table.is_view() && (client == Client::CommandLine || !has_no_folder) {
            lines.extend(file_totals(context, &table, spec)?);
        }
        lines.push(String::new());
    }
    Outcome::lines("tab_name", lines)
}

fn file_totals(context: &Context, table: &Table, spec: &PartitionSpec) -> Result<[String; 6]> {
    let files: Vec<_> = listed_parts(context, table, spec)?.into_iter().flat_map(|(_, files)| files).collect();
    let sizes = || files.iter().map(|file| file.size);
    let modified = files.iter().filter_map(|file| file.modified.duration_since(UNIX_EPOCH).ok()).max();
    Ok([
        format!("totalNumberFiles:{}", files.len()),
        format!("totalFileSize:{}", sizes().sum::<u64>()),
        format!("maxFileSize:{}", sizes().max().unwrap_or(0)),
        format!("minFileSize:{}", sizes().min().unwrap_or(0)),
        "lastAccessTime:0".to_owned(),
        format!("lastUpdateTime:{}", modified.unwrap_or_default().as_millis()),
    ])
}

fn thrift_struct(name: &str, fields: &[Field]) -> String {
    format!("struct {name} {{ {}}}", joined(fields, ", ", |field| format!("{} {}", thrift_type(&field.ty), field.name)))
}

fn thrift_type(ty: &HiveType) -> String {
    match ty {
        HiveType::Boolean => "bool".to_owned(),
        HiveType::TinyInt => "byte".to_owned(),
        HiveType::SmallInt => "i16".to_owned(),
        HiveType::Int => "i32".to_owned(),
        HiveType::BigInt => "i64".to_owned(),
        HiveType::Array(element) => format!("list<{}>", thrift_type(element)),
        HiveType::Map(key, value) => format!("map<{},{}>", thrift_type(key), thrift_type(value)),
        HiveType::Struct(fields) => {
            format!("struct<{}>", joined(fields, ",", |field| format!("{}:{}", field.name, thrift_type(&field.ty))))
        }
        other => other.to_string(),
    }
}
