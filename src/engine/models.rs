//! Checks each operator against a plain model of it, on random rows and in random ways of running.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{Outcome, Warehouse};

type Value = Option<i64>;
type Row = Vec<Value>;

#[derive(Clone, Debug)]
struct Way {
    partitions: usize,
    batch_rows: usize,
    spills: bool,
}

fn ways() -> impl Strategy<Value = Way> {
    (1..4usize, prop::sample::select(vec![1, 3, 64]), any::<bool>()).prop_map(|(partitions, batch_rows, spills)| Way {
        partitions,
        batch_rows,
        spills,
    })
}

/// Rows of a key and a value. Keys lie close together or far apart, since each kind has its own hash table.
fn tables() -> impl Strategy<Value = Vec<(Value, Value)>> {
    let key = prop_oneof![4 => -3..6i64, 1 => (0..3i64).prop_map(|key| key << 40)];
    prop::collection::vec((prop::option::weighted(0.9, key), prop::option::weighted(0.9, -9..9i64)), 1..40)
}

/// The rows as a subquery with the columns `k` and `v`.
fn sql(rows: &[(Value, Value)]) -> String {
    let literal = |value: &Value| value.map_or("CAST(NULL AS BIGINT)".to_owned(), |value| format!("{value}L"));
    let values = rows.iter().flat_map(|(key, value)| [literal(key), literal(value)]).join(", ");
    format!("(SELECT stack({}, {values}) AS (k, v))", rows.len())
}

fn run(query: &str, way: &Way) -> Vec<Row> {
    let folder = tempfile::tempdir().unwrap();
    let mut session = Warehouse::open(folder.path()).unwrap().session().unwrap();
    session.set("combdb.execution.partitions", &way.partitions.to_string()).unwrap();
    session.set("combdb.execution.batch.rows", &way.batch_rows.to_string()).unwrap();
    session.set("combdb.execution.spill", &way.spills.to_string()).unwrap();
    let Outcome::Rows(batches) = session.execute(query).unwrap() else { panic!("{query} has no rows") };
    let mut rows = Vec::new();
    for batch in batches.map(Result::unwrap) {
        let columns: Vec<_> = batch.columns().iter().map(|column| cast(column, &DataType::Int64).unwrap()).collect();
        let columns: Vec<Row> = columns.iter().map(|it| it.as_primitive::<Int64Type>().iter().collect()).collect();
        rows.extend((0..batch.num_rows()).map(|row| columns.iter().map(|column| column[row]).collect::<Row>()));
    }
    rows
}

fn sorted(rows: impl IntoIterator<Item = Row>) -> Vec<Row> {
    rows.into_iter().sorted().collect()
}

fn groups(rows: &[(Value, Value)]) -> BTreeMap<Value, Vec<Value>> {
    rows.iter().copied().into_group_map().into_iter().collect()
}

fn sum(values: &[Value]) -> Value {
    values.iter().flatten().copied().reduce(|a, b| a + b)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_sort_orders_rows_and_a_limit_keeps_the_first(rows in tables(), limit in 0..50usize, way in ways()) {
        let expected = rows.iter().sorted_by_key(|(k, v)| (*k, Reverse(*v))).map(|(k, v)| vec![*k, *v]).collect_vec();
        let query = format!("SELECT * FROM {} t ORDER BY k, v DESC", sql(&rows));
        prop_assert_eq!(&run(&query, &way), &expected);
        prop_assert_eq!(run(&format!("{query} LIMIT {limit}"), &way), &expected[..limit.min(rows.len())]);
    }

    #[test]
    fn each_group_gets_its_own_rows(rows in tables(), way in ways()) {
        let expected = groups(&rows).into_iter().map(|(key, values)| {
            let distinct: BTreeSet<_> = values.iter().flatten().copied().collect();
            vec![key, Some(values.len() as i64), sum(&values), distinct.last().copied(), Some(distinct.len() as i64)]
        });
        let query = format!("SELECT k, count(*), sum(v), max(v), count(DISTINCT v) FROM {} t GROUP BY k", sql(&rows));
        prop_assert_eq!(sorted(run(&query, &way)), sorted(expected));
    }

    #[test]
    fn a_join_pairs_the_rows_that_match(
        left in tables(),
        right in tables(),
        kind in prop::sample::select(vec!["INNER", "LEFT", "RIGHT", "FULL"]),
        (has_key, has_range) in prop::sample::select(vec![(true, false), (false, true), (true, true)]),
        way in ways(),
    ) {
        let matches = |a: &(Value, Value), b: &(Value, Value)| {
            (!has_key || (a.0.is_some() && a.0 == b.0)) && (!has_range || (a.1.is_some() && a.1 < b.1))
        };
        let pairs = left.iter().cartesian_product(&right).filter(|(a, b)| matches(a, b));
        let mut expected = pairs.map(|(a, b)| vec![a.0, a.1, b.0, b.1]).collect_vec();
        if matches!(kind, "LEFT" | "FULL") {
            let lone = left.iter().filter(|a| !right.iter().any(|b| matches(a, b)));
            expected.extend(lone.map(|a| vec![a.0, a.1, None, None]));
        }
        if matches!(kind, "RIGHT" | "FULL") {
            let lone = right.iter().filter(|b| !left.iter().any(|a| matches(a, b)));
            expected.extend(lone.map(|b| vec![None, None, b.0, b.1]));
        }
        let on = has_key.then_some("a.k = b.k").into_iter().chain(has_range.then_some("a.v < b.v")).join(" AND ");
        let query = format!("SELECT * FROM {} a {kind} JOIN {} b ON {on}", sql(&left), sql(&right));
        prop_assert_eq!(sorted(run(&query, &way)), sorted(expected));
    }

    #[test]
    fn a_window_sees_its_frame(rows in tables(), way in ways()) {
        let mut expected = Vec::new();
        for (key, mut values) in groups(&rows) {
            values.sort();
            for (place, value) in values.iter().enumerate() {
                let rank = values.partition_point(|other| other < value) as i64 + 1;
                let near = &values[place.saturating_sub(2)..(place + 2).min(values.len())];
                expected.push(vec![key, *value, Some(rank), sum(near), sum(&values)]);
            }
        }
        let query = format!(
            "SELECT k, v, rank() OVER w, sum(v) OVER (w ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING), \
             sum(v) OVER (PARTITION BY k) FROM {} t WINDOW w AS (PARTITION BY k ORDER BY v)",
            sql(&rows)
        );
        prop_assert_eq!(sorted(run(&query, &way)), sorted(expected));
    }
}
