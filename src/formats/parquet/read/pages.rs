//! Walks the pages of one column chunk, fetching only those that are opened.

use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parquet::basic::CompressionCodec;
use parquet::file::metadata::ColumnChunkMetaData;

use crate::parquet::compression::decompress;
use crate::parquet::creator::Creator;
use crate::parquet::thrift::{PageHeader, PageKind};
use crate::{ByteSource, Error, Result};

/// What is fetched to find a header, and at first. It doubles for as long as no page is passed over.
const MIN_FETCH: usize = 1 << 10;
const MAX_FETCH: usize = 1 << 20;

#[derive(Clone)]
pub struct Pages {
    source: Arc<dyn ByteSource>,
    codec: CompressionCodec,
    creator: Creator,
    /// Bytes from `offset` on.
    fetched: Bytes,
    offset: u64,
    end: u64,
    read_ahead: usize,
    next: Option<PageHeader>,
    /// The chunk's values that lie in pages not yet opened or passed over.
    values_left: usize,
    /// Where the last header that was looked at starts.
    pub page_offset: u64,
}

pub struct Page {
    /// Only in a second-version data page, which keeps them apart from its values.
    pub levels: Bytes,
    pub body: Bytes,
}

fn extent(chunk: &ColumnChunkMetaData) -> Range<u64> {
    // Writers give a missing dictionary the offset zero, and an empty chunk's data too.
    let offsets = [chunk.dictionary_page_offset(), Some(chunk.data_page_offset())];
    let offset = offsets.into_iter().flatten().filter(|&offset| offset > 0).min().unwrap_or(0) as u64;
    offset..offset.saturating_add(chunk.compressed_size() as u64)
}

/// All that reading a chunk may touch: the search for its last header's end goes beyond it.
pub fn reach(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let Range { start, end } = extent(chunk);
    start..end.saturating_add(MIN_FETCH as u64)
}

impl Pages {
    pub fn new(source: Arc<dyn ByteSource>, chunk: &ColumnChunkMetaData, creator: Creator) -> Result<Self> {
        if let Some(path) = chunk.file_path().filter(|path| !path.is_empty()) {
            return Err(Error::invalid(format!("its pages are in another file, {path}")));
        }
        let Range { start: offset, end } = extent(chunk);
        let values_left = match usize::try_from(chunk.num_values()) {
            Ok(values) if end <= source.size() => values,
            _ => return Err(Error::corrupt("the footer puts its pages outside the file")),
        };
        let (codec, fetched) = (chunk.compression_codec(), Bytes::new());
        let (read_ahead, page_offset) = (MIN_FETCH, offset);
        Ok(Self { source, codec, creator, fetched, offset, end, read_ahead, next: None, values_left, page_offset })
    }

    /// The next page's header, or `None` after the chunk's last value.
    pub fn peek(&mut self) -> Result<Option<PageHeader>> {
        while self.next.is_none() && self.values_left > 0 {
            self.page_offset = self.offset;
            let header = self.read_header()?;
            if header.kind != PageKind::Dictionary && header.values > self.values_left {
                return Err(Error::corrupt("its pages hold more values than the footer says"));
            }
            let is_passed_over = header.kind == PageKind::Other;
            self.next = Some(header);
            if is_passed_over {
                self.skip();
            }
        }
        Ok(self.next.clone())
    }

    /// Passes over the page that was peeked at.
    pub fn skip(&mut self) {
        if let Some(header) = self.take_header() {
            self.advance(header.stored_size);
            self.read_ahead = MIN_FETCH;
        }
    }

    /// Checks and decompresses the page that was peeked at.
    pub fn open(&mut self) -> Result<Page> {
        let header = self.take_header().ok_or_else(ended_early)?;
        self.fetch(header.stored_size)?;
        self.read_ahead = (self.read_ahead * 2).min(MAX_FETCH);
        let mut body = self.fetched.slice(..header.stored_size);
        self.advance(header.stored_size);
        if header.checksum.is_some_and(|checksum| checksum != crc32fast::hash(&body)) {
            return Err(Error::corrupt("the page does not match its checksum"));
        }
        let (levels_size, codec) = match header.kind {
            PageKind::DataV2 { definition_size, repetition_size, is_compressed } => {
                let is_compressed =
                    is_compressed || header.stored_size != header.plain_size || self.creator.compresses_every_page();
                (
                    definition_size + repetition_size,
                    if is_compressed { self.codec } else { CompressionCodec::UNCOMPRESSED },
                )
            }
            _ => (0, self.codec),
        };
        if levels_size > body.len().min(header.plain_size) {
            return Err(Error::corrupt("the page's levels are longer than the page"));
        }
        let levels = body.split_to(levels_size);
        Ok(Page { levels, body: decompress(codec, body, header.plain_size - levels_size)? })
    }

    fn take_header(&mut self) -> Option<PageHeader> {
        let header = self.next.take()?;
        if header.kind != PageKind::Dictionary {
            self.values_left -= header.values;
        }
        Some(header)
    }

    /// A header does not state its length, and one with statistics can be long.
    fn read_header(&mut self) -> Result<PageHeader> {
        loop {
            let mut input = &self.fetched[..];
            let left = self.source.size().saturating_sub(self.offset) as usize;
            match PageHeader::read(&mut input) {
                Ok(header) => {
                    self.advance(self.fetched.len() - input.len());
                    return Ok(header);
                }
                Err(error) if self.fetched.len() >= left.min(16 << 20) => return Err(error),
                Err(_) => self.fetch((self.fetched.len() * 2).max(32).min(left))?,
            }
        }
    }

    /// Early parquet-mr left the dictionary's header out of a chunk's size, so only the read-ahead stops at its end.
    fn fetch(&mut self, length: usize) -> Result<()> {
        if self.fetched.len() < length {
            let needed_end = self.offset + length as u64;
            let end = (needed_end + self.read_ahead as u64).min(self.end).max(needed_end);
            let (kept, from) = (self.fetched.len(), self.offset + self.fetched.len() as u64);
            if end > self.source.size() {
                return Err(Error::corrupt("the page runs past the end of the file"));
            }
            let mut bytes = vec![0; (end - self.offset) as usize];
            bytes[..kept].copy_from_slice(&self.fetched);
            self.source.read_exact_at(&mut bytes[kept..], from)?;
            self.fetched = bytes.into();
        }
        Ok(())
    }

    fn advance(&mut self, length: usize) {
        self.fetched.advance(length.min(self.fetched.len()));
        self.offset += length as u64;
    }
}

pub fn ended_early() -> Error {
    Error::corrupt("its pages end before the row group's last row")
}
