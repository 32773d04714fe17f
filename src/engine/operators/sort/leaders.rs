//! Drops rows that cannot rank among the first few of their group, before they are shuffled and sorted.
//!
//! It goes by a prefix of the first sort key, and keeps all that tie in that. The window above does the ranking.

use std::sync::Arc;

use arrow::array::RecordBatch;
use combdb_kernels::{Numbering, compact_batch, pack_bits, set_places, sort_prefixes, take_batch};
use datafusion::common::Result;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::SortKey;
use crate::operators::{Batches, Coalescer, Operator, Plan, Work, columns_at, names_at};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Leaders {
    pub groups: Vec<usize>,
    pub key: SortKey,
    /// At least 1.
    pub count: usize,
    /// As in `dense_rank`.
    pub ties_count_once: bool,
}

impl Leaders {
    /// Each group has room for its count from the start.
    pub const MOST: usize = 128;
}

/// Rows that have led when they came.
struct Candidates {
    rows: RecordBatch,
    groups: Vec<u32>,
    prefixes: Vec<u128>,
}

struct Race<'a> {
    of: &'a Leaders,
    groups: Numbering,
    /// The best prefixes of each group, in order.
    best: Vec<u128>,
    candidates: Vec<Candidates>,
    bytes: usize,
    /// Rows that have been overtaken are dropped when it holds so much.
    next_check: usize,
}

impl<'a> Race<'a> {
    const FIRST_CHECK: usize = 64 << 20;

    fn new(of: &'a Leaders, work: &Work) -> Result<Self> {
        let groups = Numbering::new(of.groups.iter().map(|column| work.schema.field(*column).data_type()))?;
        Ok(Self { of, groups, best: Vec::new(), candidates: Vec::new(), bytes: 0, next_check: Self::FIRST_CHECK })
    }

    fn memory(&self) -> usize {
        self.bytes + self.groups.bytes() + self.best.capacity() * size_of::<u128>()
    }

    fn add(&mut self, rows: RecordBatch) -> Result<()> {
        let Leaders { count, key, ties_count_once, .. } = *self.of;
        let groups = self.groups.number(&columns_at(&rows, &self.of.groups), rows.num_rows())?;
        let prefixes = sort_prefixes(rows.column(key.column), key.options())?;
        self.best.resize(self.groups.count() * count, u128::MAX);
        for (&group, &prefix) in groups.iter().zip(&prefixes) {
            match &mut self.best[group as usize * count..][..count] {
                [best] => *best = prefix.min(*best),
                best if prefix < best[count - 1] && !(ties_count_once && best.contains(&prefix)) => {
                    let place = best.partition_point(|better| *better < prefix);
                    best.copy_within(place..count - 1, place + 1);
                    best[place] = prefix;
                }
                _ => {}
            }
        }
        self.keep_leading(Candidates { rows, groups, prefixes })
    }

    fn keep_leading(&mut self, Candidates { rows, groups, prefixes }: Candidates) -> Result<()> {
        let worst = |group: u32| self.best[(group as usize + 1) * self.of.count - 1];
        let leads: Vec<_> = groups.iter().zip(&prefixes).map(|(&group, &prefix)| prefix <= worst(group)).collect();
        let kept = set_places(&pack_bits(&leads, |leads| leads));
        if !kept.is_empty() {
            let (rows, bytes) = compact_batch(&take_batch(&rows, &kept)?)?;
            let (groups, prefixes) = kept.iter().map(|&row| (groups[row as usize], prefixes[row as usize])).unzip();
            self.candidates.push(Candidates { rows, groups, prefixes });
            self.bytes += bytes + kept.len() * (size_of::<u32>() + size_of::<u128>());
        }
        Ok(())
    }

    fn drop_overtaken(&mut self) -> Result<()> {
        self.bytes = 0;
        std::mem::take(&mut self.candidates).into_iter().try_for_each(|candidates| self.keep_leading(candidates))?;
        self.next_check = Self::FIRST_CHECK.max(3 * self.bytes);
        Ok(())
    }
}

impl Operator for Leaders {
    fn describe(&self, inputs: &[Plan]) -> String {
        let (groups, key) = (names_at(&inputs[0], &self.groups), SortKey::list(&[self.key], &inputs[0]));
        format!("Top rows: first={}, of each=[{groups}], by=[{key}]", self.count)
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        let (mut input, coalescer) = (work.input()?, Coalescer::new(work.batch_rows()));
        Ok(coalescer.apply(work.stream(|work, mut output| async move {
            let (mut race, mut memory, mut is_done) = (Race::new(&self, &work)?, work.memory(), false);
            while !is_done {
                match input.try_next().await? {
                    Some(batch) => race.add(batch)?,
                    None => is_done = true,
                }
                let is_full = !memory.try_hold(race.memory());
                if is_done || is_full || race.bytes > race.next_check {
                    race.drop_overtaken()?;
                }
                // Starting anew lets more rows through, but drops none that leads.
                if is_done || (is_full && !memory.try_hold(2 * race.memory())) {
                    for candidates in std::mem::replace(&mut race, Race::new(&self, &work)?).candidates {
                        output.emit(candidates.rows).await;
                    }
                }
            }
            Ok(())
        })))
    }
}
