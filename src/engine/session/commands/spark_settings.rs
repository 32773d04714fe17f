//! Spark's settings that change a result. Hive takes any key, so none of them may stop a script.

use crate::session::Context;

/// Each with the setting of Hive's that does the same.
const TWINS: [(&str, &str); 3] = [
    ("spark.sql.session.timeZone", "hive.local.time.zone"),
    ("spark.sql.parquet.compression.codec", "parquet.compression"),
    ("spark.sql.orc.compression.codec", "orc.compress"),
];

/// Each with the values under which Spark does as combdb.
const FIXED: [(&str, &[&str]); 7] = [
    ("spark.sql.ansi.enabled", &["false"]),
    ("spark.sql.caseSensitive", &["false"]),
    ("spark.sql.jsonGenerator.ignoreNullFields", &["true"]),
    ("spark.sql.legacy.sizeOfNull", &["true"]),
    ("spark.sql.legacy.timeParserPolicy", &["corrected", "exception"]),
    ("spark.sql.parser.escapedStringLiterals", &["false"]),
    ("spark.sql.storeAssignmentPolicy", &["legacy", "ansi"]),
];

/// Gives a SET its effect, or warns that it has none.
pub(super) fn follow(context: &mut Context, key: &str, value: &str) {
    let is = |other: &str| value.eq_ignore_ascii_case(other);
    if let Some((_, twin)) = TWINS.iter().find(|(name, _)| *name == key) {
        let value = match *twin {
            "parquet.compression" if is("none") => "uncompressed",
            "orc.compress" if is("uncompressed") => "none",
            _ => value,
        };
        if let Err(error) = context.session.set(twin, value) {
            context.warn(&format!("{key} has no effect: {}", error.message()));
        }
    } else if let Some((_, values)) =
        FIXED.iter().find(|(name, values)| *name == key && !values.iter().any(|it| is(it)))
    {
        context.warn(&format!("{key}={value} is not supported: results are as with {key}={}", values[0]));
    }
}
