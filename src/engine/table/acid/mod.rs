//! Transactional tables, in Hive 3's layout.
//!
//! A write never changes a file. It takes the table's next write id and adds a folder: `delta_N_N_0000` for inserted
//! rows, `delete_delta_N_N_0000` for the ids of deleted ones, or `base_N` for an overwrite. An update is a delete and
//! an insert. A scan reads the newest base and the deltas after it, and drops the deleted rows. Compaction replaces
//! many folders with few.
//!
//! A statement's folders appear together or not at all, so no list of open or aborted transactions is needed.

mod deletes;
mod deleting;
mod events;
mod flushed;
mod numbering;
pub(crate) mod originals;
mod row_ids;
mod unfinished;
mod versions;

pub(crate) use deletes::{FETCH_DELETED_ROWS, VersionedFile, deleted_ids};
pub(crate) use deleting::guard_deletes;
pub(crate) use events::{EventWriter, Events};
pub(crate) use row_ids::{ID_PARTS, MOST_BUCKETS, bucket_numbers, parts_of, row_id_column, row_ids};
pub(crate) use versions::{Layer, State, Version, bucket_of, event_file_name};
