//! The binder: HiveQL syntax trees to DataFusion logical plans.
//!
//! | Folder | What it binds |
//! |---|---|
//! | `query` | A query and its clauses: FROM, joins, GROUP BY, the select list, set operations and ORDER BY |
//! | `expr` | Names, literals, calls and window functions. All type rules are those of `combdb_functions` |
//! | `subquery` | Subqueries in expressions. A correlated one becomes a join, so DataFusion never sees one |
//! | `dml` | Statements that write rows |
//!
//! The files beside the folders hold what they share, and what the engine gives and gets.
//!
//! The life of a SELECT:
//! 1. FROM becomes a `Relation`: a plan, and the names by which its columns are known.
//! 2. Each expression is bound to a typed one.
//! 3. An aggregate, a window function or a subquery leaves a column in its place, and is noted in the `Block`.
//! 4. `query::select` stacks the clauses in their order. Before each, it adds the nodes that yield the noted columns.
//!
//! Every column of a plan has a name of its own, and every expression is fully typed: the plans need no pass of
//! DataFusion's analyzer.

#![forbid(unsafe_code)]

mod binder;
mod block;
mod catalog;
mod dml;
mod error;
mod expr;
mod nodes;
mod options;
mod plans;
mod query;
mod relation;
mod strict;
mod subquery;

use combdb_functions::Typed;
use combdb_hiveql::ast;
use combdb_types::{Column, HiveType};

use binder::Binder;
use block::{Block, Place};
pub use catalog::{Catalog, Entry, Read, RegisteredFunction, Sample, Table, Target, Version, View};
pub use dml::modify::{Effect, Modification};
pub use error::{Error, Result, nearest};
pub use expr::ensure::ENSURE;
pub use nodes::{all_of, any_of, or_else};
pub use options::Options;
pub use plans::{InsertPlan, OutputColumn, QueryPlan, SHARED_SOURCE, ViewDefinition, WritePlan};
pub use query::lateral::Explode;
pub use query::recursion::Recursion;
pub use query::transform::{Script, Transform};
use relation::{Field, PlanColumn};
pub use strict::{Check, Strict};

pub struct Planner<'a> {
    pub catalog: &'a dyn Catalog,
    pub options: &'a Options,
}

impl Planner<'_> {
    pub fn query(&self, query: &ast::Query) -> Result<QueryPlan> {
        let mut binder = self.binder();
        let relation = binder.query(query)?;
        let relation = binder.for_printing(relation)?;
        let columns = relation.fields.iter().map(|field| field.output(self.options.qualified_labels)).collect();
        let values = relation.fields.iter().map(|field| (field.name.clone(), field.expr())).collect();
        Ok(QueryPlan { plan: binder.finish(relation.sorted(), values)?, columns })
    }

    /// `targets` has one entry for each branch: its table, or `None` for a directory, which takes the query's own
    /// columns. The partition spec and the column list are checked here.
    pub fn insert(&self, insert: &ast::Insert, targets: &[Option<Target>]) -> Result<InsertPlan> {
        self.binder().insert(insert, targets)
    }

    /// UPDATE, DELETE or MERGE, with what the rows of each branch are. `row_id` is the hidden column that names a row.
    pub fn modify(
        &self,
        statement: Modification,
        target: &Target,
        row_id: &Column,
    ) -> Result<(Vec<Effect>, InsertPlan)> {
        self.binder().modify(statement, target, row_id)
    }

    /// The rows of CREATE TABLE AS. The columns named in `partitioned_by` become the dynamic ones.
    pub fn create_table_as(&self, query: &ast::Query, partitioned_by: &[ast::Ident]) -> Result<WritePlan> {
        self.binder().write_query(query, partitioned_by)
    }

    /// Checks the query of CREATE VIEW.
    pub fn view(&self, text: &str) -> Result<ViewDefinition> {
        self.binder().define_view(text)
    }

    /// Binds an expression over unqualified `columns`: a CHECK, a macro's body, a predicate on partitions.
    pub fn expression(&self, expr: &ast::Expr, columns: &[Column]) -> Result<Typed> {
        let field = |column: &Column| Field::new(&column.name, PlanColumn::from_name(&column.name), column.ty.clone());
        self.binder().expr(expr, &mut Block::new(columns.iter().map(field).collect()), Place::scalar("this expression"))
    }

    /// Binds an expression that names no column, such as a default, and converts it as INSERT does.
    /// [`Typed::constant`] gives its value.
    pub fn constant(&self, expr: &ast::Expr, ty: &HiveType) -> Result<Typed> {
        self.binder().cast(self.expression(expr, &[])?, ty)
    }

    pub fn version(&self, as_of: &ast::AsOf) -> Result<Version> {
        self.binder().version(as_of)
    }

    /// The text by which a constant in a PARTITION clause names a partition.
    pub fn partition_value(&self, literal: &ast::Literal) -> Result<String> {
        self.binder().partition_value(literal)
    }

    fn binder(&self) -> Binder<'_> {
        Binder::new(self.catalog, self.options)
    }
}
