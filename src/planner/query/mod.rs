//! Queries. This file binds the clauses around a query's body: WITH, ORDER, SORT and DISTRIBUTE BY, and LIMIT.

mod field_case;
pub(crate) mod group;
mod group_keys;
mod implied_keys;
mod join;
pub(crate) mod lateral;
pub(crate) mod null_partition;
pub(crate) mod recursion;
pub(crate) mod sample;
mod select;
mod set_operation;
mod star;
pub(crate) mod table;
pub(crate) mod transform;
pub(crate) mod values;
pub(crate) mod view;

use std::cell::Cell;
use std::rc::Rc;

use combdb_functions::{BucketingVersion, Typed};
use combdb_hiveql::ast::{self, Literal, NumberSuffix, OrderItem, Query, QueryBody};
use combdb_types::HiveType;
use datafusion_expr::{Expr, SortExpr};

use crate::binder::{Binder, Names, With};
use crate::block::{Aliases, Block, Place};
use crate::query::select::Item;
use crate::relation::{Arrangement, Relation};
use crate::{Check, Error, Result, nodes};

impl Binder<'_> {
    #[recursive::recursive]
    pub(crate) fn query(&mut self, query: &Query) -> Result<Relation> {
        let Query { with, body, order_by, distribute_by: _, sort_by: _, limit, offset } = query;
        if let (Some(key), None) = (order_by.first(), limit) {
            let checked = self.options.strict.refuse(Check::OrderWithoutLimit, "this ORDER BY has no LIMIT");
            checked.map_err(|error| error.at(key.expr.position()))?;
        }
        let mut relation = self.with_names(self.define(with)?, |binder| {
            let relation = match body {
                QueryBody::Select(select) => return binder.select(select, query),
                QueryBody::Values(rows) => binder.values(rows, None)?,
                QueryBody::Nested(inner) => binder.query(inner)?,
                QueryBody::SetOperation { operator, all, inputs, position } => {
                    let inputs = inputs.iter().map(|input| binder.query(input)).collect::<Result<_>>()?;
                    binder.set_operation(*operator, *all, inputs).map_err(|error| error.at(*position))?
                }
            };
            binder.arrange(relation, query)
        })?;
        if limit.is_some() || *offset > 0 {
            relation.plan = nodes::limit(relation.arrangement.sort_as_seen(relation.plan), *offset, *limit);
        }
        Ok(relation)
    }

    /// The names in sight after a WITH clause. A CTE is bound where it is used.
    pub(crate) fn define(&self, with: &[ast::Cte]) -> Result<Names> {
        let mut names = self.names.clone();
        for (index, cte) in with.iter().enumerate() {
            if with[..index].iter().any(|earlier| earlier.name == cte.name) {
                return Err(Error::coded(10008, format!("Ambiguous table alias '{}'", cte.name)).at(cte.name.position));
            }
        }
        if !with.is_empty() {
            let ctes = with.iter().map(|cte| (cte.clone(), Cell::new(false))).collect();
            names.with = Some(Rc::new(With { ctes, names: names.clone() }));
        }
        Ok(names)
    }

    /// Applies the query's ORDER, SORT and DISTRIBUTE BY where they see only the columns of `relation`.
    pub(crate) fn arrange(&mut self, relation: Relation, query: &Query) -> Result<Relation> {
        let items: Vec<_> = relation.fields.iter().map(Item::from).collect();
        let mut block = Block::new(relation.fields.as_slice().into());
        let Some(arrangement) = self.arrangement(query, &items, &mut block)? else { return Ok(relation) };
        if block.groups.is_grouped() {
            return Err(Error::coded(10128, "Not yet supported place for UDAF: name the aggregate by its alias"));
        }
        let plan = self.provide(relation.plan, arrangement.exprs(), &block)?;
        self.project(plan, items, arrangement, false)
    }

    /// Binds the query's ORDER, SORT and DISTRIBUTE BY, if it has any. SORT BY sorts all rows, as one reducer does.
    pub(crate) fn arrangement(
        &mut self,
        query: &Query,
        items: &[Item],
        block: &mut Block,
    ) -> Result<Option<Arrangement>> {
        if query.order_by.is_empty() && query.sort_by.is_empty() && query.distribute_by.is_empty() {
            return Ok(None);
        }
        let mut order: Vec<SortExpr> = vec![];
        for (clause, keys) in [("ORDER BY", &query.order_by), ("SORT BY", &query.sort_by)] {
            for key in keys {
                let value = self.result_key(&key.expr, clause, items, block)?;
                if value.constant().is_some() || value.ty == HiveType::Void {
                    continue;
                }
                let form = self.sort_form(value, key)?.expr;
                if order.iter().all(|earlier| earlier.expr != form) {
                    order.push(self.sort_key(form, key));
                }
            }
        }
        let keys = query.distribute_by.iter().map(|key| self.result_key(key, "DISTRIBUTE BY", items, block));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let reducer = match self.options.reducers {
            Some(count) if !keys.is_empty() => {
                Some(combdb_functions::bucket(keys, count, BucketingVersion::V2, self.environment())?.expr)
            }
            _ => None,
        };
        Ok(Some(Arrangement { order, window_order: vec![], reducer, is_distributed: !query.distribute_by.is_empty() }))
    }

    fn result_key(
        &mut self,
        key: &ast::Expr,
        clause: &'static str,
        items: &[Item],
        block: &mut Block,
    ) -> Result<Typed> {
        let by_position = self.options.order_by_position && clause == "ORDER BY";
        match if by_position { position_in(key, items, clause)? } else { None } {
            Some(item) => Ok(item.value.clone()),
            None => self.expr(key, block, Place::result(clause, Aliases::First)),
        }
    }

    /// What to sort by in place of `value`. NULLS FIRST and NULLS LAST hold within it too.
    pub(crate) fn sort_form(&self, value: Typed, item: &OrderItem) -> Result<Typed> {
        Ok(combdb_functions::sort_form(value, self.nulls_first(item) != item.descending, self.environment())?)
    }

    pub(crate) fn sort_key(&self, expr: Expr, item: &OrderItem) -> SortExpr {
        expr.sort(!item.descending, self.nulls_first(item))
    }

    fn nulls_first(&self, item: &OrderItem) -> bool {
        item.nulls_first.unwrap_or(item.descending == self.options.nulls_last)
    }
}

/// The item that `key` counts to, if it is a whole number.
pub(crate) fn position_in<'i, T>(key: &ast::Expr, items: &'i [T], clause: &str) -> Result<Option<&'i T>> {
    let ast::Expr::Literal(Literal::Number { text, suffix: NumberSuffix::None }) = key else { return Ok(None) };
    let Ok(position) = text.parse::<usize>() else { return Ok(None) };
    let code = if clause == "GROUP BY" { 10220 } else { 10221 };
    let message = || {
        format!("Invalid position alias in {clause}: {position}. The select list is indexed from 1 to {}", items.len())
    };
    items.get(position.wrapping_sub(1)).map(Some).ok_or_else(|| Error::coded(code, message()))
}
