//! The sizes past which a statement is refused.

use crate::ParseError;
use crate::ast::Position;

/// The length of a statement, after its variables are replaced.
pub const MAX_STATEMENT_BYTES: usize = 64 << 20;

/// The words, constants and symbols of a statement.
pub const MAX_TOKENS: usize = 4_000_000;

/// Parentheses, calls, subqueries and types, one inside another.
pub const MAX_NESTING: usize = 200;

/// The height of a syntax tree. Each operator of `a + b + c` and each join adds one; a run of AND, OR or UNION is flat.
pub const MAX_HEIGHT: usize = 2_500;

/// Variables whose values name further variables.
pub const MAX_SUBSTITUTION_DEPTH: usize = 40;

pub(crate) fn check_length(text: &str) -> Result<(), ParseError> {
    if text.len() > MAX_STATEMENT_BYTES {
        let message = format!("the statement is longer than the limit of {} MiB", MAX_STATEMENT_BYTES >> 20);
        return Err(ParseError::new(Position::START, message));
    }
    Ok(())
}
