use std::fmt::Display;
use std::io::{self, ErrorKind};

use crate::Key;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub struct Error {
    /// Completes "cannot ... the key".
    pub action: &'static str,
    pub key: Key,
    pub source: io::Error,
}

pub(crate) trait KeyContext<T> {
    fn context(self, action: &'static str, key: &Key) -> Result<T>;
}

impl<T> KeyContext<T> for io::Result<T> {
    fn context(self, action: &'static str, key: &Key) -> Result<T> {
        self.map_err(|source| Error { action, key: key.clone(), source })
    }
}

pub(crate) fn failure(cause: impl Display) -> io::Error {
    io::Error::other(cause.to_string())
}

/// The text of the first such element, in a body that need not be whole.
pub(crate) fn element<'a>(body: &'a str, tag: &str) -> Option<&'a str> {
    Some(body.split_once(&format!("<{tag}>"))?.1.split_once('<')?.0)
}

/// Keeps only the code and the message of S3's answer. The rest can repeat the request, with its session token.
pub(crate) fn refusal(status: u16, body: &str) -> io::Error {
    let element = |tag| element(body, tag);
    let reason = http::StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
    let words: Vec<_> = element("Code").or(reason).into_iter().chain(element("Message")).collect();
    let (kind, hint) = match status {
        301 | 307 => (ErrorKind::Other, "; SET fs.s3a.endpoint.region to the bucket's region"),
        401 | 403 => (ErrorKind::PermissionDenied, ""),
        404 if element("Code") != Some("NoSuchBucket") => (ErrorKind::NotFound, ""),
        405 | 501 => (ErrorKind::Unsupported, ""),
        412 => (ErrorKind::AlreadyExists, ""),
        _ => (ErrorKind::Other, ""),
    };
    io::Error::new(kind, format!("S3 answered {status} {}{hint}", words.join(": ")))
}

/// The error types below object_store's own are private, so the status is read from their text. Nothing else in this
/// crate depends on its wording, and a test below fails if that changes.
pub(crate) fn from_store(error: object_store::Error) -> io::Error {
    let text = error.to_string();
    let answer = text.split_once("non-2xx status code: ").map(|(_, answer)| answer);
    match answer.and_then(|answer| Some((answer.get(..3)?.parse().ok()?, answer))) {
        Some((status, body)) => refusal(status, body),
        None => root_cause(&error),
    }
}

pub(crate) fn root_cause(error: &dyn std::error::Error) -> io::Error {
    error.source().map_or_else(|| failure(error), root_cause)
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpListener;

    use super::*;
    use crate::S3;
    use crate::settings::tests::settings;

    #[test]
    fn the_status_is_found_in_an_error_of_object_store() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let s3 = S3::new(settings(&[("endpoint", &format!("http://{}", server.local_addr().unwrap()))]));
        std::thread::spawn(move || {
            let (mut socket, _) = server.accept().unwrap();
            assert!(socket.read(&mut [0; 4096]).unwrap() > 0);
            socket.write_all(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 15\r\n\r\n<Code>No</Code>\n").unwrap();
        });
        assert_eq!(s3.mark_folder(&Key::new("b/t")).unwrap_err().source.to_string(), "S3 answered 403 No");
    }

    #[test]
    fn an_answer_is_cut_down_to_its_cause() {
        let body = "<Error><Code>SignatureDoesNotMatch</Code><Message>No.</Message><CanonicalRequest>token</Can";
        assert_eq!(refusal(403, body).to_string(), "S3 answered 403 SignatureDoesNotMatch: No.");
        assert_eq!(refusal(404, "").kind(), ErrorKind::NotFound);
        assert_ne!(refusal(404, "<Code>NoSuchBucket</Code>").kind(), ErrorKind::NotFound);
    }
}
