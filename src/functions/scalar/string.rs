//! Functions that measure, cut and join text. Positions count characters from 1.

use combdb_types::HiveType;
use combdb_types::value::{enforce_length, truncate_chars};

use super::lazy::only_chosen;
use crate::call::Call;
use crate::error::bail;
use crate::kernel::{Append, BIGINT, Bytes, INT, Rest, Text, Texts};
use crate::registry::define;
use crate::{Result, Typed};

/// The longest value that `repeat`, `space` and the pads make.
pub const MAX_BYTES: usize = 64 << 20;
const MAX_CHAR: u32 = 255;
const MAX_VARCHAR: u32 = 65_535;

define! { Scalar:
    "length", "length(text)", "The number of characters, or of a BINARY's bytes."
        => |call| if call.ty(0)? == HiveType::Binary { octet_length(call) } else { character_length(call) };
    "character_length" | "char_length", "character_length(text)", "The number of characters." => character_length;
    "octet_length", "octet_length(text)", "The number of bytes in UTF-8." => octet_length;
    "concat" | "||", "concat(a, ...)", "The texts, bytes or arrays joined, or NULL if any is NULL." => concat;
    "concat_ws", "concat_ws(separator, a, ...)", "The texts and arrays of text joined, leaving out NULL arguments." => concat_ws;
    "substr" | "substring", "substr(text, start[, length])",
        "A part of text or bytes. A negative start counts from the end." => substr;
    "upper" | "ucase", "upper(text)", "The text in upper case."
        => |call| change_case(call, <[u8]>::make_ascii_uppercase, str::to_uppercase);
    "lower" | "lcase", "lower(text)", "The text in lower case."
        => |call| change_case(call, <[u8]>::make_ascii_lowercase, str::to_lowercase);
    "initcap", "initcap(text)", "Each word in lower case, with a capital first." => |call| call.write(Text, initcap);
    "trim", "trim(text[, characters])", "The text without spaces, or the given characters, at either end."
        => |call| trim(call, |text, set| text.trim_matches(|c| set.contains(c)));
    "ltrim", "ltrim(text[, characters])", "The text without spaces, or the given characters, at its start."
        => |call| trim(call, |text, set| text.trim_start_matches(|c| set.contains(c)));
    "rtrim", "rtrim(text[, characters])", "The text without spaces, or the given characters, at its end."
        => |call| trim(call, |text, set| text.trim_end_matches(|c| set.contains(c)));
    "lpad", "lpad(text, length, pad)", "The text padded at its start, or cut, to the length." => |call| pad(call, true);
    "rpad", "rpad(text, length, pad)", "The text padded at its end, or cut, to the length." => |call| pad(call, false);
    "repeat", "repeat(text, n)", "The text n times." => |call| call.write((Text, INT), |(text, n), out| repeat(text, n, out));
    "space", "space(n)", "n spaces." => |call| call.write(INT, |n, out| repeat(" ", n, out));
    "reverse", "reverse(text)", "The characters, or the elements of an array, in reverse order." => |call| match call.ty(0)? {
        HiveType::Array(_) => super::array::rearrange(call, |_, kept| kept.reverse()),
        _ => call.write(Text, |text, out| text.chars().rev().for_each(|c| out.push_char(c))),
    };
    "ascii", "ascii(text)", "The first byte, as a signed number; 0 for empty text."
        => |call| call.map(Text, INT, |text| i32::from(text.bytes().next().unwrap_or(0) as i8));
    "chr", "chr(n)", "The character whose code is n modulo 256; empty for a negative n."
        => |call| call.write(BIGINT, |n, out| if n >= 0 { out.push_char(char::from(n as u8)) });
    "elt", "elt(n, a, ...)", "The nth of the texts." => |call| only_chosen(call)?.write((INT, Rest(Text)), |(n, mut texts), out| {
        texts.nth(usize::try_from(n).ok()?.checked_sub(1)?)?.map(|text| out.push_str(text))
    });
    "quote", "quote(text)", "The text in single quotes, with those inside it escaped." => |call| {
        call.write(Text, |text, out| ["'", &text.replace('\'', "\\'"), "'"].iter().for_each(|part| out.push_str(part)))
    };
    "translate", "translate(text, from, to)",
        "The text with each character of from replaced by that of to, or dropped if to is shorter."
        => |call| call.write((Text, Text, Text), |(text, from, to), out| translate(text, from, to).for_each(|c| out.push_char(c)));
    "levenshtein", "levenshtein(a, b)", "The fewest changes of one character that turn a into b."
        => |call| call.map((Text, Text), INT, |(a, b)| strsim::levenshtein(a, b) as i32);
    "soundex", "soundex(text)", "The American Soundex code." => |call| call.write(Text, soundex);
}

pub fn count_chars(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

fn character_length(call: Call) -> Result<Typed> {
    call.map(Text, INT, |text| count_chars(text) as i32)
}

/// Takes a value of any type but BINARY by its text.
pub fn as_bytes(mut call: Call, index: usize) -> Result<Call> {
    if call.ty(index)? != HiveType::Binary {
        call.convert(index, &HiveType::String)?;
    }
    Ok(call)
}

fn octet_length(call: Call) -> Result<Typed> {
    as_bytes(call, 0)?.map(Bytes, INT, |bytes| bytes.len() as i32)
}

fn concat(call: Call) -> Result<Typed> {
    call.expect_count(1..)?;
    let types = || call.arguments.iter().map(|argument| &argument.ty);
    if types().any(|ty| matches!(ty, HiveType::Array(_))) {
        return super::spark::array::joined(call);
    }
    if types().all(|ty| *ty == HiveType::Binary) {
        return call.write_as(Rest(Bytes), HiveType::Binary, |mut parts, out| {
            parts.try_for_each(|part| part.map(|part| out.extend_from_slice(part)))
        });
    }
    let declared =
        |ty: &HiveType| if let HiveType::Char(length) | HiveType::Varchar(length) = ty { Some(*length) } else { None };
    let result = match types().map(declared).sum::<Option<u32>>() {
        Some(length) if types().all(|ty| matches!(ty, HiveType::Char(_))) => {
            if length <= MAX_CHAR {
                HiveType::Char(length)
            } else {
                HiveType::String
            }
        }
        Some(length @ ..=MAX_VARCHAR) => HiveType::Varchar(length),
        _ => HiveType::String,
    };
    call.write_as(Rest(Text), result, |mut parts, out| parts.try_for_each(|part| part.map(|part| out.push_str(part))))
}

fn concat_ws(call: Call) -> Result<Typed> {
    call.expect_count(2..)?;
    call.write((Text, Rest(Texts)), |(separator, parts), out| {
        for (index, texts) in parts.flatten().enumerate() {
            out.push_str(if index > 0 { separator } else { "" });
            out.push_joined(texts.map(|text| text.unwrap_or("null")), separator);
        }
    })
}

/// Where a part starts in a value of `total` units, and how many it has at most.
fn span(total: usize, start: i32, length: i32) -> (usize, usize) {
    let distance = start.unsigned_abs() as usize;
    let first = if start < 0 { total.wrapping_sub(distance) } else { distance.saturating_sub(1) };
    if distance > total { (0, 0) } else { (first, (length.max(0) as usize).min(total - first)) }
}

fn substr(call: Call) -> Result<Typed> {
    let call = call.or_default(2, Typed::int(i32::MAX));
    if call.ty(0)? == HiveType::Binary {
        return call.write_as((Bytes, INT, INT), HiveType::Binary, |(bytes, start, length), out| {
            let (first, length) = span(bytes.len(), start, length);
            out.extend_from_slice(&bytes[first..first + length]);
        });
    }
    call.slice((INT, INT), |text, (start, length)| {
        let total = count_chars(text);
        let (first, length) = span(total, start, length);
        if total == text.len() {
            return text.get(first..first + length);
        }
        Some(truncate_chars(&text[truncate_chars(text, first).len()..], length))
    })
}

fn change_case(call: Call, ascii: fn(&mut [u8]), unicode: fn(&str) -> String) -> Result<Typed> {
    let result = Some(call.ty(0)?).filter(HiveType::is_text).unwrap_or(HiveType::String);
    let ty = result.clone();
    call.write_as(Text, result, move |text, out| {
        if text.is_ascii() {
            out.push_str(text);
            ascii(out);
        } else {
            out.push_str(enforce_length(&unicode(text), &ty));
        }
    })
}

fn initcap(text: &str, out: &mut Vec<u8>) {
    let mut starts_word = true;
    for character in text.chars() {
        if starts_word {
            let mut capital = character.to_uppercase();
            out.push_char(if capital.len() == 1 { capital.next().unwrap_or(character) } else { character });
        } else {
            character.to_lowercase().for_each(|c| out.push_char(c));
        }
        starts_word = character.is_whitespace();
    }
}

fn trim(call: Call, trim: impl for<'t> Fn(&'t str, &str) -> &'t str + Send + Sync + 'static) -> Result<Typed> {
    call.or_default(1, Typed::string(" ")).slice(Text, move |text, characters| Some(trim(text, characters)))
}

pub fn within_limit(bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        bail!("a result of {bytes} bytes is over the limit of {MAX_BYTES}");
    }
    Ok(())
}

fn pad(call: Call, at_start: bool) -> Result<Typed> {
    call.write((Text, INT, Text), move |(text, length, pad), out| -> Result<Option<()>> {
        if length < 0 || pad.is_empty() {
            return Ok(None);
        }
        let length = length as usize;
        within_limit(length)?;
        let text = truncate_chars(text, length);
        let (before, after) = if at_start { ("", text) } else { (text, "") };
        out.push_str(before);
        pad.chars().cycle().take(length - count_chars(text)).for_each(|c| out.push_char(c));
        out.push_str(after);
        Ok(Some(()))
    })
}

fn repeat(text: &str, times: i32, out: &mut Vec<u8>) -> Result<()> {
    let bytes = text.len().saturating_mul(times.max(0) as usize);
    within_limit(bytes)?;
    out.push_str(if bytes > 0 { text } else { "" });
    while out.len() < bytes {
        out.extend_from_within(..out.len().min(bytes - out.len()));
    }
    Ok(())
}

pub fn translate(text: &str, from: &str, to: &str) -> impl Iterator<Item = char> {
    text.chars()
        .filter_map(|c| from.chars().position(|known| known == c).map_or(Some(c), |index| to.chars().nth(index)))
}

fn soundex(text: &str, out: &mut Vec<u8>) -> Option<()> {
    const CODES: &[u8; 26] = b"01230120022455012623010202";
    let mut last = 0;
    for letter in text.chars().filter(|c| c.is_alphabetic()) {
        let letter = u8::try_from(letter).ok().filter(u8::is_ascii)?.to_ascii_uppercase();
        let code = CODES[usize::from(letter - b'A')];
        match letter {
            _ if out.is_empty() => out.push(letter),
            b'H' | b'W' => continue,
            _ if code != b'0' && code != last => out.push(code),
            _ => {}
        }
        last = code;
        if out.len() == 4 {
            break;
        }
    }
    out.resize(if out.is_empty() { 0 } else { 4 }, b'0');
    Some(())
}
