//! `combdb test`: runs sqllogictest files in parallel, each in a fresh warehouse.

mod connection;
mod file;
mod junit;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::STACK_BYTES;
use crate::arguments::TestOptions;
use crate::failure::{Failure, Result};
use crate::terminal::{Screen, Style, printable};

/// How one file fared.
struct Verdict {
    path: PathBuf,
    time: Duration,
    /// Empty if it passed.
    failures: Vec<String>,
}

pub fn run(options: &TestOptions) -> Result<()> {
    let started = Instant::now();
    let mut paths = Vec::new();
    for path in &options.paths {
        paths.extend(find_tests(path)?);
    }
    paths.sort();
    paths.dedup();
    let mut verdicts = run_all(&paths, options)?;
    verdicts.sort_by(|left, right| left.path.cmp(&right.path));
    if let Some(path) = &options.junit {
        fs::write(path, junit::report(&verdicts, started.elapsed())).map_err(|cause| Failure::at(path, cause))?;
    }
    let failed = verdicts.iter().filter(|verdict| !verdict.failures.is_empty()).count();
    let seconds = started.elapsed().as_secs_f64();
    print(&format!("\n{} passed, {failed} failed, in {seconds:.2} s\n", verdicts.len() - failed));
    if failed > 0 { Err(Failure::Exit(1)) } else { Ok(()) }
}

/// The exit status gives the verdict even if nobody reads this.
fn print(text: &str) {
    let _ = io::stdout().write_all(text.as_bytes());
}

fn find_tests(path: &Path) -> Result<Vec<PathBuf>> {
    if !fs::metadata(path).map_err(|cause| Failure::at(path, cause))?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let pattern = format!("{}/**/*.slt", glob::Pattern::escape(&path.to_string_lossy()));
    let found = glob::glob(&pattern).map_err(|cause| Failure::at(path, cause))?;
    let found: Vec<_> = found.collect::<Result<_, _>>().map_err(|cause| Failure::at(path, cause))?;
    if found.is_empty() { Err(Failure::at(path, "there are no .slt files in this folder")) } else { Ok(found) }
}

/// Prints each verdict as it arrives. The workers are threads of their own, since statements use rayon's pool.
fn run_all(paths: &[PathBuf], options: &TestOptions) -> Result<Vec<Verdict>> {
    let jobs = options.jobs.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let next = &AtomicUsize::new(0);
    let screen = Screen::of(io::stdout());
    thread::scope(|scope| {
        let (sender, verdicts) = mpsc::channel();
        for sender in vec![sender; jobs.min(paths.len())] {
            thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                while let Some(path) = paths.get(next.fetch_add(1, Ordering::Relaxed)) {
                    let started = Instant::now();
                    let failures = file::run(path, options).unwrap_or_else(|cause| vec![cause.to_string()]);
                    let _ = sender.send(Verdict { path: path.clone(), time: started.elapsed(), failures });
                }
            })?;
        }
        Ok(verdicts.into_iter().inspect(|verdict| print(&verdict.describe(screen))).collect())
    })
}

impl Verdict {
    fn describe(&self, screen: Screen) -> String {
        let (style, word) = if self.failures.is_empty() { (Style::Green, "ok    ") } else { (Style::Red, "FAILED") };
        let mut text =
            format!("{} {} ({} ms)\n", screen.paint(style, word), self.path.display(), self.time.as_millis());
        for line in self.failures.iter().flat_map(|failure| failure.lines().chain([""])) {
            let style = match line.get(..4) {
                Some("-   ") => Style::Red,
                Some("+   ") => Style::Green,
                _ => Style::Plain,
            };
            text += &format!("    {}\n", screen.paint(style, &printable(line)));
        }
        text
    }
}
