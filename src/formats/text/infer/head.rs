//! Looks into a text file without a table's decoder.

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};

use crate::codec::{Codec, SplitReader};
use crate::text::Margins;
use crate::text::advice::refuse_other_bytes;
use crate::text::blocks::{Block, Blocks, first_line, without_line_end};
use crate::{ByteSource, FileFormat, Result};

const FIRST_READ: usize = 4 << 10;
const MOST_BYTES: usize = 4 << 20;

/// The start of a file.
pub struct Head {
    pub text: String,
    /// Otherwise its last line may be cut.
    pub is_whole: bool,
    pub is_utf16: bool,
}

impl Head {
    /// Reads at least so many lines, unless they are very long.
    pub fn read(format: &FileFormat, source: &Arc<dyn ByteSource>, lines: usize) -> Result<Self> {
        let lines = lines + Margins::new(format)?.header;
        let (mut reader, mut bytes, mut is_whole) = (open(source)?, Vec::new(), false);
        while !is_whole && bytes.len() < MOST_BYTES && memchr::memchr2_iter(b'\n', b'\r', &bytes).count() <= 2 * lines {
            let (start, step) = (bytes.len(), if source.is_remote() { 16 * FIRST_READ } else { FIRST_READ });
            bytes.resize(start + step.max(3 * start), 0);
            let end = start + reader.read(&mut bytes[start..])?;
            is_whole = end < bytes.len();
            bytes.truncate(end);
        }
        let utf16 =
            Encoding::for_bom(&bytes).map(|(encoding, _)| encoding).filter(|it| *it != UTF_8).or(format.utf16()?);
        if utf16.is_none() {
            refuse_other_bytes(&bytes).map_err(|error| error.at(source.name(), 0))?;
        }
        let text = match format.charset()? {
            Some(charset) => charset.decode(&bytes).0,
            None => utf16.unwrap_or(UTF_8).decode(&bytes).0,
        };
        Ok(Self { text: text.into_owned(), is_whole, is_utf16: utf16.is_some() })
    }

    /// The text without its first lines.
    pub fn after_lines(&self, count: usize) -> &str {
        (0..count).fold(&self.text, |rest, _| &rest[first_line(rest.as_bytes())..])
    }
}

fn open(source: &Arc<dyn ByteSource>) -> Result<SplitReader> {
    SplitReader::open(source.clone(), Codec::from_path(source.name()), 0..source.size())
}

/// The number of the first line that starts this record, and how many follow it if they are few.
pub fn find_line(
    format: &FileFormat,
    source: &Arc<dyn ByteSource>,
    record: &[u8],
) -> Result<Option<(u64, Option<u64>)>> {
    const FEW: u64 = 3;
    let (wanted, charset) = (without_line_end(&record[..first_line(record)]), format.charset()?);
    let mut blocks = Blocks::new(open(source)?, Margins::NONE, format.utf16()?, source.size());
    let (mut count, mut found) = (0, None);
    while let Some(Block { buffer, lines, .. }) = blocks.next()? {
        let decoded = charset.as_ref().map(|charset| charset.decode(&buffer[lines.clone()]).0);
        let mut rest = decoded.as_deref().map_or(&buffer[lines], str::as_bytes);
        while let Some(line) = rest.split_off(..first_line(rest)).filter(|line| !line.is_empty()) {
            count += 1;
            match found {
                None if without_line_end(line) == wanted => found = Some(count),
                Some(number) if count >= number + FEW => return Ok(Some((number, None))),
                _ => {}
            }
        }
    }
    Ok(found.map(|number| (number, Some(count - number))))
}
