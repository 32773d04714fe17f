//! GROUP BY. Its rows are the keys, and then a state or a value for each function.
//!
//! When memory runs out, a partial stage passes its groups on. A complete one spills them to buckets by their keys,
//! and then merges one bucket at a time.

mod expand;
mod partial;
mod table;

use std::sync::Arc;

use arrow::array::RecordBatch;
use combdb_functions::Aggregator;
use datafusion::common::Result;
use futures::TryStreamExt;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub(crate) use expand::{Cell, Expand};

use super::batches::slices;
use super::memory::Reservation;
use super::spill::{Buckets, Page};
use super::step::Output;
use super::{Batches, Operator, Plan, Work, names_at};
use table::Table;

/// Whether grouping pays is judged after so many rows.
const TRIAL_ROWS: usize = 1 << 16;
/// Rows that are still together after so many divisions by hash are taken to be of one group.
const MOST_DIVISIONS: u64 = 6;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Aggregate<A = Aggregator> {
    pub keys: Vec<usize>,
    pub functions: Vec<(A, Reads)>,
    pub stage: Stage,
    /// Any so many groups will do.
    pub enough: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Reads {
    Arguments(Vec<usize>),
    States(usize),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Stage {
    /// Yields states, and may yield a group many times.
    Partial,
    /// Yields the states of each group once.
    States,
    Values,
}

impl Aggregate {
    /// The stage that reads this one's states.
    pub fn merging(&self, stage: Stage) -> Self {
        let functions =
            self.functions.iter().zip(self.keys.len()..).map(|((it, _), place)| (it.clone(), Reads::States(place)));
        Self { keys: (0..self.keys.len()).collect(), functions: functions.collect(), stage, enough: self.enough }
    }
}

/// One partition of a stage, while it runs.
struct Grouping {
    work: Work,
    output: Output,
    memory: Reservation,
}

impl Grouping {
    /// Yields the groups, or else returns the buckets that it has spilled them to.
    async fn group(&mut self, stage: &Aggregate, mut input: Batches, depth: u64) -> Result<Option<Buckets>> {
        let (mut table, mut buckets) = (None::<Table>, None::<Buckets>);
        // Once nearly every row is a group of its own, they are spilled without being looked up.
        let (mut is_futile, mut trial) = (false, (0, 0));
        while let Some(batch) = input.try_next().await? {
            if is_futile {
                self.set_aside(stage, Table::states_of_rows(stage, &batch)?, &mut buckets, depth).await?;
                continue;
            }
            let groups = match &mut table {
                Some(table) => table,
                None => table.insert(Table::new(stage, &batch.schema())?),
            };
            trial = (trial.0 + batch.num_rows(), trial.1 + groups.add(stage, &batch)?);
            if stage.enough.is_some_and(|enough| groups.count() >= enough) {
                buckets = None;
                break;
            }
            let can_divide = groups.count() > 1 && depth < MOST_DIVISIONS;
            let is_full = !self.memory.try_hold(groups.room());
            if is_full && !can_divide {
                self.memory.insist(groups.room(), "the result of one group")?;
            }
            if trial.0 >= TRIAL_ROWS && is_full {
                is_futile = trial.1 > trial.0 / 5 * 4 && stage.enough.is_none();
                trial = (0, 0);
            }
            if let Some(groups) = table.take_if(|_| is_futile || (is_full && can_divide)) {
                self.set_aside(stage, groups.into_states()?, &mut buckets, depth).await?;
                self.memory.hold(0);
            }
        }
        drop(input);
        if table.is_none() && stage.keys.is_empty() {
            table = Some(Table::new(stage, &self.work.schema)?);
        }
        match table {
            Some(groups) if buckets.is_some() => {
                self.set_aside(stage, groups.into_states()?, &mut buckets, depth).await?
            }
            Some(groups) if stage.stage == Stage::Values => self.emit(groups.into_values()?).await?,
            Some(groups) => self.emit(groups.into_states()?).await?,
            None => {}
        }
        self.memory.hold(0);
        Ok(buckets)
    }

    async fn set_aside(
        &mut self,
        stage: &Aggregate,
        states: RecordBatch,
        buckets: &mut Option<Buckets>,
        depth: u64,
    ) -> Result<()> {
        let Work { running, partitions, .. } = &self.work;
        let buckets =
            buckets.get_or_insert_with(|| Buckets::new(running, *partitions, (0..stage.keys.len()).collect(), depth));
        for batch in slices(states, self.work.batch_rows()) {
            buckets.push(&batch)?;
            super::step::take_turns().await;
        }
        Ok(())
    }

    async fn emit(&mut self, groups: RecordBatch) -> Result<()> {
        for batch in slices(self.work.batch(groups.columns().to_vec(), groups.num_rows())?, self.work.batch_rows()) {
            self.output.emit(batch).await;
        }
        Ok(())
    }
}

impl Operator for Aggregate {
    fn describe(&self, inputs: &[Plan]) -> String {
        let call = |(aggregator, reads): &(Aggregator, Reads)| match reads {
            Reads::Arguments(columns) if columns.is_empty() => format!("{aggregator:?}(*)"),
            Reads::Arguments(columns) => format!("{aggregator:?}({})", names_at(&inputs[0], columns)),
            Reads::States(_) => format!("{aggregator:?}"),
        };
        let name = if self.stage == Stage::Partial { "Partial aggregate" } else { "Aggregate" };
        let keys = (!self.keys.is_empty()).then(|| format!("by=[{}]", names_at(&inputs[0], &self.keys)));
        format!("{name}: {}", keys.into_iter().chain(self.functions.iter().map(call)).join(", "))
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        let input = work.input()?;
        Ok(work.stream(|work, output| async move {
            let mut grouping = Grouping { memory: work.memory(), work, output };
            if self.stage == Stage::Partial {
                return grouping.group_partly(&self, input).await;
            }
            let (mut spilled, mut waiting) = (grouping.group(&self, input, 0).await?.zip(Some(1)), Vec::new());
            loop {
                if let Some((buckets, depth)) = spilled {
                    waiting.extend(buckets.finish()?.into_iter().map(|bucket| (bucket.pages, depth)));
                }
                let Some((pages, depth)) = waiting.pop() else { return Ok(()) };
                spilled =
                    grouping.group(&self.merging(self.stage), Page::stream(pages), depth).await?.zip(Some(depth + 1));
                super::step::take_turns().await;
            }
        }))
    }
}
