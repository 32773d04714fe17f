//! `sequence`, of integers, dates and times.

use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Array, Decimal128Array, Int64Array};
use combdb_types::HiveType;
use combdb_types::arrays::NANOS;
use combdb_types::value::civil::{self, NANOS_PER_DAY};

use crate::call::Call;
use crate::error::bail;
use crate::kernel::{BIGINT, DURATION, MONTHS, Sink, TIMESTAMP};
use crate::rules::is_datetime;
use crate::scalar::collection::{list_array, offsets};
use crate::{Result, Typed, cast};

/// The most elements that a function makes out of nothing for one batch.
const MAX_ELEMENTS: usize = 1 << 26;

pub fn within_limit(elements: usize) -> Result<()> {
    if elements > MAX_ELEMENTS {
        bail!("the arrays of one batch would have over {MAX_ELEMENTS} elements");
    }
    Ok(())
}

pub fn sequence(mut call: Call) -> Result<Typed> {
    call.expect_count(2..=3)?;
    let (environment, count) = (call.environment, call.arguments.len());
    let ty = if is_datetime(&call.ty(0)?) { call.unify(0..2)? } else { call.unify(0..count)? };
    let held_as = match ty {
        HiveType::Date => HiveType::Date,
        _ if is_datetime(&ty) => HiveType::Timestamp,
        _ if ty.is_integer() => HiveType::BigInt,
        _ => bail!("the bounds must be integers, dates or times, not {ty}"),
    };
    let (result, is_dates) = (HiveType::array(held_as.clone()), held_as == HiveType::Date);
    let new_sink = move |_| Sequences { ty: held_as.clone(), values: vec![], lengths: vec![], is_valid: vec![] };
    let times = (TIMESTAMP, TIMESTAMP);
    let toward = |start: i128, stop: i128| if start <= stop { 1 } else { -1 };
    let made = match call.arguments.get(2).map(|step| step.ty.clone()) {
        None if ty.is_integer() => call.build((BIGINT, BIGINT), result, new_sink, move |(start, stop), sink| {
            sink.push_evenly(start.into(), stop.into(), toward(start.into(), stop.into()))
        }),
        Some(_) if ty.is_integer() => {
            call.build((BIGINT, BIGINT, BIGINT), result, new_sink, |(start, stop, step), sink| {
                sink.push_evenly(start.into(), stop.into(), step.into())
            })
        }
        None => call.build(times, result, new_sink, move |(start, stop), sink| {
            sink.push_evenly(start, stop, toward(start, stop) * i128::from(NANOS_PER_DAY))
        }),
        Some(HiveType::IntervalDayTime) => {
            call.build((times, DURATION), result, new_sink, move |((start, stop), step), sink| {
                if is_dates && step % i128::from(NANOS_PER_DAY) != 0 {
                    bail!("the step between dates must be whole days");
                }
                sink.push_evenly(start, stop, step)
            })
        }
        Some(HiveType::IntervalYearMonth) => {
            call.build((times, MONTHS), result, new_sink, |((start, stop), step), sink| {
                sink.push_months(start, stop, step)
            })
        }
        Some(_) => Err(call.wrong_type(2, "an interval")),
    };
    cast(made?, &HiveType::array(ty), environment)
}

/// Arrays of integers, or of times in nanoseconds.
struct Sequences {
    ty: HiveType,
    values: Vec<i128>,
    lengths: Vec<usize>,
    is_valid: Vec<bool>,
}

impl Sequences {
    fn push_evenly(&mut self, start: i128, stop: i128, step: i128) -> Result<()> {
        check_direction(start, stop, step)?;
        let steps = (stop - start).checked_div(step).unwrap_or(0);
        within_limit(usize::try_from(steps).unwrap_or(usize::MAX).saturating_add(self.values.len()))?;
        self.push((0..=steps).map(|count| start + count * step))
    }

    /// Each is counted from the start, so a short month does not move the days after it.
    fn push_months(&mut self, start: i128, stop: i128, step: i32) -> Result<()> {
        check_direction(start, stop, step.into())?;
        let (day, nanos) = civil::split_timestamp(start);
        let [first, last] = [day, civil::split_timestamp(stop).0].map(|day| {
            let (year, month, _) = civil::civil_from_days(day);
            year * 12 + month as i32
        });
        let steps = (last - first).checked_div(step).unwrap_or(0);
        let times = (0..=steps).map(|count| civil::join_timestamp(civil::add_months(day, count * step), nanos));
        self.push(times.filter(|time| (start.min(stop)..=start.max(stop)).contains(time)))
    }

    fn push(&mut self, values: impl Iterator<Item = i128>) -> Result<()> {
        let before = self.values.len();
        self.values.extend(values);
        self.lengths.push(self.values.len() - before);
        self.is_valid.push(true);
        within_limit(self.values.len())
    }
}

fn check_direction(start: i128, stop: i128, step: i128) -> Result<()> {
    if start != stop && (stop - start).signum() != step.signum() {
        bail!("the step does not lead from the start to the stop");
    }
    Ok(())
}

impl Sink for Sequences {
    fn push_null(&mut self) {
        self.lengths.push(0);
        self.is_valid.push(false);
    }

    fn into_array(self) -> Result<ArrayRef> {
        let values = self.values.iter();
        let values: ArrayRef = match self.ty {
            HiveType::BigInt => Arc::new(Int64Array::from_iter_values(values.map(|&value| value as i64))),
            HiveType::Date => Arc::new(Date32Array::from_iter_values(values.map(|&it| civil::split_timestamp(it).0))),
            _ => Arc::new(Decimal128Array::from(self.values).with_data_type(NANOS)),
        };
        list_array(offsets(self.lengths)?, values, Some(self.is_valid.into()))
    }
}
