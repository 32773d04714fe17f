//! Writes a new file.

use std::{io, mem};

use bytes::Bytes;
use combdb_remote::Task;
use combdb_threads::lock;
use hdfs_native::WriteOptions;
use hdfs_native::file::FileWriter;

use crate::error::from_client;
use crate::{Hdfs, HdfsPath};

/// A smaller file is sent only when it is whole, so that thousands of partitions do not each hold a DataNode's thread.
const PIECE_BYTES: usize = 256 << 10;

pub struct Writer {
    hdfs: Hdfs,
    path: HdfsPath,
    size: u64,
    unsent: Vec<u8>,
    /// The piece that is on its way. It hands the file back.
    sending: Option<Task<FileWriter>>,
}

impl Hdfs {
    /// Sends no request.
    pub fn writer(&self, path: HdfsPath) -> Writer {
        self.note_staged(path.clone());
        Writer { hdfs: self.clone(), path, size: 0, unsent: Vec::new(), sending: None }
    }

    pub fn note_staged(&self, path: HdfsPath) {
        lock(&self.shared.staged).insert(path);
    }

    /// The files that this statement has written in a folder, at any depth.
    pub fn staged_in(&self, folder: &HdfsPath) -> Vec<HdfsPath> {
        let start = HdfsPath { authority: folder.authority.clone(), path: format!("{}/", folder.path) };
        let is_inside = |file: &&HdfsPath| file.authority == start.authority && file.path.starts_with(&start.path);
        lock(&self.shared.staged).range(&start..).take_while(is_inside).cloned().collect()
    }
}

impl Writer {
    pub fn path(&self) -> &HdfsPath {
        &self.path
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.size += bytes.len() as u64;
        self.unsent.extend_from_slice(bytes);
        if self.unsent.len() >= PIECE_BYTES {
            self.sending = Some(self.send(false)?);
        }
        Ok(())
    }

    /// Returns the file's size.
    pub fn finish(&mut self) -> io::Result<u64> {
        self.send(true)?.wait().map(|_| self.size)
    }

    fn send(&mut self, is_last: bool) -> io::Result<Task<FileWriter>> {
        let mut file = match self.sending.take() {
            Some(earlier) => earlier.wait()?,
            None => {
                self.hdfs.call(&self.path, async |client, path| client.create(&path, WriteOptions::default()).await)?
            }
        };
        let piece = Bytes::from(mem::take(&mut self.unsent));
        let send = async move {
            file.write_bytes(piece).await.map_err(from_client)?;
            if is_last {
                file.close().await.map_err(from_client)?;
            }
            Ok(file)
        };
        Task::start(send, self.hdfs.is_cancelled.clone())
    }
}
