//! Structs and unions.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int8Array, ListArray, StructArray};
use arrow::compute::nullif;
use arrow::datatypes::Int8Type;
use combdb_types::arrays::{struct_fields, union_fields};
use combdb_types::{Column, HiveType};

use super::collection::list_array;
use crate::call::Call;
use crate::error::bail;
use crate::kernel::arguments_of;
use crate::recipe::{Entry, Origin};
use crate::registry::define;
use crate::{Environment, Result, Typed, cast};

define! { Scalar:
    "struct", "struct(a, ...)", "A struct with fields named col1, col2 and so on." => |call| {
        let names = (1..=call.arguments.len()).map(|position| format!("col{position}")).collect();
        structure(call, names)
    };
    "named_struct", "named_struct(name, value, ...)", "A struct with fields of the given names." => |call| {
        if call.arguments.len() % 2 == 1 {
            return Err(call.wrong_count());
        }
        let name = |index| call.constant_text(index).map(str::to_lowercase);
        let names = (0..call.arguments.len()).step_by(2).map(name).collect::<Result<_>>()?;
        structure(call, names)
    };
    "create_union", "create_union(tag, a, ...)", "A union that holds the value which the tag, from 0, picks." => create_union;
    "extract_union", "extract_union(union[, tag])",
        "The value of one tag, or NULL. With no tag, each union within a value becomes a struct of tag_0, tag_1 and so on."
        => extract_union;
}

/// The values are the last of each field's arguments.
pub fn structure(call: Call, names: Vec<String>) -> Result<Typed> {
    call.expect_count(1..)?;
    let width = call.arguments.len() / names.len();
    let values = call.arguments.iter().skip(width - 1).step_by(width);
    let columns: Vec<_> =
        names.into_iter().zip(values).map(|(name, value)| Column::new(name, value.ty.clone())).collect();
    let fields = struct_fields(&columns);
    call.kernel(HiveType::Struct(columns), move |operands, rows| {
        let columns = operands.iter().skip(width - 1).step_by(width).map(|operand| operand.expanded(rows));
        Ok(Arc::new(StructArray::try_new(fields.clone(), columns.collect::<Result<_>>()?, None)?))
    })
}

pub fn field_position(fields: &[Column], name: &str) -> Result<usize> {
    let Some(position) = fields.iter().position(|field| field.name.eq_ignore_ascii_case(name)) else {
        let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
        bail!("the struct has no field {name}; its fields are {}", names.join(", "));
    };
    Ok(position)
}

/// `value.name`, of a struct or an array of structs.
pub fn field(value: Typed, name: &str) -> Result<Typed> {
    let (holder, in_array) =
        if let HiveType::Array(element) = &value.ty { (&**element, true) } else { (&value.ty, false) };
    let HiveType::Struct(fields) = holder else { bail!("{} is not a struct, so it has no field {name}", value.ty) };
    let position = field_position(fields, name)?;
    let Column { name, ty } = fields[position].clone();
    if let Some(parts) = arguments_of(&value.expr, &["struct"]) {
        return Ok(Typed::new(parts[position].clone(), ty));
    }
    let environment = Environment::default();
    let origin = Origin::new(Entry::Field(name.clone()), [&value]);
    let call = Call::new(origin, "field of", vec![value, Typed::string(name)], &environment);
    if !in_array {
        return call.unary(ty, move |structs| child(structs, position));
    }
    call.unary(HiveType::array(ty), move |lists| {
        let lists: &ListArray = lists.as_list();
        list_array(lists.offsets().clone(), child(lists.values(), position)?, lists.nulls().cloned())
    })
}

/// A field of a NULL struct is NULL.
fn child(structs: &ArrayRef, position: usize) -> Result<ArrayRef> {
    let child = structs.as_struct().column(position);
    match structs.nulls() {
        Some(nulls) => Ok(nullif(child, &BooleanArray::new(!nulls.inner(), None))?),
        None => Ok(child.clone()),
    }
}

fn create_union(mut call: Call) -> Result<Typed> {
    call.expect_count(2..=128)?;
    call.convert(0, &HiveType::TinyInt)?;
    let variants: Vec<_> = call.arguments[1..].iter().map(|variant| variant.ty.clone()).collect();
    let fields = union_fields(&variants);
    call.kernel(HiveType::Union(variants), move |operands, rows| {
        let mut columns = vec![operands[0].expanded(rows)?];
        let tags: Int8Array = columns[0].as_primitive::<Int8Type>().clone();
        if let Some(tag) = tags.iter().flatten().find(|&tag| tag as usize >= operands.len() - 1) {
            bail!("there is no value for the tag {tag}");
        }
        for (variant, operand) in operands[1..].iter().enumerate() {
            let is_other = BooleanArray::from_unary(&tags, |tag| tag as usize != variant);
            columns.push(nullif(&operand.expanded(rows)?, &is_other)?);
        }
        Ok(Arc::new(StructArray::try_new(fields.clone(), columns, tags.nulls().cloned())?))
    })
}

fn extract_union(mut call: Call) -> Result<Typed> {
    if call.arguments.len() == 1 {
        let [value] = call.take()?;
        let ty = without_unions(&value.ty);
        return cast(value, &ty, call.environment);
    }
    call.expect_count(2..=2)?;
    let HiveType::Union(variants) = call.ty(0)? else { return Err(call.wrong_type(0, "a union")) };
    let tag = call.constant_integer(1)?;
    let Some(ty) = variants.get(tag as usize) else { bail!("the union has no tag {tag}") };
    call.unary(ty.clone(), move |unions| child(unions, tag as usize + 1))
}

fn without_unions(ty: &HiveType) -> HiveType {
    match ty {
        HiveType::Array(element) => HiveType::array(without_unions(element)),
        HiveType::Map(key, value) => HiveType::map((**key).clone(), without_unions(value)),
        HiveType::Struct(fields) => {
            HiveType::Struct(fields.iter().map(|field| Column::new(&field.name, without_unions(&field.ty))).collect())
        }
        HiveType::Union(variants) => {
            let field = |(tag, variant)| Column::new(format!("tag_{tag}"), without_unions(variant));
            HiveType::Struct(variants.iter().enumerate().map(field).collect())
        }
        _ => ty.clone(),
    }
}
