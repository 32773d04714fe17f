//! `first` and `last`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, new_null_array};
use arrow::compute::SortOptions;
use arrow::row::{RowConverter, SortField};
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;
use datafusion_expr::SortExpr;
use datafusion_functions_window::nth_value::{first_value_udwf, last_value_udwf};

use super::Aggregation;
use super::basic::value_type;
use super::fold::{Fold, Rows};
use crate::call::Call;
use crate::canonical::row_bytes;
use crate::error::bail;
use crate::recipe::{Entry, Origin};
use crate::window::{edge, value_and_skips_nulls};
use crate::{Environment, Result, Typed};

/// Each value becomes bytes, which are not NULL unless the row is to be skipped.
pub fn bind(mut call: Call, rows: Aggregation, is_last: bool) -> Result<Typed> {
    if let Some(over) = rows.over {
        if rows.distinct {
            bail!("does not take DISTINCT with OVER");
        }
        return edge(call, over, if is_last { last_value_udwf() } else { first_value_udwf() });
    }
    let (value, skips_nulls) = value_and_skips_nulls(&mut call)?;
    call.arguments = vec![value];
    let ty = value_type(&mut call)?;
    let converter = Arc::new(RowConverter::new(vec![SortField::new(arrow_type(&ty))])?);
    let (null, encoder) = (converter.convert_columns(&[new_null_array(&arrow_type(&ty), 1)])?, converter.clone());
    let encode = call.step(if skips_nulls { "bytes unless null" } else { "bytes" }, call.arguments.clone());
    let mut decode = call.step("from bytes", vec![]);
    call.arguments = vec![encode.unary(HiveType::Binary, move |values| {
        let nulls = if skips_nulls { values.nulls() } else { None };
        Ok(row_bytes(&encoder.convert_columns(std::slice::from_ref(values))?, nulls))
    })?];
    decode.arguments = vec![Aggregation { distinct: false, ..rows }.fold(call, 1, Edge { is_last })?];
    decode.unary(ty, move |bytes| {
        let parser = converter.parser();
        let rows = bytes.as_binary_view().iter().map(|row| row.map_or(null.row(0), |row| parser.parse(row)));
        Ok(converter.convert_rows(rows)?.swap_remove(0))
    })
}

/// Binds `first` or `last` for rows that were sorted by `order`, which their order of arrival need not show.
pub fn edge_in_order(
    name: &str,
    arguments: Vec<Typed>,
    order: &[SortExpr],
    environment: &Environment,
) -> Result<Typed> {
    Call::bind(crate::registry::find(name)?, None, arguments, environment, |mut call| {
        let (value, skips_nulls) = value_and_skips_nulls(&mut call)?;
        // Only the keys' Arrow types matter, which their values tell.
        let keys = order.iter().map(|key| Typed::new(key.expr.clone(), HiveType::Void)).collect();
        let mut key = sort_bytes(keys, order.iter().map(|key| (!key.asc, key.nulls_first)).collect(), environment)?;
        if skips_nulls {
            let is_present = crate::call("isnotnull", vec![value.clone()], environment)?;
            key = crate::call("when", vec![is_present, key], environment)?;
        }
        crate::aggregate(if name == "last" { "max_by" } else { "min_by" }, vec![value, key], false, environment)
    })
}

/// Bytes that sort as the keys do. `order` says whether each descends, and has its NULLs first.
pub(crate) fn sort_bytes(keys: Vec<Typed>, order: Vec<(bool, bool)>, environment: &Environment) -> Result<Typed> {
    let origin = Origin::new(Entry::SortBytes(order.clone()), &keys);
    Call::new(origin, format!("sort bytes {order:?}"), keys, environment).kernel(HiveType::Binary, move |keys, rows| {
        let keys = keys.iter().map(|key| key.expanded(rows)).collect::<Result<Vec<_>>>()?;
        let field = |(key, &(descending, nulls_first)): (&ArrayRef, &(bool, bool))| {
            SortField::new_with_options(key.data_type().clone(), SortOptions { descending, nulls_first })
        };
        let converter = RowConverter::new(keys.iter().zip(&order).map(field).collect())?;
        Ok(row_bytes(&converter.convert_columns(&keys)?, None))
    })
}

/// Keeps the first or the last bytes that it is given, which are never empty.
struct Edge {
    is_last: bool,
}

impl Fold for Edge {
    type State = Vec<u8>;

    const SHOWS_ORDER: bool = true;

    fn result(&self) -> HiveType {
        HiveType::Binary
    }

    fn update(&self, arguments: &[ArrayRef], rows: impl Rows, states: &mut [Vec<u8>]) -> Result<usize> {
        let values = arguments[0].as_binary_view();
        Ok(rows.map(|(row, group)| self.merge(&mut states[group], values.value(row))).sum())
    }

    fn save(&self, kept: &Vec<u8>, out: &mut Vec<u8>) {
        out.extend_from_slice(kept);
    }

    fn merge(&self, kept: &mut Vec<u8>, value: &[u8]) -> usize {
        let before = kept.capacity();
        if !value.is_empty() && (self.is_last || kept.is_empty()) {
            value.clone_into(kept);
        }
        kept.capacity() - before
    }

    fn finish(&self, states: &[Vec<u8>]) -> Result<ArrayRef> {
        Ok(Arc::new(states.iter().map(|kept| (!kept.is_empty()).then_some(kept)).collect::<BinaryViewArray>()))
    }
}
