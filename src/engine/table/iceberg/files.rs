//! Finds and reads the files that an Iceberg table's metadata names.

use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use arrow::array::{ArrayRef, StructArray};
use combdb_formats::{Batches, ByteSource, FileFormat, Scan};
use combdb_fs::{DataFile, Location};
use combdb_iceberg::{ScanFile, Store};
use combdb_types::arrays::struct_fields;
use combdb_types::{Column, HiveType};
use datafusion::common::ScalarValue;
use serde::{Deserialize, Serialize};

use crate::base::{Activity, CORES, CountedFile, Paths, Statement};
use crate::{Error, Result};

const REMOTE_READS_AT_ONCE: usize = 16;
const LEAST_PARALLEL_BYTES: u64 = 32 << 10;

/// Turns the metadata's paths, which are absolute, into locations.
#[derive(Serialize, Deserialize)]
struct Root {
    /// The table's folder as the metadata has it.
    recorded: String,
    /// Where that folder is now, if it may have moved.
    actual: Option<Location>,
    paths: Paths,
}

#[derive(Clone)]
pub(crate) struct Files {
    root: Arc<Root>,
    activity: Arc<Activity>,
}

impl Files {
    pub(super) fn new(statement: &Statement, recorded: &str, actual: Option<&Location>) -> Self {
        let (recorded, actual) = (recorded.trim_end_matches('/').to_owned(), actual.cloned());
        Self {
            root: Arc::new(Root { recorded, actual, paths: statement.paths.clone() }),
            activity: statement.activity.clone(),
        }
    }

    pub fn locate(&self, path: &str) -> Result<Location> {
        let Root { recorded, actual, paths } = &*self.root;
        let Some(actual) = actual else { return paths.locate(path, false) };
        let below =
            |rest: &str| rest.split('/').filter(|name| !name.is_empty()).fold(actual.clone(), |it, name| it.join(name));
        let is_inside = |rest: &&str| rest.starts_with('/') && !rest.split('/').any(|name| name == "..");
        if let Some(rest) = path.strip_prefix(recorded).filter(is_inside) {
            return Ok(below(rest));
        }
        // Engines spell one folder in several ways.
        let location = paths.locate(path, false)?;
        let rest = paths.locate(recorded, false).ok().and_then(|top| Some(actual.join(location.below(&top)?)));
        Ok(rest.unwrap_or(location))
    }

    /// The path that the metadata gives to a place in the table's folder.
    pub fn path_of(&self, inside: &str) -> String {
        format!("{}/{inside}", self.root.recorded)
    }

    /// A remote file is taken at its recorded size, since a look would cost a round trip.
    pub fn data_file(&self, path: &str, size: Option<u64>) -> Result<DataFile> {
        match (self.locate(path)?, size) {
            (path, Some(size)) if path.is_remote() => Ok(DataFile { path, size, modified: SystemTime::UNIX_EPOCH }),
            (path, _) => Ok(self.activity.files().file(&path)?),
        }
    }

    pub fn for_scan(&self, file: Arc<ScanFile>) -> Result<(DataFile, IcebergFile)> {
        let listed = self.data_file(&file.path, Some(file.size))?;
        if listed.size == 0 && file.rows > 0 {
            return Err(Error::io(&listed.path, format!("the file is empty, and should have {} rows", file.rows)));
        }
        Ok((listed, IcebergFile { file, root: self.root.clone() }))
    }
}

impl Store for Files {
    fn open(&self, path: &str, size: Option<u64>) -> combdb_formats::Result<Arc<dyn ByteSource>> {
        let file = self.data_file(path, size).and_then(|file| CountedFile::open(&file, &self.activity));
        Ok(Arc::new(file.map_err(|error| combdb_formats::Error::invalid(error.message()))?))
    }

    fn threads(&self, bytes: u64) -> usize {
        match self.locate(&self.path_of("metadata")) {
            Ok(folder) if folder.is_remote() => REMOTE_READS_AT_ONCE,
            _ if bytes >= LEAST_PARALLEL_BYTES => *CORES,
            _ => 1,
        }
    }
}

/// What a scan must know of a data file, besides its format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct IcebergFile {
    file: Arc<ScanFile>,
    root: Arc<Root>,
}

impl IcebergFile {
    /// The column that follows the table's own is the row's position.
    pub fn read(
        &self,
        format: &FileFormat,
        range: Range<u64>,
        scan: &Scan,
        activity: &Arc<Activity>,
    ) -> Result<Batches> {
        Ok(self.file.read(&Files { root: self.root.clone(), activity: activity.clone() }, format, range, scan)?)
    }

    #[cfg(feature = "cluster")]
    pub fn sharing_deletes_with(&self, other: &Self) -> Self {
        Self { file: Arc::new(self.file.sharing_deletes_with(&other.file)), root: self.root.clone() }
    }

    pub fn row_ids(&self, positions: &ArrayRef) -> Result<ArrayRef> {
        let paths = ScalarValue::Utf8View(Some(self.file.path.clone())).to_array_of_size(positions.len())?;
        Ok(Arc::new(StructArray::try_new(struct_fields(&row_id_fields()), vec![paths, positions.clone()], None)?))
    }
}

fn row_id_fields() -> Vec<Column> {
    vec![Column::new("file_path", HiveType::String), Column::new("pos", HiveType::BigInt)]
}

pub(crate) fn row_id_column() -> Column {
    Column::new("row__id", HiveType::Struct(row_id_fields()))
}
