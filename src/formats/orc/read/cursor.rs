//! A top-level column's place in a stripe. A column moves only when it is wanted, so the rows that filters and
//! statistics rule out cost it a seek at most.

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;
use bytes::Bytes;
use orc_rust::proto::stream::Kind;
use prost::Message;

use super::column::ColumnReader;
use super::selection::Selection;
use super::strings::Entries;
use super::stripe::Stripe;
use crate::orc::messages::RowIndexEntry;
use crate::scan::verdicts::Verdicts;
use crate::{Error, Result, RowFilter};

/// How a stripe's rows are grouped.
#[derive(Clone, Copy)]
pub struct RowGroups {
    pub stride: usize,
    pub count: usize,
    /// The most rows to decode at a time.
    pub batch_rows: usize,
}

pub struct Cursor {
    reader: ColumnReader,
    groups: RowGroups,
    /// The next row that the reader would decode.
    row: usize,
    /// The entries for each column that is read: not yet fetched, or missing from the file, or there.
    indexes: Option<Option<Vec<Vec<Bytes>>>>,
    /// The dictionary keys of the batch that ends at `row`, if a filter has read them.
    keys: Option<UInt32Array>,
}

impl Cursor {
    pub fn new(reader: ColumnReader, groups: RowGroups) -> Self {
        Self { reader, groups, row: 0, indexes: None, keys: None }
    }

    pub fn read(&mut self, stripe: &Stripe, batch: &Range<usize>, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
        if let Some(keys) = self.keys.take()
            && self.row == batch.end
        {
            return match rows {
                Some(rows) => self.reader.look_up(take(&keys, rows, None)?.as_primitive()),
                None => self.reader.look_up(&keys),
            };
        }
        self.enter(stripe, batch)?;
        self.reader.read(&Selection::new(batch.len(), rows))
    }

    /// Tries a filter on the dictionary, if there is one with fewer entries than there are `rows` to read.
    pub fn judge(&mut self, filter: &dyn RowFilter, rows: usize) -> Result<Option<Verdicts>> {
        if self.reader.dictionary_size().is_none_or(|size| size > rows) {
            return Ok(None);
        }
        let Entries::Converted(entries) = self.reader.dictionary()? else { return Ok(None) };
        Ok(Verdicts::new(filter, entries, self.reader.may_have_nulls()))
    }

    pub fn passing(&mut self, stripe: &Stripe, batch: &Range<usize>, verdicts: &Verdicts) -> Result<BooleanBuffer> {
        match verdicts.unanimous {
            Some(true) => return Ok(BooleanBuffer::new_set(batch.len())),
            Some(false) => return Ok(BooleanBuffer::new_unset(batch.len())),
            None => {}
        }
        let keys = match self.keys.take() {
            Some(keys) if self.row == batch.end => keys,
            _ => {
                self.enter(stripe, batch)?;
                self.reader.read_keys(&Selection::new(batch.len(), None))?
            }
        };
        Ok(verdicts.passing(self.keys.insert(keys)))
    }

    /// Brings the reader to the batch's first row, for the caller to read all of it.
    fn enter(&mut self, stripe: &Stripe, batch: &Range<usize>) -> Result<()> {
        let group = batch.start / self.groups.stride;
        if group * self.groups.stride > self.row {
            self.seek(stripe, group)?;
        }
        let no_rows = UInt32Array::from(Vec::<u32>::new());
        for start in (self.row..batch.start).step_by(self.groups.batch_rows) {
            self.reader.read(&Selection::new(self.groups.batch_rows.min(batch.start - start), Some(&no_rows)))?;
        }
        self.row = batch.end;
        Ok(())
    }

    /// Stays put if the file has no index.
    fn seek(&mut self, stripe: &Stripe, group: usize) -> Result<()> {
        if self.indexes.is_none() {
            let mut ids = Vec::new();
            self.reader.ids(&mut ids);
            let indexes = ids.into_iter().map(|id| stripe.index(id, Kind::RowIndex, self.groups.count));
            self.indexes = Some(indexes.collect::<Result<_>>()?);
        }
        let Some(Some(indexes)) = &self.indexes else { return Ok(()) };
        let positions = |index: &Vec<Bytes>| RowIndexEntry::decode(index[group].clone()).map(|entry| entry.positions);
        let entries: Vec<_> = indexes.iter().map(positions).collect::<Result<_, _>>().map_err(Error::corrupt)?;
        self.row = group * self.groups.stride;
        self.reader.seek(&mut entries.iter())
    }
}
