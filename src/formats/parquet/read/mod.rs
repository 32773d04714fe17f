//! Reads the rows of one split.

mod cells;
mod group;
mod layout;
mod leaf;
mod losses;
mod nested;
mod pages;
mod plain;
mod profile;
mod prune;
mod transcode;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, new_empty_array};
use combdb_types::Column;
use combdb_types::arrays::{arrow_schema, arrow_type};
use parquet::file::metadata::RowGroupMetaData;

use self::group::{GroupReader, Needed};
use self::layout::{Layout, names_and_ids};
use self::losses::Reader;
use self::plain::Origin;
pub use self::profile::profile;
use self::prune::{Pruner, Tested};
use super::footer::{Clocks, Footer};
use crate::io::source::PLANNED_TOGETHER;
use crate::scan::evolve::{Evolution, Matching, Rules, match_fields};
use crate::scan::misfits::Reporter;
use crate::scan::skip::{Sieve, array_of_literals};
use crate::{Batches, ByteSource, FieldIds, FileFormat, Misfits, Notices, Predicate, Result, Scan};

/// Splits share a large row group in multiples of this many rows, so that one group can keep all cores busy. A
/// group of DuckDB's is smaller and stays whole: its columns are one page each, which every sharer would decompress.
const GRAIN: u64 = 1 << 17;
const MAX_BATCH_BYTES: u64 = 64 << 20;
const MAX_BATCH_VALUES: u64 = 1 << 20;

pub fn file_columns(source: &dyn ByteSource) -> Result<Vec<Column>> {
    let footer = Footer::read(source)?;
    let schema = footer.metadata.file_metadata().schema_descr();
    let origin = Arc::new(Origin {
        clocks: Clocks::PLAIN,
        reader: Reader::Ours,
        file: source.name().into(),
        notices: Notices::default(),
    });
    let fields = schema.root_schema().get_fields().iter().enumerate();
    let columns =
        fields.map(|(number, field)| match Layout::new(schema, number, None, None, Matching::Name, &origin) {
            Ok(layout) => Ok(Column::new(field.name().to_lowercase(), layout.root.ty)),
            Err(error) => Err(error.in_column(field.name()).at(source.name(), footer.offset)),
        });
    columns.collect()
}

pub fn read(format: &FileFormat, source: Arc<dyn ByteSource>, range: Range<u64>, scan: &Scan) -> Result<Batches> {
    if range.start >= range.end.min(source.size()) {
        return Ok(Box::new(std::iter::empty()));
    }
    let footer = Footer::shared(&*source)?;
    let (name, offset) = (source.name().to_owned(), footer.offset);
    let mut split = Split::new(format, source, footer, range, scan).map_err(|error| error.at(&name, offset))?;
    if scan.wants_only_bounds
        && let Some(rows) = split.rows_of_bounds(&scan.projection)
    {
        return Ok(Box::new(std::iter::once(Ok(rows))));
    }
    let batches = std::iter::from_fn(move || {
        let batch = split.next_batch();
        if batch.is_err() {
            split.groups.clear();
            split.opened.clear();
        }
        batch.transpose()
    });
    Ok(Box::new(batches))
}

struct Split {
    source: Arc<dyn ByteSource>,
    footer: Arc<Footer>,
    sieve: Sieve,
    evolution: Evolution,
    needed: BTreeMap<usize, Arc<Needed>>,
    predicate: Option<(Predicate, Tested)>,
    /// The row groups to come, each with its rows that belong to this split.
    groups: VecDeque<(usize, Range<usize>)>,
    /// The current one first.
    opened: VecDeque<OpenGroup>,
}

struct OpenGroup {
    reader: GroupReader,
    rows: VecDeque<Range<usize>>,
    batch_rows: usize,
}

impl Split {
    fn new(
        format: &FileFormat,
        source: Arc<dyn ByteSource>,
        footer: Arc<Footer>,
        range: Range<u64>,
        scan: &Scan,
    ) -> Result<Self> {
        let known_ids = format.field_ids.as_deref();
        let matching = match known_ids {
            Some(ids) => ids.check_file(footer.has_field_ids()).map(|()| Matching::Id)?,
            None if format.flag("parquet.column.index.access", false)? => Matching::Position,
            None => Matching::Name,
        };
        let evolution = Evolution::of(format, matching);
        let (clocks, file) = (footer.clocks(format)?, source.name().into());
        let origin = Arc::new(Origin { clocks, reader: Reader::of(format)?, file, notices: scan.notices.clone() });
        let schema = footer.metadata.file_metadata().schema_descr();
        let (names, ids) = names_and_ids(schema.root_schema().get_fields(), known_ids.map(|ids| &ids.columns[..]));
        let sources = match_fields(names, &format.columns, matching);

        let sieve = Sieve::new(scan, &format.columns);
        let mut needed = BTreeMap::new();
        for number in sieve.needed_columns() {
            let column = format.columns[number].clone();
            let find = |source: usize| {
                let layout = Layout::new(schema, source, Some(&column.ty), ids[source], matching, &origin)?;
                let nothing = new_empty_array(&arrow_type(&layout.root.ty));
                evolution.read_by(Rules::Parquet, &nothing, &layout.root.ty, &column.ty, &mut Misfits::default())?;
                Ok(layout)
            };
            let layout: Result<_> = sources[number].map(find).transpose();
            let layout = layout.map_err(|error| error.in_column(&column.name))?;
            let reporter =
                Reporter { notices: scan.notices.clone(), column: column.name[..].into(), file: origin.file.clone() };
            let is_position = known_ids.and_then(FieldIds::position_column) == Some(number);
            needed.insert(number, Arc::new(Needed { column, layout, is_position, reporter }));
        }
        let predicate = scan.predicate.clone().map(|predicate| {
            let tested = tested_leaves(&predicate, &needed);
            (predicate, tested)
        });

        // Finding a row of a repeated column means decoding all before it.
        let layouts = scan.projection.iter().filter_map(|column| needed[column].layout.as_ref());
        let is_seekable = layouts.flat_map(|layout| &layout.leaves).all(|leaf| leaf.column.max_rep_level() == 0);
        // Each sharer of a remote group would fetch all of it.
        let groups = share_rows(&footer, range, source.size(), is_seekable && !source.is_remote());
        Ok(Self { source, footer, sieve, evolution, needed, predicate, groups, opened: VecDeque::new() })
    }

    /// Two rows: each column's least value, and its greatest. `None` unless the footer has all of them exactly.
    fn rows_of_bounds(&self, projection: &[usize]) -> Option<RecordBatch> {
        let (source, footer, tested) = (&*self.source, &self.footer, &Tested::new());
        let bounds = |number| {
            let Needed { column, layout, .. } = &*self.needed[number];
            let leaf = layout.as_ref()?.summarized_leaf(&column.ty)?;
            let groups = self.footer.metadata.row_groups().iter();
            let bounds = groups.map(|group| Pruner { source, footer, group, tested }.exact_bounds(leaf));
            let bounds = bounds.collect::<Option<Vec<_>>>()?.concat();
            let least = bounds.iter().reduce(|least, bound| if bound < least { bound } else { least })?;
            let greatest = bounds.iter().reduce(|greatest, bound| if bound > greatest { bound } else { greatest })?;
            array_of_literals(&[least.clone(), greatest.clone()], &column.ty)
        };
        let schema = arrow_schema(projection.iter().map(|number| &self.needed[number].column));
        RecordBatch::try_new(schema, projection.iter().map(bounds).collect::<Option<_>>()?).ok()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            while let Some(OpenGroup { reader, rows, batch_rows }) = self.opened.front_mut()
                && let Some(run) = rows.pop_front()
            {
                let end = run.end.min(run.start + *batch_rows);
                if end < run.end {
                    rows.push_front(end..run.end);
                }
                reader.batch = run.start..end;
                if let Some(batch) = self.sieve.sift(end - run.start, reader)? {
                    return Ok(Some(batch));
                }
            }
            self.opened.pop_front();
            if self.opened.is_empty() {
                let count = self.groups.len().min(if self.source.is_remote() { PLANNED_TOGETHER } else { 1 });
                if count == 0 {
                    return Ok(None);
                }
                for (group, rows) in Vec::from_iter(self.groups.drain(..count)) {
                    let opened = self.open(group, rows);
                    self.opened.push_back(opened.map_err(|error| error.at(self.source.name(), self.footer.offset))?);
                }
            }
        }
    }

    fn open(&self, number: usize, rows: Range<usize>) -> Result<OpenGroup> {
        let (earlier, group) = (&self.footer.metadata.row_groups()[..number], self.footer.metadata.row_group(number));
        let rows = match &self.predicate {
            Some((predicate, tested)) => {
                Pruner { source: &*self.source, footer: &self.footer, group, tested }.candidates(predicate, rows)?
            }
            None => vec![rows],
        };
        let rows_to_read = rows.iter().map(Range::len).sum();
        let mut reader =
            GroupReader::new(&self.source, group, &self.needed, self.footer.creator, self.evolution, rows_to_read)?;
        reader.first_row = earlier.iter().map(RowGroupMetaData::num_rows).sum();

        let leaves = self.needed.values().flat_map(|needed| &needed.layout).flat_map(|layout| &layout.leaves);
        if rows_to_read > 0 && self.source.is_remote() {
            self.source.will_read(&Vec::from_iter(leaves.clone().map(|leaf| pages::reach(group.column(leaf.number)))));
        }
        let (bytes, values) = leaves.map(|leaf| group.column(leaf.number)).fold((1u64, 1), |(bytes, values), chunk| {
            (bytes.saturating_add(chunk.uncompressed_size() as u64), (chunk.num_values() as u64).max(values))
        });
        let rows_within = |limit: u64, total: u64| (limit.saturating_mul(group.num_rows() as u64) / total) as usize;
        let batch_rows = rows_within(MAX_BATCH_BYTES, bytes).min(rows_within(MAX_BATCH_VALUES, values));
        Ok(OpenGroup { reader, rows: rows.into(), batch_rows: batch_rows.clamp(1, Scan::BATCH_ROWS) })
    }
}

fn tested_leaves(predicate: &Predicate, needed: &BTreeMap<usize, Arc<Needed>>) -> Tested {
    let tested = |number| {
        let Needed { column, layout, .. } = &**needed.get(&number)?;
        let Some(layout) = layout else { return Some((number, None)) };
        let leaf = layout.summarized_leaf(&column.ty)?;
        Some((number, Some(leaf.clone())))
    };
    predicate.columns().into_keys().filter_map(tested).collect()
}

/// A split takes the same share of the file's rows as of its bytes.
fn share_rows(footer: &Footer, range: Range<u64>, size: u64, is_seekable: bool) -> VecDeque<(usize, Range<usize>)> {
    let row_at = |offset: u64| (u128::from(footer.rows) * u128::from(offset.min(size)) / u128::from(size)) as u64;
    let mut groups = VecDeque::new();
    let mut first_row = 0;
    for (number, group) in footer.metadata.row_groups().iter().enumerate() {
        let rows = group.num_rows() as u64;
        let cut = |offset| match row_at(offset).saturating_sub(first_row) {
            row if row >= rows => rows as usize,
            row if is_seekable => (row - row % GRAIN) as usize,
            _ => 0,
        };
        groups.extend(Some((number, cut(range.start)..cut(range.end))).filter(|(_, rows)| !rows.is_empty()));
        first_row += rows;
    }
    groups
}
