use std::fmt;

use arrow::error::ArrowError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A pattern that cannot be used, or an array that cannot hold its type's values.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Arrow(#[from] ArrowError),
}

impl Error {
    pub(crate) fn invalid(cause: impl fmt::Display) -> Self {
        Self::Invalid(cause.to_string())
    }
}
