//! What `ANALYZE ... FOR COLUMNS` stores with a table or partition. It guides plans, and may be out of date.

use std::collections::BTreeMap;

use combdb_formats::ColumnProfile;
use serde::{Deserialize, Serialize};

/// The property that holds it, as JSON.
pub(crate) const KEY: &str = "combdb.written.columns";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Analyzed {
    pub rows: u64,
    pub columns: BTreeMap<String, ColumnProfile>,
}

impl Analyzed {
    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }
}
