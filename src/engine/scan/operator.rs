//! The operator that reads a table, whatever its format.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use arrow::datatypes::SchemaRef;
use combdb_formats::Watch;
use combdb_threads::lock;
use combdb_types::Column;
use datafusion::common::Result;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr_common::physical_expr::fmt_sql;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::ahead::ReadAhead;
use super::filter::ScanFilter;
use super::opener::Opener;
use super::splits::{LEAST_SPLIT, Split};
use crate::operators::{Batches, Expression, Operator, Plan, Work};

/// What to read from each split. It holds no handle to the catalog: a split brings its own format and partition values.
#[derive(Clone)]
pub(crate) struct Reading {
    /// The table's. After the data columns come those that are constant within a file, the last of which is its name,
    /// and then those that a reader adds.
    pub schema: SchemaRef,
    pub data_columns: Arc<[Column]>,
    /// The places in the schema of the columns to yield. They ascend.
    pub outputs: Vec<usize>,
    pub filters: Vec<Expression>,
    /// As in [`combdb_formats::Scan`].
    pub wants_only_bounds: bool,
    pub watch: Option<Watch>,
    /// Each partition may stop after so many rows.
    pub limit: Option<usize>,
}

pub(crate) struct TableScan {
    pub reading: Reading,
    pub splits: Arc<[Split]>,
    /// The splits of each partition.
    pub parts: Vec<Range<usize>>,
    /// If there is one, the partitions take their splits from one queue instead, and this is the next.
    queue: Option<AtomicUsize>,
    summary: String,
    runtime_filters: Mutex<Vec<ScanFilter>>,
    /// Made when the first partition is read.
    opened: OnceLock<(Arc<Opener>, ReadAhead)>,
}

impl TableScan {
    pub fn new(
        reading: Reading,
        splits: Arc<[Split]>,
        partitions: usize,
        shares_splits: bool,
        summary: String,
    ) -> Self {
        let count = splits.len().clamp(1, partitions);
        let parts = (0..count).map(|part| part * splits.len() / count..(part + 1) * splits.len() / count).collect();
        let (runtime_filters, opened) = Default::default();
        Self {
            reading,
            splits,
            parts,
            queue: shares_splits.then(AtomicUsize::default),
            summary,
            runtime_filters,
            opened,
        }
    }

    /// The same scan with its splits as partitions, in file order. Small files go together, since each partition is a
    /// task of its own.
    pub fn with_partition_per_split(&self) -> Self {
        let (mut parts, mut start, mut size) = (Vec::new(), 0, 0);
        for (number, split) in self.splits.iter().enumerate() {
            if size >= LEAST_SPLIT / 2 {
                parts.push(start..number);
                (start, size) = (number, 0);
            }
            size += split.size();
        }
        parts.push(start..self.splits.len());
        Self { parts, ..Self::new(self.reading.clone(), self.splits.clone(), 1, false, self.summary.clone()) }
    }

    /// Returns whether it takes the filter, whose column is one that the scan yields.
    pub fn offer(&self, filter: ScanFilter) -> bool {
        /// Many joins on one key would each test every row.
        const MOST_FOR_A_COLUMN: usize = 4;
        let (column, mut filters) = (self.reading.outputs[filter.column], lock(&self.runtime_filters));
        let has_room = filters.iter().filter(|other| other.column == column).count() < MOST_FOR_A_COLUMN;
        if has_room && self.reading.limit.is_none() {
            filters.push(ScanFilter { column, ..filter });
        }
        has_room && self.reading.limit.is_none()
    }

    async fn batches(self: Arc<Self>, work: Work) -> Result<Batches> {
        let filters = lock(&self.runtime_filters).clone();
        for filter in &filters {
            filter.source.ready().await;
        }
        let opener = Arc::new(Opener::new(self.reading.clone(), filters, &work)?);
        self.opened.get_or_init(|| (opener, ReadAhead::new(&self.splits, self.reading.limit.is_some())));
        let (mut own, scan) = (self.parts[work.partition].clone(), self.clone());
        let numbers = std::iter::from_fn(move || match &scan.queue {
            Some(next) => Some(next.fetch_add(1, Relaxed)).filter(|number| *number < scan.splits.len()),
            None => own.next(),
        });
        let mut wanted = self.reading.limit.unwrap_or(usize::MAX);
        let batches = stream::iter(numbers).flat_map(move |number| match (self.opened.get(), &self.splits[number]) {
            (Some((opener, ahead)), split) if split.file.path.is_remote() => ahead.read(opener, number).boxed(),
            (Some((opener, _)), split) => stream::iter(opener.clone().read(split.clone())).boxed(),
            (None, _) => stream::empty().boxed(),
        });
        let mut batches = batches.err_into();
        let limited = stream::poll_fn(move |context| match wanted {
            0 => std::task::Poll::Ready(None),
            _ => batches.poll_next_unpin(context).map_ok(|batch: arrow::array::RecordBatch| {
                let rows = wanted.min(batch.num_rows());
                wanted -= rows;
                batch.slice(0, rows)
            }),
        });
        Ok(limited.boxed())
    }
}

impl Operator for TableScan {
    fn describe(&self, _: &[Plan]) -> String {
        let Reading { schema, outputs, filters, .. } = &self.reading;
        let names = |columns: BTreeSet<usize>| columns.into_iter().map(|column| schema.field(column).name()).join(", ");
        let filtered = filters.iter().flat_map(collect_columns).map(|column| column.index());
        let mut line =
            format!("Scan: {}, columns=[{}]", self.summary, names(filtered.chain(outputs.iter().copied()).collect()));
        if !filters.is_empty() {
            line += &format!(", filters=[{}]", filters.iter().map(|filter| fmt_sql(filter.as_ref())).join(", "));
        }
        let narrowed: BTreeSet<_> = lock(&self.runtime_filters).iter().map(|filter| filter.column).collect();
        if !narrowed.is_empty() {
            line += &format!(", narrowed by=[{}]", names(narrowed));
        }
        line
    }

    fn partitions(&self, _: &[Plan]) -> usize {
        self.parts.len()
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        Ok(stream::once(self.batches(work)).try_flatten().boxed())
    }
}
