//! Prints results on stdout.

mod comparison;
mod lines;
mod table;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::Arc;

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use combdb_engine::{Rows, Session};
use combdb_formats::io::parallel::Pipeline;
use combdb_hiveql::ast::{Describe, DescribeDetail, Show, Statement};
use combdb_hiveql::{is_command, parse_statement};
use combdb_types::Column;
use combdb_types::value::Printer;

use self::lines::Lines;
use self::table::Table;
use crate::arguments::Format;
use crate::console::Console;
use crate::failure::Result;
use crate::interrupt::Interrupt;
use crate::terminal::{Screen, printable};

pub struct Output<'a> {
    session: &'a Session,
    console: &'a Console,
    screen: Screen,
    format: Format,
}

/// What a result is to its reader.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    /// The rows of a query, of which a terminal need only show some.
    Data,
    /// Names, files or sizes, every one of which is wanted.
    Listing,
    /// Lines that are laid out already, which a frame would spoil.
    Text,
}

impl<'a> Output<'a> {
    pub fn new(session: &'a Session, console: &'a Console, format: Option<Format>) -> Self {
        let screen = Screen::of(io::stdout());
        let format = format.unwrap_or(if screen.is_terminal { Format::Table } else { Format::Tsv });
        Self { session, console, screen, format }
    }

    /// Prints the result of `statement`, after its `OK`, and returns the number of rows.
    pub fn print_rows(&mut self, mut rows: Rows, statement: &str) -> Result<usize> {
        let (columns, labels) = (rows.columns().to_vec(), rows.labels().to_vec());
        let first = rows.next().transpose()?;
        if let (Some(advice), Some(batch), Format::Table) = (rows.advice(), &first, self.format) {
            self.write(format!("{}\n{}\n", comparison::draw(batch, self.screen)?, printable(advice)).as_bytes())?;
            return Ok(batch.num_rows());
        }
        let batches = first.map(Ok).into_iter().chain(rows);
        let zone = self.session.time_zone();
        if is_command(statement) {
            return self.stream(Lines::new(Format::Tsv, columns, &labels, false, zone), batches);
        }
        let content = matches!(self.format, Format::Table | Format::Vertical).then(|| self.content(statement));
        if self.format != Format::Table || content == Some(Content::Text) {
            self.console.info("OK");
            let format = if content == Some(Content::Text) { Format::Tsv } else { self.format };
            let header = self.session.setting("hive.cli.print.header") == Some("true") && content.is_none();
            let mut lines = Lines::new(format, columns, &labels, header, zone);
            if let Some(class) = self.session.setting("hive.fetch.output.serde")
                && !class.ends_with(".DelimitedJSONSerDe")
                && format == Format::Tsv
                && self.content(statement) == Content::Data
            {
                lines = lines.through(class)?;
            }
            return self.stream(lines, batches);
        }
        let max_rows = self.session.setting("combdb.cli.max.rows").and_then(|rows| rows.parse().ok());
        let max_rows = if self.screen.is_terminal && content == Some(Content::Data) { max_rows } else { None };
        let mut table = Table::new(self.screen, columns, &labels, zone, max_rows, content == Some(Content::Listing));
        for batch in batches {
            let full_page = table.add(&batch?)?;
            self.write(full_page.as_bytes())?;
        }
        let count = table.row_count();
        self.write(table.finish()?.as_bytes())?;
        Ok(count)
    }

    fn content(&self, statement: &str) -> Content {
        match self.session.substitute(statement).ok().and_then(|text| parse_statement(&text).ok()) {
            Some(Statement::Query(_)) => Content::Data,
            Some(
                Statement::Explain(_)
                | Statement::Msck { .. }
                | Statement::Show(Show::CreateTable(_) | Show::CreateDatabase(_) | Show::TableExtended { .. })
                | Statement::Describe(
                    Describe::Function { .. }
                    | Describe::Table { detail: DescribeDetail::Extended | DescribeDetail::Formatted, .. },
                ),
            ) => Content::Text,
            _ => Content::Listing,
        }
    }

    /// Renders batches on all cores, and writes them in order.
    fn stream(
        &mut self,
        lines: Lines,
        batches: impl Iterator<Item = combdb_engine::Result<RecordBatch>>,
    ) -> Result<usize> {
        let lines = Arc::new(lines);
        self.write_data(&lines.start())?;
        let mut pipeline = Pipeline::default();
        let mut count = 0;
        for batch in batches {
            let (batch, lines, first_row) = (batch?, lines.clone(), count);
            count += batch.num_rows();
            if let Some(text) = pipeline.submit(0, move || lines.render(&batch, first_row))? {
                self.write_data(&text)?;
            }
        }
        while let Some(text) = pipeline.pop()? {
            self.write_data(&text)?;
        }
        self.write_data(lines.end())?;
        Ok(count)
    }

    /// Passes on the output of `dfs` or the shell.
    pub fn copy(&mut self, bytes: impl Read, interrupt: &Interrupt) -> Result<()> {
        let mut bytes = BufReader::with_capacity(1 << 16, bytes);
        let mut pending = Vec::new();
        let mut ends_line = true;
        loop {
            interrupt.check()?;
            let chunk = bytes.fill_buf()?;
            let length = chunk.len();
            ends_line = chunk.last().map_or(ends_line, |last| *last == b'\n');
            pending.extend_from_slice(chunk);
            bytes.consume(length);
            // Text is checked for a terminal in whole characters, so the end of a chunk may have to wait.
            let is_cut = self.screen.is_terminal && length > 0;
            let held = if is_cut { pending.utf8_chunks().last().map_or(0, |last| last.invalid().len()) } else { 0 };
            self.write_data(pending.drain(..pending.len() - held).as_slice())?;
            if length == 0 {
                // The prompt would wipe out a line that is not ended.
                return self.write(if self.screen.is_terminal && !ends_line { b"\n" } else { b"" });
            }
        }
    }

    /// Writes bytes that come from the user's data.
    fn write_data(&mut self, bytes: &[u8]) -> Result<()> {
        if self.screen.is_terminal {
            return self.write(printable(&String::from_utf8_lossy(bytes)).as_bytes());
        }
        self.write(bytes)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if self.screen.is_terminal && !bytes.is_empty() {
            self.console.end_progress();
        }
        let mut stdout = io::stdout().lock();
        stdout.write_all(bytes)?;
        Ok(stdout.flush()?)
    }
}

pub fn printers(batch: &RecordBatch, columns: &[Column], zone: Tz) -> combdb_types::Result<Vec<Printer>> {
    batch.columns().iter().zip(columns).map(|(array, column)| Printer::new(array, &column.ty, zone)).collect()
}

/// One value as Hive prints it.
pub fn printed(printer: &Printer, row: usize) -> String {
    let mut bytes = Vec::new();
    printer.print(row, &mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The columns' own names, or where two are alike, Hive's longer labels.
fn distinct_names(columns: &[Column], labels: &[String]) -> Vec<String> {
    let is_repeated = |name: &str| columns.iter().filter(|column| column.name == name).nth(1).is_some();
    let names = columns.iter().zip(labels);
    names.map(|(column, label)| if is_repeated(&column.name) { label } else { &column.name }.clone()).collect()
}
