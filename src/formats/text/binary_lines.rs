//! LazyBinarySerDe in a text file. Hive allows it, though it holds only rows whose bytes happen to have no line end.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;

use super::blocks::{first_line, without_line_end};
use crate::serdes::{Encoded, LineDecoder, RowDecoder, RowEncoder, Span, lazybinary};
use crate::{Error, FileFormat, Result, Scan};

pub struct BinaryLineDecoder {
    rows: Box<dyn RowDecoder>,
    buffer: Buffer,
    lines: Range<usize>,
}

impl BinaryLineDecoder {
    pub fn new(format: &FileFormat, scan: &Scan, file: &str) -> Self {
        Self { rows: lazybinary::row_decoder(format, scan, file), buffer: Buffer::default(), lines: 0..0 }
    }
}

impl LineDecoder for BinaryLineDecoder {
    fn load_lines(&mut self, buffer: Buffer, lines: Range<usize>, _: Option<u64>) -> Result<()> {
        (self.buffer, self.lines) = (buffer, lines);
        Ok(())
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while !self.lines.is_empty() {
            let mut records: Vec<Span> = Vec::new();
            while records.len() < Scan::BATCH_ROWS && !self.lines.is_empty() {
                let (start, rest) = (self.lines.start, &self.buffer[self.lines.clone()]);
                let line = &rest[..first_line(rest)];
                records.push((start..start + without_line_end(line).len()).into());
                self.lines.start += line.len();
            }
            if let Some(batch) = self.rows.decode(&self.buffer, &records)? {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }
}

pub struct BinaryLineEncoder {
    rows: Arc<dyn RowEncoder>,
    exact: bool,
}

impl BinaryLineEncoder {
    pub fn new(format: &FileFormat) -> Self {
        Self { rows: lazybinary::row_encoder(format), exact: format.is_exact() }
    }
}

impl RowEncoder for BinaryLineEncoder {
    fn encode(&self, batch: &RecordBatch, out: &mut Encoded) -> Result<()> {
        let mut rows = Encoded::default();
        self.rows.encode(batch, &mut rows)?;
        if !self.exact && memchr::memchr2(b'\n', b'\r', &rows.bytes).is_some() {
            return Err(Error::invalid("a row's LazyBinarySerDe bytes hold a line end; use STORED AS SEQUENCEFILE"));
        }
        for record in rows.records() {
            out.bytes.extend_from_slice(record);
            out.end_line(true);
        }
        Ok(())
    }
}
