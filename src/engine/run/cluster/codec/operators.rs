//! Each operator as plain data. Most are that already, and the rest have expressions or functions in them.

use std::sync::Arc;

use datafusion::common::internal_err;
use datafusion_proto::physical_plan::PhysicalPlanDecodeContext;
use serde::{Deserialize, Serialize};

use super::functions::Call;
use super::scan::Scan;
use super::{Blob, Codec};
use crate::operators::aggregate::{Aggregate, Expand};
use crate::operators::join::{Join, Shape};
use crate::operators::sort::{Leaders, Merge, Sort, SortKey};
use crate::operators::window::{Function, Window};
use crate::operators::{Explode, Filter, Gather, Kept, Limit, Operator, Plan, Project, Step, Union};
use crate::run::cluster::PlanResult;

/// Expressions are named by their numbers.
#[derive(Serialize, Deserialize)]
pub(super) enum Coded {
    Scan(Scan),
    Kept(Vec<Blob>),
    Project(Vec<usize>),
    Filter { condition: usize, outputs: Vec<usize> },
    Join { shape: Shape, condition: Option<(usize, Blob)> },
    Aggregate(Aggregate<Call>),
    Window(Window<Call>),
    Sort { keys: Vec<SortKey>, fetch: Option<usize> },
    Union,
    Expand(Expand),
    Explode(Explode),
    Gather(Gather),
    Leaders(Leaders),
    Limit(Limit),
    Merge(Merge),
}

impl Coded {
    pub fn of(step: &Step, codec: &Codec) -> PlanResult<Self> {
        let plain = None
            .or_else(|| step.operator().cloned().map(Self::Expand))
            .or_else(|| step.operator().cloned().map(Self::Explode))
            .or_else(|| step.operator().cloned().map(Self::Gather))
            .or_else(|| step.operator().cloned().map(Self::Leaders))
            .or_else(|| step.operator().cloned().map(Self::Limit))
            .or_else(|| step.operator().cloned().map(Self::Merge))
            .or_else(|| step.operator().map(|Union| Self::Union))
            .or_else(|| {
                step.operator().map(|Sort { keys, fetch, .. }| Self::Sort { keys: keys.clone(), fetch: *fetch })
            });
        Ok(if let Some(plain) = plain {
            plain
        } else if let Some(scan) = step.operator() {
            Self::Scan(Scan::of(scan, codec)?)
        } else if let Some(kept) = step.operator::<Kept>() {
            Self::Kept(kept.batches()?.iter().map(Blob::of_rows).collect::<PlanResult<_>>()?)
        } else if let Some(Project(values)) = step.operator() {
            Self::Project(codec.add_expressions(values)?)
        } else if let Some(Filter { condition, outputs }) = step.operator() {
            Self::Filter { condition: codec.add_expression(condition)?, outputs: outputs.clone() }
        } else if let Some(Join { shape, condition, .. }) = step.operator() {
            let condition = condition
                .as_ref()
                .map(|(it, schema)| PlanResult::Ok((codec.add_expression(it)?, Blob::of_schema(schema)?)));
            Self::Join { shape: shape.clone(), condition: condition.transpose()? }
        } else if let Some(aggregate) = step.operator::<Aggregate>() {
            Self::Aggregate(with_calls(aggregate, Call::of)?)
        } else if let Some(window) = step.operator::<Window>() {
            Self::Window(with_window_calls(window, Call::of)?)
        } else {
            return internal_err!("{step:?} cannot run on a cluster");
        })
    }

    pub fn operator(
        &self,
        inputs: &[Plan],
        codec: &Codec,
        context: &PhysicalPlanDecodeContext,
    ) -> PlanResult<Arc<dyn Operator>> {
        let of_input = |number: &usize| codec.expression(*number, &super::numbered(inputs, 0)?.schema(), context);
        Ok(match self {
            Self::Scan(scan) => Arc::new(scan.operator(codec, context)?),
            Self::Kept(batches) => Arc::new(Kept::constant(batches.iter().map(Blob::rows).collect::<PlanResult<_>>()?)),
            Self::Project(values) => Arc::new(Project(values.iter().map(of_input).collect::<PlanResult<_>>()?)),
            Self::Filter { condition, outputs } => {
                Arc::new(Filter { condition: of_input(condition)?, outputs: outputs.clone() })
            }
            Self::Join { shape, condition } => {
                let condition = condition.as_ref().map(|(number, schema)| {
                    let schema = schema.schema()?;
                    PlanResult::Ok((codec.expression(*number, &schema, context)?, schema))
                });
                Arc::new(Join::new(shape.clone(), condition.transpose()?))
            }
            Self::Aggregate(aggregate) => Arc::new(with_calls(aggregate, Call::aggregator)?),
            Self::Window(window) => Arc::new(with_window_calls(window, Call::aggregator)?),
            Self::Sort { keys, fetch } => Arc::new(Sort::new(keys.clone(), *fetch)),
            Self::Union => Arc::new(Union),
            Self::Expand(operator) => Arc::new(operator.clone()),
            Self::Explode(operator) => Arc::new(operator.clone()),
            Self::Gather(operator) => Arc::new(operator.clone()),
            Self::Leaders(operator) => Arc::new(operator.clone()),
            Self::Limit(operator) => Arc::new(operator.clone()),
            Self::Merge(operator) => Arc::new(operator.clone()),
        })
    }
}

fn with_calls<A, B>(aggregate: &Aggregate<A>, convert: fn(&A) -> PlanResult<B>) -> PlanResult<Aggregate<B>> {
    let Aggregate { keys, functions, stage, enough } = aggregate;
    let functions =
        functions.iter().map(|(call, reads)| Ok((convert(call)?, reads.clone()))).collect::<PlanResult<_>>()?;
    Ok(Aggregate { keys: keys.clone(), functions, stage: *stage, enough: *enough })
}

fn with_window_calls<A, B>(window: &Window<A>, convert: fn(&A) -> PlanResult<B>) -> PlanResult<Window<B>> {
    let function = |function: &Function<A>| {
        Ok(match *function {
            Function::Rank(ranking) => Function::Rank(ranking),
            Function::Offset { column, reach, skips_nulls, default } => {
                Function::Offset { column, reach, skips_nulls, default }
            }
            Function::Aggregate { ref aggregator, ref arguments, frame } => {
                Function::Aggregate { aggregator: convert(aggregator)?, arguments: arguments.clone(), frame }
            }
        })
    };
    let functions = window.functions.iter().map(function).collect::<PlanResult<_>>()?;
    Ok(Window { partition_by: window.partition_by.clone(), order_by: window.order_by.clone(), functions })
}
