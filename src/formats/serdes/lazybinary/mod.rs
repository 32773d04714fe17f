//! LazyBinarySerDe, which makes a record of each row, and LazyBinaryColumnarSerDe, which makes one of each cell.
//!
//! | Value | Bytes |
//! |---|---|
//! | numbers, dates, times | see [`scalar`] |
//! | text, BINARY | a variable-length count, and the bytes |
//! | ARRAY, MAP | a size in four bytes, a count, a bit for each element, key and value that is not NULL, and those |
//! | STRUCT | a size in four bytes; then for every eight fields, a byte of such bits and the fields |
//! | UNIONTYPE | a size in four bytes, the tag and the value |
//!
//! A row is a STRUCT. Rows and cells go without their leading count or size, and an empty cell is NULL.

mod decode;
mod encode;
pub(crate) mod scalar;

pub(crate) use decode::{cell_decoder, row_decoder};
pub(crate) use encode::{cell_encoder, row_encoder};

/// The cell of an empty STRING. It is not UTF-8, so no other STRING has it.
const EMPTY_STRING: u8 = 0xBF;
