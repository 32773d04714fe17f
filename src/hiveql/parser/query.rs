//! Queries: WITH, set operations, SELECT and its clauses, and TRANSFORM.

use std::collections::HashSet;

use combdb_types::{Column, HiveType};

use super::{Parser, Result};
use crate::ast::{
    Cte, Expr, GroupBy, Grouping, OrderItem, Query, QueryBody, Relation, Select, SelectItem, SetOperator, Transform,
};
use crate::limits::MAX_NESTING;

const SET_OPERATORS: [(&str, SetOperator); 4] = [
    ("union", SetOperator::Union),
    ("intersect", SetOperator::Intersect),
    ("except", SetOperator::Except),
    ("minus", SetOperator::Except),
];

/// What may follow a query in parentheses, inside a larger query.
const AFTER_INNER_QUERY: [&str; 10] =
    [")", "union", "intersect", "except", "minus", "order by", "sort by", "distribute by", "cluster by", "limit"];

impl Parser<'_, '_> {
    /// Whether the parenthesis here holds a query, and not an expression or a join that starts with one.
    pub(super) fn at_subquery(&self) -> bool {
        let start = self.index();
        let opened = (start..).take(MAX_NESTING).take_while(|&index| self.source.written(index) == "(").count();
        let is_script = self.ahead_is(opened, &["map", "reduce"]) && !self.expression_continues(start + opened + 1);
        let is_script = is_script && !self.ahead_is(opened + 1, &["(", ")", ","]);
        if opened == 0 || !(is_script || self.ahead_is(opened, &["select", "with", "from", "values ("])) {
            return false;
        }
        let mut next = start + opened;
        (1..opened).all(|_| {
            while next < self.source.tokens.len() && self.source.written(next) != ")" {
                next = if self.source.written(next) == "(" { self.after_closing(next) } else { next + 1 };
            }
            next += 1;
            self.source.matches_any(next, &AFTER_INNER_QUERY)
        })
    }

    pub(super) fn subquery(&mut self) -> Result<Box<Query>> {
        self.parenthesized(Self::query).map(Box::new)
    }

    pub(super) fn query(&mut self) -> Result<Query> {
        self.nested(|parser| {
            let with = parser.with()?;
            let first = parser.query_term()?;
            parser.finish_query(with, first)
        })
    }

    pub(super) fn with(&mut self) -> Result<Vec<Cte>> {
        // A CTE may be named `recursive`.
        let may_recur = self.at("with recursive") && !self.ahead_is(2, &["as", "("]);
        let cte = |parser: &mut Self| {
            let name = parser.ident()?;
            let columns = if parser.at_any(&["( select", "( with"]) { vec![] } else { parser.optional_ident_list()? };
            // Spark needs no AS.
            if !parser.at("(") {
                parser.expect("as")?;
            }
            Ok(Cte { name, columns, query: *parser.subquery()?, may_recur })
        };
        Ok(self
            .after(if may_recur { "with recursive" } else { "with" }, |parser| parser.list(cte))?
            .unwrap_or_default())
    }

    /// Parses what follows a query's first term. As in Hive, all set operators bind alike, from left to right.
    pub(super) fn finish_query(&mut self, with: Vec<Cte>, mut query: Query) -> Result<Query> {
        let mut previous = None;
        loop {
            let position = self.position();
            let Some(operator) = self.choose(&SET_OPERATORS) else { break };
            let all = self.choose(&[("all", true), ("distinct", false)]).unwrap_or(false);
            let right = self.nested(Self::query_term)?;
            match &mut query.body {
                QueryBody::SetOperation { inputs, .. } if previous == Some((operator, all)) => inputs.push(right),
                _ => {
                    self.deepen()?;
                    query = QueryBody::SetOperation { operator, all, inputs: vec![query, right], position }.into();
                }
            }
            previous = Some((operator, all));
        }
        let query = self.result_clauses(query)?;
        Ok(match (with.is_empty(), query.with.is_empty()) {
            (true, _) => query,
            (false, true) => Query { with, ..query },
            (false, false) => Query { with, ..QueryBody::Nested(Box::new(query)).into() },
        })
    }

    pub(super) fn query_term(&mut self) -> Result<Query> {
        if self.at("(") {
            self.parenthesized(Self::query)
        } else if self.eat("from") {
            let from = self.relation()?;
            self.select_after_from(Some(from))
        } else if self.eat("values") {
            self.values()
        } else {
            let mut select = self.select_list()?;
            select.from = self.after("from", Self::relation)?;
            self.select_clauses(select)
        }
    }

    /// The SELECT that comes after its FROM, with its ORDER BY and LIMIT. `from` is `None` in a multi-insert.
    pub(super) fn select_after_from(&mut self, from: Option<Relation>) -> Result<Query> {
        let mut select = self.select_list()?;
        select.from = match from {
            Some(from) => Some(self.lateral_views(from)?),
            None if self.at("lateral") => Some(self.lateral_views(super::relation::shared_source())?),
            None => None,
        };
        let query = self.select_clauses(select)?;
        self.result_clauses(query)
    }

    /// From SELECT, MAP or REDUCE up to FROM.
    fn select_list(&mut self) -> Result<Select> {
        let position = self.position();
        let script_input = |parser: &mut Self| Ok(SelectItem { expr: parser.expression_or_star()?, aliases: vec![] });
        let mut distinct = false;
        let (items, transform) = if self.eat_any(&["map", "reduce"]) {
            (self.list(script_input)?, Some(self.transform()?))
        } else if self.at("select transform (") && !self.has_lambda(1) {
            self.expect("select transform")?;
            (self.parenthesized_list(script_input)?, Some(self.transform()?))
        } else {
            self.expect("select")?;
            distinct = self.choose(&[("distinct", true), ("all", false)]).unwrap_or(false);
            (self.list(Self::select_item)?, None)
        };
        let (from, filter, group_by, having, qualify) = Default::default();
        Ok(Select { distinct, items, transform, from, filter, group_by, having, windows: vec![], qualify, position })
    }

    fn select_item(&mut self) -> Result<SelectItem> {
        let expr = self.expression_or_star()?;
        let aliases = if matches!(expr, Expr::Star(_)) {
            vec![]
        } else if self.at("as (") {
            self.advance();
            self.ident_list()?
        } else if self.at("as") && self.ahead_is(2, &[",", "from"]) {
            // Spark takes a reserved word here.
            self.advance();
            vec![self.any_ident()?]
        } else {
            self.alias()?.into_iter().collect()
        };
        Ok(SelectItem { expr, aliases })
    }

    fn transform(&mut self) -> Result<Transform> {
        let input_format = self.row_format()?;
        let record_writer = self.after("recordwriter", Self::string)?;
        self.expect("using")?;
        let script = self.string()?;
        let column = |parser: &mut Self| {
            let name = parser.ident()?.name;
            Ok(Column::new(name, if parser.at_type() { parser.data_type()? } else { HiveType::String }))
        };
        let columns = self.after("as", |parser| match parser.at("(") {
            true => parser.parenthesized_list(column),
            false => parser.list(column),
        })?;
        let output_format = self.row_format()?;
        let record_reader = self.after("recordreader", Self::string)?;
        let columns = columns.unwrap_or_default();
        Ok(Transform { script, input_format, record_writer, columns, output_format, record_reader })
    }

    /// From WHERE to QUALIFY.
    fn select_clauses(&mut self, mut select: Select) -> Result<Query> {
        select.filter = self.after("where", Self::expression)?;
        select.group_by = self.after("group by", Self::group_by)?;
        select.having = self.after("having", Self::expression)?;
        select.qualify = self.after("qualify", Self::expression)?;
        let definition = |parser: &mut Self| {
            let name = parser.ident()?;
            parser.expect("as")?;
            Ok((name, parser.window()?))
        };
        select.windows = self.after("window", |parser| parser.list(definition))?.unwrap_or_default();
        if select.qualify.is_none() {
            select.qualify = self.after("qualify", Self::expression)?;
        }
        Ok(QueryBody::Select(Box::new(select)).into())
    }

    fn group_by(&mut self) -> Result<GroupBy> {
        if self.eat("all") {
            return Ok(GroupBy { keys: vec![], grouping: Grouping::All });
        }
        if self.at_any(&["rollup (", "cube ("]) {
            let grouping = if self.advance().eq_ignore_ascii_case("cube") { Grouping::Cube } else { Grouping::Rollup };
            return Ok(GroupBy { keys: self.expression_list()?, grouping });
        }
        let mut keys = if self.at("grouping sets") || self.eat("( )") { vec![] } else { self.keys(Self::expression)? };
        if !self.eat("grouping sets") {
            let grouping = self.choose(&[("with rollup", Grouping::Rollup), ("with cube", Grouping::Cube)]);
            return Ok(GroupBy { keys, grouping: grouping.unwrap_or(Grouping::Plain) });
        }
        let sets = self.parenthesized_list(|parser| {
            let is_list = parser.at("(") && !parser.expression_continues(parser.after_closing(parser.index()));
            if is_list { parser.possibly_empty_list(Self::expression) } else { Ok(vec![parser.expression()?]) }
        })?;
        if keys.is_empty() {
            let mut seen = HashSet::new();
            let distinct = sets.iter().flatten().filter(|key| seen.insert(*key));
            keys = distinct.map(|key| self.duplicate(key)).collect::<Result<_>>()?;
        }
        Ok(GroupBy { keys, grouping: Grouping::Sets(sets) })
    }

    /// The keys after BY, which may be in one pair of parentheses.
    pub(super) fn keys<T>(&mut self, key: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let is_wrapped = self.at("(") && !self.at_subquery() && {
            let after = self.after_closing(self.index());
            !self.expression_continues(after) && !self.source.matches_any(after, &[",", "asc", "desc", "nulls"])
        };
        if is_wrapped { self.parenthesized_list(key) } else { self.list(key) }
    }

    /// The keys of CLUSTER BY, once to distribute by and once to sort by.
    pub(super) fn cluster_keys(&mut self) -> Result<(Vec<Expr>, Vec<OrderItem>)> {
        let keys = self.keys(Self::expression)?;
        let ascending = |key| Ok(OrderItem { expr: self.duplicate(key)?, descending: false, nulls_first: None });
        let order = keys.iter().map(ascending).collect::<Result<_>>()?;
        Ok((keys, order))
    }

    pub(super) fn order_item(&mut self) -> Result<OrderItem> {
        let expr = self.expression()?;
        let descending = self.descending();
        Ok(OrderItem { expr, descending, nulls_first: self.choose(&[("nulls first", true), ("nulls last", false)]) })
    }

    pub(super) fn descending(&mut self) -> bool {
        self.choose(&[("asc", false), ("desc", true)]).unwrap_or(false)
    }

    /// From ORDER BY to LIMIT.
    fn result_clauses(&mut self, query: Query) -> Result<Query> {
        if !self.at_any(&["order by", "cluster by", "distribute by", "sort by", "limit", "offset"]) {
            return Ok(query);
        }
        let Query { with, body: _, order_by, distribute_by, sort_by, limit, offset } = &query;
        let is_bare = with.is_empty() && order_by.is_empty() && distribute_by.is_empty() && sort_by.is_empty();
        let is_bare = is_bare && limit.is_none() && *offset == 0;
        let mut query = if is_bare { query } else { QueryBody::Nested(Box::new(query)).into() };
        query.order_by = self.after("order by", |parser| parser.keys(Self::order_item))?.unwrap_or_default();
        if !query.order_by.is_empty() && self.at_any(&["cluster by", "sort by"]) {
            return Err(self.error("a query with ORDER BY cannot have CLUSTER BY or SORT BY"));
        }
        if self.eat("cluster by") {
            (query.distribute_by, query.sort_by) = self.cluster_keys()?;
        } else {
            query.distribute_by =
                self.after("distribute by", |parser| parser.keys(Self::expression))?.unwrap_or_default();
            if query.order_by.is_empty() && self.eat("sort by") {
                query.sort_by = self.keys(Self::order_item)?;
            }
        }
        query.limit = self.after("limit", Self::integer)?;
        if let Some(offset) = query.limit
            && self.eat(",")
        {
            (query.offset, query.limit) = (offset, Some(self.integer()?));
        } else {
            query.offset = self.after("offset", Self::integer)?.unwrap_or(0);
        }
        Ok(query)
    }
}
