//! LOAD DATA. Files go in as they are, unless their rows must be sorted into partitions or buckets, or given row ids.

use std::collections::HashSet;
use std::sync::Arc;

use combdb_formats::scan::evolve::{Matching, match_fields};
use combdb_formats::{Container, FileFormat, lists_paths};
use combdb_fs::{DataFile, Location, is_hidden, map_files};
use combdb_hiveql::ast::{Ident, Insert, InsertTarget, Load, PartitionValue, StoredAs};
use combdb_hiveql::parse_query;
use combdb_metastore::{Change, Storage, Table, TableName, task_number};

use super::show_create::qualified;
use super::{check_is_table, definition, iceberg, insert, lock_with_owners, partition_spec};
use crate::base::{Activity, CountedFile};
use crate::session::Context;
use crate::table::undeclared::recorded::columns_in_events;
use crate::table::{Layout, Mode, Statistics, foreign, partitions};
use crate::write::Staged;
use crate::{Error, Outcome, Result};

const FILES_REVIEWED: usize = 3;

pub(super) fn run(context: &mut Context, load: &Load) -> Result<Outcome> {
    let Load { path, local, overwrite, table: name, partition, input_format } = load;
    let (_, sources) = context.expand(path, *local)?;
    // Without LOCAL the files are moved, perhaps out of another table.
    lock_with_owners(context, [context.qualify(name)], if *local { &[] } else { &sources[..] })?;
    let table = context.table(name)?;
    check_is_table(&table)?;
    let (listed, mut files) = (context.files().with_listed(&sources)?, Vec::new());
    foreign::check_sources(&listed, &sources)?;
    for source in sources.iter().filter(|source| !is_hidden(source.name())) {
        files.extend(listed.data_files(source, true)?);
    }
    if files.is_empty() {
        let resolved = context.resolve(path, *local)?;
        let hint = if sources.is_empty() { "" } else { " (names that start with _ or . are skipped)" };
        return Err(Error::semantic(format!("Invalid path '{path}': No files matching path {}{hint}", resolved.uri())));
    }
    if table.is_iceberg() {
        let plain = iceberg::insert::as_plain(context, table, partition)?;
        return load_rows(context, load, &plain, &partition_spec::given_values(context, &plain, partition)?, &files);
    }
    let mode = if *overwrite { Mode::Overwrite } else { Mode::Append };
    let values = partition_spec::given_values(context, &table, partition)?;
    match values.iter().cloned().collect::<Option<Vec<_>>>() {
        Some(values)
            if input_format.is_none() && !Layout::of(&table).is_transactional() && are_buckets_of(&table, &files) =>
        {
            // As in Hive, a tree of folders is never taken apart.
            let is_named =
                |file: &DataFile| file.path.ancestors().take(2).any(|path| sources.binary_search(&path).is_ok());
            load_files(context, table, values, mode, &files, !local && files.iter().all(is_named))
        }
        _ => load_rows(context, load, &table, &values, &files),
    }
}

/// Whether each file is named as a different one of the table's buckets, if it has any.
fn are_buckets_of(table: &Table, files: &[DataFile]) -> bool {
    let Some(buckets) = &table.storage.buckets else { return true };
    let mut seen = HashSet::new();
    let number = |file: &DataFile| task_number(file.path.name().to_str()?);
    files.iter().all(|file| number(file).is_some_and(|number| number < buckets.count as usize && seen.insert(number)))
}

fn load_files(
    context: &mut Context,
    table: Table,
    values: Vec<String>,
    mode: Mode,
    files: &[DataFile],
    moves: bool,
) -> Result<Outcome> {
    let partition = if values.is_empty() { None } else { context.metastore.partition(&table, &values)? };
    let storage = match &partition {
        Some(partition) if mode == Mode::Append => &partition.storage,
        _ => &table.storage,
    };
    if !lists_paths(&storage.input_format) {
        check_files(context, &context.file_format(&table, storage)?, files)?;
    }
    let folder = match partition {
        Some(partition) => partition.location,
        None => partitions::folders(context, &table).new_partition(values.clone())?.location,
    };
    let real_folder = folder.real()?;

    let (mut copies, mut staged) = (Vec::new(), Vec::new());
    for file in files {
        if moves && mode == Mode::Append && file.path.folder().real()? == real_folder {
            return Err(Error::semantic(format!("{} is already in table {}", file.path, table.name)));
        }
        // Each file has a staging folder of its own, since files of different folders may share a name.
        let staging = context.transaction.staging_folder(&folder)?;
        copies.extend(context.files().with_index(file.clone())?.into_iter().map(|source| (source, staging.clone())));
        let statistics = Statistics { files: 1, bytes: file.size, rows: None };
        staged.push(Staged { folder: staging, dynamic_values: Vec::new(), statistics, described: Vec::new() });
    }
    stage(context, &copies, moves)?;
    let removals =
        if moves { copies.into_iter().map(|(source, _)| Change::RemoveLoaded(source)).collect() } else { Vec::new() };
    let mut writes = context.writes();
    writes.load(table, values, mode, staged, removals);
    writes.run_and_commit()?;
    Ok(Outcome::Done)
}

/// Puts each file into its staging folder. `may_link` says that the original will not outlive the copy.
pub(super) fn stage(context: &Context, copies: &[(DataFile, Location)], may_link: bool) -> Result<()> {
    let (files, activity) = (context.files(), &context.activity);
    let staged = map_files(
        copies,
        |(source, folder)| if folder.is_remote() { folder } else { &source.path },
        |(source, folder)| {
            activity.check_cancelled()?;
            let staged = folder.join(source.path.name());
            Ok(if may_link { files.stage_move(source, &staged) } else { files.stage_copy(source, &staged) }?)
        },
    );
    staged.map(drop)
}

/// Refuses a file of another format, and says what looks wrong in the first few.
fn check_files(context: &Context, format: &FileFormat, files: &[DataFile]) -> Result<()> {
    check_formats(context, format, files)?;
    for file in reviewed(files) {
        warn_of_missing_columns(context, format, file)?;
        let source = Arc::new(CountedFile::open(file, &context.activity)?);
        format.review_text(source).iter().for_each(|line| context.warn(line));
    }
    Ok(())
}

fn reviewed(files: &[DataFile]) -> impl Iterator<Item = &DataFile> {
    files.iter().filter(|file| file.size > 0).take(FILES_REVIEWED)
}

fn warn_of_missing_columns(context: &Context, format: &FileFormat, file: &DataFile) -> Result<()> {
    if !matches!(format.container, Container::Orc | Container::Parquet) || !definition::matches_by_name(format) {
        return Ok(());
    }
    // A file whose columns cannot be listed is left for a query to report.
    let Ok(own) = format.container.file_columns(&CountedFile::open(file, &context.activity)?) else {
        return Ok(());
    };
    let own: Vec<_> = own.iter().map(|column| column.name.as_str()).collect();
    let sources = match_fields(own.iter().copied(), &format.columns, Matching::Name);
    let missing = format.columns.iter().zip(sources).filter(|(_, source)| source.is_none());
    let missing: Vec<_> = missing.map(|(column, _)| column.name.as_str()).collect();
    if !missing.is_empty() {
        let (path, missing, own) = (&file.path, missing.join(", "), own.join(", "));
        context.warn(&format!("{path} has no column {missing}, which will read as NULL; its columns are {own}"));
    }
    Ok(())
}

pub(super) fn check_formats(context: &Context, format: &FileFormat, files: &[DataFile]) -> Result<()> {
    let files = if context.config.checks_loaded_formats { files } else { &[] };
    let activity = &context.activity;
    map_files(files, |file| &file.path, |file| check_format(activity, format, file)).map(drop)
}

fn check_format(activity: &Arc<Activity>, format: &FileFormat, file: &DataFile) -> Result<()> {
    if file.size == 0 {
        return Ok(());
    }
    let source = CountedFile::open(file, activity)?;
    let (found, wanted) = (Container::sniff(&source)?.name(), format.container.name());
    if found != wanted {
        return Err(Error::semantic(format!(
            "Unable to load data to destination table. The file that you are trying to load does not match the file \
             format of the destination table: {} is {found}, and the table is {wanted}. Load it into a table that is \
             STORED AS {found}, and INSERT from there",
            file.path
        )));
    }
    if format.container == Container::Orc
        && format.container.file_columns(&source).is_ok_and(|own| columns_in_events(&own).is_some())
    {
        return Err(Error::semantic(format!(
            "{} belongs to a transactional table, and cannot be loaded alone. Create a transactional table with that \
             table's folder as its LOCATION, and INSERT from there",
            file.path
        )));
    }
    Ok(())
}

/// Does as Hive 3: inserts from a temporary table over the files, which have the dynamic partition columns last and
/// stay where they are.
fn load_rows(
    context: &mut Context,
    load: &Load,
    table: &Table,
    values: &[Option<String>],
    files: &[DataFile],
) -> Result<Outcome> {
    let mut storage = Storage { buckets: None, skew: None, ..Storage::clone(&table.storage) };
    let dynamic = table.partition_columns.iter().zip(values).filter(|(_, value)| value.is_none());
    storage.columns.extend(dynamic.map(|(field, _)| field.clone()));
    if let Some((input_format, serde)) = load.input_format.clone() {
        let output_format = Container::from_input_format(&input_format)?.output_format().to_owned();
        let stored_as = StoredAs::Classes { input_format, output_format, serde: Some(serde) };
        definition::set_file_format(context, &mut storage, stored_as)?;
    }
    let name = TableName::new(&table.name.database, "rows__for__load__data");
    let mut source = definition::blank_table(name.clone());
    source.properties = definition::without_internal(&table.properties);
    source.properties.retain(|key, _| !key.starts_with("transactional"));
    source.location = context.metastore.default_location(&name, true)?;
    (source.temporary, source.storage) = (true, Arc::new(storage));

    let format = context.file_format(&source, &source.storage)?;
    check_formats(context, &format, files)?;
    for file in reviewed(files) {
        warn_of_missing_columns(context, &format, file)?;
    }
    let with_folder = |file: &DataFile| Ok((file.clone(), context.transaction.staging_folder(&source.location)?));
    let copies: Vec<_> = files.iter().map(with_folder).collect::<Result<_>>()?;
    stage(context, &copies, true)?;
    let added = copies.into_iter().map(|(_, staged)| Change::AddFiles { staged, folder: source.location.clone() });
    context.commit([Change::CreateTable(source.clone())].into_iter().chain(added).collect())?;
    let outcome = insert_from(context, load, table, &name);
    // This is not the statement's own transaction, so that it also runs after a failure or a cancellation.
    let cleanup = Context::new(context.session, Arc::default());
    cleanup.transaction.commit(vec![Change::DropTable { name, purge: true }])?;
    outcome
}

fn insert_from(context: &mut Context, load: &Load, table: &Table, source: &TableName) -> Result<Outcome> {
    let given = |name: &String| load.partition.iter().find(|given| given.column.name == *name).cloned();
    let dynamic = |name: &String| PartitionValue { column: Ident::new(name), value: None };
    let names = table.partition_columns.iter().map(|field| &field.name);
    let target = InsertTarget::Table {
        name: load.table.clone(),
        partition: names.map(|name| given(name).unwrap_or_else(|| dynamic(name))).collect(),
        columns: Vec::new(),
        overwrite: load.overwrite,
        if_not_exists: false,
    };
    let query = parse_query(&format!("SELECT * FROM {}", qualified(source)))?;
    insert::run(context, &Insert::of(target, query))
}
