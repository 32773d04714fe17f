//! `FROM source INSERT ... INSERT ...`: the source is read once, for all branches.

use std::sync::Arc;

use combdb_hiveql::ast::{self, Ident, Insert, InsertBranch, QueryBody, TableName, TableRef};
use datafusion_common::TableReference;
use datafusion_expr::logical_plan::builder::LogicalTableSource;
use datafusion_expr::{Expr, LogicalPlan, lit};

use crate::binder::Binder;
use crate::block::{Block, Place};
use crate::plans::SHARED_SOURCE;
use crate::relation::{Field, PlanColumn, Relation};
use crate::{InsertPlan, Result, Target, nodes};

impl Binder<'_> {
    pub(crate) fn multi_insert(
        &mut self,
        from: &ast::Relation,
        branches: &[InsertBranch],
        targets: &[Option<Target>],
    ) -> Result<InsertPlan> {
        let mut source = self.relation(from)?;
        if let Some(wanted) = self.wanted_rows(&source.fields, branches) {
            source.plan = nodes::filter(source.plan, vec![wanted])?;
        }
        let branches: Vec<_> = branches.iter().cloned().map(reading_shared_source).collect();

        // Binding the branches over the source itself shows which columns they name.
        self.shared = Some(source.clone());
        self.branches(&branches, targets)?;
        source.fields.retain(|field| self.used.contains(&field.column));

        let (shared, stand_in) = self.stand_in(source)?;
        self.shared = Some(stand_in);
        Ok(InsertPlan { shared: Some(shared), branches: self.branches(&branches, targets)? })
    }

    /// True of every row that some branch keeps, if each has a WHERE that can be evaluated twice.
    fn wanted_rows(&mut self, fields: &[Field], branches: &[InsertBranch]) -> Option<Expr> {
        let mut block = Block::new(fields.into());
        let filters = branches.iter().map(|branch| {
            let QueryBody::Select(select) = &branch.query.body else { return None };
            let mut conditions = self.conditions(select.filter.as_ref()?, &mut block, Place::scalar("WHERE")).ok()?;
            conditions.retain(|condition| !condition.is_volatile());
            nodes::all_of(conditions)
        });
        nodes::any_of(filters.collect::<Option<_>>()?)
    }

    /// The plan that yields the source's fields, and a relation that scans that plan's rows.
    fn stand_in(&mut self, source: Relation) -> Result<(LogicalPlan, Relation)> {
        let Relation { mut plan, mut fields, mut arrangement } = source;
        let keys = arrangement.exprs().map(|key| ("key".to_owned(), key.clone()));
        let mut values: Vec<_> = fields.iter().map(|field| (field.name.clone(), field.expr())).chain(keys).collect();
        let mut marked = vec![];
        for (index, field) in fields.iter().enumerate() {
            if let Some(column) = self.share_null_partition(&mut plan, field)? {
                values.push((field.name.clone(), column.into()));
                marked.push(index);
            }
        }
        if values.is_empty() {
            values.push(("row".to_owned(), lit(true)));
        }
        let shared = self.finish(plan, values)?;
        let placeholder = Arc::new(LogicalTableSource::new(Arc::clone(shared.schema().inner())));
        let plan = crate::query::table::scan(TableReference::bare(SHARED_SOURCE), placeholder)?;
        let mut columns = plan.schema().iter().map(PlanColumn::from);
        for (field, column) in fields.iter_mut().zip(&mut columns) {
            field.column = column;
        }
        for (key, column) in arrangement.exprs_mut().zip(&mut columns) {
            *key = column.into();
        }
        for (index, column) in marked.into_iter().zip(columns) {
            self.null_partitions.note_shared(&fields[index], column);
        }
        Ok((shared, Relation { plan, fields, arrangement }))
    }
}

fn reading_shared_source(mut branch: InsertBranch) -> InsertBranch {
    if let QueryBody::Select(select) = &mut branch.query.body {
        let name = TableName { database: None, name: Ident::new(Insert::SHARED_SOURCE) };
        select.from.get_or_insert(ast::Relation::Table(Box::new(TableRef::new(name))));
    }
    branch
}
