//! ORC's compressed chunks. Each has a header of three bytes: its length, and whether it is stored as it was.

use orc_rust::proto::CompressionKind;

use crate::codec::RawCodec;
use crate::{Error, Result};

pub const HEADER_BYTES: usize = 3;

/// A header has 23 bits for the length.
pub const MAX_BLOCK_SIZE: usize = (1 << 23) - 1;

pub const DEFAULT_BLOCK_SIZE: usize = 256 << 10;

/// The first is the default.
pub const KINDS: [CompressionKind; 6] = {
    use CompressionKind::*;
    [Zlib, None, Snappy, Lzo, Lz4, Zstd]
};

#[derive(Clone, Copy, Debug)]
pub struct Compression {
    pub kind: CompressionKind,
    /// The most plain bytes in a chunk.
    pub block_size: usize,
}

pub struct ChunkHeader {
    pub length: usize,
    pub is_plain: bool,
}

impl ChunkHeader {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let &[low, middle, high] = bytes.first_chunk().ok_or_else(cut_chunk)?;
        let header = u32::from_le_bytes([low, middle, high, 0]);
        Ok(Self { length: header as usize >> 1, is_plain: header & 1 == 1 })
    }
}

pub fn cut_chunk() -> Error {
    Error::corrupt("a compressed chunk runs past the end of its stream")
}

impl Compression {
    /// Without a codec there are no chunks either.
    pub fn codec(self) -> Option<RawCodec> {
        match self.kind {
            CompressionKind::None => None,
            CompressionKind::Zlib => Some(RawCodec::FastDeflate),
            CompressionKind::Snappy => Some(RawCodec::Snappy),
            CompressionKind::Lzo => Some(RawCodec::Lzo),
            CompressionKind::Lz4 => Some(RawCodec::Lz4),
            CompressionKind::Zstd => Some(RawCodec::Zstd),
        }
    }

    /// Appends `plain` as it is stored, and returns where in `out` each chunk starts.
    pub fn compress(self, plain: &[u8], out: &mut Vec<u8>) -> Result<Vec<usize>> {
        let Some(codec) = self.codec() else {
            out.extend_from_slice(plain);
            return Ok(Vec::new());
        };
        let compress = |block: &[u8]| {
            let start = out.len();
            out.extend([0; HEADER_BYTES]);
            codec.compress(block, out)?;
            // A tiny saving is not worth every reader's time.
            let is_plain = out.len() - start - HEADER_BYTES >= block.len() - block.len() / 32;
            if is_plain {
                out.truncate(start + HEADER_BYTES);
                out.extend_from_slice(block);
            }
            let header = (out.len() - start - HEADER_BYTES) << 1 | usize::from(is_plain);
            out[start..][..HEADER_BYTES].copy_from_slice(&header.to_le_bytes()[..HEADER_BYTES]);
            Ok(start)
        };
        plain.chunks(self.block_size).map(compress).collect()
    }
}
