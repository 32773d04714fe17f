//! What a manifest records of each column of a file, so that a scan can pass the file over.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{self, max, min};
use arrow::datatypes::{
    ArrowNumericType, DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type,
};
use combdb_formats::{Error, Literal, Properties, Result};
use serde::{Deserialize, Serialize};

use crate::transform::truncated;
use crate::value::{encode, order};
use crate::{Field, Type};

/// By field id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metrics {
    pub(crate) sizes: Vec<(i32, i64)>,
    pub(crate) values: Vec<(i32, i64)>,
    pub(crate) nulls: Vec<(i32, i64)>,
    pub(crate) nans: Vec<(i32, i64)>,
    pub(crate) lower: Vec<(i32, Vec<u8>)>,
    pub(crate) upper: Vec<(i32, Vec<u8>)>,
}

/// How much is recorded of a column.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Mode {
    None,
    Counts,
    /// With the greatest length of a bound.
    Bounds(usize),
}

impl Mode {
    pub fn of(field: &Field, properties: &Properties) -> Result<Self> {
        let keys =
            [format!("write.metadata.metrics.column.{}", field.name), "write.metadata.metrics.default".to_owned()];
        let (key, value) = keys
            .iter()
            .find_map(|key| Some((&key[..], properties.get(key)?.trim().to_lowercase())))
            .unwrap_or(("", "truncate(16)".into()));
        let length = value.strip_prefix("truncate(").and_then(|rest| rest.strip_suffix(')')?.parse().ok());
        let mode = match (value.as_str(), length) {
            ("none", _) => Self::None,
            ("counts", _) => Self::Counts,
            ("full", _) => Self::Bounds(usize::MAX),
            (_, Some(length @ 1..)) => Self::Bounds(length),
            _ => return Err(Error::invalid(format!("{key}={value} is not none, counts, truncate(LENGTH) or full"))),
        };
        Ok(if field.ty.is_primitive() { mode } else { Self::None })
    }
}

/// Gathers the metrics of one file.
pub struct Tally(Vec<ColumnTally>);

struct ColumnTally {
    id: i32,
    ty: Type,
    mode: Mode,
    rows: i64,
    nulls: i64,
    nans: i64,
    bounds: Option<[Literal; 2]>,
}

impl Tally {
    pub(crate) fn new(fields: &[Field], modes: &[Mode]) -> Self {
        let blank = |(Field { id, ty, .. }, mode): (&Field, &Mode)| ColumnTally {
            id: *id,
            ty: ty.clone(),
            mode: *mode,
            rows: 0,
            nulls: 0,
            nans: 0,
            bounds: None,
        };
        Self(fields.iter().zip(modes).map(blank).collect())
    }

    pub fn add(&mut self, columns: &[ArrayRef]) {
        for (tally, array) in self.0.iter_mut().zip(columns) {
            tally.rows += array.len() as i64;
            tally.nulls += array.null_count() as i64;
            let is_needed = matches!(tally.mode, Mode::Bounds(_))
                || (tally.mode == Mode::Counts && array.data_type().is_floating());
            let Some([least, most]) = is_needed.then(|| bounds(array, &mut tally.nans)).flatten() else { continue };
            let [lower, upper] = tally.bounds.get_or_insert_with(|| [least.clone(), most.clone()]);
            if order(&least, lower).is_lt() {
                *lower = least;
            }
            if order(upper, &most).is_lt() {
                *upper = most;
            }
        }
    }

    pub fn finish(&self) -> Metrics {
        let mut metrics = Metrics::default();
        for ColumnTally { id, ty, mode, rows, nulls, nans, bounds } in self.0.iter().filter(|it| it.mode != Mode::None)
        {
            metrics.values.push((*id, *rows));
            metrics.nulls.push((*id, *nulls));
            metrics.nans.extend(matches!(ty, Type::Float | Type::Double).then_some((*id, *nans)));
            let (Mode::Bounds(length), Some(bounds)) = (*mode, bounds) else { continue };
            let [lower, upper] = bounds.each_ref().map(|bound| encode(bound, ty));
            let length = if matches!(ty, Type::String | Type::Binary) { length } else { usize::MAX };
            metrics.lower.push((*id, truncated(&lower, ty, length).to_vec()));
            metrics.upper.extend(at_least(upper, ty, length).map(|bound| (*id, bound)));
        }
        metrics
    }
}

/// `None` if every value is NULL or NaN.
fn bounds(array: &ArrayRef, nans: &mut i64) -> Option<[Literal; 2]> {
    fn integers<T: ArrowNumericType<Native: Into<i128>>>(array: &ArrayRef) -> Option<[Literal; 2]> {
        let array = array.as_primitive::<T>();
        Some([min(array)?, max(array)?].map(|bound| Literal::Integer(bound.into())))
    }
    fn floats<T: ArrowNumericType<Native: Into<f64>>>(array: &ArrayRef, nans: &mut i64) -> Option<[Literal; 2]> {
        let values = || array.as_primitive::<T>().iter().flatten().map(Into::<f64>::into);
        *nans += values().filter(|value| value.is_nan()).count() as i64;
        let ordered = || values().filter(|value| !value.is_nan());
        Some([ordered().min_by(f64::total_cmp)?, ordered().max_by(f64::total_cmp)?].map(Literal::Float))
    }
    match array.data_type() {
        DataType::Boolean => {
            let bounds = [compute::min_boolean(array.as_boolean())?, compute::max_boolean(array.as_boolean())?];
            Some(bounds.map(|bound| Literal::Integer(bound.into())))
        }
        DataType::Int32 => integers::<Int32Type>(array),
        DataType::Int64 => integers::<Int64Type>(array),
        DataType::Date32 => integers::<Date32Type>(array),
        DataType::Decimal128(..) => integers::<Decimal128Type>(array),
        DataType::Float32 => floats::<Float32Type>(array, nans),
        DataType::Float64 => floats::<Float64Type>(array, nans),
        DataType::Utf8View => {
            let array = array.as_string_view();
            Some(
                [compute::min_string_view(array)?, compute::max_string_view(array)?]
                    .map(|it| Literal::Bytes(it.into())),
            )
        }
        DataType::BinaryView => {
            let array = array.as_binary_view();
            Some(
                [compute::min_binary_view(array)?, compute::max_binary_view(array)?]
                    .map(|it| Literal::Bytes(it.into())),
            )
        }
        _ => None,
    }
}

/// A value of at most `length` characters or bytes that is not less than this one, if there is any.
pub(crate) fn at_least(value: Vec<u8>, ty: &Type, length: usize) -> Option<Vec<u8>> {
    let start = truncated(&value, ty, length);
    if start.len() == value.len() {
        return Some(value);
    }
    if *ty == Type::String {
        let start = str::from_utf8(start).ok()?;
        let (at, next) = start.char_indices().rev().find_map(|(at, last)| Some((at, (last..=char::MAX).nth(1)?)))?;
        return Some(format!("{}{next}", &start[..at]).into_bytes());
    }
    let at = start.iter().rposition(|byte| *byte < u8::MAX)?;
    Some([&start[..at], &[start[at] + 1]].concat())
}
