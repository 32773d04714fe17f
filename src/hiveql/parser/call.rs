//! Function calls, the functions that have a syntax of their own, and windows.

use super::operators::{COMPARISON, call};
use super::{Parser, Result, parse_type};
use crate::ParseError;
use crate::ast::{Call, Expr, Frame, FrameBound, FrameUnits, Ident, Literal, Position, Window};

/// No HiveQL has `>` just after a minus sign, so the arrow needs no token of its own.
const ARROW: &str = "- >";

/// Each unit with the function that extracts it.
const TIME_UNITS: [(&str, &str); 10] = [
    ("year", "year"),
    ("quarter", "quarter"),
    ("month", "month"),
    ("week", "weekofyear"),
    ("day", "day"),
    ("dayofweek", "dayofweek"),
    ("dow", "dayofweek"),
    ("hour", "hour"),
    ("minute", "minute"),
    ("second", "second"),
];

/// The types whose names cast their one argument.
const CASTING_NAMES: [&str; 14] = [
    "binary",
    "decimal",
    "interval_year_month",
    "interval_day_time",
    "boolean",
    "tinyint",
    "smallint",
    "int",
    "bigint",
    "float",
    "double",
    "string",
    "date",
    "timestamp",
];

impl Parser<'_, '_> {
    pub(super) fn at_call(&self) -> bool {
        let is_qualified = self.ahead_is(1, &["."]) && self.ahead_is(3, &["("]) && self.is_name(2);
        (self.ahead_is(1, &["("]) || is_qualified) && (self.is_name(0) || self.at("like"))
    }

    pub(super) fn function(&mut self) -> Result<Expr> {
        let position = self.position();
        let inside = if self.eat("cast (") {
            self.cast(position)?
        } else if self.at("try_cast (") && self.holds(self.index() + 1, "as") {
            // Without AS, `try_cast` may be a script's own macro.
            self.expect("try_cast (")?;
            let value = self.expression()?;
            self.expect("as")?;
            let null = Expr::Cast { value: Box::new(Expr::Literal(Literal::Null)), ty: self.data_type()?, position };
            call("try_cast", position, vec![value, null])
        } else if self.at("struct (") && self.holds(self.index() + 1, "as") {
            self.expect("struct (")?;
            call("named_struct", position, self.named_fields()?)
        } else if self.eat("extract (") {
            let (_, function) = self.time_unit()?;
            self.expect("from")?;
            call(function, position, vec![self.expression()?])
        } else if self.at("position (") && self.holds(self.index() + 1, "in") {
            self.expect("position (")?;
            let part = self.nested(|parser| parser.operators(COMPARISON))?;
            self.expect("in")?;
            call("position", position, vec![part, self.expression()?])
        } else if self.eat("trim (") {
            self.trim(position)?
        } else {
            return Ok(cast_by_name(self.call()?));
        };
        self.expect(")")?;
        Ok(inside)
    }

    /// Whether `phrase` stands directly in the parentheses at `open`.
    fn holds(&self, open: usize, phrase: &str) -> bool {
        let mut index = open + 1;
        while index < self.source.tokens.len() && !self.source.matches_any(index, &[")", phrase]) {
            index = if self.source.written(index) == "(" { self.after_closing(index) } else { index + 1 };
        }
        self.source.matches(index, phrase)
    }

    /// Whether a call with a lambda starts so many tokens ahead. That tells `transform` and `exists` from the keywords.
    pub(super) fn has_lambda(&self, ahead: usize) -> bool {
        self.ahead_is(ahead + 1, &["("]) && self.holds(self.index() + ahead + 1, ARROW)
    }

    fn argument(&mut self) -> Result<Expr> {
        let is_list = self.at("(") && self.is_name(1);
        let names = || (1..).step_by(2).find(|&ahead| !self.is_name(ahead) || !self.ahead_is(ahead + 1, &[","]));
        let length = if is_list { names().map_or(0, |last| last + 2) } else { 1 };
        if !self.ahead_is(length, &[ARROW]) {
            return self.expression_or_star();
        }
        let parameters = if is_list { self.ident_list()? } else { vec![self.ident()?] };
        self.expect(ARROW)?;
        Ok(Expr::Lambda { parameters, body: Box::new(self.nested(Self::expression)?) })
    }

    /// The names and values of `a AS x, b`, by turns.
    fn named_fields(&mut self) -> Result<Vec<Expr>> {
        let mut count = 0;
        let fields = self.list(|parser| {
            let value = parser.expression()?;
            count += 1;
            let alias = parser.after("as", Self::word)?.map(str::to_owned);
            let name = alias.or_else(|| Some(value.own_name()?.name.clone())).unwrap_or_else(|| format!("col{count}"));
            Ok([Expr::Literal(Literal::String(name)), value])
        })?;
        Ok(fields.into_iter().flatten().collect())
    }

    fn cast(&mut self, position: Position) -> Result<Expr> {
        let value = self.expression()?;
        self.expect("as")?;
        let ty = self.data_type()?;
        let text = |text| Expr::Literal(Literal::String(text));
        Ok(match self.after("format", Self::string)? {
            Some(pattern) => call("cast_format", position, vec![value, text(pattern), text(ty.to_string())]),
            None => Expr::Cast { value: Box::new(value), ty, position },
        })
    }

    /// The unit's name, and the function that extracts it.
    fn time_unit(&mut self) -> Result<(&'static str, &'static str)> {
        let unit = TIME_UNITS.into_iter().find(|(unit, _)| self.eat(unit) || self.eat(&format!("{unit}s")));
        unit.ok_or_else(|| self.expected("YEAR, QUARTER, MONTH, WEEK, DAY, DAYOFWEEK, HOUR, MINUTE or SECOND"))
    }

    fn trim(&mut self, position: Position) -> Result<Expr> {
        let is_column = self.ahead_is(1, &[",", ")"]) || self.expression_continues(self.index() + 1);
        let sides = [("leading", "ltrim"), ("trailing", "rtrim"), ("both", "trim")];
        let side = if is_column { None } else { self.choose(&sides) };
        let mut args = if self.at_any(&["from", ")"]) { vec![] } else { self.list(Self::expression)? };
        if side.is_some() || self.at("from") {
            self.expect("from")?;
            args.insert(0, self.expression()?);
        }
        Ok(call(side.unwrap_or("trim"), position, args))
    }

    pub(super) fn call(&mut self) -> Result<Call> {
        let mut name = self.any_ident()?;
        if self.eat(".") {
            name.name = format!("{name}.{}", self.any_ident()?);
        }
        self.expect("(")?;
        let distinct = self.choose(&[("distinct", true), ("all", false)]).unwrap_or(false);
        let mut args = if self.at(")") { vec![] } else { self.list(Self::argument)? };
        match (name.name.as_str(), args.len()) {
            ("floor", 1) if self.eat("to") => name.name = format!("floor_{}", self.time_unit()?.0),
            ("substr" | "substring", 1) if self.eat("from") => {
                args.push(self.expression()?);
                args.extend(self.after("for", Self::expression)?);
            }
            _ => {}
        }
        let mut within_group = self.after("order by", |parser| parser.list(Self::order_item))?.unwrap_or_default();
        let inner_nulls = self.null_treatment();
        self.expect(")")?;
        let ignore_nulls = inner_nulls.or_else(|| self.null_treatment()).unwrap_or(false);
        if within_group.is_empty() && self.eat("within group (") {
            self.expect("order by")?;
            within_group = self.list(Self::order_item)?;
            self.expect(")")?;
        }
        let filter = self.after("filter ( where", Self::expression)?;
        if filter.is_some() {
            self.expect(")")?;
        }
        let over = self.after("over", Self::window)?;
        Ok(Call { name, args, distinct, ignore_nulls, within_group, filter, over })
    }

    fn null_treatment(&mut self) -> Option<bool> {
        self.choose(&[("ignore nulls", true), ("respect nulls", false)])
    }

    pub(super) fn window(&mut self) -> Result<Window> {
        let mut window = Window::default();
        if !self.eat("(") {
            return Ok(Window { base: Some(self.ident()?), ..window });
        }
        if self.is_name(0) && !self.ahead_is(1, &["by"]) && !self.at_any(&["rows", "range"]) {
            window.base = Some(self.ident()?);
        }
        if self.eat("cluster by") {
            (window.partition_by, window.order_by) = self.cluster_keys()?;
        } else {
            if self.eat_any(&["partition by", "distribute by"]) {
                window.partition_by = self.keys(Self::expression)?;
            }
            if self.eat_any(&["order by", "sort by"]) {
                window.order_by = self.keys(Self::order_item)?;
            }
        }
        if let Some(units) = self.choose(&[("rows", FrameUnits::Rows), ("range", FrameUnits::Range)]) {
            window.frame = Some(self.frame(units)?);
        }
        self.expect(")")?;
        Ok(window)
    }

    fn frame(&mut self, units: FrameUnits) -> Result<Frame> {
        let position = self.position();
        let has_end = self.eat("between");
        let start = self.frame_bound()?;
        let mut end = FrameBound::CurrentRow;
        if has_end {
            self.expect("and")?;
            end = self.frame_bound()?;
        }
        if start == FrameBound::Following(None) || end == FrameBound::Preceding(None) || row(start) > row(end) {
            return Err(ParseError::new(position, "this window frame starts after it ends"));
        }
        Ok(Frame { units, start, end })
    }

    fn frame_bound(&mut self) -> Result<FrameBound> {
        if self.eat("current row") {
            return Ok(FrameBound::CurrentRow);
        }
        let offset = if self.eat("unbounded") { None } else { Some(self.integer()?) };
        let bounds = [("preceding", FrameBound::Preceding(offset)), ("following", FrameBound::Following(offset))];
        self.choose(&bounds).ok_or_else(|| self.expected("PRECEDING or FOLLOWING"))
    }
}

/// Where a bound lies, counted from the current row.
fn row(bound: FrameBound) -> i128 {
    match bound {
        FrameBound::Preceding(offset) => -i128::from(offset.unwrap_or(u64::MAX)),
        FrameBound::CurrentRow => 0,
        FrameBound::Following(offset) => offset.unwrap_or(u64::MAX).into(),
    }
}

fn cast_by_name(mut call: Call) -> Expr {
    let Ident { name, position } = &call.name;
    let is_plain = !call.distinct && !call.ignore_nulls && call.over.is_none() && call.within_group.is_empty();
    if is_plain
        && call.filter.is_none()
        && call.args.len() == 1
        && CASTING_NAMES.contains(&name.as_str())
        && let Ok(ty) = parse_type(name)
        && let Some(value) = call.args.pop()
    {
        return Expr::Cast { value: Box::new(value), ty, position: *position };
    }
    Expr::Call(Box::new(call))
}
