//! What every command has at hand.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use combdb_formats::FileFormat;
use combdb_fs::{FileSystem, Location};
use combdb_functions::Environment;
use combdb_hiveql::ast::{self, ResourceKind};
use combdb_metastore::{Change, Storage, Table, TableName, Waiter};
use combdb_planner::Strict;

use crate::base::{Activity, Statement, settings};
use crate::operators::Host;
use crate::run::{Runner, Writes};
use crate::{Error, Message, Result, Session, table};

/// One statement, while it runs, and its session. The layers below are given only the [`Statement`].
pub(super) struct Context<'a> {
    pub session: &'a mut Session,
    statement: Statement,
    /// Only for statements whose queries the user wrote.
    pub strict: Strict,
}

impl Deref for Context<'_> {
    type Target = Statement;

    fn deref(&self) -> &Statement {
        &self.statement
    }
}

impl<'a> Context<'a> {
    pub fn new(session: &'a mut Session, activity: Arc<Activity>) -> Self {
        let (config, listener, watched) =
            (session.settings.config().clone(), session.listener.clone(), activity.clone());
        activity.give_files(|| FileSystem::new(session.settings.for_s3()).confined(session.confinement.clone()));
        let waiter = Waiter {
            announce: Arc::new(move |text| listener(Message::Warning(text))),
            is_cancelled: Arc::new(move || watched.is_cancelled()),
        };
        let mut paths = session.paths.clone();
        paths.warehouse = config.remote_warehouse.clone().unwrap_or(paths.warehouse);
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
            transaction: Arc::new(session.metastore.begin(activity.files().clone(), waiter)),
            activity,
            listener: session.listener.clone(),
        };
        Self { session, statement, strict: Strict::default() }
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
        let qualified = self.qualify(name);
        if let Some(table) = self.transaction.read(&qualified)? {
            return Ok(table);
        }
        let known = self.metastore.table_names(&qualified.database)?;
        let nearest = combdb_planner::nearest(&qualified.table, known.iter().map(String::as_str));
        let hint = nearest.map(|name| format!(". Did you mean '{name}'?")).unwrap_or_default();
        Err(Error::semantic(format!("Table not found '{name}'{hint}")).with_code(10001).at(name.name.position))
    }

    pub fn file_format(&self, table: &Table, storage: &Storage) -> Result<FileFormat> {
        table::file_format(self, table, storage)
    }

    pub fn commit(&self, changes: Vec<Change>) -> Result<()> {
        table::commit(self, changes)
    }
}
