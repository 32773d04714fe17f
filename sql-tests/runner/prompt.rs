//! The prompt, in a pseudo-terminal.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{BorrowedFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{ptr, thread};

use rustix::termios::{Winsize, tcsetwinsize};

use crate::Tested;
use crate::home::Home;

trials![
    statements_take_several_lines_and_errors_keep_the_session,
    the_prompt_shows_the_database_and_the_codec,
    tab_completes,
    pasted_scripts_keep_their_tabs,
    data_cannot_drive_the_terminal,
    ctrl_c_cancels_a_statement_under_its_progress_bar,
    history_outlasts_the_session,
    colours_and_help,
    compare_storage_draws_bars_that_fit,
];

const PROMPT: &str = "combdb (default)> ";

/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

struct Terminal {
    child: Child,
    keyboard: File,
    screen: Receiver<Vec<u8>>,
    unread: Vec<u8>,
}

impl Terminal {
    fn plain(home: &Home) -> Tested<Self> {
        Self::start(home.combdb().env("NO_COLOR", "1"))
    }

    fn start(command: &mut Command) -> Tested<Self> {
        let (keyboard, device) = pseudo_terminal()?;
        tcsetwinsize(&keyboard, Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 })?;
        command.stdin(device.try_clone()?).stdout(device.try_clone()?).stderr(device);
        // SAFETY: the closure makes two system calls and allocates nothing, which is safe between fork and exec.
        // Descriptor 0 is the device by then.
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(BorrowedFd::borrow_raw(0))?)
            });
        }
        let (sender, screen) = mpsc::channel();
        let mut display = keyboard.try_clone()?;
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = display.read(&mut buffer) {
                let _ = sender.send(buffer[..length].to_vec());
            }
        });
        let mut terminal = Self { child: command.spawn()?, keyboard, screen, unread: Vec::new() };
        terminal.wait_for(PROMPT)?;
        Ok(terminal)
    }

    /// Returns what was shown up to the end of `text`.
    fn wait_for(&mut self, text: &str) -> Tested<String> {
        loop {
            if let Some(start) = self.unread.windows(text.len()).position(|shown| shown == text.as_bytes()) {
                return Ok(String::from_utf8(self.unread.drain(..start + text.len()).collect())?);
            }
            let missing = |_| format!("{text:?} is not in {:?}", String::from_utf8_lossy(&self.unread));
            let more = self.screen.recv_timeout(PATIENCE).map_err(missing)?;
            self.unread.extend(more);
        }
    }

    /// Types `keys`, and waits for `answer`.
    fn send(&mut self, keys: &str, answer: &str) -> Tested<String> {
        self.keyboard.write_all(keys.as_bytes())?;
        self.wait_for(answer)
    }

    /// Types a line, and waits for `answer` and then for the next prompt.
    fn enter(&mut self, line: &str, answer: &str) -> Tested<String> {
        Ok(self.send(&format!("{line}\r"), answer)? + &self.wait_for(")> ")?)
    }

    fn leave(mut self, keys: &str) -> Tested {
        self.keyboard.write_all(keys.as_bytes())?;
        assert!(self.child.wait()?.success());
        Ok(())
    }
}

/// The user's end and the program's end.
fn pseudo_terminal() -> io::Result<(File, File)> {
    let (mut user, mut program) = (0, 0);
    // SAFETY: openpty takes null for its last three arguments, and on success gives two descriptors that nothing owns.
    let (user, program) = unsafe {
        if libc::openpty(&mut user, &mut program, ptr::null_mut(), ptr::null_mut(), ptr::null_mut()) != 0 {
            return Err(io::Error::last_os_error());
        }
        (File::from_raw_fd(user), File::from_raw_fd(program))
    };
    // The copies are closed on exec.
    Ok((user.try_clone()?, program.try_clone()?))
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn statements_take_several_lines_and_errors_keep_the_session() -> Tested {
    let home = Home::new()?;
    let mut terminal = Terminal::plain(&home)?;
    terminal.send("SELECT '東京' AS city,\r", "      > ")?;
    terminal.enter("7 AS n;", "│ 東京   │   7 │")?;
    terminal.enter("SELECT '東京', nope;", "  SELECT '東京', nope\r\n                 ^\r\n")?;
    terminal.send("SELECT 'abandoned\r", "      > ")?;
    terminal.send("\x03", PROMPT)?;
    terminal.enter("SELECT explode(split(space(99), ' '));", "100 rows, 40 shown")?;
    terminal.leave("quit\r")
}

fn the_prompt_shows_the_database_and_the_codec() -> Tested {
    let home = Home::new()?;
    let mut terminal = Terminal::plain(&home)?;
    terminal.send("CREATE DATABASE sales; USE sales;\r", "combdb (sales)> ")?;
    terminal.send(
        "SET hive.exec.compress.output=true; SET mapred.output.compression.codec=gzip;\r",
        "(sales, text gzip)> ",
    )?;
    terminal.send("RESET; SET orc.compress=ZSTD;\r", "(sales, orc zstd)> ")?;
    terminal.leave("\x04")
}

fn tab_completes() -> Tested {
    let home = Home::new()?;
    home.write("visitors.txt", "")?;
    let mut terminal = Terminal::plain(&home)?;
    terminal.enter("CREATE TABLE visitors (surname STRING);", "Time taken")?;
    for (typed, completed) in [
        ("sele", "select"),
        ("SELECT * FROM vis", "FROM visitors"),
        ("FROM visitors v SELECT v.s", "v.surname"),
        ("select regexp_rep", "regexp_replace("),
        ("SET hive.exec.compress.o", "hive.exec.compress.output"),
        ("SET mapred.output.compression.codec=sn", "=snappy"),
        ("LOAD DATA LOCAL INPATH 'vis", "'visitors.txt"),
    ] {
        terminal.send(&format!("{typed}\t"), completed)?;
        terminal.send("\x03", "\r\n")?;
        terminal.wait_for(PROMPT)?;
    }
    Ok(())
}

fn pasted_scripts_keep_their_tabs() -> Tested {
    let home = Home::new()?;
    let mut terminal = Terminal::plain(&home)?;
    terminal.enter("\x1b[200~SELECT\n\t'a\tb'\tAS h;\nSELECT 6 * 7;\x1b[201~", r"│ a\tb   │")?;
    // A terminal that does not mark its pastes.
    terminal.send("SELECT\r\t\t20 + 3;\rSELECT\r\t50 + 4;\r", " 23 │")?;
    terminal.wait_for(" 54 │").map(drop)
}

fn data_cannot_drive_the_terminal() -> Tested {
    let home = Home::new()?;
    home.write("data", "\x1b[2J")?;
    let mut terminal = Terminal::plain(&home)?;
    terminal.enter(r"SELECT '\033[2J';", r"│ \u001b[2J │")?;
    terminal.enter(r"SET combdb.cli.format=tsv; SELECT '\033[2J';", "\\u001b[2J\r\n")?;
    terminal.enter("dfs -cat data;", "\\u001b[2J\r\n").map(drop)
}

fn ctrl_c_cancels_a_statement_under_its_progress_bar() -> Tested {
    let home = Home::new()?;
    let mut terminal = Terminal::plain(&home)?;
    terminal.enter("CREATE TABLE t AS SELECT posexplode(split(space(9999), ' ')) AS (n, blank);", "Time taken")?;
    terminal.send("SELECT sum(a.n ^ b.n ^ c.n) FROM t a, t b, t c;\r", "%  ")?;
    terminal.send("\x03", "the statement was cancelled")?;
    terminal.wait_for(PROMPT)?;
    terminal.enter("SELECT count(*) FROM t;", " 10000 │").map(drop)
}

fn history_outlasts_the_session() -> Tested {
    let home = Home::new()?;
    let mut first = Terminal::plain(&home)?;
    first.enter("SELECT\r6 * 7;", " 42 │")?;
    first.leave("\x04")?;
    Terminal::plain(&home)?.enter("\x1b[A", " 42 │").map(drop)
}

fn colours_and_help() -> Tested {
    let home = Home::new()?;
    let mut terminal = Terminal::start(&mut home.combdb())?;
    terminal.enter("select 'a';", "\x1b[36mselect\x1b[0m \x1b[32m'a'\x1b[0m")?;
    let mut plain = Terminal::plain(&home)?;
    assert!(!plain.enter("help", "Ctrl-C cancels")?.contains("\x1b[0m"));
    plain.enter("help hive.cli.print.header", "Print column names").map(drop)
}

fn compare_storage_draws_bars_that_fit() -> Tested {
    let home = Home::new()?;
    let mut terminal = Terminal::plain(&home)?;
    terminal.enter("CREATE TABLE t AS SELECT 1 AS a;", "Time taken")?;
    terminal.send("COMPARE STORAGE t;\r", " splits\r\n")?;
    let chart = terminal.wait_for("S smallest")?;
    assert!(chart.contains("███████") && chart.lines().all(|line| line.chars().count() <= 80), "{chart}");
    terminal.wait_for("AS SELECT * FROM `default`.`t`;").map(drop)
}
