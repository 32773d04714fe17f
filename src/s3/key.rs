//! The names of objects.

use std::fmt;

use object_store::path::PathPart;
use serde::{Deserialize, Serialize};

use crate::error::{KeyContext, failure};

/// An object's place, or a folder's. The name of a whole bucket is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub bucket: String,
    pub name: String,
}

impl Key {
    /// From `bucket/name`.
    pub fn new(path: &str) -> Self {
        let (bucket, name) = path.split_once('/').unwrap_or((path, ""));
        Self { bucket: bucket.to_owned(), name: name.trim_end_matches('/').to_owned() }
    }

    pub fn is_marker(&self) -> bool {
        self.name.ends_with('/')
    }

    /// What every key in this folder starts with, which is also its marker.
    pub fn as_folder(&self) -> Self {
        if self.name.is_empty() || self.is_marker() { self.clone() } else { self.followed_by("/") }
    }

    pub fn followed_by(&self, rest: &str) -> Self {
        Self { bucket: self.bucket.clone(), name: format!("{}{rest}", self.name) }
    }

    /// The rest of this key's name, if it starts as `start` does.
    pub fn after(&self, start: &Self) -> Option<&str> {
        if self.bucket == start.bucket { self.name.strip_prefix(&start.name) } else { None }
    }

    /// Without their slashes, and without the bucket itself.
    pub fn with_folders_above(&self) -> Vec<Self> {
        let name = self.as_folder().name;
        name.match_indices('/')
            .map(|(end, _)| Self { bucket: self.bucket.clone(), name: name[..end].to_owned() })
            .collect()
    }

    /// The markers of the folders that hold this key, from `top` down. Some servers keep a folder that has lost its
    /// last key until its marker is deleted, although it never had one.
    pub fn markers_from(&self, top: &Self) -> impl Iterator<Item = Self> {
        let ends = self.name.match_indices('/').map(|(slash, _)| slash).filter(|slash| *slash >= top.name.len());
        ends.map(|slash| Self { bucket: self.bucket.clone(), name: self.name[..=slash].to_owned() })
    }

    /// Refuses a key that could be listed, but not read or deleted.
    pub fn check_usable(&self) -> crate::Result<()> {
        self.for_store().map(drop).context("use", self)
    }

    /// `Path::from` would escape the `%` of a partition's name a second time, and `parse` drops a marker's slash.
    pub(crate) fn for_store(&self) -> std::io::Result<object_store::path::Path> {
        let unusable = || failure("the key has a control character, or an empty or dotted folder name; rename it");
        let path = object_store::path::Path::parse(&self.name).map_err(|_| unusable())?;
        let path = if self.is_marker() { path.join(PathPart::default()) } else { path };
        if path.as_ref() == self.name { Ok(path) } else { Err(unusable()) }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}/{}", self.bucket, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_reaches_the_store_unchanged_or_not_at_all() {
        let key = |name: &str| Key { bucket: "b".into(), name: name.into() };
        for name in ["t/p=a%2Fb/0", "t/", "é +#?"] {
            assert_eq!(key(name).for_store().unwrap().as_ref(), name);
        }
        for name in ["t//0", "/t", "t/../u"] {
            assert!(key(name).for_store().is_err(), "{name}");
        }
    }
}
