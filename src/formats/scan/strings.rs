//! Strings as Arrow's views: a short one lies in its view, and a long one stays where it was read.

use std::cell::OnceCell;
use std::ops::Range;

use arrow::array::{BinaryViewArray, StringViewArray, UInt32Array};
use arrow::buffer::{Buffer, NullBuffer};

/// The longest string that lies in its view.
pub const INLINE: usize = 12;

/// For each length, the bits of a string's head that its view holds. A long string's view holds four bytes.
const HEAD_MASKS: [u128; INLINE + 2] = {
    let mut masks = [u32::MAX as u128; INLINE + 2];
    let mut length = 0;
    while length <= INLINE {
        masks[length] = (1 << (8 * length)) - 1;
        length += 1;
    }
    masks
};

/// Where a record or a field lies in a buffer, which is therefore under 4 GB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// A field that is missing or NULL. It is empty, and lies outside any buffer.
    pub(crate) const NULL: Self = Self { start: u32::MAX, end: u32::MAX };

    #[inline]
    pub(crate) fn is_null(self) -> bool {
        self.start == Self::NULL.start
    }

    pub(crate) fn covering(spans: &[Self]) -> Range<usize> {
        let (start, end) =
            spans.iter().fold((u32::MAX, 0), |(start, end), span| (start.min(span.start), end.max(span.end)));
        start.min(end) as usize..end as usize
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Leaves out the spaces that fill a CHAR.
    #[inline]
    pub(crate) fn trim_padding(&mut self, bytes: &[u8]) {
        while self.end > self.start && bytes[self.end as usize - 1] == b' ' {
            self.end -= 1;
        }
    }

    /// Keeps the spans at `rows`, which ascend, or all of them.
    pub fn keep(spans: &mut Vec<Self>, rows: Option<&UInt32Array>) {
        let Some(rows) = rows else { return };
        rows.values().iter().enumerate().for_each(|(kept, &row)| spans[kept] = spans[row as usize]);
        spans.truncate(rows.len());
    }
}

impl From<Range<usize>> for Span {
    #[inline]
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }
}

/// The buffer that spans point into.
pub struct Text {
    buffer: Buffer,
    range: Range<usize>,
    is_ascii: bool,
    is_utf8: OnceCell<bool>,
}

impl Text {
    /// Spans lie in `range`. `is_ascii` may be true only if every byte that they can cover is ASCII.
    pub fn new(buffer: Buffer, range: Range<usize>, is_ascii: bool) -> Self {
        Self { buffer, range, is_ascii, is_utf8: OnceCell::new() }
    }

    /// Spans may lie anywhere in `buffer`.
    pub fn whole(buffer: Buffer) -> Self {
        let (range, is_ascii) = (0..buffer.len(), buffer.is_ascii());
        Self::new(buffer, range, is_ascii)
    }

    /// A new text that holds what `write` makes of each value. The spans are moved to it.
    pub fn rewrite(bytes: &[u8], spans: &mut [Span], mut write: impl FnMut(&[u8], &mut Vec<u8>)) -> Self {
        let mut out = Vec::with_capacity(spans.iter().map(|span| span.range().len()).sum());
        for span in spans.iter_mut().filter(|span| !span.is_null()) {
            let start = out.len();
            write(&bytes[span.range()], &mut out);
            *span = (start..out.len()).into();
        }
        Self::whole(Buffer::from_vec(out))
    }

    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer
    }

    /// If some values are not UTF-8, a new text with U+FFFD in them, and the spans are moved to it. `report` is given
    /// each such value, except in the rows that are among `nulls`.
    pub fn mended(
        &self,
        spans: &mut [Span],
        nulls: Option<&NullBuffer>,
        mut report: impl FnMut(&[u8]),
    ) -> Option<Self> {
        if self.are_utf8(spans) {
            return None;
        }
        if let Some(nulls) = nulls {
            (!nulls.inner()).set_indices().for_each(|row| spans[row] = Span::NULL);
        }
        Some(Self::rewrite(self.bytes(), spans, |value, out| {
            let mended = String::from_utf8_lossy(value);
            if mended.as_bytes() != value {
                report(value);
            }
            out.extend_from_slice(mended.as_bytes());
        }))
    }

    /// One check of the range serves all its columns, as long as no span cuts a character in two.
    fn are_utf8(&self, spans: &[Span]) -> bool {
        let bytes = &self.buffer[..self.range.end];
        if self.is_ascii || spans.is_empty() {
            return true;
        }
        // The `compat` check stops at the first bad byte, which comes early where binary lengths lie between values.
        if *self.is_utf8.get_or_init(|| simdutf8::compat::from_utf8(&bytes[self.range.start..]).is_ok()) {
            let is_boundary = |at: u32| bytes.get(at as usize).is_none_or(|&byte| starts_char(byte));
            return spans.iter().all(|span| is_boundary(span.start) & is_boundary(span.end));
        }
        let is_utf8 =
            |value: &[u8]| (value.len() < 64 && value.is_ascii()) || simdutf8::basic::from_utf8(value).is_ok();
        spans.iter().all(|span| self.buffer.get(span.range()).is_none_or(is_utf8))
    }
}

/// An array of `views`, which were made from `buffer`.
pub fn binaries(buffer: Buffer, views: Vec<u128>, nulls: Option<NullBuffer>) -> BinaryViewArray {
    let has_long = views.iter().any(|&view| view as u32 as usize > INLINE);
    // SAFETY: each view was made from a span of the one buffer, which is left out only if no view refers to it.
    unsafe { BinaryViewArray::new_unchecked(views.into(), Vec::from_iter(has_long.then_some(buffer)), nulls) }
}

/// The same for strings, which are [`Text::mended`] if they must be. `spans` are those of the views.
pub fn strings(
    buffer: Buffer,
    (spans, whole_views): (&mut [Span], Vec<u128>),
    nulls: Option<NullBuffer>,
    report: impl FnMut(&[u8]),
) -> StringViewArray {
    let text = Text::whole(buffer);
    let values = match text.mended(spans, nulls.as_ref(), report) {
        Some(mended) => binaries(mended.buffer.clone(), views(mended.bytes(), spans), nulls),
        None => binaries(text.buffer, whole_views, nulls),
    };
    // SAFETY: every span is now UTF-8.
    unsafe { values.to_string_view_unchecked() }
}

#[inline]
pub fn starts_char(byte: u8) -> bool {
    byte as i8 >= -0x40
}

pub fn views(bytes: &[u8], spans: &[Span]) -> Vec<u128> {
    spans.iter().map(move |&span| view(bytes, span)).collect()
}

/// A NULL's view is empty.
#[inline(always)]
pub fn view(bytes: &[u8], span: Span) -> u128 {
    let (start, length) = (span.start as usize, (span.end - span.start) as usize);
    let head = match bytes.get(start..start + 16).and_then(|head| head.try_into().ok()) {
        Some(head) => u128::from_le_bytes(head),
        None => head_near_end(bytes.get(start..).unwrap_or_default()),
    };
    let if_long = usize::from(length > INLINE).wrapping_neg();
    ((start & if_long) as u128) << 96 | (head & HEAD_MASKS[length.min(INLINE + 1)]) << 32 | length as u128
}

#[inline(never)]
fn head_near_end(rest: &[u8]) -> u128 {
    rest.iter().rev().fold(0, |head, &byte| head << 8 | u128::from(byte))
}
