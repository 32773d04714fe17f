//! An Iceberg table's record names its current metadata file. Every engine changes that record under the metastore's
//! exclusive lock, and only if it still names the file on which the change was built.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::thread;
use std::time::{Duration, Instant};

use super::HiveCatalog;
use super::calls::LockResponse;
use super::connection::{Answer, Failure};
use super::convert::table_name;
use super::records::Table;
use crate::model::iceberg_pointer;
use crate::{METADATA_LOCATION, Properties, TableName};

const ACQUIRED: i32 = 1;
const WAITING: i32 = 2;
/// As long as Iceberg's own library waits.
const LONGEST_WAIT: Duration = Duration::from_secs(180);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
const SILENT_WAIT: Duration = Duration::from_secs(3);

fn refusal<T>(message: String) -> Answer<T> {
    Err(Failure::Refused { place: 0, message })
}

impl HiveCatalog {
    /// Holds the table's lock until [`Self::unlock_all`]. Returns whether this call took it.
    pub fn lock(&self, name: &TableName, properties: &Properties, announce: &dyn Fn(&str)) -> Answer<bool> {
        let is_off = properties.get("engine.hive.lock-enabled").is_some_and(|it| it.eq_ignore_ascii_case("false"));
        if is_off || self.locks.borrow().contains_key(name) {
            return Ok(false);
        }
        let LockResponse { id, mut state } =
            self.client.without_cancel(|| self.client.lock(name, host(), self.agent()))?;
        self.locks.borrow_mut().insert(name.clone(), id);
        if state == WAITING {
            self.release_abandoned(name, id)?;
        }
        let (start, mut has_announced) = (Instant::now(), false);
        while state == WAITING && start.elapsed() < LONGEST_WAIT {
            if start.elapsed() > SILENT_WAIT && !std::mem::replace(&mut has_announced, true) {
                announce(&format!("Waiting for the metastore's lock on {name}, which another engine holds"));
            }
            thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(5), LONGEST_PAUSE));
            state = self.client.check_lock(id)?.state;
        }
        if state == ACQUIRED { Ok(true) } else { refusal(format!("another engine holds the lock on {name}")) }
    }

    /// One that cannot be released now is released by the next write to its table, unless it has expired by then.
    pub fn unlock_all(&self) {
        self.locks.take().into_values().for_each(|id| drop(self.client.without_cancel(|| self.client.unlock(id))));
    }

    /// Names all the processes that share our locks and journals. Only one of them writes a table at a time.
    fn agent(&self) -> String {
        let mut hasher = DefaultHasher::new();
        (host(), self.metastore.state_folder().ok()).hash(&mut hasher);
        format!("combdb-{:016x}", hasher.finish())
    }

    /// Releases what such a process held when it was killed.
    fn release_abandoned(&self, name: &TableName, own: i64) -> Answer<()> {
        let (agent, locks) = (Some(self.agent()), self.client.show_locks(name)?);
        let mut abandoned = locks.into_iter().filter(|lock| lock.agent == agent && lock.id != own);
        abandoned.try_for_each(|lock| self.client.unlock(lock.id))
    }

    pub(super) fn under_lock(&self, table: &Table, calls: impl FnOnce() -> Answer<()>) -> Answer<()> {
        let was_held = !self.locks.borrow().is_empty();
        let outcome = self.lock(&table_name(table), &table.parameters, &|_| {}).and_then(|_| calls());
        if !was_held {
            self.unlock_all();
        }
        outcome
    }

    /// The caller holds the lock. A refusal means that the record is unchanged.
    pub(super) fn swap(&self, before: &Table, after: &Table) -> Answer<()> {
        let (client, name) = (&self.client, table_name(before));
        self.locks.borrow().get(&name).map_or(Ok(()), |id| client.heartbeat(*id))?;
        let expected = iceberg_pointer(&before.parameters).map_or("", String::as_str);
        let outcome = client.alter_table_if(&name, after, METADATA_LOCATION, expected);
        let Err(Failure::Refused { .. }) = outcome else { return outcome };
        // The metastore repeats a call of its own accord, and may refuse the second try.
        let lost = |failure| Failure::Lost(self.error(failure).to_string());
        let now = client.get_table(&name).map_err(lost)?.unwrap_or_default();
        if has_landed(after, &now) {
            return Ok(());
        }
        // Before Hive 4, the metastore compares an Iceberg table's columns by position too, and refuses a change of type.
        // It does let columns be dropped from the end, and be added there.
        let mut shortened = after.clone();
        let pairs = before.storage.columns.iter().zip(&after.storage.columns);
        shortened.storage.columns.truncate(pairs.take_while(|(old, new)| old == new).count());
        if iceberg_pointer(&now.parameters) != iceberg_pointer(&before.parameters) || shortened == *after {
            return outcome;
        }
        self.swap(before, &shortened)?;
        // The commit stands without this, since readers take the columns from the metadata file.
        let ours = iceberg_pointer(&after.parameters).map_or("", String::as_str);
        drop(client.alter_table_if(&name, after, METADATA_LOCATION, ours));
        Ok(())
    }

    /// For a swap of which nobody knows whether it took effect. Can be repeated.
    pub(super) fn resume_swap(&self, before: &Table, after: &Table) -> Answer<()> {
        self.under_lock(before, || {
            let now = self.client.get_table(&table_name(before))?.unwrap_or_default();
            if iceberg_pointer(&now.parameters) == iceberg_pointer(&before.parameters) {
                self.swap(before, after)
            } else if has_landed(after, &now) {
                Ok(())
            } else {
                refusal(format!("another engine has committed to {} since", table_name(before)))
            }
        })
    }
}

fn has_landed(after: &Table, now: &Table) -> bool {
    let ours = iceberg_pointer(&after.parameters);
    [iceberg_pointer(&now.parameters), now.parameters.get("previous_metadata_location")].contains(&ours)
}

fn host() -> String {
    whoami::hostname().unwrap_or_default()
}
