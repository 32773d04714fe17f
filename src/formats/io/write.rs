use std::io::Write;

use arrow::array::RecordBatch;

use crate::Result;

/// Where a file's bytes go, in order. Writers hand it large pieces, so it needs no buffer.
pub type Output = Box<dyn Write + Send>;

/// Writes one file, keeping the order of its rows.
///
/// Encoding and compression run on all cores, in bounded memory. A small file starts no thread and takes little
/// memory, since a statement may hold thousands of writers.
pub trait FileWriter: Send {
    /// The batch has one array for each of the format's columns. An error may belong to an earlier batch.
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;

    /// About how many bytes are held in memory.
    fn buffered_bytes(&self) -> usize;

    /// Writes out what is held, ending the stripe or block early, to give memory back.
    fn flush(&mut self) -> Result<()>;

    /// A file with no rows is still a valid file.
    fn close(self: Box<Self>) -> Result<Written>;
}

#[derive(Debug, Default)]
pub struct Written {
    /// A file that belongs beside this one: what to append to its name, and its bytes.
    pub sidecar: Option<(&'static str, Vec<u8>)>,
}
