//! Tight loops over numbers, for operators and casts.
//!
//! They also run on whatever lies under a NULL, so an operation must not panic on any value.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanBufferBuilder, PrimitiveArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::ArrowPrimitiveType;
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;

use super::{Input, Number, any_null};
use crate::call::Call;
use crate::{Result, Typed};

/// Runs `$body` with `$name` as the Arrow type of an integer type.
macro_rules! with_integer {
    ($ty:expr, $name:ident => $body:expr, $otherwise:expr) => {
        match $ty {
            combdb_types::HiveType::TinyInt => {
                type $name = arrow::datatypes::Int8Type;
                $body
            }
            combdb_types::HiveType::SmallInt => {
                type $name = arrow::datatypes::Int16Type;
                $body
            }
            combdb_types::HiveType::Int => {
                type $name = arrow::datatypes::Int32Type;
                $body
            }
            combdb_types::HiveType::BigInt => {
                type $name = arrow::datatypes::Int64Type;
                $body
            }
            _ => $otherwise,
        }
    };
}

/// As [`with_integer`], for FLOAT and DOUBLE too.
macro_rules! with_number {
    ($ty:expr, $name:ident => $body:expr, $otherwise:expr) => {
        match $ty {
            combdb_types::HiveType::Float => {
                type $name = arrow::datatypes::Float32Type;
                $body
            }
            combdb_types::HiveType::Double => {
                type $name = arrow::datatypes::Float64Type;
                $body
            }
            other => $crate::kernel::vector::with_integer!(other, $name => $body, $otherwise),
        }
    };
}
pub(crate) use {with_integer, with_number};

/// The branch on `None` compiles away where an operation cannot fail, and the loop is then vectorised.
#[inline]
pub fn collect<O: ArrowPrimitiveType>(
    results: impl Iterator<Item = Option<O::Native>>,
    mut nulls: Option<NullBuffer>,
    ty: &HiveType,
) -> ArrayRef {
    let mut failures = vec![];
    let mut fail = |row| {
        failures.push(row);
        O::Native::default()
    };
    let values: Vec<_> = results.enumerate().map(|(row, result)| result.unwrap_or_else(|| fail(row))).collect();
    if !failures.is_empty() {
        nulls = NullBuffer::union(nulls.as_ref(), Some(&nulls_at(&failures, values.len())));
    }
    Arc::new(PrimitiveArray::<O>::new(values.into(), nulls).with_data_type(arrow_type(ty)))
}

fn nulls_at(rows: &[usize], length: usize) -> NullBuffer {
    let mut valid = BooleanBufferBuilder::new(length);
    valid.append_n(length, true);
    rows.iter().for_each(|&row| valid.set_bit(row, false));
    valid.finish().into()
}

pub fn apply<I: ArrowPrimitiveType, O: ArrowPrimitiveType>(
    array: &ArrayRef,
    ty: &HiveType,
    mut operation: impl FnMut(I::Native) -> Option<O::Native>,
) -> ArrayRef {
    let values = array.as_primitive::<I>().values();
    collect::<O>(values.iter().map(|&value| operation(value)), array.nulls().cloned(), ty)
}

impl Call<'_> {
    pub fn vector<I: ArrowPrimitiveType, O: ArrowPrimitiveType>(
        mut self,
        mut input: Number<I>,
        output: Number<O>,
        operation: impl Fn(I::Native) -> Option<O::Native> + Send + Sync + 'static,
    ) -> Result<Typed> {
        self.expect_count(1..=1)?;
        let ty = output.0;
        input.prepare(&mut self, 0)?;
        self.unary(ty.clone(), move |array| Ok(apply::<I, O>(array, &ty, &operation)))
    }

    pub fn vectors<L: ArrowPrimitiveType, R: ArrowPrimitiveType, O: ArrowPrimitiveType>(
        mut self,
        mut inputs: (Number<L>, Number<R>),
        output: Number<O>,
        operation: impl Fn(L::Native, R::Native) -> Option<O::Native> + Send + Sync + 'static,
    ) -> Result<Typed> {
        self.expect_count(2..=2)?;
        let ty = output.0;
        inputs.prepare(&mut self, 0)?;
        self.kernel(ty.clone(), move |operands, rows| {
            let nulls = any_null(operands, rows);
            let left = &operands[0].array.as_primitive::<L>().values()[..];
            let right = &operands[1].array.as_primitive::<R>().values()[..];
            Ok(match (left, right) {
                (&[left], _) => collect::<O>(right.iter().map(|&right| operation(left, right)), nulls, &ty),
                (_, &[right]) => collect::<O>(left.iter().map(|&left| operation(left, right)), nulls, &ty),
                _ => collect::<O>(left.iter().zip(right).map(|(&left, &right)| operation(left, right)), nulls, &ty),
            })
        })
    }
}

/// Both operands of an operation in one type.
pub fn pair<T>(ty: &HiveType) -> (Number<T>, Number<T>) {
    (Number::new(ty.clone()), Number::new(ty.clone()))
}
