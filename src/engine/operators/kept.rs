//! Rows that are at hand before a plan runs: those of VALUES, or of a plan that has run.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use combdb_kernels::with_columns;
use datafusion::common::Result;
use datafusion::logical_expr::TableSource;
use futures::{StreamExt, TryStreamExt, stream};

use super::batches::slices;
use super::spill::{Page, Spool};
use super::{Batches, Operator, Plan, Running, Step, Work};

/// Such rows, as a table for a logical plan to scan.
pub(crate) struct KeptRows {
    pub schema: SchemaRef,
    pub rows: usize,
    /// Their size, if they lie on a cluster.
    pub stored_bytes: u64,
    /// Reads all columns, in at most so many partitions.
    pub plan: Box<dyn Fn(usize) -> Plan + Send + Sync>,
}

impl KeptRows {
    pub fn of(source: &Arc<dyn TableSource>) -> Option<&Self> {
        (source.as_ref() as &dyn std::any::Any).downcast_ref()
    }

    pub fn constant(rows: RecordBatch) -> Self {
        Self::new(rows.schema(), rows.num_rows(), Kept::constant(vec![rows]))
    }

    /// Holds the rows in memory at first, and in a scratch file beyond that.
    pub fn collect(
        batches: impl Iterator<Item = crate::Result<RecordBatch>>,
        schema: SchemaRef,
        running: Running,
    ) -> crate::Result<Self> {
        let mut collector = Collector::new(schema, running);
        collector.add(batches)?;
        Ok(collector.finish())
    }

    fn new(schema: SchemaRef, rows: usize, kept: Kept) -> Self {
        let (kept, columns) = (Arc::new(kept), schema.clone());
        let plan = Box::new(move |_| Step::with_schema(kept.clone(), Vec::new(), columns.clone()));
        Self { schema, rows, stored_bytes: 0, plan }
    }
}

/// Keeps rows as they come, in memory at first and in a scratch file beyond that.
pub(crate) struct Collector {
    schema: SchemaRef,
    spool: Spool,
    rows: usize,
}

impl Collector {
    pub fn new(schema: SchemaRef, running: Running) -> Self {
        Self { schema, spool: Spool::new(&Arc::new(running), 1), rows: 0 }
    }

    /// Returns the rows that it added.
    pub fn add(&mut self, batches: impl Iterator<Item = crate::Result<RecordBatch>>) -> crate::Result<KeptRows> {
        let (pages, rows) = (self.spool.pages.len(), self.rows);
        for batch in batches {
            let batch = batch?;
            self.spool.push(&with_columns(&self.schema, batch.columns().to_vec(), batch.num_rows())?)?;
            self.rows += batch.num_rows();
        }
        Ok(self.since(pages, rows))
    }

    pub fn so_far(&self) -> KeptRows {
        self.since(0, 0)
    }

    fn since(&self, pages: usize, rows: usize) -> KeptRows {
        KeptRows::new(
            self.schema.clone(),
            self.rows - rows,
            Kept { pages: self.spool.pages[pages..].to_vec(), _spool: None },
        )
    }

    pub fn finish(mut self) -> KeptRows {
        KeptRows::new(
            self.schema,
            self.rows,
            Kept { pages: std::mem::take(&mut self.spool.pages), _spool: Some(self.spool) },
        )
    }

    pub fn into_batches(mut self) -> impl Iterator<Item = crate::Result<RecordBatch>> + Send {
        std::mem::take(&mut self.spool.pages).into_iter().map(move |page| {
            let _accounts_for_their_memory = &self.spool;
            Ok(page.read()?)
        })
    }
}

impl TableSource for KeptRows {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

pub(crate) struct Kept {
    pages: Vec<Page>,
    /// It accounts for their memory.
    _spool: Option<Spool>,
}

impl Kept {
    pub fn constant(batches: Vec<RecordBatch>) -> Self {
        Self { pages: batches.into_iter().map(Page::Held).collect(), _spool: None }
    }

    #[cfg(feature = "cluster")]
    pub fn batches(&self) -> Result<Vec<RecordBatch>> {
        self.pages.iter().map(Page::read).collect()
    }
}

impl Operator for Kept {
    fn describe(&self, _: &[Plan]) -> String {
        if self.pages.is_empty() { "No rows" } else { "Values" }.to_owned()
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        let cut = move |batch| stream::iter(slices(batch, work.batch_rows()).map(Ok));
        Ok(Page::stream(self.pages.clone()).map_ok(cut).try_flatten().boxed())
    }
}
