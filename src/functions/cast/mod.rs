//! CAST.

mod primitive;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray, new_null_array};
use arrow::datatypes::{Decimal128Type, Fields};
use combdb_types::HiveType;
use combdb_types::arrays::{arrow_type, element_field, struct_fields, union_fields};
use combdb_types::value::write_decimal_trimmed;
use datafusion_expr::Expr;
use datafusion_expr::expr::Cast;

use crate::call::Call;
use crate::error::bail;
use crate::kernel::Number;
use crate::recipe::{Entry, Origin};
use crate::scalar::collection::map_array;
use crate::{Environment, Result, Typed};

type Converter = Box<dyn Fn(&ArrayRef) -> Result<ArrayRef> + Send + Sync>;

/// Converts as CAST and INSERT do. A value that does not convert becomes NULL. Nested types convert part by part.
pub fn cast(value: Typed, to: &HiveType, environment: &Environment) -> Result<Typed> {
    if is_held_alike(&value.ty, to) {
        return Ok(Typed::new(value.expr, to.clone()));
    }
    if is_widening(&value.ty, to) && value.constant().is_none() {
        return Ok(Typed::new(Expr::Cast(Cast::new(value.expr.into(), arrow_type(to))), to.clone()));
    }
    let Some(convert) = converter(&value.ty, to, environment)? else { bail!("cannot convert {} to {to}", value.ty) };
    let origin = Origin::new(Entry::Cast(to.clone()), [&value]);
    Call::new(origin, format!("cast to {to}"), vec![value], environment).unary(to.clone(), convert)
}

/// Converts to STRING as Java prints a value: unlike CAST, with no zeros to fill a scale, and `true` in lower case.
pub fn java_text(value: Typed, environment: &Environment) -> Result<Typed> {
    match value.ty {
        HiveType::Decimal { scale, .. } => {
            let digits = Number::<Decimal128Type>::new(value.ty.clone());
            let call = Call::new(Origin::new(Entry::JavaText, [&value]), "trimmed decimal", vec![value], environment);
            call.write(digits, move |digits, out| write_decimal_trimmed(out, digits, scale))
        }
        HiveType::Boolean => crate::call("lower", vec![cast(value, &HiveType::String, environment)?], environment),
        _ => cast(value, &HiveType::String, environment),
    }
}

/// A TIMESTAMP that is used as a number with no CAST counts its seconds in UTC. Anything else is left as it is.
pub(crate) fn timestamp_as_seconds(value: &mut Typed) {
    if value.ty == HiveType::Timestamp {
        value.ty = primitive::seconds();
    }
}

/// Converts the condition of WHERE, HAVING or ON to BOOLEAN.
pub fn condition(value: Typed, environment: &Environment) -> Result<Typed> {
    cast(value, &HiveType::Boolean, environment)
}

/// Whether every value of `from` is, as it stands, a value of `to`.
fn is_held_alike(from: &HiveType, to: &HiveType) -> bool {
    use HiveType::*;
    match (from, to) {
        (Varchar(_) | Char(_), String) => true,
        (Varchar(from) | Char(from), Varchar(to)) | (Char(from), Char(to)) => from <= to,
        (Array(from), Array(to)) => is_held_alike(from, to),
        _ => from == to,
    }
}

/// DataFusion looks through its own casts when it prunes, which is sound only for those that cannot fail.
fn is_widening(from: &HiveType, to: &HiveType) -> bool {
    use HiveType::*;
    matches!(
        (from, to),
        (TinyInt, SmallInt)
            | (TinyInt | SmallInt, Int)
            | (TinyInt | SmallInt | Int, BigInt)
            | (TinyInt | SmallInt | Int | BigInt, Float)
            | (TinyInt | SmallInt | Int | BigInt | Float, Double)
    )
}

/// `None` if Hive has no such conversion.
fn converter(from: &HiveType, to: &HiveType, environment: &Environment) -> Result<Option<Converter>> {
    use HiveType::*;
    let parts = |pairs: Vec<(&HiveType, &HiveType)>| -> Result<Option<Vec<Converter>>> {
        pairs.into_iter().map(|(from, to)| converter(from, to, environment)).collect()
    };
    Ok(match (from, to) {
        _ if is_held_alike(from, to) => Some(Box::new(|array| Ok(array.clone()))),
        (Void, _) => Some(all_null(to)),
        (Array(from), Array(to)) => converter(from, to, environment)?.map(|convert| elements(convert, to)),
        (Map(from_key, from), Map(key, value)) => {
            parts(vec![(from_key, key), (from, value)])?.map(|convert| entries(convert, key, value))
        }
        (Struct(from), Struct(to)) if from.len() == to.len() => {
            let pairs = from.iter().zip(to).map(|(from, to)| (&from.ty, &to.ty));
            parts(pairs.collect())?.map(|convert| fields(convert, struct_fields(to)))
        }
        (Union(from), Union(to)) if from.len() == to.len() => {
            let pairs = std::iter::once((&TinyInt, &TinyInt)).chain(from.iter().zip(to));
            parts(pairs.collect())?.map(|convert| fields(convert, union_fields(to)))
        }
        (Union(from), Struct(to)) if from.len() == to.len() => {
            let pairs = from.iter().zip(to).map(|(from, to)| (from, &to.ty));
            parts(pairs.collect())?.map(|convert| fields(convert, struct_fields(to)))
        }
        _ => primitive::converter(from, to, environment.text_rules()?, environment.integer_timestamps_in_seconds),
    })
}

fn all_null(ty: &HiveType) -> Converter {
    let ty = arrow_type(ty);
    Box::new(move |array| Ok(new_null_array(&ty, array.len())))
}

fn elements(convert: Converter, element: &HiveType) -> Converter {
    let field = element_field(element);
    Box::new(move |array| {
        let (_, offsets, elements, nulls) = array.as_list::<i32>().clone().into_parts();
        Ok(Arc::new(ListArray::try_new(field.clone(), offsets, convert(&elements)?, nulls)?))
    })
}

fn entries(convert: Vec<Converter>, key: &HiveType, value: &HiveType) -> Converter {
    let types = [key.clone(), value.clone()];
    Box::new(move |array| {
        let map = array.as_map();
        map_array(&types, map.offsets(), convert[0](map.keys())?, convert[1](map.values())?, map.nulls().cloned())
    })
}

/// Converts the last fields, which leaves out the tag where a union becomes a struct.
fn fields(convert: Vec<Converter>, fields: Fields) -> Converter {
    Box::new(move |array| {
        let columns = array.as_struct().columns();
        let columns =
            columns[columns.len() - convert.len()..].iter().zip(&convert).map(|(column, convert)| convert(column));
        let (columns, nulls) = (columns.collect::<Result<_>>()?, array.nulls().cloned());
        Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, array.len())?))
    })
}
