//! A scan of a table, with one task's splits.

use std::ops::Range;
use std::sync::Arc;

use combdb_formats::FileFormat;
use combdb_fs::DataFile;
use combdb_types::Column;
use datafusion_proto::physical_plan::PhysicalPlanDecodeContext;
use serde::{Deserialize, Serialize};

use super::{Blob, Codec};
use crate::run::cluster::PlanResult;
use crate::scan::{Reading, Split, TableScan};
use crate::table::Versioning;

#[derive(Serialize, Deserialize)]
pub(super) struct Scan {
    schema: Blob,
    data_columns: Arc<[Column]>,
    outputs: Vec<usize>,
    filters: Vec<usize>,
    wants_only_bounds: bool,
    limit: Option<usize>,
    folders: Vec<Folder>,
}

/// What the splits of one partition of the table share.
#[derive(Serialize, Deserialize)]
struct Folder {
    format: Arc<FileFormat>,
    values: Vec<Blob>,
    splits: Vec<(DataFile, Range<u64>, Option<Versioning>)>,
}

impl Scan {
    pub fn of(scan: &TableScan, codec: &Codec) -> PlanResult<Self> {
        let Reading { schema, data_columns, outputs, filters, wants_only_bounds, watch: _, limit } =
            scan.reading.clone();
        let folders = scan.splits[codec.own(&scan.parts)?.clone()]
            .chunk_by(|a, b| Arc::ptr_eq(&a.format, &b.format) && a.values == b.values);
        let (schema, filters) = (Blob::of_schema(&schema)?, codec.add_expressions(&filters)?);
        let folders = folders.map(Folder::of).collect::<PlanResult<_>>()?;
        Ok(Self { schema, data_columns, outputs, filters, wants_only_bounds, limit, folders })
    }

    pub fn operator(&self, codec: &Codec, context: &PhysicalPlanDecodeContext) -> PlanResult<TableScan> {
        let (schema, mut splits) = (self.schema.schema()?, Vec::new());
        self.folders.iter().try_for_each(|folder| folder.add_to(&mut splits))?;
        let reading = Reading {
            filters: self
                .filters
                .iter()
                .map(|it| codec.expression(*it, &schema, context))
                .collect::<PlanResult<_>>()?,
            schema,
            data_columns: self.data_columns.clone(),
            outputs: self.outputs.clone(),
            wants_only_bounds: self.wants_only_bounds,
            watch: None,
            limit: self.limit,
        };
        Ok(TableScan::new(reading, splits.into(), 1, false, String::new()))
    }
}

impl Folder {
    fn of(splits: &[Split]) -> PlanResult<Self> {
        let values = splits[0].values.iter().map(Blob::of_value).collect::<PlanResult<_>>()?;
        let own = splits.iter().map(|split| (split.file.clone(), split.range.clone(), split.versioned.clone()));
        Ok(Self { format: splits[0].format.clone(), values, splits: own.collect() })
    }

    fn add_to(&self, splits: &mut Vec<Split>) -> PlanResult<()> {
        let values: Arc<[_]> = self.values.iter().map(Blob::value).collect::<PlanResult<_>>()?;
        for (file, range, versioned) in &self.splits {
            let previous = splits.last().and_then(|split| split.versioned.as_ref());
            let versioned = versioned.as_ref().map(|own| own.sharing_deletes_with(previous.unwrap_or(own)));
            splits.push(Split {
                file: file.clone(),
                range: range.clone(),
                versioned,
                format: self.format.clone(),
                values: values.clone(),
            });
        }
        Ok(())
    }
}
