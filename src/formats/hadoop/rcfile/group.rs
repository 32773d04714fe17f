//! Finds an RCFile's groups, and the columns and cells within one.

use std::ops::Range;
use std::sync::Arc;

use super::COLUMN_COUNT;
use crate::codec::Codec;
use crate::hadoop::sync::{HEADER_READ_AHEAD, Header, Split};
use crate::io::cursor::Cursor;
use crate::io::writable::{MAX_LENGTH, take_length, take_vlong};
use crate::serdes::Span;
use crate::{ByteSource, Container, Error, Result};

/// Enough for a sync marker and a group's three lengths, so that no column is read by accident.
const READ_AHEAD: usize = 32;
/// So many small reads cost about as much as reading one group whole.
const MAX_HOPS: usize = 1000;

/// The groups of one split.
pub struct Groups<'a> {
    pub header: Header,
    split: Split<'a>,
    column_count: usize,
}

#[derive(Default)]
pub struct RowGroup {
    /// In the file, with the sync marker before it.
    pub offset: u64,
    pub rows: usize,
    pub columns: Vec<StoredColumn>,
    key: Vec<u8>,
}

pub struct StoredColumn {
    /// In the file.
    pub place: Range<u64>,
    pub plain_length: usize,
    /// In the key.
    cell_lengths: Range<usize>,
}

impl<'a> Groups<'a> {
    pub fn open(source: Arc<dyn ByteSource + 'a>, range: Range<u64>) -> Result<Self> {
        let mut input = Cursor::new(source, HEADER_READ_AHEAD);
        let header = Header::read(&mut input, Container::RcFile)?;
        let entry = header.metadata.iter().find(|(key, _)| key == COLUMN_COUNT);
        let Some(column_count) = entry.and_then(|(_, count)| count.parse().ok()) else {
            return Err(input.locate(Error::corrupt("the header does not give the number of columns"), 0));
        };
        input.set_read_ahead(READ_AHEAD);
        hop_towards(&mut input, &header.marker, range.start);
        Ok(Self { split: Split::enter(input, &header, range, READ_AHEAD)?, header, column_count })
    }

    /// Reads the next group's key, and none of its columns.
    pub fn next_group(&mut self) -> Result<Option<RowGroup>> {
        let offset = self.split.input.offset();
        let group = self.split.has_record().and_then(|has_group| has_group.then(|| self.read_key()).transpose());
        let group = group.map_err(|e| self.split.input.locate(e, offset))?;
        Ok(group.map(|group| RowGroup { offset, ..group }))
    }

    fn read_key(&mut self) -> Result<RowGroup> {
        let input = &mut self.split.input;
        let [length, key_length, stored_key_length] = [input.u32()?, input.u32()?, input.u32()?].map(|n| n as usize);
        if key_length > length || length > MAX_LENGTH {
            return Err(Error::corrupt(format!("a row group of {length} bytes claims a key of {key_length}")));
        }
        let key = expand(self.header.codec, input.take(stored_key_length)?, key_length)?;
        let start = input.offset();
        input.skip(length - key_length)?;
        RowGroup::parse(key, self.column_count, start..input.offset()).ok_or_else(damaged_key)
    }
}

/// Moves from marker to marker, up to the first at or beyond `target`, because a search for that one would read every
/// column on the way. Stops early where the search is cheaper, or where a group's lengths lead to no marker.
fn hop_towards(input: &mut Cursor<'_>, marker: &[u8], target: u64) {
    let hop = |input: &mut Cursor<'_>| -> Result<bool> {
        if input.peek(marker.len())?.starts_with(marker) {
            input.skip(marker.len())?;
        }
        let [length, key_length, stored_key_length] = [input.u32()?, input.u32()?, input.u32()?];
        input.skip(length.wrapping_sub(key_length).saturating_add(stored_key_length) as usize)?;
        Ok(input.is_at_end() || input.peek(marker.len())?.starts_with(marker))
    };
    for _ in 0..MAX_HOPS {
        let offset = input.offset();
        if offset >= target || !hop(input).unwrap_or(false) {
            return input.seek(offset);
        }
    }
}

/// Decompresses a key or a column, and checks its size.
pub fn expand(codec: Option<Codec>, stored: &[u8], length: usize) -> Result<Vec<u8>> {
    // What a length claims is trusted only as far as compression commonly goes.
    let mut plain = Vec::with_capacity(length.min(stored.len().saturating_mul(64)) + 1);
    match codec {
        Some(codec) if !stored.is_empty() => codec.decompress(stored, &mut plain, length)?,
        _ => plain.extend_from_slice(stored),
    }
    if plain.len() != length {
        return Err(Error::corrupt(format!("{length} bytes were expected, and {} are stored", plain.len())));
    }
    Ok(plain)
}

pub fn damaged_key() -> Error {
    Error::corrupt("a row group's key does not agree with its columns")
}

impl RowGroup {
    fn parse(key: Vec<u8>, column_count: usize, values: Range<u64>) -> Option<Self> {
        let mut rest = &key[..];
        let rows = take_length(&mut rest)?;
        let (mut columns, mut end) = (Vec::new(), values.start);
        for _ in 0..column_count {
            let (stored_length, plain_length) = (take_length(&mut rest)?, take_length(&mut rest)?);
            let lengths_length = take_length(&mut rest)?;
            let lengths_start = key.len() - rest.len();
            rest = rest.get(lengths_length..)?;
            let place = end..end + stored_length as u64;
            end = place.end;
            columns.push(StoredColumn { place, plain_length, cell_lengths: lengths_start..key.len() - rest.len() });
        }
        let group = (rest.is_empty() && end == values.end).then_some(Self { offset: 0, rows, columns, key })?;
        // A count of rows reads no column, so the shortest list of lengths vouches for it here.
        let shortest = group.columns.iter().min_by_key(|column| column.cell_lengths.len())?;
        Cells::new(shortest).advance(&group, rows, |_, _, _| {})?;
        Some(group)
    }
}

/// A place among a column's cells. Their lengths are stored as runs: a negative number `!n` repeats the last `n` times.
pub struct Cells {
    /// What is left of the lengths, in the key.
    lengths: Range<usize>,
    length: usize,
    repeats: usize,
    row: usize,
    offset: usize,
    column_length: usize,
}

impl Cells {
    pub fn new(column: &StoredColumn) -> Self {
        let lengths = column.cell_lengths.clone();
        Self { lengths, length: 0, repeats: 0, row: 0, offset: 0, column_length: column.plain_length }
    }

    /// Replaces `spans` with where these rows' cells lie in the column. Rows are asked for in order.
    pub fn spans(&mut self, group: &RowGroup, rows: Range<usize>, spans: &mut Vec<Span>) -> Option<()> {
        self.advance(group, rows.start, |_, _, _| {})?;
        spans.clear();
        self.advance(group, rows.end, |offset, length, count| match count {
            1 => spans.push((offset..offset + length).into()),
            _ => spans.extend((0..count).map(|cell| offset + cell * length).map(|at| Span::from(at..at + length))),
        })
    }

    /// Moves to `end_row`, and gives `visit` the offset, cell length and count of each run on the way.
    #[inline]
    fn advance(&mut self, group: &RowGroup, end_row: usize, mut visit: impl FnMut(usize, usize, usize)) -> Option<()> {
        let mut rest = &group.key[self.lengths.clone()];
        let Self { mut length, mut repeats, mut row, mut offset, .. } = *self;
        while row < end_row {
            if repeats == 0 {
                match i32::try_from(take_vlong(&mut rest)?).ok()? {
                    new_length @ 0.. => (length, repeats) = (new_length as usize, 1),
                    inverted => repeats = !inverted as usize,
                }
            }
            let count = repeats.min(end_row - row);
            visit(offset, length, count);
            (repeats, row, offset) = (repeats - count, row + count, offset + count * length);
        }
        let lengths = self.lengths.end - rest.len()..self.lengths.end;
        *self = Self { lengths, length, repeats, row, offset, column_length: self.column_length };
        let is_used_up = repeats == 0 && rest.is_empty() && offset == self.column_length;
        (offset <= self.column_length && (row < group.rows || is_used_up)).then_some(())
    }
}
