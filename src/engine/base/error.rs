use std::fmt::{self, Display};

use arrow::error::ArrowError;
use combdb_hiveql::ParseError;
use combdb_hiveql::ast::Position;
use datafusion::common::DataFusionError;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a statement failed. `Display` gives what Hive prints after `FAILED: `.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    kind: ErrorKind,
    code: Option<u32>,
    #[serde(skip)]
    position: Option<Position>,
    message: String,
    /// Another engine was first, so the statement may succeed if it runs again.
    #[serde(skip)]
    is_conflict: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not HiveQL.
    Parse,
    /// The statement names what does not exist, or asks for what cannot be done.
    Semantic,
    /// A setting was given a bad value.
    Setting,
    /// The statement failed while it ran.
    Execution,
    /// The statement needs more memory than `combdb.memory.limit` allows.
    OutOfMemory,
    Cancelled,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Hive's number for the error, such as 10001 for a missing table.
    pub fn code(&self) -> Option<u32> {
        self.code
    }

    /// Where the fault is in the statement's text, after substitution.
    pub fn position(&self) -> Option<Position> {
        self.position
    }

    /// The cause, without the kind, code and position.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The status with which Hive's command line exits.
    pub fn exit_code(&self) -> u8 {
        match (self.kind, self.code) {
            (ErrorKind::Cancelled, _) => 130,
            (_, Some(code)) => (code as u8).max(1),
            (ErrorKind::Parse | ErrorKind::Semantic, None) => 64,
            (ErrorKind::Setting | ErrorKind::Execution | ErrorKind::OutOfMemory, None) => 1,
        }
    }

    fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, code: None, position: None, message: message.to_string(), is_conflict: false }
    }

    pub(crate) fn parse(message: impl Display) -> Self {
        Self::new(ErrorKind::Parse, message)
    }

    pub(crate) fn semantic(message: impl Display) -> Self {
        Self::new(ErrorKind::Semantic, message)
    }

    pub(crate) fn setting(message: impl Display) -> Self {
        Self::new(ErrorKind::Setting, message)
    }

    pub(crate) fn execution(message: impl Display) -> Self {
        Self::new(ErrorKind::Execution, message)
    }

    pub(crate) fn io(place: impl Display, cause: impl Display) -> Self {
        Self::execution(format!("{place}: {cause}"))
    }

    /// A panic was caught. Its message has gone to stderr.
    pub(crate) fn internal() -> Self {
        Self::execution("internal error")
    }

    pub(crate) fn conflict(table: impl Display) -> Self {
        let message = format!("another engine has changed {table} while this statement ran; try again");
        Self { is_conflict: true, ..Self::execution(message) }
    }

    pub(crate) fn is_conflict(&self) -> bool {
        self.is_conflict
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "the statement was cancelled")
    }

    pub(crate) fn with_code(self, code: u32) -> Self {
        Self { code: Some(code), ..self }
    }

    pub(crate) fn at(self, position: Position) -> Self {
        Self { position: Some(position).filter(|position| position.line > 0), ..self }
    }

    pub(crate) fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self { message: reword(&self.message), ..self }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.kind {
            ErrorKind::Parse => "ParseException ",
            ErrorKind::Semantic => "SemanticException ",
            ErrorKind::Execution | ErrorKind::OutOfMemory => "Execution Error: ",
            ErrorKind::Setting | ErrorKind::Cancelled => "",
        })?;
        if let Some(code) = self.code {
            write!(f, "[Error {code}]: ")?;
        }
        if let Some(position) = self.position {
            write!(f, "{} {position} ", if self.kind == ErrorKind::Parse { "line" } else { "Line" })?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<ParseError> for Error {
    fn from(error: ParseError) -> Self {
        Self::new(ErrorKind::Parse, error.message).at(error.position)
    }
}

impl From<combdb_metastore::Error> for Error {
    fn from(error: combdb_metastore::Error) -> Self {
        match error {
            combdb_metastore::Error::Cancelled => Self::cancelled(),
            other => Self::execution(other),
        }
    }
}

impl From<combdb_fs::Error> for Error {
    fn from(error: combdb_fs::Error) -> Self {
        Self::execution(error)
    }
}

impl From<combdb_formats::Error> for Error {
    fn from(error: combdb_formats::Error) -> Self {
        Self::execution(error)
    }
}

impl From<combdb_types::Error> for Error {
    fn from(error: combdb_types::Error) -> Self {
        Self::execution(error)
    }
}

impl From<combdb_functions::Error> for Error {
    fn from(error: combdb_functions::Error) -> Self {
        Self::semantic(error)
    }
}

impl From<combdb_planner::Error> for Error {
    fn from(error: combdb_planner::Error) -> Self {
        Self { code: error.code, position: error.position, ..Self::semantic(error.message) }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::execution(error)
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        Self::from(&error)
    }
}

impl From<&DataFusionError> for Error {
    fn from(error: &DataFusionError) -> Self {
        match error.find_root() {
            DataFusionError::External(cause) => cause.downcast_ref().cloned().unwrap_or_else(|| Self::execution(cause)),
            DataFusionError::ResourcesExhausted(cause) => Self::new(
                ErrorKind::OutOfMemory,
                format!("the statement needs more memory than combdb.memory.limit allows: {cause}"),
            ),
            DataFusionError::Execution(cause) => Self::execution(cause),
            DataFusionError::ArrowError(cause, _) => Self::execution(cause),
            root => Self::execution(root),
        }
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}
