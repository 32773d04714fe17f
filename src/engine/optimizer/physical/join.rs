//! Joins: by hash table, by sorting both sides where that table would not fit, or by trying every pair.

use std::sync::Arc;

use arrow::compute::SortOptions;
use combdb_planner::all_of;
use datafusion::common::{JoinSide, JoinType, NullEquality, Result, internal_datafusion_err};
use datafusion::logical_expr::{Expr, ExprSchemable, Join};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter, build_join_schema};
use datafusion::physical_plan::joins::{
    HashExpr, HashJoinExecBuilder, PartitionMode, SeededRandomState, SortMergeJoinExec,
};

use super::rows::column;
use super::{Expression, Planner, Rows};
use crate::operators::{DeclaredExec, NestedLoopExec, Plan};
use crate::optimizer::columns::{Columns, narrowed, read_by};
use crate::optimizer::join_order::size_of;

/// A join whose sides are planned. It builds from its left side, and probes with its right.
struct Sides {
    left: Rows,
    right: Rows,
    kind: JoinType,
    keys: Vec<(Expression, Expression)>,
    condition: Option<JoinFilter>,
    /// The columns to yield.
    outputs: Vec<ColumnIndex>,
}

impl Sides {
    fn swapped(self) -> Self {
        let swap = |ColumnIndex { index, side }| ColumnIndex { index, side: side.negate() };
        Self {
            left: self.right,
            right: self.left,
            kind: self.kind.swap(),
            keys: self.keys.into_iter().map(|(left, right)| (right, left)).collect(),
            condition: self.condition.as_ref().map(JoinFilter::swap),
            outputs: self.outputs.into_iter().map(swap).collect(),
        }
    }

    /// The places of the outputs among all the columns of such a join.
    fn projection(&self) -> Result<Vec<usize>> {
        let (_, all) = build_join_schema(&self.left.plan.schema(), &self.right.plan.schema(), &self.kind);
        let places = self.outputs.iter().map(|output| all.iter().position(|column| column == output));
        places.collect::<Option<_>>().ok_or_else(|| internal_datafusion_err!("a join lacks a column"))
    }

    /// Whether each row of the result comes from one row that probes, whatever the other partitions find.
    fn follows_probe(&self) -> bool {
        use JoinType::{Inner, Right, RightAnti, RightMark, RightSemi};
        matches!(self.kind, Inner | Right | RightSemi | RightAnti | RightMark)
    }
}

impl Planner<'_> {
    pub(super) fn join(&self, join: &Join, wanted: &Columns) -> Result<Rows> {
        if self.target.joins_spill && !join.on.is_empty() {
            return self.merge_join(join, wanted);
        }
        let sides = self.sides(join, wanted)?;
        // On a tie the first table probes, so that the result follows its order.
        let (sides, build_rows) = match self.target.optimizes.then(|| (size_of(&join.left), size_of(&join.right))) {
            Some((left, right)) if left.rows < right.rows => (sides, left.rows),
            Some((_, right)) => (sides.swapped(), right.rows),
            None => (sides.swapped(), 0.0),
        };
        if sides.keys.is_empty() { self.nested_loop(sides) } else { self.hash_join(sides, build_rows) }
    }

    fn sides(&self, join: &Join, wanted: &Columns) -> Result<Sides> {
        let (left, right) = (self.rows(&join.left)?, self.rows(&join.right)?);
        let key = |(left, right): &(Expr, Expr)| {
            Ok((self.expression(left, join.left.schema())?, self.expression(right, join.right.schema())?))
        };
        let keys = join.on.iter().map(key).collect::<Result<_>>()?;
        let condition =
            join.filter.as_ref().map(|filter| self.join_condition(filter, join, &left, &right)).transpose()?;
        let (_, columns) = build_join_schema(&left.plan.schema(), &right.plan.schema(), &join.join_type);
        let outputs = wanted.iter().map(|index| columns[*index].clone()).collect();
        Ok(Sides { left, right, kind: join.join_type, keys, condition, outputs })
    }

    /// The condition, over just the columns that it reads.
    fn join_condition(&self, condition: &Expr, join: &Join, left: &Rows, right: &Rows) -> Result<JoinFilter> {
        let (mut of_left, of_right) =
            (read_by([condition], join.left.schema()), read_by([condition], join.right.schema()));
        // A sort-merge join ignores a condition that it hands no column.
        if of_left.is_empty() && of_right.is_empty() && !join.on.is_empty() {
            of_left.insert(0);
        }
        let names = narrowed(join.left.schema(), &of_left)?.join(&narrowed(join.right.schema(), &of_right)?)?;
        let (of_left, of_right) = (Vec::from_iter(of_left), Vec::from_iter(of_right));
        let (left, right) = (left.plan.schema().project(&of_left)?, right.plan.schema().project(&of_right)?);
        let (schema, _) = build_join_schema(&left, &right, &JoinType::Full);
        let columns = JoinFilter::build_column_indices(of_left, of_right);
        Ok(JoinFilter::new(self.expression(condition, &names)?, columns, Arc::new(schema)))
    }

    /// On a cluster each task has its own copy of a shared side, so none could tell which of its rows ever matched.
    fn can_share_build_side(&self, sides: &Sides) -> bool {
        !self.target.is_cluster || sides.follows_probe() || sides.right.partition_count() == 1
    }

    fn hash_join(&self, sides: Sides, build_rows: f64) -> Result<Rows> {
        let is_small = self.partitions() == 1 || build_rows <= self.target.most_shared_rows;
        let is_shared = is_small && self.can_share_build_side(&sides);
        let (projection, follows_probe) = (sides.projection()?, sides.follows_probe());
        let Sides { left, right, kind, keys, condition, outputs } = sides;
        let (build, probe) = if is_shared {
            (self.merged(left)?, self.spread(right)?)
        } else {
            let (left_keys, right_keys) = keys.iter().cloned().unzip();
            (self.shuffled(left, left_keys)?, self.shuffled(right, right_keys)?)
        };
        let join = HashJoinExecBuilder::new(build.plan, probe.plan.clone(), keys, kind)
            .with_partition_mode(if is_shared { PartitionMode::CollectLeft } else { PartitionMode::Partitioned })
            .with_filter(condition)
            .with_projection(Some(projection))
            .build_exec()?;
        let place_of = |index| outputs.iter().position(|it| *it == ColumnIndex { index, side: JoinSide::Right });
        let probe = Rows { order: Vec::new(), ..probe };
        Ok(probe.passed_through(interruptible(join), |column| if follows_probe { place_of(column) } else { None }))
    }

    fn merge_join(&self, join: &Join, wanted: &Columns) -> Result<Rows> {
        // DataFusion cannot merge by nested keys, so it merges by their hashes and then compares them.
        let is_nested = |(key, _): &(Expr, Expr)| key.get_type(join.left.schema()).is_ok_and(|ty| ty.is_nested());
        let compared =
            join.on.iter().filter(|keys| is_nested(keys)).map(|(left, right)| left.clone().eq(right.clone()));
        let filter = all_of(compared.chain(join.filter.clone()).collect());
        let mut sides = self.sides(&Join { filter, ..join.clone() }, wanted)?;
        for (keys, _) in sides.keys.iter_mut().zip(&join.on).filter(|(_, keys)| is_nested(keys)) {
            *keys = (hash_of(&keys.0), hash_of(&keys.1));
        }

        let projection = sides.projection()?;
        let Sides { left, right, kind, keys, condition, outputs: _ } = sides;
        let sorted = |rows, keys: Vec<Expression>| {
            let order = keys.iter().cloned().map(PhysicalSortExpr::new_default).collect();
            self.sorted_in_each(self.shuffled(rows, keys)?, order, None).map(|rows| DeclaredExec::unordered(rows.plan))
        };
        let (left_keys, right_keys) = keys.iter().cloned().unzip();
        let (left, right) = (sorted(left, left_keys)?, sorted(right, right_keys)?);
        let (options, nulls) = (vec![SortOptions::default(); keys.len()], NullEquality::NullEqualsNothing);
        let join =
            interruptible(Arc::new(SortMergeJoinExec::try_new(left, right, keys, condition, kind, options, nulls)?));
        let output = |index: usize| (column(&join, index), join.schema().field(index).name().clone());
        let outputs = projection.into_iter().map(output).collect();
        Rows::new(join).project(outputs)
    }

    fn nested_loop(&self, sides: Sides) -> Result<Rows> {
        let (projection, is_shared) = (sides.projection()?, self.can_share_build_side(&sides));
        let Sides { left, right, kind, condition, .. } = sides;
        let build = DeclaredExec::unordered(self.merged(left)?.plan);
        let probe = if is_shared { self.spread(right)? } else { self.merged(right)? };
        Ok(Rows::new(Arc::new(NestedLoopExec::new(build, probe.plan, kind, condition, projection)?)))
    }
}

fn hash_of(key: &Expression) -> Expression {
    Arc::new(HashExpr::new(vec![key.clone()], SeededRandomState::with_seed(1), "hash".to_owned()))
}

/// A task can be stopped only where it yields, which DataFusion's joins leave to their inputs. A join can make rows for
/// hours from one batch.
fn interruptible(join: Plan) -> Plan {
    Arc::new(CooperativeExec::new(join))
}
