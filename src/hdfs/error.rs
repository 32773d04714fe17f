//! What went wrong, without Java's stack trace.

use std::io::{self, ErrorKind};

use hdfs_native::HdfsError;

pub(crate) fn from_client(error: HdfsError) -> io::Error {
    let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
    match error {
        HdfsError::FileNotFound(_) => io::Error::new(ErrorKind::NotFound, "No such file or directory"),
        HdfsError::AlreadyExists(_) => io::Error::new(ErrorKind::AlreadyExists, "File exists"),
        HdfsError::PermissionDenied(text) => io::Error::new(ErrorKind::PermissionDenied, first_line(&text)),
        HdfsError::RPCError(class, text) | HdfsError::FatalRPCError(class, text) => {
            let kind = match class.rsplit('.').next() {
                Some("FileNotFoundException") => ErrorKind::NotFound,
                Some("FileAlreadyExistsException") => ErrorKind::AlreadyExists,
                Some("AccessControlException") => ErrorKind::PermissionDenied,
                _ => ErrorKind::Other,
            };
            io::Error::new(kind, format!("HDFS answered: {}", first_line(&text)))
        }
        HdfsError::IOError(cause) => unreachable(cause),
        other => io::Error::other(first_line(&other.to_string())),
    }
}

pub(crate) fn unreachable(cause: impl std::fmt::Display) -> io::Error {
    io::Error::new(ErrorKind::HostUnreachable, format!("HDFS does not answer: {cause}"))
}
