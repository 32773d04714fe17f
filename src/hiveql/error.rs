//! The one error of this crate.

use crate::ast::Position;

/// Text that is not HiveQL, or that combdb refuses. It reads `line 1:7 ...`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {position} {message}")]
pub struct ParseError {
    pub position: Position,
    pub message: String,
}

impl ParseError {
    pub(crate) fn new(position: Position, message: impl Into<String>) -> Self {
        Self { position, message: message.into() }
    }
}
