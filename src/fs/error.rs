use std::io;
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The statement asks for something that cannot be done; the text says why.
    #[error("{0}")]
    Refused(String),
    #[error("cannot {action} {place}: {source}")]
    Io { action: &'static str, place: String, source: io::Error },
}

impl Error {
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        match self {
            Self::Refused(_) => None,
            Self::Io { source, .. } => Some(source.kind()),
        }
    }

    /// Whether the disk, or the user's share of it, has no room.
    pub fn is_disk_full(&self) -> bool {
        matches!(self.io_kind(), Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded))
    }
}

impl From<combdb_s3::Error> for Error {
    fn from(combdb_s3::Error { action, key, source }: combdb_s3::Error) -> Self {
        Self::Io { action, place: key.to_string(), source }
    }
}

/// Fails with [`Error::Refused`], in any error type that can hold it.
pub fn refuse<T, E: From<Error>>(reason: impl Into<String>) -> Result<T, E> {
    Err(Error::Refused(reason.into()).into())
}

pub trait IoContext<T>: Sized {
    /// `action` completes "cannot ... the place".
    fn at(self, action: &'static str, place: &impl ToString) -> Result<T>;

    fn context(self, action: &'static str, path: &Path) -> Result<T> {
        self.at(action, &path.display())
    }
}

impl<T> IoContext<T> for io::Result<T> {
    fn at(self, action: &'static str, place: &impl ToString) -> Result<T> {
        self.map_err(|source| Error::Io { action, place: place.to_string(), source })
    }
}

/// Turns "no such file" into `None`.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
