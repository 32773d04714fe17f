//! Routes rows to staged files.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::interleave_record_batch;
use arrow::datatypes::{Int32Type, SchemaRef};
use arrow::row::{RowConverter, SortField};
use combdb_formats::arrays::{arrow_schema, arrow_type};
use combdb_formats::{FileFormat, FileWriter, Scan};
use combdb_hiveql::Column;
use serde::{Deserialize, Serialize};

use super::output::StagedFile;
use crate::acid::{self, EventWriter, Events};
use crate::activity::Activity;
use crate::context::Context;
use crate::execution::compact;
use crate::statistics::Statistics;
use crate::{Error, Result, partitions};

/// More would make no file better.
const MOST_MEMORY: usize = 384 << 20;

/// Takes rows of the data columns, then the dynamic partition columns, then (with `files`) the number of a file.
/// Some [`Events`] have a row id after the data columns, or in their place.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Sink {
    pub layout: Layout,
    /// The partitions, by their dynamic values, that keep another format or lie elsewhere.
    pub exceptions: Vec<(Vec<String>, Layout)>,
    pub dynamic_columns: Vec<Column>,
    /// The buckets or reducers of each folder.
    pub files: Option<u32>,
    pub versioned: Option<Versioned>,
    pub most_partitions: usize,
    /// In bytes.
    pub memory: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub format: FileFormat,
    pub staging: PathBuf,
}

/// How a transactional table is written.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Versioned {
    /// The base or delta that the files go in.
    pub folder: String,
    /// `None` in an insert-only table.
    pub events: Option<Events>,
}

impl Layout {
    pub fn new(context: &Context, format: FileFormat, destination: &Path) -> Result<Self> {
        format.validate()?;
        Ok(Self { format, staging: context.transaction.staging_folder(destination)? })
    }
}

/// The new files of one partition, or of a table or directory.
pub(crate) struct Staged {
    pub dynamic_values: Vec<String>,
    pub folder: PathBuf,
    pub statistics: Statistics,
}

impl Sink {
    /// For one file in one folder.
    pub fn new(context: &Context, layout: Layout) -> Self {
        let settings = &context.session.settings;
        Self {
            layout,
            exceptions: Vec::new(),
            dynamic_columns: Vec::new(),
            files: None,
            versioned: None,
            most_partitions: settings.number("hive.exec.max.dynamic.partitions").map_or(usize::MAX, |it| it as usize),
            memory: (settings.memory_limit() / 3).min(MOST_MEMORY),
        }
    }

    fn events(&self) -> Option<Events> {
        self.versioned.as_ref()?.events
    }

    fn has_row_ids(&self) -> bool {
        matches!(self.events(), Some(Events::Carried | Events::Delete { .. }))
    }

    /// What the files are given.
    fn schema(&self) -> SchemaRef {
        let data = self.layout.format.columns.iter().filter(|_| !matches!(self.events(), Some(Events::Delete { .. })));
        arrow_schema(data.chain(&self.has_row_ids().then(acid::row_id_column)))
    }

    /// The files that a folder gets even if they have no rows, as in Hive. A delta needs none.
    fn required_files(&self) -> usize {
        match &self.versioned {
            Some(versioned) => usize::from(versioned.folder.starts_with("base")),
            None => self.files.unwrap_or(1) as usize,
        }
    }

    pub fn stage(
        &self,
        batches: impl Iterator<Item = Result<RecordBatch>>,
        activity: &Arc<Activity>,
    ) -> Result<Vec<Staged>> {
        let key_fields = self.dynamic_columns.iter().map(|column| SortField::new(arrow_type(&column.ty)));
        let mut router = Router {
            sink: self,
            activity,
            schema: self.schema(),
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
    sink: &'a Sink,
    format: &'a FileFormat,
    rows: u64,
    files: BTreeMap<usize, (StagedFile, Box<dyn FileWriter>)>,
    /// For each file, its rows among the pending batches.
    pending: BTreeMap<usize, Vec<(usize, usize)>>,
}

impl Router<'_> {
    fn route(&mut self, batch: &RecordBatch) -> Result<()> {
        let (data, rest) = batch.columns().split_at(self.schema.fields().len());
        let data = RecordBatch::try_new(self.schema.clone(), data.to_vec())?;
        if rest.is_empty() && !self.sink.has_row_ids() {
            return self.folders[0].write(0, &data, self.activity);
        }
        let (dynamic, numbers) = rest.split_at(self.sink.dynamic_columns.len());
        let numbers = match data.columns().last().filter(|_| self.sink.has_row_ids()) {
            Some(row_ids) => Some(acid::bucket_numbers(row_ids)),
            None => numbers.first().map(|numbers| numbers.as_primitive::<Int32Type>().clone()),
        };
        let folders = self.folders_of(dynamic, data.num_rows())?;
        for (row, folder) in folders.into_iter().enumerate() {
            let file = numbers.as_ref().map_or(0, |numbers| numbers.value(row) as usize);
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
        std::fs::create_dir(&path).map_err(|cause| Error::io(&path, cause))?;
        self.by_values.insert(values.clone(), number);
        let (files, pending) = Default::default();
        self.folders.push(Folder { values, path, sink: self.sink, format: &layout.format, rows: 0, files, pending });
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
        let mut files: Vec<_> = files.map(|(_, writer)| (writer.buffered_bytes(), writer)).collect();
        let mut total: usize = files.iter().map(|(bytes, _)| bytes).sum();
        files.sort_unstable_by_key(|(bytes, _)| *bytes);
        while total > self.sink.memory / 2
            && let Some((bytes, writer)) = files.pop()
        {
            writer.flush()?;
            total -= bytes;
        }
        Ok(())
    }

    fn finish(self) -> Result<Vec<Staged>> {
        let batches: Vec<_> = self.pending.iter().collect();
        let finish = |mut folder: Folder| {
            folder.write_pending(&batches, self.activity)?;
            let mut statistics = Statistics { rows: Some(folder.rows), ..Statistics::EMPTY };
            let numbers: BTreeSet<_> = folder.files.keys().copied().chain(0..self.sink.required_files()).collect();
            for number in numbers {
                let (file, writer) = folder.take_file(number, self.activity)?;
                statistics.bytes += file.finish(writer.close()?, self.activity)?;
                statistics.files += 1;
            }
            Ok(Staged { dynamic_values: folder.values, folder: folder.path, statistics })
        };
        self.folders.into_iter().map(finish).collect()
    }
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
    Ok(RecordBatch::try_new(gathered.schema(), gathered.columns().iter().map(compact).collect())?)
}
