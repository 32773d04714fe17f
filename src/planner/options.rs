//! The settings that change how a statement is bound.

use combdb_functions::Environment;

use crate::Strict;

#[derive(Clone, Debug)]
pub struct Options {
    pub environment: Environment,
    pub temporary_views: Vec<String>,
    /// TRANSFORM may run programs.
    pub allows_scripts: bool,
    pub strict: Strict,
    /// NULL sorts as the largest value, not the smallest.
    pub nulls_last: bool,
    pub group_by_position: bool,
    pub order_by_position: bool,
    /// A name in backticks that is no column is a regular expression over the columns.
    pub regex_columns: bool,
    /// Header labels keep their table's name.
    pub qualified_labels: bool,
    /// A constant in a PARTITION clause stands for its value, not for its text.
    pub checks_partition_types: bool,
    /// A write's DISTRIBUTE BY spreads the rows over this many files.
    pub reducers: Option<u32>,
}
