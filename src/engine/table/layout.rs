//! A table's layout: which files make it up, and how a write lands. `removal` says what skips the trash.

use combdb_formats::{Container, Scan, lists_paths};
use combdb_fs::{DataFile, FileSystem};
use combdb_metastore::{Partition, Table};
use combdb_types::{Column, HiveType};
use serde::{Deserialize, Serialize};

use super::acid::{Events, MOST_BUCKETS, State, Version, VersionedFile, row_id_column};
use super::iceberg::{self, IcebergFile};
use super::{manifests, reads_subfolders};
use crate::base::Statement;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// Whatever files the folder holds. An overwrite replaces them.
    Plain,
    /// Ordinary files of any format, in the bases and deltas of [`super::acid`].
    InsertOnly,
    /// ORC files of events in those folders, each with a row id.
    Acid,
    /// The files that the table's own metadata lists. See [`super::iceberg`].
    Iceberg,
}

/// A file that holds rows. With a [`Versioning`], some of them may be deleted.
pub(crate) type RowFile = (DataFile, Option<Versioning>);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Versioning {
    Acid(VersionedFile),
    Iceberg(IcebergFile),
}

#[cfg(feature = "cluster")]
impl Versioning {
    /// Files that have travelled apart would each read the deletes that they share.
    pub fn sharing_deletes_with(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Acid(own), Self::Acid(other)) => Self::Acid(own.sharing_deletes_with(other)),
            (Self::Iceberg(own), Self::Iceberg(other)) => Self::Iceberg(own.sharing_deletes_with(other)),
            _ => self.clone(),
        }
    }
}

impl Layout {
    pub fn of(table: &Table) -> Self {
        match table.properties.get("transactional_properties") {
            _ if table.is_iceberg() => Self::Iceberg,
            _ if !table.has_flag("transactional") => Self::Plain,
            Some(value) if value.eq_ignore_ascii_case("insert_only") => Self::InsertOnly,
            _ => Self::Acid,
        }
    }

    /// Its folders bear its own write ids, so no file can come in or go out as it is.
    pub fn is_transactional(self) -> bool {
        match self {
            Self::Plain | Self::Iceberg => false,
            Self::InsertOnly | Self::Acid => true,
        }
    }

    /// The hidden column by which its rows can be updated and deleted.
    pub fn row_id_column(self) -> Option<Column> {
        match self {
            Self::Plain | Self::InsertOnly => None,
            Self::Acid => Some(row_id_column()),
            Self::Iceberg => Some(iceberg::row_id_column()),
        }
    }

    pub fn virtual_columns(self) -> Vec<Column> {
        let mut columns = vec![Column::new("input__file__name", HiveType::String), Scan::offset_column()];
        columns.extend(self.row_id_column());
        columns.extend((self == Self::Acid).then(|| Column::new("row__is__deleted", HiveType::Boolean)));
        columns
    }

    /// All the current files of a partition, and those of them that hold rows. `listed` has its listing.
    pub fn files(
        statement: &Statement,
        listed: &FileSystem,
        table: &Table,
        partition: &Partition,
    ) -> Result<(Vec<DataFile>, Vec<RowFile>)> {
        table.check_usable()?;
        let mut files = match Self::of(table) {
            Self::Plain => listed.data_files(&partition.location, reads_subfolders(statement, table))?,
            Self::InsertOnly => State::of(listed, &partition.location)?.files(),
            Self::Acid => {
                let state = State::of(listed, &partition.location)?;
                let with_rows = VersionedFile::all(&state.layers, &statement.activity)?.into_iter();
                return Ok((state.files(), with_rows.map(|(file, own)| (file, Some(Versioning::Acid(own)))).collect()));
            }
            Self::Iceberg => return Err(Self::not_for_iceberg(table)),
        };
        if lists_paths(&partition.storage.input_format) {
            files = manifests::targets(statement, &files)?;
        }
        Ok(Self::with_row_files(files))
    }

    pub fn not_for_iceberg(table: &Table) -> Error {
        Error::semantic(format!("This statement is not supported on {}, which is an Iceberg table", table.name))
    }

    /// Files without row ids, and those of them that hold rows.
    pub fn with_row_files(files: Vec<DataFile>) -> (Vec<DataFile>, Vec<RowFile>) {
        let with_rows = files.iter().filter(|file| file.size > 0).map(|file| (file.clone(), None)).collect();
        (files, with_rows)
    }

    /// How the files of a base or a delta are written.
    pub fn versioned(self, version: Version, events: Events) -> Option<Versioned> {
        match self {
            Self::Plain | Self::Iceberg => None,
            Self::InsertOnly => Some(Versioned { version, events: None }),
            Self::Acid => Some(Versioned { version, events: Some(events) }),
        }
    }

    /// Refuses a table that asks for a layout which it cannot have.
    pub fn check_definition(table: &Table) -> Result<()> {
        for (key, [one, other]) in
            [("transactional", ["true", "false"]), ("transactional_properties", ["default", "insert_only"])]
        {
            if let Some(value) = table.properties.get(key)
                && ![one, other].contains(&value.to_lowercase().as_str())
            {
                return Err(Error::semantic(format!("'{key}' is '{value}', and must be '{one}' or '{other}'")));
            }
        }
        let storage = &table.storage;
        let problem = match Self::of(table) {
            Self::InsertOnly | Self::Acid if lists_paths(&storage.input_format) => {
                "A table of SymlinkTextInputFormat cannot be transactional"
            }
            Self::Iceberg if table.has_flag("transactional") => "An Iceberg table cannot be transactional",
            Self::Iceberg if table.materialized.is_some() => "A materialized view cannot be an Iceberg table",
            Self::Acid if Container::from_input_format(&storage.input_format)? != Container::Orc => {
                "The table must be stored using an ACID compliant format (such as ORC), or have \
                 'transactional_properties'='insert_only'"
            }
            Self::Acid if storage.buckets.as_ref().is_some_and(|buckets| buckets.count > MOST_BUCKETS) => {
                "A transactional table has at most 4096 buckets"
            }
            _ => return Ok(()),
        };
        Err(Error::semantic(format!("{problem}: {}", table.name)))
    }

    /// Refuses an ALTER after which the table's folders would be misread.
    pub fn check_change(old: &Table, new: &Table) -> Result<()> {
        let problem = match (Self::of(old), Self::of(new)) {
            (Self::InsertOnly | Self::Acid, Self::Plain) => "TBLPROPERTIES with 'transactional'='true' cannot be unset",
            (Self::Plain | Self::InsertOnly | Self::Acid, Self::Iceberg) => {
                "Only CONVERT TO ICEBERG makes a table an Iceberg one"
            }
            (Self::Acid, Self::InsertOnly) => "A transactional table cannot become insert-only",
            _ => return Ok(()),
        };
        Err(Error::semantic(format!("{problem}: {}", new.name)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Append,
    Overwrite,
    /// The rows are the ids of an ACID table's rows.
    Delete,
}

/// How a transactional table's files are written.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Versioned {
    /// The base or delta that they go in.
    pub version: Version,
    /// `None` in an insert-only table.
    pub events: Option<Events>,
}

/// Tells each branch of one statement where its rows land in one table.
pub(crate) struct Landings {
    /// Before this statement.
    last_write_id: u64,
    branches: u32,
}

impl Landings {
    pub fn new(table: &Table) -> Self {
        Self { last_write_id: table.last_write_id, branches: 0 }
    }

    /// `None` if files go straight into their partition's folder. Otherwise the table's last write id is raised.
    pub fn next(
        &mut self,
        statement: &Statement,
        table: &mut Table,
        reachable: &[Partition],
        mode: Mode,
    ) -> Result<Option<Versioned>> {
        let layout = Layout::of(table);
        if !layout.is_transactional() {
            return Ok(None);
        }
        // Folders that were copied from a cluster may have write ids that the catalog has never seen.
        let (listed, mut id) = (statement.list(reachable)?, self.last_write_id + 1);
        for partition in reachable {
            id = id.max(State::of(&listed, &partition.location)?.highest_write_id + 1);
        }
        table.last_write_id = table.last_write_id.max(id);
        let (write_id, branch) = (id as i64, self.branches);
        self.branches += 1;
        let inserts = Events::Insert { write_id, statement: branch };
        Ok(match mode {
            Mode::Append => layout.versioned(Version::of_statement(id, branch, false), inserts),
            Mode::Overwrite => layout.versioned(Version::Base(id), inserts),
            Mode::Delete => layout.versioned(Version::of_statement(id, branch, true), Events::Delete { write_id }),
        })
    }

    pub fn has_taken_a_write_id(&self) -> bool {
        self.branches > 0
    }

    /// Whether the folder of a partition that the catalog lacks has writes that this one's id could clash with.
    pub fn would_clash(&self, files: &FileSystem, new: &Partition) -> Result<bool> {
        Ok(self.has_taken_a_write_id() && State::of(files, &new.location)?.highest_write_id > 0)
    }
}
