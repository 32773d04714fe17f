//! Cuts a scan's files into the pieces that the cores share.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use combdb_formats::{Container, FileFormat};
use combdb_fs::{DataFile, map_files};
use combdb_metastore::Field;
use combdb_planner::Sample;
use datafusion::common::ScalarValue;
use datafusion::logical_expr;
use datafusion::physical_expr::utils::collect_columns;

use super::ListedTable;
use super::operator::{Reading, TableScan};
use crate::base::{Activity, CountedFile};
use crate::operators::{Plan, Step};
use crate::table::Versioning;
use crate::{Error, Result};

/// Several splits for each core even out their speeds. Below the least size, opening a split costs more than it gains;
/// above the most, a reader that wants rows in order would have to hold too much.
const SPLITS_PER_CORE: u64 = 8;
pub(super) const LEAST_SPLIT: u64 = 512 << 10;
const MOST_SPLIT: u64 = 8 << 20;
/// A sample of ORC or Parquet takes whole stripes or row groups, so a smaller one could be empty.
const LEAST_COLUMNAR_SAMPLE: u64 = 256 << 20;
/// A remote split costs round trips too: for its file's header, or for its stripes' footers and indexes.
const LEAST_REMOTE_SPLIT: u64 = 4 << 20;
const REMOTE_SPLIT: u64 = 15 << 20;
const REMOTE_COLUMNAR_SPLIT: u64 = 32 << 20;

/// The most bytes in a split, for a scan of `bytes` in all.
pub(crate) fn split_size(bytes: u64, cores: usize) -> u64 {
    bytes.div_ceil(cores as u64 * SPLITS_PER_CORE).clamp(LEAST_SPLIT, MOST_SPLIT)
}

/// A part of one file.
#[derive(Clone)]
pub(crate) struct Split {
    pub file: DataFile,
    pub range: Range<u64>,
    pub versioned: Option<Versioning>,
    pub format: Arc<FileFormat>,
    /// Of the partition columns.
    pub values: Arc<[ScalarValue]>,
}

impl Split {
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }
}

impl ListedTable {
    /// The partitions of one process take their splits from one queue. A cluster's tasks cannot.
    pub fn execution_plan(&self, scan: &logical_expr::TableScan, cores: usize, is_cluster: bool) -> Result<Plan> {
        let splits = self.splits(scan, cores, &self.activity)?;
        self.activity.input_bytes.add(splits.iter().map(Split::size).sum());
        let files = self.folders.iter().map(|folder| folder.files.len()).sum::<usize>();
        let of_all = self.partition_count.map(|count| format!(" of {count}")).unwrap_or_default();
        let partitions = format!("partitions={}{of_all}, ", self.folders.len());
        let partitions = if self.table.is_partitioned() { partitions.as_str() } else { "" };
        // Files that no table declares go by their path.
        let name = if self.table.name.database.is_empty() {
            self.table.location.to_string()
        } else {
            self.table.name.to_string()
        };
        let summary = format!("{name}, {partitions}files={files}, splits={}", splits.len());
        let reading = Reading {
            schema: self.schema.clone(),
            data_columns: self.table.storage.columns.iter().map(Field::column).collect(),
            outputs: scan.projection.clone().unwrap_or_else(|| (0..self.schema.fields().len()).collect()),
            filters: self.filters.clone(),
            wants_only_bounds: self.wants_only_bounds.load(Relaxed),
            watch: self.watch.clone(),
            limit: scan.fetch,
        };
        let columns =
            scan.projected_schema.fields().iter().map(|field| (field.name().as_str(), field.data_type().clone()));
        Ok(Step::plan(TableScan::new(reading, splits.into(), cores, !is_cluster, summary), Vec::new(), columns))
    }

    /// An ORC or Parquet split starts and ends within a compressed piece of each column that it reads, which its
    /// neighbours decompress too. So the fewer columns are read, the larger its splits are.
    fn columnar_split_size(&self, scan: &logical_expr::TableScan, cores: usize) -> u64 {
        let columns = self.table.storage.columns.len();
        let filtered = self.filters.iter().flat_map(collect_columns).map(|column| column.index());
        let read: BTreeSet<_> =
            filtered.chain(scan.projection.clone().unwrap_or_else(|| (0..columns).collect())).collect();
        let (usual, factor) =
            (split_size(self.bytes(), cores), columns.div_ceil(read.len().max(1)).next_power_of_two());
        (usual * factor as u64).min(self.bytes().div_ceil(cores as u64)).max(LEAST_SPLIT * factor as u64)
    }

    fn splits(&self, scan: &logical_expr::TableScan, cores: usize, activity: &Arc<Activity>) -> Result<Vec<Split>> {
        let mut left = match self.sample {
            Some(Sample::Percent(percent)) => (self.bytes() as f64 * percent / 100.0).ceil() as u64,
            Some(Sample::Bytes(bytes)) => bytes,
            None => u64::MAX,
        };
        let (usual_size, columnar_size) = (split_size(self.bytes(), cores), self.columnar_split_size(scan, cores));
        let (share, mut pieces) = (self.bytes().div_ceil(cores as u64).max(LEAST_REMOTE_SPLIT), Vec::new());
        for folder in &self.folders {
            let is_columnar = matches!(folder.format.container, Container::Orc | Container::Parquet);
            for (file, versioned) in &folder.files {
                let split_size = match (is_columnar, file.path.is_remote()) {
                    (false, false) => usual_size,
                    // Its splits share one footer, and most end where a row group does.
                    (true, false) if folder.format.container == Container::Parquet => {
                        columnar_size.min(self.bytes().div_ceil(cores as u64 * SPLITS_PER_CORE)).max(LEAST_SPLIT)
                    }
                    (true, false) => columnar_size,
                    (false, true) => share.min(REMOTE_SPLIT),
                    (true, true) => share.min(REMOTE_COLUMNAR_SPLIT).max(columnar_size),
                };
                let is_sampled_by_block = is_columnar && left > 0;
                let size = file.size.min(if is_sampled_by_block { left.max(LEAST_COLUMNAR_SAMPLE) } else { left });
                left = left.saturating_sub(size);
                let (format, values) = (folder.format.clone(), folder.values.clone());
                pieces.push((
                    Split { file: file.clone(), range: 0..size, versioned: versioned.clone(), format, values },
                    split_size,
                ));
            }
        }
        let splits = map_files(
            &pieces,
            |(whole, _)| &whole.file.path,
            |&(ref whole, split_size)| {
                let size = whole.size();
                let is_cut = cores > 1
                    && size > split_size
                    && whole.format.is_splittable(&CountedFile::open(&whole.file, activity)?)?;
                let step = if is_cut { size.div_ceil(size.div_ceil(split_size)) } else { size.max(1) };
                let range = |start: u64| Split { range: start..size.min(start + step), ..whole.clone() };
                Ok::<_, Error>(Vec::from_iter((0..size).step_by(step as usize).map(range)))
            },
        )?;
        Ok(splits.into_iter().flatten().collect())
    }
}
