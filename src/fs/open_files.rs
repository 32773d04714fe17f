//! A file while it is read or written, in any store.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use combdb_hdfs::Writer;
use combdb_remote::Reader;
use combdb_s3::Upload;

use crate::{DataFile, IoContext, Result, disk};

/// A listed file. Other programs take no locks, so each read makes sure that it is still that file.
pub enum OpenFile {
    Local { file: File, size: u64, modified: SystemTime },
    Remote(Box<Reader>),
}

impl OpenFile {
    pub(crate) fn local(path: &Path, listed: &DataFile) -> Result<Self> {
        Ok(Self::Local { file: File::open(path).context("read", path)?, size: listed.size, modified: listed.modified })
    }

    pub fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        match self {
            Self::Remote(reader) => reader.read_exact_at(buffer, offset),
            Self::Local { file, size, modified } => {
                let outcome = file.read_exact_at(buffer, offset);
                // A write marks the file before its bytes can be seen, so a check after the read misses none.
                let now = file.metadata()?;
                if now.is_file() && (now.len() != *size || now.modified()? != *modified) {
                    return Err(io::Error::other(
                        "the file was replaced or changed while it was being read; try again",
                    ));
                }
                outcome
            }
        }
    }

    pub(crate) fn copy_to(self, listed: &DataFile, output: &mut impl Write) -> Result<()> {
        const CHUNK_BYTES: u64 = 1 << 20;
        if let Self::Local { mut file, .. } = self {
            // A pipe has no size.
            return io::copy(&mut file, output).map(drop).at("copy", &listed.path);
        }
        let mut chunk = Vec::new();
        self.will_read(std::slice::from_ref(&(0..listed.size)));
        for offset in (0..listed.size).step_by(CHUNK_BYTES as usize) {
            chunk.resize(CHUNK_BYTES.min(listed.size - offset) as usize, 0);
            self.read_exact_at(&mut chunk, offset).at("read", &listed.path)?;
            output.write_all(&chunk).at("copy", &listed.path)?;
        }
        Ok(())
    }

    /// As [`Reader::will_read`].
    pub fn will_read(&self, ranges: &[Range<u64>]) {
        if let Self::Remote(reader) = self {
            reader.will_read(ranges);
        }
    }
}

/// A staged file, while it is written.
pub enum NewFile {
    /// Is opened anew for each piece, so that thousands of partitions need no more descriptors than one. `unsent` are
    /// the bytes that the disk has not been asked to take yet.
    Local {
        path: PathBuf,
        size: u64,
        unsent: usize,
    },
    S3(Box<Upload>),
    Hdfs(Box<Writer>),
}

impl NewFile {
    pub(crate) fn local(path: &Path) -> Result<Self> {
        disk::create_folder(disk::parent(path))?;
        File::create_new(path).context("create", path)?;
        Ok(Self::Local { path: path.to_owned(), size: 0, unsent: 0 })
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        const WORTH_SENDING: usize = 8 << 20;
        match self {
            Self::S3(upload) => upload.append(bytes)?,
            Self::Hdfs(writer) => writer.append(bytes).at("write", writer.path())?,
            Self::Local { path, size, unsent } => {
                let mut file = File::options().append(true).open(&*path).context("write", path)?;
                file.write_all(bytes).context("write", path)?;
                (*size, *unsent) = (*size + bytes.len() as u64, *unsent + bytes.len());
                if *unsent >= WORTH_SENDING {
                    *unsent = 0;
                    disk::start_writeback(&file);
                }
            }
        }
        Ok(())
    }

    /// Returns the file's size.
    pub fn finish(&mut self) -> Result<u64> {
        match self {
            Self::S3(upload) => Ok(upload.finish()?),
            Self::Hdfs(writer) => writer.finish().at("write", writer.path()),
            Self::Local { size, .. } => Ok(*size),
        }
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
