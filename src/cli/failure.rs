//! Why a run stops early.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use crate::interrupt::INTERRUPTED;
use crate::terminal::printable;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Failure {
    Statement(combdb_engine::Error),
    Other(String),
    /// A script cannot be read.
    Unreadable(String),
    /// The cause is already printed, and this is the exit status.
    Exit(u8),
    /// The user quit, which is no error.
    Quit,
    /// The reader of stdout has gone, which is no error either.
    OutputClosed,
}

impl Failure {
    pub fn at(path: &Path, cause: impl Display) -> Self {
        Self::Other(format!("{}: {cause}", path.display()))
    }

    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Statement(error) => error.exit_code(),
            Self::Other(_) | Self::Unreadable(_) => 1,
            Self::Exit(code) => *code,
            Self::Quit | Self::OutputClosed => 0,
        }
    }

    /// The line that tells the user.
    pub fn message(&self) -> Option<String> {
        match self {
            Self::Statement(error) => Some(format!("FAILED: {error}")),
            Self::Other(message) | Self::Unreadable(message) => Some(format!("FAILED: {message}")),
            Self::Exit(_) | Self::Quit | Self::OutputClosed => None,
        }
    }

    pub fn report(self) -> u8 {
        if let Some(message) = self.message() {
            let _ = writeln!(io::stderr(), "{}", printable(&message));
        }
        self.exit_code()
    }

    /// Reports it, and gives it another program's exit status. Success and Ctrl-C keep theirs.
    pub fn reported_as(self, code: u8) -> Self {
        match self.report() {
            own @ (0 | INTERRUPTED) => Self::Exit(own),
            _ => Self::Exit(code),
        }
    }
}

impl From<combdb_engine::Error> for Failure {
    fn from(error: combdb_engine::Error) -> Self {
        Self::Statement(error)
    }
}

impl From<combdb_formats::Error> for Failure {
    fn from(error: combdb_formats::Error) -> Self {
        Self::Statement(error.into())
    }
}

impl From<combdb_types::Error> for Failure {
    fn from(error: combdb_types::Error) -> Self {
        Self::Statement(error.into())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe { Self::OutputClosed } else { Self::Other(error.to_string()) }
    }
}
