//! Joins: ON, USING and UNIQUEJOIN.

use combdb_functions::Typed;
use combdb_hiveql::ast::{Ident, Join, JoinCondition, JoinKind, UniqueJoinInput};
use datafusion_common::JoinType;
use datafusion_expr::{BinaryExpr, Expr, LogicalPlan, Operator, lit};

use crate::binder::Binder;
use crate::block::{Block, Deferred, Place};
use crate::expr::unknown_column;
use crate::relation::{ColumnName, Field, PlanColumn, Relation, Visibility};
use crate::{Error, Result, nodes};

impl Binder<'_> {
    pub(crate) fn join(&mut self, join: &Join) -> Result<Relation> {
        let Join { left, right, kind, condition } = join;
        let (left, right) = (self.relation(left)?, self.relation(right)?);
        let kind = match kind {
            JoinKind::Inner => JoinType::Inner,
            JoinKind::Left => JoinType::Left,
            JoinKind::Right => JoinType::Right,
            JoinKind::Full => JoinType::Full,
            JoinKind::LeftSemi => JoinType::LeftSemi,
            JoinKind::LeftAnti => JoinType::LeftAnti,
        };
        let mut fields = side_by_side(&left.fields, &right.fields)?;
        let left_width = left.fields.len();
        let plan = match condition {
            JoinCondition::Using(columns) => return self.join_using(left, right, kind, columns),
            JoinCondition::None => nodes::join(left.plan, right.plan, kind, vec![])?,
            JoinCondition::On(condition) => {
                let mut block = Block::new(fields.as_slice().into());
                let conditions = self.conditions(condition, &mut block, Place::row("ON"))?;
                self.join_on(left.plan, right.plan, kind, conditions, &block).map_err(|e| e.at(condition.position()))?
            }
        };
        if keeps_left_only(kind) {
            fields.truncate(left_width);
        }
        Ok(Relation::new(plan, fields))
    }

    pub(crate) fn join_on(
        &mut self,
        mut left: LogicalPlan,
        mut right: LogicalPlan,
        kind: JoinType,
        conditions: Vec<Expr>,
        block: &Block,
    ) -> Result<LogicalPlan> {
        // As in Hive, `rand()` is drawn for each row of one side, so that it can be part of a key.
        for (column, source) in &block.deferred {
            let Deferred::Computed(draw) = source else { continue };
            let beside = operand_with(column, &conditions).into_iter().flat_map(Expr::column_refs);
            let mut beside = beside.filter(|column| block.deferred(column).is_none()).peekable();
            let is_right = beside.peek().is_some() && beside.all(|column| right.schema().has_column(column));
            let side = if is_right { &mut right } else { &mut left };
            if draw.column_refs().iter().all(|column| side.schema().has_column(column)) {
                *side = nodes::extend(side.clone(), vec![draw.clone().alias(&column.name)])?;
            }
        }
        if kind == JoinType::Inner {
            let is_at_hand =
                |column: &&PlanColumn| left.schema().has_column(column) || right.schema().has_column(column);
            let is_plain = |condition: &Expr| condition.column_refs().iter().all(is_at_hand);
            let (plain, with_subquery) = conditions.into_iter().partition(is_plain);
            return self.restrict(nodes::join(left, right, kind, plain)?, with_subquery, block);
        }
        for (column, source) in &block.deferred {
            let Deferred::Subquery(subquery) = source else { continue };
            let read = subquery.columns_read();
            let is_left = read.iter().all(|column| left.schema().has_column(column));
            if is_left && !is_needed_on(&right, column, block) {
                left = self.join_value(left, subquery, column)?;
            } else if read.iter().all(|column| right.schema().has_column(column)) {
                right = self.join_value(right, subquery, column)?;
            } else {
                return Err(Error::new("A subquery in the ON of an outer or semi join can refer to only one side"));
            }
        }
        nodes::join(left, right, kind, conditions)
    }

    /// Each USING column is in `*` once, ahead of the others.
    fn join_using(
        &mut self,
        mut left: Relation,
        mut right: Relation,
        kind: JoinType,
        names: &[Ident],
    ) -> Result<Relation> {
        let left_fields = left.fields.clone();
        let (mut conditions, mut merged, mut computed) = (vec![], vec![], vec![]);
        for name in names {
            let (left_key, right_key) =
                (self.take_key(&mut left.fields, name)?, self.take_key(&mut right.fields, name)?);
            let both = vec![left_key.clone(), right_key.clone()];
            conditions.push(self.apply("=", both.clone()).map_err(|error| error.at(name.position))?.expr);
            let value = match kind {
                JoinType::Right => right_key,
                JoinType::Full => self.apply("coalesce", both)?,
                _ => left_key,
            };
            merged.push(Field::new(&name.name, self.column_for(&name.name, value.expr, &mut computed), value.ty));
        }
        let plan = nodes::extend(nodes::join(left.plan, right.plan, kind, conditions)?, computed)?;
        let fields = if keeps_left_only(kind) { left_fields } else { [merged, left.fields, right.fields].concat() };
        Ok(Relation::new(plan, fields))
    }

    /// Finds a USING column on one side, and hides it there.
    fn take_key(&mut self, fields: &mut [Field], name: &Ident) -> Result<Typed> {
        let Some(key) = ColumnName::bare(name).find(fields)?.cloned() else {
            let visible = fields.iter().filter(|field| field.visibility == Visibility::Plain);
            return Err(unknown_column(name, visible.map(|field| field.name.as_str()).collect()));
        };
        for field in fields.iter_mut().filter(|field| field.name == name.name) {
            field.visibility = Visibility::Qualified;
        }
        self.note_use(&key);
        Ok(key.typed())
    }

    /// A full join of all inputs on their keys. A key's rows are kept if every input has it, or a preserved one.
    pub(crate) fn unique_join(&mut self, inputs: &[UniqueJoinInput]) -> Result<Relation> {
        let mut joined: Option<(Relation, Vec<Typed>)> = None;
        let (mut present, mut preserved) = (vec![], vec![]);
        for UniqueJoinInput { preserve, table, keys } in inputs {
            let Relation { plan, fields, arrangement: _ } = self.table(table)?;
            let mut block = Block::new(fields.as_slice().into());
            let keys = keys.iter().map(|key| self.expr(key, &mut block, Place::scalar("UNIQUEJOIN")));
            let mut computed = vec![];
            let mut keys = keys.collect::<Result<Vec<_>>>()?;
            for key in &mut keys {
                key.expr = self.column_for("key", key.expr.clone(), &mut computed).into();
            }
            let is_present = Expr::Column(self.column_for("present", lit(true), &mut computed)).is_not_null();
            preserved.extend(preserve.then(|| is_present.clone()));
            present.push(is_present);
            let plan = nodes::extend(plan, computed)?;

            joined = Some(match joined {
                None => (Relation::new(plan, fields), keys),
                Some((_, earlier)) if earlier.len() != keys.len() => {
                    return Err(Error::coded(10019, "Number of keys in UNIQUEJOIN must be the same for all tables"));
                }
                Some((left, earlier)) => {
                    let pairs = || earlier.iter().zip(&keys).map(|(left, right)| vec![left.clone(), right.clone()]);
                    let conditions = pairs().map(|pair| Ok(self.apply("=", pair)?.expr)).collect::<Result<_>>()?;
                    let merged = pairs().map(|pair| self.apply("coalesce", pair)).collect::<Result<_>>()?;
                    let plan = nodes::join(left.plan, plan, JoinType::Full, conditions)?;
                    (Relation::new(plan, side_by_side(&left.fields, &fields)?), merged)
                }
            });
        }
        let (Relation { plan, fields, .. }, _) = joined.ok_or_else(|| Error::new("UNIQUEJOIN needs a table"))?;
        preserved.extend(nodes::all_of(present));
        Ok(Relation::new(nodes::filter(plan, nodes::any_of(preserved).into_iter().collect())?, fields))
    }
}

/// The condition that reads `column`, or of an equality the side that does.
fn operand_with<'a>(column: &PlanColumn, conditions: &'a [Expr]) -> Option<&'a Expr> {
    let operands = conditions.iter().flat_map(|condition| match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => vec![&**left, &**right],
        other => vec![other],
    });
    operands.into_iter().find(|operand| operand.column_refs().contains(column))
}

/// Whether the subquery of `column`, or one whose operand holds it, reads `side`.
fn is_needed_on(side: &LogicalPlan, column: &PlanColumn, block: &Block) -> bool {
    let holds_it = |source: &Deferred| matches!(source, Deferred::Subquery(it) if it.columns_read().contains(column));
    let mut holders = block.deferred.iter().filter(|(_, source)| holds_it(source));
    reads(side, column, block) || holders.any(|(holder, _)| is_needed_on(side, holder, block))
}

/// Whether `column` is of `side`, or is a subquery that reads it.
fn reads(side: &LogicalPlan, column: &PlanColumn, block: &Block) -> bool {
    match block.deferred(column) {
        Some(Deferred::Subquery(subquery)) => subquery.columns_read().iter().any(|read| reads(side, read, block)),
        _ => side.schema().has_column(column),
    }
}

fn keeps_left_only(kind: JoinType) -> bool {
    matches!(kind, JoinType::LeftSemi | JoinType::LeftAnti)
}

/// The fields of both sides, which must not share an alias.
pub(crate) fn side_by_side(left: &[Field], right: &[Field]) -> Result<Vec<Field>> {
    let mut aliases: Vec<_> = right.iter().filter_map(|field| field.table.as_ref()).collect();
    aliases.dedup();
    match aliases.into_iter().find(|alias| left.iter().any(|field| field.table.as_ref() == Some(alias))) {
        Some(alias) => Err(Error::coded(10008, format!("Ambiguous table alias '{}'", alias.name))),
        None => Ok([left, right].concat()),
    }
}
