//! Rewrites the loose syntax that the OpenX SerDe takes as compact JSON.
//!
//! It has single quotes, bare words, comments, `=` and `=>` for a colon, `;` for a comma, and commas to spare.

use combdb_types::value::{trim, write_json_string};

use super::scanner::{MAX_DEPTH, unescape};

/// Appends the value that starts `text`, and returns what follows it. `None` if it is no value even loosely.
pub fn rewrite<'a>(text: &'a [u8], lowers_keys: bool, out: &mut Vec<u8>) -> Option<&'a [u8]> {
    let mut rewriter = Rewriter { rest: text, lowers_keys, out };
    rewriter.value(MAX_DEPTH)?;
    Some(rewriter.rest)
}

/// Appends what a loose string holds, given with its quotes, and says whether it could.
pub fn unescape_loosely(quoted: &[u8], out: &mut Vec<u8>) -> bool {
    let mut strict = Vec::new();
    rewrite(quoted, false, &mut strict).is_some() && unescape(&strict, out).is_ok()
}

/// Appends a JSON string, given with its quotes, in lower case.
pub fn write_lowered(quoted: &[u8], out: &mut Vec<u8>) {
    let mut text = Vec::new();
    match unescape(quoted, &mut text).map(|()| str::from_utf8(&text)) {
        Ok(Ok(text)) => write_json_string(out, text.to_lowercase().as_bytes()),
        _ => out.extend(quoted.to_ascii_lowercase()),
    }
}

struct Rewriter<'a, 'b> {
    rest: &'a [u8],
    lowers_keys: bool,
    out: &'b mut Vec<u8>,
}

impl<'a> Rewriter<'a, '_> {
    /// The next byte that is in no blank or comment.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.rest {
                [..=b' ', rest @ ..] => self.rest = rest,
                [b'/', b'*', rest @ ..] => self.rest = &rest[memchr::memmem::find(rest, b"*/")? + 2..],
                rest => return rest.first().copied(),
            }
        }
    }

    /// Takes the next byte if it is one of these.
    fn skip(&mut self, bytes: &[u8]) -> bool {
        let found = self.peek().is_some_and(|byte| bytes.contains(&byte));
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn value(&mut self, depth: usize) -> Option<()> {
        match self.peek()? {
            b'{' => self.items(b"{}", depth.checked_sub(1)?, Self::member)?,
            b'[' => self.items(b"[]", depth.checked_sub(1)?, Self::element)?,
            b'"' | b'\'' => self.string()?,
            _ => {
                let word = self.word()?;
                match [&b"null"[..], b"true", b"false"].into_iter().find(|known| known.eq_ignore_ascii_case(word)) {
                    Some(known) => self.out.extend_from_slice(known),
                    None if is_number(word) => self.out.extend_from_slice(word),
                    None => write_json_string(self.out, word),
                }
            }
        }
        Some(())
    }

    fn items(&mut self, brackets: &[u8; 2], depth: usize, item: fn(&mut Self, usize) -> Option<()>) -> Option<()> {
        self.skip(&brackets[..1]);
        self.out.push(brackets[0]);
        let start = self.out.len();
        while !self.skip(&brackets[1..]) {
            if self.out.len() > start {
                self.out.push(b',');
            }
            item(self, depth)?;
            if !self.skip(b",;") && self.peek()? != brackets[1] {
                return None;
            }
        }
        self.out.push(brackets[1]);
        Some(())
    }

    fn element(&mut self, depth: usize) -> Option<()> {
        if self.peek()? == b',' {
            self.out.extend_from_slice(b"null");
            return Some(());
        }
        self.value(depth)
    }

    fn member(&mut self, depth: usize) -> Option<()> {
        let start = self.out.len();
        if matches!(self.peek()?, b'"' | b'\'') {
            self.string()?;
        } else {
            let word = self.word()?;
            write_json_string(self.out, word);
        }
        if self.lowers_keys {
            let key = self.out.split_off(start);
            write_lowered(&key, self.out);
        }
        if self.skip(b"=") {
            self.skip(b">");
        } else if !self.skip(b":") {
            return None;
        }
        self.out.push(b':');
        self.value(depth)
    }

    fn string(&mut self) -> Option<()> {
        let quote = *self.rest.split_off_first()?;
        self.out.push(b'"');
        loop {
            match *self.rest.split_off_first()? {
                byte if byte == quote => break,
                b'\\' => match *self.rest.split_off_first()? {
                    byte if b"\"\\/bfnrtu".contains(&byte) => self.out.extend([b'\\', byte]),
                    b'\'' => self.out.push(b'\''),
                    // A backslash that escapes nothing is data.
                    byte => self.out.extend([b'\\', b'\\', byte]),
                },
                b'"' => self.out.extend_from_slice(b"\\\""),
                byte => self.out.push(byte),
            }
        }
        self.out.push(b'"');
        Some(())
    }

    fn word(&mut self) -> Option<&'a [u8]> {
        let length = self.rest.iter().position(|byte| b",:[]{}/\\\";=#".contains(byte)).unwrap_or(self.rest.len());
        Some(trim(self.rest.split_off(..length)?)).filter(|word| !word.is_empty())
    }
}

fn is_number(word: &[u8]) -> bool {
    matches!(word, [b'-' | b'0'..=b'9', ..]) && serde_json::from_slice::<serde::de::IgnoredAny>(word).is_ok()
}
