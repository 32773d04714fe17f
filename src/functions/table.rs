//! Table functions. Each is a scalar function that gives an array of structs, one for each row to yield.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, ListArray, StringViewBuilder, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Int64Type;
use combdb_types::arrays::struct_fields;
use combdb_types::value::ColumnView;
use combdb_types::{Column, HiveType};

use crate::call::Call;
use crate::error::bail;
use crate::kernel::Sink;
use crate::registry::{self, Binder, define};
use crate::scalar::collection::{list_array, offsets, pick, row_by_row};
use crate::scalar::{json, url};
use crate::{Environment, Result, Typed};

/// The most rows that `replicate_rows` makes of one batch.
const MAX_COPIES: usize = 1 << 26;

/// Takes the value of the next column.
pub type Push<'a> = &'a mut dyn FnMut(Option<&str>);

define! { Table:
    "explode", "explode(a)", "A row (col) for each element of an array, or (key, value) for each entry of a map."
        => |call| explode(call, false);
    "posexplode", "posexplode(a)", "As explode, with the position from 0 first: (pos, val)." => |call| explode(call, true);
    "inline", "inline(array)", "A row for each struct of an array." => |mut call| match call.element(0)? {
        HiveType::Struct(_) => call.take().map(|[structs]| structs),
        _ => Err(call.wrong_type(0, "an array of structs")),
    };
    "stack", "stack(n, a, ...)", "The values, laid out in n rows." => stack;
    "json_tuple", "json_tuple(json, key, ...)", "One row, with the value of each key of a JSON object." => |call| {
        tuple(call, json::members)
    };
    "parse_url_tuple", "parse_url_tuple(url, part, ...)", "One row, with each part of a URL; 'QUERY:key' picks one value."
        => |call| tuple(call, url::parts);
    "replicate_rows", "replicate_rows(n, a, ...)", "n copies of the row (n, a, ...)." => replicate_rows;
    "get_sql_schema", "get_sql_schema(query)", "A row (col_name, col_type) for each column of a query, which is not run."
        => |_| bail!("the query must be one constant string");
}

/// Binds a table function, as an `ARRAY<STRUCT<...>>` with one element for each row that it yields.
///
/// The fields have Hive's default column names. A NULL or empty array is no rows; a NULL element is a row of NULLs.
pub fn table_function(name: &str, arguments: Vec<Typed>, environment: &Environment) -> Result<Typed> {
    let function = registry::find(name)?;
    let Binder::Table(bind) = function.binder else { bail!("{name} is not a table function") };
    Call::bind(function, None, arguments, environment, bind)
}

fn numbered(prefix: &str, types: impl Iterator<Item = HiveType>) -> Vec<Column> {
    types.enumerate().map(|(index, ty)| Column::new(format!("{prefix}{index}"), ty)).collect()
}

fn rows_of(columns: &[Column]) -> HiveType {
    HiveType::array(HiveType::Struct(columns.to_vec()))
}

fn structs(columns: &[Column], arrays: Vec<ArrayRef>) -> Result<ArrayRef> {
    Ok(Arc::new(StructArray::try_new(struct_fields(columns), arrays, None)?))
}

fn explode(mut call: Call, with_position: bool) -> Result<Typed> {
    call.expect_count(1..=1)?;
    let mut columns = match call.ty(0)? {
        HiveType::Map(key, value) => vec![Column::new("key", *key), Column::new("value", *value)],
        HiveType::Array(_) | HiveType::Void => {
            vec![Column::new(if with_position { "val" } else { "col" }, call.element(0)?)]
        }
        _ => return Err(call.wrong_type(0, "an array or a map")),
    };
    columns.splice(0..0, with_position.then(|| Column::new("pos", HiveType::Int)));
    call.unary(rows_of(&columns), move |collections| {
        let (starts, mut arrays) = match collections.as_map_opt() {
            Some(maps) => (maps.offsets(), maps.entries().columns().to_vec()),
            None => {
                let lists: &ListArray = collections.as_list();
                (lists.offsets(), vec![lists.values().clone()])
            }
        };
        if with_position {
            arrays.insert(0, positions(starts, arrays[0].len()));
        }
        list_array(starts.clone(), structs(&columns, arrays)?, collections.nulls().cloned())
    })
}

fn positions(starts: &OffsetBuffer<i32>, elements: usize) -> ArrayRef {
    let mut positions = vec![0; elements];
    for row in 0..starts.len() - 1 {
        positions[ColumnView::children(starts, row)].iter_mut().zip(0..).for_each(|(slot, position)| *slot = position);
    }
    Arc::new(Int32Array::from(positions))
}

fn stack(mut call: Call) -> Result<Typed> {
    call.expect_count(2..)?;
    let height = call.constant_count(0)?;
    if height > call.arguments.len() + usize::from(u16::MAX) {
        bail!("{height} rows are too many for {} values", call.arguments.len() - 1);
    }
    let width = (call.arguments.len() - 1).div_ceil(height);
    call.arguments.resize(1 + height * width, Typed::null(&HiveType::Void)?);
    let types = (1..=width).map(|first| call.unify((first..=height * width).step_by(width)));
    let columns = numbered("col", types.collect::<Result<Vec<_>>>()?.into_iter());
    call.kernel(rows_of(&columns), move |operands, rows| {
        let column = |index: usize| row_by_row(operands[1 + index..].iter().step_by(width), rows, &columns[index].ty);
        let stacked = structs(&columns, (0..width).map(column).collect::<Result<_>>()?)?;
        list_array(offsets(std::iter::repeat_n(height, rows))?, stacked, None)
    })
}

/// One row of text. `extract` takes the first argument and the others, and gives a value for each of the others.
fn tuple(mut call: Call, extract: fn(&str, &[&str], Push)) -> Result<Typed> {
    call.expect_count(2..)?;
    (0..call.arguments.len()).try_for_each(|index| call.convert(index, &HiveType::String))?;
    let columns = numbered("c", call.arguments[1..].iter().map(|_| HiveType::String));
    call.kernel(rows_of(&columns), move |operands, rows| {
        let texts: Vec<_> = operands.iter().map(|operand| (operand, operand.array.as_string_view())).collect();
        let mut builders: Vec<_> = columns.iter().map(|_| StringViewBuilder::with_capacity(rows)).collect();
        let mut arguments = vec![];
        for row in 0..rows {
            arguments.clear();
            arguments.extend(texts.iter().map(|(operand, texts)| {
                if texts.is_valid(operand.index(row)) { texts.value(operand.index(row)) } else { "" }
            }));
            let mut unfilled = builders.iter_mut();
            extract(arguments[0], &arguments[1..], &mut |value| {
                unfilled.next().map_or((), |column| column.append_option(value))
            });
            unfilled.for_each(StringViewBuilder::append_null);
        }
        let arrays = builders.into_iter().map(Sink::into_array).collect::<Result<_>>()?;
        list_array(offsets(std::iter::repeat_n(1, rows))?, structs(&columns, arrays)?, None)
    })
}

fn replicate_rows(mut call: Call) -> Result<Typed> {
    call.expect_count(2..)?;
    call.convert(0, &HiveType::BigInt)?;
    let columns = numbered("col", call.arguments.iter().map(|argument| argument.ty.clone()));
    call.kernel(rows_of(&columns), move |operands, rows| {
        let arrays = operands.iter().map(|operand| operand.expanded(rows)).collect::<Result<Vec<_>>>()?;
        let counts: Vec<_> =
            arrays[0].as_primitive::<Int64Type>().iter().map(|n| n.unwrap_or(0).max(0) as usize).collect();
        if counts.iter().fold(0, |total, &count| count.saturating_add(total)) > MAX_COPIES {
            bail!("one batch makes more than {MAX_COPIES} rows");
        }
        let copies = counts.iter().zip(0..).flat_map(|(&count, row)| std::iter::repeat_n(row, count));
        let copies = pick(&structs(&columns, arrays)?, copies.collect::<Vec<u32>>())?;
        list_array(offsets(counts)?, copies, None)
    })
}
