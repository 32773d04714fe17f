//! Draws the result of COMPARE STORAGE as bars.

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use combdb_formats::{Error, Result};

use crate::terminal::{Screen, Style, byte_size};

/// What a line takes besides its two bars.
const TEXT_WIDTH: usize = 65;

/// Each word of the result's `best` column, with its mark.
const MARKS: [(&str, &str); 3] = [("smallest", "S"), ("fastest", "F"), ("balance", "B")];

const LEGEND: &str = "S smallest, F fastest scan, B best balance. Times are in milliseconds.\n\
                      splits: who can read one file on several cores, of Hadoop and combdb.";

pub fn draw(batch: &RecordBatch, screen: Screen) -> Result<String> {
    let column = |name, ty| Ok::<_, Error>(cast(batch.column(batch.schema().index_of(name)?), &ty)?);
    let numbers =
        |name| Ok::<_, Error>(column(name, DataType::Float64)?.as_primitive::<Float64Type>().values().to_vec());
    let texts = |name| Ok::<_, Error>(column(name, DataType::Utf8)?.as_string::<i32>().clone());
    let (sizes, scans, writes) = (numbers("size")?, numbers("scan_ms")?, numbers("write_ms")?);
    let (formats, codecs, bests) = (texts("format")?, texts("codec")?, texts("best")?);
    let (ratios, hadoop_splits, combdb_splits) =
        (numbers("ratio")?, numbers("hadoop_splits")?, numbers("combdb_splits")?);

    let width = (screen.columns.saturating_sub(TEXT_WIDTH) / 2).clamp(1, 24);
    let heading = format!("{:26}{:>9} {:width$} ratio   scan {:width$}  write splits", "", "size", "", "");
    let mut text = format!("{}\n", screen.paint(Style::Dim, &heading));
    for row in 0..batch.num_rows() {
        let is_new_format = row == 0 || formats.value(row) != formats.value(row - 1);
        let marks: String =
            MARKS.iter().filter(|(word, _)| bests.value(row).contains(word)).map(|(_, mark)| *mark).collect();
        let line = format!(
            "{:13}{:10}{marks:3}{:>9} {:width$} {:5.1} {:6.1} {:width$} {:6.1} {}",
            if is_new_format { formats.value(row) } else { "" },
            codecs.value(row),
            byte_size(sizes[row] as u64),
            bar(&sizes, row, width),
            ratios[row],
            scans[row],
            bar(&scans, row, width),
            writes[row],
            match (hadoop_splits[row] > 0.0, combdb_splits[row] > 0.0) {
                (true, true) => "both",
                (true, false) => "Hadoop",
                (false, true) => "combdb",
                (false, false) => "none",
            },
        );
        text += &format!("{}\n", screen.paint(if marks.is_empty() { Style::Plain } else { Style::Green }, &line));
    }
    Ok(format!("{text}{}\n", screen.paint(Style::Dim, LEGEND)))
}

/// The largest value fills the width.
fn bar(values: &[f64], row: usize, width: usize) -> String {
    const PARTS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let largest = values.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let eighths = (values[row] / largest * (width * 8) as f64).ceil() as usize;
    "█".repeat(eighths / 8) + PARTS[eighths % 8]
}
