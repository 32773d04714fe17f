//! A chunk's statistics and its pages' column index, from each page's least and greatest value.

use parquet::basic::{BoundaryOrder, Type as Physical};
use parquet::file::metadata::ColumnIndexBuilder;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};

use crate::Result;

/// Longer bounds are cut, so that a long value does not bloat the footer.
const MAX_BOUND_LENGTH: usize = 64;

type Bounds = [Vec<u8>; 2];

pub struct ChunkStatistics<V> {
    physical: Physical,
    bounds: Option<[V; 2]>,
    nulls: u64,
    index: ColumnIndexBuilder,
}

impl<V: Copy + Ord> ChunkStatistics<V> {
    pub fn new(physical: Physical) -> Self {
        let mut index = ColumnIndexBuilder::new(physical);
        index.set_boundary_order(BoundaryOrder::UNORDERED);
        Self { physical, bounds: None, nulls: 0, index }
    }

    /// Takes the page's bounds as values and as stored bytes, unless it holds only NULLs.
    pub fn add_page(&mut self, bounds: Option<([V; 2], Bounds)>, nulls: usize) {
        self.nulls += nulls as u64;
        let Some(([least, greatest], stored)) = bounds else {
            return self.index.append(true, Vec::new(), Vec::new(), nulls as i64);
        };
        let [min, max] = self.bounds.unwrap_or([least, greatest]);
        self.bounds = Some([min.min(least), max.max(greatest)]);
        match published(self.physical, stored) {
            Some([min, max]) => self.index.append(false, min, max, nulls as i64),
            None => self.index.to_invalid(),
        }
    }

    pub fn finish(self, stored: impl Fn(V) -> Vec<u8>) -> Result<(Statistics, Option<ColumnIndexMetaData>)> {
        let exact = self.bounds.map(|bounds| bounds.map(stored));
        let bounds = exact.clone().and_then(|bounds| published(self.physical, bounds));
        let parts = Parts { is_exact: bounds == exact, bounds, nulls: self.nulls };
        let statistics = match self.physical {
            Physical::BOOLEAN => Statistics::Boolean(parts.typed(|bytes| Some(bytes == [1]))),
            Physical::INT32 => Statistics::Int32(parts.number(i32::from_le_bytes)),
            Physical::INT64 => Statistics::Int64(parts.number(i64::from_le_bytes)),
            Physical::FLOAT => Statistics::Float(parts.number(f32::from_le_bytes)),
            Physical::DOUBLE => Statistics::Double(parts.number(f64::from_le_bytes)),
            Physical::INT96 => Statistics::Int96(parts.typed(|_| None)),
            Physical::BYTE_ARRAY => Statistics::ByteArray(parts.typed(|bytes| Some(bytes.into()))),
            Physical::FIXED_LEN_BYTE_ARRAY => Statistics::FixedLenByteArray(parts.typed(|bytes| Some(bytes.into()))),
        };
        let has_index = self.index.valid() && self.physical != Physical::INT96;
        Ok((statistics, has_index.then(|| self.index.build()).transpose()?))
    }
}

struct Parts {
    bounds: Option<Bounds>,
    is_exact: bool,
    nulls: u64,
}

impl Parts {
    fn typed<T>(self, parse: impl Fn(Vec<u8>) -> Option<T>) -> ValueStatistics<T> {
        let [min, max] = self.bounds.map_or([None, None], |bounds| bounds.map(parse));
        let is_exact = self.is_exact && min.is_some();
        let statistics = ValueStatistics::new(min, max, None, Some(self.nulls), false);
        statistics.with_min_is_exact(is_exact).with_max_is_exact(is_exact)
    }

    /// Numbers also fill the older fields, which are all that Hive 2's own Parquet library reads.
    fn number<T, const N: usize>(self, parse: impl Fn([u8; N]) -> T) -> ValueStatistics<T> {
        self.typed(|bytes| bytes.try_into().ok().map(&parse)).with_backwards_compatible_min_max(true)
    }
}

/// Bounds as the format wants them, or `None` if there are none that every reader can trust.
fn published(physical: Physical, [mut min, mut max]: Bounds) -> Option<Bounds> {
    match physical {
        Physical::INT96 => return None,
        Physical::FLOAT | Physical::DOUBLE => {
            for (bound, sign_of_zero) in [(&mut min, 0x80), (&mut max, 0)] {
                let double = bound[..].try_into().map(f64::from_le_bytes);
                let value = double.or_else(|_| bound[..].try_into().map(|bytes| f32::from_le_bytes(bytes).into()));
                if value.ok().filter(|value| !value.is_nan())? == 0.0 {
                    *bound.last_mut()? = sign_of_zero;
                }
            }
        }
        Physical::BYTE_ARRAY => {
            // A cut falls between characters, so that a string's bounds are strings.
            if min.len() > MAX_BOUND_LENGTH {
                min.truncate(min[..=MAX_BOUND_LENGTH].iter().rposition(|byte| byte & 0xc0 != 0x80).unwrap_or(0));
            }
            if max.len() > MAX_BOUND_LENGTH {
                max.truncate(max[..MAX_BOUND_LENGTH].iter().rposition(|&byte| byte < 0x7f)? + 1);
                *max.last_mut()? += 1;
            }
        }
        _ => {}
    }
    Some([min, max])
}
