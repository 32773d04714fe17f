//! count, and the sums and extremes of numbers. Their states are values of their own types.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, PrimitiveArray};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{ArrowNativeTypeOp, ArrowPrimitiveType, DataType, Decimal128Type, Float64Type, Int64Type};
use combdb_kernels::{for_each_valid, pack_bits, vectorised};

use super::aggregator::{Accumulators, Frames, Groups};
use super::fold::whole_rows;
use super::frame::{self, Combine};
use crate::Result;
use crate::error::bail;

pub fn sum(ty: &DataType) -> Result<Arc<dyn Accumulators>> {
    Ok(match ty {
        DataType::Int64 => Reduce::<Int64Type, Add>::accumulators(ty),
        DataType::Float64 => Reduce::<Float64Type, Add>::accumulators(ty),
        DataType::Decimal128(..) => Reduce::<Decimal128Type, Add>::accumulators(ty),
        other => bail!("the binder makes no sum of type {other}"),
    })
}

pub fn count() -> Arc<dyn Accumulators> {
    Arc::new(Count)
}

pub trait Operation: Send + Sync + 'static {
    fn identity<N: ArrowNativeTypeOp>() -> N;
    fn apply<N: ArrowNativeTypeOp>(first: N, second: N) -> N;
}

struct Add;

impl Operation for Add {
    fn identity<N: ArrowNativeTypeOp>() -> N {
        N::ZERO
    }

    #[inline(always)]
    fn apply<N: ArrowNativeTypeOp>(first: N, second: N) -> N {
        first.add_wrapping(second)
    }
}

pub struct Best<const IS_MAX: bool>;

impl<const IS_MAX: bool> Operation for Best<IS_MAX> {
    fn identity<N: ArrowNativeTypeOp>() -> N {
        if IS_MAX { N::MIN_TOTAL_ORDER } else { N::MAX_TOTAL_ORDER }
    }

    #[inline(always)]
    fn apply<N: ArrowNativeTypeOp>(first: N, second: N) -> N {
        std::hint::select_unpredictable(first.is_lt(second) == IS_MAX, second, first)
    }
}

/// Applies the operation to each valid row's value and its group's total.
#[inline(always)]
fn reduce<N: ArrowNativeTypeOp, O: Operation>(
    totals: &mut [N],
    groups: &[u32],
    nulls: Option<&NullBuffer>,
    value: impl Fn(usize) -> N,
) {
    const LANES: usize = 4;
    // Few rows are added in their order, which rounds as Hive does.
    if groups.len() < 1024.max(16 * totals.len()) {
        return for_each_valid(nulls, groups.len(), |row| {
            let total = &mut totals[groups[row] as usize];
            *total = O::apply(*total, value(row));
        });
    }
    // Neighbours are often of one group. With a total for each lane, a row need not wait for the one before it.
    let mut lanes = vec![[O::identity::<N>(); LANES]; totals.len()];
    let mut add = |row: usize, lane: usize| {
        let total = &mut lanes[groups[row] as usize][lane];
        *total = O::apply(*total, value(row));
    };
    match nulls {
        Some(_) => for_each_valid(nulls, groups.len(), |row| add(row, row % LANES)),
        None => {
            let whole = groups.len() / LANES * LANES;
            (0..whole).step_by(LANES).for_each(|row| (0..LANES).for_each(|lane| add(row + lane, lane)));
            (whole..groups.len()).for_each(|row| add(row, 0));
        }
    }
    totals.iter_mut().zip(lanes).for_each(|(total, lanes)| *total = lanes.into_iter().fold(*total, O::apply));
}

/// `T` holds the values, which are of the given type. Booleans are held as integers.
pub struct Reduce<T, O>(DataType, PhantomData<fn(T, O)>);

impl<T: ArrowPrimitiveType, O: Operation> Reduce<T, O> {
    pub fn accumulators(ty: &DataType) -> Arc<dyn Accumulators> {
        Arc::new(Self(ty.clone(), PhantomData))
    }

    fn held(&self, values: &ArrayRef) -> Result<PrimitiveArray<T>> {
        Ok(match values.as_primitive_opt() {
            Some(values) => PrimitiveArray::clone(values),
            None => cast(values, &T::DATA_TYPE)?.as_primitive().clone(),
        })
    }

    fn array(&self, values: Vec<T::Native>, is_valid: NullBuffer) -> Result<ArrayRef> {
        let values = PrimitiveArray::<T>::new(values.into(), Some(is_valid).filter(|it| it.null_count() > 0));
        Ok(if self.0 == DataType::Boolean {
            cast(&values, &self.0)?
        } else {
            Arc::new(values.with_data_type(self.0.clone()))
        })
    }
}

impl<T: ArrowPrimitiveType, O: Operation> Accumulators for Reduce<T, O> {
    fn state_type(&self) -> DataType {
        self.0.clone()
    }

    fn groups(self: Arc<Self>) -> Result<Box<dyn Groups>> {
        Ok(Box::new(Totals { of: self, totals: Vec::new(), has_value: Vec::new(), first_without: 0 }))
    }

    fn as_states(&self, values: &ArrayRef) -> Option<ArrayRef> {
        Some(Arc::new(values.as_primitive_opt::<T>()?.clone().with_data_type(self.0.clone())))
    }

    fn frames(self: Arc<Self>, rows_leave: bool, distinct: bool) -> Option<Box<dyn Frames>> {
        Some(frame::frames(self, rows_leave, distinct))
    }
}

struct Totals<T: ArrowPrimitiveType, O> {
    of: Arc<Reduce<T, O>>,
    totals: Vec<T::Native>,
    has_value: Vec<bool>,
    /// All groups before this one have a value.
    first_without: usize,
}

impl<T: ArrowPrimitiveType, O: Operation> Groups for Totals<T, O> {
    fn update(&mut self, arguments: &[ArrayRef], groups: &[u32], count: usize) -> Result<()> {
        self.merge(&arguments[0], groups, count)
    }

    fn merge(&mut self, states: &ArrayRef, groups: &[u32], count: usize) -> Result<()> {
        self.totals.resize(count, O::identity());
        self.has_value.resize(count, false);
        let array = self.of.held(states)?;
        let (values, nulls) = (&array.values()[..groups.len()], array.nulls().filter(|it| it.null_count() > 0));
        if let ([total], None, false) = (&mut self.totals[..], nulls, T::DATA_TYPE.is_floating()) {
            *total = vectorised(
                #[inline(always)]
                || values.iter().copied().fold(*total, O::apply),
            );
        } else {
            reduce::<_, O>(&mut self.totals, groups, nulls, |row| values[row]);
        }
        if self.first_without < count {
            let has_value = &mut self.has_value[..];
            for_each_valid(nulls, groups.len(), |row| has_value[groups[row] as usize] = true);
            self.first_without += has_value[self.first_without..].iter().take_while(|it| **it).count();
        }
        Ok(())
    }

    fn states(&mut self, count: usize) -> Result<ArrayRef> {
        self.values(count)
    }

    fn values(&mut self, count: usize) -> Result<ArrayRef> {
        self.totals.resize(count, O::identity());
        self.has_value.resize(count, false);
        let values =
            self.totals.iter().zip(&self.has_value).map(|(&total, &has)| if has { total } else { T::Native::ZERO });
        self.of.array(values.collect(), pack_bits(&self.has_value, |has| has).into())
    }

    fn bytes(&self) -> usize {
        self.totals.capacity() * (size_of::<T::Native>() + 1)
    }
}

/// A total, and whether any row is in it.
#[derive(Clone, Copy)]
pub struct Total<N>(N, bool);

impl<T: ArrowPrimitiveType, O: Operation> Combine for Reduce<T, O> {
    type Part = Total<T::Native>;

    fn rounds(&self) -> bool {
        self.0.is_floating()
    }

    fn nothing() -> Self::Part {
        Total(O::identity(), false)
    }

    fn of_rows(&self, arguments: &[ArrayRef]) -> Result<Vec<Self::Part>> {
        let array = self.held(&arguments[0])?;
        let mut parts = vec![Self::nothing(); array.len()];
        for_each_valid(array.nulls(), array.len(), |row| parts[row] = Total(array.values()[row], true));
        Ok(parts)
    }

    #[inline(always)]
    fn combine(first: &Self::Part, second: &Self::Part) -> Self::Part {
        Total(O::apply(first.0, second.0), first.1 | second.1)
    }

    fn results(&self, parts: &[Self::Part]) -> Result<ArrayRef> {
        let values = parts.iter().map(|&Total(total, has_value)| if has_value { total } else { T::Native::ZERO });
        self.array(values.collect(), pack_bits(parts, |part| part.1).into())
    }
}

/// Without arguments, it counts all rows.
struct Count;

impl Accumulators for Count {
    fn state_type(&self) -> DataType {
        DataType::Int64
    }

    fn groups(self: Arc<Self>) -> Result<Box<dyn Groups>> {
        Ok(Box::new(Counts(Vec::new())))
    }

    fn frames(self: Arc<Self>, rows_leave: bool, distinct: bool) -> Option<Box<dyn Frames>> {
        Some(frame::frames(self, rows_leave, distinct))
    }
}

struct Counts(Vec<i64>);

impl Groups for Counts {
    fn update(&mut self, arguments: &[ArrayRef], groups: &[u32], count: usize) -> Result<()> {
        self.0.resize(count, 0);
        let nulls = whole_rows(arguments);
        match &mut self.0[..] {
            [total] => *total += (groups.len() - nulls.map_or(0, |nulls| nulls.null_count())) as i64,
            totals => reduce::<_, Add>(totals, groups, nulls.as_ref(), |_| 1),
        }
        Ok(())
    }

    fn merge(&mut self, states: &ArrayRef, groups: &[u32], count: usize) -> Result<()> {
        self.0.resize(count, 0);
        let counts = &states.as_primitive::<Int64Type>().values()[..];
        reduce::<_, Add>(&mut self.0, groups, states.nulls(), |row| counts[row]);
        Ok(())
    }

    fn states(&mut self, count: usize) -> Result<ArrayRef> {
        self.values(count)
    }

    fn values(&mut self, count: usize) -> Result<ArrayRef> {
        self.0.resize(count, 0);
        Count.results(&self.0)
    }

    fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<i64>()
    }
}

impl Combine for Count {
    type Part = i64;

    fn nothing() -> i64 {
        0
    }

    fn of_rows(&self, arguments: &[ArrayRef]) -> Result<Vec<i64>> {
        let mut counts = vec![0; arguments[0].len()];
        for_each_valid(whole_rows(arguments).as_ref(), counts.len(), |row| counts[row] = 1);
        Ok(counts)
    }

    fn combine(first: &i64, second: &i64) -> i64 {
        first + second
    }

    fn results(&self, counts: &[i64]) -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from(counts.to_vec())))
    }
}
