//! Routes rows to the staged files of their partitions and buckets.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::interleave_record_batch;
use arrow::datatypes::{Int32Type, SchemaRef};
use arrow::row::{RowConverter, SortField};
use combdb_formats::{FileFormat, FileWriter, Scan};
use combdb_fs::{Location, map_files};
use combdb_iceberg::{PartitionValues, Tally};
use combdb_threads::map_in_parallel;
use combdb_types::Column;
use combdb_types::arrays::arrow_type;

use super::output::StagedFile;
use super::sink::Described;
use super::{Sink, Staged, Staging};
use crate::Result;
use crate::base::{Activity, CORES};
use crate::table::acid::EventWriter;
use crate::table::{Statistics, acid, partitions};

const UPLOADS_AT_ONCE: usize = 32;

pub(super) struct Router<'a> {
    sink: &'a Sink,
    activity: &'a Arc<Activity>,
    schema: SchemaRef,
    exceptions: HashMap<&'a [String], &'a Staging>,
    keys: RowConverter,
    by_key: HashMap<Box<[u8]>, usize>,
    /// NULL and the empty string are two keys of one partition.
    by_values: HashMap<Vec<String>, usize>,
    folders: Vec<Folder<'a>>,
    /// Rows wait here, so that each file is given long runs of them however they are scattered.
    pending: Vec<RecordBatch>,
    pending_bytes: usize,
}

struct Folder<'a> {
    values: Vec<String>,
    path: Location,
    sink: &'a Sink,
    format: &'a FileFormat,
    rows: u64,
    files: BTreeMap<usize, (StagedFile, Box<dyn FileWriter>)>,
    /// For each file, its rows among the pending batches.
    pending: BTreeMap<usize, Vec<(usize, usize)>>,
    /// In an Iceberg table, the partition, and for each file its rows and what they hold.
    partition: PartitionValues,
    tallies: BTreeMap<usize, (u64, Tally)>,
}

impl<'a> Router<'a> {
    pub fn new(sink: &'a Sink, activity: &'a Arc<Activity>) -> Result<Self> {
        let key_fields = sink.dynamic_columns.iter().map(|column| SortField::new(arrow_type(&column.ty)));
        let mut router = Self {
            sink,
            activity,
            schema: sink.schema(),
            exceptions: sink.exceptions.iter().map(|(values, staging)| (values.as_slice(), staging)).collect(),
            keys: RowConverter::new(key_fields.collect())?,
            by_key: HashMap::new(),
            by_values: HashMap::new(),
            folders: Vec::new(),
            pending: Vec::new(),
            pending_bytes: 0,
        };
        if sink.dynamic_columns.is_empty() {
            router.folder_named(Vec::new())?;
        }
        Ok(router)
    }

    pub fn route(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let (data, rest) = columns.split_at(self.schema.fields().len());
        let data = RecordBatch::try_new(self.schema.clone(), data.to_vec())?;
        if rest.is_empty() && !self.sink.has_row_ids() {
            self.folders[0].write(self.sink.part.unwrap_or(0), &data, self.activity)?;
            return self.limit_memory(self.sink.memory);
        }
        let (dynamic, numbers) = rest.split_at(self.sink.dynamic_columns.len());
        let numbers = match data.columns().last() {
            Some(row_ids) if self.sink.has_row_ids() => Some(acid::bucket_numbers(row_ids)),
            _ => numbers.first().map(|numbers| numbers.as_primitive::<Int32Type>().clone()),
        };
        let folders = self.folders_of(dynamic, data.num_rows())?;
        for (row, folder) in folders.into_iter().enumerate() {
            let file = numbers.as_ref().map_or(self.sink.part.unwrap_or(0), |numbers| numbers.value(row) as usize);
            self.folders[folder].pending.entry(file).or_default().push((self.pending.len(), row));
        }
        self.pending_bytes += data.columns().iter().map(|column| combdb_kernels::weight(column)).sum::<usize>() * 2
            + data.num_rows() * size_of::<(usize, usize)>();
        self.pending.push(data);
        // Few files get long runs from few batches, and then writing overlaps with reading.
        let file_count = self.folders.len() * self.sink.files.unwrap_or(1) as usize;
        if self.pending_bytes > self.sink.memory / 2 || self.pending.len() >= file_count {
            self.write_pending()?;
            self.limit_memory(self.sink.memory / 2)?;
        }
        Ok(())
    }

    fn folders_of(&mut self, dynamic: &[ArrayRef], rows: usize) -> Result<Vec<usize>> {
        if dynamic.is_empty() {
            return Ok(vec![0; rows]);
        }
        let keys = self.keys.convert_columns(dynamic)?;
        let mut folders: Vec<usize> = Vec::with_capacity(rows);
        for (row, key) in keys.iter().enumerate() {
            let as_before = if row > 0 && keys.row(row - 1) == key { folders.last() } else { None };
            if let Some(folder) = as_before.or_else(|| self.by_key.get(key.data())) {
                folders.push(*folder);
                continue;
            }
            let folder = self.folder_of(dynamic, row)?;
            self.by_key.insert(key.data().into(), folder);
            folders.push(folder);
        }
        Ok(folders)
    }

    fn folder_of(&mut self, dynamic: &[ArrayRef], row: usize) -> Result<usize> {
        if let Some(writing) = &self.sink.iceberg {
            let partition = writing.partition_at(dynamic, row)?;
            let folder = self.folder_named(vec![format!("{partition:?}")])?;
            self.folders[folder].partition = partition;
            return Ok(folder);
        }
        let zone = self.sink.staging.format.time_zone;
        let text = |(values, column): (&ArrayRef, &Column)| partitions::text_of(values, &column.ty, row, zone);
        self.folder_named(dynamic.iter().zip(&self.sink.dynamic_columns).map(text).collect::<Result<_>>()?)
    }

    fn folder_named(&mut self, values: Vec<String>) -> Result<usize> {
        if let Some(folder) = self.by_values.get(&values) {
            return Ok(*folder);
        }
        let number = self.folders.len();
        self.sink.check_partition_count(number + 1)?;
        let staging = self.exceptions.get(values.as_slice()).copied().unwrap_or(&self.sink.staging);
        let path = staging.folder.join(number.to_string());
        self.by_values.insert(values.clone(), number);
        let (files, pending, partition, tallies) = Default::default();
        self.folders.push(Folder {
            values,
            path,
            sink: self.sink,
            format: &staging.format,
            rows: 0,
            files,
            pending,
            partition,
            tallies,
        });
        Ok(number)
    }

    fn write_pending(&mut self) -> Result<()> {
        let batches: Vec<_> = self.pending.iter().collect();
        on_all_cores(&mut self.folders, &batches, |folder| folder.write_pending(&batches, self.activity))?;
        self.pending.clear();
        self.pending_bytes = 0;
        Ok(())
    }

    /// Has the fullest writers give their memory back.
    fn limit_memory(&mut self, most: usize) -> Result<()> {
        let files = self.folders.iter_mut().flat_map(|folder| folder.files.values_mut());
        let mut files: Vec<_> = files.map(|(_, writer)| (writer.buffered_bytes(), writer)).collect();
        let mut total: usize = files.iter().map(|(bytes, _)| bytes).sum();
        files.sort_unstable_by_key(|(bytes, _)| *bytes);
        while total > most
            && let Some((bytes, writer)) = files.pop()
        {
            writer.flush()?;
            total -= bytes;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Staged>> {
        let batches: Vec<_> = self.pending.iter().collect();
        on_all_cores(&mut self.folders, &batches, |folder| {
            folder.write_pending(&batches, self.activity)?;
            folder.close(self.activity)
        })
    }
}

/// A writer shares out only large pieces of work, so many small files would otherwise be written by one core.
fn on_all_cores<T: Send>(
    folders: &mut [Folder],
    pending: &[&RecordBatch],
    work: impl Fn(&mut Folder) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let rows = folders.iter().map(|folder| folder.rows as usize).chain(pending.iter().map(|batch| batch.num_rows()));
    let threads = if folders.iter().any(|folder| folder.path.is_remote()) {
        CORES.max(UPLOADS_AT_ONCE)
    } else if rows.sum::<usize>() >= Scan::BATCH_ROWS {
        *CORES
    } else {
        1
    };
    map_in_parallel(folders.iter_mut(), threads, work)
}

impl Folder<'_> {
    fn take_file(&mut self, number: usize, activity: &Arc<Activity>) -> Result<(StagedFile, Box<dyn FileWriter>)> {
        if let Some(open) = self.files.remove(&number) {
            return Ok(open);
        }
        let (file, output) = StagedFile::create(self.sink, &self.path, number, self.format, activity)?;
        let writer = match self.sink.events() {
            Some(events) => Box::new(EventWriter::new(self.format, output, events, number)?),
            None => self.format.write(output)?,
        };
        Ok((file, writer))
    }

    fn write(&mut self, number: usize, batch: &RecordBatch, activity: &Arc<Activity>) -> Result<()> {
        activity.check_cancelled()?;
        let (file, mut writer) = self.take_file(number, activity)?;
        writer.write(batch)?;
        self.files.insert(number, (file, writer));
        self.rows += batch.num_rows() as u64;
        if let Some(writing) = &self.sink.iceberg {
            let (rows, tally) = self.tallies.entry(number).or_insert_with(|| (0, writing.tally()));
            *rows += batch.num_rows() as u64;
            tally.add(batch.columns());
        }
        Ok(())
    }

    fn close(&mut self, activity: &Arc<Activity>) -> Result<Staged> {
        let mut statistics = Statistics { rows: Some(self.rows), ..Statistics::EMPTY };
        let numbers: BTreeSet<_> = self.files.keys().copied().chain(0..self.sink.required_files()).collect();
        let mut closed = Vec::new();
        for number in numbers {
            let (file, writer) = self.take_file(number, activity)?;
            closed.push((file, writer.close()?));
        }
        let sizes = map_files(&closed, |(file, _)| &file.path, |(file, written)| file.finish(written, activity))?;
        (statistics.files, statistics.bytes) = (sizes.len() as u64, sizes.iter().sum());
        if self.sink.events().is_some() {
            closed.first().map(|(file, _)| file.mark_as_events(activity)).transpose()?;
        }
        let described =
            closed.iter().zip(sizes).zip(self.tallies.values()).map(|(((file, _), size), (rows, tally))| {
                let name = file.path.name().to_string_lossy().into_owned();
                Described { name, partition: self.partition.clone(), rows: *rows, size, metrics: tally.finish() }
            });
        Ok(Staged {
            dynamic_values: self.values.clone(),
            folder: self.path.clone(),
            statistics,
            described: described.collect(),
        })
    }

    fn write_pending(&mut self, batches: &[&RecordBatch], activity: &Arc<Activity>) -> Result<()> {
        for (number, rows) in std::mem::take(&mut self.pending) {
            for rows in rows.chunks(Scan::BATCH_ROWS) {
                self.write(number, &gather(batches, rows)?, activity)?;
            }
        }
        Ok(())
    }
}

/// The rows, which ascend, as one batch. Its strings are copied, so that a writer that holds it holds nothing else.
fn gather(batches: &[&RecordBatch], rows: &[(usize, usize)]) -> Result<RecordBatch> {
    let (first, last) = (rows[0].0, rows[rows.len() - 1].0);
    if first == last && rows.len() == batches[first].num_rows() {
        return Ok(batches[first].clone());
    }
    Ok(combdb_kernels::compact_batch(&interleave_record_batch(batches, rows)?)?.0)
}
