//! Lets a join tell the scans below it which keys it has, and a top-k sort which rows could still make its cut. A scan
//! may then skip the other rows, but need not.

use std::collections::HashSet;
use std::sync::Arc;

use combdb_functions::CANONICAL;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::{CastExpr, Column};

use crate::operators::aggregate::Aggregate;
use crate::operators::join::{Join, Kind, Source};
use crate::operators::sort::{Leaders, Merge, Sort};
use crate::operators::window::Window;
use crate::operators::{
    Explode, Expression, Filter, Gather, Plan, Project, RuntimeFilter, Shuffle, Union, operator_of, partition_count,
};
use crate::scan::{ScanFilter, TableScan};

/// For a plan that runs in one process: all of a statement's, or one task of a cluster.
pub(crate) fn connect(plan: &Plan) {
    visit(plan, &mut HashSet::new());
}

#[recursive::recursive]
fn visit(node: &Plan, seen: &mut HashSet<*const ()>) {
    if !seen.insert(Arc::as_ptr(node).cast()) {
        return;
    }
    let inputs = node.children();
    inputs.iter().for_each(|input| visit(input, seen));
    let offer_to = |input: &Plan, column: usize, source: &Arc<RuntimeFilter>| {
        !input.schema().field(column).data_type().is_nested()
            && offer(input, ScanFilter { column, key: None, source: source.clone() })
    };
    if let Some(join) = operator_of::<Join>(node)
        && !join.shape.kind.keeps_probe()
        && (join.shape.is_shared || partition_count(node) == 1)
    {
        let filters = join.shape.keys.iter().map(|(_, column)| (*column, RuntimeFilter::awaited())).enumerate();
        let taken = filters.filter(|(_, (column, filter))| offer_to(inputs[1], *column, filter));
        join.filters.get_or_init(|| taken.map(|(key, (_, filter))| (key, filter)).collect());
    }
    if let Some(Sort { keys, fetch: Some(_), bound }) = operator_of(node) {
        offer_to(inputs[0], keys[0].column, bound);
    }
}

/// Hands the filter to the scans that its column comes from. Returns whether any takes it.
#[recursive::recursive]
fn offer(node: &Plan, filter: ScanFilter) -> bool {
    if let Some(scan) = operator_of::<TableScan>(node) {
        return scan.offer(filter);
    }
    let inputs = node.children();
    if let Some(Project(values)) = operator_of(node) {
        let Some((column, conversion)) = traced(&values[filter.column]) else { return false };
        let key = match (filter.key, conversion) {
            (Some(_), Some(_)) => return false,
            (key, conversion) => key.or(conversion),
        };
        return offer(inputs[0], ScanFilter { column, key, ..filter });
    }
    let taken = sources(node, filter.column)
        .into_iter()
        .filter(|&(input, column)| offer(inputs[input], ScanFilter { column, ..filter.clone() }));
    taken.count() > 0
}

/// A column, and perhaps its cast or canonical form as a function of it alone. Any other function might fail on a row
/// that never reaches the node that sends the filter.
fn traced(value: &Expression) -> Option<(usize, Option<Expression>)> {
    if let Some(column) = value.downcast_ref::<Column>() {
        return Some((column.index(), None));
    }
    let is_canonical = value.downcast_ref::<ScalarFunctionExpr>().is_some_and(|call| call.name() == CANONICAL);
    let (column, inner) = traced(value.children().first().filter(|_| is_canonical || value.is::<CastExpr>())?)?;
    let inner = inner.unwrap_or_else(|| Arc::new(Column::new("value", 0)));
    Some((column, Some(value.clone().with_new_children(vec![inner]).ok()?)))
}

/// Columns of the node's inputs. Dropping rows by one of those does nothing but drop, or change, rows of the node that
/// have the same value in `column`.
fn sources(node: &Plan, column: usize) -> Vec<(usize, usize)> {
    let same_if = |holds: bool| Vec::from_iter(holds.then_some((0, column)));
    if let Some(join) = operator_of::<Join>(node) {
        let (keys, kind) = (join.shape.keys.iter(), join.shape.kind);
        return match join.shape.outputs[column] {
            Source::Build(own) if !matches!(kind, Kind::Pairs { keeps_probe: true, .. }) => {
                keys.filter(|key| key.0 == own).map(|key| (1, key.1)).take(1).chain([(0, own)]).collect()
            }
            Source::Probe(own) if !matches!(kind, Kind::Pairs { keeps_build: true, .. }) => {
                keys.filter(|key| key.1 == own).map(|key| (0, key.0)).take(1).chain([(1, own)]).collect()
            }
            _ => Vec::new(),
        };
    }
    if let Some(filter) = operator_of::<Filter>(node) {
        return vec![(0, filter.outputs[column])];
    }
    if let Some(Aggregate { keys, enough: None, .. }) = operator_of::<Aggregate>(node) {
        return Vec::from_iter(keys.get(column).map(|key| (0, *key)));
    }
    if operator_of::<Union>(node).is_some() {
        return (0..node.children().len()).map(|input| (input, column)).collect();
    }
    same_if(
        operator_of::<Shuffle>(node).is_some()
            || operator_of::<Gather>(node).is_some()
            || operator_of::<Sort>(node).is_some_and(|sort| sort.fetch.is_none())
            || operator_of::<Merge>(node).is_some_and(|merge| merge.fetch.is_none())
            || operator_of::<Explode>(node).is_some_and(|explode| explode.array != column)
            || operator_of::<Leaders>(node).is_some_and(|leaders| leaders.groups.contains(&column))
            || operator_of::<Window>(node).is_some_and(|window| window.partition_by.contains(&column)),
    )
}
