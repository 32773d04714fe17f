//! The rows that a window holds.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, RecordBatch, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use combdb_kernels::{ABSENT, changes, concat, set_places, take_or_null, with_columns};
use datafusion::common::{Result, internal_datafusion_err};

use super::Window;
use crate::operators::batches::bytes_of;
use crate::operators::memory::Reservation;
use crate::operators::spill::{Page, Spiller};
use crate::operators::{Running, Work};

/// In place of a row's number, for a value that is NULL.
pub(super) const NO_ROW: u64 = u64::MAX;

/// How many spilled pages stay in memory once read. A few places of the input are read at a time.
const RECENT_PAGES: usize = 4;

/// The two ways in which rows fall into runs.
const PARTITIONS: usize = 0;
const PEERS: usize = 1;

pub(super) struct Pages {
    /// The columns in which the rows of a run are equal. Peers are also of one partition.
    keys: [Vec<usize>; 2],
    needs_peers: bool,
    /// That of the input, and then for each kind of run whether the row starts one.
    schema: SchemaRef,
    pages: VecDeque<Header>,
    /// How many of them have been handed out.
    done: usize,
    last_row: Option<RecordBatch>,
    rows: u64,
    /// All partitions before this row have ended.
    complete_up_to: u64,
    /// The runs of the last row that was handed out.
    open: [Range<u64>; 2],
    recent: VecDeque<(u64, RecordBatch)>,
    bytes: usize,
    memory: Reservation,
    spiller: Spiller,
    running: Arc<Running>,
}

struct Header {
    rows: Range<u64>,
    page: Page,
    /// In memory.
    bytes: usize,
    /// The first row that starts a run of each kind.
    first_starts: [Option<u64>; 2],
}

/// A page whose partitions have all ended.
pub(super) struct Complete {
    pub first: u64,
    pub columns: Vec<ArrayRef>,
    pub partitions: Vec<Range<u64>>,
    pub peers: Vec<Range<u64>>,
}

impl Pages {
    pub fn new(window: &Window, needs_peers: bool, work: &Work) -> Self {
        let order = window.order_by.iter().filter(|_| needs_peers).map(|key| key.column).collect();
        let starts = ["partition", "peers"].map(|name| Arc::new(Field::new(name, DataType::Boolean, true)));
        let fields: Vec<_> = work.inputs[0].schema().fields().iter().cloned().chain(starts).collect();
        Self {
            keys: [window.partition_by.clone(), order],
            needs_peers,
            schema: Arc::new(Schema::new(fields)),
            pages: VecDeque::new(),
            done: 0,
            last_row: None,
            rows: 0,
            complete_up_to: 0,
            open: [0..0, 0..0],
            recent: VecDeque::new(),
            bytes: 0,
            memory: work.memory(),
            spiller: Spiller::new(&work.running),
            running: work.running.clone(),
        }
    }

    /// The rows that differ from the row before them in any of the columns.
    fn starts(&self, batch: &RecordBatch, columns: &[usize]) -> Result<BooleanBuffer> {
        let rest = batch.num_rows() - 1;
        let (mut first, mut others) = (self.last_row.is_none(), BooleanBuffer::new_unset(rest));
        for &place in columns {
            let column = batch.column(place);
            if let Some(last_row) = &self.last_row {
                first |= changes(last_row.column(place), &column.slice(0, 1))?.value(0);
            }
            others = &others | &changes(&column.slice(0, rest), &column.slice(1, rest))?;
        }
        let mut starts = BooleanBufferBuilder::new(rest + 1);
        starts.append(first);
        starts.append_buffer(&others);
        Ok(starts.finish())
    }

    /// `None` is the end of the input.
    pub fn push(&mut self, batch: Option<RecordBatch>) -> Result<()> {
        let batch = match batch {
            Some(batch) if batch.num_rows() == 0 => return Ok(()),
            Some(batch) => batch,
            None => {
                self.complete_up_to = self.rows;
                return Ok(());
            }
        };
        let (count, partitions) = (batch.num_rows(), self.starts(&batch, &self.keys[PARTITIONS])?);
        let starts = [partitions.clone(), &partitions | &self.starts(&batch, &self.keys[PEERS])?];
        let rows = self.rows..self.rows + count as u64;
        if let Some(last) = (0..count).rfind(|row| partitions.value(*row)) {
            self.complete_up_to = rows.start + last as u64;
        }
        let first_starts = starts.each_ref().map(|starts| Some(rows.start + starts.set_indices().next()? as u64));
        let starts = starts.map(|starts| Arc::new(BooleanArray::new(starts, None)) as ArrayRef);
        let whole = with_columns(&self.schema, batch.columns().iter().cloned().chain(starts).collect(), count)?;
        (self.rows, self.last_row) = (rows.end, Some(batch.slice(count - 1, 1)));
        let (bytes, is_long) = (bytes_of(&whole), self.pages.len() > 2);
        let (page, bytes) = match is_long && !self.memory.try_hold(self.bytes + bytes) {
            true => (self.spiller.write(&whole)?, 0),
            false => (Page::Held(whole), bytes),
        };
        self.bytes += bytes;
        self.pages.push_back(Header { rows, page, bytes, first_starts });
        Ok(())
    }

    /// Hands out each page once, and drops those that no later row can reach.
    pub fn next_complete(&mut self) -> Result<Option<Complete>> {
        let next_row = self.pages.get(self.done).map_or(self.rows, |header| header.rows.start);
        let needed_from = if self.open[PARTITIONS].end > next_row { self.open[PARTITIONS].start } else { next_row };
        while let Some(header) = self.pages.pop_front_if(|header| header.rows.end <= needed_from) {
            (self.bytes, self.done) = (self.bytes - header.bytes, self.done - 1);
            self.memory.hold(self.bytes);
        }
        if self.pages.get(self.done).is_none_or(|header| header.rows.end > self.complete_up_to) {
            return Ok(None);
        }
        self.done += 1;
        let mut columns = self.page_at(next_row)?.1.columns().to_vec();
        let starts = columns.split_off(columns.len() - 2);
        let partitions = self.runs(PARTITIONS, next_row, starts[PARTITIONS].as_boolean().values());
        let peers =
            if self.needs_peers { self.runs(PEERS, next_row, starts[PEERS].as_boolean().values()) } else { Vec::new() };
        Ok(Some(Complete { first: next_row, columns, partitions, peers }))
    }

    /// The run of each row of the page that was just handed out.
    fn runs(&mut self, kind: usize, first: u64, starts: &BooleanBuffer) -> Vec<Range<u64>> {
        let (mut runs, places) = (Vec::with_capacity(starts.len()), set_places(starts));
        for (number, &place) in places.iter().enumerate() {
            runs.resize(place as usize, self.open[kind].clone());
            let in_later_page = || self.pages.range(self.done..).find_map(|header| header.first_starts[kind]);
            let end = places.get(number + 1).map(|next| first + u64::from(*next)).or_else(in_later_page);
            self.open[kind] = first + u64::from(place)..end.unwrap_or(self.rows);
        }
        runs.resize(starts.len(), self.open[kind].clone());
        runs
    }

    /// For a function that reads many pages for one row.
    pub fn check_room(&self, bytes: usize) -> Result<()> {
        self.running.activity.check_cancelled()?;
        Reservation::new(&self.running.resources, 1).insist(bytes, "the frame of a window")
    }

    /// The page that has this row, and the number of its first.
    pub fn page_at(&mut self, row: u64) -> Result<(u64, RecordBatch)> {
        let header = self.pages.get(self.pages.partition_point(|header| header.rows.end <= row));
        let header = header
            .filter(|it| it.rows.contains(&row))
            .ok_or_else(|| internal_datafusion_err!("a window lacks a row"))?;
        if let Some(found) = self.recent.iter().find(|(first, _)| *first == header.rows.start) {
            return Ok(found.clone());
        }
        let page = (header.rows.start, header.page.read()?);
        if matches!(header.page, Page::Spilled(..)) {
            self.recent.truncate(RECENT_PAGES - 1);
            self.recent.push_front(page.clone());
        }
        Ok(page)
    }

    /// The columns from the first of these rows on, up to the last or to the end of a page.
    pub fn piece(&mut self, columns: &[usize], rows: Range<u64>) -> Result<Vec<ArrayRef>> {
        if rows.is_empty() {
            return Ok(columns
                .iter()
                .map(|column| new_null_array(self.schema.field(*column).data_type(), 0))
                .collect());
        }
        let (first, page) = self.page_at(rows.start)?;
        let (start, end) = ((rows.start - first) as usize, (rows.end - first).min(page.num_rows() as u64) as usize);
        Ok(columns.iter().map(|column| page.column(*column).slice(start, end - start)).collect())
    }

    /// The rows ascend, apart from those that are [`NO_ROW`].
    pub fn take(&mut self, column: usize, mut rows: &[u64]) -> Result<ArrayRef> {
        let (ty, mut parts) = (self.schema.field(column).data_type().clone(), Vec::new());
        while let Some(&row) = rows.iter().find(|row| **row != NO_ROW) {
            let (first, page) = self.page_at(row)?;
            let own = rows.iter().take_while(|row| **row == NO_ROW || **row - first < page.num_rows() as u64);
            let own: Vec<_> = own.map(|&row| if row == NO_ROW { ABSENT } else { (row - first) as u32 }).collect();
            parts.push(take_or_null(page.column(column), &own)?);
            rows = &rows[own.len()..];
        }
        parts.extend((!rows.is_empty()).then(|| new_null_array(&ty, rows.len())));
        Ok(concat(&ty, parts)?)
    }
}

/// Something that is derived from one column, for rows that are asked for mostly in their order.
pub(super) struct Cursor<T> {
    first: u64,
    values: Vec<T>,
}

impl<T: Copy> Cursor<T> {
    pub fn new() -> Self {
        Self { first: 0, values: Vec::new() }
    }

    #[inline]
    pub fn get(&mut self, row: u64, pages: &mut Pages, derive: impl Fn(&RecordBatch) -> Result<Vec<T>>) -> Result<T> {
        if let Some(value) = self.values.get(row.wrapping_sub(self.first) as usize) {
            return Ok(*value);
        }
        let (first, page) = pages.page_at(row)?;
        *self = Self { first, values: derive(&page)? };
        Ok(self.values[(row - first) as usize])
    }
}
