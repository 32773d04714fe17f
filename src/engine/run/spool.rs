//! Keeps a result so that it can be scanned again: in memory at first, and in a scratch file beyond that.

use std::io::{BufReader, BufWriter};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::BatchCoalescer;
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use combdb_formats::Scan;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::datasource::provider_as_source;
use datafusion::execution::{SendableRecordBatchStream, SpillFile, TaskContext};
use datafusion::logical_expr::TableSource;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::{StreamExt, TryStreamExt, stream};

use super::Batches;
use super::scratch::{Scratch, ScratchFile};
use crate::base::Statement;
use crate::{Error, Result};

pub(super) fn keep(statement: &Statement, rows: Batches, schema: SchemaRef) -> Result<Arc<dyn TableSource>> {
    let scratch = Scratch(statement.config.scratch_folder.clone());
    let mut room = if statement.config.forces_spills { 0 } else { statement.config.memory_limit() / 8 };
    let mut batches = rows.map(|batch| Ok::<_, Error>(batch?.with_schema(schema.clone())?)).peekable();
    let mut held = Vec::new();
    while room > 0
        && let Some(batch) = batches.next().transpose()?
    {
        room = room.saturating_sub(batch.get_array_memory_size());
        held.push(batch);
    }
    let overflow =
        batches.peek().is_some().then(|| write_overflow(statement, &scratch, &schema, batches)).transpose()?;
    let spool = Spool { schema: schema.clone(), held, overflow };
    Ok(provider_as_source(Arc::new(StreamingTable::try_new(schema, vec![Arc::new(spool)])?)))
}

fn write_overflow(
    statement: &Statement,
    scratch: &Scratch,
    schema: &SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
) -> Result<ScratchFile> {
    let file = scratch.new_file()?;
    let mut writer = StreamWriter::try_new(BufWriter::new(file.clone()), schema)?;
    // Coalescing drops the bytes around each string in its buffer, which would be written too.
    let mut compacted = BatchCoalescer::new(schema.clone(), Scan::BATCH_ROWS);
    for batch in batches.map(Some).chain([None]) {
        match batch {
            Some(batch) => compacted.push_batch(batch?)?,
            None => compacted.finish_buffered_batch()?,
        }
        while let Some(batch) = compacted.next_completed_batch() {
            writer.write(&batch)?;
        }
    }
    writer.finish()?;
    drop(writer);
    statement.activity.bytes_spilled.add(file.size().unwrap_or(0));
    Ok(file)
}

#[derive(Debug)]
struct Spool {
    schema: SchemaRef,
    held: Vec<RecordBatch>,
    overflow: Option<ScratchFile>,
}

impl PartitionStream for Spool {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let read = |file: ScratchFile| StreamReader::try_new(BufReader::new(file.reader()), None).map(stream::iter);
        let overflow = stream::iter(self.overflow.clone()).map(read).try_flatten().err_into();
        let batches = stream::iter(self.held.clone()).map(Ok).chain(overflow);
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}
