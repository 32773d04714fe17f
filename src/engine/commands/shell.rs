//! `!command` and SOURCE.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};

use crate::context::Context;
use crate::{Error, Outcome, Result};

pub(super) fn run(command: &str) -> Result<Outcome> {
    // The rest of a piped script is on standard input, and is not the command's to read.
    let child = Command::new("/bin/sh").args(["-c", command]).stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
    let child = child.map_err(|cause| Error::execution(format!("cannot start /bin/sh: {cause}")))?;
    Ok(Outcome::Bytes(Box::new(Output(child))))
}

/// A command's standard output, which ends in an error if the command fails.
struct Output(Child);

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.stdout.as_mut().map_or(Ok(0), |output| output.read(buffer))?;
        if length > 0 || buffer.is_empty() {
            return Ok(length);
        }
        match self.0.wait()? {
            status if status.success() => Ok(0),
            status => Err(io::Error::other(format!("the command failed with {status}"))),
        }
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        // Neither does anything to a command that has already ended.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(super) fn source(context: &Context, path: &str) -> Result<Outcome> {
    let file = context.session.paths.resolve(path, true)?;
    let text = std::fs::read_to_string(&file).map_err(|cause| Error::io(&file, cause))?;
    Ok(Outcome::Script { name: path.to_owned(), text })
}
