//! Compression algorithms with no framing.

use std::io::Read;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RawCodec {
    /// With neither zlib's header nor gzip's.
    Deflate,
    Snappy,
    /// An LZ4 block.
    Lz4,
    /// LZO1X.
    Lzo,
    Zstd,
    Bzip2,
}

impl RawCodec {
    /// Appends the compressed form of `input` to `output`.
    pub fn compress(self, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
        output.extend(match self {
            Self::Deflate => sirocco::compress(sirocco::Format::Deflate, sirocco::deflate::Level::new(3), input),
            Self::Snappy => snap::raw::Encoder::new().compress_vec(input).map_err(Error::invalid)?,
            Self::Lz4 => lz4_flex::block::compress(input),
            Self::Lzo => lzokay::compress::compress(input).map_err(Error::invalid)?,
            Self::Zstd => zstd::bulk::compress(input, 3)?,
            Self::Bzip2 => {
                let mut bytes = Vec::new();
                bzip2::read::BzEncoder::new(input, bzip2::Compression::best()).read_to_end(&mut bytes)?;
                bytes
            }
        });
        Ok(())
    }

    /// Appends what `input` holds to `output`, and fails if that is more than `limit` bytes. A generous limit costs
    /// nothing: memory follows the real size.
    pub fn decompress(self, input: &[u8], output: &mut Vec<u8>, limit: usize) -> Result<()> {
        let mut bytes = Vec::new();
        match self {
            Self::Deflate => {
                bytes = sirocco::decompress(sirocco::Format::Deflate, input, limit).map_err(Error::corrupt)?;
            }
            Self::Snappy | Self::Lz4 | Self::Lzo => {
                bytes.resize(limit.min(input.len() * 256), 0);
                let length = match self {
                    Self::Snappy => snap::raw::Decoder::new().decompress(input, &mut bytes).map_err(Error::corrupt),
                    Self::Lz4 => lz4_flex::block::decompress_into(input, &mut bytes).map_err(Error::corrupt),
                    _ => lzokay::decompress::decompress(input, &mut bytes).map_err(Error::corrupt),
                };
                bytes.truncate(length?);
            }
            Self::Zstd => drop(zstd::Decoder::new(input)?.take(limit as u64 + 1).read_to_end(&mut bytes)?),
            Self::Bzip2 => drop(bzip2::read::BzDecoder::new(input).take(limit as u64 + 1).read_to_end(&mut bytes)?),
        }
        if bytes.len() > limit {
            return Err(Error::corrupt(format!("a block holds more than {limit} bytes")));
        }
        output.extend(bytes);
        Ok(())
    }
}
