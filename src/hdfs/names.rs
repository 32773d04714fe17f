//! What the NameNode alone can do.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use combdb_remote::Task;
use futures::{StreamExt, stream};

use crate::{FileStatus, Hdfs, HdfsPath};

/// The umask of the settings applies to it.
const FOLDER_MODE: u32 = 0o777;
/// The NameNode reads it as -1.
const SAME_TIME: u64 = u64::MAX;
const LISTINGS_AT_ONCE: usize = 64;

/// What `dfs` can change of a file or folder.
pub enum Attribute {
    Mode(u32),
    Owner {
        user: Option<String>,
        group: Option<String>,
    },
    Replicas(u32),
    /// In milliseconds since 1970. `None` leaves a time as it is.
    Times {
        modified: Option<u64>,
        accessed: Option<u64>,
    },
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

impl Hdfs {
    pub fn status(&self, path: &HdfsPath) -> io::Result<Option<FileStatus>> {
        let (folder, _) = path.path.rsplit_once('/').unwrap_or_default();
        match self.listed.get(&HdfsPath { authority: path.authority.clone(), path: folder.to_owned() }) {
            Some(None) => Ok(None),
            Some(Some(all)) => Ok(all.binary_search_by(|it| it.path.cmp(&path.path)).ok().map(|at| all[at].clone())),
            None => if_found(self.call(path, async |client, path| client.get_file_info(&path).await)),
        }
    }

    /// What a folder holds, sorted by name. A file holds itself, and `None` says that nothing is there.
    pub fn list(&self, path: &HdfsPath) -> io::Result<Option<Arc<[FileStatus]>>> {
        match self.listed.get(path) {
            Some(listing) => Ok(listing.clone()),
            None => Task::start(self.listing(path), self.is_cancelled.clone())?.wait(),
        }
    }

    fn listing(&self, path: &HdfsPath) -> impl Future<Output = io::Result<Option<Arc<[FileStatus]>>>> + Send + use<> {
        let request = self.request(path, async |client, path| client.list_status(&path, false).await);
        async move {
            let mut listing = if_found(request.await)?;
            // The NameNode compares bytes with their signs.
            listing.iter_mut().for_each(|all| all.sort_unstable_by(|a, b| a.path.cmp(&b.path)));
            Ok(listing.map(Arc::from))
        }
    }

    /// Lists these folders at once. What comes back answers for them from memory.
    pub fn with_listed(&self, mut folders: Vec<HdfsPath>) -> io::Result<Self> {
        folders.retain(|folder| !self.listed.contains_key(folder));
        if folders.is_empty() {
            return Ok(self.clone());
        }
        let requests: Vec<_> = folders.iter().map(|folder| self.listing(folder)).collect();
        let all = async move { Ok(stream::iter(requests).buffered(LISTINGS_AT_ONCE).collect::<Vec<_>>().await) };
        let listings = Task::start(all, self.is_cancelled.clone())?.wait()?;
        let mut with_listed = self.clone();
        // A folder that failed is listed again when it is needed, so that the error can name it.
        let listed = folders.into_iter().zip(listings).filter_map(|(folder, listing)| Some((folder, listing.ok()?)));
        Arc::make_mut(&mut with_listed.listed).extend(listed);
        Ok(with_listed)
    }

    /// With the folders above it.
    pub fn create_folder(&self, path: &HdfsPath) -> io::Result<()> {
        self.call(path, async |client, path| client.mkdirs(&path, FOLDER_MODE, true).await)
    }

    /// Never replaces `to`, whose folder must exist.
    pub fn rename(&self, from: &HdfsPath, to: &HdfsPath) -> io::Result<()> {
        let to = to.path.clone();
        self.call(from, async move |client, from| client.rename(&from, &to, false).await)
    }

    pub fn remove_tree(&self, path: &HdfsPath) -> io::Result<()> {
        self.call(path, async |client, path| client.delete(&path, true).await).map(drop)
    }

    /// Leaves a folder that holds anything, or that may not be removed: an empty folder does no harm.
    pub fn remove_if_empty(&self, path: &HdfsPath) -> io::Result<()> {
        if self.for_commit().list(path)?.is_some_and(|listing| listing.is_empty()) {
            let _ = self.call(path, async |client, path| client.delete(&path, false).await);
        }
        Ok(())
    }

    pub fn set(&self, path: &HdfsPath, attribute: Attribute) -> io::Result<()> {
        self.call(path, async |client, path| match attribute {
            Attribute::Mode(mode) => client.set_permission(&path, mode).await,
            Attribute::Owner { user, group } => client.set_owner(&path, user.as_deref(), group.as_deref()).await,
            Attribute::Replicas(count) => client.set_replication(&path, count).await.map(drop),
            Attribute::Times { modified, accessed } => {
                client.set_times(&path, modified.unwrap_or(SAME_TIME), accessed.unwrap_or(SAME_TIME)).await
            }
        })
    }
}
