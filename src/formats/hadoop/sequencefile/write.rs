use std::sync::Arc;

use arrow::array::RecordBatch;

use super::read::{Records, Writables};
use super::{BYTES_CLASS, TEXT_CLASS};
use crate::codec::Codec;
use crate::format::concatenate::Files;
use crate::hadoop::sync::{Header, new_marker, output_codec};
use crate::io::groups::{Group, GroupWriter, Layout, Limits};
use crate::io::writable::{MAX_LENGTH, int_length, put_text, put_vlong};
use crate::serdes::{self, Encoded, RowEncoder, lazybinary};
use crate::{Error, FileFormat, FileWriter, Output, Result, SerDe, Written};

/// An empty `BytesWritable`.
const KEY: [u8; 4] = [0; 4];
/// Bytes of rows between the sync markers of a file that has no blocks.
const SYNC_INTERVAL: usize = 512 << 10;

#[derive(Clone, Copy)]
enum Compression {
    None,
    Record(Codec),
    Block { codec: Codec, bytes: usize },
}

impl Compression {
    fn of(format: &FileFormat) -> Result<Self> {
        const TYPE: &str = "mapreduce.output.fileoutputformat.compress.type";
        let Some(codec) = output_codec(format)? else { return Ok(Self::None) };
        match format.property(TYPE).unwrap_or("BLOCK").to_uppercase().as_str() {
            "NONE" => Ok(Self::None),
            "RECORD" => Ok(Self::Record(codec)),
            "BLOCK" => Ok(Self::Block {
                codec,
                bytes: format.number("io.seqfile.compress.blocksize", 1_000_000, 1..=MAX_LENGTH)?,
            }),
            other => Err(Error::invalid(format!("{TYPE} is '{other}', and must be NONE, RECORD or BLOCK"))),
        }
    }
}

pub fn validate(format: &FileFormat) -> Result<()> {
    Compression::of(format)?;
    if format.serde == SerDe::LazyBinary { Ok(()) } else { serdes::validate(format) }
}

/// Copies each row's bytes as they are, so that a value which does not parse is kept.
pub fn concatenate(format: &FileFormat, files: impl Files, output: Output) -> Result<Written> {
    let mut writer = writer(format, output)?;
    for file in files {
        let mut records = Records::open(file?, 0..u64::MAX, false)?;
        while let Some(Writables { bytes, spans }) = records.next_rows().map_err(|e| records.locate(e))? {
            writer.gather(vec![Encoded::copy(&bytes, &spans)])?;
        }
    }
    writer.close()
}

pub fn writer(format: &FileFormat, output: Output) -> Result<Box<GroupWriter<impl Layout + use<>>>> {
    let compression = Compression::of(format)?;
    let has_text_values = format.serde != SerDe::LazyBinary;
    let (codec, group_bytes) = match compression {
        Compression::None => (None, SYNC_INTERVAL),
        Compression::Record(codec) => (Some(codec), SYNC_INTERVAL),
        Compression::Block { codec, bytes } => (Some(codec), bytes),
    };
    let header = Header {
        classes: Some([BYTES_CLASS, if has_text_values { TEXT_CLASS } else { BYTES_CLASS }].map(String::from)),
        codec,
        compresses_blocks: matches!(compression, Compression::Block { .. }),
        metadata: Vec::new(),
        marker: new_marker(),
    };
    let encoder = if has_text_values { serdes::row_encoder(format)? } else { lazybinary::row_encoder(format) };
    let layout = Sequence { encoder, compression, has_text_values, marker: header.marker };
    let limits = Limits { bytes: group_bytes, rows: usize::MAX, row_overhead: KEY.len() + 1 };
    GroupWriter::open(layout, limits, &header.to_bytes(), output)
}

struct Sequence {
    encoder: Arc<dyn RowEncoder>,
    compression: Compression,
    has_text_values: bool,
    marker: [u8; 20],
}

impl Layout for Sequence {
    fn encode(&self, batch: &RecordBatch) -> Result<Vec<Encoded>> {
        let mut rows = Encoded::default();
        self.encoder.encode(batch, &mut rows)?;
        Ok(vec![rows])
    }

    fn frame(&self, group: &Group) -> Result<Vec<u8>> {
        let mut out = Vec::with_capacity(group.bytes + 12 * group.rows + self.marker.len());
        if !group.starts_file || matches!(self.compression, Compression::Block { .. }) {
            out.extend(self.marker);
        }
        match self.compression {
            Compression::None => put_records(group, &mut out, |row, out| self.put_value(row, out))?,
            Compression::Record(codec) => {
                let mut value = Vec::new();
                put_records(group, &mut out, |row, out| {
                    value.clear();
                    self.put_value(row, &mut value)?;
                    codec.compress(&value, out)
                })?;
            }
            Compression::Block { codec, .. } => self.put_block(group, codec, &mut out)?,
        }
        Ok(out)
    }
}

impl Sequence {
    #[inline]
    fn put_value(&self, row: &[u8], out: &mut Vec<u8>) -> Result<()> {
        if self.has_text_values {
            put_text(out, row);
        } else {
            out.extend(int_length(row.len())?);
            out.extend_from_slice(row);
        }
        Ok(())
    }

    fn put_block(&self, group: &Group, codec: Codec, out: &mut Vec<u8>) -> Result<()> {
        let (mut lengths, mut values) = (Vec::new(), Vec::with_capacity(group.bytes));
        for row in group.records(0) {
            let start = values.len();
            self.put_value(row, &mut values)?;
            put_vlong(&mut lengths, (values.len() - start) as i64);
        }
        int_length(values.len())?;
        put_vlong(out, group.rows as i64);
        let mut compressed = Vec::new();
        for buffer in [vec![KEY.len() as u8; group.rows], KEY.repeat(group.rows), lengths, values] {
            compressed.clear();
            codec.compress(&buffer, &mut compressed)?;
            put_text(out, &compressed);
        }
        Ok(())
    }
}

fn put_records(
    group: &Group,
    out: &mut Vec<u8>,
    mut put_value: impl FnMut(&[u8], &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    group.records(0).try_for_each(|row| {
        let start = out.len();
        out.extend_from_slice([[0; 4], (KEY.len() as u32).to_be_bytes(), KEY].as_flattened());
        put_value(row, out)?;
        let length = int_length(out.len() - start - 8)?;
        out[start..start + 4].copy_from_slice(&length);
        Ok(())
    })
}
