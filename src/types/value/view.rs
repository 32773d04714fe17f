//! An array of any Hive type, taken apart once so that its values can be read one at a time.

use std::ops::Range;

use arrow::array::{Array, AsArray, BinaryViewArray, StringViewArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};

use crate::{Error, HiveType, Result};

/// The counterpart of [`super::ColumnBuilder`], for encoders. It shares the array's buffers.
pub struct ColumnView {
    pub nulls: Option<NullBuffer>,
    pub values: Values,
}

pub enum Values {
    Void,
    Boolean(BooleanBuffer),
    TinyInt(ScalarBuffer<i8>),
    SmallInt(ScalarBuffer<i16>),
    Int(ScalarBuffer<i32>),
    BigInt(ScalarBuffer<i64>),
    Float(ScalarBuffer<f32>),
    Double(ScalarBuffer<f64>),
    Decimal {
        values: ScalarBuffer<i128>,
        scale: u8,
    },
    /// `padded_length` is a CHAR's length, and 0 for STRING and VARCHAR.
    Text {
        values: StringViewArray,
        padded_length: usize,
    },
    Binary(BinaryViewArray),
    Date(ScalarBuffer<i32>),
    Timestamp(ScalarBuffer<i128>),
    TimestampLocalTz(ScalarBuffer<i128>),
    IntervalYearMonth(ScalarBuffer<i32>),
    IntervalDayTime(ScalarBuffer<i128>),
    Array {
        offsets: OffsetBuffer<i32>,
        elements: Box<ColumnView>,
    },
    Map {
        offsets: OffsetBuffer<i32>,
        keys: Box<ColumnView>,
        values: Box<ColumnView>,
    },
    Struct(Vec<(String, ColumnView)>),
    /// The tag of a row that is not NULL is an index into `variants`.
    Union {
        tags: ScalarBuffer<i8>,
        variants: Vec<ColumnView>,
    },
}

impl ColumnView {
    /// Fails if the array is not laid out as [`crate::arrays`] says.
    pub fn new(array: &dyn Array, ty: &HiveType) -> Result<Self> {
        Self::take_apart(array, ty)
            .ok_or_else(|| Error::invalid(format!("an array of {} cannot hold values of {ty}", array.data_type())))
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// The rows of its children that one array or map holds.
    #[inline]
    pub fn children(offsets: &OffsetBuffer<i32>, row: usize) -> Range<usize> {
        offsets[row] as usize..offsets[row + 1] as usize
    }

    fn take_apart(array: &dyn Array, ty: &HiveType) -> Option<Self> {
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        let text = |padded_length| Some(Values::Text { values: array.as_string_view_opt()?.clone(), padded_length });
        let values = match ty {
            _ if array.data_type().is_null() => Values::Void,
            HiveType::Void => return None,
            HiveType::Boolean => Values::Boolean(array.as_boolean_opt()?.values().clone()),
            HiveType::TinyInt => Values::TinyInt(scalars::<Int8Type>(array)?),
            HiveType::SmallInt => Values::SmallInt(scalars::<Int16Type>(array)?),
            HiveType::Int => Values::Int(scalars::<Int32Type>(array)?),
            HiveType::BigInt => Values::BigInt(scalars::<Int64Type>(array)?),
            HiveType::Float => Values::Float(scalars::<Float32Type>(array)?),
            HiveType::Double => Values::Double(scalars::<Float64Type>(array)?),
            &HiveType::Decimal { scale, .. } => Values::Decimal { values: scalars::<Decimal128Type>(array)?, scale },
            HiveType::String | HiveType::Varchar(_) => text(0)?,
            HiveType::Char(length) => text(*length as usize)?,
            HiveType::Binary => Values::Binary(array.as_binary_view_opt()?.clone()),
            HiveType::Date => Values::Date(scalars::<Date32Type>(array)?),
            HiveType::Timestamp => Values::Timestamp(scalars::<Decimal128Type>(array)?),
            HiveType::TimestampLocalTz => Values::TimestampLocalTz(scalars::<Decimal128Type>(array)?),
            HiveType::IntervalYearMonth => Values::IntervalYearMonth(scalars::<Int32Type>(array)?),
            HiveType::IntervalDayTime => Values::IntervalDayTime(scalars::<Decimal128Type>(array)?),
            HiveType::Array(element) => {
                let list = array.as_list_opt::<i32>()?;
                let elements = Self::take_apart(list.values(), element)?.into();
                Values::Array { offsets: list.offsets().clone(), elements }
            }
            HiveType::Map(key, value) => {
                let map = array.as_map_opt()?;
                let (keys, values) = (Self::take_apart(map.keys(), key)?, Self::take_apart(map.values(), value)?);
                Values::Map { offsets: map.offsets().clone(), keys: keys.into(), values: values.into() }
            }
            HiveType::Struct(fields) => {
                let arrays = array.as_struct_opt().filter(|array| array.num_columns() == fields.len())?.columns();
                let views = fields.iter().zip(arrays);
                let views = views.map(|(field, array)| Some((field.name.clone(), Self::take_apart(array, &field.ty)?)));
                Values::Struct(views.collect::<Option<_>>()?)
            }
            HiveType::Union(types) => {
                let (tags, arrays) = array.as_struct_opt()?.columns().split_first()?;
                let tags = scalars::<Int8Type>(tags)?;
                let variants = types.iter().zip(arrays).map(|(ty, array)| Self::take_apart(array, ty));
                let variants: Vec<_> = variants.collect::<Option<_>>()?;
                if (0..tags.len()).any(|row| array.is_valid(row) && tags[row] as usize >= variants.len()) {
                    return None;
                }
                Values::Union { tags, variants }
            }
        };
        Some(Self { nulls, values })
    }
}

fn scalars<T: ArrowPrimitiveType>(array: &dyn Array) -> Option<ScalarBuffer<T::Native>> {
    Some(array.as_primitive_opt::<T>()?.values().clone())
}
