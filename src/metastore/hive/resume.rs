//! An edit is one call that changes a metastore. It holds the records from before and after, so that it can be finished or
//! taken back when nobody knows whether it took effect, even if other engines have made changes since.

use std::collections::HashMap;

use combdb_fs::Location;
use serde::{Deserialize, Serialize};

use super::calls::PAGE;
use super::connection::{Answer, Failure};
use super::convert::table_name;
use super::records::{Database, FieldSchema, Function, Partition, StorageDescriptor, Table};
use super::{HiveCatalog, convert, merge};
use crate::model::iceberg_pointer;
use crate::{Properties, TableName, partition_name};

type ByValues = HashMap<Vec<String>, Partition>;

/// `None` stands for no record.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pair<T> {
    before: Option<T>,
    after: Option<T>,
}

impl<T: Clone> Pair<T> {
    pub(super) fn new(after: T) -> Self {
        Self { before: None, after: Some(after) }
    }

    pub(super) fn changed(before: T, after: T) -> Self {
        Self { before: Some(before), after: Some(after) }
    }

    pub(super) fn gone(before: T) -> Self {
        Self { before: Some(before), after: None }
    }

    fn reversed(&self) -> Self {
        Self { before: self.after.clone(), after: self.before.clone() }
    }

    fn any(&self) -> Option<&T> {
        self.before.as_ref().or(self.after.as_ref())
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "a commit has few")]
pub(crate) enum Edit {
    Database(Pair<Database>),
    Function(Pair<Function>),
    /// `partitions` are those that a dropped table takes with it.
    Table {
        pair: Pair<Table>,
        partitions: Vec<Partition>,
    },
    /// All are added, all are changed, or all are dropped.
    Partitions {
        table: TableName,
        pairs: Vec<Pair<Partition>>,
    },
}

impl Edit {
    /// The folders whose statistics it marks as accurate, each with the number of its files and of their bytes.
    pub fn counted_folders(&self) -> Vec<(Location, (usize, u64))> {
        let counted = |storage, parameters| convert::location_of(storage).ok().zip(merge::accurate_sizes(parameters));
        match self {
            Self::Table { pair: Pair { after: Some(table), .. }, .. } if table.partition_keys.is_empty() => {
                Vec::from_iter(counted(&table.storage, &table.parameters))
            }
            Self::Partitions { pairs, .. } => {
                let partitions = pairs.iter().filter_map(|pair| pair.after.as_ref());
                partitions.filter_map(|it| counted(it.storage.as_ref()?, &it.parameters)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether it commits to an Iceberg table. Other engines may build on that at once, so it cannot be taken back.
    pub fn swaps_metadata(&self) -> bool {
        self.iceberg_records()
            .is_some_and(|[before, after]| iceberg_pointer(&before.parameters) != iceberg_pointer(&after.parameters))
    }

    /// If it alters an Iceberg table.
    fn iceberg_records(&self) -> Option<[&Table; 2]> {
        let Self::Table { pair: Pair { before: Some(before), after: Some(after) }, .. } = self else { return None };
        iceberg_pointer(&before.parameters).map(|_| [before, after])
    }

    pub fn reversed(&self) -> Self {
        match self {
            Self::Database(pair) => Self::Database(pair.reversed()),
            Self::Function(pair) => Self::Function(pair.reversed()),
            Self::Table { pair, partitions } => Self::Table { pair: pair.reversed(), partitions: partitions.clone() },
            Self::Partitions { table, pairs } => {
                Self::Partitions { table: table.clone(), pairs: pairs.iter().map(Pair::reversed).collect() }
            }
        }
    }
}

trait Record: Clone + PartialEq {
    fn parameters(&self) -> Option<&Properties>;

    fn parameters_mut(&mut self) -> Option<&mut Properties>;

    /// Whether they are the same but for their parameters, and for what the metastore fills in.
    fn has_definition_of(&self, other: &Self) -> bool;

    /// The metastore may have added parameters, and counted the files.
    fn is(&self, other: &Self) -> bool {
        let has = |(key, value): (&String, &String)| {
            merge::is_statistic(key) || self.parameters().is_some_and(|own| own.get(key) == Some(value))
        };
        self.has_definition_of(other) && other.parameters().into_iter().flatten().all(has)
    }
}

macro_rules! records {
    ($($ty:ty: |$this:ident, $other:ident| $same:expr;)*) => {$(
        impl Record for $ty {
            fn parameters(&self) -> Option<&Properties> {
                Some(&self.parameters)
            }

            fn parameters_mut(&mut self) -> Option<&mut Properties> {
                Some(&mut self.parameters)
            }

            fn has_definition_of(&self, $other: &Self) -> bool {
                let $this = self;
                $same
            }
        }
    )*};
}

records! {
    Database: |a, b| convert::database(a).location == convert::database(b).location && a.owner == b.owner;
    Table: |a, b| a.expanded_text == b.expanded_text && is_same_storage(&a.storage, &b.storage);
    Partition: |a, b| a.storage.iter().zip(&b.storage).all(|(a, b)| is_same_storage(a, b));
}

impl Record for Function {
    fn parameters(&self) -> Option<&Properties> {
        None
    }

    fn parameters_mut(&mut self) -> Option<&mut Properties> {
        None
    }

    fn has_definition_of(&self, other: &Self) -> bool {
        (&self.class, &self.resources) == (&other.class, &other.resources)
    }
}

fn is_same_storage(a: &StorageDescriptor, b: &StorageDescriptor) -> bool {
    convert::location_of(a) == convert::location_of(b) && convert::storage(a) == convert::storage(b)
}

/// What is left to do of a pair, now that the metastore has `current`. A record that is someone else's by now stays.
fn remaining<T: Record>(pair: &Pair<T>, current: Option<T>) -> Option<Pair<T>> {
    let mut after = match (&pair.before, &pair.after, &current) {
        (None, Some(after), None) => after.clone(),
        (Some(before), None, Some(current)) if current.is(before) => return Some(Pair::gone(current.clone())),
        (Some(before), Some(after), Some(current)) => {
            let mut merged = current.clone();
            if let Some((stored, (old, new))) = merged.parameters_mut().zip(before.parameters().zip(after.parameters()))
            {
                merge::properties(stored, old, new);
            }
            let mut wanted = if current.has_definition_of(before) { after.clone() } else { current.clone() };
            wanted
                .parameters_mut()
                .zip(merged.parameters())
                .into_iter()
                .for_each(|(own, merged)| own.clone_from(merged));
            wanted
        }
        (None, Some(_), Some(current)) => current.clone(),
        _ => return None,
    };
    // Meanwhile, another engine may have counted files that were half moved.
    after.parameters_mut().into_iter().for_each(merge::doubt_statistics);
    (current.as_ref() != Some(&after)).then_some(Pair { before: current, after: Some(after) })
}

fn name_of(keys: &[FieldSchema], partition: &Partition) -> String {
    partition_name(keys.iter().map(|key| key.name.as_str()), &partition.values)
}

impl HiveCatalog {
    pub fn send(&self, edit: &Edit) -> Answer<()> {
        let client = &self.client;
        client.without_cancel(|| match edit {
            _ if let Some([before, after]) = edit.iceberg_records().filter(|_| edit.swaps_metadata()) => {
                self.swap(before, after)
            }
            Edit::Database(Pair { before: None, after: Some(after) }) => client.create_database(after),
            Edit::Database(Pair { before: Some(before), after: Some(after) }) => self.alter_database(before, after),
            Edit::Database(Pair { before: Some(before), after: None }) => client.drop_database(before),
            Edit::Function(Pair { before: None, after: Some(after) }) => client.create_function(after),
            Edit::Function(Pair { before: Some(before), after: None }) => client.drop_function(before),
            Edit::Table { pair, .. } => match (pair.before.as_ref().map(table_name), &pair.after) {
                (None, Some(after)) => client.create_table(after),
                (Some(name), Some(after)) => client.alter_table(&name, after),
                (Some(name), None) => client.drop_table(&name),
                (None, None) => Ok(()),
            },
            Edit::Partitions { table, pairs } => self.send_partitions(table, pairs),
            Edit::Database(_) | Edit::Function(_) => Ok(()),
        })
    }

    /// Hive 2.3 says nothing when it passes over a new location.
    fn alter_database(&self, before: &Database, after: &Database) -> Answer<()> {
        self.client.alter_database(after)?;
        if after.location != before.location
            && self.client.get_database(&after.name)?.is_some_and(|now| now.location == before.location)
        {
            return Err(Failure::Refused {
                place: 0,
                message: "this version cannot change a database's location".into(),
            });
        }
        Ok(())
    }

    fn send_partitions(&self, table: &TableName, pairs: &[Pair<Partition>]) -> Answer<()> {
        let afters = |were_there| {
            Vec::from_iter(
                pairs.iter().filter(|it| it.before.is_some() == were_there).filter_map(|it| it.after.clone()),
            )
        };
        let (added, changed) = (afters(false), afters(true));
        let dropped: Vec<_> = pairs.iter().filter(|pair| pair.after.is_none()).filter_map(Pair::any).collect();
        if !added.is_empty() {
            self.client.add_partitions(table, added)?;
        }
        if !changed.is_empty() {
            self.client.alter_partitions(table, changed)?;
        }
        if !dropped.is_empty() {
            let keys = self.client.get_table(table)?.unwrap_or_default().partition_keys;
            self.client.drop_partitions(table, dropped.into_iter().map(|it| name_of(&keys, it)).collect())?;
        }
        Ok(())
    }

    /// Does what is left of an edit. Can be repeated.
    pub fn resume(&self, edit: &Edit) -> Answer<()> {
        self.client.without_cancel(|| match edit.iceberg_records() {
            Some([before, after]) if edit.swaps_metadata() => self.resume_swap(before, after),
            Some([before, _]) => self.under_lock(before, || self.resume_unlocked(edit)),
            None => self.resume_unlocked(edit),
        })
    }

    fn resume_unlocked(&self, edit: &Edit) -> Answer<()> {
        let client = &self.client;
        match edit {
            Edit::Database(pair) => {
                let current = pair.any().map_or(Ok(None), |it| client.get_database(&it.name))?;
                remaining(pair, current).map_or(Ok(()), |left| self.send(&Edit::Database(left)))
            }
            Edit::Function(pair) => {
                let current = pair.any().map_or(Ok(None), |it| client.get_function(&it.database, &it.name))?;
                remaining(pair, current).map_or(Ok(()), |left| self.send(&Edit::Function(left)))
            }
            Edit::Table { pair, partitions } => {
                let Some(name) = pair.any().map(table_name) else { return Ok(()) };
                if let Some(left) = remaining(pair, client.get_table(&name)?) {
                    self.send(&Edit::Table { pair: left, partitions: Vec::new() })?;
                }
                let Some(restored) = pair.after.as_ref().filter(|_| !partitions.is_empty()) else { return Ok(()) };
                if !client.get_table(&name)?.is_some_and(|current| current.has_definition_of(restored)) {
                    return Ok(());
                }
                let pairs = Vec::from_iter(partitions.iter().cloned().map(Pair::new));
                pairs.chunks(PAGE).try_for_each(|page| self.resume_partitions(&name, page))
            }
            Edit::Partitions { table, pairs } => self.resume_partitions(table, pairs),
        }
    }

    /// Whether a refused edit adds partitions of which another engine has just added the very same.
    pub fn was_forestalled(&self, edit: &Edit) -> bool {
        let Edit::Partitions { table, pairs } = edit else { return false };
        let Ok(Some(current)) = self.client.without_cancel(|| self.current_partitions(table, pairs)) else {
            return false;
        };
        let is_ours = |pair: &Pair<Partition>| match (&pair.before, &pair.after) {
            (None, Some(ours)) => current.get(&ours.values).is_none_or(|theirs| theirs.has_definition_of(ours)),
            _ => false,
        };
        !current.is_empty() && pairs.iter().all(is_ours)
    }

    /// By their values. `None` if the table is gone.
    fn current_partitions(&self, table: &TableName, pairs: &[Pair<Partition>]) -> Answer<Option<ByValues>> {
        let Some(Table { partition_keys: keys, .. }) = self.client.get_table(table)? else { return Ok(None) };
        let names: Vec<_> = pairs.iter().filter_map(Pair::any).map(|it| name_of(&keys, it)).collect();
        let current = self.client.get_partitions_by_names(table, &names)?.into_iter();
        Ok(Some(current.map(|record| (record.values.clone(), record)).collect()))
    }

    fn resume_partitions(&self, table: &TableName, pairs: &[Pair<Partition>]) -> Answer<()> {
        let Some(mut current) = self.current_partitions(table, pairs)? else { return Ok(()) };
        let left = pairs.iter().filter_map(|pair| remaining(pair, current.remove(&pair.any()?.values)));
        self.send_partitions(table, &Vec::from_iter(left))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(location: &str, parameters: &[(&str, &str)]) -> Table {
        let storage = StorageDescriptor { location: Some(location.to_owned()), ..Default::default() };
        let parameters = parameters.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect();
        Table { storage, parameters, ..Default::default() }
    }

    #[test]
    fn resuming_keeps_what_another_engine_has_done_and_trusts_no_count() {
        let pair = Pair::changed(table("/old", &[("ours", "1")]), table("/new", &[("ours", "2"), ("numRows", "5")]));
        let after = |current| remaining(&pair, Some(current)).and_then(|left| left.after);
        let both = [("ours", "2"), ("theirs", "1")];
        assert_eq!(after(table("/old", &[("ours", "1"), ("theirs", "1")])), Some(table("/new", &both)));
        assert_eq!(after(table("/moved", &[("theirs", "1")])), Some(table("/moved", &both)));
        assert_eq!(after(table("/new", &[("ours", "2")])), None);
        assert!(remaining(&pair, None).is_none());
    }

    #[test]
    fn only_the_record_that_was_meant_is_dropped() {
        let pair = Pair::gone(table("/t", &[("transient_lastDdlTime", "1")]));
        assert!(remaining(&pair, Some(table("/t", &[("transient_lastDdlTime", "1"), ("numFiles", "0")]))).is_some());
        assert!(remaining(&pair, Some(table("/t", &[("transient_lastDdlTime", "2")]))).is_none());
    }
}
