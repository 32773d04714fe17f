//! A run of inner joins as inputs and conditions, put together again in the cheapest order.

use std::collections::HashMap;
use std::sync::Arc;

use combdb_planner::all_of;
use datafusion::common::{Column, JoinConstraint, JoinType, NullEquality, Result, internal_datafusion_err};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, Join, LogicalPlan};

use super::search::{Inputs, Tree, cheapest};
use crate::optimizer::estimate::{self, Estimate, key_values, share_kept};
use crate::optimizer::is_pinned;
use crate::optimizer::join_keys::with_keys;
use crate::scan::Spread;

#[derive(Default)]
pub(super) struct JoinGraph {
    inputs: Vec<LogicalPlan>,
    input_of: HashMap<Column, usize>,
    /// Two inputs have a column of one name, which only their place in the tree tells apart.
    is_ambiguous: bool,
    equalities: Vec<(Expr, Expr)>,
    conditions: Vec<Expr>,
    /// Semi and anti joins. Each acts as a filter, so it may go wherever its columns are.
    semi_joins: Vec<Join>,
    /// The rows of each one's subquery.
    subquery_rows: Vec<f64>,
}

/// Expressions that are all equal, each on one input.
type Class = Vec<(usize, Expr)>;

/// Some of the inputs, joined.
struct Part {
    plan: LogicalPlan,
    inputs: Inputs,
    rows: f64,
    /// For each class, its members here that are not yet known to equal each other.
    keys: Vec<Vec<Expr>>,
}

impl JoinGraph {
    /// `None` unless the plan's top is a join of three or more inputs that can be moved.
    pub fn of(plan: &LogicalPlan) -> Option<Self> {
        if !matches!(plan, LogicalPlan::Join(_)) {
            return None;
        }
        let mut graph = Self::default();
        graph.add(plan);
        let has_choices = graph.inputs.len() > 1 && graph.inputs.len() + graph.semi_joins.len() > 2;
        let is_taken = |join: &Join| join.right.schema().columns().iter().any(|name| graph.input_of.contains_key(name));
        let is_clear = !graph.is_ambiguous && !graph.semi_joins.iter().any(is_taken);
        (has_choices && is_clear && graph.inputs.len() <= Inputs::BITS as usize).then_some(graph)
    }

    fn add(&mut self, plan: &LogicalPlan) {
        let is_movable = |join: &Join| {
            let keys = join.on.iter().flat_map(|(left, right)| [left, right]);
            !keys.chain(&join.filter).any(is_pinned)
        };
        match plan {
            LogicalPlan::Join(join) if join.join_type == JoinType::Inner && is_movable(join) => {
                self.add(&join.left);
                self.add(&join.right);
                self.equalities.extend(join.on.iter().cloned());
                self.conditions.extend(join.filter.iter().flat_map(split_conjunction).cloned());
            }
            LogicalPlan::Join(join)
                if matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti) && is_movable(join) =>
            {
                self.add(&join.left);
                self.semi_joins.push(join.clone());
            }
            LogicalPlan::Projection(projection)
                if matches!(*projection.input, LogicalPlan::Join(_))
                    && projection.expr.iter().all(|expr| matches!(expr, Expr::Column(_))) =>
            {
                self.add(&projection.input);
            }
            input => {
                for column in input.schema().columns() {
                    self.is_ambiguous |= self.input_of.insert(column, self.inputs.len()).is_some();
                }
                self.inputs.push(input.clone());
            }
        }
    }

    pub fn map_inputs(mut self, map: impl Fn(LogicalPlan) -> Result<LogicalPlan>) -> Result<Self> {
        self.inputs = self.inputs.into_iter().map(&map).collect::<Result<_>>()?;
        for join in &mut self.semi_joins {
            join.right = Arc::new(map(join.right.as_ref().clone())?);
        }
        Ok(self)
    }

    pub fn into_plan(mut self) -> Result<LogicalPlan> {
        self.subquery_rows = self.semi_joins.iter().map(|join| estimate::of_plan(&join.right).rows).collect();
        let classes = self.classes();
        let (mut parts, mut estimates) = (Vec::new(), Vec::<Estimate>::new());
        for (number, plan) in std::mem::take(&mut self.inputs).into_iter().enumerate() {
            let own = |class: &Class| {
                class.iter().filter(|member| member.0 == number).map(|member| member.1.clone()).collect()
            };
            let (estimate, waiting) = (estimate::of_plan(&plan), self.semi_joins.len());
            let part = Part { plan, inputs: 1 << number, rows: estimate.rows, keys: classes.iter().map(own).collect() };
            let part = self.apply_semi_joins(part, false)?;
            estimates.push(if self.semi_joins.len() == waiting { estimate } else { estimate::of_plan(&part.plan) });
            parts.push(Part { rows: estimates[number].rows, ..part });
        }
        let spread =
            |(input, key): &(usize, Expr)| (1 << input, estimates[*input].of_value(key, parts[*input].plan.schema()));
        let spreads: Vec<Vec<(Inputs, Spread)>> =
            classes.iter().map(|class| class.iter().map(spread).collect()).collect();
        let conditions: Vec<_> = self.conditions.iter().map(|it| (self.inputs_of([it]), share_kept(it))).collect();
        let rows: Vec<_> = parts.iter().map(|part| part.rows).collect();
        let tree = cheapest(&rows, |left, right| share_matching(left, right, &spreads, &conditions));
        let joined = self.joined(tree.ok_or_else(lost_input)?, &mut parts.into_iter().map(Some).collect::<Vec<_>>())?;
        Ok(self.apply_semi_joins(joined, true)?.plan)
    }

    fn joined(&mut self, tree: Tree, parts: &mut [Option<Part>]) -> Result<Part> {
        let ([left, right], rows) = match tree {
            Tree::Input(number) => return parts[number].take().ok_or_else(lost_input),
            Tree::Join(sides, rows) => (*sides, rows),
        };
        let (left, right) = (self.joined(left, parts)?, self.joined(right, parts)?);
        let joined = self.join(left, right, rows)?;
        self.apply_semi_joins(joined, false)
    }

    fn inputs_of<'a>(&self, expressions: impl IntoIterator<Item = &'a Expr>) -> Inputs {
        let columns = expressions.into_iter().flat_map(Expr::column_refs);
        columns.filter_map(|column| self.input_of.get(column)).fold(0, |inputs, number| inputs | 1 << number)
    }

    /// With `a = b` and `b = c`, `a` may meet `c` first.
    fn classes(&mut self) -> Vec<Class> {
        let mut classes: Vec<Class> = Vec::new();
        for (left, right) in std::mem::take(&mut self.equalities) {
            let sides = [self.inputs_of([&left]), self.inputs_of([&right])];
            if sides.iter().any(|inputs| inputs.count_ones() != 1) {
                self.conditions.push(left.eq(right));
                continue;
            }
            let pair = [(sides[0].ilog2() as usize, left), (sides[1].ilog2() as usize, right)];
            let linked = classes.extract_if(.., |class| pair.iter().any(|member| class.contains(member)));
            let mut merged: Vec<_> = linked.flatten().collect();
            for member in pair {
                if !merged.contains(&member) {
                    merged.push(member);
                }
            }
            classes.push(merged);
        }
        classes
    }

    fn join(&mut self, left: Part, right: Part, rows: f64) -> Result<Part> {
        let (mut on, mut keys) = (Vec::new(), Vec::new());
        for (left_keys, right_keys) in left.keys.into_iter().zip(right.keys) {
            keys.push(match (left_keys.first(), right_keys.first()) {
                (Some(left_key), Some(right_key)) => {
                    on.extend(left_keys.iter().map(|key| (key.clone(), right_key.clone())));
                    on.extend(right_keys[1..].iter().map(|key| (left_key.clone(), key.clone())));
                    vec![left_key.clone()]
                }
                _ => [left_keys, right_keys].concat(),
            });
        }
        let inputs = left.inputs | right.inputs;
        let conditions = std::mem::take(&mut self.conditions).into_iter();
        let (ready, waiting): (Vec<_>, _) =
            conditions.partition(|condition| self.inputs_of([condition]) & !inputs == 0);
        self.conditions = waiting;
        let (kind, nulls) = (JoinType::Inner, NullEquality::NullEqualsNothing);
        let sides = (Arc::new(left.plan), Arc::new(right.plan));
        let join = Join::try_new(sides.0, sides.1, on, all_of(ready), kind, JoinConstraint::On, nulls, false)?;
        Ok(Part { plan: LogicalPlan::Join(with_keys(join)?), inputs, rows, keys })
    }

    /// A semi join to a subquery that is much smaller than the part thins it out early. Any other waits for `last`, when it has the
    /// fewest rows to match.
    fn apply_semi_joins(&mut self, mut part: Part, last: bool) -> Result<Part> {
        for (join, rows) in
            std::mem::take(&mut self.semi_joins).into_iter().zip(std::mem::take(&mut self.subquery_rows))
        {
            let needs = self.inputs_of(join.on.iter().map(|(left, _)| left).chain(&join.filter));
            if !last
                && (needs & !part.inputs != 0
                    || needs == 0
                    || 2.0 * rows > part.rows
                    || join.join_type == JoinType::LeftAnti)
            {
                self.semi_joins.push(join);
                self.subquery_rows.push(rows);
                continue;
            }
            let Join { right, on, filter, join_type, join_constraint, null_equality, null_aware, left: _, schema: _ } =
                join;
            let left = Arc::new(part.plan);
            let join = Join::try_new(left, right, on, filter, join_type, join_constraint, null_equality, null_aware)?;
            part = Part { plan: LogicalPlan::Join(join), rows: part.rows * estimate::UNKNOWN_SHARE, ..part };
        }
        Ok(part)
    }
}

fn lost_input() -> datafusion::common::DataFusionError {
    internal_datafusion_err!("a join has lost an input")
}

/// Whether an equality joins the two sets of inputs, and the share of their pairs that match.
fn share_matching(
    left: Inputs,
    right: Inputs,
    classes: &[Vec<(Inputs, Spread)>],
    conditions: &[(Inputs, f64)],
) -> (bool, f64) {
    // Members that have been joined have only the values that all of them had.
    let within = |class: &[(Inputs, Spread)], inputs: Inputs| {
        let members = class.iter().filter(|(input, _)| input & inputs != 0).map(|(_, spread)| *spread);
        members.min_by(|a, b| a.distinct.unwrap_or(a.table_rows).total_cmp(&b.distinct.unwrap_or(b.table_rows)))
    };
    let keys: Vec<_> = classes.iter().filter_map(|class| within(class, left).zip(within(class, right))).collect();
    let is_new = |needs: Inputs| needs & !(left | right) == 0 && needs & left != 0 && needs & right != 0;
    let share: f64 = conditions.iter().filter(|(needs, _)| is_new(*needs)).map(|(_, share)| share).product();
    (!keys.is_empty(), share / key_values(&keys))
}
