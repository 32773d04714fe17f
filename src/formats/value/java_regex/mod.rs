//! Java's regular expressions. A pattern runs in linear time unless it needs backtracking, as lookaround does.

mod syntax;

use std::ops::Range;
use std::sync::OnceLock;

use crate::{Error, Result};

/// Cloning is cheap, and gives each thread a cache of its own.
#[derive(Clone, Debug)]
pub struct JavaRegex {
    engine: Engine,
    /// Java's `$` also matches before a last line end. That needs lookahead, so only such text pays for it.
    before_last_line_end: Option<(String, OnceLock<Option<Engine>>)>,
}

#[derive(Clone, Debug)]
enum Engine {
    Linear(regex::Regex),
    Backtracking(fancy_regex::Regex),
}

/// Where the groups of the last match lie. Belongs to one pattern, and is reused from match to match.
#[derive(Clone, Debug, Default)]
pub struct Groups {
    ranges: Vec<Option<Range<usize>>>,
    locations: Option<regex::CaptureLocations>,
}

impl Groups {
    /// `None` if the group took no part in the match. Group 0 is the whole match.
    #[inline]
    pub fn get(&self, group: usize) -> Option<Range<usize>> {
        self.ranges.get(group)?.clone()
    }
}

impl JavaRegex {
    pub fn new(pattern: &str) -> Result<Self> {
        let invalid = |cause| Error::invalid(format!("invalid regular expression '{pattern}': {cause}"));
        let translated = syntax::translate(pattern).map_err(invalid)?;
        let engine = Engine::new(&translated.pattern.replace(syntax::END, r"\z"), translated.backtracks);
        let exact = translated
            .pattern
            .contains(syntax::END)
            .then(|| (translated.pattern.replace(syntax::END, r"(?:(?=\r\n\z|(?<!\r)\n\z|\r\z)|\z)"), OnceLock::new()));
        Ok(Self { engine: engine.map_err(invalid)?, before_last_line_end: exact })
    }

    /// Without group 0.
    pub fn group_count(&self) -> usize {
        match &self.engine {
            Engine::Linear(regex) => regex.captures_len() - 1,
            Engine::Backtracking(regex) => regex.captures_len() - 1,
        }
    }

    /// Whether the pattern matches anywhere. Like the other searches, fails only if it backtracks too much.
    #[inline]
    pub fn is_match(&self, text: &str) -> Result<bool> {
        match self.engine_for(text) {
            Engine::Linear(regex) => Ok(regex.is_match(text)),
            Engine::Backtracking(regex) => regex.is_match(text).map_err(gave_up),
        }
    }

    /// The first match that starts at or after `from`.
    #[inline]
    pub fn find(&self, text: &str, from: usize) -> Result<Option<Range<usize>>> {
        Ok(match self.engine_for(text) {
            Engine::Linear(regex) => regex.find_at(text, from).map(|found| found.range()),
            Engine::Backtracking(regex) => regex.find_from_pos(text, from).map_err(gave_up)?.map(|found| found.range()),
        })
    }

    /// As [`Self::find`], and fills in `groups`.
    pub fn captures(&self, text: &str, from: usize, groups: &mut Groups) -> Result<Option<Range<usize>>> {
        groups.ranges.clear();
        match self.engine_for(text) {
            Engine::Linear(regex) => {
                let locations = groups.locations.get_or_insert_with(|| regex.capture_locations());
                if regex.captures_read_at(locations, text, from).is_some() {
                    let ranges = (0..locations.len()).map(|group| locations.get(group).map(|(start, end)| start..end));
                    groups.ranges.extend(ranges);
                }
            }
            Engine::Backtracking(regex) => {
                if let Some(found) = regex.captures_from_pos(text, from).map_err(gave_up)? {
                    groups.ranges.extend(found.iter().map(|group| group.map(|group| group.range())));
                }
            }
        }
        Ok(groups.get(0))
    }

    /// Appends `text` to `out`, as Java's `replaceAll` gives it.
    pub fn replace_all(&self, text: &str, with: &Replacement, groups: &mut Groups, out: &mut String) -> Result<()> {
        let (mut from, mut copied) = (Some(0), 0);
        while let Some(start) = from {
            let found =
                if with.groups.is_empty() { self.find(text, start) } else { self.captures(text, start, groups) };
            let Some(found) = found? else { break };
            out.push_str(&text[copied..found.start]);
            for (literal, group) in &with.groups {
                out.push_str(literal);
                out.push_str(&text[groups.get(*group).unwrap_or_default()]);
            }
            out.push_str(&with.tail);
            (from, copied) = (next_start(text, &found), found.end);
        }
        out.push_str(&text[copied..]);
        Ok(())
    }

    /// As Java's `split(text, -1)`: empty pieces are kept, but an empty match at the start makes none.
    pub fn split<'a>(&self, text: &'a str, mut piece: impl FnMut(&'a str)) -> Result<()> {
        let (mut from, mut taken) = (Some(0), 0);
        while let Some(start) = from {
            let Some(found) = self.find(text, start)? else { break };
            if found.end > 0 {
                piece(&text[taken..found.start]);
            }
            (from, taken) = (next_start(text, &found), found.end);
        }
        piece(&text[taken..]);
        Ok(())
    }

    #[inline]
    fn engine_for(&self, text: &str) -> &Engine {
        match &self.before_last_line_end {
            Some((pattern, engine)) if text.ends_with(['\n', '\r']) => {
                engine.get_or_init(|| Engine::new(pattern, true).ok()).as_ref().unwrap_or(&self.engine)
            }
            _ => &self.engine,
        }
    }

    fn group_named(&self, name: &str) -> Option<usize> {
        match &self.engine {
            Engine::Linear(regex) => regex.capture_names().position(|known| known == Some(name)),
            Engine::Backtracking(regex) => regex.capture_names().position(|known| known == Some(name)),
        }
    }
}

impl Engine {
    fn new(pattern: &str, backtracks: bool) -> Result<Self, String> {
        if backtracks {
            return fancy_regex::Regex::new(pattern).map(Self::Backtracking).map_err(|error| error.to_string());
        }
        // The first lines of the crate's message point into the translation, which the user never saw.
        let cause = |error: regex::Error| error.to_string().rsplit("error: ").next().unwrap_or_default().to_owned();
        regex::Regex::new(pattern).map(Self::Linear).map_err(cause)
    }
}

fn gave_up(error: fancy_regex::Error) -> Error {
    Error::invalid(format!("a regular expression could not be matched: {error}"))
}

/// Where to search after a match: one character on if it was empty.
fn next_start(text: &str, found: &Range<usize>) -> Option<usize> {
    if found.is_empty() { text[found.end..].chars().next().map(|c| found.end + c.len_utf8()) } else { Some(found.end) }
}

/// A replacement string: `$1` and `${name}` stand for groups, and a backslash makes the next character literal.
#[derive(Clone, Debug, Default)]
pub struct Replacement {
    /// Each group, after the text that comes before it.
    groups: Vec<(String, usize)>,
    tail: String,
}

impl Replacement {
    pub fn new(text: &str, regex: &JavaRegex) -> Result<Self> {
        let invalid = |cause| Error::invalid(format!("invalid replacement '{text}': {cause}"));
        let mut replacement = Self::default();
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            match c {
                '\\' => replacement.tail.push(chars.next().ok_or_else(|| invalid("it ends in a backslash"))?),
                '$' => {
                    let (group, rest) = group_reference(chars.as_str(), regex)
                        .ok_or_else(|| invalid("a $ names no group of the pattern; write \\\\$ for a dollar sign"))?;
                    replacement.groups.push((std::mem::take(&mut replacement.tail), group));
                    chars = rest.chars();
                }
                _ => replacement.tail.push(c),
            }
        }
        Ok(replacement)
    }
}

/// Takes as many digits as still name a group.
fn group_reference<'a>(text: &'a str, regex: &JavaRegex) -> Option<(usize, &'a str)> {
    if let Some(braced) = text.strip_prefix('{') {
        let (name, rest) = braced.split_once('}')?;
        return Some((regex.group_named(name)?, rest));
    }
    let ends = 1..=text.bytes().take_while(u8::is_ascii_digit).count();
    let candidates = ends.map_while(|end| Some((text[..end].parse().ok()?, &text[end..])));
    candidates.take_while(|(group, _)| *group <= regex.group_count()).last()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replace(text: &str, pattern: &str, with: &str) -> String {
        let regex = JavaRegex::new(pattern).unwrap();
        let mut out = String::new();
        regex.replace_all(text, &Replacement::new(with, &regex).unwrap(), &mut Groups::default(), &mut out).unwrap();
        out
    }

    #[test]
    fn patterns_mean_what_they_do_in_java() {
        for (text, pattern, expected) in [
            ("a1é٣_", r"\w", "##é٣#"),
            ("a-b.c d", r"[\w-.]+", "# #"),
            ("a]b[~", r"[]\[~~]", "a#b##"),
            ("abcd", r"[a-d&&[^bc]]", "#bc#"),
            ("a.b*<", r"\Q.b*\E\<", "a#"),
            ("aB!é", r"\p{Lower}|\p{Punct}", "#B#é"),
            ("a中😀", r"[\u4e00-\u9fa5]|\uD83D\uDE00", "a##"),
            ("a中α", r"\p{IsHan}|\p{InGreek}", "a##"),
            ("a\rb", r"a.b", "a\rb"),
            ("a\nb", r"(?s)A.b|(?i:A).B|a.b", "#"),
            ("ab\n", r"b$", "a#\n"),
            ("a\r\nb", r"(?m)^.$", "#\r\n#"),
            ("aab", r"a++b|(?<=x)y", "#"),
            ("aa", r"a++a", "aa"),
            ("abab", r"(ab)\1", "#"),
            ("a\u{1}}", r"\01}", "a#"),
            ("ab", "(?x) a b # both", "#"),
            ("baac", r"a*", "#b##c#"),
        ] {
            assert_eq!(replace(text, pattern, "#"), expected, "{pattern}");
        }
    }

    #[test]
    fn replacements_name_groups() {
        assert_eq!(replace("ab", "(a)(?<second>b)(c)?", r"${second}$10$3\$"), "ba0$");
        assert!(Replacement::new("$2", &JavaRegex::new("(a)").unwrap()).is_err());
    }

    #[test]
    fn split_keeps_trailing_pieces() {
        let split = |text, pattern| {
            let mut pieces = Vec::new();
            JavaRegex::new(pattern).unwrap().split(text, |piece| pieces.push(piece)).unwrap();
            pieces
        };
        assert_eq!(split("a.b", "."), ["", "", "", ""]);
        assert_eq!(split("abc", ""), ["a", "b", "c", ""]);
    }

    #[test]
    fn bad_patterns_are_refused() {
        for pattern in ["(", "[a", "*", "a{", r"\y", "\\", ")"] {
            assert!(JavaRegex::new(pattern).unwrap_err().to_string().contains(pattern), "{pattern}");
        }
    }
}
