use std::sync::Arc;

use arrow::array::{Array, NullArray, RecordBatch};

use super::read::SplitCells;
use super::{COLUMN_COUNT, not_columnar};
use crate::codec::Codec;
use crate::format::concatenate::Files;
use crate::hadoop::sync::{Header, RCFILE_CLASSES, new_marker, output_codec};
use crate::io::groups::{Group, GroupWriter, Layout, Limits};
use crate::io::writable::{MAX_LENGTH, int_length, put_text, put_vlong};
use crate::serdes::{self, CellEncoder, Encoded, lazybinary};
use crate::{FileFormat, FileWriter, Output, Result, SerDe, Written};

pub fn validate(format: &FileFormat) -> Result<()> {
    output_codec(format)?;
    limits(format)?;
    has_old_header(format)?;
    encoder(format).map(drop)
}

fn has_old_header(format: &FileFormat) -> Result<bool> {
    Ok(!format.flag("hive.exec.rcfile.use.explicit.header", true)?)
}

fn limits(format: &FileFormat) -> Result<Limits> {
    Ok(Limits {
        bytes: format.number("hive.io.rcfile.record.buffer.size", 4 << 20, 1..=MAX_LENGTH)?,
        rows: format.number("hive.io.rcfile.record.interval", MAX_LENGTH, 1..=MAX_LENGTH)?,
        // Each cell has a length, so even a group of NULLs ends.
        row_overhead: format.columns.len(),
    })
}

fn encoder(format: &FileFormat) -> Result<Arc<dyn CellEncoder>> {
    match format.serde {
        SerDe::Columnar => serdes::text_cell_encoder(format),
        SerDe::LazyBinaryColumnar => Ok(lazybinary::cell_encoder(format)),
        _ => Err(not_columnar(format)),
    }
}

/// Copies each cell's bytes as they are, so that a value which does not parse is kept.
pub fn concatenate(format: &FileFormat, files: impl Files, output: Output) -> Result<Written> {
    let (mut writer, encoder) = (writer(format, output)?, encoder(format)?);
    for file in files {
        let mut cells = SplitCells::open(file?, 0..u64::MAX)?;
        while let Some(rows) = cells.next_batch()? {
            let copy_column = |column| match cells.column(column)? {
                Some((buffer, spans)) => Ok(Encoded::copy(buffer, spans)),
                None => encode_column(encoder.as_ref(), column, &NullArray::new(rows)),
            };
            writer.gather((0..format.columns.len()).map(copy_column).collect::<Result<_>>()?)?;
        }
    }
    writer.close()
}

fn encode_column(encoder: &dyn CellEncoder, column: usize, array: &dyn Array) -> Result<Encoded> {
    let mut cells = Encoded::default();
    encoder.encode(column, array, &mut cells).map(|()| cells)
}

pub fn writer(format: &FileFormat, output: Output) -> Result<Box<GroupWriter<impl Layout + use<>>>> {
    let header = Header {
        classes: has_old_header(format)?.then(|| RCFILE_CLASSES.map(String::from)),
        codec: output_codec(format)?,
        compresses_blocks: false,
        metadata: vec![(COLUMN_COUNT.into(), format.columns.len().to_string())],
        marker: new_marker(),
    };
    let Header { codec, marker, .. } = header;
    let layout = Columns { encoder: encoder(format)?, count: format.columns.len(), codec, marker };
    GroupWriter::open(layout, limits(format)?, &header.to_bytes(), output)
}

struct Columns {
    encoder: Arc<dyn CellEncoder>,
    count: usize,
    codec: Option<Codec>,
    marker: [u8; 20],
}

impl Layout for Columns {
    fn encode(&self, batch: &RecordBatch) -> Result<Vec<Encoded>> {
        let columns = batch.columns().iter().enumerate();
        columns.map(|(column, array)| encode_column(self.encoder.as_ref(), column, array)).collect()
    }

    fn frame(&self, group: &Group) -> Result<Vec<u8>> {
        let (mut key, mut lengths, mut compressed) = (Vec::new(), Vec::new(), Vec::new());
        let mut stored_length = 0;
        put_vlong(&mut key, group.rows as i64);
        for column in 0..self.count {
            let plain_length: usize = group.slices(column).map(<[u8]>::len).sum();
            int_length(plain_length)?;
            let mut length = plain_length;
            if let Some(codec) = self.codec {
                codec.compress(&group.slices(column).collect::<Vec<_>>().concat(), &mut compressed)?;
                length = compressed.len() - stored_length;
            }
            stored_length += length;
            put_vlong(&mut key, length as i64);
            put_vlong(&mut key, plain_length as i64);
            lengths.clear();
            put_runs(group.records(column).map(<[u8]>::len), &mut lengths);
            put_text(&mut key, &lengths);
        }

        let mut out = Vec::with_capacity(self.marker.len() + 12 + key.len() + stored_length);
        if !group.starts_file {
            out.extend(self.marker);
        }
        out.extend([int_length(key.len() + stored_length)?, int_length(key.len())?].as_flattened());
        if let Some(codec) = self.codec {
            codec.compress(&std::mem::take(&mut key), &mut key)?;
        }
        out.extend(int_length(key.len())?);
        out.extend(key);
        match self.codec {
            Some(_) => out.extend(compressed),
            None => (0..self.count).flat_map(|column| group.slices(column)).for_each(|slice| out.extend(slice)),
        }
        Ok(out)
    }
}

/// Writes each length that differs from the last, and the inverted count of those that repeat it.
fn put_runs(lengths: impl Iterator<Item = usize>, out: &mut Vec<u8>) {
    let put_repeats = |repeats: i64, out: &mut Vec<u8>| {
        if repeats > 0 {
            put_vlong(out, !repeats);
        }
    };
    let (_, repeats) = lengths.fold((usize::MAX, 0), |(last, repeats), length| {
        if length == last {
            return (last, repeats + 1);
        }
        put_repeats(repeats, out);
        put_vlong(out, length as i64);
        (length, 0)
    });
    put_repeats(repeats, out);
}
