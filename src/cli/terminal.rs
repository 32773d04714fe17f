//! Text for a terminal: colours, widths, and control characters made harmless.

use std::borrow::Cow;
use std::env;
use std::io::IsTerminal;
use std::os::fd::AsFd;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// What a stream is connected to.
#[derive(Clone, Copy, Debug)]
pub struct Screen {
    pub is_terminal: bool,
    pub has_colour: bool,
    pub columns: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain = 0,
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}

impl Screen {
    pub fn of(stream: impl IsTerminal + AsFd) -> Self {
        let is_terminal = stream.is_terminal();
        let is_plain = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || env::var_os("TERM").is_some_and(|name| name == "dumb");
        let columns = match rustix::termios::tcgetwinsize(stream) {
            Ok(size) if size.ws_col > 0 => size.ws_col.into(),
            _ if is_terminal => 80,
            _ => usize::MAX,
        };
        Self { is_terminal, has_colour: is_terminal && !is_plain, columns }
    }

    pub fn paint<'a>(&self, style: Style, text: &'a str) -> Cow<'a, str> {
        if !self.has_colour || style == Style::Plain || text.is_empty() {
            return text.into();
        }
        format!("\x1b[{}m{text}\x1b[0m", style as u8).into()
    }
}

/// The text with each character that could drive a terminal written out, but for tabs and line feeds.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |character| is_dangerous(character) && !matches!(character, '\t' | '\n'))
}

/// As [`printable`], with tabs and line feeds written out too.
pub fn one_line(text: &str) -> Cow<'_, str> {
    escape(text, is_dangerous)
}

/// Control characters, and the marks that reverse the direction of the text after them.
fn is_dangerous(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, is_escaped: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&is_escaped) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        match character {
            _ if !is_escaped(character) => escaped.push(character),
            '\t' | '\n' | '\r' => escaped.extend(character.escape_default()),
            _ => escaped.push_str(&format!("\\u{:04x}", u32::from(character))),
        }
    }
    escaped.into()
}

/// The text, or its start and an ellipsis, in at most `columns` columns.
pub fn shorten(text: &str, columns: usize) -> Cow<'_, str> {
    if text.width() <= columns {
        return text.into();
    }
    let mut used = 0;
    let mut kept: String = (text.chars())
        .take_while(|character| {
            used += character.width().unwrap_or(0);
            used < columns
        })
        .collect();
    // A sequence such as an emoji's can be wider than its characters.
    while kept.width() >= columns && kept.pop().is_some() {}
    (kept + "…").into()
}

/// Such as `512 B` and `1.5 MB`, in powers of 1024 as Hadoop counts.
pub fn byte_size(bytes: u64) -> String {
    match bytes.checked_ilog(1024).unwrap_or(0) {
        0 => format!("{bytes} B"),
        power => {
            let unit = ["KB", "MB", "GB", "TB", "PB", "EB"][power as usize - 1];
            format!("{:.1} {unit}", bytes as f64 / 1024f64.powi(power as i32))
        }
    }
}

/// Such as `1 row` and `2 rows`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_written_out() {
        assert_eq!(printable("a\x1b[2J\u{9b}\u{202e}\r\t\n"), "a\\u001b[2J\\u009b\\u202e\\r\t\n");
        assert_eq!(one_line("é\t\n"), "é\\t\\n");
    }

    #[test]
    fn wide_characters_take_two_columns() {
        assert_eq!(shorten("東京都", 6), "東京都");
        assert_eq!(shorten("東京都", 5), "東京…");
        assert_eq!(shorten("東京都", 4), "東…");
    }

    #[test]
    fn sizes() {
        assert_eq!([0, 1023, 1536, u64::MAX].map(byte_size), ["0 B", "1023 B", "1.5 KB", "16.0 EB"]);
    }
}
