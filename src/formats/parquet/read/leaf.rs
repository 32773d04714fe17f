//! Reads one leaf's levels and values across the pages of its chunk.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, BooleanBufferBuilder};
use bytes::{Buf, Bytes};
use parquet::basic::{Encoding, Type as Physical};

use super::cells::Cells;
use super::pages::{Page, Pages, ended_early};
use super::plain::{Leaf, read_prefixed};
use super::transcode::to_plain;
use crate::io::wire::read_array;
use crate::parquet::bits::Bits;
use crate::parquet::hybrid::{Decoder, bit_width};
use crate::parquet::thrift::{PageHeader, PageKind};
use crate::{Error, Result};
use combdb_kernels::{concat, take, vectorised};

/// How many values, NULLs and empty lists one batch may hold under one leaf.
const MAX_BATCH_LEVELS: usize = 1 << 26;
/// How many levels are decoded at a time where only their sum or their end matters.
const STEP: usize = 4096;

/// One entry for each value, NULL and empty list of some rows.
#[derive(Default)]
pub struct Levels {
    pub definitions: Vec<u32>,
    pub repetitions: Vec<u32>,
}

pub struct LeafReader {
    pub leaf: Arc<Leaf>,
    pub pages: Pages,
    dictionary: Option<ArrayRef>,
    /// At the dictionary page, with its count of values. A split that starts after a writer gave up on its dictionary
    /// never opens it.
    unopened_dictionary: Option<(Pages, usize)>,
    max_definition: u32,
    /// The open page's levels that are yet to be taken.
    left_in_page: usize,
    definitions: Decoder,
    repetitions: Decoder,
    /// Repetition levels that were decoded in search of a row's end, and are not taken yet.
    ahead: Vec<u32>,
    values: PageValues,
}

enum PageValues {
    Plain(Bytes),
    Keys(Decoder),
}

/// The values of a batch so far: whole arrays, and then keys that have not been looked up.
struct Gathered {
    arrays: Vec<ArrayRef>,
    keys: Vec<u32>,
}

impl LeafReader {
    pub fn new(leaf: Arc<Leaf>, pages: Pages) -> Self {
        // A boolean's bit is its key.
        let is_boolean = leaf.column.physical_type() == Physical::BOOLEAN;
        Self {
            dictionary: is_boolean.then(|| Arc::new(BooleanArray::from(vec![false, true])) as _),
            unopened_dictionary: None,
            max_definition: leaf.column.max_def_level() as u32,
            leaf,
            pages,
            left_in_page: 0,
            definitions: Decoder::zeros(),
            repetitions: Decoder::zeros(),
            ahead: Vec::new(),
            values: PageValues::Plain(Bytes::new()),
        }
    }

    /// `None` until a page that uses it is reached.
    pub fn dictionary(&mut self) -> Result<Option<&ArrayRef>> {
        if self.left_in_page == 0
            && let Some(header) = self.peek_data_page()?
        {
            self.open_dictionary_for(&header)?;
        }
        Ok(self.dictionary.as_ref())
    }

    /// Reads so many rows of a column that is not nested, and keeps those that are `wanted`, which ascend, or all.
    pub fn read_flat(&mut self, rows: usize, mut wanted: Option<&[u32]>) -> Result<Cells> {
        let mut gathered = Gathered { arrays: Vec::new(), keys: Vec::new() };
        let (mut present, mut done) = (BooleanBufferBuilder::new(wanted.map_or(rows, <[u32]>::len)), 0);
        while done < rows {
            if self.left_in_page == 0 && !self.open_page()? {
                return Err(ended_early());
            }
            let step = self.left_in_page.min(rows - done);
            let bits = match self.definitions.take_if_all(self.max_definition, step)? {
                true => None,
                false => Some(self.definitions.read_equal(self.max_definition, step)?),
            };
            let count = bits.as_ref().map_or(step, Bits::count_set);
            let own = wanted
                .as_mut()
                .and_then(|rows| rows.split_off(..rows.partition_point(|&row| (row as usize) < done + step)));
            match (own, bits) {
                (None, bits) => {
                    self.read_values(count, &mut gathered)?;
                    match bits {
                        Some(bits) => present.append_buffer(&bits.finish()),
                        None => present.append_n(step, true),
                    }
                }
                (Some(own), None) => {
                    self.read_values_at(
                        count,
                        &Vec::from_iter(own.iter().map(|row| row - done as u32)),
                        &mut gathered,
                    )?;
                    present.append_n(own.len(), true);
                }
                (Some(own), Some(bits)) => {
                    let (places, own_bits) = bits.ranks(own, done as u32);
                    self.read_values_at(count, &places, &mut gathered)?;
                    present.append_buffer(&own_bits);
                }
            }
            self.left_in_page -= step;
            done += step;
        }
        Ok(self.finish(gathered)?.spread(Some(present.finish().into())))
    }

    /// Gives the values without their NULLs.
    pub fn read_nested(&mut self, rows: usize) -> Result<(Levels, Cells)> {
        let mut levels = Levels::default();
        let mut gathered = Gathered { arrays: Vec::new(), keys: Vec::new() };
        self.walk_rows(rows, |reader, step| {
            if levels.repetitions.len() + step > MAX_BATCH_LEVELS {
                return Err(Error::invalid(format!("a batch of rows may hold at most {MAX_BATCH_LEVELS} elements")));
            }
            levels.repetitions.extend_from_slice(&reader.ahead[..step]);
            let count = reader.read_definitions(step, &mut levels.definitions)?;
            reader.read_values(count, &mut gathered)
        })?;
        if levels.repetitions.first().is_some_and(|&level| level != 0) {
            return Err(Error::corrupt("its first level does not start a row"));
        }
        Ok((levels, self.finish(gathered)?))
    }

    pub fn skip(&mut self, mut rows: usize) -> Result<()> {
        if self.leaf.column.max_rep_level() > 0 && rows > 0 {
            return self.walk_rows(rows, Self::skip_in_page);
        }
        while rows > 0 {
            if self.left_in_page == 0 {
                let header = self.peek_data_page()?.ok_or_else(ended_early)?;
                if header.values <= rows {
                    self.pages.skip();
                    rows -= header.values;
                    continue;
                }
                self.open_page()?;
            }
            let step = self.left_in_page.min(rows);
            if step < self.left_in_page {
                self.skip_in_page(step)?;
            }
            self.ahead.clear();
            self.left_in_page -= step;
            rows -= step;
        }
        Ok(())
    }

    /// Calls `visit` with counts of levels, each at the front of `ahead`, that together make up `rows`.
    fn walk_rows(&mut self, mut rows: usize, mut visit: impl FnMut(&mut Self, usize) -> Result<()>) -> Result<()> {
        let is_repeated = self.leaf.column.max_rep_level() > 0;
        // A row may go on in the next page.
        while (is_repeated || rows > 0) && (self.left_in_page > 0 || self.open_page()?) {
            if self.ahead.is_empty() {
                self.repetitions.read(self.left_in_page.min(STEP), &mut self.ahead)?;
            }
            let starts = self.ahead.iter().map(|&level| u32::from(level == 0)).sum::<u32>() as usize;
            let next_row = match starts {
                _ if starts <= rows => None,
                _ if starts == self.ahead.len() => Some(rows),
                _ => self.ahead.iter().enumerate().filter(|(_, level)| **level == 0).nth(rows).map(|(at, _)| at),
            };
            rows -= starts.min(rows);
            let step = next_row.unwrap_or(self.ahead.len());
            visit(self, step)?;
            self.ahead.drain(..step);
            self.left_in_page -= step;
            if next_row.is_some() {
                break;
            }
        }
        if rows > 0 { Err(ended_early()) } else { Ok(()) }
    }

    fn skip_in_page(&mut self, levels: usize) -> Result<()> {
        let count = count_values(&mut self.definitions, self.max_definition, levels)?;
        match &mut self.values {
            PageValues::Plain(data) => self.leaf.skip(data, count),
            PageValues::Keys(keys) => keys.skip(count),
        }
    }

    /// Returns how many of the levels have a value.
    fn read_definitions(&mut self, levels: usize, out: &mut Vec<u32>) -> Result<usize> {
        self.definitions.read(levels, out)?;
        Ok(out[out.len() - levels..].iter().filter(|&&level| level == self.max_definition).count())
    }

    fn read_values(&mut self, count: usize, gathered: &mut Gathered) -> Result<()> {
        match &mut self.values {
            _ if count == 0 => {}
            PageValues::Keys(keys) => {
                gathered.keys.reserve(count);
                keys.read(count, &mut gathered.keys)?;
            }
            PageValues::Plain(data) => {
                let values = self.leaf.decode(data, count)?;
                self.look_up(gathered)?;
                gathered.arrays.push(values);
            }
        }
        Ok(())
    }

    /// Takes `count` values, and keeps those at the ascending `places`.
    fn read_values_at(&mut self, count: usize, places: &[u32], gathered: &mut Gathered) -> Result<()> {
        match &mut self.values {
            PageValues::Keys(keys) if places.len() < count / 12 => keys.read_at(count, places, &mut gathered.keys)?,
            // Vectors unpack a dozen keys in the time that it takes to find one.
            PageValues::Keys(keys) => {
                let mut all = Vec::with_capacity(count);
                keys.read(count, &mut all)?;
                extend_from_places(&mut gathered.keys, &all, places);
            }
            PageValues::Plain(data) if places.is_empty() => self.leaf.skip(data, count)?,
            PageValues::Plain(data) => {
                let values = match self.leaf.width() {
                    // Strings that are left in their page need no copy.
                    None if places.len() > count / 2 => take(&self.leaf.decode(data, count)?, places)?,
                    // Only whole words are picked faster than they are decoded.
                    Some(..=3 | 5..=7 | 9..) if places.len() > count / 4 => {
                        take(&self.leaf.decode(data, count)?, places)?
                    }
                    _ => self.leaf.decode(&mut self.leaf.pick(data, count, places)?, places.len())?,
                };
                self.look_up(gathered)?;
                gathered.arrays.push(values);
            }
        }
        Ok(())
    }

    fn keyed(&self, keys: Vec<u32>) -> Result<Cells> {
        let dictionary = self.dictionary.clone().ok_or_else(|| Error::corrupt("its dictionary page is missing"))?;
        let size = dictionary.len() as u32;
        let greatest = vectorised(
            #[inline(always)]
            || keys.iter().fold(0, |greatest, &key| key.max(greatest)),
        );
        if greatest >= size {
            return Err(Error::corrupt(format!("a key lies outside the dictionary of {size} values")));
        }
        Ok(Cells::Keyed { keys: keys.into(), dictionary })
    }

    fn look_up(&self, gathered: &mut Gathered) -> Result<()> {
        if !gathered.keys.is_empty() {
            gathered.arrays.push(self.keyed(std::mem::take(&mut gathered.keys))?.gather(None)?);
        }
        Ok(())
    }

    fn finish(&self, mut gathered: Gathered) -> Result<Cells> {
        if gathered.arrays.is_empty() && !gathered.keys.is_empty() {
            return self.keyed(gathered.keys);
        }
        self.look_up(&mut gathered)?;
        Ok(Cells::Plain(match &gathered.arrays[..] {
            [] => self.leaf.empty(),
            [array] => array.clone(),
            arrays => concat(arrays[0].data_type(), arrays.to_vec())?,
        }))
    }

    fn open_dictionary_for(&mut self, header: &PageHeader) -> Result<()> {
        let has_keys = matches!(header.encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY);
        if let Some((mut pages, values)) = self.unopened_dictionary.take_if(|_| has_keys) {
            let dictionary = pages.open().and_then(|mut page| self.leaf.decode(&mut page.body, values));
            self.dictionary = Some(dictionary.inspect_err(|_| self.pages.page_offset = pages.page_offset)?);
        }
        Ok(())
    }

    /// Passes over the dictionary, if that comes first, and over empty pages.
    fn peek_data_page(&mut self) -> Result<Option<PageHeader>> {
        loop {
            match self.pages.peek()? {
                Some(PageHeader { kind: PageKind::Dictionary, .. })
                    if self.dictionary.is_some() || self.unopened_dictionary.is_some() =>
                {
                    return Err(Error::corrupt("it has a dictionary page too many"));
                }
                Some(PageHeader { kind: PageKind::Dictionary, values, .. }) => {
                    self.unopened_dictionary = Some((self.pages.clone(), values));
                    self.pages.skip();
                }
                Some(PageHeader { values: 0, .. }) => self.pages.skip(),
                header => return Ok(header),
            }
        }
    }

    /// Returns false after the last page.
    fn open_page(&mut self) -> Result<bool> {
        let Some(header) = self.peek_data_page()? else { return Ok(false) };
        self.open_dictionary_for(&header)?;
        let Page { mut levels, mut body } = self.pages.open()?;
        let widths = [self.leaf.column.max_rep_level() as u32, self.max_definition].map(bit_width);
        let (repetitions, definitions) = match header.kind {
            PageKind::Data { definition_encoding, repetition_encoding } => (
                split_levels(&mut body, repetition_encoding, widths[0])?,
                split_levels(&mut body, definition_encoding, widths[1])?,
            ),
            PageKind::DataV2 { repetition_size, .. } => (levels.split_to(repetition_size), levels),
            PageKind::Dictionary | PageKind::Other => return Err(ended_early()),
        };
        let is_boolean = self.leaf.column.physical_type() == Physical::BOOLEAN;
        self.values = match header.encoding {
            _ if body.is_empty() => PageValues::Plain(body),
            Encoding::PLAIN if is_boolean => PageValues::Keys(Decoder::bits(body)),
            Encoding::RLE if is_boolean => {
                PageValues::Keys(Decoder::new(split_levels(&mut body, Encoding::RLE, 1)?, 1)?)
            }
            Encoding::PLAIN => PageValues::Plain(body),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                let [width] = read_array(&mut &body[..])?;
                PageValues::Keys(Decoder::new(body.slice(1..), width.into())?)
            }
            encoding => {
                let mut definitions = Decoder::new(definitions.clone(), widths[1])?;
                let count = count_values(&mut definitions, self.max_definition, header.values)?;
                PageValues::Plain(to_plain(&self.leaf.column, encoding, body, count)?)
            }
        };
        self.repetitions = Decoder::new(repetitions, widths[0])?;
        self.definitions = Decoder::new(definitions, widths[1])?;
        self.left_in_page = header.values;
        Ok(true)
    }
}

/// Takes one kind of levels off the front of a first-version page.
fn split_levels(body: &mut Bytes, encoding: Encoding, width: usize) -> Result<Bytes> {
    if width == 0 {
        return Ok(Bytes::new());
    }
    if encoding != Encoding::RLE {
        return Err(Error::invalid(format!("levels that are {encoding} are not supported")));
    }
    let levels = body.slice_ref(read_prefixed(&mut &body[..])?);
    body.advance(4 + levels.len());
    Ok(levels)
}

/// Where a filter has dropped few rows, most of the ascending `places` are neighbours.
fn extend_from_places(kept: &mut Vec<u32>, all: &[u32], places: &[u32]) {
    const RUN: usize = 8;
    let (runs, rest) = if places.len() > all.len() / 16 * 15 { places.as_chunks::<RUN>() } else { (&[][..], places) };
    kept.reserve(places.len());
    for run in runs {
        let is_unbroken = (run[RUN - 1] - run[0]) as usize == RUN - 1;
        match all[run[0] as usize..].first_chunk::<RUN>().filter(|_| is_unbroken) {
            Some(keys) => kept.extend_from_slice(keys),
            None => kept.extend(run.map(|place| all[place as usize])),
        }
    }
    kept.extend(rest.iter().map(|&place| all[place as usize]));
}

/// Takes `levels` definition levels, and returns how many have a value.
fn count_values(definitions: &mut Decoder, max_definition: u32, levels: usize) -> Result<usize> {
    if definitions.take_if_all(max_definition, levels)? {
        return Ok(levels);
    }
    let counts = (0..levels).step_by(STEP).map(|done| definitions.read_equal(max_definition, STEP.min(levels - done)));
    counts.map(|bits| Ok(bits?.count_set())).sum()
}
