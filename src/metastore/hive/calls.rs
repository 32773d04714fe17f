//! The calls that combdb makes. Each is in `hive_metastore.thrift` of Hive 2.3, 3 and 4 with the same arguments, unless
//! its comment says otherwise. None lets the metastore delete a file.

use combdb_thrift::{Thrift, structs};

use super::connection::{Answer, Client, Failure};
use super::records::{Database, FieldSchema, Function, Partition, Table};
use crate::{Properties, TableName};

/// As many as Hive asks for at once.
pub(super) const PAGE: usize = 300;
const NO_LIMIT: i16 = -1;
/// Without it, Hive 3 fails a whole request that meets an insert-only table.
const INSERT_ONLY_TABLES: i32 = 2;
const DEFAULT_CATALOG: &str = "hive";

structs! {
    ClientCapabilities { 1 values: Vec<i32> }
    GetTableRequest { 1 database: String, 2 table: String, 3 capabilities: ClientCapabilities }
    GetTablesRequest { 1 database: String, 2 tables: Vec<String>, 3 capabilities: ClientCapabilities }
    GetTableResult { 1 table: Table }
    GetTablesResult { 1 tables: Vec<Table> }
    EnvironmentContext { 1 properties: Properties }
    AddPartitionsRequest {
        1 database: String, 2 table: String, 3 partitions: Vec<Partition>, 4 if_not_exists: bool, 5 need_result: bool
    }
    RequestPartsSpec { 1 names: Vec<String> }
    DropPartitionsRequest {
        1 database: String, 2 table: String, 3 partitions: RequestPartsSpec, 4 delete_data: bool, 5 if_exists: bool,
        8 need_result: bool
    }
    GetAllFunctionsResponse { 1 functions: Vec<Function> }
    GetCatalogsResponse { 1 names: Vec<String> }
    ConstraintsRequest { 1 catalog: String, 2 database: String, 3 table: String }
    NotNullConstraint { 4 column: String, 5 name: String, 6 enabled: bool, 7 validated: bool, 8 rely: bool }
    NotNullConstraintsResponse { 1 constraints: Vec<NotNullConstraint> }
    /// A DEFAULT or a CHECK.
    ExpressionConstraint {
        4 column: Option<String>, 5 expression: String, 6 name: String, 7 enabled: bool, 8 validated: bool, 9 rely: bool
    }
    ExpressionConstraintsResponse { 1 constraints: Vec<ExpressionConstraint> }
    LockComponent { 1 kind: i32, 2 level: i32, 3 database: String, 4 table: String }
    LockRequest { 1 components: Vec<LockComponent>, 3 user: String, 4 host: String, 5 agent: String }
    LockResponse { 1 id: i64, 2 state: i32 }
    /// Stands for the requests of `check_lock`, `heartbeat` and `unlock`.
    LockId { 1 id: i64 }
    ShowLocksRequest { 1 database: String, 2 table: String }
    ShownLock { 1 id: i64, 13 agent: Option<String> }
    ShowLocksResponse { 1 locks: Vec<ShownLock> }
}

fn capabilities() -> ClientCapabilities {
    ClientCapabilities { values: vec![INSERT_ONLY_TABLES] }
}

/// The statistics are sent with each record, and the metastore need not list the files again.
fn keeping_statistics() -> EnvironmentContext {
    EnvironmentContext { properties: Properties::from([("DO_NOT_UPDATE_STATS".to_owned(), "true".to_owned())]) }
}

/// `missing` is the place of `NoSuchObjectException` in the call's `throws`.
fn if_found<T>(answer: Answer<T>, missing: i16) -> Answer<Option<T>> {
    match answer {
        Err(Failure::Refused { place, .. }) if place == missing => Ok(None),
        answer => answer.map(Some),
    }
}

pub(super) fn or_else_older<T>(answer: Answer<T>, older: impl FnOnce() -> Answer<T>) -> Answer<T> {
    if let Err(Failure::Unknown(_)) = answer { older() } else { answer }
}

impl Client {
    /// Since Hive 3.
    pub fn has_catalogs(&self) -> Answer<bool> {
        or_else_older(self.ask("get_catalogs", &[]).map(|_: GetCatalogsResponse| true), || Ok(false))
    }

    pub fn get_database(&self, name: &str) -> Answer<Option<Database>> {
        if_found(self.ask("get_database", &[&name.to_owned()]), 1)
    }

    pub fn get_all_databases(&self) -> Answer<Vec<String>> {
        self.ask("get_all_databases", &[])
    }

    pub fn create_database(&self, database: &Database) -> Answer<()> {
        self.tell("create_database", &[database])
    }

    pub fn alter_database(&self, database: &Database) -> Answer<()> {
        self.tell("alter_database", &[&database.name, database])
    }

    pub fn drop_database(&self, database: &Database) -> Answer<()> {
        self.tell("drop_database", &[&database.name, &false, &false])
    }

    /// `get_table_req` came with Hive 2.3, and `get_table` went with Hive 4.
    pub fn get_table(&self, TableName { database, table }: &TableName) -> Answer<Option<Table>> {
        let request =
            GetTableRequest { database: database.clone(), table: table.clone(), capabilities: capabilities() };
        let answer = self.ask("get_table_req", &[&request]).map(|result: GetTableResult| result.table);
        if_found(or_else_older(answer, || self.ask("get_table", &[database, table])), 2)
    }

    /// The two calls came and went with those of [`Self::get_table`].
    pub fn get_tables(&self, database: &str, names: &[String]) -> Answer<Vec<Table>> {
        let request =
            GetTablesRequest { database: database.into(), tables: names.into(), capabilities: capabilities() };
        let answer =
            self.ask("get_table_objects_by_name_req", &[&request]).map(|result: GetTablesResult| result.tables);
        or_else_older(answer, || self.ask("get_table_objects_by_name", &[&request.database, &request.tables]))
    }

    pub fn get_all_tables(&self, database: &str) -> Answer<Vec<String>> {
        self.ask("get_all_tables", &[&database.to_owned()])
    }

    /// The columns as the table's SerDe gives them.
    pub fn get_fields(&self, name: &TableName) -> Answer<Vec<FieldSchema>> {
        self.ask("get_fields", &[&name.database, &name.table])
    }

    pub fn create_table(&self, table: &Table) -> Answer<()> {
        self.tell("create_table_with_environment_context", &[table, &keeping_statistics()])
    }

    pub fn alter_table(&self, name: &TableName, table: &Table) -> Answer<()> {
        self.tell("alter_table_with_environment_context", &[&name.database, &name.table, table, &keeping_statistics()])
    }

    /// A metastore from 2.3.10 and 4 on refuses it if the parameter `key` no longer has this value.
    pub fn alter_table_if(&self, name: &TableName, table: &Table, key: &str, value: &str) -> Answer<()> {
        let mut context = keeping_statistics();
        let expected = [("expected_parameter_key", key), ("expected_parameter_value", value)];
        context.properties.extend(expected.map(|(key, value)| (key.to_owned(), value.to_owned())));
        self.tell("alter_table_with_environment_context", &[&name.database, &name.table, table, &context])
    }

    /// Asks for an exclusive lock, which may have to wait.
    pub fn lock(&self, name: &TableName, host: String, agent: String) -> Answer<LockResponse> {
        const EXCLUSIVE: i32 = 3;
        const TABLE: i32 = 2;
        let TableName { database, table } = name.clone();
        let components = vec![LockComponent { kind: EXCLUSIVE, level: TABLE, database, table }];
        self.ask("lock", &[&LockRequest { components, user: self.server.user.clone(), host, agent }])
    }

    pub fn check_lock(&self, id: i64) -> Answer<LockResponse> {
        self.ask("check_lock", &[&LockId { id }])
    }

    /// Fails if the lock has expired.
    pub fn heartbeat(&self, id: i64) -> Answer<()> {
        self.tell("heartbeat", &[&LockId { id }])
    }

    pub fn unlock(&self, id: i64) -> Answer<()> {
        self.tell("unlock", &[&LockId { id }])
    }

    pub fn show_locks(&self, name: &TableName) -> Answer<Vec<ShownLock>> {
        let TableName { database, table } = name.clone();
        self.ask("show_locks", &[&ShowLocksRequest { database, table }]).map(|it: ShowLocksResponse| it.locks)
    }

    pub fn drop_table(&self, name: &TableName) -> Answer<()> {
        self.tell("drop_table", &[&name.database, &name.table, &false])
    }

    pub fn get_partition_names(&self, table: &TableName, most: Option<i16>) -> Answer<Vec<String>> {
        self.ask("get_partition_names", &[&table.database, &table.table, &most.unwrap_or(NO_LIMIT)])
    }

    pub fn get_partitions_by_filter(&self, table: &TableName, filter: String, most: i16) -> Answer<Vec<Partition>> {
        self.ask("get_partitions_by_filter", &[&table.database, &table.table, &filter, &most])
    }

    /// In pages.
    pub fn get_partitions_by_names(&self, table: &TableName, names: &[String]) -> Answer<Vec<Partition>> {
        let mut partitions = Vec::new();
        for page in names.chunks(PAGE) {
            let call = self.ask::<Vec<_>>("get_partitions_by_names", &[&table.database, &table.table, &page.to_vec()]);
            partitions.extend(call?);
        }
        Ok(partitions)
    }

    pub fn add_partitions(&self, name: &TableName, partitions: Vec<Partition>) -> Answer<()> {
        let TableName { database, table } = name.clone();
        let request = AddPartitionsRequest { database, table, partitions, if_not_exists: false, need_result: false };
        self.tell("add_partitions_req", &[&request])
    }

    /// Hive 2.1 gave the call its context.
    pub fn alter_partitions(
        &self,
        TableName { database, table }: &TableName,
        partitions: Vec<Partition>,
    ) -> Answer<()> {
        let answer = self
            .tell("alter_partitions_with_environment_context", &[database, table, &partitions, &keeping_statistics()]);
        or_else_older(answer, || self.tell("alter_partitions", &[database, table, &partitions]))
    }

    pub fn drop_partitions(&self, name: &TableName, names: Vec<String>) -> Answer<()> {
        let (TableName { database, table }, partitions) = (name.clone(), RequestPartsSpec { names });
        let request = DropPartitionsRequest {
            database,
            table,
            partitions,
            delete_data: false,
            if_exists: true,
            need_result: false,
        };
        self.tell("drop_partitions_req", &[&request])
    }

    pub fn get_function_names(&self, database: &str) -> Answer<Vec<String>> {
        self.ask("get_functions", &[&database.to_owned(), &"*".to_owned()])
    }

    /// Hive 2 reports a missing function as it does any other failure, so the names are asked for first.
    pub fn get_function(&self, database: &str, name: &str) -> Answer<Option<Function>> {
        if !self.get_function_names(database)?.iter().any(|known| known == name) {
            return Ok(None);
        }
        if_found(self.ask("get_function", &[&database.to_owned(), &name.to_owned()]), 2)
    }

    pub fn get_all_functions(&self) -> Answer<Vec<Function>> {
        self.ask("get_all_functions", &[]).map(|response: GetAllFunctionsResponse| response.functions)
    }

    pub fn create_function(&self, function: &Function) -> Answer<()> {
        self.tell("create_function", &[function])
    }

    pub fn drop_function(&self, function: &Function) -> Answer<()> {
        self.tell("drop_function", &[&function.database, &function.name])
    }

    /// Since Hive 3. An older metastore has no such constraints.
    pub fn get_constraints<T: Thrift + Default>(&self, call: &'static str, name: &TableName) -> Answer<T> {
        let TableName { database, table } = name.clone();
        let request = ConstraintsRequest { catalog: DEFAULT_CATALOG.to_owned(), database, table };
        or_else_older(self.ask(call, &[&request]), || Ok(T::default()))
    }
}
