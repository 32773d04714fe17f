//! HiveQL scripts and statements.
//!
//! The life of a statement's text:
//!
//! 1. [`split_script`] cuts it out of a script.
//! 2. [`substitute`] replaces its variables.
//! 3. [`parse_statement`] takes a command such as `SET` or `dfs` as raw text. For SQL, the lexer decodes Hive's
//!    escapes and number suffixes, and the parser builds the [`ast`].

#![forbid(unsafe_code)]

pub mod ast;
mod command;
mod error;
mod lexer;
pub mod limits;
mod parameter;
mod parser;
mod script;
mod variables;

pub use command::is_command;
pub use error::ParseError;
pub use parameter::Parameter;
pub use parser::{parse_expression, parse_query, parse_statement, parse_statement_with, parse_type};
pub use script::{Region, ScriptStatement, is_complete, regions, split_script};
pub use variables::substitute;
