//! Reads a file by ranges.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use combdb_remote::{Reader, Source, Task};
use hdfs_native::file::FileReader;
use tokio::sync::OnceCell;

use crate::error::from_client;
use crate::{Hdfs, HdfsPath};

struct Blocks {
    hdfs: Hdfs,
    path: HdfsPath,
    size: u64,
    /// The NameNode is asked once, so all ranges come from one version of the file.
    located: Arc<OnceCell<FileReader>>,
}

impl Hdfs {
    /// Sends no request. `size` is the one that was listed.
    pub fn reader(&self, path: HdfsPath, size: u64) -> Reader {
        // The list keeps this copy, which must not keep the list.
        let hdfs = Self { is_cancelled: self.is_cancelled.clone(), ..self.for_commit() };
        self.opened.reader(path.to_string(), size, Blocks { hdfs, path, size, located: Arc::default() })
    }
}

impl Source for Blocks {
    fn fetch(&self, range: Range<u64>) -> io::Result<Task<Bytes>> {
        let (size, located) = (self.size, self.located.clone());
        let locate = self.hdfs.request(&self.path, async |client, path| client.read(&path).await);
        let fetch = async move {
            let file = located.get_or_try_init(|| locate).await?;
            if file.file_length() as u64 != size {
                return Err(io::Error::other("the file was replaced or changed while it was being read; try again"));
            }
            let length = (range.end - range.start) as usize;
            let bytes = file.read_range(range.start as usize, length).await.map_err(from_client)?;
            if bytes.len() == length { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
        };
        Task::start(fetch, self.hdfs.is_cancelled.clone())
    }
}
