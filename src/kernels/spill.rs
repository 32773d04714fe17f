//! Batches in a file that has no name, so the system frees it however the process ends.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::buffer::{Buffer, MutableBuffer};
use arrow::error::ArrowError;
use arrow::ipc::CompressionType;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};

use crate::Result;

#[derive(Debug)]
pub struct SpillFile {
    file: File,
    options: IpcWriteOptions,
    appending: Mutex<()>,
}

/// Where one batch lies in its file.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    offset: u64,
    length: usize,
}

impl Piece {
    pub fn bytes(&self) -> usize {
        self.length
    }
}

impl SpillFile {
    pub fn create(folder: &Path, compression: Option<CompressionType>) -> io::Result<Self> {
        let options = IpcWriteOptions::default().try_with_compression(compression).map_err(io::Error::other)?;
        fs::create_dir_all(folder)?;
        Ok(Self { file: tempfile::tempfile_in(folder)?, options, appending: Mutex::new(()) })
    }

    /// Writes all the buffers that the batch's strings lie in, so it should be compact.
    pub fn write(&self, batch: &RecordBatch) -> Result<Piece> {
        let _alone = self.appending.lock().unwrap_or_else(PoisonError::into_inner);
        let offset = (&self.file).stream_position()?;
        let out = BufWriter::new(&self.file);
        let mut writer = StreamWriter::try_new_with_options(out, batch.schema_ref(), self.options.clone())?;
        writer.write(batch)?;
        writer.finish()?;
        Ok(Piece { offset, length: ((&self.file).stream_position()? - offset) as usize })
    }

    pub fn read(&self, piece: Piece) -> Result<RecordBatch> {
        let mut bytes = MutableBuffer::from_len_zeroed(piece.length);
        self.file.read_exact_at(&mut bytes, piece.offset)?;
        // SAFETY: only `write` has written to the file, and it wrote valid arrays.
        let mut decoder = unsafe { StreamDecoder::new().with_skip_validation(true) };
        decoder
            .decode(&mut Buffer::from(bytes))?
            .ok_or_else(|| ArrowError::IpcError("a spilled batch is missing".into()))
    }
}

#[test]
fn batches_of_any_type_come_back_in_any_order() {
    use crate::testing::{TYPES, column, random};
    let (file, random) = (SpillFile::create(&std::env::temp_dir(), None).unwrap(), &mut random(1));
    let batch = |ty| RecordBatch::try_from_iter([("a", column(random, ty, 50, 99))]).unwrap();
    let mut batches: Vec<_> = TYPES.iter().map(batch).collect();
    batches.push(batches[0].project(&[]).unwrap());
    let pieces: Vec<_> = batches.iter().map(|batch| file.write(batch).unwrap()).collect();
    for (batch, piece) in batches.iter().zip(pieces).rev() {
        assert_eq!(file.read(piece).unwrap(), *batch);
    }
}
