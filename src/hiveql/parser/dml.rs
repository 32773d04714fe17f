//! The statements that read or change rows: queries, INSERT, UPDATE, DELETE, MERGE and LOAD.

use std::mem::discriminant;

use super::{Parser, Result};
use crate::ParseError;
use crate::ast::{
    Cte, Delete, Expr, Ident, Insert, InsertBranch, InsertTarget, Load, Merge, MergeAction, MergeClause, Relation,
    Statement, Update,
};

impl Parser<'_, '_> {
    /// The statements that may start with WITH or FROM.
    pub(super) fn query_or_insert(&mut self) -> Result<Statement> {
        let with = self.with()?;
        if self.eat("merge") {
            return Ok(Statement::Merge(Box::new(self.merge(with)?)));
        }
        if self.at("insert") {
            let insert = Insert::of(self.insert_target()?, self.query()?);
            return Ok(Statement::Insert(Box::new(Insert {
                with,
                wants_one_file: self.hints_at_one_file(),
                ..insert
            })));
        }
        let first = match self.after("from", Self::relation)? {
            Some(from) if self.at("insert") => return Ok(Statement::Insert(Box::new(self.inserts(with, from)?))),
            Some(from) => self.select_after_from(Some(from))?,
            None => self.query_term()?,
        };
        Ok(Statement::Query(Box::new(self.finish_query(with, first)?)))
    }

    /// The inserts after their FROM.
    fn inserts(&mut self, with: Vec<Cte>, from: Relation) -> Result<Insert> {
        // A lone insert takes the source for its own, as if FROM came after its SELECT.
        let mut later = self.index() + 1..self.source.tokens.len();
        let is_shared = later.any(|index| self.source.matches_any(index, &["insert into", "insert overwrite"]));
        let (from, mut own) = if is_shared { (Some(from), None) } else { (None, Some(from)) };
        let mut branches = Vec::new();
        while self.at("insert") {
            let target = self.insert_target()?;
            branches.push(InsertBranch { target, query: self.nested(|parser| parser.select_after_from(own.take()))? });
        }
        Ok(Insert { with, from, branches, wants_one_file: self.hints_at_one_file() })
    }

    /// A hint is no token, so it is looked for in the gap after each SELECT.
    fn hints_at_one_file(&self) -> bool {
        let source = self.source;
        (0..source.tokens.len()).filter(|&index| source.matches(index, "select")).any(|index| {
            let gap = &source.text[source.token(index).range.end..source.token(index + 1).range.start];
            let gap = gap.split_whitespace().collect::<String>().to_lowercase();
            gap.starts_with("/*+") && ["coalesce(1)", "repartition(1)"].iter().any(|hint| gap.contains(hint))
        })
    }

    fn insert_target(&mut self) -> Result<InsertTarget> {
        self.expect("insert")?;
        let overwrite = self.choose(&[("into", false), ("overwrite", true)]);
        let overwrite = overwrite.ok_or_else(|| self.expected("INTO or OVERWRITE"))?;
        if overwrite && let Some(local) = self.choose(&[("local directory", true), ("directory", false)]) {
            return self.directory(local);
        }
        self.eat("table");
        let name = self.table_name()?;
        let partition = self.partition()?;
        let if_not_exists = overwrite && self.eat("if not exists");
        let columns = if self.at_subquery() { vec![] } else { self.optional_ident_list()? };
        Ok(InsertTarget::Table { name, partition, columns, overwrite, if_not_exists })
    }

    fn directory(&mut self, local: bool) -> Result<InsertTarget> {
        let path = (!self.at("using")).then(|| self.string()).transpose()?;
        let Some(mut using) = self.after("using", Self::data_source)? else {
            let (row_format, stored_as) = (self.row_format()?, self.stored_as()?);
            return Ok(InsertTarget::Directory {
                path: path.unwrap_or_default(),
                local,
                row_format,
                stored_as,
                using: None,
            });
        };
        let path = self.one_path(path, &mut using)?.ok_or_else(|| self.error("the directory needs a path"))?;
        Ok(InsertTarget::Directory { path, local, row_format: None, stored_as: None, using: Some(using) })
    }

    pub(super) fn update(&mut self) -> Result<Update> {
        let table = self.table_name()?;
        let alias = self.alias()?;
        let assignments = self.assignments(alias.as_ref().unwrap_or(&table.name))?;
        Ok(Update { table, alias, assignments, filter: self.after("where", Self::expression)? })
    }

    /// `SET [target.]column = value, ...`
    fn assignments(&mut self, target: &Ident) -> Result<Vec<(Ident, Expr)>> {
        self.expect("set")?;
        self.list(|parser| {
            let mut column = parser.ident()?;
            if column == *target && parser.eat(".") {
                column = parser.any_ident()?;
            }
            parser.expect("=")?;
            Ok((column, parser.expression_or_default()?))
        })
    }

    pub(super) fn delete(&mut self) -> Result<Delete> {
        self.expect("from")?;
        Ok(Delete { table: self.table_name()?, alias: self.alias()?, filter: self.after("where", Self::expression)? })
    }

    fn merge(&mut self, with: Vec<Cte>) -> Result<Merge> {
        self.expect("into")?;
        let table = self.table_name()?;
        let alias = self.alias()?;
        self.expect("using")?;
        let source = self.join_input()?;
        self.expect("on")?;
        let on = self.expression()?;
        let mut clauses: Vec<MergeClause> = Vec::new();
        while clauses.is_empty() || self.at("when") {
            let position = self.position();
            let clause = self.merge_clause(alias.as_ref().unwrap_or(&table.name))?;
            if let Some(fault) = clauses.iter().find_map(|earlier| misplaced(earlier, &clause)) {
                return Err(ParseError::new(position, fault));
            }
            clauses.push(clause);
        }
        Ok(Merge { with, table, alias, source, on, clauses })
    }

    fn merge_clause(&mut self, target: &Ident) -> Result<MergeClause> {
        self.expect("when")?;
        let matched = !self.eat("not");
        self.expect("matched")?;
        if self.at("by source") {
            return Err(self.error("WHEN NOT MATCHED BY SOURCE is not supported"));
        }
        if !matched {
            self.eat("by target");
        }
        let condition = self.after("and", Self::expression)?;
        self.expect("then")?;
        let action = if !matched && self.eat("insert *") {
            MergeAction::Insert { columns: Vec::new(), values: Vec::new() }
        } else if !matched {
            self.expect("insert")?;
            let columns = self.optional_ident_list()?;
            self.expect("values")?;
            MergeAction::Insert { columns, values: self.parenthesized_list(Self::expression_or_default)? }
        } else if self.eat("delete") {
            MergeAction::Delete
        } else if self.eat("update set *") {
            MergeAction::Update(Vec::new())
        } else {
            self.expect("update")?;
            MergeAction::Update(self.assignments(target)?)
        };
        Ok(MergeClause { condition, action })
    }

    pub(super) fn load(&mut self) -> Result<Load> {
        self.expect("data")?;
        let local = self.eat("local");
        self.expect("inpath")?;
        let path = self.string()?;
        let overwrite = self.eat("overwrite");
        self.expect("into table")?;
        let table = self.table_name()?;
        let partition = self.partition()?;
        let input_format = self.after("inputformat", |parser| {
            let class = parser.string()?;
            parser.expect("serde")?;
            Ok((class, parser.string()?))
        })?;
        Ok(Load { path, local, overwrite, table, partition, input_format })
    }
}

/// Why `later` cannot follow `earlier` in a MERGE.
fn misplaced(earlier: &MergeClause, later: &MergeClause) -> Option<&'static str> {
    let inserts = |clause: &MergeClause| matches!(clause.action, MergeAction::Insert { .. });
    if discriminant(&earlier.action) == discriminant(&later.action) {
        Some("a MERGE takes at most one UPDATE, one DELETE and one INSERT")
    } else if inserts(earlier) {
        Some("WHEN NOT MATCHED must be the last clause of a MERGE")
    } else if earlier.condition.is_none() && !inserts(later) {
        Some("the first of two WHEN MATCHED clauses needs an AND condition")
    } else {
        None
    }
}
