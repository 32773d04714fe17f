//! A leaf's values on their way to an array.

use arrow::array::{Array, ArrayRef, UInt32Array, new_null_array};
use arrow::buffer::NullBuffer;
use combdb_kernels::{spread, take_where};

use crate::Result;
use crate::scan::skip::take_rows;

/// A run of a leaf's values.
pub enum Cells {
    Plain(ArrayRef),
    /// The key of a NULL is zero.
    Keyed {
        keys: UInt32Array,
        dictionary: ArrayRef,
    },
}

impl Cells {
    pub fn count(&self) -> usize {
        match self {
            Self::Plain(values) => values.len(),
            Self::Keyed { keys, .. } => keys.len(),
        }
    }

    /// The values at `rows`, or all of them.
    pub fn gather(self, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
        match self {
            Self::Plain(values) => take_rows(values, rows),
            Self::Keyed { keys, dictionary } => {
                let keys = take_rows(std::sync::Arc::new(keys), rows)?;
                let keys: &UInt32Array = arrow::array::AsArray::as_primitive(&keys);
                Ok(take_where(&dictionary, keys.values(), keys.nulls().cloned())?)
            }
        }
    }

    /// Moves the values apart, to the places that are not NULL.
    pub fn spread(self, nulls: Option<NullBuffer>) -> Self {
        let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else { return self };
        let (keys, dictionary) = match self {
            Self::Plain(values) if values.is_empty() => {
                return Self::Plain(new_null_array(values.data_type(), nulls.len()));
            }
            Self::Plain(values) => (spread(&Vec::from_iter(0..values.len() as u32), nulls.inner()), values),
            Self::Keyed { keys, dictionary } => (spread(keys.values(), nulls.inner()), dictionary),
        };
        Self::Keyed { keys: UInt32Array::new(keys.into(), Some(nulls)), dictionary }
    }
}
