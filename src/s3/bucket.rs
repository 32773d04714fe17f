//! A connection to one bucket, made from its settings.

use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, io};

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::HttpClient;
use object_store::{BackoffConfig, ClientOptions, RetryConfig};
use tokio::sync::Semaphore;
use url::{Host, Url};

use crate::answers::Connector;
use crate::error::{failure, from_store};
use crate::{DEFAULT_ATTEMPTS, DEFAULT_CONNECTIONS, DEFAULT_PART_SIZE, S3Settings, parse_size};

const DEFAULT_REGION: &str = "us-east-1";
/// S3's least, for every part but the last.
const LEAST_PART_BYTES: usize = 5 << 20;
pub(crate) const FIRST_BACKOFF: Duration = Duration::from_millis(25);
pub(crate) const LONGEST_BACKOFF: Duration = Duration::from_secs(2);

/// Ignoring one of these would change who can read new objects, who pays, or where requests go.
const UNSUPPORTED: [&str; 5] =
    ["acl.default", "create.storage.class", "endpoint.fips", "proxy.host", "requester.pays.enabled"];

/// The variables by which a pod or a container gets the keys of its role.
const ROLE_VARIABLES: [&[&str]; 3] = [
    &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
    &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
    &["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
];

pub(crate) struct Bucket {
    pub store: AmazonS3,
    /// Without a final slash.
    pub url: String,
    pub region: String,
    pub is_anonymous: bool,
    /// The headers that ask for a new object to be encrypted.
    pub encryption: Vec<(&'static str, String)>,
    pub attempts: usize,
    pub part_bytes: usize,
    /// One for each request that may be under way.
    pub connections: Arc<Semaphore>,
    pub options: ClientOptions,
    pub connector: Connector,
    pub http: OnceLock<HttpClient>,
}

impl Bucket {
    /// Sends no request.
    pub fn new(name: &str, settings: &S3Settings) -> io::Result<Self> {
        if let Some(key) = UNSUPPORTED.iter().find(|key| settings.get(key).is_some_and(|value| value != "false")) {
            return Err(failure(format!("fs.s3a.{key} is not supported")));
        }
        let number = |key, parse: fn(&str) -> Option<usize>, default, least| {
            let number = parse(settings.get(key).unwrap_or(default)).filter(|number| (least..1 << 32).contains(number));
            number.ok_or_else(|| failure(format!("fs.s3a.{key} must be a number, and at least {least}")))
        };
        let attempts = number("attempts.maximum", |text| text.parse().ok(), DEFAULT_ATTEMPTS, 0)?.max(1);
        let connections = number("connection.maximum", |text| text.parse().ok(), DEFAULT_CONNECTIONS, 1)?;
        let part_bytes = number("multipart.size", parse_size, DEFAULT_PART_SIZE, LEAST_PART_BYTES)?;
        let (url, region) = address(name, settings)?;
        // The time limit is for a whole request, however many others share a slow line with it.
        let options = ClientOptions::new().with_allow_http(true).with_timeout(Duration::from_secs(200));
        let backoff = BackoffConfig { init_backoff: FIRST_BACKOFF, max_backoff: LONGEST_BACKOFF, base: 3.0 };
        let connector = Connector { bucket: name.to_owned(), region: region.clone() };
        let mut builder = AmazonS3Builder::new()
            .with_http_connector(connector.clone())
            .with_bucket_name(name)
            .with_endpoint(&url)
            .with_virtual_hosted_style_request(true)
            .with_region(&region)
            .with_client_options(options.clone())
            .with_retry(RetryConfig { backoff, max_retries: attempts - 1, ..RetryConfig::default() });
        let mut headers = Vec::new();
        for (option, header, value) in encryption(settings)? {
            builder = builder.with_config(option.parse().map_err(from_store)?, value);
            headers.push((header, value.to_owned()));
        }
        let signed_in = with_credentials(builder.clone(), settings)?;
        let is_anonymous = signed_in.is_none();
        let store = signed_in.unwrap_or_else(|| builder.with_skip_signature(true)).build().map_err(from_store)?;
        Ok(Self {
            store,
            url,
            region,
            is_anonymous,
            encryption: headers,
            attempts,
            part_bytes,
            connections: Arc::new(Semaphore::new(connections)),
            options,
            connector,
            http: OnceLock::new(),
        })
    }
}

/// The bucket's URL and region.
fn address(bucket: &str, settings: &S3Settings) -> io::Result<(String, String)> {
    let is = |key, wanted| settings.get(key).is_some_and(|value: &str| value.eq_ignore_ascii_case(wanted));
    let endpoint = settings.get("endpoint").filter(|endpoint| !endpoint.ends_with("s3.amazonaws.com"));
    let is_region =
        |label: &&str| label.matches('-').count() >= 2 && label.rsplit('-').next().is_some_and(|it| it.len() == 1);
    let named_in_host = || {
        endpoint?
            .split_once(".amazonaws.com")?
            .0
            .rsplit(['.', '/'])
            .map(|it| it.trim_start_matches("s3-"))
            .find(is_region)
    };
    let region = settings.get("endpoint.region").or_else(named_in_host).unwrap_or(DEFAULT_REGION);
    if !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        return Err(failure(format!("'{region}' is not the name of a region")));
    }
    let host = endpoint.map_or_else(|| format!("s3.{region}.amazonaws.com"), str::to_owned);
    let scheme = if is("connection.ssl.enabled", "false") { "http" } else { "https" };
    let url = Url::parse(&if host.contains("://") { host } else { format!("{scheme}://{host}") });
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && !url.authority().contains('@')
            && url.query().or(url.fragment()).is_none()
    };
    let url = url.ok().filter(is_plain);
    let mut url = url.ok_or_else(|| failure("the endpoint must be a host, or a URL such as http://localhost:9000"))?;
    // Only Amazon is known to give each bucket a host name, and its certificate covers no name with a dot.
    let wants_host = is("path.style.access", "false") || (endpoint.is_none() && !is("path.style.access", "true"));
    let own_host = match url.host() {
        Some(Host::Domain(domain)) if wants_host && domain.contains('.') && !bucket.contains(['.', '_']) => {
            Some(format!("{bucket}.{domain}"))
        }
        _ => None,
    };
    match own_host {
        Some(host) => url.set_host(Some(&host)).map_err(failure)?,
        None => url.set_path(&format!("{}/{bucket}", url.path().trim_end_matches('/'))),
    }
    Ok((url.as_str().trim_end_matches('/').to_owned(), region.to_owned()))
}

/// Each value with object_store's name for it, and its header.
fn encryption(settings: &S3Settings) -> io::Result<Vec<(&'static str, &'static str, &str)>> {
    let either = |new, old| settings.get(new).or_else(|| settings.get(old));
    let method = |name| ("aws_server_side_encryption", "x-amz-server-side-encryption", name);
    let key = either("encryption.key", "server-side-encryption.key");
    let key = key.map(|key| ("aws_sse_kms_key_id", "x-amz-server-side-encryption-aws-kms-key-id", key));
    match either("encryption.algorithm", "server-side-encryption-algorithm") {
        None => Ok(Vec::new()),
        Some("AES256" | "SSE-S3") => Ok(vec![method("AES256")]),
        Some("SSE-KMS") => Ok([method("aws:kms")].into_iter().chain(key).collect()),
        Some(other) => {
            Err(failure(format!("fs.s3a.encryption.algorithm={other} is not supported; AES256 and SSE-KMS are")))
        }
    }
}

/// `None` if requests are to go unsigned. The instance's metadata service is asked only if a provider names it:
/// anywhere but on EC2, that would be a long wait for a request to a stranger.
fn with_credentials(mut builder: AmazonS3Builder, settings: &S3Settings) -> io::Result<Option<AmazonS3Builder>> {
    let providers = settings.get("aws.credentials.provider").unwrap_or_default();
    let names = |words: &[&str]| words.iter().any(|word| providers.contains(word));
    if names(&["AssumedRole"]) {
        return Err(failure("AssumedRoleCredentialProvider is not supported: give the role's temporary keys"));
    }
    if names(&["Anonymous"]) && !providers.contains(',') {
        return Ok(None);
    }
    let keys = ["access.key", "secret.key", "session.token"].map(|key| settings.get(key));
    if keys.iter().flatten().any(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
        return Err(failure("a key to S3 holds a space or an unusual character"));
    }
    match keys {
        [Some(id), Some(secret), token] => {
            builder = builder.with_access_key_id(id).with_secret_access_key(secret);
            return Ok(Some(token.into_iter().fold(builder, AmazonS3Builder::with_token)));
        }
        [None, None, _] => {}
        _ => return Err(failure("an access key and a secret key go together, and only one of them is set")),
    }
    let has_role = ROLE_VARIABLES.iter().any(|names| names.iter().all(|name| env::var(name).is_ok()));
    if has_role || names(&["Instance", "DefaultAWS", "DefaultCredentials"]) {
        let for_roles = ROLE_VARIABLES.concat().into_iter().chain(["AWS_ROLE_SESSION_NAME", "AWS_ENDPOINT_URL_STS"]);
        for (name, value) in for_roles.filter_map(|name| Some((name, env::var(name).ok()?))) {
            builder = builder.with_config(name.to_lowercase().parse::<AmazonS3ConfigKey>().map_err(from_store)?, value);
        }
        return Ok(Some(builder));
    }
    if names(&["Anonymous"]) {
        return Ok(None);
    }
    Err(failure(
        "there are no keys to S3: export AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (profiles are not read), SET \
         fs.s3a.access.key and fs.s3a.secret.key, or SET fs.s3a.aws.credentials.provider to \
         AnonymousAWSCredentialsProvider or IAMInstanceCredentialsProvider",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::tests::{only, settings};

    #[test]
    fn the_bucket_goes_into_the_host_or_the_path() {
        let url = |bucket, pairs| address(bucket, &settings(pairs)).map(|(url, _)| url);
        assert_eq!(url("b", &[]).unwrap(), "https://b.s3.eu-west-1.amazonaws.com");
        assert_eq!(url("a.b", &[]).unwrap(), "https://s3.eu-west-1.amazonaws.com/a.b");
        assert_eq!(url("b", &[("endpoint", "http://store.test:9000/")]).unwrap(), "http://store.test:9000/b");
        assert_eq!(
            url("b", &[("endpoint", "store.test"), ("path.style.access", "false")]).unwrap(),
            "https://b.store.test"
        );
        let plain =
            [("endpoint", "127.0.0.1:9000"), ("connection.ssl.enabled", "false"), ("path.style.access", "false")];
        assert_eq!(url("b", &plain).unwrap(), "http://127.0.0.1:9000/b");
        assert!(!url("b", &[("endpoint", "http://ann:hush@store.test")]).unwrap_err().to_string().contains("hush"));
    }

    #[test]
    fn an_amazon_endpoint_names_its_region() {
        for host in
            ["s3.ap-south-1", "s3-ap-south-1", "s3.dualstack.ap-south-1", "bucket.vpce-0a-b1.s3.ap-south-1.vpce"]
        {
            let settings = only("endpoint", &format!("https://{host}.amazonaws.com"));
            assert_eq!(address("b", &settings).unwrap().1, "ap-south-1", "{host}");
        }
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_by_name() {
        let refusal = |key, value| {
            let settings = settings(&[("endpoint", "http://127.0.0.1:1"), (key, value)]);
            Bucket::new("b", &settings).err().unwrap().to_string()
        };
        assert!(refusal("encryption.algorithm", "SSE-C").contains("SSE-C"));
        assert!(refusal("aws.credentials.provider", "auth.AssumedRoleCredentialProvider").contains("AssumedRole"));
        assert!(refusal("acl.default", "Private").contains("fs.s3a.acl.default"));
        assert!(refusal("multipart.size", "1M").contains("fs.s3a.multipart.size"));
        assert!(refusal("session.token", "a\nb").contains("unusual character"));
    }
}
