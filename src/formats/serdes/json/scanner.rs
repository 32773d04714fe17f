//! Finds where JSON values lie, without parsing them.

use crate::serdes::Span;
use crate::serdes::words::find_either;

pub const MAX_DEPTH: usize = 500;

/// Each method gives `None` if the text is not JSON, and leaves `at` where it went wrong.
pub struct Scanner<'a> {
    /// The whole buffer, so that searches may read past the end.
    bytes: &'a [u8],
    pub at: usize,
    end: usize,
    takes_non_finite: bool,
}

impl<'a> Scanner<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], span: Span) -> Self {
        Self { bytes, at: span.start as usize, end: span.end as usize, takes_non_finite: false }
    }

    /// Also takes `NaN` and `Infinity`, which JSON lacks, but Python writes in its files.
    #[inline]
    pub(crate) fn of_file(bytes: &'a [u8], span: Span) -> Self {
        Self { takes_non_finite: true, ..Self::new(bytes, span) }
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..self.end]
    }

    /// The next byte that is not a blank.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.rest().first()? {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Option<()> {
        (self.peek()? == byte).then(|| self.at += 1)
    }

    /// Calls `item` at the start of each member of an object or element of an array.
    #[inline(always)]
    pub fn items(&mut self, brackets: &[u8; 2], mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.expect(brackets[0])?;
        if self.expect(brackets[1]).is_some() {
            return Some(());
        }
        loop {
            item(self)?;
            if self.expect(b',').is_none() {
                return self.expect(brackets[1]);
            }
        }
    }

    /// Takes a key and its colon. The span has the quotes.
    #[inline(always)]
    pub fn key(&mut self) -> Option<Span> {
        let key = self.string()?;
        self.expect(b':').map(|()| key)
    }

    #[inline(always)]
    fn string(&mut self) -> Option<Span> {
        self.expect(b'"')?;
        let (start, mut from) = (self.at - 1, self.at);
        loop {
            let found = find_either(self.bytes, from..self.end, [b'"', b'\\'])?;
            if self.bytes[found] == b'"' {
                self.at = found + 1;
                return Some((start..self.at).into());
            }
            from = found + 2;
        }
    }

    /// A number, `true`, `false` or `null`. What a number is worth is for its column to say.
    #[inline(always)]
    fn literal(&mut self) -> Option<Span> {
        let (start, rest) = (self.at, self.rest());
        let length = match rest {
            [b'N' | b'I', ..] | [b'-', b'I', ..] if self.takes_non_finite => non_finite_length(rest)?,
            [b'-' | b'0'..=b'9', ..] => rest
                .iter()
                .position(|byte| !matches!(byte, b'0'..=b'9' | b'.' | b'-' | b'+' | b'e' | b'E'))
                .unwrap_or(rest.len()),
            [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => 4,
            [b'f', b'a', b'l', b's', b'e', ..] => 5,
            _ => return None,
        };
        self.at += length;
        Some((start..self.at).into())
    }

    /// Takes any value, of at most `depth` levels.
    #[inline(always)]
    pub fn value(&mut self, depth: usize) -> Option<Span> {
        match self.peek()? {
            b'"' => self.string(),
            b'{' | b'[' => self.nested(depth.checked_sub(1)?),
            _ => self.literal(),
        }
    }

    fn nested(&mut self, depth: usize) -> Option<Span> {
        let (start, is_object) = (self.at, self.peek()? == b'{');
        self.items(if is_object { b"{}" } else { b"[]" }, |scanner| {
            if is_object {
                scanner.key()?;
            }
            scanner.value(depth).map(drop)
        })?;
        Some((start..self.at).into())
    }
}

#[cold]
fn non_finite_length(text: &[u8]) -> Option<usize> {
    ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| text.starts_with(word.as_bytes())).map(str::len)
}

/// Appends what a string holds, given with its quotes. Half of a surrogate pair comes out as bytes that are not UTF-8.
pub fn unescape(quoted: &[u8], out: &mut Vec<u8>) -> serde_json::Result<()> {
    struct Append<'a>(&'a mut Vec<u8>);

    impl serde::de::Visitor<'_> for Append<'_> {
        type Value = ();

        fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
            formatter.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<(), E> {
            self.0.extend_from_slice(bytes);
            Ok(())
        }
    }

    serde::Deserializer::deserialize_bytes(&mut serde_json::Deserializer::from_slice(quoted), Append(out))
}
