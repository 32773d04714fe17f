//! Spark's functions of maps.

use std::sync::Arc;

use arrow::array::{Array, BooleanArray, StructArray};
use arrow::compute::nullif;
use combdb_types::arrays::struct_fields;
use combdb_types::{Column, HiveType};

use crate::call::Call;
use crate::error::bail;
use crate::registry::define;
use crate::scalar::collection::adopt_empty;
use crate::scalar::flat::Flat;
use crate::{Result, Typed};

define! { Scalar:
    "map_entries", "map_entries(map)", "An array with a struct of key and value for each entry." => entries;
    "map_from_entries", "map_from_entries(array)",
        "A map from structs of two fields, a key and a value. NULL if any struct is NULL." => from_entries;
    "map_from_arrays", "map_from_arrays(keys, values)", "A map from two arrays of one length." => from_arrays;
    "map_concat", "map_concat(a, ...)", "A map of the entries of all the maps." => |mut call| {
        call.expect_count(1..)?;
        let all = 0..call.arguments.len();
        adopt_empty(&mut call, all.clone())?;
        call.unify(all)?;
        key_and_value(&mut call, 0)?;
        let entries = call.arguments.drain(..).map(|map| crate::call("map_entries", vec![map], call.environment));
        let entries = entries.collect::<Result<_>>()?;
        call.arguments = vec![crate::call("concat", entries, call.environment)?];
        from_entries(call)
    };
    "map_contains_key", "map_contains_key(map, key)", "Whether the map has the key." => |mut call| {
        let ([map, key], environment) = (call.take()?, call.environment);
        let keys = crate::field(crate::call("map_entries", vec![map], environment)?, "key")?;
        crate::call(">", vec![crate::call("array_position", vec![keys, key], environment)?, Typed::int(0)], environment)
    };
}

/// The types within a map argument. A NULL is converted to a map.
pub fn key_and_value(call: &mut Call, index: usize) -> Result<[HiveType; 2]> {
    if call.ty(index)? == HiveType::Void {
        call.convert(index, &HiveType::map(HiveType::String, HiveType::String))?;
    }
    match call.ty(index)? {
        HiveType::Map(key, value) => Ok([*key, *value]),
        _ => Err(call.wrong_type(index, "a map")),
    }
}

fn entries(mut call: Call) -> Result<Typed> {
    call.expect_count(1..=1)?;
    let [key, value] = key_and_value(&mut call, 0)?;
    let columns = vec![Column::new("key", key), Column::new("value", value)];
    let fields = struct_fields(&columns);
    call.unary(HiveType::array(HiveType::Struct(columns)), move |maps| {
        let flat = Flat::of(maps)?;
        flat.list(Arc::new(StructArray::try_new(fields.clone(), flat.keys_and_values().into(), None)?))
    })
}

fn map_type(key: &HiveType, value: &HiveType) -> Result<HiveType> {
    if !key.is_primitive() {
        bail!("a key must be of a primitive type, not {key}");
    }
    Ok(HiveType::map(key.clone(), value.clone()))
}

fn from_entries(mut call: Call) -> Result<Typed> {
    call.expect_count(1..=1)?;
    if call.ty(0)? == HiveType::Void {
        return Typed::null(&HiveType::map(HiveType::String, HiveType::String));
    }
    let ty = match call.element(0)? {
        HiveType::Struct(fields) if fields.len() == 2 => map_type(&fields[0].ty, &fields[1].ty)?,
        _ => return Err(call.wrong_type(0, "an array of structs with two fields")),
    };
    let last_wins = call.environment.last_map_key_wins;
    call.unary(ty.clone(), move |lists| {
        let mut flat = Flat::of(lists)?;
        if let Some(nulls) = flat.elements.nulls() {
            let has_null: BooleanArray = flat.rows().map(|mut row| Some(row.any(|at| nulls.is_null(at)))).collect();
            flat = Flat::of(&nullif(lists, &has_null)?)?;
        }
        flat.map_of_new_keys(&ty, flat.keys_and_values(), last_wins)
    })
}

fn from_arrays(mut call: Call) -> Result<Typed> {
    call.expect_count(2..=2)?;
    let (ty, last_wins) = (map_type(&call.element(0)?, &call.element(1)?)?, call.environment.last_map_key_wins);
    call.kernel(ty.clone(), move |operands, rows| {
        let parts = [Flat::of(&operands[0].expanded(rows)?)?, Flat::of(&operands[1].expanded(rows)?)?];
        let (shape, columns) = Flat::zip(&parts)?;
        for row in (0..rows).filter(|&row| shape.is_valid(row)) {
            let [keys, values] = [0, 1].map(|part| parts[part].row(row).len());
            if keys != values {
                bail!("there are {keys} keys, but {values} values");
            }
        }
        shape.map_of_new_keys(&ty, [columns[0].clone(), columns[1].clone()], last_wins)
    })
}
