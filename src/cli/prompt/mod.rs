//! The interactive prompt.

mod complete;
mod help;
mod highlight;
mod properties;
mod tab;

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{env, io};

use combdb_engine::Session;
use combdb_hiveql::is_complete;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Behavior, CompletionType, Config, Editor, Event, EventHandler};
use unicode_width::UnicodeWidthStr;

use self::tab::TabKey;
use crate::failure::{Failure, Result};
use crate::shell::Shell;
use crate::terminal::{Screen, one_line};

const HISTORY_FILE: &str = ".combdb_history";
const HISTORY_ENTRIES: usize = 5_000;

/// What the line editor asks for completions and colours.
struct Assistant<'a> {
    shell: &'a RefCell<Shell>,
    screen: Screen,
    /// The lines of the statement before the one that is being typed.
    earlier_lines: String,
}

impl rustyline::Helper for Assistant<'_> {}
impl rustyline::validate::Validator for Assistant<'_> {}
impl rustyline::hint::Hinter for Assistant<'_> {
    type Hint = String;
}

impl From<ReadlineError> for Failure {
    fn from(error: ReadlineError) -> Self {
        Self::Other(error.to_string())
    }
}

pub fn run(shell: Shell) -> Result<()> {
    let console = shell.console.clone();
    console.info(concat!("combdb ", env!("CARGO_PKG_VERSION"), ". End a statement with ; or type help."));
    let shell = RefCell::new(shell);
    let screen = Screen::of(io::stdout());
    // With stdout in a file, the prompt and what is typed stay on the terminal.
    let behavior = if screen.is_terminal { Behavior::Stdio } else { Behavior::PreferTerm };
    let config = Config::builder().completion_type(CompletionType::List).behavior(behavior);
    let config = config.max_history_size(HISTORY_ENTRIES)?.build();
    let mut editor = Editor::with_config(config)?;
    editor.set_helper(Some(Assistant { shell: &shell, screen, earlier_lines: String::new() }));
    let continuing = Arc::new(AtomicBool::new(false));
    editor.bind_sequence(Event::Any, EventHandler::Conditional(Box::new(TabKey::new(continuing.clone()))));
    // A prompt works without its history, as under a read-only home folder.
    let history = env::home_dir().map(|home| home.join(HISTORY_FILE));
    let _ = history.as_ref().map(|path| editor.load_history(path));
    loop {
        let prompt = prompt_text(&shell.borrow().session);
        let Some(script) = read_script(&mut editor, &prompt, &continuing)? else { return Ok(()) };
        if editor.add_history_entry(shell.borrow().session.hide_secrets(script.trim()))? {
            let _ = history.as_ref().map(|path| editor.append_history(path));
        }
        let mut shell = shell.borrow_mut();
        shell.interrupt.forget();
        let script = help::statement_for(&script)?.unwrap_or(script);
        if let Err(Failure::Quit) = shell.run_script(&script, None, 1) {
            return Ok(());
        }
    }
}

/// Reads lines until they make whole statements. Ctrl-C gives an empty script, and Ctrl-D none.
fn read_script(
    editor: &mut Editor<Assistant, FileHistory>,
    prompt: &str,
    continuing: &AtomicBool,
) -> Result<Option<String>> {
    let continuation = format!("{:>1$}", "> ", prompt.width());
    let mut script = String::new();
    loop {
        continuing.store(!script.is_empty(), Relaxed);
        if let Some(assistant) = editor.helper_mut() {
            assistant.earlier_lines.clone_from(&script);
        }
        match editor.readline(if script.is_empty() { prompt } else { &continuation }) {
            Ok(line) => script += &line,
            Err(ReadlineError::Interrupted) => return Ok(Some(String::new())),
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(error.into()),
        }
        if needs_no_semicolon(&script) || is_complete(&script) {
            return Ok(Some(script));
        }
        script.push('\n');
    }
}

fn needs_no_semicolon(line: &str) -> bool {
    let line = line.trim();
    line.starts_with('!')
        || help::topic(line).is_some()
        || ["quit", "exit"].iter().any(|word| line.eq_ignore_ascii_case(word))
}

/// Such as `combdb (sales, text gzip, orc zstd)> `: each codec that was chosen, after the format that it applies to.
fn prompt_text(session: &Session) -> String {
    let is_compressing = session.setting("hive.exec.compress.output") == Some("true");
    let codec = if is_compressing { session.setting("mapred.output.compression.codec") } else { None };
    let codec = codec.and_then(|name| combdb_formats::codec::Codec::from_name(name).ok());
    let mut parts = vec![session.database().to_owned()];
    parts.extend(codec.map(|codec| format!("text {}", codec.short_name())));
    for (format, key) in [("orc", "orc.compress"), ("parquet", "parquet.compression")] {
        let default = combdb_engine::SETTINGS
            .iter()
            .find(|setting| setting.names.contains(&key))
            .and_then(|setting| setting.default);
        let chosen =
            session.setting(key).filter(|value| !default.is_some_and(|default| default.eq_ignore_ascii_case(value)));
        parts.extend(chosen.map(|codec| format!("{format} {}", codec.to_lowercase())));
    }
    format!("combdb ({})> ", one_line(&parts.join(", ")))
}
