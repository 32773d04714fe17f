//! Functions of the session and the statement.

use std::sync::Arc;

use arrow::array::StringViewArray;
use combdb_types::HiveType;
use datafusion_common::ScalarValue;

use crate::call::Call;
use crate::error::bail;
use crate::java::reflect::{reflect, reflect2};
use crate::registry::define;
use crate::{Result, Typed, cast};

define! { Scalar:
    "current_date", "current_date()", "The DATE on which the statement began." => |call| start(call, &HiveType::Date);
    "current_timestamp", "current_timestamp()", "The TIMESTAMP at which the statement began, to the millisecond."
        => |call| start(call, &HiveType::Timestamp);
    "current_database" | "current_schema", "current_database()", "The database in use."
        => |mut call| call.take().map(|[]| Typed::string(&call.environment.database));
    "current_catalog", "current_catalog()", "The one catalog, `hive`." => |mut call| call.take().map(|[]| Typed::string("hive"));
    "current_user" | "logged_in_user", "current_user()", "The user's name."
        => |mut call| call.take().map(|[]| Typed::string(&call.environment.user));
    "version" | "buildversion", "version()", "The release of Hive that results follow, then the release of combdb."
        => |mut call| call.take().map(|[]| Typed::string(concat!("3.1.3 combdb-", env!("CARGO_PKG_VERSION"))));
    "typeof", "typeof(x)", "The name of x's type."
        => |mut call| call.take().map(|[value]| Typed::string(value.ty.to_string()));
    "reflect" | "java_method", "reflect(class, method, ...)",
        "The result of one of [these static methods](java-functions.md#reflect), as text; NULL if it throws." => reflect;
    "reflect2", "reflect2(x, method, ...)", "The result of one of [these methods](java-functions.md#reflect) of x." => reflect2;
    "surrogate_key", "surrogate_key([write_id_bits, task_bits])",
        "A BIGINT that no other row of the transactional table being written has got from this function."
        => |_| bail!("only a statement's binder can call it");
    "in_file", "in_file(text, path)", "Fails: functions read no files. Use `IN (SELECT ...)` on an external table."
        => |_| bail!("functions read no files; make the file an external table, and use IN (SELECT ...)");
    "uuid", "uuid()", "A random UUID, as text." => |mut call| {
        let [] = call.take()?;
        Ok(call.volatile(HiveType::String, |rows| {
            let new = |_| uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string();
            Arc::new(StringViewArray::from_iter_values((0..rows).map(new)))
        }))
    };
}

fn start(mut call: Call, ty: &HiveType) -> Result<Typed> {
    let [] = call.take()?;
    let nanos = call.environment.start_nanos;
    let instant = ScalarValue::Decimal128(Some((nanos - nanos.rem_euclid(1_000_000)).into()), 38, 9);
    cast(Typed::literal(instant, HiveType::TimestampLocalTz), ty, call.environment)
}
