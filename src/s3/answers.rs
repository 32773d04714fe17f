//! Checks each answer before it is believed, for object_store's requests and ours alike. A status does not tell all:
//! S3 answers a copy with 200 before it is done, and may then fail, or send nothing more.

use std::error::Error;
use std::fmt;

use async_trait::async_trait;
use http::{HeaderMap, Method, StatusCode};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use roxmltree::Document;

use crate::error::{element, refusal};
use crate::request::{children, text};

/// The codes for which a key that was not deleted is worth another attempt.
const PASSING_CODES: [&str; 4] = ["InternalError", "OperationAborted", "ServiceUnavailable", "SlowDown"];

/// Makes the HTTP clients of one bucket.
#[derive(Clone, Debug)]
pub(crate) struct Connector {
    pub bucket: String,
    pub region: String,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(CheckedClient { client, place: self.clone() }))
    }
}

#[derive(Debug)]
struct CheckedClient {
    client: HttpClient,
    place: Connector,
}

#[async_trait]
impl HttpService for CheckedClient {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let expected = Expected::of(&request);
        let answer = self.client.execute(request).await?;
        let status = answer.status();
        let expected = if status.is_success() { expected } else { None };
        let may_name_region = matches!(status.as_u16(), 301 | 307 | 400);
        if expected.is_none() && !may_name_region {
            return Ok(answer);
        }
        let (head, body) = answer.into_parts();
        let bytes = body.bytes().await?;
        let body = String::from_utf8_lossy(&bytes);
        if let Some(expected) = expected {
            expected.check(status.as_u16(), &body)?;
        } else if element(&body, "Code") == Some("RequestTimeout") {
            return Err(try_again(refusal(status.as_u16(), &body).to_string()));
        } else if let Some(region) = named_region(&head.headers, &body).filter(|it| *it != self.place.region) {
            let wrong = WrongRegion { status, asked: self.place.clone(), region: region.to_owned() };
            return Err(HttpError::new(HttpErrorKind::Unknown, wrong));
        }
        Ok(HttpResponse::from_parts(head, bytes.into()))
    }
}

/// object_store repeats any request that fails with this kind.
fn try_again(cause: String) -> HttpError {
    HttpError::new(HttpErrorKind::Request, std::io::Error::other(cause))
}

/// What the body of an answer must hold, for its request to count as done.
#[derive(Clone, Copy)]
enum Expected {
    /// A result, with this field in it.
    Field(&'static str),
    /// What became of each key.
    Deletions,
}

impl Expected {
    fn of(request: &HttpRequest) -> Option<Self> {
        let query = request.uri().query().unwrap_or_default();
        let posts =
            |name| request.method() == Method::POST && query.split('&').any(|it| it.split('=').next() == Some(name));
        if request.headers().contains_key("x-amz-copy-source") || posts("uploadId") {
            Some(Self::Field("ETag"))
        } else if posts("uploads") {
            Some(Self::Field("UploadId"))
        } else {
            posts("delete").then_some(Self::Deletions)
        }
    }

    fn check(self, status: u16, body: &str) -> Result<(), HttpError> {
        let no_result = || try_again(format!("S3 answered {status} without a result"));
        // Blanks keep the connection open while S3 works.
        let document = Document::parse(body.trim_start()).map_err(|_| no_result())?;
        let root = document.root_element();
        if root.has_tag_name("Error") {
            return Err(try_again(refusal(status, body).to_string()));
        }
        match self {
            Self::Field(name) if root.descendants().any(|it| it.has_tag_name(name) && it.text().is_some()) => Ok(()),
            Self::Field(_) => Err(no_result()),
            Self::Deletions => {
                let Some(error) = children(root, "Error").next() else { return Ok(()) };
                let [code, key] = ["Code", "Key"].map(|name| text(error, name).unwrap_or_default());
                let cause = format!("S3 answered {code} for the key {key}");
                if PASSING_CODES.contains(&code) {
                    return Err(try_again(cause));
                }
                // object_store panics on an error for a key that it does not recognise.
                Err(HttpError::new(HttpErrorKind::Unknown, std::io::Error::other(cause)))
            }
        }
    }
}

/// An answer to HEAD has only the header, and some servers send only the element.
fn named_region<'a>(headers: &'a HeaderMap, body: &'a str) -> Option<&'a str> {
    let header = headers.get("x-amz-bucket-region").and_then(|value| value.to_str().ok());
    header.or_else(|| element(body, "Region")).filter(|region| !region.is_empty())
}

/// No further attempt can mend it.
#[derive(Debug)]
pub(crate) struct WrongRegion {
    status: StatusCode,
    asked: Connector,
    region: String,
}

impl fmt::Display for WrongRegion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { status, asked: Connector { bucket, region: asked }, region } = self;
        write!(
            f,
            "S3 answered {}: the bucket is in the region {region}, not {asked}; SET \
             fs.s3a.bucket.{bucket}.endpoint.region={region}, and name no other region in fs.s3a.endpoint",
            status.as_u16()
        )
    }
}

impl Error for WrongRegion {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_result_counts_as_done() {
        let result = "<?xml version=\"1.0\"?>\n \n<CopyObjectResult xmlns=\"s3\"><ETag>1</ETag></CopyObjectResult>";
        let check = |body: &str| Expected::Field("ETag").check(200, body).map_err(|error| error.to_string());
        assert_eq!(check(&format!("  {result}")), Ok(()));
        for length in 0..result.len() {
            assert!(check(&result[..length]).is_err(), "{length}");
        }
        for body in ["<CopyObjectResult/>", "<CopyObjectResult><ETag/></CopyObjectResult>", "<html>OK</html>"] {
            assert!(check(body).unwrap_err().ends_with("S3 answered 200 without a result"));
        }
        assert!(check("<Error xmlns=\"s3\"><Code>SlowDown</Code><ETag>1</ETag></Error>").unwrap_err().contains("Slow"));
    }
}
