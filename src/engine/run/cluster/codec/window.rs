//! Windows. DataFusion's protobuf forgets IGNORE NULLS.

use std::sync::Arc;

use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{InputOrderMode, WindowExpr};
use datafusion_proto::physical_plan::PhysicalPlanDecodeContext;
use datafusion_proto::physical_plan::from_proto::parse_physical_window_expr;
use datafusion_proto::physical_plan::to_proto::serialize_physical_window_expr;
use serde::{Deserialize, Serialize};

use super::{Blob, Codec, Functions};
use crate::operators::Plan;
use crate::run::cluster::PlanResult;
use crate::run::cluster::unofficial::ignores_nulls;

#[derive(Serialize, Deserialize)]
pub(super) struct Window {
    input: usize,
    functions: Vec<Blob>,
    /// Otherwise a whole partition is held at once.
    is_bounded: bool,
}

impl Window {
    pub fn of(plan: &Plan, codec: &Codec) -> PlanResult<Option<Self>> {
        let (functions, is_bounded) =
            match (plan.downcast_ref::<WindowAggExec>(), plan.downcast_ref::<BoundedWindowAggExec>()) {
                (Some(whole), _) => (whole.window_expr(), false),
                (_, Some(bounded)) => (bounded.window_expr(), true),
                _ => return Ok(None),
            };
        let encode = |function: &Arc<dyn WindowExpr>| {
            let mut message = serialize_physical_window_expr(function, &Functions, codec)?;
            message.ignore_nulls |= ignores_nulls(function)?;
            Ok(Blob::of(&message))
        };
        let functions = functions.iter().map(encode).collect::<PlanResult<_>>()?;
        Ok(Some(Self { input: codec.add(plan.children()[0])?, functions, is_bounded }))
    }

    pub fn plan(&self, codec: &Codec, context: &PhysicalPlanDecodeContext) -> PlanResult<Plan> {
        let input = codec.node(self.input, context)?;
        let decode =
            |function: &Blob| parse_physical_window_expr(&function.message()?, context, &input.schema(), codec);
        let functions = self.functions.iter().map(decode).collect::<PlanResult<_>>()?;
        Ok(match self.is_bounded {
            true => Arc::new(BoundedWindowAggExec::try_new(functions, input, InputOrderMode::Sorted, false)?),
            false => Arc::new(WindowAggExec::try_new(functions, input, false)?),
        })
    }
}
