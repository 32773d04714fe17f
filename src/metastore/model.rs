//! What the catalog holds. The serialised field names are part of the catalog's released layout.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use combdb_fs::Location;
use combdb_types::{Column, HiveType};
use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::{Result, partition_name};

pub type Properties = BTreeMap<String, String>;

/// The property of an Iceberg table that names its current metadata file.
pub const METADATA_LOCATION: &str = "metadata_location";
pub const ICEBERG_INPUT_FORMAT: &str = "org.apache.iceberg.mr.hive.HiveIcebergInputFormat";

pub const DEFAULT_DATABASE: &str = "default";

/// Seconds since 1970, as the catalog's times are kept.
pub fn unix_time() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs() as i64)
}

/// Both parts are in lower case. `Display` prints `database.table`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    pub database: String,
    pub table: String,
}

impl TableName {
    pub fn new(database: &str, table: &str) -> Self {
        Self { database: database.to_lowercase(), table: table.to_lowercase() }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Database {
    #[serde(skip)]
    pub name: String,
    /// Where the folders of new tables go.
    #[serde(skip)]
    pub location: Location,
    pub comment: Option<String>,
    pub owner: String,
    /// USER, ROLE or GROUP.
    pub owner_type: String,
    pub properties: Properties,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Table {
    #[serde(skip)]
    pub name: TableName,
    /// Nowhere for a view.
    #[serde(skip)]
    pub location: Location,
    /// Seen by one session alone, where it hides a permanent table of the same name.
    #[serde(skip)]
    pub temporary: bool,
    pub kind: TableKind,
    /// For the table's own files, and for the partitions that are added from now on.
    pub storage: Arc<Storage>,
    pub partition_columns: Vec<Field>,
    pub constraints: Vec<Constraint>,
    /// As in Hive, the table's comment (`comment`) and statistics (`numRows`, ...) are among them.
    pub properties: Properties,
    pub owner: String,
    pub created: i64,
    /// The highest write id of a transactional table. A writer holds the write lock, so it uses the next one and
    /// commits it with [`crate::Change::AlterTable`].
    pub last_write_id: u64,
    /// Makes a managed table a materialized view.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub materialized: Option<Materialized>,
    /// Why combdb can neither read nor write the rows of a Hive metastore's table. It completes "the table ...".
    #[serde(skip)]
    pub unusable: Option<String>,
}

/// The query whose rows a materialized view holds. The texts and the database are as in [`TableKind::View`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Materialized {
    pub original_text: String,
    pub expanded_text: String,
    pub database: String,
    /// Only recorded: no query is rewritten.
    pub allows_rewrite: bool,
    pub distributed_on: Vec<String>,
    pub sorted_on: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TableKind {
    #[default]
    Managed,
    External,
    /// The view's columns are those of its storage, then its partition columns.
    View {
        /// The query as it was written.
        original_text: String,
        /// The query to plan: it means the same whatever columns its tables gain.
        expanded_text: String,
        /// The database in which the query's unqualified names are looked up.
        database: String,
    },
}

impl Table {
    pub fn check_usable(&self) -> Result<()> {
        self.unusable.as_ref().map_or(Ok(()), |reason| refuse(format!("{} {reason}", self.name)))
    }

    pub fn is_view(&self) -> bool {
        matches!(self.kind, TableKind::View { .. })
    }

    /// The query of a view or a materialized view, as it was written and as it is planned.
    pub fn query_texts(&self) -> Option<(&str, &str)> {
        match (&self.kind, &self.materialized) {
            (TableKind::View { original_text, expanded_text, .. }, _)
            | (_, Some(Materialized { original_text, expanded_text, .. })) => Some((original_text, expanded_text)),
            _ => None,
        }
    }

    /// As Hive's metastore names it.
    pub fn type_name(&self) -> &'static str {
        match self.kind {
            _ if self.materialized.is_some() => "MATERIALIZED_VIEW",
            TableKind::Managed => "MANAGED_TABLE",
            TableKind::External => "EXTERNAL_TABLE",
            TableKind::View { .. } => "VIRTUAL_VIEW",
        }
    }

    pub fn is_partitioned(&self) -> bool {
        !self.partition_columns.is_empty()
    }

    /// Whether a property is `true`, in any case.
    pub fn has_flag(&self, property: &str) -> bool {
        self.properties.get(property).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// Engines other than Hive mark one only by its properties.
    pub fn is_iceberg(&self) -> bool {
        self.storage.input_format == ICEBERG_INPUT_FORMAT
            || (!self.is_view() && iceberg_pointer(&self.properties).is_some())
    }

    /// Whether it is an Iceberg table whose commits go through some other catalog, or through none.
    pub fn is_iceberg_of_others(&self) -> bool {
        let is_by_folder = self.properties.get("iceberg.catalog").is_some_and(|name| name == "location_based_table");
        self.is_iceberg() && (is_by_folder || !self.properties.contains_key(METADATA_LOCATION))
    }

    /// Whether dropping the table, or one of its partitions, removes the files too.
    pub fn owns_files(&self) -> bool {
        let shares_files =
            self.is_iceberg() && self.properties.contains_key("gc.enabled") && !self.has_flag("gc.enabled");
        if shares_files || self.is_iceberg_of_others() {
            return false;
        }
        self.kind == TableKind::Managed || (self.kind == TableKind::External && self.has_flag("external.table.purge"))
    }

    /// The columns of `SELECT *`: the data columns, then the partition columns.
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.storage.columns.iter().chain(&self.partition_columns)
    }

    /// As in `country=jp/m=10`.
    pub fn partition_name(&self, values: &[String]) -> String {
        partition_name(self.partition_columns.iter().map(|field| field.name.as_str()), values)
    }

    /// A partition that is not in the catalog yet, with the table's storage, in its usual folder.
    pub fn new_partition(&self, values: Vec<String>) -> Partition {
        let created = unix_time();
        Partition {
            location: if self.is_view() {
                Location::default()
            } else {
                self.location.join(self.partition_name(&values))
            },
            values,
            storage: Arc::clone(&self.storage),
            properties: Properties::from([("transient_lastDdlTime".to_owned(), created.to_string())]),
            created,
        }
    }
}

pub(crate) fn iceberg_pointer(properties: &Properties) -> Option<&String> {
    let is_iceberg = properties.get("table_type").is_some_and(|kind| kind.eq_ignore_ascii_case("iceberg"));
    properties.get(METADATA_LOCATION).filter(|_| is_iceberg)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Partition {
    /// One for each partition column, unescaped. NULL is [`crate::DEFAULT_PARTITION`].
    pub values: Vec<String>,
    pub location: Location,
    /// Partitions that are loaded together share it when it is equal.
    pub storage: Arc<Storage>,
    pub properties: Properties,
    pub created: i64,
}

/// Hive's storage descriptor: how the files of one folder are laid out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Storage {
    /// Without the partition columns.
    pub columns: Vec<Field>,
    pub input_format: String,
    pub output_format: String,
    pub serde: String,
    pub serde_properties: Properties,
    pub buckets: Option<Buckets>,
    pub skew: Option<Skew>,
}

/// A column of a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: HiveType,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

impl Field {
    pub fn column(&self) -> Column {
        Column::new(&self.name, self.ty.clone())
    }
}

impl From<Column> for Field {
    fn from(Column { name, ty }: Column) -> Self {
        Self { name, ty, comment: None }
    }
}

/// The hash's version is the table's `bucketing_version` property.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Buckets {
    pub count: u32,
    pub columns: Vec<String>,
    pub sorted_by: Vec<SortColumn>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SortColumn {
    pub name: String,
    pub ascending: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skew {
    pub columns: Vec<String>,
    pub values: Vec<Vec<String>>,
    pub stored_as_directories: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Constraint {
    pub name: String,
    pub kind: ConstraintKind,
    /// One for NOT NULL and DEFAULT; none for a CHECK on the whole table.
    pub columns: Vec<String>,
    /// Whether writes must honour it.
    pub enabled: bool,
    pub validated: bool,
    pub rely: bool,
}

/// As in Hive, a column's default is one of its constraints. Expressions are HiveQL text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConstraintKind {
    NotNull,
    Default(String),
    Check(String),
    PrimaryKey,
    Unique,
    ForeignKey { table: TableName, columns: Vec<String> },
}

/// A permanent function: a name for a Java class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub database: String,
    pub name: String,
    pub class: String,
    /// The kind (JAR, FILE or ARCHIVE) and address of each resource.
    pub resources: Vec<(String, String)>,
    /// The SHA-256 of each resource that was there, by its address. `None` if a server's client may have created the
    /// function, which then never runs.
    #[serde(default)]
    pub digests: Option<BTreeMap<String, String>>,
}
