//! Queries.

use combdb_types::Column;

use super::{AsOf, Call, Expr, Ident, OrderItem, Position, Properties, RowFormat, TableName, Window, WithText};

/// A query, with the clauses that apply to its whole result.
///
/// `FROM t SELECT a` parses to the same tree as `SELECT a FROM t`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    pub with: Vec<Cte>,
    pub body: QueryBody,
    pub order_by: Vec<OrderItem>,
    /// DISTRIBUTE BY. `CLUSTER BY a` is `DISTRIBUTE BY a SORT BY a`.
    pub distribute_by: Vec<Expr>,
    pub sort_by: Vec<OrderItem>,
    pub limit: Option<u64>,
    pub offset: u64,
}

impl From<QueryBody> for Query {
    fn from(body: QueryBody) -> Self {
        Self { with: vec![], body, order_by: vec![], distribute_by: vec![], sort_by: vec![], limit: None, offset: 0 }
    }
}

/// `name [(columns)] AS (query)`
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cte {
    pub name: Ident,
    pub columns: Vec<Ident>,
    pub query: Query,
    /// Its clause is WITH RECURSIVE.
    pub may_recur: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum QueryBody {
    Select(Box<Select>),
    /// Rows of equal length. Hive names the columns `col1`, `col2` and so on.
    Values(Vec<Vec<Expr>>),
    /// Two or more inputs, combined from left to right. A run of one operator is one node.
    SetOperation {
        operator: SetOperator,
        all: bool,
        inputs: Vec<Query>,
        position: Position,
    },
    /// A query in parentheses that has clauses of its own, inside one that has more.
    Nested(Box<Query>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SetOperator {
    Union,
    Intersect,
    /// EXCEPT or MINUS.
    Except,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Select {
    pub distinct: bool,
    /// With a `transform`, these are the script's input.
    pub items: Vec<SelectItem>,
    pub transform: Option<Transform>,
    pub from: Option<Relation>,
    pub filter: Option<Expr>,
    pub group_by: Option<GroupBy>,
    pub having: Option<Expr>,
    pub windows: Vec<(Ident, Window)>,
    pub qualify: Option<Expr>,
    pub position: Position,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SelectItem {
    pub expr: Expr,
    /// None, one, or several for a table function: `explode(m) AS (k, v)`.
    pub aliases: Vec<Ident>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GroupBy {
    /// Empty for `GROUP BY ()`. For `GROUP BY GROUPING SETS (...)`, each expression of the sets once.
    pub keys: Vec<Expr>,
    pub grouping: Grouping,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Grouping {
    Plain,
    /// `GROUP BY ALL`, which has no keys of its own.
    All,
    /// `WITH ROLLUP` or `ROLLUP (...)`.
    Rollup,
    /// `WITH CUBE` or `CUBE (...)`.
    Cube,
    Sets(Vec<Vec<Expr>>),
}

/// The `USING 'script'` part of SELECT TRANSFORM, MAP and REDUCE.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Transform {
    pub script: String,
    pub input_format: Option<RowFormat>,
    pub record_writer: Option<String>,
    /// STRING where no type is written. Empty without AS, which means `key` and `value`.
    pub columns: Vec<Column>,
    pub output_format: Option<RowFormat>,
    pub record_reader: Option<String>,
}

/// What FROM reads. Joins and lateral views nest to the left.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Table(Box<TableRef>),
    /// `(query) alias [(columns)]`, `(VALUES ...) alias` or `TABLE(VALUES ...) AS alias (columns)`.
    Subquery {
        query: Box<Query>,
        alias: Option<Ident>,
        columns: Vec<Ident>,
    },
    Join(Box<Join>),
    LateralView(Box<LateralView>),
    /// `UNIQUEJOIN [PRESERVE] a (keys), [PRESERVE] b (keys), ...`
    UniqueJoin(Vec<UniqueJoinInput>),
}

/// A table, a view, a CTE, or files.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableRef {
    /// For files, the last name in their path up to its first dot.
    pub name: TableName,
    /// `FROM 'path'`
    pub path: Option<WithText<String>>,
    /// `t('key'='value')`: table properties for this read alone.
    pub properties: Properties,
    /// The last name of `database.table.part`: an Iceberg table's metadata table, branch or tag.
    pub part: Option<Ident>,
    pub as_of: Option<AsOf>,
    pub sample: Option<TableSample>,
    pub alias: Option<Ident>,
}

impl TableRef {
    /// With no clause at all.
    pub fn new(name: TableName) -> Self {
        Self { name, path: None, properties: Vec::new(), part: None, as_of: None, sample: None, alias: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TableSample {
    /// `BUCKET bucket OUT OF of [ON ...]`, where `1 <= bucket <= of`.
    Bucket {
        bucket: u32,
        of: u32,
        on: Vec<Expr>,
    },
    /// The text of a number from 0 to 100.
    Percent(String),
    Rows(u64),
    Bytes(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Join {
    pub left: Relation,
    pub right: Relation,
    pub kind: JoinKind,
    pub condition: JoinCondition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum JoinKind {
    /// Also CROSS JOIN and the comma, which in Hive bind as JOIN does and may have a condition.
    Inner,
    Left,
    Right,
    Full,
    LeftSemi,
    LeftAnti,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum JoinCondition {
    None,
    On(Expr),
    Using(Vec<Ident>),
}

/// `input LATERAL VIEW [OUTER] call alias [AS columns]`
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LateralView {
    pub input: Relation,
    pub outer: bool,
    pub call: Call,
    pub alias: Ident,
    pub columns: Vec<Ident>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct UniqueJoinInput {
    pub preserve: bool,
    pub table: TableRef,
    pub keys: Vec<Expr>,
}
