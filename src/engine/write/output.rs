//! One staged file.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use combdb_formats::{FileFormat, FileWriter};
use combdb_metastore::part_file_name;

use crate::activity::Activity;
use crate::{Error, Result};

pub(super) struct PartFile {
    path: PathBuf,
    pub writer: Box<dyn FileWriter>,
}

impl PartFile {
    pub fn create(folder: &Path, task: usize, format: &FileFormat, activity: &Arc<Activity>) -> Result<Self> {
        let path = folder.join(part_file_name(task, format.file_suffix()?));
        File::create_new(&path).map_err(|cause| Error::io(&path, cause))?;
        let writer = format.write(Box::new(Appender { path: path.clone(), activity: activity.clone() }))?;
        Ok(Self { path, writer })
    }

    /// Returns the file's size.
    pub fn close(self, activity: &Activity) -> Result<u64> {
        if let Some((suffix, bytes)) = self.writer.close()?.sidecar {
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
}

impl Write for Appender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.activity.check_cancelled().map_err(io::Error::other)?;
        let appended = File::options().append(true).open(&self.path).and_then(|mut file| file.write_all(bytes));
        appended.map_err(|cause| io::Error::new(cause.kind(), format!("{}: {cause}", self.path.display())))?;
        self.activity.bytes_written.add(bytes.len() as u64);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
