//! GROUP BY, grouping sets and aggregates.

use arrow::datatypes::DataType;
use combdb_functions::Typed;
use combdb_hiveql::ast::{self, Call, GroupBy, Grouping, SelectItem};
use combdb_types::HiveType;
use datafusion_common::DFSchema;
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_expr::expr::AggregateFunction;
use datafusion_expr::{Aggregate, Expr, ExprSchemable, GroupingSet, LogicalPlan, cast, lit};

use crate::binder::Binder;
use crate::block::{Block, Place};
use crate::query::position_in;
use crate::relation::{Field, PlanColumn};
use crate::{Error, Result, nodes};

/// GROUPING__ID has one bit for each key.
const MAX_SET_KEYS: usize = 63;
const MAX_CUBE_KEYS: usize = 12;

/// The select list repeats a key as it was written, with `rand()` in its place.
const WRITTEN_KEY: Place = Place { draws: false, ..Place::row("GROUP BY") };

#[derive(Default)]
pub(crate) struct Groups {
    /// The block is grouped even if it has no aggregate.
    declared: bool,
    /// Each key's expression over FROM as it was written, and the column that holds it after grouping.
    keys: Vec<(Typed, PlanColumn)>,
    /// The definitions of those columns that FROM does not have.
    computed: Vec<Expr>,
    /// The keys that hold a subquery, with their places in `keys`. It is bound to new columns each time, so only its
    /// text shows that an expression repeats such a key.
    with_subqueries: Vec<(ast::Expr, usize)>,
    /// Of the highest key, as it was written.
    key_height: usize,
    sets: Option<Sets>,
    pub aggregates: Vec<(AggregateFunction, PlanColumn)>,
}

struct Sets {
    /// The GROUPING__ID of each set: a key that the set lacks has its bit set, the first key highest.
    ids: Vec<i64>,
    id_column: PlanColumn,
}

impl Groups {
    pub fn is_grouped(&self) -> bool {
        self.declared || !self.aggregates.is_empty()
    }

    /// Whether a column of FROM can still be read after grouping.
    pub fn keeps(&self, column: &PlanColumn) -> bool {
        !self.is_grouped() || self.keys.iter().any(|(_, key)| key == column)
    }

    pub fn has_number_key(&self) -> bool {
        self.keys.iter().any(|(key, _)| key.ty.is_integer() && key.constant().is_some())
    }

    fn bit(&self, key: usize) -> i64 {
        1 << (self.keys.len() - 1 - key)
    }

    fn key_by_text(&self, expr: &ast::Expr) -> Option<&(Typed, PlanColumn)> {
        self.with_subqueries.iter().find(|(key, _)| key == expr).and_then(|(_, index)| self.keys.get(*index))
    }

    fn key_index(&self, value: &Typed) -> Option<usize> {
        self.keys.iter().position(|(key, _)| key == value)
    }
}

impl Binder<'_> {
    pub(crate) fn group_by(&mut self, group_by: &GroupBy, items: &[SelectItem], block: &mut Block) -> Result<()> {
        block.groups.declared = true;
        let mut keys = vec![];
        for key in &group_by.keys {
            let key = self.written_key(key, items, block)?;
            let value = self.group_key(key, block, WRITTEN_KEY)?;
            let known = block.groups.key_index(&value);
            if has_subquery(key) {
                block.groups.with_subqueries.push((key.clone(), known.unwrap_or(block.groups.keys.len())));
            }
            if let Some(index) = known {
                keys.push(index);
                continue;
            }
            let drawn = match value.expr.is_volatile() {
                true => self.group_key(key, block, Place::row("GROUP BY"))?.expr,
                false => value.expr.clone(),
            };
            let column = self.column_for("key", drawn, &mut block.groups.computed);
            keys.push(block.groups.keys.len());
            block.groups.keys.push((value, column));
        }
        let sets: Vec<Vec<usize>> = match &group_by.grouping {
            Grouping::Plain | Grouping::All => return Ok(()),
            _ if keys.len() > MAX_SET_KEYS => {
                return Err(Error::coded(10411, format!("Grouping sets take at most {MAX_SET_KEYS} keys")));
            }
            Grouping::Cube if keys.len() > MAX_CUBE_KEYS => {
                return Err(Error::new(format!("CUBE takes at most {MAX_CUBE_KEYS} keys")));
            }
            Grouping::Rollup => (0..=keys.len()).rev().map(|length| keys[..length].to_vec()).collect(),
            Grouping::Cube => {
                let subset =
                    |mask: usize| (0..keys.len()).filter(|at| mask >> at & 1 == 1).map(|at| keys[at]).collect();
                (0..1 << keys.len()).map(subset).collect()
            }
            Grouping::Sets(sets) => {
                let mut index = |key: &ast::Expr| {
                    let value = self.group_key(self.written_key(key, items, block)?, block, WRITTEN_KEY)?;
                    let error = || Error::coded(10213, "Grouping sets expression is not in GROUP BY key");
                    block.groups.key_index(&value).ok_or_else(|| error().at(key.position()))
                };
                sets.iter().map(|set| set.iter().map(&mut index).collect()).collect::<Result<_>>()?
            }
        };
        let groups = &mut block.groups;
        let none = (0..groups.keys.len()).fold(0, |id, key| id | groups.bit(key));
        let mut ids: Vec<_> = sets.iter().map(|set| set.iter().fold(none, |id, key| id & !groups.bit(*key))).collect();
        ids.sort_unstable();
        ids.dedup();
        groups.sets = Some(Sets { ids, id_column: self.fresh("grouping__id") });
        Ok(())
    }

    fn group_key(&mut self, key: &ast::Expr, block: &mut Block, place: Place) -> Result<Typed> {
        block.groups.key_height = block.groups.key_height.max(height(key, usize::MAX));
        self.expr(key, block, place)
    }

    /// The select item that a key stands for, or else the key itself.
    fn written_key<'s>(&self, key: &'s ast::Expr, items: &'s [SelectItem], block: &Block) -> Result<&'s ast::Expr> {
        let item = if self.options.group_by_position { position_in(key, items, "GROUP BY")? } else { None };
        Ok(item.or_else(|| self.item_named(key, items, block)).map_or(key, |item| &item.expr))
    }

    /// As in Spark, a key that names no column may name a select item.
    fn item_named<'s>(&self, key: &ast::Expr, items: &'s [SelectItem], block: &Block) -> Option<&'s SelectItem> {
        let ast::Expr::Column(name) = key else { return None };
        let mut in_sight = block.fields.iter().chain(self.names.outer.iter().flat_map(|fields| fields.iter()));
        let mut named = items.iter().filter(|item| item.aliases == std::slice::from_ref(name));
        match (named.next(), named.next()) {
            (Some(item), None) if in_sight.all(|field| field.name != name.name) => Some(item),
            _ => None,
        }
    }

    /// The column of the GROUP BY key that `expr` repeats, where that key is more than a column of FROM.
    pub(crate) fn computed_key(&mut self, expr: &ast::Expr, block: &mut Block, place: Place) -> Option<Typed> {
        // In a lambda, the same text may name a parameter.
        if place.aggregates
            && block.parameters.is_empty()
            && let Some((value, column)) = block.groups.key_by_text(expr).cloned()
        {
            // A view's text has its stars and names fixed as they are bound, and both copies must stay alike.
            if self.fixed.is_some() {
                self.expr(expr, block, WRITTEN_KEY).ok()?;
            }
            return Some(Typed::new(Expr::Column(column), value.ty));
        }
        let groups = &block.groups;
        if !place.aggregates || groups.keys.iter().all(|(key, _)| key.expr.try_as_col().is_some()) {
            return None;
        }
        // Naming a column as `database.table.column` adds two levels. Anything higher is not worth binding twice.
        if height(expr, groups.key_height + 3) > groups.key_height + 2 {
            return None;
        }
        let value = self.expr(expr, block, Place { aliases: place.aliases, ..Place::scalar(place.clause) }).ok()?;
        let (_, column) = &block.groups.keys[block.groups.key_index(&value)?];
        // A function may need its argument to stay constant.
        value.constant().is_none().then(|| Typed::new(Expr::Column(column.clone()), value.ty))
    }

    pub(crate) fn grouping_id(&self, block: &Block) -> Result<Typed> {
        match &block.groups.sets {
            Some(sets) => Ok(Typed::new(Expr::Column(sets.id_column.clone()), HiveType::BigInt)),
            None if block.groups.declared => Ok(Typed::bigint(0)),
            None => Err(Error::new("GROUPING__ID needs GROUP BY")),
        }
    }

    /// `grouping(a, b)`: the bits of GROUPING__ID for these keys, the first one highest.
    pub(crate) fn grouping(&mut self, call: &Call, block: &mut Block, place: Place) -> Result<Typed> {
        if !place.aggregates || call.args.is_empty() || call.args.len() > MAX_SET_KEYS {
            return Err(Error::new(format!(
                "grouping takes 1 to {MAX_SET_KEYS} keys, and is evaluated after GROUP BY"
            )));
        }
        let id = self.grouping_id(block)?.expr;
        let mut bits = lit(0i64);
        for argument in &call.args {
            let value = self.expr(argument, block, Place::scalar("the argument of grouping"))?;
            let error = || Error::coded(10409, "Expression in GROUPING function not present in GROUP BY");
            let key = block.groups.key_index(&value).ok_or_else(|| error().at(argument.position()))?;
            if block.groups.sets.is_some() {
                let is_absent = (id.clone() & lit(block.groups.bit(key))).not_eq(lit(0i64));
                bits = bits * lit(2i64) + cast(is_absent, DataType::Int64);
            }
        }
        Ok(Typed::new(bits, HiveType::BigInt))
    }

    /// Moves the aggregate functions in `bound` into the block, and leaves their columns in their place.
    pub(crate) fn defer_aggregates(&mut self, bound: Typed, hint: &str, block: &mut Block) -> Result<Typed> {
        let aggregates = &mut block.groups.aggregates;
        let expr = nodes::replace(bound.expr, |part| {
            let Expr::AggregateFunction(function) = part else { return None };
            let index = aggregates.iter().position(|(known, _)| known == function).unwrap_or_else(|| {
                aggregates.push((function.clone(), self.fresh(hint)));
                aggregates.len() - 1
            });
            Some(Expr::Column(aggregates[index].1.clone()))
        })?;
        Ok(Typed::new(expr, bound.ty))
    }

    /// Hands the aggregate functions in `bound` to the enclosing query, if they read only that query's columns.
    pub(crate) fn defer_outer_aggregates(&mut self, bound: Typed, hint: &str) -> Result<Option<Typed>> {
        let enclosing = self.names.outer.last().cloned().unwrap_or_default();
        let resolved = |part: &Expr| match part {
            Expr::OuterReferenceColumn(_, column) if enclosing.iter().any(|field| field.column == *column) => {
                Some(column.clone().into())
            }
            _ => None,
        };
        let own = nodes::replace(bound.expr.clone(), resolved)?;
        if bound.expr.any_column_refs() || !own.any_column_refs() || own.contains_outer() {
            return Ok(None);
        }
        let deferred = bound.expr.transform_down(|part| {
            let Ok(Expr::AggregateFunction(function)) = nodes::replace(part.clone(), resolved) else {
                return Ok(Transformed::no(part));
            };
            let column = self.fresh(hint);
            self.outer_aggregates.push((function, column.clone()));
            Ok(Transformed::yes(nodes::outer_reference(column, part.get_type(&DFSchema::empty())?)))
        })?;
        Ok(Some(Typed::new(deferred.data, bound.ty)))
    }

    /// Groups the rows of FROM.
    pub(crate) fn group(&mut self, plan: LogicalPlan, block: &Block) -> Result<LogicalPlan> {
        let groups = &block.groups;
        let key = |(value, column): &(Typed, PlanColumn)| Field::new(&column.name, column.clone(), value.ty.clone());
        let keys: Vec<_> = groups.keys.iter().map(key).collect();
        let columns: Vec<_> = keys.iter().map(Field::expr).collect();
        let functions: Vec<_> = groups.aggregates.iter().map(|(function, _)| function.clone()).collect();

        let inputs = functions.iter().flat_map(|function| &function.params.args);
        let plan = self.provide(plan, groups.computed.iter().chain(inputs), block)?;
        let plan = self.provide(nodes::extend(plan, groups.computed.clone())?, &columns, block)?;
        let names = groups.aggregates.iter().map(|(_, column)| &column.name);
        let aggregates =
            functions.into_iter().zip(names).map(|(f, name)| Expr::AggregateFunction(f).alias(name)).collect();
        self.group_rows(plan, &keys, aggregates, |plan, keys, aggregates| match &groups.sets {
            Some(sets) => group_by_sets(plan, groups, sets, &keys, aggregates),
            None => nodes::aggregate(plan, keys, aggregates),
        })
    }
}

#[recursive::recursive]
fn has_subquery(expr: &ast::Expr) -> bool {
    expr.is_subquery() || expr.children().into_iter().any(has_subquery)
}

/// The levels of `expr`, counted up to `limit`.
#[recursive::recursive]
fn height(expr: &ast::Expr, limit: usize) -> usize {
    let Some(below) = limit.checked_sub(1) else { return 0 };
    1 + expr.children().into_iter().map(|child| height(child, below)).max().unwrap_or(0)
}

/// `keys` has a column for each of the block's keys.
fn group_by_sets(
    plan: LogicalPlan,
    groups: &Groups,
    sets: &Sets,
    keys: &[Expr],
    aggregates: Vec<Expr>,
) -> Result<LogicalPlan> {
    let key = |index: usize| keys[index].clone();
    let results: Vec<_> =
        aggregates.iter().map(|it| Expr::Column(PlanColumn::from_name(it.qualified_name().1))).collect();
    let members = |id: i64| (0..groups.keys.len()).filter(move |key| id & groups.bit(*key) == 0);
    // DataFusion numbers the sets too, but has bits only for the keys that some set has, in the order it meets them.
    let mut met: Vec<usize> = vec![];
    for key in sets.ids.iter().flat_map(|id| members(*id)) {
        if !met.contains(&key) {
            met.push(key);
        }
    }
    let (plan, id) = if let [id] = sets.ids[..] {
        (nodes::aggregate(plan, members(id).map(key).collect(), aggregates)?, lit(id))
    } else {
        let all = GroupingSet::GroupingSets(sets.ids.iter().map(|id| members(*id).map(key).collect()).collect());
        let number = cast(Expr::Column(PlanColumn::from_name(Aggregate::INTERNAL_GROUPING_ID)), DataType::Int64);
        let number_of = |id: i64| met.iter().fold(0i64, |bits, key| bits * 2 + i64::from(id & groups.bit(*key) != 0));
        let id = if sets.ids.iter().all(|id| number_of(*id) == *id) {
            number
        } else {
            nodes::case(sets.ids.iter().map(|id| (number.clone().eq(lit(number_of(*id))), lit(*id))).collect(), None)
        };
        (nodes::aggregate(plan, vec![Expr::GroupingSet(all)], aggregates)?, id)
    };
    let mut outputs = vec![id.alias(&sets.id_column.name)];
    for (index, (value, _)) in groups.keys.iter().enumerate() {
        let (relation, name) = keys[index].qualified_name();
        let absent = || Ok::<_, Error>(Typed::null(&value.ty)?.expr.alias_qualified(relation, name));
        outputs.push(if met.contains(&index) { key(index) } else { absent()? });
    }
    outputs.extend(results);
    nodes::project(plan, outputs)
}
