//! A column of arrays or maps, as one run of elements.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, NullArray, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use combdb_types::{HiveType, nested};

use super::collection::{Collection, elements, list_array, map_array, offsets, pick};
use crate::Result;
use crate::error::bail;

/// Every element belongs to a row, and a NULL row has none. The elements of maps are structs of key and value.
pub struct Flat {
    pub offsets: OffsetBuffer<i32>,
    pub elements: ArrayRef,
    pub nulls: Option<NullBuffer>,
}

impl Flat {
    pub fn of(column: &ArrayRef) -> Result<Self> {
        match column.as_map_opt() {
            Some(maps) => Self::gather(maps, maps.entries()),
            None => Self::gather(column.as_list::<i32>(), column.as_list::<i32>().values()),
        }
    }

    fn gather(collection: &impl Collection, values: &dyn Array) -> Result<Self> {
        let rows = || (0..collection.len()).map(|row| elements(collection, row));
        let (ends, offsets) = (collection.starts(), offsets(rows().map(|row| row.len()))?);
        let (first, count) = (ends[0] as usize, offsets[collection.len()] as usize);
        let elements = match ends[collection.len()] as usize - first == count {
            true => values.slice(first, count),
            false => pick(values, rows().flatten().map(|at| at as u32).collect::<Vec<_>>())?,
        };
        Ok(Self { offsets, elements, nulls: collection.nulls().cloned() })
    }

    /// Rows as long as the longest of each part's, or NULL where any is; and each part's elements, filled with NULLs.
    pub fn zip(parts: &[Self]) -> Result<(Self, Vec<ArrayRef>)> {
        let nulls = parts.iter().fold(None, |nulls, part| NullBuffer::union(nulls.as_ref(), part.nulls.as_ref()));
        let mut lengths = vec![0; parts.first().map_or(0, |part| part.offsets.len() - 1)];
        for (row, length) in lengths.iter_mut().enumerate() {
            if parts.iter().all(|part| part.is_valid(row)) {
                *length = parts.iter().map(|part| part.row(row).len()).max().unwrap_or(0);
            }
        }
        let filled = |part: &Self| {
            let of_row = |(row, length): (Range<usize>, &usize)| {
                row.map(|at| Some(at as u32)).chain(std::iter::repeat(None)).take(*length)
            };
            pick(&part.elements, part.rows().zip(&lengths).flat_map(of_row).collect::<UInt32Array>())
        };
        let columns = parts.iter().map(filled).collect::<Result<_>>()?;
        let elements = Arc::new(NullArray::new(lengths.iter().sum()));
        Ok((Self { offsets: offsets(lengths)?, elements, nulls }, columns))
    }

    pub fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    /// Where a row's elements are.
    pub fn row(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    pub fn rows(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.offsets.len() - 1).map(|row| self.row(row))
    }

    /// The row of each element.
    pub fn owners(&self) -> UInt32Array {
        let mut owners = Vec::with_capacity(self.elements.len());
        (0_u32..).zip(self.rows()).for_each(|(row, elements)| owners.resize(elements.end, row));
        owners.into()
    }

    pub fn keys_and_values(&self) -> [ArrayRef; 2] {
        [0, 1].map(|part| self.elements.as_struct().column(part).clone())
    }

    /// Arrays of these lengths.
    pub fn list(&self, elements: ArrayRef) -> Result<ArrayRef> {
        list_array(self.offsets.clone(), elements, self.nulls.clone())
    }

    pub fn into_list(self) -> Result<ArrayRef> {
        list_array(self.offsets, self.elements, self.nulls)
    }

    /// Maps of these sizes, from keys that are known to be distinct.
    pub fn map(&self, ty: &HiveType, entries: [ArrayRef; 2]) -> Result<ArrayRef> {
        let HiveType::Map(key, value) = ty else { bail!("{ty} is not a map") };
        Ok(nested::map_array(key, value, self.offsets.clone(), entries, self.nulls.clone())?)
    }

    /// As [`Self::map`], but checks the keys as Spark does.
    pub fn map_of_new_keys(&self, ty: &HiveType, [keys, values]: [ArrayRef; 2], last_wins: bool) -> Result<ArrayRef> {
        let HiveType::Map(key, value) = ty else { bail!("{ty} is not a map") };
        if keys.logical_null_count() > 0 {
            bail!("a map's key cannot be NULL");
        }
        let (types, count) = ([(**key).clone(), (**value).clone()], keys.len());
        let maps = map_array(&types, &self.offsets, keys, values, self.nulls.clone())?;
        if !last_wins && maps.as_map().keys().len() < count {
            bail!("a key occurs twice in one map; SET spark.sql.mapKeyDedupPolicy=LAST_WIN to keep its last value");
        }
        Ok(maps)
    }
}
