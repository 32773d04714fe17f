//! Sessions, and the commands that they run.

mod catalog;
mod commands;
mod context;
mod fetched;
mod information_schema;
mod java;
mod outcome;
mod paths;
mod registered;
mod temporary_views;
mod warehouse;

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use combdb_fs::Confinement;
use combdb_hiveql::Parameter;
use combdb_hiveql::ast::{Command, CreateMacro, ResourceKind, Statement};
use combdb_java::Java;
use combdb_metastore::{DEFAULT_DATABASE, Durability, Metastore, Setup, Table, TableName};
use combdb_s3::is_secret;

pub use outcome::{Client, Outcome, Rows};
pub use registered::Function;
pub use warehouse::{Warehouse, WarehouseOptions};

use crate::base::settings::{HIDDEN, Settings};
use crate::base::{Listener, Paths};
use crate::operators::Frame;
use crate::run::Cluster;
use crate::{Error, Message, Monitor, Result};
use context::Context;
use fetched::FetchedFiles;
use registered::Registered;
use temporary_views::TemporaryView;

/// One user's connection to a warehouse. Its settings, current database and temporary tables end with it.
pub struct Session {
    metastore: Metastore,
    paths: Paths,
    /// Only a server's sessions have one.
    confinement: Option<Arc<Confinement>>,
    settings: Settings,
    client: Client,
    database: String,
    temporary_views: BTreeMap<String, TemporaryView>,
    /// The materialized view that a DROP TABLE IF EXISTS last passed over.
    passed_over: Option<TableName>,
    macros: BTreeMap<String, CreateMacro>,
    /// Temporary functions, each with the Java class that it stands for.
    java_functions: BTreeMap<String, String>,
    java: Java,
    fetched: FetchedFiles,
    resources: HashMap<ResourceKind, Vec<String>>,
    frames: BTreeMap<TableName, Arc<dyn Frame>>,
    functions: BTreeMap<String, Registered>,
    listener: Listener,
    before_waiting: Arc<dyn Fn() -> bool + Send + Sync>,
    cluster: Option<Cluster>,
    monitor: Monitor,
}

impl Session {
    fn new(metastore: Metastore, paths: Paths, confinement: Option<Arc<Confinement>>, settings: Settings) -> Self {
        Self {
            metastore,
            paths,
            confinement,
            settings,
            client: Client::CommandLine,
            database: DEFAULT_DATABASE.to_owned(),
            temporary_views: BTreeMap::new(),
            passed_over: None,
            macros: BTreeMap::new(),
            java_functions: BTreeMap::new(),
            java: Java::default(),
            fetched: FetchedFiles::default(),
            resources: HashMap::new(),
            frames: BTreeMap::new(),
            functions: BTreeMap::new(),
            listener: Arc::new(|_| {}),
            before_waiting: Arc::new(|| false),
            cluster: None,
            monitor: Monitor::default(),
        }
    }

    /// A silent session with these settings, database and macros, and temporary tables of its own. It syncs nothing,
    /// so it must write no other table.
    fn fork(&self) -> Result<Self> {
        let metastore = Metastore::open(Setup { durability: Durability::Unsynced, ..self.metastore.setup().clone() })?;
        let fresh = Self::new(metastore, self.paths.clone(), self.confinement.clone(), self.settings.clone());
        let (macros, functions) = (self.macros.clone(), self.functions.clone());
        let (java_functions, resources) = (self.java_functions.clone(), self.resources.clone());
        Ok(Self { database: self.database.clone(), macros, functions, java_functions, resources, ..fresh })
    }

    /// Runs one statement, without its semicolon. A statement that fails changes nothing.
    pub fn execute(&mut self, text: &str) -> Result<Outcome> {
        self.monitor.begin_statement();
        self.execute_watched(text, &self.monitor())
    }

    /// As [`Self::execute`], under a new monitor that is this statement's alone. It can cancel the statement before it
    /// starts, and while its rows are read during later statements.
    pub fn execute_watched(&mut self, text: &str, monitor: &Monitor) -> Result<Outcome> {
        self.execute_with(text, &[Vec::new()], monitor)
    }

    /// As [`Self::execute_watched`], once for each list of values for the statement's `?` marks. Returns the last
    /// outcome. The rows of an INSERT INTO ... VALUES are written together, in one commit.
    pub fn execute_with(&mut self, text: &str, parameters: &[Vec<Parameter>], monitor: &Monitor) -> Result<Outcome> {
        let activity = monitor.current();
        let run = AssertUnwindSafe(|| {
            let (text, mut statements) = (self.substitute(text)?, Vec::<Statement>::new());
            for values in parameters {
                activity.check_cancelled()?;
                let mut next = combdb_hiveql::parse_statement_with(&text, values)?;
                if !statements.last_mut().is_some_and(|last| last.take_values_of(&mut next)) {
                    statements.push(next);
                }
            }
            statements.into_iter().try_fold(Outcome::Done, |earlier, statement| {
                drop(earlier);
                commands::run(&mut Context::new(self, activity.clone()), statement)
            })
        });
        // A fault in a library must not take the session, or a server's other sessions, with it.
        let outcome = panic::catch_unwind(run).unwrap_or_else(|_| Err(Error::internal()));
        let shown = |error: Error| error.reworded(|message| self.hide_secrets(message));
        outcome.map_err(|error| activity.check_cancelled().err().unwrap_or_else(|| shown(error)))
    }

    /// The text with each `${name}` replaced: what [`Self::execute`] parses. A key to S3 is put only into the SET of
    /// another.
    pub fn substitute(&self, text: &str) -> Result<String> {
        if !self.settings.config().substitutes_variables {
            return Ok(text.to_owned());
        }
        let secret = Cell::new(None);
        let substituted = combdb_hiveql::substitute(text, |name| {
            self.settings
                .variable(name)
                .inspect(|_| secret.set(secret.take().or(is_secret(name).then(|| name.to_owned()))))
        })?;
        let sets_secret = || matches!(combdb_hiveql::parse_statement(text), Ok(Statement::Command(Command::Set { key, .. })) if is_secret(&key));
        match secret.take() {
            Some(name) if self.is_confined() || !sets_secret() => {
                Err(Error::semantic(format!("${{{name}}} is a secret, and can be used only to SET another")))
            }
            _ => Ok(substituted),
        }
    }

    /// The text with `***` for the keys to S3 that are in force, and for any that it would set. Use it before a
    /// statement is shown or saved.
    pub fn hide_secrets(&self, text: &str) -> String {
        self.settings.hide_secrets(text)
    }

    fn is_confined(&self) -> bool {
        self.confinement.is_some()
    }

    /// As `SET key=value`, but takes both as they are. The key may begin with `hivevar:`.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        self.settings.set(key, value)?;
        self.warn_of_settings();
        Ok(())
    }

    fn warn_of_settings(&mut self) {
        self.settings.take_warnings().iter().for_each(|warning| (self.listener)(Message::Warning(warning)));
    }

    /// Chooses the shape of what SHOW and DESCRIBE return. At first it is the command line's.
    pub fn set_client(&mut self, client: Client) {
        self.client = client;
    }

    /// As `RESET key`.
    pub fn reset(&mut self, key: &str) {
        self.settings.reset(&[key.to_owned()]);
    }

    /// The value in force for a setting. A boolean is `true` or `false`, and a key to S3 is `***`.
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(|value| if is_secret(key) { HIDDEN } else { value })
    }

    /// The zone in which a TIMESTAMP WITH LOCAL TIME ZONE is shown.
    pub fn time_zone(&self) -> chrono_tz::Tz {
        self.settings.config().time_zone
    }

    pub fn database(&self) -> &str {
        &self.database
    }

    pub fn database_names(&self) -> Result<Vec<String>> {
        self.metastore.look_anew();
        Ok(self.metastore.database_names()?)
    }

    /// The names that a query can read in a database: its tables, views and frames.
    fn table_names(&self, database: &str) -> Result<Vec<String>> {
        let mut names = self.metastore.table_names(database)?;
        if database == information_schema::DATABASE && self.metastore.database(database)?.is_none() {
            names.extend(information_schema::TABLES.map(str::to_owned));
        }
        names.extend(self.frames.keys().filter(|name| name.database == database).map(|name| name.table.clone()));
        Ok(names)
    }

    /// The definitions of those tables and views of a database whose names pass `is_wanted`.
    pub fn tables(&self, database: &str, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Table>> {
        self.metastore.look_anew();
        self.definitions(database, is_wanted)
    }

    /// As [`Self::tables`], within a statement.
    fn definitions(&self, database: &str, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Table>> {
        let names = self.metastore.table_names(database)?.into_iter().filter(|name| is_wanted(name));
        let tables = names.filter_map(|name| self.metastore.table(&TableName::new(database, &name)).transpose());
        Ok(tables.collect::<Result<_, _>>()?)
    }

    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    /// `release` is called when a statement has to wait for a lock. A program that holds unread [`Rows`] may be what it
    /// waits for, and can then [set them aside](Rows::set_aside). If `release` returns true, no warning is given.
    pub fn before_waiting(&mut self, release: impl Fn() -> bool + Send + Sync + 'static) {
        self.before_waiting = Arc::new(release);
    }

    /// Without a listener, messages are dropped.
    pub fn on_message(&mut self, listener: impl Fn(Message<'_>) + Send + Sync + 'static) {
        self.listener = Arc::new(listener);
        self.warn_of_settings();
    }
}
