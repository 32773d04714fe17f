//! Joins. The first input is built into a [`Table`], and the rows of the second probe it, in their order.
//!
//! A table finds candidates by equal keys, or else by a range, and the rest of the condition is tried on those. If
//! the table does not fit in memory, both sides are spilled to buckets, which are joined one at a time.

mod index;
mod probe;
mod spilled;

use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};
use std::sync::{Arc, OnceLock};

use arrow::datatypes::SchemaRef;
use combdb_kernels::compact_batch;
use datafusion::common::{DataFusionError, Result};
use datafusion::physical_expr_common::physical_expr::fmt_sql;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, TryFutureExt, TryStreamExt};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use super::memory::Reservation;
use super::spill::Buckets;
use super::step::Handout;
use super::{Batches, Coalescer, Expression, Learnt, Operator, Plan, RuntimeFilter, Work, names_at};
use index::Table;
use probe::Prober;
use spilled::Spilled;

pub(crate) struct Join {
    pub shape: Shape,
    /// What a pair must meet besides its keys, and the schema of [`Shape::tested`].
    pub condition: Option<(Expression, SchemaRef)>,
    /// For the keys at these places.
    pub filters: OnceLock<Vec<(usize, Arc<RuntimeFilter>)>>,
    tickets: Handout<Ticket>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub kind: Kind,
    /// Columns of the build side and of the probe side that are equal.
    pub keys: Vec<(usize, usize)>,
    /// Without keys, up to two inequalities that the condition implies.
    pub ranges: Vec<Inequality>,
    /// The columns that the condition reads.
    pub tested: Vec<Source>,
    pub outputs: Vec<Source>,
    /// All partitions probe one table. Otherwise each builds its own, from the same partition of the build side.
    pub is_shared: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Kind {
    /// Yields the pairs that match, and perhaps the rows of a side that are in none.
    Pairs {
        keeps_build: bool,
        keeps_probe: bool,
    },
    /// Yields the rows of one side, by whether they match.
    Build(Test),
    Probe(Test),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Test {
    Semi,
    Anti,
    /// All rows, with a column that tells.
    Mark,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Source {
    Build(usize),
    Probe(usize),
    Mark,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Inequality {
    pub build: usize,
    pub probe: usize,
    /// The build side's value is at most the other, and otherwise at least.
    pub build_is_less: bool,
}

impl Kind {
    /// Whether a row that probes and finds nothing still has a part in the result.
    pub fn keeps_probe(self) -> bool {
        matches!(self, Self::Pairs { keeps_probe: true, .. } | Self::Probe(Test::Anti | Test::Mark))
    }

    /// Whether some of the result is known only once all rows have probed.
    pub fn ends_with_build(self) -> bool {
        matches!(self, Self::Pairs { keeps_build: true, .. } | Self::Build(_))
    }
}

enum Built {
    Held(Box<Table>),
    Spilled(Spilled),
}

/// What a partition needs to take part.
struct Ticket {
    built: Shared<BoxFuture<'static, Result<Arc<Built>, Arc<DataFusionError>>>>,
    /// How many partitions have yet to read all of their probe side.
    unfinished: Arc<AtomicUsize>,
    /// Held until this one has. Locking it for writing waits for the others.
    reading: OwnedRwLockReadGuard<()>,
}

impl Join {
    pub fn new(shape: Shape, condition: Option<(Expression, SchemaRef)>) -> Self {
        Self { shape, condition, filters: OnceLock::new(), tickets: Handout::default() }
    }

    /// Starts to build at once, so that the tables of several joins are built at the same time.
    fn tickets(self: &Arc<Self>, work: &Work, count: usize) -> Result<Vec<Ticket>> {
        // The task must not hold the tickets, which hold it.
        let join = Self { filters: self.filters.clone(), ..Self::new(self.shape.clone(), self.condition.clone()) };
        let built = work.spawn(join.build(work.clone())).map_ok(Arc::new).map_err(Arc::new).boxed().shared();
        let (unfinished, lock) = (Arc::new(AtomicUsize::new(count)), Arc::new(RwLock::new(())));
        let ticket = |_| {
            let reading = lock.clone().try_read_owned().map_err(|cause| DataFusionError::External(cause.into()))?;
            Ok(Ticket { built: built.clone(), unfinished: unfinished.clone(), reading })
        };
        (0..count).map(ticket).collect()
    }

    async fn build(self, work: Work) -> Result<Built> {
        let (partition, sharers) = if self.shape.is_shared { (0, 1) } else { (work.partition, work.partitions) };
        let (mut input, mut memory) = (work.read(0, partition)?, Reservation::new(&work.running.resources, sharers));
        let (mut batches, mut bytes, mut rows) = (Vec::new(), 0, 0);
        let filters = self.filters.get().into_iter().flatten();
        while let Some(batch) = input.try_next().await? {
            let (batch, own_bytes) = compact_batch(&batch)?;
            (bytes, rows) = (bytes + own_bytes, rows + batch.num_rows());
            batches.push(batch);
            if rows <= Table::MOST_ROWS && memory.try_hold(self.table_bytes(bytes, rows)) {
                continue;
            }
            filters.for_each(|(_, filter)| filter.fill(Learnt::Nothing));
            let mut buckets =
                Buckets::new(&work.running, sharers, self.shape.keys.iter().map(|key| key.0).collect(), 0);
            for batch in batches {
                buckets.push(&batch)?;
                super::step::take_turns().await;
            }
            drop(memory);
            while let Some(batch) = input.try_next().await? {
                buckets.push(&batch)?;
            }
            return Ok(Built::Spilled(Spilled::new(buckets.finish()?)));
        }
        let rows = combdb_kernels::concat_batches(&work.inputs[0].schema(), batches)?;
        for (key, filter) in filters {
            filter.fill(Learnt::of_keys(rows.column(self.shape.keys[*key].0))?);
        }
        Ok(Built::Held(Box::new(Table::new(&self, rows, memory)?)))
    }

    /// The most that a table takes while it is made, for rows of so many bytes.
    fn table_bytes(&self, bytes: usize, rows: usize) -> usize {
        bytes + bytes / 4 + rows * (32 + 24 * self.shape.keys.len().max(self.shape.ranges.len()))
    }
}

impl Operator for Join {
    fn describe(&self, inputs: &[Plan]) -> String {
        let Shape { kind, keys, ranges, .. } = &self.shape;
        let way = match (keys.is_empty(), ranges.is_empty()) {
            (false, _) => "Hash join",
            (true, false) => "Range join",
            (true, true) => "Nested loop join",
        };
        let test = |test, side| match test {
            Test::Semi => format!("semi, of the {side} input"),
            Test::Anti => format!("anti, of the {side} input"),
            Test::Mark => format!("mark, of the {side} input"),
        };
        let kind = match *kind {
            Kind::Pairs { keeps_build: false, keeps_probe: false } => "inner".to_owned(),
            Kind::Pairs { keeps_build: true, keeps_probe: false } => "left outer".to_owned(),
            Kind::Pairs { keeps_build: false, keeps_probe: true } => "right outer".to_owned(),
            Kind::Pairs { keeps_build: true, keeps_probe: true } => "full outer".to_owned(),
            Kind::Build(kind) => test(kind, "first"),
            Kind::Probe(kind) => test(kind, "second"),
        };
        let equal = |(build, probe): &(usize, usize)| {
            format!("{} = {}", names_at(&inputs[0], [build]), names_at(&inputs[1], [probe]))
        };
        let rest = self.condition.as_ref().map(|(condition, _)| fmt_sql(condition.as_ref()).to_string());
        format!("{way}: {kind}, on=[{}]", keys.iter().map(equal).chain(rest).join(", "))
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        let Ticket { built, unfinished, reading } = match self.shape.is_shared {
            true => self.tickets.take(work.partition, || self.tickets(&work, work.partitions))?,
            false => self.tickets(&work, 1)?.swap_remove(0),
        };
        let (mut input, coalescer) = (work.input()?, Coalescer::new(work.batch_rows()));
        Ok(coalescer.apply(work.stream(|work, output| async move {
            let built = built.await.map_err(DataFusionError::Shared)?;
            let mut prober = Prober::new(&self, &work, output)?;
            let table = match &*built {
                Built::Held(table) if table.rows.num_rows() == 0 && !self.shape.kind.keeps_probe() => return Ok(()),
                Built::Held(table) => table,
                Built::Spilled(spilled) => return spilled.join(&mut prober, input, reading).await,
            };
            while let Some(batch) = input.try_next().await? {
                prober.probe(table, &batch, &mut vec![false; batch.num_rows()], true).await?;
            }
            if unfinished.fetch_sub(1, AcqRel) == 1 {
                prober.finish(table).await?;
            }
            Ok(())
        })))
    }
}
