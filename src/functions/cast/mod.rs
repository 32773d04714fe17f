//! CAST.

mod primitive;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::datatypes::Decimal128Type;
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;
use combdb_types::fit::{is_held_alike, is_widening};
use combdb_types::nested::{convert_parts, parts};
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
    // DataFusion looks through its own casts when it prunes, which is sound only for those that cannot fail.
    if is_widening(&value.ty, to) && value.constant().is_none() {
        return Ok(Typed::new(Expr::Cast(Cast::new(value.expr.into(), arrow_type(to))), to.clone()));
    }
    let Some(convert) = converter(&value.ty, to, environment)? else { bail!("cannot convert {} to {to}", value.ty) };
    let origin = Origin::new(Entry::Cast(to.clone()), [&value]);
    Call::new(origin, format!("cast to {to}"), vec![value], environment).unary(to.clone(), convert)
}

/// As [`cast`], for values that are at hand.
pub fn cast_array(values: &ArrayRef, from: &HiveType, to: &HiveType, environment: &Environment) -> Result<ArrayRef> {
    if is_held_alike(from, to) {
        return Ok(values.clone());
    }
    let Some(convert) = converter(from, to, environment)? else { bail!("cannot convert {from} to {to}") };
    convert(values)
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

/// `None` if Hive has no such conversion.
fn converter(from: &HiveType, to: &HiveType, environment: &Environment) -> Result<Option<Converter>> {
    use HiveType::*;
    let (old, new, ty) = (parts(from), parts(to), to.clone());
    let first = match (from, to) {
        _ if is_held_alike(from, to) => return Ok(Some(Box::new(|array| Ok(array.clone())))),
        (Void, _) => return Ok(Some(all_null(to))),
        (Array(_), Array(_)) | (Map(..), Map(..)) | (Struct(_), Struct(_)) | (Union(_), Union(_))
            if old.len() == new.len() =>
        {
            0
        }
        // The tag is left out.
        (Union(variants), Struct(fields)) if variants.len() == fields.len() => 1,
        _ => {
            let in_seconds = environment.integer_timestamps_in_seconds;
            return Ok(primitive::converter(from, to, environment.text_rules()?, in_seconds));
        }
    };
    let converters = old[first..].iter().zip(new).map(|(from, to)| converter(from, to, environment));
    let Some(converters) = converters.collect::<Result<Option<Vec<_>>>>()? else { return Ok(None) };
    Ok(Some(Box::new(move |array| {
        let sources = (first..).map(Some);
        let array = convert_parts(array, &ty, sources, |source, part, _| converters[source - first](part))?;
        let (Map(key, value), Some(map)) = (&ty, array.as_map_opt()) else { return Ok(array) };
        // Keys that differed may now be equal.
        let types = [(**key).clone(), (**value).clone()];
        map_array(&types, map.offsets(), map.keys().clone(), map.values().clone(), map.nulls().cloned())
    })))
}

fn all_null(ty: &HiveType) -> Converter {
    let ty = arrow_type(ty);
    Box::new(move |array| Ok(new_null_array(&ty, array.len())))
}
