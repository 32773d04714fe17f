//! HiveQL scripts, statements and types.

pub mod ast;
mod error;
mod script;
mod types;

pub use error::ParseError;
pub use script::{ScriptStatement, split_script};
pub use types::{Column, HiveType};

fn unwritten<T>() -> Result<T, ParseError> {
    Err(ParseError::new(ast::Position::default(), "the parser is not written yet"))
}

/// Replaces each `${name}` for which `lookup` has a value. The name is passed with its prefix, as in `hivevar:x`.
pub fn substitute(_text: &str, _lookup: impl Fn(&str) -> Option<String>) -> Result<String, ParseError> {
    unwritten()
}

/// Parses one statement, whose variables are already substituted.
pub fn parse_statement(_text: &str) -> Result<ast::Statement, ParseError> {
    unwritten()
}

/// Parses a query, such as the text of a view.
pub fn parse_query(_text: &str) -> Result<ast::Query, ParseError> {
    unwritten()
}

/// Parses an expression, such as the text of a DEFAULT or a CHECK.
pub fn parse_expression(_text: &str) -> Result<ast::Expr, ParseError> {
    unwritten()
}

impl std::str::FromStr for HiveType {
    type Err = ParseError;

    fn from_str(_text: &str) -> Result<Self, ParseError> {
        unwritten()
    }
}
