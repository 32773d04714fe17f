//! Routes rows to staged files.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::interleave_record_batch;
use arrow::datatypes::{Int32Type, SchemaRef};
use arrow::row::{RowConverter, SortField};
use combdb_formats::arrays::{arrow_schema, arrow_type};
use combdb_formats::{FileFormat, Scan};
use combdb_hiveql::Column;
use serde::{Deserialize, Serialize};

use super::output::PartFile;
use crate::activity::Activity;
use crate::statistics::Statistics;
use crate::{Error, Result, partitions};

/// Takes rows of the data columns, then the dynamic partition columns, then (with `files`) the number of a file.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Sink {
    pub layout: Layout,
    /// The partitions, by their dynamic values, that keep another format or lie elsewhere.
    pub exceptions: Vec<(Vec<String>, Layout)>,
    pub dynamic_columns: Vec<Column>,
    /// The buckets or reducers of each folder.
    pub files: Option<u32>,
    pub most_partitions: usize,
    /// In bytes.
    pub memory: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub format: FileFormat,
    pub staging: PathBuf,
}

/// The new files of one partition, or of a table or directory.
pub(crate) struct Staged {
    pub dynamic_values: Vec<String>,
    pub folder: PathBuf,
    pub statistics: Statistics,
}

impl Sink {
    /// A target without dynamic columns gets its files even if no row comes, as in Hive.
    pub fn stage(
        &self,
        batches: impl Iterator<Item = Result<RecordBatch>>,
        activity: &Arc<Activity>,
    ) -> Result<Vec<Staged>> {
        let key_fields = self.dynamic_columns.iter().map(|column| SortField::new(arrow_type(&column.ty)));
        let mut router = Router {
            sink: self,
            activity,
            schema: arrow_schema(&self.layout.format.columns),
            exceptions: self.exceptions.iter().map(|(values, layout)| (values.as_slice(), layout)).collect(),
            keys: RowConverter::new(key_fields.collect())?,
            by_key: HashMap::new(),
            by_values: HashMap::new(),
            folders: Vec::new(),
            pending: Vec::new(),
            pending_bytes: 0,
        };
        if self.dynamic_columns.is_empty() {
            router.folder_named(Vec::new())?;
        }
        for batch in batches {
            router.route(&batch?)?;
        }
        router.finish()
    }
}

struct Router<'a> {
    sink: &'a Sink,
    activity: &'a Arc<Activity>,
    schema: SchemaRef,
    exceptions: HashMap<&'a [String], &'a Layout>,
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
    path: PathBuf,
    format: &'a FileFormat,
    rows: u64,
    files: BTreeMap<usize, PartFile>,
    /// For each file, its rows among the pending batches.
    pending: BTreeMap<usize, Vec<(usize, usize)>>,
}

impl Router<'_> {
    fn route(&mut self, batch: &RecordBatch) -> Result<()> {
        let (data, rest) = batch.columns().split_at(self.schema.fields().len());
        let data = RecordBatch::try_new(self.schema.clone(), data.to_vec())?;
        if rest.is_empty() {
            return self.folders[0].write(0, &data, self.activity);
        }
        let (dynamic, numbers) = rest.split_at(self.sink.dynamic_columns.len());
        let numbers = numbers.first().map(|numbers| numbers.as_primitive::<Int32Type>().values());
        let folders = self.folders_of(dynamic, data.num_rows())?;
        for (row, folder) in folders.into_iter().enumerate() {
            let file = numbers.map_or(0, |numbers| numbers[row] as usize);
            self.folders[folder].pending.entry(file).or_default().push((self.pending.len(), row));
        }
        self.pending_bytes += data.get_array_memory_size() + data.num_rows() * size_of::<(usize, usize)>();
        self.pending.push(data);
        // Few files get long runs from few batches, and then writing overlaps with reading.
        let file_count = self.folders.len() * self.sink.files.unwrap_or(1) as usize;
        if self.pending_bytes > self.sink.memory / 2 || self.pending.len() >= file_count {
            self.write_pending()?;
            self.limit_memory()?;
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
            let as_before = folders.last().filter(|_| keys.row(row - 1) == key);
            if let Some(folder) = as_before.or_else(|| self.by_key.get(key.data())) {
                folders.push(*folder);
                continue;
            }
            let zone = self.sink.layout.format.time_zone;
            let text = |(values, column): (&ArrayRef, &Column)| partitions::text_of(values, &column.ty, row, zone);
            let values = dynamic.iter().zip(&self.sink.dynamic_columns).map(text).collect::<Result<_>>()?;
            let folder = self.folder_named(values)?;
            self.by_key.insert(key.data().into(), folder);
            folders.push(folder);
        }
        Ok(folders)
    }

    fn folder_named(&mut self, values: Vec<String>) -> Result<usize> {
        if let Some(folder) = self.by_values.get(&values) {
            return Ok(*folder);
        }
        let (number, most) = (self.folders.len(), self.sink.most_partitions);
        if number == most {
            let message =
                format!("the insert fills more than {most} partitions; raise hive.exec.max.dynamic.partitions");
            return Err(Error::execution(message).with_code(20004));
        }
        let layout = self.exceptions.get(values.as_slice()).copied().unwrap_or(&self.sink.layout);
        let path = layout.staging.join(number.to_string());
        fs::create_dir(&path).map_err(|cause| Error::io(&path, cause))?;
        self.by_values.insert(values.clone(), number);
        let (files, pending) = Default::default();
        self.folders.push(Folder { values, path, format: &layout.format, rows: 0, files, pending });
        Ok(number)
    }

    fn write_pending(&mut self) -> Result<()> {
        let batches: Vec<_> = self.pending.iter().collect();
        for folder in &mut self.folders {
            folder.write_pending(&batches, self.activity)?;
        }
        self.pending.clear();
        self.pending_bytes = 0;
        Ok(())
    }

    /// Has the fullest writers give their memory back.
    fn limit_memory(&mut self) -> Result<()> {
        let files = self.folders.iter_mut().flat_map(|folder| folder.files.values_mut());
        let mut files: Vec<_> = files.map(|file| (file.writer.buffered_bytes(), file)).collect();
        let mut total: usize = files.iter().map(|(bytes, _)| bytes).sum();
        files.sort_unstable_by_key(|(bytes, _)| *bytes);
        while total > self.sink.memory / 2
            && let Some((bytes, file)) = files.pop()
        {
            file.writer.flush()?;
            total -= bytes;
        }
        Ok(())
    }

    fn finish(self) -> Result<Vec<Staged>> {
        let batches: Vec<_> = self.pending.iter().collect();
        let file_count = self.sink.files.unwrap_or(1) as usize;
        let finish = |mut folder: Folder| {
            folder.write_pending(&batches, self.activity)?;
            let mut bytes = 0;
            for number in 0..file_count {
                bytes += folder.take_file(number, self.activity)?.close(self.activity)?;
            }
            let statistics = Statistics { files: file_count as u64, bytes, rows: Some(folder.rows) };
            Ok(Staged { dynamic_values: folder.values, folder: folder.path, statistics })
        };
        self.folders.into_iter().map(finish).collect()
    }
}

impl Folder<'_> {
    fn take_file(&mut self, number: usize, activity: &Arc<Activity>) -> Result<PartFile> {
        self.files.remove(&number).map_or_else(|| PartFile::create(&self.path, number, self.format, activity), Ok)
    }

    fn write(&mut self, number: usize, batch: &RecordBatch, activity: &Arc<Activity>) -> Result<()> {
        activity.check_cancelled()?;
        let mut file = self.take_file(number, activity)?;
        file.writer.write(batch)?;
        self.files.insert(number, file);
        self.rows += batch.num_rows() as u64;
        Ok(())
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
    let gathered = interleave_record_batch(batches, rows)?;
    let compact = |column: &ArrayRef| match column.as_string_view_opt() {
        Some(strings) => Arc::new(strings.gc()) as ArrayRef,
        None => column.clone(),
    };
    Ok(RecordBatch::try_new(gathered.schema(), gathered.columns().iter().map(compact).collect())?)
}
