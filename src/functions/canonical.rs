//! Arrow tells values apart by their bits. But 0.0 equals -0.0, all NaNs are equal and follow Infinity, and maps are
//! equal whatever the order of their entries. So whatever compares, hashes or sorts values is given their canonical
//! form, and the values themselves are left as they came.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, DynComparator, ListArray, MapArray, StructArray, make_comparator,
};
use arrow::buffer::NullBuffer;
use arrow::compute::SortOptions;
use arrow::datatypes::{ArrowNativeTypeOp, ArrowPrimitiveType, DataType, Float32Type, Float64Type};
use arrow::row::{RowConverter, Rows, SortField};
use combdb_kernels::vectorised;
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;

use crate::call::Call;
use crate::kernel::arguments_of;
use crate::recipe::{Entry, Origin};
use crate::scalar::collection::pick;
use crate::{Environment, Result, Typed};

/// The name of the function that [`canonical`] calls.
pub const CANONICAL: &str = "canonical";

/// Whether equal values of this type are always identical.
pub fn is_canonical(ty: &HiveType) -> bool {
    !ty.contains(&|part| matches!(part, HiveType::Float | HiveType::Double | HiveType::Map(..)))
}

/// The one value that stands for all those equal to `value`.
pub fn canonical(value: Typed, environment: &Environment) -> Result<Typed> {
    if is_canonical(&value.ty) || arguments_of(&value.expr, &[CANONICAL]).is_some() {
        return Ok(value);
    }
    let ty = value.ty.clone();
    Call::new(Origin::new(Entry::Canonical, [&value]), CANONICAL, vec![value], environment).unary(ty, canonical_array)
}

/// What to sort by in place of `value`. It is NULL where the value is.
///
/// A nested value becomes bytes, since DataFusion's sorts, top-k filters and window frames each have their own idea
/// of where a NULL within it belongs. As in Hive, a map's entries count in the order in which they stand.
pub fn sort_form(value: Typed, nulls_are_least: bool, environment: &Environment) -> Result<Typed> {
    if value.ty.is_primitive() {
        return canonical(value, environment);
    }
    let converter = RowConverter::new(vec![ascending(&value.ty, nulls_are_least)])?;
    let origin = Origin::new(Entry::SortForm { nulls_are_least }, [&value]);
    let name = if nulls_are_least { "sort form" } else { "sort form with nulls last" };
    Call::new(origin, name, vec![value], environment).unary(HiveType::Binary, move |values| {
        let rows = converter.convert_columns(&[rewrite(values, Entries::AsTheyStand)?])?;
        Ok(row_bytes(&rows, values.nulls()))
    })
}

pub(crate) fn ascending(ty: &HiveType, nulls_first: bool) -> SortField {
    SortField::new_with_options(arrow_type(ty), SortOptions { descending: false, nulls_first })
}

pub(crate) fn row_bytes(rows: &Rows, nulls: Option<&NullBuffer>) -> ArrayRef {
    let bytes = |row| nulls.is_none_or(|nulls| nulls.is_valid(row)).then(|| rows.row(row).data());
    Arc::new((0..rows.num_rows()).map(bytes).collect::<BinaryViewArray>())
}

/// Compares a value of `left` with one of `right`. NULL is the least, at any depth.
pub(crate) fn comparator(left: &ArrayRef, right: &ArrayRef) -> Result<DynComparator> {
    Ok(make_comparator(&canonical_array(left)?, &canonical_array(right)?, SortOptions::default())?)
}

pub(crate) fn canonical_array(array: &ArrayRef) -> Result<ArrayRef> {
    rewrite(array, Entries::Sorted)
}

/// For code that must keep the sign of a zero, and still count all NaNs as the greatest number.
#[inline]
pub(crate) fn with_one_nan(value: f64) -> f64 {
    if value.is_nan() { f64::NAN } else { value }
}

#[derive(Clone, Copy, PartialEq)]
enum Entries {
    Sorted,
    AsTheyStand,
}

fn rewrite(array: &ArrayRef, entries: Entries) -> Result<ArrayRef> {
    let nulls = || array.nulls().cloned();
    Ok(match array.data_type() {
        DataType::Float32 => floats::<Float32Type>(array, f32::NAN, f32::is_nan),
        DataType::Float64 => floats::<Float64Type>(array, f64::NAN, f64::is_nan),
        DataType::List(field) => {
            let list = array.as_list::<i32>();
            let elements = rewrite(list.values(), entries)?;
            Arc::new(ListArray::try_new(field.clone(), list.offsets().clone(), elements, nulls())?)
        }
        DataType::Struct(fields) => {
            let columns = array.as_struct().columns().iter().map(|column| rewrite(column, entries));
            let columns = columns.collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls(), array.len())?)
        }
        DataType::Map(field, is_sorted) => {
            let map = array.as_map();
            let mut pairs = rewrite(&(Arc::new(map.entries().clone()) as ArrayRef), entries)?;
            if entries == Entries::Sorted {
                pairs = pick(&pairs, order_of_keys(map)?)?;
            }
            let pairs = pairs.as_struct().clone();
            Arc::new(MapArray::try_new(field.clone(), map.offsets().clone(), pairs, nulls(), *is_sorted)?)
        }
        _ => array.clone(),
    })
}

/// Nearly all arrays have neither a -0.0 nor a NaN, and cost one vectorised pass and no copy.
fn floats<T: ArrowPrimitiveType>(array: &ArrayRef, nan: T::Native, is_nan: impl Fn(T::Native) -> bool) -> ArrayRef {
    let (values, zero) = (array.as_primitive::<T>(), T::Native::ZERO);
    // `is_eq` compares bits.
    let is_odd = |value: T::Native| is_nan(value) | value.is_eq(zero.neg_wrapping());
    let has_odd = vectorised(
        #[inline(always)]
        || values.values().iter().fold(false, |found, &value| found | is_odd(value)),
    );
    if !has_odd {
        return array.clone();
    }
    // Adding zero changes only -0.0.
    Arc::new(values.unary::<_, T>(|value| if is_nan(value) { nan } else { value.add_wrapping(zero) }))
}

/// The positions of the entries, with those of each map sorted by key.
fn order_of_keys(map: &MapArray) -> Result<Vec<u32>> {
    let by_key = comparator(map.keys(), map.keys())?;
    let mut order: Vec<u32> = (0..map.keys().len() as u32).collect();
    for ends in map.offsets().windows(2) {
        order[ends[0] as usize..ends[1] as usize].sort_by(|&a, &b| by_key(a as usize, b as usize));
    }
    Ok(order)
}

#[cfg(test)]
pub(crate) mod tests {
    use std::cmp::Ordering;

    use arrow::array::{Float32Array, Float64Array};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    pub fn seeded() -> ProptestConfig {
        ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
    }

    /// Often a zero, an infinity, or a NaN of any sign and payload.
    pub fn doubles() -> impl Strategy<Value = f64> {
        prop_oneof![
            prop::sample::select(vec![0.0, -0.0, 1.0, -1.0, f64::INFINITY, f64::NEG_INFINITY]),
            any::<u64>().prop_map(|bits| f64::from_bits(bits | f64::NAN.to_bits())),
            any::<u64>().prop_map(f64::from_bits),
        ]
    }

    pub fn order_in_sql(a: f64, b: f64) -> Ordering {
        a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn floats_compare_as_in_sql_at_any_depth(a in doubles(), b in doubles()) {
            let wide: ArrayRef = Arc::new(Float64Array::from(vec![a, b]));
            let narrow: ArrayRef = Arc::new(Float32Array::from(vec![a as f32, b as f32]));
            let lists: ArrayRef =
                Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>([Some([Some(a)]), Some([Some(b)])]));
            let structs: ArrayRef = Arc::new(StructArray::try_from(vec![("x", lists.clone())]).unwrap());
            for values in [wide, lists, structs] {
                prop_assert_eq!(comparator(&values, &values).unwrap()(0, 1), order_in_sql(a, b));
            }
            let expected = order_in_sql((a as f32).into(), (b as f32).into());
            prop_assert_eq!(comparator(&narrow, &narrow).unwrap()(0, 1), expected);
        }

        #[test]
        fn sort_forms_are_in_the_order_of_their_values(
            pair in prop::array::uniform2(prop::collection::vec(prop::option::of(doubles()), 0..3)),
            nulls_are_least: bool,
        ) {
            let form = |elements: &Vec<Option<f64>>| {
                let list = ListArray::from_iter_primitive::<Float64Type, _, _>([Some(elements.clone())]);
                let value = Typed::literal(datafusion_common::ScalarValue::List(list.into()), HiveType::array(HiveType::Double));
                sort_form(value, nulls_are_least, &Environment::default()).unwrap().constant().cloned().unwrap()
            };
            let order = |(a, b): (&Option<f64>, &Option<f64>)| match (a, b) {
                (Some(a), Some(b)) => order_in_sql(*a, *b),
                _ if nulls_are_least => a.is_some().cmp(&b.is_some()),
                _ => a.is_none().cmp(&b.is_none()),
            };
            let [a, b] = &pair;
            let expected = a.iter().zip(b).map(order).find(|order| order.is_ne()).unwrap_or(a.len().cmp(&b.len()));
            prop_assert_eq!(form(a).partial_cmp(&form(b)), Some(expected));
        }
    }
}
