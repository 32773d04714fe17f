//! Tells a Tab that asks for a completion from one that is part of pasted text.
//!
//! Most terminals mark a paste, and the line editor then inserts it whole. This is for those that do not.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustyline::{Cmd, ConditionalEventHandler, Event, EventContext, KeyCode, KeyEvent, Modifiers, RepeatCount};

use super::highlight::is_keyword;

/// Nobody types two keys this close together.
const PASTE_GAP: Duration = Duration::from_millis(15);

pub struct TabKey {
    last_key: Mutex<Instant>,
    /// Whether the line is not its statement's first.
    continuing: Arc<AtomicBool>,
}

impl TabKey {
    pub fn new(continuing: Arc<AtomicBool>) -> Self {
        Self { last_key: Mutex::new(Instant::now()), continuing }
    }
}

impl ConditionalEventHandler for TabKey {
    fn handle(&self, event: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let gap = std::mem::replace(&mut *self.last_key.lock().ok()?, Instant::now()).elapsed();
        if *event.get(0)? != KeyEvent(KeyCode::Tab, Modifiers::NONE) {
            return None;
        }
        let before = context.line().get(..context.pos())?;
        let after_token =
            before.ends_with([',', ';', '(', ')', '\t']) || before.rsplit([' ', '\t']).next().is_some_and(is_keyword);
        let is_pasted = gap < PASTE_GAP && (after_token || self.continuing.load(Relaxed));
        let is_indent = before.rsplit('\n').next()?.trim().is_empty();
        (is_indent || is_pasted).then_some(Cmd::SelfInsert(1, '\t'))
    }
}
