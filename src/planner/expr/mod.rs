//! Expressions. This file binds names, literals and the expressions that have a syntax of their own.

pub(crate) mod call;
pub(crate) mod ensure;
mod java;
mod lambda;
mod spark;
pub(crate) mod window;
mod within_group;

use combdb_functions::{self as functions, Typed};
use combdb_hiveql::ast::{self, Ident, IntervalUnit, Literal, NumberSuffix, PartitionValue};
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;

use crate::binder::Binder;
use crate::block::{Aliases, Block, Place};
use crate::relation::{ColumnName, Field, Visibility};
use crate::subquery::opposite;
use crate::{Error, Result, nearest, nodes};

/// An error lists this many of the columns in sight.
const LISTED_COLUMNS: usize = 100;

impl Binder<'_> {
    #[recursive::recursive]
    pub(crate) fn expr(&mut self, expr: &ast::Expr, block: &mut Block, place: Place) -> Result<Typed> {
        if let Some(key) = self.computed_key(expr, block, place) {
            return Ok(key);
        }
        let bound = match expr {
            ast::Expr::Literal(literal) => self.literal(literal),
            ast::Expr::Column(name) => self.bare_name(name, block, place),
            ast::Expr::Field { base, name } => self.dotted_name(base, name, block, place),
            ast::Expr::Index { .. } => self.operator("index", expr, block, place),
            ast::Expr::And(_) => self.operator("and", expr, block, place),
            ast::Expr::Or(_) => self.operator("or", expr, block, place),
            ast::Expr::InList { .. } => self.operator("in", expr, block, place),
            ast::Expr::Case { operand: Some(_), .. } => self.operator("case", expr, block, place),
            ast::Expr::Case { operand: None, .. } => self.operator("when", expr, block, place),
            ast::Expr::Call(call) => self.call_in_any_form(call, block, place),
            ast::Expr::Cast { value, ty, .. } => self.expr(value, block, place).and_then(|value| self.cast(value, ty)),
            ast::Expr::Interval { value, unit } => self.interval(value, *unit, block, place),
            ast::Expr::Subquery(query) => self.scalar_subquery(query, block, place),
            ast::Expr::Exists(query) => self.exists(query, block, place),
            ast::Expr::InSubquery { value, query } => self.any(value, "=", query, block, place),
            ast::Expr::Quantified { value, operator, all: false, query } => {
                self.any(value, &operator.name, query, block, place)
            }
            ast::Expr::Quantified { value, operator, all: true, query } => {
                // No row passes the opposite comparison.
                let any = opposite(&operator.name).and_then(|opposite| self.any(value, opposite, query, block, place));
                any.map(|any| Typed::new(!any.expr, HiveType::Boolean))
            }
            ast::Expr::Lambda { .. } => Err(Error::new("A lambda must be an argument of a function such as transform")),
            ast::Expr::Star(_) => Err(Error::new("* must be a whole select item or a whole argument")),
            ast::Expr::Default(_) => Err(Error::new("DEFAULT is allowed only in INSERT's VALUES and in SET")),
        };
        bound.map_err(|error| if error.position.is_some() { error } else { error.at(expr.position()) })
    }

    fn operator(&mut self, name: &str, expr: &ast::Expr, block: &mut Block, place: Place) -> Result<Typed> {
        let operands = expr.children().into_iter().map(|child| self.expr(child, block, place));
        let mut operands = operands.collect::<Result<Vec<_>>>()?;
        self.draw_subject_once(name, &mut operands, block, place)?;
        self.look_for_null_partition(name, &mut operands);
        self.apply(name, operands)
    }

    fn interval(&mut self, value: &ast::Expr, unit: IntervalUnit, block: &mut Block, place: Place) -> Result<Typed> {
        let unit = match unit {
            IntervalUnit::Year => "year",
            IntervalUnit::Month => "month",
            IntervalUnit::Day => "day",
            IntervalUnit::Hour => "hour",
            IntervalUnit::Minute => "minute",
            IntervalUnit::Second => "second",
            IntervalUnit::YearToMonth => "year to month",
            IntervalUnit::DayToSecond => "day to second",
        };
        let value = self.expr(value, block, place)?;
        self.apply("internal_interval", vec![Typed::string(unit), value])
    }

    fn literal(&self, literal: &Literal) -> Result<Typed> {
        Ok(match literal {
            Literal::Null => Typed::null(&HiveType::Void)?,
            Literal::Boolean(value) => Typed::boolean(*value),
            Literal::String(text) => Typed::string(text),
            Literal::Typed { ty, text } => functions::literal(text, ty, self.environment())?,
            Literal::Number { text, suffix } => self.number(text, *suffix)?,
        })
    }

    /// The text of a constant in a PARTITION clause. It is that of its value, so `03` is `3`, and `1e3` is `1000.0`.
    pub(crate) fn partition_value(&self, literal: &Literal) -> Result<String> {
        match literal {
            Literal::Null => return Ok(PartitionValue::DEFAULT_PARTITION.to_owned()),
            Literal::Number { text, suffix } if !self.options.checks_partition_types => {
                return Ok(format!("{text}{}", suffix.letters()));
            }
            _ => {}
        }
        let text = functions::java_text(self.literal(literal)?, self.environment())?;
        let text = text.constant().and_then(|text| text.try_as_str()?);
        text.map(str::to_owned).ok_or_else(|| Error::new("A partition's value has too many digits for a DECIMAL"))
    }

    /// Without a suffix, a number has the first of INT, BIGINT, DECIMAL and DOUBLE that holds it.
    fn number(&self, text: &str, suffix: NumberSuffix) -> functions::Result<Typed> {
        let typed = |ty| functions::literal(text, &ty, self.environment());
        match suffix {
            NumberSuffix::TinyInt => typed(HiveType::TinyInt),
            NumberSuffix::SmallInt => typed(HiveType::SmallInt),
            NumberSuffix::BigInt => typed(HiveType::BigInt),
            NumberSuffix::Float => typed(HiveType::Float),
            NumberSuffix::Double => typed(HiveType::Double),
            NumberSuffix::Decimal => {
                functions::decimal_literal(text).or_else(|_| Typed::null(&HiveType::decimal(1, 0)))
            }
            NumberSuffix::None if text.contains(['e', 'E']) => typed(HiveType::Double),
            NumberSuffix::None => match text.parse::<i64>() {
                Ok(value) => Ok(i32::try_from(value).map_or(Typed::bigint(value), Typed::int)),
                Err(_) => functions::decimal_literal(text).or_else(|_| typed(HiveType::Double)),
            },
        }
    }

    fn bare_name(&mut self, name: &Ident, block: &mut Block, place: Place) -> Result<Typed> {
        if let Some(parameter) = block.parameter(&name.name) {
            return Ok(parameter.clone());
        }
        if place.aliases != Aliases::Never && block.aliases.iter().any(|(alias, _)| *alias == name.name) {
            let column = ColumnName::bare(name).find(&block.fields).ok().flatten();
            let survives = column.is_some_and(|field| !place.aggregates || block.groups.keeps(&field.column));
            if place.aliases == Aliases::First || !survives {
                return alias(name, block);
            }
        }
        if let Some(column) = self.column(ColumnName::bare(name), block, place)? {
            return Ok(column);
        }
        if name.name == "grouping__id" && place.aggregates {
            return self.grouping_id(block);
        }
        let columns = block.fields.iter().filter(|field| field.visibility == Visibility::Plain);
        let mut known: Vec<_> = columns.map(|field| field.name.as_str()).collect();
        if place.aliases != Aliases::Never {
            known.extend(block.aliases.iter().map(|(alias, _)| alias.as_str()));
        }
        Err(unknown_column(name, known))
    }

    /// `table.column`, `database.table.column`, or a field of a struct.
    fn dotted_name(&mut self, base: &ast::Expr, name: &Ident, block: &mut Block, place: Place) -> Result<Typed> {
        let (database, table) = match base {
            ast::Expr::Column(table) => (None, Some(table.name.as_str())),
            ast::Expr::Field { base, name: table } => match &**base {
                ast::Expr::Column(database) => (Some(database.name.as_str()), Some(table.name.as_str())),
                _ => (None, None),
            },
            _ => (None, None),
        };
        let column_name = ColumnName { database, table, name };
        if database.or(table).is_some_and(|first| block.parameter(first).is_none())
            && let Some(column) = self.column(column_name, block, place)?
        {
            return Ok(column);
        }
        let error = match self.expr(base, block, place) {
            Ok(value) => {
                return functions::field(value, &name.name).map_err(|error| Error::from(error).at(name.position));
            }
            Err(error) => error,
        };
        let in_sight = || block.fields.iter().chain(self.names.outer.iter().flat_map(|fields| fields.iter()));
        let mut of_table = in_sight().filter(|field| table.is_some() && column_name.admits(field)).peekable();
        match table {
            _ if of_table.peek().is_some() => {
                let error = Error::coded(10002, format!("Invalid column reference '{name}'")).at(name.position);
                Err(error.suggest(nearest(&name.name, of_table.map(|field| field.name.as_str()))))
            }
            Some(table) if database.is_none() => {
                Err(error.suggest(nearest(table, in_sight().filter_map(Field::table_name))))
            }
            _ => Err(error),
        }
    }

    /// A column of this block, or else of the nearest enclosing query that has it.
    fn column(&mut self, name: ColumnName, block: &mut Block, place: Place) -> Result<Option<Typed>> {
        self.catalog.note_column(&name.name.name);
        // After GROUP BY, a name that two tables have means the one that is a key.
        let found = name.find(&block.fields).or_else(|ambiguous| {
            let mut keys = block.fields.iter().filter(|field| {
                field.name == name.name.name && name.admits(field) && block.groups.keeps(&field.column)
            });
            match (keys.next(), keys.next()) {
                (Some(key), None) if place.aggregates => Ok(Some(key)),
                _ => Err(ambiguous),
            }
        });
        if let Some(field) = found? {
            self.note_use(field);
            if place.aggregates {
                block.mentions.push((field.column.clone(), name.name.clone()));
            }
            return Ok(Some(field.typed()));
        }
        for fields in self.names.outer.clone().iter().rev() {
            if let Some(field) = name.find(fields)? {
                self.note_use(field);
                let reference = nodes::outer_reference(field.column.clone(), arrow_type(&field.ty));
                return Ok(Some(Typed::new(reference, field.ty.clone())));
            }
        }
        Ok(None)
    }
}

fn alias(name: &Ident, block: &Block) -> Result<Typed> {
    let mut values = block.aliases.iter().filter(|(alias, _)| *alias == name.name).map(|(_, value)| value);
    match values.next() {
        Some(first) if values.all(|other| other == first) => Ok(first.clone()),
        _ => Err(Error::coded(10007, format!("Ambiguous column reference {name}"))),
    }
}

pub(crate) fn unknown_column(name: &Ident, known: Vec<&str>) -> Error {
    let more = if known.len() > LISTED_COLUMNS { ", ..." } else { "" };
    let listed = known[..known.len().min(LISTED_COLUMNS)].join(", ");
    let message =
        format!("Invalid table alias or column reference '{name}': (possible column names are: {listed}{more})");
    Error::coded(10004, message).at(name.position).suggest(nearest(&name.name, known))
}
