use combdb_fs::{DataFile, Location};

use crate::{Database, Function, Partition, Table, TableName};

/// One thing that a commit does. Changes apply in order, and each table that they touch, or whose files they touch,
/// must be locked for writing.
///
/// What is removed goes to the trash unless `purge` is set.
#[derive(Clone, Debug)]
pub enum Change {
    /// Moves everything in a staging folder into `folder`, which is made if need be. A staged name is kept if it is
    /// free, and gains `_copy_N` otherwise. Staged subfolders move whole, and their names must be free.
    AddFiles {
        staged: Location,
        folder: Location,
    },
    /// Removes what a table's or partition's folder holds: an overwrite is this, then [`Change::AddFiles`]. The files
    /// that pass [`crate::is_own_output`] are deleted for good, since a query made them.
    EmptyFolder {
        folder: Location,
        purge: bool,
    },
    /// INSERT OVERWRITE DIRECTORY: replaces the job output in `folder`. Refused unless
    /// [`crate::Metastore::check_export`] passes.
    Export {
        staged: Location,
        folder: Location,
    },
    /// Makes a folder and those above it.
    CreateFolder(Location),
    /// Removes a file, or a folder with all that it holds.
    Remove {
        path: Location,
        purge: bool,
    },
    /// Deletes the source of a LOAD, which must still be the file that was staged.
    RemoveLoaded(DataFile),
    /// Moves a file or folder, within one file system, to a name that must be free.
    Move {
        from: Location,
        to: Location,
    },

    /// Makes its folder too.
    CreateDatabase(Database),
    AlterDatabase(Database),
    /// The database must hold no table by then. Its folder is removed if that leaves it empty.
    DropDatabase(String),

    /// Makes its folder too. A table that owns its files is refused a folder that holds another table or the warehouse.
    CreateTable(Table),
    /// Replaces the definition of the table that is now called `name`, and may rename it. No file moves; partitions
    /// inside the table's folder keep their absolute locations.
    AlterTable {
        name: TableName,
        table: Table,
    },
    /// As [`Change::AlterTable`], but the table's folder, with the partitions in it, moves to the new location.
    MoveTable {
        name: TableName,
        table: Table,
    },
    /// Removes the files too if the table owns them and no other table uses them.
    DropTable {
        name: TableName,
        purge: bool,
    },
    /// Takes a table and its partitions out of the catalog, and leaves their files alone.
    ForgetTable(TableName),
    /// Brings back the table of this name that was dropped last.
    UndropTable(TableName),

    /// Adds the partitions, or replaces those with the same values, and makes their folders.
    PutPartitions {
        table: TableName,
        partitions: Vec<Partition>,
    },
    /// Removes the files too, on the terms of [`Change::DropTable`].
    DropPartitions {
        table: TableName,
        partitions: Vec<Partition>,
        purge: bool,
    },
    /// Takes partitions out of the catalog and leaves their files alone.
    ForgetPartitions {
        table: TableName,
        values: Vec<Vec<String>>,
    },

    CreateFunction(Function),
    DropFunction {
        database: String,
        name: String,
    },
    /// Deletes for good all that is in the trash.
    EmptyTrash,
}

impl Change {
    /// Whether these changes remove something, and publish nothing.
    pub(crate) fn only_remove(changes: &[Self]) -> bool {
        let removes = |change: &Self| {
            matches!(
                change,
                Self::EmptyFolder { .. }
                    | Self::Remove { .. }
                    | Self::DropTable { .. }
                    | Self::DropPartitions { .. }
                    | Self::EmptyTrash
            )
        };
        let publishes = |change: &Self| matches!(change, Self::AddFiles { .. } | Self::Export { .. });
        changes.iter().any(removes) && !changes.iter().any(publishes)
    }

    /// The files and folders that it names.
    pub(crate) fn places(&self) -> Vec<&Location> {
        match self {
            Self::AddFiles { folder, .. } | Self::EmptyFolder { folder, .. } | Self::Export { folder, .. } => {
                vec![folder]
            }
            Self::CreateFolder(path) | Self::Remove { path, .. } => vec![path],
            Self::Move { from, to } => vec![from, to],
            Self::RemoveLoaded(file) => vec![&file.path],
            Self::CreateDatabase(database) | Self::AlterDatabase(database) => vec![&database.location],
            Self::CreateTable(table) | Self::AlterTable { table, .. } | Self::MoveTable { table, .. } => {
                vec![&table.location]
            }
            Self::PutPartitions { partitions, .. } | Self::DropPartitions { partitions, .. } => {
                partitions.iter().map(|partition| &partition.location).collect()
            }
            _ => Vec::new(),
        }
    }
}
