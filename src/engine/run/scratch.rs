//! The files that rows are spilled to. They have no names, so the system frees them however the process ends.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::{env, iter};

use bytes::Bytes;
use datafusion::common::Result as PlanResult;
use datafusion::execution::{SpillFile, SpillWriter, TempFileFactory};
use futures::{Stream, stream};

use crate::{Error, Result};

const CHUNK_BYTES: usize = 128 << 10;

/// The folder is touched only once something spills. Without one, the system's is used.
pub(super) struct Scratch(pub Option<PathBuf>);

impl Scratch {
    pub fn new_file(&self) -> Result<ScratchFile> {
        let folder = self.0.clone().unwrap_or_else(env::temp_dir);
        let file = fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
        Ok(ScratchFile(Arc::new(file.map_err(|cause| Error::io(folder.display(), cause))?)))
    }
}

impl TempFileFactory for Scratch {
    fn create_temp_file(&self, _purpose: &str) -> PlanResult<Arc<dyn SpillFile>> {
        Ok(Arc::new(self.new_file()?))
    }
}

/// Clones share the file, and append to it.
#[derive(Clone, Debug)]
pub(super) struct ScratchFile(Arc<File>);

impl ScratchFile {
    /// Reads from the start, whatever other readers do.
    pub fn reader(&self) -> impl Read + Send + use<> {
        Reader { file: self.0.clone(), offset: 0 }
    }
}

impl Write for ScratchFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl SpillWriter for ScratchFile {
    fn finish(&mut self) -> PlanResult<()> {
        Ok(())
    }
}

impl SpillFile for ScratchFile {
    fn size(&self) -> Option<u64> {
        self.0.metadata().ok().map(|metadata| metadata.len())
    }

    fn read_stream(&self) -> PlanResult<Pin<Box<dyn Stream<Item = PlanResult<Bytes>> + Send>>> {
        let mut reader = self.reader();
        let next_chunk = move || {
            let mut chunk = vec![0; CHUNK_BYTES];
            match reader.read(&mut chunk) {
                Ok(0) => None,
                Ok(length) => Some(Ok(Bytes::from(chunk).slice(..length))),
                Err(cause) => Some(Err(cause.into())),
            }
        };
        Ok(Box::pin(stream::iter(iter::from_fn(next_chunk))))
    }

    fn open_writer(&self) -> PlanResult<Box<dyn SpillWriter>> {
        Ok(Box::new(self.clone()))
    }
}

struct Reader {
    file: Arc<File>,
    offset: u64,
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read_at(buffer, self.offset)?;
        self.offset += length as u64;
        Ok(length)
    }
}
