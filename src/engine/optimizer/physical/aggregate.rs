//! GROUP BY, with its grouping sets and DISTINCT aggregates.

use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use combdb_functions::Aggregator;
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{self, Expr, ExprSchemable, GroupingSet};
use datafusion::physical_expr::expressions::cast;
use itertools::Itertools;

use super::{Planner, Rows, unaliased};
use crate::operators::Step;
use crate::operators::aggregate::{Aggregate, Cell, Expand, Reads, Stage};
use crate::operators::sort::SortKey;

/// An aggregate, and the columns that it reads.
struct Call {
    aggregator: Aggregator,
    arguments: Vec<usize>,
    is_distinct: bool,
}

/// For each grouping set, whether it has each key.
type Sets = Vec<Vec<bool>>;

impl Planner<'_> {
    /// With `enough`, any that many groups will do.
    pub(super) fn aggregate(&self, aggregate: &logical_expr::Aggregate, enough: Option<usize>) -> Result<Rows> {
        let (keys, sets): (Vec<&Expr>, Option<Sets>) = match aggregate.group_expr.as_slice() {
            [Expr::GroupingSet(GroupingSet::GroupingSets(sets))] => {
                let keys: Vec<_> = sets.iter().flatten().unique().collect();
                (
                    keys.clone(),
                    Some(sets.iter().map(|set| keys.iter().map(|key| set.contains(key)).collect()).collect()),
                )
            }
            keys => (keys.iter().collect(), None),
        };
        let sorted_by = if self.is_order_seen.get() && sets.is_none() { 0..keys.len() } else { 0..0 };
        let (mut rows, mut keys, mut calls) = self.keys_and_calls(aggregate, &keys)?;
        let has_distinct = calls.iter().any(|call| call.is_distinct);
        // A group is complete with its first row only if nothing is computed for it.
        let enough = enough.filter(|_| calls.is_empty() && sets.is_none() && sorted_by.is_empty());
        let stage = match &sets {
            // Each set is made from the groups of all keys together, which are fewer than the rows.
            Some(sets) if !has_distinct => {
                let finest = Aggregate { stage: Stage::Partial, ..reading_arguments(keys.clone(), calls) };
                let (mut stage, count) = (finest.merging(Stage::Values), keys.len());
                rows = expanded_to_sets(step(finest, self.spread(rows)?), &Vec::from_iter(0..count), count, sets);
                stage.keys.push(count);
                stage
                    .functions
                    .iter_mut()
                    .zip(count + 1..)
                    .for_each(|((_, reads), place)| *reads = Reads::States(place));
                stage
            }
            _ if has_distinct => {
                if let Some(sets) = &sets {
                    rows = expanded_to_sets(self.spread(rows)?, &keys, 0, sets);
                    keys = (0..=keys.len()).collect();
                    calls.iter_mut().flat_map(|call| &mut call.arguments).for_each(|place| *place += keys.len());
                }
                let stage;
                (rows, stage) = self.without_duplicates(rows, keys, calls)?;
                stage
            }
            _ => Aggregate { enough, ..reading_arguments(keys, calls) },
        };
        let mut groups = self.grouped(rows, stage)?;
        // Hive's reducer yields its groups in the order of their keys.
        if !sorted_by.is_empty() {
            groups = self.sorted_in_one(groups, sorted_by.map(SortKey::ascending).collect(), None)?;
        }
        // A set's number has another type in the logical plan.
        let (schema, fields) = (groups.plan.schema(), aggregate.schema.fields().iter().enumerate());
        let columns = fields
            .map(|(place, it)| Ok((cast(groups.column(place).0, &schema, it.data_type().clone())?, it.name().clone())));
        let columns = columns.collect::<Result<_>>()?;
        groups.project(columns)
    }

    /// The input with just the keys and the arguments, and where those are.
    fn keys_and_calls(
        &self,
        aggregate: &logical_expr::Aggregate,
        keys: &[&Expr],
    ) -> Result<(Rows, Vec<usize>, Vec<Call>)> {
        let (schema, mut functions) = (aggregate.input.schema(), Vec::new());
        for function in &aggregate.aggr_expr {
            let Expr::AggregateFunction(call) = unaliased(function) else {
                return internal_err!("{function} is no aggregate");
            };
            functions.push((call, function.get_type(schema)?));
        }
        let has_distinct = functions.iter().any(|(call, _)| call.params.distinct);
        let arguments: Vec<_> = functions.iter().map(|(call, _)| arguments_of(call, has_distinct)).collect();
        let read = keys.iter().chain(arguments.iter().flatten());
        let values = read.map(|value| self.expression(value, schema)).collect::<Result<_>>()?;
        let shows_order = !has_distinct && functions.iter().any(|(call, _)| Aggregator::shows_order(&call.func));
        let (rows, places) = self.seeing_order(shows_order, || self.rows(&aggregate.input))?.with_values(values)?;
        let kept: Vec<_> = places.iter().copied().unique().collect();
        let mut places = places.iter().filter_map(|place| kept.iter().position(|it| it == place));
        let (rows, keys) = (rows.pick(kept.iter().copied())?, places.by_ref().take(keys.len()).collect());
        let mut calls = Vec::new();
        for ((call, result), arguments) in functions.into_iter().zip(&arguments) {
            let arguments: Vec<_> = places.by_ref().take(arguments.len()).collect();
            let types = arguments.iter().map(|place| rows.plan.schema().field(*place).data_type().clone()).collect();
            let order = call.params.order_by.iter().map(|key| SortOptions::new(!key.asc, key.nulls_first)).collect();
            let aggregator = Aggregator::new(call.func.clone(), types, result, false, order)?;
            calls.push(Call { aggregator, arguments, is_distinct: call.params.distinct });
        }
        Ok((rows, keys, calls))
    }

    /// Groups by the keys and the arguments of the DISTINCT aggregates, which runs on all cores and can spill. Returns
    /// those groups, and the stage that is left to do.
    ///
    /// Where those arguments differ, each row is copied for each list of them, with NULL for the others.
    fn without_duplicates(&self, mut rows: Rows, keys: Vec<usize>, mut calls: Vec<Call>) -> Result<(Rows, Aggregate)> {
        let lists: Vec<_> =
            calls.iter().filter(|call| call.is_distinct).map(|call| call.arguments.clone()).unique().collect();
        let mut all_keys: Vec<_> = keys.iter().chain(lists.iter().flatten()).copied().collect();
        let list_of = |call: &Call| lists.iter().position(|list| call.is_distinct && *list == call.arguments);
        let starts: Vec<_> =
            calls.iter().map(|call| list_of(call).map(|list| keys.len() + lists[..list].concat().len())).collect();
        if lists.len() > 1 {
            // Each column, and the one copy that has it.
            let mut columns: Vec<_> = keys.iter().map(|key| (*key, None)).collect();
            columns.extend(
                lists.iter().enumerate().flat_map(|(copy, list)| list.iter().map(move |place| (*place, Some(copy)))),
            );
            for place in calls.iter_mut().filter(|call| !call.is_distinct).flat_map(|call| &mut call.arguments) {
                columns.push((std::mem::replace(place, columns.len()), Some(lists.len())));
            }
            let cell = |copy, &(place, owner): &(usize, Option<usize>)| {
                if owner.unwrap_or(copy) == copy { Cell::Column(place) } else { Cell::Null }
            };
            let count = lists.len() + usize::from(columns.len() > all_keys.len());
            let copies = (0..count).map(|copy| columns.iter().map(|column| cell(copy, column)).collect()).collect();
            rows = expanded(
                self.spread(rows)?,
                Expand { copies, seeded: Vec::new() },
                columns.iter().map(|it| Some(it.0)),
            );
            all_keys = (0..all_keys.len()).collect();
        }
        let (mut inner, mut outer) = (Vec::new(), Vec::new());
        for (Call { aggregator, arguments, .. }, start) in calls.into_iter().zip(starts) {
            match start {
                Some(start) => outer.push((aggregator, Reads::Arguments((start..start + arguments.len()).collect()))),
                None => {
                    outer.push((aggregator.clone(), Reads::States(all_keys.len() + inner.len())));
                    inner.push((aggregator, Reads::Arguments(arguments)));
                }
            }
        }
        let rows =
            self.grouped(rows, Aggregate { keys: all_keys, functions: inner, stage: Stage::States, enough: None })?;
        Ok((rows, Aggregate { keys: (0..keys.len()).collect(), functions: outer, stage: Stage::Values, enough: None }))
    }

    /// In one stage where each group's rows are together, and otherwise in two.
    fn grouped(&self, rows: Rows, stage: Aggregate) -> Result<Rows> {
        let is_together = rows.is_hashed_within(&stage.keys) || (self.partitions() == 1 && rows.partition_count() == 1);
        if is_together && (stage.enough.is_none() || rows.partition_count() == 1) {
            return Ok(step(stage, rows));
        }
        let keeps_rows = |(aggregator, reads): &(Aggregator, Reads)| {
            aggregator.keeps_values() && matches!(reads, Reads::Arguments(_))
        };
        let shows_order = stage.functions.iter().any(|(it, _)| Aggregator::shows_order(&it.function));
        let is_in_order = shows_order && self.can_keep_order(&rows)?;
        let shuffled = if is_in_order { Self::shuffled_in_order } else { Self::shuffled };
        if !stage.keys.is_empty() && stage.functions.iter().any(keeps_rows) {
            let rows = shuffled(self, rows, stage.keys.clone())?;
            return Ok(step(stage, rows));
        }
        let last = stage.merging(stage.stage);
        let rows = if is_in_order { rows } else { self.spread(rows)? };
        let states = shuffled(self, step(Aggregate { stage: Stage::Partial, ..stage }, rows), last.keys.clone())?;
        Ok(step(last, states))
    }
}

/// With its sort keys. A count of all rows needs no argument, unless rows are copied and it must tell the copies apart.
fn arguments_of(call: &AggregateFunction, are_rows_copied: bool) -> Vec<&Expr> {
    match call.params.args.as_slice() {
        [Expr::Literal(value, _)] if call.func.name() == "count" && !value.is_null() && !are_rows_copied => Vec::new(),
        arguments => arguments.iter().chain(call.params.order_by.iter().map(|key| &key.expr)).collect(),
    }
}

fn reading_arguments(keys: Vec<usize>, calls: Vec<Call>) -> Aggregate {
    let functions = calls.into_iter().map(|call| (call.aggregator, Reads::Arguments(call.arguments))).collect();
    Aggregate { keys, functions, stage: Stage::Values, enough: None }
}

fn step(stage: Aggregate, input: Rows) -> Rows {
    let schema = input.plan.schema();
    let keys = stage.keys.iter().map(|key| (schema.field(*key).name().clone(), schema.field(*key).data_type().clone()));
    let result = |(aggregator, _): &(Aggregator, Reads)| {
        let ty = if stage.stage == Stage::Values { aggregator.result.clone() } else { aggregator.state_type() };
        (aggregator.function.name().to_owned(), ty)
    };
    let columns: Vec<_> = keys.chain(stage.functions.iter().map(result)).collect();
    let hashed_by = input.hashed_by.iter().map(|key| stage.keys.iter().position(|it| it == key)).collect::<Option<_>>();
    let plan = Step::plan(stage, vec![input.plan], columns.iter().map(|(name, ty)| (name.as_str(), ty.clone())));
    Rows { hashed_by: hashed_by.unwrap_or_default(), ..Rows::new(plan) }
}

/// Copies each row for each set. A copy has the set's keys, its number, and the input's columns from `rest` on. The
/// number has a bit for each key that the set lacks, the first key highest.
fn expanded_to_sets(input: Rows, keys: &[usize], rest: usize, sets: &Sets) -> Rows {
    let rest = rest..input.width();
    let copy = |set: &Vec<bool>| {
        let number = set.iter().fold(0, |number, has_key| number * 2 + i64::from(!has_key));
        let keys = keys.iter().zip(set).map(|(key, has_key)| if *has_key { Cell::Column(*key) } else { Cell::Null });
        keys.chain([Cell::Number(number)]).chain(rest.clone().map(Cell::Column)).collect()
    };
    let expand = Expand {
        copies: sets.iter().map(copy).collect(),
        seeded: sets.iter().positions(|set| !set.contains(&true)).collect(),
    };
    expanded(input, expand, keys.iter().copied().map(Some).chain([None]).chain(rest.clone().map(Some)))
}

/// Each of the `columns` is like one of the input, or else a set's number.
fn expanded(input: Rows, expand: Expand, columns: impl Iterator<Item = Option<usize>>) -> Rows {
    let schema = input.plan.schema();
    let like = |place: usize| (schema.field(place).name().as_str(), schema.field(place).data_type().clone());
    Rows::new(Step::plan(
        expand,
        vec![input.plan],
        columns.map(|place| place.map_or(("grouping set", DataType::Int64), like)),
    ))
}
