//! Keeps the keys to S3 out of all that combdb prints or saves.

use std::sync::LazyLock;

use combdb_s3::is_secret;
use regex::{Captures, Regex};

use super::Settings;

pub(crate) const HIDDEN: &str = "***";
/// A shorter secret is a word such as `test`, and hiding that everywhere would garble messages.
const LEAST_SOUGHT_BYTES: usize = 8;

impl Settings {
    /// The text without the secrets in force, and without any that it would set.
    pub fn hide_secrets(&self, text: &str) -> String {
        static ASSIGNED: LazyLock<Option<Regex>> = LazyLock::new(|| {
            Regex::new(
                r#"(?i)((?:fs\.s3|aws_|hivevar:)[\w.-]*)(['"`]?\s*[=:]\s*|[ \t]+)([^\s;]+)|(://[^\s/:@]+:)[^\s@'"]+@"#,
            )
            .ok()
        });
        let hide = |found: &Captures| match (found.get(1).map(|name| name.as_str()), found.get(4)) {
            (Some(name), _) if holds_secret(name) && is_value(&found[2], &found[3]) => {
                format!("{name}{}{HIDDEN}", &found[2])
            }
            (_, Some(user)) => format!("{}{HIDDEN}@", user.as_str()),
            _ => found[0].to_owned(),
        };
        let text = self.without_secret_values(text);
        ASSIGNED.as_ref().map_or(HIDDEN.to_owned(), |assigned| assigned.replace_all(&text, hide).into_owned())
    }

    pub(super) fn without_secret_values(&self, text: &str) -> String {
        let settings = self.for_stores().s3;
        let sought = settings.secrets().filter(|secret| secret.len() >= LEAST_SOUGHT_BYTES);
        sought.fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN))
    }
}

/// Scripts often put a key into a variable first.
fn holds_secret(name: &str) -> bool {
    let variable = name.to_lowercase().strip_prefix("hivevar:").map(str::to_owned);
    is_secret(name)
        || variable.is_some_and(|name| ["secret", "token", "password", "access"].iter().any(|it| name.contains(it)))
}

/// A reference to a variable is no secret. Nor is the next word of a sentence, unless the `=` was just left out.
fn is_value(separator: &str, value: &str) -> bool {
    let is_word =
        value.trim_end_matches([',', '.']).chars().all(|c| c.is_ascii_lowercase()) && value.len() < LEAST_SOUGHT_BYTES;
    !value.starts_with("${") && (separator.contains('=') || !(is_word || value.starts_with("(")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_secrets_and_nothing_else() {
        let mut settings = Settings::default();
        settings.set("fs.s3a.bucket.b.secret.key", "in/force+1").unwrap();
        for (text, shown) in [
            (
                "SET fs.s3a.secret.key = a/b+c; SET fs.s3a.endpoint=e;",
                "SET fs.s3a.secret.key = ***; SET fs.s3a.endpoint=e;",
            ),
            ("set FS.S3A.SECRET.KEY wJalr/K7", "set FS.S3A.SECRET.KEY ***"),
            ("!AWS_SESSION_TOKEN=abc aws s3 ls", "!AWS_SESSION_TOKEN=*** aws s3 ls"),
            (
                "set `fs.s3a.secret.key`=abc; set fs.s3a.secret.key:aB3",
                "set `fs.s3a.secret.key`=***; set fs.s3a.secret.key:***",
            ),
            ("SET hivevar:my_secret=abc", "SET hivevar:my_secret=***"),
            ("LOCATION 's3a://id:a/b@bucket/t'", "LOCATION 's3a://id:***@bucket/t'"),
            ("SELECT 'in/force+1'", "SELECT '***'"),
        ] {
            assert_eq!(settings.hide_secrets(text), shown);
        }
        for plain in
            ["SET fs.s3a.secret.key=${env:K}", "SET fs.s3a.access.key and fs.s3a.secret.key, or", "WHERE token = 5"]
        {
            assert_eq!(settings.hide_secrets(plain), plain);
        }
    }
}
