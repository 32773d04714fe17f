//! Random columns for the tests.

use std::sync::{Arc, LazyLock};

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::DataType::{self, *};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

pub static TYPES: LazyLock<Vec<DataType>> = LazyLock::new(|| {
    let nested = DataType::new_list(Utf8View, true);
    vec![Null, Boolean, Int8, Int32, Int64, Date32, Float32, Float64, Decimal128(38, 2), Utf8View, BinaryView, nested]
});

pub fn random(seed: u64) -> StdRng {
    StdRng::seed_from_u64(seed)
}

/// About `spread` distinct values, with NULLs and extremes in some columns. It is a slice of a longer one.
pub fn column(random: &mut StdRng, ty: &DataType, rows: usize, spread: i64) -> ArrayRef {
    let (has_extremes, null_share) = (random.random_bool(0.2), [0.0, 0.0, 0.2, 1.0][random.random_range(0..4)]);
    let draw = |_| match random.random_range(0..50) {
        0 if has_extremes => i64::MIN,
        1 if has_extremes => i64::MAX,
        _ => random.random_range(0..spread) - spread / 3,
    };
    let numbers: Vec<_> = (0..rows + 3).map(draw).collect();
    let nulls: NullBuffer = (0..rows + 3).map(|_| !random.random_bool(null_share)).collect();
    let values = || numbers.iter().zip(&nulls).map(|(&number, is_valid)| is_valid.then_some(number));
    let text = |number: i64| match number.rem_euclid(5) {
        0 => "\0".repeat(number.rem_euclid(17) as usize),
        1 => format!("a long prefix: {number}"),
        2 => format!("{}{number}", "x".repeat(number.rem_euclid(90) as usize)),
        _ => number.to_string(),
    };
    let array: ArrayRef = match ty {
        Null => Arc::new(NullArray::new(rows + 3)),
        Int8 => Arc::new(Int8Array::new(numbers.iter().map(|&it| it as i8).collect(), Some(nulls))),
        Int32 => Arc::new(Int32Array::new(numbers.iter().map(|&it| (it ^ it >> 32) as i32).collect(), Some(nulls))),
        Date32 => Arc::new(Date32Array::new(numbers.iter().map(|&it| (it % 99_999) as i32).collect(), Some(nulls))),
        Decimal128(..) => {
            let wide = |number: i64| i128::from(number) * if number % 2 == 0 { 1 } else { 1 << 58 };
            Arc::new(
                Decimal128Array::new(numbers.iter().copied().map(wide).collect(), Some(nulls))
                    .with_data_type(ty.clone()),
            )
        }
        Utf8View | BinaryView => cast(&StringViewArray::from_iter(values().map(|it| it.map(text))), ty).unwrap(),
        List(field) => {
            let elements = Arc::new(StringViewArray::from_iter_values(numbers.iter().copied().map(text)));
            Arc::new(ListArray::new(
                field.clone(),
                OffsetBuffer::from_repeated_length(1, rows + 3),
                elements,
                Some(nulls),
            ))
        }
        _ => cast(&Int64Array::new(numbers.into(), Some(nulls)), ty).unwrap(),
    };
    array.slice(3, rows)
}

pub fn cells(column: &ArrayRef) -> Vec<String> {
    let formatter = ArrayFormatter::try_new(column, &FormatOptions::new().with_null("NULL")).unwrap();
    (0..column.len()).map(|row| formatter.value(row).to_string()).collect()
}

pub fn rows_of(columns: &[ArrayRef]) -> Vec<Vec<String>> {
    let cells: Vec<_> = columns.iter().map(cells).collect();
    (0..columns[0].len()).map(|row| cells.iter().map(|column| column[row].clone()).collect()).collect()
}
