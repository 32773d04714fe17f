//! A pattern for the regex crate, which matches in linear time. It matches wherever Java's does, and for most patterns
//! and texts nowhere else.

use regex::Regex;

use super::class;
use super::syntax::{Anchor, Node, Pattern};

#[derive(Clone, Debug)]
pub struct Linear {
    pub regex: Regex,
    limits: Limits,
}

/// Where the translation is not exact.
#[derive(Clone, Copy, Debug, Default)]
struct Limits {
    /// Something was left out, so it may match where Java's does not.
    is_loose: bool,
    /// Java ends a loop at a round that matches nothing, so it may pick another match, or other groups.
    has_empty_loop: bool,
    /// Java's `$` also matches before a last line end.
    has_dollar: bool,
    /// The two agree on what a word is only in ASCII.
    has_word_boundary: bool,
}

/// How far the regex can be trusted with a text.
#[derive(PartialEq, PartialOrd)]
pub enum Trust {
    None,
    /// Where it finds no match, there is none.
    Misses,
    /// On whether there is a match.
    Verdicts,
    Full,
}

impl Linear {
    /// `None` if the pattern is too large for the crate.
    pub fn new(pattern: &Pattern) -> Option<Self> {
        let (mut translation, mut limits) = (String::new(), Limits::default());
        translate(&pattern.root, &mut translation, &mut limits);
        Some(Self { regex: Regex::new(&translation).ok()?, limits })
    }

    #[inline]
    pub fn trust(&self, text: &str) -> Trust {
        let Limits { is_loose, has_empty_loop, has_dollar, has_word_boundary } = self.limits;
        if (has_dollar && text.ends_with(|c| class::ends_line(c, false))) || (has_word_boundary && !text.is_ascii()) {
            Trust::None
        } else if is_loose {
            Trust::Misses
        } else if has_empty_loop {
            Trust::Verdicts
        } else {
            Trust::Full
        }
    }
}

fn translate(node: &Node, out: &mut String, limits: &mut Limits) {
    match node {
        Node::Char(c) => out.push_str(&class::escaped(*c)),
        Node::Class(class) => out.push_str(class),
        Node::Anchor(Anchor::Start) => out.push_str(r"\A"),
        Node::Anchor(Anchor::End) => out.push_str(r"\z"),
        Node::Anchor(Anchor::LastLineEnd { .. }) => {
            limits.has_dollar = true;
            out.push_str(r"\z");
        }
        Node::WordBoundary { is_negated, .. } => {
            limits.has_word_boundary = true;
            out.push_str(if *is_negated { r"(?-u:\B)" } else { r"(?-u:\b)" });
        }
        Node::Anchor(_) | Node::Look { .. } => limits.is_loose = true,
        Node::Sequence(parts) => parts.iter().for_each(|part| translate(part, out, limits)),
        Node::Choice(parts) => {
            for (index, part) in parts.iter().enumerate() {
                out.push_str(if index == 0 { "(?:" } else { "|" });
                translate(part, out, limits);
            }
            out.push(')');
        }
        Node::Group(_, body) => {
            out.push('(');
            translate(body, out, limits);
            out.push(')');
        }
        Node::Repeat { body, min, max, is_greedy } => {
            let is_nullable = body.lengths().0 == 0;
            // Java ends a loop at an empty round even if more rounds are required.
            limits.is_loose |= is_nullable && *min > 1;
            limits.has_empty_loop |= is_nullable && *max > 1;
            out.push_str("(?:");
            translate(body, out, limits);
            let max = if *max == usize::MAX { String::new() } else { max.to_string() };
            out.push_str(&format!("){{{min},{max}}}{}", if *is_greedy { "" } else { "?" }));
        }
        Node::Atomic(body) => {
            limits.is_loose = true;
            translate(body, out, limits);
        }
        Node::Backreference(..) => {
            limits.is_loose = true;
            out.extend([class::ANY, "*"]);
        }
    }
}
