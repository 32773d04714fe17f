//! Makes sure that the ids which a statement deletes stand for no other rows.

use std::sync::Arc;

use combdb_formats::{FileFormat, acid};
use combdb_fs::{Location, map_files};
use combdb_metastore::{Partition, Table};

use super::flushed::FlushedFile;
use super::numbering::Numbering;
use super::originals;
use super::row_ids::{ID_PARTS, NOT_STORED, each_id, scan_of_parts};
use super::versions::State;
use crate::base::{Activity, Statement};
use crate::table::file_format;
use crate::{Error, Result};

/// Each partition comes with the staging folder of its deletes, to which the [`originals`] are added. Refuses
/// partitions whose files store ids that other rows may have too.
pub(crate) fn guard_deletes(statement: &Statement, table: &Table, deletes: &[(&Partition, &Location)]) -> Result<()> {
    let listed = statement.files().with_listed(deletes.iter().map(|(partition, _)| &partition.location))?;
    let mut files = Vec::new();
    for (partition, staged) in deletes {
        let mut layers = State::of(&listed, &partition.location)?.layers;
        layers.retain(|layer| !layer.is_delta());
        originals::record(statement.files(), &Numbering::of(&layers, &statement.activity)?.originals, staged)?;
        for layer in &layers {
            files.extend(layer.flushed_files().map(|file| (file, layer.version.is_none())));
        }
    }
    let (format, activity) = (file_format(statement, table, &table.storage)?, &statement.activity);
    let check = |(file, is_original): &(FlushedFile, bool)| {
        if !may_share_ids(file, *is_original, &format, activity)? {
            return Ok(());
        }
        Err(Error::semantic(format!(
            "{} holds rows whose ids are not their own, so other rows could be deleted with them. Give them new ids \
             first: INSERT OVERWRITE TABLE {name} SELECT * FROM {name}",
            file.listed.path,
            name = table.name
        )))
    };
    map_files(&files, |(file, _)| &file.listed.path, check).map(drop)
}

/// An original that stores ids has them from another table. A base has repeated ones if version 0.2.0 or an older one
/// compacted rows that shared them: those are of write 0, which comes first.
fn may_share_ids(file: &FlushedFile, is_original: bool, format: &FileFormat, activity: &Arc<Activity>) -> Result<bool> {
    let (scan, mut last) = (scan_of_parts(format, ID_PARTS), None);
    for batch in acid::read(format, file.open(activity)?, 0..file.length, &scan, NOT_STORED)? {
        for id in each_id(batch?.columns()) {
            if is_original || id.write_id != 0 {
                return Ok(is_original && id.write_id != NOT_STORED.write_id);
            }
            if Some(id) <= last {
                return Ok(true);
            }
            last = Some(id);
        }
    }
    Ok(false)
}
