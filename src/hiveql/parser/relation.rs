//! What FROM reads: tables, subqueries, joins and lateral views.

use super::operators::call;
use super::{Parser, Result};
use crate::ast::{
    Call, Expr, Ident, Insert, Join, JoinCondition, JoinKind, LateralView, NumberSuffix, Properties, Relation,
    TableName, TableRef, TableSample, UniqueJoinInput, WithText,
};
use crate::lexer::TokenKind;

const JOINS: [(&str, JoinKind); 14] = [
    (",", JoinKind::Inner),
    ("join", JoinKind::Inner),
    ("inner join", JoinKind::Inner),
    ("cross join", JoinKind::Inner),
    ("left join", JoinKind::Left),
    ("left outer join", JoinKind::Left),
    ("right join", JoinKind::Right),
    ("right outer join", JoinKind::Right),
    ("full join", JoinKind::Full),
    ("full outer join", JoinKind::Full),
    ("left semi join", JoinKind::LeftSemi),
    ("semi join", JoinKind::LeftSemi),
    ("left anti join", JoinKind::LeftAnti),
    ("anti join", JoinKind::LeftAnti),
];

pub(super) fn shared_source() -> Relation {
    let name = TableName { database: None, name: Ident::new(Insert::SHARED_SOURCE) };
    Relation::Table(Box::new(TableRef::new(name)))
}

impl Parser<'_, '_> {
    pub(super) fn relation(&mut self) -> Result<Relation> {
        if self.eat("uniquejoin") {
            return self.list(Self::unique_join_input).map(Relation::UniqueJoin);
        }
        let mut left = self.join_input()?;
        while let Some(kind) = self.choose(&JOINS) {
            let right = self.join_input()?;
            let condition = if self.eat("on") {
                JoinCondition::On(self.expression()?)
            } else {
                self.after("using", Self::ident_list)?.map_or(JoinCondition::None, JoinCondition::Using)
            };
            self.deepen()?;
            left = self.lateral_views(Relation::Join(Box::new(Join { left, right, kind, condition })))?;
        }
        if self.at("natural") {
            return Err(self.error("NATURAL JOIN is not supported: name the columns with USING"));
        }
        Ok(left)
    }

    /// A table or a subquery with its lateral views, or a join in parentheses.
    pub(super) fn join_input(&mut self) -> Result<Relation> {
        let input = if self.at_subquery() {
            let query = self.subquery()?;
            Relation::Subquery { query, alias: self.alias()?, columns: self.optional_ident_list()? }
        } else if self.at("(") {
            self.nested(|parser| parser.parenthesized(Self::relation))?
        } else if self.eat("table ( values") {
            let query = Box::new(self.values()?);
            self.expect(")")?;
            Relation::Subquery { query, alias: self.alias()?, columns: self.optional_ident_list()? }
        } else if self.at("values (") {
            self.advance();
            let query = Box::new(self.values()?);
            Relation::Subquery { query, alias: self.alias()?, columns: self.optional_ident_list()? }
        } else if self.ahead_is(1, &["( on"]) {
            let name = self.source.written(self.index());
            return Err(self.error(format!("the partitioned table function {name} is not supported")));
        } else {
            Relation::Table(Box::new(self.table()?))
        };
        self.lateral_views(input)
    }

    fn table(&mut self) -> Result<TableRef> {
        let (start, position) = (self.index(), self.position());
        let (path, mut properties) = match self.files_in_format() {
            Some((path, properties)) => (Some(path), properties),
            None => (self.at_string().then(|| self.string()).transpose()?, Vec::new()),
        };
        let (name, path) = if let Some(node) = path {
            let path = WithText { node, text: self.text_from(start).to_owned() };
            (TableName { database: None, name: Ident { name: name_of_files(&path.node), position } }, Some(path))
        } else {
            (self.table_name()?, None)
        };
        let part = if name.database.is_some() { self.after(".", Self::any_ident)? } else { None };
        properties.extend(self.properties_of_read()?);
        let mut as_of = self.as_of()?;
        let mut sample = self.after("tablesample", |parser| parser.parenthesized(Self::sample))?;
        as_of = as_of.map_or_else(|| self.as_of(), |given| Ok(Some(given)))?;
        let alias = self.alias()?;
        if sample.is_none() {
            sample = self.after("tablesample", |parser| parser.parenthesized(Self::sample))?;
        }
        Ok(TableRef { name, path, properties, part, as_of, sample, alias })
    }

    /// `[('key'='value', ...)]`
    pub(super) fn properties_of_read(&mut self) -> Result<Properties> {
        let has_properties = self.at("(") && matches!(self.kind(1), TokenKind::String(_));
        if has_properties { self.properties() } else { Ok(vec![]) }
    }

    fn sample(&mut self) -> Result<TableSample> {
        if self.eat("bucket") {
            let count = self.source.written(self.index() + 3).parse().unwrap_or(u32::MAX);
            let bucket = self.size("the bucket to sample", 1, count)?;
            self.expect("out of")?;
            let of = self.integer()?;
            let on = self.after("on", |parser| parser.list(Self::expression))?.unwrap_or_default();
            return Ok(TableSample::Bucket { bucket, of, on });
        }
        let amount = self.source.written(self.index());
        if self.ahead_is(1, &["rows"]) {
            let rows = self.integer()?;
            self.advance();
            return Ok(TableSample::Rows(rows));
        }
        if self.ahead_is(1, &["percent"]) && *self.kind(0) == TokenKind::Number(NumberSuffix::None) {
            if !amount.parse().is_ok_and(|percent: f64| percent <= 100.0) {
                return Err(self.error("a sample's percentage must be from 0 to 100"));
            }
            self.advance();
            self.advance();
            return Ok(TableSample::Percent(amount.to_owned()));
        }
        let bytes =
            byte_length(amount).ok_or_else(|| self.expected("BUCKET, n PERCENT, n ROWS or a size like 100M"))?;
        self.advance();
        Ok(TableSample::Bytes(bytes))
    }

    fn unique_join_input(&mut self) -> Result<UniqueJoinInput> {
        let preserve = self.eat("preserve");
        Ok(UniqueJoinInput { preserve, table: self.table()?, keys: self.expression_list()? })
    }

    pub(super) fn lateral_views(&mut self, mut input: Relation) -> Result<Relation> {
        while self.eat_any(&["lateral", ", lateral"]) {
            self.deepen()?;
            let view = if self.at("table") { self.lateral_table(input)? } else { self.lateral_view(input)? };
            input = Relation::LateralView(Box::new(view));
        }
        Ok(input)
    }

    fn lateral_view(&mut self, input: Relation) -> Result<LateralView> {
        self.expect("view")?;
        let outer = self.eat("outer");
        let call = self.call()?;
        let alias = self.ident()?;
        let mut columns = Vec::from_iter(self.after("as", Self::ident)?);
        while !columns.is_empty() && self.is_name(1) && !self.at(", lateral") && self.eat(",") {
            columns.push(self.ident()?);
        }
        Ok(LateralView { input, outer, call, alias, columns })
    }

    /// `LATERAL TABLE(VALUES (a, b), ...)` is `LATERAL VIEW inline(array(struct(a, b), ...))`.
    fn lateral_table(&mut self, input: Relation) -> Result<LateralView> {
        let position = self.position();
        self.expect("table ( values")?;
        let rows: Vec<Expr> = self.rows()?.into_iter().map(|row| call("struct", position, row)).collect();
        self.expect(")")?;
        self.eat("as");
        let call = Call::plain(Ident { name: "inline".into(), position }, vec![call("array", position, rows)]);
        Ok(LateralView { input, outer: false, call, alias: self.ident()?, columns: self.optional_ident_list()? })
    }
}

/// `trips` for `data/Trips.csv.gz`, and for `data/trips/*.csv`.
fn name_of_files(path: &str) -> String {
    let stems = path.rsplit('/').filter_map(|name| name.split('.').next());
    let mut plain = stems.filter(|stem| !stem.is_empty() && !stem.contains(['*', '?', '[', '{', '=']));
    plain.next().unwrap_or("files").to_lowercase()
}

fn byte_length(text: &str) -> Option<u64> {
    let (digits, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let power = "bkmg".find(&unit.to_ascii_lowercase())?;
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}
