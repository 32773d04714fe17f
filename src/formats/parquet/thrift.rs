//! The little of Thrift's compact protocol that the parquet crate keeps to itself: page headers, and a look at a
//! footer before the crate trusts it.

use parquet::basic::Encoding;

use crate::io::wire::{read_array, read_bytes, read_varint, read_zigzag, write_zigzag};
use crate::{Error, Result};

/// How deep a file's groups may nest. An array or a map takes two.
const MAX_SCHEMA_DEPTH: usize = 256;
const MAX_STRUCT_DEPTH: usize = 16;

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I32: u8 = 5;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const STRUCT: u8 = 12;

#[derive(Clone, Debug, PartialEq)]
pub struct PageHeader {
    pub kind: PageKind,
    pub encoding: Encoding,
    /// With NULLs and empty lists.
    pub values: usize,
    pub stored_size: usize,
    pub plain_size: usize,
    pub checksum: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PageKind {
    Dictionary,
    /// Its levels are compressed with its values.
    Data {
        definition_encoding: Encoding,
        repetition_encoding: Encoding,
    },
    DataV2 {
        definition_size: usize,
        repetition_size: usize,
        is_compressed: bool,
    },
    /// An index page, which readers pass over.
    Other,
}

/// A struct's integers and booleans, by field id.
#[derive(Default)]
struct Numbers([Option<i64>; 8]);

impl Numbers {
    fn read(input: &mut &[u8], mut nested: impl FnMut(&mut &[u8]) -> Result<()>) -> Result<Self> {
        let (mut numbers, mut id) = (Self::default(), 0);
        while let Some(kind) = next_field(input, &mut id)? {
            match (kind, numbers.0.get_mut(id as usize)) {
                (I32, Some(number)) => *number = Some(read_zigzag(input)?),
                (TRUE | FALSE, Some(number)) => *number = Some((kind == TRUE).into()),
                (STRUCT, _) => nested(input)?,
                _ => skip(input, kind, 0)?,
            }
        }
        Ok(numbers)
    }

    fn read_flat(input: &mut &[u8]) -> Result<Self> {
        Self::read(input, |input| skip(input, STRUCT, 0))
    }

    fn size(&self, id: usize) -> Result<usize> {
        let size = self.0[id].filter(|size| (0..=i32::MAX.into()).contains(size));
        size.map(|size| size as usize).ok_or_else(|| Error::corrupt("a page header lacks a valid count or size"))
    }

    fn encoding(&self, id: usize) -> Result<Encoding> {
        let number = self.size(id)?;
        let encoding = Encoding::VARIANTS.iter().find(|&&encoding| encoding as usize == number);
        encoding.copied().ok_or_else(|| Error::corrupt(format!("page encoding {number} is not supported")))
    }
}

impl PageHeader {
    pub fn read(input: &mut &[u8]) -> Result<Self> {
        let mut detail = Numbers::default();
        let page = Numbers::read(input, |input| Numbers::read_flat(input).map(|numbers| detail = numbers))?;
        let (kind, encoding, values) = match page.size(1)? {
            0 => {
                let (definition_encoding, repetition_encoding) = (detail.encoding(3)?, detail.encoding(4)?);
                (PageKind::Data { definition_encoding, repetition_encoding }, detail.encoding(2)?, detail.size(1)?)
            }
            2 => (PageKind::Dictionary, detail.encoding(2)?, detail.size(1)?),
            3 => {
                let (definition_size, repetition_size) = (detail.size(5)?, detail.size(6)?);
                let kind = PageKind::DataV2 { definition_size, repetition_size, is_compressed: detail.0[7] != Some(0) };
                (kind, detail.encoding(4)?, detail.size(1)?)
            }
            _ => (PageKind::Other, Encoding::PLAIN, 0),
        };
        let checksum = page.0[4].map(|checksum| checksum as u32);
        Ok(Self { kind, encoding, values, plain_size: page.size(2)?, stored_size: page.size(3)?, checksum })
    }
}

/// Writes the header of a dictionary page, or of a first-version data page with run-length levels.
pub fn write_page_header(
    out: &mut Vec<u8>,
    is_dictionary: bool,
    encoding: Encoding,
    values: usize,
    plain_size: usize,
    stored: &[u8],
) -> Result<()> {
    let fields = |out: &mut Vec<u8>, numbers: &[i32]| {
        for &number in numbers {
            out.push(1 << 4 | I32);
            write_zigzag(out, number.into());
        }
    };
    let size = |size: usize| i32::try_from(size).map_err(|_| Error::invalid("a Parquet page cannot hold over 2 GB"));
    let (page_type, ids_to_detail) = if is_dictionary { (2, 3) } else { (0, 1) };
    fields(out, &[page_type, size(plain_size)?, size(stored.len())?, crc32fast::hash(stored) as i32]);
    out.push(ids_to_detail << 4 | STRUCT);
    fields(out, &[size(values)?, encoding as i32]);
    if !is_dictionary {
        fields(out, &[Encoding::RLE as i32; 2]);
    }
    out.extend([0, 0]);
    Ok(())
}

/// Refuses a footer whose counts would make the crate recurse or allocate without bound.
pub fn check_footer(mut input: &[u8]) -> Result<()> {
    let (input, mut id) = (&mut input, 0);
    let (mut has_schema, mut has_row_groups) = (false, false);
    while !(has_schema && has_row_groups) {
        match (next_field(input, &mut id)?, id) {
            (Some(LIST), 2) => has_schema = check_schema(input).map(|()| true)?,
            (Some(LIST), 4) if has_schema => has_row_groups = read_list_header(input).map(|_| true)?,
            (Some(kind), _) => skip(input, kind, 0)?,
            (None, _) => return Err(Error::corrupt("the footer lacks its schema or its row groups")),
        }
    }
    Ok(())
}

/// Dremio put a list of its own in a chunk's field 15, before the format gave that number to an integer. Thrift's
/// readers pass over a field of the wrong type, and the crate does not, so such a field gets a number that none has.
pub fn without_foreign_fields(footer: &[u8]) -> Result<Vec<u8>> {
    /// Row groups, their chunks, and a chunk's metadata.
    const PATH: [(i16, u8); 3] = [(4, LIST), (1, LIST), (3, STRUCT)];

    fn visit(input: &mut &[u8], path: &[(i16, u8)], mended: &mut [u8]) -> Result<()> {
        let (mut id, mut at) = (0, mended.len() - input.len());
        while let Some(kind) = next_field(input, &mut id)? {
            if path.first() == Some(&(id, kind)) {
                let count = if kind == LIST { read_list_header(input)?.1 } else { 1 };
                (0..count).try_for_each(|_| visit(input, &path[1..], mended))?;
            } else {
                if path.is_empty() && (id, kind) == (15, LIST) {
                    mended[at] |= 0xf0;
                }
                skip(input, kind, 0)?;
            }
            at = mended.len() - input.len();
        }
        Ok(())
    }

    let mut mended = footer.to_vec();
    visit(&mut &footer[..], &PATH, &mut mended).map(|()| mended)
}

fn check_schema(input: &mut &[u8]) -> Result<()> {
    let (_, elements) = read_list_header(input)?;
    let mut children_left: Vec<i64> = Vec::new();
    for _ in 0..elements {
        while children_left.pop_if(|left| *left == 0).is_some() {}
        children_left.last_mut().into_iter().for_each(|left| *left -= 1);
        let children = Numbers::read_flat(input)?.0[5].unwrap_or(0);
        if !(0..elements as i64).contains(&children) {
            return Err(Error::corrupt(format!("a group of the schema claims {children} fields")));
        }
        children_left.push(children);
        if children_left.len() > MAX_SCHEMA_DEPTH {
            return Err(Error::invalid(format!("the schema nests more than {MAX_SCHEMA_DEPTH} groups deep")));
        }
    }
    Ok(())
}

/// The next field's type, or `None` at the struct's end.
fn next_field(input: &mut &[u8], id: &mut i16) -> Result<Option<u8>> {
    let [byte] = read_array(input)?;
    *id = match byte >> 4 {
        _ if byte == 0 => return Ok(None),
        0 => read_zigzag(input)? as i16,
        step => id.wrapping_add(step.into()),
    };
    Ok(Some(byte & 15))
}

fn read_list_header(input: &mut &[u8]) -> Result<(u8, usize)> {
    let [byte] = read_array(input)?;
    let length = if byte >> 4 == 15 { read_varint(input)? } else { (byte >> 4).into() };
    if length > input.len() as u64 {
        return Err(Error::corrupt(format!("a list claims {length} entries")));
    }
    Ok((byte & 15, length as usize))
}

fn skip(input: &mut &[u8], kind: u8, depth: usize) -> Result<()> {
    match kind {
        _ if depth > MAX_STRUCT_DEPTH => return Err(Error::corrupt("the metadata nests too deep")),
        TRUE | FALSE => {}
        BYTE => _ = read_bytes(input, 1)?,
        I16 | I32 | I64 => _ = read_varint(input)?,
        DOUBLE => _ = read_bytes(input, 8)?,
        BINARY => _ = read_varint(input).and_then(|length| read_bytes(input, length as usize))?,
        LIST | SET => {
            let (kind, length) = read_list_header(input)?;
            (0..length).try_for_each(|_| skip(input, kind.max(BYTE), depth + 1))?;
        }
        STRUCT => {
            while let Some(kind) = next_field(input, &mut 0)? {
                skip(input, kind, depth + 1)?;
            }
        }
        _ => return Err(Error::corrupt(format!("the metadata has a field of unknown type {kind}"))),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_reads_back_and_a_cut_one_is_an_error() {
        let mut bytes = Vec::new();
        write_page_header(&mut bytes, true, Encoding::PLAIN_DICTIONARY, 300, 70_000, b"abc").unwrap();
        let expected = PageHeader {
            kind: PageKind::Dictionary,
            encoding: Encoding::PLAIN_DICTIONARY,
            values: 300,
            stored_size: 3,
            plain_size: 70_000,
            checksum: Some(0x352441c2),
        };
        assert_eq!(PageHeader::read(&mut &bytes[..]).unwrap(), expected);
        assert!((0..bytes.len()).all(|end| PageHeader::read(&mut &bytes[..end]).is_err()));
    }

    #[test]
    fn a_list_in_a_chunks_field_15_is_renumbered() {
        let footer = |field: u8| [0x49, 0x1c, 0x19, 0x1c, 0x3c, 0x96, 8, field, 0x15, 2, 0, 0, 0, 0];
        assert_eq!(without_foreign_fields(&footer(0x69)).unwrap(), footer(0xf9));
        assert_eq!(without_foreign_fields(&footer(0x49)).unwrap(), footer(0x49));
    }

    #[test]
    fn a_footer_that_claims_too_much_is_refused() {
        let message = |footer: &[u8]| check_footer(footer).unwrap_err().to_string();
        let groups_in_groups = [&[0x29, 0xfc, 0xe8, 0x07][..], &[0x55, 2, 0].repeat(1000)].concat();
        assert!(message(&groups_in_groups).contains("nests more than 256"));
        assert!(message(&[0x29, 0x1c, 0x55, 0xfe, 0xff, 0x7f, 0]).contains("claims 1048575 fields"));
        assert!(message(&[0x29, 0x1c, 0, 0x29, 0xfc, 0xff, 0xff, 0xff, 0x7f]).contains("claims 268435455 entries"));
    }
}
