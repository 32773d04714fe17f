//! What `ANALYZE ... FOR COLUMNS` stores with a table or partition. It guides plans, and may be out of date.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::compute::{cast, max, min};
use arrow::datatypes::{DataType, Float64Type};
use combdb_formats::ColumnProfile;
use combdb_kernels::Census;
use combdb_metastore::{ColumnStatistics, Properties};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The property that holds it, as JSON.
pub(crate) const KEY: &str = "combdb.written.columns";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Analyzed {
    pub rows: u64,
    pub columns: BTreeMap<String, ColumnProfile>,
}

impl Analyzed {
    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    /// Columns that were analyzed earlier stay, unless the rows have changed in number since.
    pub fn record(mut self, properties: &mut Properties) -> Result<()> {
        let earlier = properties.get(KEY).and_then(|text| Self::parse(text)).filter(|it| it.rows == self.rows);
        for (name, column) in earlier.unwrap_or_default().columns {
            self.columns.entry(name).or_insert(column);
        }
        properties.insert(KEY.to_owned(), serde_json::to_string(&self).map_err(Error::execution)?);
        Ok(())
    }
}

/// What other engines have stored of so many rows, as the value of [`KEY`].
pub(crate) fn from_metastore(rows: u64, columns: Vec<ColumnStatistics>) -> Option<String> {
    let profile = |ColumnStatistics { name, range, nulls, distinct }| {
        let (range, distinct) =
            (range.map(|(least, most)| (least as f64, most as f64)), (distinct > 0).then_some(distinct as f64));
        (name, ColumnProfile { range, distinct, null_share: (nulls as f64 / rows.max(1) as f64).clamp(0.0, 1.0) })
    };
    let analyzed = Analyzed { rows, columns: columns.into_iter().map(profile).collect() };
    serde_json::to_string(&analyzed).ok().filter(|_| !analyzed.columns.is_empty())
}

/// What has been seen of one column.
#[derive(Clone, Default)]
pub(crate) struct Tally {
    census: Census,
    range: Option<(f64, f64)>,
    nulls: u64,
}

impl Tally {
    pub fn add(&mut self, column: &ArrayRef) -> Result<()> {
        self.census.add(column)?;
        self.nulls += column.logical_null_count() as u64;
        let numbers = match column.data_type() {
            DataType::Decimal128(precision, _) => {
                make_array(column.to_data().into_builder().data_type(DataType::Decimal128(*precision, 0)).build()?)
            }
            DataType::Date32 => cast(column, &DataType::Int32)?,
            ty if ty.is_numeric() => column.clone(),
            _ => return Ok(()),
        };
        let numbers = cast(&numbers, &DataType::Float64)?;
        let numbers = numbers.as_primitive::<Float64Type>();
        self.widen(min(numbers).zip(max(numbers)).filter(|(least, most)| least.is_finite() && most.is_finite()));
        Ok(())
    }

    pub fn merge(&mut self, other: Self) {
        self.census.merge(other.census);
        self.nulls += other.nulls;
        self.widen(other.range);
    }

    pub fn profile(&self, rows: u64) -> ColumnProfile {
        let distinct = Some(self.census.distinct().min((rows - self.nulls) as f64));
        ColumnProfile { range: self.range, distinct, null_share: self.nulls as f64 / rows.max(1) as f64 }
    }

    fn widen(&mut self, range: Option<(f64, f64)>) {
        self.range = self.range.into_iter().chain(range).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }
}
