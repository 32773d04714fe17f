//! Transactional tables, in Hive 3's layout.
//!
//! A write never changes a file. It takes the table's next write id and adds a folder: `delta_N_N_0000` for inserted
//! rows, `delete_delta_N_N_0000` for the ids of deleted ones, or `base_N` for an overwrite. An update is a delete and
//! an insert. A scan reads the newest base and the deltas after it, and drops the deleted rows. Compaction replaces
//! many folders with few.
//!
//! A statement's folders appear together or not at all, so no list of open or aborted transactions is needed.

mod automatic;
mod compaction;
mod deletes;
mod deleting;
mod events;
mod flushed;
mod layout;
mod numbering;
mod originals;
mod unfinished;

use combdb_formats::{Container, lists_paths};
use combdb_metastore::Table;
use combdb_types::{Column, HiveType};

pub(crate) use automatic::compact_if_due;
pub(crate) use compaction::{LAST_COMPACTION, Scope, compact};
pub(crate) use deletes::{FETCH_DELETED_ROWS, VersionedFile};
pub(crate) use deleting::guard_deletes;
pub(crate) use events::{EventWriter, Events, bucket_numbers, row_ids};
pub(crate) use layout::{State, Version, bucket_of};

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// ORC files of events, each with a row id.
    Full,
    /// Ordinary files of any format, in the same folders.
    InsertOnly,
}

impl Kind {
    /// `None` for a plain table.
    pub fn of(table: &Table) -> Option<Self> {
        let properties = table.properties.get("transactional_properties");
        let is_insert_only = properties.is_some_and(|value| value.eq_ignore_ascii_case("insert_only"));
        table.has_flag("transactional").then_some(if is_insert_only { Self::InsertOnly } else { Self::Full })
    }
}

pub(crate) fn check_definition(table: &Table) -> Result<()> {
    for (key, values) in
        [("transactional", ["true", "false"]), ("transactional_properties", ["default", "insert_only"])]
    {
        if let Some(value) = table.properties.get(key).filter(|value| !values.contains(&value.to_lowercase().as_str()))
        {
            return Err(Error::semantic(format!(
                "'{key}' is '{value}', and must be '{}' or '{}'",
                values[0], values[1]
            )));
        }
    }
    if Kind::of(table).is_some() && lists_paths(&table.storage.input_format) {
        return Err(Error::semantic(format!(
            "A table of SymlinkTextInputFormat cannot be transactional: {}",
            table.name
        )));
    }
    if Kind::of(table) != Some(Kind::Full) {
        return Ok(());
    }
    let problem = match &table.storage.buckets {
        _ if Container::from_input_format(&table.storage.input_format)? != Container::Orc => {
            "The table must be stored using an ACID compliant format (such as ORC), or have \
             'transactional_properties'='insert_only'"
        }
        Some(buckets) if buckets.count > events::MOST_BUCKETS => "A transactional table has at most 4096 buckets",
        _ => return Ok(()),
    };
    Err(Error::semantic(format!("{problem}: {}", table.name)))
}

/// Refuses an ALTER after which the table's folders would be misread.
pub(crate) fn check_change(old: &Table, new: &Table) -> Result<()> {
    let problem = match (Kind::of(old), Kind::of(new)) {
        (Some(_), None) => "TBLPROPERTIES with 'transactional'='true' cannot be unset",
        (Some(Kind::Full), Some(Kind::InsertOnly)) => "A transactional table cannot become insert-only",
        _ => return Ok(()),
    };
    Err(Error::semantic(format!("{problem}: {}", new.name)))
}

/// The virtual column that identifies a row within its partition.
pub(crate) fn row_id_column() -> Column {
    Column::new("row__id", HiveType::Struct(row_id_fields()))
}

fn row_id_fields() -> Vec<Column> {
    let fields = [("writeid", HiveType::BigInt), ("bucketid", HiveType::Int), ("rowid", HiveType::BigInt)];
    fields.map(|(name, ty)| Column::new(name, ty)).into()
}
