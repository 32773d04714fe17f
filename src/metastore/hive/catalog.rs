//! One session's view of a metastore. A statement asks for each thing once, and its commit compares what it saw with
//! what is there by then.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use combdb_fs::Location;
use combdb_remote::IsCancelled;
use itertools::Itertools;

use super::calls::{ExpressionConstraintsResponse, NotNullConstraintsResponse, PAGE};
use super::connection::{Answer, Client, Failure};
use super::{Condition, HiveMetastore, convert, records};
use crate::catalog::{Definitions, Tenant};
use crate::names::partition_values;
use crate::{
    Constraint, ConstraintKind, Database, Error, Function, Partition, Result, Storage, Table, TableKind, TableName,
};

/// If a filter passes more, their names are fetched instead, and then the partitions in pages.
const MOST_FILTERED: i16 = 1000;

pub(crate) struct HiveCatalog {
    pub(super) metastore: HiveMetastore,
    pub(super) client: Client,
    pub(super) seen: RefCell<Seen>,
    /// The ids of the metastore's locks that this session holds.
    pub(super) locks: RefCell<HashMap<TableName, i64>>,
}

/// What the metastore has answered. `None` is the answer that there is no such thing.
#[derive(Default)]
pub(super) struct Seen {
    pub databases: HashMap<String, Option<Database>>,
    pub tables: HashMap<TableName, Option<Table>>,
    pub partitions: HashMap<TableName, SeenPartitions>,
    /// The folders of all the tables of a database.
    pub folders: HashMap<String, Vec<(TableName, Location)>>,
    /// The names of the constraints that the metastore itself keeps.
    pub constraints: HashMap<TableName, Vec<String>>,
    functions: HashMap<(String, String), Option<Function>>,
    written: Vec<TableName>,
}

#[derive(Default)]
pub(super) struct SeenPartitions {
    pub by_values: HashMap<Vec<String>, Option<Partition>>,
    /// The values of them all, if those have been asked for.
    all: Option<HashSet<Vec<String>>>,
    storages: Vec<Arc<Storage>>,
}

impl SeenPartitions {
    fn add(&mut self, table: &Table, records: &[records::Partition]) -> Result<()> {
        for record in records {
            let refusal =
                |cause| Error::Refused(format!("{}/{} {cause}", table.name, table.partition_name(&record.values)));
            let partition = convert::partition(table, record, &mut self.storages).map_err(refusal)?;
            self.by_values.entry(record.values.clone()).or_insert(Some(partition));
        }
        Ok(())
    }
}

impl HiveCatalog {
    pub fn new(metastore: HiveMetastore) -> Self {
        Self {
            client: Client::new(metastore.server.clone()),
            metastore,
            seen: RefCell::default(),
            locks: RefCell::default(),
        }
    }

    pub fn begin(&self, is_cancelled: Option<IsCancelled>) {
        self.client.begin(is_cancelled);
        self.seen.take();
    }

    pub fn begin_writing(&self, tables: &[TableName]) {
        self.seen.replace(Seen { written: tables.to_vec(), ..Seen::default() });
    }

    pub fn forget(&self, table: &TableName) {
        let mut seen = self.seen.borrow_mut();
        seen.tables.remove(table);
        seen.partitions.remove(table);
    }

    pub fn error(&self, failure: Failure) -> Error {
        self.client.error(failure)
    }

    pub(super) fn answered<T>(&self, answer: Answer<T>) -> Result<T> {
        answer.map_err(|failure| self.error(failure))
    }

    /// The record as it is now, and its model.
    pub(super) fn fetch_table(&self, name: &TableName) -> Result<Option<(records::Table, Table)>> {
        let Some(record) = self.answered(self.client.get_table(name))? else { return Ok(None) };
        let mut table = convert::table(&record, self.metastore.spark_formats);
        // An Avro table's columns are those of its schema, which may have changed since they were stored.
        let has_schema = |key: &String| key.starts_with("avro.schema.");
        let asks_serde = table.storage.columns.is_empty()
            || table.properties.keys().chain(table.storage.serde_properties.keys()).any(has_schema);
        if asks_serde && table.unusable.is_none() && !table.is_view() && !table.is_iceberg() {
            match self.client.get_fields(name).map(|fields| convert::fields(&fields)) {
                Ok(Ok(columns)) => Arc::make_mut(&mut table.storage).columns = columns,
                Ok(Err(_)) | Err(Failure::Refused { .. }) => {}
                Err(failure) => return Err(self.error(failure)),
            }
        }
        Ok(Some((record, table)))
    }

    /// Those that a write must honour. Hive allows them only on managed tables.
    fn fetch_constraints(&self, table: &TableName) -> Answer<Vec<Constraint>> {
        let not_null: NotNullConstraintsResponse = self.client.get_constraints("get_not_null_constraints", table)?;
        let mut all = Vec::from_iter(not_null.constraints.into_iter().map(|it| Constraint {
            name: it.name,
            kind: ConstraintKind::NotNull,
            columns: vec![it.column],
            enabled: it.enabled,
            validated: it.validated,
            rely: it.rely,
        }));
        let [default, check]: [fn(String) -> ConstraintKind; 2] = [ConstraintKind::Default, ConstraintKind::Check];
        for (call, kind) in [("get_default_constraints", default), ("get_check_constraints", check)] {
            let response: ExpressionConstraintsResponse = self.client.get_constraints(call, table)?;
            all.extend(response.constraints.into_iter().map(|it| Constraint {
                name: it.name,
                kind: kind(it.expression),
                columns: Vec::from_iter(it.column),
                enabled: it.enabled,
                validated: it.validated,
                rely: it.rely,
            }));
        }
        Ok(all)
    }

    pub fn values_meeting(&self, table: &Table, condition: &Condition) -> Result<Option<Vec<Vec<String>>>> {
        let Some(filter) = condition.to_filter(&table.partition_columns) else { return Ok(None) };
        let records = match self.client.get_partitions_by_filter(&table.name, filter, MOST_FILTERED + 1) {
            Ok(records) if records.len() <= MOST_FILTERED as usize => records,
            // Which filters a metastore takes depends on its database and its settings.
            Ok(_) | Err(Failure::Refused { .. }) => return Ok(None),
            Err(failure) => return Err(self.error(failure)),
        };
        self.seen.borrow_mut().partitions.entry(table.name.clone()).or_default().add(table, &records)?;
        let values = records.into_iter().map(|record| record.values);
        Ok(Some(values.sorted_by_cached_key(|values| table.partition_name(values)).collect()))
    }
}

impl Definitions for HiveCatalog {
    fn database(&self, name: &str) -> Result<Option<Database>> {
        if let Some(known) = self.seen.borrow().databases.get(name) {
            return Ok(known.clone());
        }
        let database = self.answered(self.client.get_database(name))?.as_ref().map(convert::database);
        self.seen.borrow_mut().databases.insert(name.to_owned(), database.clone());
        Ok(database)
    }

    fn database_names(&self) -> Result<Vec<String>> {
        Ok(self.answered(self.client.get_all_databases())?.into_iter().sorted().collect())
    }

    fn table(&self, name: &TableName) -> Result<Option<Table>> {
        if let Some(known) = self.seen.borrow().tables.get(name) {
            return Ok(known.clone());
        }
        let (mut table, mut seen) = (self.fetch_table(name)?.map(|(_, table)| table), self.seen.borrow_mut());
        if let Some(table) = table.as_mut().filter(|it| it.kind == TableKind::Managed && seen.written.contains(name)) {
            let constraints = self.answered(self.fetch_constraints(name))?;
            seen.constraints.insert(name.clone(), constraints.iter().map(|it| it.name.clone()).collect());
            table.constraints.extend(constraints);
        }
        seen.tables.insert(name.clone(), table.clone());
        Ok(table)
    }

    fn table_names(&self, database: &str) -> Result<Vec<String>> {
        self.answered(self.client.get_all_tables(database))
    }

    fn partition_values(&self, table: &TableName) -> Result<Vec<Vec<String>>> {
        if !self.table(table)?.is_some_and(|table| table.is_partitioned()) {
            return Ok(Vec::new());
        }
        let names = self.answered(self.client.get_partition_names(table, None))?;
        let values: Vec<_> = names.iter().sorted().map(|name| partition_values(name)).collect();
        self.seen.borrow_mut().partitions.entry(table.clone()).or_default().all =
            Some(values.iter().cloned().collect());
        Ok(values)
    }

    fn partitions(&self, table: &Table, values: &[Vec<String>]) -> Result<Vec<Partition>> {
        // The partitions of a table that this statement creates are asked for too.
        if values.is_empty() || !self.table(&table.name)?.is_some_and(|table| table.is_partitioned()) {
            return Ok(Vec::new());
        }
        let mut seen = self.seen.borrow_mut();
        let seen = seen.partitions.entry(table.name.clone()).or_default();
        let is_unknown = |values: &&Vec<String>| {
            !seen.by_values.contains_key(*values) && seen.all.as_ref().is_none_or(|all| all.contains(*values))
        };
        let names: Vec<_> = values.iter().filter(is_unknown).map(|values| table.partition_name(values)).collect();
        for page in names.chunks(PAGE) {
            seen.add(table, &self.answered(self.client.get_partitions_by_names(&table.name, page))?)?;
        }
        Ok(values.iter().filter_map(|values| seen.by_values.entry(values.clone()).or_default().clone()).collect())
    }

    fn has_partition_in_usual_folder(&self, name: &TableName) -> Result<bool> {
        let Some(table) = self.table(name)?.filter(Table::is_partitioned) else { return Ok(false) };
        let first = self.answered(self.client.get_partition_names(name, Some(1)))?;
        let first = self.partitions(&table, &Vec::from_iter(first.iter().map(|name| partition_values(name))))?;
        Ok(first.iter().any(|partition| is_usual(&table, partition)))
    }

    fn unusual_locations(&self, name: &TableName) -> Result<Vec<Location>> {
        let table = self.existing_table(name)?;
        let partitions = self.partitions(&table, &self.partition_values(name)?)?.into_iter();
        Ok(partitions.filter(|it| !is_usual(&table, it)).map(|partition| partition.location).sorted().collect())
    }

    fn tenants(&self, folder: &Location) -> Result<Vec<Tenant>> {
        self.tenants_inside(folder)
    }

    fn enclosing(&self, path: &Location) -> Result<Vec<Tenant>> {
        self.tenants_above(path)
    }

    fn databases_inside(&self, folder: &Location) -> Result<Vec<String>> {
        self.databases_at(folder)
    }

    fn functions(&self) -> Result<Vec<Function>> {
        let all = self.answered(self.client.get_all_functions())?.into_iter().map(convert::function);
        Ok(all.sorted_by(|a, b| (&a.database, &a.name).cmp(&(&b.database, &b.name))).collect())
    }

    fn function(&self, database: &str, name: &str) -> Result<Option<Function>> {
        let key = (database.to_owned(), name.to_owned());
        if let Some(known) = self.seen.borrow().functions.get(&key) {
            return Ok(known.clone());
        }
        let function = self.answered(self.client.get_function(database, name))?.map(convert::function);
        self.seen.borrow_mut().functions.insert(key, function.clone());
        Ok(function)
    }
}

pub(super) fn is_usual(table: &Table, partition: &Partition) -> bool {
    partition.location == table.location.join(table.partition_name(&partition.values))
}
