//! The binder: HiveQL syntax trees to DataFusion logical plans.
//!
//! The life of a SELECT:
//! 1. FROM becomes a `Relation`: a plan, and the names by which its columns are known (`table`, `join`, `lateral`).
//! 2. Each expression is bound to a typed one (`expr`, `call`). All type rules are those of `combdb_functions`.
//! 3. An aggregate, a window function or a subquery leaves a column in its place, and is noted in the `Block`.
//! 4. `select` stacks the clauses in their order. Before each one, it adds the nodes that yield the noted columns.
//! 5. A correlated subquery becomes a join (`subquery`, `decorrelate`), so DataFusion never sees one.
//!
//! Every column of a plan has a name of its own, and every expression is fully typed: the plans need no pass of
//! DataFusion's analyzer.

mod binder;
mod block;
mod call;
mod catalog;
mod decorrelate;
mod ensure;
mod error;
mod expr;
mod field_case;
mod group;
mod group_keys;
mod insert;
mod join;
mod lateral;
mod multi_insert;
mod nodes;
mod null_partition;
mod options;
mod plans;
mod query;
mod relation;
mod sample;
mod select;
mod set_operation;
mod strict;
mod subquery;
mod table;
mod transform;
mod values;
mod view;
mod window;
mod within_group;

use combdb_functions::Typed;
use combdb_hiveql::ast;
use combdb_types::{Column, HiveType};

use binder::Binder;
use block::{Block, Place};
pub use catalog::{Catalog, Entry, Read, Sample, Table, Target, View};
pub use ensure::ENSURE;
pub use error::{Error, Result, nearest};
pub use lateral::Explode;
pub use nodes::{all_of, any_of, or_else};
pub use options::Options;
pub use plans::{InsertPlan, OutputColumn, QueryPlan, SHARED_SOURCE, ViewDefinition, WritePlan};
use relation::{Field, PlanColumn};
pub use strict::{Check, Strict};
pub use transform::{Script, Transform};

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

    /// The text by which a constant in a PARTITION clause names a partition.
    pub fn partition_value(&self, literal: &ast::Literal) -> Result<String> {
        self.binder().partition_value(literal)
    }

    fn binder(&self) -> Binder<'_> {
        Binder::new(self.catalog, self.options)
    }
}
