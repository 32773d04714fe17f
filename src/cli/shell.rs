//! Runs scripts in a session, and reports on each statement as Hive's command line does.

use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{env, fs};

use clap::ValueEnum;
use combdb_engine::{Outcome, Report, Session};
use combdb_hiveql::ast::{Command, Statement};
use combdb_hiveql::{is_command, is_complete, parse_statement, split_script};

use crate::arguments::{Arguments, Format};
use crate::console::Console;
use crate::failure::{Failure, Result};
use crate::interrupt::{INTERRUPTED, Interrupt};
use crate::output::Output;
use crate::terminal::Style;

/// Scripts that SOURCE each other, one inside another.
pub const MAX_SOURCE_DEPTH: usize = 50;

pub struct Shell {
    pub session: Session,
    pub console: Console,
    pub interrupt: Interrupt,
    /// The flag, which holds while `combdb.cli.format` is `auto` and so outlasts a RESET.
    format: Option<Format>,
    verbose: bool,
    reads_stdin: bool,
    source_depth: usize,
}

impl Shell {
    /// Opens the session and runs the start-up files, which as in Hive are silent.
    pub fn start(arguments: &Arguments) -> Result<Self> {
        let mut settings = arguments.definitions.settings();
        if arguments.outputformat == Some(Format::Csv) {
            settings.insert(0, ("hive.cli.print.header".into(), "true".into()));
        }
        let mut session = arguments.location.open(settings, None)?.session()?;
        let console = Console::default();
        console.listen_to(&mut session);
        if let Some(database) = &arguments.database {
            use_database(&mut session, database)?;
        }
        let interrupt = Interrupt::watch(session.monitor())?;
        let format = arguments.outputformat.or(arguments.silent.then_some(Format::Tsv));
        let mut shell = Self {
            session,
            console,
            interrupt,
            format,
            verbose: arguments.verbose,
            reads_stdin: false,
            source_depth: 0,
        };
        shell.console.set_silent(true);
        start_up_files(&arguments.init).iter().try_for_each(|path| shell.run_file(path))?;
        shell.console.set_silent(arguments.silent);
        Ok(shell)
    }

    pub fn run_file(&mut self, path: &Path) -> Result<()> {
        let script = read_script(&mut self.session, &self.interrupt, path)?;
        self.run_script(&script, Some(&path.display().to_string()), 1)
    }

    /// Runs each statement as soon as its line has arrived, so that another program can hold a dialogue.
    pub fn run_stdin(&mut self) -> Result<()> {
        self.reads_stdin = true;
        let mut script = String::new();
        let mut first_line = 1;
        loop {
            let length = self.interrupt.while_idle(|| io::stdin().lock().read_line(&mut script))?;
            let length = length.map_err(|cause| Failure::at(Path::new("stdin"), cause))?;
            if length == 0 || script.trim_end().ends_with(';') && is_complete(&script) {
                self.run_script(&script, Some("stdin"), first_line)?;
                first_line += script.lines().count();
                script.clear();
            }
            if length == 0 {
                return Ok(());
            }
        }
    }

    /// Stops at the first statement that fails, having said why, unless `hive.cli.errors.ignore` is on.
    pub fn run_script(&mut self, script: &str, name: Option<&str>, first_line: usize) -> Result<()> {
        for statement in split_script(script) {
            self.interrupt.check()?;
            let failure = match self.run_statement(&statement.text) {
                // Nobody wants the rest of these rows, but the statements after them may write.
                Ok(()) | Err(Failure::OutputClosed) => continue,
                Err(Failure::Quit) => return Err(Failure::Quit),
                Err(failure) => failure,
            };
            self.report_failure(&failure, &statement.text, name, first_line + statement.line as usize - 1);
            let code = failure.exit_code();
            if code == INTERRUPTED || self.session.setting("hive.cli.errors.ignore") != Some("true") {
                return Err(Failure::Exit(code));
            }
        }
        Ok(())
    }

    fn run_statement(&mut self, text: &str) -> Result<()> {
        if self.verbose {
            self.console.say(Style::Plain, &self.session.hide_secrets(text));
        }
        if self.reads_stdin {
            refuse_stdin(text)?;
        }
        let started = Instant::now();
        let (console, monitor) = (self.console.clone(), self.session.monitor());
        let is_sql = !is_command(text);
        let run = |shell: &mut Self| {
            let outcome = shell.session.execute(text)?;
            shell.show(outcome, text, is_sql)
        };
        let fetched = if is_sql { console.with_progress(&monitor, || run(self)) } else { run(self) }?;
        if is_sql {
            self.report_success(&monitor.report(), started, fetched);
        }
        Ok(())
    }

    /// Returns the number of rows.
    fn show(&mut self, outcome: Outcome, text: &str, is_sql: bool) -> Result<usize> {
        let format = self.session.setting("combdb.cli.format").and_then(|name| Format::from_str(name, true).ok());
        let mut output = Output::new(&self.session, &self.console, format.or(self.format));
        match outcome {
            Outcome::Rows(rows) => return output.print_rows(rows, text),
            Outcome::Done if is_sql => self.console.info("OK"),
            Outcome::Done => {}
            Outcome::Bytes(mut bytes) => match output.copy(&mut bytes, &self.interrupt) {
                // A shell command may do more than print, so it is not cut short.
                Err(Failure::OutputClosed) if text.starts_with('!') => drain(bytes, &self.interrupt)?,
                copied => copied?,
            },
            Outcome::Script { name, text } => self.source(&name, &text)?,
            Outcome::Quit => return Err(Failure::Quit),
        }
        Ok(0)
    }

    fn source(&mut self, name: &str, script: &str) -> Result<()> {
        check_depth(name, self.source_depth)?;
        self.source_depth += 1;
        let result = self.run_script(script, Some(name), 1);
        self.source_depth -= 1;
        result
    }

    fn report_success(&self, report: &Report, started: Instant, fetched: usize) {
        report.notices.iter().for_each(|notice| self.console.warn(notice));
        let Report { bytes_read, bytes_written, bytes_spilled, .. } = *report;
        if bytes_read + bytes_written + bytes_spilled > 0 {
            // What is spilled is read back once.
            let local = format!(" Local Read: {bytes_spilled} Local Write: {bytes_spilled}");
            let local = if bytes_spilled > 0 { local.as_str() } else { "" };
            self.console.info(&format!("HDFS Read: {bytes_read} HDFS Write: {bytes_written}{local}"));
        }
        let fetched = if fetched > 0 { format!(", Fetched: {fetched} row(s)") } else { String::new() };
        self.console.info(&format!("Time taken: {:.3} seconds{fetched}", started.elapsed().as_secs_f64()));
    }

    /// `line` is the script's line on which the statement starts.
    fn report_failure(&self, failure: &Failure, text: &str, script_name: Option<&str>, line: usize) {
        let Some(message) = failure.message() else { return };
        self.console.say(Style::Red, &message);
        let position = match failure {
            Failure::Statement(error) => error.position(),
            _ => None,
        };
        if let (Some(position), Ok(parsed)) = (position, self.session.substitute(text)) {
            self.console.point_at(&self.session.hide_secrets(&parsed), position);
        }
        if let Some(name) = script_name {
            let line = line + position.map_or(0, |position| position.line as usize - 1);
            self.console.say(Style::Dim, &format!("  at {name}:{line}"));
        }
    }
}

pub fn use_database(session: &mut Session, name: &str) -> Result<()> {
    Ok(session.execute(&format!("USE `{}`", name.replace('`', "``"))).map(drop)?)
}

/// From a local path, or from a URI such as `file:///job.hql`.
pub fn read_script(session: &mut Session, interrupt: &Interrupt, path: &Path) -> Result<String> {
    let read = || match path.to_str().filter(|text| text.contains(":/") && !path.exists()) {
        Some(uri) => session.read_script(uri).map_err(|error| error.message().to_owned()),
        None => fs::read_to_string(path).map_err(|cause| format!("{}: {cause}", path.display())),
    };
    interrupt.while_idle(read)?.map_err(Failure::Unreadable)
}

/// `depth` is the number of scripts around the one called `name`.
pub fn check_depth(name: &str, depth: usize) -> Result<()> {
    if depth >= MAX_SOURCE_DEPTH {
        return Err(Failure::Other(format!("{name}: SOURCE is nested more than {MAX_SOURCE_DEPTH} deep")));
    }
    Ok(())
}

/// For a script on stdin, whose later statements `dfs -put -` would take for data.
pub fn refuse_stdin(text: &str) -> Result<()> {
    match is_command(text).then(|| parse_statement(text)) {
        Some(Ok(Statement::Command(Command::Dfs(words)))) if words.iter().any(|word| word == "-") => {
            Err(Failure::Other("dfs cannot read stdin, which holds the script: run it with -e or -f".into()))
        }
        _ => Ok(()),
    }
}

pub fn drain(mut bytes: impl Read, interrupt: &Interrupt) -> Result<()> {
    let mut unwanted = vec![0; 1 << 16];
    while bytes.read(&mut unwanted)? > 0 {
        interrupt.check()?;
    }
    Ok(())
}

/// The `-i` files, or without any, each `.hiverc` that there is.
fn start_up_files(given: &[PathBuf]) -> Vec<PathBuf> {
    if !given.is_empty() {
        return given.to_vec();
    }
    let folders = env::var_os("HIVE_CONF_DIR").map(PathBuf::from).into_iter().chain(env::home_dir());
    folders.map(|folder| folder.join(".hiverc")).filter(|path| path.is_absolute() && path.is_file()).collect()
}
