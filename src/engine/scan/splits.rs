//! Cuts a scan's files into the pieces that the cores share.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use combdb_formats::Container;
use combdb_fs::{DataFile, map_files};
use combdb_metastore::Field;
use combdb_planner::Sample;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::TableScan;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::ExecutionPlan;
use object_store::ObjectMeta;

use super::ListedTable;
use super::opener::Reading;
use super::source::{TableFiles, config_of};
use crate::base::{Activity, CountedFile};
use crate::{Error, Result};

/// Several splits for each core even out their speeds. Below the least size, opening a split costs more than it gains;
/// above the most, a reader that wants rows in order would have to hold too much.
const SPLITS_PER_CORE: u64 = 8;
const LEAST_SPLIT: u64 = 512 << 10;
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

impl ListedTable {
    pub fn execution_plan(
        &self,
        scan: &TableScan,
        cores: usize,
        activity: &Arc<Activity>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let splits = self.splits(scan, cores, activity)?;
        activity.input_bytes.add(splits.iter().map(PartitionedFile::effective_size).sum());
        let files = self.folders.iter().map(|folder| folder.files.len()).sum::<usize>();
        let partitions = format!("partitions={} of {}, ", self.folders.len(), self.partition_count);
        let partitions = if self.table.is_partitioned() { partitions.as_str() } else { "" };
        let summary = format!("{}, {partitions}files={files}, splits={}", self.table.name, splits.len());
        let columns = self.table.storage.columns.iter().map(Field::column).collect();
        let mut source = TableFiles::new(summary, &self.schema, columns, self.filters.clone(), activity.clone());
        source.wants_only_bounds = self.wants_only_bounds.load(Relaxed);

        let mut groups = vec![FileGroup::default(); splits.len().clamp(1, cores)];
        let per_group = splits.len().div_ceil(groups.len());
        splits.into_iter().enumerate().for_each(|(number, split)| groups[number / per_group].push(split));
        let config = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(source))
            .with_file_groups(groups)
            .with_projection_indices(scan.projection.clone())?
            .with_limit(scan.fetch);
        Ok(DataSourceExec::from_data_source(config.build()))
    }

    /// An ORC or Parquet split starts and ends within a compressed piece of each column that it reads, which its
    /// neighbours decompress too. So the fewer columns are read, the larger its splits are.
    fn columnar_split_size(&self, scan: &TableScan, cores: usize) -> u64 {
        let columns = self.table.storage.columns.len();
        let filtered = self.filters.iter().flat_map(collect_columns).map(|column| column.index());
        let read: BTreeSet<_> =
            filtered.chain(scan.projection.clone().unwrap_or_else(|| (0..columns).collect())).collect();
        let (usual, factor) =
            (split_size(self.bytes(), cores), columns.div_ceil(read.len().max(1)).next_power_of_two());
        (usual * factor as u64).min(self.bytes().div_ceil(cores as u64)).max(LEAST_SPLIT * factor as u64)
    }

    fn splits(&self, scan: &TableScan, cores: usize, activity: &Arc<Activity>) -> Result<Vec<PartitionedFile>> {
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
                    (true, false) => columnar_size,
                    (false, true) => share.min(REMOTE_SPLIT),
                    (true, true) => share.min(REMOTE_COLUMNAR_SPLIT).max(columnar_size),
                };
                let is_sampled_by_block = is_columnar && left > 0;
                let size = file.size.min(if is_sampled_by_block { left.max(LEAST_COLUMNAR_SAMPLE) } else { left });
                left = left.saturating_sub(size);
                let reading =
                    Reading { file: file.clone(), format: folder.format.clone(), versioned: versioned.clone() };
                let whole = PartitionedFile::new_from_meta(object(file)?).with_partition_values(folder.values.clone());
                pieces.push((whole.with_extension(reading), file, &folder.format, size, split_size));
            }
        }
        let splits = map_files(
            &pieces,
            |piece| &piece.1.path,
            |&(ref whole, file, format, size, split_size)| {
                let is_cut =
                    cores > 1 && size > split_size && format.is_splittable(&CountedFile::open(file, activity)?)?;
                let step = if is_cut { size.div_ceil(size.div_ceil(split_size)) } else { size.max(1) };
                let range = |start: u64| whole.clone().with_range(start as i64, size.min(start + step) as i64);
                Ok::<_, Error>(Vec::from_iter((0..size).step_by(step as usize).map(range)))
            },
        )?;
        Ok(splits.into_iter().flatten().collect())
    }
}

/// DataFusion's name for a file. It is opened by the path in its [`Reading`].
fn object(file: &DataFile) -> Result<ObjectMeta> {
    // `Path::from` would escape the `%` of a partition's name a second time.
    let parse = |path: PathBuf| object_store::path::Path::parse(path.to_str()?).ok();
    let location = parse(file.path.names().collect())
        .ok_or_else(|| Error::io(&file.path, "the name is not printable UTF-8; rename it"))?;
    Ok(ObjectMeta { location, last_modified: file.modified.into(), size: file.size, e_tag: None, version: None })
}

/// The same scan with its splits as partitions, in file order; `None` if the node is no scan of a table.
pub(crate) fn with_partition_per_split(node: &Arc<dyn ExecutionPlan>) -> Option<Arc<dyn ExecutionPlan>> {
    let config = config_of(node)?;
    let (mut groups, mut last_size) = (vec![FileGroup::default()], 0);
    // Small files go together: a partition is a task, and is planned and counted on its own.
    for split in config.file_groups.iter().flat_map(FileGroup::iter) {
        if last_size >= LEAST_SPLIT / 2 {
            groups.push(FileGroup::default());
            last_size = 0;
        }
        last_size += split.effective_size();
        groups.last_mut()?.push(split.clone());
    }
    let config = FileScanConfigBuilder::from(config.clone()).with_file_groups(groups).with_preserve_order(true);
    Some(DataSourceExec::from_data_source(config.build()))
}
