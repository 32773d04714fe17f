//! Strings and binaries, stored one after another or in a dictionary.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, StringViewArray, UInt32Array, make_view};
use arrow::buffer::Buffer;
use arrow::datatypes::UInt32Type;
use combdb_types::HiveType;
use combdb_types::value::ColumnBuilder;

use super::decoders::IntegerDecoder;
use super::selection::Selection;
use super::stream::{Positions, Stream};
use crate::scan::misfits::Reporter;
use crate::vector::vectorised;
use crate::{Error, Notices, Result};

/// A view's offset has 31 bits.
const MAX_BATCH_BYTES: u64 = i32::MAX as u64;

/// A view holds a value up to this long within itself.
const INLINE_BYTES: usize = 12;

pub struct Strings {
    pub bytes: Stream,
    pub lengths: IntegerDecoder,
    /// As the file has it.
    pub ty: HiveType,
    pub reporter: Reporter,
}

impl Strings {
    pub fn seek(&mut self, positions: &mut Positions) -> Result<()> {
        self.bytes.seek(positions)?;
        self.lengths.seek(positions)
    }

    /// The array's views point into the decompressed bytes.
    pub fn read(&mut self, selection: &Selection) -> Result<ArrayRef> {
        let lengths = self.lengths.next(selection.stored)?;
        let (mut total, mut all_bits) = (0u64, 0);
        let span = |&length: &i64| {
            let start = total;
            (total, all_bits) = (total.wrapping_add(length as u64), all_bits | length as u64);
            (start as u32, length as u32)
        };
        let mut spans: Vec<(u32, u32)> = lengths.iter().map(span).collect();
        if total.max(all_bits) > MAX_BATCH_BYTES {
            return Err(self.bytes.corrupt("the strings of one batch claim more than 2 GB"));
        }
        let bytes = self.bytes.take(total as usize)?;
        if selection.picks.is_some() {
            spans = selection.gather(&spans, |span| span);
        }
        let value = |&(start, length): &(u32, u32)| &bytes[start as usize..][..length as usize];
        if let HiveType::Char(_) = self.ty {
            for span in &mut spans {
                span.1 = value(span).iter().rposition(|&byte| byte != b' ').map_or(0, |last| last as u32 + 1);
            }
        }
        if self.ty != HiveType::Binary && !is_text(&bytes, &spans) {
            return self.mend(selection, spans.iter().map(value));
        }
        let views = spans.iter().map(|&(start, length)| view(&bytes, start, length)).collect();
        let has_long_values = all_bits > INLINE_BYTES as u64 && spans.iter().any(|span| span.1 as usize > INLINE_BYTES);
        let buffers: Vec<Buffer> = has_long_values.then_some(bytes).into_iter().collect();
        // SAFETY: each view was made from a span of the one buffer, which is left out only if no view refers to it.
        let array = unsafe { BinaryViewArray::new_unchecked(views, buffers, selection.nulls.clone()) };
        if self.ty == HiveType::Binary {
            return Ok(Arc::new(array));
        }
        // SAFETY: `is_text` found every span to be UTF-8.
        Ok(Arc::<StringViewArray>::new(unsafe { array.to_string_view_unchecked() }))
    }

    /// The slow way, for values of which some are not UTF-8.
    fn mend<'a>(&self, selection: &Selection, values: impl Iterator<Item = &'a [u8]>) -> Result<ArrayRef> {
        let mut builder = ColumnBuilder::new(&HiveType::String, selection.rows());
        let Reporter { notices, column, file } = &self.reporter;
        for (row, value) in values.enumerate() {
            match &mut builder {
                ColumnBuilder::Text(text) if selection.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) => {
                    if !text.append_bytes(value) {
                        notices.report(column, Notices::NOT_UTF8, 1, file, value);
                    }
                }
                _ => builder.append_null(),
            }
        }
        Ok(builder.finish()?)
    }
}

/// Whether all of `bytes` is UTF-8, and no span starts or ends within a character.
fn is_text(bytes: &[u8], spans: &[(u32, u32)]) -> bool {
    let is_whole = |text: &str, start: u32, length: u32| {
        text.is_char_boundary(start as usize) & text.is_char_boundary((start + length) as usize)
    };
    spans.is_empty()
        || bytes.is_ascii()
        || simdutf8::basic::from_utf8(bytes).is_ok_and(|text| spans.iter().all(|span| is_whole(text, span.0, span.1)))
}

#[inline(always)]
fn view(bytes: &[u8], start: u32, length: u32) -> u128 {
    let rest = &bytes[start as usize..];
    let Some(&head) = rest.first_chunk::<16>() else { return make_view(&rest[..length as usize], 0, start) };
    let head = u128::from_le_bytes(head);
    let inline = head & ((1 << (8 * length.min(INLINE_BYTES as u32))) - 1);
    let pointer = u128::from(head as u32) | u128::from(start) << 64;
    (if length as usize <= INLINE_BYTES { inline } else { pointer }) << 32 | u128::from(length)
}

/// A stripe's distinct values, and each row's number among them.
pub struct Dictionary {
    pub keys: IntegerDecoder,
    pub size: usize,
    pub entries: Strings,
    /// The entries, once they are needed.
    pub values: Option<Entries>,
}

#[derive(Clone)]
pub enum Entries {
    /// In the table's type.
    Converted(ArrayRef),
    /// In the file's type, since some do not fit the table's. They are converted, and so counted, row by row.
    Stored(ArrayRef),
}

impl Dictionary {
    pub fn read_keys(&mut self, selection: &Selection) -> Result<UInt32Array> {
        let keys = self.keys.next(selection.stored)?;
        // A key is in range if it is not negative and the difference is, which needs no comparison of 64 bits.
        let size = self.size as i64;
        let signs = vectorised(
            #[inline(always)]
            || keys.iter().fold(-1, |signs, &key| signs & !key & key.wrapping_sub(size)),
        );
        if signs >= 0 {
            return Err(Error::corrupt(format!("a key lies outside its dictionary of {size} entries")));
        }
        Ok(selection.primitives::<UInt32Type, _>(keys, |key| key as u32))
    }
}
