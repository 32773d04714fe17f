//! Draws the result of COMPARE STORAGE as bars.

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use combdb_formats::{Error, Result};

use crate::terminal::{Screen, Style, byte_size};

/// What a line takes besides its two bars.
const TEXT_WIDTH: usize = 78;

pub fn draw(batch: &RecordBatch, screen: Screen) -> Result<String> {
    let column = |name, ty| Ok::<_, Error>(cast(batch.column(batch.schema().index_of(name)?), &ty)?);
    let numbers =
        |name| Ok::<_, Error>(column(name, DataType::Float64)?.as_primitive::<Float64Type>().values().to_vec());
    let texts = |name| Ok::<_, Error>(column(name, DataType::Utf8)?.as_string::<i32>().clone());
    let (sizes, scans, writes) = (numbers("size")?, numbers("scan_ms")?, numbers("write_ms")?);
    let (formats, codecs, marks) = (texts("format")?, texts("codec")?, texts("best")?);
    let (ratios, splits) = (numbers("ratio")?, numbers("hadoop_splits")?);

    let width = (screen.columns.saturating_sub(TEXT_WIDTH) / 2).clamp(1, 24);
    let heading = format!("{:21}{:>10} {:width$} ratio {:>8} {:width$} write ms splits", "", "size", "", "scan ms", "");
    let mut text = format!("{}\n", screen.paint(Style::Dim, &heading));
    for row in 0..batch.num_rows() {
        let is_new_format = row == 0 || formats.value(row) != formats.value(row - 1);
        let line = format!(
            "{:13}{:8}{:>10} {:width$} {:5.1} {:8.1} {:width$} {:8.1} {:3} {}",
            if is_new_format { formats.value(row) } else { "" },
            codecs.value(row),
            byte_size(sizes[row] as u64),
            bar(&sizes, row, width),
            ratios[row],
            scans[row],
            bar(&scans, row, width),
            writes[row],
            if splits[row] > 0.0 { "yes" } else { "no" },
            marks.value(row)
        );
        let style = if marks.value(row).is_empty() { Style::Plain } else { Style::Bold };
        text += &format!("{}\n", screen.paint(style, line.trim_end()));
    }
    Ok(text)
}

/// The largest value fills the width.
fn bar(values: &[f64], row: usize, width: usize) -> String {
    const PARTS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let largest = values.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let eighths = (values[row] / largest * (width * 8) as f64).ceil() as usize;
    "█".repeat(eighths / 8) + PARTS[eighths % 8]
}
