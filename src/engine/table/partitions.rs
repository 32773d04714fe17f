//! Partition values: text in the catalog and in folder names, and typed in a query.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StringViewArray};
use arrow::datatypes::Decimal128Type;
use chrono_tz::Tz;
use combdb_formats::scan::evolve::{Evolution, Matching};
use combdb_metastore::{Change, DEFAULT_PARTITION, Field, Metastore, Partition, PartitionFolders, Table};
use combdb_types::arrays::arrow_schema;
use combdb_types::value::{Printer, TextRules, parse_real_timestamp, write_decimal_trimmed};
use combdb_types::{Column, HiveType};

use crate::base::Statement;
use crate::{Error, Result};

/// One row for each partition. The default partition is NULL, except that Hive shows its name in a text column.
pub(crate) fn typed_values(table: &Table, partitions: &[Vec<String>], rules: TextRules) -> Result<RecordBatch> {
    let columns: Vec<Column> = table.partition_columns.iter().map(Field::column).collect();
    let array = |(index, column): (usize, &Column)| {
        parse(
            partitions.iter().map(|values| values.get(index).map_or(DEFAULT_PARTITION, String::as_str)),
            column,
            rules,
        )
    };
    let arrays = columns.iter().enumerate().map(array).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(partitions.len()));
    Ok(RecordBatch::try_new_with_options(arrow_schema(&columns), arrays, &options)?)
}

/// The values of every partition. A table without partitions has one, with no values.
pub(crate) fn all_values(metastore: &Metastore, table: &Table) -> Result<Vec<Vec<String>>> {
    Ok(if table.is_partitioned() { metastore.partition_values(table)? } else { vec![Vec::new()] })
}

/// Older versions of DuckDB name the folder `k=NULL`. In a text column that is a value like any other, as in Hive.
pub(crate) fn is_null(column: &Column, text: &str) -> bool {
    text == DEFAULT_PARTITION || (!column.ty.is_text() && text.eq_ignore_ascii_case("null"))
}

/// Chooses the folders of a table's new partitions.
pub(crate) fn folders<'a>(statement: &'a Statement, table: &'a Table) -> PartitionFolders<'a> {
    PartitionFolders::new(&statement.metastore, statement.files(), table)
}

/// The one spelling of a value in a PARTITION clause: `01` in an INT column is `1`.
pub(crate) fn canonical(column: &Column, text: &str, rules: TextRules) -> Result<String> {
    if text == DEFAULT_PARTITION {
        return Ok(text.to_owned());
    }
    let value = parse([text].into_iter(), column, rules)?;
    // A file's `1.5` reads as 1 and its February 30 rolls over, but here that would name another partition.
    let is_exact = match column.ty {
        HiveType::Date => rules.date(text.as_bytes()).is_some(),
        HiveType::Timestamp if rules.exact => parse_real_timestamp(text.as_bytes()).is_some(),
        HiveType::Timestamp => rules.timestamp(text.as_bytes()).is_some(),
        _ => !column.ty.is_integer() || text.split_once('.').is_none_or(|(_, rest)| rest.trim_matches('0').is_empty()),
    };
    if value.is_null(0) || !is_exact {
        let message = format!("'{text}' is not a value of partition column {}, which is {}", column.name, column.ty);
        return Err(Error::semantic(message).with_code(10248));
    }
    text_of(&value, &column.ty, 0, rules.zone)
}

/// The text of the partition that a value belongs in.
pub(crate) fn text_of(values: &ArrayRef, ty: &HiveType, row: usize, zone: Tz) -> Result<String> {
    let mut text = Vec::new();
    match ty {
        _ if values.is_null(row) => {}
        HiveType::Decimal { scale, .. } => {
            write_decimal_trimmed(&mut text, values.as_primitive::<Decimal128Type>().value(row), *scale);
        }
        _ => Printer::new(values, ty, zone)?.print(row, &mut text),
    }
    Ok(if text.is_empty() { DEFAULT_PARTITION.to_owned() } else { String::from_utf8_lossy(&text).into_owned() })
}

fn parse<'a>(texts: impl Iterator<Item = &'a str>, column: &Column, rules: TextRules) -> Result<ArrayRef> {
    let present =
        |text: &'a str| Some(text).filter(|text| !is_null(column, text) || (rules.exact && column.ty.is_text()));
    if column.ty == HiveType::Boolean {
        let boolean = |text| rules.boolean(present(text)?.as_bytes());
        return Ok(Arc::new(texts.map(boolean).collect::<arrow::array::BooleanArray>()));
    }
    let texts: ArrayRef = Arc::new(texts.map(present).collect::<StringViewArray>());
    Ok(Evolution { fields: Matching::Position, text: rules }.convert(&texts, &HiveType::String, &column.ty)?)
}

/// A table without partitions, as one partition with no values: commands then need not tell the two apart.
pub(crate) fn whole(table: &Table) -> Partition {
    Partition { properties: table.properties.clone(), location: table.location.clone(), ..table.new_partition(vec![]) }
}

/// Those of the partitions that exist, where no values name the [`whole`] of a table that has none.
pub(crate) fn with_values(metastore: &Metastore, table: &Table, values: &[Vec<String>]) -> Result<Vec<Partition>> {
    Ok(if table.is_partitioned() {
        metastore.partitions(table, values)?
    } else {
        values.iter().map(|_| whole(table)).collect()
    })
}

/// The change that stores the partitions, or the properties of a [`whole`] table.
pub(crate) fn save(table: Table, mut parts: Vec<Partition>) -> Change {
    let name = table.name.clone();
    match parts.pop_if(|part| part.values.is_empty()) {
        Some(Partition { properties, .. }) => Change::AlterTable { name, table: Table { properties, ..table } },
        None => Change::PutPartitions { table: name, partitions: parts },
    }
}
