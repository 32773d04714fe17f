//! What the decoders of all codecs have in common.

use std::ops::Range;

use super::{Codec, RawCodec, blocks, bzip2, deflate, lzop, zstd};
use crate::Result;
use crate::io::cursor::Cursor;

/// Decodes a file, in steps of bounded size.
pub(super) trait Decoder: Send {
    /// Takes one step, or returns `None` at the end of the file. Returns which bytes of `buffer` it decoded, perhaps
    /// none. `buffer` is scratch memory that only grows, so that it is cleared once.
    ///
    /// A step never passes a place that [`Self::enter`] could choose.
    fn decode(&mut self, input: &mut Cursor<'_>, buffer: &mut Vec<u8>) -> Result<Option<Range<usize>>>;

    /// On a new decoder, moves to the first place in `range` where decoding can start, if there is one. Whether a place
    /// is chosen depends on the file alone, so neighbouring splits agree on where one ends and the other starts.
    fn enter(&mut self, input: &mut Cursor<'_>, range: Range<u64>) -> Result<bool>;

    /// In bits from the start of the file.
    fn position(&self, input: &Cursor<'_>) -> u64 {
        input.offset() * 8
    }
}

impl Codec {
    pub(super) fn decoder(self) -> Box<dyn Decoder> {
        match self {
            Self::Deflate => Box::new(deflate::Inflater::new(sirocco::Format::Zlib)),
            Self::Gzip => Box::new(deflate::Inflater::new(sirocco::Format::Gzip)),
            Self::Bzip2 => Box::<bzip2::Streams>::default(),
            Self::Snappy => Box::new(blocks::Blocks::new(RawCodec::Snappy)),
            Self::Lz4 => Box::new(blocks::Blocks::new(RawCodec::Lz4)),
            Self::Lzo => Box::new(blocks::Blocks::new(RawCodec::Lzo)),
            Self::Lzop => Box::<lzop::Streams>::default(),
            Self::Zstd => Box::<zstd::Frames>::default(),
        }
    }
}

/// The first `length` bytes of a scratch buffer.
pub(super) fn space<T: Copy + Default>(buffer: &mut Vec<T>, length: usize) -> &mut [T] {
    if buffer.len() < length {
        buffer.resize(length, T::default());
    }
    &mut buffer[..length]
}

/// Moves to the first place in `range` that `search` suggests and `confirm` accepts. `search` looks at windows of
/// `width` bytes; `confirm` may move the cursor, and fails on bytes that only looked right.
pub(super) fn enter_where(
    input: &mut Cursor<'_>,
    range: Range<u64>,
    width: usize,
    search: impl Fn(&[u8]) -> Option<usize>,
    mut confirm: impl FnMut(&mut Cursor<'_>) -> Result<bool>,
) -> Result<bool> {
    input.seek(range.start);
    while input.find_by(width, range.end, &search)? {
        let candidate = input.offset();
        let is_confirmed = match confirm(input) {
            Err(crate::Error::Corrupt(_)) => false,
            result => result?,
        };
        input.seek(candidate + u64::from(!is_confirmed));
        if is_confirmed {
            return Ok(true);
        }
    }
    Ok(false)
}
