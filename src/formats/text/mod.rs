//! Text files: one record on each line, in any codec. LF, CRLF and a lone CR all end a line.

mod advice;
mod binary_lines;
mod blocks;
mod concatenate;
mod infer;
mod json_lines;
mod lead;
mod read;
#[cfg(test)]
mod tests;
mod write;

use std::sync::Arc;

use self::advice::Occasion;
pub(crate) use self::concatenate::concatenate;
pub use self::infer::{Inference, Surveyed};
use self::json_lines::JsonLines;
pub(crate) use self::read::read;
use self::read::read_for;
pub(crate) use self::write::write;
use crate::codec::Codec;
use crate::{ByteSource, Error, FileFormat, FileSummary, Result, Scan, SerDe, serdes};

/// The longest line that is read, in bytes.
pub const MAX_LINE: usize = 256 << 20;

const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

/// The lines at each end of a file that are not rows.
#[derive(Clone, Copy)]
struct Margins {
    header: usize,
    footer: usize,
}

impl Margins {
    const NONE: Self = Self { header: 0, footer: 0 };
    const MAX: usize = 1_000_000;

    fn new(format: &FileFormat) -> Result<Self> {
        const RECORD_END: &str = "textinputformat.record.delimiter";
        if format.raw_property(RECORD_END).is_some_and(|end| !matches!(end, "" | "\n" | "\r\n")) {
            return Err(Error::invalid(format!("'{RECORD_END}' is not supported: a record ends with its line")));
        }
        let count = |key| format.number(key, 0, 0..=Self::MAX);
        Ok(Self { header: count("skip.header.line.count")?, footer: count("skip.footer.line.count")? })
    }
}

pub(crate) fn validate(format: &FileFormat) -> Result<()> {
    Margins::new(format)?;
    if format.serde == SerDe::LazyBinary { Ok(()) } else { serdes::validate(format) }
}

/// Only a file's first split knows where its header ends, and only its last where its footer starts. One line of
/// header is no trouble, since the first line always belongs to the first split.
fn is_read_whole(format: &FileFormat) -> Result<bool> {
    let Margins { header, footer } = Margins::new(format)?;
    Ok(header > 1 || footer > 0 || format.utf16()?.is_some() || JsonLines::new(format)?.is_some())
}

pub(crate) fn is_splittable(format: &FileFormat, source: &dyn ByteSource) -> Result<bool> {
    if is_read_whole(format)? {
        return Ok(false);
    }
    Codec::from_path(source.name()).map_or(Ok(true), |codec| codec.is_splittable(source))
}

pub(crate) fn file_suffix(format: &FileFormat) -> Result<&'static str> {
    Ok(Codec::for_output(&format.properties)?.map_or("", Codec::suffix))
}

pub(crate) fn summarize(source: &dyn ByteSource) -> FileSummary {
    FileSummary {
        codec: Codec::from_path(source.name()).map_or("none", Codec::short_name).into(),
        ..Default::default()
    }
}

impl FileFormat {
    /// Reads the head of a text file as a query would, and says what is plainly wrong and which clause mends it.
    /// Other containers give nothing.
    pub fn review_text(&self, source: Arc<dyn ByteSource>) -> Vec<String> {
        if !self.has_lines() {
            return Vec::new();
        }
        let scan = Scan { projection: (0..self.columns.len()).collect(), ..Scan::default() };
        let (name, size) = (source.name().to_owned(), source.size());
        let head =
            read_for(Occasion::Load, self, source, 0..size, &scan).and_then(|mut batches| batches.next().transpose());
        head.map_or_else(|error| vec![error.at(&name, 0).to_string()], |_| scan.notices.lines())
    }
}
