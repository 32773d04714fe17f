//! Reads rows for every text SerDe.
//!
//! 1. One vector pass marks a block's delimiters and line ends, which makes a [`Grid`].
//! 2. For each batch of rows, the SerDe's [`RowSyntax`] settles where the fields lie.
//! 3. The filters' columns are parsed, a column at a time, and then the other columns of the rows that pass.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, UInt32Array};
use arrow::buffer::Buffer;
use combdb_types::Column;

use super::charset::Charset;
use super::columns::{ColumnReader, ValueSyntax};
use super::csv::{CsvReader, QuoteTracker, UNCLOSED};
use super::delimited::Delimited;
use super::grid::{Grid, Row, Rows};
use super::json::{JsonReader, keeps_blank_lines};
use super::marks::{Needles, Seen, count_lines};
use super::properties::excerpt;
use super::regex::RegexReader;
use super::tally::Tally;
use super::watch::{Watch, Watcher};
use super::{CellDecoder, LineDecoder, RowDecoder, Span, not_for_rows};
use crate::scan::no_offsets;
use crate::scan::skip::{LazyColumns, Sieve, take_rows};
use crate::scan::strings::Text;
use crate::{Error, FileFormat, Notices, Result, Scan, SerDe};

/// Marks a table that was created with one column, whose empty lines stay rows whatever columns it gains.
pub const KEEP_EMPTY_LINES: &str = "combdb.text.keep.empty.lines";

/// Whether the table has one column or began with one, so that a line without a delimiter, even an empty one, is a row.
pub fn had_one_column(format: &FileFormat) -> Result<bool> {
    format.flag(KEEP_EMPTY_LINES, format.columns.len() == 1)
}

const UNDECODABLE: &str = "held bytes that 'serialization.encoding' lacks, which were read as U+FFFD";

const CONTROLS: &str = "held bytes from 128 to 159, which were read as control characters; if Windows wrote the file, \
    name its code page, as in TBLPROPERTIES ('serialization.encoding'='windows-1252')";

pub trait RowSyntax: ValueSyntax {
    fn needles(&self) -> Needles;

    /// Finds the rows of a block. If it ends inside quotes, returns where that record starts, and what follows it on.
    fn index_lines(
        &self,
        grid: &mut Grid,
        bytes: &[u8],
        lines: Range<usize>,
        keep_empty: bool,
    ) -> Result<Option<(usize, QuoteTracker)>, Fault> {
        grid.mark_lines(bytes, lines, self.needles());
        grid.take_rows(bytes, keep_empty);
        Ok(None)
    }

    /// Finds the fields of one batch of rows, and may drop rows.
    fn split(&mut self, batch: Batch, tally: &mut Tally) -> Result<(), Fault>;

    /// Text that the last split made. Fields that lie in it are placed as if it followed the batch's bytes.
    fn appendix(&self) -> &[u8] {
        &[]
    }

    /// Where one column lies in the rows that were last split.
    fn fields(&self, column: usize, rows: Rows) -> Vec<Span>;
}

pub struct Batch<'a> {
    pub bytes: &'a [u8],
    pub marks: &'a mut [u32],
    pub rows: &'a mut Vec<Row>,
    /// What the rows' block has.
    pub seen: Seen,
    pub had_one_column: bool,
}

/// A record that fails the statement.
pub struct Fault {
    pub record: Span,
    pub cause: String,
}

pub struct TextDecoder {
    syntax: Box<dyn RowSyntax>,
    columns: Vec<Column>,
    reader: ColumnReader,
    sieve: Sieve,
    encoding: Option<Charset>,
    keeps_empty_lines: bool,
    had_one_column: bool,
    only_counts: bool,
    watcher: Option<Watcher>,
    grid: Grid,
    batch: Vec<Row>,
    /// The block in hand, and those of its rows that are left.
    block: Option<(Text, Range<usize>)>,
    /// Where in the file the block's buffer starts, if that is known.
    origin: Option<u64>,
    open_record: Option<OpenRecord>,
}

/// The start of a record that goes on in the next block.
struct OpenRecord {
    text: Vec<u8>,
    origin: Option<u64>,
    quotes: QuoteTracker,
}

impl TextDecoder {
    pub fn new(format: &FileFormat, scan: &Scan, file: &str) -> Result<Self> {
        let sieve = Sieve::new(scan, &format.columns);
        let mut needed = sieve.needed_columns();
        if let Some(Watch::Check(guess)) = &scan.watch {
            needed = guess.watched().union(&needed.into_iter().collect()).copied().collect();
        }
        let syntax: Box<dyn RowSyntax> = match format.serde {
            SerDe::LazySimple | SerDe::MultiDelimit => Box::new(Delimited::new(format)?),
            SerDe::OpenCsv => Box::new(CsvReader::new(format, file)?),
            SerDe::Regex => Box::new(RegexReader::new(format)?),
            SerDe::Json | SerDe::OpenXJson => {
                let has_guessed_keys = matches!(scan.watch, Some(Watch::Check(_))) && !needed.is_empty();
                Box::new(JsonReader::new(format, &needed)?.insisting_on_known_keys(has_guessed_keys))
            }
            _ => return Err(not_for_rows(format)),
        };
        let keeps_empty_lines = match format.serde {
            SerDe::Json | SerDe::OpenXJson => keeps_blank_lines(format)?,
            _ => format.is_exact() || had_one_column(format)?,
        };
        Ok(Self {
            syntax,
            columns: format.columns.clone(),
            reader: ColumnReader::new(format, &scan.notices, file)?,
            sieve,
            encoding: format.charset()?,
            keeps_empty_lines,
            had_one_column: format.columns.len() == 1 || had_one_column(format)?,
            // A quoted line end or a JSON value of many lines would make a bare count wrong in silence.
            only_counts: needed.is_empty()
                && !scan.wants_offsets()
                && scan.watch.is_none()
                && !matches!(format.serde, SerDe::Json | SerDe::OpenXJson | SerDe::OpenCsv),
            watcher: scan.watch.clone().map(|watch| Watcher::new(watch, format, needed)).transpose()?,
            grid: Grid::default(),
            batch: Vec::new(),
            block: None,
            origin: None,
            open_record: None,
        })
    }

    fn sift(&mut self, text: &Text, rows: Range<usize>) -> Result<Option<RecordBatch>> {
        let (mut count, mut read) = (rows.len(), Vec::new());
        if !self.only_counts {
            self.batch.clear();
            self.batch.extend_from_slice(&self.grid.rows[rows]);
            read = self.split(text).map_err(|fault| self.locate(fault, text.bytes(), self.origin))?;
            self.reader.tally.report_lines();
            count = self.batch.len();
        }
        let extended;
        let text = match self.syntax.appendix() {
            [] => text,
            appendix => {
                let bytes = [text.bytes(), appendix].concat();
                let range = 0..bytes.len();
                extended = Text::new(Buffer::from_vec(bytes), range, false);
                &extended
            }
        };
        let rows = Rows { bytes: text.bytes(), marks: &self.grid.marks, all: &self.batch, picked: None };
        let Self { syntax, columns, reader, .. } = self;
        self.sieve
            .sift(count, &mut Fields { syntax: &**syntax, columns, reader, text, rows, read, origin: self.origin })
    }

    /// Finds the fields of the batch in hand. Returns the columns that a watcher has read whole.
    fn split(&mut self, text: &Text) -> Result<Vec<(usize, ArrayRef)>, Fault> {
        let (bytes, Self { syntax, grid, batch, columns, reader, watcher, had_one_column, .. }) =
            (text.bytes(), &mut *self);
        if let Some(watcher) = watcher
            && watcher.survey_objects(Rows { bytes, marks: &grid.marks, all: batch, picked: None })?
        {
            return Ok(Vec::new());
        }
        let (marks, had_one_column) = (&mut grid.marks[..], *had_one_column);
        syntax.split(Batch { bytes, marks, rows: batch, seen: grid.seen, had_one_column }, &mut reader.tally)?;
        let rows = Rows { bytes, marks: &grid.marks, all: batch, picked: None };
        watcher.as_ref().map_or(Ok(Vec::new()), |watcher| watcher.look(&**syntax, (text, rows), columns, reader))
    }

    fn locate(&self, Fault { record, cause }: Fault, bytes: &[u8], origin: Option<u64>) -> Error {
        if let Some(watcher) = &self.watcher {
            watcher.note_broken(&bytes[record.range()]);
        }
        let error = Error::corrupt(format!("the line {} {cause}", excerpt(&bytes[record.range()])));
        match origin {
            Some(origin) => error.at(self.reader.tally.file(), origin + u64::from(record.start)),
            None => error,
        }
    }

    fn decoded<'a>(&mut self, bytes: &'a [u8]) -> Option<Cow<'a, str>> {
        let encoding = self.encoding.as_ref()?;
        if encoding.finds_controls(bytes) {
            let lines = bytes.split(|&byte| byte == b'\n').filter(|line| encoding.finds_controls(line));
            lines.for_each(|line| self.reader.tally.add(CONTROLS, encoding.decode(line).0.as_bytes()));
        }
        let (text, had_errors) = encoding.decode(bytes);
        if had_errors {
            let bad_lines = text.lines().filter(|line| line.contains(char::REPLACEMENT_CHARACTER));
            bad_lines.for_each(|line| self.reader.tally.add(UNDECODABLE, line.as_bytes()));
        }
        Some(text)
    }

    fn decode_utf8(&mut self, buffer: &Buffer, records: &[Span]) -> Result<Option<RecordBatch>> {
        if !self.only_counts {
            self.grid.index_records(buffer, records, self.syntax.needles());
        }
        let text = Text::new(buffer.clone(), Span::covering(records), !self.grid.seen.non_ascii);
        self.sift(&text, 0..records.len())
    }
}

impl LineDecoder for TextDecoder {
    fn load_lines(&mut self, mut buffer: Buffer, mut lines: Range<usize>, origin: Option<u64>) -> Result<()> {
        self.origin = origin;
        if self.only_counts {
            let rows = count_lines(&buffer[lines], self.keeps_empty_lines);
            self.block = Some((Text::new(buffer, 0..0, true), 0..rows));
            return Ok(());
        }
        if let Some(Cow::Owned(decoded)) = self.decoded(&buffer[lines.clone()]) {
            (lines, self.origin) = (0..decoded.len(), None);
            buffer = Buffer::from_vec(decoded.into_bytes());
        }
        if let Some(mut open) = self.open_record.take() {
            let length = open.text.len() + lines.len();
            open.text.extend_from_slice(&buffer[lines.clone()]);
            // A split ends its last record line by line, which must not index the record again for each.
            if 2 * lines.len() < length {
                let followed = open.quotes.follow_utf8(&buffer[lines]);
                if followed.is_ok() && open.quotes.open_bytes() == Some(length) {
                    self.open_record = Some(open);
                    return Ok(());
                }
            }
            self.origin = self.origin.and(open.origin);
            (buffer, lines) = (Buffer::from_vec(open.text), 0..length);
        }
        let indexed = self.syntax.index_lines(&mut self.grid, &buffer, lines.clone(), self.keeps_empty_lines);
        if let Some((start, quotes)) = indexed.map_err(|fault| self.locate(fault, &buffer, self.origin))? {
            let origin = self.origin.map(|origin| origin + start as u64);
            self.open_record = Some(OpenRecord { text: buffer[start..lines.end].to_vec(), origin, quotes });
        }
        self.block = Some((Text::new(buffer, lines, !self.grid.seen.non_ascii), 0..self.grid.rows.len()));
        Ok(())
    }

    fn is_in_record(&self) -> bool {
        self.open_record.is_some()
    }

    fn finish(&self) -> Result<()> {
        let Some(OpenRecord { text, origin, .. }) = &self.open_record else { return Ok(()) };
        Err(self.locate(Fault { record: (0..text.len() - 1).into(), cause: UNCLOSED.to_owned() }, text, *origin))
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while let Some((text, left)) = self.block.take().filter(|(_, left)| !left.is_empty()) {
            // Even batches, so that a block does not end in a tiny one.
            let end = left.start + left.len().div_ceil(left.len().div_ceil(Scan::BATCH_ROWS));
            let batch = self.sift(&text, left.start..end)?;
            self.block = Some((text, end..left.end));
            if batch.is_some() {
                return Ok(batch);
            }
        }
        Ok(None)
    }
}

impl RowDecoder for TextDecoder {
    fn decode(&mut self, buffer: &Buffer, records: &[Span]) -> Result<Option<RecordBatch>> {
        if self.encoding.is_none() {
            return self.decode_utf8(buffer, records);
        }
        let mut records = records.to_vec();
        let text = Text::rewrite(buffer, &mut records, |record, out| {
            out.extend_from_slice(self.decoded(record).unwrap_or_default().as_bytes());
        });
        self.decode_utf8(text.buffer(), &records)
    }
}

struct Fields<'a> {
    syntax: &'a dyn RowSyntax,
    columns: &'a [Column],
    reader: &'a mut ColumnReader,
    text: &'a Text,
    rows: Rows<'a>,
    /// The columns that have been read for all rows already.
    read: Vec<(usize, ArrayRef)>,
    origin: Option<u64>,
}

impl LazyColumns for Fields<'_> {
    fn decode(&mut self, column: usize, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
        if let Some((_, values)) = self.read.iter().find(|(read, _)| *read == column) {
            return take_rows(values.clone(), rows);
        }
        let rows = Rows { picked: rows.map(|rows| &rows.values()[..]), ..self.rows };
        if column == Scan::OFFSET {
            let (origin, lines) = (self.origin.ok_or_else(no_offsets)?, rows.map(|_, row| row.span(rows.marks)));
            let offsets = lines.iter().map(|line| origin as i64 + i64::from(line.start));
            return Ok(Arc::new(Int64Array::from_iter_values(offsets)));
        }
        let spans = self.syntax.fields(column, rows);
        self.reader.read(self.syntax, &self.columns[column], self.text, spans)
    }
}

/// ColumnarSerDe: LazySimpleSerDe's fields, each in a cell of its own.
pub struct TextCellDecoder {
    syntax: Delimited,
    columns: Vec<Column>,
    reader: ColumnReader,
}

impl TextCellDecoder {
    pub fn new(format: &FileFormat, notices: &Notices, file: &str) -> Result<Self> {
        let reader = ColumnReader::new(format, notices, file)?;
        Ok(Self { syntax: Delimited::new(format)?, columns: format.columns.clone(), reader })
    }
}

impl CellDecoder for TextCellDecoder {
    fn decode(&mut self, column: usize, buffer: &Buffer, cells: &[Span]) -> Result<ArrayRef> {
        let text = Text::new(buffer.clone(), Span::covering(cells), false);
        self.reader.read(&self.syntax, &self.columns[column], &text, cells.to_vec())
    }
}
