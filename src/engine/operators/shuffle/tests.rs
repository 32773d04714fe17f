use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int32Type;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{BinaryExpr, Column, lit};
use datafusion::physical_plan::{ExecutionPlan, Partitioning};
use datafusion::prelude::SessionConfig;
use futures::{TryStreamExt, future};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::ShuffleExec;
use crate::operators::partition_count;
use crate::operators::testing::{Value, source};

fn key() -> Arc<dyn PhysicalExpr> {
    Arc::new(Column::new("k", 0))
}

/// The values of each partition. The first `dropped` partitions are asked for, and dropped unread.
fn shuffled(shuffle: ShuffleExec, batch_rows: usize, dropped: usize) -> Vec<Result<Vec<Value>>> {
    let shuffle: Arc<dyn ExecutionPlan> = Arc::new(shuffle);
    let config = SessionConfig::new().with_batch_size(batch_rows);
    let context = Arc::new(TaskContext::default().with_session_config(config));
    crate::base::runtime().unwrap().block_on(async {
        let streams = (0..partition_count(&shuffle)).map(|partition| shuffle.execute(partition, context.clone()));
        let reads = streams.collect::<Vec<_>>().into_iter().skip(dropped).map(async |stream| {
            let batches: Vec<RecordBatch> = stream?.try_collect().await?;
            Ok(batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int32Type>()).collect())
        });
        future::join_all(reads).await
    })
}

#[test]
fn a_failure_reaches_every_partition() {
    let values: Vec<Value> = (0..200).rev().map(Some).collect();
    let failing = Arc::new(BinaryExpr::new(lit(1), Operator::Divide, key()));
    let shuffle = ShuffleExec::new(source("k", &values, 2), Partitioning::Hash(vec![failing], 3));
    let errors: Vec<_> = shuffled(shuffle, 2, 0).into_iter().map(|read| read.unwrap_err().to_string()).collect();
    assert!(errors.len() == 3 && errors.iter().all(|error| error.contains("Divide by zero")), "{errors:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn each_row_arrives_once_and_equal_keys_meet(
        mut values in prop::collection::vec(prop::option::of(0..30), 0..300),
        inputs in 1..4usize,
        outputs in 1..5usize,
        batch_rows in prop::sample::select(vec![1, 2, 5, 100]),
        is_hashed: bool,
    ) {
        let partitioning =
            if is_hashed { Partitioning::Hash(vec![key()], outputs) } else { Partitioning::RoundRobinBatch(outputs) };
        let shuffle = ShuffleExec::new(source("k", &values, inputs), partitioning);
        let partitions: Vec<_> = shuffled(shuffle, batch_rows, 0).into_iter().map(Result::unwrap).collect();
        let distinct = |values: &Vec<Value>| values.iter().collect::<HashSet<_>>().len();
        prop_assert!(!is_hashed || partitions.iter().map(distinct).sum::<usize>() == distinct(&values));
        let mut arrived = partitions.concat();
        arrived.sort();
        values.sort();
        prop_assert_eq!(arrived, values);
    }

    #[test]
    fn a_dropped_partition_costs_the_others_no_row(
        values in prop::collection::vec(prop::option::of(0..30), 0..300),
        dropped in 1..3usize,
    ) {
        let read = |dropped| {
            let shuffle = ShuffleExec::new(source("k", &values, 1), Partitioning::Hash(vec![key()], 3));
            shuffled(shuffle, 1, dropped).into_iter().map(Result::unwrap).collect::<Vec<_>>()
        };
        prop_assert_eq!(&read(dropped)[..], &read(0)[dropped..]);
    }
}
