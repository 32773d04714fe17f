//! Strings and binaries, stored one after another or in a dictionary.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::datatypes::UInt32Type;
use combdb_types::HiveType;

use super::decoders::IntegerDecoder;
use super::selection::Selection;
use super::stream::{Positions, Stream};
use crate::scan::misfits::Reporter;
use crate::scan::strings::{Span, binaries, strings, views};
use crate::{Error, Notices, Result};
use combdb_kernels::vectorised;

/// A view's offset has 31 bits.
const MAX_BATCH_BYTES: u64 = i32::MAX as u64;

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
            Span { start: start as u32, end: total as u32 }
        };
        let mut spans: Vec<Span> = lengths.iter().map(span).collect();
        if total.max(all_bits) > MAX_BATCH_BYTES {
            return Err(self.bytes.corrupt("the strings of one batch claim more than 2 GB"));
        }
        let bytes = self.bytes.take(total as usize)?;
        if selection.picks.is_some() {
            spans = selection.gather(&spans, |span| span);
        }
        if let HiveType::Char(_) = self.ty {
            spans.iter_mut().for_each(|span| span.trim_padding(&bytes));
        }
        let views = views(&bytes, &spans);
        if self.ty == HiveType::Binary {
            return Ok(Arc::new(binaries(bytes, views, selection.nulls.clone())));
        }
        let Reporter { notices, column, file } = &self.reporter;
        let report = |value: &[u8]| notices.report(column, Notices::NOT_UTF8, 1, file, value);
        Ok(Arc::new(strings(bytes, (&mut spans, views), selection.nulls.clone(), report)))
    }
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
