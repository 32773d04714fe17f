//! A join without an equality.

use std::sync::Arc;

use datafusion::common::JoinSide;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use datafusion_proto::physical_plan::PhysicalPlanDecodeContext;
use serde::{Deserialize, Serialize};

use super::{Blob, Codec};
use crate::operators::{NestedLoopExec, Plan};
use crate::run::cluster::PlanResult;

#[derive(Serialize, Deserialize)]
pub(super) struct NestedLoop {
    build: usize,
    probe: usize,
    /// Its name.
    kind: String,
    condition: Option<Condition>,
    projection: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
struct Condition {
    expression: usize,
    /// The place of each, and whether that is in the build side.
    columns: Vec<(usize, bool)>,
    schema: Blob,
}

impl NestedLoop {
    pub fn of(join: &NestedLoopExec, codec: &Codec) -> PlanResult<Self> {
        let condition = |condition: &JoinFilter| -> PlanResult<_> {
            let columns = condition.column_indices().iter();
            Ok(Condition {
                expression: codec.add_expression(condition.expression())?,
                columns: columns.map(|column| (column.index, column.side == JoinSide::Left)).collect(),
                schema: Blob::of_schema(condition.schema())?,
            })
        };
        Ok(Self {
            build: codec.add(&join.build)?,
            probe: codec.add(&join.probe)?,
            kind: join.kind.to_string(),
            condition: join.condition.as_ref().map(condition).transpose()?,
            projection: join.projection.clone(),
        })
    }

    pub fn plan(&self, codec: &Codec, context: &PhysicalPlanDecodeContext) -> PlanResult<Plan> {
        let column =
            |(index, is_built)| ColumnIndex { index, side: if is_built { JoinSide::Left } else { JoinSide::Right } };
        let condition = |Condition { expression, columns, schema }: &Condition| -> PlanResult<_> {
            let schema = schema.schema()?;
            let expression = codec.expression(*expression, &schema, context)?;
            Ok(JoinFilter::new(expression, columns.iter().copied().map(column).collect(), schema))
        };
        let condition = self.condition.as_ref().map(condition).transpose()?;
        let (build, probe) = (codec.node(self.build, context)?, codec.node(self.probe, context)?);
        Ok(Arc::new(NestedLoopExec::new(build, probe, self.kind.parse()?, condition, self.projection.clone())?))
    }
}
