//! The compaction that follows a write.
//!
//! It removes files, which it cannot do while a query reads the table. That query may itself be waiting for the write,
//! as when a script inserts each row that it is given. So it gives way to other statements, and a later write does it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use combdb_metastore::{Properties, TableName, Waiter};

use crate::base::Statement;
use crate::table::acid::{Layer, State};
use crate::table::{Layout, partitions};
use crate::write::{Scope, compact};
use crate::{ErrorKind, Result};

/// Beside a query the work is likely to be wasted. But short queries that overlap would put it off for ever, so one
/// write in this many tries all the same.
const WRITES_BETWEEN_TRIES: u64 = 8;

/// Compacts those of the written partitions in which deltas have piled up, as a statement of its own.
pub(super) fn compact_if_due(write: &Statement, name: &TableName, written: &[Vec<String>]) -> Result<()> {
    let transaction = Arc::new(write.metastore.begin(write.files().clone(), impatient(write)));
    let statement = Statement { transaction, ..write.clone() };
    match compact_piled_up(&statement, name, written) {
        Err(error) if error.kind() == ErrorKind::Cancelled && !statement.activity.is_cancelled() => Ok(()),
        outcome => outcome,
    }
}

/// Cancels a wait where another statement would announce it.
fn impatient(statement: &Statement) -> Waiter {
    let (has_waited, activity) = (Arc::new(AtomicBool::new(false)), statement.activity.clone());
    let gives_up = has_waited.clone();
    Waiter {
        announce: Arc::new(move |_| has_waited.store(true, Relaxed)),
        is_cancelled: Arc::new(move || gives_up.load(Relaxed) || activity.is_cancelled()),
    }
}

fn compact_piled_up(statement: &Statement, name: &TableName, written: &[Vec<String>]) -> Result<()> {
    statement.transaction.lock_for_write(std::slice::from_ref(name))?;
    let Some(table) = statement.transaction.read(name)? else { return Ok(()) };
    if !Layout::of(&table).is_transactional() || table.has_flag("no_auto_compaction") {
        return Ok(());
    }
    let (is_read, _) = statement.transaction.activity_on(name)?;
    if is_read && !table.last_write_id.is_multiple_of(WRITES_BETWEEN_TRIES) {
        return Ok(());
    }
    let mut due = Vec::new();
    let folders = partitions::with_values(&statement.metastore, &table, written)?;
    let files = statement.list(&folders)?;
    for folder in folders {
        let layers = State::of(&files, &folder.location)?.layers;
        let (deltas, base): (Vec<_>, Vec<_>) = layers.iter().partition(|layer| layer.is_delta());
        let bytes = |layers: &[&Layer]| layers.iter().flat_map(|layer| &layer.files).map(|file| file.size).sum::<u64>();
        if deltas.len() > statement.config.most_deltas {
            // Rewriting the base is worth it once the deltas are a tenth of it.
            due.push((folder, if bytes(&deltas) * 10 > bytes(&base) { Scope::Major } else { Scope::Minor }));
        }
    }
    if due.is_empty() { Ok(()) } else { compact(statement, table, due, &Properties::new()) }
}
