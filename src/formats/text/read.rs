use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;

use super::advice::{Adviser, Occasion};
use super::binary_lines::BinaryLineDecoder;
use super::blocks::{Block, Blocks};
use super::lead::Lead;
use super::{JsonLines, Margins, is_read_whole};
use crate::codec::{Codec, SplitReader};
use crate::serdes::{LineDecoder, QuoteTracker, TextDecoder};
use crate::{Batches, ByteSource, FileFormat, Result, Scan, SerDe, Watch};

pub fn read(format: &FileFormat, source: Arc<dyn ByteSource>, range: Range<u64>, scan: &Scan) -> Result<Batches> {
    read_for(Occasion::Query, format, source, range, scan)
}

pub(super) fn read_for(
    occasion: Occasion,
    format: &FileFormat,
    source: Arc<dyn ByteSource>,
    mut range: Range<u64>,
    scan: &Scan,
) -> Result<Batches> {
    let (name, codec) = (source.name().to_owned(), Codec::from_path(source.name()));
    let decoder: Box<dyn LineDecoder> = match format.serde {
        SerDe::LazyBinary => Box::new(BinaryLineDecoder::new(format, scan, &name)),
        _ => Box::new(TextDecoder::new(format, scan, &name)?),
    };
    // As in Hive, offsets in a compressed file count the bytes that it holds, from its start.
    let is_whole = is_read_whole(format)? || (codec.is_some() && scan.wants_offsets());
    if range.is_empty() || source.size() == 0 || (is_whole && range.start > 0) {
        return Ok(Box::new(std::iter::empty()));
    }
    if is_whole {
        range.end = source.size();
    }
    if let (Some(Watch::Check(guess)), 0) = (&scan.watch, range.start) {
        guess.inference.check_header(&source)?;
    }
    let utf16 = format.utf16()?;
    let mut margins = Margins::new(format)?;
    let adviser =
        (range.start == 0).then(|| Adviser::new(format, margins.header, occasion, &scan.notices)).transpose()?;
    let start = ((codec.is_none() || scan.wants_offsets()) && utf16.is_none()).then_some(range.start);
    let expected_bytes = (range.end - range.start).saturating_mul(if start.is_some() { 1 } else { 8 });
    let lead = QuoteTracker::new(format)?.map(|quotes| match range.start {
        0 => Lead::of_header(quotes, std::mem::take(&mut margins.header)),
        start => Lead::of_split(quotes, source.clone(), start),
    });
    let blocks = Blocks::new(SplitReader::open(source, codec, range)?, margins, utf16, expected_bytes);
    let blocks = blocks.with_json_lines(JsonLines::new(format)?);
    let mut reader = Some(Reader { blocks, lead, decoder, adviser, start, name });
    Ok(Box::new(std::iter::from_fn(move || {
        let open = reader.as_mut()?;
        let batch = open.next().map_err(|error| error.at(&open.name, open.blocks.offset())).transpose();
        if !matches!(batch, Some(Ok(_))) {
            reader = None;
        }
        batch
    })))
}

struct Reader {
    blocks: Blocks,
    lead: Option<Lead>,
    decoder: Box<dyn LineDecoder>,
    /// Waits for the file's first block.
    adviser: Option<Adviser>,
    /// Where the split starts, if its bytes are the file's own.
    start: Option<u64>,
    name: String,
}

impl Reader {
    fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.decoder.next_batch()? {
                return Ok(Some(batch));
            }
            let Some(Block { buffer, lines, origin }) = self.next_block()? else {
                return self.decoder.finish().map(|()| None);
            };
            if let Some(adviser) = self.adviser.take() {
                adviser
                    .review(&buffer[..lines.end], lines.start, &self.name)
                    .map_err(|error| error.at(&self.name, 0))?;
            }
            self.decoder.load_lines(buffer, lines, self.start.map(|start| start + origin))?;
        }
    }

    fn next_block(&mut self) -> Result<Option<Block>> {
        loop {
            let mut block = self.blocks.next()?;
            if block.is_none() && (self.decoder.is_in_record() || self.lead.as_ref().is_some_and(Lead::is_in_header)) {
                block = self.blocks.line_beyond()?;
            }
            let Some(mut block) = block else {
                return self.lead.as_ref().map_or(Ok(()), Lead::finish).map(|()| None);
            };
            if let Some(lead) = &mut self.lead {
                lead.trim(&mut block)?;
            }
            if !block.lines.is_empty() {
                return Ok(Some(block));
            }
        }
    }
}
