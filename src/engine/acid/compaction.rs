//! Replaces a partition's many folders with few. Rows keep their ids.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, Int64Array, RecordBatch};
use combdb_formats::acid::RowId;
use combdb_formats::{ByteSource, FileFormat, Scan};
use combdb_metastore::{Change, DataFile, Partition, Properties, Table, is_hidden, unix_time};
use combdb_types::arrays::arrow_schema;
use itertools::Itertools;

use super::layout::{Layer, State, Version};
use super::{Events, Kind, VersionedFile, deletes, originals, row_id_column, row_ids};
use crate::context::Context;
use crate::scan::{CountedFile, manifests};
use crate::statistics::Statistics;
use crate::write::{Layout, Sink, Staged, Versioned, merge_files};
use crate::{Result, partitions};

/// The property of a table or partition that SHOW COMPACTIONS shows: the scope and the time.
pub(crate) const LAST_COMPACTION: &str = "combdb.written.compaction";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// The deltas become one delta and one delete delta.
    Minor,
    /// Everything becomes one base.
    Major,
}

/// The caller holds the table's write lock. `overrides` are properties for the new files alone.
pub(crate) fn compact(
    context: &Context,
    table: Table,
    parts: Vec<(Partition, Scope)>,
    overrides: &Properties,
) -> Result<()> {
    let (mut changes, mut compacted) = (Vec::new(), Vec::new());
    for (mut part, scope) in parts {
        let storage = if Kind::of(&table) == Some(Kind::Full) { &table.storage } else { &part.storage };
        manifests::check_takes_rows(&table, storage)?;
        let mut format = context.file_format(&table, storage)?;
        format.properties.extend(overrides.clone());
        let compaction = Compaction { context, table: &table, location: &part.location, format };
        let before = Statistics::of_folder(context.files(), &part.location, &part.properties)?;
        let Some(after) = compaction.run(scope, before, &mut changes)? else { continue };
        if before.is_bucketed(&table, &part.properties) {
            after.record_as_bucketed(&table, &mut part.properties);
        }
        after.record(&mut part.properties);
        part.properties.insert(LAST_COMPACTION.to_owned(), format!("{scope:?} {}", unix_time()).to_uppercase());
        compacted.push(part);
    }
    changes.extend((!compacted.is_empty()).then(|| partitions::save(table, compacted)));
    context.commit(changes)
}

struct Compaction<'a> {
    context: &'a Context<'a>,
    table: &'a Table,
    location: &'a Path,
    format: FileFormat,
}

impl Compaction<'_> {
    /// `None` if the folders are already as few as the scope can make them.
    fn run(&self, scope: Scope, before: Statistics, changes: &mut Vec<Change>) -> Result<Option<Statistics>> {
        let State { mut layers, highest_write_id: last } = State::of(self.context.files(), self.location)?;
        let mut statistics = Statistics::EMPTY;
        let staged = if scope == Scope::Major {
            if layers.iter().all(|layer| matches!(layer.version, Some(Version::Base(_)))) {
                return Ok(None);
            }
            let old = self
                .context
                .files()
                .entries(self.location)?
                .into_iter()
                .map(|(name, _)| name)
                .filter(|name| !is_hidden(name));
            // Files from before the table was transactional may be the user's own, so they go to the trash, as do the
            // folders that were not read.
            for path in old.map(|name| self.location.join(name)) {
                changes.push(Change::Remove { purge: layers.iter().any(|layer| layer.path == path), path });
            }
            self.stage_rows(&layers, Version::Base(last))?
        } else {
            let kept: Vec<_> = layers.extract_if(.., |layer| !layer.is_delta()).flat_map(|layer| layer.files).collect();
            statistics = Statistics::of_files(&kept, &Default::default());
            let first = layers.iter().filter_map(|layer| layer.version).map(|it| it.write_ids().0).min().unwrap_or(0);
            let (deleting, inserting): (Vec<_>, Vec<_>) = layers.into_iter().partition(Layer::holds_deletes);
            if deleting.len() < 2 && inserting.len() < 2 {
                return Ok(None);
            }
            let old = deleting.iter().chain(&inserting);
            changes.extend(old.map(|layer| Change::Remove { path: layer.path.clone(), purge: true }));
            let merged = |deletes| Version::Delta { deletes, first, last, statement: None };
            let mut staged = self.stage_deletes(&deleting, &inserting, merged(true))?;
            staged.extend(self.stage_rows(&inserting, merged(false))?);
            staged
        };
        for Staged { folder, statistics: added, .. } in staged {
            statistics = statistics.plus(added);
            changes.push(Change::AddFiles { staged: folder, folder: self.location.to_owned() });
        }
        let counted = statistics.rows.filter(|_| scope == Scope::Major);
        Ok(Some(Statistics { rows: counted.or(before.rows), ..statistics }))
    }

    fn sink(&self, version: Version, events: Events) -> Result<Sink> {
        let layout = Layout::new(self.context, self.format.clone(), self.location)?;
        let events = (Kind::of(self.table) == Some(Kind::Full)).then_some(events);
        Ok(Sink {
            versioned: Some(Versioned { folder: version.to_string(), events }),
            ..Sink::new(self.context, layout)
        })
    }

    fn stage_rows(&self, layers: &[Layer], version: Version) -> Result<Vec<Staged>> {
        let (activity, sink) = (&self.context.activity, self.sink(version, Events::Carried)?);
        if Kind::of(self.table) == Some(Kind::InsertOnly) {
            let files: Vec<_> = layers.iter().flat_map(|layer| layer.files.iter().cloned()).collect();
            return Ok(vec![merge_files(self.context, &sink, &files, self.table.storage.buckets.as_ref())?]);
        }
        let count = self.format.columns.len();
        let schema = arrow_schema(self.format.columns.iter().chain([&row_id_column()]));
        let open = |(file, versioned): (DataFile, VersionedFile)| {
            let source = Arc::new(CountedFile::open(&file, activity)?);
            let (range, scan) = (0..source.size(), Scan { projection: (0..count + 3).collect(), ..Scan::default() });
            versioned.read(&self.format, source, range, scan, activity)
        };
        let batches = VersionedFile::all(layers, activity)?.into_iter().map(open).flatten_ok().map(|batch| {
            let mut columns = batch??.columns().to_vec();
            let id = row_ids(&columns.split_off(count))?;
            Ok(RecordBatch::try_new(schema.clone(), [columns, vec![id]].concat())?)
        });
        sink.stage(batches, activity)
    }

    fn stage_deletes(&self, deleting: &[Layer], inserting: &[Layer], version: Version) -> Result<Vec<Staged>> {
        if deleting.is_empty() {
            return Ok(Vec::new());
        }
        let ids = deletes::deleted_ids(deleting, inserting, &self.format, &self.context.activity)?;
        let batch = |ids: &[RowId]| {
            let parts: [ArrayRef; 3] = [
                Arc::new(Int64Array::from_iter_values(ids.iter().map(|id| id.write_id))),
                Arc::new(Int32Array::from_iter_values(ids.iter().map(|id| id.bucket))),
                Arc::new(Int64Array::from_iter_values(ids.iter().map(|id| id.row_id))),
            ];
            Ok(RecordBatch::try_new(arrow_schema([&row_id_column()]), vec![row_ids(&parts)?])?)
        };
        let sink = self.sink(version, Events::Delete { write_id: version.write_ids().1 as i64 })?;
        let staged = sink.stage(ids.chunks(Scan::BATCH_ROWS).map(batch), &self.context.activity)?;
        let files = self.context.files();
        for Staged { folder, .. } in &staged {
            originals::record(files, &originals::recorded(files, deleting)?, folder)?;
        }
        Ok(staged)
    }
}
