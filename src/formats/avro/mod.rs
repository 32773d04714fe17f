//! Avro object container files.

use combdb_hiveql::Column;

use crate::{Error, Result};

/// The columns of the record that `schema` describes in JSON, each with its `doc` as a comment.
pub fn columns(_schema: &str) -> Result<Vec<(Column, Option<String>)>> {
    Err(Error::invalid("Avro schemas are not supported"))
}
