//! min and max. They are computed on integers and bytes, so floats and nested values become one of those.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewArray, new_null_array};
use arrow::datatypes::*;
use arrow::row::RowConverter;
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;
use datafusion_expr::AggregateUDF;
use datafusion_functions_aggregate::min_max::{max_udaf, min_udaf};

use super::Aggregation;
use super::aggregator::Accumulators;
use super::basic::value_type;
use super::fold::{Bounded, Combined, Fold, Rows};
use super::reduce::{Best, Reduce};
use crate::call::Call;
use crate::canonical::{ascending, canonical_array, is_canonical, row_bytes, with_one_nan};
use crate::error::bail;
use crate::kernel::{BIGINT, DOUBLE, Number};
use crate::{Result, Typed};

/// The name of the function that turns a float into an integer of the same order.
pub const ORDINAL: &str = "ordinal";

pub fn min(call: Call, rows: Aggregation) -> Result<Typed> {
    // As in Hive, a NULL within a value loses in both: it is the greatest for min, and the least for max.
    extreme(call, rows, min_udaf(), false)
}

pub fn max(call: Call, rows: Aggregation) -> Result<Typed> {
    extreme(call, rows, max_udaf(), true)
}

fn extreme(mut call: Call, rows: Aggregation, function: Arc<AggregateUDF>, nulls_are_least: bool) -> Result<Typed> {
    let ty = value_type(&mut call)?;
    if ty.has_map() {
        return Err(call.wrong_type(0, "of a type that has an order"));
    }
    let best = |value: Typed| {
        let ty = value.ty.clone();
        Aggregation { distinct: false, ..rows }.apply(function, vec![value], ty)
    };
    match ty {
        HiveType::Float | HiveType::Double => through_ordinals(call, ty, best),
        _ if ty.is_primitive() => call.take().map(|[value]| best(value)),
        _ => through_bytes(call, ty, nulls_are_least, best),
    }
}

/// -0.0 comes just before 0.0, so that the result is one of the values, and the same in whatever order they came.
pub(super) fn ordinal(value: f64) -> i64 {
    turn_negatives(with_one_nan(value).to_bits() as i64)
}

pub(super) fn from_ordinal(ordinal: i64) -> f64 {
    f64::from_bits(turn_negatives(ordinal) as u64)
}

/// The bits of negative floats ascend as their values descend.
fn turn_negatives(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

fn through_ordinals(call: Call, ty: HiveType, best: impl FnOnce(Typed) -> Typed) -> Result<Typed> {
    let encode = call.step(ORDINAL, call.arguments.clone());
    let decode = |ordinals| call.step("from ordinal", vec![best(ordinals)]);
    if ty == HiveType::Double {
        let ordinals = encode.vector(DOUBLE, BIGINT, |value| Some(ordinal(value)))?;
        return decode(ordinals).vector(BIGINT, DOUBLE, |best| Some(from_ordinal(best)));
    }
    let float = || Number::<Float32Type>::new(HiveType::Float);
    let ordinals = encode.vector(float(), BIGINT, |value| Some(ordinal(value.into())))?;
    decode(ordinals).vector(BIGINT, float(), |best| Some(from_ordinal(best) as f32))
}

/// The bytes are those of the canonical form, which decide, and then those of the value itself if it may differ.
fn through_bytes(call: Call, ty: HiveType, nulls_are_least: bool, best: impl FnOnce(Typed) -> Typed) -> Result<Typed> {
    let forms = if is_canonical(&ty) { 1 } else { 2 };
    let converter = Arc::new(RowConverter::new(vec![ascending(&ty, nulls_are_least); forms])?);
    let null = converter.convert_columns(&vec![new_null_array(&arrow_type(&ty), 1); forms])?;
    let (encode, decode) =
        if nulls_are_least { ("bytes for max", "from bytes for max") } else { ("bytes for min", "from bytes for min") };

    let encoder = converter.clone();
    let bytes = call.step(encode, call.arguments.clone()).unary(HiveType::Binary, move |values| {
        let columns = [canonical_array(values)?, values.clone()];
        Ok(row_bytes(&encoder.convert_columns(&columns[..forms])?, values.nulls()))
    })?;
    call.step(decode, vec![best(bytes)]).unary(ty, move |bytes| {
        let parser = converter.parser();
        let rows = bytes.as_binary_view().iter().map(|row| row.map_or(null.row(0), |row| parser.parse(row)));
        Ok(converter.convert_rows(rows)?.swap_remove(forms - 1))
    })
}

/// The first argument's value in the row whose second is the greatest, or the least. Both are put in one run of bytes.
pub fn by(mut call: Call, rows: Aggregation, is_max: bool) -> Result<Typed> {
    for index in 0..2 {
        if call.ty(index)? == HiveType::Void {
            call.convert(index, &HiveType::String)?;
        }
    }
    let (ty, key) = (call.ty(0)?, call.ty(1)?);
    let converter = Arc::new(RowConverter::new(vec![ascending(&key, is_max), ascending(&ty, is_max)])?);
    let null = converter.convert_columns(&[&key, &ty].map(|ty| new_null_array(&arrow_type(ty), 1)))?;
    let (name, encoder) = (call.name.clone(), converter.clone());
    let mut decode = call.step("", Vec::new());
    decode.name = format!("value of {name} by {key}").into();
    call.name = format!("bytes for {name}").into();
    let bytes = call.kernel(HiveType::Binary, move |operands, rows| {
        let (values, keys) = (operands[0].expanded(rows)?, operands[1].expanded(rows)?);
        Ok(row_bytes(&encoder.convert_columns(&[canonical_array(&keys)?, values])?, keys.nulls()))
    })?;
    let function = if is_max { max_udaf() } else { min_udaf() };
    decode.arguments = vec![Aggregation { distinct: false, ..rows }.apply(function, vec![bytes], HiveType::Binary)];
    decode.unary(ty, move |bytes| {
        let parser = converter.parser();
        let rows = bytes.as_binary_view().iter().map(|row| row.map_or(null.row(0), |row| parser.parse(row)));
        Ok(converter.convert_rows(rows)?.swap_remove(1))
    })
}

pub(super) fn accumulators<const IS_MAX: bool>(ty: &DataType) -> Result<Arc<dyn Accumulators>> {
    Ok(match ty {
        DataType::Boolean | DataType::Int8 => Reduce::<Int8Type, Best<IS_MAX>>::accumulators(ty),
        DataType::Int16 => Reduce::<Int16Type, Best<IS_MAX>>::accumulators(ty),
        DataType::Int32 => Reduce::<Int32Type, Best<IS_MAX>>::accumulators(ty),
        DataType::Int64 => Reduce::<Int64Type, Best<IS_MAX>>::accumulators(ty),
        DataType::Date32 => Reduce::<Date32Type, Best<IS_MAX>>::accumulators(ty),
        DataType::Decimal128(..) => Reduce::<Decimal128Type, Best<IS_MAX>>::accumulators(ty),
        DataType::Utf8View => Arc::new(Combined(BestBytes::<IS_MAX>(HiveType::String).into())),
        DataType::BinaryView => Arc::new(Combined(BestBytes::<IS_MAX>(HiveType::Binary).into())),
        other => bail!("the binder makes no min or max of type {other}"),
    })
}

struct BestBytes<const IS_MAX: bool>(HiveType);

impl<const IS_MAX: bool> BestBytes<IS_MAX> {
    /// Returns how many bytes the state grew by.
    #[inline]
    fn offer(best: &mut Option<Vec<u8>>, value: &[u8]) -> usize {
        if best.as_deref().is_some_and(|best| if IS_MAX { value <= best } else { value >= best }) {
            return 0;
        }
        let best = best.get_or_insert_default();
        let before = best.capacity();
        value.clone_into(best);
        best.capacity() - before
    }
}

impl<const IS_MAX: bool> Fold for BestBytes<IS_MAX> {
    type State = Option<Vec<u8>>;

    fn result(&self) -> HiveType {
        self.0.clone()
    }

    fn update(&self, arguments: &[ArrayRef], rows: impl Rows, states: &mut [Self::State]) -> Result<usize> {
        let values = match arguments[0].as_string_view_opt() {
            Some(strings) => strings.clone().to_binary_view(),
            None => arguments[0].as_binary_view().clone(),
        };
        Ok(rows.map(|(row, group)| Self::offer(&mut states[group], values.value(row))).sum())
    }

    /// A last byte tells an empty value from none.
    fn save(&self, best: &Self::State, out: &mut Vec<u8>) {
        if let Some(best) = best {
            out.extend_from_slice(best);
            out.push(0);
        }
    }

    fn merge(&self, best: &mut Self::State, saved: &[u8]) -> usize {
        saved.split_last().map_or(0, |(_, value)| Self::offer(best, value))
    }

    fn finish(&self, states: &[Self::State]) -> Result<ArrayRef> {
        let values: BinaryViewArray = states.iter().map(Option::as_deref).collect();
        Ok(if self.0 == HiveType::String { Arc::new(values.to_string_view()?) } else { Arc::new(values) })
    }
}

impl<const IS_MAX: bool> Bounded for BestBytes<IS_MAX> {
    fn absorb(best: &mut Self::State, other: &Self::State) {
        if let Some(other) = other {
            Self::offer(best, other);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::canonical::tests::{doubles, order_in_sql, seeded};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn ordinals_keep_the_order_and_the_value(a in doubles(), b in doubles()) {
            prop_assert_eq!(from_ordinal(ordinal(a)).to_bits(), with_one_nan(a).to_bits());
            let expected = if a == b { a.total_cmp(&b) } else { order_in_sql(a, b) };
            prop_assert_eq!(ordinal(a).cmp(&ordinal(b)), expected);
        }
    }
}
