//! How a column travels. It starts with a byte for each row, which is 0 for NULL. Then come:
//!
//! | Type | What follows |
//! |---|---|
//! | A primitive | The values that are not NULL. Text and bytes each follow their length, and a time is seconds and nanoseconds |
//! | ARRAY, MAP | Each row's length, and then a column of the elements, or one of the keys and one of the values |
//! | STRUCT | A column for each field |
//! | UNIONTYPE | Each row's tag, and then a column for each variant |

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewBuilder, BooleanArray, Int8Array, ListArray, NullArray, PrimitiveArray,
    StringViewBuilder, StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};
use combdb_types::arrays::{arrow_type, element_field, struct_fields, union_fields};
use combdb_types::value::enforce_length;
use combdb_types::{HiveType, nested};

use crate::Result;
use crate::message::{Reader, Writer, damaged};

const NANOS_PER_SECOND: i128 = 1_000_000_000;

impl Writer {
    pub fn column(&mut self, array: &dyn Array, ty: &HiveType) {
        match array.logical_nulls() {
            Some(nulls) => self.0.extend(nulls.iter().map(u8::from)),
            None => self.0.resize(self.0.len() + array.len(), 1),
        }
        match ty {
            HiveType::Void => {}
            HiveType::Boolean => self.0.extend(array.as_boolean().iter().flatten().map(u8::from)),
            HiveType::TinyInt => self.numbers::<Int8Type, _>(array, i8::to_le_bytes),
            HiveType::SmallInt => self.numbers::<Int16Type, _>(array, i16::to_le_bytes),
            HiveType::Int | HiveType::IntervalYearMonth => self.numbers::<Int32Type, _>(array, i32::to_le_bytes),
            HiveType::Date => self.numbers::<Date32Type, _>(array, i32::to_le_bytes),
            HiveType::BigInt => self.numbers::<Int64Type, _>(array, i64::to_le_bytes),
            HiveType::Float => self.numbers::<Float32Type, _>(array, f32::to_le_bytes),
            HiveType::Double => self.numbers::<Float64Type, _>(array, f64::to_le_bytes),
            HiveType::Decimal { .. } => self.numbers::<Decimal128Type, _>(array, i128::to_le_bytes),
            HiveType::Timestamp | HiveType::TimestampLocalTz | HiveType::IntervalDayTime => {
                self.numbers::<Decimal128Type, _>(array, time_to_bytes)
            }
            HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) => {
                array.as_string_view().iter().flatten().for_each(|text| self.bytes(text))
            }
            HiveType::Binary => array.as_binary_view().iter().flatten().for_each(|bytes| self.bytes(bytes)),
            HiveType::Array(_) => {
                let lists = array.as_list::<i32>();
                self.collections(lists.offsets(), std::slice::from_ref(lists.values()), ty)
            }
            HiveType::Map(..) => self.collections(array.as_map().offsets(), array.as_map().entries().columns(), ty),
            HiveType::Struct(fields) => {
                array.as_struct().columns().iter().zip(fields).for_each(|(part, field)| self.column(part, &field.ty))
            }
            HiveType::Union(variants) => {
                let parts = array.as_struct().columns();
                let tag = |tag: Option<i8>| (tag.unwrap_or(0) as usize).min(variants.len() - 1) as u8;
                self.0.extend(parts[0].as_primitive::<Int8Type>().iter().map(tag));
                parts[1..].iter().zip(variants).for_each(|(part, variant)| self.column(part, variant))
            }
        }
    }

    fn numbers<T: ArrowPrimitiveType, const N: usize>(
        &mut self,
        array: &dyn Array,
        bytes: impl Fn(T::Native) -> [u8; N],
    ) {
        array.as_primitive::<T>().iter().flatten().for_each(|value| self.0.extend_from_slice(&bytes(value)));
    }

    fn collections(&mut self, offsets: &OffsetBuffer<i32>, parts: &[ArrayRef], ty: &HiveType) {
        offsets.lengths().for_each(|length| self.count(length));
        let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        parts.iter().zip(nested::parts(ty)).for_each(|(part, ty)| self.column(&part.slice(start, end - start), ty));
    }
}

fn time_to_bytes(nanos: i128) -> [u8; 16] {
    let seconds = nanos.div_euclid(NANOS_PER_SECOND) as u64;
    (nanos.rem_euclid(NANOS_PER_SECOND) << 64 | i128::from(seconds)).to_le_bytes()
}

fn time_from_bytes(bytes: [u8; 16]) -> i128 {
    let both = i128::from_le_bytes(bytes);
    i128::from(both as i64) * NANOS_PER_SECOND + (both >> 64)
}

impl Reader<'_> {
    pub fn column(&mut self, ty: &HiveType, rows: usize) -> Result<ArrayRef> {
        let present = self.take(rows)?;
        Ok(match ty {
            HiveType::Void => Arc::new(NullArray::new(rows)),
            HiveType::Boolean => {
                let values = present.iter().map(|present| (*present != 0).then(|| self.flag()).transpose());
                Arc::new(values.collect::<Result<BooleanArray>>()?)
            }
            HiveType::TinyInt => self.numbers::<Int8Type, _>(ty, present, i8::from_le_bytes)?,
            HiveType::SmallInt => self.numbers::<Int16Type, _>(ty, present, i16::from_le_bytes)?,
            HiveType::Int | HiveType::IntervalYearMonth => {
                self.numbers::<Int32Type, _>(ty, present, i32::from_le_bytes)?
            }
            HiveType::Date => self.numbers::<Date32Type, _>(ty, present, i32::from_le_bytes)?,
            HiveType::BigInt => self.numbers::<Int64Type, _>(ty, present, i64::from_le_bytes)?,
            HiveType::Float => self.numbers::<Float32Type, _>(ty, present, f32::from_le_bytes)?,
            HiveType::Double => self.numbers::<Float64Type, _>(ty, present, f64::from_le_bytes)?,
            HiveType::Decimal { .. } => self.numbers::<Decimal128Type, _>(ty, present, i128::from_le_bytes)?,
            HiveType::Timestamp | HiveType::TimestampLocalTz | HiveType::IntervalDayTime => {
                self.numbers::<Decimal128Type, _>(ty, present, time_from_bytes)?
            }
            HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) => self.texts(ty, present)?,
            HiveType::Binary => {
                let mut values = BinaryViewBuilder::with_capacity(rows);
                for present in present {
                    values.append_option((*present != 0).then(|| self.bytes()).transpose()?);
                }
                Arc::new(values.finish())
            }
            HiveType::Array(element) => {
                let (offsets, total) = self.offsets(rows)?;
                let elements = self.column(element, total)?;
                Arc::new(ListArray::try_new(element_field(element), offsets, elements, nulls(present))?)
            }
            HiveType::Map(key, value) => {
                let (offsets, total) = self.offsets(rows)?;
                let entries = [self.column(key, total)?, self.column(value, total)?];
                nested::map_array(key, value, offsets, entries, nulls(present))?
            }
            HiveType::Struct(fields) => {
                let parts = fields.iter().map(|field| self.column(&field.ty, rows)).collect::<Result<_>>()?;
                Arc::new(StructArray::try_new(struct_fields(fields), parts, nulls(present))?)
            }
            HiveType::Union(variants) => {
                let tags = Int8Array::new(self.take(rows)?.iter().map(|tag| *tag as i8).collect(), nulls(present));
                let mut parts: Vec<ArrayRef> = vec![Arc::new(tags)];
                for variant in variants {
                    parts.push(self.column(variant, rows)?);
                }
                Arc::new(StructArray::try_new(union_fields(variants), parts, nulls(present))?)
            }
        })
    }

    fn numbers<T: ArrowPrimitiveType, const N: usize>(
        &mut self,
        ty: &HiveType,
        present: &[u8],
        value: impl Fn([u8; N]) -> T::Native,
    ) -> Result<ArrayRef> {
        let mut values = Vec::with_capacity(present.len());
        for present in present {
            values.push(if *present == 0 { Default::default() } else { value(self.array()?) });
        }
        Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls(present)).with_data_type(arrow_type(ty))))
    }

    fn texts(&mut self, ty: &HiveType, present: &[u8]) -> Result<ArrayRef> {
        let mut values = StringViewBuilder::with_capacity(present.len());
        for present in present {
            if *present == 0 {
                values.append_null();
            } else {
                values.try_append_value(enforce_length(&String::from_utf8_lossy(self.bytes()?), ty))?;
            }
        }
        Ok(Arc::new(values.finish()))
    }

    /// Also the number of elements.
    fn offsets(&mut self, rows: usize) -> Result<(OffsetBuffer<i32>, usize)> {
        let lengths = (0..rows).map(|_| self.count()).collect::<Result<Vec<_>>>()?;
        let total: usize = lengths.iter().sum();
        i32::try_from(total).map_err(|_| damaged())?;
        Ok((OffsetBuffer::from_lengths(lengths), total))
    }
}

fn nulls(present: &[u8]) -> Option<NullBuffer> {
    present.contains(&0).then(|| present.iter().map(|present| *present != 0).collect())
}

#[cfg(test)]
mod tests {
    use combdb_types::Column;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn types() -> impl Strategy<Value = HiveType> {
        use HiveType::*;
        let sized = [HiveType::decimal(38, 7), Varchar(3), Char(4)];
        let numbers = [TinyInt, SmallInt, Int, BigInt, Float, Double];
        let others =
            [Void, Boolean, String, Binary, Date, Timestamp, TimestampLocalTz, IntervalYearMonth, IntervalDayTime];
        prop::sample::select([&sized[..], &numbers, &others].concat()).prop_recursive(3, 8, 2, |part| {
            prop_oneof![
                part.clone().prop_map(HiveType::array),
                part.clone().prop_map(|value| HiveType::map(String, value)),
                (part.clone(), part.clone())
                    .prop_map(|(a, b)| Struct(vec![Column::new("a<", a), Column::new("b c", b)])),
                part.prop_map(|variant| Union(vec![variant])),
            ]
        })
    }

    /// Mostly small numbers, so that many of them can be read as a column.
    fn answers() -> impl Strategy<Value = Vec<u8>> {
        prop::collection::vec(prop_oneof![200 => Just(0), 40 => Just(1), 1 => any::<u8>()], 0..2000)
    }

    proptest! {
        #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_type_comes_back(ty in types()) {
            let mut out = Writer::default();
            out.ty(&ty);
            prop_assert_eq!(Reader(&out.0).ty().unwrap(), ty);
        }

        #[test]
        fn any_answer_is_refused_or_gives_a_column_whose_slices_come_back(ty in types(), bytes in answers(), skipped in 0..4usize) {
            let Ok(column) = Reader(&bytes).column(&ty, 5) else { return Ok(()) };
            prop_assert_eq!(column.data_type(), &arrow_type(&ty));
            let (slice, mut out) = (column.slice(skipped, 5 - skipped), Writer::default());
            out.column(&slice, &ty);
            let mut reader = Reader(&out.0);
            let again = reader.column(&ty, slice.len()).unwrap();
            prop_assert!(reader.0.is_empty());
            if !ty.contains(&|part| matches!(part, HiveType::Union(_))) {
                prop_assert_eq!(&again, &slice);
            }
        }

        #[test]
        fn a_time_comes_back(nanos in -(1i128 << 80)..1 << 80) {
            prop_assert_eq!(time_from_bytes(time_to_bytes(nanos)), nanos);
        }
    }
}
