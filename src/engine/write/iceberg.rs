//! All that one statement writes to one Iceberg table.

use std::collections::{HashMap, HashSet};

use combdb_formats::Scan;
use combdb_fs::Location;
use combdb_iceberg::{Content, ContentFile, Entry, Field, Operation, Plan, Spec, Update, Writing};
use combdb_metastore::Change;
use itertools::Itertools;

use super::sink::Described;
use super::{Sink, Staged, Staging};
use crate::base::Statement;
use crate::table::iceberg::{Commit, Iceberg};
use crate::{Error, Result};

const DATA_FOLDER: &str = "data";
/// Hive's limit is for the metastore's sake, and does not apply. This one is for the sake of memory.
const MOST_PARTITIONS: usize = 100_000;

/// Which of the table's files a branch replaces.
#[derive(Clone)]
pub(crate) enum Replaced {
    Nothing,
    /// Those of the partitions that get rows.
    WrittenPartitions,
    /// Those of the partitions in which these columns have these values: with no column, all.
    Matching(Vec<(Field, Option<Vec<u8>>)>),
}

pub(crate) struct IcebergWrite {
    pub iceberg: Iceberg,
    /// Files are written again without their deleted rows, and get no file of deletes.
    pub copies_on_write: bool,
    /// What has been staged and not yet looked at.
    branches: Vec<(Writing, Replaced, Vec<Staged>)>,
    update: Update,
    moves: Vec<Change>,
}

impl IcebergWrite {
    pub fn new(iceberg: Iceberg) -> Self {
        let update = Update { operation: Operation::Append, added: Vec::new(), removed: HashSet::new() };
        Self { copies_on_write: false, iceberg, branches: Vec::new(), update, moves: Vec::new() }
    }

    /// `files` are the reducers.
    pub fn sink(&self, statement: &Statement, content: Content, files: Option<u32>) -> Result<Sink> {
        let (iceberg, metadata) = (&self.iceberg, &self.iceberg.metadata);
        iceberg.check_writable()?;
        let writing = if content == Content::Data { Writing::of_rows(metadata) } else { Writing::of_deletes(metadata) };
        let writing = writing.map_err(|cause| Error::semantic(format!("{}: {cause}", iceberg.table.name)))?;
        let folder = iceberg.files.locate(&iceberg.files.path_of(DATA_FOLDER))?;
        let sink =
            Sink::new(statement, Staging::new(statement, writing.format(&iceberg.formats(statement)?), &folder)?);
        Ok(Sink {
            dynamic_columns: writing.partition_columns(),
            files,
            most_partitions: sink.most_partitions.max(MOST_PARTITIONS),
            iceberg: Some(writing),
            ..sink
        })
    }

    pub fn add(&mut self, sink: Sink, replaced: Replaced, staged: Vec<Staged>) {
        self.branches.extend(sink.iceberg.map(|writing| (writing, replaced, staged)));
    }

    /// Writes the rows of the `chosen` data files again. `base` is the table without the settings of this write.
    pub fn compact(
        mut self,
        statement: &Statement,
        base: &Iceberg,
        live: &[Entry],
        chosen: HashSet<&str>,
    ) -> Result<Vec<Change>> {
        self.rewrite(statement, live.to_vec(), &chosen)?;
        self.update.remove(&self.iceberg.metadata, live, chosen)?;
        (self.update.operation, self.iceberg) = (Operation::Replace, base.clone());
        self.changes(statement)
    }

    /// Removes all the files.
    pub fn empty(mut self, statement: &Statement) -> Result<Vec<Change>> {
        self.iceberg.check_writable()?;
        self.update.removed = self.iceberg.entries()?.into_iter().map(|entry| entry.file.path).collect();
        self.update.operation = Operation::Delete;
        self.changes(statement)
    }

    /// What is to be committed. From here on, other engines wait to commit to the table.
    pub fn finish(mut self, statement: &Statement) -> Result<Vec<Change>> {
        let branches = std::mem::take(&mut self.branches);
        let only_adds = branches
            .iter()
            .all(|(writing, replaced, _)| writing.content == Content::Data && matches!(replaced, Replaced::Nothing));
        let live = if only_adds { Vec::new() } else { self.iceberg.entries()? };
        let mut removed = HashSet::new();
        for (writing, replaced, staged) in branches {
            if writing.content == Content::Data {
                removed.extend(self.replaced_files(&live, &writing.spec, &replaced, &staged)?);
                self.add_rows(&writing, staged)?;
            } else {
                removed.extend(self.add_deletes(statement, &live, &writing, staged)?);
            }
        }
        if !removed.is_empty() {
            self.update.remove(&self.iceberg.metadata, &live, removed)?;
        }
        self.update.operation = match only_adds {
            true => Operation::Append,
            false if self.update.added.iter().any(|it| it.content == Content::Data) => Operation::Overwrite,
            false => Operation::Delete,
        };
        self.changes(statement)
    }

    fn changes(self, statement: &Statement) -> Result<Vec<Change>> {
        let is_change = !self.update.added.is_empty() || !self.update.removed.is_empty();
        if !is_change && !self.iceberg.is_new() && self.iceberg.replaced.is_none() {
            return Ok(Vec::new());
        }
        let mut commit = Commit::begin(statement, &self.iceberg)?;
        if is_change {
            commit.add_snapshot(&self.iceberg, self.update)?;
        }
        Ok([commit.finish()?, self.moves].concat())
    }

    /// The paths of the data files that an overwrite removes.
    fn replaced_files<'a>(
        &self,
        live: &'a [Entry],
        spec: &Spec,
        replaced: &Replaced,
        staged: &[Staged],
    ) -> Result<Vec<&'a str>> {
        let written: HashSet<_> = staged.iter().flat_map(|it| &it.described).map(|file| &file.partition).collect();
        let specs = self.iceberg.metadata.specs()?;
        let is_replaced = |file: &ContentFile| match replaced {
            Replaced::Nothing => Some(false),
            Replaced::WrittenPartitions if !spec.is_partitioned() => Some(true),
            Replaced::WrittenPartitions => (file.spec_id == spec.id).then(|| written.contains(&file.partition)),
            Replaced::Matching(values) => values.iter().try_fold(true, |all, (column, value)| {
                Some(all && file.partition[specs[&file.spec_id].identity_of(column)?] == *value)
            }),
        };
        let mut paths = Vec::new();
        for Entry { file, .. } in live.iter().filter(|entry| entry.file.content == Content::Data) {
            let Some(is_replaced) = is_replaced(file) else {
                return Err(Error::semantic(format!(
                    "{0} has files of an earlier partition spec, so its partitions cannot be overwritten: run ALTER TABLE \
                     {0} COMPACT 'major' first",
                    self.iceberg.table.name
                )));
            };
            paths.extend(is_replaced.then_some(&file.path[..]));
        }
        Ok(paths)
    }

    fn add_rows(&mut self, writing: &Writing, staged: Vec<Staged>) -> Result<()> {
        for Staged { folder, described, .. } in staged {
            let files = described.into_iter().map(|file| content_file(writing, file, writing.spec.id));
            self.publish(folder, files.collect(), &writing.spec)?;
        }
        Ok(())
    }

    /// The files are all of one partition, and have only their names for paths.
    fn publish(&mut self, staged: Location, files: Vec<ContentFile>, spec: &Spec) -> Result<()> {
        let Some(first) = files.first() else { return Ok(()) };
        let inside = format!("{DATA_FOLDER}/{}", spec.partition_name(&first.partition));
        let folder = self.iceberg.files.path_of(inside.trim_end_matches('/'));
        self.moves.push(Change::AddFiles { staged, folder: self.iceberg.files.locate(&folder)? });
        self.update.added.extend(files.into_iter().map(|mut file| {
            file.path = format!("{folder}/{}", file.path);
            file
        }));
        Ok(())
    }

    /// Returns the paths of the data files that go: those with no row left, and those that have been written again.
    fn add_deletes<'a>(
        &mut self,
        statement: &Statement,
        live: &'a [Entry],
        writing: &Writing,
        staged: Vec<Staged>,
    ) -> Result<HashSet<&'a str>> {
        let data_files: HashMap<_, _> = live.iter().map(|entry| (entry.file.path.as_bytes(), &entry.file)).collect();
        let (specs, mut gone, mut copied, mut applied) =
            (self.iceberg.metadata.specs()?, HashSet::new(), HashSet::new(), Vec::new());
        let path_of = |staged: &Staged| staged.described.first()?.partition.first()?.clone();
        for (path, folders) in staged.into_iter().filter_map(|it| Some((path_of(&it)?, it))).into_group_map() {
            let data_file = *data_files.get(&path[..]).ok_or_else(|| Error::conflict(&self.iceberg.table.name))?;
            if folders.iter().flat_map(|it| &it.described).map(|file| file.rows).sum::<u64>() == data_file.rows {
                gone.insert(&data_file.path[..]);
                continue;
            }
            for Staged { folder, described, .. } in folders {
                let files = described.into_iter().map(|file| {
                    let mut file = content_file(writing, file, data_file.spec_id);
                    (file.partition, file.data_file) = (data_file.partition.clone(), Some(data_file.path.clone()));
                    file
                });
                if self.copies_on_write {
                    copied.insert(&data_file.path[..]);
                    applied.extend(files.map(|mut file| {
                        file.path = folder.join(&file.path).uri();
                        Entry::uncommitted(file)
                    }));
                } else {
                    self.publish(folder, files.collect(), &specs[&data_file.spec_id])?;
                }
            }
        }
        if !copied.is_empty() {
            self.rewrite(statement, [live, &applied].concat(), &copied)?;
        }
        Ok(&gone | &copied)
    }

    /// Adds the rows that the deletes among `entries` leave in the `chosen` data files.
    fn rewrite(&mut self, statement: &Statement, mut entries: Vec<Entry>, chosen: &HashSet<&str>) -> Result<()> {
        entries.retain(|Entry { file, .. }| file.content != Content::Data || chosen.contains(&file.path[..]));
        let (sink, iceberg) = (self.sink(statement, Content::Data, None)?, &self.iceberg);
        let (schema, formats) = (iceberg.metadata.schema()?, iceberg.formats(statement)?);
        let Plan { fields, files } = Plan::new(&iceberg.metadata, schema, &formats, entries)?;
        let notices = statement.activity.notices.clone();
        let scan = Scan { projection: (0..schema.fields.len()).collect(), notices, ..Scan::default() };
        let batches = files.into_iter().map(|file| {
            let (format, (listed, file)) =
                (formats.for_reading(file.container, &fields), iceberg.files.for_scan(file)?);
            file.read(&format, 0..listed.size, &scan, &statement.activity)
        });
        let staged = sink.stage(batches.flatten_ok().map(|batch| Ok(batch??)), &statement.activity)?;
        sink.iceberg.map_or(Ok(()), |writing| self.add_rows(&writing, staged))
    }
}

fn content_file(writing: &Writing, described: Described, spec_id: i32) -> ContentFile {
    let mut file = ContentFile::new(writing.content, described.name, writing.container, spec_id);
    (file.partition, file.rows, file.size, file.metrics) =
        (described.partition, described.rows, described.size, described.metrics);
    file
}
