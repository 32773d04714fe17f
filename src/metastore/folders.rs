//! The folders that combdb keeps for itself.

use std::ffi::OsStr;
use std::path::PathBuf;

/// Starts the names of the staging and trash folders that lie outside the warehouse.
pub(crate) const PRIVATE_PREFIX: &str = ".combdb-";

/// Whether this is the name of such a folder.
pub fn is_private(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(PRIVATE_PREFIX.as_bytes())
}

/// Those in a warehouse.
#[derive(Clone)]
pub(crate) struct Folders {
    pub root: PathBuf,
}

impl Folders {
    pub fn meta(&self) -> PathBuf {
        self.root.join("_meta")
    }

    pub fn catalog(&self) -> PathBuf {
        self.meta().join("catalog.db")
    }

    pub fn locks(&self) -> PathBuf {
        self.meta().join("locks")
    }

    pub fn journals(&self) -> PathBuf {
        self.meta().join("journal")
    }

    pub fn work(&self) -> PathBuf {
        self.meta().join("work")
    }

    pub fn leftovers(&self) -> PathBuf {
        self.meta().join("s3")
    }

    pub fn reserve(&self) -> PathBuf {
        self.meta().join("reserve")
    }

    pub fn trash(&self) -> PathBuf {
        self.meta().join("trash")
    }
}
