//! Hadoop's settings for a client of HDFS.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How many milliseconds the NameNode has for one call, with all its retries.
const TIMEOUT: &str = "ipc.client.rpc-timeout.ms";
const DEFAULT_TIMEOUT: &str = "10000";

const PREFIXES: [&str; 4] = ["dfs.", "fs.permissions.", "hadoop.security.", "ipc.client."];
/// With Hadoop's defaults, a NameNode that is down would be tried for minutes.
const DEFAULTS: [(&str, &str); 6] = [
    (TIMEOUT, DEFAULT_TIMEOUT),
    ("ipc.client.connect.timeout", "3000"),
    ("dfs.client.failover.max.attempts", "6"),
    ("dfs.client.failover.sleep.base.millis", "250"),
    ("dfs.client.failover.sleep.max.millis", "1000"),
    ("dfs.client.socket-timeout", "10000"),
];

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HdfsSettings {
    /// Who the files belong to, unless Kerberos says so.
    pub(crate) user: String,
    given: BTreeMap<String, String>,
}

impl HdfsSettings {
    /// Takes those of a session's settings that are meant for HDFS.
    pub fn new<'a>(user: String, settings: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        let own = settings.into_iter().filter(|(key, _)| PREFIXES.iter().any(|prefix| key.starts_with(prefix)));
        Self { user, given: own.map(|(key, value)| (key.clone(), value.clone())).collect() }
    }

    pub(crate) fn with_defaults(&self) -> BTreeMap<String, String> {
        let defaults = DEFAULTS.map(|(key, value)| (key.to_owned(), value.to_owned()));
        defaults.into_iter().chain(self.given.clone()).collect()
    }

    /// As in Hadoop, 0 sets no limit.
    pub(crate) fn timeout(&self) -> Duration {
        match self.given.get(TIMEOUT).map_or(DEFAULT_TIMEOUT, String::as_str).parse() {
            Ok(milliseconds @ 1..) => Duration::from_millis(milliseconds),
            _ => Duration::MAX,
        }
    }

    pub(crate) fn uses_kerberos(&self) -> bool {
        self.given.get("hadoop.security.authentication").is_some_and(|kind| kind.eq_ignore_ascii_case("kerberos"))
    }

    /// A name without a port is a name service if the settings have its NameNodes, and otherwise a host.
    pub(crate) fn url(&self, authority: &str) -> String {
        const USUAL_PORT: u16 = 8020;
        if authority.contains(':') || self.given.contains_key(&format!("dfs.ha.namenodes.{authority}")) {
            return format!("hdfs://{authority}");
        }
        match self.given.get(&format!("dfs.namenode.rpc-address.{authority}")) {
            Some(address) => format!("hdfs://{address}"),
            None => format!("hdfs://{authority}:{USUAL_PORT}"),
        }
    }
}

/// A site file may hold passwords.
impl fmt::Debug for HdfsSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.given.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_without_a_port_is_a_name_service_or_a_host() {
        let given = [("dfs.ha.namenodes.pair", "a,b"), ("dfs.namenode.rpc-address.single", "node:9000")];
        let given = BTreeMap::from(given.map(|(key, value)| (key.to_owned(), value.to_owned())));
        let urls = ["pair", "single", "host", "pair:1"].map(|name| HdfsSettings::new("u".into(), &given).url(name));
        assert_eq!(urls, ["hdfs://pair", "hdfs://node:9000", "hdfs://host:8020", "hdfs://pair:1"]);
    }
}
