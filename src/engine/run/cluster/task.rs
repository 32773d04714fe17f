//! One partition of one stage, as an executor runs it.

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use combdb_formats::Notice;
use combdb_fs::{FileSystem, StoreSettings};
use datafusion::common::DataFusionError;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::TaskContext;
use futures::executor::block_on_stream;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::codec::{Codec, Encoded};
use super::input::fitted;
use super::staging;
use crate::base::{Activity, runtime};
use crate::operators::{Batches, Plan, Resources, Running};
use crate::write::Sink;
use crate::{Error, Result, operators, optimizer};

#[derive(Serialize, Deserialize)]
pub(super) struct Task {
    pub plan: Encoded,
    pub sink: Option<Sink>,
    /// Those of its stage.
    pub partitions: usize,
    pub resources: Resources,
    pub stores: StoreSettings,
}

pub(super) struct Attempt {
    task: Task,
    pub activity: Arc<Activity>,
}

impl Attempt {
    /// For an executor that has so many slots, and this folder to spill to.
    pub fn new(text: &str, slots: usize, folder: &Path) -> Result<Self> {
        // The parser's message could quote a secret.
        let mut task: Task = serde_json::from_str(text)
            .map_err(|_| Error::execution("an executor cannot read its task: it runs another build of combdb"))?;
        task.resources.scratch.get_or_insert_with(|| folder.to_owned());
        // The statement's tasks on this executor share its limit. Their operators do so through the process's pool.
        let for_writers = task.resources.memory / 4 / task.partitions.clamp(1, slots);
        task.sink.iter_mut().for_each(|sink| sink.memory = sink.memory.min(for_writers));
        let activity = Arc::<Activity>::default();
        activity.give_files(|| FileSystem::new(task.stores.clone()));
        Ok(Self { task, activity })
    }

    /// `inputs` and `context` are Ballista's. The work is done on the engine's threads, which have deep stacks.
    pub fn run(self: Arc<Self>, inputs: Vec<Plan>, context: Arc<TaskContext>, schema: SchemaRef) -> Result<Batches> {
        let _in_runtime = runtime()?.enter();
        let activity = self.activity.clone();
        let started = SpawnedTask::spawn(async move {
            let batches = self.start(inputs, context)?;
            if self.task.sink.is_none() {
                return Ok(batches);
            }
            let batches = block_on_stream(until_cancelled(batches, self.activity.clone())).map(|batch| Ok(batch?));
            let write = move || self.task.sink.as_ref().map(|sink| staging::write(sink, batches, &self.activity));
            let receipt = SpawnedTask::spawn_blocking(write).await.map_err(|_| Error::internal())?;
            Ok::<_, DataFusionError>(stream::iter(receipt).err_into().boxed())
        });
        let batches = stream::once(started).map(|started| started.map_err(|_| Error::internal())?).try_flatten();
        // Ballista would write all of the buffers that a batch's strings lie in.
        let compacted = batches.map(move |batch| Ok(combdb_kernels::compact_batch(&fitted(&batch?, &schema)?)?.0));
        Ok(until_cancelled(compacted.boxed(), activity))
    }

    fn start(&self, inputs: Vec<Plan>, theirs: Arc<TaskContext>) -> Result<Batches> {
        let resources = &self.task.resources;
        let context = Running { resources: resources.clone(), activity: self.activity.clone() }.into_context();
        let plan = Codec::decode(&self.task.plan, inputs, theirs, &self.activity, &context)?;
        if resources.optimizes {
            optimizer::runtime_filters::connect(&plan);
        }
        Ok(operators::spawn_partition(plan, 0, context, resources.look_ahead(1) / 4))
    }

    pub fn tally(&self) -> Tally {
        let activity = &self.activity;
        Tally {
            bytes_read: activity.bytes_read.get(),
            bytes_written: activity.bytes_written.get(),
            bytes_spilled: activity.bytes_spilled.get(),
            input_bytes_done: activity.input_bytes_done.get(),
            notices: activity.notices.list(),
        }
    }
}

/// Ends in an error, so that a part of the rows is never taken for all.
fn until_cancelled(batches: Batches, activity: Arc<Activity>) -> Batches {
    let watched = activity.clone();
    let verdict = async move { activity.check_cancelled().err().map(|error| Err(error.into())) };
    batches
        .take_until(async move { watched.cancelled().await })
        .chain(verdict.into_stream().filter_map(async |it| it))
        .boxed()
}

/// What a task adds to its statement's report.
#[derive(Serialize, Deserialize)]
pub(super) struct Tally {
    bytes_read: u64,
    bytes_written: u64,
    bytes_spilled: u64,
    input_bytes_done: u64,
    notices: Vec<Notice>,
}

impl Tally {
    pub fn add_to(self, activity: &Activity) {
        activity.bytes_read.add(self.bytes_read);
        activity.bytes_written.add(self.bytes_written);
        activity.bytes_spilled.add(self.bytes_spilled);
        activity.input_bytes_done.add(self.input_bytes_done);
        activity.notices.extend(self.notices);
    }
}
