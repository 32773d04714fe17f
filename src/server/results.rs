//! A result's columns and rows, as TCLIService has them.

use chrono_tz::Tz;
use combdb_thrift::{Binary, Strings};
use combdb_types::value::{ColumnView, Values};
use combdb_types::{Column, HiveType};

use crate::fault::Result;
use crate::operation::Page;
use crate::tcli::*;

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

/// As in Hive, even a nested type is one "primitive" entry.
pub(crate) fn table_schema(columns: Vec<Column>) -> TTableSchema {
    let describe = |(column, position): (Column, i32)| {
        let qualifier = |name: &str, i32_value| (name.to_owned(), TTypeQualifierValue { i32_value });
        let qualifiers = match column.ty {
            HiveType::Decimal { precision, scale } => {
                Some(vec![qualifier("precision", precision.into()), qualifier("scale", scale.into())])
            }
            HiveType::Varchar(length) | HiveType::Char(length) => {
                Some(vec![qualifier("characterMaximumLength", length as i32)])
            }
            _ => None,
        };
        let type_qualifiers = qualifiers.map(|qualifiers| TTypeQualifiers { qualifiers });
        let primitive_entry = TPrimitiveTypeEntry { r#type: type_names(&column.ty).thrift, type_qualifiers };
        let type_desc = TTypeDesc { types: vec![TTypeEntry { primitive_entry }] };
        TColumnDesc { column_name: column.name, type_desc, position }
    };
    TTableSchema { columns: columns.into_iter().zip(1..).map(describe).collect() }
}

pub(crate) fn row_set(page: &Page) -> Result<TRowSet> {
    let columns = (0..page.schema.columns.len()).map(|index| column(page, index)).collect::<Result<_>>()?;
    Ok(TRowSet { start_row_offset: page.first_row as i64, rows: vec![], columns })
}

fn column(page: &Page, index: usize) -> Result<TColumn> {
    let ty = &page.schema.columns[index].ty;
    let rows: usize = page.batches.iter().map(|batch| batch.num_rows()).sum();
    let (mut nulls, mut rows_before) = (Binary(vec![0; rows.div_ceil(8)]), 0);
    let mut cells = Cells::default();
    for batch in &page.batches {
        let view = ColumnView::new(batch.column(index), ty)?;
        for (row, place) in (0..batch.num_rows()).zip(rows_before..) {
            nulls.0[place / 8] |= u8::from(view.is_null(row)) << (place % 8);
        }
        cells.extend(&view, batch.num_rows(), page.schema.zone);
        rows_before += batch.num_rows();
    }
    let mut column = TColumn::default();
    match ty {
        HiveType::Boolean => column.bool_val = Some(TBoolColumn { values: cells.booleans, nulls }),
        HiveType::TinyInt => column.byte_val = Some(TByteColumn { values: cells.tinyints, nulls }),
        HiveType::SmallInt => column.i16_val = Some(TI16Column { values: cells.smallints, nulls }),
        HiveType::Int => column.i32_val = Some(TI32Column { values: cells.ints, nulls }),
        HiveType::BigInt => column.i64_val = Some(TI64Column { values: cells.bigints, nulls }),
        HiveType::Float | HiveType::Double => column.double_val = Some(TDoubleColumn { values: cells.doubles, nulls }),
        HiveType::Binary => column.binary_val = Some(TBinaryColumn { values: cells.strings, nulls }),
        _ => column.string_val = Some(TStringColumn { values: cells.strings, nulls }),
    }
    Ok(column)
}

/// One column's values, which fill only the list of its type.
#[derive(Default)]
struct Cells {
    booleans: Vec<bool>,
    tinyints: Vec<i8>,
    smallints: Vec<i16>,
    ints: Vec<i32>,
    bigints: Vec<i64>,
    doubles: Vec<f64>,
    strings: Strings,
}

impl Cells {
    fn extend(&mut self, view: &ColumnView, rows: usize, zone: Tz) {
        let mut text = Vec::new();
        let print = |row, text: &mut Vec<u8>| {
            text.clear();
            if !view.is_null(row) {
                view.print(row, zone, text);
            }
        };
        match &view.values {
            Values::Boolean(values) => self.booleans.extend(values),
            Values::TinyInt(values) => self.tinyints.extend_from_slice(values),
            Values::SmallInt(values) => self.smallints.extend_from_slice(values),
            Values::Int(values) => self.ints.extend_from_slice(values),
            Values::BigInt(values) => self.bigints.extend_from_slice(values),
            Values::Double(values) => self.doubles.extend_from_slice(values),
            // As in Hive, a FLOAT goes by its digits, so that 0.1 does not arrive as 0.10000000149.
            Values::Float(values) => {
                for (row, value) in values.iter().enumerate() {
                    print(row, &mut text);
                    let digits = str::from_utf8(&text).ok().and_then(|digits| digits.parse().ok());
                    self.doubles.push(digits.unwrap_or(f64::from(*value)));
                }
            }
            Values::Binary(values) => values.iter().for_each(|value| self.strings.push(value.unwrap_or_default())),
            _ => {
                for row in 0..rows {
                    print(row, &mut text);
                    // Clients decode UTF-8, and a nested value may hold BINARY. Checking is faster than repairing.
                    match str::from_utf8(&text) {
                        Ok(_) => self.strings.push(&text),
                        Err(_) => self.strings.push(String::from_utf8_lossy(&text).as_bytes()),
                    }
                }
            }
        }
    }
}
