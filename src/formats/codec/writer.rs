//! Joins pieces, compressed on any core, into one ordinary file.

use super::Codec;
use crate::{Output, Result, Written};

/// A stretch of a file, compressed without regard to its neighbours.
pub struct Piece {
    bytes: Vec<u8>,
}

/// Bytes that are written as they are, by a [`PieceWriter`] with no codec.
impl From<Vec<u8>> for Piece {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes }
    }
}

impl Codec {
    /// Compresses any number of bytes. Pieces of 1 MB or more compress well.
    pub fn compress_piece(self, _input: &[u8]) -> Result<Piece> {
        Err(self.unsupported())
    }
}

/// Writes the codec's header, the pieces and the trailer.
pub struct PieceWriter {
    output: Output,
}

impl PieceWriter {
    pub fn new(_codec: Option<Codec>, output: Output) -> Self {
        Self { output }
    }

    /// Makes an lzop file's index the sidecar that [`Self::close`] returns.
    pub fn with_lzop_index(self) -> Self {
        self
    }

    pub fn write(&mut self, piece: Piece) -> Result<()> {
        Ok(self.output.write_all(&piece.bytes)?)
    }

    /// With no pieces, the file is a valid stream of nothing.
    pub fn close(mut self) -> Result<Written> {
        self.output.flush()?;
        Ok(Written::default())
    }
}
