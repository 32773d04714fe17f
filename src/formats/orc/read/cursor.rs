//! A top-level column's place in a stripe. A column moves only when it is wanted, so the rows that filters and
//! statistics rule out cost it a seek at most.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;
use bytes::Bytes;
use orc_rust::proto::stream::Kind;
use prost::Message;

use super::column::ColumnReader;
use super::selection::Selection;
use super::stripe::Stripe;
use crate::orc::messages::RowIndexEntry;
use crate::vector::vectorised;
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

/// What a filter makes of each entry of a dictionary.
pub struct Verdicts {
    entries: Vec<bool>,
    passes_null: bool,
    /// The same for every row.
    unanimous: Option<bool>,
}

impl Cursor {
    pub fn new(reader: ColumnReader, groups: RowGroups) -> Self {
        Self { reader, groups, row: 0, indexes: None, keys: None }
    }

    pub fn read(&mut self, stripe: &Stripe, batch: &Range<usize>, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
        if let Some(keys) = self.keys.take().filter(|_| self.row == batch.end) {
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
        let values = self.reader.dictionary()?;
        let null = new_null_array(values.data_type(), 1);
        // A filter may fail on a value that no wanted row holds. If one does hold it, the ordinary way fails too.
        let (Ok(passing), Ok(null)) = (filter.evaluate(&[values]), filter.evaluate(&[null])) else { return Ok(None) };
        let passes_null = null.value(0);
        let all_agree = |verdict: bool| {
            passing.count_set_bits() == passing.len() * usize::from(verdict)
                && (passes_null == verdict || !self.reader.may_have_nulls())
        };
        let unanimous = [false, true].into_iter().find(|&verdict| all_agree(verdict));
        Ok(Some(Verdicts { entries: passing.iter().collect(), passes_null, unanimous }))
    }

    pub fn passing(&mut self, stripe: &Stripe, batch: &Range<usize>, verdicts: &Verdicts) -> Result<BooleanBuffer> {
        match verdicts.unanimous {
            Some(true) => return Ok(BooleanBuffer::new_set(batch.len())),
            Some(false) => return Ok(BooleanBuffer::new_unset(batch.len())),
            None => {}
        }
        let keys = match self.keys.take().filter(|_| self.row == batch.end) {
            Some(keys) => keys,
            None => {
                self.enter(stripe, batch)?;
                self.reader.read_keys(&Selection::new(batch.len(), None))?
            }
        };
        let keys = self.keys.insert(keys);
        let passing = look_up_bits(keys.values(), &verdicts.entries);
        Ok(match keys.nulls() {
            Some(nulls) if verdicts.passes_null => &passing | &!nulls.inner(),
            Some(nulls) => &passing & nulls.inner(),
            None => passing,
        })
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

fn look_up_bits(keys: &[u32], entries: &[bool]) -> BooleanBuffer {
    #[inline(always)]
    fn pack(keys: &[u32], passes: impl Fn(u32) -> u32) -> BooleanBuffer {
        let word = |keys: &[u32]| (0..).zip(keys).fold(0, |word, (bit, &key)| word | passes(key) << bit).to_le();
        let (groups, rest) = keys.as_chunks::<32>();
        let mut words = vec![word(rest); groups.len() + 1];
        for (group, slot) in groups.iter().zip(&mut words) {
            *slot = word(group);
        }
        BooleanBuffer::new(words.into(), 0, keys.len())
    }
    if entries.len() > 32 {
        return pack(keys, |key| entries[(entries.len() - 1).min(key as usize)].into());
    }
    // A small dictionary's verdicts fit in a word, which vectors can shift by eight keys at once.
    let mask = entries.iter().rev().fold(0, |mask, &passes| mask << 1 | u32::from(passes));
    vectorised(
        #[inline(always)]
        || pack(keys, |key| mask >> (key % 32) & 1),
    )
}
