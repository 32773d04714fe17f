//! Runs calls to a NameNode for callers that block.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, io};

use combdb_remote::{IsCancelled, OpenedFiles, Task, runtime};
use combdb_threads::lock;
use hdfs_native::{Client, ClientBuilder};

use crate::error::{from_client, unreachable};
use crate::{FileStatus, HdfsSettings};

/// A NameNode that fails sooner than this costs little to try again, and may have lost only one connection.
const LONG_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HdfsPath {
    /// `HOST:PORT`, or a name service.
    pub authority: String,
    /// Starts with a slash.
    pub path: String,
}

impl fmt::Display for HdfsPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hdfs://{}{}", self.authority, self.path)
    }
}

/// One statement's way to HDFS. It costs nothing until it is used.
#[derive(Clone, Default)]
pub struct Hdfs {
    pub(crate) shared: Arc<Shared>,
    pub(crate) opened: Arc<OpenedFiles>,
    /// By path. `None` where there is nothing.
    pub(crate) listed: Arc<HashMap<HdfsPath, Option<Arc<[FileStatus]>>>>,
    pub(crate) is_cancelled: Option<IsCancelled>,
}

#[derive(Default)]
pub(crate) struct Shared {
    settings: HdfsSettings,
    /// The NameNodes that have not answered, each with the cause. A statement waits for each only once.
    silent: Mutex<HashMap<String, String>>,
    pub staged: Mutex<BTreeSet<HdfsPath>>,
}

impl Hdfs {
    pub fn new(settings: HdfsSettings) -> Self {
        Self { shared: Arc::new(Shared { settings, ..Shared::default() }), ..Self::default() }
    }

    pub fn settings(&self) -> &HdfsSettings {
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

    /// A call to the NameNode of `path`, which has not been sent yet.
    pub(crate) fn request<T, F, C>(
        &self,
        path: &HdfsPath,
        call: C,
    ) -> impl Future<Output = io::Result<T>> + Send + use<T, F, C>
    where
        C: FnOnce(Client, String) -> F + Send,
        F: Future<Output = hdfs_native::Result<T>> + Send,
    {
        let (shared, HdfsPath { authority, path }) = (self.shared.clone(), path.clone());
        async move {
            if let Some(cause) = lock(&shared.silent).get(&authority) {
                return Err(io::Error::new(io::ErrorKind::HostUnreachable, cause.clone()));
            }
            let (client, limit) = (connect(&authority, &shared.settings)?, shared.settings.timeout());
            let start = Instant::now();
            let outcome = match tokio::time::timeout(limit, call(client, path)).await {
                Ok(answer) => answer.map_err(from_client),
                Err(_) => Err(unreachable(format!("waited {limit:?} for the NameNode"))),
            };
            if let Err(error) = &outcome
                && error.kind() == io::ErrorKind::HostUnreachable
            {
                if start.elapsed() > LONG_WAIT {
                    lock(&shared.silent).insert(authority.clone(), error.to_string());
                }
                // Its connection may be dead without knowing so.
                lock(&CLIENTS).retain(|(known, ..)| *known != authority);
            }
            outcome
        }
    }

    pub(crate) fn call<T, F>(
        &self,
        path: &HdfsPath,
        call: impl FnOnce(Client, String) -> F + Send + 'static,
    ) -> io::Result<T>
    where
        T: Send + 'static,
        F: Future<Output = hdfs_native::Result<T>> + Send + 'static,
    {
        Task::start(self.request(path, call), self.is_cancelled.clone())?.wait()
    }
}

impl fmt::Debug for Hdfs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings().fmt(f)
    }
}

/// Statements, sessions and an executor's tasks that have the same settings share their open connections.
static CLIENTS: Mutex<VecDeque<(String, HdfsSettings, Client)>> = Mutex::new(VecDeque::new());

fn connect(authority: &str, settings: &HdfsSettings) -> io::Result<Client> {
    const KEPT: usize = 16;
    let mut recent = lock(&CLIENTS);
    if let Some((.., client)) = recent.iter().find(|known| known.0 == authority && known.1 == *settings) {
        return Ok(client.clone());
    }
    let mut builder = ClientBuilder::new()
        .with_url(settings.url(authority))
        .with_config(settings.with_defaults())
        .with_io_runtime(runtime()?.handle().clone());
    // Under Kerberos, a name would ask to act for another user.
    if !settings.uses_kerberos() {
        builder = builder.with_user(&settings.user);
    }
    let client = builder.build().map_err(from_client)?;
    recent.truncate(KEPT - 1);
    recent.push_front((authority.to_owned(), settings.clone(), client.clone()));
    Ok(client)
}
