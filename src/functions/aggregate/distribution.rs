//! Percentiles and histograms.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, StructArray};
use arrow::datatypes::Float64Type;
use combdb_types::arrays::struct_fields;
use combdb_types::{Column, HiveType};

use super::fold::{Fold, Rows, save_doubles, saved_doubles};
use super::histogram::{Bin, Histogram};
use super::percentile::Exact;
use super::{Aggregation, as_double};
use crate::call::Call;
use crate::canonical::with_one_nan;
use crate::error::bail;
use crate::registry::define;
use crate::scalar::collection::{list_array, offsets};
use crate::{Result, Typed};

const DEFAULT_BINS: i32 = 10_000;

define! { Aggregate:
    "percentile" | "percentile_cont", "percentile(x, fraction)",
        "The exact percentile, between the two nearest values. An array of fractions gives an array."
        => |call, rows| exact(call, rows, true);
    "percentile_disc", "percentile_disc(x, fraction)", "As percentile, but the higher of the two nearest values."
        => |call, rows| exact(call, rows, false);
    "percentile_approx", "percentile_approx(x, fraction[, bins])",
        "A percentile from a histogram, by default of 10,000 bins. An array of fractions gives an array." => |call, rows| {
        let mut call = call.or_default(2, Typed::int(DEFAULT_BINS));
        call.expect_count(3..=3)?;
        let fold = Binned { fractions: Some(Fractions::of(&mut call)?), limit: call.constant_count(2)? };
        rows.fold(call, 1, fold)
    };
    "histogram_numeric", "histogram_numeric(x, bins)", "The centres x and heights y of so many bins of unequal width."
        => |mut call, rows| {
        call.expect_count(2..=2)?;
        as_double(&mut call, 0)?;
        let fold = Binned { fractions: None, limit: call.constant_count(1)? };
        rows.fold(call, 1, fold)
    };
}

pub fn exact(mut call: Call, rows: Aggregation, interpolates: bool) -> Result<Typed> {
    call.expect_count(2..=2)?;
    let fractions = Fractions::of(&mut call)?;
    let result = fractions.result();
    rows.accumulate(call, 1, Exact { fractions, interpolates }, result)
}

/// Which percentiles are wanted.
pub struct Fractions {
    pub values: Vec<f64>,
    as_array: bool,
}

impl Fractions {
    /// Reads the second argument, and converts the first.
    fn of(call: &mut Call) -> Result<Self> {
        as_double(call, 0)?;
        let as_array = matches!(call.ty(1)?, HiveType::Array(_));
        call.convert(1, &if as_array { HiveType::array(HiveType::Double) } else { HiveType::Double })?;
        let Some(constant) = call.arguments[1].constant() else { bail!("argument 2 must be a constant") };
        let constant = constant.to_array()?;
        let values = if as_array { constant.as_list::<i32>().value(0) } else { constant };
        let values: Vec<_> = values.as_primitive::<Float64Type>().iter().flatten().collect();
        if let Some(outside) = values.iter().find(|value| !(0.0..=1.0).contains(*value)) {
            bail!("a fraction must be from 0 to 1, not {outside}");
        }
        Ok(Self { values, as_array })
    }

    fn result(&self) -> HiveType {
        if self.as_array { HiveType::array(HiveType::Double) } else { HiveType::Double }
    }

    /// Takes the percentiles of the groups that have rows, one group after another.
    pub fn finish(&self, percentiles: Vec<f64>, has_rows: Vec<bool>) -> Result<ArrayRef> {
        let sizes = has_rows.iter().map(|&has_rows| if has_rows { self.values.len() } else { 0 });
        if self.as_array {
            let nulls = sizes.clone().map(|size| size > 0).collect();
            return list_array(offsets(sizes)?, Arc::new(Float64Array::from(percentiles)), Some(nulls));
        }
        let mut percentiles = percentiles.into_iter();
        Ok(Arc::new(sizes.map(|size| if size > 0 { percentiles.next() } else { None }).collect::<Float64Array>()))
    }
}

/// Cuts `values` into a list for each group. An empty list is NULL.
pub fn lists_or_null<T>(groups: &[Vec<T>], values: ArrayRef) -> Result<ArrayRef> {
    let nulls = groups.iter().map(|group| !group.is_empty()).collect();
    list_array(offsets(groups.iter().map(Vec::len))?, values, Some(nulls))
}

/// Percentiles from a histogram, or with no fractions the histogram itself.
struct Binned {
    fractions: Option<Fractions>,
    limit: usize,
}

fn bin_fields() -> Vec<Column> {
    vec![Column::new("x", HiveType::Double), Column::new("y", HiveType::Double)]
}

fn growth(histogram: &mut Histogram, change: impl FnOnce(&mut Histogram)) -> usize {
    let before = histogram.bins.capacity();
    change(histogram);
    (histogram.bins.capacity() - before) * size_of::<Bin>()
}

impl Binned {
    fn settled(&self, histogram: &Histogram) -> Histogram {
        let mut settled = histogram.clone();
        settled.settle(self.limit);
        settled
    }
}

impl Fold for Binned {
    type State = Histogram;

    fn result(&self) -> HiveType {
        self.fractions.as_ref().map_or_else(|| HiveType::array(HiveType::Struct(bin_fields())), Fractions::result)
    }

    fn update(&self, arguments: &[ArrayRef], rows: impl Rows, states: &mut [Histogram]) -> Result<usize> {
        let values = arguments[0].as_primitive::<Float64Type>().values();
        Ok(rows
            .map(|(row, group)| growth(&mut states[group], |bins| bins.add(with_one_nan(values[row]), self.limit)))
            .sum())
    }

    fn save(&self, histogram: &Histogram, out: &mut Vec<u8>) {
        save_doubles(histogram.bins.iter().flat_map(|bin| [bin.centre, bin.height]), out);
    }

    fn merge(&self, histogram: &mut Histogram, saved: &[u8]) -> usize {
        let bins = saved_doubles(saved).map(|[centre, height]| Bin { centre, height });
        growth(histogram, |histogram| histogram.extend(bins, self.limit))
    }

    fn finish(&self, states: &[Histogram]) -> Result<ArrayRef> {
        let histograms = states.iter().map(|histogram| self.settled(histogram));
        if let Some(fractions) = &self.fractions {
            let (mut percentiles, mut has_rows) = (Vec::new(), Vec::new());
            for histogram in histograms {
                let wanted = if histogram.bins.is_empty() { &[] } else { &fractions.values[..] };
                percentiles.extend(wanted.iter().map(|&fraction| histogram.quantile(fraction)));
                has_rows.push(!histogram.bins.is_empty());
            }
            return fractions.finish(percentiles, has_rows);
        }
        let groups: Vec<_> = histograms.map(|histogram| histogram.bins).collect();
        let column = |part: fn(&Bin) -> f64| -> ArrayRef {
            Arc::new(Float64Array::from_iter_values(groups.iter().flatten().map(part)))
        };
        let columns = vec![column(|bin| bin.centre), column(|bin| bin.height)];
        lists_or_null(&groups, Arc::new(StructArray::try_new(struct_fields(&bin_fields()), columns, None)?))
    }
}
