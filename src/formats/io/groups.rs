//! The writer of containers that hold rows in groups of bounded size: SequenceFile, RCFile and Avro.
//!
//! 1. Each batch is encoded, on any core.
//! 2. The encoded rows are cut into groups, in order.
//! 3. Each group is framed and compressed, on any core, and written in order.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;

use crate::io::parallel::Pipeline;
use crate::serdes::Encoded;
use crate::{FileWriter, Output, Result, Written};

/// A smaller batch is not worth handing to another thread.
const PARALLEL_ROWS: usize = 1024;

pub trait Layout: Send + Sync + 'static {
    /// One or more streams, each with a record for every row.
    fn encode(&self, batch: &RecordBatch) -> Result<Vec<Encoded>>;

    /// The bytes of a group that is not empty.
    fn frame(&self, group: &Group) -> Result<Vec<u8>>;
}

/// A group ends with the row that reaches either limit.
#[derive(Clone, Copy)]
pub struct Limits {
    pub bytes: usize,
    pub rows: usize,
    /// What each row is taken to add to the bytes of its records.
    pub row_overhead: usize,
}

#[derive(Default)]
pub struct Group {
    parts: Vec<(Arc<Vec<Encoded>>, Range<usize>)>,
    pub rows: usize,
    pub bytes: usize,
    pub starts_file: bool,
}

impl Group {
    /// One stream's bytes, in a few slices.
    pub fn slices(&self, stream: usize) -> impl Iterator<Item = &[u8]> {
        self.parts.iter().map(move |(streams, rows)| &streams[stream].bytes[extent(&streams[stream], rows)])
    }

    pub fn records(&self, stream: usize) -> impl Iterator<Item = &[u8]> {
        self.parts.iter().flat_map(move |(streams, rows)| {
            let encoded = &streams[stream];
            let mut start = extent(encoded, rows).start;
            encoded.ends[rows.clone()].iter().map(move |&end| &encoded.bytes[std::mem::replace(&mut start, end)..end])
        })
    }
}

/// Where the records of these rows, at least one, lie.
fn extent(encoded: &Encoded, rows: &Range<usize>) -> Range<usize> {
    rows.start.checked_sub(1).map_or(0, |before| encoded.ends[before])..encoded.ends[rows.end - 1]
}

pub struct GroupWriter<L> {
    layout: Arc<L>,
    limits: Limits,
    encoding: Pipeline<Vec<Encoded>>,
    group: Group,
    framing: Pipeline<Vec<u8>>,
    output: Output,
}

impl<L: Layout> GroupWriter<L> {
    pub fn open(layout: L, limits: Limits, header: &[u8], mut output: Output) -> Result<Box<Self>> {
        output.write_all(header)?;
        let group = Group { starts_file: true, ..Group::default() };
        let (encoding, framing) = Default::default();
        Ok(Box::new(Self { layout: Arc::new(layout), limits, encoding, group, framing, output }))
    }

    /// Takes rows that are already encoded.
    pub fn gather(&mut self, streams: Vec<Encoded>) -> Result<()> {
        let (streams, Limits { bytes, rows, row_overhead }) = (Arc::new(streams), self.limits);
        let row_count = streams.first().map_or(0, |stream| stream.ends.len());
        let size = |rows: Range<usize>| {
            rows.len() * row_overhead + streams.iter().map(|stream| extent(stream, &rows).len()).sum::<usize>()
        };
        let mut start = 0;
        while start < row_count {
            let (mut too_few, mut end) = (start, row_count.min(start.saturating_add(rows - self.group.rows)));
            while too_few + 1 < end {
                let middle = too_few.midpoint(end);
                *(if self.group.bytes + size(start..middle) < bytes { &mut too_few } else { &mut end }) = middle;
            }
            self.group.parts.push((streams.clone(), start..end));
            self.group.rows += end - start;
            self.group.bytes += size(start..end);
            if self.group.bytes >= bytes || self.group.rows >= rows {
                self.end_group()?;
            }
            start = end;
        }
        Ok(())
    }

    fn end_group(&mut self) -> Result<()> {
        let (layout, group) = (self.layout.clone(), std::mem::take(&mut self.group));
        let framed = self.framing.submit(group.bytes, move || layout.frame(&group))?;
        Ok(framed.map_or(Ok(()), |bytes| self.output.write_all(&bytes))?)
    }

    fn finish_encoding(&mut self) -> Result<()> {
        while let Some(streams) = self.encoding.pop()? {
            self.gather(streams)?;
        }
        Ok(())
    }
}

impl<L: Layout> FileWriter for GroupWriter<L> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() < PARALLEL_ROWS && self.encoding.is_empty() {
            return self.gather(self.layout.encode(batch)?);
        }
        let (layout, batch) = (self.layout.clone(), batch.clone());
        let encoded = self.encoding.submit(batch.get_array_memory_size(), move || layout.encode(&batch))?;
        encoded.map_or(Ok(()), |streams| self.gather(streams))
    }

    fn buffered_bytes(&self) -> usize {
        let ends = self.group.parts.iter().map(|(streams, rows)| streams.len() * rows.len() * size_of::<usize>());
        self.encoding.buffered_bytes() + self.group.bytes + ends.sum::<usize>() + self.framing.buffered_bytes()
    }

    fn flush(&mut self) -> Result<()> {
        self.finish_encoding()?;
        if self.group.rows > 0 {
            self.end_group()?;
        }
        while let Some(bytes) = self.framing.pop()? {
            self.output.write_all(&bytes)?;
        }
        Ok(())
    }

    fn close(mut self: Box<Self>) -> Result<Written> {
        self.flush()?;
        self.output.flush()?;
        Ok(Written::default())
    }
}
