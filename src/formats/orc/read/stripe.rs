//! A stripe's footer, which says where each stream is and how each column is encoded.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use orc_rust::proto::column_encoding::Kind as Encoding;
use orc_rust::proto::stream::Kind;
use orc_rust::proto::{ColumnEncoding, StripeFooter, StripeInformation};

use super::decoders::{BooleanDecoder, IntegerDecoder};
use super::file::{Shared, Source, Storage, read_message};
use super::stream::Stream;
use crate::orc::messages::List;
use crate::{Error, Result};

pub struct Stripe<S = Shared> {
    storage: Arc<Storage<S>>,
    pub rows: usize,
    pub footer: StripeFooter,
    /// By column id and kind.
    streams: HashMap<(usize, i32), Range<u64>, foldhash::fast::FixedState>,
    end: u64,
}

pub fn footer_range(information: &StripeInformation) -> Range<u64> {
    let start = information.offset() + information.index_length() + information.data_length();
    start..start + information.footer_length()
}

impl<S: Source> Stripe<S> {
    pub fn open(storage: &Arc<Storage<S>>, information: &StripeInformation) -> Result<Self> {
        let end = footer_range(information).start;
        let footer: StripeFooter = read_message(storage, footer_range(information), "stripe footer")?;
        let (mut streams, mut start) = (HashMap::default(), information.offset());
        streams.reserve(footer.streams.len());
        for stream in &footer.streams {
            let range = start..start.saturating_add(stream.length());
            start = range.end;
            streams.insert((stream.column() as usize, stream.kind.unwrap_or(0)), range);
        }
        if start > end {
            return Err(Error::corrupt("the streams do not fit in their stripe").at(storage.name(), end));
        }
        Ok(Self { storage: storage.clone(), rows: information.number_of_rows() as usize, footer, streams, end })
    }

    /// The kind as it is numbered in the file, which `ColumnEncoding::kind` would replace if it were unknown.
    pub fn encoding(&self, id: usize) -> Result<(Encoding, &ColumnEncoding)> {
        let encoding = self.footer.columns.get(id);
        let known =
            encoding.and_then(|encoding| Some((Encoding::try_from(encoding.kind.unwrap_or(0)).ok()?, encoding)));
        known.ok_or_else(|| {
            Error::corrupt(format!("column {id} has no known encoding")).at(self.storage.name(), self.end)
        })
    }
}

impl Stripe {
    fn range(&self, id: usize, kind: Kind) -> Option<Range<u64>> {
        self.streams.get(&(id, kind as i32)).cloned()
    }

    /// Where these columns' indexes are, with their bloom filters if `with_filters` says so.
    pub fn index_ranges(&self, columns: impl Iterator<Item = (usize, bool)>) -> impl Iterator<Item = Range<u64>> {
        columns.flat_map(|(id, with_filters)| {
            let filters = self.range(id, Kind::BloomFilterUtf8).or_else(|| self.range(id, Kind::BloomFilter));
            self.range(id, Kind::RowIndex).into_iter().chain(if with_filters { filters } else { None })
        })
    }

    /// About where these rows of a column are: rows are taken to be of one size.
    pub fn data_ranges(&self, id: usize, rows: Range<usize>) -> impl Iterator<Item = Range<u64>> {
        let has_dictionary =
            self.encoding(id).is_ok_and(|(kind, _)| matches!(kind, Encoding::Dictionary | Encoding::DictionaryV2));
        let margin = self.storage.compression.block_size as u64;
        let seeks = if rows.len() < self.rows { self.range(id, Kind::RowIndex) } else { None };
        let kinds = [Kind::Present, Kind::Data, Kind::Length, Kind::DictionaryData, Kind::Secondary];
        let streams = kinds.into_iter().filter_map(move |kind| {
            let Range { start, end } = self.range(id, kind)?;
            if has_dictionary && matches!(kind, Kind::Length | Kind::DictionaryData) {
                return Some(start..end);
            }
            let at = |row: usize| start + (u128::from(end - start) * row as u128 / self.rows.max(1) as u128) as u64;
            Some(at(rows.start).saturating_sub(margin).max(start)..at(rows.end).saturating_add(2 * margin).min(end))
        });
        streams.chain(seeks)
    }

    /// Writers may leave out a stream that is empty.
    pub fn stream(&self, id: usize, kind: Kind) -> Stream {
        Stream::new(self.storage.clone(), self.range(id, kind).unwrap_or(self.end..self.end))
    }

    /// `None` if the column has no NULLs in this stripe.
    pub fn present(&self, id: usize) -> Option<BooleanDecoder> {
        self.range(id, Kind::Present).filter(|range| !range.is_empty())?;
        Some(BooleanDecoder::new(self.stream(id, Kind::Present)))
    }

    pub fn integers(&self, id: usize, kind: Kind, signed: bool) -> Result<IntegerDecoder> {
        let is_v2 = matches!(self.encoding(id)?.0, Encoding::DirectV2 | Encoding::DictionaryV2);
        Ok(IntegerDecoder::new(self.stream(id, kind), is_v2, signed))
    }

    /// A row index or a column's bloom filters, with one item for each row group; `None` if there is not.
    pub fn index(&self, id: usize, kind: Kind, groups: usize) -> Result<Option<Vec<Bytes>>> {
        let Some(range) = self.range(id, kind) else { return Ok(None) };
        let items = read_message::<List, _>(&self.storage, range, "row index")?.items;
        Ok((items.len() == groups).then_some(items))
    }
}
