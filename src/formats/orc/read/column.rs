//! Decodes one column of one stripe, with all that is nested in it, into arrays of the table's type.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, ListArray, StructArray, UInt32Array, new_null_array};
use arrow::buffer::{BooleanBuffer, OffsetBuffer, ScalarBuffer};
use arrow::compute::take;
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};
use combdb_types::HiveType;
use combdb_types::arrays::{NANOS, arrow_type, element_field, struct_fields, union_fields};
use combdb_types::calendar::hybrid_to_proleptic_days;
use combdb_types::nested::map_array;
use combdb_types::value::Zone;
use orc_rust::proto::column_encoding::Kind as Encoding;
use orc_rust::proto::stream::Kind;

use super::decimals::Decimals;
use super::decoders::{BooleanDecoder, ByteDecoder, IntegerDecoder};
use super::file::Writer;
use super::selection::Selection;
use super::stream::{Positions, Stream};
use super::strings::{Dictionary, Entries, Strings};
use super::stripe::Stripe;
use super::timestamps::{Timestamps, WriterClock};
use crate::orc::encoding::byte_runs::ByteRuns;
use crate::orc::options::ReadOptions;
use crate::orc::schema::FileColumn;
use crate::scan::evolve::{Evolution, match_fields, mismatch};
use crate::scan::misfits::Reporter;
use crate::{Error, Misfits, Result};

/// The most elements that the arrays or maps of one column may hold in one batch.
const MAX_ELEMENTS: u64 = 1 << 26;

/// What the readers of one top-level column are built from.
pub struct Setting<'a> {
    pub stripe: &'a Stripe,
    pub options: &'a ReadOptions,
    pub evolution: Evolution,
    pub writer: Writer,
    pub is_proleptic: bool,
    pub reporter: Reporter,
}

pub struct ColumnReader {
    id: usize,
    present: Option<BooleanDecoder>,
    values: Values,
    /// What `values` decodes to.
    stored_type: HiveType,
    table_type: HiveType,
    evolution: Evolution,
    reporter: Reporter,
}

enum Values {
    Booleans(BooleanDecoder),
    Bytes(ByteDecoder),
    Integers(IntegerDecoder),
    HybridDates(IntegerDecoder),
    Micros(IntegerDecoder),
    Floats(Stream),
    Decimals(Box<Decimals>),
    Timestamps(Box<Timestamps>),
    Strings(Box<Strings>),
    Dictionary(Box<Dictionary>),
    /// An array's lengths and elements, or a map's lengths, keys and values.
    Repeated(IntegerDecoder, Vec<ColumnReader>),
    /// A field that the file lacks has no reader, and one that the table lacks is never read.
    Struct(Vec<Option<ColumnReader>>),
    Union(ByteDecoder, Vec<ColumnReader>),
    /// A top-level column of a file in which whole rows may be NULL.
    WithinRow(Box<ColumnReader>),
}

impl ColumnReader {
    pub fn top_level(setting: &Setting, column: &FileColumn, parent: Option<usize>, ty: &HiveType) -> Result<Self> {
        let reader = Self::new(setting, column, ty, 1)?;
        let Some((id, present)) = parent.and_then(|id| Some((id, setting.stripe.present(id)?))) else {
            return Ok(reader);
        };
        let (values, evolution) = (Values::WithinRow(Box::new(reader)), setting.evolution);
        Ok(Self {
            id,
            present: Some(present),
            values,
            stored_type: ty.clone(),
            table_type: ty.clone(),
            evolution,
            reporter: setting.reporter.clone(),
        })
    }

    fn new(setting: &Setting, column: &FileColumn, ty: &HiveType, depth: usize) -> Result<Self> {
        let (id, stripe) = (column.id, setting.stripe);
        let child = |(column, ty)| Self::new(setting, column, ty, depth + 1);
        let children = |types: Vec<_>| column.children.iter().zip(types).map(child).collect::<Result<Vec<_>>>();
        let lengths = || stripe.integers(id, Kind::Length, false);
        let mut stored_type = ty;
        let values = match (&column.ty, ty) {
            (HiveType::Array(_), HiveType::Array(element)) => Values::Repeated(lengths()?, children(vec![element])?),
            (HiveType::Map(..), HiveType::Map(key, value)) => Values::Repeated(lengths()?, children(vec![key, value])?),
            (HiveType::Struct(stored), HiveType::Struct(fields)) => {
                let names = stored.iter().map(|field| field.name.as_str());
                let sources = match_fields(names, fields, setting.options.matching(depth));
                let readers = sources.into_iter().zip(fields);
                let readers =
                    readers.map(|(at, field)| at.map(|at| child((&column.children[at], &field.ty))).transpose());
                Values::Struct(readers.collect::<Result<_>>()?)
            }
            (HiveType::Union(stored), HiveType::Union(variants)) if stored.len() <= variants.len() => {
                let tags = ByteDecoder::new(ByteRuns, stripe.stream(id, Kind::Data));
                Values::Union(tags, children(variants.iter().collect())?)
            }
            // Each value has its own scale, so going straight to the table's rounds only once.
            (HiveType::Decimal { .. }, HiveType::Decimal { .. }) => Values::primitive(setting, id, ty)?,
            (stored, _) if column.counts_micros => {
                stored_type = stored;
                Values::Micros(stripe.integers(id, Kind::Data, true)?)
            }
            (stored, _) if stored.is_primitive() => {
                stored_type = stored;
                Values::primitive(setting, id, stored)?
            }
            (stored, _) => return Err(mismatch(stored, ty)),
        };
        let (stored_type, table_type) = (stored_type.clone(), ty.clone());
        Ok(Self {
            id,
            present: stripe.present(id),
            values,
            stored_type,
            table_type,
            evolution: setting.evolution,
            reporter: setting.reporter.clone(),
        })
    }

    /// The ids of the columns that are read.
    pub fn ids(&mut self, ids: &mut Vec<usize>) {
        if self.has_positions() {
            ids.push(self.id);
        }
        self.children().for_each(|child| child.ids(ids));
    }

    fn has_positions(&self) -> bool {
        self.present.is_some() || !matches!(self.values, Values::Struct(_))
    }

    fn children(&mut self) -> Box<dyn Iterator<Item = &mut Self> + '_> {
        match &mut self.values {
            Values::Repeated(_, children) | Values::Union(_, children) => Box::new(children.iter_mut()),
            Values::Struct(fields) => Box::new(fields.iter_mut().flatten()),
            Values::WithinRow(column) => Box::new(std::iter::once(&mut **column)),
            _ => Box::new(std::iter::empty()),
        }
    }

    /// Goes to the start of a row group, given its positions for each of [`Self::ids`] in turn.
    pub fn seek(&mut self, entries: &mut std::slice::Iter<Vec<u64>>) -> Result<()> {
        let entry = if self.has_positions() { entries.next() } else { None };
        let positions = &mut Positions(entry.map_or(&[][..], Vec::as_slice).iter());
        if let Some(present) = &mut self.present {
            present.seek(positions)?;
        }
        match &mut self.values {
            Values::Booleans(decoder) => decoder.seek(positions)?,
            Values::Bytes(decoder) | Values::Union(decoder, _) => decoder.seek(positions)?,
            Values::Integers(decoder)
            | Values::HybridDates(decoder)
            | Values::Micros(decoder)
            | Values::Repeated(decoder, _) => {
                decoder.seek(positions)?;
            }
            Values::Floats(stream) => stream.seek(positions)?,
            Values::Decimals(decimals) => decimals.seek(positions)?,
            Values::Timestamps(timestamps) => timestamps.seek(positions)?,
            Values::Strings(strings) => strings.seek(positions)?,
            Values::Dictionary(dictionary) => dictionary.keys.seek(positions)?,
            Values::Struct(_) | Values::WithinRow(_) => {}
        }
        self.children().try_for_each(|child| child.seek(entries))
    }

    /// The size of the column's dictionary, if it has one in this stripe.
    pub fn dictionary_size(&self) -> Option<usize> {
        match &self.values {
            Values::Dictionary(dictionary) => Some(dictionary.size),
            Values::WithinRow(column) => column.dictionary_size(),
            _ => None,
        }
    }

    pub fn may_have_nulls(&self) -> bool {
        self.present.is_some()
    }

    /// The entries of a column that has a dictionary.
    pub fn dictionary(&mut self) -> Result<Entries> {
        match &mut self.values {
            Values::WithinRow(column) => column.dictionary(),
            Values::Dictionary(dictionary) => Ok(match &dictionary.values {
                Some(values) => values.clone(),
                None => {
                    let entries = dictionary.entries.read(&Selection::new(dictionary.size, None))?;
                    let mut misfits = Misfits::default();
                    let values = self.evolution.read(&entries, &self.stored_type, &self.table_type, &mut misfits)?;
                    let values = if misfits.is_empty() { Entries::Converted(values) } else { Entries::Stored(entries) };
                    dictionary.values.insert(values).clone()
                }
            }),
            _ => Err(no_dictionary()),
        }
    }

    /// Reads a column that has a dictionary, without looking its keys up.
    pub fn read_keys(&mut self, selection: &Selection) -> Result<UInt32Array> {
        let selection = self.without_nulls(selection)?;
        match &mut self.values {
            Values::WithinRow(column) => column.read_keys(&selection),
            Values::Dictionary(dictionary) => dictionary.read_keys(&selection),
            _ => Err(no_dictionary()),
        }
    }

    pub fn look_up(&mut self, keys: &UInt32Array) -> Result<ArrayRef> {
        if keys.is_empty() {
            return Ok(new_null_array(&arrow_type(&self.table_type), 0));
        }
        if let Values::WithinRow(column) = &mut self.values {
            return column.look_up(keys);
        }
        match self.dictionary()? {
            Entries::Converted(entries) => Ok(take(&entries, keys, None)?),
            Entries::Stored(entries) => self.convert(&take(&entries, keys, None)?),
        }
    }

    fn convert(&self, stored: &ArrayRef) -> Result<ArrayRef> {
        self.reporter.watch(|misfits| self.evolution.read(stored, &self.stored_type, &self.table_type, misfits))
    }

    fn without_nulls(&mut self, selection: &Selection) -> Result<Selection> {
        Ok(match &mut self.present {
            Some(present) => selection.narrow(present.next(selection.stored)?),
            None => selection.clone(),
        })
    }

    pub fn read(&mut self, selection: &Selection) -> Result<ArrayRef> {
        let selection = &self.without_nulls(selection)?;
        let (count, nulls, ty) = (selection.stored, selection.nulls.clone(), &self.stored_type);
        let array: ArrayRef = match &mut self.values {
            Values::Booleans(bits) => Arc::new(BooleanArray::new(selection.gather_bits(bits.next(count)?), nulls)),
            Values::Bytes(bytes) => Arc::new(selection.primitives::<Int8Type, _>(bytes.next(count)?, u8::cast_signed)),
            Values::Integers(integers) => integer_array(integers.next(count)?, selection, ty),
            Values::HybridDates(days) => {
                let convert = |day| hybrid_to_proleptic_days(day as i32);
                Arc::new(selection.primitives::<Date32Type, _>(days.next(count)?, convert))
            }
            Values::Micros(micros) => {
                let nanos = selection.primitives::<Decimal128Type, _>(micros.next(count)?, |it| i128::from(it) * 1000);
                Arc::new(nanos.with_data_type(NANOS))
            }
            // ORC's reader prints a FLOAT with all the digits of the DOUBLE that it equals.
            Values::Floats(bytes) if *ty == HiveType::Float && self.table_type.is_text() => {
                let widen = |bytes| f64::from(f32::from_le_bytes(bytes));
                let doubles = selection.primitives::<Float64Type, _>(bytes.take(4 * count)?.as_chunks().0, widen);
                return self.evolution.convert(&(Arc::new(doubles) as _), &HiveType::Double, &self.table_type);
            }
            Values::Floats(bytes) if *ty == HiveType::Float => Arc::new(
                selection.primitives::<Float32Type, _>(bytes.take(4 * count)?.as_chunks().0, f32::from_le_bytes),
            ),
            Values::Floats(bytes) => Arc::new(
                selection.primitives::<Float64Type, _>(bytes.take(8 * count)?.as_chunks().0, f64::from_le_bytes),
            ),
            Values::Decimals(decimals) => {
                let values = self.reporter.watch(|misfits| decimals.read(selection, misfits))?;
                Arc::new(values.with_data_type(arrow_type(ty)))
            }
            Values::Timestamps(timestamps) => Arc::new(timestamps.read(selection)?.with_data_type(NANOS)),
            Values::Strings(strings) => strings.read(selection)?,
            Values::Dictionary(dictionary) => {
                let keys = dictionary.read_keys(selection)?;
                return self.look_up(&keys);
            }
            Values::Repeated(lengths, children) => return read_repeated(lengths.next(count)?, children, selection),
            Values::Struct(readers) => return read_struct(readers, selection, ty),
            Values::Union(tags, readers) => return read_union(tags.next(count)?, readers, selection, ty),
            Values::WithinRow(column) => return column.read(selection),
        };
        self.convert(&array)
    }
}

fn no_dictionary() -> Error {
    Error::invalid("the column has no dictionary")
}

impl Values {
    fn primitive(setting: &Setting, id: usize, ty: &HiveType) -> Result<Self> {
        let stripe = setting.stripe;
        let (kind, encoding) = stripe.encoding(id)?;
        let data = || stripe.stream(id, Kind::Data);
        let strings = |bytes| {
            let lengths = stripe.integers(id, Kind::Length, false)?;
            Ok::<_, Error>(Strings { bytes, lengths, ty: ty.clone(), reporter: setting.reporter.clone() })
        };
        if matches!(kind, Encoding::Dictionary | Encoding::DictionaryV2) {
            if !ty.is_text() && *ty != HiveType::Binary {
                return Err(Error::corrupt(format!("a column of {ty} cannot have a dictionary")));
            }
            let (keys, size) = (stripe.integers(id, Kind::Data, false)?, encoding.dictionary_size() as usize);
            let entries = strings(stripe.stream(id, Kind::DictionaryData))?;
            return Ok(Self::Dictionary(Box::new(Dictionary { keys, size, entries, values: None })));
        }
        Ok(match *ty {
            HiveType::Boolean => Self::Booleans(BooleanDecoder::new(data())),
            HiveType::TinyInt => Self::Bytes(ByteDecoder::new(ByteRuns, data())),
            HiveType::Date if !setting.is_proleptic => Self::HybridDates(stripe.integers(id, Kind::Data, true)?),
            HiveType::SmallInt | HiveType::Int | HiveType::BigInt | HiveType::Date => {
                Self::Integers(stripe.integers(id, Kind::Data, true)?)
            }
            HiveType::Float | HiveType::Double => Self::Floats(data()),
            HiveType::Decimal { precision, scale } => {
                let scales = stripe.integers(id, Kind::Secondary, true)?;
                Self::Decimals(Box::new(Decimals {
                    bytes: data(),
                    scales,
                    precision,
                    scale,
                    digits: Default::default(),
                }))
            }
            HiveType::Timestamp | HiveType::TimestampLocalTz => {
                let zone = if *ty == HiveType::Timestamp { setting.writer_zone()? } else { Zone::Fixed(0) };
                Self::Timestamps(Box::new(Timestamps {
                    seconds: stripe.integers(id, Kind::Data, true)?,
                    nanos: stripe.integers(id, Kind::Secondary, false)?,
                    clock: WriterClock::new(zone, setting.writer.is_java),
                    is_proleptic: setting.is_proleptic,
                    unit: if setting.writer.is_trino && *ty == HiveType::Timestamp { 1000 } else { 1_000_000 },
                }))
            }
            _ => Self::Strings(Box::new(strings(data())?)),
        })
    }
}

impl Setting<'_> {
    /// Old files name none, and are taken to come from the session's.
    fn writer_zone(&self) -> Result<Zone> {
        match self.stripe.footer.writer_timezone() {
            "" => Ok(self.evolution.text.zone.into()),
            name => {
                Zone::parse(name).ok_or_else(|| Error::invalid(format!("the writer's time zone {name:?} is unknown")))
            }
        }
    }
}

fn integer_array(values: &[i64], selection: &Selection, ty: &HiveType) -> ArrayRef {
    match ty {
        HiveType::SmallInt => Arc::new(selection.primitives::<Int16Type, _>(values, |value| value as i16)),
        HiveType::Int => Arc::new(selection.primitives::<Int32Type, _>(values, |value| value as i32)),
        HiveType::Date => Arc::new(selection.primitives::<Date32Type, _>(values, |value| value as i32)),
        _ => Arc::new(selection.primitives::<Int64Type, _>(values, |value| value)),
    }
}

fn read_repeated(lengths: &[i64], children: &mut [ColumnReader], selection: &Selection) -> Result<ArrayRef> {
    let (mut bounds, mut total, mut all_bits) = (vec![0; lengths.len() + 1], 0u64, 0);
    for (end, &length) in bounds[1..].iter_mut().zip(lengths) {
        (total, all_bits) = (total.wrapping_add(length as u64), all_bits | length as u64);
        *end = total as i32;
    }
    // No sum of lengths that each fit 32 bits wraps.
    if total > MAX_ELEMENTS || all_bits > u32::MAX.into() {
        return Err(Error::corrupt(format!("the arrays or maps of one batch claim more than {MAX_ELEMENTS} elements")));
    }
    let (offsets, picks) = if selection.picks.is_none() && selection.nulls.is_none() {
        // SAFETY: the bounds start at zero, and are sums of lengths that are not negative, far below `i32::MAX`.
        (unsafe { OffsetBuffer::new_unchecked(bounds.into()) }, None)
    } else {
        pick_elements(&bounds, selection)
    };
    let elements = Selection { stored: total as usize, picks, nulls: None };
    let nulls = selection.nulls.clone();
    match children {
        [key, value] => {
            let entries = [key.read(&elements)?, value.read(&elements)?];
            Ok(map_array(&key.table_type, &value.table_type, offsets, entries, nulls)?)
        }
        _ => {
            let values = children[0].read(&elements)?;
            Ok(Arc::new(ListArray::try_new(element_field(&children[0].table_type), offsets, values, nulls)?))
        }
    }
}

/// The offsets of the selected rows, and their elements unless those are all that lie within `bounds`.
fn pick_elements(bounds: &[i32], selection: &Selection) -> (OffsetBuffer<i32>, Option<ScalarBuffer<u32>>) {
    let spans: Vec<_> = bounds.windows(2).map(|pair| (pair[0] as u32, pair[1] as u32)).collect();
    let mut spans = selection.gather(&spans, |span| span);
    if let Some(nulls) = &selection.nulls {
        (!nulls.inner()).set_indices().for_each(|row| spans[row] = (0, 0));
    }
    let offsets = OffsetBuffer::<i32>::from_lengths(spans.iter().map(|&(start, end)| (end - start) as usize));
    let wants_all = Some(&offsets[spans.len()]) == bounds.last();
    (offsets, (!wants_all).then(|| spans.iter().flat_map(|&(start, end)| start..end).collect()))
}

fn read_struct(readers: &mut [Option<ColumnReader>], selection: &Selection, ty: &HiveType) -> Result<ArrayRef> {
    let fields = struct_fields(if let HiveType::Struct(fields) = ty { &fields[..] } else { &[] });
    let children = readers.iter_mut().zip(&fields).map(|(reader, field)| match reader {
        Some(reader) => reader.read(selection),
        None => Ok(new_null_array(field.data_type(), selection.rows())),
    });
    let children = children.collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new_with_length(fields, children, selection.nulls.clone(), selection.rows())?))
}

fn read_union(tags: &[u8], readers: &mut [ColumnReader], selection: &Selection, ty: &HiveType) -> Result<ArrayRef> {
    if let Some(tag) = tags.iter().find(|&&tag| usize::from(tag) >= readers.len()) {
        return Err(Error::corrupt(format!("a union of {} types has the tag {tag}", readers.len())));
    }
    let fields = union_fields(if let HiveType::Union(variants) = ty { variants } else { &[] });
    let mut children: Vec<ArrayRef> = vec![Arc::new(selection.primitives::<Int8Type, _>(tags, u8::cast_signed))];
    for (tag, reader) in readers.iter_mut().enumerate() {
        let is_tagged = BooleanBuffer::collect_bool(tags.len(), |at| usize::from(tags[at]) == tag);
        children.push(reader.read(&selection.narrow(is_tagged))?);
    }
    children.extend(fields[children.len()..].iter().map(|field| new_null_array(field.data_type(), selection.rows())));
    Ok(Arc::new(StructArray::try_new(fields, children, selection.nulls.clone())?))
}
