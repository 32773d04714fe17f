//! Cuts a script into statements.

use std::ops::Range;

use crate::command;
use crate::lexer::{comment_length, quoted_length};

/// One statement of a script, without its semicolon and without the comments before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScriptStatement {
    pub text: String,
    /// The script's line on which the text starts, from 1.
    pub line: u32,
}

/// What a stretch of a script is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    Blank,
    Comment,
    /// Text in single quotes, double quotes or backticks.
    Quoted,
    /// A quote or a comment that runs to the end of the script.
    Unclosed,
    /// A keyword, a name or a number.
    Word,
    Symbol,
    /// `\;`, which stands for a semicolon that ends nothing.
    EscapedSemicolon,
    Semicolon,
}

/// Covers `script` with regions, in order. Any text is accepted, so the prompt can colour a half-typed statement.
pub fn regions(script: &str) -> impl Iterator<Item = (Region, Range<usize>)> {
    let mut offset = 0;
    let mut mode = None;
    std::iter::from_fn(move || {
        let rest = script.get(offset..).filter(|rest| !rest.is_empty())?;
        let (region, length) = match mode {
            // Between statements, as on a `#!` line.
            None if rest.starts_with('#') => (Region::Comment, rest.find('\n').unwrap_or(rest.len())),
            _ => next_region(rest, mode.unwrap_or(Mode::Sql)),
        };
        match region {
            Region::Semicolon => mode = None,
            Region::Blank | Region::Comment => {}
            _ => mode = mode.or_else(|| Some(Mode::of(rest))),
        }
        offset += length;
        Some((region, offset - length..offset))
    })
}

/// Commands hold globs (`/*`), options (`--all`) and apostrophes, which open nothing there.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Sql,
    Command,
    Shell,
}

impl Mode {
    fn of(statement: &str) -> Self {
        if statement.starts_with('!') {
            Self::Shell
        } else if command::is_command(statement) {
            Self::Command
        } else {
            Self::Sql
        }
    }
}

fn next_region(text: &str, mode: Mode) -> (Region, usize) {
    let run = |belongs: fn(char) -> bool| text.find(|character| !belongs(character)).unwrap_or(text.len());
    let is_blank = |character: char| character.is_whitespace() || character == '\u{feff}';
    let closed = |region, length: Option<usize>| length.map_or((Region::Unclosed, text.len()), |end| (region, end));
    match text.as_bytes() {
        [b';', ..] => (Region::Semicolon, 1),
        [b'\\', b';', ..] => (Region::EscapedSemicolon, 2),
        [b'-', b'-', ..] | [b'/', b'*', ..] if mode == Mode::Sql => closed(Region::Comment, comment_length(text)),
        [b' ' | b'\t' | b'\n', b'-', b'-', ..] if mode == Mode::Command => {
            closed(Region::Comment, comment_length(&text[1..]).map(|length| length + 1))
        }
        [b'\'' | b'"' | b'`', ..] if mode == Mode::Sql => closed(Region::Quoted, quoted_length(text)),
        [b'\'' | b'"', ..] => match quoted_length(text) {
            Some(length) if !text[..length].contains('\n') => (Region::Quoted, length),
            _ => (Region::Symbol, 1),
        },
        _ => match text.chars().next() {
            Some(first) if is_blank(first) && mode == Mode::Command => (Region::Blank, first.len_utf8()),
            Some(first) if is_blank(first) => (Region::Blank, run(is_blank)),
            Some(first) if is_word(first) => (Region::Word, run(is_word)),
            first => (Region::Symbol, first.map_or(0, char::len_utf8)),
        },
    }
}

pub(crate) fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The statements of `script`. The last needs no semicolon.
pub fn split_script(script: &str) -> Vec<ScriptStatement> {
    let script = script.replace("\r\n", "\n");
    let mut statements = Vec::new();
    let mut current: Option<ScriptStatement> = None;
    let mut in_command = false;
    let mut line = 1u32;
    for (region, range) in regions(&script) {
        let text = if region == Region::EscapedSemicolon { ";" } else { &script[range.clone()] };
        match (region, &mut current) {
            (Region::Semicolon, _) => statements.extend(current.take()),
            (Region::Blank | Region::Comment, None) => {}
            (Region::Comment, Some(_)) if in_command => {}
            (_, Some(statement)) => statement.text.push_str(text),
            (_, None) => {
                in_command = command::is_command(&script[range.start..]);
                current = Some(ScriptStatement { text: text.to_owned(), line });
            }
        }
        line = text.matches('\n').fold(line, |line, _| line.saturating_add(1));
    }
    statements.extend(current);
    for statement in &mut statements {
        statement.text.truncate(statement.text.trim_end().len());
    }
    statements
}

/// Whether every statement in `script` has its semicolon, so that a prompt need not ask for another line.
pub fn is_complete(script: &str) -> bool {
    let significant = regions(script).filter(|(region, _)| !matches!(region, Region::Blank | Region::Comment));
    significant.last().is_none_or(|(region, _)| region == Region::Semicolon)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::parser::tests::seeded;

    fn texts(script: &str) -> Vec<String> {
        split_script(script).into_iter().map(|statement| statement.text).collect()
    }

    #[test]
    fn quotes_and_comments_hide_semicolons() {
        let script = "select ';', \"it's;\", `a;b`, '\\';' -- c;\n/* d; */ from t;; select 2";
        assert_eq!(texts(script), ["select ';', \"it's;\", `a;b`, '\\';' -- c;\n/* d; */ from t", "select 2"]);
    }

    #[test]
    fn statements_know_their_lines() {
        let statements = split_script("\u{feff}# title\r\n\r\nselect\r\n1; select 2;\r\n/* a\nb */ select 3; -- end");
        let found: Vec<_> = statements.iter().map(|statement| (statement.line, statement.text.as_str())).collect();
        assert_eq!(found, [(3, "select\n1"), (4, "select 2"), (6, "select 3")]);
    }

    #[test]
    fn commands_are_raw_text() {
        let script = "dfs -ls /a/*/b;\n!ls --all;\n!echo it's;\nset a=x\\;y--z -- why;\n;set b='1;2';select 'q';";
        let wanted = ["dfs -ls /a/*/b", "!ls --all", "!echo it's", "set a=x;y--z", "set b='1;2'", "select 'q'"];
        assert_eq!(texts(script), wanted);
    }

    #[test]
    fn completeness() {
        for script in ["", " -- note", "select 1;", "select 1; -- done", "select ';';\n"] {
            assert!(is_complete(script), "{script}");
        }
        for script in ["select 1", "select ';", "select 1; select", "select 1 -- ;", "/* ;", "set a=b\\;"] {
            assert!(!is_complete(script), "{script}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn regions_cover_any_text(script in "(set |!|[a;'\"`\\\\/*é \n-]){0,30}") {
            let covered: String = regions(&script).map(|(_, range)| &script[range]).collect();
            prop_assert_eq!(covered, script);
        }

        #[test]
        fn joined_statements_come_back(statements in prop::collection::vec(
            "select( '[a;\"`é\n-]*'| `[a;'\"]*`| -- [a;'\"]*\n1| /\\* [a;'\n-]* \\*/| x){0,5}", 0..5,
        )) {
            prop_assert_eq!(texts(&statements.join(";\n")), statements);
        }
    }
}
