//! Encodes and compresses a file's pieces on all cores, and writes them in order.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewArray};
use arrow::datatypes::DataType;
use combdb_types::arrays::arrow_schema;
use combdb_types::{Column, HiveType};

use super::binary_lines::BinaryLineEncoder;
use super::{BYTE_ORDER_MARK, MAX_LINE, Margins};
use crate::codec::{Codec, Piece, PieceWriter};
use crate::io::parallel::Pipeline;
use crate::serdes::{Encoded, RowEncoder, row_encoder};
use crate::{Container, Error, FileFormat, FileWriter, Output, Result, SerDe, Written};

/// About how much text a piece holds. Less compresses worse.
pub const PIECE: usize = 2 << 20;

pub fn write(format: &FileFormat, output: Output) -> Result<Box<dyn FileWriter>> {
    let codec = Codec::for_output(&format.properties)?;
    let margins = if format.is_exact() { Margins::NONE } else { Margins::new(format)? };
    Ok(Box::new(TextWriter {
        output: piece_writer(format, output)?,
        encoder: match format.serde {
            SerDe::LazyBinary => Arc::new(BinaryLineEncoder::new(format)),
            _ => row_encoder(format)?,
        },
        codec,
        pipeline: Pipeline::default(),
        batches: Vec::new(),
        held_bytes: 0,
        text_bytes: 0,
        header: Some(header(format, margins.header)),
        footer_lines: margins.footer,
    }))
}

pub fn piece_writer(format: &FileFormat, output: Output) -> Result<PieceWriter> {
    let writer = PieceWriter::new(Codec::for_output(&format.properties)?, output);
    Ok(if format.container == Container::LzoText { writer.with_lzop_index() } else { writer })
}

/// The last line names the columns, if the SerDe can write their names. The others are empty.
fn header(format: &FileFormat, lines: usize) -> Vec<u8> {
    let names = || {
        let columns: Vec<_> = format.columns.iter().map(|column| Column::new(&column.name, HiveType::String)).collect();
        let name = |column: &Column| Arc::new(StringViewArray::from(vec![&*column.name])) as ArrayRef;
        let batch = RecordBatch::try_new(arrow_schema(&columns), columns.iter().map(name).collect()).ok()?;
        let mut line = Encoded::default();
        row_encoder(&FileFormat { columns, ..format.clone() }).ok()?.encode(&batch, &mut line).ok()?;
        Some(line.bytes)
    };
    let mut header = vec![b'\n'; lines.saturating_sub(1)];
    if lines > 0 {
        header.extend(names().unwrap_or(vec![b'\n']));
    }
    header
}

struct TextWriter {
    output: PieceWriter<Output>,
    encoder: Arc<dyn RowEncoder>,
    codec: Option<Codec>,
    pipeline: Pipeline<Option<Piece>>,
    /// The rows of the next piece.
    batches: Vec<RecordBatch>,
    held_bytes: usize,
    text_bytes: usize,
    /// Until the first piece takes it.
    header: Option<Vec<u8>>,
    footer_lines: usize,
}

impl TextWriter {
    fn submit(&mut self, footer_lines: usize) -> Result<()> {
        let (batches, header) = (std::mem::take(&mut self.batches), self.header.take());
        let (encoder, codec, expected) = (self.encoder.clone(), self.codec, std::mem::take(&mut self.text_bytes));
        let job = move || {
            let starts_file = header.is_some();
            let mut text = Encoded { bytes: header.unwrap_or_default(), ends: Vec::new() };
            text.bytes.reserve(expected + expected / 4);
            for batch in batches {
                text.ends.clear();
                text.end_record();
                encoder.encode(&batch, &mut text)?;
                if text.ends.windows(2).any(|ends| ends[1] - ends[0] > MAX_LINE) {
                    return Err(Error::invalid(format!(
                        "a row is longer than the limit of {} MB for a line",
                        MAX_LINE >> 20
                    )));
                }
            }
            let mut text = text.bytes;
            if starts_file && text.starts_with(BYTE_ORDER_MARK) {
                // A reader drops the first one.
                text.splice(..0, BYTE_ORDER_MARK.iter().copied());
            }
            text.resize(text.len() + footer_lines, b'\n');
            match codec {
                Some(codec) if !text.is_empty() => codec.compress_piece(&text).map(Some),
                _ => Ok((!text.is_empty()).then(|| text.into())),
            }
        };
        let done = self.pipeline.submit(std::mem::take(&mut self.held_bytes) + expected, job)?;
        done.flatten().map_or(Ok(()), |piece| self.output.write(piece))
    }

    fn drain(&mut self) -> Result<()> {
        while let Some(piece) = self.pipeline.pop()? {
            piece.map_or(Ok(()), |piece| self.output.write(piece))?;
        }
        Ok(())
    }
}

/// About how long an array is as text. Its own size says little, since it may be a slice or share its buffers.
fn text_size(array: &dyn Array) -> usize {
    let children = |offsets: &[i32], values: &dyn Array| {
        let (first, last) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        text_size(&values.slice(first, last - first))
    };
    let lengths = |views: &[u128]| views.iter().map(|&view| view as u32 as usize).sum::<usize>();
    array.len()
        + match array.data_type() {
            DataType::Utf8View => lengths(array.as_string_view().views()),
            DataType::BinaryView => lengths(array.as_binary_view().views()),
            DataType::List(_) => children(array.as_list::<i32>().offsets(), array.as_list::<i32>().values()),
            DataType::Map(..) => children(array.as_map().offsets(), array.as_map().entries()),
            DataType::Struct(_) => array.as_struct().columns().iter().map(|field| text_size(field)).sum(),
            _ => 6 * array.len(),
        }
}

impl FileWriter for TextWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.text_bytes += batch.columns().iter().map(|array| text_size(array)).sum::<usize>();
        self.held_bytes += batch.get_array_memory_size();
        self.batches.push(batch.clone());
        // A few rows may hold on to large buffers.
        if self.text_bytes >= PIECE || self.held_bytes >= 16 * PIECE { self.submit(0) } else { Ok(()) }
    }

    fn buffered_bytes(&self) -> usize {
        self.held_bytes + self.pipeline.buffered_bytes()
    }

    fn flush(&mut self) -> Result<()> {
        if !self.batches.is_empty() {
            self.submit(0)?;
        }
        self.drain()
    }

    fn close(mut self: Box<Self>) -> Result<Written> {
        self.submit(self.footer_lines)?;
        self.drain()?;
        self.output.close()
    }
}
