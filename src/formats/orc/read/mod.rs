//! Reads ORC files.
//!
//! The life of a scan:
//! 1. `file` reads the tail, and the table's columns are matched to the file's.
//! 2. Each row group belongs to the byte range that holds its share of its stripe.
//! 3. `pruning` drops the file, stripes and row groups that statistics and bloom filters rule out.
//! 4. The rest is cut into batches. A [`Sieve`] asks for the filters' columns, and for the others only if rows pass.
//! 5. A `cursor` brings a column to the batch, and `column` decodes the rows that are wanted.

mod batch;
mod bounds;
mod column;
mod cursor;
mod decimals;
mod decoders;
mod file;
mod inspect;
mod pruning;
mod selection;
mod statistics;
mod stream;
mod strings;
mod stripe;
mod timestamps;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use combdb_types::{Column, HiveType};
use orc_rust::proto::StripeInformation;

use self::batch::{Batch, StripeScan, Table};
pub use self::bounds::profile;
use self::cursor::RowGroups;
pub use self::file::File;
pub use self::inspect::{file_columns, summarize};
use self::pruning::Pruner;
use self::stripe::{Stripe, footer_range};
use super::acid;
use super::options::ReadOptions;
use super::schema::FileColumn;
use crate::io::source::PLANNED_TOGETHER;
use crate::scan::evolve::{Evolution, Matching, follow_renames, match_fields};
use crate::scan::skip::Sieve;
use crate::{Batches, ByteSource, Error, FileFormat, Properties, Result, Scan};

/// Batches of wide rows are cut down to about this many bytes.
const BATCH_BYTES: u64 = 16 << 20;

pub fn read(format: &FileFormat, source: Arc<dyn ByteSource>, range: Range<u64>, scan: &Scan) -> Result<Batches> {
    let Some(file) = File::open(source)? else { return Ok(Box::new(std::iter::empty())) };
    let (file, mut projection) = (file.seen_as(format)?, Projection::new(format)?);
    projection.match_fields(&file.root, projection.options.matching(0), &format.properties);
    if let Some(column) = format.field_ids.as_ref().and_then(|ids| ids.position_column()) {
        projection.origins[column] = Origin::Counted(0);
    }
    if acid::row_field(&file.root).is_some()
        && projection.origins.iter().any(|origin| matches!(origin, Origin::Missing))
    {
        let cause = "the file belongs to a transactional table, and this table is not one";
        return Err(Error::invalid(cause).at(file.name(), 0));
    }
    Ok(projection.read(file, range, scan))
}

/// Where a column's values come from.
pub enum Origin {
    /// With the id of the struct that it is a field of, if that may be NULL.
    Stored {
        column: FileColumn,
        parent: Option<usize>,
    },
    Missing,
    Constant(i64),
    /// The row's number in the file, counted from this.
    Counted(i64),
}

/// A table's columns, and how to get each from one file.
pub struct Projection {
    pub columns: Vec<Column>,
    pub origins: Vec<Origin>,
    pub options: ReadOptions,
    evolution: Evolution,
}

impl Projection {
    pub fn new(format: &FileFormat) -> Result<Self> {
        let evolution = Evolution::of(format, Matching::Name);
        let options = ReadOptions::parse(format)?;
        Ok(Self { columns: format.columns.clone(), origins: Vec::new(), options, evolution })
    }

    /// Finds the table's columns among the fields of `row`.
    pub fn match_fields(&mut self, row: &FileColumn, matching: Matching, properties: &Properties) {
        let (names, fields): (Vec<_>, Vec<_>) = row.fields().into_iter().unzip();
        let mut sources = match_fields(names.iter().copied(), &self.columns, matching);
        if matching == Matching::Name {
            follow_renames(&names, &self.columns, properties, &mut sources);
        }
        let parent = matches!(row.ty, HiveType::Struct(_)).then_some(row.id);
        let origin = |at: usize| Origin::Stored { column: fields[at].clone(), parent };
        self.origins = sources.into_iter().map(|source| source.map_or(Origin::Missing, origin)).collect();
    }

    /// Without its key a column has only masked values, by default NULL, which Hive shows as if they were its own.
    fn refuse_encrypted(&self, file: &File, needed: &[usize]) -> Result<()> {
        for &number in needed {
            if matches!(&self.origins[number], Origin::Stored { column, .. } if file.is_encrypted(column))
                && !self.evolution.text.exact
            {
                let cause = "it is encrypted; only a query can read its masked values, with combdb.text.exact=true";
                return Err(Error::invalid(cause).in_column(&self.columns[number].name).at(file.name(), 0));
            }
        }
        Ok(())
    }

    pub fn read(self, file: File, range: Range<u64>, scan: &Scan) -> Batches {
        let sieve = Sieve::new(scan, &self.columns);
        if let Err(error) = self.refuse_encrypted(&file, &sieve.needed_columns()) {
            return Box::new(std::iter::once(Err(error)));
        }
        if scan.wants_only_bounds
            && let Some(rows) = bounds::rows_of_bounds(&file, &self, &scan.projection)
        {
            return Box::new(std::iter::once(Ok(rows)));
        }
        let pruner = scan.predicate.as_ref().map(|predicate| Pruner::new(predicate, &file, &self));
        let is_admitted = pruner.as_ref().is_none_or(|pruner| pruner.admits_file(&file));
        let stored =
            |column: usize| if let Origin::Stored { column, .. } = &self.origins[column] { Some(column) } else { None };
        let needed: Vec<_> = sieve.needed_columns().into_iter().filter_map(stored).collect();
        let ids = needed.iter().flat_map(|column| column.ids()).collect();
        Box::new(Reader {
            stripes: 0..if is_admitted { file.footer.stripes.len() } else { 0 },
            next_row: 0,
            ids,
            batch_rows: batch_rows(&file, &needed),
            table: Table { file, projection: self, notices: scan.notices.clone() },
            range,
            pruner,
            sieve,
            opened: VecDeque::new(),
        })
    }
}

/// Sizes batches by the average row, as the file's statistics give it.
fn batch_rows(file: &File, columns: &[&FileColumn]) -> usize {
    let bytes = |id: usize| {
        let statistics = file.statistics(id)?;
        let strings = statistics.string_statistics.as_ref().and_then(|strings| strings.sum);
        let payload = strings.or(statistics.binary_statistics.as_ref().and_then(|binaries| binaries.sum)).unwrap_or(0);
        Some(statistics.number_of_values().saturating_mul(16).saturating_add(payload.unsigned_abs()))
    };
    let total = columns.iter().flat_map(|column| column.ids()).filter_map(bytes).fold(0, u64::saturating_add);
    let row_bytes = total / file.rows().max(1);
    (BATCH_BYTES / row_bytes.max(1)).clamp(1, Scan::BATCH_ROWS as u64) as usize
}

struct Reader {
    table: Table,
    range: Range<u64>,
    pruner: Option<Pruner>,
    sieve: Sieve,
    /// The file's columns that are read. With none, the footer tells all that is needed.
    ids: Vec<usize>,
    batch_rows: usize,
    /// Those not yet opened, and the number of their first row.
    stripes: Range<usize>,
    next_row: u64,
    /// The current one first.
    opened: VecDeque<StripeScan>,
}

/// A stripe that statistics do not rule out, and this split's row groups in it.
struct Share {
    number: usize,
    first_row: u64,
    groups: RowGroups,
    owned: Range<usize>,
}

impl Iterator for Reader {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.next_batch().transpose();
        if let Some(Err(_)) = batch {
            (self.stripes, self.opened) = (0..0, VecDeque::new());
        }
        batch
    }
}

impl Reader {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let Some((scan, rows)) = self.opened.front_mut().and_then(|scan| scan.next_rows().map(|rows| (scan, rows)))
            else {
                self.opened.pop_front();
                if self.opened.is_empty() {
                    if self.stripes.is_empty() {
                        return Ok(None);
                    }
                    self.open_stripes()?;
                }
                continue;
            };
            if let Some(batch) = self.sieve.sift(rows.len(), &mut Batch { table: &self.table, scan, rows })? {
                return Ok(Some(batch));
            }
        }
    }

    fn share(&mut self, number: usize) -> Result<Option<Share>> {
        let file = &self.table.file;
        let information = &file.footer.stripes[number];
        let rows = information.number_of_rows() as usize;
        let first_row = self.next_row;
        self.next_row += rows as u64;
        let stride = match file.footer.row_index_stride() {
            0 => rows.max(1),
            stride => stride as usize,
        };
        let groups = RowGroups { stride, count: rows.div_ceil(stride), batch_rows: self.batch_rows };
        let owned = owned_groups(information, groups.count, &self.range);
        if owned.is_empty() || !self.pruner.as_mut().map_or(Ok(true), |pruner| pruner.admits_stripe(file, number))? {
            return Ok(None);
        }
        Ok(Some(Share { number, first_row, groups, owned }))
    }

    /// Each step announces what it will read of all the stripes, so that a remote file takes three round trips.
    fn open_stripes(&mut self) -> Result<()> {
        let (mut shares, most) = (Vec::new(), if self.table.file.storage.is_remote() { PLANNED_TOGETHER } else { 1 });
        while shares.len() < most
            && let Some(number) = self.stripes.next()
        {
            shares.extend(self.share(number)?);
        }
        let File { storage, footer, .. } = &self.table.file;
        let reads_streams = !self.ids.is_empty();
        if reads_streams {
            storage.will_read(shares.iter().map(|share| footer_range(&footer.stripes[share.number])));
        }
        let open =
            |share: &Share| reads_streams.then(|| Stripe::open(storage, &footer.stripes[share.number])).transpose();
        let stripes: Vec<_> = shares.iter().map(open).collect::<Result<_>>()?;
        if let Some(pruner) = &self.pruner {
            storage.will_read(stripes.iter().flatten().flat_map(|stripe| stripe.index_ranges(pruner.judged_columns())));
        }
        for (Share { number, first_row, groups, owned }, stripe) in shares.into_iter().zip(stripes) {
            let information = &footer.stripes[number];
            let rows = information.number_of_rows() as usize;
            let rows_of = |run: Range<usize>| run.start * groups.stride..rows.min(run.end * groups.stride);
            let runs: VecDeque<_> = match (&self.pruner, &stripe) {
                // Each entry of a real index takes some bytes, even compressed.
                (Some(pruner), Some(stripe)) if groups.count as u64 / 1024 < information.index_length() => {
                    let admitted = pruner.admitted_groups(stripe, groups, owned)?;
                    admitted.chunk_by(|a, b| a + 1 == *b).map(|run| rows_of(run[0]..run[0] + run.len())).collect()
                }
                _ => [rows_of(owned)].into(),
            };
            if let (Some(stripe), Some(first), Some(last)) = (&stripe, runs.front(), runs.back()) {
                storage.will_read(self.ids.iter().flat_map(|id| stripe.data_ranges(*id, first.start..last.end)));
            }
            self.opened.push_back(StripeScan::new(information.offset(), first_row, stripe, groups, runs));
        }
        Ok(())
    }
}

/// The stripe's bytes are shared out evenly among its row groups, and a range owns those whose share starts in it.
fn owned_groups(stripe: &StripeInformation, groups: usize, range: &Range<u64>) -> Range<usize> {
    let length = (stripe.index_length() + stripe.data_length() + stripe.footer_length()).max(1);
    let groups_before = |offset: u64| {
        let within = offset.saturating_sub(stripe.offset()).min(length);
        (u128::from(within) * groups as u128).div_ceil(length.into()) as usize
    };
    groups_before(range.start)..groups_before(range.end)
}
