//! Where S3 is and how to sign in: Hadoop's `fs.s3a.*` keys, over the `AWS_*` variables.

use std::collections::BTreeMap;
use std::{env, fmt};

use serde::{Deserialize, Serialize};

const PREFIX: &str = "fs.s3a.";

pub const DEFAULT_ATTEMPTS: &str = "10";
pub const DEFAULT_CONNECTIONS: &str = "64";
pub const DEFAULT_PART_SIZE: &str = "8M";

/// Each setting, with the variables that stand in for it. The keys go together: none is taken if any is set.
const KEYS: [(&str, &[&str]); 3] = [
    ("access.key", &["AWS_ACCESS_KEY_ID"]),
    ("secret.key", &["AWS_SECRET_ACCESS_KEY"]),
    ("session.token", &["AWS_SESSION_TOKEN"]),
];
const OTHERS: [(&str, &[&str]); 3] = [
    ("endpoint", &["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]),
    ("endpoint.region", &["AWS_REGION", "AWS_DEFAULT_REGION"]),
    ("attempts.maximum", &["AWS_MAX_ATTEMPTS"]),
];

/// The `fs.s3a.*` settings, without that prefix. It holds secrets, and its `Debug` shows none.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct S3Settings(BTreeMap<String, String>);

impl S3Settings {
    /// Takes the `fs.s3a.*` keys among a session's settings, and fills the gaps from the environment.
    pub fn new<'a>(settings: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        let own =
            |(key, value): (&String, &String)| Some((key.strip_prefix(PREFIX)?.to_owned(), value.trim().to_owned()));
        Self(settings.into_iter().filter_map(own).filter(|(_, value)| !value.is_empty()).collect()).or_environment()
    }

    fn or_environment(mut self) -> Self {
        let has_keys = KEYS.iter().any(|(key, _)| self.0.contains_key(*key));
        for (key, variables) in if has_keys { &[] } else { &KEYS[..] }.iter().chain(&OTHERS) {
            let value = variables.iter().filter_map(|name| env::var(name).ok()).find(|value| !value.trim().is_empty());
            if let Some(value) = value {
                self.0.entry((*key).to_owned()).or_insert_with(|| value.trim().to_owned());
            }
        }
        self
    }

    /// The settings for one bucket, whose `fs.s3a.bucket.NAME.*` keys come first. On an executor, what the client left
    /// open comes from the executor's own environment.
    pub(crate) fn for_bucket(&self, bucket: &str) -> Self {
        let prefix = format!("bucket.{bucket}.");
        let own = self.0.iter().filter_map(|(key, value)| Some((key.strip_prefix(&prefix)?.to_owned(), value.clone())));
        let mut settings: BTreeMap<_, _> = own.collect();
        let is_key = |name: &String| KEYS.iter().any(|(key, _)| key == name);
        let has_keys = settings.keys().any(is_key);
        for (key, value) in self.0.iter().filter(|(key, _)| !(key.starts_with("bucket.") || has_keys && is_key(key))) {
            settings.entry(key.clone()).or_insert_with(|| value.clone());
        }
        Self(settings).or_environment()
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// The values that must never be shown.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(key, _)| is_secret(&format!("{PREFIX}{key}"))).map(|(_, value)| value.as_str())
    }
}

impl fmt::Debug for S3Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// Whether a setting or a variable of this name holds a key to S3. A misspelt one holds it just the same.
pub fn is_secret(name: &str) -> bool {
    let name = name.rsplit(':').next().unwrap_or(name).trim_matches(['`', '\'', '"']).to_ascii_lowercase();
    if let Some(variable) = name.strip_prefix("aws_") {
        return variable.contains("secret") || variable.contains("access_key") || variable.ends_with("_token");
    }
    let name = name.trim_end_matches("id").trim_end_matches('.');
    name.contains("fs.s3") && ["key", "secret", "token", "password"].iter().any(|word| name.ends_with(word))
}

/// Bytes, with or without a unit: `512MB`, `2g`.
pub fn parse_size(text: &str) -> Option<usize> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim().to_ascii_lowercase();
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == unit.trim_end_matches(['i', 'b']))?;
    number.parse::<usize>().ok()?.checked_mul(1 << (10 * power))
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// With keys and a region, so that nothing comes from the environment.
    pub fn settings(pairs: &[(&str, &str)]) -> S3Settings {
        let usual = [("access.key", "id"), ("secret.key", "hush"), ("endpoint.region", "eu-west-1")];
        S3Settings(usual.iter().chain(pairs).map(|(key, value)| (key.to_string(), value.to_string())).collect())
    }

    pub fn only(key: &str, value: &str) -> S3Settings {
        S3Settings([(key.to_owned(), value.to_owned())].into())
    }

    #[test]
    fn a_buckets_own_keys_are_not_mixed_with_the_general_ones() {
        let all = settings(&[("session.token", "t"), ("bucket.a.b.access.key", "own"), ("bucket.c.endpoint", "e")]);
        let own = all.for_bucket("a.b");
        assert_eq!([own.get("access.key"), own.get("secret.key"), own.get("session.token")], [Some("own"), None, None]);
        let other = all.for_bucket("c");
        assert_eq!([other.get("session.token"), other.get("endpoint")], [Some("t"), Some("e")]);
        assert!(!format!("{all:?}").contains("hush"));
    }

    #[test]
    fn secrets_are_known_by_name() {
        let secret = "fs.s3a.secret.key hiveconf:fs.s3a.bucket.b.session.token fs.s3n.awsAccessKeyId fs.s3a.secretkey \
                      env:AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID spark.hadoop.fs.s3a.access.key";
        assert!(secret.split(' ').all(is_secret));
        assert!(!"fs.s3a.bucket.secret.endpoint env:AWS_REGION hivevar:aws_sort_key".split(' ').any(is_secret));
    }
}
