//! Turns a change to an Iceberg table's metadata into the changes of one of our commits.

use std::sync::Arc;

use combdb_fs::Location;
use combdb_iceberg::{Metadata, NewFiles, Operation, Update, add_snapshot, next_file_name};
use combdb_metastore::{Change, ConstraintKind, Storage, Table, unix_time};
use combdb_types::{Column, HiveType};

use super::{Iceberg, METADATA_FOLDER, columns, properties};
use crate::base::Statement;
use crate::{Error, Result};

/// From its start to the statement's end, no other engine commits to the table.
pub(crate) struct Commit<'a> {
    /// The table as it is now, which may be later than the statement has seen it.
    pub base: Iceberg,
    /// As the catalog has it.
    pub table: Table,
    pub metadata: Metadata,
    staging: Staging<'a>,
}

struct Staging<'a> {
    statement: &'a Statement,
    folder: Location,
    /// Where the files will be, as the metadata spells it.
    path: String,
}

impl<'a> Commit<'a> {
    pub fn begin(statement: &'a Statement, seen: &Iceberg) -> Result<Self> {
        seen.check_writable()?;
        if let Some(old) = &seen.replaced {
            let mut commit = Self::begin(statement, old)?;
            (commit.metadata, commit.table.constraints) =
                (Metadata::clone(&seen.metadata), seen.table.constraints.clone());
            commit.table.properties.retain(|key, _| seen.table.properties.contains_key(key));
            return if commit.base.pointer == old.pointer {
                Ok(commit)
            } else {
                Err(Error::conflict(&seen.table.name))
            };
        }
        let (mut table, mut base) = (seen.table.clone(), seen.clone());
        if !seen.is_new() {
            table = statement.transaction.lock_in_metastore(&table)?;
            if table.properties.get(combdb_metastore::METADATA_LOCATION) != seen.pointer.as_ref() {
                base = if table.is_iceberg() {
                    Iceberg::open(statement, table.clone())?
                } else {
                    return Err(Error::conflict(&table.name));
                };
            }
        }
        if (&base.metadata.table_uuid, &base.metadata.location) != (&seen.metadata.table_uuid, &seen.metadata.location)
        {
            return Err(Error::conflict(&table.name));
        }
        let path = base.files.path_of(METADATA_FOLDER);
        let staging =
            Staging { statement, folder: statement.transaction.staging_folder(&base.files.locate(&path)?)?, path };
        Ok(Self { metadata: Metadata::clone(&base.metadata), base, table, staging })
    }

    /// `seen` is the table that the update was made for. Only an append can follow whatever has happened since.
    pub fn add_snapshot(&mut self, seen: &Iceberg, update: Update) -> Result<()> {
        if update.operation != Operation::Append
            && self.metadata.current_snapshot_id != seen.metadata.current_snapshot_id
        {
            return Err(Error::conflict(&self.table.name));
        }
        Ok(add_snapshot(&mut self.metadata, &self.base.files, update, &mut self.staging)?)
    }

    pub fn finish(self) -> Result<Vec<Change>> {
        let Self { base, mut table, mut metadata, mut staging } = self;
        let previous = base.pointer.as_deref();
        let folder = base.files.locate(&staging.path)?;
        let forgotten = previous.map(|path| metadata.follow(path)).transpose()?.unwrap_or_default();
        let forgotten =
            forgotten.iter().filter_map(|path| base.files.locate(path).ok()).filter(|it| it.is_within(&folder));
        let removals: Vec<_> = forgotten.map(|path| Change::Remove { path, purge: true }).collect();
        let pointer = staging.add(&next_file_name(previous), &metadata.finish()?)?;
        properties::record(&mut table, [&base.metadata, &metadata], pointer)?;
        table.properties.insert("transient_lastDdlTime".to_owned(), unix_time().to_string());
        table.constraints.retain(|constraint| constraint.kind != ConstraintKind::NotNull || !constraint.enabled);
        if base.is_new() || metadata.current_schema_id != base.metadata.current_schema_id {
            let mut columns = columns(metadata.schema()?);
            if staging.statement.metastore.hive().is_some() {
                columns.iter_mut().for_each(|column| column.ty = as_in_metastore(&column.ty));
            }
            table.storage = Arc::new(Storage { columns, ..Storage::clone(&table.storage) });
        }
        let add_files = Change::AddFiles { staged: staging.folder, folder };
        Ok(match base.is_new() {
            true => vec![Change::CreateTable(table), add_files],
            false => [vec![add_files, Change::AlterTable { name: table.name.clone(), table }], removals].concat(),
        })
    }
}

impl NewFiles for Staging<'_> {
    fn add(&mut self, name: &str, bytes: &[u8]) -> combdb_formats::Result<String> {
        self.statement.files().write(&self.folder.join(name), bytes).map_err(combdb_formats::Error::invalid)?;
        Ok(format!("{}/{name}", self.path))
    }
}

/// Hive 2 refuses a timestamp with a zone.
fn as_in_metastore(ty: &HiveType) -> HiveType {
    match ty {
        HiveType::TimestampLocalTz => HiveType::Timestamp,
        HiveType::Array(element) => HiveType::array(as_in_metastore(element)),
        HiveType::Map(key, value) => HiveType::map(as_in_metastore(key), as_in_metastore(value)),
        HiveType::Struct(fields) => {
            HiveType::Struct(fields.iter().map(|it| Column::new(&it.name, as_in_metastore(&it.ty))).collect())
        }
        other => other.clone(),
    }
}
