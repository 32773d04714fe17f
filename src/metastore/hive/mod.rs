//! A Hive metastore as the catalog, from Hive 1 to Hive 4.
//!
//! The `connection` carries the typed `calls`, which take and give `records`. `convert` turns those into the model, and
//! lays a changed model over its record, so that nothing is lost which the model lacks. A session reads through its
//! `catalog`. A commit becomes `edits`, which `resume` can finish or take back.

mod calls;
mod catalog;
mod connection;
mod convert;
mod edits;
pub mod exported;
mod filter;
mod iceberg;
mod merge;
mod records;
mod resume;
mod spark;
mod statistics;
mod tenants;

use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fmt};

use combdb_fs::Location;

pub(crate) use catalog::HiveCatalog;
pub(crate) use connection::Failure;
pub use filter::{Comparison, Condition};
pub(crate) use resume::Edit;
pub use spark::SparkFormats;
pub use statistics::ColumnStatistics;

use crate::error::refuse;
use crate::{DEFAULT_DATABASE, Result};
use connection::{Client, Server};

/// One that has answered. Clones share its connections.
#[derive(Clone)]
pub struct HiveMetastore {
    server: Arc<Server>,
    spark_formats: SparkFormats,
    warehouse: Location,
}

impl HiveMetastore {
    /// `uris` is `thrift://HOST:PORT`, or several with commas between them, of which the first that answers is used.
    pub fn connect(uris: &str, user: String, spark_formats: SparkFormats) -> Result<Self> {
        let server = Arc::new(Server::new(uris, user)?);
        let client = Client::new(server.clone());
        let default = client.get_database(DEFAULT_DATABASE).map_err(|failure| client.error(failure))?;
        let warehouse = default.map(|record| convert::database(&record).location).unwrap_or_default();
        Ok(Self { server, spark_formats, warehouse })
    }

    /// The folder of the default database. It is nowhere if combdb does not support its store.
    pub fn warehouse(&self) -> &Location {
        &self.warehouse
    }

    /// Where all of this user's processes keep their locks and journals for it.
    pub fn state_folder(&self) -> Result<PathBuf> {
        let given = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        match given.or_else(|| Some(env::home_dir()?.join(".local/state"))) {
            Some(state) => Ok(state.join("combdb/metastores").join(self.server.key())),
            None => refuse("a metastore needs a folder for its locks and journals: set $HOME or $XDG_STATE_HOME"),
        }
    }

    /// Hive 2 and earlier know only the first hash for buckets.
    pub fn is_before_hive_3(&self) -> Result<bool> {
        let client = Client::new(self.server.clone());
        client.has_catalogs().map(|has| !has).map_err(|failure| client.error(failure))
    }
}

impl fmt::Debug for HiveMetastore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.server.uris)
    }
}
