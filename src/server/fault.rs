//! Errors as clients see them.

use std::fmt::Display;

use combdb_engine::ErrorKind;

use crate::tcli::TStatus;

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

/// Hive's number for an error that has none of its own.
const GENERIC_ERROR: i32 = 40_000;

/// Of `TStatusCode`.
const ERROR_STATUS: i32 = 3;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    pub sql_state: &'static str,
    pub code: i32,
    pub message: String,
}

impl Fault {
    pub const CANCELLED: &str = "HY008";
    pub const TIMED_OUT: &str = "HYT00";

    pub fn new(message: impl Display) -> Self {
        Self::in_state("HY000", message)
    }

    pub fn in_state(sql_state: &'static str, message: impl Display) -> Self {
        Self { sql_state, code: GENERIC_ERROR, message: message.to_string() }
    }

    pub fn status(self) -> TStatus {
        TStatus {
            status_code: ERROR_STATUS,
            sql_state: Some(self.sql_state.into()),
            error_code: Some(self.code),
            error_message: Some(self.message),
        }
    }
}

impl From<combdb_engine::Error> for Fault {
    fn from(error: combdb_engine::Error) -> Self {
        let (sql_state, stage) = match (error.kind(), error.code()) {
            (ErrorKind::Cancelled, _) => (Self::CANCELLED, "processing"),
            (_, Some(10001)) => ("42S02", "compiling"),
            (ErrorKind::Parse | ErrorKind::Semantic, _) => ("42000", "compiling"),
            (ErrorKind::Setting, _) => ("42000", "processing"),
            _ => ("HY000", "processing"),
        };
        let code = error.code().and_then(|code| code.try_into().ok()).unwrap_or(GENERIC_ERROR);
        Self { sql_state, code, message: format!("Error while {stage} statement: FAILED: {error}") }
    }
}

/// What a JDBC client shows when a statement fails with this error.
pub fn as_jdbc_reports(error: combdb_engine::Error) -> String {
    let Fault { sql_state, code, message } = error.into();
    format!("{message} (state={sql_state},code={code})")
}

impl From<combdb_types::Error> for Fault {
    fn from(error: combdb_types::Error) -> Self {
        combdb_engine::Error::from(error).into()
    }
}
