//! Tells statements apart by their first words, and parses the short ones.

use super::{Parser, Result};
use crate::ParseError;
use crate::ast::{
    CompareStorage, Comparison, Explain, ExplainOption, Import, ObjectKind, PartitionFilter, PartitionSpec,
    PartitionValue, Statement,
};

/// Hive has these statements and combdb does not.
const UNSUPPORTED: [&str; 33] = [
    "abort compactions",
    "abort transactions",
    "alter connector",
    "alter index",
    "alter resource plan",
    "alter scheduled query",
    "commit",
    "compile",
    "create connector",
    "create index",
    "create pool",
    "create remote database",
    "create resource plan",
    "create role",
    "create scheduled query",
    "create trigger",
    "drop connector",
    "drop index",
    "drop resource plan",
    "drop role",
    "drop scheduled query",
    "drop trigger",
    "execute",
    "grant",
    "kill query",
    "lock",
    "prepare",
    "repl",
    "replace table",
    "revoke",
    "rollback",
    "start transaction",
    "unlock",
];

const REPLICATION: [&str; 2] = ["for replication", "for metadata replication"];

const EXPLAIN_OPTIONS: [(&str, ExplainOption); 12] = [
    ("analyze", ExplainOption::Analyze),
    ("ast", ExplainOption::Ast),
    ("authorization", ExplainOption::Authorization),
    ("cbo", ExplainOption::Cbo),
    ("debug", ExplainOption::Debug),
    ("dependency", ExplainOption::Dependency),
    ("extended", ExplainOption::Extended),
    ("formatted", ExplainOption::Formatted),
    ("locks", ExplainOption::Locks),
    ("logical", ExplainOption::Logical),
    ("reoptimization", ExplainOption::Reoptimization),
    ("vectorization", ExplainOption::Vectorization),
];

impl Parser<'_, '_> {
    pub(super) fn statement(&mut self) -> Result<Statement> {
        self.refuse(&UNSUPPORTED)?;
        if self.at("call") {
            return Err(
                self.error("CALL is not supported: for an Iceberg table, use ALTER TABLE ... EXECUTE or COMPACT")
            );
        }
        if self.at_any(&["select", "with", "from", "insert", "merge", "values", "map", "reduce", "("]) {
            self.query_or_insert()
        } else if self.eat("update") {
            Ok(Statement::Update(Box::new(self.update()?)))
        } else if self.eat("delete") {
            Ok(Statement::Delete(Box::new(self.delete()?)))
        } else if self.eat("load") {
            self.load().map(Statement::Load)
        } else if self.eat("explain") {
            Ok(Statement::Explain(Box::new(self.explain()?)))
        } else if self.eat("create") {
            self.create()
        } else if self.eat("alter materialized view") {
            self.alter_materialized_view()
        } else if self.eat("alter") {
            self.alter()
        } else if self.eat("optimize table") {
            self.optimize()
        } else if self.eat("drop") {
            self.drop_statement()
        } else if self.eat("undrop table") {
            self.table_name().map(Statement::UndropTable)
        } else if self.eat("truncate") {
            self.truncate()
        } else if self.eat("use") {
            self.ident().map(Statement::Use)
        } else if self.eat("attach") {
            if !self.eat("schema") {
                self.expect("database")?;
            }
            let name = self.ident()?;
            self.expect("from")?;
            Ok(Statement::AttachDatabase { name, path: self.string()? })
        } else if self.eat("export") {
            self.export()
        } else if self.eat("import") {
            self.import().map(Statement::Import)
        } else if self.eat_any(&["cache table", "cache lazy table"]) {
            self.cache()
        } else if self.eat_any(&["uncache table", "refresh table"]) {
            Ok(Statement::FindTable { if_exists: self.eat("if exists"), name: self.table_name()? })
        } else if self.eat("msck") {
            self.msck()
        } else if self.eat("analyze") {
            self.analyze()
        } else if self.eat("show") {
            self.show().map(Statement::Show)
        } else if self.eat_any(&["describe", "desc"]) {
            self.describe().map(Statement::Describe)
        } else if self.eat("compare") {
            Ok(Statement::CompareStorage(Box::new(self.compare_storage()?)))
        } else if self.eat_any(&["reload functions", "reload function", "reload"]) {
            Ok(Statement::ReloadFunctions)
        } else {
            Err(self.expected("a statement"))
        }
    }

    fn explain(&mut self) -> Result<Explain> {
        let mut options = Vec::new();
        while !self.at("analyze table")
            && let Some(option) = self.choose(&EXPLAIN_OPTIONS)
        {
            let details: &[&str] = match option {
                ExplainOption::Vectorization => &["only", "summary", "operator", "expression", "detail"],
                ExplainOption::Cbo => &["cost", "joincost"],
                _ => &[],
            };
            while self.eat_any(details) {}
            options.push(option);
        }
        if self.at_any(&["rewrite", "ddl", "explain"]) {
            let word = self.source.written(self.index()).to_uppercase();
            return Err(self.error(format!("EXPLAIN {word} is not supported")));
        }
        Ok(Explain { options, statement: self.statement()? })
    }

    fn drop_statement(&mut self) -> Result<Statement> {
        let kinds = [
            ("table", ObjectKind::Table),
            ("view", ObjectKind::View),
            ("materialized view", ObjectKind::MaterializedView),
        ];
        if let Some(kind) = self.choose(&kinds) {
            let (if_exists, name) = (self.eat("if exists"), self.table_name()?);
            let purge = kind == ObjectKind::Table && self.eat("purge");
            self.refuse(&REPLICATION)?;
            Ok(Statement::Drop { kind, name, if_exists, purge })
        } else if self.eat_any(&["database", "schema"]) {
            Ok(Statement::DropDatabase {
                if_exists: self.eat("if exists"),
                name: self.ident()?,
                cascade: self.cascade(),
            })
        } else if self.eat("temporary macro") {
            Ok(Statement::DropMacro { if_exists: self.eat("if exists"), name: self.ident()? })
        } else if let Some(temporary) = self.choose(&[("temporary function", true), ("function", false)]) {
            Ok(Statement::DropFunction { temporary, if_exists: self.eat("if exists"), name: self.table_name()? })
        } else {
            Err(self.expected("TABLE, VIEW, DATABASE, FUNCTION or TEMPORARY MACRO"))
        }
    }

    pub(super) fn cascade(&mut self) -> bool {
        self.choose(&[("cascade", true), ("restrict", false)]).unwrap_or(false)
    }

    fn truncate(&mut self) -> Result<Statement> {
        self.eat("table");
        let (table, partition) = (self.table_name()?, self.partition()?);
        if self.at("columns") {
            return Err(self.error("TRUNCATE ... COLUMNS is not supported"));
        }
        Ok(Statement::Truncate { table, partition, force: self.eat("force") })
    }

    fn export(&mut self) -> Result<Statement> {
        self.expect("table")?;
        let (table, partition) = (self.table_name()?, self.partition()?);
        self.expect("to")?;
        let path = self.string()?;
        self.refuse(&REPLICATION)?;
        Ok(Statement::Export { table, partition, path })
    }

    fn import(&mut self) -> Result<Import> {
        let external = self.choose(&[("external table", true), ("table", false)]);
        let table = external.map(|_| self.table_name()).transpose()?;
        let partition = if table.is_some() { self.partition()? } else { vec![] };
        self.expect("from")?;
        let (path, location) = (self.string()?, self.after("location", Self::string)?);
        Ok(Import { external: external.unwrap_or(false), table, partition, path, location })
    }

    fn msck(&mut self) -> Result<Statement> {
        let repair = self.eat("repair");
        self.expect("table")?;
        let (table, partition) = (self.table_name()?, self.partition()?);
        let modes =
            [("add partitions", (true, false)), ("drop partitions", (false, true)), ("sync partitions", (true, true))];
        let (add, drop) = self.choose(&modes).unwrap_or((true, false));
        Ok(Statement::Msck { table, partition, repair, add, drop })
    }

    fn analyze(&mut self) -> Result<Statement> {
        self.expect("table")?;
        let (table, partition) = (self.table_name()?, self.partition()?);
        self.refuse(&["cache metadata"])?;
        self.expect("compute statistics")?;
        let noscan = self.eat("noscan");
        let columns = self.after("for columns", |parser| match parser.is_name(0) {
            true => parser.list(Self::ident),
            false => Ok(vec![]),
        })?;
        Ok(Statement::Analyze { table, partition, noscan, columns })
    }

    fn compare_storage(&mut self) -> Result<CompareStorage> {
        self.expect("storage")?;
        let (table, partition) = (self.table_name()?, self.partition()?);
        let sample_rows = self.after("sample", |parser| {
            let rows = parser.size("the rows of a sample", 1, u64::MAX)?;
            parser.expect("rows")?;
            Ok(rows)
        })?;
        Ok(CompareStorage { table, partition, sample_rows, query: self.after("for", Self::query)? })
    }

    /// `[PARTITION (...)]`
    pub(super) fn partition(&mut self) -> Result<PartitionSpec> {
        if self.at("partition") { self.required_partition() } else { Ok(vec![]) }
    }

    pub(super) fn required_partition(&mut self) -> Result<PartitionSpec> {
        self.expect("partition")?;
        let spec = self.parenthesized_list(|parser| {
            Ok(PartitionValue { column: parser.ident()?, value: parser.after("=", Self::signed_literal)? })
        })?;
        let mut seen = std::collections::HashSet::new();
        match spec.iter().map(|value| &value.column).find(|column| !seen.insert(*column)) {
            Some(column) => Err(ParseError::new(column.position, format!("the partition column {column} is repeated"))),
            None => Ok(spec),
        }
    }

    pub(super) fn partition_filter(&mut self) -> Result<PartitionFilter> {
        let column = self.ident()?;
        let comparison = self.choose(&[
            ("=", Comparison::Equal),
            ("<>", Comparison::NotEqual),
            ("<", Comparison::Less),
            ("<=", Comparison::LessOrEqual),
            (">", Comparison::Greater),
            (">=", Comparison::GreaterOrEqual),
        ]);
        let comparison = comparison.ok_or_else(|| self.expected("=, <>, <, <=, > or >="))?;
        Ok(PartitionFilter { column, comparison, value: self.signed_literal()? })
    }
}
