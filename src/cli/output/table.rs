//! Aligned tables. On a terminal they fit its width, and a long result shows its first and last rows.

use std::collections::VecDeque;
use std::ops::Range;

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use combdb_formats::Result;
use combdb_types::Column;
use unicode_width::UnicodeWidthStr;

use super::{distinct_names, printed, printers};
use crate::terminal::{Screen, Style, counted, one_line, shorten};

/// A table that shows every row sizes its columns on this many at a time, so that memory stays flat.
const PAGE_ROWS: usize = 10_000;

/// A column is left out before it is made narrower than this.
const NARROWEST: usize = 12;

/// What a column's frame and margins take.
const FRAME: usize = 3;

/// `None` is NULL.
type Row = Vec<Option<String>>;

pub struct Table {
    screen: Screen,
    columns: Vec<Column>,
    names: Vec<String>,
    zone: Tz,
    /// How many rows to show from the start and from the end, or `None` for all.
    limits: Option<(usize, usize)>,
    /// SHOW and DESCRIBE pad their cells, and their types tell nothing.
    is_listing: bool,
    head: Vec<Row>,
    /// The latest batches, of which only the rows that are shown will be printed.
    tail: VecDeque<RecordBatch>,
    row_count: usize,
}

/// A column on the screen. One without an index stands for those that are left out.
#[derive(Clone, Copy)]
struct Slot {
    index: Option<usize>,
    width: usize,
}

impl Table {
    pub fn new(
        screen: Screen,
        columns: Vec<Column>,
        labels: &[String],
        zone: Tz,
        max_rows: Option<usize>,
        is_listing: bool,
    ) -> Self {
        let names = distinct_names(&columns, labels).iter().map(|name| one_line(name).into_owned()).collect();
        let limits = max_rows.map(|rows| (rows.div_ceil(2), rows / 2));
        Self { screen, columns, names, zone, limits, is_listing, head: vec![], tail: VecDeque::new(), row_count: 0 }
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// Takes a batch, and returns what is ready to be printed.
    pub fn add(&mut self, batch: &RecordBatch) -> Result<String> {
        let mut ready = String::new();
        if self.limits.is_none() && self.head.len() >= PAGE_ROWS {
            ready = self.draw(&[], false).0;
            self.head.clear();
        }
        let (head_rows, tail_rows) = self.limits.unwrap_or((usize::MAX, 0));
        let taken = batch.num_rows().min(head_rows - self.head.len());
        self.head.extend(self.rows(batch, 0..taken)?);
        self.tail.push_back(batch.slice(taken, batch.num_rows() - taken));
        while !self.tail.is_empty() && self.tail.iter().skip(1).map(RecordBatch::num_rows).sum::<usize>() >= tail_rows {
            self.tail.pop_front();
        }
        self.tail.retain(|batch| batch.num_rows() > 0);
        self.row_count += batch.num_rows();
        Ok(ready)
    }

    pub fn finish(self) -> Result<String> {
        let kept: usize = self.tail.iter().map(RecordBatch::num_rows).sum();
        let mut surplus = kept.saturating_sub(self.limits.map_or(0, |(_, tail_rows)| tail_rows));
        let mut tail = Vec::new();
        for batch in &self.tail {
            tail.extend(self.rows(batch, std::mem::take(&mut surplus)..batch.num_rows())?);
        }
        let shown_rows = if self.limits.is_some() { self.head.len() + tail.len() } else { self.row_count };
        let (mut text, shown_columns) = self.draw(&tail, shown_rows < self.row_count);
        let mut notes = Vec::new();
        if shown_rows < self.row_count {
            let count = counted(self.row_count, "row");
            notes.push(format!("{count}, {shown_rows} shown. SET combdb.cli.max.rows=n shows more."));
        }
        if shown_columns < self.columns.len() {
            let count = counted(self.columns.len(), "column");
            notes.push(format!("{count}, {shown_columns} shown. SET combdb.cli.format=vertical shows all."));
        }
        notes.iter().for_each(|note| text += &format!("{}\n", self.screen.paint(Style::Dim, note)));
        Ok(text)
    }

    fn rows(&self, batch: &RecordBatch, range: Range<usize>) -> Result<Vec<Row>> {
        let printers = printers(batch, &self.columns, self.zone)?;
        let cell = |text: String| one_line(if self.is_listing { text.trim_end() } else { &text }).into_owned();
        let row =
            |row| printers.iter().map(|printer| (!printer.is_null(row)).then(|| cell(printed(printer, row)))).collect();
        Ok(range.map(row).collect())
    }

    /// The framed rows, and the number of columns that fit.
    fn draw(&self, tail: &[Row], has_gap: bool) -> (String, usize) {
        let types: Vec<_> = self.columns.iter().map(|column| one_line(&column.ty.to_string()).into_owned()).collect();
        let natural = |index: usize| {
            let cells = self.head.iter().chain(tail).map(|row| row[index].as_deref().unwrap_or("NULL").width());
            let type_width = if self.is_listing { 0 } else { types[index].width().min(2 * NARROWEST) };
            cells.chain([self.names[index].width(), type_width, 1]).max().unwrap_or(1)
        };
        let slots = fit((0..self.columns.len()).map(natural).collect(), self.screen.columns);
        let values = |row: &Row| {
            self.line(&slots, |index| row[index].as_deref().map_or(("NULL", Style::Dim), |text| (text, Style::Plain)))
        };
        let mut text =
            self.rule(&slots, ["┌", "┬", "┐"]) + &self.line(&slots, |index| (&self.names[index], Style::Bold));
        if !self.is_listing {
            text += &self.line(&slots, |index| (&types[index], Style::Dim));
        }
        if !self.head.is_empty() {
            text += &self.rule(&slots, ["├", "┼", "┤"]);
        }
        text.extend(self.head.iter().map(values));
        if has_gap {
            text += &self.line(&slots, |_| ("⋮", Style::Dim));
        }
        text.extend(tail.iter().map(values));
        (text + &self.rule(&slots, ["└", "┴", "┘"]), slots.iter().filter(|slot| slot.index.is_some()).count())
    }

    fn rule(&self, slots: &[Slot], [left, middle, right]: [&str; 3]) -> String {
        let parts: Vec<_> = slots.iter().map(|slot| "─".repeat(slot.width + 2)).collect();
        format!("{}\n", self.screen.paint(Style::Dim, &format!("{left}{}{right}", parts.join(middle))))
    }

    fn line<'a>(&self, slots: &[Slot], cell: impl Fn(usize) -> (&'a str, Style)) -> String {
        let border = self.screen.paint(Style::Dim, "│");
        let mut line = String::new();
        for slot in slots {
            let (text, style) = slot.index.map_or(("…", Style::Dim), &cell);
            let text = shorten(text, slot.width);
            let (padding, text) =
                (" ".repeat(slot.width.saturating_sub(text.width())), self.screen.paint(style, &text));
            line += &match slot.index {
                Some(index) if self.columns[index].ty.is_numeric() => format!("{border} {padding}{text} "),
                _ => format!("{border} {text}{padding} "),
            };
        }
        format!("{line}{border}\n")
    }
}

/// Leaves out columns from the middle until the rest can fit, and then narrows the widest until they do.
fn fit(widths: Vec<usize>, screen_columns: usize) -> Vec<Slot> {
    let needed = |slots: &[Slot], cap: usize| slots.iter().map(|slot| slot.width.min(cap) + FRAME).sum::<usize>() + 1;
    let mut slots: Vec<_> =
        widths.iter().enumerate().map(|(index, &width)| Slot { index: Some(index), width }).collect();
    let gap = Slot { index: None, width: 1 };
    if needed(&slots, NARROWEST) > screen_columns {
        while slots.len() > 1 && needed(&slots, NARROWEST) + gap.width + FRAME > screen_columns {
            slots.remove(slots.len() / 2);
        }
        if slots.len() < widths.len() {
            let kept_in_front = slots.iter().enumerate().take_while(|(at, slot)| slot.index == Some(*at)).count();
            slots.insert(kept_in_front, gap);
        }
    }
    let widest = widths.into_iter().max().unwrap_or(1).min(screen_columns);
    let cap = (2..=widest).rev().find(|&cap| needed(&slots, cap) <= screen_columns).unwrap_or(1);
    slots.into_iter().map(|slot| Slot { width: slot.width.min(cap), ..slot }).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Int32Array, StringViewArray};
    use combdb_types::HiveType;

    use super::*;

    #[test]
    fn a_long_result_shows_its_ends_within_the_screen() {
        let columns = vec![Column::new("n", HiveType::Int), Column::new("city", HiveType::String)];
        let screen = Screen { is_terminal: true, has_colour: false, columns: 24 };
        let mut table = Table::new(screen, columns, &[String::new(), String::new()], Tz::UTC, Some(4), false);
        for start in [0, 3, 6] {
            let numbers: ArrayRef = Arc::new(Int32Array::from(vec![start, start + 1, start + 2]));
            let cities = Arc::new(StringViewArray::from(vec![Some("東京都千代田区丸の内"), None, Some("a\x1b")]));
            assert_eq!(table.add(&RecordBatch::try_from_iter([("n", numbers), ("c", cities)]).unwrap()).unwrap(), "");
        }
        let wanted = "\
┌─────┬────────────────┐
│   n │ city           │
│ int │ string         │
├─────┼────────────────┤
│   0 │ 東京都千代田…  │
│   1 │ NULL           │
│   ⋮ │ ⋮              │
│   7 │ NULL           │
│   8 │ a\\u001b        │
└─────┴────────────────┘
9 rows, 4 shown. SET combdb.cli.max.rows=n shows more.
";
        assert_eq!(table.finish().unwrap(), wanted);
    }

    #[test]
    fn columns_are_left_out_from_the_middle() {
        let slots = fit(vec![10; 2_000], 60);
        assert_eq!(
            slots.iter().map(|slot| slot.index).collect::<Vec<_>>(),
            [Some(0), Some(1), None, Some(1998), Some(1999)]
        );
    }
}
