//! Which of a table's files skip the trash when they are removed.

use combdb_fs::Location;
use combdb_metastore::{Change, Partition, Table, is_own_output};

fn always_purges(table: &Table) -> bool {
    table.has_flag("auto.purge") || table.has_flag("skip.trash")
}

pub(crate) fn drop_table(table: &Table, purge: bool) -> Change {
    Change::DropTable { name: table.name.clone(), purge: purge || always_purges(table) }
}

pub(crate) fn drop_partitions(table: &Table, partitions: Vec<Partition>, purge: bool) -> Change {
    Change::DropPartitions { table: table.name.clone(), partitions, purge: purge || always_purges(table) }
}

/// For an overwrite, or TRUNCATE.
pub(crate) fn empty_folder(table: &Table, folder: &Location) -> Change {
    Change::EmptyFolder { folder: folder.clone(), purge: always_purges(table) }
}

/// For a file whose rows have been written again. It may be the user's own, unless combdb named it.
pub(crate) fn rewritten_file(path: Location) -> Change {
    Change::Remove { purge: is_own_output(path.name()), path }
}

/// For what a compaction replaces. Files from before the table was transactional may be the user's own, and a folder
/// that was not read is in no new one, so only a base or a delta that `was_read` is deleted for good.
pub(crate) fn compacted(path: Location, was_read: bool) -> Change {
    Change::Remove { path, purge: was_read }
}
