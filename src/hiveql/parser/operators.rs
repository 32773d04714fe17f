//! The operators that bind tighter than NOT, parsed by sqlparser under a dialect with Hive's precedence.
//!
//! 1. sqlparser asks the dialect for each operand. Our rules parse it, since it may hold a HiveQL query, and hand back
//!    a numbered placeholder.
//! 2. sqlparser parses the standard operators between the placeholders. The dialect takes over those that are Hive's.
//! 3. `lower` turns sqlparser's tree into ours, with the operands put back.

use sqlparser::ast::{BinaryOperator, Expr as SqlExpr, Value};
use sqlparser::dialect::{Dialect, Precedence};
use sqlparser::parser::{Parser as SqlParser, ParserError};
use sqlparser::tokenizer::{Token as SqlToken, TokenWithSpan};

use super::{CLAUSE_STARTS, Parser, RESERVED, Result, Source};
use crate::ast::{Expr, Ident, Position};
use crate::lexer::TokenKind;
use crate::limits::{MAX_NESTING, MAX_TOKENS};
use crate::script::is_word;

const IS: u8 = 1;
const EQUALITY: u8 = 2;
pub(super) const COMPARISON: u8 = 3;

/// From the loosest to the tightest, in the order of Hive 4's grammar.
const LEVELS: [&[&str]; 9] = [
    &["is null", "is not", "is true", "is false", "is unknown"],
    &["=", "<>", "<=>", "is distinct from", "is not distinct from"],
    &[
        "<",
        "<=",
        ">",
        ">=",
        "like",
        "rlike",
        "regexp",
        "in",
        "between",
        "not like",
        "not rlike",
        "not regexp",
        "not in",
        "not between",
    ],
    &["|"],
    &["&"],
    &["||"],
    &["+", "-"],
    &["*", "/", "%", "div"],
    &["^"],
];

const COMPARISONS: [&str; 6] = ["=", "<>", "<", "<=", ">", ">="];

impl Source {
    pub(super) fn cursor(&self) -> SqlParser<'_> {
        let tokens = (0..self.tokens.len()).map(|index| TokenWithSpan::wrap(self.sqlparser_token(index))).collect();
        // Our own limit comes first.
        let recursion_limit = MAX_NESTING * (LEVELS.len() + 2);
        SqlParser::new(self).with_recursion_limit(recursion_limit).with_tokens_with_locations(tokens)
    }

    /// sqlparser is shown the operators that it is to parse, and nothing that it could take for syntax of its own.
    fn sqlparser_token(&self, index: usize) -> SqlToken {
        const KEYWORDS: [&str; 11] =
            ["AND", "BETWEEN", "FALSE", "IS", "LIKE", "NOT", "NULL", "REGEXP", "RLIKE", "TRUE", "UNKNOWN"];
        match self.spelling(index) {
            "=" => SqlToken::Eq,
            "<>" => SqlToken::Neq,
            "<=>" => SqlToken::Spaceship,
            "<" => SqlToken::Lt,
            "<=" => SqlToken::LtEq,
            ">" => SqlToken::Gt,
            ">=" => SqlToken::GtEq,
            "|" => SqlToken::Pipe,
            "&" => SqlToken::Ampersand,
            "||" => SqlToken::StringConcat,
            "+" => SqlToken::Plus,
            "-" => SqlToken::Minus,
            "*" => SqlToken::Mul,
            "/" => SqlToken::Div,
            "%" => SqlToken::Mod,
            "^" => SqlToken::Caret,
            text => match KEYWORDS.iter().find(|keyword| keyword.eq_ignore_ascii_case(text)) {
                Some(keyword) => SqlToken::make_keyword(keyword),
                None => SqlToken::Char('?'),
            },
        }
    }

    /// The level of the operator at the token `index`, from 1, or 0 if none is there.
    pub(super) fn precedence(&self, index: usize) -> u8 {
        if matches!(self.written(index), "," | ")") {
            return 0;
        }
        if self.is_ilike(index) {
            return COMPARISON;
        }
        let mut levels = LEVELS.iter().zip(1..LEVELS.len() as u8 + 1).rev();
        levels.find(|(operators, _)| self.matches_any(index, operators)).map_or(0, |(_, level)| level)
    }

    /// `ilike` is an alias unless an operand follows it.
    fn is_ilike(&self, index: usize) -> bool {
        let starts_operand = |index| match self.token(index).kind {
            TokenKind::End => false,
            TokenKind::Symbol => self.written(index) == "(",
            TokenKind::Word => {
                let clauses = [&RESERVED[..], &CLAUSE_STARTS, &["limit", "offset", "qualify"]];
                self.matches_any(index, &["null", "case", "all ("])
                    || !clauses.iter().any(|words| self.matches_any(index, words))
            }
            _ => true,
        };
        self.matches(index, "not ilike") || (self.matches(index, "ilike") && starts_operand(index + 1))
    }

    /// Runs one of our rules for sqlparser.
    fn placeholder(
        &self,
        cursor: &mut SqlParser,
        rule: impl FnOnce(&mut Parser) -> Result<Option<Expr>>,
    ) -> Option<std::result::Result<SqlExpr, ParserError>> {
        let mut parser = Parser { cursor, source: self };
        match rule(&mut parser).transpose()? {
            Ok(operand) => {
                let mut operands = self.operands.borrow_mut();
                operands.push(Some((operand, parser.position())));
                Some(Ok(SqlExpr::value(Value::Placeholder((operands.len() - 1).to_string()))))
            }
            Err(error) => {
                self.failure.replace(Some(error));
                Some(Err(ParserError::ParserError(String::new())))
            }
        }
    }
}

impl Dialect for Source {
    fn is_identifier_start(&self, character: char) -> bool {
        is_word(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        is_word(character)
    }

    fn get_next_precedence(&self, cursor: &SqlParser) -> Option<std::result::Result<u8, ParserError>> {
        Some(Ok(self.precedence(cursor.index())))
    }

    /// sqlparser asks this only for the right sides of LIKE and BETWEEN.
    fn prec_value(&self, _: Precedence) -> u8 {
        COMPARISON
    }

    fn parse_prefix(&self, cursor: &mut SqlParser) -> Option<std::result::Result<SqlExpr, ParserError>> {
        self.placeholder(cursor, |parser| parser.nested(Parser::operand).map(Some))
    }

    fn parse_infix(
        &self,
        cursor: &mut SqlParser,
        left: &SqlExpr,
        _: u8,
    ) -> Option<std::result::Result<SqlExpr, ParserError>> {
        self.placeholder(cursor, |parser| {
            parser.deepen()?;
            parser.hive_operator(left)
        })
    }
}

impl Parser<'_, '_> {
    /// An expression whose operators are all above the level `above`.
    pub(super) fn operators(&mut self, above: u8) -> Result<Expr> {
        match self.cursor.parse_subexpr(above) {
            Ok(tree) => Ok(self.lower(&tree)?.0),
            Err(_) => Err(self.source.failure.take().unwrap_or_else(|| self.expected("the rest of the condition"))),
        }
    }

    /// Parses the operator that is here, unless it is one for sqlparser.
    fn hive_operator(&mut self, left: &SqlExpr) -> Result<Option<Expr>> {
        let position = self.position();
        let level = self.source.precedence(self.index());
        if let Some(negated) = self.choose(&[("in", false), ("not in", true)]) {
            let value = Box::new(self.lower(left)?.0);
            let test = match self.at_subquery() {
                true => Expr::InSubquery { value, query: self.subquery()? },
                false => Expr::InList { value, list: self.nested(|parser| parser.expression_list())? },
            };
            return Ok(Some(negate_if(negated, test, position)));
        }
        let not = usize::from(self.at("not"));
        if self.ahead_is(not, &["like any (", "like all (", "ilike any (", "ilike all ("]) {
            return self.like_any(left).map(Some);
        }
        if let Some(negated) = self.choose(&[("ilike", false), ("not ilike", true)]) {
            let sides = [self.lower(left)?.0, self.nested(|parser| parser.operators(level))?];
            let lowered = sides.map(|side| call("lower", position, vec![side]));
            return Ok(Some(negate_if(negated, call("like", position, lowered.into()), position)));
        }
        let quantified = self.at_any(&COMPARISONS) && self.ahead_is(1, &["any (", "some (", "all ("]);
        // Hive 3 reads `a IS NULL = b IS NULL` as a comparison of two tests, and Hive 4 refuses it.
        let compares_tests = level == EQUALITY && matches!(left, SqlExpr::IsNull(_) | SqlExpr::IsNotNull(_));
        let (name, negated) = match self.choose(&[("is distinct from", true), ("is not distinct from", false)]) {
            Some(negated) => ("<=>".to_owned(), negated),
            None if quantified || compares_tests || self.at("div") => {
                let name = self.source.spelling(self.index()).to_lowercase();
                self.advance();
                (name, false)
            }
            None => return Ok(None),
        };
        let value = self.lower(left)?.0;
        if quantified {
            let all = self.advance().eq_ignore_ascii_case("all");
            let operator = Ident { name, position };
            return Ok(Some(Expr::Quantified { value: Box::new(value), operator, all, query: self.subquery()? }));
        }
        let right = self.nested(|parser| parser.operators(if compares_tests { IS - 1 } else { level }))?;
        Ok(Some(negate_if(negated, call(&name, position, vec![value, right]), position)))
    }

    fn like_any(&mut self, left: &SqlExpr) -> Result<Expr> {
        let position = self.position();
        let negated = self.eat("not");
        let ignores_case = self.advance().eq_ignore_ascii_case("ilike");
        let all = self.advance().eq_ignore_ascii_case("all");
        let value = self.lower(left)?.0;
        let patterns = self.nested(|parser| parser.expression_list())?;
        let compared = |text| if ignores_case { call("lower", position, vec![text]) } else { text };
        let args = [value].into_iter().chain(patterns).map(compared).collect();
        Ok(negate_if(negated, call(if all { "likeall" } else { "likeany" }, position, args), position))
    }

    /// A copy of `expr`, for the shorthands that name it twice. Copies of copies are counted, as they multiply.
    pub(super) fn duplicate(&self, expr: &Expr) -> Result<Expr> {
        let mut pending = vec![expr];
        while let Some(node) = pending.pop() {
            if node.is_subquery() {
                return Err(self.error("CLUSTER BY and GROUPING SETS cannot take a subquery"));
            }
            self.source.copied.set(self.source.copied.get() + 1);
            if self.source.copied.get() > MAX_TOKENS {
                return Err(self.error(format!("the statement expands to more than {MAX_TOKENS} terms")));
            }
            pending.extend(node.children());
        }
        Ok(expr.clone())
    }

    /// Our tree for sqlparser's, and the position after it, which is that of the next operator.
    #[recursive::recursive]
    fn lower(&self, tree: &SqlExpr) -> Result<(Expr, Position)> {
        let (name, negated, operands): (String, bool, Vec<&SqlExpr>) = match tree {
            SqlExpr::Value(value) => {
                let Value::Placeholder(number) = &value.value else { return Err(self.expected("an operand")) };
                let mut operands = self.source.operands.borrow_mut();
                let operand = number.parse().ok().and_then(|number: usize| operands.get_mut(number)?.take());
                return operand.ok_or_else(|| self.expected("an operand"));
            }
            SqlExpr::BinaryOp { op: BinaryOperator::StringConcat, .. } => ("concat".into(), false, concatenated(tree)),
            SqlExpr::BinaryOp { left, op, right } => (op.to_string(), false, vec![left, right]),
            SqlExpr::Between { expr, negated, low, high } => ("between".into(), *negated, vec![expr, low, high]),
            SqlExpr::Like { negated, any: false, expr, pattern, escape_char: None } => {
                ("like".into(), *negated, vec![expr, pattern])
            }
            SqlExpr::RLike { negated, expr, pattern, regexp: _ } => ("rlike".into(), *negated, vec![expr, pattern]),
            SqlExpr::IsNull(value) | SqlExpr::IsUnknown(value) => ("isnull".into(), false, vec![value]),
            SqlExpr::IsNotNull(value) | SqlExpr::IsNotUnknown(value) => ("isnotnull".into(), false, vec![value]),
            SqlExpr::IsTrue(value) => ("istrue".into(), false, vec![value]),
            SqlExpr::IsNotTrue(value) => ("isnottrue".into(), false, vec![value]),
            SqlExpr::IsFalse(value) => ("isfalse".into(), false, vec![value]),
            SqlExpr::IsNotFalse(value) => ("isnotfalse".into(), false, vec![value]),
            _ => return Err(self.expected("one of Hive's operators")),
        };
        let lowered = operands.into_iter().map(|operand| self.lower(operand));
        let (args, ends): (Vec<_>, Vec<Position>) = lowered.collect::<Result<_>>()?;
        let (operator, end) = (ends.first().copied().unwrap_or_default(), ends.last().copied().unwrap_or_default());
        Ok((negate_if(negated, call(&name, operator, args), operator), end))
    }

    /// Whether the expression that ends before the token `index` goes on there.
    pub(super) fn expression_continues(&self, index: usize) -> bool {
        self.source.token(index).kind != TokenKind::End
            && (self.source.precedence(index) > 0 || self.source.matches_any(index, &["and", "or", ".", "[", "::"]))
    }
}

/// The operands of `a || b || c`.
fn concatenated(mut tree: &SqlExpr) -> Vec<&SqlExpr> {
    let mut operands = Vec::new();
    while let SqlExpr::BinaryOp { left, op: BinaryOperator::StringConcat, right } = tree {
        operands.push(&**right);
        tree = left;
    }
    operands.push(tree);
    operands.reverse();
    operands
}

pub(super) fn call(name: &str, position: Position, args: Vec<Expr>) -> Expr {
    Expr::call(Ident { name: name.to_owned(), position }, args)
}

fn negate_if(negated: bool, test: Expr, position: Position) -> Expr {
    if negated { call("not", position, vec![test]) } else { test }
}

/// The flat AND (if `all`) or OR of one or more terms.
pub(super) fn join_terms(all: bool, terms: Vec<Expr>) -> Expr {
    let terms = match <[Expr; 1]>::try_from(terms) {
        Ok([only]) => return only,
        Err(terms) => terms,
    };
    let flat = terms.into_iter().flat_map(|term| match (all, term) {
        (true, Expr::And(inner)) | (false, Expr::Or(inner)) => inner,
        (_, term) => vec![term],
    });
    if all { Expr::And(flat.collect()) } else { Expr::Or(flat.collect()) }
}
