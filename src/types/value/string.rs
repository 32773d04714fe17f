//! The lengths of CHAR and VARCHAR, which count code points.

use crate::HiveType;

/// As Java's `trim`: takes spaces and control characters off both ends.
#[inline]
pub fn trim(mut text: &[u8]) -> &[u8] {
    while let [..=b' ', rest @ ..] | [rest @ .., ..=b' '] = text {
        text = rest;
    }
    text
}

#[inline]
pub fn truncate_chars(text: &str, length: usize) -> &str {
    if text.len() <= length {
        return text;
    }
    text.char_indices().nth(length).map_or(text, |(end, _)| &text[..end])
}

/// The start of `text` that a column of this type holds. A CHAR is held without its trailing spaces.
#[inline]
pub fn enforce_length<'a>(text: &'a str, ty: &HiveType) -> &'a str {
    match ty {
        HiveType::Varchar(length) => truncate_chars(text, *length as usize),
        HiveType::Char(length) => truncate_chars(text, *length as usize).trim_end_matches(' '),
        _ => text,
    }
}

/// Pads with spaces to `length` characters, as a CHAR is shown.
#[inline]
pub fn write_padded(out: &mut Vec<u8>, text: &str, length: usize) {
    out.extend_from_slice(text.as_bytes());
    if length > 0 {
        out.resize(out.len() + length.saturating_sub(text.chars().count()), b' ');
    }
}
