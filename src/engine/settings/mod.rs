//! A session's settings and variables.

mod known;
mod site;

use std::collections::BTreeMap;
use std::env;
use std::sync::LazyLock;

use chrono_tz::Tz;
use combdb_formats::Properties;

pub use known::{SETTINGS, Setting};

use crate::{Error, Result};

/// Keys are kept under their canonical names.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    /// What RESET goes back to.
    site: Properties,
    values: Properties,
    /// `hivevar:` and `system:` names, with their prefixes.
    variables: BTreeMap<String, String>,
    is_confined: bool,
}

impl Settings {
    pub fn from_site_files() -> Result<Self> {
        let mut settings = Self::default();
        for (key, value, file) in site::properties()? {
            settings.set(&key, &value).map_err(|cause| Error::setting(format!("{file}: {}", cause.message())))?;
        }
        Ok(settings)
    }

    pub fn keep_as_defaults(&mut self) {
        self.site = self.values.clone();
    }

    /// For a server's clients, who must not see the passwords in a cluster's site files or lift the operator's limits.
    pub fn confine(&mut self) {
        const SECRET_WORDS: [&str; 6] = ["password", "pswd", "secret", "token", ".key", "credential"];
        self.values.retain(|key, _| !SECRET_WORDS.iter().any(|word| key.to_lowercase().contains(word)));
        self.keep_as_defaults();
        self.is_confined = true;
    }

    /// Takes a key as SET does, with or without a prefix such as `hivevar:`.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        if self.is_confined && ["combdb.memory.limit", "hive.exec.local.scratchdir"].contains(&canonical(key)) {
            return Err(Error::setting(format!("changing {key} is not allowed through the server")));
        }
        match key.split_once(':') {
            Some(("env", _)) => return Err(Error::setting("env:* variables can not be set")),
            Some(("hivevar" | "system", _)) => self.variables.insert(key.to_owned(), value.to_owned()),
            _ => {
                let refusal = |cause| Error::setting(format!("'SET {key}={value}' FAILED in validation: {cause}"));
                let kept = known::find(canonical(key)).map_or(Ok(value.to_owned()), |known| known.check(value));
                self.values.insert(canonical(key).to_owned(), kept.map_err(refusal)?)
            }
        };
        Ok(())
    }

    /// With no keys, resets them all. Variables stay, as in Hive.
    pub fn reset(&mut self, keys: &[String]) {
        if keys.is_empty() {
            self.values = self.site.clone();
        }
        for key in keys {
            self.variables.remove(key);
            self.values.remove(canonical(key));
            self.values.extend(self.site.get_key_value(canonical(key)).map(|(k, v)| (k.clone(), v.clone())));
        }
    }

    /// The value in force: the one that was set, or else the default.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(canonical(key)).map(String::as_str).or_else(|| known::find(canonical(key))?.default)
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn number(&self, key: &str) -> Option<i64> {
        self.get(key)?.parse().ok()
    }

    /// What `${name}` and `SET name` stand for.
    pub fn variable(&self, name: &str) -> Option<String> {
        match name.split_once(':') {
            Some(("env" | "system", _)) if self.is_confined => self.variables.get(name).cloned(),
            Some(("env", name)) => env::var(name).ok(),
            Some(("hivevar", _)) => self.variables.get(name).cloned(),
            Some(("system", property)) => self.variables.get(name).cloned().or_else(|| system_property(property)),
            _ => {
                let hivevar = self.variables.get(&format!("hivevar:{name}")).map(String::as_str);
                hivevar.or_else(|| self.get(name)).map(str::to_owned)
            }
        }
    }

    /// What was set, and with `defaults` the other known settings too.
    pub fn list(&self, defaults: bool) -> Properties {
        let known = SETTINGS.iter().filter(|_| defaults);
        let known = known.filter_map(|setting| Some((setting.names[0].to_owned(), setting.default?.to_owned())));
        known.chain(self.values.clone()).chain(self.variables.clone()).collect()
    }

    /// The settings that a file format may look at. Other keys stay out, so that `SET field.delim=,` reaches no table.
    pub fn for_formats(&self) -> Properties {
        const PREFIXES: &[&str] = &[
            "avro.mapred.",
            "avro.output.",
            "combdb.",
            "hive.",
            "io.",
            "mapreduce.",
            "orc.",
            "parquet.",
            "textinputformat.",
            "zlib.",
        ];
        let wanted = self.values.iter().filter(|(key, _)| PREFIXES.iter().any(|prefix| key.starts_with(prefix)));
        wanted.map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    pub fn reads_subfolders(&self) -> bool {
        self.is_on("mapreduce.input.fileinputformat.input.dir.recursive")
    }

    pub fn time_zone(&self) -> Tz {
        self.get("hive.local.time.zone").and_then(parse_zone).unwrap_or(Tz::UTC)
    }

    /// In bytes.
    pub fn memory_limit(&self) -> usize {
        self.get("combdb.memory.limit").and_then(parse_size).unwrap_or_else(|| *MACHINE_MEMORY / 2)
    }
}

fn canonical(key: &str) -> &str {
    let key = key.strip_prefix("hiveconf:").unwrap_or(key);
    known::find(key).map_or(key, |setting| setting.names[0])
}

/// The Java system properties that scripts use.
fn system_property(name: &str) -> Option<String> {
    match name {
        "user.name" => Some(user_name()),
        "user.home" => Some(env::home_dir()?.display().to_string()),
        "user.dir" => Some(env::current_dir().ok()?.display().to_string()),
        "java.io.tmpdir" => Some(env::temp_dir().display().to_string()),
        _ => None,
    }
}

pub(crate) fn user_name() -> String {
    let named = ["HADOOP_USER_NAME", "USER", "LOGNAME"].into_iter().find_map(|name| env::var(name).ok());
    named.unwrap_or_else(|| "hive".to_owned())
}

fn parse_zone(name: &str) -> Option<Tz> {
    static LOCAL: LazyLock<Tz> = LazyLock::new(|| {
        let named = env::var("TZ").ok().and_then(|name| name.trim_start_matches(':').parse().ok());
        named.or_else(|| iana_time_zone::get_timezone().ok()?.parse().ok()).unwrap_or(Tz::UTC)
    });
    if name.eq_ignore_ascii_case("LOCAL") { Some(*LOCAL) } else { name.parse().ok() }
}

/// Bytes, with or without a unit: `512MB`, `2g`.
fn parse_size(text: &str) -> Option<usize> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim().to_ascii_lowercase();
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == unit.trim_end_matches(['i', 'b']))?;
    number.parse::<usize>().ok()?.checked_mul(1 << (10 * power))
}

static MACHINE_MEMORY: LazyLock<usize> = LazyLock::new(|| {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) as usize
});
