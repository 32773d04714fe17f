//! Single values, as Python's objects.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};
use chrono_tz::Tz;
use combdb_hiveql::Parameter;
use combdb_types::value::{Printer, civil};
use combdb_types::{Column, HiveType};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyBytes, PyDate, PyDateTime, PyDelta, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyTzInfo,
};

use crate::worker::Fault;

type Objects<'py> = Vec<Bound<'py, PyAny>>;

/// A list with a tuple for each row.
pub fn tuples<'py>(
    py: Python<'py>,
    batches: &[RecordBatch],
    columns: &[Column],
    zone: Tz,
) -> PyResult<Bound<'py, PyList>> {
    let rows = PyList::empty(py);
    for batch in batches {
        py.check_signals()?;
        let values = batch.columns().iter().zip(columns).map(|(array, Column { name, ty })| {
            objects(py, array, ty, zone).map_err(|error| {
                if error.is_instance_of::<pyo3::exceptions::PyValueError>(py) {
                    Fault::Data(format!("column {name}: {}", error.value(py))).raise(py)
                } else {
                    error
                }
            })
        });
        let values = values.collect::<PyResult<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            rows.append(PyTuple::new(py, values.iter().map(|column| &column[row]))?)?;
        }
    }
    Ok(rows)
}

/// The first rows, as Hive prints them.
pub fn texts(batches: &[RecordBatch], columns: &[Column], zone: Tz, rows: usize) -> Result<Vec<Vec<String>>, Fault> {
    let mut texts = Vec::new();
    for batch in batches {
        let printers = batch.columns().iter().zip(columns).map(|(array, column)| Printer::new(array, &column.ty, zone));
        let printers = printers.collect::<Result<Vec<_>, _>>().map_err(|cause| Fault::Data(cause.to_string()))?;
        for row in 0..batch.num_rows().min(rows - texts.len()) {
            texts.push(printers.iter().map(|printer| printed(printer, row)).collect());
        }
    }
    Ok(texts)
}

fn printed(printer: &Printer, row: usize) -> String {
    let mut text = Vec::new();
    printer.print(row, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}

/// `object` is called for the rows that are not NULL.
fn each<'py, T: IntoPyObject<'py>>(
    py: Python<'py>,
    array: &ArrayRef,
    mut object: impl FnMut(usize) -> PyResult<T>,
) -> PyResult<Objects<'py>> {
    let nulls = array.logical_nulls();
    let value = |row| match &nulls {
        Some(nulls) if nulls.is_null(row) => Ok(py.None().into_bound(py)),
        _ => object(row)?.into_bound_py_any(py),
    };
    (0..array.len()).map(value).collect()
}

fn numbers<'py, T: ArrowPrimitiveType<Native: IntoPyObject<'py>>>(
    py: Python<'py>,
    array: &ArrayRef,
) -> PyResult<Objects<'py>> {
    let values = array.as_primitive::<T>().values();
    each(py, array, |row| Ok(values[row]))
}

fn objects<'py>(py: Python<'py>, array: &ArrayRef, ty: &HiveType, zone: Tz) -> PyResult<Objects<'py>> {
    let printer = || Printer::new(array, ty, zone).map_err(|cause| Fault::Data(cause.to_string()).raise(py));
    let nanos = |row| array.as_primitive::<Decimal128Type>().value(row);
    match ty {
        HiveType::Void => each(py, array, |_| Ok(py.None())),
        HiveType::Boolean => each(py, array, |row| Ok(array.as_boolean().value(row))),
        HiveType::TinyInt => numbers::<Int8Type>(py, array),
        HiveType::SmallInt => numbers::<Int16Type>(py, array),
        HiveType::Int => numbers::<Int32Type>(py, array),
        HiveType::BigInt => numbers::<Int64Type>(py, array),
        HiveType::Float => numbers::<Float32Type>(py, array),
        HiveType::Double => numbers::<Float64Type>(py, array),
        HiveType::Decimal { .. } => {
            let (decimal, printer) = (py.import("decimal")?.getattr("Decimal")?, printer()?);
            each(py, array, |row| decimal.call1((printed(&printer, row),)))
        }
        HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) => {
            let texts = array.as_string_view();
            each(py, array, |row| Ok(texts.value(row)))
        }
        HiveType::Binary => each(py, array, |row| Ok(PyBytes::new(py, array.as_binary_view().value(row)))),
        HiveType::Date => each(py, array, |row| {
            let (year, month, day) = civil::civil_from_days(array.as_primitive::<Date32Type>().value(row));
            PyDate::new(py, year, month as u8, day as u8)
        }),
        HiveType::Timestamp => each(py, array, |row| datetime(py, nanos(row), None)),
        HiveType::TimestampLocalTz => {
            let utc = PyTzInfo::utc(py)?.to_owned();
            let own = if zone == Tz::UTC { utc.clone() } else { PyTzInfo::timezone(py, zone.name())? };
            each(py, array, |row| datetime(py, nanos(row), Some(&utc))?.call_method1("astimezone", (&own,)))
        }
        HiveType::IntervalDayTime => each(py, array, |row| {
            let (days, nanos) = civil::split_timestamp(nanos(row));
            PyDelta::new(py, days, (nanos / civil::NANOS_PER_SECOND) as i32, microseconds(py, nanos)? as i32, true)
        }),
        HiveType::IntervalYearMonth => printer().and_then(|printer| each(py, array, |row| Ok(printed(&printer, row)))),
        HiveType::Array(element) => {
            let list = array.as_list::<i32>();
            let (elements, range) = children(py, list.values(), list.offsets(), element, zone)?;
            each(py, array, |row| PyList::new(py, &elements[range(row)]))
        }
        HiveType::Map(key, value) => {
            let map = array.as_map();
            let (keys, range) = children(py, map.keys(), map.offsets(), key, zone)?;
            let (values, _) = children(py, map.values(), map.offsets(), value, zone)?;
            each(py, array, |row| dict(py, keys[range(row)].iter().zip(&values[range(row)])))
        }
        HiveType::Struct(_) | HiveType::Union(_) => {
            let own = array.as_struct();
            let names =
                own.column_names().into_iter().map(|name| PyString::new(py, name).into_any()).collect::<Vec<_>>();
            let fields =
                own.columns().iter().zip(combdb_types::nested::parts(ty)).map(|(it, ty)| objects(py, it, ty, zone));
            let fields = fields.collect::<PyResult<Vec<_>>>()?;
            each(py, array, |row| dict(py, names.iter().zip(fields.iter().map(|field| &field[row]))))
        }
    }
}

/// The children of some lists, and where those of each row are.
fn children<'a, 'py>(
    py: Python<'py>,
    all: &ArrayRef,
    offsets: &'a [i32],
    ty: &HiveType,
    zone: Tz,
) -> PyResult<(Objects<'py>, impl Fn(usize) -> std::ops::Range<usize> + use<'a>)> {
    let place = move |row: usize| (offsets[row] - offsets[0]) as usize;
    let own = all.slice(offsets[0] as usize, place(offsets.len() - 1));
    Ok((objects(py, &own, ty, zone)?, move |row| place(row)..place(row + 1)))
}

fn dict<'a, 'py: 'a>(
    py: Python<'py>,
    entries: impl Iterator<Item = (&'a Bound<'py, PyAny>, &'a Bound<'py, PyAny>)>,
) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    entries.into_iter().try_for_each(|(key, value)| dict.set_item(key, value))?;
    Ok(dict)
}

fn datetime<'py>(
    py: Python<'py>,
    nanos: i128,
    zone: Option<&Bound<'py, PyTzInfo>>,
) -> PyResult<Bound<'py, PyDateTime>> {
    let (days, nanos) = civil::split_timestamp(nanos);
    let ((year, month, day), seconds) = (civil::civil_from_days(days), nanos / civil::NANOS_PER_SECOND);
    let (hour, minute, second) = ((seconds / 3600) as u8, (seconds / 60 % 60) as u8, (seconds % 60) as u8);
    PyDateTime::new(py, year, month as u8, day as u8, hour, minute, second, microseconds(py, nanos)?, zone)
}

/// Those within the second.
fn microseconds(py: Python, nanos: i64) -> PyResult<u32> {
    if nanos % 1000 != 0 {
        let text = "Python's times hold no nanoseconds, so they were dropped; .arrow(), .df() and .pl() keep them";
        py.import("combdb._errors")?.call_method1("warn", (text,))?;
    }
    Ok((nanos % civil::NANOS_PER_SECOND / 1000) as u32)
}

/// The commonest types are taken here, and `_parameters.py` says what any other value is.
pub fn parameter(value: &Bound<PyAny>) -> PyResult<Parameter> {
    if value.is_none() {
        return Ok(Parameter::Null);
    } else if value.is_exact_instance_of::<PyBool>() {
        return value.extract().map(Parameter::Boolean);
    } else if value.is_exact_instance_of::<PyFloat>() {
        return value.extract().map(Parameter::Double);
    } else if value.is_exact_instance_of::<PyString>() {
        return value.extract().map(Parameter::String);
    } else if let Some(integer) = value.cast_exact::<PyInt>().ok().and_then(|it| it.extract().ok()) {
        return Ok(Parameter::Integer(integer));
    }
    let described = value.py().import("combdb._parameters")?.call_method1("describe", (value,))?;
    let (kind, value): (String, Bound<PyAny>) = described.extract()?;
    Ok(match kind.as_str() {
        "decimal" => Parameter::Decimal(value.extract()?),
        "binary" => Parameter::Binary(value.cast::<PyBytes>()?.as_bytes().to_vec()),
        "date" => Parameter::Date(value.extract()?),
        "timestamp" => Parameter::Timestamp(value.extract()?),
        "instant" => Parameter::TimestampLocalTz(value.extract()?),
        "array" => Parameter::Array(value.try_iter()?.map(|element| parameter(&element?)).collect::<PyResult<_>>()?),
        "map" => {
            let entry = |(key, value): (Bound<PyAny>, Bound<PyAny>)| Ok((parameter(&key)?, parameter(&value)?));
            Parameter::Map(value.cast::<PyDict>()?.iter().map(entry).collect::<PyResult<_>>()?)
        }
        _ => parameter(&value)?,
    })
}
