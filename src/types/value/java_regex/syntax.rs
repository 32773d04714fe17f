//! Parses a pattern in Java's syntax. The flags are applied here, so the tree has none.

use super::class::{self, Case};

/// Parsing and matching recurse once for each level.
const MAX_DEPTH: usize = 100;

#[derive(Debug)]
pub enum Node {
    Char(char),
    /// One character of a class, which is written in the regex crate's syntax.
    Class(String),
    Anchor(Anchor),
    WordBoundary {
        is_negated: bool,
        unicode: bool,
    },
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    Group(usize, Box<Node>),
    Repeat {
        body: Box<Node>,
        min: usize,
        max: usize,
        is_greedy: bool,
    },
    Atomic(Box<Node>),
    Look {
        body: Box<Node>,
        is_behind: bool,
        is_negated: bool,
    },
    Backreference(usize, Case),
}

/// With `unix`, only `\n` ends a line.
#[derive(Clone, Copy, Debug)]
pub enum Anchor {
    Start,
    End,
    /// The end, or before a last line end.
    LastLineEnd {
        unix: bool,
    },
    LineStart {
        unix: bool,
    },
    LineEnd {
        unix: bool,
    },
    LastMatchEnd,
}

#[derive(Debug)]
pub struct Pattern {
    pub root: Node,
    /// The name of each group, from group 1.
    pub groups: Vec<Option<String>>,
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignore_case: bool,
    unicode_case: bool,
    unicode_classes: bool,
    dot_matches_all: bool,
    multiline: bool,
    unix_lines: bool,
    comments: bool,
}

/// What an escape stands for, inside a class or outside. Java can name half of a surrogate pair, which is no `char`.
enum Atom {
    Code(u32),
    Class(String),
}

struct Parser<'a> {
    rest: &'a str,
    flags: Flags,
    groups: Vec<Option<String>>,
    depth: usize,
}

type Parsed<T> = Result<T, String>;

/// `flags` has the letters of those that are on at the start.
pub fn parse(pattern: &str, flags: &str) -> Parsed<Pattern> {
    let pattern = format!("(?{flags}){}", without_quotes(pattern));
    let mut parser = Parser { rest: &pattern, flags: Flags::default(), groups: vec![], depth: 0 };
    let root = parser.choice()?;
    if !parser.rest.is_empty() {
        return Err("unmatched closing ')'".to_owned());
    }
    Ok(Pattern { root, groups: parser.groups })
}

/// Writes each character between `\Q` and `\E` as an escape.
fn without_quotes(mut rest: &str) -> String {
    let mut out = String::new();
    while let Some(c) = rest.chars().next() {
        if let Some(after) = rest.strip_prefix(r"\Q") {
            let quoted;
            (quoted, rest) = after.split_once(r"\E").unwrap_or((after, ""));
            out.extend(quoted.chars().map(class::escaped));
        } else {
            let length = rest.chars().take(if c == '\\' { 2 } else { 1 }).map(char::len_utf8).sum();
            out.push_str(&rest[..length]);
            rest = &rest[length..];
        }
    }
    out
}

impl Node {
    /// The fewest and the most characters that it matches.
    pub fn lengths(&self) -> (usize, usize) {
        match self {
            Self::Char(_) | Self::Class(_) => (1, 1),
            Self::Anchor(_) | Self::WordBoundary { .. } | Self::Look { .. } => (0, 0),
            Self::Sequence(parts) => {
                let add = |a: (usize, usize), b: (usize, usize)| (a.0.saturating_add(b.0), a.1.saturating_add(b.1));
                parts.iter().map(Self::lengths).fold((0, 0), add)
            }
            Self::Choice(parts) => {
                parts.iter().map(Self::lengths).fold((usize::MAX, 0), |a, b| (a.0.min(b.0), a.1.max(b.1)))
            }
            Self::Group(_, body) | Self::Atomic(body) => body.lengths(),
            Self::Repeat { body, min, max, .. } => {
                let (fewest, most) = body.lengths();
                (fewest.saturating_mul(*min), most.saturating_mul(*max))
            }
            Self::Backreference(..) => (0, usize::MAX),
        }
    }
}

impl Flags {
    fn case(self) -> Case {
        match (self.ignore_case, self.unicode_case) {
            (false, _) => Case::Sensitive,
            (true, false) => Case::FoldAscii,
            (true, true) => Case::FoldUnicode,
        }
    }
}

impl<'a> Parser<'a> {
    fn take(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    /// The next character that is neither a blank nor in a comment, where `(?x)` allows those.
    fn peek(&mut self) -> Option<char> {
        while self.flags.comments {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\x0B', '\x0C', '\r']);
            if !self.rest.starts_with('#') {
                break;
            }
            self.rest = self.rest.trim_start_matches(|c| !class::ends_line(c, self.flags.unix_lines));
        }
        self.rest.chars().next()
    }

    fn next(&mut self) -> Option<char> {
        self.peek()?;
        self.take()
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.peek();
        self.rest.strip_prefix(prefix).inspect(|rest| self.rest = rest).is_some()
    }

    /// Takes the text before `end`, and `end`.
    fn until(&mut self, end: char) -> Parsed<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_once(end).ok_or_else(|| format!("a '{end}' is missing"))?;
        Ok(taken)
    }

    fn nested<T>(&mut self, parse: fn(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_DEPTH {
            return Err(format!("groups and classes nest more than {MAX_DEPTH} deep"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn choice(&mut self) -> Parsed<Node> {
        let mut parts = vec![self.sequence()?];
        while self.skip("|") {
            parts.push(self.sequence()?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Node::Choice(parts) })
    }

    fn sequence(&mut self) -> Parsed<Node> {
        let mut parts = vec![];
        while !matches!(self.peek(), None | Some('|' | ')')) {
            if let Some(item) = self.item()? {
                parts.push(self.repeated(item)?);
            }
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Node::Sequence(parts) })
    }

    /// `None` for a group that only sets flags.
    fn item(&mut self) -> Parsed<Option<Node>> {
        let unix = self.flags.unix_lines;
        // To Java, a count that follows nothing repeats the empty text.
        if self.rest.starts_with('{') {
            return Ok(Some(Node::Sequence(vec![])));
        }
        Ok(Some(match self.take().ok_or("it ends too soon")? {
            '(' => return self.nested(Self::group),
            '[' => Node::Class(self.nested(Self::class)?),
            '\\' => self.escape_outside_class()?,
            '.' if self.flags.dot_matches_all => Node::Class(class::ANY.to_owned()),
            '.' => Node::Class(format!("[^{}]", if unix { r"\n" } else { class::LINE_ENDS })),
            '^' if self.flags.multiline => Node::Anchor(Anchor::LineStart { unix }),
            '^' => Node::Anchor(Anchor::Start),
            '$' if self.flags.multiline => Node::Anchor(Anchor::LineEnd { unix }),
            '$' => Node::Anchor(Anchor::LastLineEnd { unix }),
            c @ ('*' | '+' | '?') => return Err(format!("a '{c}' repeats nothing; write \\\\{c} for the character")),
            c => self.literal(c.into()),
        }))
    }

    fn literal(&self, code: u32) -> Node {
        let members = class::range(code, code, self.flags.case());
        match char::from_u32(code) {
            Some(c) if members == class::escaped(c) => Node::Char(c),
            _ => Node::Class(format!("[{members}]")),
        }
    }

    fn repeated(&mut self, body: Node) -> Parsed<Node> {
        let (min, max) = match ["?", "*", "+", "{"].into_iter().find(|sign| self.skip(sign)) {
            None => return Ok(body),
            Some("?") => (0, 1),
            Some("*") => (0, usize::MAX),
            Some("+") => (1, usize::MAX),
            Some(_) => self.counts().ok_or("a '{' starts no repetition; write \\\\{ for a brace")?,
        };
        if min > max {
            return Err(format!("the repetition {{{min},{max}}} counts backwards"));
        }
        if self.skip("+") {
            let body = if matches!(body, Node::Char(_) | Node::Class(_)) { body } else { Node::Atomic(body.into()) };
            return Ok(Node::Atomic(Node::Repeat { body: body.into(), min, max, is_greedy: true }.into()));
        }
        Ok(Node::Repeat { body: body.into(), min, max, is_greedy: !self.skip("?") })
    }

    fn counts(&mut self) -> Option<(usize, usize)> {
        let mut text = self.until('}').ok()?.to_owned();
        if self.flags.comments {
            text.retain(|c| !c.is_ascii_whitespace());
        }
        let count = |digits: &str| match digits.starts_with(['+', '-']) {
            true => None,
            false => digits.parse::<i32>().ok().map(|count| count as usize),
        };
        match text.split_once(',') {
            None => Some((count(&text)?, count(&text)?)),
            Some((min, "")) => Some((count(min)?, usize::MAX)),
            Some((min, max)) => Some((count(min)?, count(max)?)),
        }
    }

    fn group(&mut self) -> Parsed<Option<Node>> {
        let outer = self.flags;
        let opening = ["?=", "?!", "?<=", "?<!", "?>", "?<", "?"].into_iter().find(|opening| self.skip(opening));
        let node = match opening {
            None => self.capture(None)?,
            Some("?<") => {
                let name = self.until('>')?;
                self.capture(Some(name))?
            }
            Some("?>") => Node::Atomic(self.choice()?.into()),
            Some("?") => {
                self.set_flags()?;
                if self.skip(")") {
                    return Ok(None);
                }
                self.take();
                self.choice()?
            }
            Some(look) => Node::Look {
                body: self.choice()?.into(),
                is_behind: look.contains('<'),
                is_negated: look.contains('!'),
            },
        };
        if !self.skip(")") {
            return Err("unclosed group".to_owned());
        }
        self.flags = outer;
        Ok(Some(node))
    }

    fn capture(&mut self, name: Option<&str>) -> Parsed<Node> {
        if let Some(name) = name {
            if !name.starts_with(|c: char| c.is_ascii_alphabetic())
                || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            {
                return Err(format!("'{name}' cannot name a group"));
            }
            if group_named(&self.groups, name).is_some() {
                return Err(format!("two groups are named '{name}'"));
            }
        }
        self.groups.push(name.map(str::to_owned));
        let number = self.groups.len();
        Ok(Node::Group(number, self.choice()?.into()))
    }

    /// Stops before the `:` or `)`.
    fn set_flags(&mut self) -> Parsed<()> {
        let mut on = true;
        while !matches!(self.peek(), Some(':' | ')')) {
            match self.take().ok_or("unclosed group")? {
                '-' if on => on = false,
                'i' => self.flags.ignore_case = on,
                'u' => self.flags.unicode_case = on,
                'U' => (self.flags.unicode_classes, self.flags.unicode_case) = (on, on),
                's' => self.flags.dot_matches_all = on,
                'm' => self.flags.multiline = on,
                'd' => self.flags.unix_lines = on,
                'x' => self.flags.comments = on,
                flag => return Err(format!("the flag '{flag}' is not supported")),
            }
        }
        Ok(())
    }

    fn escape_outside_class(&mut self) -> Parsed<Node> {
        Ok(match self.take().ok_or("it ends in a backslash")? {
            'A' => Node::Anchor(Anchor::Start),
            'z' => Node::Anchor(Anchor::End),
            'Z' => Node::Anchor(Anchor::LastLineEnd { unix: self.flags.unix_lines }),
            'G' => Node::Anchor(Anchor::LastMatchEnd),
            'X' => return Err(r"\X, a grapheme cluster, is not supported".to_owned()),
            'b' if self.rest.starts_with("{g}") => {
                return Err(r"\b{g}, the boundary of a grapheme cluster, is not supported".to_owned());
            }
            c @ ('b' | 'B') => Node::WordBoundary { is_negated: c == 'B', unicode: self.flags.unicode_classes },
            'R' => Node::Choice(vec![
                Node::Sequence(vec![Node::Char('\r'), Node::Char('\n')]),
                Node::Class(format!("[{}]", class::VERTICAL_SPACES)),
            ]),
            'k' if self.skip("<") => {
                let name = self.until('>')?;
                let group = group_named(&self.groups, name).ok_or_else(|| format!("no group is named '{name}'"))?;
                Node::Backreference(group, self.flags.case())
            }
            first @ '1'..='9' => {
                // A further digit belongs to the number only if that group has been opened.
                let mut group = first as usize - '0' as usize;
                while let Some(digit) = self.peek().and_then(|c| c.to_digit(10))
                    && group * 10 + digit as usize <= self.groups.len()
                {
                    group = group * 10 + digit as usize;
                    self.take();
                }
                Node::Backreference(group, self.flags.case())
            }
            c => match self.escape(c)? {
                Atom::Code(code) => self.literal(code),
                Atom::Class(class) => Node::Class(class),
            },
        })
    }

    fn escape(&mut self, c: char) -> Parsed<Atom> {
        let Flags { ignore_case, unicode_classes, .. } = self.flags;
        let class =
            |members: &str| Ok(Atom::Class(format!("[{}{members}]", if c.is_ascii_uppercase() { "^" } else { "" })));
        let code = match c {
            'd' | 'D' => return class(if unicode_classes { r"\d" } else { "0-9" }),
            's' | 'S' => return class(if unicode_classes { r"\s" } else { class::SPACES }),
            'w' | 'W' => return class(if unicode_classes { r"\w" } else { "a-zA-Z0-9_" }),
            'h' | 'H' => return class(r"\t\x{180E}\p{Zs}"),
            'v' | 'V' => return class(class::VERTICAL_SPACES),
            'p' | 'P' => {
                let name = if self.skip("{") { self.until('}')?.to_owned() } else { String::from_iter(self.take()) };
                let members = class::named(&name, ignore_case, unicode_classes);
                return class(&members.ok_or_else(|| format!(r"the property \{c}{{{name}}} is not supported"))?);
            }
            'N' => return Err(r"\N{...}, a character by its name, is not supported".to_owned()),
            't' => Some(0x09),
            'n' => Some(0x0A),
            'f' => Some(0x0C),
            'r' => Some(0x0D),
            'a' => Some(0x07),
            'e' => Some(0x1B),
            'c' => self.take().map(|control| u32::from(control) ^ 64),
            '0' => {
                let most = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
                self.digits(self.rest.chars().take(most).take_while(|c| c.is_digit(8)).count(), 8)
            }
            'x' if self.skip("{") => number(self.until('}')?, 16).filter(|code| *code <= char::MAX.into()),
            'x' => self.digits(2, 16),
            'u' => self.digits(4, 16).map(|unit| self.with_low_surrogate(unit).unwrap_or(unit)),
            _ => (!c.is_ascii_alphanumeric()).then_some(c.into()),
        };
        code.map(Atom::Code).ok_or_else(|| format!(r"illegal escape sequence \{c}"))
    }

    /// The character that `high` makes with the next escape, if the two are a surrogate pair.
    fn with_low_surrogate(&mut self, high: u32) -> Option<u32> {
        let (digits, rest) = self.rest.strip_prefix(r"\u")?.split_at_checked(4)?;
        let (0xD800..0xDC00, low @ 0xDC00..0xE000) = (high, number(digits, 16)?) else { return None };
        self.rest = rest;
        Some(0x10000 + ((high & 0x3FF) << 10) + (low & 0x3FF))
    }

    fn digits(&mut self, count: usize, radix: u32) -> Option<u32> {
        let digits;
        (digits, self.rest) = self.rest.split_at_checked(count)?;
        number(digits, radix)
    }

    fn class(&mut self) -> Parsed<String> {
        let opening = if self.rest.starts_with('^') && self.skip("^") { "[^" } else { "[" };
        // The two sides of each `&&`.
        let (mut operands, mut members) = (vec![], String::new());
        while (operands.is_empty() && members.is_empty()) || !self.skip("]") {
            if self.skip("[") {
                members += &self.nested(Self::class)?;
            } else if self.skip("&&") {
                operands.push(std::mem::take(&mut members));
            } else {
                members += &self.class_range()?;
            }
        }
        operands.push(members);
        operands.retain(|operand| !operand.is_empty());
        if operands.is_empty() {
            return Err("a character class is empty".to_owned());
        }
        Ok(format!("{opening}{}]", operands.join("&&")))
    }

    fn class_range(&mut self) -> Parsed<String> {
        let first = match self.class_member()? {
            Atom::Code(first) => first,
            Atom::Class(class) => return Ok(class),
        };
        if self.peek() != Some('-') || self.rest.starts_with("-]") || self.rest.starts_with("-[") {
            return Ok(class::range(first, first, self.flags.case()));
        }
        self.take();
        match self.class_member()? {
            Atom::Code(last) if first <= last => Ok(class::range(first, last, self.flags.case())),
            _ => Err("illegal character range".to_owned()),
        }
    }

    fn class_member(&mut self) -> Parsed<Atom> {
        match self.next().ok_or("unclosed character class")? {
            '\\' => self.take().ok_or_else(|| "unclosed character class".to_owned()).and_then(|c| self.escape(c)),
            c => Ok(Atom::Code(c.into())),
        }
    }
}

fn number(digits: &str, radix: u32) -> Option<u32> {
    if digits.starts_with('+') { None } else { u32::from_str_radix(digits, radix).ok() }
}

pub fn group_named(groups: &[Option<String>], name: &str) -> Option<usize> {
    groups.iter().position(|known| known.as_deref() == Some(name)).map(|index| index + 1)
}
