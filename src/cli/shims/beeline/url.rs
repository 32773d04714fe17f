//! `jdbc:hive2://HOSTS/DATABASE;SESSION?SETTINGS#VARIABLES`

use std::env;

use percent_encoding::percent_decode_str;

use crate::failure::{Failure, Result};

#[derive(Debug, Default, PartialEq)]
pub struct Url {
    /// The first that is not this machine.
    pub other_host: Option<String>,
    pub database: Option<String>,
    pub user: Option<String>,
    pub init_file: Option<String>,
    /// Each key as SET takes it.
    pub settings: Vec<(String, String)>,
}

impl Url {
    /// A word without a colon names a URL in the environment. An error does not repeat the text, which may hold a
    /// password.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim().trim_matches(['"', '\'']);
        let named =
            if text.contains(':') { None } else { env::var(format!("BEELINE_URL_{}", text.to_uppercase())).ok() };
        let Some(rest) = named.as_deref().unwrap_or(text).strip_prefix("jdbc:hive2://") else {
            return Err(Failure::Other("the URL must start with jdbc:hive2://".into()));
        };
        let (rest, variables) = rest.split_once('#').unwrap_or((rest, ""));
        let (rest, settings) = rest.split_once('?').unwrap_or((rest, ""));
        let (rest, session) = rest.split_once(';').unwrap_or((rest, ""));
        let (hosts, database) = rest.split_once('/').unwrap_or((rest, ""));
        let mut url = Self {
            other_host: hosts.split(',').map(host_name).find(|host| !is_local(host)).map(str::to_owned),
            database: Some(decoded(database.trim_end_matches('/'))).filter(|name| !name.is_empty()),
            ..Self::default()
        };
        for (key, value) in pairs(session) {
            match key.as_str() {
                "user" => url.user = Some(value),
                "initFile" => url.init_file = Some(value),
                _ if key.starts_with("hiveconf:") || key.starts_with("hivevar:") => url.settings.push((key, value)),
                // The others say how to reach a server and log in.
                _ => {}
            }
        }
        url.settings.extend(pairs(settings));
        url.settings.extend(pairs(variables).map(|(key, value)| (format!("hivevar:{key}"), value)));
        Ok(url)
    }
}

fn pairs(text: &str) -> impl Iterator<Item = (String, String)> {
    text.split(';').filter_map(|pair| pair.split_once('=')).map(|(key, value)| (decoded(key), decoded(value)))
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn host_name(address: &str) -> &str {
    let address = address.rsplit('@').next().unwrap_or(address);
    address.rsplit_once(':').filter(|_| !address.ends_with(']')).map_or(address, |(host, _port)| host)
}

fn is_local(host: &str) -> bool {
    ["", "localhost", "127.0.0.1", "0.0.0.0", "[::1]"].iter().any(|local| local.eq_ignore_ascii_case(host))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_has_four_parts() {
        let url =
            Url::parse("jdbc:hive2://localhost:2181,b.invalid:2181/sales;user=ann;ssl=true?x=a%20b;y=/#v=1=2").unwrap();
        assert_eq!(url.other_host.as_deref(), Some("b.invalid"));
        assert_eq!((url.database.as_deref(), url.user.as_deref()), (Some("sales"), Some("ann")));
        let settings = [("x", "a b"), ("y", "/"), ("hivevar:v", "1=2")];
        assert_eq!(url.settings, settings.map(|(key, value)| (key.to_owned(), value.to_owned())));
        for plain in ["jdbc:hive2://", "jdbc:hive2:///", "jdbc:hive2://[::1]:10000/;principal=hive/_HOST@REALM"] {
            assert_eq!(Url::parse(plain).unwrap(), Url::default());
        }
        assert!(Url::parse("jdbc:mysql://localhost/sales").is_err());
    }
}
