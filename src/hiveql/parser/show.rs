//! SHOW and DESCRIBE.

use super::{Parser, Result};
use crate::ast::{Describe, DescribeDetail, Ident, Show};
use crate::lexer::TokenKind;

const UNSUPPORTED: [&str; 13] = [
    "connectors",
    "current roles",
    "extended tables",
    "formatted index",
    "formatted indexes",
    "grant",
    "grants",
    "index",
    "indexes",
    "principals",
    "resource",
    "role grant",
    "roles",
];

impl Parser<'_, '_> {
    pub(super) fn show(&mut self) -> Result<Show> {
        self.refuse(&UNSUPPORTED).map_err(|mut error| {
            error.message.insert_str(0, "SHOW ");
            error
        })?;
        let plain =
            [("codecs", Show::Codecs), ("compactions", Show::Compactions), ("transactions", Show::Transactions)];
        if let Some(show) = self.choose(&plain) {
            Ok(show)
        } else if self.eat_any(&["databases", "schemas"]) {
            Ok(Show::Databases { pattern: self.pattern()? })
        } else if self.eat("tables") {
            Ok(Show::Tables { database: self.in_database()?, pattern: self.pattern()? })
        } else if self.eat("views") {
            Ok(Show::Views { database: self.in_database()?, pattern: self.pattern()? })
        } else if self.eat("materialized views") {
            Ok(Show::MaterializedViews { database: self.in_database()?, pattern: self.pattern()? })
        } else if self.eat("functions") {
            Ok(Show::Functions { pattern: self.pattern()? })
        } else if self.eat("table extended") {
            let database = self.in_database()?;
            self.expect("like")?;
            Ok(Show::TableExtended { database, pattern: self.name_or_string()?, partition: self.partition()? })
        } else if let Some(sorted) = self.choose(&[("columns", false), ("sorted columns", true)]) {
            self.show_columns(sorted)
        } else if self.eat("partitions") {
            self.show_partitions()
        } else if self.eat_any(&["create database", "create schema"]) {
            self.ident().map(Show::CreateDatabase)
        } else if self.eat_any(&["create table", "create view"]) {
            self.table_name().map(Show::CreateTable)
        } else if self.eat("tblproperties") {
            let table = self.table_name()?;
            Ok(Show::TableProperties {
                table,
                key: self.at("(").then(|| self.parenthesized(Self::string)).transpose()?,
            })
        } else if self.eat("conf") {
            self.string().map(Show::Conf)
        } else if self.eat("locks") {
            self.show_locks()
        } else if self.eat("files") {
            self.eat_any(&["in", "from"]);
            Ok(Show::Files { table: self.table_name()?, partition: self.partition()? })
        } else if self.eat("storage") {
            Ok(Show::Storage { table: self.table_name()?, partition: self.partition()? })
        } else {
            Err(self.expected("TABLES, DATABASES, PARTITIONS, COLUMNS, FUNCTIONS, CREATE TABLE or the like"))
        }
    }

    fn in_database(&mut self) -> Result<Option<Ident>> {
        self.eat_any(&["in", "from"]).then(|| self.ident()).transpose()
    }

    fn pattern(&mut self) -> Result<Option<String>> {
        (self.eat("like") || self.at_string() || self.is_name(0)).then(|| self.name_or_string()).transpose()
    }

    /// A string, or a name that may have a dot in it.
    fn name_or_string(&mut self) -> Result<String> {
        if self.at_string() {
            return self.string();
        }
        let first = self.word()?;
        Ok(self.after(".", Self::word)?.map_or_else(|| first.to_owned(), |second| format!("{first}.{second}")))
    }

    fn show_columns(&mut self, sorted: bool) -> Result<Show> {
        if !self.eat("from") {
            self.expect("in")?;
        }
        let mut table = self.table_name()?;
        if table.database.is_none() {
            table.database = self.in_database()?;
        }
        Ok(Show::Columns { table, pattern: self.pattern()?, sorted })
    }

    fn show_partitions(&mut self) -> Result<Show> {
        let (table, partition) = (self.table_name()?, self.partition()?);
        let mut filter = Vec::new();
        while self.eat(if filter.is_empty() { "where" } else { "and" }) {
            filter.push(self.partition_filter()?);
        }
        let key = |parser: &mut Self| Ok((parser.ident()?, parser.descending()));
        let order_by = self.after("order by", |parser| parser.list(key))?.unwrap_or_default();
        Ok(Show::Partitions { table, partition, filter, order_by, limit: self.after("limit", Self::integer)? })
    }

    fn show_locks(&mut self) -> Result<Show> {
        let database = self.eat_any(&["database", "schema"]).then(|| self.ident()).transpose()?;
        let has_table = database.is_none() && self.is_name(0) && !self.at("extended");
        let table = has_table.then(|| self.table_name()).transpose()?;
        let partition = if has_table { self.partition()? } else { vec![] };
        self.eat("extended");
        Ok(Show::Locks { database, table, partition })
    }

    pub(super) fn describe(&mut self) -> Result<Describe> {
        // A lone word is a table, even one named `function` or `extended`.
        let has_more = *self.kind(1) != TokenKind::End && !self.ahead_is(1, &[".", ";"]);
        if has_more && self.eat_any(&["database", "schema"]) {
            return Ok(Describe::Database { extended: self.eat("extended"), name: self.ident()? });
        }
        if has_more && self.eat("function") {
            let extended = self.eat("extended");
            let is_operator = *self.kind(0) == TokenKind::Symbol;
            let name = if is_operator { self.advance().to_owned() } else { self.name_or_string()?.to_lowercase() };
            return Ok(Describe::Function { name, extended });
        }
        if has_more {
            self.eat("table");
        }
        let details = [("extended", DescribeDetail::Extended), ("formatted", DescribeDetail::Formatted)];
        let detail = has_more.then(|| self.choose(&details)).flatten().unwrap_or(DescribeDetail::Plain);
        if self.at_string() {
            return Ok(Describe::Files { path: self.string()?, properties: self.properties_of_read()?, detail });
        }
        let name = self.table_name()?;
        let mut partition = self.partition()?;
        let mut column = Vec::new();
        while if column.is_empty() { self.is_name(0) } else { self.eat(".") } {
            column.push(self.any_ident()?);
        }
        if partition.is_empty() {
            partition = self.partition()?;
        }
        Ok(Describe::Table { name, partition, column, detail })
    }
}
