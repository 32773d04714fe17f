//! One staged file.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use combdb_formats::{FileFormat, Output, Written};
use combdb_metastore::part_file_name;

use super::{Sink, Versioned};
use crate::activity::Activity;
use crate::{Error, Result};

pub(super) struct StagedFile {
    path: PathBuf,
}

impl StagedFile {
    /// Names the file as Hive does. `task` is the bucket, where there are buckets.
    pub fn create(
        sink: &Sink,
        folder: &Path,
        task: usize,
        format: &FileFormat,
        activity: &Arc<Activity>,
    ) -> Result<(Self, Output)> {
        let folder = sink.versioned.as_ref().map_or(folder.to_owned(), |versioned| folder.join(&versioned.folder));
        let has_events = matches!(sink.versioned, Some(Versioned { events: Some(_), .. }));
        let name = if has_events { format!("bucket_{task:05}") } else { part_file_name(task, format.file_suffix()?) };
        let path = folder.join(name);
        let create = || {
            fs::create_dir_all(&folder)?;
            if has_events {
                fs::write(folder.join("_orc_acid_version"), "2")?;
            }
            File::create_new(&path)
        };
        create().map_err(|cause| Error::io(&path, cause))?;
        Ok((Self { path: path.clone() }, Box::new(Appender { path, activity: activity.clone(), unsent: 0 })))
    }

    /// Returns the file's size.
    pub fn finish(self, written: Written, activity: &Activity) -> Result<u64> {
        if let Some((suffix, bytes)) = written.sidecar {
            let path = PathBuf::from([self.path.as_os_str(), suffix.as_ref()].into_iter().collect::<OsString>());
            fs::write(&path, &bytes).map_err(|cause| Error::io(&path, cause))?;
            activity.bytes_written.add(bytes.len() as u64);
        }
        Ok(fs::metadata(&self.path).map_err(|cause| Error::io(&self.path, cause))?.len())
    }
}

/// Opens the file anew for each large piece, so that thousands of partitions need no more descriptors than one.
struct Appender {
    path: PathBuf,
    activity: Arc<Activity>,
    /// Bytes that the disk has not been asked to take yet.
    unsent: usize,
}

impl Appender {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        const WORTH_SENDING: usize = 8 << 20;
        let mut file = File::options().append(true).open(&self.path)?;
        file.write_all(bytes)?;
        self.unsent += bytes.len();
        if self.unsent >= WORTH_SENDING {
            self.unsent = 0;
            combdb_metastore::start_writeback(&file);
        }
        Ok(())
    }
}

impl Write for Appender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.activity.check_cancelled().map_err(io::Error::other)?;
        let appended = self.append(bytes);
        appended.map_err(|cause| io::Error::new(cause.kind(), format!("{}: {cause}", self.path.display())))?;
        self.activity.bytes_written.add(bytes.len() as u64);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
