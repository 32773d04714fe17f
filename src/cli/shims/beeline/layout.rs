//! BeeLine's output formats, and values as its JDBC driver gives them.

use std::env;
use std::io::{self, Write};

use combdb_types::HiveType;
use combdb_types::value::Printer;

use super::flags::Options;
use crate::output::printed;

/// The rows that are held to find a table's widths, where BeeLine would hold them all.
const MAX_PAGE_ROWS: usize = 100_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Table,
    Vertical,
    /// Without a separator of its own, it takes the option's.
    Separated(Option<char>),
    /// The first `csv` and `tsv`, with each value in single quotes.
    Quoted(char),
    XmlAttributes,
    XmlElements,
}

impl Format {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "table" => Self::Table,
            "vertical" => Self::Vertical,
            "csv2" => Self::Separated(Some(',')),
            "tsv2" => Self::Separated(Some('\t')),
            "dsv" => Self::Separated(None),
            "csv" => Self::Quoted(','),
            "tsv" => Self::Quoted('\t'),
            "xmlattr" => Self::XmlAttributes,
            "xmlelements" => Self::XmlElements,
            _ => return None,
        })
    }
}

pub fn value(printer: &Printer, ty: &HiveType, row: usize, options: &Options) -> String {
    if printer.is_null(row) {
        return if options.null_is_empty { "" } else { "NULL" }.to_owned();
    }
    let text = printed(printer, row);
    match ty {
        HiveType::Timestamp if !text.contains('.') => text + ".0",
        HiveType::Decimal { .. } => with_exponent(&text).unwrap_or(text),
        HiveType::Binary if !options.binary_is_text => {
            let mut bytes = Vec::new();
            printer.print(row, &mut bytes);
            format!("{:?}", Vec::from_iter(bytes.into_iter().map(u8::cast_signed)))
        }
        _ if options.escapes_line_ends => text.replace('\n', "\\n").replace('\r', "\\r"),
        _ => text,
    }
}

/// Java writes a decimal whose first digit lies more than six places after the point as `1.00E-8`, and so `0E-10` too.
fn with_exponent(text: &str) -> Option<String> {
    let (sign, fraction) = text.split_once("0.").filter(|(sign, _)| ["", "-"].contains(sign))?;
    let zeros = fraction.find(|digit| digit != '0').or(fraction.len().checked_sub(1))?;
    let (first, rest) = fraction[zeros..].split_at(1);
    let point = if rest.is_empty() { "" } else { "." };
    (zeros >= 6).then(|| format!("{sign}{first}{point}{rest}E-{}", zeros + 1))
}

/// Lays out one result, as its rows arrive.
pub struct Layout<'a, W> {
    out: W,
    options: &'a Options,
    names: Vec<String>,
    quotes: bool,
    written_rows: usize,
    /// A table's rows, until there are enough to choose its widths.
    page: Vec<Vec<String>>,
    /// A table's rule and header, which keep the widths of its first page.
    frame: Option<(String, String)>,
}

impl<'a, W: Write> Layout<'a, W> {
    pub fn start(out: W, options: &'a Options, names: Vec<String>) -> io::Result<Self> {
        let mut layout =
            Self { out, options, names, quotes: quoting_is_on(), written_rows: 0, page: Vec::new(), frame: None };
        match options.format {
            Format::Separated(_) | Format::Quoted(_) if options.show_header => {
                layout.write_row(&layout.names.clone())?
            }
            Format::XmlAttributes | Format::XmlElements => writeln!(layout.out, "<resultset>")?,
            _ => {}
        }
        Ok(layout)
    }

    pub fn add(&mut self, row: Vec<String>) -> io::Result<()> {
        if self.options.format != Format::Table {
            self.written_rows += 1;
            return self.write_row(&row);
        }
        self.page.push(row);
        let page_rows = if self.options.incremental { self.options.page_rows } else { usize::MAX };
        if self.page.len() >= page_rows.min(MAX_PAGE_ROWS) { self.write_page() } else { Ok(()) }
    }

    /// Returns the number of rows.
    pub fn finish(mut self) -> io::Result<usize> {
        match self.options.format {
            Format::Table => {
                self.write_page()?;
                self.frame.iter().try_for_each(|(rule, _)| writeln!(self.out, "{rule}"))?;
            }
            Format::XmlAttributes | Format::XmlElements => writeln!(self.out, "</resultset>")?,
            _ => {}
        }
        self.out.flush().map(|()| self.written_rows)
    }

    fn write_row(&mut self, row: &[String]) -> io::Result<()> {
        let fields = self.names.iter().zip(row);
        let xml = |value: &str| value.replace('"', "&quot;").replace('<', "&lt;");
        let line = match self.options.format {
            Format::Separated(separator) => {
                let separator = separator.unwrap_or(self.options.delimiter);
                let field = |value: &String| match self.quotes && value.contains([separator, '"', '\n', '\r']) {
                    true => format!("\"{}\"", value.replace('"', "\"\"")),
                    false => value.clone(),
                };
                Vec::from_iter(row.iter().map(field)).join(&separator.to_string())
            }
            Format::Quoted(separator) => format!("'{}'", row.join(&format!("'{separator}'"))),
            Format::XmlAttributes => {
                let attributes: String = fields.map(|(name, value)| format!(" {name}=\"{}\"", xml(value))).collect();
                format!("  <result{attributes}/>")
            }
            Format::XmlElements => {
                let elements = fields.map(|(name, value)| format!("    <{name}>{}</{name}>\n", xml(value)));
                format!("  <result>\n{}  </result>", elements.collect::<String>())
            }
            Format::Vertical | Format::Table => {
                let width = self.names.iter().map(|name| length(name)).max().unwrap_or(0) + 2;
                fields.map(|(name, value)| format!("{}{value}\n", padded(name, width, false))).collect()
            }
        };
        writeln!(self.out, "{line}")
    }

    fn write_page(&mut self) -> io::Result<()> {
        let (options, page) = (self.options, std::mem::take(&mut self.page));
        let width = |column: usize| {
            let longest = page.iter().chain([&self.names]).map(|row| length(&row[column])).max();
            (longest.unwrap_or(0) + 1).min(options.max_column_width)
        };
        let widths: Vec<_> = (0..self.names.len()).map(width).collect();
        let room = if options.truncates && options.max_width > 4 { options.max_width - 4 } else { usize::MAX };
        let cut = |text: String| if options.truncates { text.chars().take(room).collect() } else { text };
        let line = |row: &[String], centred| {
            let cells = row.iter().zip(&widths).map(|(value, width)| padded(value, *width, centred));
            format!("| {} |", cut(Vec::from_iter(cells).join(" | ")))
        };
        let is_first = self.frame.is_none();
        let (rule, header) = self.frame.get_or_insert_with(|| {
            let dashes = Vec::from_iter(widths.iter().map(|width| "-".repeat(*width))).join("-+-");
            (format!("+-{}-+", cut(dashes)), line(&self.names, true))
        });
        let heading = if options.show_header { format!("{rule}\n{header}\n{rule}") } else { rule.clone() };
        if is_first {
            writeln!(self.out, "{heading}")?;
        }
        for row in &page {
            if options.show_header && self.written_rows > 0 && self.written_rows.is_multiple_of(options.header_interval)
            {
                writeln!(self.out, "{heading}")?;
            }
            writeln!(self.out, "{}", line(row, false))?;
            self.written_rows += 1;
        }
        Ok(())
    }
}

/// It is a property of BeeLine's JVM, which jobs set through Hadoop's variables.
fn quoting_is_on() -> bool {
    let flags = ["HADOOP_OPTS", "HADOOP_CLIENT_OPTS"].map(|name| env::var(name).unwrap_or_default()).join(" ");
    let disabled = flags.split_whitespace().rev().find_map(|flag| flag.strip_prefix("-Ddisable.quoting.for.sv="));
    disabled.is_some_and(|value| value.eq_ignore_ascii_case("false"))
}

/// As Java counts.
fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

fn padded(text: &str, width: usize, centred: bool) -> String {
    let blanks = width.saturating_sub(length(text));
    let before = if centred { blanks / 2 } else { 0 };
    format!("{}{text}{}", " ".repeat(before), " ".repeat(blanks - before))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tiny_decimals_get_an_exponent() {
        for (text, wanted) in [("0.0000000100", "1.00E-8"), ("-0.0000001", "-1E-7"), ("0.0000000000", "0E-10")] {
            assert_eq!(with_exponent(text).as_deref(), Some(wanted));
        }
        for text in ["0.000001", "0.000000", "10.00000001", "0", "1.50"] {
            assert_eq!(with_exponent(text), None, "{text}");
        }
    }
}
