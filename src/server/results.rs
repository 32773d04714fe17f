//! A result's columns and rows, as TCLIService has them.

use combdb_types::value::{ColumnView, Values};
use combdb_types::{Column, HiveType};
use thrift::protocol::{TListIdentifier, TOutputProtocol, TType};

use crate::fault::Result;
use crate::operation::{Page, Schema};
use crate::wire::{Value, Writer, begin_field, fields, writer};

/// What clients call a type.
pub(crate) struct TypeNames {
    /// Of `TTypeId`.
    pub thrift: i32,
    /// Of `java.sql.Types`.
    pub jdbc: i32,
    pub name: &'static str,
}

pub(crate) fn type_names(ty: &HiveType) -> TypeNames {
    const OTHER: i32 = 1111;
    let (thrift, jdbc, name) = match ty {
        HiveType::Boolean => (0, 16, "BOOLEAN"),
        HiveType::TinyInt => (1, -6, "TINYINT"),
        HiveType::SmallInt => (2, 5, "SMALLINT"),
        HiveType::Int => (3, 4, "INT"),
        HiveType::BigInt => (4, -5, "BIGINT"),
        HiveType::Float => (5, 6, "FLOAT"),
        HiveType::Double => (6, 8, "DOUBLE"),
        HiveType::String => (7, 12, "STRING"),
        HiveType::Timestamp => (8, 93, "TIMESTAMP"),
        HiveType::Binary => (9, -2, "BINARY"),
        HiveType::Array(_) => (10, 2003, "ARRAY"),
        HiveType::Map(..) => (11, 2000, "MAP"),
        HiveType::Struct(_) => (12, 2002, "STRUCT"),
        HiveType::Union(_) => (13, OTHER, "UNIONTYPE"),
        HiveType::Decimal { .. } => (15, 3, "DECIMAL"),
        HiveType::Void => (16, 0, "VOID"),
        HiveType::Date => (17, 91, "DATE"),
        HiveType::Varchar(_) => (18, 12, "VARCHAR"),
        HiveType::Char(_) => (19, 1, "CHAR"),
        HiveType::IntervalYearMonth => (20, OTHER, "INTERVAL_YEAR_MONTH"),
        HiveType::IntervalDayTime => (21, OTHER, "INTERVAL_DAY_TIME"),
        // Clients older than Hive 3 fail on its own id, and it travels as text anyway.
        HiveType::TimestampLocalTz => (7, OTHER, "TIMESTAMP WITH LOCAL TIME ZONE"),
    };
    TypeNames { thrift, jdbc, name }
}

/// A `TTableSchema`. As in Hive, even a nested type is one "primitive" entry.
pub(crate) fn table_schema(columns: &[Column]) -> Value {
    let describe = |(column, position): (&Column, i32)| {
        let qualifier = |name: &str, number: i32| (name.into(), fields([(1, Value::I32(number))]));
        let qualifiers = match column.ty {
            HiveType::Decimal { precision, scale } => {
                vec![qualifier("precision", precision.into()), qualifier("scale", scale.into())]
            }
            HiveType::Varchar(length) | HiveType::Char(length) => {
                vec![qualifier("characterMaximumLength", length as i32)]
            }
            _ => vec![],
        };
        let qualifiers = if qualifiers.is_empty() { Value::Absent } else { fields([(1, Value::Map(qualifiers))]) };
        let entry = fields([(1, fields([(1, Value::I32(type_names(&column.ty).thrift)), (2, qualifiers)]))]);
        fields([
            (1, column.name.as_str().into()),
            (2, fields([(1, Value::List(vec![entry]))])),
            (3, Value::I32(position)),
        ])
    };
    fields([(1, Value::List(columns.iter().zip(1..).map(describe).collect()))])
}

/// A `TRowSet`, by columns.
pub(crate) fn row_set(page: &Page) -> Result<Value> {
    let columns = (0..page.schema.columns.len()).map(|index| column(page, index)).collect::<Result<_>>()?;
    Ok(fields([(1, Value::I64(page.first_row as i64)), (2, Value::List(vec![])), (3, Value::List(columns))]))
}

/// A `TColumn`: a union of structs, each with a list of values and a bit for each NULL.
fn column(page: &Page, index: usize) -> Result<Value> {
    let ty = &page.schema.columns[index].ty;
    let (variant, kind) = match ty {
        HiveType::Boolean => (1, TType::Bool),
        HiveType::TinyInt => (2, TType::I08),
        HiveType::SmallInt => (3, TType::I16),
        HiveType::Int => (4, TType::I32),
        HiveType::BigInt => (5, TType::I64),
        HiveType::Float | HiveType::Double => (6, TType::Double),
        HiveType::Binary => (8, TType::String),
        _ => (7, TType::String),
    };
    let rows: usize = page.batches.iter().map(|batch| batch.num_rows()).sum();
    let (mut encoded, mut nulls, mut text) = (Vec::new(), vec![0u8; rows.div_ceil(8)], Vec::new());
    let mut out = writer(&mut encoded);
    begin_field(&mut out, 1, TType::List)?;
    out.write_list_begin(&TListIdentifier::new(kind, rows as i32))?;
    let mut written = 0;
    for batch in &page.batches {
        let view = ColumnView::new(batch.column(index), ty)?;
        for row in 0..batch.num_rows() {
            nulls[written / 8] |= u8::from(view.is_null(row)) << (written % 8);
            write_value(&mut out, &view, row, &page.schema, &mut text)?;
            written += 1;
        }
    }
    begin_field(&mut out, 2, TType::String)?;
    out.write_bytes(&nulls)?;
    out.write_field_stop()?;
    Ok(fields([(variant, Value::Encoded(encoded))]))
}

fn write_value(
    out: &mut Writer,
    view: &ColumnView,
    row: usize,
    schema: &Schema,
    text: &mut Vec<u8>,
) -> thrift::Result<()> {
    let mut print = || {
        text.clear();
        if !view.is_null(row) {
            view.print(row, schema.zone, text);
        }
    };
    match &view.values {
        Values::Boolean(values) => out.write_bool(values.value(row)),
        Values::TinyInt(values) => out.write_i8(values[row]),
        Values::SmallInt(values) => out.write_i16(values[row]),
        Values::Int(values) => out.write_i32(values[row]),
        Values::BigInt(values) => out.write_i64(values[row]),
        Values::Double(values) => out.write_double(values[row]),
        // As in Hive, a FLOAT goes by its digits, so that 0.1 does not arrive as 0.10000000149.
        Values::Float(values) => {
            print();
            let digits = std::str::from_utf8(text).ok().and_then(|digits| digits.parse().ok());
            out.write_double(digits.unwrap_or(values[row].into()))
        }
        Values::Binary(values) => out.write_bytes(if view.is_null(row) { b"" } else { values.value(row) }),
        // A nested value may hold BINARY, and clients decode this as UTF-8.
        _ => {
            print();
            out.write_string(&String::from_utf8_lossy(text))
        }
    }
}
