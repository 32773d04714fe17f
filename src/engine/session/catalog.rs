//! The session's names, as the planner sees them.

use std::fmt::Display;
use std::sync::Arc;

use arrow::array::RecordBatch;
use combdb_formats::SerDe;
use combdb_functions::{Callee, Environment, SurrogateKeys};
use combdb_hiveql::ast::CreateMacro;
use combdb_iceberg::{Version, metadata_table};
use combdb_metastore::{Field, Table, TableName};
use combdb_planner::{Catalog, Entry, Error, Options, Planner, Read, RegisteredFunction, Result, View};
use datafusion::logical_expr::TableSource;

use super::{Context, temporary_views};
use crate::operators::KeptRows;
use crate::scan::UnlistedTable;
use crate::table::acid::FETCH_DELETED_ROWS;
use crate::table::iceberg::Iceberg;
use crate::table::undeclared::Undeclared;
use crate::table::{Layout, bucketing_version};

impl Context<'_> {
    /// Binds with the session's names and settings. Each table that is named joins the statement's snapshot.
    pub fn plan<T>(&self, bind: impl FnOnce(&Planner) -> Result<T>) -> crate::Result<T> {
        let temporary_views = self.session.temporary_views.keys().cloned().collect();
        self.plan_among(self.environment.clone(), temporary_views, bind)
    }

    /// As [`Self::plan`], for text from the catalog, which has a database of its own and sees no temporary view.
    pub fn plan_stored<T>(&self, database: &str, bind: impl FnOnce(&Planner) -> Result<T>) -> crate::Result<T> {
        self.plan_among(Environment { database: database.to_owned(), ..self.environment.clone() }, Vec::new(), bind)
    }

    fn plan_among<T>(
        &self,
        environment: Environment,
        temporary_views: Vec<String>,
        bind: impl FnOnce(&Planner) -> Result<T>,
    ) -> crate::Result<T> {
        let options =
            Options { environment, temporary_views, strict: self.strict.clone(), ..self.config.binding.clone() };
        Ok(bind(&Planner { catalog: self, options: &options })?)
    }
}

impl Catalog for Context<'_> {
    fn find(&self, database: &str, name: &str, read: &Read) -> Result<Option<Entry>> {
        let name = TableName::new(database, name);
        if let Some(table) = self.rows_without_files(&name).map_err(|error| Error::new(error.message()))? {
            if *read != Read::default() {
                return Err(Error::new(format!(
                    "{name} has no files, so it takes neither properties nor a sample by size"
                )));
            }
            return Ok(Some(Entry::Table(table)));
        }
        let Some(mut table) = self.transaction.read(&name).map_err(Error::new)? else {
            return Ok(None);
        };
        table.check_usable().map_err(Error::new)?;
        if let Some(view) = temporary_views::to_bind(&table, &[]) {
            return Ok(Some(Entry::View(view)));
        }
        if table.is_iceberg() {
            let found = Iceberg::open(self, table).and_then(|iceberg| of_iceberg(iceberg, read));
            return Ok(Some(Entry::Table(found.map_err(|error| Error::new(error.message()))?)));
        }
        refuse_versions(&name, read)?;
        // Stored with the table, this would have UPDATE bring deleted rows back.
        table.properties.insert(FETCH_DELETED_ROWS.to_owned(), "false".to_owned());
        table.properties.extend(read.properties.iter().cloned());
        Ok(Some(Entry::Table(with_files(table, read, None, None))))
    }

    fn find_temporary_view(&self, name: &str) -> Option<View> {
        let view = self.session.temporary_views.get(name)?;
        self.temporary_views_read.borrow_mut().insert(name.to_owned());
        temporary_views::to_bind(&view.definition, &view.reads)
    }

    fn find_files(&self, path: &str, read: &Read) -> Result<combdb_planner::Table> {
        let found = self.path_tables.at(self, path, &read.properties).map_err(|error| Error::new(error.message()))?;
        let mut table = found.table.clone();
        // Hive could not read such files at all, and would read the inferred types otherwise.
        table.properties.insert("combdb.text.exact".to_owned(), "false".to_owned());
        let is_relative = !path.starts_with('/') && !path.contains(":/");
        let full_path = is_relative
            .then(|| self.resolve(path, self.is_analysts_own(path)).ok())
            .flatten()
            .map(|path| format!("file://{path}"));
        let table = match found.iceberg.clone() {
            Some(iceberg) => of_iceberg(iceberg, read).map_err(|error| Error::new(error.message()))?,
            None => refuse_versions(&path, read).map(|()| with_files(table, read, Some(found), None))?,
        };
        Ok(combdb_planner::Table { full_path, ..table })
    }

    fn note_column(&self, name: &str) {
        self.path_tables.watch(name);
    }

    fn find_function(&self, name: &str) -> Option<&dyn RegisteredFunction> {
        self.session.functions.get(name).map(|function| function as &dyn RegisteredFunction)
    }

    fn table_names(&self, database: &str) -> Vec<String> {
        self.session.table_names(database).unwrap_or_default()
    }

    fn find_macro(&self, name: &str) -> Option<&CreateMacro> {
        self.session.macros.get(name)
    }

    fn find_declared(&self, database: &str, name: &str) -> Result<Option<Callee>> {
        self.declared_function(database, name).map_err(|error| Error::new(error.message()))
    }

    fn surrogate_keys(&self) -> Result<Arc<SurrogateKeys>> {
        Context::surrogate_keys(self).map_err(|error| Error::new(error.message()))
    }

    fn constant_rows(&self, rows: RecordBatch) -> Result<Arc<dyn TableSource>> {
        Ok(Arc::new(KeptRows::constant(rows)))
    }
}

fn refuse_versions(name: &dyn Display, read: &Read) -> Result<()> {
    match read.part.is_some() || read.version.is_some() {
        true => Err(Error::new(format!("{name} is no Iceberg table, so it has no snapshots"))),
        false => Ok(()),
    }
}

/// Its rows at some version, or one of its metadata tables.
fn of_iceberg(iceberg: Iceberg, read: &Read) -> crate::Result<combdb_planner::Table> {
    if let Some((key, _)) = read.properties.first() {
        return Err(crate::Error::semantic(format!(
            "{} is an Iceberg table, so '{key}' does not apply",
            iceberg.table.name
        )));
    }
    let part = read.part.as_deref();
    let reference = part.and_then(|part| part.strip_prefix("branch_").or(part.strip_prefix("tag_")));
    let iceberg = match (reference, read.version.clone()) {
        (Some(_), Some(_)) => {
            return Err(crate::Error::semantic("A branch or a tag cannot be read AS OF another version"));
        }
        (Some(name), None) => iceberg.at(Some(Version::Named(name.to_owned())))?,
        (None, version) => iceberg.at(version.map(iceberg_version))?,
    };
    let Some(name) = part.filter(|_| reference.is_none()) else {
        return Ok(with_files(iceberg.table.clone(), read, None, Some(iceberg)));
    };
    let (columns, rows) = metadata_table(&iceberg.metadata, &iceberg.files, name, iceberg.state()?.0)?;
    Ok(combdb_planner::Table::of(columns, Arc::new(KeptRows::constant(rows))))
}

pub(super) fn iceberg_version(version: combdb_planner::Version) -> Version {
    match version {
        combdb_planner::Version::Snapshot(id) => Version::Snapshot(id),
        combdb_planner::Version::Named(name) => Version::Named(name),
        combdb_planner::Version::At(time) => Version::At(time),
    }
}

fn with_files(
    table: Table,
    read: &Read,
    undeclared: Option<Arc<Undeclared>>,
    iceberg: Option<Iceberg>,
) -> combdb_planner::Table {
    combdb_planner::Table {
        columns: table.storage.columns.iter().map(Field::column).collect(),
        partition_columns: table.partition_columns.iter().map(Field::column).collect(),
        virtual_columns: Layout::of(&table).virtual_columns(),
        bucket_columns: table.storage.buckets.as_ref().map(|buckets| buckets.columns.clone()).unwrap_or_default(),
        bucketing_version: bucketing_version(&table),
        keeps_field_case: table.is_iceberg()
            || matches!(SerDe::from_class(&table.storage.serde), Ok(SerDe::Orc | SerDe::Parquet)),
        full_path: None,
        source: Arc::new(UnlistedTable::new(table, read.sample, undeclared, iceberg)),
    }
}
