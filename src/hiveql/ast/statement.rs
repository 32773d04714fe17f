//! Statements: the list of them all, those that change rows, and those that only report.

use super::{
    AlterDatabase, AlterTable, CreateDatabase, CreateFileView, CreateFunction, CreateMacro, CreateMaterializedView,
    CreateTable, CreateView, Cte, DataSource, Expr, Ident, ObjectKind, PartitionFilter, PartitionSpec, Properties,
    Query, QueryBody, Relation, RowFormat, StoredAs, TableName,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    Query(Box<Query>),
    Insert(Box<Insert>),
    Update(Box<Update>),
    Delete(Box<Delete>),
    Merge(Box<Merge>),
    Load(Load),
    Explain(Box<Explain>),

    CreateDatabase(CreateDatabase),
    AlterDatabase {
        name: Ident,
        change: AlterDatabase,
    },
    DropDatabase {
        name: Ident,
        if_exists: bool,
        cascade: bool,
    },
    Use(Ident),
    /// `ATTACH DATABASE name FROM 'folder'`
    AttachDatabase {
        name: Ident,
        path: String,
    },

    CreateTable(Box<CreateTable>),
    /// ALTER TABLE or ALTER VIEW.
    AlterTable(Box<AlterTable>),
    Drop {
        kind: ObjectKind,
        name: TableName,
        if_exists: bool,
        purge: bool,
    },
    UndropTable(TableName),
    /// `TRUNCATE [TABLE] t [PARTITION (...)] [FORCE]`. FORCE empties an external table too.
    Truncate {
        table: TableName,
        partition: PartitionSpec,
        force: bool,
    },
    CreateView(Box<CreateView>),
    CreateFileView(CreateFileView),
    CreateMaterializedView(Box<CreateMaterializedView>),
    /// `ALTER MATERIALIZED VIEW v REBUILD`
    Rebuild(TableName),
    /// `ALTER MATERIALIZED VIEW v ENABLE | DISABLE REWRITE`
    AllowRewrite {
        name: TableName,
        allows: bool,
    },
    /// Spark's `CACHE`, `UNCACHE` and `REFRESH TABLE t`. With no cache, all that is left is to find the table.
    FindTable {
        name: TableName,
        if_exists: bool,
    },
    /// `EXPORT TABLE t [PARTITION (...)] TO 'path'`
    Export {
        table: TableName,
        partition: PartitionSpec,
        path: String,
    },
    Import(Import),
    /// `MSCK [REPAIR] TABLE t [PARTITION (...)] [ADD | DROP | SYNC PARTITIONS]` and `ALTER TABLE t RECOVER PARTITIONS`.
    Msck {
        table: TableName,
        partition: PartitionSpec,
        repair: bool,
        add: bool,
        drop: bool,
    },
    /// `ANALYZE TABLE t [PARTITION (...)] COMPUTE STATISTICS [NOSCAN | FOR COLUMNS [columns]]`
    Analyze {
        table: TableName,
        partition: PartitionSpec,
        noscan: bool,
        columns: Option<Vec<Ident>>,
    },

    CreateMacro(CreateMacro),
    DropMacro {
        name: Ident,
        if_exists: bool,
    },
    CreateFunction(CreateFunction),
    DropFunction {
        name: TableName,
        temporary: bool,
        if_exists: bool,
    },
    ReloadFunctions,

    Show(Show),
    Describe(Describe),
    CompareStorage(Box<CompareStorage>),
    Command(Command),
}

impl Statement {
    /// Adds the rows of `next` to this statement's, if both are INSERT INTO ... VALUES and differ in nothing else.
    /// Returns whether it did.
    pub fn take_values_of(&mut self, next: &mut Self) -> bool {
        let (Some((target, rows)), Some((next_target, more))) = (self.inserted_values(), next.inserted_values()) else {
            return false;
        };
        if target == next_target {
            rows.append(more);
        }
        target == next_target
    }

    fn inserted_values(&mut self) -> Option<(&InsertTarget, &mut Vec<Vec<Expr>>)> {
        let Self::Insert(insert) = self else { return None };
        let ([], [InsertBranch { target, query }]) = (&insert.with[..], &mut insert.branches[..]) else { return None };
        let is_whole = query.with.is_empty() && query.limit.is_none() && query.offset == 0;
        match (&*target, &mut query.body) {
            (InsertTarget::Table { overwrite: false, .. }, QueryBody::Values(rows)) if is_whole => Some((target, rows)),
            _ => None,
        }
    }
}

/// A line that is not SQL. Its text is taken as it stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// `SET`, or `SET -v` for `all`.
    ListSettings {
        all: bool,
    },
    /// `SET key`
    ShowSetting(String),
    /// `SET key=value`, both trimmed. The key keeps its case and any prefix such as `hivevar:`.
    Set {
        key: String,
        value: String,
    },
    /// `RESET [-d] [keys]`
    Reset(Vec<String>),
    /// `!command`
    Shell(String),
    /// The arguments of `dfs`, `!hdfs dfs` or `!hadoop fs`, without their quotes.
    Dfs(Vec<String>),
    AddResources {
        kind: ResourceKind,
        paths: Vec<String>,
    },
    ListResources {
        kind: ResourceKind,
        paths: Vec<String>,
    },
    /// With no paths, all of that kind.
    DeleteResources {
        kind: ResourceKind,
        paths: Vec<String>,
    },
    /// `SOURCE path`
    Source(String),
    /// `quit` or `exit`
    Quit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ResourceKind {
    Jar,
    File,
    Archive,
}

/// One INSERT, or the several of a multi-insert.
#[derive(Clone, Debug, PartialEq)]
pub struct Insert {
    /// Seen by `from` and by every branch.
    pub with: Vec<Cte>,
    /// The source that two or more branches share. Each branch is then a `Select` whose own `from` is `None`, or is
    /// lateral views over the table named [`Insert::SHARED_SOURCE`]. With one branch this is always `None`.
    pub from: Option<Relation>,
    pub branches: Vec<InsertBranch>,
    /// It has Spark's hint `COALESCE(1)` or `REPARTITION(1)`.
    pub wants_one_file: bool,
}

impl Insert {
    pub fn of(target: InsertTarget, query: Query) -> Self {
        Self { with: Vec::new(), from: None, branches: vec![InsertBranch { target, query }], wants_one_file: false }
    }

    /// Stands for `from` under a branch's own LATERAL VIEW. No table can have this name.
    pub const SHARED_SOURCE: &str = "";
}

#[derive(Clone, Debug, PartialEq)]
pub struct InsertBranch {
    pub target: InsertTarget,
    pub query: Query,
}

#[derive(Clone, Debug, PartialEq)]
pub enum InsertTarget {
    Table {
        name: TableName,
        partition: PartitionSpec,
        columns: Vec<Ident>,
        overwrite: bool,
        if_not_exists: bool,
    },
    /// `INSERT OVERWRITE [LOCAL] DIRECTORY`
    Directory {
        path: String,
        local: bool,
        row_format: Option<RowFormat>,
        stored_as: Option<StoredAs>,
        using: Option<DataSource>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    pub table: TableName,
    pub alias: Option<Ident>,
    pub assignments: Vec<(Ident, Expr)>,
    pub filter: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Delete {
    pub table: TableName,
    pub alias: Option<Ident>,
    pub filter: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Merge {
    pub with: Vec<Cte>,
    pub table: TableName,
    pub alias: Option<Ident>,
    pub source: Relation,
    pub on: Expr,
    /// In the order written: at most one of each action, with the insert last.
    pub clauses: Vec<MergeClause>,
}

/// `WHEN [NOT] MATCHED [AND condition] THEN action`
#[derive(Clone, Debug, PartialEq)]
pub struct MergeClause {
    pub condition: Option<Expr>,
    pub action: MergeAction,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MergeAction {
    /// Spark's `SET *` has no assignments.
    Update(Vec<(Ident, Expr)>),
    Delete,
    /// For rows that are not matched. Spark's `INSERT *` has no values.
    Insert {
        columns: Vec<Ident>,
        values: Vec<Expr>,
    },
}

/// `LOAD DATA [LOCAL] INPATH 'path' [OVERWRITE] INTO TABLE t [PARTITION (...)] [INPUTFORMAT 'a' SERDE 'b']`
#[derive(Clone, Debug, PartialEq)]
pub struct Load {
    pub path: String,
    pub local: bool,
    pub overwrite: bool,
    pub table: TableName,
    pub partition: PartitionSpec,
    /// The input format's class and the SerDe's.
    pub input_format: Option<(String, String)>,
}

/// `IMPORT [[EXTERNAL] TABLE t [PARTITION (...)]] FROM 'path' [LOCATION 'path']`
#[derive(Clone, Debug, PartialEq)]
pub struct Import {
    pub external: bool,
    pub table: Option<TableName>,
    pub partition: PartitionSpec,
    pub path: String,
    pub location: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Explain {
    pub options: Vec<ExplainOption>,
    pub statement: Statement,
}

/// The words that only say how much of an option to print (`ONLY`, `DETAIL`, `COST`) belong to that option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExplainOption {
    Analyze,
    Ast,
    Authorization,
    Cbo,
    Debug,
    Dependency,
    Extended,
    Formatted,
    Locks,
    Logical,
    Reoptimization,
    Vectorization,
}

/// Patterns are as written, with or without LIKE and quotes.
#[derive(Clone, Debug, PartialEq)]
pub enum Show {
    Databases {
        pattern: Option<String>,
    },
    Tables {
        database: Option<Ident>,
        pattern: Option<String>,
    },
    Views {
        database: Option<Ident>,
        pattern: Option<String>,
    },
    MaterializedViews {
        database: Option<Ident>,
        pattern: Option<String>,
    },
    /// `SHOW TABLE EXTENDED [IN database] LIKE pattern [PARTITION (...)]`
    TableExtended {
        database: Option<Ident>,
        pattern: String,
        partition: PartitionSpec,
    },
    /// `SHOW [SORTED] COLUMNS IN t [IN database] [pattern]`
    Columns {
        table: TableName,
        pattern: Option<String>,
        sorted: bool,
    },
    /// `SHOW PARTITIONS t [PARTITION (...)] [WHERE ...] [ORDER BY ...] [LIMIT n]`. WHERE is an AND of comparisons with
    /// constants, and ORDER BY has partition columns, each with whether it is descending.
    Partitions {
        table: TableName,
        partition: PartitionSpec,
        filter: Vec<PartitionFilter>,
        order_by: Vec<(Ident, bool)>,
        limit: Option<u64>,
    },
    CreateDatabase(Ident),
    CreateTable(TableName),
    TableProperties {
        table: TableName,
        key: Option<String>,
    },
    Functions {
        pattern: Option<String>,
    },
    /// `SHOW CONF 'key'`
    Conf(String),
    Compactions,
    Transactions,
    /// `SHOW LOCKS [DATABASE d | t [PARTITION (...)]] [EXTENDED]`
    Locks {
        database: Option<Ident>,
        table: Option<TableName>,
        partition: PartitionSpec,
    },
    Codecs,
    Files {
        table: TableName,
        partition: PartitionSpec,
    },
    Storage {
        table: TableName,
        partition: PartitionSpec,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Describe {
    Database {
        name: Ident,
        extended: bool,
    },
    /// The name may be an operator, such as `+`.
    Function {
        name: String,
        extended: bool,
    },
    /// `DESCRIBE [FORMATTED] 'path' [('key'='value')]`
    Files {
        path: String,
        properties: Properties,
        detail: DescribeDetail,
    },
    /// `column` is a path such as `a.b.$elem$`, or empty for the whole table.
    Table {
        name: TableName,
        partition: PartitionSpec,
        column: Vec<Ident>,
        detail: DescribeDetail,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DescribeDetail {
    Plain,
    Extended,
    Formatted,
}

/// `COMPARE STORAGE t [PARTITION (...)] [SAMPLE n ROWS] [FOR query]`
#[derive(Clone, Debug, PartialEq)]
pub struct CompareStorage {
    pub table: TableName,
    pub partition: PartitionSpec,
    pub sample_rows: Option<u64>,
    pub query: Option<Query>,
}
