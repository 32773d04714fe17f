//! Compression algorithms with no framing.

use sirocco::Format;

use super::deflate::Level;
use super::{Codec, deflate, lzo, snappy, too_large, zstd};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RawCodec {
    /// With neither zlib's header nor gzip's.
    Deflate,
    /// The same, written faster and a little larger.
    FastDeflate,
    Snappy,
    /// An LZ4 block.
    Lz4,
    /// LZO1X.
    Lzo,
    Zstd,
    Bzip2,
}

/// No byte of snappy, LZ4 or LZO stands for more bytes than this.
pub(super) const MAX_EXPANSION: usize = 256;

impl RawCodec {
    /// Appends the compressed form of `input` to `output`.
    pub fn compress(self, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Deflate => deflate::compress(Format::Deflate, Level::Usual, input, output),
            Self::FastDeflate => deflate::compress(Format::Deflate, Level::Fastest, input, output),
            Self::Snappy => append(output, snap::raw::max_compress_len(input.len()), |space| {
                snap::raw::Encoder::new().compress(input, space).map_err(Error::invalid)
            }),
            Self::Lz4 => append(output, lz4_flex::block::get_maximum_output_size(input.len()), |space| {
                lz4_flex::block::compress_into(input, space).map_err(Error::invalid)
            }),
            Self::Lzo => {
                lzo::compress(input, output);
                Ok(())
            }
            Self::Zstd => zstd::compress(input, output),
            Self::Bzip2 => Codec::Bzip2.compress(input, output),
        }
    }

    /// Appends what `input` holds to `output`, and fails if that is more than `limit` bytes. A generous limit costs
    /// nothing: memory follows the real size.
    pub fn decompress(self, input: &[u8], output: &mut Vec<u8>, limit: usize) -> Result<()> {
        match self {
            Self::Deflate | Self::FastDeflate => deflate::decompress(Format::Deflate, input, output, limit),
            Self::Zstd => zstd::decompress(input, output, limit),
            Self::Bzip2 => Codec::Bzip2.decompress(input, output, limit),
            Self::Snappy => self.decompress_block(input, output, limit, snappy::length),
            // These two do not record their size.
            Self::Lz4 | Self::Lzo => self.decompress_block(input, output, limit, |input| Ok(input.len() * 4)),
        }
    }

    fn decompress_block(
        self,
        input: &[u8],
        output: &mut Vec<u8>,
        limit: usize,
        guess: fn(&[u8]) -> Result<usize>,
    ) -> Result<()> {
        let (start, most) = (output.len(), limit.min(input.len().saturating_mul(MAX_EXPANSION)));
        let mut room = guess(input)?.min(most);
        loop {
            output.resize(start + room, 0);
            let length = self.decompress_into(input, &mut output[start..])?;
            output.truncate(start + length.unwrap_or(0));
            match length {
                Some(_) => return Ok(()),
                None if room == most => return Err(too_large(most)),
                None => room = (room * 4 + 1).min(most),
            }
        }
    }

    /// For snappy, LZ4 and LZO. Returns the length, or `None` if it is more than that of `output`.
    pub(super) fn decompress_into(self, input: &[u8], output: &mut [u8]) -> Result<Option<usize>> {
        match self {
            Self::Lz4 => match lz4_flex::block::decompress_into(input, output) {
                Err(lz4_flex::block::DecompressError::OutputTooSmall { .. }) => Ok(None),
                result => result.map(Some).map_err(|e| Error::corrupt(format!("lz4: {e}"))),
            },
            Self::Lzo => match lzokay::decompress::decompress(input, output) {
                Err(lzokay::Error::OutputOverrun) => Ok(None),
                result => result.map(Some).map_err(|e| Error::corrupt(format!("lzo: {e}"))),
            },
            _ => snappy::decompress(input, output),
        }
    }
}

/// Lets `write` fill up to `room` new bytes of `output`, and keeps as many as it returns.
pub(super) fn append(output: &mut Vec<u8>, room: usize, write: impl FnOnce(&mut [u8]) -> Result<usize>) -> Result<()> {
    let start = output.len();
    output.resize(start + room, 0);
    let length = write(&mut output[start..])?;
    output.truncate(start + length);
    Ok(())
}
