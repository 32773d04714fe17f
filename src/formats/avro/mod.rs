//! Avro object container files.
//!
//! Values are decoded straight into [`combdb_types::value`]'s builders. arrow-avro would need a second pass over every batch
//! (its unions are Arrow's, its timestamps 64 bits, and it knows nothing of CHAR, `writer.time.zone` or the old
//! calendar).
//!
//! The life of a split that is read:
//! 1. `container` reads the header, and finds the split's first sync marker.
//! 2. `resolve` matches the file's schema with the table's, into a `decode::Plan`.
//! 3. `read` runs the plan over each block, and converts and filters the batches.

mod container;
mod decode;
mod encode;
mod generate;
mod read;
mod resolve;
mod schema;
#[cfg(test)]
mod tests;
mod write;
mod xz;

use combdb_types::Column;

pub(crate) use self::read::{file_columns, read, summarize};
use self::schema::Field;
pub(crate) use self::write::{validate, write};
use crate::{Error, FileFormat, Result};

const SCHEMA_LITERAL: &str = "avro.schema.literal";
/// The key under which Hive 4 says which calendar it wrote.
const WRITER_PROLEPTIC: &str = "writer.proleptic";

/// The columns of the record that `schema` describes in JSON, each with its `doc` as a comment.
pub fn columns(schema: &str) -> Result<Vec<(Column, Option<String>)>> {
    let column = |field: Field| (Column::new(field.name.to_lowercase(), field.schema.hive_type()), field.doc);
    Ok(schema::parse_record(schema.as_bytes())?.into_iter().map(column).collect())
}

/// The table's own schema, or else the one that Hive makes from its columns: as JSON, and as fields.
fn table_schema(format: &FileFormat) -> Result<(String, Vec<Field>)> {
    let json = match format.property(SCHEMA_LITERAL).filter(|&literal| literal != "none") {
        Some(literal) => literal.to_owned(),
        None => generate::hive_schema(format)?.to_string(),
    };
    let fields = schema::parse_record(json.as_bytes());
    Ok((json, fields.map_err(|cause| Error::invalid(format!("{SCHEMA_LITERAL}: {cause}")))?))
}
