//! The syntax tree: what a statement says, before any name is looked up.
//!
//! Equality and hashing ignore positions, so two spellings of one expression are equal.

mod ddl;
mod expr;
mod iceberg;
mod query;
mod statement;

use std::fmt;
use std::hash::{Hash, Hasher};

pub use ddl::*;
pub use expr::*;
pub use iceberg::*;
pub use query::*;
pub use statement::*;

/// A place in a statement's text. As in Hive, lines count from 1 and columns (in characters) from 0.
///
/// All positions are equal to each other: compare `line` and `column` to tell them apart.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 0 };

    /// The position after `text`, which starts here.
    pub(crate) fn after(self, text: &str) -> Self {
        text.chars().fold(self, |Self { line, column }, character| match character {
            '\n' => Self { line: line.saturating_add(1), column: 0 },
            _ => Self { line, column: column.saturating_add(1) },
        })
    }
}

impl PartialEq for Position {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Hash for Position {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.line, self.column)
    }
}

/// A name, in lower case and without its backticks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ident {
    pub name: String,
    pub position: Position,
}

impl Ident {
    /// A name that is written nowhere. Its line is 0.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), position: Position::default() }
    }
}

impl fmt::Display for Ident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// `[database.]name` of a table, a view or a function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableName {
    pub database: Option<Ident>,
    pub name: Ident,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.database {
            Some(database) => write!(f, "{database}.{}", self.name),
            None => self.name.fmt(f),
        }
    }
}

/// A node that the catalog stores, with the text that parses to it again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WithText<T> {
    pub node: T,
    pub text: String,
}

/// `('key'='value', ...)`, in the order written.
pub type Properties = Vec<(String, String)>;
