//! An array that can be read while it grows.

use arrow::array::{Array, ArrayRef, Decimal128Array};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::DataType;

use crate::values::*;
use crate::{Result, compact, pack_bits};

pub struct Pile {
    ty: DataType,
    /// Integers, or views.
    values: Vec<u128>,
    is_valid: Vec<bool>,
    has_nulls: bool,
    buffers: Vec<Buffer>,
    bytes: usize,
}

impl Pile {
    /// `None` for a nested type.
    pub fn new(ty: &DataType) -> Option<Self> {
        let (values, is_valid, buffers) = Default::default();
        let pile = Self { ty: ty.clone(), values, is_valid, has_nulls: false, buffers, bytes: 0 };
        (Shape::of(ty) != Shape::Other).then_some(pile)
    }

    /// Each buffer counts too, since every array that is taken lists them all.
    pub fn bytes(&self) -> usize {
        self.values.capacity() * size_of::<u128>() + self.bytes + (self.buffers.len() << 15)
    }

    pub fn extend(&mut self, array: &ArrayRef) -> Result<()> {
        if *array.data_type() != self.ty {
            return Err(arrow::error::ArrowError::InvalidArgumentError("a pile holds values of one type".into()));
        }
        let nulls = nulls(array);
        self.has_nulls |= nulls.is_some();
        self.is_valid.extend((0..array.len()).map(|row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))));
        match Shape::of(&self.ty) {
            Shape::Wide => self.values.extend(decimals(array).iter().map(|&value| value as u128)),
            Shape::Narrow | Shape::Other => self.values.extend(integers(array, None).into_iter().map(|it| it as u128)),
            Shape::Bytes => {
                let (array, bytes) = compact(array)?;
                let (source, first) = (Views::of(&array), (self.buffers.len() as u128) << 64);
                self.values.extend(
                    source.views.iter().map(|&view| view + if length(view) > INLINE_BYTES { first } else { 0 }),
                );
                self.buffers.extend_from_slice(source.buffers);
                self.bytes += bytes;
            }
        }
        Ok(())
    }

    pub fn take(&self, rows: &[u32]) -> ArrayRef {
        let nulls = self.has_nulls.then(|| NullBuffer::new(pack_bits(rows, |row| self.is_valid[row as usize])));
        match Shape::of(&self.ty) {
            Shape::Narrow | Shape::Other => {
                from_integers(map_rows(&self.values, Some(rows), |it| it as i64), nulls, &self.ty)
            }
            Shape::Wide => {
                let values = map_rows(&self.values, Some(rows), |value| value as i128);
                std::sync::Arc::new(Decimal128Array::new(values.into(), nulls).with_data_type(self.ty.clone()))
            }
            // SAFETY: each view is one of a valid array of this type, and points to where its buffer now is.
            Shape::Bytes => unsafe {
                from_views(map_rows(&self.values, Some(rows), |view| view), self.buffers[..].into(), nulls, &self.ty)
            },
        }
    }
}

#[test]
fn gives_back_what_it_was_given() {
    use crate::testing::{TYPES, cells, column, random};
    let random = &mut random(1);
    for mut pile in TYPES.iter().cycle().take(100).filter_map(Pile::new) {
        let parts = [7, 30].map(|rows| column(random, &pile.ty, rows, 1000));
        parts.iter().for_each(|part| pile.extend(part).unwrap());
        let whole = pile.take(&Vec::from_iter(0..37));
        whole.to_data().validate_full().unwrap();
        assert_eq!(cells(&whole), parts.each_ref().map(cells).concat());
    }
}
