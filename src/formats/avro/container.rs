//! A file's header, and its compressed blocks between sync markers.

use std::collections::BTreeMap;

use super::xz;
use crate::codec::RawCodec;
use crate::io::cursor::Cursor;
use crate::io::wire::{read_zigzag, write_zigzag};
use crate::{Error, Result};

const MAGIC: &[u8; 4] = b"Obj\x01";
pub const SCHEMA_KEY: &str = "avro.schema";
pub const CODEC_KEY: &str = "avro.codec";
const MAX_BLOCK_BYTES: usize = 1 << 30;

pub type Marker = [u8; 16];

pub struct Header {
    pub metadata: BTreeMap<String, Vec<u8>>,
    pub marker: Marker,
}

impl Header {
    pub fn read(input: &mut Cursor<'_>) -> Result<Self> {
        if !input.peek(MAGIC.len())?.starts_with(MAGIC) {
            return Err(Error::corrupt("this is not an Avro file: it does not start with Obj"));
        }
        input.skip(MAGIC.len())?;
        let mut metadata = BTreeMap::new();
        while let count @ (..=-1 | 1..) = long(input)? {
            if count < 0 {
                long(input)?;
            }
            for _ in 0..count.unsigned_abs() {
                metadata.insert(String::from_utf8_lossy(bytes(input)?).into_owned(), bytes(input)?.to_vec());
            }
        }
        Ok(Self { metadata, marker: input.array()? })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = MAGIC.to_vec();
        write_zigzag(&mut out, self.metadata.len() as i64);
        for bytes in self.metadata.iter().flat_map(|(key, value)| [key.as_bytes(), value]) {
            write_bytes(&mut out, bytes);
        }
        out.push(0);
        out.extend(self.marker);
        out
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        str::from_utf8(self.metadata.get(key)?).ok()
    }

    pub fn schema(&self) -> Result<&[u8]> {
        self.metadata.get(SCHEMA_KEY).map(Vec::as_slice).ok_or_else(|| Error::corrupt("the header has no schema"))
    }

    pub fn codec(&self) -> Result<BlockCodec> {
        BlockCodec::from_name(&self.metadata.get(CODEC_KEY).map_or("null".into(), |name| String::from_utf8_lossy(name)))
    }
}

#[inline]
pub fn write_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    write_zigzag(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}

fn long(input: &mut Cursor<'_>) -> Result<i64> {
    let mut bytes = input.peek(10)?;
    let available = bytes.len();
    let value = read_zigzag(&mut bytes)?;
    let length = available - bytes.len();
    input.skip(length).map(|()| value)
}

fn bytes<'a>(input: &'a mut Cursor<'_>) -> Result<&'a [u8]> {
    let length = long(input)?;
    input.take(length as usize)
}

#[derive(Clone, Copy)]
pub struct BlockCodec {
    /// As a file's header has it.
    pub name: &'static str,
    algorithm: Algorithm,
}

#[derive(Clone, Copy)]
enum Algorithm {
    None,
    Raw(RawCodec),
    /// No other format has it.
    Xz,
}

impl BlockCodec {
    const ALL: [Self; 6] = [
        Self { name: "null", algorithm: Algorithm::None },
        Self { name: "deflate", algorithm: Algorithm::Raw(RawCodec::Deflate) },
        Self { name: "snappy", algorithm: Algorithm::Raw(RawCodec::Snappy) },
        Self { name: "bzip2", algorithm: Algorithm::Raw(RawCodec::Bzip2) },
        Self { name: "xz", algorithm: Algorithm::Xz },
        Self { name: "zstandard", algorithm: Algorithm::Raw(RawCodec::Zstd) },
    ];

    pub fn from_name(name: &str) -> Result<Self> {
        let is_named =
            |codec: &Self| [codec.name, codec.short_name()].iter().any(|known| known.eq_ignore_ascii_case(name));
        Self::ALL.into_iter().find(is_named).ok_or_else(|| {
            let known = Self::ALL.map(|codec| codec.name).join(", ");
            Error::invalid(format!("Avro codec {name:?} is not supported; use one of {known}"))
        })
    }

    /// As the other formats have it.
    pub fn short_name(self) -> &'static str {
        match self.algorithm {
            Algorithm::None => "none",
            Algorithm::Raw(RawCodec::Zstd) => "zstd",
            _ => self.name,
        }
    }

    /// Appends a block of encoded rows, and the marker after it.
    pub fn write_block(self, rows: usize, data: &[u8], marker: Marker, out: &mut Vec<u8>) -> Result<()> {
        if data.len() > MAX_BLOCK_BYTES {
            return Err(Error::invalid(format!("an Avro row may take at most {MAX_BLOCK_BYTES} bytes")));
        }
        write_zigzag(out, rows as i64);
        match self.algorithm {
            Algorithm::None => write_bytes(out, data),
            Algorithm::Xz => write_bytes(out, &xz::compress(data)?),
            Algorithm::Raw(raw) => {
                let mut stored = Vec::new();
                raw.compress(data, &mut stored)?;
                if raw == RawCodec::Snappy {
                    stored.extend(crc32fast::hash(data).to_be_bytes());
                }
                write_bytes(out, &stored);
            }
        }
        out.extend(marker);
        Ok(())
    }

    /// Replaces `data` with the next block's, steps over the marker after it, and returns its count of rows.
    pub fn read_block(self, input: &mut Cursor<'_>, marker: Marker, data: &mut Vec<u8>) -> Result<u64> {
        let rows = u64::try_from(long(input)?).map_err(|_| Error::corrupt("a block has a negative count of rows"))?;
        let stored = bytes(input)?;
        data.clear();
        match (self.algorithm, stored.split_last_chunk()) {
            (Algorithm::None, _) => data.extend_from_slice(stored),
            (Algorithm::Xz, _) => xz::decompress(stored, data, MAX_BLOCK_BYTES)?,
            (Algorithm::Raw(RawCodec::Snappy), Some((stored, checksum))) => {
                RawCodec::Snappy.decompress(stored, data, MAX_BLOCK_BYTES)?;
                if crc32fast::hash(data).to_be_bytes() != *checksum {
                    return Err(Error::corrupt("the block does not match its checksum"));
                }
            }
            (Algorithm::Raw(raw), _) => raw.decompress(stored, data, MAX_BLOCK_BYTES)?,
        }
        if input.array()? != marker {
            return Err(Error::corrupt("the block does not end in the file's sync marker"));
        }
        Ok(rows)
    }
}
