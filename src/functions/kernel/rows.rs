//! Kernels from functions of one row. A NULL argument gives NULL.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryViewBuilder, BooleanBuilder, GenericByteViewBuilder, ListBuilder, PrimitiveBuilder,
    StringViewBuilder,
};
use arrow::datatypes::{ArrowPrimitiveType, ByteViewType};
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;

use super::{Bool, Input, Number, Text};
use crate::call::Call;
use crate::{Result, Typed};

/// What a function of one row may return: a value, perhaps NULL, perhaps an error.
pub trait Outcome<T> {
    fn into_result(self) -> Result<Option<T>>;
}

impl<T> Outcome<T> for T {
    #[inline]
    fn into_result(self) -> Result<Option<T>> {
        Ok(Some(self))
    }
}

impl<T> Outcome<T> for Option<T> {
    #[inline]
    fn into_result(self) -> Result<Option<T>> {
        Ok(self)
    }
}

impl<T> Outcome<T> for Result<T> {
    #[inline]
    fn into_result(self) -> Result<Option<T>> {
        self.map(Some)
    }
}

impl<T> Outcome<T> for Result<Option<T>> {
    #[inline]
    fn into_result(self) -> Result<Option<T>> {
        self
    }
}

/// Collects the results of a batch.
pub trait Sink {
    fn push_null(&mut self);
    fn into_array(self) -> Result<ArrayRef>;
}

macro_rules! arrow_sink {
    ($([$($generics:tt)*] $builder:ty),+) => {$(
        impl<$($generics)*> Sink for $builder {
            #[inline]
            fn push_null(&mut self) {
                self.append_null();
            }

            fn into_array(mut self) -> Result<ArrayRef> {
                Ok(Arc::new(self.finish()))
            }
        }
    )+};
}

arrow_sink!(
    [T: ArrowPrimitiveType] PrimitiveBuilder<T>,
    [T: ByteViewType] GenericByteViewBuilder<T>,
    [B: arrow::array::ArrayBuilder] ListBuilder<B>,
    [] BooleanBuilder
);

impl Sink for combdb_types::value::ColumnBuilder {
    fn push_null(&mut self) {
        self.append_null();
    }

    fn into_array(mut self) -> Result<ArrayRef> {
        Ok(self.finish()?)
    }
}

/// Text or bytes, each value of which is first put together in `value`.
struct Written {
    value: Vec<u8>,
    values: BinaryViewBuilder,
    is_text: bool,
}

impl Sink for Written {
    fn push_null(&mut self) {
        self.values.append_null();
    }

    fn into_array(mut self) -> Result<ArrayRef> {
        let values = self.values.finish();
        Ok(if self.is_text { Arc::new(values.to_string_view()?) } else { Arc::new(values) })
    }
}

/// A result of fixed size.
pub trait Output: Send + Sync + 'static {
    type Value;
    type Sink: Sink;

    fn ty(&self) -> HiveType;
    fn sink(&self, rows: usize) -> Self::Sink;
    fn push(sink: &mut Self::Sink, value: Self::Value);
}

impl<T: ArrowPrimitiveType> Output for Number<T> {
    type Value = T::Native;
    type Sink = PrimitiveBuilder<T>;

    fn ty(&self) -> HiveType {
        self.0.clone()
    }

    fn sink(&self, rows: usize) -> Self::Sink {
        PrimitiveBuilder::with_capacity(rows).with_data_type(arrow_type(&self.0))
    }

    #[inline]
    fn push(sink: &mut Self::Sink, value: T::Native) {
        sink.append_value(value);
    }
}

impl Output for Bool {
    type Value = bool;
    type Sink = BooleanBuilder;

    fn ty(&self) -> HiveType {
        HiveType::Boolean
    }

    fn sink(&self, rows: usize) -> BooleanBuilder {
        BooleanBuilder::with_capacity(rows)
    }

    #[inline]
    fn push(sink: &mut BooleanBuilder, value: bool) {
        sink.append_value(value);
    }
}

/// Appends text to a buffer of UTF-8.
pub trait Append {
    fn push_str(&mut self, text: &str);

    #[inline]
    fn push_char(&mut self, character: char) {
        self.push_str(character.encode_utf8(&mut [0; 4]));
    }

    fn push_joined<'a>(&mut self, parts: impl Iterator<Item = &'a str>, separator: &str) {
        for (index, part) in parts.enumerate() {
            self.push_str(if index > 0 { separator } else { "" });
            self.push_str(part);
        }
    }
}

impl Append for Vec<u8> {
    #[inline]
    fn push_str(&mut self, text: &str) {
        self.extend_from_slice(text.as_bytes());
    }
}

impl Call<'_> {
    /// `function` appends one value to the sink, or nothing if the result is NULL.
    pub fn build<I: Input, S: Sink, R: Outcome<()>>(
        mut self,
        mut inputs: I,
        result: HiveType,
        new_sink: impl Fn(usize) -> S + Send + Sync + 'static,
        function: impl Fn(I::Item<'_>, &mut S) -> R + Send + Sync + 'static,
    ) -> Result<Typed> {
        let count = inputs.prepare(&mut self, 0)?;
        self.expect_count(count..=count)?;
        self.kernel(result, move |mut operands, rows| {
            let columns = inputs.open(&mut operands)?;
            let mut sink = new_sink(rows);
            for row in 0..rows {
                let outcome = I::get(&columns, row).map(|values| function(values, &mut sink).into_result());
                if outcome.transpose()?.flatten().is_none() {
                    sink.push_null();
                }
            }
            sink.into_array()
        })
    }

    pub fn map<I: Input, O: Output, R: Outcome<O::Value>>(
        self,
        inputs: I,
        output: O,
        function: impl Fn(I::Item<'_>) -> R + Send + Sync + 'static,
    ) -> Result<Typed> {
        self.build(
            inputs,
            output.ty(),
            move |rows| output.sink(rows),
            move |values, sink| -> Result<Option<()>> {
                Ok(function(values).into_result()?.map(|value| O::push(sink, value)))
            },
        )
    }

    /// `function` writes text or bytes, as `result` says, to an empty buffer.
    pub fn write_as<I: Input, R: Outcome<()>>(
        self,
        inputs: I,
        result: HiveType,
        function: impl Fn(I::Item<'_>, &mut Vec<u8>) -> R + Send + Sync + 'static,
    ) -> Result<Typed> {
        let is_text = result.is_text();
        let new_sink = move |rows| Written { value: vec![], values: BinaryViewBuilder::with_capacity(rows), is_text };
        self.build(inputs, result, new_sink, move |values, sink| -> Result<Option<()>> {
            sink.value.clear();
            let written = function(values, &mut sink.value).into_result()?;
            Ok(written.map(|()| sink.values.try_append_value(&sink.value)).transpose()?)
        })
    }

    pub fn write<I: Input, R: Outcome<()>>(
        self,
        inputs: I,
        function: impl Fn(I::Item<'_>, &mut Vec<u8>) -> R + Send + Sync + 'static,
    ) -> Result<Typed> {
        self.write_as(inputs, HiveType::String, function)
    }

    /// `function` picks a part of the first argument, which is text; `inputs` are the others.
    pub fn slice<I: Input>(
        self,
        inputs: I,
        function: impl for<'t> Fn(&'t str, I::Item<'_>) -> Option<&'t str> + Send + Sync + 'static,
    ) -> Result<Typed> {
        self.build((Text, inputs), HiveType::String, StringViewBuilder::with_capacity, move |(text, values), sink| {
            function(text, values).map(|part| sink.append_value(part))
        })
    }

    /// `function` appends the elements of an `ARRAY<STRING>`.
    pub fn strings<I: Input>(
        self,
        inputs: I,
        function: impl Fn(I::Item<'_>, &mut StringViewBuilder) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Typed> {
        let new_sink = |rows| ListBuilder::with_capacity(StringViewBuilder::new(), rows);
        self.build(inputs, HiveType::array(HiveType::String), new_sink, move |values, sink| {
            function(values, sink.values()).map(|()| sink.append(true))
        })
    }
}
