use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int32Type};
use datafusion::common::JoinType::{self, *};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::GreedyMemoryPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column};
use datafusion::physical_plan::collect;
use datafusion::physical_plan::joins::utils::{JoinFilter, build_join_schema};
use datafusion::prelude::SessionConfig;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::NestedLoopExec;
use crate::operators::Plan;
use crate::operators::testing::{Value, source};

/// The rows of a join on `left < right`. A mark is 0 or 1.
fn expected(kind: JoinType, left: &[Value], right: &[Value]) -> Vec<Vec<Value>> {
    let holds = |l: &Value, r: &Value| l.zip(*r).is_some_and(|(l, r)| l < r);
    let pairs = left.iter().flat_map(|l| right.iter().filter(|r| holds(l, r)).map(|r| vec![*l, *r]));
    let lefts = left.iter().map(|l| (*l, right.iter().any(|r| holds(l, r))));
    let rights = right.iter().map(|r| (*r, left.iter().any(|l| holds(l, r))));
    let lone_lefts = lefts.clone().filter(|it| !it.1).map(|it| vec![it.0, None]);
    let lone_rights = rights.clone().filter(|it| !it.1).map(|it| vec![None, it.0]);
    let tested: Vec<_> =
        if matches!(kind, LeftSemi | LeftAnti | LeftMark) { lefts.collect() } else { rights.collect() };
    match kind {
        Inner => pairs.collect(),
        Left => pairs.chain(lone_lefts).collect(),
        Right => pairs.chain(lone_rights).collect(),
        Full => pairs.chain(lone_lefts).chain(lone_rights).collect(),
        LeftSemi | RightSemi => tested.iter().filter(|it| it.1).map(|it| vec![it.0]).collect(),
        LeftAnti | RightAnti => tested.iter().filter(|it| !it.1).map(|it| vec![it.0]).collect(),
        LeftMark | RightMark => tested.iter().map(|it| vec![it.0, Some(it.1.into())]).collect(),
    }
}

fn joined(kind: JoinType, build: Plan, probe: Plan, batch_rows: usize, memory: usize) -> Vec<Vec<Value>> {
    let (both, _) = build_join_schema(&build.schema(), &probe.schema(), &Inner);
    let less = BinaryExpr::new(Arc::new(Column::new("l", 0)), Operator::Lt, Arc::new(Column::new("r", 1)));
    let condition = JoinFilter::new(Arc::new(less), JoinFilter::build_column_indices(vec![0], vec![0]), both.into());
    let width = build_join_schema(&build.schema(), &probe.schema(), &kind).1.len();
    let join = NestedLoopExec::new(build, probe, kind, Some(condition), (0..width).collect()).unwrap();
    let environment = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(GreedyMemoryPool::new(memory)));
    let context = TaskContext::default()
        .with_session_config(SessionConfig::new().with_batch_size(batch_rows))
        .with_runtime(environment.build_arc().unwrap());
    let batches = crate::base::runtime().unwrap().block_on(collect(Arc::new(join), Arc::new(context))).unwrap();
    let mut rows = Vec::new();
    for batch in batches {
        let columns: Vec<_> = batch.columns().iter().map(|column| cast(column, &DataType::Int32).unwrap()).collect();
        for row in 0..batch.num_rows() {
            let value =
                |column: &Arc<dyn Array>| column.is_valid(row).then(|| column.as_primitive::<Int32Type>().value(row));
            rows.push(columns.iter().map(value).collect());
        }
    }
    rows
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_kind_gives_the_rows_of_its_definition(
        kind in prop::sample::select(
            vec![Inner, Left, Right, Full, LeftSemi, RightSemi, LeftAnti, RightAnti, LeftMark, RightMark]),
        left in prop::collection::vec(prop::option::of(0..9), 0..20),
        right in prop::collection::vec(prop::option::of(0..9), 0..20),
        partitions in 1..4usize,
        batch_rows in prop::sample::select(vec![1, 2, 5, 100]),
        memory in prop::sample::select(vec![0, 300, 1 << 20]),
    ) {
        let mut rows = joined(kind, source("l", &left, 1), source("r", &right, partitions), batch_rows, memory);
        let mut wanted = expected(kind, &left, &right);
        rows.sort();
        wanted.sort();
        prop_assert_eq!(rows, wanted);
    }
}
