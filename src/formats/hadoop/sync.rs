//! The header of a SequenceFile or an RCFile, and the sync markers by which both are split.
//!
//! A header ends with 16 random bytes, which recur between records after a length of -1. A split owns the records from
//! its first marker up to the first one beyond it, and the first split also those before any marker.

use std::ops::Range;

use crate::codec::Codec;
use crate::io::cursor::{Cursor, cut_short};
use crate::io::writable::put_text;
use crate::{Container, Error, FileFormat, Result};

const SEQUENCE_MAGIC: &[u8; 3] = b"SEQ";
const SEQUENCE_VERSION: u8 = 6;
const RCFILE_MAGIC: &[u8; 4] = b"RCF\x01";
const ESCAPE: [u8; 4] = [0xFF; 4];

/// RCFiles first had a SequenceFile's header, with these classes.
pub const RCFILE_CLASSES: [&str; 2] =
    ["org.apache.hadoop.hive.ql.io.RCFile$KeyBuffer", "org.apache.hadoop.hive.ql.io.RCFile$ValueBuffer"];

/// Reading more than this for a header would show in a statement's bytes read.
pub const HEADER_READ_AHEAD: usize = 256;
const SEARCH_READ_AHEAD: usize = 32 << 10;

pub struct Header {
    /// Those of the keys and of the values. Today's RCFile header has none.
    pub classes: Option<[String; 2]>,
    pub codec: Option<Codec>,
    pub compresses_blocks: bool,
    pub metadata: Vec<(String, String)>,
    /// With the length of -1 before it.
    pub marker: [u8; 20],
}

/// Hadoop cannot read lzop streams inside these containers, so plain LZO stands in for them.
pub fn output_codec(format: &FileFormat) -> Result<Option<Codec>> {
    Ok(Codec::for_output(&format.properties)?.map(|codec| if codec == Codec::Lzop { Codec::Lzo } else { codec }))
}

pub fn new_marker() -> [u8; 20] {
    marker(rand::random())
}

fn marker(hash: [u8; 16]) -> [u8; 20] {
    let mut marker = [0xFF; 20];
    marker[ESCAPE.len()..].copy_from_slice(&hash);
    marker
}

impl Header {
    /// Fails unless the file is of the `expected` container.
    pub fn read(input: &mut Cursor<'_>, expected: Container) -> Result<Self> {
        let header = Self::parse(input).map_err(|e| input.locate(e, 0))?;
        header.filter(|header| header.holds_columns() == (expected == Container::RcFile)).ok_or_else(|| {
            input.locate(Error::corrupt(format!("the file does not have the header of {}", expected.name())), 0)
        })
    }

    fn holds_columns(&self) -> bool {
        self.classes.as_ref().is_none_or(|[key, _]| key == RCFILE_CLASSES[0])
    }

    fn parse(input: &mut Cursor<'_>) -> Result<Option<Self>> {
        let string = |input: &mut Cursor<'_>| Ok::<_, Error>(String::from_utf8_lossy(input.text()?).into_owned());
        let (classes, version) = match input.peek(4)?.first_chunk::<4>().copied() {
            Some(magic) if &magic == RCFILE_MAGIC => input.skip(4).map(|()| (None, SEQUENCE_VERSION))?,
            Some([magic @ .., version @ 4..=SEQUENCE_VERSION]) if &magic == SEQUENCE_MAGIC => {
                input.skip(4)?;
                (Some([string(input)?, string(input)?]), version)
            }
            _ => return Ok(None),
        };
        let is_compressed = input.byte()? != 0;
        let compresses_blocks = classes.is_some() && input.byte()? != 0;
        let codec = match (is_compressed, version) {
            (false, _) => None,
            (true, 4) => Some(Codec::Deflate),
            (true, _) => Some(Codec::from_name(&string(input)?)?),
        };
        let entry_count = if version == SEQUENCE_VERSION { input.u32()? } else { 0 };
        if entry_count > u16::MAX.into() {
            return Err(Error::corrupt(format!("the header claims {entry_count} entries of metadata")));
        }
        let metadata = (0..entry_count).map(|_| Ok((string(input)?, string(input)?))).collect::<Result<_>>()?;
        Ok(Some(Self { classes, codec, compresses_blocks, metadata, marker: marker(input.array()?) }))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        match &self.classes {
            None => bytes.extend(RCFILE_MAGIC),
            Some(classes) => {
                bytes.extend(SEQUENCE_MAGIC);
                bytes.push(SEQUENCE_VERSION);
                classes.iter().for_each(|class| put_text(&mut bytes, class.as_bytes()));
            }
        }
        bytes.push(self.codec.is_some().into());
        bytes.extend(self.classes.as_ref().map(|_| u8::from(self.compresses_blocks)));
        self.codec.iter().for_each(|codec| put_text(&mut bytes, codec.class_name().as_bytes()));
        bytes.extend((self.metadata.len() as u32).to_be_bytes());
        for text in self.metadata.iter().flat_map(|(key, value)| [key, value]) {
            put_text(&mut bytes, text.as_bytes());
        }
        bytes.extend(&self.marker[ESCAPE.len()..]);
        bytes
    }

    pub fn codec_name(&self) -> String {
        self.codec.map_or("none", Codec::short_name).to_owned()
    }
}

/// Walks the records of one split.
pub struct Split<'a> {
    pub input: Cursor<'a>,
    marker: [u8; 20],
    end: u64,
    /// Then a marker is never the last thing in the file. Among plain records, a writer may put one anywhere.
    markers_start_blocks: bool,
}

impl<'a> Split<'a> {
    /// `input` is at the end of `header`, or at a later record. Reads then fetch at least `read_ahead` bytes.
    pub fn enter(mut input: Cursor<'a>, header: &Header, range: Range<u64>, read_ahead: usize) -> Result<Self> {
        if !range.contains(&0) {
            input.seek(range.start.max(input.offset()));
            Self::find_marker(&mut input, &header.marker, range.end).map_err(|e| input.locate(e, range.start))?;
        }
        input.set_read_ahead(read_ahead);
        let markers_start_blocks = header.compresses_blocks || header.holds_columns();
        Ok(Self { input, marker: header.marker, end: range.end, markers_start_blocks })
    }

    fn find_marker(input: &mut Cursor<'_>, marker: &[u8], end: u64) -> Result<()> {
        if input.offset() < end && input.peek(marker.len())?.starts_with(marker) {
            return Ok(());
        }
        input.set_read_ahead(SEARCH_READ_AHEAD);
        if !input.find(marker, end)? {
            input.seek(u64::MAX);
        }
        Ok(())
    }

    /// Steps over markers, and tells whether the split has another record.
    #[inline]
    pub fn has_record(&mut self) -> Result<bool> {
        while self.input.peek(ESCAPE.len())?.starts_with(&ESCAPE) {
            let offset = self.input.offset();
            if self.input.array()? != self.marker {
                return Err(Error::corrupt("a sync marker differs from the header's"));
            }
            if self.markers_start_blocks && self.input.is_at_end() {
                return Err(cut_short());
            }
            if offset >= self.end {
                self.input.seek(u64::MAX);
            }
        }
        Ok(!self.input.is_at_end())
    }
}
