//! Replaces a partition's many folders with few. Rows keep their ids.

use std::sync::Arc;

use arrow::array::RecordBatch;
use combdb_formats::acid::RowId;
use combdb_formats::{ByteSource, FileFormat, Scan};
use combdb_fs::{DataFile, Location, is_hidden};
use combdb_metastore::{Change, Partition, Properties, Table, unix_time};
use combdb_types::arrays::arrow_schema;
use itertools::Itertools;

use super::{Sink, Staged, Staging, merge_files, rewriting_format};
use crate::base::{CountedFile, Statement};
use crate::table::acid::{
    Events, ID_PARTS, Layer, State, Version, VersionedFile, deleted_ids, originals, parts_of, row_id_column, row_ids,
};
use crate::table::{Layout, Statistics, file_format, manifests, partitions, removal};
use crate::{Result, table};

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
    statement: &Statement,
    table: Table,
    parts: Vec<(Partition, Scope)>,
    overrides: &Properties,
) -> Result<()> {
    let (layout, mut changes, mut compacted) = (Layout::of(&table), Vec::new(), Vec::new());
    for (mut part, scope) in parts {
        let storage = if layout == Layout::Acid { &table.storage } else { &part.storage };
        manifests::check_takes_rows(&table, storage)?;
        let mut format = file_format(statement, &table, storage)?;
        format.properties.extend(overrides.clone());
        let format = rewriting_format(format);
        let compaction = Compaction { statement, table: &table, layout, location: &part.location, format };
        let before = Statistics::of_folder(statement.files(), &part.location, &part.properties)?;
        let Some(after) = compaction.run(scope, before, &mut changes)? else { continue };
        if before.is_bucketed(&table, &part.properties) {
            after.record_as_bucketed(&table, &mut part.properties);
        }
        after.record(&mut part.properties);
        part.properties.insert(LAST_COMPACTION.to_owned(), format!("{scope:?} {}", unix_time()).to_uppercase());
        compacted.push(part);
    }
    changes.extend((!compacted.is_empty()).then(|| partitions::save(table, compacted)));
    table::commit(statement, changes)
}

struct Compaction<'a> {
    statement: &'a Statement,
    table: &'a Table,
    layout: Layout,
    location: &'a Location,
    format: FileFormat,
}

impl Compaction<'_> {
    /// `None` if the folders are already as few as the scope can make them.
    fn run(&self, scope: Scope, before: Statistics, changes: &mut Vec<Change>) -> Result<Option<Statistics>> {
        let State { mut layers, highest_write_id: last } = State::of(self.statement.files(), self.location)?;
        let mut statistics = Statistics::EMPTY;
        let staged = if scope == Scope::Major {
            if layers.iter().all(|layer| matches!(layer.version, Some(Version::Base(_)))) {
                return Ok(None);
            }
            for (name, _) in self.statement.files().entries(self.location)?.iter().filter(|(name, _)| !is_hidden(name))
            {
                let path = self.location.join(name);
                let was_read = layers.iter().any(|layer| layer.path == path);
                changes.push(removal::compacted(path, was_read));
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
            changes.extend(old.map(|layer| removal::compacted(layer.path.clone(), true)));
            let merged = |deletes| Version::Delta { deletes, first, last, statement: None };
            let mut staged = self.stage_deletes(&deleting, &inserting, merged(true))?;
            staged.extend(self.stage_rows(&inserting, merged(false))?);
            staged
        };
        for Staged { folder, statistics: added, .. } in staged {
            statistics = statistics.plus(added);
            changes.push(Change::AddFiles { staged: folder, folder: self.location.to_owned() });
        }
        let counted = if scope == Scope::Major { statistics.rows } else { None };
        Ok(Some(Statistics { rows: counted.or(before.rows), ..statistics }))
    }

    fn sink(&self, version: Version, events: Events) -> Result<Sink> {
        let staging = Staging::new(self.statement, self.format.clone(), self.location)?;
        Ok(Sink { versioned: self.layout.versioned(version, events), ..Sink::new(self.statement, staging) })
    }

    fn stage_rows(&self, layers: &[Layer], version: Version) -> Result<Vec<Staged>> {
        let (activity, sink) = (&self.statement.activity, self.sink(version, Events::Carried)?);
        if self.layout != Layout::Acid {
            let files: Vec<_> = layers.iter().flat_map(|layer| layer.files.iter().cloned()).collect();
            return Ok(vec![merge_files(self.statement, &sink, &files, self.table.storage.buckets.as_ref())?]);
        }
        let count = self.format.columns.len();
        let schema = arrow_schema(self.format.columns.iter().chain([&row_id_column()]));
        let open = |(file, versioned): (DataFile, VersionedFile)| {
            let source = Arc::new(CountedFile::open(&file, activity)?);
            let (range, scan) =
                (0..source.size(), Scan { projection: (0..count + ID_PARTS).collect(), ..Scan::default() });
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
        let ids = deleted_ids(deleting, inserting, &self.format, &self.statement.activity)?;
        let schema = arrow_schema([&row_id_column()]);
        let batch = |ids: &[RowId]| Ok(RecordBatch::try_new(schema.clone(), vec![row_ids(&parts_of(ids))?])?);
        let sink = self.sink(version, Events::Delete { write_id: version.write_ids().1 as i64 })?;
        let staged = sink.stage(ids.chunks(Scan::BATCH_ROWS).map(batch), &self.statement.activity)?;
        let files = self.statement.files();
        for Staged { folder, .. } in &staged {
            originals::record(files, &originals::recorded(files, deleting)?, folder)?;
        }
        Ok(staged)
    }
}
