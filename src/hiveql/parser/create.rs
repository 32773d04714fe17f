//! CREATE statements, and the clauses that ALTER and INSERT share with them.

use combdb_types::HiveType;

use super::{Parser, Result};
use crate::ParseError;
use crate::ast::{
    Buckets, ColumnDef, Constraint, ConstraintKind, CreateDatabase, CreateFunction, CreateMacro, CreateTable, Ident,
    PartitionTransform, ResourceKind, RowFormat, Skew, Statement, StoredAs, TableSource,
};
use crate::lexer::TokenKind;

/// Hive's own default for `hive.exec.max.created.files`, which more buckets would pass in one insert.
const MAX_BUCKETS: u32 = 100_000;

/// Each clause of ROW FORMAT DELIMITED with the SerDe properties that it sets.
const DELIMITERS: [(&str, &[&str]); 6] = [
    ("fields terminated by", &["field.delim", "serialization.format"]),
    ("escaped by", &["escape.delim"]),
    ("collection items terminated by", &["collection.delim"]),
    ("map keys terminated by", &["mapkey.delim"]),
    ("lines terminated by", &["line.delim"]),
    ("null defined as", &["serialization.null.format"]),
];

const TABLE_CLAUSES: [&str; 11] = [
    "using",
    "options",
    "comment",
    "partitioned by",
    "clustered by",
    "skewed by",
    "row format",
    "stored by",
    "stored",
    "location",
    "tblproperties",
];

/// Takes out the partition columns that a table of Hive's own only names.
fn partition_names(table: &mut CreateTable) -> Result<Vec<Ident>> {
    let named = |transform: PartitionTransform| match transform.name {
        Some(name) => Err(ParseError::new(
            name.position,
            format!("only a table STORED BY ICEBERG can be partitioned by {name}()"),
        )),
        None => Ok(transform.column),
    };
    table.partition_spec.drain(..).map(named).collect()
}

impl Parser<'_, '_> {
    pub(super) fn create(&mut self) -> Result<Statement> {
        if self.eat_any(&["database", "schema"]) {
            self.create_database().map(Statement::CreateDatabase)
        } else if let Some(or_replace) = self.choose(&[("view", false), ("or replace view", true)]) {
            self.create_view(or_replace, false)
        } else if let Some(or_replace) = self.choose(&[
            ("temporary view", false),
            ("or replace temporary view", true),
            ("temp view", false),
            ("or replace temp view", true),
        ]) {
            self.create_view(or_replace, true)
        } else if self.eat("materialized view") {
            Ok(Statement::CreateMaterializedView(Box::new(self.create_materialized_view()?)))
        } else if self.eat("temporary macro") {
            let name = self.ident()?;
            let parameters = self.possibly_empty_list(Self::column_def)?;
            Ok(Statement::CreateMacro(CreateMacro { name, parameters, body: self.with_text(Self::expression)? }))
        } else if let Some(temporary) = self.choose(&[("function", false), ("temporary function", true)]) {
            self.create_function(temporary).map(Statement::CreateFunction)
        } else {
            Ok(Statement::CreateTable(Box::new(self.create_table()?)))
        }
    }

    fn create_database(&mut self) -> Result<CreateDatabase> {
        let if_not_exists = self.eat("if not exists");
        let name = self.ident()?;
        let comment = self.after("comment", Self::string)?;
        let location = self.after("location", Self::string)?;
        self.refuse(&["managedlocation"])?;
        let properties = self.properties_after("with dbproperties")?;
        Ok(CreateDatabase { name, if_not_exists, comment, location, properties })
    }

    pub(super) fn if_not_exists(&mut self, or_replace: bool) -> Result<bool> {
        if or_replace && self.at("if not exists") {
            return Err(self.error("OR REPLACE and IF NOT EXISTS cannot be combined"));
        }
        Ok(self.eat("if not exists"))
    }

    fn create_function(&mut self, temporary: bool) -> Result<CreateFunction> {
        let name = self.table_name()?;
        self.expect("as")?;
        let class = self.string()?;
        let resource = |parser: &mut Self| {
            let kind = ResourceKind::named(parser.source.written(parser.index()));
            let kind = kind.ok_or_else(|| parser.expected("JAR, FILE or ARCHIVE"))?;
            parser.advance();
            Ok((kind, parser.string()?))
        };
        let resources = self.after("using", |parser| parser.list(resource))?.unwrap_or_default();
        Ok(CreateFunction { name, temporary, class, resources })
    }

    fn create_table(&mut self) -> Result<CreateTable> {
        let or_replace = self.eat("or replace");
        self.refuse(&["global temporary view", "global temp view"])?;
        let temporary = self.eat("temporary");
        let transactional = self.eat("transactional");
        let external = self.choose(&[("external", true), ("managed", false)]).unwrap_or(false);
        self.expect("table")?;
        let if_not_exists = self.if_not_exists(or_replace)?;
        let name = self.table_name()?;
        let mut constraints = Vec::new();
        let source = self.table_source(&mut constraints)?;
        let mut table = CreateTable {
            temporary,
            external,
            or_replace,
            if_not_exists,
            constraints,
            ..CreateTable::new(name, source)
        };
        self.table_clauses(&mut table)?;
        self.settle_iceberg(&mut table)?;
        let mut partition_names = if table.is_iceberg { Vec::new() } else { partition_names(&mut table)? };
        if transactional {
            table.properties.push(("transactional".into(), "true".into()));
        }
        if let Some(using) = &mut table.using {
            if table.row_format.is_some() || table.stored_as.is_some() || table.skew.is_some() {
                return Err(self.error("USING cannot be combined with ROW FORMAT, STORED AS or SKEWED BY"));
            }
            table.location = self.one_path(table.location.take(), using)?;
        }
        // Spark lists the partition columns among the others, and then only names them.
        if let TableSource::Columns(columns) = &mut table.source {
            partition_names.retain(|name| {
                let listed = columns.iter().position(|column| column.name == *name);
                table.partitioned_by.extend(listed.map(|index| columns.remove(index)));
                listed.is_none()
            });
        }
        if self.at_any(&["as", "select", "with"]) {
            if table.source != TableSource::Columns(vec![]) || !table.partitioned_by.is_empty() {
                return Err(self.error("CREATE TABLE ... AS takes its columns and their types from the query alone"));
            }
            self.eat("as");
            table.source = TableSource::Query { query: Box::new(self.query()?), partitioned_by: partition_names };
        } else if let Some(column) = partition_names.first() {
            return Err(ParseError::new(column.position, format!("the partition column {column} needs a type")));
        }
        Ok(table)
    }

    fn table_source(&mut self, constraints: &mut Vec<Constraint>) -> Result<TableSource> {
        // `LIKE file LOCATION '...'` names a table.
        let is_path = |ahead| matches!(self.kind(ahead), TokenKind::String(_) | TokenKind::Parameter(_));
        if self.at("like file") && (is_path(2) || is_path(3) && !self.ahead_is(2, &["location", "comment"])) {
            self.expect("like file")?;
            let format = if self.at_string() { None } else { Some(self.ident()?) };
            return Ok(TableSource::LikeFile { format, path: self.string()?, properties: self.properties_of_read()? });
        }
        if self.eat("like") {
            return self.table_name().map(TableSource::Like);
        }
        let mut columns = Vec::new();
        if self.at("(") {
            let own_constraints = self.parenthesized_list(|parser| {
                if parser.at_table_constraint() {
                    return parser.table_constraint().map(Some);
                }
                columns.push(parser.constrained_column(constraints)?);
                Ok(None)
            })?;
            constraints.extend(own_constraints.into_iter().flatten());
        }
        Ok(TableSource::Columns(columns))
    }

    /// Reads the clauses in any order. Partition columns that have no type go in the spec.
    fn table_clauses(&mut self, table: &mut CreateTable) -> Result<()> {
        let mut seen = Vec::new();
        while let Some(clause) = TABLE_CLAUSES.into_iter().find(|clause| self.at(clause)) {
            if seen.contains(&clause) {
                return Err(self.error(format!("{} is written twice", clause.to_uppercase())));
            }
            seen.push(clause);
            match clause {
                "using" => table.using = self.after(clause, Self::data_source)?,
                "options" => match &mut table.using {
                    Some(using) => using.options.extend(self.options()?),
                    None => return Err(self.error("OPTIONS needs USING before it")),
                },
                "comment" => table.comment = self.after(clause, Self::string)?,
                "partitioned by" => {
                    self.expect(clause)?;
                    if self.eat("spec") || self.ahead_is(2, &[",", ")", "("]) {
                        table.partition_spec = self.partition_spec()?;
                    } else {
                        table.partitioned_by =
                            self.parenthesized_list(|parser| parser.constrained_column(&mut table.constraints))?;
                    }
                }
                "clustered by" => table.buckets = self.after(clause, Self::buckets)?,
                "skewed by" => table.skew = self.after(clause, Self::skew)?,
                "row format" => table.row_format = self.row_format()?,
                "stored by" => self.stored_by_iceberg(table)?,
                "stored" => table.stored_as = self.stored_as()?,
                "location" => table.location = self.after(clause, Self::string)?,
                _ => table.properties.extend(self.properties_after(clause)?),
            }
        }
        Ok(())
    }

    /// `name type [COMMENT '...']`
    pub(super) fn column_def(&mut self) -> Result<ColumnDef> {
        Ok(ColumnDef { name: self.ident()?, ty: self.column_type()?, comment: self.after("comment", Self::string)? })
    }

    pub(super) fn column_type(&mut self) -> Result<HiveType> {
        let position = self.position();
        let ty = self.data_type()?;
        if ty.contains(&|ty| matches!(ty, HiveType::Void | HiveType::IntervalYearMonth | HiveType::IntervalDayTime)) {
            return Err(ParseError::new(position, format!("a column cannot have the type {ty}")));
        }
        Ok(ty)
    }

    /// A column whose constraints are added to `constraints`.
    pub(super) fn constrained_column(&mut self, constraints: &mut Vec<Constraint>) -> Result<ColumnDef> {
        let mut column = self.column_def()?;
        while self.at_any(&["constraint", "not null", "default", "check", "primary key", "unique", "references"]) {
            let name = self.after("constraint", Self::ident)?;
            let kind = self.column_constraint_kind()?;
            constraints.push(self.constraint(name, vec![column.name.clone()], kind));
        }
        if column.comment.is_none() {
            column.comment = self.after("comment", Self::string)?;
        }
        Ok(column)
    }

    fn column_constraint_kind(&mut self) -> Result<ConstraintKind> {
        let plain = [
            ("not null", ConstraintKind::NotNull),
            ("primary key", ConstraintKind::PrimaryKey),
            ("unique", ConstraintKind::Unique),
        ];
        match self.choose(&plain) {
            Some(kind) => Ok(kind),
            None if self.eat("default") => self.with_text(Self::expression).map(ConstraintKind::Default),
            None if self.eat("check") => self.check(),
            None => self.references(),
        }
    }

    fn check(&mut self) -> Result<ConstraintKind> {
        let is_wrapped = self.at("(") && !self.expression_continues(self.after_closing(self.index()));
        let condition = |parser: &mut Self| parser.with_text(Self::expression);
        if is_wrapped { self.parenthesized(condition) } else { condition(self) }.map(ConstraintKind::Check)
    }

    fn references(&mut self) -> Result<ConstraintKind> {
        self.expect("references")?;
        Ok(ConstraintKind::ForeignKey { table: self.table_name()?, columns: self.ident_list()? })
    }

    pub(super) fn at_table_constraint(&self) -> bool {
        self.at_any(&["primary key", "foreign key", "unique (", "check ("])
            || self.at("constraint") && self.ahead_is(2, &["primary", "foreign", "unique", "check"])
    }

    pub(super) fn table_constraint(&mut self) -> Result<Constraint> {
        let name = self.after("constraint", Self::ident)?;
        let keys = [("primary key", ConstraintKind::PrimaryKey), ("unique", ConstraintKind::Unique)];
        let (columns, kind) = match self.choose(&keys) {
            Some(kind) => (self.ident_list()?, kind),
            None if self.eat("foreign key") => (self.ident_list()?, self.references()?),
            None if self.eat("check") => (vec![], self.check()?),
            None => return Err(self.expected("PRIMARY KEY, FOREIGN KEY, UNIQUE or CHECK")),
        };
        Ok(self.constraint(name, columns, kind))
    }

    /// Reads the options that end a constraint.
    fn constraint(&mut self, name: Option<Ident>, columns: Vec<Ident>, kind: ConstraintKind) -> Constraint {
        let states = [("enable", true), ("enforced", true), ("disable", false), ("not enforced", false)];
        let enabled = self.choose(&states).unwrap_or(true);
        let validate = self.choose(&[("validate", true), ("novalidate", false)]).unwrap_or(false);
        let rely = self.choose(&[("rely", true), ("norely", false)]).unwrap_or(false);
        Constraint { name, columns, kind, enabled, validate, rely }
    }

    /// What follows CLUSTERED BY.
    pub(super) fn buckets(&mut self) -> Result<Buckets> {
        let columns = self.ident_list()?;
        let sorted_column = |parser: &mut Self| {
            let (column, descending) = (parser.ident()?, parser.descending());
            let (usual, other) = if descending { ("nulls last", "nulls first") } else { ("nulls first", "nulls last") };
            if !parser.eat(usual) && parser.at(other) {
                return Err(parser.error("a table sorts NULLs first when ascending and last when descending"));
            }
            Ok((column, descending))
        };
        let sorted_by = self.after("sorted by", |parser| parser.parenthesized_list(sorted_column))?.unwrap_or_default();
        Ok(Buckets { columns, sorted_by, count: self.bucket_count()? })
    }

    /// `INTO n BUCKETS`
    pub(super) fn bucket_count(&mut self) -> Result<u32> {
        self.expect("into")?;
        let count = self.size("the number of buckets", 1, MAX_BUCKETS)?;
        self.expect("buckets")?;
        Ok(count)
    }

    /// What follows SKEWED BY.
    pub(super) fn skew(&mut self) -> Result<Skew> {
        let columns = self.ident_list()?;
        self.expect("on")?;
        let values = self.parenthesized_list(|parser| {
            let position = parser.position();
            let value =
                if parser.at("(") { parser.parenthesized_list(Self::constant)? } else { vec![parser.constant()?] };
            if value.len() != columns.len() {
                return Err(ParseError::new(position, "a skewed value needs one constant for each skewed column"));
            }
            Ok(value)
        })?;
        Ok(Skew { columns, values, as_directories: self.eat("stored as directories") })
    }

    pub(super) fn row_format(&mut self) -> Result<Option<RowFormat>> {
        self.after("row format", |parser| {
            if parser.eat("serde") {
                let class = parser.string()?;
                return Ok(RowFormat::Serde { class, properties: parser.properties_after("with serdeproperties")? });
            }
            parser.expect("delimited")?;
            let mut properties = Vec::new();
            let mut unused = DELIMITERS.to_vec();
            while let Some(index) = unused.iter().position(|(clause, _)| parser.eat(clause)) {
                let value = parser.string()?;
                properties.extend(unused.remove(index).1.iter().map(|key| (key.to_string(), value.clone())));
            }
            Ok(RowFormat::Delimited(properties))
        })
    }

    pub(super) fn stored_as(&mut self) -> Result<Option<StoredAs>> {
        self.refuse(&["stored by"])?;
        self.after("stored", |parser| {
            parser.expect("as")?;
            parser.file_format()
        })
    }

    pub(super) fn file_format(&mut self) -> Result<StoredAs> {
        if !self.eat("inputformat") {
            return self.ident().map(StoredAs::Named);
        }
        let input_format = self.string()?;
        self.expect("outputformat")?;
        let output_format = self.string()?;
        let serde = self.after("serde", Self::string)?;
        self.refuse(&["inputdriver"])?;
        Ok(StoredAs::Classes { input_format, output_format, serde })
    }
}
