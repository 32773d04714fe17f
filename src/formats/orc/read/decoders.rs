//! Streams of integers, bytes and booleans.

use arrow::buffer::BooleanBuffer;

use super::stream::{Positions, Stream};
use crate::Result;
use crate::orc::encoding::byte_runs::ByteRuns;
use crate::orc::encoding::runs_v1::RunsV1;
use crate::orc::encoding::runs_v2::RunsV2;
use crate::orc::encoding::{MAX_RUN_BYTES, RUN_OUTPUT, Runs};
use combdb_kernels::vectorised;

/// A position skips values that its writer had not yet encoded, and writers hold back far fewer than this.
const MAX_SKIPPED: usize = 1 << 20;

pub struct RunDecoder<R: Runs> {
    runs: R,
    stream: Stream,
    /// Grows only as values are decoded, so a damaged count cannot claim memory.
    values: Vec<R::Value>,
    unread: std::ops::Range<usize>,
}

impl<R: Runs> RunDecoder<R> {
    pub fn new(runs: R, stream: Stream) -> Self {
        Self { runs, stream, values: Vec::new(), unread: 0..0 }
    }

    pub fn next(&mut self, count: usize) -> Result<&[R::Value]> {
        self.peek(count)?;
        self.unread.start += count;
        Ok(&self.values[self.unread.start - count..self.unread.start])
    }

    fn peek(&mut self, count: usize) -> Result<&[R::Value]> {
        if self.unread.len() < count {
            self.values.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        while self.unread.len() < count {
            vectorised(
                #[inline(always)]
                || self.decode_runs(count),
            )?;
        }
        Ok(&self.values[self.unread.start..][..count])
    }

    /// Decodes until there are `count` values, or the bytes at hand or the room for values run out.
    #[inline(always)]
    fn decode_runs(&mut self, count: usize) -> Result<()> {
        let (mut filled, mut at) = (self.unread.end, 0);
        if self.values.len() < filled + RUN_OUTPUT {
            self.values.resize(count.min(2 * filled + (16 << 10)) + RUN_OUTPUT, R::Value::default());
        }
        let bytes = self.stream.padded(MAX_RUN_BYTES)?;
        while filled < count
            && let (Some(bytes), Some(out)) = (bytes[at..].first_chunk(), self.values[filled..].first_chunk_mut())
        {
            let Some(run) = self.runs.decode(bytes, out) else {
                return Err(self.stream.corrupt("a run of integers is malformed"));
            };
            at += run.bytes;
            filled += run.values;
        }
        self.unread.end = filled;
        self.stream.advance(at)
    }

    pub fn seek(&mut self, positions: &mut Positions) -> Result<()> {
        self.stream.seek(positions)?;
        self.unread = 0..0;
        match self.stream.position(positions)? {
            skipped @ ..MAX_SKIPPED => self.next(skipped).map(drop),
            _ => Err(self.stream.corrupt("the row index points past the end of a run")),
        }
    }
}

pub type ByteDecoder = RunDecoder<ByteRuns>;

pub enum IntegerDecoder {
    V1(RunDecoder<RunsV1>),
    V2(RunDecoder<RunsV2>),
}

impl IntegerDecoder {
    pub fn new(stream: Stream, is_v2: bool, signed: bool) -> Self {
        if is_v2 {
            Self::V2(RunDecoder::new(RunsV2 { signed }, stream))
        } else {
            Self::V1(RunDecoder::new(RunsV1 { signed }, stream))
        }
    }

    pub fn next(&mut self, count: usize) -> Result<&[i64]> {
        match self {
            Self::V1(decoder) => decoder.next(count),
            Self::V2(decoder) => decoder.next(count),
        }
    }

    pub fn seek(&mut self, positions: &mut Positions) -> Result<()> {
        match self {
            Self::V1(decoder) => decoder.seek(positions),
            Self::V2(decoder) => decoder.seek(positions),
        }
    }
}

pub struct BooleanDecoder {
    bytes: ByteDecoder,
    /// How many bits of the next byte have been read.
    used_bits: usize,
}

impl BooleanDecoder {
    pub fn new(stream: Stream) -> Self {
        Self { bytes: RunDecoder::new(ByteRuns, stream), used_bits: 0 }
    }

    pub fn next(&mut self, count: usize) -> Result<BooleanBuffer> {
        if count == 0 {
            return Ok(BooleanBuffer::new_unset(0));
        }
        let (start, end) = (self.used_bits, self.used_bits + count);
        let bytes: Vec<u8> = self.bytes.peek(end.div_ceil(8))?.iter().map(|byte| byte.reverse_bits()).collect();
        self.bytes.next(end / 8)?;
        self.used_bits = end % 8;
        Ok(BooleanBuffer::new(bytes.into(), start, count))
    }

    pub fn seek(&mut self, positions: &mut Positions) -> Result<()> {
        self.bytes.seek(positions)?;
        self.used_bits = self.bytes.stream.position(positions)?;
        if self.used_bits > 8 {
            return Err(self.bytes.stream.corrupt("the row index points past the end of a byte"));
        }
        Ok(())
    }
}
