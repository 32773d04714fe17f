//! SELECT: its clauses in the order in which they apply.

use std::rc::Rc;

use combdb_functions::{Kind, Typed};
use combdb_hiveql::ast::{self, Grouping, Ident, Query, Select, SelectItem, Star};
use combdb_types::value::java_regex::JavaRegex;
use datafusion_expr::{Expr, LogicalPlan};

use super::star::columns_of;
use crate::binder::Binder;
use crate::block::{Aliases, Block, Deferred, Place};
use crate::expr::unknown_column;
use crate::relation::{Arrangement, Field, Qualifier, Relation};
use crate::{Error, Result, nodes};

const SELECT_LIST: Place = Place::result("the select list", Aliases::Never);

/// One column of the result.
pub(crate) struct Item {
    pub name: String,
    /// Shown in the header, for a column that was named through its table or by `*`.
    pub table: Option<Rc<Qualifier>>,
    pub value: Typed,
}

impl From<&Field> for Item {
    fn from(field: &Field) -> Self {
        Self { name: field.name.clone(), table: field.table.clone(), value: field.typed() }
    }
}

impl Binder<'_> {
    /// Binds `select` with the ORDER, SORT and DISTRIBUTE BY of `query`, which can see the columns of FROM.
    pub(crate) fn select(&mut self, select: &Select, query: &Query) -> Result<Relation> {
        let Select { distinct, items, transform, from, filter, group_by, having, windows, qualify, position } = select;
        let Relation { mut plan, mut fields, arrangement: mut inherited } = match from {
            Some(from) => self.relation(from)?,
            None => Relation::new(nodes::one_row(), vec![]),
        };
        if group_by.as_ref().is_some_and(|group_by| !matches!(group_by.grouping, Grouping::Plain | Grouping::All)) {
            plan = self.with_own_columns(plan, &mut fields)?;
        }
        let input_order = inherited.seen_order().to_vec();
        let block = &mut Block { named_windows: windows.clone(), input_order, ..Block::new(fields.into()) };
        let filter = self.clause(filter, block, Place::row("WHERE"))?;
        plan = self.row_samples.narrow(plan, &filter)?;
        if filter.iter().any(combdb_functions::may_remember_rows) {
            plan = inherited.sort(plan);
        }
        plan = self.restrict(plan, filter, block)?;
        if let Some(group_by) = group_by {
            self.group_by(&self.with_implied_keys(group_by, items, block)?, items, block)?;
        }

        let generator = if transform.is_none() { self.generator(items) } else { None };
        let outputs = self.items(items, generator.map(|(call, _)| call), block)?;
        block.aliases = outputs.iter().map(|item| (item.name.clone(), item.value.clone())).collect();
        let having =
            self.clause(having, block, Place { windows: false, ..Place::result("HAVING", Aliases::Fallback) })?;
        if nodes::columns_read(&having).iter().any(|column| matches!(block.deferred(column), Some(Deferred::Window(_))))
        {
            return Err(Error::new("HAVING cannot use a window function: use QUALIFY").at(*position));
        }
        let qualify = self.clause(qualify, block, Place::result("QUALIFY", Aliases::Fallback))?;
        let makes_new_rows = generator.is_some() || transform.is_some();
        let own = if makes_new_rows { None } else { self.arrangement(query, &outputs, block)? };

        if block.groups.is_grouped() {
            plan = self.group(plan, block)?;
            inherited = Arrangement::default();
        }
        plan = self.restrict(plan, having, block)?;
        if outputs.iter().any(|item| combdb_functions::may_remember_rows(&item.value.expr)) {
            plan = inherited.sort(plan);
        }
        let values = outputs.iter().map(|item| &item.value.expr).chain(own.iter().flat_map(Arrangement::exprs));
        // QUALIFY removes rows only after every window has seen them.
        plan = self.provide(plan, values.chain(&qualify), block)?;
        plan = self.restrict(plan, qualify, block)?;

        let arrangement = match own {
            Some(own) => own,
            None if *distinct => Arrangement::default(),
            None => crate::expr::window::arrangement(block, &plan).unwrap_or(inherited),
        };
        let relation = self
            .project(plan, outputs, arrangement, *distinct && generator.is_none())
            .map_err(|error| error.at(*position))?;
        let relation = match (generator, transform) {
            (Some((call, aliases)), _) => self.select_generated(relation, call, aliases, *distinct)?,
            (None, Some(transform)) => self.transform(relation, transform)?,
            (None, None) => return Ok(relation),
        };
        self.arrange(relation, query)
    }

    /// Gives a column that goes by two names a copy for the second, since a grouping set may hold just one of them.
    fn with_own_columns(&mut self, plan: LogicalPlan, fields: &mut [Field]) -> Result<LogicalPlan> {
        let mut copies = vec![];
        for index in 0..fields.len() {
            let (earlier, [field, ..]) = fields.split_at_mut(index) else { continue };
            if earlier.iter().any(|other| other.column == field.column && other.name != field.name) {
                // A multi-insert must read the original.
                self.note_use(field);
                let copy = self.fresh(&field.name);
                copies.push(field.expr().alias(&copy.name));
                field.column = copy;
            }
        }
        nodes::extend(plan, copies)
    }

    fn clause(&mut self, condition: &Option<ast::Expr>, block: &mut Block, place: Place) -> Result<Vec<Expr>> {
        condition.as_ref().map_or(Ok(vec![]), |condition| self.conditions(condition, block, place))
    }

    /// The call and the aliases of the select list's table function. As in Spark, other items may stand beside it.
    fn generator<'s>(&self, items: &'s [SelectItem]) -> Option<(&'s ast::Call, &'s [Ident])> {
        items.iter().find_map(|item| {
            let SelectItem { expr: ast::Expr::Call(call), aliases } = item else { return None };
            let name = &call.name.name;
            let is_generator = self.catalog.find_macro(name).is_none() && self.function_kind(name).ok()? == Kind::Table;
            is_generator.then_some((&**call, aliases.as_slice()))
        })
    }

    /// The item of `generator` is the array of its rows, and has no name.
    fn items(&mut self, items: &[SelectItem], generator: Option<&ast::Call>, block: &mut Block) -> Result<Vec<Item>> {
        let mut bound: Vec<Item> = vec![];
        let mut windows = 0;
        for (index, SelectItem { expr, aliases }) in items.iter().enumerate() {
            if let ast::Expr::Call(call) = expr
                && generator.is_some_and(|generator| std::ptr::eq(generator, &**call))
            {
                bound.push(Item {
                    name: String::new(),
                    table: None,
                    value: self.table_function(call, block, SELECT_LIST)?,
                });
                continue;
            }
            if let Some(fields) = self.several_columns(expr, block)? {
                if let Some(alias) = aliases.first() {
                    return Err(Error::new(format!("{alias} cannot name several columns")).at(alias.position));
                }
                bound.extend(fields.iter().map(Item::from));
                continue;
            }
            let value = self.expr(expr, block, SELECT_LIST)?;
            let source = || block.fields.iter().find(|field| value.expr.try_as_col() == Some(&field.column));
            let (name, table) = match (aliases.as_slice(), expr) {
                ([_, extra, ..], _) => {
                    return Err(Error::coded(10084, "AS clause has an invalid number of aliases").at(extra.position));
                }
                ([name], _) | ([], ast::Expr::Column(name)) => (name.name.clone(), None),
                ([], ast::Expr::Field { name, .. }) => {
                    (name.name.clone(), source().and_then(|field| field.table.clone()))
                }
                ([], ast::Expr::Call(call)) if call.over.is_some() => (format!("{}_window_{windows}", call.name), None),
                // As in Hive, a cast of a column keeps the column's name if that is free.
                ([], ast::Expr::Cast { value, .. }) => match &**value {
                    ast::Expr::Column(name) | ast::Expr::Field { name, .. } if !is_taken(name, items, &bound) => {
                        (name.name.clone(), None)
                    }
                    _ => (format!("_c{index}"), None),
                },
                ([], _) => (format!("_c{index}"), None),
            };
            windows += count_windows(expr);
            block.aliases.push((name.clone(), value.clone()));
            bound.push(Item { name, table, value });
        }
        Ok(bound)
    }

    /// The columns of `*`, or of a regular expression in backticks.
    fn several_columns(&mut self, expr: &ast::Expr, block: &mut Block) -> Result<Option<Vec<Field>>> {
        let (table, pattern) = match expr {
            ast::Expr::Star(star) => return self.star(star, block).map(Some),
            ast::Expr::Column(name) => (None, name),
            ast::Expr::Field { base, name } => match &**base {
                ast::Expr::Column(table) => (Some(table), name),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        if !self.options.regex_columns || pattern.name.chars().all(|c| c.is_alphanumeric() || c == '_') {
            return Ok(None);
        }
        let invalid = |error| Error::new(format!("Invalid column pattern `{pattern}`: {error}")).at(pattern.position);
        let regex = JavaRegex::whole(&pattern.name, "i").map_err(invalid)?;
        let all = columns_of(&Star { table: table.cloned(), except: None, position: pattern.position }, block)?;
        let mut fields = vec![];
        for field in &all {
            if regex.is_match(&field.name).map_err(invalid)? {
                self.note_use(field);
                fields.push(field.clone());
            }
        }
        if fields.is_empty() {
            return Err(unknown_column(pattern, all.iter().map(|field| field.name.as_str()).collect()));
        }
        Ok(Some(fields))
    }

    /// Computes the items, and beside them what `arrangement` needs.
    pub(crate) fn project(
        &mut self,
        plan: LogicalPlan,
        items: Vec<Item>,
        mut arrangement: Arrangement,
        distinct: bool,
    ) -> Result<Relation> {
        let (mut exprs, mut fields, mut computed) = (vec![], vec![], vec![]);
        for Item { name, table, value } in items {
            let column = self.column_for(&name, value.expr.clone(), &mut exprs);
            match value.expr {
                Expr::Column(_) => exprs.push(value.expr),
                Expr::Literal(..) => {}
                expr => computed.push((expr, column.clone())),
            }
            fields.push(Field { table, ..Field::new(&name, column, value.ty) });
        }
        // A key reads the item that it repeats: that is all DISTINCT leaves, and rand() must not be drawn twice.
        let item =
            |part: &Expr| computed.iter().find(|(expr, _)| expr == part).map(|(_, column)| column.clone().into());
        for key in arrangement.exprs_mut() {
            *key = nodes::replace(key.clone(), item)?;
        }
        let mut extra = nodes::columns_read(arrangement.exprs());
        extra.retain(|column| fields.iter().all(|field| field.column != *column));
        if distinct && !extra.is_empty() {
            return Err(Error::coded(10004, "With SELECT DISTINCT, a sort key must be computed from the select list"));
        }
        exprs.extend(extra.into_iter().map(Expr::Column));
        let mut plan = nodes::project(plan, exprs)?;
        if distinct {
            plan = self.distinct_rows(plan, &fields)?;
        }
        let mut keys = vec![];
        for key in arrangement.exprs_mut() {
            *key = self.column_for("key", key.clone(), &mut keys).into();
        }
        Ok(Relation { plan: nodes::extend(plan, keys)?, fields, arrangement })
    }
}

/// Whether another select item has, or will have, this name.
fn is_taken(name: &Ident, items: &[SelectItem], bound: &[Item]) -> bool {
    let claims = |item: &SelectItem| match (item.aliases.first(), &item.expr) {
        (Some(other), _) | (None, ast::Expr::Column(other) | ast::Expr::Field { name: other, .. }) => other == name,
        (None, expr) => matches!(expr, ast::Expr::Star(_)),
    };
    items.iter().any(claims) || bound.iter().any(|item| item.name == name.name)
}

#[recursive::recursive]
fn count_windows(expr: &ast::Expr) -> usize {
    let own = matches!(expr, ast::Expr::Call(call) if call.over.is_some());
    usize::from(own) + expr.children().into_iter().map(count_windows).sum::<usize>()
}
