//! Encodes one leaf of one row group into pages.

use std::hash::Hash;

use arrow::array::{Array, ArrayRef};
use bytes::Bytes;
use foldhash::fast::RandomState;
use hashbrown::HashMap;
use parquet::basic::{CompressionCodec, Encoding, PageType, Type as Physical};
use parquet::bloom_filter::Sbbf;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, OffsetIndexBuilder, PageEncodingStats};
use parquet::schema::types::ColumnDescPtr;

use super::options::Options;
use super::shred::Piece;
use super::statistics::ChunkStatistics;
use crate::Result;
use crate::parquet::compression::compress;
use crate::parquet::hybrid::{self, bit_width};
use crate::parquet::thrift::write_page_header;

/// After this many values, a dictionary that shows no promise is given up.
const DICTIONARY_TRIAL: usize = 8192;

/// Its offsets count from its own first byte.
pub struct Chunk {
    pub bytes: Bytes,
    pub description: ColumnCloseResult,
}

pub struct ChunkEncoder<'a> {
    pub column: ColumnDescPtr,
    pub options: &'a Options,
    bloom_filter_error: Option<f64>,
    bytes: Vec<u8>,
    /// The chunk's size had it not been compressed.
    plain_size: usize,
    /// The page that is being built, and the same compressed.
    page: Vec<u8>,
    stored: Vec<u8>,
    offsets: OffsetIndexBuilder,
}

/// Distinct values in order, and for each value of the chunk its place among them.
struct Dictionary<V> {
    values: Vec<V>,
    keys: Vec<u32>,
}

impl<'a> ChunkEncoder<'a> {
    pub fn new(column: ColumnDescPtr, options: &'a Options, bloom_filter_error: Option<f64>) -> Self {
        let (bytes, page, stored, offsets) = (Vec::new(), Vec::new(), Vec::new(), OffsetIndexBuilder::new());
        Self { column, options, bloom_filter_error, bytes, plain_size: 0, page, stored, offsets }
    }

    /// `put` appends a value's plain form.
    pub fn encode<'p, V: Copy + Ord + Hash, I: Iterator<Item = V>>(
        mut self,
        pieces: &'p [Piece],
        values: impl Fn(&'p ArrayRef) -> I,
        put: impl Fn(V, &mut Vec<u8>),
    ) -> Result<Chunk> {
        let physical = self.column.physical_type();
        let values = |piece: &'p Piece| values(&piece.values);
        // Statistics and bloom filters take a byte array without its length.
        let bare = |value| {
            let mut bytes = Vec::new();
            put(value, &mut bytes);
            bytes.drain(..if physical == Physical::BYTE_ARRAY { 4 } else { 0 });
            bytes
        };
        let dictionary = self.dictionary(pieces, values, &put)?;
        let data_offset = self.bytes.len();
        let encoding = if dictionary.is_some() { Encoding::PLAIN_DICTIONARY } else { Encoding::PLAIN };

        let mut statistics = ChunkStatistics::new(physical);
        let (mut rest, mut written, mut pages) = (pieces, 0, 0);
        while let Some(page) = rest.split_off(..self.pieces_in_page(rest)).filter(|page| !page.is_empty()) {
            let count: usize = page.iter().map(|piece| piece.values.len()).sum();
            let levels: usize = page.iter().map(Piece::levels).sum();
            self.put_levels(page, self.column.max_rep_level(), |piece| &piece.repetitions);
            self.put_levels(page, self.column.max_def_level(), |piece| &piece.definitions);
            let bounds = match &dictionary {
                Some(Dictionary { values, keys }) => {
                    let keys = &keys[written..written + count];
                    let width = bit_width(values.len() as u32 - 1).max(1);
                    self.page.push(width as u8);
                    hybrid::encode(keys, width, &mut self.page);
                    bounds(keys.iter().copied(), drop).map(|keys| keys.map(|key| values[key as usize]))
                }
                None => self.put_plain(page.iter().flat_map(values), &put),
            };
            statistics.add_page(bounds.map(|bounds| (bounds, bounds.map(bare))), levels - count);
            let offset = self.bytes.len();
            self.end_page(false, encoding, levels)?;
            self.offsets.append_row_count(page.iter().map(|piece| piece.rows as i64).sum());
            self.offsets.append_offset_and_size(offset as i64, (self.bytes.len() - offset) as i32);
            written += count;
            pages += 1;
        }

        let mut bloom_filter = None;
        if let Some(error) = self.bloom_filter_error
            && physical != Physical::BOOLEAN
        {
            let distinct = dictionary.as_ref().map_or(written, |dictionary| dictionary.values.len());
            let filter = bloom_filter.insert(Sbbf::new_with_ndv_fpp(distinct as u64, error)?);
            let mut bytes = Vec::new();
            let insert = |value| {
                bytes.clear();
                put(value, &mut bytes);
                filter.insert(&bytes[if physical == Physical::BYTE_ARRAY { 4 } else { 0 }..]);
            };
            match &dictionary {
                Some(dictionary) => dictionary.values.iter().copied().for_each(insert),
                None => pieces.iter().flat_map(values).for_each(insert),
            }
        }

        let page_counts = [(PageType::DICTIONARY_PAGE, dictionary.is_some().into()), (PageType::DATA_PAGE, pages)];
        let page_counts = page_counts.into_iter().filter(|&(_, count)| count > 0);
        let (statistics, column_index) = statistics.finish(bare)?;
        let metadata = ColumnChunkMetaData::builder(self.column)
            .set_compression_codec(self.options.codec)
            .set_encodings(vec![encoding, Encoding::RLE])
            .set_page_encoding_stats(
                page_counts.map(|(page_type, count)| PageEncodingStats { page_type, encoding, count }).collect(),
            )
            .set_num_values(pieces.iter().map(|piece| piece.levels() as i64).sum())
            .set_total_compressed_size(self.bytes.len() as i64)
            .set_total_uncompressed_size(self.plain_size as i64)
            .set_dictionary_page_offset(dictionary.map(|_| 0))
            .set_data_page_offset(data_offset as i64)
            .set_statistics(statistics)
            .build()?;
        let description = ColumnCloseResult {
            bytes_written: self.bytes.len() as u64,
            rows_written: pieces.iter().map(|piece| piece.rows as u64).sum(),
            metadata,
            bloom_filter,
            column_index,
            offset_index: Some(self.offsets.build()),
        };
        Ok(Chunk { bytes: self.bytes.into(), description })
    }

    /// Writes a dictionary page, if one makes the chunk smaller.
    fn dictionary<'p, V: Copy + Ord + Hash, I: Iterator<Item = V>>(
        &mut self,
        pieces: &'p [Piece],
        values: impl Fn(&'p Piece) -> I,
        put: impl Fn(V, &mut Vec<u8>),
    ) -> Result<Option<Dictionary<V>>> {
        let count: usize = pieces.iter().map(|piece| piece.values.len()).sum();
        if count == 0 || self.options.dictionary_bytes == 0 || self.column.physical_type() == Physical::BOOLEAN {
            return Ok(None);
        }
        let value_bytes = pieces.iter().map(|piece| piece.plain_bytes).sum::<usize>() / count;
        let (mut seen, mut keys) = (HashMap::with_hasher(RandomState::default()), Vec::with_capacity(count));
        for piece in pieces {
            keys.extend(values(piece).map(|value| match seen.get(&value) {
                Some(&key) => key,
                None => {
                    let key = seen.len() as u32;
                    seen.insert(value, key);
                    key
                }
            }));
            let ends_trial = keys.len() >= DICTIONARY_TRIAL && keys.len() - piece.values.len() < DICTIONARY_TRIAL;
            if (ends_trial && !self.is_promising(&keys, seen.len()))
                || seen.len() * value_bytes > self.options.dictionary_bytes
            {
                return Ok(None);
            }
        }
        if seen.len() * value_bytes + count * bit_width(seen.len() as u32) / 8 >= count * value_bytes {
            return Ok(None);
        }
        // In a sorted dictionary, a page's least and greatest keys give its bounds.
        let mut entries = Vec::from_iter(seen);
        entries.sort_unstable();
        let mut ranks = vec![0; entries.len()];
        for (&(value, key), rank) in entries.iter().zip(0..) {
            ranks[key as usize] = rank;
            put(value, &mut self.page);
        }
        keys.iter_mut().for_each(|key| *key = ranks[*key as usize]);
        self.end_page(true, Encoding::PLAIN_DICTIONARY, entries.len())?;
        Ok(Some(Dictionary { values: entries.into_iter().map(|(value, _)| value).collect(), keys }))
    }

    /// Not if values rarely repeat, or only in short runs, which a codec stores in less.
    fn is_promising(&self, keys: &[u32], distinct: usize) -> bool {
        let has_short_runs = keys.is_sorted() && distinct > keys.len() / 8;
        distinct <= keys.len() / 10 * 9 && !(has_short_runs && self.options.codec != CompressionCodec::UNCOMPRESSED)
    }

    fn pieces_in_page(&self, pieces: &[Piece]) -> usize {
        let (mut rows, mut bytes) = (0, 0);
        let fitting = pieces.iter().take_while(|piece| {
            let is_first = rows == 0;
            (rows, bytes) = (rows + piece.rows, bytes + piece.plain_bytes);
            is_first || (rows <= self.options.page_rows && bytes <= self.options.page_bytes)
        });
        fitting.count()
    }

    /// A piece that has no levels of this kind has the greatest for each of its values.
    fn put_levels(&mut self, pieces: &[Piece], max: i16, levels: impl Fn(&Piece) -> &[u16]) {
        if max == 0 {
            return;
        }
        let (max, start) = (max as u32, self.page.len());
        self.page.extend([0; 4]);
        if pieces.iter().all(|piece| levels(piece).is_empty()) {
            hybrid::encode_repeated(max, pieces.iter().map(Piece::levels).sum(), bit_width(max), &mut self.page);
        } else {
            let mut all = Vec::new();
            for piece in pieces {
                let end = all.len() + piece.levels();
                all.extend(levels(piece).iter().map(|&level| u32::from(level)));
                all.resize(end, max);
            }
            hybrid::encode(&all, bit_width(max), &mut self.page);
        }
        let length = (self.page.len() - start - 4) as u32;
        self.page[start..start + 4].copy_from_slice(&length.to_le_bytes());
    }

    fn put_plain<V: Copy + Ord>(
        &mut self,
        values: impl Iterator<Item = V>,
        put: impl Fn(V, &mut Vec<u8>),
    ) -> Option<[V; 2]> {
        let start = self.page.len();
        let bounds = bounds(values, |value| put(value, &mut self.page));
        if self.column.physical_type() == Physical::BOOLEAN {
            let bits: Vec<_> = self.page.drain(start..).map(u32::from).collect();
            hybrid::pack::<1>(&bits, &mut self.page);
        }
        bounds
    }

    fn end_page(&mut self, is_dictionary: bool, encoding: Encoding, values: usize) -> Result<()> {
        self.stored.clear();
        compress(self.options.codec, self.options.zstd_level, &self.page, &mut self.stored)?;
        let start = self.bytes.len();
        write_page_header(&mut self.bytes, is_dictionary, encoding, values, self.page.len(), &self.stored)?;
        self.plain_size += self.bytes.len() - start + self.page.len();
        self.bytes.extend_from_slice(&self.stored);
        self.page.clear();
        Ok(())
    }
}

/// The least and the greatest of the values, each of which is also visited.
#[inline]
fn bounds<V: Copy + Ord>(mut values: impl Iterator<Item = V>, mut visit: impl FnMut(V)) -> Option<[V; 2]> {
    let first = values.next()?;
    visit(first);
    Some(values.fold([first; 2], |[min, max], value| {
        visit(value);
        [min.min(value), max.max(value)]
    }))
}
