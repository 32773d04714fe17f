//! Converts between our arrays and those of other Arrow programs, which have real timestamps and many kinds of string.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, ListArray, MapArray, StructArray, new_empty_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{
    DataType, Decimal128Type, Field, Fields, Int64Type, IntervalUnit, IntervalYearMonthType, TimeUnit,
};
use chrono_tz::Tz;

use crate::arrays::{NANOS, arrow_type, element_field, struct_fields};
use crate::nested::{map_array, parts};
use crate::{Column, Error, HiveType, Result};

/// The Hive type that holds every value of an Arrow type.
pub fn hive_type(ty: &DataType) -> Result<HiveType> {
    use DataType::*;
    Ok(match ty {
        Null => HiveType::Void,
        Boolean => HiveType::Boolean,
        Int8 => HiveType::TinyInt,
        Int16 | UInt8 => HiveType::SmallInt,
        Int32 | UInt16 => HiveType::Int,
        Int64 | UInt32 => HiveType::BigInt,
        UInt64 => HiveType::decimal(20, 0),
        Float16 | Float32 => HiveType::Float,
        Float64 => HiveType::Double,
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale)
            if *precision <= HiveType::MAX_PRECISION && (0..=*precision as i8).contains(scale) =>
        {
            HiveType::decimal(*precision, *scale as u8)
        }
        Utf8 | LargeUtf8 | Utf8View | Time32(_) | Time64(_) => HiveType::String,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => HiveType::Binary,
        Date32 | Date64 => HiveType::Date,
        Timestamp(_, None) => HiveType::Timestamp,
        Timestamp(_, Some(_)) => HiveType::TimestampLocalTz,
        Duration(_) => HiveType::IntervalDayTime,
        Dictionary(_, values) => hive_type(values)?,
        RunEndEncoded(_, values) => hive_type(values.data_type())?,
        List(element) | LargeList(element) | FixedSizeList(element, _) | ListView(element) | LargeListView(element) => {
            HiveType::array(hive_type(element.data_type())?)
        }
        Map(entries, _)
            if let HiveType::Struct(fields) = hive_type(entries.data_type())?
                && let [key, value] = &fields[..]
                && key.ty.is_primitive() =>
        {
            HiveType::map(key.ty.clone(), value.ty.clone())
        }
        Struct(fields) => {
            let field = |field: &Arc<Field>| Ok(Column::new(field.name(), hive_type(field.data_type())?));
            HiveType::Struct(fields.iter().map(field).collect::<Result<_>>()?)
        }
        other => return Err(Error::invalid(format!("no Hive type holds Arrow's {other}"))),
    })
}

/// `ty` is the [`hive_type`] of the array's type.
pub fn import(array: &ArrayRef, ty: &HiveType) -> Result<ArrayRef> {
    use DataType::*;
    let strictly = |to: &DataType| cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() });
    let nulls = array.nulls().cloned();
    Ok(match (array.data_type(), ty) {
        (Dictionary(..), _) => {
            let dictionary = array.as_any_dictionary();
            // A slice keeps all the values, so only those that it uses are converted.
            import(&arrow::compute::take(dictionary.values(), dictionary.keys(), None)?, ty)?
        }
        (RunEndEncoded(_, values), _) => import(&strictly(values.data_type())?, ty)?,
        (Timestamp(unit, _) | Duration(unit), _) => {
            let factor = i128::from(nanos_in(*unit));
            let nanos =
                strictly(&Int64)?.as_primitive::<Int64Type>().unary::<_, Decimal128Type>(|it| i128::from(it) * factor);
            Arc::new(nanos.with_data_type(NANOS))
        }
        (FixedSizeBinary(_), _) => import(&strictly(&Binary)?, ty)?,
        (LargeList(element) | FixedSizeList(element, _) | ListView(element) | LargeListView(element), _) => {
            import(&strictly(&List(element.clone()))?, ty)?
        }
        (List(_), HiveType::Array(element)) => {
            let list = array.as_list::<i32>();
            let (offsets, values) = own_children(list.offsets(), list.values());
            Arc::new(ListArray::try_new(element_field(element), offsets, import(&values, element)?, nulls)?)
        }
        (Map(..), HiveType::Map(key, value)) => {
            let map = array.as_map();
            let ((offsets, keys), (_, values)) =
                (own_children(map.offsets(), map.keys()), own_children(map.offsets(), map.values()));
            map_array(key, value, offsets, [import(&keys, key)?, import(&values, value)?], nulls)?
        }
        (Struct(_), HiveType::Struct(fields)) => {
            let columns =
                array.as_struct().columns().iter().zip(fields).map(|(values, field)| import(values, &field.ty));
            let columns = columns.collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(struct_fields(fields), columns, nulls, array.len())?)
        }
        _ => strictly(&arrow_type(ty))?,
    })
}

/// A slice of lists shares the children of all the others. These are its own, with offsets from 0.
fn own_children(offsets: &OffsetBuffer<i32>, children: &ArrayRef) -> (OffsetBuffer<i32>, ArrayRef) {
    let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    (OffsetBuffer::from_lengths(offsets.lengths()), children.slice(start, end - start))
}

fn nanos_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}

/// How text and binary values are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strings {
    /// Every program reads these.
    Plain,
    Large,
    /// As we hold them, so they need no copy.
    Views,
}

/// Gives one column's values to another program.
#[derive(Clone, Debug)]
pub struct Export {
    ty: HiveType,
    strings: Strings,
    unit: TimeUnit,
    zone: Tz,
}

impl Export {
    /// Times are counted in microseconds, which span all of Hive's years, unless a value in the `sample` is finer.
    pub fn new<'a>(ty: &HiveType, strings: Strings, zone: Tz, sample: impl IntoIterator<Item = &'a ArrayRef>) -> Self {
        let is_fine = sample.into_iter().any(|array| has_nanoseconds(array, ty));
        Self { ty: ty.clone(), strings, unit: if is_fine { TimeUnit::Nanosecond } else { TimeUnit::Microsecond }, zone }
    }

    pub fn data_type(&self) -> Result<DataType> {
        Ok(self.array(&new_empty_array(&arrow_type(&self.ty)))?.data_type().clone())
    }

    /// Fails on a time that the unit would change.
    pub fn array(&self, array: &ArrayRef) -> Result<ArrayRef> {
        self.convert(array, &self.ty)
    }

    fn convert(&self, array: &ArrayRef, ty: &HiveType) -> Result<ArrayRef> {
        let nulls = array.nulls().cloned();
        let field =
            |name: &str, values: &ArrayRef, is_nullable| Field::new(name, values.data_type().clone(), is_nullable);
        Ok(match (ty, self.strings) {
            (_, Strings::Plain) if ty.is_text() => cast(array, &DataType::Utf8)?,
            (_, Strings::Large) if ty.is_text() => cast(array, &DataType::LargeUtf8)?,
            (HiveType::Binary, Strings::Plain) => cast(array, &DataType::Binary)?,
            (HiveType::Binary, Strings::Large) => cast(array, &DataType::LargeBinary)?,
            (HiveType::Timestamp, _) => self.times(array, &DataType::Timestamp(self.unit, None))?,
            (HiveType::TimestampLocalTz, _) => {
                self.times(array, &DataType::Timestamp(self.unit, Some(self.zone.name().into())))?
            }
            (HiveType::IntervalDayTime, _) => self.times(array, &DataType::Duration(self.unit))?,
            (HiveType::IntervalYearMonth, _) => {
                let months =
                    array.as_primitive::<arrow::datatypes::Int32Type>().reinterpret_cast::<IntervalYearMonthType>();
                cast(&months, &DataType::Interval(IntervalUnit::MonthDayNano))?
            }
            (HiveType::Array(element), _) => {
                let (offsets, values) = own_children(array.as_list::<i32>().offsets(), array.as_list::<i32>().values());
                let values = self.convert(&values, element)?;
                Arc::new(ListArray::try_new(field("item", &values, true).into(), offsets, values, nulls)?)
            }
            (HiveType::Map(key, value), _) => {
                let map = array.as_map();
                let ((offsets, keys), (_, values)) =
                    (own_children(map.offsets(), map.keys()), own_children(map.offsets(), map.values()));
                let (keys, values) = (self.convert(&keys, key)?, self.convert(&values, value)?);
                let fields = Fields::from(vec![field("key", &keys, false), field("value", &values, true)]);
                let entries = StructArray::try_new(fields.clone(), vec![keys, values], None)?;
                Arc::new(MapArray::try_new(
                    Field::new_struct("entries", fields, false).into(),
                    offsets,
                    entries,
                    nulls,
                    false,
                )?)
            }
            (HiveType::Struct(_) | HiveType::Union(_), _) => {
                let own = array.as_struct();
                let columns = own.columns().iter().zip(parts(ty)).map(|(values, ty)| self.convert(values, ty));
                let columns = columns.collect::<Result<Vec<_>>>()?;
                let fields =
                    own.column_names().into_iter().zip(&columns).map(|(name, values)| field(name, values, true));
                Arc::new(StructArray::try_new_with_length(fields.collect(), columns.clone(), nulls, array.len())?)
            }
            _ => array.clone(),
        })
    }

    fn times(&self, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
        let count = |nanos: i128| match (self.unit, i64::try_from(nanos)) {
            (TimeUnit::Nanosecond, Ok(nanos)) => Ok(nanos),
            (TimeUnit::Nanosecond, Err(_)) => Err(Error::invalid(
                "it has nanoseconds, and also a time outside the years 1678 to 2261; cast it to STRING",
            )),
            (_, Ok(nanos)) if nanos % 1000 == 0 => Ok(nanos / 1000),
            (_, Err(_)) if nanos % 1000 == 0 => Ok((nanos / 1000) as i64),
            _ => Err(Error::invalid(
                "it has nanoseconds after rows without any, and a stream cannot change its type; read the result \
                 whole, or cast the column to STRING",
            )),
        };
        let counts: Int64Array = array.as_primitive::<Decimal128Type>().try_unary(count)?;
        Ok(arrow::array::make_array(counts.into_data().into_builder().data_type(to.clone()).build()?))
    }
}

fn has_nanoseconds(array: &ArrayRef, ty: &HiveType) -> bool {
    match ty {
        HiveType::Timestamp | HiveType::TimestampLocalTz | HiveType::IntervalDayTime => {
            let is_fine =
                |nanos: i128| i64::try_from(nanos).map_or_else(|_| nanos % 1000 != 0, |nanos| nanos % 1000 != 0);
            array.as_primitive::<Decimal128Type>().iter().flatten().any(is_fine)
        }
        HiveType::Array(element) => has_nanoseconds(array.as_list::<i32>().values(), element),
        HiveType::Map(key, value) => {
            has_nanoseconds(array.as_map().keys(), key) || has_nanoseconds(array.as_map().values(), value)
        }
        HiveType::Struct(_) | HiveType::Union(_) => {
            array.as_struct().columns().iter().zip(parts(ty)).any(|(values, ty)| has_nanoseconds(values, ty))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{Decimal128Array, StringViewArray};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn a_slice_comes_back_unchanged(
            maps in prop::collection::vec(prop::collection::vec(("[a-z]{0,14}", prop::option::of(-1i64 << 50..1 << 50)), 0..3), 1..6),
            factor in prop::sample::select(vec![1, 1000, 100_000]),
            strings in prop::sample::select(vec![Strings::Plain, Strings::Large, Strings::Views]),
        ) {
            let (key, value) = (HiveType::String, HiveType::Timestamp);
            let keys = StringViewArray::from_iter_values(maps.iter().flatten().map(|(key, _)| key));
            let times: Decimal128Array = maps.iter().flatten().map(|(_, time)| time.map(|it| i128::from(it) * factor / 100 * 100)).collect();
            let times = if factor > 1 { times.unary(|nanos| nanos / 1000 * 1000) } else { times };
            let entries: [ArrayRef; 2] = [Arc::new(keys), Arc::new(times.with_data_type(NANOS))];
            let whole = map_array(&key, &value, OffsetBuffer::from_lengths(maps.iter().map(Vec::len)), entries, None).unwrap();
            let (ty, slice) = (HiveType::map(key, value), whole.slice(1, maps.len() - 1));
            let export = Export::new(&ty, strings, Tz::UTC, [&slice]);
            let exported = export.array(&slice).unwrap();
            assert_eq!(*exported.data_type(), export.data_type().unwrap());
            assert_eq!(hive_type(exported.data_type()).unwrap(), ty);
            assert_eq!(&import(&exported, &ty).unwrap(), &slice);
        }
    }
}
