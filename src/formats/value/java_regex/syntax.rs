//! Rewrites a pattern from Java's syntax into that of the regex crates.

use std::fmt::Write;

/// Stands for Java's `$` in a translation. Control characters of the pattern itself are always escaped.
pub const END: &str = "\0";

const MAX_CLASS_DEPTH: usize = 50;
const LINE_ENDS: &str = r"\n\r\x{85}\x{2028}\x{2029}";
const SPACES: &str = r" \t\n\x0B\x0C\r";

/// Classes whose names are Java's own. The POSIX ones hold only ASCII.
const NAMED_CLASSES: [(&str, &str); 23] = [
    ("Lower", "a-z"),
    ("Upper", "A-Z"),
    ("ASCII", r"\x00-\x7F"),
    ("Alpha", "a-zA-Z"),
    ("Digit", "0-9"),
    ("Alnum", "a-zA-Z0-9"),
    ("Punct", r"!-/:-@\x5B-`\x7B-\x7E"),
    ("Graph", r"!-\x7E"),
    ("Print", r" -\x7E"),
    ("Blank", r" \t"),
    ("Cntrl", r"\x00-\x1F\x7F"),
    ("XDigit", "0-9a-fA-F"),
    ("Space", SPACES),
    ("javaLowerCase", r"\p{Lowercase}"),
    ("javaUpperCase", r"\p{Uppercase}"),
    ("javaWhitespace", r"\s"),
    ("javaLetter", r"\p{L}"),
    ("javaDigit", r"\p{Nd}"),
    ("javaLetterOrDigit", r"\p{L}\p{Nd}"),
    ("InBasicLatin", r"\x00-\x7F"),
    ("InCombiningDiacriticalMarks", r"\x{300}-\x{36F}"),
    ("InCJKUnifiedIdeographs", r"\x{4E00}-\x{9FFF}"),
    ("InGreek", r"\x{370}-\x{3FF}"),
];

pub struct Translation {
    pub pattern: String,
    pub backtracks: bool,
}

/// The flags that change the translation. Only `i` is left to the engine.
#[derive(Clone, Copy, Default)]
struct Flags {
    dot_matches_all: bool,
    multiline: bool,
    comments: bool,
    unicode_classes: bool,
}

/// What an escape stands for.
enum Atom {
    Literal(char),
    Class(String),
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    backtracks: bool,
    flags: Flags,
    /// The flags outside each open group.
    outer_flags: Vec<Flags>,
}

type Step<T = ()> = Result<T, String>;

pub fn translate(pattern: &str) -> Step<Translation> {
    let mut translator = Translator {
        rest: pattern,
        out: String::new(),
        backtracks: false,
        flags: Flags::default(),
        outer_flags: vec![],
    };
    while let Some(c) = translator.next() {
        translator.item(c)?;
    }
    Ok(Translation { pattern: translator.out, backtracks: translator.backtracks })
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).inspect(|rest| self.rest = rest).is_some()
    }

    /// Takes the text before `end`, and `end`; or all the text.
    fn until(&mut self, end: &str) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        taken
    }

    fn item(&mut self, c: char) -> Step {
        match c {
            '\\' => self.escape_outside_class()?,
            '[' => self.class(0)?,
            '(' => self.group()?,
            ')' => {
                self.flags = self.outer_flags.pop().ok_or("unmatched closing ')'")?;
                self.out.push(')');
            }
            '.' if self.flags.dot_matches_all => self.out.push_str("(?s:.)"),
            '.' => self.out.extend(["[^", LINE_ENDS, "]"]),
            '^' if self.flags.multiline => self.out.push_str("(?m:^)"),
            '$' if self.flags.multiline => self.backtracking(r"(?:(?=\r|(?<!\r)\n)|\z)"),
            '$' => self.out.push_str(END),
            '^' | '|' => self.out.push(c),
            '*' | '+' | '?' | '{' => {
                self.out.push(c);
                if c == '{' {
                    let is_count = |bounds: &str| bounds.starts_with(|c: char| c.is_ascii_digit());
                    let bounds = Some(self.rest).filter(|rest| is_count(rest) && rest.contains('}'));
                    bounds.ok_or("a '{' starts no repetition; write \\\\{ for a brace")?;
                    let bounds = self.until("}");
                    self.out.extend([bounds, "}"]);
                }
                self.backtracks |= self.rest.starts_with('+');
            }
            '#' if self.flags.comments => _ = self.until("\n"),
            _ if self.flags.comments && c.is_ascii_whitespace() => {}
            _ => self.push(Atom::Literal(c)),
        }
        Ok(())
    }

    fn backtracking(&mut self, text: &str) {
        self.backtracks = true;
        self.out.push_str(text);
    }

    fn push(&mut self, atom: Atom) {
        match atom {
            Atom::Literal(c) if c.is_ascii_alphanumeric() || !c.is_ascii() => self.out.push(c),
            // A `String` takes every write.
            Atom::Literal(c) => _ = write!(self.out, r"\x{:02X}", u32::from(c)),
            Atom::Class(class) => self.out.push_str(&class),
        }
    }

    fn quoted(&mut self) {
        self.until(r"\E").chars().for_each(|c| self.push(Atom::Literal(c)));
    }

    fn group(&mut self) -> Step {
        let outer = self.flags;
        if let Some(opening) = ["?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|opening| self.skip(opening)) {
            self.out.push('(');
            self.backtracking(opening);
        } else if self.skip("?<") {
            let name = self.until(">");
            self.out.extend(["(?P<", name, ">"]);
        } else if self.skip("?") {
            let (mut on, mut case) = (true, "");
            loop {
                match self.next().ok_or("unclosed group")? {
                    '-' => on = false,
                    'i' => case = if on { "i" } else { "-i" },
                    's' => self.flags.dot_matches_all = on,
                    'm' => self.flags.multiline = on,
                    'x' => self.flags.comments = on,
                    'U' => self.flags.unicode_classes = on,
                    'u' => {}
                    ':' => break self.out.extend(["(?", case, ":"]),
                    ')' => {
                        if !case.is_empty() {
                            self.out.extend(["(?", case, ")"]);
                        }
                        return Ok(());
                    }
                    flag => return Err(format!("the flag '{flag}' is not supported")),
                }
            }
        } else {
            self.out.push('(');
        }
        self.outer_flags.push(outer);
        Ok(())
    }

    fn escape_outside_class(&mut self) -> Step {
        match self.next().ok_or("it ends in a backslash")? {
            'Q' => self.quoted(),
            'Z' => self.out.push_str(END),
            'R' => self.out.extend([r"(?:\r\n|[\x0B\x0C", LINE_ENDS, "])"]),
            c @ ('b' | 'B' | 'A' | 'z') => self.out.extend(['\\', c]),
            'G' => self.backtracking(r"\G"),
            'k' => {
                let name = self.until(">");
                self.backtracking(&format!(r"\k{name}>"));
            }
            group @ '1'..='9' => self.backtracking(&format!(r"(?:\{group})")),
            c => {
                let atom = self.escape(c)?;
                self.push(atom);
            }
        }
        Ok(())
    }

    /// The escapes that mean the same inside a class and outside.
    fn escape(&mut self, c: char) -> Step<Atom> {
        let class =
            |members: &str| Ok(Atom::Class(format!("[{}{members}]", if c.is_ascii_uppercase() { "^" } else { "" })));
        let code = match c {
            'd' | 'D' | 's' | 'S' | 'w' | 'W' if self.flags.unicode_classes => {
                return Ok(Atom::Class(format!(r"\{c}")));
            }
            'd' | 'D' => return class("0-9"),
            's' | 'S' => return class(SPACES),
            'w' | 'W' => return class("a-zA-Z0-9_"),
            'h' | 'H' => return class(r"\t\x{180E}\p{Zs}"),
            'v' | 'V' => return class(&format!(r"\x0B\x0C{LINE_ENDS}")),
            'p' | 'P' => {
                let name = if self.skip("{") { self.until("}").to_owned() } else { self.next().into_iter().collect() };
                return match NAMED_CLASSES.iter().find(|(known, _)| *known == name.replace('_', "")) {
                    Some((_, members)) => class(members),
                    None => class(&format!(r"\p{{{}}}", name.strip_prefix("Is").unwrap_or(&name))),
                };
            }
            't' => Some(0x09),
            'n' => Some(0x0A),
            'f' => Some(0x0C),
            'r' => Some(0x0D),
            'a' => Some(0x07),
            'e' => Some(0x1B),
            'c' => self.next().map(|control| u32::from(control) ^ 64),
            '0' => {
                let most = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
                self.digits(self.rest.chars().take(most).take_while(|c| c.is_digit(8)).count(), 8)
            }
            'x' if self.skip("{") => u32::from_str_radix(self.until("}"), 16).ok(),
            'x' => self.digits(2, 16),
            'u' => match self.digits(4, 16) {
                Some(high @ 0xD800..0xDC00) if self.skip(r"\u") => {
                    self.digits(4, 16).map(|low| 0x10000 + ((high & 0x3FF) << 10) + (low & 0x3FF))
                }
                unit => unit,
            },
            _ => (!c.is_ascii_alphanumeric()).then_some(c.into()),
        };
        code.and_then(char::from_u32).map(Atom::Literal).ok_or_else(|| format!(r"illegal escape sequence \{c}"))
    }

    fn digits(&mut self, count: usize, radix: u32) -> Option<u32> {
        let digits;
        (digits, self.rest) = self.rest.split_at_checked(count)?;
        u32::from_str_radix(digits, radix).ok()
    }

    fn class(&mut self, depth: usize) -> Step {
        if depth > MAX_CLASS_DEPTH {
            return Err(format!("character classes nest more than {MAX_CLASS_DEPTH} deep"));
        }
        let opening = if self.skip("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        let start = self.out.len();
        loop {
            if self.out.len() > start && self.skip("]") {
                self.out.push(']');
                return Ok(());
            } else if self.skip("[") {
                self.class(depth + 1)?;
            } else if self.skip("&&") {
                self.out.push_str("&&");
            } else if self.skip(r"\Q") {
                self.quoted();
            } else {
                let first = self.class_member()?;
                let may_start_range = matches!(first, Atom::Literal(_));
                self.push(first);
                if may_start_range && !self.rest.starts_with("-]") && !self.rest.starts_with("-[") && self.skip("-") {
                    let last = self.class_member()?;
                    self.out.push('-');
                    self.push(last);
                }
            }
        }
    }

    fn class_member(&mut self) -> Step<Atom> {
        let is_escaped = self.skip("\\");
        let c = self.next().ok_or("unclosed character class")?;
        if is_escaped { self.escape(c) } else { Ok(Atom::Literal(c)) }
    }
}
