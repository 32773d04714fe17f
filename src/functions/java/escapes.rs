//! Java's URLEncoder and URLDecoder, and json-simple's escape.

use encoding_rs::GBK;

use crate::Result;
use crate::error::bail;
use crate::kernel::Append;
use crate::scalar::encoding::write_hex;

#[derive(Clone, Copy)]
pub enum Charset {
    Utf8,
    /// Each byte up to this one is the character of that number.
    UpTo(u8),
    Gbk,
}

impl Charset {
    pub fn named(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_uppercase().as_str() {
            "UTF-8" | "UTF8" => Self::Utf8,
            "ISO-8859-1" | "ISO8859-1" | "ISO8859_1" | "LATIN1" => Self::UpTo(0xFF),
            "US-ASCII" | "ASCII" => Self::UpTo(0x7F),
            "GBK" => Self::Gbk,
            _ => bail!("the charset must be UTF-8, ISO-8859-1, US-ASCII or GBK, not '{name}'"),
        })
    }

    fn decode(self, bytes: &[u8], out: &mut Vec<u8>) {
        match self {
            Self::Utf8 => decode_utf8(bytes, out),
            Self::UpTo(last) => {
                bytes.iter().for_each(|&it| out.push_char(if it <= last { it.into() } else { '\u{FFFD}' }))
            }
            Self::Gbk => out.push_str(&GBK.decode_without_bom_handling(bytes).0),
        }
    }

    fn encode(self, character: char, out: &mut Vec<u8>) {
        match self {
            Self::Utf8 => out.push_char(character),
            Self::UpTo(last) => out.push(if character <= char::from(last) { character as u8 } else { b'?' }),
            Self::Gbk => match GBK.encode(character.encode_utf8(&mut [0; 4])) {
                (bytes, _, false) => out.extend_from_slice(&bytes),
                (_, _, true) => out.push(b'?'),
            },
        }
    }
}

/// Java replaces an encoded surrogate as a whole, where Rust replaces each of its bytes.
fn decode_utf8(mut bytes: &[u8], out: &mut Vec<u8>) {
    while let Some(chunk) = bytes.utf8_chunks().next() {
        out.push_str(chunk.valid());
        bytes = &bytes[chunk.valid().len()..];
        let damaged = match bytes {
            [] => return,
            [0xED, 0xA0..=0xBF, 0x80..=0xBF, ..] => 3,
            [0xED, 0xA0..=0xBF, ..] => 2,
            _ => chunk.invalid().len(),
        };
        out.push_char('\u{FFFD}');
        bytes = &bytes[damaged..];
    }
}

/// `None` for a `%` without its two digits.
pub fn url_decode(text: &str, charset: Charset, out: &mut Vec<u8>) -> Option<()> {
    let (mut rest, mut escaped) = (text.as_bytes(), Vec::new());
    while let [first, after @ ..] = rest {
        if *first != b'%' {
            out.push(if *first == b'+' { b' ' } else { *first });
            rest = after;
            continue;
        }
        // Java's parseInt also takes a sign.
        let number = i16::from_str_radix(str::from_utf8(after.get(..2)?).ok()?, 16).ok()?;
        escaped.push(u8::try_from(number).ok()?);
        rest = &after[2..];
        if rest.first() != Some(&b'%') {
            charset.decode(&escaped, out);
            escaped.clear();
        }
    }
    Some(())
}

pub fn url_encode(text: &str, charset: Charset, out: &mut Vec<u8>) {
    let mut bytes = Vec::new();
    for character in text.chars() {
        match character {
            ' ' => out.push(b'+'),
            'a'..='z' | 'A'..='Z' | '0'..='9' | '-' | '_' | '.' | '*' => out.push(character as u8),
            _ => charset.encode(character, &mut bytes),
        }
        for byte in bytes.drain(..) {
            out.push(b'%');
            write_hex(out, &[byte]);
        }
    }
}

pub fn json_escape(text: &str, out: &mut Vec<u8>) {
    for character in text.chars() {
        match character {
            '"' | '\\' | '/' => out.extend([b'\\', character as u8]),
            '\u{8}' => out.push_str("\\b"),
            '\u{C}' => out.push_str("\\f"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\0'..='\u{1F}' | '\u{7F}'..='\u{9F}' | '\u{2000}'..='\u{20FF}' => {
                out.push_str("\\u");
                write_hex(out, &(character as u16).to_be_bytes());
            }
            _ => out.push_char(character),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn text_comes_back_from_a_url(text in any::<String>()) {
            let (mut encoded, mut decoded) = (Vec::new(), Vec::new());
            url_encode(&text, Charset::Utf8, &mut encoded);
            url_decode(str::from_utf8(&encoded).unwrap(), Charset::Utf8, &mut decoded).unwrap();
            prop_assert_eq!(decoded, text.as_bytes());
        }

        #[test]
        fn whatever_is_decoded_is_text(text in "(%[0-9A-F]{2}|%ED|[%+é-]){0,12}") {
            let mut decoded = Vec::new();
            url_decode(&text, Charset::Utf8, &mut decoded);
            prop_assert!(str::from_utf8(&decoded).is_ok());
        }
    }
}
