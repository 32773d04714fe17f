//! DESCRIBE of one column, or of something nested in it.

use arrow::array::{AsArray, RecordBatch};
use combdb_hiveql::ast::{DescribeDetail, Ident};
use combdb_hiveql::parse_query;
use combdb_metastore::{DEFAULT_PARTITION, Field, Partition, Table};
use combdb_types::{Column, HiveType};

use super::{Rows, cell};
use crate::session::Context;
use crate::session::commands::definition::{FROM_DESERIALIZER, find_field};
use crate::session::commands::show_create::{backticked, joined, qualified, quoted};
use crate::session::commands::{partition_spec, query};
use crate::{Client, Error, Outcome, Result};

pub(super) fn describe(
    context: &Context,
    table: &Table,
    partition: Option<&Partition>,
    name: &Ident,
    path: &[Ident],
    detail: DescribeDetail,
) -> Result<Outcome> {
    let field = find_field(table.fields(), &name.name)?;
    if detail == DescribeDetail::Formatted && path.is_empty() {
        return with_statistics(context, table, partition, field);
    }
    let columns = match path.iter().try_fold(field.column(), |column, step| inside(column.ty, step))? {
        Column { ty: HiveType::Struct(fields), .. } => fields,
        column => vec![column],
    };
    let comment = || Some(FROM_DESERIALIZER.to_owned());
    let field = |Column { name, ty }| Field { name: name.to_lowercase(), ty, comment: comment() };
    let mut rows = Rows::new(context.session.client);
    rows.fields(&columns.into_iter().map(field).collect::<Vec<_>>());
    rows.finish()
}

fn inside(ty: HiveType, step: &Ident) -> Result<Column> {
    let inner = match (&ty, step.name.as_str()) {
        (HiveType::Array(inner), "$elem$")
        | (HiveType::Map(inner, _), "$key$")
        | (HiveType::Map(_, inner), "$value$") => Some(&**inner),
        (HiveType::Struct(fields), name) => {
            fields.iter().find(|it| it.name.eq_ignore_ascii_case(name)).map(|it| &it.ty)
        }
        _ => None,
    };
    let inner = inner.ok_or_else(|| Error::semantic(format!("{ty} has no part {step}")).at(step.position))?;
    Ok(Column::new(&step.name, inner.clone()))
}

/// Hive shows what ANALYZE last stored. These figures come from a query, so they are never stale.
fn with_statistics(context: &Context, table: &Table, partition: Option<&Partition>, field: &Field) -> Result<Outcome> {
    let (ty, column) = (&field.ty, backticked(&field.name));
    let has_length = ty.is_text() || *ty == HiveType::Binary;
    let has_range = ty.is_numeric() || matches!(ty, HiveType::Date | HiveType::Timestamp);
    let figures = [
        ("min", has_range, format!("min({column})")),
        ("max", has_range, format!("max({column})")),
        ("num_nulls", true, format!("count(*) - count({column})")),
        ("distinct_count", has_range || ty.is_text(), format!("count(DISTINCT {column})")),
        ("avg_col_len", has_length, format!("avg(length({column}))")),
        ("max_col_len", has_length, format!("max(length({column}))")),
        ("num_trues", *ty == HiveType::Boolean, format!("count(if({column}, 1, NULL))")),
        ("num_falses", *ty == HiveType::Boolean, format!("count(if(NOT {column}, 1, NULL))")),
    ];
    let select = joined(&figures, ", ", |(_, applies, figure)| {
        format!("CAST({} AS STRING)", if *applies { figure } else { "NULL" })
    });
    let values = table.partition_columns.iter().zip(partition.iter().flat_map(|partition| &partition.values));
    let filter = joined(values, "", |(field, value)| match value.as_str() {
        DEFAULT_PARTITION => format!(" AND {}", partition_spec::is_default_partition(field)),
        value => format!(" AND {} = CAST({} AS {})", backticked(&field.name), quoted(value), field.ty),
    });
    let query = parse_query(&format!("SELECT {select} FROM {} WHERE true{filter}", qualified(&table.name)))?;
    let batches = query::start(context, &query)?.collect::<Result<Vec<RecordBatch>>>()?;
    let arrays = batches.iter().filter(|batch| batch.num_rows() > 0).flat_map(RecordBatch::columns);
    let values = arrays.map(|array| array.as_string_view().iter().next().flatten().unwrap_or_default());

    let ty = ty.to_string();
    let rows = [("col_name", field.name.as_str()), ("data_type", &ty)].into_iter();
    let rows = rows.chain(figures.iter().map(|(label, ..)| *label).zip(values));
    let client = context.session.client;
    let rows = rows.chain((client != Client::CommandLine).then_some(("bitVector", "")));
    let rows = Vec::from_iter(rows.chain([("comment", field.comment.as_deref().unwrap_or(FROM_DESERIALIZER))]));
    let cells = Vec::from_iter(rows.iter().map(|(label, value)| vec![cell(label, client), cell(value, client)]));
    if client == Client::CommandLine {
        return Outcome::ragged(&["column_property", "value"], &cells, client);
    }
    // HiveServer2 announces a column for each figure, and then sends them as rows of two cells.
    let names = Vec::from_iter(rows.iter().map(|(label, _)| label.to_lowercase()));
    Outcome::ragged(&Vec::from_iter(names.iter().map(String::as_str)), &cells, client)
}
