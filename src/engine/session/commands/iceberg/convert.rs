//! CONVERT TO ICEBERG: a plain table's files become an Iceberg table's, where they lie.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use combdb_formats::scan::evolve::{FORMER_NAMES, has_placeholder_names};
use combdb_formats::{ColumnStorage, Container, FileFormat, Scan, lists_paths};
use combdb_fs::{DataFile, map_files};
use combdb_hiveql::ast::Properties;
use combdb_iceberg::{Content, ContentFile, Operation, Transform, Update, container_named, stored_value};
use combdb_metastore::{Change, Partition, Table};
use combdb_types::fit::survives_rewrite;
use combdb_types::value::TextRules;
use combdb_types::{Column, HiveType};

use super::alter::check_may_be_set;
use super::create::in_place_of;
use crate::base::CountedFile;
use crate::session::Context;
use crate::session::commands::{definition, misspelt, partition_spec};
use crate::table::iceberg::Commit;
use crate::table::partitions::typed_values;
use crate::table::{AVRO_SCHEMA, Layout, foreign};
use crate::{Error, Result};

pub(in crate::session::commands) fn changes(
    context: &Context,
    plain: Table,
    properties: Properties,
) -> Result<Vec<Change>> {
    let refusal = |reason: String| Error::semantic(format!("{} cannot be converted to Iceberg: {reason}", plain.name));
    if Layout::of(&plain) != Layout::Plain {
        return Err(refusal("it is transactional".to_owned()));
    }
    let parts = partition_spec::parts(context, &plain, &Vec::new())?;
    for storage in parts.iter().map(|part| &part.storage).chain([&plain.storage]) {
        let container = Container::from_input_format(&storage.input_format)?;
        let name = if lists_paths(&storage.input_format) { "manifests" } else { container.name() };
        container_named(name).map_err(|cause| refusal(cause.to_string()))?;
    }
    // The catalog would forget such a folder, and could no longer keep other statements out of it.
    if let Some(part) = parts.iter().find(|part| !part.location.is_within(&plain.location)) {
        return Err(refusal(format!("its partition at {} lies outside its folder", part.location)));
    }
    let listed = context.list(&parts)?;
    foreign::check_read(&listed, &plain, &parts)?;
    if let Some(other) = context.metastore.tables_using(&plain.location)?.into_iter().find(|it| *it != plain.name) {
        return Err(refusal(format!("{other} uses its folder too")));
    }

    let mut table = plain.clone();
    table.properties = definition::without_internal(&table.properties);
    table.properties.retain(|key, _| !key.starts_with("spark.sql.") && !key.starts_with("avro.schema."));
    misspelt::check(context, properties.iter().map(|(key, _)| key.as_str()))?;
    check_may_be_set(properties.iter().map(|(key, _)| key.as_str()))?;
    definition::set_properties(&mut table, properties);
    let spec = plain.partition_columns.iter().map(|column| (Transform::Identity, column.name.clone())).collect();
    let new = in_place_of(context, table, &spec)?;
    Layout::check_definition(&new.table)?;

    let (spec, mut added, mut has_placeholders) = (new.metadata.default_spec()?, Vec::new(), false);
    let texts: Vec<_> = parts.iter().map(|part| part.values.clone()).collect();
    let values = typed_values(&plain, &texts, TextRules { exact: false, ..context.config.text_rules })?;
    for (row, part) in parts.iter().enumerate() {
        let stored = spec.fields.iter().zip(values.columns()).map(|(field, array)| {
            let ty = combdb_types::arrays::arrow_type(&field.source.ty.hive_type());
            Ok(stored_value(&arrow::compute::cast(array, &ty)?, &field.source.ty, row)?)
        });
        let (partition, format) = (stored.collect::<Result<Vec<_>>>()?, context.file_format(&plain, &part.storage)?);
        let (files, activity) = (Layout::files(context, &listed, &plain, part)?.1, &context.activity);
        let inspect = |(file, _): &(DataFile, _)| {
            let in_file = |error: Error| {
                refusal(format!("{} {}. INSERT OVERWRITE the table from itself first", file.path, error.message()))
            };
            let source = Arc::new(CountedFile::open(file, activity)?);
            let is_unnamed = check_file(&plain, part, &format, &source).map_err(in_file)?;
            let mut batches = format.read(source, 0..file.size, &Scan::default())?;
            Ok::<_, Error>((
                is_unnamed,
                batches.try_fold(0, |rows, batch| batch.map(|it| rows + it.num_rows() as u64))?,
            ))
        };
        for ((file, _), (is_unnamed, rows)) in files.iter().zip(map_files(&files, |(file, _)| &file.path, inspect)?) {
            file.path.to_text().ok_or_else(|| refusal(format!("the name of {} is not UTF-8", file.path)))?;
            let mut adopted = ContentFile::new(Content::Data, file.path.uri(), format.container, spec.id);
            (adopted.partition, adopted.rows, adopted.size) = (partition.clone(), rows, file.size);
            added.extend((rows > 0).then_some(adopted));
            has_placeholders |= is_unnamed;
        }
    }
    if added.iter().map(|file| &file.path).collect::<HashSet<_>>().len() < added.len() {
        return Err(refusal("two of its partitions share a folder".to_owned()));
    }
    let mut commit = Commit::begin(context, &new)?;
    let is_numbered = |place| has_placeholders && place < plain.storage.columns.len();
    commit.metadata.map_names(|place| Vec::from_iter(is_numbered(place).then(|| format!("_col{place}"))))?;
    if !added.is_empty() {
        commit.add_snapshot(&new, Update { operation: Operation::Append, added, removed: HashSet::new() })?;
    }
    Ok([vec![Change::ForgetTable(plain.name.clone())], commit.finish()?].concat())
}

/// Refuses a file that Iceberg, which knows only its columns' names, would read otherwise than Hive. An error completes
/// "the file ...". Returns whether the file has `_col0` and so on for names.
fn check_file(table: &Table, part: &Partition, format: &FileFormat, file: &CountedFile) -> Result<bool> {
    let refuse = |reason: String| Err(Error::semantic(reason));
    let (summary, stored) = (format.container.summarize(file)?, format.container.file_columns(file)?);
    // Ids in a file count before names. The new table numbers its columns from 1, and then the fields inside them.
    let new_ids =
        table.storage.columns.iter().zip(1..).map(|(it, id)| (it.name.clone(), it.ty.is_primitive().then_some(id)));
    let new_ids: HashMap<_, _> = new_ids.collect();
    let agrees =
        |own: &ColumnStorage| own.field_id.is_some() && new_ids.get(&own.name.to_lowercase()) == Some(&own.field_id);
    if summary.has_field_ids && (summary.columns.is_empty() || !summary.columns.iter().all(agrees)) {
        return refuse("has the field ids of another table".to_owned());
    }
    let is_unnamed = has_placeholder_names(stored.iter().map(|column| column.name.as_str()));
    for (place, column) in table.storage.columns.iter().enumerate() {
        let name = &column.name;
        let by_name = if is_unnamed { stored.get(place) } else { stored.iter().find(|own| own.name == *name) };
        let in_partition =
            part.storage.columns.get(place).filter(|_| format.container == Container::Parquet).map(|it| &it.name);
        let is_otherwise_matched = match by_name {
            None => {
                format.properties.contains_key(&format!("{FORMER_NAMES}{name}"))
                    || format.properties.contains_key(AVRO_SCHEMA)
            }
            Some(_) => format.container == Container::Parquet && in_partition.is_none(),
        };
        let is_by_position = !is_unnamed && !definition::matches_by_name(format) && by_name != stored.get(place);
        if is_otherwise_matched || is_by_position || in_partition.is_some_and(|own| own != name) {
            return refuse(format!("does not have the column {name} under that name"));
        }
        if let Some(Column { ty, .. }) = by_name.filter(|own| !is_readable(&own.ty, &column.ty)) {
            return refuse(format!("holds the column {name} as {ty}, and not as {}", column.ty));
        }
    }
    Ok(is_unnamed)
}

/// Parquet and Avro know fewer types than Hive: they may widen an integer, and leave text unmarked.
fn is_readable(stored: &HiveType, declared: &HiveType) -> bool {
    let is_alike =
        matches!((stored, declared), (HiveType::Binary, HiveType::String) | (HiveType::Float, HiveType::Double));
    is_alike || (*stored == HiveType::Int && declared.is_integer()) || survives_rewrite(stored, declared)
}
