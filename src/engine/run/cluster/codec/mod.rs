//! One task's plan as plain data.
//!
//! DataFusion's protobuf holds the expressions. Nodes and expressions refer to their children by number, because the
//! protobuf decoder refuses messages that nest a hundred deep.

mod blob;
mod functions;
mod input;
mod operators;
mod scan;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use combdb_planner::Script;
use datafusion::common::{ScalarValue, internal_datafusion_err, internal_err};
use datafusion::execution::TaskContext;
use datafusion::physical_expr::expressions::lit;
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr_with_converter;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::physical_expr_node::ExprType;
use datafusion_proto::protobuf::{PhysicalExprNode, PhysicalExtensionExprNode, PhysicalPlanNode};
use serde::{Deserialize, Serialize};

pub(super) use blob::Blob;

use super::PlanResult;
use crate::base::Activity;
use crate::operators::{Expression, Host, Plan, Step, TransformExec};
use functions::Functions;
use operators::Coded;

/// Children come before their parents.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Encoded {
    nodes: Vec<Node>,
    expressions: Vec<Blob>,
}

#[derive(Serialize, Deserialize)]
enum Node {
    Step { operator: Coded, inputs: Vec<usize>, schema: Blob },
    Input(input::Input),
    Transform { input: usize, script: Box<Script>, host: Arc<Host> },
}

pub(super) struct Codec<'a> {
    activity: &'a Arc<Activity>,
    direction: Direction<'a>,
}

enum Direction<'a> {
    Out { encoded: RefCell<Encoded>, partition: usize, is_particular: Cell<bool> },
    In { encoded: &'a Encoded, inputs: Vec<Plan>, theirs: Arc<TaskContext> },
}

impl<'a> Codec<'a> {
    /// Narrows the plan to one partition. Also tells whether another partition would have come out differently.
    pub fn encode(plan: &Plan, partition: usize, activity: &'a Arc<Activity>) -> PlanResult<(Encoded, bool)> {
        let direction = Direction::Out { encoded: RefCell::default(), partition, is_particular: Cell::new(false) };
        let codec = Self { activity, direction };
        codec.add(plan)?;
        match codec.direction {
            Direction::Out { encoded, is_particular, .. } => Ok((encoded.into_inner(), is_particular.get())),
            Direction::In { .. } => wrong_direction(),
        }
    }

    /// `inputs` are the nodes of Ballista's plan that feed the task, and run in the context `theirs`.
    pub fn decode(
        encoded: &'a Encoded,
        inputs: Vec<Plan>,
        theirs: Arc<TaskContext>,
        activity: &'a Arc<Activity>,
        context: &TaskContext,
    ) -> PlanResult<Plan> {
        let codec = Self { activity, direction: Direction::In { encoded, inputs, theirs } };
        codec.node(encoded.nodes.len().saturating_sub(1), &PhysicalPlanDecodeContext::new(context, &Functions))
    }

    /// Which of a leaf's partitions the task reads.
    fn own<'p, T>(&self, partitions: &'p [T]) -> PlanResult<&'p T> {
        let Direction::Out { partition, is_particular, .. } = &self.direction else { return wrong_direction() };
        is_particular.set(is_particular.get() || partitions.len() > 1);
        numbered(partitions, if partitions.len() > 1 { *partition } else { 0 })
    }

    #[recursive::recursive]
    fn add(&self, plan: &Plan) -> PlanResult<usize> {
        let Direction::Out { encoded, .. } = &self.direction else { return wrong_direction() };
        let node = if let Some(step) = plan.downcast_ref::<Step>() {
            let inputs = step.inputs.iter().map(|input| self.add(input)).collect::<PlanResult<_>>()?;
            Node::Step { operator: Coded::of(step, self)?, inputs, schema: Blob::of_schema(&plan.schema())? }
        } else if let Some(input) = plan.downcast_ref() {
            Node::Input(input::Input::of(input, self)?)
        } else if let Some(TransformExec { script, host, input, .. }) = plan.downcast_ref() {
            Node::Transform { input: self.add(input)?, script: Box::new(script.clone()), host: host.clone() }
        } else {
            return internal_err!("{} cannot run on a cluster", plan.name());
        };
        let nodes = &mut encoded.borrow_mut().nodes;
        nodes.push(node);
        Ok(nodes.len() - 1)
    }

    #[recursive::recursive]
    fn node(&self, number: usize, context: &PhysicalPlanDecodeContext) -> PlanResult<Plan> {
        let Direction::In { encoded, .. } = &self.direction else { return wrong_direction() };
        Ok(match numbered(&encoded.nodes, number)? {
            Node::Step { operator, inputs, schema } => {
                let inputs = inputs.iter().map(|input| self.node(*input, context)).collect::<PlanResult<Vec<_>>>()?;
                Step::with_schema(operator.operator(&inputs, self, context)?, inputs, schema.schema()?)
            }
            Node::Input(input) => input.plan(self)?,
            Node::Transform { input, script, host } => {
                let host = Arc::new(Host { notices: self.activity.notices.clone(), ..Host::clone(host) });
                Arc::new(TransformExec::new(script, host, self.node(*input, context)?)?)
            }
        })
    }

    #[recursive::recursive]
    fn add_expression(&self, expression: &Expression) -> PlanResult<usize> {
        let Direction::Out { encoded, .. } = &self.direction else { return wrong_direction() };
        let expression = match expression.is::<ScalarSubqueryExpr>() {
            // It has run by now.
            true => {
                let value = expression.evaluate(&RecordBatch::new_empty(Arc::new(Schema::empty())))?.into_array(1)?;
                &lit(ScalarValue::try_from_array(&value, 0)?)
            }
            false => expression,
        };
        let message = serialize_physical_expr_with_converter(expression, &Functions, self)?;
        let expressions = &mut encoded.borrow_mut().expressions;
        expressions.push(Blob::of(&message));
        Ok(expressions.len() - 1)
    }

    fn add_expressions<'e>(&self, expressions: impl IntoIterator<Item = &'e Expression>) -> PlanResult<Vec<usize>> {
        expressions.into_iter().map(|expression| self.add_expression(expression)).collect()
    }

    #[recursive::recursive]
    fn expression(
        &self,
        number: usize,
        schema: &Schema,
        context: &PhysicalPlanDecodeContext,
    ) -> PlanResult<Expression> {
        let Direction::In { encoded, .. } = &self.direction else { return wrong_direction() };
        self.default_proto_to_physical_expr(&numbered(&encoded.expressions, number)?.message()?, schema, context)
    }
}

fn numbered<T>(items: &[T], number: usize) -> PlanResult<&T> {
    items.get(number).ok_or_else(|| internal_datafusion_err!("a task has no part {number}"))
}

fn wrong_direction<T>() -> PlanResult<T> {
    internal_err!("a task is either written or read")
}

fn number_in(bytes: &[u8]) -> PlanResult<usize> {
    bytes.try_into().map(|bytes| u64::from_le_bytes(bytes) as usize).or_else(|_| internal_err!("a task is damaged"))
}

impl PhysicalProtoConverterExtension for Codec<'_> {
    fn execution_plan_to_proto(&self, _: &Plan, _: &dyn PhysicalExtensionCodec) -> PlanResult<PhysicalPlanNode> {
        internal_err!("an expression holds no plan")
    }

    fn proto_to_execution_plan(&self, _: &PhysicalPlanNode, _: &PhysicalPlanDecodeContext) -> PlanResult<Plan> {
        internal_err!("an expression holds no plan")
    }

    fn physical_expr_to_proto(
        &self,
        expression: &Expression,
        _: &dyn PhysicalExtensionCodec,
    ) -> PlanResult<PhysicalExprNode> {
        let expr = (self.add_expression(expression)? as u64).to_le_bytes().into();
        let reference = PhysicalExtensionExprNode { expr, inputs: Vec::new() };
        Ok(PhysicalExprNode { expr_id: None, expr_type: Some(ExprType::Extension(reference)) })
    }

    fn proto_to_physical_expr(
        &self,
        node: &PhysicalExprNode,
        schema: &Schema,
        context: &PhysicalPlanDecodeContext,
    ) -> PlanResult<Expression> {
        match &node.expr_type {
            Some(ExprType::Extension(reference)) => self.expression(number_in(&reference.expr)?, schema, context),
            _ => self.default_proto_to_physical_expr(node, schema, context),
        }
    }
}
