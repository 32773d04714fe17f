//! Reads one leaf's levels and values across the pages of its chunk.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, PrimitiveArray, StringViewArray, UInt32Array, downcast_primitive_array,
    new_null_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::compute::{concat, take};
use arrow::datatypes::{ArrowNativeType, ArrowPrimitiveType};
use bytes::{Buf, Bytes};
use parquet::basic::{Encoding, Type as Physical};

use super::pages::{Page, Pages, ended_early};
use super::plain::{Leaf, read_prefixed};
use super::transcode::to_plain;
use crate::io::wire::read_array;
use crate::parquet::hybrid::{Decoder, bit_width};
use crate::parquet::thrift::{PageHeader, PageKind};
use crate::scan::skip::take_rows;
use crate::{Error, Result};
use combdb_kernels::vectorised;

/// How many values, NULLs and empty lists one batch may hold under one leaf.
const MAX_BATCH_LEVELS: usize = 1 << 26;
/// How many levels are decoded at a time where only their sum or their end matters.
const STEP: usize = 4096;

/// A run of a leaf's values.
pub enum Cells {
    Plain(ArrayRef),
    /// The key of a NULL is zero.
    Keyed {
        keys: UInt32Array,
        dictionary: ArrayRef,
    },
}

impl Cells {
    pub fn count(&self) -> usize {
        match self {
            Self::Plain(values) => values.len(),
            Self::Keyed { keys, .. } => keys.len(),
        }
    }

    /// The values at `rows`, or all of them.
    pub fn gather(self, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
        match self {
            Self::Plain(values) => take_rows(values, rows),
            Self::Keyed { keys, dictionary } => match rows.and_then(|rows| look_up_rows(&dictionary, &keys, rows)) {
                Some(values) => Ok(values),
                None => Ok(take(&dictionary, &take_rows(Arc::new(keys), rows)?, None)?),
            },
        }
    }

    /// Moves the values apart, to the places that are not NULL.
    pub fn spread(self, nulls: Option<NullBuffer>) -> Self {
        let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else { return self };
        let mut spread = vec![0; nulls.len()];
        let places = nulls.valid_indices();
        let dictionary = match self {
            Self::Plain(values) if values.is_empty() => {
                return Self::Plain(new_null_array(values.data_type(), nulls.len()));
            }
            Self::Plain(values) => {
                places.zip(0..).for_each(|(place, key)| spread[place] = key);
                values
            }
            Self::Keyed { keys, dictionary } => {
                places.zip(keys.values()).for_each(|(place, &key)| spread[place] = key);
                dictionary
            }
        };
        Self::Keyed { keys: UInt32Array::new(spread.into(), Some(nulls)), dictionary }
    }
}

/// Picks keys and looks them up in one pass, if the values are numbers or strings and none is NULL.
fn look_up_rows(dictionary: &dyn Array, keys: &UInt32Array, rows: &UInt32Array) -> Option<ArrayRef> {
    fn pick<T: ArrowNativeType>(values: &[T], keys: &[u32], rows: &[u32]) -> ScalarBuffer<T> {
        rows.iter().map(move |&row| values[keys[row as usize] as usize]).collect::<Vec<_>>().into()
    }
    fn numbers<T: ArrowPrimitiveType>(values: &PrimitiveArray<T>, keys: &[u32], rows: &[u32]) -> ArrayRef {
        let picked = PrimitiveArray::<T>::new(pick(values.values(), keys, rows), None);
        Arc::new(picked.with_data_type(values.data_type().clone()))
    }
    if keys.null_count() + dictionary.null_count() > 0 {
        return None;
    }
    let (keys, rows) = (keys.values(), rows.values());
    downcast_primitive_array! {
        dictionary => Some(numbers(dictionary, keys, rows)),
        _ => {
            let strings = dictionary.as_string_view_opt()?;
            let (views, buffers) = (pick(strings.views(), keys, rows), strings.data_buffers().to_vec());
            // SAFETY: each view is one of a valid array with the same buffers.
            Some(Arc::new(unsafe { StringViewArray::new_unchecked(views, buffers, None) }))
        }
    }
}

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

    /// Reads a column that is not nested.
    pub fn read_flat(&mut self, rows: usize) -> Result<Cells> {
        let mut gathered = Gathered { arrays: Vec::new(), keys: Vec::new() };
        // Stays empty for as long as no level is seen to be NULL.
        let mut definitions = Vec::new();
        let mut done = 0;
        while done < rows {
            if self.left_in_page == 0 && !self.open_page()? {
                return Err(ended_early());
            }
            let step = self.left_in_page.min(rows - done);
            let mut count = step;
            if !self.definitions.take_if_all(self.max_definition, step)? {
                definitions.resize(done, self.max_definition);
                count = self.read_definitions(step, &mut definitions)?;
            }
            self.read_values(count, &mut gathered)?;
            self.left_in_page -= step;
            done += step;
        }
        let nulls = (!definitions.is_empty()).then(|| {
            definitions.resize(rows, self.max_definition);
            BooleanBuffer::collect_bool(rows, |row| definitions[row] == self.max_definition).into()
        });
        Ok(self.finish(gathered)?.spread(nulls))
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
            arrays => concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?,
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

/// Takes `levels` definition levels, and returns how many have a value.
fn count_values(definitions: &mut Decoder, max_definition: u32, levels: usize) -> Result<usize> {
    if definitions.take_if_all(max_definition, levels)? {
        return Ok(levels);
    }
    let (mut count, mut decoded) = (0, Vec::new());
    for done in (0..levels).step_by(STEP) {
        decoded.clear();
        definitions.read(STEP.min(levels - done), &mut decoded)?;
        count += decoded.iter().filter(|&&level| level == max_definition).count();
    }
    Ok(count)
}
