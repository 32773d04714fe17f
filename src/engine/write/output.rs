//! One staged file.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use combdb_formats::{FileFormat, Output, Written};
use combdb_fs::{Location, NewFile};
use combdb_metastore::part_file_name;
use combdb_threads::lock;

use super::Sink;
use crate::Result;
use crate::base::Activity;
use crate::table::acid::event_file_name;

pub(super) struct StagedFile {
    pub path: Location,
    /// The format's writer has it too, and does not give it back.
    file: Arc<Mutex<NewFile>>,
}

impl StagedFile {
    /// Names the file as Hive does. `task` is the bucket, where there are buckets.
    pub fn create(
        sink: &Sink,
        folder: &Location,
        task: usize,
        format: &FileFormat,
        activity: &Arc<Activity>,
    ) -> Result<(Self, Output)> {
        let folder = sink.versioned.map_or(folder.clone(), |versioned| folder.join(versioned.version.to_string()));
        let name = match &sink.iceberg {
            Some(writing) => writing.file_name(task),
            None if sink.events().is_some() => event_file_name(task),
            None => part_file_name(task, format.file_suffix()?),
        };
        let path = folder.join(name);
        let file = Arc::new(Mutex::new(activity.files().create(&path)?));
        Ok((Self { path, file: file.clone() }, Box::new(Counted { file, activity: activity.clone() })))
    }

    /// Returns the file's size.
    pub fn finish(&self, written: &Written, activity: &Activity) -> Result<u64> {
        if let Some((suffix, bytes)) = &written.sidecar {
            activity.files().write(&self.path.with_suffix(suffix), bytes)?;
            activity.bytes_written.add(bytes.len() as u64);
        }
        Ok(lock(&self.file).finish()?)
    }

    /// Tells Hive that the files in this one's folder hold a transactional table's events.
    pub fn mark_as_events(&self, activity: &Activity) -> Result<()> {
        Ok(activity.files().write(&self.path.with_name("_orc_acid_version"), b"2")?)
    }
}

struct Counted {
    file: Arc<Mutex<NewFile>>,
    activity: Arc<Activity>,
}

impl Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.activity.check_cancelled().map_err(io::Error::other)?;
        lock(&self.file).write_all(bytes)?;
        self.activity.bytes_written.add(bytes.len() as u64);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
