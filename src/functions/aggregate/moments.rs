//! Variance, covariance and regression, updated in one pass in a way that keeps precision.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::datatypes::Float64Type;
use combdb_types::HiveType;

use super::fold::{Bounded, Fold, Rows, save_doubles, saved_doubles};
use super::{Aggregation, as_double, basic};
use crate::call::Call;
use crate::registry::define;
use crate::{Result, Typed, call};

define! { Aggregate:
    "variance" | "var_pop", "variance(x)", "The variance of a population."
        => |call, rows| of_one(call, rows, |m| m.population(m.xx));
    "var_samp", "var_samp(x)", "The variance of a sample." => |call, rows| of_one(call, rows, |m| m.sample(m.xx));
    "stddev" | "std" | "stddev_pop", "stddev(x)", "The standard deviation of a population."
        => |call, rows| of_one(call, rows, |m| m.population(m.xx).map(f64::sqrt));
    "stddev_samp", "stddev_samp(x)", "The standard deviation of a sample."
        => |call, rows| of_one(call, rows, |m| m.sample(m.xx).map(f64::sqrt));
    "covar_pop", "covar_pop(y, x)", "The covariance of a population."
        => |call, rows| of_pairs(call, rows, |m| m.population(m.xy));
    "covar_samp", "covar_samp(y, x)", "The covariance of a sample." => |call, rows| of_pairs(call, rows, |m| m.sample(m.xy));
    "corr", "corr(y, x)", "Pearson's correlation." => |call, rows| {
        of_pairs(call, rows, |m| (m.xx != 0.0 && m.yy != 0.0).then(|| m.xy / m.yy.sqrt() / m.xx.sqrt()))
    };
    "regr_slope", "regr_slope(y, x)", "The slope of the least-squares line." => |call, rows| of_pairs(call, rows, Moments::slope);
    "regr_intercept", "regr_intercept(y, x)", "Where the least-squares line meets x = 0."
        => |call, rows| of_pairs(call, rows, |m| m.slope().map(|slope| m.y_mean - slope * m.x_mean));
    "regr_r2", "regr_r2(y, x)", "The share of y's variance that the least-squares line explains." => |call, rows| {
        of_pairs(call, rows, |m| m.slope().map(|_| if m.yy == 0.0 { 1.0 } else { m.xy * m.xy / m.xx / m.yy }))
    };
    "regr_sxx", "regr_sxx(y, x)", "The sum of the squares of x's deviations."
        => |call, rows| of_pairs(call, rows, |m| (m.count > 0.0).then_some(m.xx));
    "regr_syy", "regr_syy(y, x)", "The sum of the squares of y's deviations."
        => |call, rows| of_pairs(call, rows, |m| (m.count > 0.0).then_some(m.yy));
    "regr_sxy", "regr_sxy(y, x)", "The sum of the products of the deviations."
        => |call, rows| of_pairs(call, rows, |m| (m.count > 0.0).then_some(m.xy));
    "regr_count", "regr_count(y, x)", "The number of pairs without a NULL."
        => |call, rows| call.expect_count(2..=2).and_then(|()| basic::count(call, rows));
    "regr_avgx", "regr_avgx(y, x)", "The mean of x over the pairs without a NULL." => |call, rows| mean(call, rows, 1);
    "regr_avgy", "regr_avgy(y, x)", "The mean of y over the pairs without a NULL." => |call, rows| mean(call, rows, 0);
}

fn of_one(call: Call, rows: Aggregation, statistic: fn(&Moments) -> Option<f64>) -> Result<Typed> {
    bind(call, rows, 1, statistic)
}

fn of_pairs(call: Call, rows: Aggregation, statistic: fn(&Moments) -> Option<f64>) -> Result<Typed> {
    bind(call, rows, 2, statistic)
}

fn bind(mut call: Call, rows: Aggregation, inputs: usize, statistic: fn(&Moments) -> Option<f64>) -> Result<Typed> {
    call.expect_count(inputs..=inputs)?;
    (0..inputs).try_for_each(|index| as_double(&mut call, index))?;
    rows.combine(call, inputs, Statistic(statistic))
}

fn mean(mut pairs: Call, rows: Aggregation, index: usize) -> Result<Typed> {
    let pair = pairs.take::<2>()?;
    let is_whole = call("isnotnull", vec![pair[1 - index].clone()], pairs.environment)?;
    pairs.arguments = vec![call("when", vec![is_whole, pair[index].clone()], pairs.environment)?];
    basic::average(pairs, rows)
}

/// `xx`, `yy` and `xy` are the sums of the products of deviations from the means.
#[derive(Clone, Copy, Default)]
struct Moments {
    count: f64,
    x_mean: f64,
    y_mean: f64,
    xx: f64,
    yy: f64,
    xy: f64,
}

impl Moments {
    #[inline]
    fn add(&mut self, [count, x_mean, y_mean, xx, yy, xy]: [f64; 6]) {
        let (x_step, y_step) = (x_mean - self.x_mean, y_mean - self.y_mean);
        let share = count / (self.count + count);
        let weight = self.count * share;
        self.count += count;
        self.x_mean += x_step * share;
        self.y_mean += y_step * share;
        self.xx += xx + weight * x_step * x_step;
        self.yy += yy + weight * y_step * y_step;
        self.xy += xy + weight * x_step * y_step;
    }

    fn parts(self) -> [f64; 6] {
        [self.count, self.x_mean, self.y_mean, self.xx, self.yy, self.xy]
    }

    fn population(&self, sum: f64) -> Option<f64> {
        (self.count > 0.0).then(|| sum / self.count)
    }

    fn sample(&self, sum: f64) -> Option<f64> {
        (self.count > 1.0).then(|| sum / (self.count - 1.0))
    }

    fn slope(&self) -> Option<f64> {
        (self.xx != 0.0).then(|| self.xy / self.xx)
    }
}

struct Statistic(fn(&Moments) -> Option<f64>);

impl Fold for Statistic {
    type State = Moments;

    fn result(&self) -> HiveType {
        HiveType::Double
    }

    fn update(&self, arguments: &[ArrayRef], rows: impl Rows, states: &mut [Moments]) -> Result<usize> {
        let [y, x] = [0, arguments.len() - 1].map(|index| arguments[index].as_primitive::<Float64Type>().values());
        rows.for_each(|(row, group)| {
            // A value deviates from itself by 0, but an infinite one by NaN, wherever among the rows it comes.
            let (xx, yy) = (0.0 * x[row], 0.0 * y[row]);
            states[group].add([1.0, x[row], y[row], xx, yy, xx + yy]);
        });
        Ok(0)
    }

    fn save(&self, state: &Moments, out: &mut Vec<u8>) {
        if state.count > 0.0 {
            save_doubles(state.parts(), out);
        }
    }

    fn merge(&self, state: &mut Moments, saved: &[u8]) -> usize {
        saved_doubles(saved).for_each(|other| state.add(other));
        0
    }

    fn finish(&self, states: &[Moments]) -> Result<ArrayRef> {
        Ok(Arc::new(states.iter().map(self.0).collect::<Float64Array>()))
    }
}

impl Bounded for Statistic {
    fn absorb(state: &mut Moments, other: &Moments) {
        if other.count > 0.0 {
            state.add(other.parts());
        }
    }
}
