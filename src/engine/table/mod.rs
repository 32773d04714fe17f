//! What a table's definition means for its files: its partitions, its format, and above all its [`Layout`].

pub(crate) mod acid;
pub(crate) mod analyzed;
pub(crate) mod foreign;
pub(crate) mod iceberg;
mod layout;
pub(crate) mod manifests;
pub(crate) mod partitions;
pub(crate) mod removal;
pub(crate) mod statistics;
pub(crate) mod undeclared;

use combdb_formats::{Container, FileFormat, SerDe};
use combdb_functions::BucketingVersion;
use combdb_metastore::{Change, Field, Storage, Table};

pub(crate) use layout::{Landings, Layout, Mode, RowFile, Versioned, Versioning};
pub(crate) use statistics::Statistics;

use crate::base::Statement;
use crate::{Error, Result};

pub(crate) const READS_SUBFOLDERS: &str = "mapred.input.dir.recursive";
pub(crate) const AVRO_SCHEMA: &str = "avro.schema.literal";

/// How to read and write the files of a table, or of the partition that has this storage.
pub(crate) fn file_format(statement: &Statement, table: &Table, storage: &Storage) -> Result<FileFormat> {
    table.check_usable()?;
    let mut properties = statement.config.for_formats.clone();
    properties.extend(storage.serde_properties.clone());
    properties.extend(table.properties.clone());
    let given = |key| properties.get(key).filter(|value| *value != "none");
    if let (None, Some(url)) = (given(AVRO_SCHEMA), given("avro.schema.url")) {
        let schema = statement.files().read_to_string(&statement.resolve(url, false)?);
        let schema = schema.map_err(|cause| Error::execution(format!("avro.schema.url: {cause}")))?;
        properties.insert(AVRO_SCHEMA.to_owned(), schema);
    }
    Ok(FileFormat {
        container: Container::of_rows(&storage.input_format, &storage.output_format, &storage.serde)?,
        serde: SerDe::from_class(&storage.serde)?,
        columns: storage.columns.iter().map(Field::column).collect(),
        properties,
        time_zone: statement.config.time_zone,
        field_ids: None,
    })
}

/// By the session's setting, or by the table's property of the same name.
pub(crate) fn reads_subfolders(statement: &Statement, table: &Table) -> bool {
    statement.config.reads_subfolders || table.has_flag(READS_SUBFOLDERS)
}

pub(crate) fn bucketing_version(table: &Table) -> BucketingVersion {
    match table.properties.get("bucketing_version").map(String::as_str) {
        Some("2") => BucketingVersion::V2,
        _ => BucketingVersion::V1,
    }
}

/// Applies all the changes or none.
pub(crate) fn commit(statement: &Statement, changes: Vec<Change>) -> Result<()> {
    statement.activity.check_cancelled()?;
    foreign::check_changes(statement, &changes)?;
    statement.transaction.commit(changes)?.iter().for_each(|notice| statement.info(notice));
    Ok(())
}
