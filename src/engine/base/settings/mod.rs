//! A session's settings and variables.

mod config;
mod known;
mod secrets;
mod site;
mod values;

use std::collections::BTreeMap;
use std::env;
use std::sync::{Arc, LazyLock, OnceLock};

use chrono_tz::Tz;
use combdb_formats::Properties;
use combdb_fs::{HdfsSettings, Location, StoreSettings};
use combdb_s3::{S3Settings, is_secret};

pub(crate) use config::{Config, Scripts};
pub use known::{SETTINGS, Setting};
pub(crate) use secrets::HIDDEN;

use crate::{Error, Result};

const WAREHOUSE_DIR: &str = "hive.metastore.warehouse.dir";
const METASTORE_URIS: &str = "hive.metastore.uris";
const S3_PREFIX: &str = "fs.s3a.";

/// Keys are kept under their canonical names.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    /// What RESET goes back to.
    site: Properties,
    values: Properties,
    /// `hivevar:` and `system:` names, with their prefixes.
    variables: BTreeMap<String, String>,
    is_confined: bool,
    /// A local folder stands for HDFS.
    has_fs_root: bool,
    /// The Hive metastore that is in use.
    metastore: Option<String>,
    /// Of values that were taken only because Hive takes them, until somebody is told.
    warnings: Vec<String>,
    /// Made from `values` when it is first needed.
    config: OnceLock<Arc<Config>>,
}

impl std::fmt::Debug for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.list(false).fmt(f)
    }
}

impl Settings {
    pub fn from_site_files(has_fs_root: bool, metastore: Option<String>) -> Result<Self> {
        let mut settings = Self { has_fs_root, metastore, ..Self::default() };
        for (key, value, file) in site::properties()? {
            // A cluster's warehouse is full of tables that this catalog does not know, and would take for its own.
            if key == WAREHOUSE_DIR && Location::parse_remote(&value).is_some() {
                continue;
            }
            settings.set(&key, &value).map_err(|cause| Error::setting(format!("{file}: {}", cause.message())))?;
        }
        // The flag has settled which metastore is meant.
        settings.warnings.retain(|warning| settings.metastore.is_none() || !warning.starts_with(METASTORE_URIS));
        Ok(settings)
    }

    pub fn keep_as_defaults(&mut self) {
        self.site = self.values.clone();
    }

    /// For a server's clients, who must not see the passwords in a cluster's site files or lift the operator's limits.
    pub fn confine(&mut self) {
        const SECRET_WORDS: [&str; 6] = ["password", "pswd", "secret", "token", ".key", "credential"];
        let is_password = |key: &str| SECRET_WORDS.iter().any(|word| key.to_lowercase().contains(word));
        // The keys to S3 are needed, and are never shown.
        self.values.retain(|key, _| key.starts_with(S3_PREFIX) || !is_password(key));
        self.keep_as_defaults();
        self.is_confined = true;
        self.config.take();
    }

    /// Takes a key as SET does, with or without a prefix such as `hivevar:`.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let is_operators = ["combdb.memory.limit", "hive.exec.local.scratchdir"].contains(&canonical(key))
            || canonical(key).starts_with(S3_PREFIX)
            || (canonical(key) == WAREHOUSE_DIR && self.remote_warehouse_at(value).is_some());
        if self.is_confined && is_operators {
            return Err(Error::setting(format!("changing {key} is not allowed through the server")));
        }
        match key.split_once(':') {
            Some(("env", _)) => return Err(Error::setting("env:* variables can not be set")),
            Some(("hivevar" | "system", _)) => drop(self.variables.insert(key.to_owned(), value.to_owned())),
            _ => self.set_value(key, value)?,
        }
        Ok(())
    }

    fn set_value(&mut self, key: &str, value: &str) -> Result<()> {
        let mut kept = Some(value.to_owned());
        if let Some(known) = known::find(canonical(key)) {
            let refusal = |cause| {
                Error::setting(self.hide_secrets(&format!("'SET {key}={value}' FAILED in validation: {cause}")))
            };
            let reading = known.read(value).map_err(refusal)?;
            let warning = reading.warning.map(|warning| self.hide_secrets(&format!("{key}={value}: {warning}")));
            self.warnings.extend(warning);
            kept = reading.value;
        }
        if canonical(key) == METASTORE_URIS && !value.is_empty() && self.metastore.as_deref() != Some(value) {
            self.warnings.push(format!(
                "{METASTORE_URIS} connects to nothing: to use that metastore, start with --metastore {value}"
            ));
        }
        self.config.take();
        match kept {
            Some(kept) => self.values.insert(canonical(key).to_owned(), kept),
            None => self.values.remove(canonical(key)),
        };
        Ok(())
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// With no keys, resets them all. Variables stay, as in Hive.
    pub fn reset(&mut self, keys: &[String]) {
        self.config.take();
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

    pub fn config(&self) -> &Arc<Config> {
        self.config.get_or_init(|| Arc::new(Config::new(self)))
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

    /// A setting's or a variable's value, as it may be shown.
    pub fn shown(&self, name: &str, value: &str) -> String {
        match is_secret(name) {
            true => HIDDEN.to_owned(),
            false if name.contains("fs.s3") => self.hide_secrets(value),
            false => self.without_secret_values(value),
        }
    }

    /// What was set, and with `defaults` the other known settings too, as they may be shown.
    pub fn list(&self, defaults: bool) -> Properties {
        let known = if defaults { SETTINGS } else { &[] }.iter();
        let known = known.filter_map(|setting| Some((setting.names[0].to_owned(), setting.default?.to_owned())));
        let set = self.values.iter().chain(&self.variables);
        known.chain(set.map(|(key, value)| (key.clone(), self.shown(key, value)))).collect()
    }

    /// A server's clients cannot point it at another HDFS.
    pub fn for_stores(&self) -> StoreSettings {
        let hdfs = HdfsSettings::new(user_name(), if self.is_confined { &self.site } else { &self.values });
        StoreSettings { s3: S3Settings::new(&self.values), hdfs }
    }

    /// Where new tables go, if this is the value of [`WAREHOUSE_DIR`]. A Hive metastore has its own.
    fn remote_warehouse_at(&self, value: &str) -> Option<Location> {
        let location = Location::parse_remote(value)?.ok().filter(|_| self.metastore.is_none())?;
        (!self.has_fs_root || location.hdfs_root().is_none()).then_some(location)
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

/// `$HADOOP_USER_NAME`, or else the name of the account.
pub fn user_name() -> String {
    let named = ["HADOOP_USER_NAME", "USER", "LOGNAME"].into_iter().find_map(|name| env::var(name).ok());
    static ACCOUNT: LazyLock<String> = LazyLock::new(|| whoami::username().unwrap_or_else(|_| "hive".to_owned()));
    named.unwrap_or_else(|| ACCOUNT.clone())
}

fn parse_zone(name: &str) -> Option<Tz> {
    static LOCAL: LazyLock<Tz> = LazyLock::new(|| {
        let named = env::var("TZ").ok().and_then(|name| name.trim_start_matches(':').parse().ok());
        named.or_else(|| iana_time_zone::get_timezone().ok()?.parse().ok()).unwrap_or(Tz::UTC)
    });
    if name.is_empty() || name.eq_ignore_ascii_case("LOCAL") {
        return Some(*LOCAL);
    }
    name.parse().ok().or_else(|| zone_of_offset(name))
}

/// Java's `Z`, `+08:00`, `GMT+8` or `UTC-0500`. Only whole hours have a zone, in whose name the sign is reversed.
fn zone_of_offset(text: &str) -> Option<Tz> {
    let offset = ["GMT", "UTC", "UT"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
    let hours = match offset.len() {
        _ if text == "Z" => "+0",
        ..=3 => offset,
        _ => offset.strip_suffix(":00").or(offset.strip_suffix("00"))?,
    };
    if !hours.starts_with(['+', '-']) {
        return None;
    }
    format!("Etc/GMT{:+}", -i32::from(hours.parse::<i8>().ok()?)).parse().ok()
}
