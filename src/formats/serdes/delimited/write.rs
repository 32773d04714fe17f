use arrow::array::{Array, RecordBatch};
use chrono_tz::Tz;
use combdb_types::Column;
use combdb_types::value::{ColumnView, Values, write_integer};

use super::Dialect;
use crate::serdes::encoder::{ENDS_LINE, Refusal, views, write_delimiter, write_primitive};
use crate::serdes::marks::count_bytes;
use crate::serdes::properties::literal;
use crate::serdes::words::starts_with;
use crate::serdes::{CellEncoder, Encoded, RowEncoder};
use crate::{Error, FileFormat, Result};

const ESCAPE_IT: &str = "declare the table with ESCAPED BY '\\\\', or store it in another format, such as ORC";
const OTHER_FORMAT: &str = "store the table in another format, such as ORC";

pub struct DelimitedWriter {
    dialect: Dialect,
    columns: Vec<Column>,
    zone: Tz,
    /// Whether a value that would not read back is written all the same.
    exact: bool,
    has_lines: bool,
    /// Whether two levels may clash, as when fields and collection items both end in a comma.
    shares_delimiters: bool,
    /// The bytes that get an escape before them, or that may make a value read back as another.
    is_special: [bool; 256],
}

impl DelimitedWriter {
    pub fn new(format: &FileFormat) -> Result<Self> {
        let (mut dialect, exact, has_lines) = (Dialect::new(format)?, format.is_exact(), format.has_lines());
        // No field can be a line end, so such a table has no NULL, and writes an empty field for it.
        if has_lines && *dialect.null == *b"\n" {
            dialect.null = Default::default();
        }
        let mut is_special = [false; 256];
        let escapes_line_ends = has_lines && !exact || format.flag("serialization.escape.crlf", false)?;
        let line_ends = if escapes_line_ends { vec![b'\n', b'\r'] } else { Vec::new() };
        for byte in dialect.delimiters.iter().map(|delimiter| delimiter[0]).chain(dialect.escape).chain(line_ends) {
            is_special[usize::from(byte)] = true;
        }
        if !exact {
            refuse_clashes(&dialect, format)?;
        }
        let mut levels = dialect.delimiters.iter().enumerate();
        let shares_delimiters = !exact
            && levels.any(|(level, inner)| dialect.delimiters[..level].iter().any(|outer| overlap(outer, inner)));
        Ok(Self {
            dialect,
            columns: format.columns.clone(),
            zone: format.time_zone,
            exact,
            has_lines,
            shares_delimiters,
            is_special,
        })
    }

    /// With `CHECKED` off, primitive columns are neither escaped nor searched for delimiters.
    fn rows<const CHECKED: bool>(&self, columns: &[ColumnView], rows: usize, out: &mut Encoded) -> Result<()> {
        let delimiter = &self.dialect.delimiters[0][..];
        for row in 0..rows {
            for (index, column) in columns.iter().enumerate() {
                if index > 0 {
                    write_delimiter(delimiter, &mut out.bytes);
                }
                let takes_rest = self.dialect.last_column_takes_rest && index + 1 == columns.len();
                let place = Place::column(!takes_rest);
                let written = self.value::<CHECKED>(column, row, place, &mut out.bytes);
                written.map_err(|refusal| refusal.in_column(&self.columns[index], column, row, self.zone))?;
            }
            out.end_line(self.has_lines);
        }
        Ok(())
    }

    #[inline(always)]
    fn value<const CHECKED: bool>(
        &self,
        column: &ColumnView,
        row: usize,
        place: Place,
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        if column.is_null(row) {
            out.extend_from_slice(&self.dialect.null);
            return Ok(());
        }
        let start = out.len();
        if !write_primitive(column, row, self.zone, out) {
            return self.nested(column, row, place, out);
        }
        if CHECKED && out[start..].iter().fold(false, |found, &byte| found | self.is_special[usize::from(byte)]) {
            self.protect(place, start, out)?;
        }
        if self.reads_as_null(&out[start..]) { self.protect_marker(start, out) } else { Ok(()) }
    }

    /// A table that defines NULL as the empty string has said that the two are one.
    #[inline(always)]
    fn reads_as_null(&self, text: &[u8]) -> bool {
        let null = &self.dialect.null;
        (text.len() == null.len()) & (text.first() == null.first()) && text == null && !null.is_empty() && !self.exact
    }

    fn nested(&self, column: &ColumnView, row: usize, place: Place, out: &mut Vec<u8>) -> Result<(), Refusal> {
        let start = out.len();
        match &column.values {
            Values::Array { offsets, elements } => {
                let children = ColumnView::children(offsets, row);
                for element in children.clone() {
                    self.delimiter_if(element > children.start, place, out)?;
                    self.value::<true>(elements, element, place.part(), out)?;
                }
                if !children.is_empty() && out.len() == start && !self.exact {
                    return Err(Refusal::new("would read back as an empty array", OTHER_FORMAT));
                }
            }
            Values::Map { offsets, keys, values } => {
                for (index, entry) in ColumnView::children(offsets, row).enumerate() {
                    self.delimiter_if(index > 0, place, out)?;
                    self.value::<true>(keys, entry, place.part().part(), out)?;
                    self.delimiter_if(true, place.part(), out)?;
                    self.value::<true>(values, entry, place.part().rest(), out)?;
                }
            }
            Values::Struct(fields) => {
                for (index, (_, field)) in fields.iter().enumerate() {
                    self.delimiter_if(index > 0, place, out)?;
                    self.value::<true>(field, row, place.part(), out)?;
                }
            }
            Values::Union { tags, variants } => {
                write_integer(out, tags[row].into());
                self.delimiter_if(true, place, out)?;
                self.value::<true>(&variants[tags[row] as usize], row, place.rest(), out)?;
            }
            _ => {}
        }
        if self.reads_as_null(&out[start..]) {
            Err(Refusal::new("would read back as NULL", OTHER_FORMAT))
        } else {
            Ok(())
        }
    }

    /// Appends the delimiter between the parts of a nested value.
    #[inline(always)]
    fn delimiter_if(&self, is_needed: bool, place: Place, out: &mut Vec<u8>) -> Result<(), Refusal> {
        if is_needed {
            let delimiter = &self.dialect.delimiters[place.level];
            if self.shares_delimiters && place.enders(&self.dialect).any(|outer| overlap(outer, delimiter)) {
                let cause = format!("needs the delimiter {}, which an outer level has too", literal(delimiter));
                return Err(Refusal::new(cause, "give each level a delimiter of its own"));
            }
            write_delimiter(delimiter, out);
        }
        Ok(())
    }

    /// Escapes the primitive value that `out` ends in, or makes sure that it needs no escape.
    #[inline(never)]
    fn protect(&self, place: Place, start: usize, out: &mut Vec<u8>) -> Result<(), Refusal> {
        let end = out.len();
        if let Some(escape) = self.dialect.escape {
            for at in start..end {
                match out[at] {
                    byte if !self.is_special[usize::from(byte)] => out.push(byte),
                    b'\n' => out.extend([escape, b'n']),
                    b'\r' => out.extend([escape, b'r']),
                    byte => out.extend([escape, byte]),
                }
            }
            out.drain(start..end);
            return Ok(());
        }
        if self.exact {
            return Ok(());
        }
        if self.has_lines && memchr::memchr2(b'\n', b'\r', &out[start..]).is_some() {
            return Err(Refusal::new(ENDS_LINE, ESCAPE_IT));
        }
        for delimiter in place.enders(&self.dialect) {
            // The end of the value and the start of a long delimiter after it may make another one.
            out.extend_from_slice(delimiter);
            let is_cut = (start..end).any(|at| starts_with(&out[at..], delimiter));
            out.truncate(end);
            if is_cut {
                return Err(Refusal::new(format!("would be cut at the delimiter {}", literal(delimiter)), ESCAPE_IT));
            }
        }
        Ok(())
    }

    /// Sets a value apart from the NULL marker that it equals, by an escape that changes nothing.
    #[inline(never)]
    fn protect_marker(&self, start: usize, out: &mut Vec<u8>) -> Result<(), Refusal> {
        let refusal = |fix| Refusal::new("is the table's NULL marker", fix);
        let escape = self.dialect.escape.ok_or_else(|| refusal(ESCAPE_IT))?;
        let at = (start..out.len()).take_while(|&at| out[at] != escape).find(|&at| !b"nr".contains(&out[at]));
        out.insert(at.ok_or_else(|| refusal(OTHER_FORMAT))?, escape);
        Ok(())
    }
}

/// Whether a reader would find `delimiter` in `text`.
fn overlap(delimiter: &[u8], text: &[u8]) -> bool {
    memchr::memmem::find(text, delimiter).is_some()
}

/// Refuses a table in which even plain rows would not read back.
fn refuse_clashes(dialect: &Dialect, format: &FileFormat) -> Result<()> {
    let delimiters = &dialect.delimiters[usize::from(format.columns.len() == 1)..];
    let ends_line = |text: &Vec<u8>| format.has_lines() && memchr::memchr2(b'\n', b'\r', text).is_some();
    let clash = if delimiters.iter().chain([&dialect.null]).any(ends_line) {
        "a delimiter or the NULL marker holds a line end"
    } else if dialect.delimiters.iter().any(|delimiter| overlap(delimiter, &dialect.null)) {
        "the NULL marker holds a delimiter"
    } else if dialect
        .escape
        .is_some_and(|escape| dialect.delimiters.iter().any(|text| [escape, b'n', b'r'].contains(&text[0])))
    {
        "with ESCAPED BY, a delimiter cannot start with the escape, n or r"
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("rows written to this table would not read back: {clash}")))
}

/// Where a value lies.
#[derive(Clone, Copy)]
struct Place {
    /// The level of the delimiter between its own parts.
    level: usize,
    /// A bit for each level above whose delimiter does not end the value, as a colon does not end a map's value.
    spared: u128,
}

impl Place {
    fn column(has_delimiter: bool) -> Self {
        Self { level: 1, spared: u128::from(!has_delimiter) }
    }

    /// One level down, before that level's delimiter.
    fn part(self) -> Self {
        Self { level: self.level + 1, ..self }
    }

    /// One level down, after that level's only delimiter.
    fn rest(self) -> Self {
        Self { spared: self.spared | 1u128.unbounded_shl(self.level as u32), ..self.part() }
    }

    /// The delimiters that would end the value.
    fn enders(self, dialect: &Dialect) -> impl Iterator<Item = &Vec<u8>> {
        let levels = (0..).zip(&dialect.delimiters[..self.level]);
        levels.filter(move |(level, _)| self.spared.unbounded_shr(*level) & 1 == 0).map(|(_, delimiter)| delimiter)
    }
}

impl RowEncoder for DelimitedWriter {
    fn encode(&self, batch: &RecordBatch, out: &mut Encoded) -> Result<()> {
        let (columns, rows) = (views(batch, &self.columns)?, batch.num_rows());
        if self.dialect.escape.is_none() {
            // One vector pass over the batch is far quicker than a search of each value, and mostly finds nothing.
            let (start, records) = (out.bytes.len(), out.ends.len());
            self.rows::<false>(&columns, rows, out)?;
            let delimiter = &self.dialect.delimiters[0];
            let needles = if self.has_lines { [delimiter[0], b'\n', b'\r'] } else { [delimiter[0]; 3] };
            let between = columns.len().saturating_sub(1) * count_bytes(delimiter, needles);
            if self.exact || count_bytes(&out.bytes[start..], needles) == rows * (between + usize::from(self.has_lines))
            {
                return Ok(());
            }
            out.bytes.truncate(start);
            out.ends.truncate(records);
        }
        self.rows::<true>(&columns, rows, out)
    }
}

impl CellEncoder for DelimitedWriter {
    fn encode(&self, column: usize, array: &dyn Array, out: &mut Encoded) -> Result<()> {
        let view = ColumnView::new(array, &self.columns[column].ty)?;
        let place = Place::column(false);
        for row in 0..array.len() {
            let written = match self.dialect.escape {
                Some(_) => self.value::<true>(&view, row, place, &mut out.bytes),
                None => self.value::<false>(&view, row, place, &mut out.bytes),
            };
            written.map_err(|refusal| refusal.in_column(&self.columns[column], &view, row, self.zone))?;
            out.end_record();
        }
        Ok(())
    }
}
