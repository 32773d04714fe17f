//! ATTACH DATABASE: registers the subfolders of a folder as external tables. It changes no file.

use combdb_fs::{Location, is_hidden};
use combdb_hiveql::ast::Ident;
use combdb_metastore::{Change, Table, TableName, check_table_name, unescape_path_name};

use super::{database, definition, iceberg};
use crate::session::Context;
use crate::table::undeclared::Undeclared;
use crate::{Error, ErrorKind, Outcome, Result};

pub(super) fn run(context: &Context, database: &Ident, path: &str) -> Result<Outcome> {
    let root = definition::location(context, path)?;
    if !context.files().status(&root)?.is_some_and(|status| status.is_folder) {
        return Err(Error::semantic(format!("'{path}' is not a folder: it is {root}")));
    }
    let mut entries = context.files().entries(&root)?;
    entries.retain(|(name, _)| !is_hidden(name));
    let table_name =
        |folder: &std::ffi::OsStr| TableName::new(&database.name, &unescape_path_name(&folder.to_string_lossy()));
    let names = entries.iter().map(|(name, _)| table_name(name));
    context.transaction.lock_for_write(&Vec::from_iter(names.chain([TableName::new(&database.name, "")])))?;

    let (mut changes, mut attached, mut report) = (Vec::new(), Vec::new(), Vec::new());
    if context.metastore.database(&database.name)?.is_none() {
        changes.push(Change::CreateDatabase(database::blank(context, &database.name)?));
    }
    for (entry, status) in &entries {
        let (name, folder) = (table_name(entry), root.join(entry));
        let found = match check_entry(context, &name, &folder, status.is_folder, &attached) {
            Ok(()) => find_table(context, &folder),
            Err(reason) => Err(reason),
        };
        let entry = entry.to_string_lossy().into_owned();
        match found {
            Ok(found) => {
                let (format, partitions) = (found.format_name()?.to_owned(), count_partitions(&found));
                report.push([entry, "attached".to_owned(), format, partitions, found.warnings.join("; ")]);
                changes.extend(register(name.clone(), found));
                attached.push(name);
            }
            Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
            Err(error) => {
                report.push([entry, "skipped".to_owned(), String::new(), String::new(), error.message().to_owned()]);
            }
        }
    }
    context.commit(changes)?;
    Outcome::strings(["folder", "result", "format", "partitions", "remark"], report)
}

/// An error says why the entry cannot become this table.
fn check_entry(
    context: &Context,
    name: &TableName,
    entry: &Location,
    is_folder: bool,
    attached: &[TableName],
) -> Result<()> {
    let reason = if !is_folder {
        format!("it is a file; query it with FROM '{entry}', or move it into a folder of its own")
    } else if name.table.ends_with(".db") {
        "it holds another database; attach that by itself".to_owned()
    } else if name.table.contains('=') {
        "it is a partition; attach the folder above its table".to_owned()
    } else if attached.contains(name) || context.transaction.read(name)?.is_some() {
        format!("the table {name} exists already")
    } else {
        return Ok(check_table_name(&name.table)?);
    };
    Err(Error::semantic(reason))
}

fn find_table(context: &Context, folder: &Location) -> Result<Undeclared> {
    let found = Undeclared::in_folder(context, folder)?;
    match &found.scattered {
        Some(twin) => Err(Error::semantic(format!("{twin} repeats the partition of another folder"))),
        None => Ok(found),
    }
}

fn count_partitions(found: &Undeclared) -> String {
    if found.table.is_partitioned() { found.partitions.len().to_string() } else { String::new() }
}

fn register(name: TableName, found: Undeclared) -> Vec<Change> {
    let blank = definition::blank_table(name.clone());
    let mut table = Table { name: name.clone(), owner: blank.owner, created: blank.created, ..found.table };
    // An Iceberg table follows its folder from version to version.
    if table.is_iceberg() {
        table = iceberg::create::by_folder(table);
    }
    table.properties.extend(blank.properties);
    let partitions = found.partitions.into_values().map(|(partition, _)| partition).collect();
    let add_partitions = table.is_partitioned().then_some(Change::PutPartitions { table: name, partitions });
    [Change::CreateTable(table)].into_iter().chain(add_partitions).collect()
}
