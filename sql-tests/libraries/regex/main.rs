//! Checks our matcher of Java's regular expressions against fancy-regex.

// Taken by its path, since its crate would bring Arrow along.
#[allow(dead_code)]
#[path = "../../../src/types/value/java_regex/mod.rs"]
mod java_regex;
#[path = "../random.rs"]
mod random;

use std::ops::Range;

use java_regex::{Groups, JavaRegex};
use random::{Grammar, cases, expand, pick};

type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
struct Error(String);

impl Error {
    fn invalid(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// No loop repeats what may be empty, and no look-behind holds a group: there fancy-regex differs from Java.
const PATTERNS: &Grammar = &[
    ("<any>", &["<solid>", "<any><any>", "<any><any>", "<solid><optional>", "<check>", "(?:<any>|<any>)", "(<any>)"]),
    (
        "<solid>",
        &[
            "<letter>",
            "(<solid>)",
            "(?:<solid><any>)",
            "(?:<solid>|<solid>)",
            "(?:<solid><repeat>)",
            "(?><solid><any>)",
        ],
    ),
    ("<check>", &["<anchor>", "(?=<any>)", "(?!<any>)", "(?<=<behind>)", "(?<!<behind>)", r"\1"]),
    ("<behind>", &["<letter>", "<letter><letter>", "<letter>|<letter><letter>", "<letter>{1,2}"]),
    ("<letter>", &["a", "a", "b", "é", ".", "[ab]", "[^a]"]),
    ("<anchor>", &["^", "$", r"\b", r"\B"]),
    ("<optional>", &["?", "??", "?+", "*", "*?", "*+", "{0,2}"]),
    ("<repeat>", &["+", "+?", "++", "{2}", "{1,3}?"]),
];

/// Where each group of the first match lies.
type Found = Option<Vec<Option<Range<usize>>>>;

fn ours(regex: &JavaRegex, text: &str) -> Found {
    let mut groups = Groups::default();
    regex.captures(text, 0, &mut groups).unwrap()?;
    Some((0..=regex.group_count()).map(|group| groups.get(group)).collect())
}

fn theirs(regex: &fancy_regex::Regex, text: &str) -> Found {
    Some(regex.captures(text).unwrap()?.iter().map(|group| group.map(|group| group.range())).collect())
}

#[test]
fn any_pattern_finds_the_groups_that_fancy_regex_does() {
    for mut random in cases(500) {
        let pattern = expand(PATTERNS, "(<letter><optional>)<any><any>", 4, &mut random);
        let (our_regex, their_regex) = (JavaRegex::new(&pattern).unwrap(), fancy_regex::Regex::new(&pattern).unwrap());
        for length in 0..8 {
            let text = String::from_iter((0..length).map(|_| pick(&mut random, &['a', 'a', 'b', 'é', ' '])));
            assert_eq!(ours(&our_regex, &text), theirs(&their_regex, &text), "{pattern} in '{text}'");
        }
    }
}

/// The expected groups are those of Java 17.
#[test]
fn fancy_regex_differs_from_java() {
    for (pattern, text, expected) in
        [(r"(?i)(.)\1", "éÉ", None), ("(?<=(a{1,2}))b", "aab", Some(1..2)), ("(?=a)(a*)+b", "aab", Some(2..2))]
    {
        let first_group = |found: Found| found?.remove(1);
        assert_eq!(first_group(ours(&JavaRegex::new(pattern).unwrap(), text)), expected, "{pattern}");
        assert_ne!(first_group(theirs(&fancy_regex::Regex::new(pattern).unwrap(), text)), expected, "{pattern}");
    }
}
