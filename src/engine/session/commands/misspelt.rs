//! Keys that look like a real one. Hive takes any key in silence, so a table stays uncompressed without a word.

use crate::session::Context;
use crate::{Error, Result, SETTINGS};

/// Each real key, and what people write for it. Another case of any of them counts too.
const SPELLINGS: &[(&str, &[&str])] = &[
    ("orc.compress", &["orc.compression", "orc.compression.codec", "orc.compress.codec", "orc.codec"]),
    ("orc.compress.size", &["orc.compression.size"]),
    ("orc.bloom.filter.columns", &["orc.bloom.filter.column", "orc.bloomfilter.columns"]),
    (
        "parquet.compression",
        &["parquet.compress", "parquet.compression.codec", "parquet.compress.codec", "parquet.codec"],
    ),
    ("avro.output.codec", &["avro.compress", "avro.compression", "avro.compression.codec"]),
    (
        "skip.header.line.count",
        &["skip.header.line", "skip.header.lines", "skip.header.count", "skip.header.lines.count"],
    ),
    (
        "skip.footer.line.count",
        &["skip.footer.line", "skip.footer.lines", "skip.footer.count", "skip.footer.lines.count"],
    ),
    ("serialization.null.format", &["serialization.null", "serialisation.null.format"]),
    ("EXTERNAL", &[]),
];

fn meant_by(key: &str) -> Option<&'static str> {
    let is_like = |spelling: &&str| spelling.eq_ignore_ascii_case(key);
    let (real, _) = SPELLINGS.iter().find(|(real, wrong)| is_like(real) || wrong.iter().any(is_like))?;
    (*real != key).then_some(real)
}

/// Warns of each misspelt table property, unless the real one is given too. Refuses a key to S3, which would be
/// stored and shown, and never used.
pub(super) fn check<'a>(context: &Context, keys: impl Iterator<Item = &'a str> + Clone) -> Result<()> {
    if let Some(key) = keys.clone().find(|key| combdb_s3::is_secret(key)) {
        return Err(Error::semantic(format!("A table cannot keep the secret '{key}'. Give it by SET")));
    }
    for key in keys.clone() {
        if let Some(real) = meant_by(key).filter(|real| !keys.clone().any(|other| other == *real)) {
            context.warn(&format!("The property '{key}' has no effect. Did you mean '{real}'?"));
        }
    }
    Ok(())
}

pub(super) fn warn_of_setting(context: &Context, key: &str) {
    if let Some(real) = meant_by(key).filter(|real| SETTINGS.iter().any(|setting| setting.names.contains(real))) {
        context.warn(&format!("The setting '{key}' has no effect. Did you mean '{real}'?"));
    }
}
