//! Builds the syntax tree. This file has the entry points and the steps that every rule shares.

mod alter;
mod call;
mod create;
mod data_source;
mod dml;
mod expr;
mod iceberg;
mod operators;
mod parameters;
mod query;
mod relation;
mod show;
mod statement;
#[cfg(test)]
pub(crate) mod tests;
mod types;
mod values;
mod view;

use std::cell::{Cell, RefCell};

use combdb_types::HiveType;

use crate::ast::{Expr, Ident, Position, Properties, Query, Statement, TableName, WithText};
use crate::lexer::{Token, TokenKind, skip_blanks, tokenize};
use crate::limits::{MAX_HEIGHT, MAX_NESTING, check_length};
use crate::{Parameter, ParseError, command};

type Result<T> = std::result::Result<T, ParseError>;

/// Parses one statement, whose variables are already substituted.
pub fn parse_statement(text: &str) -> Result<Statement> {
    parse_statement_with(text, &[])
}

/// As [`parse_statement`], with a value for each `?`.
pub fn parse_statement_with(text: &str, parameters: &[Parameter]) -> Result<Statement> {
    let start = skip_blanks(text);
    if command::is_command(start) {
        if !parameters.is_empty() {
            return Err(ParseError::new(Position::START, "a command such as SET or dfs takes no parameters"));
        }
        check_length(text)?;
        let position = Position::START.after(&text[..text.len() - start.len()]);
        return command::parse(start, position).map(Statement::Command);
    }
    parse_all(text, parameters, |parser| {
        let statement = parser.statement()?;
        parser.eat(";");
        Ok(statement)
    })
}

/// Parses a query, such as the text of a view.
pub fn parse_query(text: &str) -> Result<Query> {
    parse_all(text, &[], |parser| parser.query())
}

/// Parses an expression, such as the text of a DEFAULT or a CHECK.
pub fn parse_expression(text: &str) -> Result<Expr> {
    parse_all(text, &[], |parser| parser.expression())
}

/// Parses the name of a type, such as `map<string,int>`.
pub fn parse_type(text: &str) -> Result<HiveType> {
    parse_all(text, &[], |parser| parser.data_type())
}

fn parse_all<T>(text: &str, parameters: &[Parameter], rule: impl FnOnce(&mut Parser) -> Result<T>) -> Result<T> {
    let (tokens, position) = tokenize(text)?;
    parameters::check_count(&tokens, parameters.len())?;
    let source = Source {
        text: text.to_owned(),
        tokens,
        parameters: parameters.to_vec(),
        end: Token { kind: TokenKind::End, range: text.len()..text.len(), position },
        nesting: Cell::default(),
        height: Cell::default(),
        copied: Cell::default(),
        operands: RefCell::default(),
        failure: RefCell::default(),
    };
    let mut parser = Parser { cursor: &mut source.cursor(), source: &source };
    let node = rule(&mut parser)?;
    if !parser.at_end() {
        return Err(parser.expected("the end of the statement"));
    }
    Ok(node)
}

/// A statement's tokens and the state of their parse. It is also sqlparser's dialect: see `operators`.
#[derive(Debug)]
struct Source {
    text: String,
    tokens: Vec<Token>,
    parameters: Vec<Parameter>,
    end: Token,
    /// The rules now running, one inside another.
    nesting: Cell<usize>,
    /// The height of the tree that the innermost of them has built so far.
    height: Cell<usize>,
    /// The nodes that `duplicate` has made.
    copied: Cell<usize>,
    /// The operands that sqlparser's placeholders stand for, each with the position after it.
    operands: RefCell<Vec<Option<(Expr, Position)>>>,
    /// Carries our error through sqlparser, whose own has no position.
    failure: RefCell<Option<ParseError>>,
}

impl Source {
    fn token(&self, index: usize) -> &Token {
        self.tokens.get(index).unwrap_or(&self.end)
    }

    fn written(&self, index: usize) -> &str {
        &self.text[self.token(index).range.clone()]
    }

    /// What rules match a token by: its text, with one spelling for each operator.
    fn spelling(&self, index: usize) -> &str {
        match self.written(index) {
            "!" => "not",
            "==" => "=",
            "!=" => "<>",
            text => text,
        }
    }

    /// Whether `phrase`, keywords and symbols with a space between them, is written from the token `index` on.
    fn matches(&self, index: usize, phrase: &str) -> bool {
        phrase.split(' ').zip(index..).all(|(word, index)| self.spelling(index).eq_ignore_ascii_case(word))
    }

    fn matches_any(&self, index: usize, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.matches(index, phrase))
    }
}

/// The words that shape a statement, and so name nothing unless they are in backticks or after a dot. Hive 2 reserved
/// many more (`date`, `user`, `range`), which older scripts use as names.
const RESERVED: [&str; 33] = [
    "all",
    "and",
    "as",
    "between",
    "case",
    "cross",
    "distinct",
    "else",
    "except",
    "exists",
    "false",
    "from",
    "group",
    "having",
    "in",
    "inner",
    "insert",
    "intersect",
    "is",
    "join",
    "like",
    "not",
    "null",
    "on",
    "or",
    "order",
    "select",
    "then",
    "true",
    "union",
    "using",
    "when",
    "where",
];

/// What may follow an expression or a table, and so is no alias unless AS comes first.
const CLAUSE_STARTS: [&str; 28] = [
    "anti join",
    "cluster by",
    "distribute by",
    "end",
    "full",
    "lateral",
    "left",
    "map",
    "minus",
    "natural",
    "outer",
    "partition",
    "recordreader",
    "recordwriter",
    "reduce",
    "regexp",
    "right",
    "rlike",
    "row format",
    "semi join",
    "set",
    "sort by",
    "tablesample",
    "uniquejoin",
    "window",
    "with",
    "rows between",
    "range between",
];

/// Our rules, over sqlparser's parser, which holds the place in the tokens.
struct Parser<'a, 'b> {
    cursor: &'a mut sqlparser::parser::Parser<'b>,
    source: &'a Source,
}

impl<'a> Parser<'a, '_> {
    fn index(&self) -> usize {
        self.cursor.index()
    }

    fn kind(&self, ahead: usize) -> &'a TokenKind {
        &self.source.token(self.index() + ahead).kind
    }

    fn position(&self) -> Position {
        self.source.token(self.index()).position
    }

    fn at_end(&self) -> bool {
        *self.kind(0) == TokenKind::End
    }

    /// Steps over one token, and returns it as it is written.
    fn advance(&mut self) -> &'a str {
        let written = self.source.written(self.index());
        self.cursor.advance_token();
        written
    }

    fn at(&self, phrase: &str) -> bool {
        self.source.matches(self.index(), phrase)
    }

    fn at_any(&self, phrases: &[&str]) -> bool {
        self.source.matches_any(self.index(), phrases)
    }

    fn ahead_is(&self, ahead: usize, phrases: &[&str]) -> bool {
        self.source.matches_any(self.index() + ahead, phrases)
    }

    fn eat(&mut self, phrase: &str) -> bool {
        let found = self.at(phrase);
        if found {
            phrase.split(' ').for_each(|_| self.cursor.advance_token());
        }
        found
    }

    fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    /// Steps over the first of the phrases that is here, and returns what it means.
    fn choose<T: Clone>(&mut self, meanings: &[(&str, T)]) -> Option<T> {
        meanings.iter().find(|(phrase, _)| self.eat(phrase)).map(|(_, meaning)| meaning.clone())
    }

    fn expect(&mut self, phrase: &str) -> Result<()> {
        match phrase.split(' ').find(|word| !self.eat(word)) {
            Some(word) if word.len() == 1 => Err(self.expected(&format!("'{word}'"))),
            Some(word) => Err(self.expected(&word.to_uppercase())),
            None => Ok(()),
        }
    }

    /// Runs `rule` if `phrase` is here to introduce it.
    fn after<T>(&mut self, phrase: &str, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.eat(phrase).then(|| rule(self)).transpose()
    }

    fn expected(&self, what: &str) -> ParseError {
        let shown = self.source.tokens.len().saturating_sub(self.index()).min(2) + 1;
        let near = (self.index()..).take(shown).map(|index| match self.source.written(index) {
            "" => "'<EOF>'".to_owned(),
            text => format!("'{}'", text.chars().take(40).take_while(|&next| next != '\n').collect::<String>()),
        });
        self.error(format!("cannot recognize input near {}: expected {what}", near.collect::<Vec<_>>().join(" ")))
    }

    fn error(&self, message: impl Into<String>) -> ParseError {
        ParseError::new(self.position(), message)
    }

    /// Fails, by name, if one of these phrases of Hive's is here.
    fn refuse(&self, phrases: &[&str]) -> Result<()> {
        match phrases.iter().find(|phrase| self.at(phrase)) {
            Some(phrase) => Err(self.error(format!("{} is not supported", phrase.to_uppercase()))),
            None => Ok(()),
        }
    }

    /// Runs a rule that may come round to itself, within the limits of nesting and height.
    #[recursive::recursive]
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let Source { nesting, height, .. } = self.source;
        if nesting.get() == MAX_NESTING {
            return Err(self.error(format!("the statement is nested more than {MAX_NESTING} deep")));
        }
        nesting.set(nesting.get() + 1);
        let siblings = height.replace(0);
        let node = rule(self)?;
        self.deepen()?;
        height.set(height.get().max(siblings));
        nesting.set(nesting.get() - 1);
        Ok(node)
    }

    /// Counts a node that a loop puts on top of the tree so far.
    fn deepen(&self) -> Result<()> {
        let height = &self.source.height;
        height.set(height.get() + 1);
        if height.get() > MAX_HEIGHT {
            return Err(self.error(format!("more than {MAX_HEIGHT} operators or joins are chained")));
        }
        Ok(())
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn parenthesized<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let node = rule(self)?;
        self.expect(")")?;
        Ok(node)
    }

    fn parenthesized_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.parenthesized(|parser| parser.list(item))
    }

    /// A parenthesized list that may be `()`.
    fn possibly_empty_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.eat("( )") { Ok(vec![]) } else { self.parenthesized_list(item) }
    }

    /// The index of the token after the `)` that closes the `(` at `open`.
    fn after_closing(&self, open: usize) -> usize {
        let mut depth = 0;
        let closing = (open..self.source.tokens.len()).find(|&index| {
            depth += i32::from(self.source.written(index) == "(") - i32::from(self.source.written(index) == ")");
            depth == 0
        });
        closing.map_or(self.source.tokens.len(), |index| index + 1)
    }

    /// The text from the token `start` to the last one that was read.
    fn text_from(&self, start: usize) -> &'a str {
        let end = self.source.token(self.index().saturating_sub(1)).range.end;
        self.source.text.get(self.source.token(start).range.start..end).unwrap_or_default()
    }

    fn with_text<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<WithText<T>> {
        let start = self.index();
        let node = rule(self)?;
        self.refuse_parameters_from(start)?;
        Ok(WithText { node, text: self.text_from(start).to_owned() })
    }

    fn is_name(&self, ahead: usize) -> bool {
        match self.kind(ahead) {
            TokenKind::Word => !self.ahead_is(ahead, &RESERVED),
            kind => matches!(kind, TokenKind::QuotedName(_)),
        }
    }

    /// Any word, reserved or not, in the case in which it is written.
    fn word(&mut self) -> Result<&'a str> {
        match self.kind(0) {
            TokenKind::Word => Ok(self.advance()),
            TokenKind::QuotedName(name) => {
                self.advance();
                Ok(name)
            }
            _ => Err(self.expected("a name")),
        }
    }

    /// A name in a place where no keyword can stand.
    fn any_ident(&mut self) -> Result<Ident> {
        let position = self.position();
        Ok(Ident { name: lower_case(self.word()?), position })
    }

    fn ident(&mut self) -> Result<Ident> {
        if *self.kind(0) == TokenKind::Word && !self.is_name(0) {
            return Err(self.expected("a name (a reserved word needs `backticks`)"));
        }
        self.any_ident()
    }

    fn ident_list(&mut self) -> Result<Vec<Ident>> {
        self.parenthesized_list(Self::ident)
    }

    fn optional_ident_list(&mut self) -> Result<Vec<Ident>> {
        if self.at("(") { self.ident_list() } else { Ok(vec![]) }
    }

    /// `[[AS] name]`
    fn alias(&mut self) -> Result<Option<Ident>> {
        let ends_item = *self.kind(1) == TokenKind::End || self.ahead_is(1, &[",", ")", "from"]);
        let is_clause = self.at_any(&CLAUSE_STARTS) || self.at_any(&["limit", "offset", "qualify"]) && !ends_item;
        (self.eat("as") || self.is_name(0) && !is_clause).then(|| self.ident()).transpose()
    }

    fn table_name(&mut self) -> Result<TableName> {
        if self.at("spark_catalog .") && self.ahead_is(3, &["."]) {
            self.expect("spark_catalog .")?;
        }
        let first = self.ident()?;
        if self.eat(".") {
            return Ok(TableName { database: Some(first), name: self.any_ident()? });
        }
        // Hive's SHOW CREATE TABLE prints `database.table` in one pair of backticks.
        Ok(match first.name.split_once('.') {
            Some((database, name)) if !database.is_empty() && !name.is_empty() => {
                let part = |name: &str| Ident { name: name.to_owned(), position: first.position };
                TableName { database: Some(part(database)), name: part(name) }
            }
            _ => TableName { database: None, name: first },
        })
    }

    fn at_string(&self) -> bool {
        matches!(self.kind(0), TokenKind::String(_)) || matches!(self.parameter(), Some(Parameter::String(_)))
    }

    fn string(&mut self) -> Result<String> {
        let ((TokenKind::String(text), _) | (_, Some(Parameter::String(text)))) = (self.kind(0), self.parameter())
        else {
            return Err(self.expected("a quoted string"));
        };
        self.advance();
        Ok(text.clone())
    }

    fn integer<T: std::str::FromStr>(&mut self) -> Result<T> {
        let value = match self.parameter() {
            Some(Parameter::Integer(value)) => value.to_string().parse(),
            _ => self.source.written(self.index()).parse(),
        };
        let value = value.map_err(|_| self.expected("a whole number in range"))?;
        self.advance();
        Ok(value)
    }

    fn properties(&mut self) -> Result<Properties> {
        self.possibly_empty_list(|parser| {
            let key = parser.string()?;
            parser.expect("=")?;
            Ok((key, parser.string()?))
        })
    }

    fn properties_after(&mut self, phrase: &str) -> Result<Properties> {
        Ok(self.after(phrase, Self::properties)?.unwrap_or_default())
    }
}

/// The letter after a backslash keeps its case, since the name may be a regex, where `\D` is not `\d`.
fn lower_case(name: &str) -> String {
    if !name.contains('\\') {
        return name.to_lowercase();
    }
    let mut lowered = String::with_capacity(name.len());
    let mut characters = name.chars();
    while let Some(character) = characters.next() {
        lowered.extend(character.to_lowercase());
        if character == '\\' {
            lowered.extend(characters.next());
        }
    }
    lowered
}
