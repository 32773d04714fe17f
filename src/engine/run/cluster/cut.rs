//! Cuts a plan into stages, wherever rows pass from one partition to another.
//!
//! What is left of the plan in one stage works on each partition alone, so one task runs one partition of it.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::internal_err;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{Partitioning, replace_children_if_necessary};

use super::codec::{Blob, Codec};
use super::input::{InputExec, Source};
use super::stage::{Input, Job, Stage};
use super::task::Task;
use super::{column, staging};
use crate::operators::{GatherExec, Plan, ShuffleExec, partition_count};
use crate::run::Prepared;
use crate::write::Sink;
use crate::{Error, Result};

/// The job, and the schema of its rows.
pub(super) fn job(prepared: &Prepared, plan: Plan, sink: Option<&Sink>) -> Result<(Job, SchemaRef)> {
    let schema = if sink.is_some() { staging::receipt_schema() } else { plan.schema() };
    let mut cutter = Cutter { prepared, stages: Vec::new() };
    cutter.stage(plan, &schema, sink)?;
    Ok((Job { stages: cutter.stages, resources: prepared.resources().clone() }, schema))
}

pub(super) fn is_merge(node: &Plan) -> bool {
    partition_count(node) == 1 && matches!(node.children()[..], [input] if partition_count(input) > 1)
}

struct Cutter<'a> {
    prepared: &'a Prepared,
    stages: Vec<Stage>,
}

impl Cutter<'_> {
    /// Adds the stage that ends in `plan`, after those that feed it, and returns its number.
    fn stage(&mut self, plan: Plan, schema: &SchemaRef, sink: Option<&Sink>) -> Result<usize> {
        let mut inputs = Vec::new();
        let plan = if self.prepared.is_divided() { self.cut(plan, &mut inputs)? } else { plan };
        let (partitions, activity) = (partition_count(&plan), self.prepared.activity());
        let mut tasks = Vec::new();
        for partition in 0..partitions {
            let (plan, is_particular) = Codec::encode(&plan, partition, activity)?;
            let sink = sink.map(|sink| Sink { part: (partitions > 1).then_some(partition), ..sink.clone() });
            let is_last = !is_particular && sink.is_none();
            let (resources, s3) = (self.prepared.resources().clone(), activity.files().s3().settings().clone());
            let task = Task { plan, sink, partitions, resources, s3 };
            tasks.push(serde_json::to_string(&task).map_err(Error::execution)?);
            if is_last {
                break;
            }
        }
        self.stages.push(Stage { schema: Blob::of_schema(schema)?, partitions, tasks, inputs });
        Ok(self.stages.len() - 1)
    }

    /// The part of the plan that is in the same stage as its root.
    #[recursive::recursive]
    fn cut(&mut self, node: Plan, inputs: &mut Vec<Input>) -> Result<Plan> {
        if let Some(shuffle) = node.downcast_ref::<ShuffleExec>() {
            let input = self.shuffled(shuffle)?;
            return Ok(Arc::new(placeholder(&node, input, inputs)));
        }
        if node.is::<UnionExec>() {
            let branches = node.children().into_iter().map(|branch| self.stage(branch.clone(), &node.schema(), None));
            let input = Input::Union(branches.collect::<Result<_>>()?);
            return Ok(Arc::new(placeholder(&node, input, inputs)));
        }
        let mut children = Vec::new();
        for child in node.children() {
            // Where the counts differ, the node is a merge or the child is a join's build side. Tasks must agree on the
            // rows of that, so each may gather it but none may compute it.
            children.push(if partition_count(child) == partition_count(&node) || child.is::<GatherExec>() {
                self.cut(child.clone(), inputs)?
            } else {
                let input = Input::Whole(self.stage(child.clone(), &child.schema(), None)?);
                Arc::new(placeholder(child, input, inputs))
            });
        }
        Ok(replace_children_if_necessary(node, children)?)
    }

    /// The scheduler knows no functions, so keys that are not columns are added as such.
    fn shuffled(&mut self, shuffle: &ShuffleExec) -> Result<Input> {
        let Partitioning::Hash(keys, partitions) = shuffle.partitioning() else {
            return Ok(internal_err!("a cluster cannot shuffle by {}", shuffle.partitioning())?);
        };
        let (mut rows, schema) = (shuffle.input.clone(), shuffle.input.schema());
        let mut columns: Vec<_> = (0..schema.fields().len()).map(|index| column(&schema, index)).collect();
        let mut position = |key: &Arc<dyn PhysicalExpr>| {
            key.downcast_ref::<Column>().map(Column::index).unwrap_or_else(|| {
                columns.push((key.clone(), format!("shuffle key {}", columns.len())));
                columns.len() - 1
            })
        };
        let keys = keys.iter().map(&mut position).collect();
        if columns.len() > schema.fields().len() {
            rows = Arc::new(ProjectionExec::try_new(columns, rows)?);
        }
        Ok(Input::Shuffled { stage: self.stage(rows.clone(), &rows.schema(), None)?, keys, partitions: *partitions })
    }
}

fn placeholder(node: &Plan, input: Input, inputs: &mut Vec<Input>) -> InputExec {
    let source = Source::Planned { number: inputs.len(), is_whole: matches!(input, Input::Whole(_)) };
    inputs.push(input);
    InputExec::new(source, node.schema(), partition_count(node))
}
