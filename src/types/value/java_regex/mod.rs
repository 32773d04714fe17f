//! Java's regular expressions. The regex crate matches in linear time wherever it gives Java's answer, and a
//! backtracking matcher of our own does the rest, such as lookaround.

mod backtrack;
mod class;
mod linear;
mod syntax;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use self::backtrack::Program;
use self::linear::{Linear, Trust};
use self::syntax::{Anchor, Node, Pattern};
use crate::{Error, Result};

/// Cloning is cheap, and gives each thread a cache of its own.
#[derive(Clone, Debug)]
pub struct JavaRegex {
    pattern: Arc<Pattern>,
    linear: Option<Linear>,
    /// Compiled for the first text that needs it.
    program: Arc<OnceLock<Result<Program, regex::Error>>>,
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
        parse(pattern, "").map(Self::compile)
    }

    /// A pattern that must match all of a text, as in Java's `matches`. `flags` has letters such as `i` and `s`.
    pub fn whole(pattern: &str, flags: &str) -> Result<Self> {
        let Pattern { root, groups } = parse(pattern, flags)?;
        let root = Node::Sequence(vec![Node::Anchor(Anchor::Start), root, Node::Anchor(Anchor::End)]);
        Ok(Self::compile(Pattern { root, groups }))
    }

    fn compile(pattern: Pattern) -> Self {
        Self { linear: Linear::new(&pattern), pattern: pattern.into(), program: Arc::default() }
    }

    /// Without group 0.
    pub fn group_count(&self) -> usize {
        self.pattern.groups.len()
    }

    /// Whether the pattern matches anywhere. Like the other searches, fails only if it backtracks too much.
    #[inline]
    pub fn is_match(&self, text: &str) -> Result<bool> {
        match self.trusted(text, Trust::Verdicts) {
            Some(regex) => Ok(regex.is_match(text)),
            None => Ok(self.find(text, 0)?.is_some()),
        }
    }

    /// The first match that starts at or after `from`.
    #[inline]
    pub fn find(&self, text: &str, from: usize) -> Result<Option<Range<usize>>> {
        self.find_next(text, Place { from, last_end: from }, &mut Groups::default())
    }

    /// As [`Self::find`], and fills in `groups`.
    pub fn captures(&self, text: &str, from: usize, groups: &mut Groups) -> Result<Option<Range<usize>>> {
        self.capture_next(text, Place { from, last_end: from }, groups)
    }

    /// Appends `text` to `out`, as Java's `replaceAll` gives it.
    pub fn replace_all(&self, text: &str, with: &Replacement, groups: &mut Groups, out: &mut String) -> Result<()> {
        let search = if with.groups.is_empty() { Self::find_next } else { Self::capture_next };
        let (mut next, mut copied) = (Some(Place::default()), 0);
        while let Some(place) = next {
            let Some(found) = search(self, text, place, groups)? else { break };
            out.push_str(&text[copied..found.start]);
            for (literal, group) in &with.groups {
                out.push_str(literal);
                out.push_str(&text[groups.get(*group).unwrap_or_default()]);
            }
            out.push_str(&with.tail);
            (next, copied) = (Place::after(&found, text), found.end);
        }
        out.push_str(&text[copied..]);
        Ok(())
    }

    /// As Java's `split(text, -1)`: empty pieces are kept, but an empty match at the start makes none.
    pub fn split<'a>(&self, text: &'a str, mut piece: impl FnMut(&'a str)) -> Result<()> {
        let (mut next, mut taken, mut groups) = (Some(Place::default()), 0, Groups::default());
        while let Some(place) = next {
            let Some(found) = self.find_next(text, place, &mut groups)? else { break };
            if found.end > 0 {
                piece(&text[taken..found.start]);
            }
            (next, taken) = (Place::after(&found, text), found.end);
        }
        piece(&text[taken..]);
        Ok(())
    }

    #[inline]
    fn trusted(&self, text: &str, needed: Trust) -> Option<&regex::Regex> {
        self.linear.as_ref().filter(|linear| linear.trust(text) >= needed).map(|linear| &linear.regex)
    }

    /// `groups` is only a scratch space.
    #[inline]
    fn find_next(&self, text: &str, place: Place, groups: &mut Groups) -> Result<Option<Range<usize>>> {
        match self.trusted(text, Trust::Full) {
            Some(regex) => Ok(regex.find_at(text, place.from).map(|found| found.range())),
            None => self.capture_next(text, place, groups),
        }
    }

    fn capture_next(&self, text: &str, place: Place, groups: &mut Groups) -> Result<Option<Range<usize>>> {
        groups.ranges.clear();
        if let Some(regex) = self.trusted(text, Trust::Full) {
            let locations = groups.locations.get_or_insert_with(|| regex.capture_locations());
            if regex.captures_read_at(locations, text, place.from).is_some() {
                let ranges = (0..locations.len()).map(|group| locations.get(group).map(|(start, end)| start..end));
                groups.ranges.extend(ranges);
            }
        } else if self.trusted(text, Trust::Misses).is_none_or(|regex| regex.is_match_at(text, place.from)) {
            let program = self.program.get_or_init(|| Program::new(&self.pattern)).as_ref();
            let program = program.map_err(|cause| Error::invalid(format!("invalid regular expression: {cause}")))?;
            program.search(text, place.from, place.last_end, &mut groups.ranges)?;
        }
        Ok(groups.get(0))
    }
}

fn parse(pattern: &str, flags: &str) -> Result<Pattern> {
    syntax::parse(pattern, flags)
        .map_err(|cause| Error::invalid(format!("invalid regular expression '{pattern}': {cause}")))
}

/// Where a search starts, and where `\G` matches.
#[derive(Clone, Copy, Default)]
struct Place {
    from: usize,
    last_end: usize,
}

impl Place {
    /// The search after an empty match starts one character on.
    fn after(found: &Range<usize>, text: &str) -> Option<Self> {
        let skipped = if found.is_empty() { text[found.end..].chars().next()?.len_utf8() } else { 0 };
        Some(Self { from: found.end + skipped, last_end: found.end })
    }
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
        return Some((syntax::group_named(&regex.pattern.groups, name)?, rest));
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
