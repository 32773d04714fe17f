//! Shows a SequenceFile as `hadoop fs -text` does.

use std::sync::Arc;

use combdb_types::value::{write_boolean, write_double, write_float, write_integer};

use super::read::{Records, content};
use crate::io::writable::take_vlong;
use crate::{ByteSource, Error, Result};

/// A line for each record, many at a time: the key, a tab and the value.
pub fn as_text(source: Arc<dyn ByteSource>) -> Result<impl Iterator<Item = Result<Vec<u8>>> + Send> {
    let mut records = Records::open(source, 0..u64::MAX, true)?;
    Ok(std::iter::from_fn(move || next_lines(&mut records).map_err(|e| records.locate(e)).transpose()))
}

fn next_lines(records: &mut Records) -> Result<Option<Vec<u8>>> {
    let Some(columns) = records.next_records()? else { return Ok(None) };
    let mut text = Vec::new();
    for record in 0..columns[1].spans.len() {
        for ((column, class), end) in columns.iter().zip(records.header.classes.iter().flatten()).zip(*b"\t\n") {
            let shown = show(class, &column.bytes[column.spans[record].range()], &mut text);
            shown.ok_or_else(|| Error::invalid(format!("this {class} cannot be shown as text")))?;
            text.push(end);
        }
    }
    Ok(Some(text))
}

/// Appends what the class's `toString` gives.
fn show(class: &str, mut bytes: &[u8], out: &mut Vec<u8>) -> Option<()> {
    match class.strip_prefix("org.apache.hadoop.")?.rsplit('.').next()? {
        "Text" => out.extend_from_slice(content(bytes, true)?),
        "BytesWritable" | "HiveKey" => {
            let digits: Vec<_> = content(bytes, false)?.iter().map(|byte| format!("{byte:02x}")).collect();
            out.extend(digits.join(" ").bytes());
        }
        "NullWritable" => out.extend(b"(null)"),
        "BooleanWritable" => write_boolean(out, *bytes.first()? != 0),
        "ByteWritable" => write_integer(out, i8::from_be_bytes(bytes.try_into().ok()?).into()),
        "ShortWritable" => write_integer(out, i16::from_be_bytes(bytes.try_into().ok()?).into()),
        "IntWritable" => write_integer(out, i32::from_be_bytes(bytes.try_into().ok()?).into()),
        "LongWritable" => write_integer(out, i64::from_be_bytes(bytes.try_into().ok()?)),
        "VIntWritable" | "VLongWritable" => write_integer(out, take_vlong(&mut bytes)?),
        "FloatWritable" => write_float(out, f32::from_be_bytes(bytes.try_into().ok()?)),
        "DoubleWritable" => write_double(out, f64::from_be_bytes(bytes.try_into().ok()?)),
        _ => return None,
    }
    Some(())
}
