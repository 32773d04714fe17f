//! What a declared function stands for, and which code a session may run.
//!
//! A server's client decides nothing about the JVM: not its jars, its files or its settings. It can only call a permanent
//! function that the operator has created, and that runs from the very bytes which the operator saw.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use combdb_fs::Location;
use combdb_functions::{Callee, SurrogateKeys, own_class};
use combdb_hiveql::ast::ResourceKind;
use combdb_java::{Resource, Setup};
use combdb_metastore::Function;

use super::Context;
use crate::base::settings::Settings;
use crate::table::Layout;
use crate::table::acid::State;
use crate::{Error, Result};

const AUXILIARY_JARS: &str = "hive.aux.jars.path";

/// The jars and files of a call.
#[derive(Default)]
struct Resources {
    jars: Vec<Resource>,
    files: Vec<Resource>,
    /// Scripts add jars that they never use, so one that is missing matters only if the class is too.
    missing: Vec<String>,
}

impl Context<'_> {
    /// As in Hive, a temporary function hides a built-in one, and a built-in one hides a permanent one.
    pub(super) fn declared_function(&self, database: &str, name: &str) -> Result<Option<Callee>> {
        if let Some(class) = self.session.java_functions.get(name) {
            return self.callee(name, class, None).map(Some);
        }
        if combdb_functions::lookup(name).is_some() && combdb_functions::is_hives(name) {
            return Ok(None);
        }
        let (database, simple_name) = name.split_once('.').unwrap_or((database, name));
        let function = self.metastore.function(database, simple_name)?;
        function.map(|function| self.callee(name, &function.class, Some(&function))).transpose()
    }

    fn callee(&self, name: &str, class: &str, stored: Option<&Function>) -> Result<Callee> {
        if let Some(callee) = own_class(class) {
            return Ok(callee);
        }
        let loaded = self.check_may_run(stored).and_then(|()| self.load(name, class, stored));
        loaded
            .map_err(|cause| Error::semantic(format!("Function {name} is the Java class {class}: {}", cause.message())))
    }

    fn check_may_run(&self, stored: Option<&Function>) -> Result<()> {
        Err(Error::semantic(match stored {
            _ if self.session.cluster.is_some() => "Java functions do not run on a cluster, so leave out --cluster",
            None if self.session.is_confined() => {
                "the server runs only permanent functions that its operator has created on the command line"
            }
            Some(Function { digests: None, .. }) => {
                "it was created through the server or by combdb 0.4 or earlier, so it does not run. If you trust its \
                 jars, drop it and create it again on the command line"
            }
            _ => return Ok(()),
        }))
    }

    fn load(&self, name: &str, class: &str, stored: Option<&Function>) -> Result<Callee> {
        let mut settings = self.session.settings.clone();
        if self.session.is_confined() {
            settings.reset(&[]);
        }
        let Resources { jars, files, missing } = self.resources(&settings, stored)?;
        let activity = self.activity.clone();
        let is_variable = |key: &str| key.starts_with("hivevar:") || key.starts_with("system:");
        let setup = Setup {
            jars,
            files,
            settings: settings.list(false).into_iter().filter(|(key, _)| !is_variable(key)).collect(),
            time_zone: self.config.time_zone.name().to_owned(),
            is_cancelled: Arc::new(move || activity.is_cancelled()),
        };
        self.session.java.load(name, class, setup).map(Callee::Java).map_err(|cause| match missing.is_empty() {
            true => Error::semantic(cause),
            false => Error::semantic(format!("{cause}. Also, {}", missing.join("; "))),
        })
    }

    fn resources(&self, settings: &Settings, stored: Option<&Function>) -> Result<Resources> {
        let (mut found, is_confined) = (Resources::default(), self.session.is_confined());
        for text in auxiliary_jars(settings) {
            let first = found.jars.len();
            self.add(&mut found, "JAR", &text, None);
            if is_confined
                && let Some(jar) = found.jars[first..].iter().find(|it| self.files().may_name(&Location::new(&it.path)))
            {
                return Err(Error::semantic(format!(
                    "{} lies where the server's clients can write",
                    jar.path.display()
                )));
            }
        }
        for (kind, label) in [(ResourceKind::Jar, "JAR"), (ResourceKind::File, "FILE")] {
            let added = self.session.resources.get(&kind).filter(|_| !is_confined);
            added.into_iter().flatten().for_each(|text| self.add(&mut found, label, text, None));
        }
        let Some(Function { resources, digests: Some(digests), .. }) = stored else { return Ok(found) };
        for (kind, text) in resources {
            let digest = digests.get(text).filter(|_| is_confined);
            if kind == "ARCHIVE" {
                return Err(Error::semantic(format!(
                    "USING ARCHIVE is not supported: unpack {text}, and name its files"
                )));
            } else if is_confined && self.metastore.hive().is_some() {
                return Err(Error::semantic(
                    "a server runs no jar that a Hive metastore names: give it with --auxpath",
                ));
            } else if is_confined && digest.is_none() {
                return Err(Error::semantic(format!("{text} was no file when the operator created the function")));
            }
            self.add(&mut found, kind, text, digest.cloned());
        }
        Ok(found)
    }

    fn add(&self, found: &mut Resources, kind: &str, text: &str, digest: Option<String>) {
        match self.resource_path(text) {
            Ok(path) if kind == "FILE" => found.files.push(Resource { path, digest }),
            Ok(path) if digest.is_some() => found.jars.push(Resource { path, digest }),
            Ok(path) => found.jars.extend(Resource::jars_at(path)),
            Err(error) => found.missing.push(error.message().to_owned()),
        }
    }

    /// Where a jar or a file, or a copy of it, is on this machine. The path must not be a client's.
    pub(super) fn resource_path(&self, text: &str) -> Result<PathBuf> {
        let location = self.paths.locate(text, true)?;
        if location.is_remote() && self.session.is_confined() {
            return Err(Error::semantic(format!("a server's Java reads only local files, and {text} is not one")));
        } else if location.is_remote() {
            return self.session.fetched.copy_of(self.files(), &location);
        }
        let path = location.local_path()?;
        path.metadata().map_err(|cause| Error::io(text, cause))?;
        Ok(path.to_owned())
    }

    pub(super) fn surrogate_keys(&self) -> Result<Arc<SurrogateKeys>> {
        if self.session.cluster.is_some() {
            return Err(Error::semantic("surrogate_key does not run on a cluster, so leave out --cluster"));
        }
        let new = || Arc::new(SurrogateKeys::new(self.next_write_id().map_err(|error| error.message().to_owned())));
        Ok(self.surrogate_keys.get_or_init(new).clone())
    }

    /// It is above the id of every earlier write to the table.
    fn next_write_id(&self) -> Result<u64> {
        let tables = self.transaction.written().into_iter().filter_map(|name| self.metastore.table(&name).transpose());
        let tables = tables.collect::<Result<Vec<_>, _>>()?;
        let ([table], true) = (&tables[..], tables.iter().all(|table| Layout::of(table).is_transactional())) else {
            return Err(Error::semantic("it needs a write id, so the statement must write one transactional table"));
        };
        let in_folder =
            if table.is_partitioned() { 0 } else { State::of(self.files(), &table.location)?.highest_write_id };
        Ok(table.last_write_id.max(in_folder) + 1)
    }
}

/// Jars and folders of jars.
fn auxiliary_jars(settings: &Settings) -> Vec<String> {
    let variable = env::var("HIVE_AUX_JARS_PATH").unwrap_or_default();
    let separators: &[char] = if variable.contains("file:") { &[','] } else { &[',', ':'] };
    let listed = settings.get(AUXILIARY_JARS).unwrap_or_default().split(',').chain(variable.split(separators));
    let folder = env::var("HIVE_HOME").map(|home| format!("{home}/auxlib")).ok();
    let folder = folder.filter(|folder| std::path::Path::new(folder).is_dir());
    listed.map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned).chain(folder).collect()
}
