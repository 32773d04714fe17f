//! Columns of strings, cut to the length of their type.

use std::sync::Arc;

use arrow::array::StringViewArray;
use arrow::buffer::Buffer;
use combdb_types::HiveType;

use super::nulls_of;
use crate::Misfits;
use crate::scan::strings::{INLINE, Span, Text, starts_char, views};
use crate::serdes::tally::Tally;
use combdb_kernels::vectorised;

const NOT_UTF8: &str = "were not UTF-8, so bytes were read as U+FFFD; \
    name the file's encoding in SERDEPROPERTIES ('serialization.encoding'='...')";

pub fn read(ty: &HiveType, text: &Text, spans: &mut [Span], tally: &mut Tally) -> StringViewArray {
    let mended = text.mended(spans, None, |value| tally.add(NOT_UTF8, value));
    let text = mended.as_ref().unwrap_or(text);
    if let &HiveType::Varchar(length) | &HiveType::Char(length) = ty {
        let is_char = matches!(ty, HiveType::Char(_));
        spans
            .iter_mut()
            .filter(|span| !span.is_null())
            .for_each(|span| cut(text.bytes(), span, length, is_char, tally));
    }
    let mut views = views(text.bytes(), spans);
    let lengths = spans.iter().map(|span| span.end - span.start);
    let long_bytes = vectorised(
        #[inline(always)]
        || lengths.map(|length| if length as usize > INLINE { length as usize } else { 0 }).sum(),
    );
    let buffers = match long_bytes {
        0 => vec![],
        // Otherwise a few strings would keep a whole block alive.
        _ if long_bytes >= text.buffer().capacity() / 2 => vec![text.buffer().clone()],
        _ => vec![gather(text.bytes(), &mut views, long_bytes)],
    };
    // SAFETY: each view was made from a span of the text, and points into buffer 0. Each span is UTF-8.
    unsafe { StringViewArray::new_unchecked(views.into(), Arc::from(buffers), nulls_of(spans)) }
}

fn cut(bytes: &[u8], span: &mut Span, length: u32, is_char: bool, tally: &mut Tally) {
    if span.end - span.start > length {
        let mut starts = span.range().filter(|&at| starts_char(bytes[at]));
        let end = starts.nth(length as usize).unwrap_or(span.end as usize);
        if bytes[end..span.end as usize].iter().any(|&byte| byte != b' ') {
            tally.add(Misfits::CUT, &bytes[span.range()]);
        }
        span.end = end as u32;
    }
    if is_char {
        span.trim_padding(bytes);
    }
}

/// Copies the long strings to a buffer of their own, and points their views at it.
fn gather(bytes: &[u8], views: &mut [u128], long_bytes: usize) -> Buffer {
    // Copying this much at once, and then stepping back, saves a call for most strings.
    const STRIDE: usize = 64;
    let mut gathered = Vec::with_capacity(long_bytes + STRIDE);
    for view in views.iter_mut().filter(|view| **view as u32 as usize > INLINE) {
        let (start, length, offset) = ((*view >> 96) as usize, *view as u32 as usize, gathered.len());
        match bytes[start..].first_chunk::<STRIDE>() {
            Some(stride) if length <= STRIDE => gathered.extend_from_slice(stride),
            _ => gathered.extend_from_slice(&bytes[start..start + length]),
        }
        gathered.truncate(offset + length);
        *view = *view & u128::MAX >> 32 | (offset as u128) << 96;
    }
    Buffer::from_vec(gathered)
}
