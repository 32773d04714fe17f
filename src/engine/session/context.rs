//! What every command has at hand.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{SystemTime, UNIX_EPOCH};

use arrow::array::RecordBatch;
use combdb_formats::FileFormat;
use combdb_fs::{FileSystem, Location};
use combdb_functions::{Environment, SurrogateKeys};
use combdb_hiveql::ast::{self, ResourceKind};
use combdb_metastore::{Change, Storage, Table, TableName, Transaction, Waiter};
use combdb_planner::Strict;
use combdb_types::arrays::arrow_schema;

use super::information_schema;
use super::paths::PathTables;
use crate::base::{Activity, Statement, settings};
use crate::operators::{Host, KeptRows};
use crate::run::{Runner, Writes};
use crate::table::iceberg::Iceberg;
use crate::{Error, Message, Result, Session, table};

/// One statement, while it runs, and its session. The layers below are given only the [`Statement`].
pub(super) struct Context<'a> {
    pub session: &'a mut Session,
    statement: Statement,
    /// Only for statements whose queries the user wrote.
    pub strict: Strict,
    pub path_tables: PathTables,
    pub temporary_views_read: RefCell<BTreeSet<String>>,
    pub surrogate_keys: OnceLock<Arc<SurrogateKeys>>,
}

impl Deref for Context<'_> {
    type Target = Statement;

    fn deref(&self) -> &Statement {
        &self.statement
    }
}

impl<'a> Context<'a> {
    pub fn new(session: &'a mut Session, activity: Arc<Activity>) -> Self {
        let config = session.settings.config().clone();
        activity.give_files(|| FileSystem::new(session.settings.for_stores()).confined(session.confinement.clone()));
        let mut paths = session.paths.clone();
        paths.warehouse = config.remote_warehouse.clone().unwrap_or(paths.warehouse);
        if let Some(hive) = session.metastore.hive() {
            let named =
                session.settings.get("fs.defaultFS").map(|uri| Location::parse_remote(uri).and_then(Result::ok));
            let default = named.unwrap_or_else(|| Some(hive.warehouse().clone()));
            paths.default_root = Some(default.and_then(|it| it.hdfs_root()).unwrap_or_else(|| Location::new("/")));
        }
        let statement = Statement {
            environment: Environment {
                start_nanos: SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |it| it.as_nanos() as i64),
                database: session.database.clone(),
                user: settings::user_name(),
                ..config.binding.environment.clone()
            },
            config,
            paths,
            metastore: session.metastore.clone(),
            transaction: begin(session, &activity),
            activity,
            listener: session.listener.clone(),
        };
        Self {
            session,
            statement,
            strict: Strict::default(),
            path_tables: PathTables::default(),
            temporary_views_read: RefCell::default(),
            surrogate_keys: OnceLock::new(),
        }
    }

    /// Forgets what a first try has locked and counted.
    pub fn start_again(&mut self) {
        self.statement.transaction = begin(self.session, &self.activity);
        self.activity.input_bytes.set(0);
        self.activity.input_bytes_done.set(0);
        self.activity.notices.clear();
    }

    /// Runs a write again while another engine's commit to an Iceberg table overtakes it, as that engine would.
    pub fn retrying<T>(&mut self, mut write: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        const MOST_RETRIES: usize = 4;
        for _ in 0..MOST_RETRIES {
            match write(self) {
                Err(error) if error.is_conflict() => self.start_again(),
                outcome => return outcome,
            }
        }
        write(self)
    }

    /// For `dfs -fs`, which names a file system for one command.
    pub fn use_default_root(&mut self, uri: &str) -> Result<()> {
        if self.paths.fs_root.is_none() && Location::parse_remote(uri).is_some() {
            self.statement.paths.default_root = self.paths.locate(uri, false)?.hdfs_root();
        }
        Ok(())
    }

    pub fn runner(&self) -> Runner<'_> {
        let session = &self.session;
        let host = Host {
            settings: session.settings.list(false),
            scripts: self.config.scripts.clone(),
            files: session.resources.get(&ResourceKind::File).into_iter().flatten().map(PathBuf::from).collect(),
            time_zone: self.config.time_zone,
            current_folder: session.cluster.as_ref().and_then(|_| std::env::current_dir().ok()),
            notices: self.activity.notices.clone(),
        };
        Runner {
            statement: self,
            cluster: session.cluster.clone(),
            strict: &self.strict,
            host: Arc::new(host),
            explains: false,
            only_explains: false,
        }
    }

    pub fn writes(&self) -> Writes<'_> {
        Writes::new(self.runner())
    }

    /// Where a table goes when its statement names no location.
    pub fn default_location(&self, name: &TableName, temporary: bool) -> Result<Location> {
        let location = self.placed(self.metastore.default_location(name, temporary)?);
        // A confined statement may use it, even in a database that the owner has put elsewhere.
        self.files().grant(&location)?;
        Ok(location)
    }

    /// Moves a default location at the top of the warehouse to the remote one, if the session keeps its tables there.
    pub fn placed(&self, location: Location) -> Location {
        match &self.config.remote_warehouse {
            Some(remote) if location.folder() == Location::new(self.metastore.root()) => remote.join(location.name()),
            _ => location,
        }
    }

    pub fn qualify(&self, name: &ast::TableName) -> TableName {
        TableName::new(name.database.as_ref().map_or(&self.session.database, |ident| &ident.name), &name.name.name)
    }

    /// Adds a table or view to the statement's snapshot, or fails as Hive does.
    pub fn table(&self, name: &ast::TableName) -> Result<Table> {
        if let Some(view) = self.session.temporary_view(name) {
            return Ok(view.clone());
        }
        let qualified = self.qualify(name);
        self.refuse_frame(&qualified)?;
        if let Some(table) = self.transaction.read(&qualified)? {
            return Ok(if table.is_iceberg() { Iceberg::open(self, table)?.table } else { table });
        }
        let known = self.metastore.table_names(&qualified.database)?;
        let nearest = combdb_planner::nearest(&qualified.table, known.iter().map(String::as_str));
        let hint = nearest.map(|name| format!(". Did you mean '{name}'?")).unwrap_or_default();
        Err(Error::semantic(format!("Table not found '{name}'{hint}")).with_code(10001).at(name.name.position))
    }

    pub fn refuse_frame(&self, name: &TableName) -> Result<()> {
        if self.session.frames.contains_key(name) {
            return Err(Error::semantic(format!("{name} is a registered frame, which can only be queried")));
        }
        Ok(())
    }

    /// The rows of a registered frame, or of a table of `information_schema`.
    pub fn rows_without_files(&self, name: &TableName) -> Result<Option<combdb_planner::Table>> {
        if let Some(frame) = self.session.frame(name)? {
            return Ok(Some(combdb_planner::Table::of(frame.columns.clone(), Arc::new(frame))));
        }
        if !self.is_information_schema(&name.database)? {
            return Ok(None);
        }
        let Some(columns) = information_schema::rows(self.session, &name.table)? else { return Ok(None) };
        let (columns, arrays): (Vec<_>, _) = columns.into_iter().unzip();
        let rows = KeptRows::constant(RecordBatch::try_new(arrow_schema(&columns), arrays)?);
        Ok(Some(combdb_planner::Table::of(columns, Arc::new(rows))))
    }

    /// A database that has been created under that name hides it.
    pub fn is_information_schema(&self, database: &str) -> Result<bool> {
        Ok(database == information_schema::DATABASE && self.metastore.database(database)?.is_none())
    }

    pub fn file_format(&self, table: &Table, storage: &Storage) -> Result<FileFormat> {
        table::file_format(self, table, storage)
    }

    pub fn commit(&self, changes: Vec<Change>) -> Result<()> {
        table::commit(self, changes)
    }
}

fn begin(session: &Session, activity: &Arc<Activity>) -> Arc<Transaction> {
    let (listener, before_waiting, watched) =
        (session.listener.clone(), session.before_waiting.clone(), activity.clone());
    let announce = move |text: &str| {
        if !before_waiting() {
            listener(Message::Warning(text));
        }
    };
    let waiter = Waiter { announce: Arc::new(announce), is_cancelled: Arc::new(move || watched.is_cancelled()) };
    Arc::new(session.metastore.begin(activity.files().clone(), waiter))
}
