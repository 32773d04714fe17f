//! Expressions: OR, AND and NOT at the top, and the operands at the bottom. `operators` has the levels between.

use combdb_types::HiveType;

use super::operators::{call, join_terms};
use super::{Parser, Result};
use crate::Parameter;
use crate::ast::{Expr, IntervalUnit, Literal, NumberSuffix, PartitionValue, Star};
use crate::lexer::TokenKind;

const INTERVAL_UNITS: [(&str, IntervalUnit); 14] = [
    ("year to month", IntervalUnit::YearToMonth),
    ("day to second", IntervalUnit::DayToSecond),
    ("year", IntervalUnit::Year),
    ("years", IntervalUnit::Year),
    ("month", IntervalUnit::Month),
    ("months", IntervalUnit::Month),
    ("day", IntervalUnit::Day),
    ("days", IntervalUnit::Day),
    ("hour", IntervalUnit::Hour),
    ("hours", IntervalUnit::Hour),
    ("minute", IntervalUnit::Minute),
    ("minutes", IntervalUnit::Minute),
    ("second", IntervalUnit::Second),
    ("seconds", IntervalUnit::Second),
];

impl Parser<'_, '_> {
    pub(super) fn expression(&mut self) -> Result<Expr> {
        // Each expression of a list starts its own count of height.
        let siblings = self.source.height.replace(0);
        let expression = self.terms("or", |parser| parser.terms("and", Self::negation))?;
        self.source.height.set(self.source.height.get().max(siblings));
        Ok(expression)
    }

    fn terms(&mut self, keyword: &str, term: impl Fn(&mut Self) -> Result<Expr>) -> Result<Expr> {
        let mut terms = Vec::new();
        let mut tallest = 0;
        loop {
            terms.push(term(self)?);
            tallest = tallest.max(self.source.height.replace(0));
            if !self.eat(keyword) {
                self.source.height.set(tallest);
                return Ok(join_terms(keyword == "and", terms));
            }
        }
    }

    fn negation(&mut self) -> Result<Expr> {
        let position = self.position();
        if self.eat("not") {
            return Ok(call("not", position, vec![self.nested(Self::negation)?]));
        }
        self.operators(0)
    }

    /// `(a, b)`
    pub(super) fn expression_list(&mut self) -> Result<Vec<Expr>> {
        self.parenthesized_list(Self::expression)
    }

    /// What stands between two binary operators.
    pub(super) fn operand(&mut self) -> Result<Expr> {
        let position = self.position();
        if let Some(name) = self.choose(&[("-", "negative"), ("+", "positive"), ("~", "~")]) {
            return Ok(call(name, position, vec![self.nested(Self::operand)?]));
        }
        if self.at("not") {
            return self.negation();
        }
        let mut value = self.atom()?;
        loop {
            if self.eat(".") {
                value = Expr::Field { base: Box::new(value), name: self.any_ident()? };
            } else if self.eat("[") {
                value = Expr::Index { base: Box::new(value), index: Box::new(self.expression()?) };
                self.expect("]")?;
            } else if self.eat("::") {
                // Those who write this name a string so.
                let is_text = self.eat("text") || (!self.ahead_is(1, &["("]) && self.eat("varchar"));
                let ty = if is_text { HiveType::String } else { self.data_type()? };
                value = Expr::Cast { value: Box::new(value), ty, position };
            } else {
                return Ok(value);
            }
            self.deepen()?;
        }
    }

    fn atom(&mut self) -> Result<Expr> {
        let position = self.position();
        if let Some(parameter) = self.parameter() {
            self.advance();
            return Ok(parameter.expression(position));
        }
        if let Some(literal) = self.literal()? {
            return Ok(self.with_unit(Expr::Literal(literal)));
        }
        if self.at_subquery() {
            return self.subquery().map(Expr::Subquery);
        }
        if self.at("(") {
            return Ok(match <[Expr; 1]>::try_from(self.expression_list()?) {
                Ok([only]) => self.with_unit(only),
                Err(fields) => call("struct", position, fields),
            });
        }
        if self.at("exists") && self.has_lambda(0) {
            return self.function();
        }
        if self.eat("exists") {
            return self.subquery().map(Expr::Exists);
        }
        if self.eat("case") {
            return self.case();
        }
        if self.at_interval() {
            return self.interval();
        }
        if self.at_call() {
            return self.function();
        }
        if self.at_any(&["current_date", "current_timestamp"]) {
            return Ok(Expr::call(self.ident()?, vec![]));
        }
        if !self.is_name(0) {
            return Err(self.expected("an expression"));
        }
        self.ident().map(Expr::Column)
    }

    fn literal(&mut self) -> Result<Option<Literal>> {
        Ok(match self.kind(0) {
            TokenKind::String(_) => Some(Literal::String(self.string()?)),
            TokenKind::Parameter(_) => self.parameter().and_then(Parameter::literal).inspect(|_| {
                self.advance();
            }),
            TokenKind::Number(suffix) => {
                let text = self.advance().trim_end_matches(char::is_alphabetic).to_owned();
                Some(Literal::Number { text, suffix: *suffix })
            }
            TokenKind::Word if matches!(self.kind(1), TokenKind::String(_)) && self.is_name(0) => {
                let types = [
                    ("date", HiveType::Date),
                    ("timestamp", HiveType::Timestamp),
                    ("timestamp_ntz", HiveType::Timestamp),
                    ("timestamplocaltz", HiveType::TimestampLocalTz),
                ];
                self.choose(&types).map(|ty| Ok(Literal::Typed { ty, text: self.string()? })).transpose()?
            }
            _ => self.choose(&[
                ("null", Literal::Null),
                ("true", Literal::Boolean(true)),
                ("false", Literal::Boolean(false)),
            ]),
        })
    }

    pub(super) fn signed_literal(&mut self) -> Result<Literal> {
        let signed = matches!(self.kind(1), TokenKind::Number(_));
        let sign = signed.then(|| self.choose(&[("-", "-"), ("+", "")])).flatten().unwrap_or_default();
        match self.literal()? {
            Some(Literal::Number { text, suffix }) => Ok(Literal::Number { text: format!("{sign}{text}"), suffix }),
            Some(literal) => Ok(literal),
            None => Err(self.expected("a constant")),
        }
    }

    /// A constant as it is written.
    pub(super) fn constant(&mut self) -> Result<String> {
        Ok(match self.signed_literal()? {
            Literal::Null => PartitionValue::DEFAULT_PARTITION.to_owned(),
            Literal::Boolean(value) => value.to_string(),
            Literal::Number { text, .. } | Literal::String(text) | Literal::Typed { text, .. } => text,
        })
    }

    fn case(&mut self) -> Result<Expr> {
        let operand = if self.at("when") { None } else { Some(Box::new(self.expression()?)) };
        let mut branches = Vec::new();
        while branches.is_empty() || self.at("when") {
            self.expect("when")?;
            let condition = self.expression()?;
            self.expect("then")?;
            branches.push((condition, self.expression()?));
        }
        let otherwise = self.after("else", Self::expression)?.map(Box::new);
        self.expect("end")?;
        Ok(Expr::Case { operand, branches, otherwise })
    }

    /// A unit makes an interval of a constant, as in `1 day` and `('1-2') year to month`. After anything else it is an
    /// alias.
    fn with_unit(&mut self, value: Expr) -> Expr {
        let constant =
            matches!(value, Expr::Literal(Literal::String(_) | Literal::Number { suffix: NumberSuffix::None, .. }));
        match (constant && *self.kind(0) == TokenKind::Word).then(|| self.choose(&INTERVAL_UNITS)).flatten() {
            Some(unit) => Expr::Interval { value: Box::new(value), unit },
            None => value,
        }
    }

    /// `interval` may also be the name of a column.
    fn at_interval(&self) -> bool {
        let unit_at = |ahead| INTERVAL_UNITS.iter().any(|(unit, _)| self.ahead_is(ahead, &[unit]));
        self.at("interval")
            && (matches!(self.kind(1), TokenKind::String(_) | TokenKind::Number(_) | TokenKind::Parameter(_))
                || self.ahead_is(1, &["("])
                || self.is_name(1) && unit_at(2)
                || self.ahead_is(1, &["-", "+"]) && unit_at(3))
    }

    fn interval(&mut self) -> Result<Expr> {
        self.expect("interval")?;
        let position = self.position();
        let sign = self.choose(&[("-", "negative"), ("+", "positive")]);
        let value = match self.literal()? {
            Some(literal) => Expr::Literal(literal),
            None if self.at("(") => self.parenthesized(Self::expression)?,
            None => Expr::Column(self.ident()?),
        };
        let units = "YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, YEAR TO MONTH or DAY TO SECOND";
        let unit = self.choose(&INTERVAL_UNITS).ok_or_else(|| self.expected(units))?;
        let interval = Expr::Interval { value: Box::new(value), unit };
        Ok(match sign {
            Some(name) => call(name, position, vec![interval]),
            None => interval,
        })
    }

    /// An expression, `*` or `table.*`.
    pub(super) fn expression_or_star(&mut self) -> Result<Expr> {
        let position = self.position();
        if self.is_name(0) && self.ahead_is(1, &["."]) && self.ahead_is(3, &[". *"]) {
            // The database adds nothing: a table goes by its own name in a query.
            self.advance();
            self.advance();
        }
        let table = if self.ahead_is(1, &[". *"]) && self.is_name(0) { Some(self.ident()?) } else { None };
        if self.eat(if table.is_some() { ". *" } else { "*" }) {
            let leaves_out = self.at("except (") && self.is_name(2) && self.ahead_is(3, &[",", ")"]);
            let except =
                if leaves_out { self.after("except", |parser| parser.with_text(Self::ident_list))? } else { None };
            return Ok(Expr::Star(Box::new(Star { table, except, position })));
        }
        self.expression()
    }

    /// A cell of VALUES, or the right side of an assignment.
    pub(super) fn expression_or_default(&mut self) -> Result<Expr> {
        let position = self.position();
        if self.at("default") && !self.expression_continues(self.index() + 1) {
            self.advance();
            return Ok(Expr::Default(position));
        }
        self.expression()
    }
}
