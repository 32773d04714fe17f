//! Cuts a plan into stages, wherever rows pass from one partition to another.
//!
//! What is left of the plan in one stage works on each partition alone, so one task runs one partition of it.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use combdb_formats::Container;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::replace_children_if_necessary;

use super::codec::{Blob, Codec};
use super::input::{InputExec, Source};
use super::stage::{Input, Job, Stage};
use super::staging;
use super::task::Task;
use crate::operators::join::Join;
use crate::operators::{Gather, Plan, Project, Shuffle, Step, Union, operator_of, partition_count};
use crate::run::Prepared;
use crate::scan::TableScan;
use crate::write::Sink;
use crate::{Error, Result};

/// Each task reads a join's build side for itself, if its files take no more than this.
const MOST_REPEATED_BYTES: u64 = 8 << 20;

/// The job, and the schema of its rows.
pub(super) fn job(prepared: &Prepared, plan: Plan, sink: Option<&Sink>) -> Result<(Job, SchemaRef)> {
    let schema = if sink.is_some() { staging::receipt_schema() } else { plan.schema() };
    let mut cutter = Cutter { prepared, stages: Vec::new() };
    cutter.stage(plan, &schema, sink)?;
    Ok((Job { stages: cutter.stages, resources: prepared.resources.clone() }, schema))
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
        let (partitions, activity) = (partition_count(&plan), &self.prepared.activity);
        let mut tasks = Vec::new();
        for partition in 0..partitions {
            let (plan, is_particular) = Codec::encode(&plan, partition, activity)?;
            let sink = sink.map(|sink| Sink { part: (partitions > 1).then_some(partition), ..sink.clone() });
            let is_last = !is_particular && sink.is_none();
            let (resources, stores) = (self.prepared.resources.clone(), activity.files().settings());
            let task = Task { plan, sink, partitions, resources, stores };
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
        if let Some(Shuffle { keys, partitions, .. }) = operator_of(&node) {
            let stage = self.stage(node.children()[0].clone(), &node.schema(), None)?;
            let input = Input::Shuffled { stage, keys: keys.clone(), partitions: *partitions };
            return Ok(Arc::new(placeholder(&node, input, inputs)));
        }
        if operator_of::<Union>(&node).is_some() {
            let branches = node.children().into_iter().map(|branch| self.stage(branch.clone(), &node.schema(), None));
            let input = Input::Union(branches.collect::<Result<_>>()?);
            return Ok(Arc::new(placeholder(&node, input, inputs)));
        }
        let mut children = Vec::new();
        let shares_build_side = operator_of::<Join>(&node).is_some_and(|join| join.shape.is_shared);
        for child in node.children() {
            if shares_build_side
                && children.is_empty()
                && let Some(own) = for_each_task(child)
            {
                children.push(own);
                continue;
            }
            // Where the counts differ, the node is a merge or the child is a join's build side. Tasks must agree on the
            // rows of that, so each may gather it but not compute it.
            children.push(
                if partition_count(child) == partition_count(&node) || operator_of::<Gather>(child).is_some() {
                    self.cut(child.clone(), inputs)?
                } else {
                    let input = Input::Whole(self.stage(child.clone(), &child.schema(), None)?);
                    Arc::new(placeholder(child, input, inputs))
                },
            );
        }
        Ok(replace_children_if_necessary(node, children)?)
    }
}

/// The plan in one partition, if it is quick and always yields the same rows. That saves a stage.
#[recursive::recursive]
fn for_each_task(node: &Plan) -> Option<Plan> {
    if let Some(scan) = operator_of::<TableScan>(node) {
        let is_small = scan.splits.iter().map(|split| split.size()).sum::<u64>() <= MOST_REPEATED_BYTES;
        let has_columns = |container| matches!(container, Container::Orc | Container::Parquet);
        let is_quick = is_small && scan.splits.iter().all(|split| has_columns(split.format.container));
        let is_fixed = scan.reading.limit.is_none() && !scan.reading.filters.iter().any(is_volatile);
        let whole = TableScan::new(scan.reading.clone(), scan.splits.clone(), 1, false, String::new());
        return (is_quick && is_fixed).then(|| Step::with_schema(Arc::new(whole), Vec::new(), node.schema()));
    }
    if operator_of::<Gather>(node).is_some() {
        return for_each_task(node.children()[0]);
    }
    let is_fixed = operator_of(node).is_some_and(|Project(values)| !values.iter().any(is_volatile));
    replace_children_if_necessary(node.clone(), vec![for_each_task(node.children().first().filter(|_| is_fixed)?)?])
        .ok()
}

fn placeholder(node: &Plan, input: Input, inputs: &mut Vec<Input>) -> InputExec {
    let source = Source::Planned { number: inputs.len(), is_whole: matches!(input, Input::Whole(_)) };
    inputs.push(input);
    InputExec::new(source, node.schema(), partition_count(node))
}
