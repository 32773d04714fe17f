use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use arrow::buffer::Buffer;

use super::{BYTES_CLASS, TEXT_CLASS};
use crate::codec::Codec;
use crate::hadoop::sync::{HEADER_READ_AHEAD, Header, Split};
use crate::io::cursor::Cursor;
use crate::io::writable::{MAX_LENGTH, take_length};
use crate::scan::no_offsets;
use crate::scan::offsets::with_offsets;
use crate::serdes::{self, RowDecoder, Span, lazybinary};
use crate::{Batches, ByteSource, Container, Error, FileFormat, Result, Scan, SerDe};

/// Records are gathered up to about this size, which stays in the processor's cache while it is parsed.
const GATHERED_BYTES: usize = 512 << 10;

/// A block starts with its sync marker, and the four bytes that announce that.
const SYNC_BYTES: u64 = 20;

pub fn read(format: &FileFormat, source: Arc<dyn ByteSource>, range: Range<u64>, scan: &Scan) -> Result<Batches> {
    if source.size() == 0 {
        return Ok(Box::new(std::iter::empty()));
    }
    if !scan.wants_offsets() {
        let mut rows = Rows::open(format, source, range, scan)?;
        return Ok(Box::new(std::iter::from_fn(move || {
            rows.next_batch().map_err(|e| rows.records.locate(e)).transpose()
        })));
    }
    with_offsets(scan, &format.columns, |scan| {
        let mut rows = Rows::open(format, source, range, scan)?;
        rows.records.offsets = Some(Vec::new());
        Ok(std::iter::from_fn(move || rows.next_with_offsets().map_err(|e| rows.records.locate(e)).transpose()))
    })
}

struct Rows {
    records: Records,
    decoder: Box<dyn RowDecoder>,
    buffer: Buffer,
    spans: Vec<Span>,
    /// The first of `spans` that has not been decoded.
    next: usize,
}

impl Rows {
    fn open(format: &FileFormat, source: Arc<dyn ByteSource>, range: Range<u64>, scan: &Scan) -> Result<Self> {
        let decoder = match format.serde {
            SerDe::LazyBinary => lazybinary::row_decoder(format, scan, source.name()),
            _ => serdes::row_decoder(format, scan, source.name())?,
        };
        let records = Records::open(source, range, false)?;
        Ok(Self { records, decoder, buffer: Buffer::default(), spans: Vec::new(), next: 0 })
    }

    fn next_with_offsets(&mut self) -> Result<Option<(RecordBatch, Int64Array)>> {
        let Some(batch) = self.next_batch()? else { return Ok(None) };
        let start = (self.next - 1) / Scan::BATCH_ROWS * Scan::BATCH_ROWS;
        let offsets = self.records.offsets.as_ref().and_then(|offsets| offsets.get(start..self.next));
        let offsets = offsets.filter(|offsets| offsets.len() == batch.num_rows()).ok_or_else(no_offsets)?;
        Ok(Some((batch, offsets.to_vec().into())))
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            while self.next == self.spans.len() {
                let Some(Writables { bytes, spans }) = self.records.next_rows()? else { return Ok(None) };
                (self.buffer, self.spans, self.next) = (Buffer::from_vec(bytes), spans, 0);
            }
            let start = self.next;
            self.next = self.spans.len().min(start + Scan::BATCH_ROWS);
            if let Some(batch) = self.decoder.decode(&self.buffer, &self.spans[start..self.next])? {
                return Ok(Some(batch));
            }
        }
    }
}

/// A `Text` or a `BytesWritable` without the length that it starts with.
#[inline]
pub(super) fn content(mut writable: &[u8], is_text: bool) -> Option<&[u8]> {
    let length = match is_text {
        true => take_length(&mut writable)?,
        false => u32::from_be_bytes(*writable.split_off(..4)?.first_chunk()?) as usize,
    };
    (length == writable.len()).then_some(writable)
}

/// Keys or values, as their class wrote them.
#[derive(Default)]
pub(super) struct Writables {
    pub bytes: Vec<u8>,
    pub spans: Vec<Span>,
}

impl Writables {
    #[inline]
    fn push(&mut self, stored: &[u8], codec: Option<Codec>) -> Result<()> {
        let start = self.bytes.len();
        match codec {
            Some(codec) => codec.decompress(stored, &mut self.bytes, MAX_LENGTH)?,
            None => self.bytes.extend_from_slice(stored),
        }
        self.spans.push((start..self.bytes.len()).into());
        Ok(())
    }

    /// Reads a block's buffer of lengths, and the buffer that they measure.
    fn from_block(input: &mut Cursor<'_>, count: usize, codec: Codec) -> Result<Self> {
        let mismatch = || Error::corrupt(format!("a block does not hold the {count} records that it claims"));
        let mut lengths = Vec::new();
        codec.decompress(input.text()?, &mut lengths, MAX_LENGTH.min(count.saturating_mul(5)))?;
        let mut spans = Vec::with_capacity(count.min(lengths.len()));
        let (mut lengths, mut end) = (&lengths[..], 0);
        while !lengths.is_empty() {
            let start = end;
            end = take_length(&mut lengths)
                .map(|length| start + length)
                .filter(|&end| end <= MAX_LENGTH)
                .ok_or_else(mismatch)?;
            spans.push((start..end).into());
        }
        let mut bytes = Vec::with_capacity(end.min(4 * GATHERED_BYTES));
        codec.decompress(input.text()?, &mut bytes, end)?;
        if spans.len() == count && bytes.len() == end { Ok(Self { bytes, spans }) } else { Err(mismatch()) }
    }
}

/// The keys and values of one split, many at a time.
pub(super) struct Records {
    split: Split<'static>,
    pub header: Header,
    wants_keys: bool,
    /// Of the record or block that was read last.
    offset: u64,
    /// If they are wanted, those of each record that was read last, or of its block.
    offsets: Option<Vec<i64>>,
}

impl Records {
    pub fn open(source: Arc<dyn ByteSource>, range: Range<u64>, wants_keys: bool) -> Result<Self> {
        let mut input = Cursor::new(source, HEADER_READ_AHEAD);
        let header = Header::read(&mut input, Container::SequenceFile)?;
        let split = Split::enter(input, &header, range, Cursor::STREAMING)?;
        Ok(Self { split, header, wants_keys, offset: 0, offsets: None })
    }

    pub fn locate(&self, error: Error) -> Error {
        self.split.input.locate(error, self.offset)
    }

    /// The values, without the lengths that they start with.
    pub fn next_rows(&mut self) -> Result<Option<Writables>> {
        let Some([_, mut values]) = self.next_records()? else { return Ok(None) };
        let class = self.header.classes.as_ref().map_or("", |[_, value]| value);
        if class != TEXT_CLASS && class != BYTES_CLASS {
            return Err(Error::invalid(format!(
                "the values are of class {class}; only Text and BytesWritable hold rows"
            )));
        }
        let is_text = class == TEXT_CLASS;
        for span in &mut values.spans {
            let row = content(&values.bytes[span.range()], is_text);
            span.start = span.end - row.ok_or_else(|| Error::corrupt("a value misstates its length"))?.len() as u32;
        }
        Ok(Some(values))
    }

    pub fn next_records(&mut self) -> Result<Option<[Writables; 2]>> {
        self.offset = self.split.input.offset();
        if !self.split.has_record()? {
            return Ok(None);
        }
        self.offsets.iter_mut().for_each(Vec::clear);
        match self.header.codec {
            Some(codec) if self.header.compresses_blocks => {
                let start = self.split.input.offset().saturating_sub(SYNC_BYTES) as i64;
                let block = self.read_block(codec)?;
                self.offsets.iter_mut().for_each(|offsets| offsets.resize(block[1].spans.len(), start));
                Ok(Some(block))
            }
            _ => self.read_records().map(Some),
        }
    }

    fn read_block(&mut self, codec: Codec) -> Result<[Writables; 2]> {
        let input = &mut self.split.input;
        let count = input.length()?;
        let mut keys = Writables::default();
        if self.wants_keys {
            keys = Writables::from_block(input, count, codec)?;
        } else {
            (0..2).try_for_each(|_| input.text().map(drop))?;
        }
        Ok([keys, Writables::from_block(input, count, codec)?])
    }

    fn read_records(&mut self) -> Result<[Writables; 2]> {
        let [mut keys, mut values] = [(); 2].map(|()| Writables::default());
        values.bytes.reserve(self.split.input.remaining().min((GATHERED_BYTES + (16 << 10)) as u64) as usize);
        let has_room = |keys: &Writables, values: &Writables| {
            values.spans.len() < Scan::BATCH_ROWS && keys.bytes.len() + values.bytes.len() < GATHERED_BYTES
        };
        while has_room(&keys, &values) && self.split.has_record()? {
            let input = &mut self.split.input;
            self.offset = input.offset();
            self.offsets.iter_mut().for_each(|offsets| offsets.push(self.offset as i64));
            let lengths = u64::from_be_bytes(input.array()?);
            let (length, key_length) = ((lengths >> 32) as usize, lengths as u32 as usize);
            if length > MAX_LENGTH || key_length > length {
                return Err(Error::corrupt(format!("a record of {length} bytes claims a key of {key_length}")));
            }
            let (key, value) = input.take(length)?.split_at(key_length);
            if self.wants_keys {
                keys.push(key, None)?;
            }
            values.push(value, self.header.codec)?;
        }
        Ok([keys, values])
    }
}
