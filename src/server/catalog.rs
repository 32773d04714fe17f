//! The catalog calls, whose columns are those of JDBC's `DatabaseMetaData`.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use arrow::compute::cast;
use combdb_engine::{Outcome, Session};
use combdb_hiveql::parse_type;
use combdb_metastore::{Constraint, ConstraintKind, Field, Table, TableName};
use combdb_types::arrays::arrow_schema;
use combdb_types::value::{ColumnView, Values};
use combdb_types::{Column, HiveType};
use regex::{Regex, RegexBuilder};

use crate::fault::{Fault, Result};
use crate::operation::ResultSet;
use crate::results::type_names;
use crate::tcli::*;
use crate::wire::Message;

/// A value as text, or NULL. A row's missing cells are NULL too.
type Row = Vec<Option<String>>;

pub(crate) struct Call {
    method: &'static str,
    /// Of `TOperationType`.
    pub operation_type: i32,
    /// Names, each with `:type` unless it is a string.
    columns: &'static str,
    rows: fn(&mut Session, &Message) -> Result<Vec<Row>>,
}

macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.cell()),*] };
}

trait Cell {
    fn cell(&self) -> Option<String>;
}

impl<T: ToString> Cell for Option<T> {
    fn cell(&self) -> Option<String> {
        self.as_ref().map(T::to_string)
    }
}

impl Cell for str {
    fn cell(&self) -> Option<String> {
        Some(self.to_owned())
    }
}

impl Cell for i32 {
    fn cell(&self) -> Option<String> {
        Some(self.to_string())
    }
}

const NULL: Option<i32> = None;

static CALLS: [Call; 9] = [
    Call {
        method: "GetTypeInfo",
        operation_type: 1,
        columns: "TYPE_NAME DATA_TYPE:int PRECISION:int LITERAL_PREFIX LITERAL_SUFFIX CREATE_PARAMS NULLABLE:smallint \
                  CASE_SENSITIVE:boolean SEARCHABLE:smallint UNSIGNED_ATTRIBUTE:boolean FIXED_PREC_SCALE:boolean \
                  AUTO_INCREMENT:boolean LOCAL_TYPE_NAME MINIMUM_SCALE:smallint MAXIMUM_SCALE:smallint \
                  SQL_DATA_TYPE:int SQL_DATETIME_SUB:int NUM_PREC_RADIX:int",
        rows: types,
    },
    Call { method: "GetCatalogs", operation_type: 2, columns: "TABLE_CAT", rows: |_, _| Ok(vec![]) },
    Call { method: "GetSchemas", operation_type: 3, columns: "TABLE_SCHEM TABLE_CATALOG", rows: schemas },
    Call {
        method: "GetTables",
        operation_type: 4,
        columns: "TABLE_CAT TABLE_SCHEM TABLE_NAME TABLE_TYPE REMARKS TYPE_CAT TYPE_SCHEM TYPE_NAME \
                  SELF_REFERENCING_COL_NAME REF_GENERATION",
        rows: tables,
    },
    Call {
        method: "GetTableTypes",
        operation_type: 5,
        columns: "TABLE_TYPE",
        rows: |_, _| Ok(vec![row!["TABLE"], row!["VIEW"]]),
    },
    Call {
        method: "GetColumns",
        operation_type: 6,
        columns: "TABLE_CAT TABLE_SCHEM TABLE_NAME COLUMN_NAME DATA_TYPE:int TYPE_NAME COLUMN_SIZE:int \
                  BUFFER_LENGTH:tinyint DECIMAL_DIGITS:int NUM_PREC_RADIX:int NULLABLE:int REMARKS COLUMN_DEF \
                  SQL_DATA_TYPE:int SQL_DATETIME_SUB:int CHAR_OCTET_LENGTH:int ORDINAL_POSITION:int IS_NULLABLE \
                  SCOPE_CATALOG SCOPE_SCHEMA SCOPE_TABLE SOURCE_DATA_TYPE:smallint IS_AUTO_INCREMENT",
        rows: columns,
    },
    Call {
        method: "GetFunctions",
        operation_type: 7,
        columns: "FUNCTION_CAT FUNCTION_SCHEM FUNCTION_NAME REMARKS FUNCTION_TYPE:int SPECIFIC_NAME",
        rows: functions,
    },
    Call {
        method: "GetPrimaryKeys",
        operation_type: 8,
        columns: "TABLE_CAT TABLE_SCHEM TABLE_NAME COLUMN_NAME KEY_SEQ:int PK_NAME",
        rows: primary_keys,
    },
    Call {
        method: "GetCrossReference",
        operation_type: 8,
        columns: "PKTABLE_CAT PKTABLE_SCHEM PKTABLE_NAME PKCOLUMN_NAME FKTABLE_CAT FKTABLE_SCHEM FKTABLE_NAME \
                  FKCOLUMN_NAME KEY_SEQ:int UPDATE_RULE:int DELETE_RULE:int FK_NAME PK_NAME DEFERRABILITY:int",
        rows: foreign_keys,
    },
];

pub(crate) fn find(method: &str) -> Option<&'static Call> {
    CALLS.iter().find(|call| call.method == method)
}

impl Call {
    pub fn run(&self, session: &mut Session, call: &Message) -> Result<ResultSet> {
        let (columns, batch) = table(self.columns, (self.rows)(session, call)?)?;
        Ok(ResultSet { columns, batches: Box::new(std::iter::once(Ok(batch))) })
    }
}

/// The batch of these rows, with `columns` written as in [`Call`].
pub(crate) fn table(columns: &str, rows: Vec<Row>) -> Result<(Vec<Column>, RecordBatch)> {
    let column = |text: &str| {
        let (name, ty) = text.split_once(':').unwrap_or((text, "string"));
        Ok(Column::new(name, parse_type(ty).map_err(Fault::new)?))
    };
    let columns = columns.split(' ').map(column).collect::<Result<Vec<_>>>()?;
    let schema = arrow_schema(&columns);
    let arrays = schema.fields().iter().enumerate().map(|(index, field)| {
        let texts: ArrayRef = Arc::new(rows.iter().map(|row| row.get(index)?.as_deref()).collect::<StringViewArray>());
        cast(&texts, field.data_type())
    });
    let batch = arrays.collect::<Result<_, _>>().and_then(|arrays| RecordBatch::try_new(schema.clone(), arrays));
    Ok((columns, batch.map_err(Fault::new)?))
}

/// A JDBC search pattern, with Hive's `*` for `%`. An empty one matches everything.
fn pattern(text: &str) -> Result<Regex> {
    let mut expression = String::new();
    let mut characters = if text.is_empty() { "%" } else { text }.chars();
    while let Some(character) = characters.next() {
        match character {
            '%' | '*' => expression.push_str(".*"),
            '_' => expression.push('.'),
            // impyla asks for everything with `.*`.
            '.' if characters.as_str().starts_with('*') => {}
            '\\' => expression.push_str(&regex::escape(&String::from_iter(characters.next()))),
            other => expression.push_str(&regex::escape(&other.to_string())),
        }
    }
    RegexBuilder::new(&format!("^{expression}$")).case_insensitive(true).build().map_err(Fault::new)
}

fn databases(session: &Session, wanted: &str) -> Result<Vec<String>> {
    let wanted = pattern(wanted)?;
    Ok(session.database_names()?.into_iter().filter(|name| wanted.is_match(name)).collect())
}

fn matching_tables(session: &Session, database: &str, table: &str) -> Result<Vec<Table>> {
    let wanted = pattern(table)?;
    let mut tables = Vec::new();
    for database in databases(session, database)? {
        tables.extend(session.tables(&database, |name| wanted.is_match(name))?);
    }
    Ok(tables)
}

fn schemas(session: &mut Session, call: &Message) -> Result<Vec<Row>> {
    let request: TGetSchemasReq = call.request();
    Ok(databases(session, &request.schema_name)?.iter().map(|name| row![name, ""]).collect())
}

fn tables(session: &mut Session, call: &Message) -> Result<Vec<Row>> {
    let request: TGetTablesReq = call.request();
    let kinds: Vec<_> = request.table_types.iter().map(|kind| kind.to_uppercase()).collect();
    let describe = |table: &Table| {
        let hive_kind = table.type_name();
        let kind = match table.materialized {
            Some(_) => hive_kind,
            None if table.is_view() => "VIEW",
            None => "TABLE",
        };
        let is_wanted = kinds.is_empty() || kinds.iter().any(|wanted| wanted == kind || wanted == hive_kind);
        is_wanted.then(|| row!["", table.name.database, table.name.table, kind, table.properties.get("comment")])
    };
    Ok(matching_tables(session, &request.schema_name, &request.table_name)?.iter().filter_map(describe).collect())
}

fn columns(session: &mut Session, call: &Message) -> Result<Vec<Row>> {
    let request: TGetColumnsReq = call.request();
    let wanted = pattern(&request.column_name)?;
    let mut rows = Vec::new();
    for table in matching_tables(session, &request.schema_name, &request.table_name)? {
        let fields = table.fields().zip(1..).filter(|(field, _)| wanted.is_match(&field.name));
        rows.extend(fields.map(|(field, position)| column(&table, field, position)));
    }
    Ok(rows)
}

fn column(table: &Table, field: &Field, position: i32) -> Row {
    let constraints = || table.constraints.iter().filter(|constraint| constraint.columns.contains(&field.name));
    let is_nullable = !constraints().any(|constraint| constraint.kind == ConstraintKind::NotNull);
    let default = constraints().find_map(|constraint| match &constraint.kind {
        ConstraintKind::Default(text) => Some(text),
        _ => None,
    });
    let names = type_names(&field.ty);
    let type_name = if field.ty.is_primitive() { field.ty.to_string().to_uppercase() } else { field.ty.to_string() };
    let (size, digits) = size_and_digits(&field.ty);
    let (TableName { database, table }, radix) = (&table.name, field.ty.is_numeric().then_some(10));
    let (nullable, yes_or_no) = if is_nullable { (1, "YES") } else { (0, "NO") };
    row![
        NULL,
        database,
        table,
        field.name,
        names.jdbc,
        type_name,
        size,
        NULL,
        digits,
        radix,
        nullable,
        field.comment,
        default,
        NULL,
        NULL,
        NULL,
        position,
        yes_or_no,
        NULL,
        NULL,
        NULL,
        NULL,
        "NO",
    ]
}

/// The most digits or characters that a value has, and how many come after its point.
fn size_and_digits(ty: &HiveType) -> (Option<i32>, Option<i32>) {
    match *ty {
        HiveType::TinyInt => (Some(3), Some(0)),
        HiveType::SmallInt => (Some(5), Some(0)),
        HiveType::Int => (Some(10), Some(0)),
        HiveType::BigInt => (Some(19), Some(0)),
        HiveType::Float => (Some(7), Some(7)),
        HiveType::Double => (Some(15), Some(15)),
        HiveType::Decimal { precision, scale } => (Some(precision.into()), Some(scale.into())),
        HiveType::Varchar(length) | HiveType::Char(length) => (length.try_into().ok(), None),
        HiveType::String | HiveType::Binary => (Some(i32::MAX), None),
        HiveType::Date => (Some(10), None),
        HiveType::Timestamp => (Some(29), Some(9)),
        _ => (None, None),
    }
}

fn types(_: &mut Session, _: &Message) -> Result<Vec<Row>> {
    const TYPES: &str = "void boolean tinyint smallint int bigint float double string char(255) varchar(65535) date \
                         timestamp timestamplocaltz interval_year_month interval_day_time binary decimal(38,38) \
                         array<int> map<int,int> struct<a:int> uniontype<int>";
    let describe = |text: &str| {
        let ty = parse_type(text).map_err(Fault::new)?;
        let (names, (size, digits), is_numeric) = (type_names(&ty), size_and_digits(&ty), ty.is_numeric());
        let searchable = if ty.is_primitive() { 3 } else { 0 };
        Ok(row![
            names.name,
            names.jdbc,
            if is_numeric { size } else { None },
            NULL,
            NULL,
            NULL,
            1,
            Some(ty.is_text()),
            searchable,
            Some(!is_numeric),
            "false",
            "false",
            NULL,
            0,
            digits.unwrap_or(0),
            NULL,
            NULL,
            is_numeric.then_some(10),
        ])
    };
    TYPES.split(' ').map(describe).collect()
}

fn functions(session: &mut Session, call: &Message) -> Result<Vec<Row>> {
    /// JDBC's `functionResultUnknown`.
    const UNKNOWN_KIND: i32 = 0;
    let request: TGetFunctionsReq = call.request();
    let wanted = pattern(&request.function_name)?;
    let Outcome::Rows(batches) = session.execute("SHOW FUNCTIONS")? else { return Ok(vec![]) };
    let mut rows = Vec::new();
    for batch in batches {
        if let Values::Text { values, .. } = ColumnView::new(batch?.column(0), &HiveType::String)?.values {
            let names = values.iter().flatten().filter(|name| wanted.is_match(name));
            rows.extend(names.map(|name| row![NULL, NULL, name, "", UNKNOWN_KIND, name]));
        }
    }
    Ok(rows)
}

/// The tables that a call about keys names. It gives names, in which `_` is no wildcard.
fn named_tables(session: &Session, database: &str, table: &str) -> Result<Vec<Table>> {
    let mut tables = matching_tables(session, database, table)?;
    tables.retain(|found| is_named(&found.name, database, table));
    Ok(tables)
}

fn is_named(name: &TableName, database: &str, table: &str) -> bool {
    let fits = |wanted: &str, name: &str| wanted.is_empty() || wanted.eq_ignore_ascii_case(name);
    fits(database, &name.database) && fits(table, &name.table)
}

fn primary_keys(session: &mut Session, call: &Message) -> Result<Vec<Row>> {
    let request: TGetPrimaryKeysReq = call.request();
    let mut rows = Vec::new();
    for Table { name, constraints, .. } in named_tables(session, &request.schema_name, &request.table_name)? {
        for key in constraints.iter().filter(|constraint| constraint.kind == ConstraintKind::PrimaryKey) {
            let columns = key.columns.iter().zip(1i32..);
            rows.extend(
                columns.map(|(column, position)| row![NULL, name.database, name.table, column, position, key.name]),
            );
        }
    }
    Ok(rows)
}

fn foreign_keys(session: &mut Session, call: &Message) -> Result<Vec<Row>> {
    /// JDBC's `importedKeyNoAction` and `importedKeyNotDeferrable`.
    const NO_ACTION: i32 = 3;
    const NOT_DEFERRABLE: i32 = 7;
    let request: TGetCrossReferenceReq = call.request();
    let mut rows = Vec::new();
    let children = named_tables(session, &request.foreign_schema_name, &request.foreign_table_name)?;
    for Table { name: child, constraints, .. } in children {
        for Constraint { name, kind, columns, .. } in &constraints {
            let ConstraintKind::ForeignKey { table: parent, columns: targets } = kind else { continue };
            if !is_named(parent, &request.parent_schema_name, &request.parent_table_name) {
                continue;
            }
            rows.extend(columns.iter().zip(targets).zip(1i32..).map(|((column, target), position)| {
                row![
                    NULL,
                    parent.database,
                    parent.table,
                    target,
                    NULL,
                    child.database,
                    child.table,
                    column,
                    position,
                    NO_ACTION,
                    NO_ACTION,
                    name,
                    NULL,
                    NOT_DEFERRABLE,
                ]
            }));
        }
    }
    Ok(rows)
}
