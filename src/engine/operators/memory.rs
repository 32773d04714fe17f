//! Counts what operators hold. All statements of a process draw on one pool, and an operator that is refused spills.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use datafusion::common::{DataFusionError, Result};

use super::Resources;

static HELD: AtomicUsize = AtomicUsize::new(0);

static RELEASE: OnceLock<fn()> = OnceLock::new();

/// Names a function that has the program's allocator return its free memory to the system. A running statement calls
/// it whenever the process has outgrown `combdb.memory.limit`. Only the first that is named counts.
pub fn release_memory_with(release: fn()) {
    RELEASE.get_or_init(|| release);
}

/// Free memory that an allocator keeps can be as much again as all that is in use.
pub(super) fn release_if_over(limit: usize) {
    /// For the program itself.
    const ALLOWANCE: usize = 32 << 20;
    let resident_bytes = || {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        Some(status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse::<usize>().ok()? << 10)
    };
    if let Some(release) = RELEASE.get()
        && resident_bytes().is_some_and(|bytes| bytes.saturating_sub(ALLOWANCE) > limit)
    {
        release();
    }
}

/// Never refused, since with less an operator would spill after every batch.
const TRIFLE: usize = 1 << 20;

pub(super) struct Reservation {
    bytes: usize,
    limit: usize,
    /// What all operators may hold. The rest of the limit is for scans, writers and the batches on their way.
    pool: usize,
    share: usize,
    /// Only when spills are forced. It starts at nothing and doubles with each refusal, so that a large input ends too.
    allowance: Option<usize>,
}

impl Reservation {
    /// For one of so many that hold the same kind of thing.
    pub fn new(resources: &Resources, sharers: usize) -> Self {
        let (limit, pool) = (resources.memory, resources.memory / 2);
        let share = (pool / 4 * 3 / sharers).max(TRIFLE);
        Self { bytes: 0, limit, pool, share, allowance: resources.forces_spills.then_some(0) }
    }

    /// The most that it can be granted.
    pub fn share(&self) -> usize {
        self.share
    }

    /// Whether it may hold so much in all.
    pub fn try_hold(&mut self, bytes: usize) -> bool {
        if let Some(allowance) = self.allowance.as_mut().filter(|allowance| bytes > **allowance) {
            *allowance = 2 * bytes;
            return false;
        }
        let of_all = HELD.load(Relaxed).saturating_sub(self.bytes) + bytes;
        // One that comes late still gets enough to make headway.
        let most_of_all = if bytes <= self.share / 8 { self.pool / 4 * 5 } else { self.pool };
        let is_granted = bytes <= TRIFLE.max(self.bytes) || (bytes <= self.share && of_all <= most_of_all);
        if is_granted {
            self.hold(bytes);
        }
        is_granted
    }

    /// For what cannot be spilled. It fails only if that alone is past the limit.
    pub fn insist(&mut self, bytes: usize, what: &str) -> Result<()> {
        if bytes > self.limit.max(8 * TRIFLE) {
            return Err(DataFusionError::ResourcesExhausted(format!("{what} takes over {} MB", bytes >> 20)));
        }
        self.hold(bytes);
        Ok(())
    }

    pub fn hold(&mut self, bytes: usize) {
        HELD.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
        self.bytes = bytes;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.hold(0);
    }
}
