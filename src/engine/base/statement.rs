//! What the code below the session knows of the statement that it runs.

use std::sync::Arc;

use combdb_fs::{FileSystem, Glob, Location};
use combdb_functions::Environment;
use combdb_metastore::{Metastore, Partition, Transaction};

use super::paths::is_relative;
use super::settings::Config;
use super::{Activity, Paths};
use crate::{Error, Result};

/// What a statement says while it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Message<'a> {
    /// Progress, such as `Loading data to table default.t`. A silent session need not show it.
    Info(&'a str),
    Warning(&'a str),
}

pub(crate) type Listener = Arc<dyn Fn(Message<'_>) + Send + Sync>;

/// One statement's settings, files and transaction.
#[derive(Clone)]
pub(crate) struct Statement {
    pub config: Arc<Config>,
    pub environment: Environment,
    pub paths: Paths,
    pub metastore: Metastore,
    pub transaction: Arc<Transaction>,
    pub activity: Arc<Activity>,
    pub listener: Listener,
}

impl Statement {
    pub fn files(&self) -> &FileSystem {
        self.activity.files()
    }

    /// See [`FileSystem::with_listed`].
    pub fn list(&self, partitions: &[Partition]) -> Result<FileSystem> {
        let folders = partitions.iter().map(|partition| &partition.location);
        self.transaction.will_use(folders.clone())?;
        Ok(self.files().with_listed(folders)?)
    }

    /// The location for a path or URI in the statement. `local` says that the statement called it LOCAL.
    pub fn resolve(&self, text: &str, local: bool) -> Result<Location> {
        let location = self.locate(text, local)?;
        if !local {
            self.paths.check_top_folder(text)?;
        }
        Ok(location)
    }

    /// As [`Self::resolve`], for a path at which nothing will be made, and which may well be missing.
    pub fn locate(&self, text: &str, local: bool) -> Result<Location> {
        let starts_at_home =
            self.paths.has_default_hdfs() || (self.paths.has_root() && self.config.starts_paths_at_home);
        let location = match starts_at_home && !local && is_relative(text) {
            true => self.paths.locate(&format!("/user/{}/{text}", self.environment.user), false)?,
            false => self.paths.locate(text, local)?,
        };
        if !self.files().may_name(&location) {
            let message = format!("the path '{text}' is not allowed: it is outside the folders that the server opens");
            return Err(Error::semantic(message));
        }
        Ok(location)
    }

    /// Whether the path of `FROM 'path'` counts as LOCAL: a relative one stays this machine's on a cluster too.
    pub fn is_analysts_own(&self, text: &str) -> bool {
        self.paths.has_default_hdfs() && is_relative(text)
    }

    /// The start of `text` that holds no wildcard, and the sorted locations that all of it matches. A path that exists
    /// is taken as it stands, whatever its name holds.
    pub fn expand<'a>(&self, text: &'a str, local: bool) -> Result<(&'a str, Vec<Location>)> {
        let literal = self.locate(text, local)?;
        self.transaction.will_use([&literal])?;
        if self.files().status(&literal)?.is_some() {
            return Ok((text, vec![literal]));
        }
        let Some(wildcard) = text.find(Glob::WILDCARDS) else { return Ok((text, Vec::new())) };
        let (base, rest) = text.split_at(text[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
        let folder = self.locate(if base.is_empty() { "." } else { base }, local)?;
        let glob =
            Glob::new(rest).map_err(|cause| Error::semantic(format!("'{text}' is not a valid glob: {cause}")))?;
        Ok((base, self.files().matching(&folder, &glob)?))
    }

    pub fn info(&self, text: &str) {
        (self.listener)(Message::Info(text));
    }

    pub fn warn(&self, text: &str) {
        (self.listener)(Message::Warning(text));
    }
}
