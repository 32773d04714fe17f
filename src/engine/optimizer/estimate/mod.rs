//! Guesses how many rows a plan yields, and how the values of its columns are spread. Columns are taken to be
//! independent, and values to be equally common.

mod conditions;

use combdb_planner::Explode;
use datafusion::common::{DFSchema, JoinType};
use datafusion::logical_expr::{Aggregate, Expr, FetchType, GroupingSet, Join, LogicalPlan, Sort, TableScan};

pub(super) use conditions::{UNKNOWN_SHARE, share_kept};

use super::sharing::SharedRows;
use crate::operators::{FrameRows, KeptRows};
use crate::scan::{ListedTable, Spread};

/// For the shared source of a multi-insert, before it has run.
const UNKNOWN_ROWS: f64 = 1000.0;
/// For a key of which nothing is known.
const ROWS_PER_GROUP: f64 = 10.0;
const ELEMENTS_PER_ARRAY: f64 = 4.0;

#[derive(Clone, Debug)]
pub(crate) struct Estimate {
    /// At least 1.
    pub rows: f64,
    pub columns: Vec<Spread>,
}

impl Estimate {
    fn unknown(rows: f64, schema: &DFSchema) -> Self {
        Self { rows: rows.max(1.0), columns: vec![Spread::unknown(rows.max(1.0)); schema.fields().len()] }
    }

    pub fn with_rows(mut self, rows: f64) -> Self {
        self.rows = rows.clamp(1.0, 1e100);
        for column in &mut self.columns {
            column.distinct = column.distinct.map(|distinct| distinct.min(self.rows));
        }
        self
    }

    /// A function has no more values than the columns that it reads.
    pub fn of_value(&self, value: &Expr, schema: &DFSchema) -> Spread {
        match value {
            Expr::Column(column) => {
                schema.maybe_index_of_column(column).map_or(Spread::unknown(self.rows), |at| self.columns[at])
            }
            Expr::Alias(alias) => self.of_value(&alias.expr, schema),
            Expr::Literal(..) => Spread::unknown(self.rows).with_distinct(1.0),
            other => {
                let read = other.column_refs().into_iter().filter_map(|it| schema.maybe_index_of_column(it));
                let widest = read.map(|at| self.columns[at]).max_by(|a, b| values(a).total_cmp(&values(b)));
                widest.map_or(Spread::unknown(self.rows), |spread| Spread { range: None, ..spread })
            }
        }
    }

    fn filtered<'a>(mut self, conditions: impl IntoIterator<Item = &'a Expr>, schema: &DFSchema) -> Self {
        let mut rows = self.rows;
        conditions.into_iter().for_each(|condition| rows *= conditions::apply(condition, &mut self, schema));
        self.with_rows(rows)
    }
}

/// If they are not known, each row is taken to have its own.
fn values(spread: &Spread) -> f64 {
    spread.distinct.unwrap_or(spread.table_rows)
}

#[recursive::recursive]
pub(crate) fn of_plan(plan: &LogicalPlan) -> Estimate {
    of_node(plan, plan.inputs().into_iter().map(of_plan).collect())
}

pub(crate) fn of_node(node: &LogicalPlan, mut inputs: Vec<Estimate>) -> Estimate {
    let Some(mut input) = inputs.pop() else {
        return if let LogicalPlan::TableScan(scan) = node {
            of_scan(scan)
        } else {
            Estimate::unknown(1.0, node.schema())
        };
    };
    let rows = input.rows;
    match node {
        LogicalPlan::Projection(projection) => Estimate {
            rows,
            columns: projection.expr.iter().map(|it| input.of_value(it, projection.input.schema())).collect(),
        },
        // A HAVING tends to pick out the few groups that stand out.
        LogicalPlan::Filter(filter) if matches!(*filter.input, LogicalPlan::Aggregate(_)) => {
            input.with_rows(rows * share_kept(&filter.predicate).powi(2))
        }
        LogicalPlan::Filter(filter) => input.filtered([&filter.predicate], node.schema()),
        LogicalPlan::Aggregate(aggregate) => of_groups(aggregate, &input),
        LogicalPlan::Limit(limit) if let Ok(FetchType::Literal(Some(fetch))) = limit.get_fetch_type() => {
            input.with_rows(rows.min(fetch as f64))
        }
        LogicalPlan::Sort(Sort { fetch: Some(fetch), .. }) => input.with_rows(rows.min(*fetch as f64)),
        LogicalPlan::Join(join) if let Some(left) = inputs.pop() => of_join(join, left, input),
        LogicalPlan::Union(_) => inputs.into_iter().fold(input, united),
        LogicalPlan::Extension(extension) if extension.node.as_any().is::<Explode>() => {
            input.with_rows(rows * ELEMENTS_PER_ARRAY)
        }
        LogicalPlan::Extension(_) => Estimate::unknown(rows, node.schema()),
        _ => {
            input.columns.resize(node.schema().fields().len(), Spread::unknown(rows));
            input
        }
    }
}

fn of_scan(scan: &TableScan) -> Estimate {
    let projected = |whole: Estimate| match &scan.projection {
        Some(places) => Estimate { rows: whole.rows, columns: places.iter().map(|at| whole.columns[*at]).collect() },
        None => whole,
    };
    if let Some(table) = ListedTable::of(&scan.source)
        && let Ok(schema) = DFSchema::try_from_qualified_schema(scan.table_name.clone(), &scan.source.schema())
    {
        let (rows, columns) = table.profile().clone();
        return projected(
            Estimate { rows, columns }.filtered(scan.filters.iter().filter(|it| !table.is_on_partitions(it)), &schema),
        );
    }
    match SharedRows::of(&scan.source).and_then(SharedRows::estimate) {
        Some(whole) => projected(whole),
        None => Estimate::unknown(
            (KeptRows::of(&scan.source).map(|kept| kept.rows))
                .or_else(|| FrameRows::of(&scan.source).map(|frame| frame.rows))
                .map_or(UNKNOWN_ROWS, |rows| rows as f64),
            &scan.projected_schema,
        ),
    }
}

fn united(mut all: Estimate, other: Estimate) -> Estimate {
    let larger = |a: Option<f64>, b: Option<f64>| a.zip(b).map(|(a, b)| a.max(b));
    for (column, other) in all.columns.iter_mut().zip(other.columns) {
        // Constants tell the branches apart.
        let distinct = if other.domain == Some(1.0) {
            column.distinct.map(|it| it + 1.0)
        } else {
            larger(column.distinct, other.distinct)
        };
        let range = column.range.zip(other.range).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
        let (domain, table_rows) = (larger(column.domain, other.domain), column.table_rows + other.table_rows);
        *column = Spread { distinct, domain, range, table_rows, ..*column };
    }
    Estimate { rows: all.rows + other.rows, ..all }
}

fn of_groups(aggregate: &Aggregate, input: &Estimate) -> Estimate {
    let spread = |key: &Expr| input.of_value(key, aggregate.input.schema());
    let groups = |keys: &[Expr]| {
        let mut keys: Vec<_> = keys.iter().map(spread).collect();
        keys.sort_by(|a, b| a.table_rows.total_cmp(&b.table_rows));
        // The columns of one table have no more combinations than it has rows.
        let of_table = |keys: &[Spread]| {
            let each = keys.iter().map(|key| key.distinct.unwrap_or(key.table_rows / ROWS_PER_GROUP).max(1.0));
            each.product::<f64>().min(keys[0].table_rows)
        };
        keys.chunk_by(|a, b| a.table_rows == b.table_rows).map(of_table).product::<f64>().min(input.rows)
    };
    let (rows, keys) = match aggregate.group_expr.as_slice() {
        [Expr::GroupingSet(set @ GroupingSet::GroupingSets(sets))] => {
            (sets.iter().map(|set| groups(set)).sum(), set.distinct_expr())
        }
        keys => (groups(keys), keys.iter().collect()),
    };
    let mut columns: Vec<_> = keys.into_iter().map(spread).collect();
    columns.resize(aggregate.schema.fields().len(), Spread::unknown(rows));
    Estimate { rows, columns }.with_rows(rows)
}

/// Of all pairs of rows, one in so many agrees in these keys.
pub(super) fn key_values(keys: &[(Spread, Spread)]) -> f64 {
    let of_pair =
        |(left, right): &(Spread, Spread)| match (left.distinct.zip(left.domain), right.distinct.zip(right.domain)) {
            // Each side's filters have drawn from the values that both have.
            (Some(left), Some(right)) => left.0.max(right.0).max(left.1.min(right.1)),
            // The smaller table is taken to have the key.
            _ => left.domain.unwrap_or(left.table_rows).min(right.domain.unwrap_or(right.table_rows)),
        };
    // Several columns of one key have about as many combinations as the tables have rows.
    let combinations = keys.iter().map(|(left, right)| (left.table_rows * right.table_rows).sqrt()).fold(1.0, f64::max);
    keys.iter().map(of_pair).product::<f64>().min(keys.iter().map(of_pair).fold(combinations, f64::max))
}

fn of_join(join: &Join, left: Estimate, right: Estimate) -> Estimate {
    let (left_names, right_names) = (join.left.schema(), join.right.schema());
    let keys: Vec<_> =
        join.on.iter().map(|(a, b)| (left.of_value(a, left_names), right.of_value(b, right_names))).collect();
    let share = join.filter.as_ref().map_or(1.0, share_kept) / key_values(&keys);
    let matches = left.rows * right.rows * share;
    let partners = keys.iter().map(|(_, right)| values(right)).product::<f64>().min(right.rows);
    let matching = if keys.is_empty() { UNKNOWN_SHARE } else { (partners * share).min(1.0) };
    let rows = match join.join_type {
        JoinType::Left => matches.max(left.rows),
        JoinType::Right => matches.max(right.rows),
        JoinType::Full => matches.max(left.rows).max(right.rows),
        JoinType::LeftSemi => left.rows * matching,
        JoinType::LeftAnti => left.rows * (1.0 - matching).max(UNKNOWN_SHARE),
        JoinType::LeftMark => left.rows,
        _ => matches,
    };
    let mut columns = [left.columns, right.columns].concat();
    if matches!(join.join_type, JoinType::Inner | JoinType::LeftSemi) {
        for ((a, b), (left, right)) in join.on.iter().zip(&keys) {
            let place = |key: &Expr, names: &DFSchema| names.maybe_index_of_column(key.try_as_col()?);
            let places = [place(a, left_names), place(b, right_names).map(|at| at + left_names.fields().len())];
            let fewer = left.distinct.into_iter().chain(right.distinct).reduce(f64::min);
            places.into_iter().flatten().for_each(|at| columns[at].distinct = columns[at].distinct.and(fewer));
        }
    }
    columns.resize(join.schema.fields().len(), Spread::unknown(rows));
    Estimate { rows, columns }.with_rows(rows)
}
