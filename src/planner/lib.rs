//! The binder: HiveQL syntax trees to DataFusion logical plans.

mod catalog;
mod error;
mod options;
mod plans;

pub use catalog::{Catalog, Entry, Read, Sample, Table, Target, View};
use combdb_functions::Typed;
use combdb_hiveql::{Column, HiveType, ast};
pub use error::{Error, Result, nearest};
pub use options::Options;
pub use plans::{InsertPlan, OutputColumn, QueryPlan, SHARED_SOURCE, ViewDefinition, WritePlan};

pub struct Planner<'a> {
    pub catalog: &'a dyn Catalog,
    pub options: &'a Options,
}

fn unwritten<T>() -> Result<T> {
    Err(Error::new("the binder is not written yet"))
}

impl Planner<'_> {
    pub fn query(&self, _query: &ast::Query) -> Result<QueryPlan> {
        unwritten()
    }

    /// `targets` has one entry for each branch: its table, or `None` for a directory, which takes the query's own
    /// columns. The partition spec and the column list are checked here.
    pub fn insert(&self, _insert: &ast::Insert, _targets: &[Option<Target>]) -> Result<InsertPlan> {
        unwritten()
    }

    /// The rows of CREATE TABLE AS. The columns named in `partitioned_by` become the dynamic ones.
    pub fn create_table_as(&self, _query: &ast::Query, _partitioned_by: &[ast::Ident]) -> Result<WritePlan> {
        unwritten()
    }

    /// Checks the query of CREATE VIEW.
    pub fn view(&self, _text: &str) -> Result<ViewDefinition> {
        unwritten()
    }

    /// Binds an expression over unqualified `columns`: a CHECK, a macro's body, a predicate on partitions.
    pub fn expression(&self, _expr: &ast::Expr, _columns: &[Column]) -> Result<Typed> {
        unwritten()
    }

    /// Binds an expression that names no column, such as a default, and converts it as INSERT does.
    /// [`Typed::constant`] gives its value.
    pub fn constant(&self, _expr: &ast::Expr, _ty: &HiveType) -> Result<Typed> {
        unwritten()
    }
}
