//! The statements that name an Iceberg table's partitions.

use arrow::array::ArrayRef;
use combdb_hiveql::ast::{self, Comparison, Expr, Ident, Literal, PartitionFilter, PartitionSpec};
use combdb_iceberg::{Content, Entry, Field, stored_value};
use combdb_metastore::{DEFAULT_PARTITION, Table};
use combdb_planner::Modification;
use itertools::Itertools;

use crate::session::Context;
use crate::session::commands::{modify, partition_spec};
use crate::table::iceberg::Iceberg;
use crate::table::partitions::{canonical, typed_values};
use crate::write::IcebergWrite;
use crate::{Error, Outcome, Result};

/// A value of a PARTITION clause.
pub(super) struct Fixed {
    pub column: Field,
    /// One row.
    pub value: ArrayRef,
    /// As a manifest's partitions have it.
    pub stored: Option<Vec<u8>>,
}

/// Only such a column can be named in a PARTITION clause.
pub(super) fn identity_column<'a>(iceberg: &'a Iceberg, name: &Ident) -> Result<&'a Field> {
    let (schema, spec) = (iceberg.metadata.schema()?, iceberg.metadata.default_spec()?);
    let column = schema.place_of(&name.name).map(|place| &schema.fields[place]);
    column.filter(|column| spec.identity_of(column).is_some() && column.ty.hive_type().is_primitive()).ok_or_else(
        || {
            let message = format!("{name} is not an identity partition column of {}", iceberg.table.name);
            Error::semantic(message).with_code(10098).at(name.position)
        },
    )
}

pub(super) fn fixed_values(context: &Context, iceberg: &Iceberg, clause: &PartitionSpec) -> Result<Vec<Fixed>> {
    let fixed = |PartitionFilter { column, value, .. }: PartitionFilter| {
        let (column, rules) = (identity_column(iceberg, &column)?.clone(), context.config.text_rules);
        let text = context.plan(|planner| planner.partition_value(&value))?;
        canonical(&column.column(), &text, rules)?;
        let holder = Table { partition_columns: vec![column.column().into()], ..Table::default() };
        let value = typed_values(&holder, &[vec![text]], combdb_types::value::TextRules { exact: false, ..rules })?
            .column(0)
            .clone();
        Ok(Fixed { stored: stored_value(&value, &column.ty, 0)?, column, value })
    };
    partition_spec::filters(clause).into_iter().map(fixed).collect()
}

/// The files and deletes of the partitions that a clause names. Those of a spec without its columns are in none.
pub(in crate::session::commands) fn entries_in(
    context: &Context,
    iceberg: &Iceberg,
    clause: &PartitionSpec,
) -> Result<Vec<Entry>> {
    let (fixed, specs, mut entries) =
        (fixed_values(context, iceberg, clause)?, iceberg.metadata.specs()?, iceberg.entries()?);
    entries.retain(|Entry { file, .. }| {
        fixed
            .iter()
            .all(|it| specs[&file.spec_id].identity_of(&it.column).is_some_and(|at| file.partition[at] == it.stored))
    });
    Ok(entries)
}

/// For SHOW PARTITIONS.
pub(in crate::session::commands) fn names(
    context: &Context,
    table: Table,
    clause: &PartitionSpec,
) -> Result<Vec<String>> {
    let iceberg = Iceberg::open(context, table)?;
    let specs = iceberg.metadata.specs()?;
    if !specs.values().any(|spec| spec.is_partitioned()) {
        return Err(
            Error::semantic(format!("Table {} is not a partitioned table", iceberg.table.name)).with_code(10241)
        );
    }
    let files = entries_in(context, &iceberg, clause)?.into_iter().map(|entry| entry.file);
    let names =
        files.filter(|file| file.content == Content::Data).map(|it| specs[&it.spec_id].partition_name(&it.partition));
    Ok(names.filter(|name| !name.is_empty()).sorted().dedup().collect())
}

pub(in crate::session::commands) fn truncate(
    context: &Context,
    name: &ast::TableName,
    table: Table,
    clause: &PartitionSpec,
) -> Result<Outcome> {
    let (iceberg, filters) = (super::open_for_rows(context, table)?, partition_spec::filters(clause));
    clause.iter().try_for_each(|given| identity_column(&iceberg, &given.column).map(drop))?;
    if !filters.is_empty() {
        return delete(context, name, &iceberg, &[filters]);
    }
    context.commit(IcebergWrite::new(iceberg).empty(context)?)?;
    Ok(Outcome::Done)
}

/// Deletes the rows that pass all the filters of any one clause, whichever spec their files have.
pub(super) fn delete(
    context: &Context,
    name: &ast::TableName,
    iceberg: &Iceberg,
    clauses: &[Vec<PartitionFilter>],
) -> Result<Outcome> {
    let condition = |PartitionFilter { column, comparison, value }: &PartitionFilter| {
        let own = identity_column(iceberg, column)?.column();
        let text = context.plan(|planner| planner.partition_value(value))?;
        let (column, call) =
            (Expr::Column(column.clone()), |name, arguments| Ok(Expr::call(Ident::new(name), arguments)));
        let operator = match comparison {
            Comparison::Equal if text == DEFAULT_PARTITION => return call("isnull", vec![column]),
            Comparison::NotEqual if text == DEFAULT_PARTITION => return call("isnotnull", vec![column]),
            Comparison::Equal => "=",
            Comparison::NotEqual => "<>",
            Comparison::Less => "<",
            Comparison::LessOrEqual => "<=",
            Comparison::Greater => ">",
            Comparison::GreaterOrEqual => ">=",
        };
        canonical(&own, &text, context.config.text_rules)?;
        let value = Box::new(Expr::Literal(Literal::String(text)));
        call(operator, vec![column, Expr::Cast { value, ty: own.ty, position: ast::Position::default() }])
    };
    let joined = |terms: Vec<Expr>, join: fn(Vec<Expr>) -> Expr| {
        terms.into_iter().exactly_one().unwrap_or_else(|terms| join(terms.collect()))
    };
    let all = |filters: &Vec<PartitionFilter>| {
        filters.iter().map(condition).collect::<Result<_>>().map(|it| joined(it, Expr::And))
    };
    let filter = Some(joined(clauses.iter().map(all).collect::<Result<_>>()?, Expr::Or));
    modify::run_locked(
        context,
        Modification::Delete(Box::new(ast::Delete { table: name.clone(), alias: None, filter })),
    )
}
