//! `beeline`: BeeLine's flags, commands, formats and exit statuses, over a session on the local warehouse.

mod flags;
mod layout;
mod url;

use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::time::Instant;

use combdb_engine::{Client, Outcome, Rows, Session};
use combdb_hiveql::{is_complete, split_script};

use self::flags::{Flags, Options, USAGE};
use self::layout::Layout;
use self::url::Url;
use super::{HDFS_PATHS, export, location};
use crate::console::Console;
use crate::failure::{Failure, Result};
use crate::interrupt::{INTERRUPTED, Interrupt};
use crate::output::{Output, printers};
use crate::shell::{check_depth, drain, read_script, refuse_stdin, use_database};
use crate::terminal::{Style, counted};

const WRONG_ARGUMENTS: u8 = 255;
const SCRIPT_FAILED: u8 = 2;

struct BeeLine {
    session: Session,
    console: Console,
    interrupt: Interrupt,
    options: Options,
    /// Those of the flags, which override a URL's.
    settings: Vec<(String, String)>,
    has_named_host: bool,
    reads_stdin: bool,
    depth: usize,
}

pub(super) fn run(words: Vec<String>) -> Result<()> {
    let console = Console::default();
    let mut flags = Flags::parse(words, &console).map_err(|failure| failure.reported_as(WRONG_ARGUMENTS))?;
    if flags.wants_help {
        return Ok(io::stdout().write_all(USAGE.as_bytes())?);
    }
    if flags.file.is_some() && !flags.scripts.is_empty() {
        return Err(Failure::Other("-e and -f cannot be given together".into()));
    }
    let status = if flags.scripts.is_empty() { SCRIPT_FAILED } else { 1 };
    let mut beeline = BeeLine::start(&mut flags, console).map_err(|failure| failure.reported_as(status))?;
    let started = flags.init_files.iter().try_for_each(|path| match beeline.run_file(path) {
        Err(Failure::Exit(SCRIPT_FAILED)) if beeline.options.force => Ok(()),
        Err(Failure::Quit) => Ok(()),
        ran => ran,
    });
    started.map_err(|failure| failure.reported_as(status))?;
    match &flags.file {
        Some(path) => beeline.run_file(path).map_err(|failure| failure.reported_as(SCRIPT_FAILED)),
        None if flags.scripts.is_empty() => beeline.run_stdin().map_err(|failure| failure.reported_as(SCRIPT_FAILED)),
        None => beeline.run_scripts(&flags.scripts),
    }
}

impl BeeLine {
    fn start(flags: &mut Flags, console: Console) -> Result<Self> {
        let url = flags.url.as_deref().map(Url::parse).transpose()?.unwrap_or_default();
        if let Some(user) = flags.user.iter().chain(&url.user).find(|user| !user.is_empty()) {
            export("HADOOP_USER_NAME", user);
        }
        // RESET goes back to what the session was opened with.
        let mut settings = vec![(HDFS_PATHS.0.to_owned(), HDFS_PATHS.1.to_owned())];
        settings.extend(url.settings.iter().chain(&flags.settings).cloned());
        let mut session = location().open(settings, None)?.session()?;
        session.set_client(Client::Hive);
        console.set_silent(flags.options.silent);
        console.listen_to(&mut session);
        let mut beeline = Self {
            interrupt: Interrupt::watch(session.monitor())?,
            session,
            console,
            options: std::mem::take(&mut flags.options),
            settings: std::mem::take(&mut flags.settings),
            has_named_host: false,
            reads_stdin: false,
            depth: 0,
        };
        beeline.enter(&url)?;
        Ok(beeline)
    }

    fn enter(&mut self, url: &Url) -> Result<()> {
        if let Some(host) = url.other_host.as_ref().filter(|_| !self.has_named_host) {
            self.console
                .warn(&format!("This is combdb: it runs on the local warehouse, and does not connect to {host}"));
            self.has_named_host = true;
        }
        use_database(&mut self.session, url.database.as_deref().unwrap_or("default"))?;
        url.init_file.iter().try_for_each(|path| self.run_file(path))
    }

    /// Each `-e` runs even if an earlier one has failed, and the exit status counts those that did.
    fn run_scripts(&mut self, scripts: &[String]) -> Result<()> {
        let mut failed = 0u8;
        for script in scripts {
            let is_command = script.trim_start().starts_with('!');
            match if is_command { self.run_text(script) } else { self.run_statements(script) } {
                Ok(()) => {}
                Err(Failure::Quit) => break,
                Err(Failure::Exit(INTERRUPTED)) => return Err(Failure::Exit(INTERRUPTED)),
                Err(failure) => {
                    self.report(failure);
                    failed = failed.saturating_add(1);
                }
            }
        }
        if failed > 0 { Err(Failure::Exit(failed)) } else { Ok(()) }
    }

    fn run_file(&mut self, path: &str) -> Result<()> {
        let script = read_script(&mut self.session, &self.interrupt, Path::new(path))?;
        self.run_nested(path, &script)
    }

    fn run_nested(&mut self, name: &str, script: &str) -> Result<()> {
        check_depth(name, self.depth)?;
        self.depth += 1;
        let result = self.run_text(script);
        self.depth -= 1;
        result
    }

    fn run_text(&mut self, script: &str) -> Result<()> {
        let mut lines = script.trim_start_matches('\u{feff}').split('\n');
        self.run_lines(false, |_, _| Ok(lines.next().map(str::to_owned)))
    }

    fn run_stdin(&mut self) -> Result<()> {
        self.reads_stdin = true;
        self.run_lines(true, |beeline, is_first| {
            if io::stdin().is_terminal() {
                let _ = io::stderr().write_all(if is_first { b"beeline> " } else { b". . . .> " });
            }
            let line = beeline.interrupt.while_idle(|| io::stdin().lines().next().transpose())?;
            line.map_err(|cause| Failure::at(Path::new("stdin"), cause))
        })
    }

    /// Where the script goes on after a failure, its result is that of its last line, even if that is blank.
    /// `next_line` is told whether the line starts a statement.
    fn run_lines(
        &mut self,
        goes_on: bool,
        mut next_line: impl FnMut(&Self, bool) -> Result<Option<String>>,
    ) -> Result<()> {
        let (mut pending, mut result) = (String::new(), Ok(()));
        loop {
            let line = next_line(self, pending.is_empty())?;
            let ran = match &line {
                None if pending.is_empty() => return result,
                None => self.run_statements(&pending),
                Some(line) if pending.is_empty() && line.trim_start().starts_with('!') => self.run_command(line.trim()),
                Some(line) => {
                    let may_end = pending.is_empty() || line.contains(';') || line.contains("*/");
                    pending.extend([line, "\n"]);
                    if !(may_end && is_complete(&pending)) {
                        continue;
                    }
                    self.run_statements(&pending)
                }
            };
            pending.clear();
            result = match ran {
                Ok(()) => Ok(()),
                Err(Failure::Quit) => return Err(Failure::Quit),
                Err(failure) => Err(self.report(failure)),
            };
            if goes_on && io::stdin().is_terminal() {
                self.interrupt.forget();
            }
            self.interrupt.check()?;
            if line.is_none() || (result.is_err() && !goes_on && !self.options.force) {
                return result;
            }
        }
    }

    fn report(&self, failure: Failure) -> Failure {
        let Failure::Statement(error) = &failure else { return failure.reported_as(SCRIPT_FAILED) };
        self.console.say(Style::Red, &format!("Error: {}", combdb_server::as_jdbc_reports(error.clone())));
        self.interrupt.check().err().unwrap_or(Failure::Exit(SCRIPT_FAILED))
    }

    /// A line that starts with `!` is for BeeLine itself, and needs no semicolon.
    fn run_command(&mut self, line: &str) -> Result<()> {
        let words: Vec<_> = line[1..].trim_end_matches(';').split_whitespace().collect();
        let name = words.first().map(|name| name.to_ascii_lowercase()).unwrap_or_default();
        let rest = line[1..].trim_start()[name.len()..].trim_start();
        match (name.as_str(), words.get(1..).unwrap_or_default()) {
            ("q" | "quit" | "exit" | "done", _) => return Err(Failure::Quit),
            ("close" | "closeall", _) => {}
            ("sh", [_, ..]) => self.run_statement(&format!("!{rest}"))?,
            ("sql", [_, ..]) => self.run_statements(rest)?,
            ("run", [path]) => self.run_file(path)?,
            ("set", [option, value]) => self.options.set(option, value, &self.console)?,
            ("outputformat", [format]) => self.options.set(&name, format, &self.console)?,
            ("connect" | "open", [url, ..]) => {
                let url = Url::parse(url)?;
                url.settings.iter().chain(&self.settings).try_for_each(|(key, value)| self.session.set(key, value))?;
                self.enter(&url)?;
            }
            _ => {
                let known = "!connect URL, !run FILE, !set OPTION VALUE, !outputformat FORMAT, !sh COMMAND and !quit";
                return Err(Failure::Other(format!("Unknown command: !{name}. There are {known}")));
            }
        }
        self.console.set_silent(self.options.silent);
        Ok(())
    }

    /// Those that end on one line stop at the first that fails, whatever `--force` says.
    fn run_statements(&mut self, script: &str) -> Result<()> {
        split_script(script).iter().try_for_each(|statement| match statement.text.starts_with('!') {
            true => self.run_command(&statement.text),
            false => self.run_statement(&statement.text),
        })
    }

    fn run_statement(&mut self, text: &str) -> Result<()> {
        self.interrupt.check()?;
        if self.reads_stdin {
            refuse_stdin(text)?;
        }
        let started = Instant::now();
        let selected = match self.session.execute(text)? {
            Outcome::Done => Ok(None),
            Outcome::Rows(rows) => self.print_rows(rows).map(Some),
            Outcome::Bytes(mut bytes) if text.starts_with('!') => {
                return match Output::new(&self.session, &self.console, None).copy(&mut bytes, &self.interrupt) {
                    Err(Failure::OutputClosed) => drain(bytes, &self.interrupt),
                    copied => copied,
                };
            }
            Outcome::Bytes(bytes) => self.print_lines(BufReader::new(bytes)).map(Some),
            Outcome::Script { name, text } => return self.run_nested(&name, &text),
            Outcome::Quit => return Err(Failure::Quit),
        };
        let summary = match selected {
            // Nobody wants the rest of these rows, but the statements after them may write.
            Err(Failure::OutputClosed) => return Ok(()),
            Err(failure) => return Err(failure),
            Ok(None) => "No rows affected".to_owned(),
            Ok(Some(0)) => "No rows selected".to_owned(),
            Ok(Some(rows)) => format!("{} selected", counted(rows, "row")),
        };
        self.session.monitor().report().notices.iter().for_each(|notice| self.console.warn(notice));
        self.console.info(&format!("{summary} ({:.3} seconds)", started.elapsed().as_secs_f64()));
        Ok(())
    }

    fn layout(&self, names: Vec<String>) -> io::Result<Layout<'_, impl Write>> {
        Layout::start(BufWriter::with_capacity(1 << 16, io::stdout().lock()), &self.options, names)
    }

    fn print_rows(&self, mut rows: Rows) -> Result<usize> {
        let (columns, labels) = (rows.columns().to_vec(), rows.labels().to_vec());
        // A query that fails at once prints no header.
        let first = rows.next().transpose()?;
        let mut layout = self.layout(labels)?;
        for batch in first.map(Ok).into_iter().chain(rows) {
            let batch = batch?;
            let printers = printers(&batch, &columns, self.session.time_zone())?;
            for row in 0..batch.num_rows() {
                let values = printers.iter().zip(&columns);
                layout.add(values.map(|(it, column)| layout::value(it, &column.ty, row, &self.options)).collect())?;
            }
        }
        Ok(layout.finish()?)
    }

    fn print_lines(&self, bytes: impl BufRead) -> Result<usize> {
        let mut layout = self.layout(vec!["DFS Output".to_owned()])?;
        for line in bytes.split(b'\n') {
            self.interrupt.check()?;
            layout.add(vec![String::from_utf8_lossy(&line?).into_owned()])?;
        }
        Ok(layout.finish()?)
    }
}
