//! Files of deletes, as filters on a data file's rows. The first split that needs such a file reads it.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Int64Type;
use arrow::row::{RowConverter, SortField};
use combdb_formats::{Container, Error, Result, RowFilter, Scan};
use combdb_types::arrays::arrow_type;
use serde::{Deserialize, Serialize};

use crate::content_file::{DELETED_PATH, DELETED_POSITION};
use crate::read::Shape;
use crate::storage::Stored;
use crate::{ContentFile, Field, Store, Type};

/// What has been read, or why it could not be.
pub(crate) struct Cache<T>(OnceLock<Result<Arc<T>, String>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> Cache<T> {
    pub fn get(&self, read: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        self.0.get_or_init(|| read().map(Arc::new).map_err(|error| error.to_string())).clone().map_err(Error::Invalid)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct DeleteFile {
    path: String,
    size: u64,
    container: Container,
    pub sequence: i64,
}

impl DeleteFile {
    pub fn new(file: &ContentFile, sequence: i64) -> Self {
        Self { path: file.path.clone(), size: file.size, container: file.container, sequence }
    }

    /// Gives `visit` each batch's columns, in the table's types.
    fn read(
        &self,
        store: &dyn Store,
        shape: &Shape,
        fields: &[Field],
        mut visit: impl FnMut(&[ArrayRef]) -> Result<()>,
    ) -> Result<()> {
        let (file, format) =
            (store.open(&self.path, Some(self.size))?, shape.storage.for_reading(self.container, fields));
        let (size, scan) = (file.size(), Scan { projection: (0..fields.len()).collect(), ..Scan::default() });
        if size == 0 {
            return Err(Error::corrupt("the file of deletes is empty").at(file.name(), 0));
        }
        for batch in format.read(file, 0..size, &scan)? {
            let in_table = |(array, field): (&ArrayRef, &Field)| Stored(self.container).to_table(array, &field.ty);
            let columns = batch?.columns().iter().zip(fields).map(in_table).collect::<Result<Vec<_>>>()?;
            visit(&columns).map_err(|error| error.at(&self.path, 0))?;
        }
        Ok(())
    }
}

pub(crate) fn position_fields() -> Vec<Field> {
    vec![Field::required(DELETED_PATH, "file_path", Type::String), Field::required(DELETED_POSITION, "pos", Type::Long)]
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PositionDeletes {
    pub file: DeleteFile,
    #[serde(skip)]
    by_path: Cache<HashMap<String, Vec<i64>>>,
}

impl PositionDeletes {
    pub fn new(file: DeleteFile) -> Self {
        Self { file, by_path: Cache::default() }
    }

    fn read(&self, store: &dyn Store, shape: &Shape) -> Result<HashMap<String, Vec<i64>>> {
        let mut by_path = HashMap::<String, Vec<i64>>::new();
        self.file.read(store, shape, &position_fields(), |columns| {
            if columns.iter().any(|column| column.null_count() > 0) {
                return Err(Error::corrupt("a delete lacks its file_path or its pos"));
            }
            let (paths, positions) = (columns[0].as_string_view(), columns[1].as_primitive::<Int64Type>().values());
            let mut start = 0;
            while start < positions.len() {
                let path = paths.value(start);
                let end = (start..positions.len()).find(|row| paths.value(*row) != path).unwrap_or(positions.len());
                by_path.entry(path.to_owned()).or_default().extend(&positions[start..end]);
                start = end;
            }
            Ok(())
        })?;
        Ok(by_path)
    }
}

/// The positions that are deleted from one data file, ascending.
pub(crate) struct DeletedPositions {
    column: usize,
    positions: Vec<i64>,
}

impl DeletedPositions {
    pub fn read(path: &str, deletes: &[Arc<PositionDeletes>], store: &dyn Store, shape: &Shape) -> Result<Self> {
        let mut positions = Vec::new();
        for file in deletes {
            positions.extend(file.by_path.get(|| file.read(store, shape))?.get(path).into_iter().flatten());
        }
        positions.sort_unstable();
        Ok(Self { column: shape.position, positions })
    }

    pub fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }
}

impl RowFilter for DeletedPositions {
    fn columns(&self) -> &[usize] {
        std::slice::from_ref(&self.column)
    }

    fn evaluate(&self, columns: &[ArrayRef]) -> Result<BooleanBuffer> {
        let rows = columns[0].as_primitive::<Int64Type>().values();
        let first = rows.first().copied().unwrap_or(0);
        let mut left = &self.positions[self.positions.partition_point(|deleted| *deleted < first)..];
        Ok(BooleanBuffer::collect_bool(rows.len(), |row| {
            while let [deleted, rest @ ..] = left
                && *deleted < rows[row]
            {
                left = rest;
            }
            left.first() != Some(&rows[row])
        }))
    }
}

/// All the files that delete by the same columns in one partition, or in the whole table.
#[derive(Serialize, Deserialize)]
pub(crate) struct EqualityDeletes {
    pub columns: Vec<usize>,
    pub files: Vec<DeleteFile>,
    #[serde(skip)]
    keys: Cache<Keys>,
}

struct Keys {
    converter: RowConverter,
    /// The sequence number of each key's last delete.
    sequences: foldhash::HashMap<Box<[u8]>, i64>,
}

impl EqualityDeletes {
    pub fn new(columns: Vec<usize>, first: DeleteFile) -> Self {
        Self { columns, files: vec![first], keys: Cache::default() }
    }

    /// For a data file with this sequence number.
    pub fn filter(&self, sequence: i64, store: &dyn Store, shape: &Shape) -> Result<Arc<dyn RowFilter>> {
        Ok(Arc::new(DeletedKeys {
            columns: self.columns.clone(),
            keys: self.keys.get(|| self.read(store, shape))?,
            sequence,
        }))
    }

    fn read(&self, store: &dyn Store, shape: &Shape) -> Result<Keys> {
        let fields: Vec<_> = self.columns.iter().map(|column| shape.fields[*column].clone()).collect();
        let converter =
            RowConverter::new(fields.iter().map(|it| SortField::new(arrow_type(&it.ty.hive_type()))).collect())?;
        let mut sequences = foldhash::HashMap::default();
        for file in &self.files {
            file.read(store, shape, &fields, |columns| {
                for key in &converter.convert_columns(columns)? {
                    let last = sequences.entry(key.data().into()).or_insert(file.sequence);
                    *last = file.sequence.max(*last);
                }
                Ok(())
            })?;
        }
        Ok(Keys { converter, sequences })
    }
}

struct DeletedKeys {
    columns: Vec<usize>,
    keys: Arc<Keys>,
    sequence: i64,
}

impl RowFilter for DeletedKeys {
    fn columns(&self) -> &[usize] {
        &self.columns
    }

    fn evaluate(&self, columns: &[ArrayRef]) -> Result<BooleanBuffer> {
        let keys = self.keys.converter.convert_columns(columns)?;
        Ok(keys
            .iter()
            .map(|key| self.keys.sequences.get(key.data()).is_none_or(|last| *last <= self.sequence))
            .collect())
    }
}
