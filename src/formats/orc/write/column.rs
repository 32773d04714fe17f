//! Encodes one column's values, a row group at a time.

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder, BooleanArray};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use arrow::compute::filter;
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};
use bytes::Bytes;
use combdb_types::HiveType;
use combdb_types::calendar::{proleptic_to_hybrid_days, proleptic_to_hybrid_nanos};
use combdb_types::value::civil::split_seconds;
use combdb_types::value::write_padded;
use orc_rust::proto::stream::Kind;
use prost::Message;

use super::statistics::{Bounds, Statistics};
use super::streams::{PlainStream, StoredStream};
use super::strings::{DirectStrings, Interner, KeyedStrings};
use crate::orc::TIMESTAMP_BASE;
use crate::orc::bloom::{BloomFilter, hash_bytes, hash_double, hash_number};
use crate::orc::encoding::varint;
use crate::orc::options::WriteOptions;
use crate::orc::schema::FileColumn;
use crate::{Error, Result};

/// What is kept of each row group until its stripe ends.
pub struct Group {
    pub present: BooleanBuffer,
    pub statistics: Statistics,
    pub bloom_filter: Option<Bytes>,
}

/// A column's values in some row groups.
pub enum Values {
    Stored(Vec<StoredStream>),
    /// Bits do not end at a byte, so they are encoded when the stripe ends.
    Booleans(Vec<BooleanBuffer>),
    /// Keys are known only when the stripe's dictionary is.
    Keyed(KeyedStrings),
}

pub struct ColumnPart {
    pub groups: Vec<Group>,
    pub values: Values,
}

impl ColumnPart {
    pub fn memory(&self) -> usize {
        let bloom_filters = self.groups.iter().filter_map(|group| group.bloom_filter.as_ref());
        let values = match &self.values {
            Values::Stored(streams) => streams.iter().map(|stream| stream.length).sum(),
            Values::Booleans(groups) => groups.iter().map(|bits| bits.len() / 8).sum(),
            Values::Keyed(strings) => strings.memory(),
        };
        let present = self.groups.iter().map(|group| size_of::<Group>() + group.present.len() / 8);
        values + present.chain(bloom_filters.map(Bytes::len)).sum::<usize>()
    }
}

enum Strings {
    Keyed(KeyedStrings, Interner),
    Direct(DirectStrings),
}

pub struct ColumnEncoder<'a> {
    column: &'a FileColumn,
    options: &'a WriteOptions,
    /// Seconds east of UTC, of the zone that the stripe names.
    zone_offset: i64,
    /// Whether a timestamp fell in the second that this zone cannot express.
    lost_a_timestamp: bool,
    children: Vec<Self>,
    groups: Vec<Group>,
    bloom_filter: Option<BloomFilter>,
    /// As many as the type has: data or lengths, and then scales or nanoseconds.
    streams: Vec<PlainStream>,
    booleans: Vec<BooleanBuffer>,
    strings: Option<Strings>,
}

impl<'a> ColumnEncoder<'a> {
    pub fn new(column: &'a FileColumn, options: &'a WriteOptions, zone_offset: i64) -> Self {
        let kinds: &[Kind] = match column.ty {
            HiveType::Decimal { .. } | HiveType::Timestamp | HiveType::TimestampLocalTz => {
                &[Kind::Data, Kind::Secondary]
            }
            HiveType::Array(_) | HiveType::Map(..) => &[Kind::Length],
            HiveType::Struct(_) => &[],
            _ => &[Kind::Data],
        };
        let may_be_keyed = column.ty.is_text() && !options.is_direct[column.id] && options.dictionary_threshold > 0.0;
        Self {
            column,
            options,
            zone_offset: if column.ty == HiveType::TimestampLocalTz { 0 } else { zone_offset },
            lost_a_timestamp: false,
            children: column.children.iter().map(|child| Self::new(child, options, zone_offset)).collect(),
            groups: Vec::new(),
            bloom_filter: None,
            streams: kinds.iter().map(|&kind| PlainStream::new(kind)).collect(),
            booleans: Vec::new(),
            strings: may_be_keyed.then(|| Strings::Keyed(KeyedStrings::default(), Interner::default())),
        }
    }

    pub fn lost_a_timestamp(&self) -> bool {
        self.lost_a_timestamp || self.children.iter().any(Self::lost_a_timestamp)
    }

    /// Appends this column's part and those of the columns nested in it, in the order of their ids.
    pub fn finish(self, parts: &mut Vec<ColumnPart>) -> Result<()> {
        let compress = |streams: Vec<PlainStream>| {
            let streams = streams.into_iter().map(|stream| stream.compress(self.options.compression));
            streams.collect::<Result<_>>().map(Values::Stored)
        };
        let values = match self.strings {
            Some(Strings::Keyed(strings, _)) => Values::Keyed(strings),
            Some(Strings::Direct(strings)) => compress(strings.into_streams().into())?,
            None if self.column.ty == HiveType::Boolean => Values::Booleans(self.booleans),
            None => compress(self.streams)?,
        };
        parts.push(ColumnPart { groups: self.groups, values });
        self.children.into_iter().try_for_each(|child| child.finish(parts))
    }

    /// The array is laid out as [`combdb_types::arrays`] says for the column's type.
    pub fn add_group(&mut self, array: &ArrayRef) -> Result<()> {
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        let present = nulls.map_or_else(|| BooleanBuffer::new_set(array.len()), |nulls| own_bits(nulls.inner()));
        let values = if nulls.is_some() { keep(array, present.clone())? } else { array.clone() };

        let is_hashed = self.column.ty.is_primitive() && self.column.ty != HiveType::Boolean;
        let is_hashed = is_hashed && self.options.stride.is_some() && self.options.has_bloom_filter[self.column.id];
        self.bloom_filter = is_hashed.then(|| BloomFilter::new(values.len(), self.options.false_positive_rate));
        let bounds = self.add_values(&values)?;
        self.groups.push(Group {
            present,
            statistics: Statistics { values: values.len() as u64, has_null: nulls.is_some(), bounds },
            bloom_filter: self.bloom_filter.take().map(|filter| filter.into_message().encode_to_vec().into()),
        });
        Ok(())
    }

    /// None of the values is NULL.
    fn add_values(&mut self, array: &ArrayRef) -> Result<Option<Bounds>> {
        let is_hybrid = self.options.proleptic == Some(false);
        let wide = || array.as_primitive::<Decimal128Type>().values();
        Ok(match self.column.ty {
            HiveType::Boolean => {
                let bits = own_bits(array.as_boolean().values());
                let trues = bits.count_set_bits() as i128;
                self.booleans.push(bits);
                Some(Bounds::Integers { min: 0, max: 1, sum: Some(trues) })
            }
            HiveType::TinyInt => {
                self.streams[0].add_bytes(array.as_primitive::<Int8Type>().values().inner());
                self.observe_integers(&widen::<Int8Type>(array))
            }
            HiveType::SmallInt => self.add_integers(&widen::<Int16Type>(array)),
            HiveType::Int => self.add_integers(&widen::<Int32Type>(array)),
            HiveType::BigInt => self.add_integers(array.as_primitive::<Int64Type>().values()),
            HiveType::Date if is_hybrid => {
                let days = array.as_primitive::<Date32Type>().values().iter();
                self.add_integers(&days.map(|&day| proleptic_to_hybrid_days(day).into()).collect::<Vec<_>>())
            }
            HiveType::Date => self.add_integers(&widen::<Date32Type>(array)),
            HiveType::Float => self.add_floats(array.as_primitive::<Float32Type>().values(), f32::to_le_bytes),
            HiveType::Double => self.add_floats(array.as_primitive::<Float64Type>().values(), f64::to_le_bytes),
            HiveType::Decimal { scale, .. } => self.add_decimals(wide(), scale),
            HiveType::Timestamp | HiveType::TimestampLocalTz if is_hybrid => {
                self.add_timestamps(&wide().iter().map(|&nanos| proleptic_to_hybrid_nanos(nanos)).collect::<Vec<_>>())
            }
            HiveType::Timestamp | HiveType::TimestampLocalTz => self.add_timestamps(wide()),
            HiveType::Char(length) => self.add_strings(&padded(array, length as usize)),
            HiveType::String | HiveType::Varchar(_) => {
                self.add_strings(&array.as_string_view().clone().to_binary_view())
            }
            HiveType::Binary => self.add_strings(array.as_binary_view()),
            HiveType::Array(_) => {
                let list = array.as_list::<i32>();
                self.add_repeated(list.offsets(), std::slice::from_ref(list.values()))?
            }
            HiveType::Map(..) => self.add_repeated(array.as_map().offsets(), array.as_map().entries().columns())?,
            HiveType::Union(_) => self.add_unions(array.as_struct().columns()).map(|()| None)?,
            _ => {
                let mut fields = self.children.iter_mut().zip(array.as_struct().columns());
                fields.try_for_each(|(child, field)| child.add_group(field)).map(|()| None)?
            }
        })
    }

    fn hash_numbers(&mut self, values: impl Iterator<Item = i128>) {
        if let Some(filter) = &mut self.bloom_filter {
            let mut scratch = Vec::new();
            values.for_each(|value| filter.insert(hash_number(value, &self.column.ty, &mut scratch)));
        }
    }

    fn observe_integers(&mut self, values: &[i64]) -> Option<Bounds> {
        self.hash_numbers(values.iter().map(|&value| value.into()));
        Bounds::of_integers(values)
    }

    fn add_integers(&mut self, values: &[i64]) -> Option<Bounds> {
        self.streams[0].add_integers(values, true, self.options);
        self.observe_integers(values)
    }

    fn add_floats<T: Copy + Into<f64>, const N: usize>(
        &mut self,
        values: &[T],
        bytes: impl Fn(T) -> [u8; N],
    ) -> Option<Bounds> {
        self.streams[0]
            .add_raw()
            .extend_from_slice(values.iter().map(|&value| bytes(value)).collect::<Vec<_>>().as_flattened());
        if let Some(filter) = &mut self.bloom_filter {
            values.iter().for_each(|&value| filter.insert(hash_double(value.into())));
        }
        Bounds::of_floats(values.iter().map(|&value| value.into()))
    }

    fn add_decimals(&mut self, values: &[i128], scale: u8) -> Option<Bounds> {
        let out = self.streams[0].add_raw();
        values.iter().for_each(|&value| varint::write_signed(value, out));
        self.streams[1].add_integers(&vec![scale.into(); values.len()], true, self.options);
        self.hash_numbers(values.iter().copied());
        Bounds::of_wide_integers(values)
    }

    fn add_timestamps(&mut self, values: &[i128]) -> Option<Bounds> {
        let split = |&timestamp: &i128| {
            let (seconds, nanos) = split_seconds(timestamp);
            // Before 1970 readers take a second off a time with a fraction, as Java divides toward zero. So the
            // last second of 1969 cannot be told from the first of 1970.
            let is_rounded_up = seconds < self.zone_offset && nanos > 999_999;
            self.lost_a_timestamp |= is_rounded_up && seconds + 1 == self.zone_offset;
            (seconds.saturating_sub(TIMESTAMP_BASE) + i64::from(is_rounded_up), encode_nanos(nanos))
        };
        let (seconds, nanos): (Vec<_>, Vec<_>) = values.iter().map(split).unzip();
        self.streams[0].add_integers(&seconds, true, self.options);
        self.streams[1].add_integers(&nanos, false, self.options);
        self.hash_numbers(values.iter().copied());
        Bounds::of_wide_integers(values)
    }

    fn add_strings(&mut self, values: &BinaryViewArray) -> Option<Bounds> {
        fn observe<'a>(
            values: impl Iterator<Item = &'a [u8]>,
            total: usize,
            filter: &mut Option<BloomFilter>,
        ) -> Option<Bounds> {
            let hash = |value: &&[u8]| filter.iter_mut().for_each(|filter| filter.insert(hash_bytes(value)));
            Bounds::of_strings(values.inspect(hash), total)
        }
        let total = values.lengths().map(|length| length as usize).sum();
        let (strings, bounds) =
            match self.strings.take().unwrap_or_else(|| Strings::Direct(DirectStrings::new(Kind::Data))) {
                Strings::Direct(mut direct) => {
                    direct.add_group(values.bytes_iter(), self.options);
                    (Strings::Direct(direct), observe(values.bytes_iter(), total, &mut self.bloom_filter))
                }
                Strings::Keyed(mut keyed, mut interner) => {
                    let bounds = observe(keyed.add_group(values, &mut interner), total, &mut self.bloom_filter);
                    match keyed.is_hopeless(self.options) {
                        true => (Strings::Direct(keyed.into_direct(self.options)), bounds),
                        false => (Strings::Keyed(keyed, interner), bounds),
                    }
                }
            };
        self.strings = Some(strings);
        bounds
    }

    fn add_repeated(&mut self, offsets: &OffsetBuffer<i32>, children: &[ArrayRef]) -> Result<Option<Bounds>> {
        let lengths: Vec<i64> = offsets.lengths().map(|length| length as i64).collect();
        self.streams[0].add_integers(&lengths, false, self.options);
        let (start, end) = (offsets[0] as usize, offsets[lengths.len()] as usize);
        for (encoder, child) in self.children.iter_mut().zip(children) {
            encoder.add_group(&child.slice(start, end - start))?;
        }
        Ok(Bounds::of_integers(&lengths))
    }

    /// `fields` are the tags, and then each variant.
    fn add_unions(&mut self, fields: &[ArrayRef]) -> Result<()> {
        let tags: &[u8] = fields[0].as_primitive::<Int8Type>().values().inner();
        if let Some(tag) = tags.iter().find(|&&tag| usize::from(tag) >= self.children.len()) {
            return Err(Error::invalid(format!("{} has no tag {tag}", self.column.ty)));
        }
        self.streams[0].add_bytes(tags);
        for (tag, (encoder, variant)) in self.children.iter_mut().zip(&fields[1..]).enumerate() {
            encoder.add_group(&keep(
                variant,
                BooleanBuffer::collect_bool(tags.len(), |row| usize::from(tags[row]) == tag),
            )?)?;
        }
        Ok(())
    }
}

fn keep(array: &ArrayRef, rows: BooleanBuffer) -> Result<ArrayRef> {
    Ok(filter(array, &BooleanArray::new(rows, None))?)
}

/// A copy, so that a stripe does not keep a whole batch's buffer alive.
fn own_bits(bits: &BooleanBuffer) -> BooleanBuffer {
    BooleanBuffer::new(bits.sliced().as_slice().into(), 0, bits.len())
}

fn widen<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &ArrayRef) -> Vec<i64> {
    array.as_primitive::<T>().values().iter().map(|&value| value.into()).collect()
}

fn padded(array: &ArrayRef, length: usize) -> BinaryViewArray {
    let (mut builder, mut scratch) = (BinaryViewBuilder::with_capacity(array.len()), Vec::new());
    for text in array.as_string_view().iter().flatten() {
        scratch.clear();
        write_padded(&mut scratch, text, length);
        builder.append_value(&scratch);
    }
    builder.finish()
}

/// Two or more trailing zeros are taken off, and their number less one goes in the low three bits.
fn encode_nanos(nanos: u32) -> i64 {
    if nanos == 0 || !nanos.is_multiple_of(100) {
        return i64::from(nanos) << 3;
    }
    let (mut digits, mut code) = (nanos / 100, 1);
    while digits.is_multiple_of(10) && code < 7 {
        (digits, code) = (digits / 10, code + 1);
    }
    i64::from(digits) << 3 | code
}
