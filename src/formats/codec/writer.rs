//! Joins pieces, compressed on any core, into one ordinary file.

use std::io::Write;

use super::bzip2::{self, Joiner};
use super::deflate::Level;
use super::{Codec, RawCodec, blocks, deflate, lzop, zstd};
use crate::{Output, Result, Written};

/// A gzip file of one piece below this size is not marked for splitting, and so is as short as gzip allows.
const SMALL_PIECE_BYTES: usize = 64 << 10;

/// A stretch of a file, compressed without regard to its neighbours.
pub struct Piece {
    bytes: Vec<u8>,
    joint: Joint,
}

/// What it takes to join a piece to those before it.
enum Joint {
    None,
    Zlib { adler32: u32, length: usize },
    GzipMember,
    Bzip2(bzip2::Blocks),
    Lzop { block_starts: Vec<usize> },
}

/// Bytes that are written as they are, by a [`PieceWriter`] with no codec.
impl From<Vec<u8>> for Piece {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, joint: Joint::None }
    }
}

impl Codec {
    /// Compresses any number of bytes. Pieces of 1 MB or more compress well.
    pub fn compress_piece(self, input: &[u8]) -> Result<Piece> {
        let mut bytes = Vec::new();
        let joint = match self {
            Self::Deflate => {
                deflate::compress_open_ended(input, &mut bytes)?;
                Joint::Zlib { adler32: libdeflater::adler32(input), length: input.len() }
            }
            Self::Gzip => {
                bytes = deflate::compress_member(input)?;
                Joint::GzipMember
            }
            Self::Bzip2 => Joint::Bzip2(bzip2::compress(input)?),
            Self::Lzop => Joint::Lzop { block_starts: lzop::compress(input, &mut bytes) },
            // Hadoop takes an empty block for the end of the file.
            _ if input.is_empty() => Joint::None,
            Self::Snappy | Self::Lz4 | Self::Lzo | Self::Zstd => {
                self.compress(input, &mut bytes).map(|()| Joint::None)?
            }
        };
        Ok(Piece { bytes, joint })
    }

    /// Appends `input` to `output` as one whole stream.
    pub fn compress(self, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Deflate => deflate::compress(sirocco::Format::Zlib, Level::Usual, input, output),
            Self::Gzip => deflate::compress(sirocco::Format::Gzip, Level::Usual, input, output),
            Self::Snappy => blocks::compress(RawCodec::Snappy, input, output),
            Self::Lz4 => blocks::compress(RawCodec::Lz4, input, output),
            Self::Lzo => blocks::compress(RawCodec::Lzo, input, output),
            Self::Zstd => zstd::compress(input, output),
            Self::Bzip2 | Self::Lzop => {
                let mut writer = PieceWriter::new(Some(self), output);
                writer.write(self.compress_piece(input)?)?;
                writer.close().map(drop)
            }
        }
    }
}

/// Writes the codec's header, the pieces and the trailer.
pub struct PieceWriter<W = Output> {
    codec: Option<Codec>,
    output: W,
    offset: u64,
    adler32: u32,
    bzip2: Joiner,
    /// A gzip file's first member, if it is small, until it is known whether more follow.
    lone_member: Option<Vec<u8>>,
    lzop_index: Option<Vec<u8>>,
}

impl<W: Write> PieceWriter<W> {
    pub fn new(codec: Option<Codec>, output: W) -> Self {
        Self { codec, output, offset: 0, adler32: 1, bzip2: Joiner::default(), lone_member: None, lzop_index: None }
    }

    /// Makes an lzop file's index the sidecar that [`Self::close`] returns.
    pub fn with_lzop_index(self) -> Self {
        Self { lzop_index: (self.codec == Some(Codec::Lzop)).then(Vec::new), ..self }
    }

    pub fn write(&mut self, Piece { bytes, joint }: Piece) -> Result<()> {
        self.start()?;
        match joint {
            Joint::None => {}
            Joint::Zlib { adler32, length } => self.adler32 = deflate::join_adler32(self.adler32, adler32, length),
            Joint::GzipMember => return self.write_gzip_member(bytes),
            Joint::Bzip2(blocks) => {
                let joined = self.bzip2.join(&blocks);
                return self.put(&joined);
            }
            Joint::Lzop { block_starts } => {
                if let Some(index) = &mut self.lzop_index {
                    index.extend(block_starts.iter().flat_map(|&start| (self.offset + start as u64).to_be_bytes()));
                }
            }
        }
        self.put(&bytes)
    }

    fn write_gzip_member(&mut self, member: Vec<u8>) -> Result<()> {
        if self.offset == 0 && self.lone_member.is_none() && member.len() < SMALL_PIECE_BYTES {
            self.lone_member = Some(member[..].into());
            return Ok(());
        }
        for member in self.lone_member.take().into_iter().chain([member]) {
            self.put(&deflate::marked_gzip_header(self.offset))?;
            self.put(&member)?;
        }
        Ok(())
    }

    /// With no pieces, the file is a valid stream of nothing.
    pub fn close(mut self) -> Result<Written> {
        self.start()?;
        let mut trailer = Vec::new();
        match (self.codec, self.lone_member.take()) {
            (_, Some(member)) => trailer = [&deflate::PLAIN_GZIP_HEADER[..], &member].concat(),
            (Some(Codec::Deflate), _) => trailer = deflate::zlib_trailer(self.adler32),
            (Some(Codec::Bzip2), _) => trailer = self.bzip2.trailer(),
            (Some(Codec::Lzop), _) => trailer = vec![0; 4],
            (Some(codec), _) if self.offset == 0 => codec.compress(&[], &mut trailer)?,
            _ => {}
        }
        self.put(&trailer)?;
        self.output.flush()?;
        Ok(Written { sidecar: self.lzop_index.map(|index| (Codec::LZOP_INDEX_SUFFIX, index)) })
    }

    fn start(&mut self) -> Result<()> {
        match self.codec {
            _ if self.offset > 0 => Ok(()),
            Some(Codec::Deflate) => self.put(&deflate::ZLIB_HEADER),
            Some(Codec::Bzip2) => self.put(&bzip2::HEADER),
            Some(Codec::Lzop) => self.put(&lzop::header()),
            _ => Ok(()),
        }
    }

    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.offset += bytes.len() as u64;
        Ok(self.output.write_all(bytes)?)
    }
}
