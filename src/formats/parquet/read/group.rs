//! Reads the batches of one row group, decoding each column only when it is asked for.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, UInt32Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use combdb_types::Column;
use combdb_types::arrays::arrow_type;
use parquet::basic::Encoding;
use parquet::file::metadata::RowGroupMetaData;

use super::cells::Cells;
use super::layout::Layout;
use super::leaf::LeafReader;
use super::nested::assemble;
use super::pages::Pages;
use crate::parquet::creator::Creator;
use crate::scan::evolve::{Evolution, Rules};
use crate::scan::misfits::Reporter;
use crate::scan::skip::{LazyColumns, take_rows};
use crate::scan::verdicts::Verdicts;
use crate::{ByteSource, Error, Misfits, Result, RowFilter};

/// A column of the table, and where the file holds it.
pub struct Needed {
    pub column: Column,
    pub layout: Option<Layout>,
    /// Its values are the rows' numbers in the file.
    pub is_position: bool,
    pub reporter: Reporter,
}

impl Needed {
    pub fn blame(&self, error: Error) -> Error {
        error.in_column(&self.column.name)
    }
}

pub struct GroupReader {
    source: Arc<dyn ByteSource>,
    evolution: Evolution,
    columns: BTreeMap<usize, ColumnReader>,
    /// For each filter that was offered a dictionary: its answer, unless the dictionary was too large to be worth it.
    verdicts: BTreeMap<usize, Option<Verdicts>>,
    /// How many of the group's rows will be read.
    rows_to_read: usize,
    /// The rows of the current batch.
    pub batch: Range<usize>,
    /// The number that the group's first row has in the file.
    pub first_row: i64,
}

struct ColumnReader {
    needed: Arc<Needed>,
    leaves: Vec<LeafReader>,
    is_all_keys: bool,
    /// The row that the leaves have reached.
    row: usize,
    /// The batch that ends at `row`, if a filter had it read.
    held: Option<Cells>,
}

impl GroupReader {
    pub fn new(
        source: &Arc<dyn ByteSource>,
        group: &RowGroupMetaData,
        needed: &BTreeMap<usize, Arc<Needed>>,
        creator: Creator,
        evolution: Evolution,
        rows_to_read: usize,
    ) -> Result<Self> {
        let mut columns = BTreeMap::new();
        for (&number, needed) in needed {
            let (mut leaves, mut is_all_keys) = (Vec::new(), false);
            for leaf in needed.layout.iter().flat_map(|layout| &layout.leaves) {
                let chunk = group.column(leaf.number);
                if leaf.column.max_rep_level() == 0 && chunk.num_values() != group.num_rows() {
                    return Err(needed.blame(Error::corrupt("its count of values is not its row group's")));
                }
                is_all_keys = chunk.page_encoding_stats_mask().is_some_and(|encodings| {
                    encodings.is_only(Encoding::PLAIN_DICTIONARY) || encodings.is_only(Encoding::RLE_DICTIONARY)
                });
                let pages = Pages::new(source.clone(), chunk, creator).map_err(|error| needed.blame(error))?;
                leaves.push(LeafReader::new(leaf.clone(), pages));
            }
            columns.insert(number, ColumnReader { needed: needed.clone(), leaves, is_all_keys, row: 0, held: None });
        }
        Ok(Self {
            source: source.clone(),
            evolution,
            columns,
            verdicts: BTreeMap::new(),
            rows_to_read,
            batch: 0..0,
            first_row: 0,
        })
    }
}

impl LazyColumns for GroupReader {
    fn decode(&mut self, column: usize, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
        let reader = self.columns.get_mut(&column).ok_or_else(|| Error::invalid("a column was not asked for"))?;
        let needed = reader.needed.clone();
        if needed.is_position {
            let numbers = self.batch.clone().map(|row| self.first_row + row as i64);
            return take_rows(Arc::new(Int64Array::from_iter_values(numbers)), rows);
        }
        let Some(layout) = &needed.layout else {
            return Ok(new_null_array(&arrow_type(&needed.column.ty), rows.map_or(self.batch.len(), Array::len)));
        };
        let array = match layout.flat_leaf() {
            Some(_) => match reader.held.take().filter(|_| reader.row == self.batch.end) {
                Some(cells) => cells.gather(rows)?,
                None => reader.read_flat(&self.batch, rows, &*self.source)?.gather(None)?,
            },
            None => take_rows(reader.read_nested(layout, &self.batch, &*self.source)?, rows)?,
        };
        needed.reporter.watch(|misfits| {
            self.evolution.read_by(Rules::Parquet, &array, &layout.root.ty, &needed.column.ty, misfits)
        })
    }

    fn shortcut(&mut self, filter_number: usize, filter: &dyn RowFilter) -> Result<Option<BooleanBuffer>> {
        let [column] = filter.columns() else { return Ok(None) };
        let Some(reader) = self.columns.get_mut(column) else { return Ok(None) };
        let needed = reader.needed.clone();
        let Some(leaf) = needed.layout.as_ref().and_then(Layout::flat_leaf) else { return Ok(None) };
        if !reader.is_all_keys {
            reader.skip_to(self.batch.start, &*self.source)?;
        }
        let dictionary = reader.with_leaf(0, &*self.source, |leaf| Ok(leaf.dictionary()?.cloned()))?;
        let Some(dictionary) = dictionary else { return Ok(None) };
        if !self.verdicts.contains_key(&filter_number) {
            let mut misfits = Misfits::default();
            let judge =
                || self.evolution.read_by(Rules::Parquet, &dictionary, &leaf.ty, &needed.column.ty, &mut misfits);
            let entries = (dictionary.len() <= self.rows_to_read / 2).then(judge).transpose()?;
            // Values that do not fit are counted as their rows are decoded.
            let entries = if misfits.is_empty() { entries } else { None };
            // Only the levels tell which rows are NULL. A wrong count in the statistics would let those rows pass.
            let may_have_nulls = leaf.column.max_def_level() > 0;
            let verdicts = entries.and_then(|entries| Verdicts::new(filter, entries, may_have_nulls));
            self.verdicts.insert(filter_number, verdicts);
        }
        let Some(Some(verdicts)) = self.verdicts.get(&filter_number) else { return Ok(None) };
        match verdicts.unanimous {
            Some(true) if reader.is_all_keys => return Ok(Some(BooleanBuffer::new_set(self.batch.len()))),
            Some(false) if reader.is_all_keys => return Ok(Some(BooleanBuffer::new_unset(self.batch.len()))),
            _ => {}
        }
        let cells = match reader.held.take().filter(|_| reader.row == self.batch.end) {
            Some(cells) => cells,
            None => reader.read_flat(&self.batch, None, &*self.source)?,
        };
        let passing = match &cells {
            Cells::Keyed { keys, dictionary: used } if Arc::ptr_eq(used, &dictionary) => Some(verdicts.passing(keys)),
            _ => None,
        };
        reader.held = Some(cells);
        Ok(passing)
    }
}

impl ColumnReader {
    /// Moves a column that is not nested on to `row`, unless it is there or beyond.
    fn skip_to(&mut self, row: usize, source: &dyn ByteSource) -> Result<()> {
        let behind = row.saturating_sub(self.row);
        if behind > 0 {
            (self.row, self.held) = (row, None);
        }
        self.with_leaf(0, source, |leaf| leaf.skip(behind))
    }

    fn read_flat(
        &mut self,
        batch: &Range<usize>,
        rows: Option<&UInt32Array>,
        source: &dyn ByteSource,
    ) -> Result<Cells> {
        self.skip_to(batch.start, source)?;
        self.row = batch.end;
        self.with_leaf(0, source, |leaf| leaf.read_flat(batch.len(), rows.map(|rows| &rows.values()[..])))
    }

    fn read_nested(&mut self, layout: &Layout, batch: &Range<usize>, source: &dyn ByteSource) -> Result<ArrayRef> {
        let behind = batch.start - std::mem::replace(&mut self.row, batch.end);
        let read = |leaf: &mut LeafReader| leaf.skip(behind).and_then(|()| leaf.read_nested(batch.len()));
        let leaves = (0..self.leaves.len()).map(|number| self.with_leaf(number, source, read));
        let (levels, values): (Vec<_>, Vec<_>) = leaves.collect::<Result<_>>()?;
        self.with_leaf(0, source, |_| assemble(&layout.root, &levels, &mut values.into_iter()))
    }

    /// Gives an error its column and page.
    fn with_leaf<T>(
        &mut self,
        number: usize,
        source: &dyn ByteSource,
        read: impl FnOnce(&mut LeafReader) -> Result<T>,
    ) -> Result<T> {
        let leaf = &mut self.leaves[number];
        read(leaf).map_err(|error| self.needed.blame(error).at(source.name(), leaf.pages.page_offset))
    }
}
