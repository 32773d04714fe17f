//! A scan of a table, with one task's splits.

use std::sync::Arc;

use combdb_formats::FileFormat;
use combdb_fs::DataFile;
use combdb_types::Column;
use datafusion::common::internal_datafusion_err;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, FileSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_expr::projection::{ProjectionExpr, ProjectionExprs};
use datafusion_proto::physical_plan::PhysicalPlanDecodeContext;
use serde::{Deserialize, Serialize};

use super::{Blob, Codec};
use crate::operators::Plan;
use crate::run::cluster::PlanResult;
use crate::scan::{Reading, TableFiles, config_of, files_of};
use crate::table::acid::VersionedFile;

#[derive(Serialize, Deserialize)]
pub(super) struct Scan {
    schema: Blob,
    data_columns: Arc<[Column]>,
    projection: Vec<(usize, String)>,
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
    splits: Vec<Split>,
}

#[derive(Serialize, Deserialize)]
struct Split {
    file: DataFile,
    range: (u64, u64),
    versioned: Option<VersionedFile>,
}

impl Scan {
    pub fn of(plan: &Plan, codec: &Codec) -> PlanResult<Option<Self>> {
        let Some((config, files)) = config_of(plan).zip(files_of(plan)) else { return Ok(None) };
        let splits = codec.own(&config.file_groups)?.iter().map(|split| Some((split, split.extension::<Reading>()?)));
        let splits =
            splits.collect::<Option<Vec<_>>>().ok_or_else(|| internal_datafusion_err!("a split has no format"))?;
        let folders = splits.chunk_by(|(a, of_a), (b, of_b)| {
            Arc::ptr_eq(&of_a.format, &of_b.format) && a.partition_values == b.partition_values
        });
        let column = |column: &ProjectionExpr| Ok((codec.add_expression(&column.expr)?, column.alias.clone()));
        Ok(Some(Self {
            schema: Blob::of_schema(files.table_schema().table_schema())?,
            data_columns: files.data_columns.clone(),
            projection: files.projection.iter().map(column).collect::<PlanResult<_>>()?,
            filters: codec.add_expressions(&files.filters)?,
            wants_only_bounds: files.wants_only_bounds,
            limit: config.limit,
            folders: folders.map(Folder::of).collect::<PlanResult<_>>()?,
        }))
    }

    pub fn plan(&self, codec: &Codec, context: &PhysicalPlanDecodeContext) -> PlanResult<Plan> {
        let schema = self.schema.schema()?;
        let filters = codec.expressions(&self.filters, &schema, context)?;
        let mut files =
            TableFiles::new(String::new(), &schema, self.data_columns.clone(), filters, codec.activity.clone());
        let column = |(column, name): &(usize, String)| {
            Ok(ProjectionExpr::new(codec.expression(*column, &schema, context)?, name))
        };
        files.projection = ProjectionExprs::new(self.projection.iter().map(column).collect::<PlanResult<Vec<_>>>()?);
        files.wants_only_bounds = self.wants_only_bounds;
        let mut splits = FileGroup::default();
        self.folders.iter().try_for_each(|folder| folder.add_to(&mut splits))?;
        let config = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(files));
        Ok(DataSourceExec::from_data_source(config.with_file_group(splits).with_limit(self.limit).build()))
    }
}

impl Folder {
    fn of(splits: &[(&PartitionedFile, &Reading)]) -> PlanResult<Self> {
        let split = |(split, reading): &(&PartitionedFile, &Reading)| Split {
            file: reading.file.clone(),
            range: split.range(),
            versioned: reading.versioned.clone(),
        };
        let (first, reading) = splits[0];
        let values = first.partition_values.iter().map(Blob::of_value).collect::<PlanResult<_>>()?;
        Ok(Self { format: reading.format.clone(), values, splits: splits.iter().map(split).collect() })
    }

    fn add_to(&self, splits: &mut FileGroup) -> PlanResult<()> {
        let values = self.values.iter().map(Blob::value).collect::<PlanResult<Vec<_>>>()?;
        let first = self.splits.first().and_then(|split| split.versioned.as_ref());
        for Split { file, range: (start, end), versioned } in &self.splits {
            let versioned = versioned.as_ref().zip(first).map(|(file, first)| file.sharing_deletes_with(first));
            // The name only tells the splits apart.
            let split = PartitionedFile::new(splits.len().to_string(), file.size);
            let split = split.with_partition_values(values.clone()).with_range(*start as i64, *end as i64);
            splits.push(split.with_extension(Reading { file: file.clone(), format: self.format.clone(), versioned }));
        }
        Ok(())
    }
}
