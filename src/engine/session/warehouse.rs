use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{path, thread};

use combdb_fs::{Confinement, Location};
use combdb_metastore::{Durability, HiveMetastore, Metastore, Setup};

use super::commands::spark_formats;
use crate::base::settings::{Settings, user_name};
use crate::base::{Paths, runtime};
use crate::run::Cluster;
use crate::{Error, Result, Session};

/// A folder of tables. Any number of sessions, in any number of processes, may use one at a time.
#[derive(Clone, Debug)]
pub struct Warehouse {
    setup: Setup,
    fs_root: Option<PathBuf>,
    confinement: Option<Arc<Confinement>>,
    settings: Settings,
    cluster: Option<Cluster>,
}

#[derive(Clone, Debug, Default)]
pub struct WarehouseOptions {
    /// The folder that stands for the root of `hdfs://` paths and of absolute paths that are not LOCAL. Without
    /// one, `hdfs://HOST:PORT` is real HDFS, and an absolute path must lie in a top-level folder that exists.
    pub fs_root: Option<PathBuf>,
    /// Confines sessions, as a server's must be. They cannot run programs, `dfs` or SOURCE, read the environment, or
    /// name a path outside the warehouse, `fs_root` and these folders.
    pub confined_to: Option<Vec<PathBuf>>,
    /// What every session starts with and RESET goes back to, over the site files. Keys are as SET takes them.
    pub settings: Vec<(String, String)>,
    /// Syncs nothing to disk, so a power cut may damage the warehouse. For tests.
    pub throw_away: bool,
    /// The `HOST:PORT` of a scheduler, whose executors are to run the queries. Needs the cargo feature `cluster`.
    pub cluster: Option<String>,
    /// The `thrift://HOST:PORT` of a Hive metastore, which then is the catalog. The warehouse's folder is not used.
    pub metastore: Option<String>,
    /// Refuses every statement that would change a file or the catalog.
    pub read_only: bool,
}

impl Warehouse {
    /// The folder is made by the first statement that writes to it.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(folder, WarehouseOptions::default())
    }

    pub fn open_with(folder: impl AsRef<Path>, options: WarehouseOptions) -> Result<Self> {
        if Location::new(folder.as_ref()).is_remote() {
            let message = "the warehouse folder holds the catalog, so it must be local: put its tables on S3 or HDFS with \
                           --hiveconf hive.metastore.warehouse.dir=URI";
            return Err(Error::setting(message));
        }
        let absolute = |path: &Path| path::absolute(path).map_err(|cause| Error::io(path.display(), cause));
        let fs_root = options.fs_root.as_deref().map(absolute).transpose()?;
        if fs_root.is_some() && options.metastore.is_some() {
            return Err(Error::setting("a metastore's paths are real, so leave out --fs-root and $COMBDB_FS_ROOT"));
        }
        let mut settings = Settings::from_site_files(fs_root.is_some(), options.metastore.clone())?;
        for (key, value) in &options.settings {
            settings.set(key, value)?;
        }
        settings.keep_as_defaults();
        let hive = options.metastore.map(|uris| connect(&uris, &settings)).transpose()?;
        let root = match &hive {
            Some(hive) => hive.state_folder()?,
            None => absolute(folder.as_ref())?,
        };
        let durability = if options.throw_away { Durability::Unsynced } else { Durability::Synced };
        let setup = Setup { root, durability, hive, is_read_only: options.read_only };
        let mut confinement = None;
        if let Some(folders) = options.confined_to {
            settings.confine();
            let hives = setup.hive.iter().map(|hive| hive.warehouse().clone()).filter(|it| !it.is_nowhere());
            let folders = folders.iter().chain(&fs_root).map(Location::new).chain(hives);
            let folders: Vec<_> = folders.chain(settings.config().remote_warehouse.clone()).collect();
            let own = Metastore::open(Setup { durability: Durability::Unsynced, hive: None, ..setup.clone() })?;
            confinement = Some(Arc::new(own.into_confinement(&folders)?));
        }
        Ok(Self {
            setup,
            fs_root,
            confinement,
            settings,
            cluster: options.cluster.as_deref().map(Cluster::at).transpose()?,
        })
    }

    /// Learns the machine's memory, cores and time zone, and starts the worker threads. A process does each once, on
    /// first use, so a server should not leave that to a moment at which it may be short of descriptors.
    pub fn warm_up(&self) -> Result<()> {
        warm_up()
    }

    pub fn session(&self) -> Result<Session> {
        let metastore = Metastore::open(self.setup.clone())?;
        let paths = Paths {
            warehouse: Location::Local(self.setup.root.clone()),
            fs_root: self.fs_root.clone(),
            default_root: None,
        };
        let session = Session::new(metastore, paths, self.confinement.clone(), self.settings.clone());
        Ok(Session { cluster: self.cluster.clone(), ..session })
    }
}

fn warm_up() -> Result<()> {
    Settings::default().config().memory_limit();
    runtime().map(drop)
}

fn connect(uris: &str, settings: &Settings) -> Result<HiveMetastore> {
    for key in
        ["hive.metastore.sasl.enabled", "hive.metastore.use.SSL", "hive.metastore.thrift.framed.transport.enabled"]
    {
        if settings.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            return Err(Error::setting(format!(
                "{key} is true, but combdb reaches a metastore only over a plain socket"
            )));
        }
    }
    // A metastore is slow over a connection's first call, which leaves time to get ready. A failure recurs when it matters.
    let _ = thread::Builder::new().spawn(|| (warm_up(), combdb_remote::runtime()));
    Ok(HiveMetastore::connect(uris, user_name(), spark_formats)?)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use crate::{Warehouse, WarehouseOptions};

    #[test]
    fn a_manifest_leads_no_client_out_of_the_servers_folders() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        for name in ["open/manifests", "open/links", "closed"] {
            fs::create_dir_all(path(name)).unwrap();
        }
        fs::write(path("open/rows"), "1\n").unwrap();
        fs::write(path("closed/rows"), "2\n").unwrap();
        std::os::unix::fs::symlink(path("closed/rows"), path("open/links/rows")).unwrap();
        let options =
            WarehouseOptions { confined_to: Some(vec![path("open")]), throw_away: true, ..Default::default() };
        let mut session = Warehouse::open_with(path("warehouse"), options).unwrap().session().unwrap();
        let create = format!(
            "CREATE EXTERNAL TABLE t (n INT) STORED AS INPUTFORMAT 'org.apache.hadoop.hive.ql.io.SymlinkTextInputFormat' \
             OUTPUTFORMAT 'org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat' LOCATION '{}'",
            path("open/manifests").display()
        );
        session.execute(&create).unwrap();
        let mut select = |target: &str| {
            fs::write(path("open/manifests/m"), path(target).to_str().unwrap()).unwrap();
            session.execute("SELECT * FROM t").map(drop)
        };
        select("open/rows").unwrap();
        for target in ["closed/rows", "closed/*", "open/../closed", "open/links", "open/links/rows", "warehouse/_meta"]
        {
            assert!(select(target).unwrap_err().message().contains("not allowed"), "{target}");
        }
    }

    #[test]
    fn a_path_in_a_statement_leads_no_client_out_of_the_servers_folders() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        for name in ["open/plain", "open/links", "closed/table"] {
            fs::create_dir_all(path(name)).unwrap();
        }
        fs::write(path("open/plain/rows.csv"), "n\n1\n").unwrap();
        fs::write(path("closed/table/rows.csv"), "secret\n2\n").unwrap();
        std::os::unix::fs::symlink(path("closed/table/rows.csv"), path("open/links/rows.csv")).unwrap();
        let options =
            WarehouseOptions { confined_to: Some(vec![path("open")]), throw_away: true, ..Default::default() };
        let mut session = Warehouse::open_with(path("warehouse"), options).unwrap().session().unwrap();
        let mut run = |start: &str, target| session.execute(&format!("{start} '{}'", path(target).display())).map(drop);
        for start in ["SELECT * FROM", "DESCRIBE", "CREATE OR REPLACE TABLE t LIKE FILE"] {
            run(start, "open/plain").unwrap();
            for target in
                ["closed/table", "closed/*/*", "open/../closed", "open/links", "open/links/*", "warehouse/_meta"]
            {
                assert!(!run(start, target).unwrap_err().message().contains("secret"), "{start} {target}");
            }
        }
        assert!(run("ATTACH DATABASE d FROM", "closed").unwrap_err().message().contains("not allowed"));
        run("ATTACH DATABASE d FROM", "open").unwrap();
        assert_eq!(
            Vec::from_iter(session.tables("d", |_| true).unwrap().into_iter().map(|it| it.name.table)),
            ["plain"]
        );
    }
}
