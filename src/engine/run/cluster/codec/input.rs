//! A task's input.

use std::sync::Arc;

use datafusion::common::internal_err;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use serde::{Deserialize, Serialize};

use super::{Blob, Codec, Direction, numbered, wrong_direction};
use crate::operators::Plan;
use crate::run::cluster::PlanResult;
use crate::run::cluster::input::{InputExec, Location, Source};

#[derive(Serialize, Deserialize)]
pub(super) struct Input {
    rows: Rows,
    schema: Blob,
}

#[derive(Serialize, Deserialize)]
enum Rows {
    OfStage { number: usize, is_whole: bool },
    Stored(Vec<Location>),
}

impl Input {
    pub fn of(input: &InputExec, codec: &Codec) -> PlanResult<Self> {
        let rows = match &input.source {
            Source::Planned { number, is_whole } => Rows::OfStage { number: *number, is_whole: *is_whole },
            Source::Stored { partitions, .. } => Rows::Stored(codec.own(partitions)?.clone()),
            Source::Running(..) => return wrong_direction(),
        };
        Ok(Self { rows, schema: Blob::of_schema(&input.schema())? })
    }

    pub fn plan(&self, codec: &Codec) -> PlanResult<Plan> {
        let Direction::In { inputs, theirs, .. } = &codec.direction else { return wrong_direction() };
        let source = match &self.rows {
            Rows::OfStage { number, is_whole: false } => {
                Source::Running(numbered(inputs, *number)?.clone(), theirs.clone())
            }
            Rows::OfStage { number, is_whole: true } => {
                Source::Stored { partitions: locations(numbered(inputs, *number)?)?, _link: None }
            }
            Rows::Stored(locations) => Source::Stored { partitions: vec![locations.clone()], _link: None },
        };
        let count = if let Source::Stored { partitions, .. } = &source { partitions.len() } else { 1 };
        Ok(Arc::new(InputExec::new(source, self.schema.schema()?, count)))
    }
}

/// Each partition of the stage that Ballista would read with this node.
fn locations(node: &Plan) -> PlanResult<Vec<Vec<Location>>> {
    let node = node.downcast_ref::<CoalescePartitionsExec>().map_or(node, CoalescePartitionsExec::input);
    match node.downcast_ref::<ballista_core::execution_plans::ShuffleReaderExec>() {
        Some(reader) if reader.partition.iter().all(|files| files.len() == 1) => {
            Ok(reader.partition.iter().map(|files| files.iter().map(Location::from).collect()).collect())
        }
        _ => internal_err!("a stage has not yielded one file for each task"),
    }
}
