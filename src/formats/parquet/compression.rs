//! Parquet's names for codecs, and the framing that each has in a page.

use parquet::basic::CompressionCodec;

use crate::codec::{Codec, RawCodec};
use crate::{Error, Result};

/// The codec that `parquet.compression` names, in any case.
pub fn from_name(name: &str) -> Result<CompressionCodec> {
    Ok(match name.trim().to_ascii_uppercase().as_str() {
        "UNCOMPRESSED" | "NONE" => CompressionCodec::UNCOMPRESSED,
        "SNAPPY" => CompressionCodec::SNAPPY,
        "GZIP" => CompressionCodec::GZIP,
        "ZSTD" => CompressionCodec::ZSTD,
        "LZO" => CompressionCodec::LZO,
        "LZ4" => CompressionCodec::LZ4,
        "LZ4_RAW" => CompressionCodec::LZ4_RAW,
        _ => {
            return Err(Error::invalid(format!(
                "parquet.compression={name} is not supported; use UNCOMPRESSED, SNAPPY, GZIP, ZSTD, LZO, LZ4 or LZ4_RAW"
            )));
        }
    })
}

pub fn name(codec: CompressionCodec) -> String {
    if codec == CompressionCodec::UNCOMPRESSED { "none".to_owned() } else { format!("{codec:?}").to_lowercase() }
}

pub fn compress(codec: CompressionCodec, zstd_level: i32, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
    match codec {
        CompressionCodec::UNCOMPRESSED => output.extend_from_slice(input),
        CompressionCodec::SNAPPY => RawCodec::Snappy.compress(input, output)?,
        CompressionCodec::GZIP => Codec::Gzip.compress(input, output)?,
        CompressionCodec::ZSTD => output.extend(zstd::bulk::compress(input, zstd_level)?),
        CompressionCodec::LZO => Codec::Lzo.compress(input, output)?,
        CompressionCodec::LZ4 => Codec::Lz4.compress(input, output)?,
        CompressionCodec::LZ4_RAW => RawCodec::Lz4.compress(input, output)?,
        CompressionCodec::BROTLI => return Err(no_brotli()),
    }
    Ok(())
}

/// Fails unless `input` holds exactly `size` bytes.
pub fn decompress(codec: CompressionCodec, input: bytes::Bytes, size: usize) -> Result<bytes::Bytes> {
    let mut output = Vec::new();
    match codec {
        CompressionCodec::UNCOMPRESSED => return Ok(input),
        _ if size == 0 => {}
        CompressionCodec::SNAPPY => RawCodec::Snappy.decompress(&input, &mut output, size)?,
        CompressionCodec::GZIP => Codec::Gzip.decompress(&input, &mut output, size)?,
        CompressionCodec::ZSTD => RawCodec::Zstd.decompress(&input, &mut output, size)?,
        CompressionCodec::LZO => Codec::Lzo.decompress(&input, &mut output, size)?,
        // Hadoop frames its LZ4 blocks. Early C++ writers gave the same name to a bare block.
        CompressionCodec::LZ4 => Codec::Lz4.decompress(&input, &mut output, size).or_else(|_| {
            output.clear();
            RawCodec::Lz4.decompress(&input, &mut output, size)
        })?,
        CompressionCodec::LZ4_RAW => RawCodec::Lz4.decompress(&input, &mut output, size)?,
        CompressionCodec::BROTLI => return Err(no_brotli()),
    }
    if output.len() != size {
        return Err(Error::corrupt(format!("a page holds {} bytes, and its header says {size}", output.len())));
    }
    Ok(output.into())
}

fn no_brotli() -> Error {
    Error::invalid("Parquet's BROTLI codec is not supported")
}
