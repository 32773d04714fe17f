//! Joins segments into a stripe: its indexes, its streams and its footer.

use std::sync::Arc;

use bytes::Bytes;
use combdb_types::HiveType;
use orc_rust::proto::column_encoding::Kind as Encoding;
use orc_rust::proto::stream::Kind;
use orc_rust::proto::{ColumnEncoding, Stream, StripeFooter};
use prost::Message;

use super::Layout;
use super::column::{ColumnPart, Group, Values};
use super::segment::Segment;
use super::statistics::Statistics;
use super::streams::{PlainStream, StoredStream, boolean_stream};
use super::strings::dictionary_streams;
use crate::Result;
use crate::io::parallel::Pipeline;
use crate::orc::messages::{List, RowIndexEntry};
use crate::orc::options::WriteOptions;

/// A smaller stripe is finished on the calling thread.
const MIN_PARALLEL_ROWS: usize = 50_000;

pub struct Stripe {
    pub rows: usize,
    pub indexes: Vec<Vec<u8>>,
    pub data: Vec<Vec<u8>>,
    pub footer: Vec<u8>,
    /// By column id.
    pub statistics: Vec<Statistics>,
}

struct Column {
    encoding: ColumnEncoding,
    indexes: Vec<StoredStream>,
    data: Vec<StoredStream>,
    statistics: Statistics,
}

impl Stripe {
    /// The segments have one zone.
    pub fn join(layout: &Arc<Layout>, segments: Vec<Segment>) -> Result<Self> {
        let rows = segments.iter().map(|segment| segment.rows).sum();
        let zone = match segments.first().map_or(0, |segment| segment.zone_hours) {
            0 => "UTC".to_owned(),
            // These names have the opposite sign.
            hours => format!("Etc/GMT-{hours}"),
        };
        let mut segments: Vec<_> = segments.into_iter().map(|segment| segment.columns.into_iter()).collect();
        let (mut columns, mut pipeline) = (Vec::new(), Pipeline::default());
        for id in layout.root.ids() {
            let (parts, layout) = (segments.iter_mut().filter_map(Iterator::next).collect(), layout.clone());
            let job = move || Column::join(parts, &layout.types[id], &layout.options);
            columns.extend(if rows < MIN_PARALLEL_ROWS { Some(job()?) } else { pipeline.submit(0, job)? });
        }
        while let Some(column) = pipeline.pop()? {
            columns.push(column);
        }

        let mut footer = StripeFooter { writer_timezone: Some(zone), ..Default::default() };
        let mut lay_out = |streams_of: fn(&mut Column) -> &mut Vec<StoredStream>| {
            let mut pieces = Vec::new();
            for (id, column) in (0..).zip(&mut columns) {
                for StoredStream { kind, length, pieces: more, .. } in streams_of(column).drain(..) {
                    footer.streams.push(Stream {
                        kind: Some(kind.into()),
                        column: Some(id),
                        length: Some(length as u64),
                    });
                    pieces.extend(more);
                }
            }
            pieces
        };
        let (indexes, data) = (lay_out(|column| &mut column.indexes), lay_out(|column| &mut column.data));
        let statistics;
        (footer.columns, statistics) = columns.into_iter().map(|column| (column.encoding, column.statistics)).unzip();
        Ok(Self { rows, indexes, data, footer: layout.compress(&footer)?, statistics })
    }
}

impl Column {
    fn join(parts: Vec<ColumnPart>, ty: &HiveType, options: &WriteOptions) -> Result<Self> {
        let (groups, values): (Vec<_>, Vec<_>) = parts.into_iter().map(|part| (part.groups, part.values)).unzip();
        let groups: Vec<Group> = groups.into_iter().flatten().collect();
        let mut statistics = Statistics::default();
        groups.iter().for_each(|group| statistics.merge(&group.statistics));

        let (dictionary_size, mut data) = join_values(values, options)?;
        if statistics.has_null {
            let present = boolean_stream(Kind::Present, groups.iter().map(|group| &group.present));
            data.insert(0, present.compress(options.compression)?);
        }
        let mut indexes = Vec::new();
        if options.stride.is_some() {
            let entry = |(number, group): (usize, &Group)| {
                let mut positions = Vec::new();
                data.iter().for_each(|stream| stream.add_positions(number, options.compression, &mut positions));
                RowIndexEntry { positions, statistics: group.statistics.encode(ty) }.encode_to_vec().into()
            };
            indexes.push(index_stream(Kind::RowIndex, groups.iter().enumerate().map(entry).collect(), options)?);
        }
        let bloom_filters: Vec<_> = groups.into_iter().filter_map(|group| group.bloom_filter).collect();
        let bloom_encoding = (!bloom_filters.is_empty()).then_some(1);
        if bloom_encoding.is_some() {
            indexes.push(index_stream(Kind::BloomFilterUtf8, bloom_filters, options)?);
        }

        use HiveType::{Boolean, Double, Float, Struct, TinyInt, Union};
        let has_no_integers = matches!(ty, Boolean | TinyInt | Float | Double | Struct(_) | Union(_));
        let kind = match (dictionary_size, options.is_version_11 || has_no_integers) {
            (None, true) => Encoding::Direct,
            (None, false) => Encoding::DirectV2,
            (Some(_), true) => Encoding::Dictionary,
            (Some(_), false) => Encoding::DictionaryV2,
        };
        let encoding = ColumnEncoding { kind: Some(kind.into()), dictionary_size, bloom_encoding };
        Ok(Self { encoding, indexes, data, statistics })
    }
}

/// The size of the dictionary, if there is one, and the streams in the order of their positions.
fn join_values(parts: Vec<Values>, options: &WriteOptions) -> Result<(Option<u32>, Vec<StoredStream>)> {
    let keyed = parts.iter().map(|part| if let Values::Keyed(strings) = part { Some(strings) } else { None });
    if let Some(keyed) = keyed.collect::<Option<Vec<_>>>()
        && let Some((size, streams)) = dictionary_streams(&keyed, options)?
    {
        return Ok((Some(size), streams));
    }
    let (mut joined, mut booleans) = (Vec::<StoredStream>::new(), Vec::new());
    for part in parts {
        let streams = match part {
            Values::Stored(streams) => streams,
            Values::Keyed(strings) => {
                let streams = strings.into_direct(options).into_streams().into_iter();
                streams.map(|stream| stream.compress(options.compression)).collect::<Result<_>>()?
            }
            Values::Booleans(groups) => {
                booleans.extend(groups);
                continue;
            }
        };
        if joined.is_empty() {
            joined = streams;
        } else {
            joined.iter_mut().zip(streams).for_each(|(stream, later)| stream.append(later));
        }
    }
    if !booleans.is_empty() {
        joined.push(boolean_stream(Kind::Data, booleans.iter()).compress(options.compression)?);
    }
    Ok((None, joined))
}

fn index_stream(kind: Kind, items: Vec<Bytes>, options: &WriteOptions) -> Result<StoredStream> {
    let mut stream = PlainStream::new(kind);
    *stream.add_raw() = List { items }.encode_to_vec();
    stream.compress(options.compression)
}
