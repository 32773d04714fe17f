//! Java's sets of characters, as members of a class in the regex crate's syntax.

use std::sync::LazyLock;

use regex::Regex;

pub const ANY: &str = r"[\x00-\x{10FFFF}]";
pub const LINE_ENDS: &str = r"\n\r\x{85}\x{2028}\x{2029}";
pub const VERTICAL_SPACES: &str = r"\n-\r\x{85}\x{2028}\x{2029}";
pub const SPACES: &str = r"\t-\r\x20";
const NOTHING: &str = r"[^\x00-\x{10FFFF}]";
const CASED: &str = r"\p{Lowercase}\p{Uppercase}\p{Lt}";

/// Each line has the first and last code of a block, and its names. The data is the Unicode Character Database's
/// (https://www.unicode.org/license.txt).
const BLOCKS: &str = include_str!("blocks.txt");

/// Each name with its members in ASCII, and under `(?U)` or after `Is`.
const POSIX_CLASSES: [(&str, &str, &str); 12] = [
    ("Lower", "a-z", r"\p{Lowercase}"),
    ("Upper", "A-Z", r"\p{Uppercase}"),
    ("Alpha", "a-zA-Z", r"\p{Alphabetic}"),
    ("Digit", "0-9", r"\d"),
    ("Alnum", "a-zA-Z0-9", r"\p{Alphabetic}\d"),
    ("Punct", r"!-/:-@\x5B-`\x7B-\x7E", r"\p{P}"),
    ("Graph", r"!-\x7E", r"[^\s\p{Cc}\p{Cn}]"),
    ("Print", r"\x20-\x7E", r"[^\p{Zl}\p{Zp}\p{Cc}\p{Cn}]"),
    ("Blank", r"\x20\t", r"\p{Zs}\t"),
    ("Cntrl", r"\x00-\x1F\x7F", r"\p{Cc}"),
    ("XDigit", "0-9a-fA-F", r"\d\p{Hex_Digit}"),
    ("Space", SPACES, r"\s"),
];

/// The names that the regex crate lacks, or knows in another sense.
const JAVA_CLASSES: [(&str, &str); 26] = [
    ("all", ANY),
    ("L1", r"\x00-\xFF"),
    ("LD", r"\p{L}\d"),
    ("Cs", NOTHING),
    ("Word", r"\w"),
    ("Titlecase", r"\p{Titlecase_Letter}"),
    ("HexDigit", r"\d\p{Hex_Digit}"),
    ("Hex_Digit", r"\d\p{Hex_Digit}"),
    ("javaLowerCase", r"\p{Lowercase}"),
    ("javaUpperCase", r"\p{Uppercase}"),
    ("javaTitleCase", r"\p{Titlecase_Letter}"),
    ("javaAlphabetic", r"\p{Alphabetic}"),
    ("javaIdeographic", r"\p{Ideographic}"),
    ("javaLetter", r"\p{L}"),
    ("javaDigit", r"\d"),
    ("javaLetterOrDigit", r"\p{L}\d"),
    ("javaDefined", r"\P{Cn}"),
    ("javaWhitespace", r"\t-\r\x1C-\x1F[\p{Z}--\xA0\x{2007}\x{202F}]"),
    ("javaSpaceChar", r"\p{Z}"),
    ("javaISOControl", r"\p{Cc}"),
    ("javaMirrored", r"\p{Bidi_Mirrored}"),
    ("javaIdentifierIgnorable", r"\x00-\x08\x0E-\x1B\x7F-\x9F\p{Cf}"),
    ("javaJavaIdentifierStart", r"\p{L}\p{Nl}\p{Sc}\p{Pc}"),
    ("javaJavaIdentifierPart", r"\p{L}\p{Nl}\p{Sc}\p{Pc}\d\p{Mc}\p{Mn}\x00-\x08\x0E-\x1B\x7F-\x9F\p{Cf}"),
    ("javaUnicodeIdentifierStart", r"\p{ID_Start}\x{2E2F}"),
    ("javaUnicodeIdentifierPart", r"\p{ID_Continue}\x{2E2F}\x00-\x08\x0E-\x1B\x7F-\x9F\p{Cf}"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Case {
    Sensitive,
    /// `(?i)`
    FoldAscii,
    /// `(?iu)`
    FoldUnicode,
}

impl Case {
    fn upper(self, c: char) -> char {
        match self {
            Self::Sensitive => c,
            Self::FoldAscii => c.to_ascii_uppercase(),
            // `ß` has no capital of one character.
            Self::FoldUnicode if c.to_uppercase().len() > 1 => c,
            Self::FoldUnicode => c.to_uppercase().next().unwrap_or(c),
        }
    }

    /// Characters that differ only in case fold to the same one.
    pub fn fold(self, c: char) -> char {
        match self {
            Self::Sensitive => c,
            Self::FoldAscii => c.to_ascii_lowercase(),
            Self::FoldUnicode => self.upper(c).to_lowercase().next().unwrap_or(c),
        }
    }

    /// The characters that have another case.
    fn letters(self) -> &'static [char] {
        fn cased(case: Case, last: char) -> Vec<char> {
            ('A'..=last).filter(|&c| case.upper(c) != c || case.fold(c) != c).collect()
        }
        static ASCII: LazyLock<Vec<char>> = LazyLock::new(|| cased(Case::FoldAscii, 'z'));
        static UNICODE: LazyLock<Vec<char>> = LazyLock::new(|| cased(Case::FoldUnicode, '\u{1FFFF}'));
        match self {
            Self::Sensitive => &[],
            Self::FoldAscii => &ASCII,
            Self::FoldUnicode => &UNICODE,
        }
    }
}

pub fn ends_line(c: char, unix: bool) -> bool {
    c == '\n' || (!unix && matches!(c, '\r' | '\u{85}' | '\u{2028}' | '\u{2029}'))
}

pub fn escaped(c: char) -> String {
    format!(r"\x{{{:X}}}", u32::from(c))
}

/// The characters from `first` to `last`, with their other cases. No text holds half of a surrogate pair.
pub fn range(first: u32, last: u32, case: Case) -> String {
    let (low, high) = (char::from_u32(first).unwrap_or('\u{E000}'), char::from_u32(last).unwrap_or('\u{D7FF}'));
    if low > high {
        return NOTHING.to_owned();
    }
    let is_other_case = |c: char| match low == high {
        true => case.fold(c) == case.fold(low) && case.upper(low) != case.fold(low),
        false => (low..=high).contains(&case.upper(c)) || (low..=high).contains(&case.fold(c)),
    };
    let mut members = if low == high { escaped(low) } else { format!("{}-{}", escaped(low), escaped(high)) };
    let others = case.letters().iter().copied().filter(|&c| !(low..=high).contains(&c) && is_other_case(c));
    members.extend(others.map(escaped));
    members
}

/// The members of `\p{name}`.
pub fn named(name: &str, ignore_case: bool, unicode_classes: bool) -> Option<String> {
    let members = match name.split_once('=') {
        Some((key, value)) => match key.to_ascii_lowercase().as_str() {
            "blk" | "block" => block(value)?,
            "sc" | "script" => unicode_property(&format!("sc={value}"))?,
            "gc" | "general_category" => property(value, false)?,
            _ => return None,
        },
        None => match name.split_at_checked(2) {
            Some(("In", name)) => block(name)?,
            Some(("Is", name)) => property(name, true)?,
            _ => property(name, unicode_classes)?,
        },
    };
    // Where case is ignored, the class of one case stands for all of them.
    Some(match members.to_ascii_lowercase().as_str() {
        "a-z" if ignore_case => "a-zA-Z".to_owned(),
        r"\p{lu}" | r"\p{ll}" | r"\p{lt}" if ignore_case => r"\p{LC}".to_owned(),
        r"\p{lowercase}" | r"\p{uppercase}" | r"\p{titlecase_letter}" if ignore_case => CASED.to_owned(),
        _ => members,
    })
}

fn property(name: &str, unicode_classes: bool) -> Option<String> {
    if let Some((_, ascii, unicode)) = POSIX_CLASSES.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name)) {
        return Some(if unicode_classes { unicode } else { ascii }.to_string());
    }
    match JAVA_CLASSES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
        Some((_, members)) => Some(members.to_string()),
        None => unicode_property(name),
    }
}

/// A category, a script or a binary property.
fn unicode_property(name: &str) -> Option<String> {
    let members = format!(r"\p{{{name}}}");
    Regex::new(&members).is_ok().then_some(members)
}

fn block(name: &str) -> Option<String> {
    let name = name.replace([' ', '_', '-'], "");
    BLOCKS.lines().find_map(|line| {
        let mut words = line.split(' ');
        let (first, last) =
            (u32::from_str_radix(words.next()?, 16).ok()?, u32::from_str_radix(words.next()?, 16).ok()?);
        words.any(|known| known.eq_ignore_ascii_case(&name)).then(|| range(first, last, Case::Sensitive))
    })
}

/// Tells whether a character is in a class.
#[derive(Debug)]
pub struct Set {
    ascii: [bool; 128],
    regex: Regex,
}

impl Set {
    pub fn new(class: &str) -> Result<Self, regex::Error> {
        let regex = Regex::new(class)?;
        let ascii = std::array::from_fn(|code| regex.is_match(char::from(code as u8).encode_utf8(&mut [0; 4])));
        Ok(Self { ascii, regex })
    }

    #[inline]
    pub fn contains(&self, c: char) -> bool {
        match self.ascii.get(c as usize) {
            Some(is_member) => *is_member,
            None => self.regex.is_match(c.encode_utf8(&mut [0; 4])),
        }
    }
}
