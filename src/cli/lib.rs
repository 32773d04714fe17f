//! The `combdb` command.
//!
//! The life of a run:
//! 1. `arguments` reads the command line.
//! 2. `shell` opens a session, and runs the start-up files and then the scripts, or what is typed at the `prompt`.
//! 3. `output` prints each result on stdout, and `console` has everything that goes to stderr.
//!
//! `combdb test` is in `suite`, `combdb serve` in `serve`, and `combdb scheduler` and `executor` in `cluster`.
//! Under the name `hive`, `beeline`, `hdfs` or `hadoop`, a run starts in `shims`.

mod arguments;
mod cluster;
mod console;
mod failure;
mod interrupt;
mod output;
mod prompt;
mod serve;
mod shell;
mod shims;
mod suite;
mod terminal;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::thread;

use clap::CommandFactory;

use crate::arguments::{Arguments, Subcommand};
use crate::failure::{Failure, Result};
pub use crate::shell::MAX_SOURCE_DEPTH;
use crate::shell::Shell;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Planning recurses once for each level of an expression. Pages that are never touched cost nothing.
pub const STACK_BYTES: usize = 256 << 20;

/// mimalloc returns free memory to the system every second, and having it zeroed again takes a third of a long write.
/// So it keeps it, unless the process has outgrown its limit. Call this before any other thread allocates.
pub fn tune_allocator() {
    const PURGE_DELAY_MILLISECONDS: libmimalloc_sys::mi_option_t = 15;
    // SAFETY: options may be set while only one thread uses the allocator.
    unsafe { libmimalloc_sys::mi_option_set_default(PURGE_DELAY_MILLISECONDS, 30_000) }
    // SAFETY: any thread may collect at any time.
    combdb_engine::release_memory_with(|| unsafe { libmimalloc_sys::mi_collect(true) });
}

/// Takes the program's name and its arguments, and returns the exit code.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    let words = Vec::from_iter(words);
    let worker =
        thread::Builder::new().stack_size(STACK_BYTES).spawn(move || shims::run(&words).unwrap_or_else(|| run(words)));
    let result = worker.map_err(Failure::from).and_then(|worker| worker.join().unwrap_or(Err(Failure::Exit(101))));
    result.map_or_else(Failure::report, |()| 0)
}

fn run(words: Vec<OsString>) -> Result<()> {
    let program = words.first().cloned().unwrap_or_default();
    let arguments = Arguments::from_words(words);
    match &arguments.subcommand {
        Some(Subcommand::Test(options)) => suite::run(options),
        Some(Subcommand::Serve(options)) => serve::run(options),
        Some(Subcommand::Scheduler(options)) => cluster::scheduler(options),
        Some(Subcommand::Executor(options)) => cluster::executor(options),
        Some(Subcommand::Shims(options)) => shims::links::make(&program, options),
        Some(Subcommand::Password { user }) => serve::print_password_line(user),
        Some(Subcommand::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "combdb", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
        None => run_statements(&arguments),
    }
}

fn run_statements(arguments: &Arguments) -> Result<()> {
    let mut shell = Shell::start(arguments)?;
    if let Some(path) = &arguments.file {
        shell.run_file(path)
    } else if !arguments.execute.is_empty() {
        arguments.execute.iter().try_for_each(|script| shell.run_script(script, None, 1))
    } else if io::stdin().is_terminal() {
        prompt::run(shell)
    } else {
        shell.run_stdin()
    }
}
