//! Runs requests for callers that block.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use combdb_remote::{IsCancelled, OpenedFiles, Task};
use combdb_threads::lock;

use crate::bucket::Bucket;
use crate::error::failure;
use crate::list::Listing;
use crate::upload::Buffers;
use crate::{Key, S3Settings};

/// One statement's way to S3. It costs nothing until it is used.
#[derive(Clone, Default)]
pub struct S3 {
    pub(crate) shared: Arc<Shared>,
    pub(crate) opened: Arc<OpenedFiles>,
    pub(crate) listing: Option<Arc<Listing>>,
    pub(crate) is_cancelled: Option<IsCancelled>,
}

#[derive(Default)]
pub(crate) struct Shared {
    settings: S3Settings,
    buckets: Mutex<Vec<(String, Arc<Bucket>)>>,
    pub buffers: Buffers,
    pub staged: Mutex<BTreeSet<Key>>,
}

impl S3 {
    pub fn new(settings: S3Settings) -> Self {
        Self { shared: Arc::new(Shared { settings, ..Shared::default() }), ..Self::default() }
    }

    pub fn settings(&self) -> &S3Settings {
        &self.shared.settings
    }

    /// Its calls fail soon after `is_cancelled` has turned true.
    pub fn cancelled_by(&self, is_cancelled: IsCancelled) -> Self {
        Self { is_cancelled: Some(is_cancelled), ..self.clone() }
    }

    /// For steps that must be seen through, on what is really there.
    pub fn for_commit(&self) -> Self {
        Self { shared: self.shared.clone(), ..Self::default() }
    }

    /// The server that holds a bucket under these settings. It is empty for Amazon's.
    pub fn endpoint(&self, bucket: &str) -> String {
        self.settings().for_bucket(bucket).get("endpoint").unwrap_or_default().to_owned()
    }

    /// Whether these settings have keys for a bucket, and place it on this server. Sends no request.
    pub fn reaches(&self, bucket: &str, endpoint: &str) -> bool {
        self.endpoint(bucket) == endpoint && self.bucket(bucket).is_ok()
    }

    pub(crate) fn bucket(&self, name: &str) -> io::Result<Arc<Bucket>> {
        let mut buckets = lock(&self.shared.buckets);
        if let Some((_, bucket)) = buckets.iter().find(|(known, _)| known == name) {
            return Ok(bucket.clone());
        }
        let bucket = connect(name, self.settings().for_bucket(name))?;
        buckets.push((name.to_owned(), bucket.clone()));
        Ok(bucket)
    }

    /// Starts a request about `key`, as soon as its bucket has a connection free.
    pub(crate) fn start<T, F>(&self, key: &Key, request: impl FnOnce(Arc<Bucket>, Key) -> F) -> io::Result<Task<T>>
    where
        T: Send + 'static,
        F: Future<Output = io::Result<T>> + Send + 'static,
    {
        let bucket = self.bucket(&key.bucket)?;
        let request = request(bucket.clone(), key.clone());
        let in_turn = async move {
            let _connection = bucket.connections.acquire().await;
            let is_an_answer = |error: &io::Error| error.to_string().starts_with("S3 answered");
            let with_server =
                |error| if is_an_answer(&error) { error } else { failure(format!("{error}, at {}", bucket.url)) };
            request.await.map_err(with_server)
        };
        Task::start(in_turn, self.is_cancelled.clone())
    }

    pub(crate) fn call<T, F>(&self, key: &Key, request: impl FnOnce(Arc<Bucket>, Key) -> F) -> io::Result<T>
    where
        T: Send + 'static,
        F: Future<Output = io::Result<T>> + Send + 'static,
    {
        self.start(key, request)?.wait()
    }
}

impl fmt::Debug for S3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings().fmt(f)
    }
}

/// Statements, sessions and an executor's tasks that have the same settings share their open connections.
fn connect(name: &str, settings: S3Settings) -> io::Result<Arc<Bucket>> {
    const KEPT: usize = 16;
    static RECENT: Mutex<VecDeque<(String, S3Settings, Arc<Bucket>)>> = Mutex::new(VecDeque::new());
    let mut recent = lock(&RECENT);
    if let Some((.., bucket)) = recent.iter().find(|known| known.0 == name && known.1 == settings) {
        return Ok(bucket.clone());
    }
    let bucket = Arc::new(Bucket::new(name, &settings)?);
    recent.truncate(KEPT - 1);
    recent.push_front((name.to_owned(), settings, bucket.clone()));
    Ok(bucket)
}
