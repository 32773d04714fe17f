//! Joins: which side is built into a table, and whether all partitions share it.

use std::sync::Arc;

use datafusion::common::{JoinType, Result, internal_err};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{self, BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator};

use super::{Planner, Rows};
use crate::operators::Step;
use crate::operators::join::{Inequality, Join, Kind, Shape, Source, Test};
use crate::optimizer::columns::{Columns, narrowed, read_by};
use crate::optimizer::is_pinned;
use crate::optimizer::join_keys::is_of;

/// A value of the left side, one of the right, and whether the left is at most the right.
type Bound<'a> = (&'a Expr, &'a Expr, bool);

/// A row's place in a hash table costs as much as copying so many of its columns.
const KEY_COST_IN_COLUMNS: usize = 4;

impl Planner<'_> {
    /// Yields just the `wanted` columns.
    pub(super) fn join(&self, join: &logical_expr::Join, wanted: &Columns) -> Result<Rows> {
        let bounds = if join.on.is_empty() && self.target.optimizes { bounds_of(join) } else { Vec::new() };
        let pairs = || join.on.iter().map(|(left, right)| (left, right)).chain(bounds.iter().map(|it| (it.0, it.1)));
        let side = |input: &LogicalPlan, values: Vec<&Expr>| {
            let values = values.into_iter().map(|value| self.expression(value, input.schema()));
            self.rows(input)?.with_values(values.collect::<Result<_>>()?)
        };
        let (left, right) =
            (side(&join.left, pairs().map(|it| it.0).collect())?, side(&join.right, pairs().map(|it| it.1).collect())?);

        let [left_rows, right_rows] = [&join.left, &join.right].map(|input| self.estimated_rows(input).unwrap_or(0.0));
        let tests_left = matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark);
        // On a tie the first table probes, so that the result follows its order. A row that probes can stop at its
        // first match, which without keys saves the most.
        let size = |rows: f64, side: &Rows| rows * (side.width() + KEY_COST_IN_COLUMNS) as f64;
        let is_left_smaller = size(left_rows, &left.0) < size(right_rows, &right.0);
        let mut builds_left = self.target.optimizes && is_left_smaller && !(tests_left && join.on.is_empty());
        // Only rows that probe keep their order, so a side whose unmatched rows count must do that, as in Hive.
        if self.is_order_seen.get()
            && kind_of(join.join_type, builds_left)?.ends_with_build()
            && !kind_of(join.join_type, !builds_left)?.ends_with_build()
            && left_rows.max(right_rows) <= self.target.most_shared_rows
        {
            builds_left = !builds_left;
        }
        let source =
            |is_left: bool, column| if is_left == builds_left { Source::Build(column) } else { Source::Probe(column) };
        let left_width = join.left.schema().fields().len();
        let output = |&column: &usize| match column.checked_sub(left_width) {
            None => source(true, column),
            Some(_) if tests_left => Source::Mark,
            Some(column) => source(false, column),
        };
        let (mut tested, mut condition) = (Vec::new(), None);
        if let Some(filter) = &join.filter {
            let [of_left, of_right] = [&join.left, &join.right].map(|input| read_by([filter], input.schema()));
            let names = narrowed(join.left.schema(), &of_left)?.join(&narrowed(join.right.schema(), &of_right)?)?;
            tested
                .extend(of_left.iter().map(|it| source(true, *it)).chain(of_right.iter().map(|it| source(false, *it))));
            let fields = names.fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
            condition = Some((
                self.expression(filter, &names)?,
                Arc::new(arrow::datatypes::Schema::new(Vec::from_iter(fields))),
            ));
        }

        let ((build, build_values), (probe, probe_values)) = if builds_left { (left, right) } else { (right, left) };
        let mut keys: Vec<_> = build_values.into_iter().zip(probe_values).collect();
        let range =
            |((build, probe), bound): (_, &Bound)| Inequality { build, probe, build_is_less: bound.2 == builds_left };
        let ranges = keys.split_off(join.on.len()).into_iter().zip(&bounds).map(range).collect();
        let kind = kind_of(join.join_type, builds_left)?;
        // On a cluster each task has its own copy of a shared side, so none could tell which of its rows ever matched.
        let can_share = !self.target.is_cluster || !kind.ends_with_build() || probe.partition_count() == 1;
        let build_rows = if builds_left { left_rows } else { right_rows };
        let is_small = self.partitions() == 1 || build_rows <= self.target.most_shared_rows;
        let is_shared = keys.is_empty() || (is_small && can_share);
        let (build, probe) = match is_shared {
            true if can_share && !self.is_order_seen.get() => (self.merged(build)?, self.spread(probe)?),
            true => (self.merged(build)?, self.merged(probe)?),
            false => {
                let (build_keys, probe_keys) = keys.iter().copied().unzip();
                (self.shuffled(build, build_keys)?, self.shuffled(probe, probe_keys)?)
            }
        };
        let outputs: Vec<_> = wanted.iter().map(output).collect();
        let shape = Shape { kind, keys, ranges, tested, outputs: outputs.clone(), is_shared };
        let columns = wanted
            .iter()
            .map(|at| (join.schema.field(*at).name().as_str(), join.schema.field(*at).data_type().clone()));
        let plan = Step::plan(Join::new(shape, condition), vec![build.plan, probe.plan.clone()], columns);
        // If a shared table spills, any partition may get any row.
        let stays = !is_shared && !kind.ends_with_build();
        let place_of = |column| outputs.iter().position(|it| stays && *it == Source::Probe(column));
        Ok(Rows { order: Vec::new(), ..probe }.passed_through(plan, place_of))
    }
}

fn kind_of(kind: JoinType, builds_left: bool) -> Result<Kind> {
    let pairs = |left, right| match builds_left {
        true => Kind::Pairs { keeps_build: left, keeps_probe: right },
        false => Kind::Pairs { keeps_build: right, keeps_probe: left },
    };
    let test = if builds_left { Kind::Build } else { Kind::Probe };
    Ok(match kind {
        JoinType::Inner => pairs(false, false),
        JoinType::Left => pairs(true, false),
        JoinType::Right => pairs(false, true),
        JoinType::Full => pairs(true, true),
        JoinType::LeftSemi => test(Test::Semi),
        JoinType::LeftAnti => test(Test::Anti),
        JoinType::LeftMark => test(Test::Mark),
        other => return internal_err!("the binder makes no {other} join"),
    })
}

/// The first inequality between the sides, and the first that goes the other way.
fn bounds_of(join: &logical_expr::Join) -> Vec<Bound<'_>> {
    let (left_names, right_names) = (join.left.schema(), join.right.schema());
    let mut bounds: Vec<Bound> = Vec::new();
    for condition in join.filter.iter().flat_map(split_conjunction).filter(|condition| !is_pinned(condition)) {
        let Expr::BinaryExpr(BinaryExpr { left: first, op, right: second }) = condition else { continue };
        let is_less = matches!(op, Operator::Lt | Operator::LtEq);
        let bound: Bound = if is_of(first, left_names) { (first, second, is_less) } else { (second, first, !is_less) };
        if (is_less || matches!(op, Operator::Gt | Operator::GtEq))
            && is_of(bound.0, left_names)
            && is_of(bound.1, right_names)
            && bound.0.get_type(left_names).is_ok_and(|ty| !ty.is_nested())
            && bounds.iter().all(|known| known.2 != bound.2)
        {
            bounds.push(bound);
        }
    }
    bounds
}
