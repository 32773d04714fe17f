use std::fmt;

use arrow::error::ArrowError;
use datafusion_common::DataFusionError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call was refused, or failed on a value. The planner adds the place.
#[derive(Debug)]
pub struct Error(pub String);

/// Returns an [`Error`] with a formatted message.
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::Error(format!($($message)*))) };
}
pub(crate) use bail;

impl Error {
    pub(crate) fn within(self, place: &str) -> Self {
        Self(format!("{place}: {self}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        Self(error.message().into_owned())
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self(error.to_string())
    }
}

impl From<combdb_types::Error> for Error {
    fn from(error: combdb_types::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::Execution(error.0)
    }
}
