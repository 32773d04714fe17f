//! Puts each object of a JSON document on a line of its own, as the bytes are read. No byte changes its place.

use crate::{Error, FileFormat, Result};

/// Objects may span lines, and stand in an array.
pub const MULTILINE: &str = "combdb.json.multiline";

#[derive(Default)]
pub struct JsonLines {
    /// How deep in an object the last byte was.
    depth: usize,
    is_in_array: bool,
    is_in_string: bool,
    follows_backslash: bool,
    follows_object: bool,
}

impl JsonLines {
    /// `None` if the format's lines are read as they are.
    pub fn new(format: &FileFormat) -> Result<Option<Self>> {
        Ok((format.serde.is_json() && format.flag(MULTILINE, false)?).then(Self::default))
    }

    pub fn rewrite(&mut self, mut bytes: &mut [u8]) {
        while !bytes.is_empty() {
            let taken = if self.is_in_string { self.skip_string(bytes) } else { self.rewrite_up_to_string(bytes) };
            bytes = &mut bytes[taken..];
        }
    }

    /// A file that is cut between two objects would otherwise lose rows in silence.
    pub fn finish(&self) -> Result<()> {
        if self.is_in_array { Err(Error::corrupt("the file ends before its JSON array is closed")) } else { Ok(()) }
    }

    fn skip_string(&mut self, bytes: &[u8]) -> usize {
        if std::mem::take(&mut self.follows_backslash) {
            return 1;
        }
        let Some(at) = bytes.iter().position(|byte| matches!(byte, b'"' | b'\\')) else { return bytes.len() };
        (self.is_in_string, self.follows_backslash) = (bytes[at] != b'"', bytes[at] != b'"');
        at + 1
    }

    fn rewrite_up_to_string(&mut self, bytes: &mut [u8]) -> usize {
        for (at, byte) in bytes.iter_mut().enumerate() {
            let follows_object = std::mem::take(&mut self.follows_object);
            match (*byte, self.depth) {
                (b'"', _) => {
                    self.is_in_string = true;
                    return at + 1;
                }
                (b'[', 0) if !self.is_in_array => (*byte, self.is_in_array) = (b'\n', true),
                (b']', 0) if self.is_in_array => (*byte, self.is_in_array) = (b'\n', false),
                (b',', 0) => *byte = b'\n',
                (b' ' | b'\t', 0) if follows_object => *byte = b'\n',
                (b'{' | b'[', _) => self.depth += 1,
                (b'}' | b']', 1..) => (self.depth, self.follows_object) = (self.depth - 1, true),
                (b'\n' | b'\r', 1..) => *byte = b' ',
                _ => {}
            }
        }
        bytes.len()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn each_object_gets_a_line_wherever_the_reads_end(
            texts in prop::collection::vec("[a\\\\\"\\[\\]{},\n ]{0,6}", 0..5),
            is_pretty: bool,
            step in 1..9usize,
        ) {
            let objects: Vec<_> = texts.iter().map(|text| json!({"a": text, text: [{"b": [text]}, []]})).collect();
            let printed = if is_pretty { serde_json::to_vec_pretty(&objects) } else { serde_json::to_vec(&objects) };
            let (mut bytes, mut lines) = (printed.unwrap(), JsonLines::default());
            bytes.chunks_mut(step).for_each(|chunk| lines.rewrite(chunk));
            lines.finish().unwrap();
            let found = bytes.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
            assert_eq!(Vec::from_iter(found.map(|line| serde_json::from_slice::<Value>(line).unwrap())), objects);
        }
    }
}
