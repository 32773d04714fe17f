use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;

use super::advice::{Adviser, Occasion};
use super::binary_lines::BinaryLineDecoder;
use super::blocks::{Block, Blocks};
use super::{Margins, is_read_whole};
use crate::codec::{Codec, SplitReader};
use crate::serdes::{LineDecoder, TextDecoder, is_utf16};
use crate::{Batches, ByteSource, FileFormat, Result, Scan, SerDe};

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
    let is_whole = is_read_whole(format)?;
    if range.is_empty() || source.size() == 0 || (is_whole && range.start > 0) {
        return Ok(Box::new(std::iter::empty()));
    }
    if is_whole {
        range.end = source.size();
    }
    let utf16 = format.encoding()?.filter(|encoding| is_utf16(encoding));
    let margins = Margins::new(format)?;
    let adviser =
        (range.start == 0).then(|| Adviser::new(format, margins.header, occasion, &scan.notices)).transpose()?;
    let start = (codec.is_none() && utf16.is_none()).then_some(range.start);
    let expected_bytes = (range.end - range.start).saturating_mul(if start.is_some() { 1 } else { 8 });
    let blocks = Blocks::new(SplitReader::open(source, codec, range)?, margins, utf16, expected_bytes);
    let mut reader = Some(Reader { blocks, decoder, adviser, start, name });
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
            let Some(Block { buffer, lines, origin }) = self.blocks.next()? else { return Ok(None) };
            if let Some(adviser) = self.adviser.take() {
                adviser
                    .review(&buffer[..lines.end], lines.start, &self.name)
                    .map_err(|error| error.at(&self.name, 0))?;
            }
            self.decoder.load_lines(buffer, lines, self.start.map(|start| start + origin));
        }
    }
}
