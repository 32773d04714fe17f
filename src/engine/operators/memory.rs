//! Divides a statement's memory limit among its operators.
//!
//! DataFusion's own pools refuse whoever asks last, which is often a merge that needs a little room to spill with. This
//! one refuses only those who can do something about it, and does so early enough to leave that room.

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use combdb_threads::lock;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};
use tokio::task;

/// With less, an operator would spill after every batch.
const LEAST_SHARE: usize = 8 << 20;
/// Never refused, so that a large join does not fail the running total beside it.
const TRIFLE: usize = 1 << 20;

thread_local! {
    /// The task on this thread whose operator has just been handed a batch. Only then can it answer a refusal by
    /// spilling. The inner `None` is the caller of `block_on`.
    static HAS_NEW_BATCH: Cell<Option<Option<task::Id>>> = const { Cell::new(None) };
}

/// Lasts from the moment that an operator is handed a batch until it asks for the next, or drops its input.
pub(super) struct NewBatch(());

impl NewBatch {
    pub fn begin() -> Self {
        HAS_NEW_BATCH.set(Some(task::try_id()));
        Self(())
    }
}

impl Drop for NewBatch {
    fn drop(&mut self) {
        HAS_NEW_BATCH.set(None);
    }
}

/// How many spilled runs a sort reads at once. A join has two sorts on each core, and each run holds a few batches.
pub(crate) fn runs_per_merge(limit: usize, cores: usize) -> usize {
    const BYTES_PER_RUN: usize = 16 << 20;
    (limit / (2 * cores * BYTES_PER_RUN)).clamp(4, 128)
}

#[derive(Debug)]
pub(crate) struct Budget {
    limit: usize,
    spillers: AtomicUsize,
    /// By [`Role`].
    used: [AtomicUsize; 4],
    /// Only when spills are forced: how much each spiller may hold, by its id.
    allowances: Option<Mutex<HashMap<usize, usize>>>,
}

#[derive(Clone, Copy)]
enum Role {
    /// Collects rows, and spills when it is refused.
    Spiller,
    /// Merges what a sort has collected, or as many spilled runs at a time as it is given room for.
    RunMerger,
    /// Holds one batch of each partition.
    PartitionMerger,
    /// Fails when it is refused, as a hash join does.
    Holder,
}

impl Role {
    /// DataFusion tells its consumers apart only by name. Nothing else here depends on its wording, and the test below
    /// fails when it is upgraded.
    fn of(consumer: &MemoryConsumer) -> Self {
        match consumer.name() {
            name if consumer.can_spill() || name.starts_with("SMJStream") => Self::Spiller,
            name if name.starts_with("ExternalSorterMerge") => Self::RunMerger,
            name if name.starts_with("SortPreservingMerge") => Self::PartitionMerger,
            _ => Self::Holder,
        }
    }
}

impl Budget {
    pub fn new(limit: usize, forces_spills: bool) -> Self {
        let allowances = forces_spills.then(Mutex::default);
        Self { limit, spillers: AtomicUsize::new(0), used: Default::default(), allowances }
    }

    /// A spiller is allowed nothing at first, and twice as much after each spill, so that a large input ends too.
    fn forces_spill(&self, reservation: &MemoryReservation, wanted: usize) -> bool {
        let Some(allowances) = &self.allowances else { return false };
        // Having spilled, it asks again.
        if HAS_NEW_BATCH.take() != Some(task::try_id()) || reservation.size() == 0 {
            return false;
        }
        let mut allowances = lock(allowances);
        let allowance = allowances.entry(reservation.consumer().id()).or_default();
        let is_over = wanted > *allowance;
        if is_over {
            *allowance = 2 * wanted;
        }
        is_over
    }

    fn used_by(&self, reservation: &MemoryReservation) -> &AtomicUsize {
        &self.used[Role::of(reservation.consumer()) as usize]
    }
}

impl MemoryPool for Budget {
    fn name(&self) -> &str {
        "combdb.memory.limit"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.spillers.fetch_add(consumer.can_spill().into(), Relaxed);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.spillers.fetch_sub(consumer.can_spill().into(), Relaxed);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.used_by(reservation).fetch_add(additional, Relaxed);
    }

    fn shrink(&self, reservation: &MemoryReservation, freed: usize) {
        self.used_by(reservation).fetch_sub(freed, Relaxed);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        // A sort holds its rows twice while it spills, and scans and writers need room too.
        let for_spillers = self.limit / 5;
        let share = (for_spillers / self.spillers.load(Relaxed).max(1)).max(LEAST_SHARE);
        let (own, of_role) = (reservation.size() + additional, self.used_by(reservation).load(Relaxed) + additional);
        let is_first_batch = reservation.size() == 0;
        let is_granted = match Role::of(reservation.consumer()) {
            Role::Spiller if self.forces_spill(reservation, own) => false,
            Role::Spiller => is_first_batch || own <= share || of_role <= for_spillers,
            Role::RunMerger => is_first_batch || own <= for_spillers.max(4 * LEAST_SHARE),
            Role::PartitionMerger => true,
            // A hash join copies its rows once more when it has them all.
            Role::Holder => own <= TRIFLE || of_role <= self.limit / 3,
        };
        if !is_granted {
            let name = reservation.consumer().name();
            return Err(DataFusionError::ResourcesExhausted(format!("{name} asked for {} MB", own.div_ceil(1 << 20))));
        }
        self.grow(reservation, additional);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.used.iter().map(|used| used.load(Relaxed)).sum()
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.limit)
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.name(), self.limit)
    }
}

#[test]
fn the_names_of_consumers_were_checked_against_this_version() {
    assert_eq!(datafusion::DATAFUSION_VERSION, "55.3.0");
}
