//! Replaces `${name}` in a statement's text.

use crate::ParseError;
use crate::ast::Position;
use crate::limits::{MAX_SUBSTITUTION_DEPTH, check_length};

/// Replaces each `${name}` for which `lookup` has a value, inside quotes too. The name is passed with its prefix, as in
/// `hivevar:x`. Values and names may hold further variables; an unknown one stays as it is written.
pub fn substitute(text: &str, lookup: impl Fn(&str) -> Option<String>) -> Result<String, ParseError> {
    let mut text = text.to_owned();
    for _ in 0..=MAX_SUBSTITUTION_DEPTH {
        let replaced = substitute_once(&text, &lookup)?;
        if replaced == text {
            return Ok(text);
        }
        text = replaced;
    }
    let message = format!("variables refer to each other more than {MAX_SUBSTITUTION_DEPTH} deep");
    Err(ParseError::new(Position::START, message))
}

fn substitute_once(mut text: &str, lookup: &impl Fn(&str) -> Option<String>) -> Result<String, ParseError> {
    let mut replaced = String::with_capacity(text.len());
    while let Some((before, after)) = text.split_once("${") {
        replaced.push_str(before);
        let (name, rest) = after.split_at(after.find(['}', '$', ' ']).unwrap_or(after.len()));
        let found = rest.strip_prefix('}').and_then(|rest| Some((lookup(name)?, rest)));
        replaced.push_str(found.as_ref().map_or("${", |(value, _)| value));
        text = found.map_or(after, |(_, rest)| rest);
        check_length(&replaced)?;
    }
    replaced.push_str(text);
    Ok(replaced)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(text: &str) -> Result<String, ParseError> {
        let variables = [("a", "1"), ("hivevar:b", "${a}2"), ("c1", "nested"), ("loop", "x${loop}")];
        substitute(text, |name| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string()))
    }

    #[test]
    fn known_variables_are_replaced() {
        assert_eq!(
            run("'${a}' ${hivevar:b} ${c${a}} ${nope} ${ a} $a ${").unwrap(),
            "'1' 12 nested ${nope} ${ a} $a ${"
        );
    }

    #[test]
    fn runaway_variables_are_refused() {
        assert!(run("${loop}").unwrap_err().message.contains("40 deep"));
        let megabyte = "x".repeat(1 << 20);
        assert!(substitute(&"${a}".repeat(99), |_| Some(megabyte.clone())).unwrap_err().message.contains("64 MiB"));
    }
}
