//! Tests of whole statements, in which a row is a line of a file.

mod catalog;
mod concurrency;
mod faults;
pub(crate) mod file_systems;
mod guards;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use combdb_fs::disk::{self, entry_names};
use combdb_fs::{DataFile, FileSystem, Location};
use combdb_types::{Column, HiveType};
use tempfile::TempDir;

use crate::*;

fn patient() -> Waiter {
    Waiter { announce: Arc::new(|_| {}), is_cancelled: Arc::new(|| false) }
}

fn name(table: &str) -> TableName {
    TableName::new(DEFAULT_DATABASE, table)
}

fn open(root: &Path) -> Metastore {
    Metastore::open(setup(root, Durability::Unsynced)).unwrap()
}

fn setup(root: &Path, durability: Durability) -> Setup {
    Setup { root: root.into(), durability, hive: None, is_read_only: false }
}

/// The warehouse is a folder inside the temporary one, so that there is room for a user's files beside it.
fn warehouse() -> (TempDir, Metastore) {
    disk::FAULT.set(faults::strike);
    let folder = tempfile::tempdir().unwrap();
    let store = open(&folder.path().join("warehouse"));
    (folder, store)
}

fn beside(store: &Metastore, path: &str) -> Location {
    Location::new(store.root().with_file_name(path))
}

fn inside(store: &Metastore, path: &str) -> Location {
    Location::new(store.root().join(path))
}

fn path(location: &Location) -> &Path {
    location.local_path().unwrap()
}

fn definition(store: &Metastore, table: &str) -> Table {
    let storage = Storage { columns: vec![Column::new("line", HiveType::String).into()], ..Storage::default() };
    let location = store.default_location(&name(table), false).unwrap();
    Table { name: name(table), location, storage: Arc::new(storage), ..Table::default() }
}

fn partitioned(table: Table) -> Table {
    Table { partition_columns: vec![Column::new("p", HiveType::String).into()], ..table }
}

fn writing(store: &Metastore, tables: &[&str]) -> Result<Transaction> {
    let transaction = store.begin(FileSystem::default(), patient());
    transaction.lock_for_write(&tables.iter().map(|table| name(table)).collect::<Vec<_>>())?;
    Ok(transaction)
}

fn commit(store: &Metastore, tables: &[&str], changes: Vec<Change>) -> Result<Vec<String>> {
    writing(store, tables)?.commit(changes)
}

fn add_rows(transaction: &Transaction, folder: &Location, rows: &str) -> Result<Change> {
    let staged = transaction.staging_folder(folder)?;
    disk::write_new(path(&staged.join(part_file_name(0, ""))), rows.as_bytes())?;
    Ok(Change::AddFiles { staged, folder: folder.clone() })
}

fn insert(store: &Metastore, table: &str, rows: &str) -> Result<()> {
    let transaction = writing(store, &[table])?;
    let folder = transaction.read(&name(table))?.unwrap().location;
    transaction.commit(vec![add_rows(&transaction, &folder, rows)?]).map(drop)
}

fn create(store: &Metastore, table: &str, rows: &str) {
    commit(store, &[table], vec![Change::CreateTable(definition(store, table))]).unwrap();
    insert(store, table, rows).unwrap();
}

/// A table's files, or `None` if there is no such table.
fn list(store: &Metastore, transaction: &Transaction, table: &str) -> Result<Option<Vec<DataFile>>> {
    let Some(table) = transaction.read(&name(table))? else { return Ok(None) };
    let partitions = store.partitions(&table, &store.partition_values(&table)?)?;
    let folders = if table.is_partitioned() {
        partitions.into_iter().map(|p| p.location).collect()
    } else {
        vec![table.location]
    };
    Ok(Some(
        folders
            .iter()
            .map(|folder| FileSystem::default().data_files(folder, false))
            .collect::<Result<Vec<_>, _>>()?
            .concat(),
    ))
}

fn contents(files: &[DataFile]) -> String {
    files.iter().map(|file| fs::read_to_string(path(&file.path)).unwrap()).collect()
}

fn select(store: &Metastore, table: &str) -> Result<Option<String>> {
    let transaction = store.begin(FileSystem::default(), patient());
    let files = list(store, &transaction, table)?;
    transaction.finish_listing();
    Ok(files.map(|files| contents(&files)))
}

#[track_caller]
fn assert_rows(store: &Metastore, table: &str, rows: &str) {
    assert_eq!(select(store, table).unwrap().as_deref(), Some(rows));
}

#[track_caller]
fn assert_refused<T>(result: Result<T, impl ToString>, reason: &str) {
    let message = result.err().expect("it was not refused").to_string();
    assert!(message.contains(reason), "{message}");
}

/// Every file at any depth, with its contents.
type Tree = Vec<(PathBuf, Vec<u8>)>;

fn tree(folder: &Path) -> Tree {
    let entry = |name| {
        let path = folder.join(name);
        if path.is_dir() { tree(&path) } else { vec![(path.clone(), fs::read(path).unwrap())] }
    };
    entry_names(folder).unwrap().into_iter().flat_map(entry).collect()
}
