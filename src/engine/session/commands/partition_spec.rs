//! Finds the partitions that a PARTITION clause names.

use arrow::array::Scalar;
use arrow::compute::kernels::cmp;
use combdb_hiveql::ast::{Comparison, Ident, Literal, PartitionFilter, PartitionSpec, PartitionValue};
use combdb_metastore::{DEFAULT_PARTITION, Field, Partition, Table};

use super::definition::check_distinct;
use super::show_create::backticked;
use crate::session::Context;
use crate::table::Layout;
use crate::table::partitions::{canonical, is_null, typed_values, whole};
use crate::{Error, Result};

pub(super) fn check_partitioned(table: &Table) -> Result<()> {
    match table.is_partitioned() {
        true => Ok(()),
        false if table.is_iceberg() => Err(Error::semantic(format!(
            "This statement takes no PARTITION clause on the Iceberg table {}",
            table.name
        ))),
        false => Err(Error::semantic(format!("Table {} is not a partitioned table", table.name)).with_code(10241)),
    }
}

/// Which of the partition columns this is.
pub(super) fn position(table: &Table, column: &Ident) -> Result<usize> {
    check_partitioned(table)?;
    table.partition_columns.iter().position(|field| field.name == column.name).ok_or_else(|| {
        Error::semantic(format!("{column} is not a partition column of {}", table.name))
            .with_code(10098)
            .at(column.position)
    })
}

/// The text that a constant stands for in the partition column at `position`. As in Hive, an unquoted `03` is
/// `3`, which is hardly what was meant if there is a partition named `03`.
fn text_of(context: &Context, table: &Table, position: usize, value: &Literal) -> Result<String> {
    let (field, text) = (&table.partition_columns[position], context.plan(|planner| planner.partition_value(value))?);
    if let Literal::Number { text: written, .. } = value
        && *written != text
        && field.ty.is_text()
        && context.metastore.partition_values(table)?.iter().any(|values| values[position] == *written)
    {
        let name = &field.name;
        context.warn(&format!("{name}={written} means {name}='{text}', and not the partition {name}='{written}'"));
    }
    Ok(text)
}

/// A condition in HiveQL that holds in the default partition of a column, however text is read.
pub(super) fn is_default_partition(column: &Field) -> String {
    let name = backticked(&column.name);
    if column.ty.is_text() {
        format!("({name} IS NULL OR {name} = CAST('{DEFAULT_PARTITION}' AS {}))", column.ty)
    } else {
        format!("{name} IS NULL")
    }
}

/// For each partition column, the value that the clause gives it, if any.
pub(super) fn given_values(context: &Context, table: &Table, spec: &PartitionSpec) -> Result<Vec<Option<String>>> {
    checked(context, table, given_texts(context, table, spec)?)
}

/// Applies the columns' types.
fn checked(context: &Context, table: &Table, mut values: Vec<Option<String>>) -> Result<Vec<Option<String>>> {
    if context.config.binding.checks_partition_types {
        for (value, field) in values.iter_mut().zip(&table.partition_columns) {
            *value =
                value.as_ref().map(|text| canonical(&field.column(), text, context.config.text_rules)).transpose()?;
        }
    }
    Ok(values)
}

/// As [`given_values`], before the columns' types are applied.
fn given_texts(context: &Context, table: &Table, spec: &PartitionSpec) -> Result<Vec<Option<String>>> {
    check_distinct(spec.iter().map(|given| given.column.name.as_str()))?;
    let mut texts = vec![None; table.partition_columns.len()];
    for PartitionValue { column, value } in spec {
        let position = position(table, column)?;
        texts[position] = value.as_ref().map(|value| text_of(context, table, position, value)).transpose()?;
    }
    Ok(texts)
}

/// The values of a clause that must name exactly one partition.
pub(super) fn full_values(context: &Context, table: &Table, spec: &PartitionSpec) -> Result<Vec<String>> {
    complete(table, given_values(context, table, spec)?)
}

fn complete(table: &Table, values: Vec<Option<String>>) -> Result<Vec<String>> {
    let values = values.into_iter().zip(&table.partition_columns);
    let missing = |name| Error::semantic(format!("The PARTITION clause needs a value for the column {name}"));
    values.map(|(value, field)| value.ok_or_else(|| missing(&field.name))).collect()
}

pub(super) fn not_found(table: &Table, clause: &str) -> Error {
    Error::semantic(format!("Partition not found: {} has no partition {clause}", table.name)).with_code(10006)
}

pub(super) fn one(context: &Context, table: &Table, spec: &PartitionSpec) -> Result<Partition> {
    named(context, table, given_texts(context, table, spec)?)
}

fn named(context: &Context, table: &Table, texts: Vec<Option<String>>) -> Result<Partition> {
    // A value that was stored unchecked, or whose column has changed its type, is named by its very text.
    if let Some(texts) = texts.iter().cloned().collect::<Option<Vec<_>>>()
        && let Some(partition) = context.metastore.partition(table, &texts)?
    {
        return Ok(partition);
    }
    let values = complete(table, checked(context, table, texts)?)?;
    let partition = context.metastore.partition(table, &values)?;
    partition.ok_or_else(|| not_found(table, &table.partition_name(&values)))
}

pub(super) fn filters(spec: &PartitionSpec) -> Vec<PartitionFilter> {
    let filter = |PartitionValue { column, value }: &PartitionValue| {
        Some(PartitionFilter { column: column.clone(), comparison: Comparison::Equal, value: value.clone()? })
    };
    spec.iter().filter_map(filter).collect()
}

/// Those of `partitions` that pass every filter, compared as values of the columns' types.
pub(super) fn passing(
    context: &Context,
    table: &Table,
    mut partitions: Vec<Vec<String>>,
    filters: &[PartitionFilter],
) -> Result<Vec<Vec<String>>> {
    let rules = context.config.text_rules;
    for PartitionFilter { column, comparison, value } in filters {
        let position = position(table, column)?;
        let value = &text_of(context, table, position, value)?;
        let is_default = value == DEFAULT_PARTITION;
        // A value that a change of type has made invalid can still be named, so that it can be dropped.
        if !partitions.iter().any(|values| values[position] == *value) {
            canonical(&table.partition_columns[position].column(), value, rules)?;
        }
        let mut constant = vec![DEFAULT_PARTITION.to_owned(); table.partition_columns.len()];
        constant[position].clone_from(value);
        let typed = |values| typed_values(table, values, rules).map(|batch| batch.column(position).clone());
        let (left, right) = (typed(&partitions)?, Scalar::new(typed(&[constant])?));
        let verdicts = match comparison {
            Comparison::Equal | Comparison::NotEqual => cmp::eq(&left, &right),
            _ if is_default => return Err(Error::semantic("The default partition can be compared only with = and !=")),
            Comparison::Less => cmp::lt(&left, &right),
            Comparison::LessOrEqual => cmp::lt_eq(&left, &right),
            Comparison::Greater => cmp::gt(&left, &right),
            Comparison::GreaterOrEqual => cmp::gt_eq(&left, &right),
        }?;
        let (mut verdicts, column) = (verdicts.iter(), table.partition_columns[position].column());
        partitions.retain(|values| {
            let (holds, text) = (verdicts.next() == Some(Some(true)), &values[position]);
            match comparison {
                Comparison::Equal => holds || text == value,
                Comparison::NotEqual => !holds && text != value && !is_null(&column, text),
                _ => holds && text != DEFAULT_PARTITION,
            }
        });
    }
    Ok(partitions)
}

/// The partitions that a partial clause covers: all of them if it is empty. A clause with values must cover some.
pub(super) fn covered(context: &Context, table: &Table, spec: &PartitionSpec) -> Result<Vec<Partition>> {
    let metastore = &context.metastore;
    let texts = given_texts(context, table, spec)?;
    if !spec.is_empty() && texts.iter().all(Option::is_some) {
        return Ok(vec![named(context, table, texts)?]);
    }
    let filters = filters(spec);
    let values = passing(context, table, metastore.partition_values(table)?, &filters)?;
    if values.is_empty() && !filters.is_empty() {
        return Err(not_found(table, &describe(context, &filters)?));
    }
    Ok(metastore.partitions(table, &values)?)
}

pub(super) fn describe(context: &Context, filters: &[PartitionFilter]) -> Result<String> {
    let text = |PartitionFilter { column, comparison, value }: &PartitionFilter| {
        let sign = match comparison {
            Comparison::Equal => "=",
            Comparison::NotEqual => "!=",
            Comparison::Less => "<",
            Comparison::LessOrEqual => "<=",
            Comparison::Greater => ">",
            Comparison::GreaterOrEqual => ">=",
        };
        Ok(format!("{column}{sign}{}", context.plan(|planner| planner.partition_value(value))?))
    };
    Ok(filters.iter().map(text).collect::<Result<Vec<_>>>()?.join(", "))
}

/// As [`covered`], but a table without partitions counts as one partition with no values.
pub(super) fn parts(context: &Context, table: &Table, spec: &PartitionSpec) -> Result<Vec<Partition>> {
    if table.is_view() {
        return Err(Error::semantic(format!("{} is a view, and has no files", table.name)));
    }
    if table.is_iceberg() {
        return Err(Layout::not_for_iceberg(table));
    }
    if table.is_partitioned() || !spec.is_empty() {
        return covered(context, table, spec);
    }
    Ok(vec![whole(table)])
}
