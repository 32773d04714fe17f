//! Spark SQL's functions. They behave as with `spark.sql.ansi.enabled=false`.

pub mod array;
mod from_json;
pub mod json;
pub mod map;
mod sequence;
pub mod time;

use combdb_types::HiveType;

use crate::kernel::{Bool, DOUBLE, Nullable, Text};
use crate::registry::define;

define! { Scalar:
    "isnan", "isnan(x)", "Whether x is NaN. Never NULL."
        => |call| call.map(Nullable(DOUBLE), Bool, |value| value.is_some_and(f64::is_nan));
    "nanvl", "nanvl(a, b)", "a unless it is NaN, and then b." => |mut call| {
        call.expect_count(2..=2)?;
        let is_float = call.arguments.iter().all(|argument| argument.ty == HiveType::Float);
        let environment = call.environment;
        call.number(0)?;
        let chosen = call.map((DOUBLE, Nullable(DOUBLE)), DOUBLE, |(a, b)| if a.is_nan() { b } else { Some(a) })?;
        if is_float { crate::cast(chosen, &HiveType::Float, environment) } else { Ok(chosen) }
    };
    "nvl2", "nvl2(x, a, b)", "a unless x is NULL, and then b." => |mut call| {
        let [value, present, absent] = call.take()?;
        call.arguments = vec![crate::call("isnotnull", vec![value], call.environment)?, present, absent];
        super::conditional::when(call)
    };
    "startswith", "startswith(text, part)", "Whether the text starts with the part."
        => |call| call.map((Text, Text), Bool, |(text, part)| text.starts_with(part));
    "endswith", "endswith(text, part)", "Whether the text ends with the part."
        => |call| call.map((Text, Text), Bool, |(text, part)| text.ends_with(part));
    "contains", "contains(text, part)", "Whether the part is in the text."
        => |call| call.map((Text, Text), Bool, |(text, part)| text.contains(part));
}
