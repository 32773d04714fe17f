//! Big5 as Java has it. The web's differs in one block, where it has other kana, Cyrillic letters and numerals.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use encoding_rs::BIG5;

const BLOCK: RangeInclusive<u16> = 0xC6A1..=0xC7FC;

/// The block's characters, in runs, each with its first code.
const RUNS: [(u16, RangeInclusive<char>); 15] = [
    (0xC6A1, 'ヾ'..='ヾ'),
    (0xC6A2, 'ゝ'..='ゞ'),
    (0xC6A4, '々'..='々'),
    (0xC6A5, 'ぁ'..='ん'),
    (0xC6F8, 'ァ'..='ェ'),
    (0xC740, 'エ'..='ユ'),
    (0xC7A1, 'ョ'..='ヶ'),
    (0xC7B1, 'Д'..='Е'),
    (0xC7B3, 'Ё'..='Ё'),
    (0xC7B4, 'Ж'..='М'),
    (0xC7BB, 'У'..='е'),
    (0xC7CE, 'ё'..='ё'),
    (0xC7CF, 'ж'..='я'),
    (0xC7E9, '①'..='⑩'),
    (0xC7F3, '⑴'..='⑽'),
];

/// The text, and whether any bytes were read as U+FFFD.
pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (mut text, mut start, mut at) = (String::new(), 0, 0);
    while let [first, second, ..] = bytes[at..] {
        if let Some(own) = character(u16::from_be_bytes([first, second])) {
            text.push_str(&BIG5.decode_without_bom_handling(&bytes[start..at]).0);
            text.push(own);
            start = at + 2;
        }
        at += if matches!(first, 0x81..=0xFE) { 2 } else { 1 };
    }
    let (rest, had_errors) = BIG5.decode_without_bom_handling(&bytes[start..]);
    if start == 0 {
        return (rest, had_errors);
    }
    let had_errors = had_errors || text.contains(char::REPLACEMENT_CHARACTER);
    ((text + &rest).into(), had_errors)
}

fn character(code: u16) -> Option<char> {
    if !BLOCK.contains(&code) {
        return None;
    }
    let (first, run) = RUNS.iter().rfind(|(first, _)| *first <= code)?;
    run.clone().nth(usize::from(code - first))
}

/// `None` if the text has a character that Big5 lacks.
pub fn encode(text: &str) -> Option<Vec<u8>> {
    let mut out = Vec::with_capacity(text.len());
    for piece in text.split_inclusive(|c| code(c).is_some()) {
        let (bytes, _, had_errors) = BIG5.encode(piece.trim_end_matches(|c| code(c).is_some()));
        if had_errors {
            return None;
        }
        out.extend_from_slice(&bytes);
        out.extend(piece.chars().next_back().and_then(code).into_iter().flat_map(u16::to_be_bytes));
    }
    // The web's encoder may have put one of its own characters in the block.
    (decode(&out).0 == text).then_some(out)
}

fn code(c: char) -> Option<u16> {
    let (first, run) = RUNS.iter().find(|(_, run)| run.contains(&c))?;
    Some(first + (c as u32 - *run.start() as u32) as u16)
}
