//! Columns of strings, as views: a short string lies in its view, and a long one stays where it was read.

use std::sync::Arc;

use arrow::array::StringViewArray;
use arrow::buffer::Buffer;
use combdb_types::HiveType;

use super::{Text, nulls_of};
use crate::serdes::Span;
use crate::serdes::tally::Tally;
use crate::vector::vectorised;

const NOT_UTF8: &str = "were not UTF-8, so bytes were read as U+FFFD; \
    name the file's encoding in SERDEPROPERTIES ('serialization.encoding'='...')";

const CUT: &str = "were longer than the column's type allows, and were cut";

/// The longest string that lies in its view.
const INLINE: usize = 12;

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

pub fn read(ty: &HiveType, text: &Text, spans: &mut [Span], tally: &mut Tally) -> StringViewArray {
    let mended = (!are_utf8(text, spans)).then(|| {
        Text::rewrite(text.bytes(), spans, |value, out| {
            let mended = String::from_utf8_lossy(value);
            if mended.as_bytes() != value {
                tally.add(NOT_UTF8, value);
            }
            out.extend_from_slice(mended.as_bytes());
        })
    });
    let text = mended.as_ref().unwrap_or(text);
    if let &HiveType::Varchar(length) | &HiveType::Char(length) = ty {
        let is_char = matches!(ty, HiveType::Char(_));
        spans
            .iter_mut()
            .filter(|span| !span.is_null())
            .for_each(|span| cut(text.bytes(), span, length, is_char, tally));
    }
    let (mut views, long_bytes) = views(text.bytes(), spans);
    let buffers = match long_bytes {
        0 => vec![],
        // Otherwise a few strings would keep a whole block alive.
        _ if long_bytes >= text.buffer.capacity() / 2 => vec![text.buffer.clone()],
        _ => vec![gather(text.bytes(), &mut views, long_bytes)],
    };
    // SAFETY: each view was made from a span of the text, and points into buffer 0. Each span is UTF-8.
    unsafe { StringViewArray::new_unchecked(views.into(), Arc::from(buffers), nulls_of(spans)) }
}

fn starts_char(byte: u8) -> bool {
    byte as i8 >= -0x40
}

/// One check of the block serves all its columns, as long as no delimiter cuts a character in two.
fn are_utf8(text: &Text, spans: &[Span]) -> bool {
    let is_utf8 = |bytes: &[u8]| bytes.is_ascii() || simdutf8::basic::from_utf8(bytes).is_ok();
    let bytes = &text.bytes()[..text.range.end];
    if text.is_ascii {
        true
    } else if *text.is_utf8.get_or_init(|| is_utf8(&bytes[text.range.start..])) {
        let is_boundary = |at: u32| bytes.get(at as usize).is_none_or(|&byte| starts_char(byte));
        spans.iter().all(|span| is_boundary(span.start) & is_boundary(span.end))
    } else {
        spans.iter().all(|span| text.bytes().get(span.range()).is_none_or(is_utf8))
    }
}

fn cut(bytes: &[u8], span: &mut Span, length: u32, is_char: bool, tally: &mut Tally) {
    if span.end - span.start > length {
        let mut starts = span.range().filter(|&at| starts_char(bytes[at]));
        let end = starts.nth(length as usize).unwrap_or(span.end as usize);
        if bytes[end..span.end as usize].iter().any(|&byte| byte != b' ') {
            tally.add(CUT, &bytes[span.range()]);
        }
        span.end = end as u32;
    }
    while is_char && span.end > span.start && bytes[span.end as usize - 1] == b' ' {
        span.end -= 1;
    }
}

/// The views, and how many bytes the long strings have. A NULL's view is empty.
fn views(bytes: &[u8], spans: &[Span]) -> (Vec<u128>, usize) {
    let view = move |span: &Span| {
        let (start, length) = (span.start as usize, (span.end - span.start) as usize);
        let head = match bytes.get(start..start + 16).and_then(|head| head.try_into().ok()) {
            Some(head) => u128::from_le_bytes(head),
            None => head_near_end(bytes.get(start..).unwrap_or_default()),
        };
        let if_long = usize::from(length > INLINE).wrapping_neg();
        ((start & if_long) as u128) << 96 | (head & HEAD_MASKS[length.min(INLINE + 1)]) << 32 | length as u128
    };
    let lengths = spans.iter().map(|span| span.end - span.start);
    let long_bytes = vectorised(
        #[inline(always)]
        || lengths.map(|length| if length as usize > INLINE { length as usize } else { 0 }).sum(),
    );
    (spans.iter().map(view).collect(), long_bytes)
}

#[inline(never)]
fn head_near_end(rest: &[u8]) -> u128 {
    rest.iter().rev().fold(0, |head, &byte| head << 8 | u128::from(byte))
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
