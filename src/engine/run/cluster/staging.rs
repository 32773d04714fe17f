//! Writes. Each attempt at a task stages files in a folder of its own, and yields a receipt for them. The session
//! commits only what the receipts of the finished job name, so no row is written twice.

use std::collections::BTreeSet;
use std::iter;
use std::sync::Arc;

use arrow::array::{AsArray, LargeStringArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use combdb_fs::{FileSystem, Location};

use super::Cluster;
use super::client::{gathered, unmerged};
use crate::base::Activity;
use crate::operators::{Plan, Shuffle, Step, partition_count};
use crate::run::Prepared;
use crate::table::Statistics;
use crate::write::{Sink, Staged, Staging};
use crate::{Error, Result};

const MUST_BE_SHARED: &str = "the session and the executors must see the same storage, under the same paths";

pub(super) fn receipt_schema() -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new("staged", DataType::LargeUtf8, false)]))
}

/// A file that exists for as long as the session waits for the tasks. The session clears the staging folder only after
/// that, so an attempt that ends while the file is there leaves nothing behind for good.
fn permit(sink: &Sink) -> Location {
    sink.staging.folder.join("permit/granted")
}

/// Clearing away must go on after a cancel.
fn remove(folder: &Location, activity: &Activity) -> Result<()> {
    Ok(activity.files().cancelled_by(Arc::new(|| false)).remove_tree(folder)?)
}

impl Cluster {
    pub fn stage(&self, prepared: &Prepared, sink: &Sink) -> Result<Vec<Staged>> {
        let plan = in_parts(prepared, self.resolved(prepared)?, sink);
        let (permit, files) = (permit(sink), prepared.activity.files());
        files.write(&permit, b"")?;
        let receipts = self.run(prepared, plan, Some(sink));
        let withdrawn = remove(&permit.folder(), &prepared.activity);
        let receipts = receipts.and_then(|receipts| withdrawn.map(|()| receipts))?;

        let mut staged = Vec::new();
        for batch in prepared.batches(gathered(receipts.into_plan())) {
            for receipt in batch?.column(0).as_string::<i64>().iter().flatten() {
                staged.extend(serde_json::from_str::<Vec<Staged>>(receipt).map_err(Error::execution)?);
            }
        }
        staged.retain(|staged| staged.statistics.files > 0);
        if staged.is_empty() {
            return sink.stage(iter::empty(), &prepared.activity);
        }
        sink.check_partition_count(staged.iter().map(|it| &it.dynamic_values).collect::<BTreeSet<_>>().len())?;
        let files = files.with_listed(staged.iter().map(|staged| &staged.folder))?;
        staged.iter().try_for_each(|staged| check_visible(staged, &files))?;
        Ok(staged)
    }
}

/// The plan with a partition for each task that is to write. Sorted rows stay in one.
fn in_parts(prepared: &Prepared, whole: Plan, sink: &Sink) -> Plan {
    let parts = unmerged(prepared, whole.clone());
    let (count, schema) = (partition_count(&parts), parts.schema());
    if count == 1 || !sink.takes_parts(prepared.bytes_per_partition()) {
        return whole;
    }
    if !sink.is_distributed {
        return parts;
    }
    // With one file in each folder, equal keys are together whatever they are.
    let keys = Vec::from_iter(schema.fields().len() - sink.dynamic_columns.len()..schema.fields().len());
    if keys.is_empty() { whole } else { Step::over(Shuffle::new(keys, count), parts) }
}

fn check_visible(staged: &Staged, files: &FileSystem) -> Result<()> {
    let listed = files.data_files(&staged.folder, true)?;
    files.note_staged(&listed);
    let (seen, told) = (Statistics::of_files(&listed, &Default::default()), staged.statistics);
    if (seen.files, seen.bytes) == (told.files, told.bytes) {
        return Ok(());
    }
    let counts = |it: Statistics| format!("{} file(s) of {} bytes", it.files, it.bytes);
    let message =
        format!("an executor wrote {}, but the session sees {}: {MUST_BE_SHARED}", counts(told), counts(seen));
    Err(Error::io(&staged.folder, message))
}

/// An executor's part. Returns the receipt.
pub(super) fn write(
    shared: &Sink,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    activity: &Arc<Activity>,
) -> Result<RecordBatch> {
    let check_permit = || match activity.files().exists(&permit(shared))? {
        true => Ok(()),
        false => {
            Err(Error::io(&shared.staging.folder, format!("an executor cannot see this folder: {MUST_BE_SHARED}")))
        }
    };
    check_permit()?;
    let (mut sink, name) = (shared.clone(), uuid::Uuid::new_v4().simple().to_string());
    let stagings = iter::once(&mut sink.staging).chain(sink.exceptions.iter_mut().map(|(_, staging)| staging));
    let own_folder = |staging: &mut Staging| {
        staging.folder = staging.folder.join(&name);
        staging.folder.clone()
    };
    let folders: Vec<_> = stagings.map(own_folder).collect();
    let attempt = || {
        let staged = sink.stage(batches, activity)?;
        check_permit()?;
        let receipt = serde_json::to_string(&staged).map_err(Error::execution)?;
        Ok(RecordBatch::try_new(receipt_schema(), vec![Arc::new(LargeStringArray::from_iter_values([receipt]))])?)
    };
    attempt().inspect_err(|_| folders.iter().for_each(|folder| drop(remove(folder, activity))))
}
