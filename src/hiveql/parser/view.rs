//! Views: plain, temporary and materialized.

use super::{Parser, Result};
use crate::ast::{CreateFileView, CreateMaterializedView, CreateTable, CreateView, Statement, TableSource};

impl Parser<'_, '_> {
    pub(super) fn create_view(&mut self, or_replace: bool, temporary: bool) -> Result<Statement> {
        let if_not_exists = self.if_not_exists(or_replace)?;
        let name = self.table_name()?;
        let after_columns = if self.at("(") { self.after_closing(self.index()) } else { self.index() };
        if temporary && !if_not_exists && self.source.matches(after_columns, "using") {
            let columns = if self.at("(") { self.parenthesized_list(Self::column_def)? } else { vec![] };
            self.expect("using")?;
            return Ok(Statement::CreateFileView(CreateFileView {
                name,
                or_replace,
                columns,
                using: self.data_source()?,
            }));
        }
        // dbt copies the names from a result's header, which has `table.column`.
        let column = |parser: &mut Self| {
            let first = parser.ident()?;
            Ok((parser.after(".", Self::any_ident)?.unwrap_or(first), parser.after("comment", Self::string)?))
        };
        let columns = if self.at("(") { self.parenthesized_list(column)? } else { vec![] };
        let comment = self.after("comment", Self::string)?;
        let partitioned_on = self.after("partitioned on", Self::ident_list)?.unwrap_or_default();
        let properties = self.properties_after("tblproperties")?;
        self.expect("as")?;
        let query = self.with_text(Self::query)?;
        let view = CreateView {
            name,
            temporary,
            or_replace,
            if_not_exists,
            columns,
            comment,
            partitioned_on,
            properties,
            query,
        };
        Ok(Statement::CreateView(Box::new(view)))
    }

    /// Spark's `CACHE TABLE name [OPTIONS (...)] [[AS] query]`. With a query, it makes a temporary view.
    pub(super) fn cache(&mut self) -> Result<Statement> {
        let name = self.table_name()?;
        // Its one option says where in a cluster's memory the rows are kept.
        self.options()?;
        if !self.eat("as") && (self.at_end() || self.at(";")) {
            return Ok(Statement::FindTable { name, if_exists: false });
        }
        Ok(Statement::CreateView(Box::new(CreateView {
            temporary: true,
            ..CreateView::new(name, self.with_text(Self::query)?)
        })))
    }

    pub(super) fn create_materialized_view(&mut self) -> Result<CreateMaterializedView> {
        let if_not_exists = self.eat("if not exists");
        let mut table =
            CreateTable { if_not_exists, ..CreateTable::new(self.table_name()?, TableSource::Columns(vec![])) };
        let allows_rewrite = self.rewrite().unwrap_or(true);
        table.comment = self.after("comment", Self::string)?;
        let mut columns_after = |phrase| self.after(phrase, Self::ident_list);
        let partitioned_on = columns_after("partitioned on")?.unwrap_or_default();
        let (distributed_on, sorted_on) = match columns_after("clustered on")? {
            Some(columns) => (columns.clone(), columns),
            None => {
                (columns_after("distributed on")?.unwrap_or_default(), columns_after("sorted on")?.unwrap_or_default())
            }
        };
        table.row_format = self.row_format()?;
        table.stored_as = self.stored_as()?;
        table.location = self.after("location", Self::string)?;
        table.properties = self.properties_after("tblproperties")?;
        self.expect("as")?;
        let query = self.with_text(Self::query)?.text;
        Ok(CreateMaterializedView { table, allows_rewrite, partitioned_on, distributed_on, sorted_on, query })
    }

    pub(super) fn alter_materialized_view(&mut self) -> Result<Statement> {
        let name = self.table_name()?;
        match self.rewrite() {
            Some(allows) => Ok(Statement::AllowRewrite { name, allows }),
            None if self.eat("rebuild") => Ok(Statement::Rebuild(name)),
            None => Err(self.expected("REBUILD, ENABLE REWRITE or DISABLE REWRITE")),
        }
    }

    fn rewrite(&mut self) -> Option<bool> {
        self.choose(&[("enable rewrite", true), ("disable rewrite", false)])
    }
}
