//! Has the parquet crate decode the delta and byte-stream-split encodings, and restates their values as plain ones.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{
    AsBytes, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type,
};
use parquet::errors::ParquetError;
use parquet::schema::types::ColumnDescriptor;

use crate::io::wire::{read_bytes, read_varint};
use crate::parquet::guarded;
use crate::{Error, Result};

const MAX_PAGE_VALUES: usize = 1 << 26;
const MAX_PAGE_BYTES: usize = 1 << 30;

/// `count` does not include NULLs.
pub fn to_plain(column: &ColumnDescriptor, encoding: Encoding, data: Bytes, count: usize) -> Result<Bytes> {
    if count == 0 {
        return Ok(Bytes::new());
    }
    if count > MAX_PAGE_VALUES {
        return Err(Error::invalid(format!("a {encoding} page may hold at most {MAX_PAGE_VALUES} values")));
    }
    if matches!(encoding, Encoding::DELTA_LENGTH_BYTE_ARRAY | Encoding::DELTA_BYTE_ARRAY) {
        let after_lengths = check_lengths(&data, count)?;
        if encoding == Encoding::DELTA_BYTE_ARRAY {
            // Those were the prefixes' lengths, and the suffixes' follow.
            check_lengths(after_lengths, count)?;
        }
    }
    let levels = Encoding::RLE;
    let page = Page::DataPage {
        buf: data,
        num_values: count as u32,
        encoding,
        def_level_encoding: levels,
        rep_level_encoding: levels,
        statistics: None,
    };
    match column.physical_type() {
        Physical::INT32 => restate::<Int32Type>(column, page),
        Physical::INT64 => restate::<Int64Type>(column, page),
        Physical::FLOAT => restate::<FloatType>(column, page),
        Physical::DOUBLE => restate::<DoubleType>(column, page),
        Physical::BYTE_ARRAY => restate::<ByteArrayType>(column, page),
        Physical::FIXED_LEN_BYTE_ARRAY => restate::<FixedLenByteArrayType>(column, page),
        other => Err(Error::corrupt(format!("{other} values cannot be {encoding}"))),
    }
}

/// The crate allocates for the count that a run of delta-packed lengths claims. Returns what follows the run.
fn check_lengths(mut input: &[u8], count: usize) -> Result<&[u8]> {
    let mut number = || read_varint(&mut input).map(|number| number as usize);
    let (block_values, miniblocks, claimed, _first) = (number()?, number()?, number()?, number()?);
    if claimed != count {
        return Err(Error::corrupt("the page's lengths do not match its levels"));
    }
    let miniblock_values = block_values.checked_div(miniblocks).unwrap_or(0);
    let mut left = count - 1;
    while left > 0 {
        let _least_delta = read_varint(&mut input)?;
        for &width in read_bytes(&mut input, miniblocks)? {
            if left > 0 {
                read_bytes(&mut input, miniblock_values.saturating_mul(width.into()) / 8)?;
            }
            left = left.saturating_sub(miniblock_values);
        }
    }
    Ok(input)
}

fn restate<T: DataType>(column: &ColumnDescriptor, page: Page) -> Result<Bytes> {
    let without_levels = Arc::new(ColumnDescriptor::new(column.self_type_ptr(), 0, 0, column.path().clone()));
    let mut reader = ColumnReaderImpl::<T>::new(without_levels, Box::new(OnePage(Some(page))));
    let (mut values, mut plain) = (Vec::new(), Vec::new());
    while guarded(|| reader.read_records(256, None, None, &mut values))?.0 > 0 {
        for value in values.drain(..) {
            if T::get_physical_type() == Physical::BYTE_ARRAY {
                plain.extend((value.as_bytes().len() as u32).to_le_bytes());
            }
            plain.extend_from_slice(value.as_bytes());
        }
        if plain.len() > MAX_PAGE_BYTES {
            return Err(Error::invalid(format!("a page may hold at most {MAX_PAGE_BYTES} bytes of values")));
        }
    }
    Ok(plain.into())
}

struct OnePage(Option<Page>);

impl Iterator for OnePage {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageReader for OnePage {
    fn get_next_page(&mut self) -> Result<Option<Page>, ParquetError> {
        Ok(self.0.take())
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>, ParquetError> {
        Ok(self.0.as_ref().map(|_| PageMetadata { num_rows: None, num_levels: None, is_dict: false }))
    }

    fn skip_next_page(&mut self) -> Result<(), ParquetError> {
        self.get_next_page().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use parquet::schema::parser::parse_message_type;
    use parquet::schema::types::SchemaDescriptor;

    use super::*;
    use crate::io::wire::write_varint;

    #[test]
    fn a_claimed_count_of_suffixes_is_checked_before_it_is_allocated() {
        let schema = SchemaDescriptor::new(parse_message_type("message m { required binary b; }").unwrap().into());
        let read = |suffixes| {
            // Each header has the size of a block, its miniblocks, the count of lengths and the first of them.
            let mut page = vec![0x80, 1, 4, 1, 0, 0x80, 1, 4];
            write_varint(&mut page, suffixes);
            page.extend([2, b'x']);
            to_plain(&schema.column(0), Encoding::DELTA_BYTE_ARRAY, page.into(), 1)
        };
        assert_eq!(read(1).unwrap(), b"\x01\0\0\0x"[..]);
        assert!(read(1 << 50).unwrap_err().to_string().contains("lengths do not match"));
    }
}
