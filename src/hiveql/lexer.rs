//! Cuts a statement into tokens, and decodes Hive's strings and numbers.

use std::ops::Range;

use crate::ParseError;
use crate::ast::{NumberSuffix, Position};
use crate::limits::{MAX_TOKENS, check_length};
use crate::script::is_word;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TokenKind {
    Word,
    /// A name in backticks.
    QuotedName(String),
    /// Adjacent literals are joined, as in Hive: `'it''s'` is `its`.
    String(String),
    Number(NumberSuffix),
    Symbol,
    /// A `?`, with its number among them.
    Parameter(usize),
    End,
}

#[derive(Clone, Debug)]
pub(crate) struct Token {
    pub kind: TokenKind,
    pub range: Range<usize>,
    pub position: Position,
}

/// Longest first.
const SYMBOLS: [&str; 29] = [
    "<=>", "<=", ">=", "<>", "!=", "==", "||", "::", "(", ")", ",", ".", "=", "<", ">", "+", "-", "*", "/", "%", "&",
    "|", "^", "~", "!", "[", "]", ":", ";",
];

/// The steps into a nested type that DESCRIBE takes.
const PATH_WORDS: [&str; 3] = ["$elem$", "$key$", "$value$"];

/// The tokens of `text`, with no [`TokenKind::End`]; and the position of its end. Comments and hints are dropped.
pub(crate) fn tokenize(text: &str) -> Result<(Vec<Token>, Position), ParseError> {
    check_length(text)?;
    let mut tokens: Vec<Token> = Vec::new();
    let mut position = Position::START;
    let (mut offset, mut parameters) = (0, 0);
    loop {
        let rest = skip_blanks(&text[offset..]);
        let start = text.len() - rest.len();
        position = position.after(&text[offset..start]);
        if rest.is_empty() {
            return Ok((tokens, position));
        }
        if tokens.len() == MAX_TOKENS {
            return Err(ParseError::new(position, format!("the statement has more than {MAX_TOKENS} tokens")));
        }
        let touching = if start == offset { text[..start].chars().next_back() } else { None };
        let (kind, length) = next_token(rest, touching).map_err(|message| ParseError::new(position, message))?;
        offset = start + length;
        match (tokens.last_mut(), kind) {
            (Some(Token { kind: TokenKind::String(joined), range, .. }), TokenKind::String(more)) => {
                joined.push_str(&more);
                range.end = offset;
            }
            (_, TokenKind::Parameter(_)) => {
                tokens.push(Token { kind: TokenKind::Parameter(parameters), range: start..offset, position });
                parameters += 1;
            }
            (_, kind) => tokens.push(Token { kind, range: start..offset, position }),
        }
        position = position.after(&rest[..length]);
    }
}

/// What follows the blanks and the closed comments at the start of `text`.
pub(crate) fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(|character: char| character.is_whitespace() || character == '\u{feff}');
        match comment_length(text) {
            Some(length) => text = &text[length..],
            None => return text,
        }
    }
}

/// The length of the comment at the start of `text`, if there is one and it ends.
pub(crate) fn comment_length(text: &str) -> Option<usize> {
    if text.starts_with("--") {
        return Some(text.find(['\n', '\r']).unwrap_or(text.len()));
    }
    Some(text.strip_prefix("/*")?.find("*/")? + 4)
}

/// The length of the quoted text that starts `text`, if it is closed.
pub(crate) fn quoted_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let quote = *bytes.first()?;
    let mut index = 1;
    loop {
        match *bytes.get(index)? {
            b'\\' if quote != b'`' => index += 2,
            b'`' if quote == b'`' && bytes.get(index + 1) == Some(&b'`') => index += 2,
            byte if byte == quote => return Some(index + 1),
            _ => index += 1,
        }
    }
}

/// `touching` is the last character of the token before, if no blank parts the two.
fn next_token(text: &str, touching: Option<char>) -> Result<(TokenKind, usize), String> {
    if text.starts_with(['\'', '"', '`']) {
        let length = quoted_length(text).ok_or_else(|| format!("this {} is never closed", &text[..1]))?;
        let inside = &text[1..length - 1];
        return match text.starts_with('`') {
            true if inside.is_empty() => Err("a name cannot be empty".into()),
            true => Ok((TokenKind::QuotedName(inside.replace("``", "`")), length)),
            false => Ok((TokenKind::String(unescape(inside)), length)),
        };
    }
    if text.starts_with('?') {
        return Ok((TokenKind::Parameter(0), 1));
    }
    if text.starts_with("/*") {
        return Err("this comment is never closed".into());
    }
    // Names may start with digits: `t.1d` is a column, where `1d` and `.1d` are numbers.
    let in_path = touching.is_some_and(|last| match text.starts_with('.') {
        true => is_word(last) || matches!(last, '`' | ')' | ']'),
        false => last == '.',
    });
    let number = if in_path { None } else { number(text) };
    if let Some(token) = number.or_else(|| charset_string(text)) {
        return Ok(token);
    }
    let word_length = word_length(text);
    if word_length > 0 {
        return Ok((TokenKind::Word, word_length));
    }
    if let Some(symbol) = SYMBOLS.iter().find(|symbol| text.starts_with(**symbol)) {
        return Ok((TokenKind::Symbol, symbol.len()));
    }
    let starts_with = |word: &str| text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    if let Some(word) = PATH_WORDS.into_iter().find(|word| starts_with(word)) {
        return Ok((TokenKind::Word, word.len()));
    }
    Err(match text.strip_prefix("${").and_then(|rest| rest.split_once('}')) {
        Some((name, _)) => format!("the variable ${{{name}}} is not set"),
        None => format!("cannot recognize the character {:?}", text.chars().next().unwrap_or_default()),
    })
}

fn word_length(text: &str) -> usize {
    text.find(|character| !is_word(character)).unwrap_or(text.len())
}

fn number(text: &str) -> Option<(TokenKind, usize)> {
    let bytes = text.as_bytes();
    let after_digits = |start: usize| start + bytes.iter().skip(start).take_while(|byte| byte.is_ascii_digit()).count();
    let whole = after_digits(0);
    let has_point = bytes.get(whole) == Some(&b'.');
    let mut end = if has_point { after_digits(whole + 1) } else { whole };
    if end == usize::from(has_point) {
        return None;
    }
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        let digits = end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
        if after_digits(digits) > digits {
            end = after_digits(digits);
        }
    }
    let letters = &text[end..end + word_length(&text[end..])];
    let suffix = match letters.to_ascii_lowercase().as_str() {
        "" => NumberSuffix::None,
        "y" if end == whole => NumberSuffix::TinyInt,
        "s" if end == whole => NumberSuffix::SmallInt,
        "l" if end == whole => NumberSuffix::BigInt,
        "f" => NumberSuffix::Float,
        "d" => NumberSuffix::Double,
        "bd" => NumberSuffix::Decimal,
        // A name that starts with digits, such as `1st`, `100B` or the database of `2020.sales`.
        _ if !has_point || end == whole + 1 => return None,
        _ => return Some((TokenKind::Number(NumberSuffix::None), end)),
    };
    Some((TokenKind::Number(suffix), end + letters.len()))
}

/// `_UTF-8 0xE982B5`: a string given as bytes.
fn charset_string(text: &str) -> Option<(TokenKind, usize)> {
    let rest = text.strip_prefix('_')?;
    let (label, rest) = rest.split_at(rest.bytes().take(32).position(|byte| byte.is_ascii_whitespace())?);
    let encoding = encoding_rs::Encoding::for_label(label.as_bytes())?;
    let rest = rest.trim_start();
    let rest = rest.strip_prefix("0x").or_else(|| rest.strip_prefix("0X"))?;
    let (digits, rest) = rest.split_at(word_length(rest));
    let byte = |start| u8::from_str_radix(digits.get(start..start + 2)?, 16).ok();
    let bytes: Vec<u8> = (0..digits.len()).step_by(2).map(byte).collect::<Option<_>>()?;
    Some((TokenKind::String(encoding.decode_without_bom_handling(&bytes).0.into_owned()), text.len() - rest.len()))
}

fn unescape(mut text: &str) -> String {
    let mut decoded = String::with_capacity(text.len());
    while let Some((plain, escape)) = text.split_once('\\') {
        decoded.push_str(plain);
        text = match numeric_escape(escape) {
            Some((character, rest)) => {
                decoded.push(character);
                rest
            }
            None => {
                let mut characters = escape.chars();
                match characters.next() {
                    Some('0') => decoded.push('\0'),
                    Some('b') => decoded.push('\u{8}'),
                    Some('n') => decoded.push('\n'),
                    Some('r') => decoded.push('\r'),
                    Some('t') => decoded.push('\t'),
                    Some('Z') => decoded.push('\u{1a}'),
                    // These keep their backslash for LIKE.
                    Some(wildcard @ ('%' | '_')) => decoded.extend(['\\', wildcard]),
                    other => decoded.extend(other),
                }
                characters.as_str()
            }
        };
    }
    decoded + text
}

/// The character of `\u00e9`, of a surrogate pair of those, or of `\101`, given the text after the backslash.
fn numeric_escape(text: &str) -> Option<(char, &str)> {
    if let [first @ b'0'..=b'1', second @ b'0'..=b'7', third @ b'0'..=b'7', ..] = *text.as_bytes() {
        return Some((char::from((first - b'0') << 6 | (second - b'0') << 3 | (third - b'0')), &text[3..]));
    }
    let (unit, rest) = code_unit(text)?;
    if let Some(character) = char::from_u32(unit.into()) {
        return Some((character, rest));
    }
    let pair = rest.strip_prefix('\\').and_then(code_unit);
    let joined = pair.and_then(|(low, rest)| Some((char::decode_utf16([unit, low]).next()?.ok()?, rest)));
    // Java writes half a pair as a question mark.
    Some(joined.unwrap_or(('?', rest)))
}

fn code_unit(text: &str) -> Option<(u16, &str)> {
    let (digits, rest) = text.strip_prefix('u')?.split_at_checked(4)?;
    if digits.starts_with('+') { None } else { Some((u16::from_str_radix(digits, 16).ok()?, rest)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kinds(text: &str) -> Vec<TokenKind> {
        tokenize(text).unwrap().0.into_iter().map(|token| token.kind).collect()
    }

    #[test]
    fn strings() {
        for (written, value) in [
            (r"'a\tb\001\101\0\Z\;'", "a\tb\u{1}A\0\u{1a};"),
            (r"'\d\%\_\\\''", r"d\%\_\'"),
            (r"'\u00e9\uD83D\uDE00\uD83D\u12'", "é😀?u12"),
            ("'it''s' \"!\"", "its!"),
            ("_UTF-8 0xE982B5", "邵"),
        ] {
            assert_eq!(kinds(written), [TokenKind::String(value.into())], "{written}");
        }
    }

    #[test]
    fn numbers_and_names_that_start_with_digits() {
        use NumberSuffix as Suffix;
        let suffixes = [Suffix::TinyInt, Suffix::SmallInt, Suffix::BigInt, Suffix::Decimal, Suffix::Double];
        assert_eq!(kinds("1Y 2s 3L 1.5e-3BD .5d"), suffixes.map(TokenKind::Number));
        assert_eq!(kinds("1. 1e3"), [Suffix::None, Suffix::None].map(TokenKind::Number));
        assert_eq!(kinds("1st 100B"), [TokenKind::Word, TokenKind::Word]);
        assert_eq!(kinds("t.1d"), [TokenKind::Word, TokenKind::Symbol, TokenKind::Word]);
    }

    #[test]
    fn errors_name_the_place() {
        let error = |text| tokenize(text).unwrap_err().to_string();
        assert_eq!(error("select 'é',\n /*+ hint */ 'x"), "line 2:13 this ' is never closed");
        assert_eq!(error("select ${day}"), "line 1:7 the variable ${day} is not set");
        assert_eq!(error("select 'é' ，"), "line 1:11 cannot recognize the character '，'");
    }
}
