//! Everything that goes to stderr: messages, errors with their carets, and the progress bar.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use combdb_engine::{Message, Monitor, Report, Session};
use combdb_hiveql::ast::Position;
use unicode_width::UnicodeWidthStr;

use crate::terminal::{Screen, Style, byte_size, one_line, printable, shorten};

const QUIET_TIME: Duration = Duration::from_millis(500);
const REDRAW_TIME: Duration = Duration::from_millis(100);
const BAR_COLUMNS: usize = 24;
const ERASE_LINE: &str = "\r\x1b[K";

/// Shared by the threads that have something to say. A failed write is ignored: there is nowhere to report it.
#[derive(Clone, Default)]
pub struct Console(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    silent: bool,
    bar: Bar,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Bar {
    #[default]
    Off,
    Wanted,
    Drawn,
}

impl Console {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_silent(&self, silent: bool) {
        self.state().silent = silent;
    }

    pub fn is_silent(&self) -> bool {
        self.state().silent
    }

    /// A line that `-S` drops.
    pub fn info(&self, text: &str) {
        if !self.is_silent() {
            self.say(Style::Dim, text);
        }
    }

    pub fn warn(&self, text: &str) {
        self.say(Style::Yellow, &format!("WARNING: {text}"));
    }

    pub fn listen_to(&self, session: &mut Session) {
        let console = self.clone();
        session.on_message(move |message| match message {
            Message::Info(text) => console.info(text),
            Message::Warning(text) => console.warn(text),
        });
    }

    pub fn say(&self, style: Style, text: &str) {
        let mut state = self.state();
        state.erase_bar(Bar::Wanted);
        let line = format!("{}\n", Screen::of(io::stderr()).paint(style, &printable(text)));
        let _ = io::stderr().write_all(line.as_bytes());
    }

    /// On a terminal, shows the line of `statement` that holds `position`, with a caret under the place.
    pub fn point_at(&self, statement: &str, position: Position) {
        let screen = Screen::of(io::stderr());
        let line = statement.lines().nth(position.line.saturating_sub(1) as usize);
        if screen.is_terminal
            && let Some(line) = line
        {
            let (excerpt, caret) = excerpt(line, position.column as usize, screen.columns.max(20) - 2);
            self.say(Style::Plain, &format!("  {excerpt}"));
            self.say(Style::Red, &format!("  {}^", " ".repeat(caret)));
        }
    }

    /// Runs `work`, under a progress bar if it takes long.
    pub fn with_progress<T>(&self, monitor: &Monitor, work: impl FnOnce() -> T) -> T {
        if self.is_silent() || !Screen::of(io::stderr()).is_terminal {
            return work();
        }
        self.state().bar = Bar::Wanted;
        let started = Instant::now();
        let (working, done) = mpsc::channel::<()>();
        let result = thread::scope(|scope| {
            scope.spawn(move || {
                let mut pause = QUIET_TIME;
                while done.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                    self.draw_bar(&monitor.report(), started.elapsed());
                    pause = REDRAW_TIME;
                }
            });
            let _working = working;
            work()
        });
        self.end_progress();
        result
    }

    /// Takes the bar away for the rest of the statement, so that rows can use the screen.
    pub fn end_progress(&self) {
        let mut state = self.state();
        state.erase_bar(Bar::Off);
        state.bar = Bar::Off;
    }

    fn draw_bar(&self, report: &Report, elapsed: Duration) {
        let mut state = self.state();
        if state.bar != Bar::Off {
            state.bar = Bar::Drawn;
            let screen = Screen::of(io::stderr());
            let text = progress_line(report.input_bytes_done, report.input_bytes, elapsed);
            let line = format!("\r{}\x1b[K", screen.paint(Style::Cyan, &shorten(&text, screen.columns - 1)));
            let _ = io::stderr().write_all(line.as_bytes());
        }
    }
}

impl State {
    fn erase_bar(&mut self, next: Bar) {
        if self.bar == Bar::Drawn {
            let _ = io::stderr().write_all(ERASE_LINE.as_bytes());
            self.bar = next;
        }
    }
}

/// A bar of `columns` columns, of which the share `filled` is solid.
pub fn bar(filled: f64, columns: usize) -> String {
    let solid = ((filled * columns as f64).round() as usize).min(columns);
    "█".repeat(solid) + &"░".repeat(columns - solid)
}

fn progress_line(done: u64, total: u64, elapsed: Duration) -> String {
    let seconds = elapsed.as_secs_f64();
    if total == 0 {
        return format!("running, {seconds:.1} s");
    }
    let share = done.min(total) as f64 / total as f64;
    let time = match done {
        // Before the first byte and after the last, the bytes say nothing about the time left.
        _ if done == 0 || done >= total => format!("{seconds:.1} s so far"),
        _ => format!("{:.0} s left", (seconds / share - seconds).ceil()),
    };
    let percent = (share * 100.0).floor();
    format!("{} {percent:>3}%  {} of {}, {time}", bar(share, BAR_COLUMNS), byte_size(done), byte_size(total))
}

/// The part of `line` around its character `column` that fits in `columns`, and where that character is in it.
fn excerpt(line: &str, column: usize, columns: usize) -> (String, usize) {
    let line = line.replace('\t', " ");
    let (before, after) = line.split_at(line.char_indices().nth(column).map_or(line.len(), |(index, _)| index));
    let (before, after) = (one_line(before), one_line(after));
    let room = columns - after.width().clamp(1, columns / 3);
    let before: String = shorten(&before.chars().rev().collect::<String>(), room).chars().rev().collect();
    (format!("{before}{}", shorten(&after, columns.saturating_sub(before.width()))), before.width())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caret_counts_columns_of_the_screen() {
        assert_eq!(excerpt("select\t'東京', x", 13, 80), ("select '東京', x".to_owned(), 15));
        let (text, caret) = excerpt(&format!("{}X{}", "a".repeat(99), "b".repeat(99)), 99, 30);
        assert_eq!((text.width(), text.chars().nth(caret)), (30, Some('X')));
    }

    #[test]
    fn progress_shows_bytes_and_time_left() {
        let line = progress_line(1 << 20, 4 << 20, Duration::from_secs(2));
        assert_eq!(line, "██████░░░░░░░░░░░░░░░░░░  25%  1.0 MB of 4.0 MB, 6 s left");
    }
}
