use rusqlite::ErrorCode::{DiskFull, SystemIoFailure};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The statement asks for something that cannot be done; the text says why.
    #[error("{0}")]
    Refused(String),
    #[error("cancelled while waiting for a lock")]
    Cancelled,
    #[error(transparent)]
    Files(#[from] combdb_fs::Error),
    #[error("catalog: {0}")]
    Catalog(#[from] rusqlite::Error),
    #[error("catalog: {0}")]
    Record(#[from] serde_json::Error),
}

impl Error {
    pub(crate) fn is_disk_full(&self) -> bool {
        match self {
            Self::Files(error) => error.is_disk_full(),
            // SQLite reports a quota, or a sync that finds no room, as any other failure to write.
            Self::Catalog(error) => matches!(error.sqlite_error_code(), Some(DiskFull | SystemIoFailure)),
            _ => false,
        }
    }
}

impl From<combdb_s3::Error> for Error {
    fn from(error: combdb_s3::Error) -> Self {
        Self::Files(error.into())
    }
}

pub(crate) fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(Error::Refused(reason.into()))
}
