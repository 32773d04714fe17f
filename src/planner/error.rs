//! Why a statement was refused, in Hive's words and with Hive's codes.

use std::fmt;

use combdb_hiveql::ast::Position;
use datafusion_common::DataFusionError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Reads `SemanticException [Error 10004]: Line 1:7 ...`.
#[derive(Debug)]
pub struct Error {
    pub code: Option<u32>,
    pub position: Option<Position>,
    pub message: String,
    within_stored_text: bool,
}

impl Error {
    pub fn new(message: impl fmt::Display) -> Self {
        Self { code: None, position: None, message: message.to_string(), within_stored_text: false }
    }

    pub fn coded(code: u32, message: impl fmt::Display) -> Self {
        Self { code: Some(code), ..Self::new(message) }
    }

    pub(crate) fn wrong_arguments(error: combdb_functions::Error) -> Self {
        Self::coded(10014, format!("Wrong arguments: {error}"))
    }

    /// Gives the error a place, unless it has a more exact one.
    pub(crate) fn at(mut self, position: impl Into<Option<Position>>) -> Self {
        self.position = self.position.or(position.into().filter(|position| position.line > 0));
        self
    }

    /// For an error in stored text, such as a view's: its place there means nothing in the statement.
    pub(crate) fn within(self, what: impl fmt::Display) -> Self {
        let message = if self.within_stored_text { self.message } else { format!("{} (in {what})", self.message) };
        Self { code: self.code, position: None, message, within_stored_text: true }
    }

    pub(crate) fn suggest(mut self, nearest: Option<&str>) -> Self {
        if let Some(name) = nearest {
            self.message = format!("{}. Did you mean '{name}'?", self.message);
        }
        self
    }
}

/// The known name that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let limit = name.len().div_ceil(3);
    let close = known.into_iter().filter(|known| known.len().abs_diff(name.len()) <= limit && *known != name);
    let (distance, best) = close.map(|known| (strsim::osa_distance(name, known), known)).min()?;
    (distance <= limit && distance < name.len()).then_some(best)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SemanticException ")?;
        if let Some(code) = self.code {
            write!(f, "[Error {code}]: ")?;
        }
        if let Some(position) = self.position {
            write!(f, "Line {position} ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        Self::new(error.message())
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::new(error)
    }
}

impl From<combdb_functions::Error> for Error {
    fn from(error: combdb_functions::Error) -> Self {
        Self::new(error)
    }
}

impl From<combdb_hiveql::ParseError> for Error {
    fn from(error: combdb_hiveql::ParseError) -> Self {
        Self::new(error)
    }
}
