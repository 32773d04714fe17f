//! Percentiles and histograms.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, StructArray};
use arrow::datatypes::Float64Type;
use combdb_types::arrays::struct_fields;
use combdb_types::{Column, HiveType};
use foldhash::HashMap;

use super::fold::{Fold, Rows, save_doubles, saved_doubles};
use super::histogram::{Bin, Histogram};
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

fn exact(mut call: Call, rows: Aggregation, interpolates: bool) -> Result<Typed> {
    call.expect_count(2..=2)?;
    let fold = Exact { fractions: Fractions::of(&mut call)?, interpolates };
    rows.fold(call, 1, fold)
}

/// Which percentiles are wanted.
struct Fractions {
    values: Vec<f64>,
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

    /// Takes each group's percentiles. A group of no rows has none.
    fn finish(&self, groups: impl Iterator<Item = Vec<f64>>) -> Result<ArrayRef> {
        if !self.as_array {
            return Ok(Arc::new(groups.map(|values| values.first().copied()).collect::<Float64Array>()));
        }
        let groups: Vec<_> = groups.collect();
        lists_or_null(&groups, Arc::new(Float64Array::from(groups.concat())))
    }
}

/// Cuts `values` into a list for each group. An empty list is NULL.
pub fn lists_or_null<T>(groups: &[Vec<T>], values: ArrayRef) -> Result<ArrayRef> {
    let nulls = groups.iter().map(|group| !group.is_empty()).collect();
    list_array(offsets(groups.iter().map(Vec::len))?, values, Some(nulls))
}

struct Exact {
    fractions: Fractions,
    interpolates: bool,
}

/// How often each value occurs, by its bits.
type Counts = HashMap<u64, f64>;

fn count(counts: &mut Counts, [value, times]: [f64; 2]) -> usize {
    let before = counts.len();
    *counts.entry(value.to_bits()).or_default() += times;
    (counts.len() - before) * 3 * size_of::<f64>()
}

impl Exact {
    fn percentiles(&self, counts: &Counts) -> Vec<f64> {
        let mut running: Vec<_> = counts.iter().map(|(&bits, &times)| (f64::from_bits(bits), times)).collect();
        running.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut total = 0.0;
        for (_, times) in &mut running {
            total += *times;
            *times = total;
        }
        let at = |position: f64| {
            running.get(running.partition_point(|(_, up_to)| *up_to <= position)).map(|(value, _)| *value)
        };
        let percentile = |fraction: &f64| {
            let position = (total - 1.0) * fraction;
            let (lower, higher) = (at(position.floor())?, at(position.ceil())?);
            let between = (position.ceil() - position) * lower + (position - position.floor()) * higher;
            Some(if self.interpolates && lower != higher { between } else { higher })
        };
        self.fractions.values.iter().filter_map(percentile).collect()
    }
}

impl Fold for Exact {
    type State = Counts;

    fn result(&self) -> HiveType {
        self.fractions.result()
    }

    fn update(&self, arguments: &[ArrayRef], rows: impl Rows, states: &mut [Counts]) -> Result<usize> {
        let values = arguments[0].as_primitive::<Float64Type>().values();
        Ok(rows.map(|(row, group)| count(&mut states[group], [with_one_nan(values[row]), 1.0])).sum())
    }

    fn save(&self, counts: &Counts, out: &mut Vec<u8>) {
        save_doubles(counts.iter().flat_map(|(&bits, &times)| [f64::from_bits(bits), times]), out);
    }

    fn merge(&self, counts: &mut Counts, saved: &[u8]) -> usize {
        saved_doubles(saved).map(|entry| count(counts, entry)).sum()
    }

    fn finish(&self, states: &[Counts]) -> Result<ArrayRef> {
        self.fractions.finish(states.iter().map(|counts| self.percentiles(counts)))
    }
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
            return fractions.finish(histograms.map(|histogram| {
                if histogram.bins.is_empty() {
                    return Vec::new();
                }
                fractions.values.iter().map(|&fraction| histogram.quantile(fraction)).collect()
            }));
        }
        let groups: Vec<_> = histograms.map(|histogram| histogram.bins).collect();
        let column = |part: fn(&Bin) -> f64| -> ArrayRef {
            Arc::new(Float64Array::from_iter_values(groups.iter().flatten().map(part)))
        };
        let columns = vec![column(|bin| bin.centre), column(|bin| bin.height)];
        lists_or_null(&groups, Arc::new(StructArray::try_new(struct_fields(&bin_fields()), columns, None)?))
    }
}
