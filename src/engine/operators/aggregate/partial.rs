//! The stage before a shuffle. It groups rows for as long as that leaves far fewer, and never spills.

use datafusion::common::Result;
use futures::TryStreamExt;

use super::table::Table;
use super::{Aggregate, Expand, Grouping, TRIAL_ROWS};
use crate::operators::{Batches, operator_of};

/// A table of fewer groups is mostly in the cache, and may yet come to hold all keys.
const FEW_GROUPS: usize = 1 << 17;
/// So many rows go on ungrouped before the next trial.
const ROWS_AFTER_FAILURE: usize = 64 * TRIAL_ROWS;

/// The grouping of one kind of rows.
#[derive(Default)]
struct Attempt {
    table: Option<Table>,
    rows_to_pass: usize,
    trial_rows: usize,
    trial_groups: usize,
}

impl Grouping {
    pub(super) async fn group_partly(&mut self, stage: &Aggregate, mut input: Batches) -> Result<()> {
        // The copies of a batch come in turn. Each has its own keys, and a table of its own is narrower.
        let kinds = operator_of::<Expand>(&self.work.inputs[0]).map_or(1, |expand| expand.copies.len());
        let (mut attempts, mut turn) = (Vec::from_iter((0..kinds).map(|_| Attempt::default())), 0);
        while let Some(batch) = input.try_next().await? {
            turn = (turn + 1) % kinds;
            let attempt = &mut attempts[turn];
            if attempt.rows_to_pass > 0 {
                attempt.rows_to_pass = attempt.rows_to_pass.saturating_sub(batch.num_rows());
                self.emit(Table::states_of_rows(stage, &batch)?).await?;
                continue;
            }
            let table = match &mut attempt.table {
                Some(table) => table,
                None => attempt.table.insert(Table::new(stage, &batch.schema())?),
            };
            attempt.trial_groups += table.add(stage, &batch)?;
            attempt.trial_rows += batch.num_rows();
            let groups = table.count();
            if stage.enough.is_some_and(|enough| groups >= enough) {
                break;
            }
            if attempt.trial_rows >= TRIAL_ROWS && stage.enough.is_none() {
                let new_share = attempt.trial_groups as f64 / attempt.trial_rows as f64;
                (attempt.trial_rows, attempt.trial_groups) = (0, 0);
                if new_share > self.most_new_share(groups) {
                    attempt.rows_to_pass = ROWS_AFTER_FAILURE;
                    self.pass_on(std::slice::from_mut(attempt)).await?;
                }
            }
            let bytes = attempts.iter().flat_map(|attempt| &attempt.table).map(Table::room).sum();
            if !self.memory.try_hold(bytes) {
                self.pass_on(&mut attempts).await?;
                self.memory.hold(0);
            }
        }
        drop(input);
        self.pass_on(&mut attempts).await
    }

    /// A row that makes a new group is looked up again after the shuffle. That pays most where a shuffle is dear, or
    /// where a common key would hold up many cores.
    fn most_new_share(&self, groups: usize) -> f64 {
        match groups {
            ..FEW_GROUPS => 0.95,
            _ if self.work.running.resources.is_cluster || self.work.partitions > 8 => 0.8,
            _ => 0.3,
        }
    }

    async fn pass_on(&mut self, attempts: &mut [Attempt]) -> Result<()> {
        for table in attempts.iter_mut().filter_map(|attempt| attempt.table.take()) {
            self.emit(table.into_states()?).await?;
        }
        Ok(())
    }
}
