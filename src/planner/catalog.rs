//! What the binder asks of the session.

use std::sync::Arc;

use arrow::array::RecordBatch;
use combdb_functions::{BucketingVersion, Callee, Environment, SurrogateKeys, Typed};
use combdb_hiveql::ast::{CreateMacro, Properties};
use combdb_types::Column;
use datafusion_expr::TableSource;

use crate::Result;

/// The names that a statement can see. All names are in lower case.
pub trait Catalog {
    /// Finds a table or a view. It is asked once for each reference, and `read` belongs to that reference alone.
    fn find(&self, database: &str, name: &str, read: &Read) -> Result<Option<Entry>>;

    fn find_temporary_view(&self, name: &str) -> Option<View>;

    /// The table that the files at a path make up.
    fn find_files(&self, path: &str, read: &Read) -> Result<Table>;

    /// Told the name of each column whose type the statement's meaning may rest on, even if no plan comes to read it.
    fn note_column(&self, name: &str);

    /// The tables and views of a database, from which a misspelt name gets its suggestion.
    fn table_names(&self, database: &str) -> Vec<String>;

    fn find_macro(&self, name: &str) -> Option<&CreateMacro>;

    /// A scalar function that the program around the session has registered.
    fn find_function(&self, name: &str) -> Option<&dyn RegisteredFunction>;

    /// What CREATE FUNCTION has made `name` stand for, unless a built-in function hides that. It may start a JVM. `name`
    /// is as it is called: `other.f`, or `f` for a temporary function or one of `database`.
    fn find_declared(&self, database: &str, name: &str) -> Result<Option<Callee>>;

    /// The same for the whole statement.
    fn surrogate_keys(&self) -> Result<Arc<SurrogateKeys>>;

    /// A source that yields exactly `rows`.
    fn constant_rows(&self, rows: RecordBatch) -> Result<Arc<dyn TableSource>>;
}

pub trait RegisteredFunction {
    fn call(&self, arguments: Vec<Typed>, environment: &Environment) -> Result<Typed>;
}

/// How one reference in FROM reads its table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Read {
    /// `t('key'='value')`: these override the table's properties.
    pub properties: Properties,
    pub sample: Option<Sample>,
    /// Of an Iceberg table: a metadata table, a branch or a tag.
    pub part: Option<String>,
    pub version: Option<Version>,
}

/// An earlier state of an Iceberg table.
#[derive(Clone, Debug, PartialEq)]
pub enum Version {
    Snapshot(i64),
    /// A branch or a tag.
    Named(String),
    /// In milliseconds since 1970.
    At(i64),
}

/// TABLESAMPLE by size. The binder itself samples by bucket and by rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sample {
    Percent(f64),
    Bytes(u64),
}

pub enum Entry {
    Table(Table),
    View(View),
}

pub struct Table {
    pub columns: Vec<Column>,
    pub partition_columns: Vec<Column>,
    /// Such as `input__file__name`. They can be named, but `*` leaves them out.
    pub virtual_columns: Vec<Column>,
    /// Empty unless the table is bucketed.
    pub bucket_columns: Vec<String>,
    pub bucketing_version: BucketingVersion,
    /// Its SerDe gives struct fields their declared names, and not those in lower case.
    pub keeps_field_case: bool,
    /// For files, the path that finds them from any folder.
    pub full_path: Option<String>,
    /// Its schema is the columns, then the partition columns, then the virtual columns.
    pub source: Arc<dyn TableSource>,
}

impl Table {
    /// Rows that lie in no files.
    pub fn of(columns: Vec<Column>, source: Arc<dyn TableSource>) -> Self {
        let (partition_columns, virtual_columns, bucket_columns) = Default::default();
        let (bucketing_version, keeps_field_case, full_path) = (BucketingVersion::V2, true, None);
        Self {
            columns,
            partition_columns,
            virtual_columns,
            bucket_columns,
            bucketing_version,
            keeps_field_case,
            full_path,
            source,
        }
    }
}

pub struct View {
    /// [`crate::ViewDefinition::expanded_text`]
    pub text: String,
    /// Where the text's unqualified names are looked up.
    pub database: String,
    /// The temporary views that the text can name.
    pub temporary_views: Vec<String>,
    /// The query's columns take these names by position, and these types where they hold every value.
    pub columns: Vec<Column>,
}

/// A table that is written. Expressions are HiveQL text, and only the enforced constraints are listed.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// `database.table`
    pub name: String,
    pub columns: Vec<Column>,
    pub partition_columns: Vec<Column>,
    pub bucket_columns: Vec<String>,
    /// Each column that has a default, with its expression.
    pub defaults: Vec<(String, String)>,
    pub not_null: Vec<String>,
    pub checks: Vec<String>,
}
