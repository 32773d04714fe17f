//! Reads one data file as rows of its table.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;
use combdb_formats::{Batches, Container, Error, FileFormat, Predicate, Result, RowFilter, Scan};
use combdb_types::arrays::arrow_schema;
use serde::{Deserialize, Serialize};

use crate::deletes::{Cache, DeletedPositions, EqualityDeletes, PositionDeletes};
use crate::storage::Stored;
use crate::value::to_array;
use crate::{ContentFile, Field, Spec, Storage, Store};

/// What all the files of one scan share.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Shape {
    /// As in [`crate::Plan`].
    pub fields: Vec<Field>,
    /// The place of the row's position among them.
    pub position: usize,
    pub storage: Storage,
}

/// A data file, with all that is needed to read it. Plain data, so it can be sent to an executor.
#[derive(Serialize, Deserialize)]
pub struct ScanFile {
    pub path: String,
    pub size: u64,
    /// With the deleted ones.
    pub rows: u64,
    pub container: Container,
    sequence: i64,
    shape: Arc<Shape>,
    /// The columns whose value is the partition's. A file that was adopted from a Hive table lacks them.
    constants: Vec<(usize, Option<Vec<u8>>)>,
    by_position: Vec<Arc<PositionDeletes>>,
    by_values: Vec<Arc<EqualityDeletes>>,
    #[serde(skip)]
    deleted: Cache<DeletedPositions>,
}

impl ScanFile {
    pub(crate) fn new(
        file: &ContentFile,
        sequence: i64,
        spec: &Spec,
        shape: Arc<Shape>,
        (by_position, by_values): (Vec<Arc<PositionDeletes>>, Vec<Arc<EqualityDeletes>>),
    ) -> Self {
        let constant = |(column, field)| Some((column, file.partition.get(spec.identity_of(field)?)?.clone()));
        let constants = shape.fields.iter().enumerate().filter_map(constant).collect();
        let (path, deleted) = (file.path.clone(), Cache::default());
        let ContentFile { size, rows, container, .. } = *file;
        Self { path, size, rows, container, sequence, shape, constants, by_position, by_values, deleted }
    }

    pub fn has_deletes(&self) -> bool {
        !self.by_position.is_empty() || !self.by_values.is_empty()
    }

    /// Files that have travelled apart would each read the deletes that they share.
    pub fn sharing_deletes_with(&self, other: &Self) -> Self {
        fn shared<T>(own: &[Arc<T>], others: &[Arc<T>], is_same: impl Fn(&T, &T) -> bool) -> Vec<Arc<T>> {
            own.iter().map(|own| others.iter().find(|other| is_same(own, other)).unwrap_or(own).clone()).collect()
        }
        Self {
            path: self.path.clone(),
            shape: self.shape.clone(),
            constants: self.constants.clone(),
            by_position: shared(&self.by_position, &other.by_position, |a, b| a.file == b.file),
            by_values: shared(&self.by_values, &other.by_values, |a, b| a.files == b.files),
            deleted: Cache::default(),
            ..*self
        }
    }

    /// `format` is that of the plan's fields, by whose places the scan names its columns.
    pub fn read(&self, store: &dyn Store, format: &FileFormat, range: Range<u64>, scan: &Scan) -> Result<Batches> {
        let constant = |(column, bytes): &(usize, Option<Vec<u8>>)| {
            Ok((*column, to_array(bytes.as_deref(), &self.shape.fields[*column].ty)?))
        };
        let constants = self.constants.iter().map(constant).collect::<Result<_>>()?;
        let columns = Arc::new(Columns { shape: self.shape.clone(), stored: Stored(self.container), constants });
        let mut own = Scan {
            projection: columns.in_file(&scan.projection),
            filters: Vec::new(),
            predicate: scan.predicate.as_ref().map(|predicate| columns.on_file(predicate)),
            wants_only_bounds: scan.wants_only_bounds
                && !self.has_deletes()
                && scan.projection.iter().all(|it| columns.is_as_stored(*it)),
            ..scan.clone()
        };
        // The scan's own filters come first, since they may rule out the file before its deletes are read.
        if !columns.add_filters(scan.filters.clone(), &mut own)?
            || !columns.add_filters(self.filters(store)?, &mut own)?
        {
            return Ok(Box::new(std::iter::empty()));
        }
        let file = store.open(&self.path, Some(self.size))?;
        if file.size() == 0 && self.rows > 0 {
            return Err(
                Error::corrupt(format!("the file is empty, and should have {} rows", self.rows)).at(file.name(), 0)
            );
        }
        let (batches, wanted) = (format.read(file, range, &own)?, scan.projection.clone());
        if wanted.iter().all(|column| columns.is_as_stored(*column)) {
            return Ok(batches);
        }
        let schema = arrow_schema(&Vec::from_iter(wanted.iter().map(|column| columns.shape.fields[*column].column())));
        Ok(Box::new(batches.map(move |batch| {
            let batch = batch?;
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            let arrays = columns.in_table(&wanted, batch.columns(), batch.num_rows())?;
            Ok(RecordBatch::try_new_with_options(schema.clone(), arrays, &options)?)
        })))
    }

    fn filters(&self, store: &dyn Store) -> Result<Vec<Arc<dyn RowFilter>>> {
        let by_values = self.by_values.iter().map(|deletes| deletes.filter(self.sequence, store, &self.shape));
        let mut filters = by_values.collect::<Result<Vec<_>>>()?;
        let deleted = self.deleted.get(|| DeletedPositions::read(&self.path, &self.by_position, store, &self.shape))?;
        if !deleted.is_empty() {
            filters.insert(0, deleted);
        }
        Ok(filters)
    }
}

/// How the table's columns come from one file.
struct Columns {
    shape: Arc<Shape>,
    stored: Stored,
    /// Each has one row.
    constants: BTreeMap<usize, ArrayRef>,
}

impl Columns {
    fn is_as_stored(&self, column: usize) -> bool {
        !self.constants.contains_key(&column) && self.stored.is_as_in_table(&self.shape.fields[column].ty)
    }

    fn in_file(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().copied().filter(|column| !self.constants.contains_key(column)).collect()
    }

    /// `read` has an array for each of the columns that is in the file.
    fn in_table(&self, columns: &[usize], read: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
        let mut read = read.iter();
        let array = |column: &usize| match self.constants.get(column) {
            Some(constant) => Ok(take(constant, &UInt32Array::from_value(0, rows), None)?),
            None => {
                let array = read.next().ok_or_else(|| Error::invalid("a column was not read"))?;
                self.stored.to_table(array, &self.shape.fields[*column].ty)
            }
        };
        columns.iter().map(array).collect()
    }

    /// Without the terms that the file's statistics cannot answer.
    fn on_file(&self, predicate: &Predicate) -> Predicate {
        let all = |terms: &[Predicate]| terms.iter().map(|term| self.on_file(term)).collect();
        match predicate {
            Predicate::And(terms) => Predicate::And(all(terms)),
            Predicate::Or(terms) => Predicate::Or(all(terms)),
            term if term.columns().into_keys().all(|column| self.is_as_stored(column)) => term.clone(),
            _ => Predicate::And(Vec::new()),
        }
    }

    /// Returns false if a filter on constants alone lets no row pass.
    fn add_filters(self: &Arc<Self>, filters: Vec<Arc<dyn RowFilter>>, scan: &mut Scan) -> Result<bool> {
        for filter in filters {
            let in_file = self.in_file(filter.columns());
            if filter.columns().iter().all(|column| self.is_as_stored(*column)) {
                scan.filters.push(filter);
            } else if !in_file.is_empty() {
                scan.filters.push(Arc::new(OnFile { filter, in_file, columns: self.clone() }));
            } else if !filter.evaluate(&self.in_table(filter.columns(), &[], 1)?)?.value(0) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// A filter on the table's columns, as one on the file's.
struct OnFile {
    filter: Arc<dyn RowFilter>,
    in_file: Vec<usize>,
    columns: Arc<Columns>,
}

impl RowFilter for OnFile {
    fn columns(&self) -> &[usize] {
        &self.in_file
    }

    fn evaluate(&self, read: &[ArrayRef]) -> Result<BooleanBuffer> {
        self.filter.evaluate(&self.columns.in_table(self.filter.columns(), read, read[0].len())?)
    }

    fn is_optional(&self) -> bool {
        self.filter.is_optional()
    }
}
