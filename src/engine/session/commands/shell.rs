//! `!command` and SOURCE.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};

use combdb_hiveql::ast::{self, Statement};
use combdb_hiveql::parse_statement;

use super::dfs;
use crate::session::Context;
use crate::{Error, Outcome, Result};

/// In `hdfs dfs ... | grep x` and `hdfs dfs ... > file`, the built-in `dfs` feeds the rest of the line.
pub(super) fn run(context: &mut Context, command: &str) -> Result<Outcome> {
    let (first, rest) = command.split_at(command.find(['|', '>']).unwrap_or(command.len()));
    let is_plain = !rest.starts_with("||") && !first.ends_with(" 2");
    match parse_statement(&format!("!{first}")) {
        Ok(Statement::Command(ast::Command::Dfs(words))) if is_plain => match dfs::run(context, &words)? {
            Outcome::Bytes(input) => start(&format!("cat {rest}"), input),
            _ => start(&format!("cat {rest}"), Box::new(io::empty())),
        },
        // The rest of a piped script is on standard input, and is not the command's to read.
        _ => start(command, Box::new(io::empty())),
    }
}

fn start(command: &str, mut input: Box<dyn Read + Send>) -> Result<Outcome> {
    let child = Command::new("/bin/sh").args(["-c", command]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.map_err(|cause| Error::execution(format!("cannot start /bin/sh: {cause}")))?;
    let feeder = child.stdin.take().map(|mut pipe| thread::spawn(move || io::copy(&mut input, &mut pipe)));
    Ok(Outcome::Bytes(Box::new(Output { child, feeder })))
}

/// A command's standard output, which ends in an error if the command or its input fails.
struct Output {
    child: Child,
    feeder: Option<JoinHandle<io::Result<u64>>>,
}

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.child.stdout.as_mut().map_or(Ok(0), |output| output.read(buffer))?;
        if length > 0 || buffer.is_empty() {
            return Ok(length);
        }
        match (self.child.wait()?, self.feeder.take().map(JoinHandle::join)) {
            // A command such as `head` may leave its input unread.
            (_, Some(Ok(Err(error)))) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            (status, _) if status.success() => Ok(0),
            (status, _) => Err(io::Error::other(format!("the command failed with {status}"))),
        }
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        // Neither does anything to a command that has already ended.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(super) fn source(context: &Context, path: &str) -> Result<Outcome> {
    let file = context.resolve(path, true)?;
    let text = context.files().read_to_string(&file)?;
    Ok(Outcome::Script { name: path.to_owned(), text })
}
