//! A table's file as a byte source.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use combdb_formats::ByteSource;
use object_store::{GetResultPayload, ObjectMeta, ObjectStore, ObjectStoreExt};

use crate::activity::Activity;
use crate::{Error, Result};

const SMALL_FILE_BYTES: u64 = 1 << 20;

/// An open file that counts what is read from it, and stops reading once its statement is cancelled.
pub(crate) struct CountedFile {
    file: File,
    name: String,
    size: u64,
    activity: Arc<Activity>,
}

impl CountedFile {
    pub fn open(path: &Path, activity: &Arc<Activity>) -> Result<Self> {
        let file = File::open(path).map_err(|cause| Error::io(path, cause))?;
        let size = file.metadata().map_err(|cause| Error::io(path, cause))?.len();
        Ok(Self { file, name: path.display().to_string(), size, activity: activity.clone() })
    }

    /// Keeps the size that the file had when it was listed, so that all of its splits agree on where it ends.
    pub async fn open_listed(store: &dyn ObjectStore, listed: &ObjectMeta, activity: Arc<Activity>) -> Result<Self> {
        // The store opens a file on another thread, which takes longer than reading a small one.
        if listed.size < SMALL_FILE_BYTES {
            return Ok(Self {
                size: listed.size,
                ..Self::open(&Path::new("/").join(listed.location.as_ref()), &activity)?
            });
        }
        match store.get(&listed.location).await.map_err(Error::execution)?.payload {
            GetResultPayload::File(file, path) => {
                Ok(Self { file, name: path.display().to_string(), size: listed.size, activity })
            }
            GetResultPayload::Stream(_) => Err(Error::execution(format!("{} is not a local file", listed.location))),
        }
    }
}

impl ByteSource for CountedFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn size(&self) -> u64 {
        self.size
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.activity.check_cancelled().map_err(io::Error::other)?;
        self.activity.bytes_read.add(buffer.len() as u64);
        self.file.read_exact_at(buffer, offset)
    }
}
