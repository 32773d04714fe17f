//! Where the rows and fields of a block of text lie.

use std::ops::Range;

use super::Span;
use super::marks::{Needles, Seen, mark_lines, mark_records};
use combdb_kernels::vectorised;

#[derive(Default)]
pub struct Grid {
    /// For each row, its start, the offset after each needle in it, and its end plus one. A line's last mark is the
    /// next line's first.
    pub marks: Vec<u32>,
    pub rows: Vec<Row>,
    pub seen: Seen,
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// The index of its first mark.
    pub first: u32,
    /// How many marks follow that one.
    pub fields: u32,
}

impl Row {
    #[inline]
    pub fn span(self, marks: &[u32]) -> Span {
        Span { start: marks[self.first as usize], end: marks[(self.first + self.fields) as usize] - 1 }
    }

    /// Keeps the marks whose needles `ends_field` accepts. It is asked once for each needle's offset, in order.
    #[inline]
    pub fn retain(&mut self, marks: &mut [u32], mut ends_field: impl FnMut(usize) -> bool) {
        let marks = &mut marks[self.first as usize + 1..][..self.fields as usize];
        let (last, mut kept) = (marks.len() - 1, 0);
        for index in 0..last {
            let mark = marks[index];
            marks[kept] = mark;
            kept += usize::from(ends_field(mark as usize - 1));
        }
        marks[kept] = marks[last];
        self.fields = kept as u32 + 1;
    }
}

/// How many fields each row has, if all have as many and no mark lies between two rows.
pub fn even_width(rows: &[Row]) -> Option<usize> {
    let (&Row { first, fields: width }, last) = (rows.first()?, rows.last()?);
    let is_even = (last.first - first) as usize == (rows.len() - 1) * width as usize
        && vectorised(
            #[inline(always)]
            || rows.iter().fold(0, |differing, row| differing | (row.fields ^ width)) == 0,
        );
    is_even.then_some(width as usize)
}

/// Whether every row has so many fields, and more than delimiters. Most batches then need no look at single rows.
pub fn are_all_full(rows: &[Row], marks: &[u32], columns: usize, delimiter_length: usize) -> bool {
    let delimiters = (columns.saturating_sub(1) * delimiter_length) as u32;
    if even_width(rows) == Some(columns) {
        let marks = &marks[rows[0].first as usize..][..=rows.len() * columns];
        let lengths = marks.iter().step_by(columns).zip(marks[columns..].iter().step_by(columns));
        return lengths.fold(u32::MAX, |least, (start, next)| least.min(next - start - 1)) > delimiters;
    }
    rows.iter().fold(true, |all, row| {
        all & (row.fields as usize == columns) & (row.span(marks).range().len() as u32 > delimiters)
    })
}

/// Some of a grid's rows.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub bytes: &'a [u8],
    pub marks: &'a [u32],
    pub all: &'a [Row],
    /// Indexes into `all`.
    pub picked: Option<&'a [u32]>,
}

impl Rows<'_> {
    /// One span for each picked row, from its index and the row.
    #[inline]
    pub fn map(self, span: impl Fn(usize, Row) -> Span) -> Vec<Span> {
        match self.picked {
            Some(picked) => picked.iter().map(move |&index| span(index as usize, self.all[index as usize])).collect(),
            None => self.all.iter().enumerate().map(move |(index, &row)| span(index, row)).collect(),
        }
    }

    /// One field of each row, where a mark is left after the first byte of each delimiter.
    pub fn fields(self, column: usize, delimiter_length: usize, takes_rest: bool) -> Vec<Span> {
        let skip = if column == 0 { 0 } else { delimiter_length as u32 - 1 };
        if let Some(width) = even_width(self.all).filter(|&width| column < width && !takes_rest) {
            let marks = &self.marks[self.all[0].first as usize..][..=self.all.len() * width];
            let span = move |start: u32, next: u32| Span { start: start + skip, end: next - 1 };
            let Some(picked) = self.picked else {
                let rows = marks.chunks_exact(width).zip(marks[1..].chunks_exact(width));
                return rows.map(move |(starts, ends)| span(starts[column], ends[column])).collect();
            };
            let places = picked.iter().map(move |&row| row as usize * width + column);
            return places.map(move |at| span(marks[at], marks[at + 1])).collect();
        }
        self.map(move |_, Row { first, fields }| {
            if column >= fields as usize {
                return Span::NULL;
            }
            let start = first as usize + column;
            let end = if takes_rest { (first + fields) as usize } else { start + 1 };
            Span { start: self.marks[start] + skip, end: self.marks[end] - 1 }
        })
    }
}

impl Grid {
    /// `range` starts a line and ends in a line end.
    pub fn mark_lines(&mut self, bytes: &[u8], range: Range<usize>, needles: Needles) {
        self.marks.clear();
        self.rows.clear();
        self.marks.push(range.start as u32);
        self.seen = mark_lines(bytes, range, needles, &mut self.marks);
    }

    /// Makes a row of the marks up to each marked line end.
    pub fn take_rows(&mut self, bytes: &[u8], keep_empty: bool) {
        if !self.take_even_rows(bytes, keep_empty) {
            self.take_any_rows(bytes, keep_empty);
        }
    }

    pub fn index_records(&mut self, bytes: &[u8], records: &[Span], needles: Needles) {
        self.marks.clear();
        self.rows.clear();
        let mut ends = Vec::with_capacity(records.len());
        self.seen = mark_records(bytes, records, needles, &mut self.marks, &mut ends);
        let mut next = 0;
        self.rows.extend(ends.into_iter().map(|end| {
            let first = std::mem::replace(&mut next, end);
            Row { first, fields: end - first - 1 }
        }));
    }

    /// If all lines have the same number of marks, as they mostly do, only the last mark of each need be looked at.
    fn take_even_rows(&mut self, bytes: &[u8], keep_empty: bool) -> bool {
        let (marks, lines) = (&self.marks[1..], self.seen.line_feeds);
        let width = marks.len().checked_div(lines).unwrap_or(0);
        let is_even = !self.seen.carriage_return
            && width > usize::from(!keep_empty)
            && width * lines == marks.len()
            && marks.chunks_exact(width).all(|line| bytes[line[width - 1] as usize - 1] == b'\n');
        if is_even {
            self.rows.extend((0..lines as u32).map(|line| Row { first: line * width as u32, fields: width as u32 }));
        }
        is_even
    }

    fn take_any_rows(&mut self, bytes: &[u8], keep_empty: bool) {
        let (mut first, mut last_end) = (0, b'\n');
        for (index, &mark) in self.marks.iter().enumerate().skip(1) {
            if let end @ (b'\n' | b'\r') = bytes[mark as usize - 1] {
                let is_empty = self.marks[first] + 1 == mark;
                if !is_empty || (keep_empty && (last_end, end) != (b'\r', b'\n')) {
                    self.rows.push(Row { first: first as u32, fields: (index - first) as u32 });
                }
                (first, last_end) = (index, end);
            }
        }
    }
}
