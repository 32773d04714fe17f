//! The rows after the word VALUES.

use super::{Parser, Result};
use crate::ParseError;
use crate::ast::{Expr, Ident, Query, QueryBody, Relation, Select, SelectItem};

impl Parser<'_, '_> {
    /// As in Hive 4, the first row may name the columns: `VALUES (1 AS a), (2)`.
    pub(super) fn values(&mut self) -> Result<Query> {
        let position = self.position();
        let (rows, names) = self.named_rows()?;
        let query = Query::from(QueryBody::Values(rows));
        if names.iter().all(Option::is_none) {
            return Ok(query);
        }
        let item = |(index, name): (usize, Option<Ident>)| SelectItem {
            expr: Expr::Column(Ident::new(format!("col{}", index + 1))),
            aliases: Vec::from_iter(name),
        };
        Ok(QueryBody::Select(Box::new(Select {
            distinct: false,
            items: names.into_iter().enumerate().map(item).collect(),
            transform: None,
            from: Some(Relation::Subquery { query: Box::new(query), alias: None, columns: vec![] }),
            filter: None,
            group_by: None,
            having: None,
            windows: vec![],
            qualify: None,
            position,
        }))
        .into())
    }

    pub(super) fn rows(&mut self) -> Result<Vec<Vec<Expr>>> {
        Ok(self.named_rows()?.0)
    }

    #[expect(clippy::type_complexity)]
    fn named_rows(&mut self) -> Result<(Vec<Vec<Expr>>, Vec<Option<Ident>>)> {
        let (first, names): (Vec<_>, Vec<_>) = self
            .parenthesized_list(|parser| Ok((parser.expression_or_default()?, parser.after("as", Self::ident)?)))?
            .into_iter()
            .unzip();
        let mut rows = vec![first];
        while self.eat(",") {
            let position = self.position();
            let row = self.parenthesized_list(Self::expression_or_default)?;
            if row.len() != names.len() {
                return Err(ParseError::new(
                    position,
                    format!("this row has {} values, and the first has {}", row.len(), names.len()),
                ));
            }
            rows.push(row);
        }
        Ok((rows, names))
    }
}
