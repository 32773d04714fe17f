//! Iceberg tables. The catalog holds only the name of a metadata file, which has the columns, partitions and files.

mod commit;
mod files;
mod properties;

use std::sync::Arc;

use combdb_fs::Location;
use combdb_iceberg::{
    Entry, Metadata, Schema, Snapshot, Storage as Formats, Store, Version, latest_version, live_entries, version_number,
};
use combdb_metastore::{
    Constraint, ConstraintKind, Field, ICEBERG_INPUT_FORMAT, METADATA_LOCATION, Storage, Table, TableKind, TableName,
};

pub(crate) use self::commit::Commit;
pub(crate) use self::files::{Files, IcebergFile, row_id_column};
pub(crate) use self::properties::{BY_FOLDER, FORMAT, STORAGE_HANDLER, is_derived, set_properties};
use crate::base::Statement;
use crate::{Error, Result};

const METADATA_FOLDER: &str = "metadata";

/// A table with its metadata.
#[derive(Clone)]
pub(crate) struct Iceberg {
    /// With the columns and properties of the metadata.
    pub table: Table,
    pub metadata: Arc<Metadata>,
    /// The path of the metadata's file, unless the table is new.
    pointer: Option<String>,
    pub files: Files,
    /// What a scan reads, if that is not the current snapshot.
    version: Option<Version>,
    /// The table as the catalog has it, if a commit is yet to give it this definition.
    pub replaced: Option<Arc<Self>>,
}

impl PartialEq for Iceberg {
    fn eq(&self, other: &Self) -> bool {
        (&self.pointer, &self.version) == (&other.pointer, &other.version)
    }
}

impl Iceberg {
    pub fn open(statement: &Statement, table: Table) -> Result<Self> {
        table.check_usable()?;
        let name = table.name.clone();
        Self::read(statement, table).map_err(|error| match name.database.is_empty() {
            true => error,
            false => error.reworded(|cause| format!("{name}: {cause}")),
        })
    }

    fn read(statement: &Statement, table: Table) -> Result<Self> {
        // Our own warehouse may have been moved or copied, and so may a folder that no catalog of ours owns.
        let may_have_moved = table.is_iceberg_of_others() || table.temporary || statement.metastore.hive().is_none();
        let folder = table.location.join(METADATA_FOLDER);
        let file = match table.properties.get(METADATA_LOCATION) {
            Some(path) if table.is_iceberg_of_others() || !may_have_moved => statement.paths.locate(path, false)?,
            Some(path) => folder.join(path.rsplit('/').next().unwrap_or(path)),
            None => {
                latest_in(statement, &table.location)?.ok_or_else(|| Error::io(&folder, "it holds no metadata file"))?
            }
        };
        let metadata = Metadata::read(&*Files::new(statement, &file.uri(), None).open(&file.uri(), None)?)?;
        let files = Files::new(statement, &metadata.location, may_have_moved.then_some(&table.location));
        let pointer = match table.properties.get(METADATA_LOCATION) {
            Some(path) => path.clone(),
            None => file.uri(),
        };
        Self { table, metadata: Arc::new(metadata), pointer: Some(pointer), files, version: None, replaced: None }
            .at(None)
    }

    /// A table that a commit is yet to create.
    pub fn new(statement: &Statement, table: Table, metadata: Metadata) -> Result<Self> {
        let files = Files::new(statement, &metadata.location, Some(&table.location));
        Self { table, metadata: Arc::new(metadata), pointer: None, files, version: None, replaced: None }.at(None)
    }

    pub fn replaced_by(self, metadata: Metadata, constraints: Vec<Constraint>) -> Result<Self> {
        let (table, replaced) = (Table { constraints, ..self.table.clone() }, Some(Arc::new(self.clone())));
        Self { table, metadata: Arc::new(metadata), replaced, ..self }.at(None)
    }

    /// The table whose folder or metadata file this is, if any. It can only be read.
    pub fn found_at(statement: &Statement, path: &Location) -> Result<Option<Self>> {
        let is_file = version_number(&path.name().to_string_lossy()).is_some();
        let Some(file) = (if is_file { Some(path.clone()) } else { latest_in(statement, path)? }) else {
            return Ok(None);
        };
        let location = file.folder().folder();
        let mut table = Table {
            name: TableName { database: String::new(), table: location.to_string() },
            location,
            kind: TableKind::External,
            storage: Arc::new(storage()),
            ..Table::default()
        };
        table
            .properties
            .extend([BY_FOLDER, (METADATA_LOCATION, &file.uri())].map(|(key, value)| (key.into(), value.into())));
        Self::open(statement, table).map(Some)
    }

    /// As it was at an earlier version, or as it is.
    pub fn at(mut self, version: Option<Version>) -> Result<Self> {
        self.version = version;
        let (metadata, table) = (self.metadata.clone(), &mut self.table);
        let in_table = |cause| Error::semantic(format!("{}: {cause}", shown_name(table)));
        let (_, schema) = metadata.at(self.version.as_ref()).map_err(in_table)?;
        table.storage = Arc::new(Storage { columns: columns(schema), ..storage() });
        table.partition_columns.clear();
        table.constraints.retain(|constraint| constraint.kind != ConstraintKind::NotNull || !constraint.enabled);
        table.constraints.extend(schema.fields.iter().filter(|field| field.required).map(|field| Constraint {
            name: format!("nn_{}", field.id),
            kind: ConstraintKind::NotNull,
            columns: vec![field.column().name],
            enabled: true,
            validated: true,
            rely: false,
        }));
        table.properties.extend(metadata.properties.clone().into_iter().filter(|(key, _)| !is_derived(key)));
        table.properties.insert(properties::FORMAT_VERSION.to_owned(), metadata.format_version.to_string());
        Ok(self)
    }

    pub fn is_new(&self) -> bool {
        self.pointer.is_none()
    }

    pub fn state(&self) -> Result<(Option<&Snapshot>, &Schema)> {
        Ok(self.metadata.at(self.version.as_ref())?)
    }

    pub fn formats(&self, statement: &Statement) -> Result<Formats> {
        Ok(Formats::new(&self.metadata, &statement.config.for_formats, statement.config.time_zone)?)
    }

    /// Its data files and deletes, the oldest first.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        Ok(live_entries(&self.metadata, &self.files, self.state()?.0, false)?)
    }

    pub fn check_writable(&self) -> Result<()> {
        if self.is_new() || !self.table.is_iceberg_of_others() {
            return Ok(());
        }
        let name = &self.table.name;
        Err(Error::semantic(format!(
            "{name} is read-only: it is known only by its folder, and no catalog of this session owns it"
        )))
    }
}

/// Whether it is an Iceberg table whose commits go through this session's catalog.
pub(crate) fn is_own(table: &Table) -> bool {
    table.is_iceberg() && !table.is_iceberg_of_others()
}

fn shown_name(table: &Table) -> String {
    if table.name.database.is_empty() { table.location.to_string() } else { table.name.to_string() }
}

/// Without its columns.
pub(crate) fn storage() -> Storage {
    Storage {
        input_format: ICEBERG_INPUT_FORMAT.to_owned(),
        output_format: "org.apache.iceberg.mr.hive.HiveIcebergOutputFormat".to_owned(),
        serde: "org.apache.iceberg.mr.hive.HiveIcebergSerDe".to_owned(),
        ..Storage::default()
    }
}

fn columns(schema: &Schema) -> Vec<Field> {
    schema.fields.iter().map(|field| Field { comment: field.doc.clone(), ..field.column().into() }).collect()
}

/// The newest metadata file of the table in a folder.
fn latest_in(statement: &Statement, top: &Location) -> Result<Option<Location>> {
    let folder = top.join(METADATA_FOLDER);
    let names = statement.files().visible_names(&folder)?;
    let names: Vec<_> = names.into_iter().map(|(name, _)| name.to_string_lossy().into_owned()).collect();
    Ok(latest_version(&names).map_err(|cause| Error::io(&folder, cause))?.map(|name| folder.join(name)))
}
