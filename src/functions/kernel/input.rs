//! What a function wants of each argument: the type to convert it to, and how to read it row by row.

use std::collections::hash_map::Entry;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, PrimitiveArray, StringViewArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{ArrowPrimitiveType, Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type};
use combdb_types::HiveType;
use combdb_types::value::ColumnView;
use foldhash::HashMap;

use super::Operand;
use crate::Result;
use crate::call::Call;

/// One argument, or a tuple of them.
pub trait Input: Send + Sync + 'static {
    type Column;
    type Item<'a>;

    /// Converts the arguments from `first` on, and returns the index of the next.
    fn prepare(&mut self, call: &mut Call, first: usize) -> Result<usize>;

    /// Takes its operands off the front.
    fn open(&self, operands: &mut &[Operand]) -> Result<Self::Column>;

    /// `None` makes the row's result NULL.
    fn get(column: &Self::Column, row: usize) -> Option<Self::Item<'_>>;
}

/// A typed array, and the mask that sends every row of a constant to its one value.
pub struct Masked<A> {
    array: A,
    mask: usize,
}

impl<A: Array + Clone> Masked<A> {
    fn open(operands: &mut &[Operand], downcast: fn(&ArrayRef) -> &A) -> Self {
        let operand = &operands[0];
        *operands = &operands[1..];
        Self { array: downcast(&operand.array).clone(), mask: if operand.constant { 0 } else { usize::MAX } }
    }

    #[inline]
    fn index(&self, row: usize) -> Option<usize> {
        Some(row & self.mask).filter(|&index| self.array.is_valid(index))
    }
}

/// A Hive type that is held as Arrow's `T`.
pub struct Number<T>(pub HiveType, PhantomData<fn() -> T>);

impl<T> Number<T> {
    pub const fn new(ty: HiveType) -> Self {
        Self(ty, PhantomData)
    }
}

pub const INT: Number<Int32Type> = Number::new(HiveType::Int);
pub const BIGINT: Number<Int64Type> = Number::new(HiveType::BigInt);
pub const DOUBLE: Number<Float64Type> = Number::new(HiveType::Double);
pub const DATE: Number<Date32Type> = Number::new(HiveType::Date);
pub const TIMESTAMP: Number<Decimal128Type> = Number::new(HiveType::Timestamp);
pub const INSTANT: Number<Decimal128Type> = Number::new(HiveType::TimestampLocalTz);
pub const MONTHS: Number<Int32Type> = Number::new(HiveType::IntervalYearMonth);
pub const DURATION: Number<Decimal128Type> = Number::new(HiveType::IntervalDayTime);

impl<T: ArrowPrimitiveType> Input for Number<T> {
    type Column = Masked<PrimitiveArray<T>>;
    type Item<'a> = T::Native;

    fn prepare(&mut self, call: &mut Call, first: usize) -> Result<usize> {
        if self.0 == HiveType::Date && call.ty(first)?.is_text() {
            call.arguments[first] = crate::call("to_date", vec![call.arguments[first].clone()], call.environment)?;
        }
        call.convert(first, &self.0).map(|()| first + 1)
    }

    fn open(&self, operands: &mut &[Operand]) -> Result<Self::Column> {
        Ok(Masked::open(operands, |array| array.as_primitive()))
    }

    #[inline]
    fn get(column: &Self::Column, row: usize) -> Option<T::Native> {
        column.index(row).map(|index| column.array.values()[index])
    }
}

macro_rules! plain_input {
    ($name:ident, $ty:expr, $array:ty, $item:ty, $downcast:ident) => {
        pub struct $name;

        impl Input for $name {
            type Column = Masked<$array>;
            type Item<'a> = $item;

            fn prepare(&mut self, call: &mut Call, first: usize) -> Result<usize> {
                call.convert(first, &$ty).map(|()| first + 1)
            }

            fn open(&self, operands: &mut &[Operand]) -> Result<Self::Column> {
                Ok(Masked::open(operands, |array| array.$downcast()))
            }

            #[inline]
            fn get(column: &Self::Column, row: usize) -> Option<Self::Item<'_>> {
                column.index(row).map(|index| column.array.value(index))
            }
        }
    };
}

plain_input!(Text, HiveType::String, StringViewArray, &'a str, as_string_view);
plain_input!(Bytes, HiveType::Binary, BinaryViewArray, &'a [u8], as_binary_view);
plain_input!(Bool, HiveType::Boolean, BooleanArray, bool, as_boolean);

/// An array of text. Any other argument is text, and is read as an array of one.
pub struct Texts;

pub struct TextsOfRow<'a> {
    values: &'a StringViewArray,
    pub range: Range<usize>,
}

impl<'a> Iterator for TextsOfRow<'a> {
    type Item = Option<&'a str>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.range.next().map(|at| self.values.is_valid(at).then(|| self.values.value(at)))
    }
}

impl Input for Texts {
    type Column = (Masked<ArrayRef>, Option<OffsetBuffer<i32>>, StringViewArray);
    type Item<'a> = TextsOfRow<'a>;

    fn prepare(&mut self, call: &mut Call, first: usize) -> Result<usize> {
        match call.ty(first)? {
            HiveType::Array(_) => call.convert(first, &HiveType::array(HiveType::String)).map(|()| first + 1),
            _ => Text.prepare(call, first),
        }
    }

    fn open(&self, operands: &mut &[Operand]) -> Result<Self::Column> {
        let rows = Masked::open(operands, |array| array);
        let lists = rows.array.as_list_opt::<i32>();
        let values = lists.map_or(&rows.array, |lists| lists.values()).as_string_view().clone();
        let offsets = lists.map(|lists| lists.offsets().clone());
        Ok((rows, offsets, values))
    }

    #[inline]
    fn get((rows, offsets, values): &Self::Column, row: usize) -> Option<TextsOfRow<'_>> {
        let index = rows.index(row)?;
        let range = offsets.as_ref().map_or(index..index + 1, |offsets| ColumnView::children(offsets, index));
        Some(TextsOfRow { values, range })
    }
}

/// An argument whose NULLs the function sees.
pub struct Nullable<I>(pub I);

impl<I: Input> Input for Nullable<I> {
    type Column = I::Column;
    type Item<'a> = Option<I::Item<'a>>;

    fn prepare(&mut self, call: &mut Call, first: usize) -> Result<usize> {
        self.0.prepare(call, first)
    }

    fn open(&self, operands: &mut &[Operand]) -> Result<Self::Column> {
        self.0.open(operands)
    }

    #[inline]
    fn get(column: &Self::Column, row: usize) -> Option<Self::Item<'_>> {
        Some(I::get(column, row))
    }
}

/// All the remaining arguments, NULLs included.
pub struct Rest<I>(pub I);

pub struct RestOfRow<'a, I: Input> {
    columns: std::slice::Iter<'a, I::Column>,
    row: usize,
}

impl<'a, I: Input> Iterator for RestOfRow<'a, I> {
    type Item = Option<I::Item<'a>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.columns.next().map(|column| I::get(column, self.row))
    }
}

impl<I: Input> Input for Rest<I> {
    type Column = Vec<I::Column>;
    type Item<'a> = RestOfRow<'a, I>;

    fn prepare(&mut self, call: &mut Call, first: usize) -> Result<usize> {
        (first..call.arguments.len()).try_fold(first, |_, index| self.0.prepare(call, index))
    }

    fn open(&self, operands: &mut &[Operand]) -> Result<Self::Column> {
        (0..operands.len()).map(|_| self.0.open(operands)).collect()
    }

    #[inline]
    fn get(columns: &Self::Column, row: usize) -> Option<Self::Item<'_>> {
        Some(RestOfRow { columns: columns.iter(), row })
    }
}

/// Text that is compiled before use, such as a pattern: once if it is constant, else once a batch for each value.
pub struct Compiled<T> {
    compile: fn(&str) -> Result<T>,
    constant: Option<Arc<T>>,
}

pub fn compiled<T>(compile: fn(&str) -> Result<T>) -> Compiled<T> {
    Compiled { compile, constant: None }
}

impl<T: Send + Sync + 'static> Input for Compiled<T> {
    type Column = (Vec<Option<Arc<T>>>, usize);
    type Item<'a> = &'a T;

    fn prepare(&mut self, call: &mut Call, first: usize) -> Result<usize> {
        let next = Text.prepare(call, first)?;
        self.constant = call.arguments[first].constant_text().map(self.compile).transpose()?.map(Arc::new);
        Ok(next)
    }

    fn open(&self, operands: &mut &[Operand]) -> Result<Self::Column> {
        let Masked { array, mask } = Text.open(operands)?;
        if self.constant.is_some() {
            return Ok((vec![self.constant.clone()], 0));
        }
        let mut known = HashMap::<&str, Arc<T>>::default();
        let mut compile = |text| match known.entry(text) {
            Entry::Occupied(entry) => Ok(entry.get().clone()),
            Entry::Vacant(entry) => (self.compile)(text).map(|value| entry.insert(Arc::new(value)).clone()),
        };
        Ok((array.iter().map(|text| text.map(&mut compile).transpose()).collect::<Result<_>>()?, mask))
    }

    #[inline]
    fn get((values, mask): &Self::Column, row: usize) -> Option<&T> {
        values[row & mask].as_deref()
    }
}

macro_rules! tuple_input {
    ($($name:ident $index:tt),+) => {
        impl<$($name: Input),+> Input for ($($name,)+) {
            type Column = ($($name::Column,)+);
            type Item<'a> = ($($name::Item<'a>,)+);

            fn prepare(&mut self, call: &mut Call, mut next: usize) -> Result<usize> {
                $(next = self.$index.prepare(call, next)?;)+
                Ok(next)
            }

            fn open(&self, operands: &mut &[Operand]) -> Result<Self::Column> {
                Ok(($(self.$index.open(operands)?,)+))
            }

            #[inline]
            fn get(columns: &Self::Column, row: usize) -> Option<Self::Item<'_>> {
                Some(($($name::get(&columns.$index, row)?,)+))
            }
        }
    };
}

tuple_input!(A 0, B 1);
tuple_input!(A 0, B 1, C 2);
tuple_input!(A 0, B 1, C 2, D 3);
