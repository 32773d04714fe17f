//! Hadoop's compression codecs.
//!
//! - [`RawCodec`] is an algorithm with no framing, for containers that frame their own blocks (ORC, Avro).
//! - [`Codec`] is an algorithm in Hadoop's framing, for text files and for the blocks of SequenceFile and RCFile.
//! - [`SplitReader`] reads the part of a file that belongs to a byte range.
//! - [`Codec::compress_piece`] runs on any core, and [`PieceWriter`] joins the pieces into one ordinary file.

mod blocks;
mod bzip2;
mod decoder;
mod deflate;
mod lzo;
mod lzop;
mod raw;
mod reader;
mod snappy;
#[cfg(test)]
mod tests;
mod writer;
mod zstd;

pub use lzop::lzop_index;
pub use raw::RawCodec;
pub use reader::SplitReader;
pub use writer::{Piece, PieceWriter};

use crate::io::cursor::Cursor;
use crate::{ByteSource, Error, Properties, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Codec {
    /// A zlib stream: Hadoop's `DefaultCodec`.
    Deflate,
    Gzip,
    Bzip2,
    Snappy,
    Lz4,
    Zstd,
    Lzo,
    Lzop,
}

/// Whether several cores can share one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Splitting {
    Always,
    /// Only a file that is a row of small streams, as those that combdb writes are.
    OwnFiles,
    Never,
}

impl Codec {
    pub const ALL: [Self; 8] =
        [Self::Deflate, Self::Gzip, Self::Bzip2, Self::Snappy, Self::Lz4, Self::Zstd, Self::Lzo, Self::Lzop];

    /// What is appended to an lzop file's name to name its index.
    pub const LZOP_INDEX_SUFFIX: &str = ".index";

    pub fn short_name(self) -> &'static str {
        match self {
            Self::Deflate => "deflate",
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
            Self::Lzo => "lzo",
            Self::Lzop => "lzop",
        }
    }

    /// The class that a SequenceFile's or an RCFile's header names.
    pub fn class_name(self) -> &'static str {
        self.class_names()[0]
    }

    /// The usual class, and then others that read and write the same bytes.
    fn class_names(self) -> &'static [&'static str] {
        match self {
            Self::Deflate => {
                &["org.apache.hadoop.io.compress.DefaultCodec", "org.apache.hadoop.io.compress.DeflateCodec"]
            }
            Self::Gzip => &["org.apache.hadoop.io.compress.GzipCodec"],
            Self::Bzip2 => &["org.apache.hadoop.io.compress.BZip2Codec"],
            Self::Snappy => &["org.apache.hadoop.io.compress.SnappyCodec"],
            Self::Lz4 => &["org.apache.hadoop.io.compress.Lz4Codec"],
            Self::Zstd => &["org.apache.hadoop.io.compress.ZStandardCodec", "io.airlift.compress.zstd.ZstdCodec"],
            Self::Lzo => &[
                "com.hadoop.compression.lzo.LzoCodec",
                "org.apache.hadoop.io.compress.LzoCodec",
                "io.airlift.compress.lzo.LzoCodec",
            ],
            Self::Lzop => &["com.hadoop.compression.lzo.LzopCodec", "io.airlift.compress.lzo.LzopCodec"],
        }
    }

    pub fn suffix(self) -> &'static str {
        match self {
            Self::Deflate => ".deflate",
            Self::Gzip => ".gz",
            Self::Bzip2 => ".bz2",
            Self::Snappy => ".snappy",
            Self::Lz4 => ".lz4",
            Self::Zstd => ".zst",
            Self::Lzo => ".lzo_deflate",
            Self::Lzop => ".lzo",
        }
    }

    pub fn splitting(self) -> Splitting {
        match self {
            Self::Bzip2 | Self::Snappy | Self::Lz4 | Self::Lzo | Self::Lzop => Splitting::Always,
            Self::Gzip | Self::Zstd => Splitting::OwnFiles,
            Self::Deflate => Splitting::Never,
        }
    }

    /// Takes a short name or a class, in any case. As in Hadoop, a class may lack its package and its `Codec`.
    pub fn from_name(name: &str) -> Result<Self> {
        let name = name.trim();
        let names_class = |class: &&str| {
            let simple = class.rsplit('.').next().unwrap_or(class);
            [class, simple, simple.trim_end_matches("Codec")].iter().any(|known| known.eq_ignore_ascii_case(name))
        };
        let is_named =
            |codec: &Self| codec.short_name().eq_ignore_ascii_case(name) || codec.class_names().iter().any(names_class);
        Self::ALL.into_iter().find(is_named).ok_or_else(|| {
            let known = Self::ALL.map(Self::short_name).join(", ");
            Error::invalid(format!("compression codec {name} was not found; use one of {known}, or its Hadoop class"))
        })
    }

    /// The codec that a text file's suffix names.
    pub fn from_path(path: &str) -> Option<Self> {
        let path = path.to_ascii_lowercase();
        Self::ALL.into_iter().find(|codec| path.ends_with(codec.suffix()))
    }

    /// The codec that the settings choose for new text files, SequenceFiles and RCFiles.
    pub fn for_output(properties: &Properties) -> Result<Option<Self>> {
        if !properties.get("hive.exec.compress.output").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            return Ok(None);
        }
        let name = properties.get("mapreduce.output.fileoutputformat.compress.codec");
        name.map_or(Ok(Self::Deflate), |name| Self::from_name(name)).map(Some)
    }

    /// Whether cutting this file into ranges lets several cores share it.
    pub fn is_splittable(self, source: &dyn ByteSource) -> Result<bool> {
        if self.splitting() != Splitting::OwnFiles {
            return Ok(self.splitting() == Splitting::Always);
        }
        let head = source.read(0..source.size().min(32))?;
        let head = &mut Cursor::over(&head);
        if self == Self::Gzip { deflate::is_marked_gzip(head) } else { zstd::starts_with_small_frame(head) }
    }

    /// Appends what one or more whole streams hold to `output`, and fails if that is more than `limit` bytes.
    pub fn decompress(self, input: &[u8], output: &mut Vec<u8>, limit: usize) -> Result<()> {
        match self {
            Self::Deflate => deflate::decompress(sirocco::Format::Zlib, input, output, limit),
            Self::Gzip => deflate::decompress(sirocco::Format::Gzip, input, output, limit),
            Self::Zstd => zstd::decompress(input, output, limit),
            Self::Bzip2 | Self::Snappy | Self::Lz4 | Self::Lzo | Self::Lzop => {
                let (mut decoder, mut input) = (self.decoder(), Cursor::over(input));
                let (start, mut buffer) = (output.len(), Vec::new());
                while let Some(decoded) = decoder.decode(&mut input, &mut buffer)? {
                    if output.len() - start + decoded.len() > limit {
                        return Err(too_large(limit));
                    }
                    output.extend_from_slice(&buffer[decoded]);
                }
                Ok(())
            }
        }
    }
}

fn too_large(limit: usize) -> Error {
    Error::corrupt(format!("a compressed block holds more than the {limit} bytes that it may"))
}
