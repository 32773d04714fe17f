//! Ctrl-C: the first cancels the running statement, and a second ends the process.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use combdb_engine::Monitor;
use signal_hook::consts::SIGINT;
use signal_hook::iterator::Signals;

use crate::failure::{Failure, Result};

/// What a shell reports for a process that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;

pub struct Interrupt {
    requested: Arc<AtomicBool>,
}

impl Interrupt {
    pub fn watch(monitor: Monitor) -> io::Result<Self> {
        let requested = Arc::new(AtomicBool::new(false));
        // Handlers run in this order, so only a signal that finds the flag set ends the process.
        signal_hook::flag::register_conditional_default(SIGINT, requested.clone())?;
        signal_hook::flag::register(SIGINT, requested.clone())?;
        let mut signals = Signals::new([SIGINT])?;
        thread::Builder::new().spawn(move || signals.forever().for_each(|_| monitor.cancel()))?;
        Ok(Self { requested })
    }

    /// Fails if Ctrl-C was pressed since the last [`Self::forget`].
    pub fn check(&self) -> Result<()> {
        if self.requested.load(SeqCst) { Err(Failure::Exit(INTERRUPTED)) } else { Ok(()) }
    }

    pub fn forget(&self) {
        self.requested.store(false, SeqCst);
    }

    /// Runs `wait`, which has nothing to cancel, so that one Ctrl-C ends the process.
    pub fn while_idle<T>(&self, wait: impl FnOnce() -> T) -> Result<T> {
        self.check()?;
        self.requested.store(true, SeqCst);
        let result = wait();
        self.forget();
        Ok(result)
    }
}
