//! Patterns as Spark parses by them.

use super::{DatePattern, Parsed, Strictness};
use crate::{Error, Result};

/// Each part in brackets doubles the patterns to try.
const MAX_OPTIONAL_PARTS: usize = 8;

/// As [`DatePattern::strict`], and a number has just the digits that its letters ask for. A part in brackets may be
/// left out.
#[derive(Clone, Debug)]
pub struct ExactPattern(Vec<DatePattern>);

impl ExactPattern {
    pub fn new(pattern: &str) -> Result<Self> {
        if pattern.matches('[').count() > MAX_OPTIONAL_PARTS {
            let cause = format!("it has over {MAX_OPTIONAL_PARTS} parts in brackets");
            return Err(Error::invalid(format!("invalid date pattern '{pattern}': {cause}")));
        }
        let exact = |text: &String| Ok(DatePattern { strictness: Strictness::Exact, ..DatePattern::strict(text)? });
        written_out(&mut pattern.chars(), false).iter().map(exact).collect::<Result<_>>().map(Self)
    }

    pub fn parse(&self, text: &[u8]) -> Option<Parsed> {
        self.0.iter().find_map(|pattern| pattern.parse(text))
    }
}

/// Every way to take or leave the parts in brackets, the fullest first. Within brackets, it stops at their end.
fn written_out(pattern: &mut std::str::Chars, is_in_brackets: bool) -> Vec<String> {
    let (mut forms, mut is_quoted) = (vec![String::new()], false);
    while let Some(character) = pattern.next() {
        is_quoted ^= character == '\'';
        match character {
            ']' if is_in_brackets && !is_quoted => break,
            '[' if !is_quoted => {
                let mut ends = written_out(pattern, true);
                ends.push(String::new());
                forms = forms.iter().flat_map(|start| ends.iter().map(move |end| format!("{start}{end}"))).collect();
            }
            _ => forms.iter_mut().for_each(|form| form.push(character)),
        }
    }
    forms
}
