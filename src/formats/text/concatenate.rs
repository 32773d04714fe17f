//! Joins text files line by line, without parsing, so that a value which does not parse is kept.

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_16BE};

use super::blocks::{Blocks, first_line};
use super::lead::Lead;
use super::write::{PIECE, piece_writer};
use super::{BYTE_ORDER_MARK, Margins};
use crate::codec::{Codec, Piece, PieceWriter, SplitReader};
use crate::format::concatenate::Files;
use crate::io::parallel::Pipeline;
use crate::serdes::QuoteTracker;
use crate::{ByteSource, FileFormat, Output, Result, SerDe, Written};

/// Keeps the first file's header and the last file's footer.
pub fn concatenate(format: &FileFormat, files: impl Files, output: Output) -> Result<Written> {
    let (margins, utf16) = (Margins::new(format)?, format.utf16()?);
    let open = |file: &Arc<dyn ByteSource>, margins| {
        let split = SplitReader::open(file.clone(), Codec::from_path(file.name()), 0..file.size());
        split.map(|split| Blocks::new(split, margins, utf16, file.size()))
    };
    let (codec, output) = (Codec::for_output(&format.properties)?, piece_writer(format, output)?);
    let mut lines = Lines { codec, utf16, output, pipeline: Pipeline::default(), text: Vec::new(), starts_file: true };
    let mut footer = Vec::new();
    for (number, file) in files.enumerate() {
        let file = file?;
        let mut margins = margins;
        if let Some(quotes) = QuoteTracker::new(format)?
            && margins.header > 0
        {
            let lines = header_lines(open(&file, Margins::NONE)?, Lead::of_header(quotes, margins.header));
            margins.header = margins.header.max(lines.map_err(|e| e.at(file.name(), 0))?);
        }
        if number == 0 {
            let (mut blocks, mut missing) = (open(&file, Margins::NONE)?, margins.header);
            while missing > 0
                && let Some(block) = blocks.next().map_err(|e| e.at(file.name(), 0))?
            {
                missing -= take_lines(&block.buffer[block.lines], missing, &mut lines.text);
            }
            lines.text.resize(lines.text.len() + missing, b'\n');
        }
        let mut blocks = open(&file, margins)?;
        while let Some(block) = blocks.next().map_err(|e| e.at(file.name(), blocks.offset()))? {
            lines.text.extend_from_slice(&block.buffer[block.lines]);
            // A CR may lie inside quotes, where a line feed after it would change the value.
            if lines.text.len() >= PIECE && (lines.text.ends_with(b"\n") || format.serde != SerDe::OpenCsv) {
                lines.submit()?;
            }
        }
        lines.end_line();
        footer = blocks.footer().to_vec();
    }
    let missing = margins.footer - take_lines(&footer, margins.footer, &mut lines.text);
    lines.text.resize(lines.text.len() + missing, b'\n');
    lines.close()
}

/// How many lines a header has, with the line ends inside its quotes.
fn header_lines(mut blocks: Blocks, mut lead: Lead) -> Result<usize> {
    let mut count = 0;
    while let Some(mut block) = blocks.next()? {
        count += lead.trim(&mut block)?;
        if !block.lines.is_empty() {
            break;
        }
    }
    lead.finish().map(|()| count)
}

/// Appends up to `count` lines, and returns how many.
fn take_lines(mut lines: &[u8], count: usize, text: &mut Vec<u8>) -> usize {
    let mut taken = 0;
    while taken < count
        && let Some(line @ [.., last]) = lines.split_off(..first_line(lines))
    {
        text.extend_from_slice(line);
        // Else an empty line after it would become its line feed.
        text.extend((*last == b'\r').then_some(b'\n'));
        taken += 1;
    }
    taken
}

struct Lines {
    codec: Option<Codec>,
    /// Lines in this encoding have been decoded, and are encoded again.
    utf16: Option<&'static Encoding>,
    output: PieceWriter,
    pipeline: Pipeline<Piece>,
    text: Vec<u8>,
    starts_file: bool,
}

impl Lines {
    fn end_line(&mut self) {
        self.text.extend(self.text.ends_with(b"\r").then_some(b'\n'));
    }

    fn submit(&mut self) -> Result<()> {
        self.end_line();
        let (mut text, codec, utf16) = (std::mem::take(&mut self.text), self.codec, self.utf16);
        // A reader drops the first mark.
        if std::mem::take(&mut self.starts_file) && (utf16.is_some() || text.starts_with(BYTE_ORDER_MARK)) {
            text.splice(..0, BYTE_ORDER_MARK.iter().copied());
        }
        let piece = self.pipeline.submit(text.len(), move || {
            if let Some(encoding) = utf16 {
                let bytes = if encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
                text = String::from_utf8_lossy(&text).encode_utf16().flat_map(bytes).collect();
            }
            match codec {
                Some(codec) => codec.compress_piece(&text),
                None => Ok(text.into()),
            }
        })?;
        piece.map_or(Ok(()), |piece| self.output.write(piece))
    }

    fn close(mut self) -> Result<Written> {
        self.submit()?;
        while let Some(piece) = self.pipeline.pop()? {
            self.output.write(piece)?;
        }
        self.output.close()
    }
}
