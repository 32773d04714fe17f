//! Rewrites many files as few.

use std::collections::BTreeMap;
use std::sync::Arc;

use combdb_formats::{ByteSource, Container, FileFormat};
use combdb_fs::DataFile;
use combdb_metastore::Buckets;

use super::output::StagedFile;
use super::{Sink, Staged};
use crate::base::{CountedFile, Statement};
use crate::table::Statistics;
use crate::table::acid::bucket_of;
use crate::{Error, Result};

/// The format in which files are read, and written again in their own place.
pub(crate) fn rewriting_format(mut format: FileFormat) -> FileFormat {
    if format.container == Container::Orc {
        // It would let the masked values of an encrypted column replace the real ones.
        format.properties.remove("combdb.text.exact");
    }
    format
}

/// Stages one file, or one for each bucket. The rows are not counted.
pub(crate) fn merge_files(
    statement: &Statement,
    sink: &Sink,
    files: &[DataFile],
    buckets: Option<&Buckets>,
) -> Result<Staged> {
    let mut groups: BTreeMap<usize, Vec<&DataFile>> = BTreeMap::new();
    for file in files {
        let unnamed = || Error::io(&file.path, "the table is bucketed, but the file's name tells no bucket");
        groups.entry(if buckets.is_some() { bucket_of(file).ok_or_else(unnamed)? } else { 0 }).or_default().push(file);
    }
    let (format, folder, activity) = (&sink.staging.format, &sink.staging.folder, &statement.activity);
    activity.input_bytes.add(files.iter().map(|file| file.size).sum());
    let open = |file: &DataFile| {
        activity.input_bytes_done.add(file.size);
        let source = CountedFile::open(file, activity).map_err(|it| combdb_formats::Error::invalid(it.message()))?;
        Ok(Arc::new(source) as Arc<dyn ByteSource>)
    };
    let mut statistics = Statistics { rows: None, ..Statistics::EMPTY };
    for (bucket, files) in groups {
        let (merged, output) = StagedFile::create(sink, folder, bucket, format, activity)?;
        let written = format.concatenate(files.into_iter().filter(|file| file.size > 0).map(open), output)?;
        statistics = statistics.plus(Statistics { files: 1, bytes: merged.finish(&written, activity)?, rows: None });
    }
    Ok(Staged { dynamic_values: Vec::new(), folder: folder.clone(), statistics, described: Vec::new() })
}
