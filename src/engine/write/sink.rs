//! Where the rows of a write go, as plain data.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use combdb_formats::FileFormat;
use combdb_fs::Location;
use combdb_iceberg::{Metrics, PartitionValues, Writing};
use combdb_types::Column;
use combdb_types::arrays::arrow_schema;
use serde::{Deserialize, Serialize};

use super::router::Router;
use crate::base::{Activity, Statement};
use crate::table::acid::{Events, Version};
use crate::table::{Statistics, Versioned, acid};
use crate::{Error, Result};

/// More would make no file better.
const MOST_MEMORY: usize = 384 << 20;

/// Takes rows of the data columns, then the dynamic partition columns, then (with `files`) the number of a file.
/// Some [`Events`] have a row id after the data columns, or in their place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sink {
    pub staging: Staging,
    /// The partitions, by their dynamic values, that keep another format or lie elsewhere.
    pub exceptions: Vec<(Vec<String>, Staging)>,
    pub dynamic_columns: Vec<Column>,
    /// The buckets or reducers of each folder.
    pub files: Option<u32>,
    /// As in [`combdb_planner::WritePlan`].
    pub is_distributed: bool,
    /// Which of several tasks this is, if each gives each folder a file of its own.
    pub part: Option<usize>,
    /// The input that each of them must have for that to be worth more files.
    pub least_part_bytes: u64,
    pub versioned: Option<Versioned>,
    /// For an Iceberg table. Then it computes the dynamic partition columns itself.
    pub iceberg: Option<Writing>,
    pub most_partitions: usize,
    /// In bytes.
    pub memory: usize,
}

/// Where new files wait for the commit, and how they are written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Staging {
    pub format: FileFormat,
    pub folder: Location,
}

impl Staging {
    pub fn new(statement: &Statement, format: FileFormat, destination: &Location) -> Result<Self> {
        format.validate()?;
        Ok(Self { format, folder: statement.transaction.staging_folder(destination)? })
    }
}

/// The new files of one partition, or of a table or directory.
#[derive(Serialize, Deserialize)]
pub(crate) struct Staged {
    pub dynamic_values: Vec<String>,
    pub folder: Location,
    pub statistics: Statistics,
    /// Only of an Iceberg table.
    pub described: Vec<Described>,
}

/// What a manifest needs to know of a staged file.
#[derive(Serialize, Deserialize)]
pub(crate) struct Described {
    pub name: String,
    pub partition: PartitionValues,
    pub rows: u64,
    pub size: u64,
    pub metrics: Metrics,
}

impl Sink {
    /// For one file in one folder.
    pub fn new(statement: &Statement, staging: Staging) -> Self {
        let config = &statement.config;
        Self {
            staging,
            exceptions: Vec::new(),
            dynamic_columns: Vec::new(),
            files: None,
            is_distributed: false,
            part: None,
            least_part_bytes: config.least_part_bytes,
            versioned: None,
            iceberg: None,
            most_partitions: config.most_dynamic_partitions,
            memory: (config.memory_limit() / 4).min(MOST_MEMORY),
        }
    }

    pub(super) fn events(&self) -> Option<Events> {
        self.versioned.as_ref()?.events
    }

    pub(super) fn has_row_ids(&self) -> bool {
        matches!(self.events(), Some(Events::Carried | Events::Delete { .. }))
    }

    /// What the files are given.
    pub(super) fn schema(&self) -> SchemaRef {
        let is_only_ids = matches!(self.events(), Some(Events::Delete { .. }));
        let data = if is_only_ids { &[] } else { &self.staging.format.columns[..] };
        arrow_schema(data.iter().chain(&self.has_row_ids().then(acid::row_id_column)))
    }

    /// The files that a folder gets even if they have no rows, as in Hive. A delta needs none.
    pub(super) fn required_files(&self) -> usize {
        match &self.versioned {
            Some(versioned) => usize::from(matches!(versioned.version, Version::Base(_))),
            None if self.part.is_some() || self.iceberg.is_some() => 0,
            None => self.files.unwrap_or(1) as usize,
        }
    }

    /// A bucket has one file, and so has each bucket of a transactional table's version.
    #[cfg(feature = "cluster")]
    pub fn takes_parts(&self, bytes_each: u64) -> bool {
        self.files.is_none() && self.versioned.is_none() && bytes_each >= self.least_part_bytes
    }

    pub fn check_partition_count(&self, count: usize) -> Result<()> {
        let most = self.most_partitions;
        if count <= most {
            return Ok(());
        }
        let message = format!("the insert fills more than {most} partitions; raise hive.exec.max.dynamic.partitions");
        Err(Error::execution(message).with_code(20004))
    }

    pub fn stage(
        &self,
        batches: impl Iterator<Item = Result<RecordBatch>>,
        activity: &Arc<Activity>,
    ) -> Result<Vec<Staged>> {
        let mut router = Router::new(self, activity)?;
        for batch in batches {
            let mut columns = batch?.columns().to_vec();
            if let Some(writing) = &self.iceberg {
                let numbers = columns.split_off(writing.input_count());
                columns = [writing.prepare(&columns, &activity.notices)?, numbers].concat();
            }
            router.route(&columns)?;
        }
        router.finish()
    }
}
