use std::{fmt, io};

use arrow::error::ArrowError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The bytes are not what the format says. Decoders return this, and whoever knows the offset adds it
    /// with [`Error::at`].
    #[error("{0}")]
    Corrupt(String),
    /// A property, type or value that the format cannot take.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Arrow(#[from] ArrowError),
    /// Another error, with its place.
    #[error("{file}, at byte {offset}: {cause}")]
    InFile { file: String, offset: u64, cause: Box<Error> },
}

impl Error {
    pub fn corrupt(cause: impl fmt::Display) -> Self {
        Self::Corrupt(cause.to_string())
    }

    pub fn invalid(cause: impl fmt::Display) -> Self {
        Self::Invalid(cause.to_string())
    }

    /// Names the column whose values or type are at fault.
    pub fn in_column(self, name: &str) -> Self {
        match self {
            Self::Invalid(cause) => Self::Invalid(format!("column {name}: {cause}")),
            Self::Corrupt(_) | Self::Arrow(_) => Self::Corrupt(format!("column {name}: {self}")),
            other => other,
        }
    }

    /// Names the file and offset, unless a more exact place is already known.
    pub fn at(self, file: &str, offset: u64) -> Self {
        match self {
            Self::InFile { .. } => self,
            cause => Self::InFile { file: file.to_owned(), offset, cause: Box::new(cause) },
        }
    }
}

impl From<combdb_types::Error> for Error {
    fn from(error: combdb_types::Error) -> Self {
        match error {
            combdb_types::Error::Invalid(cause) => Self::Invalid(cause),
            combdb_types::Error::Arrow(cause) => Self::Arrow(cause),
        }
    }
}
