//! INSERT and CREATE TABLE AS: a query's columns, converted to a table's and checked against its constraints.

use combdb_functions::Typed;
use combdb_hiveql::ast::{Ident, Insert, InsertBranch, InsertTarget, Literal, PartitionValue, Query, QueryBody};
use combdb_hiveql::parse_expression;
use combdb_types::Column;
use datafusion_expr::Expr;

use crate::binder::Binder;
use crate::block::{Aliases, Block, Place};
use crate::expr::ensure::ensure;
use crate::query::values::Destination;
use crate::relation::Relation;
use crate::{Error, InsertPlan, Result, Target, WritePlan, nearest};

impl Binder<'_> {
    pub(crate) fn insert(&mut self, insert: &Insert, targets: &[Option<Target>]) -> Result<InsertPlan> {
        let Insert { with, from, branches, wants_one_file: _ } = insert;
        self.names = self.define(with)?;
        match from {
            Some(from) => self.multi_insert(from, branches, targets),
            None => Ok(InsertPlan { shared: None, branches: self.branches(branches, targets)? }),
        }
    }

    pub(crate) fn branches(&mut self, branches: &[InsertBranch], targets: &[Option<Target>]) -> Result<Vec<WritePlan>> {
        let plans =
            branches.iter().zip(targets).enumerate().map(|(clause, (branch, target))| match (&branch.target, target) {
                (InsertTarget::Table { name, partition, columns, .. }, Some(target)) => self
                    .write_table(&branch.query, target, partition, columns, clause)
                    .map_err(|error| error.at(name.name.position)),
                _ => self.write_query(&branch.query, &[]),
            });
        plans.collect()
    }

    /// Writes the query's own columns.
    pub(crate) fn write_query(&mut self, query: &Query, partitioned_by: &[Ident]) -> Result<WritePlan> {
        let relation = self.query(query)?;
        let (mut data, mut dynamic) = (relation.fields.clone(), vec![]);
        for name in partitioned_by {
            let index = data.iter().position(|field| field.name == name.name);
            let known = || data.iter().map(|field| field.name.as_str()).collect();
            dynamic.push(data.remove(index.ok_or_else(|| crate::expr::unknown_column(name, known()))?));
        }
        let values = data.iter().chain(&dynamic).map(|field| (field.definition(), field.expr())).collect();
        self.write(relation, values, dynamic.len())
    }

    fn write_table(
        &mut self,
        query: &Query,
        target: &Target,
        partition: &[PartitionValue],
        listed: &[Ident],
        clause: usize,
    ) -> Result<WritePlan> {
        let fixed = static_values(target, partition)?;
        let dynamic = &target.partition_columns[fixed.len()..];
        let written: Vec<_> = target.columns.iter().chain(dynamic).collect();
        let given = given_columns(target, &written, listed)?;

        let relation = match &query.body {
            QueryBody::Values(rows)
                if query.order_by.is_empty()
                    && query.limit.is_none()
                    && query.sort_by.is_empty()
                    && query.distribute_by.is_empty()
                    && query.offset == 0 =>
            {
                let destination = |column: &&Column| {
                    Ok(Destination { column: (*column).clone(), default: self.default(target, column)? })
                };
                let destinations = given.iter().map(destination).collect::<Result<Vec<_>>>()?;
                self.values(rows, Some(&destinations))?
            }
            _ => self.query(query)?,
        };
        if relation.fields.len() != given.len() {
            let counts = format!("has {} columns, but query has {} columns.", given.len(), relation.fields.len());
            let table = target.name.split_once('.').map_or(target.name.as_str(), |(_, table)| table);
            return Err(cannot_insert(table, format_args!("Table insclause-{clause} {counts}")));
        }

        let mut row = vec![];
        for column in written {
            let value = match given.iter().position(|given| given.name == column.name) {
                Some(index) => self.convert(relation.fields[index].typed(), column)?,
                None => self.default(target, column)?,
            };
            row.push((column.clone(), value));
        }
        let mut constants = vec![];
        for (column, literal) in target.partition_columns.iter().zip(fixed) {
            let text = self.partition_value(literal)?;
            let is_null = text == PartitionValue::DEFAULT_PARTITION;
            let value = if is_null { Typed::null(&column.ty)? } else { self.cast(Typed::string(text), &column.ty)? };
            constants.push((column.clone(), value));
        }
        self.write_checked(relation, target, row, &constants, dynamic.len())
    }

    pub(crate) fn convert(&self, value: Typed, to: &Column) -> Result<Typed> {
        let from = value.ty.clone();
        let refuse =
            |_| cannot_insert(&to.name, format_args!("Cannot convert column {} from {from} to {}.", to.name, to.ty));
        self.cast(value, &to.ty).map_err(refuse)
    }

    /// What a column gets when a statement gives it nothing.
    pub(crate) fn default(&mut self, target: &Target, column: &Column) -> Result<Typed> {
        let Some((_, text)) = target.defaults.iter().find(|(name, _)| *name == column.name) else {
            return Ok(Typed::null(&column.ty)?);
        };
        let value = self.stored_expression(text, &mut Block::default());
        self.convert(value.map_err(|error| error.within(format_args!("the default of {}", column.name)))?, column)
    }

    fn stored_expression(&mut self, text: &str, block: &mut Block) -> Result<Typed> {
        let expr = parse_expression(text)?;
        let place = Place { aliases: Aliases::First, ..Place::scalar("a constraint") };
        self.expand_stored(&self.environment().database, |binder| binder.expr(&expr, block, place))
    }

    /// Writes `row`, and fails on the first one that breaks a constraint. `constants` are the static partition values.
    fn write_checked(
        &mut self,
        mut relation: Relation,
        target: &Target,
        mut row: Vec<(Column, Typed)>,
        constants: &[(Column, Typed)],
        dynamic: usize,
    ) -> Result<WritePlan> {
        if !target.not_null.is_empty() || !target.checks.is_empty() {
            // The checks must see the very values that are written, and a default may be rand().
            let mut computed = vec![];
            for (column, value) in &mut row {
                value.expr = self.column_for(&column.name, value.expr.clone(), &mut computed).into();
            }
            relation.plan = crate::nodes::extend(relation.plan, computed)?;
            let rules = self.constraints(target, row.iter().chain(constants))?;
            if let Some((_, first)) = row.first_mut() {
                first.expr = rules.into_iter().fold(first.expr.clone(), |value, (rule, why)| ensure(value, rule, why));
            }
        }
        self.write(relation, row.into_iter().map(|(column, value)| (column, value.expr)).collect(), dynamic)
    }

    /// Each condition that a row must not fail, with the message for one that does.
    pub(crate) fn constraints<'r>(
        &mut self,
        target: &Target,
        row: impl Iterator<Item = &'r (Column, Typed)>,
    ) -> Result<Vec<(Expr, String)>> {
        let aliases = row.map(|(column, value)| (column.name.clone(), value.clone())).collect();
        let mut block = Block { aliases, ..Block::default() };
        let violated = |what| format!("Either CHECK or NOT NULL constraint violated: {what} of table {}", target.name);
        let required = block.aliases.iter().filter(|(name, _)| target.not_null.contains(name));
        let mut rules: Vec<_> = required
            .map(|(name, value)| (value.expr.clone().is_not_null(), violated(format!("NOT NULL on column {name}"))))
            .collect();
        for text in &target.checks {
            let check = self
                .stored_expression(text, &mut block)
                .map_err(|error| error.within(format_args!("CHECK ({text})")))?;
            let check = combdb_functions::condition(check, self.environment())?;
            rules.push((check.expr, violated(format!("CHECK ({text})"))));
        }
        Ok(rules)
    }

    /// The last `dynamic` of `values` are partition columns.
    fn write(&mut self, relation: Relation, values: Vec<(Column, Expr)>, dynamic: usize) -> Result<WritePlan> {
        let (mut columns, mut outputs): (Vec<_>, Vec<_>) =
            values.into_iter().map(|(column, value)| (column.clone(), (column.name, value))).unzip();
        let dynamic_columns = columns.split_off(columns.len() - dynamic);
        let reducer = relation.arrangement.reducer.clone();
        let reducers = if reducer.is_some() { self.options.reducers } else { None };
        outputs.extend(reducer.map(|reducer| ("reducer".to_owned(), reducer)));
        let is_distributed = relation.arrangement.is_distributed;
        Ok(WritePlan {
            plan: self.finish(relation.sorted(), outputs)?,
            columns,
            dynamic_columns,
            reducers,
            is_distributed,
        })
    }
}

fn cannot_insert(name: &str, why: std::fmt::Arguments) -> Error {
    Error::coded(
        10044,
        format!("Cannot insert into target table because column number/types are different '{name}': {why}"),
    )
}

/// The values of the leading partition columns that the spec fixes. All later ones are dynamic.
fn static_values<'s>(target: &Target, spec: &'s [PartitionValue]) -> Result<Vec<&'s Literal>> {
    let names = || target.partition_columns.iter().map(|column| column.name.as_str());
    for (index, PartitionValue { column, .. }) in spec.iter().enumerate() {
        if !names().any(|name| name == column.name) {
            let error = Error::coded(10098, format!("'{column}' is not a partition column of {}", target.name));
            return Err(error.at(column.position).suggest(nearest(&column.name, names())));
        }
        if spec[..index].iter().any(|earlier| earlier.column == *column) {
            return Err(Error::new(format!("Partition column '{column}' is given twice")).at(column.position));
        }
    }
    let value = |name: &str| spec.iter().find(|given| given.column.name == name)?.value.as_ref();
    let fixed: Vec<_> = names().map_while(value).collect();
    match names().skip(fixed.len()).find(|name| value(name).is_some()) {
        Some(name) => {
            Err(Error::coded(10094, format!("Dynamic partition cannot be the parent of a static partition '{name}'")))
        }
        None => Ok(fixed),
    }
}

/// The column that each of the query's columns goes to.
fn given_columns<'c>(target: &Target, written: &[&'c Column], listed: &[Ident]) -> Result<Vec<&'c Column>> {
    if listed.is_empty() {
        return Ok(written.to_vec());
    }
    let mut given: Vec<&Column> = vec![];
    for name in listed {
        let Some(column) = written.iter().find(|column| column.name == name.name) else {
            let nearest = nearest(&name.name, written.iter().map(|column| column.name.as_str()));
            let message = format!(
                "'{name}' in insert schema specification is not found among regular columns of {} nor dynamic partition columns",
                target.name
            );
            return Err(Error::new(message).at(name.position).suggest(nearest));
        };
        if given.contains(column) {
            return Err(
                Error::new(format!("Duplicate column name '{name}' in insert schema specification")).at(name.position)
            );
        }
        given.push(column);
    }
    Ok(given)
}
