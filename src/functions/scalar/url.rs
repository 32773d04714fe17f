//! The parts of a URL, as `java.net.URL` finds them: nothing is decoded or normalised.

use crate::kernel::Text;
use crate::registry::define;
use crate::table::Push;

/// Java refuses a URL whose scheme it has no handler for.
const SCHEMES: [&str; 6] = ["http", "https", "ftp", "file", "jar", "mailto"];

define! { Scalar:
    "parse_url", "parse_url(url, part[, key])",
        "A URL's 'PROTOCOL', 'AUTHORITY', 'USERINFO', 'HOST', 'FILE', 'PATH', 'QUERY' or 'REF', or a key of its 'QUERY'."
        => |call| {
        if call.arguments.len() == 2 {
            return call.slice(Text, |url, part| Url::parse(url)?.part(part));
        }
        call.slice((Text, Text), |url, (part, key)| {
            if part == "QUERY" { Url::parse(url)?.parameter(key) } else { None }
        })
    };
}

pub fn parts(url: &str, names: &[&str], push: Push) {
    let Some(url) = Url::parse(url) else { return };
    for name in names {
        push(name.strip_prefix("QUERY:").map_or_else(|| url.part(name), |key| url.parameter(key)));
    }
}

struct Url<'a> {
    scheme: &'static str,
    authority: Option<&'a str>,
    user: Option<&'a str>,
    host: &'a str,
    /// The path and the query.
    file: &'a str,
    fragment: Option<&'a str>,
}

fn split(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(before, after)| (before, Some(after)))
}

impl<'a> Url<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (scheme, rest) = text.trim_matches(|c| c <= ' ').split_once(':')?;
        let scheme = SCHEMES.into_iter().find(|known| known.eq_ignore_ascii_case(scheme))?;
        let (rest, fragment) = split(rest, '#');
        let Some(rest) = rest.strip_prefix("//") else {
            return Some(Self { scheme, authority: None, user: None, host: "", file: rest, fragment });
        };
        let (authority, file) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (user, address) = authority.rsplit_once('@').map_or((None, authority), |(user, rest)| (Some(user), rest));
        let host_end = if address.starts_with('[') { address.find(']')? + 1 } else { split(address, ':').0.len() };
        let (host, port) = address.split_at(host_end);
        if !matches!(port, "" | ":") {
            port.strip_prefix(':')?.parse::<i32>().ok().filter(|&port| port >= -1)?;
        }
        Some(Self { scheme, authority: Some(authority), user, host, file, fragment })
    }

    fn part(&self, name: &str) -> Option<&'a str> {
        match name {
            "PROTOCOL" => Some(self.scheme),
            "AUTHORITY" => self.authority,
            "USERINFO" => self.user,
            "HOST" => Some(self.host),
            "FILE" => Some(self.file),
            "PATH" => Some(split(self.file, '?').0),
            "QUERY" => split(self.file, '?').1,
            "REF" => self.fragment,
            _ => None,
        }
    }

    fn parameter(&self, key: &str) -> Option<&'a str> {
        self.part("QUERY")?.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
    }
}
