//! Writes a new file.

use std::time::Duration;
use std::{io, mem};

use bytes::Bytes;
use combdb_remote::Task;
use combdb_threads::lock;
use hdfs_native::file::FileWriter;
use hdfs_native::{Client, HdfsError, WriteOptions};

use crate::error::from_client;
use crate::{Hdfs, HdfsPath};

/// A smaller file is sent only when it is whole, so that thousands of partitions do not each hold a DataNode's thread.
const PIECE_BYTES: usize = 256 << 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Writer {
    hdfs: Hdfs,
    path: HdfsPath,
    size: u64,
    unsent: Vec<u8>,
    /// The piece that is on its way. It hands the file back.
    sending: Option<Task<OpenFile>>,
}

struct OpenFile {
    client: Client,
    path: String,
    writer: FileWriter,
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

    fn send(&mut self, is_last: bool) -> io::Result<Task<OpenFile>> {
        let mut file = match self.sending.take() {
            Some(earlier) => earlier.wait()?,
            None => self.hdfs.call(&self.path, async |client, path| {
                Ok(OpenFile { writer: client.create(&path, WriteOptions::default()).await?, client, path })
            })?,
        };
        let (piece, size) = (Bytes::from(mem::take(&mut self.unsent)), self.size);
        let send = async move {
            file = file.write(piece, size).await.map_err(from_client)?;
            if is_last {
                file.close(size).await.map_err(from_client)?;
            }
            Ok(file)
        };
        Task::start(send, self.hdfs.is_cancelled.clone())
    }
}

impl OpenFile {
    /// `end` is the file's length with this piece.
    ///
    /// A NameNode gives out no block while the last but one is unreported. Hadoop's client then asks again, but
    /// hdfs-native has forgotten its last block by then. So this has the NameNode close the file, and appends the rest.
    async fn write(mut self, mut piece: Bytes, end: u64) -> hdfs_native::Result<Self> {
        loop {
            let refusal = match self.writer.write_bytes(piece.clone()).await {
                Err(HdfsError::RPCError(class, text)) if class.ends_with(".NotReplicatedYetException") => {
                    HdfsError::RPCError(class, text)
                }
                outcome => return outcome.map(|_| self),
            };
            let Self { client, path, writer } = self;
            drop(writer);
            let mut pause = Duration::from_millis(100);
            while !client.recover_lease(&path).await.unwrap_or(false) {
                if pause > LONGEST_PAUSE {
                    return Err(refusal);
                }
                // Each request starts the recovery again, and a DataNode hears of it only at its next heartbeat.
                tokio::time::sleep(pause).await;
                pause *= 2;
            }
            let missing = end.checked_sub(client.get_file_info(&path).await?.length as u64);
            let Some(stored) = missing.and_then(|missing| piece.len().checked_sub(missing as usize)) else {
                return Err(refusal);
            };
            piece = piece.slice(stored..);
            self = Self { writer: client.append(&path).await?, client, path };
        }
    }

    /// The NameNode closes a file only once a DataNode has reported its last block, which is often a moment after it is
    /// first asked. hdfs-native then sleeps for half a second. So this asks again as soon as the NameNode shows the whole
    /// length, which means that it has had the first request.
    async fn close(&mut self, size: u64) -> hdfs_native::Result<()> {
        let (client, path) = (&self.client, &self.path);
        let mut pause = Duration::from_millis(2);
        for attempt in 0.. {
            let has_been_asked = async {
                loop {
                    tokio::time::sleep(pause).await;
                    pause = pause.saturating_mul(2);
                    if client.get_file_info(path).await.is_ok_and(|status| status.length as u64 == size) {
                        break;
                    }
                }
            };
            let outcome = tokio::select! {
                outcome = self.writer.close() => outcome,
                () = has_been_asked => continue,
            };
            // An earlier request, whose answer was not awaited, may have closed it.
            if outcome.is_err() && attempt > 0 && client.recover_lease(path).await.is_ok_and(|is_closed| is_closed) {
                break;
            }
            return outcome;
        }
        Ok(())
    }
}
