//! Statements that define databases, tables, views and functions.

use combdb_types::HiveType;
use serde::{Deserialize, Serialize};

use super::{
    Expr, Ident, Literal, PartitionTransform, Procedure, Properties, Query, ResourceKind, TableName, WithText,
};

/// `PARTITION (a='x', b)`, or empty where there is no such clause.
pub type PartitionSpec = Vec<PartitionValue>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionValue {
    pub column: Ident,
    /// `None` for a dynamic column. The text of a number may start with a minus sign.
    pub value: Option<Literal>,
}

impl PartitionValue {
    pub const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";
}

/// `column <comparison> constant`, with the constant as in [`PartitionValue`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionFilter {
    pub column: Ident,
    pub comparison: Comparison,
    pub value: Literal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CreateDatabase {
    pub name: Ident,
    pub if_not_exists: bool,
    pub comment: Option<String>,
    pub location: Option<String>,
    pub properties: Properties,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AlterDatabase {
    SetProperties(Properties),
    SetOwner(Owner),
    SetLocation(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    /// `USER`, `ROLE` or `GROUP`.
    pub kind: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateTable {
    pub name: TableName,
    pub temporary: bool,
    pub external: bool,
    pub or_replace: bool,
    pub if_not_exists: bool,
    pub source: TableSource,
    /// Those written on a column, then those written on their own.
    pub constraints: Vec<Constraint>,
    pub comment: Option<String>,
    pub partitioned_by: Vec<ColumnDef>,
    /// STORED BY ICEBERG, or USING iceberg.
    pub is_iceberg: bool,
    /// Only for Iceberg.
    pub partition_spec: Vec<PartitionTransform>,
    pub buckets: Option<Buckets>,
    pub skew: Option<Skew>,
    pub row_format: Option<RowFormat>,
    pub stored_as: Option<StoredAs>,
    /// In place of `row_format` and `stored_as`.
    pub using: Option<DataSource>,
    pub location: Option<String>,
    /// `CREATE TRANSACTIONAL TABLE` adds `'transactional'='true'`.
    pub properties: Properties,
}

impl CreateTable {
    /// With no clause at all.
    pub fn new(name: TableName, source: TableSource) -> Self {
        Self {
            name,
            temporary: false,
            external: false,
            or_replace: false,
            if_not_exists: false,
            source,
            constraints: Vec::new(),
            comment: None,
            partitioned_by: Vec::new(),
            is_iceberg: false,
            partition_spec: Vec::new(),
            buckets: None,
            skew: None,
            row_format: None,
            stored_as: None,
            using: None,
            location: None,
            properties: Vec::new(),
        }
    }
}

/// Spark's `USING provider [OPTIONS (key value, ...)]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataSource {
    pub provider: Ident,
    pub options: Properties,
}

/// Where a new table's columns come from.
#[derive(Clone, Debug, PartialEq)]
pub enum TableSource {
    /// Empty when the SerDe knows the columns, as Avro's does.
    Columns(Vec<ColumnDef>),
    Like(TableName),
    /// `LIKE FILE [format] 'path' [('key'='value')]`
    LikeFile {
        format: Option<Ident>,
        path: String,
        properties: Properties,
    },
    /// `[PARTITIONED BY (names)] AS query`: the names are columns of the query.
    Query {
        query: Box<Query>,
        partitioned_by: Vec<Ident>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnDef {
    pub name: Ident,
    pub ty: HiveType,
    pub comment: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Constraint {
    pub name: Option<Ident>,
    /// Empty for a CHECK that is not written on a column.
    pub columns: Vec<Ident>,
    pub kind: ConstraintKind,
    /// False after DISABLE or NOT ENFORCED.
    pub enabled: bool,
    /// True after VALIDATE.
    pub validate: bool,
    /// True after RELY.
    pub rely: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ConstraintKind {
    NotNull,
    Default(WithText<Expr>),
    Check(WithText<Expr>),
    PrimaryKey,
    Unique,
    ForeignKey { table: TableName, columns: Vec<Ident> },
}

/// `CLUSTERED BY (columns) [SORTED BY (...)] INTO count BUCKETS`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buckets {
    pub columns: Vec<Ident>,
    /// Each column with whether it is descending.
    pub sorted_by: Vec<(Ident, bool)>,
    pub count: u32,
}

/// `SKEWED BY (columns) ON (values) [STORED AS DIRECTORIES]`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skew {
    pub columns: Vec<Ident>,
    /// Each has one constant per column.
    pub values: Vec<Vec<String>>,
    pub as_directories: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RowFormat {
    /// ROW FORMAT DELIMITED, as the SerDe properties that Hive makes of it: `field.delim` with
    /// `serialization.format`, `escape.delim`, `collection.delim`, `mapkey.delim`, `line.delim` and
    /// `serialization.null.format`.
    Delimited(Properties),
    Serde {
        class: String,
        properties: Properties,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoredAs {
    /// Any word, such as `orc`.
    Named(Ident),
    /// `serde` is only written in SET FILEFORMAT.
    Classes { input_format: String, output_format: String, serde: Option<String> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct AlterTable {
    pub name: TableName,
    /// Written as ALTER VIEW.
    pub view: bool,
    /// The `PARTITION (...)` before the change. The parser allows it only where Hive does.
    pub partition: PartitionSpec,
    pub change: TableChange,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TableChange {
    Rename(TableName),
    /// Also UPDATE STATISTICS SET.
    SetProperties(Properties),
    UnsetProperties {
        keys: Vec<String>,
        if_exists: bool,
    },
    SetOwner(Owner),
    /// `ALTER VIEW v AS query`
    SetQuery(Box<WithText<Query>>),

    AddColumns {
        columns: Vec<ColumnDef>,
        cascade: bool,
    },
    ReplaceColumns {
        columns: Vec<ColumnDef>,
        cascade: bool,
    },
    ChangeColumn {
        old: Ident,
        new: ColumnDef,
        constraints: Vec<Constraint>,
        place: Option<ColumnPlace>,
        cascade: bool,
    },
    /// Spark's forms, which change one thing about a column and keep the rest.
    AlterColumn {
        name: Ident,
        change: ColumnChange,
        cascade: bool,
    },
    DropColumn {
        name: Ident,
        if_exists: bool,
        cascade: bool,
    },
    /// `UPDATE COLUMNS`: take the columns from the SerDe again.
    UpdateColumns {
        cascade: bool,
    },
    /// `UPDATE STATISTICS FOR COLUMN column SET (...)`
    SetColumnStatistics {
        column: Ident,
        statistics: Properties,
    },
    /// `PARTITION COLUMN (name type)`
    ChangePartitionColumn(ColumnDef),
    AddConstraint(Constraint),
    DropConstraint(Ident),

    SetSerde {
        class: String,
        properties: Properties,
    },
    SetSerdeProperties(Properties),
    UnsetSerdeProperties(Vec<String>),
    SetFileFormat(StoredAs),
    SetLocation(String),
    /// `None` is NOT CLUSTERED.
    SetBuckets(Option<Buckets>),
    /// `INTO n BUCKETS`
    SetBucketCount(u32),
    NotSorted,
    /// `None` is NOT SKEWED.
    SetSkew(Option<Skew>),
    NotStoredAsDirectories,

    /// Each partition with its LOCATION.
    AddPartitions {
        partitions: Vec<(PartitionSpec, Option<String>)>,
        if_not_exists: bool,
    },
    /// Drops the partitions that pass all the filters of any one list.
    DropPartitions {
        partitions: Vec<Vec<PartitionFilter>>,
        if_exists: bool,
        purge: bool,
    },
    RenamePartition(PartitionSpec),
    /// Moves the partition from `from` into this table.
    ExchangePartition {
        partition: PartitionSpec,
        from: TableName,
    },
    Touch,
    Concatenate,
    /// `COMPACT 'minor' | 'major' [AND WAIT] [WITH OVERWRITE TBLPROPERTIES (...)]`
    Compact {
        major: bool,
        properties: Properties,
    },

    /// `CONVERT TO ICEBERG [TBLPROPERTIES (...)]`
    ConvertToIceberg(Properties),
    SetPartitionSpec(Vec<PartitionTransform>),
    /// Spark's `ADD PARTITION FIELD a`, `DROP PARTITION FIELD a` and `REPLACE PARTITION FIELD a WITH b`.
    ChangePartitionField {
        dropped: Option<PartitionTransform>,
        added: Option<PartitionTransform>,
    },
    Execute(Procedure),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ColumnChange {
    Rename(Ident),
    SetType(HiveType),
    SetComment(String),
    SetNotNull,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ColumnPlace {
    First,
    After(Ident),
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateView {
    pub name: TableName,
    pub temporary: bool,
    pub or_replace: bool,
    pub if_not_exists: bool,
    /// Each name with its comment.
    pub columns: Vec<(Ident, Option<String>)>,
    pub comment: Option<String>,
    pub partitioned_on: Vec<Ident>,
    pub properties: Properties,
    pub query: WithText<Query>,
}

impl CreateView {
    /// With no clause but the query.
    pub fn new(name: TableName, query: WithText<Query>) -> Self {
        let (temporary, or_replace, if_not_exists, columns, comment, partitioned_on, properties) = Default::default();
        Self { name, temporary, or_replace, if_not_exists, columns, comment, partitioned_on, properties, query }
    }
}

/// Spark's `CREATE [OR REPLACE] TEMPORARY VIEW name [(columns)] USING provider OPTIONS (path '...')`
#[derive(Clone, Debug, PartialEq)]
pub struct CreateFileView {
    pub name: TableName,
    pub or_replace: bool,
    pub columns: Vec<ColumnDef>,
    pub using: DataSource,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateMaterializedView {
    /// The name and the clauses that a table has too. It lists no columns.
    pub table: CreateTable,
    /// False after DISABLE REWRITE.
    pub allows_rewrite: bool,
    pub partitioned_on: Vec<Ident>,
    /// CLUSTERED ON sets both.
    pub distributed_on: Vec<Ident>,
    pub sorted_on: Vec<Ident>,
    pub query: String,
}

/// What a statement takes a name to stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Table,
    View,
    MaterializedView,
}

impl ObjectKind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::View => "view",
            Self::MaterializedView => "materialized view",
        }
    }
}

/// `CREATE TEMPORARY MACRO name (parameters) body`
#[derive(Clone, Debug, PartialEq)]
pub struct CreateMacro {
    pub name: Ident,
    pub parameters: Vec<ColumnDef>,
    pub body: WithText<Expr>,
}

/// `CREATE [TEMPORARY] FUNCTION name AS 'class' [USING JAR 'path', ...]`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CreateFunction {
    pub name: TableName,
    pub temporary: bool,
    pub class: String,
    pub resources: Vec<(ResourceKind, String)>,
}
