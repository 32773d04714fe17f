//! Cutting text into sentences and words, after the default rules of Java's `BreakIterator`.

use arrow::array::{ListBuilder, StringViewBuilder};
use combdb_types::HiveType;

use crate::kernel::{Rest, Text};
use crate::registry::define;

define! { Scalar:
    "sentences", "sentences(text[, language[, country]])",
        "An array of sentences, each an array of words. The rules are the same for every language." => |call| {
        call.expect_count(1..=3)?;
        let ty = HiveType::array(HiveType::array(HiveType::String));
        let new_sink = |_| ListBuilder::new(ListBuilder::new(StringViewBuilder::new()));
        call.build((Text, Rest(Text)), ty, new_sink, |(mut text, _), rows| {
            while !text.is_empty() {
                let (sentence, rest) = text.split_at(sentence_length(text));
                rows.values().append_value(words(sentence).map(Some));
                text = rest;
            }
            rows.append(true);
        })
    };
}

fn sentence_length(text: &str) -> usize {
    let is_stop = |c| matches!(c, '.' | '!' | '?' | '。' | '！' | '？');
    let mut from = 0;
    while let Some(start) = text[from..].find(is_stop).map(|found| from + found) {
        let after_marks = text[start..].trim_start_matches(|c| is_stop(c) || matches!(c, '"' | '\'' | ')' | ']' | '}'));
        let next = after_marks.trim_start();
        let marks = &text[start..text.len() - after_marks.len()];
        from = text.len() - next.len();
        // A full stop may end an abbreviation or lie within a number.
        let continues =
            next.len() == after_marks.len() || next.starts_with(|c: char| c.is_lowercase() || c.is_numeric());
        if marks.contains(|c| is_stop(c) && c != '.') || !continues {
            return from;
        }
    }
    text.len()
}

fn words(sentence: &str) -> impl Iterator<Item = &str> {
    let mut rest = sentence;
    std::iter::from_fn(move || {
        rest = &rest[rest.find(char::is_alphanumeric)?..];
        let (word, after) = rest.split_at(word_length(rest));
        rest = after;
        Some(word)
    })
}

/// A mark between two letters, as in `ill-formed`, or between two digits, as in `1,000.5`, does not end a word.
fn word_length(text: &str) -> usize {
    let mut previous = ' ';
    for (at, c) in text.char_indices() {
        let between = |kind: fn(char) -> bool| kind(previous) && text[at + c.len_utf8()..].starts_with(kind);
        let joins = matches!(c, '-' | '_' | '\'' | '"' | '.' | '\u{ad}') && between(char::is_alphabetic)
            || matches!(c, ',' | '\'' | '"' | '.') && between(char::is_numeric);
        if !c.is_alphanumeric() && !joins {
            return at;
        }
        previous = c;
    }
    text.len()
}
