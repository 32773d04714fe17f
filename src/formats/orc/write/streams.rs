//! Streams that are being written, with the place at which each row group starts.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use orc_rust::proto::stream::Kind;

use crate::Result;
use crate::orc::compression::Compression;
use crate::orc::encoding::runs_v2_encoder::EncoderV2;
use crate::orc::encoding::{byte_runs, runs_v1};
use crate::orc::options::WriteOptions;

/// The fewest and the most integers on which both packings are tried.
const TRIAL_VALUES: std::ops::Range<usize> = 512..4096;

/// Where a row group starts. No run crosses into a row group, so a reader never has values to skip.
#[derive(Clone, Copy)]
struct Mark {
    offset: usize,
    /// Among the chunk's plain bytes.
    within_chunk: usize,
    unit: Unit,
}

#[derive(Clone, Copy)]
enum Unit {
    Bytes,
    Runs,
    /// With the number of bits that belong to earlier row groups.
    Bits(usize),
}

pub struct PlainStream {
    kind: Kind,
    bytes: Vec<u8>,
    marks: Vec<Mark>,
    /// Whether integers are padded to whole bytes, once that has been tried.
    aligned: Option<bool>,
}

impl PlainStream {
    pub fn new(kind: Kind) -> Self {
        Self { kind, bytes: Vec::new(), marks: Vec::new(), aligned: None }
    }

    fn start_group(&mut self, unit: Unit) -> &mut Vec<u8> {
        self.marks.push(Mark { offset: self.bytes.len(), within_chunk: 0, unit });
        &mut self.bytes
    }

    /// Starts a row group, for the caller to append its bytes.
    pub fn add_raw(&mut self) -> &mut Vec<u8> {
        self.start_group(Unit::Bytes)
    }

    pub fn add_bytes(&mut self, group: &[u8]) {
        byte_runs::encode(group, self.start_group(Unit::Runs));
    }

    pub fn add_integers(&mut self, group: &[i64], signed: bool, options: &WriteOptions) {
        if options.is_version_11 {
            return runs_v1::encode(group, signed, self.start_group(Unit::Runs));
        }
        if self.aligned.is_none() && group.len() >= TRIAL_VALUES.start {
            self.aligned =
                Some(alignment_pays(&group[..group.len().min(TRIAL_VALUES.end)], signed, options.compression));
        }
        EncoderV2 { signed, aligned: self.aligned == Some(true) }.encode(group, self.start_group(Unit::Runs));
    }

    /// For a dictionary's streams, which are read whole.
    pub fn unmarked(self) -> Self {
        Self { marks: Vec::new(), ..self }
    }

    pub fn compress(self, compression: Compression) -> Result<StoredStream> {
        let Self { kind, mut bytes, mut marks, .. } = self;
        let mut last_byte = bytes.len().checked_sub(1).map(|offset| (offset, 0));
        if compression.codec().is_some() {
            let plain = std::mem::take(&mut bytes);
            let chunks = compression.compress(&plain, &mut bytes)?;
            let locate = |offset: usize| match offset < plain.len() {
                true => (chunks[offset / compression.block_size], offset % compression.block_size),
                false => (bytes.len(), 0),
            };
            marks.iter_mut().for_each(|mark| (mark.offset, mark.within_chunk) = locate(mark.offset));
            last_byte = last_byte.map(|(offset, _)| locate(offset));
        }
        bytes.shrink_to_fit();
        Ok(StoredStream { kind, length: bytes.len(), pieces: vec![bytes], marks, last_byte })
    }
}

/// Padding lets a codec see values repeat. Random ones are smaller packed tight, and then need no decompressing.
fn alignment_pays(sample: &[i64], signed: bool, compression: Compression) -> bool {
    let Some(codec) = compression.codec() else { return false };
    let [tight, aligned] = [false, true].map(|aligned| {
        let mut plain = Vec::new();
        EncoderV2 { signed, aligned }.encode(sample, &mut plain);
        plain
    });
    let size = |plain: &[u8]| {
        let mut stored = Vec::new();
        codec.compress(plain, &mut stored).map_or(plain.len(), |()| stored.len())
    };
    tight == aligned || size(&aligned) * 16 < size(&tight) * 15
}

/// A stream as the file holds it.
pub struct StoredStream {
    pub kind: Kind,
    pub pieces: Vec<Vec<u8>>,
    pub length: usize,
    marks: Vec<Mark>,
    /// Its offset, and its place within its chunk.
    last_byte: Option<(usize, usize)>,
}

impl StoredStream {
    /// Chunks stand alone, so streams that were compressed apart join into one.
    pub fn append(&mut self, later: Self) {
        self.marks.extend(later.marks.iter().map(|mark| Mark { offset: self.length + mark.offset, ..*mark }));
        self.last_byte = later.last_byte.map(|(offset, within)| (self.length + offset, within)).or(self.last_byte);
        self.pieces.extend(later.pieces);
        self.length += later.length;
    }

    pub fn add_positions(&self, group: usize, compression: Compression, positions: &mut Vec<u64>) {
        let Some(mark) = self.marks.get(group) else { return };
        // Java's reader cannot seek to the very end. A row group that starts there reads nothing, so near it will do.
        let (offset, within_chunk) = match self.last_byte {
            Some(last_byte) if mark.offset == self.length => last_byte,
            _ => (mark.offset, mark.within_chunk),
        };
        positions.push(offset as u64);
        positions.extend(compression.codec().map(|_| within_chunk as u64));
        match mark.unit {
            Unit::Bytes => {}
            Unit::Runs => positions.push(0),
            Unit::Bits(earlier) => positions.extend([0, earlier as u64]),
        }
    }
}

/// Encodes a stripe's booleans, given by row group. A byte may hold those of two groups.
pub fn boolean_stream<'a>(kind: Kind, groups: impl Iterator<Item = &'a BooleanBuffer>) -> PlainStream {
    let (mut bits, mut starts) = (BooleanBufferBuilder::new(0), Vec::new());
    for group in groups {
        starts.push(bits.len());
        bits.append_buffer(group);
    }
    let bytes: Vec<u8> = bits.as_slice().iter().map(|byte| byte.reverse_bits()).collect();
    let mut stream = PlainStream::new(kind);
    for (group, &start) in starts.iter().enumerate() {
        let end = starts.get(group + 1).map_or(bytes.len(), |next| next / 8);
        byte_runs::encode(&bytes[start / 8..end], stream.start_group(Unit::Bits(start % 8)));
    }
    stream
}
