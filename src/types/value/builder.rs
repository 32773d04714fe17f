//! Builds an array of any Hive type, a value at a time.

use std::mem;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BinaryViewBuilder, BooleanBuilder, Date32Builder, Decimal128Builder, Float32Builder,
    Float64Builder, Int8Builder, Int16Builder, Int32Builder, Int64Builder, ListArray, NullArray, NullBufferBuilder,
    StringViewBuilder, StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{FieldRef, Fields};

use super::enforce_length;
use crate::arrays::{arrow_type, element_field, struct_fields, union_fields};
use crate::nested::map_array;
use crate::{Error, HiveType, Result};

/// A decoder matches on the variant and appends to it. A nested value is appended to the children, and then ended.
pub enum ColumnBuilder {
    /// Counts its NULLs.
    Void(usize),
    Boolean(BooleanBuilder),
    TinyInt(Int8Builder),
    SmallInt(Int16Builder),
    Int(Int32Builder),
    BigInt(Int64Builder),
    Float(Float32Builder),
    Double(Float64Builder),
    Decimal {
        values: Decimal128Builder,
        precision: u8,
        scale: u8,
    },
    /// STRING, VARCHAR or CHAR.
    Text(TextBuilder),
    Binary(BinaryViewBuilder),
    Date(Date32Builder),
    Timestamp(Decimal128Builder),
    TimestampLocalTz(Decimal128Builder),
    IntervalYearMonth(Int32Builder),
    IntervalDayTime(Decimal128Builder),
    Array(Box<ArrayBuilder>),
    Map(Box<MapBuilder>),
    Struct(StructBuilder),
    Union(UnionBuilder),
}

/// A `match` in which `$primitive` serves every variant that holds one of Arrow's builders, as `$values`.
macro_rules! match_builder {
    ($builder:expr, $values:ident => $primitive:expr, { $($other_arms:tt)* }) => {
        match $builder {
            Self::Boolean($values) => $primitive,
            Self::TinyInt($values) => $primitive,
            Self::SmallInt($values) => $primitive,
            Self::Int($values) | Self::IntervalYearMonth($values) => $primitive,
            Self::BigInt($values) => $primitive,
            Self::Float($values) => $primitive,
            Self::Double($values) => $primitive,
            Self::Decimal { values: $values, .. } | Self::IntervalDayTime($values) => $primitive,
            Self::Timestamp($values) | Self::TimestampLocalTz($values) => $primitive,
            Self::Text(TextBuilder { values: $values, .. }) => $primitive,
            Self::Binary($values) => $primitive,
            Self::Date($values) => $primitive,
            $($other_arms)*
        }
    };
}

impl ColumnBuilder {
    /// Has room for `rows` values at first, and grows.
    pub fn new(ty: &HiveType, rows: usize) -> Self {
        let wide = || Decimal128Builder::with_capacity(rows).with_data_type(arrow_type(ty));
        match ty {
            HiveType::Void => Self::Void(0),
            HiveType::Boolean => Self::Boolean(BooleanBuilder::with_capacity(rows)),
            HiveType::TinyInt => Self::TinyInt(Int8Builder::with_capacity(rows)),
            HiveType::SmallInt => Self::SmallInt(Int16Builder::with_capacity(rows)),
            HiveType::Int => Self::Int(Int32Builder::with_capacity(rows)),
            HiveType::BigInt => Self::BigInt(Int64Builder::with_capacity(rows)),
            HiveType::Float => Self::Float(Float32Builder::with_capacity(rows)),
            HiveType::Double => Self::Double(Float64Builder::with_capacity(rows)),
            &HiveType::Decimal { precision, scale } => Self::Decimal { values: wide(), precision, scale },
            HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) => {
                Self::Text(TextBuilder { values: StringViewBuilder::with_capacity(rows), ty: ty.clone() })
            }
            HiveType::Binary => Self::Binary(BinaryViewBuilder::with_capacity(rows)),
            HiveType::Date => Self::Date(Date32Builder::with_capacity(rows)),
            HiveType::Timestamp => Self::Timestamp(wide()),
            HiveType::TimestampLocalTz => Self::TimestampLocalTz(wide()),
            HiveType::IntervalYearMonth => Self::IntervalYearMonth(Int32Builder::with_capacity(rows)),
            HiveType::IntervalDayTime => Self::IntervalDayTime(wide()),
            HiveType::Array(element) => Self::Array(Box::new(ArrayBuilder {
                elements: Self::new(element, rows),
                field: element_field(element),
                ends: Ends::new(rows),
            })),
            HiveType::Map(key, value) => Self::Map(Box::new(MapBuilder {
                keys: Self::new(key, rows),
                values: Self::new(value, rows),
                types: [(**key).clone(), (**value).clone()],
                ends: Ends::new(rows),
            })),
            HiveType::Struct(fields) => Self::Struct(StructBuilder {
                fields: fields.iter().map(|field| Self::new(&field.ty, rows)).collect(),
                schema: struct_fields(fields),
                nulls: NullBufferBuilder::new(rows),
            }),
            HiveType::Union(variants) => Self::Union(UnionBuilder {
                tags: Int8Builder::with_capacity(rows),
                variants: variants.iter().map(|variant| Self::new(variant, rows)).collect(),
                schema: union_fields(variants),
            }),
        }
    }

    /// How many values have been appended.
    #[inline]
    pub fn rows(&self) -> usize {
        use arrow::array::ArrayBuilder as _;
        match_builder!(self, values => values.len(), {
            Self::Void(rows) => *rows,
            Self::Array(array) => array.ends.nulls.len(),
            Self::Map(map) => map.ends.nulls.len(),
            Self::Struct(fields) => fields.nulls.len(),
            Self::Union(union) => union.tags.len(),
        })
    }

    pub fn append_null(&mut self) {
        match_builder!(self, values => values.append_null(), {
            Self::Void(rows) => *rows += 1,
            Self::Array(array) => array.ends.push(array.elements.rows(), false),
            Self::Map(map) => map.ends.push(map.keys.rows(), false),
            Self::Struct(fields) => {
                fields.fields.iter_mut().for_each(Self::append_null);
                fields.nulls.append_null();
            }
            Self::Union(union) => {
                union.variants.iter_mut().for_each(Self::append_null);
                union.tags.append_null();
            }
        })
    }

    /// Takes out what has been appended, and starts again.
    pub fn finish(&mut self) -> Result<ArrayRef> {
        Ok(match_builder!(self, values => Arc::new(values.finish()), {
            Self::Void(rows) => Arc::new(NullArray::new(mem::take(rows))),
            Self::Array(array) => {
                let (offsets, nulls) = array.ends.finish()?;
                Arc::new(ListArray::try_new(array.field.clone(), offsets, array.elements.finish()?, nulls)?)
            }
            Self::Map(map) => {
                let ((offsets, nulls), [key, value]) = (map.ends.finish()?, &map.types);
                map_array(key, value, offsets, [map.keys.finish()?, map.values.finish()?], nulls)?
            }
            Self::Struct(StructBuilder { fields, schema, nulls }) => {
                let rows = nulls.len();
                let arrays = fields.iter_mut().map(Self::finish).collect::<Result<_>>()?;
                Arc::new(StructArray::try_new_with_length(schema.clone(), arrays, nulls.finish(), rows)?)
            }
            Self::Union(UnionBuilder { tags, variants, schema }) => {
                let tags: ArrayRef = Arc::new(tags.finish());
                let nulls = tags.nulls().cloned();
                let arrays = [Ok(tags)].into_iter().chain(variants.iter_mut().map(Self::finish));
                Arc::new(StructArray::try_new(schema.clone(), arrays.collect::<Result<_>>()?, nulls)?)
            }
        }))
    }
}

/// Cuts each value to the length of its VARCHAR or CHAR.
pub struct TextBuilder {
    values: StringViewBuilder,
    ty: HiveType,
}

impl TextBuilder {
    #[inline]
    pub fn append_value(&mut self, text: &str) {
        self.values.append_value(enforce_length(text, &self.ty));
    }

    /// Whether appending `text` would drop more than spaces.
    #[inline]
    pub fn cuts(&self, text: &[u8]) -> bool {
        match self.ty {
            HiveType::Varchar(length) | HiveType::Char(length) if text.len() > length as usize => {
                String::from_utf8_lossy(text).chars().skip(length as usize).any(|c| c != ' ')
            }
            _ => false,
        }
    }

    /// Bytes that are not UTF-8 become U+FFFD. Returns whether there were none.
    #[inline]
    pub fn append_bytes(&mut self, bytes: &[u8]) -> bool {
        let text = str::from_utf8(bytes);
        match text {
            Ok(text) => self.append_value(text),
            Err(_) => self.append_value(&String::from_utf8_lossy(bytes)),
        }
        text.is_ok()
    }
}

pub struct ArrayBuilder {
    pub elements: ColumnBuilder,
    field: FieldRef,
    ends: Ends,
}

impl ArrayBuilder {
    /// Makes one array of the elements appended since the last.
    #[inline]
    pub fn end_row(&mut self) {
        self.ends.push(self.elements.rows(), true);
    }
}

/// An entry whose key is NULL is dropped. Equal keys are the caller's to avoid.
pub struct MapBuilder {
    pub keys: ColumnBuilder,
    pub values: ColumnBuilder,
    types: [HiveType; 2],
    ends: Ends,
}

impl MapBuilder {
    /// Makes one map of the entries appended since the last.
    #[inline]
    pub fn end_row(&mut self) {
        self.ends.push(self.keys.rows(), true);
    }
}

pub struct StructBuilder {
    pub fields: Vec<ColumnBuilder>,
    schema: Fields,
    nulls: NullBufferBuilder,
}

impl StructBuilder {
    /// Makes one struct of the value appended to each field. A field that was given none is NULL.
    #[inline]
    pub fn end_row(&mut self) {
        let row = self.nulls.len();
        self.fields.iter_mut().filter(|field| field.rows() == row).for_each(ColumnBuilder::append_null);
        self.nulls.append_non_null();
    }
}

pub struct UnionBuilder {
    tags: Int8Builder,
    variants: Vec<ColumnBuilder>,
    schema: Fields,
}

impl UnionBuilder {
    /// Starts a value, and gives the builder to append it to. Appends nothing if there is no such tag.
    pub fn variant(&mut self, tag: usize) -> Option<&mut ColumnBuilder> {
        if tag >= self.variants.len() {
            return None;
        }
        self.tags.append_value(i8::try_from(tag).ok()?);
        let others = self.variants.iter_mut().enumerate().filter(|(other, _)| *other != tag);
        others.for_each(|(_, other)| other.append_null());
        self.variants.get_mut(tag)
    }
}

/// Where each array or map ends among its children.
struct Ends {
    offsets: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl Ends {
    fn new(rows: usize) -> Self {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        Self { offsets, nulls: NullBufferBuilder::new(rows) }
    }

    #[inline]
    fn push(&mut self, end: usize, valid: bool) {
        self.offsets.push(i32::try_from(end).unwrap_or(i32::MAX));
        self.nulls.append(valid);
    }

    fn finish(&mut self) -> Result<(OffsetBuffer<i32>, Option<NullBuffer>)> {
        if self.offsets.last() == Some(&i32::MAX) {
            return Err(Error::invalid("a batch of arrays or maps holds more than 2 billion elements"));
        }
        Ok((OffsetBuffer::new(mem::replace(&mut self.offsets, vec![0]).into()), self.nulls.finish()))
    }
}
