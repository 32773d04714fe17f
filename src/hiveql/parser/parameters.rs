//! The `?` marks of a statement.

use super::{Parser, Result};
use crate::ast::Position;
use crate::lexer::{Token, TokenKind};
use crate::{Parameter, ParseError};

fn is_mark(token: &&Token) -> bool {
    matches!(token.kind, TokenKind::Parameter(_))
}

pub(super) fn check_count(tokens: &[Token], values: usize) -> Result<()> {
    let marks = tokens.iter().filter(is_mark).count();
    if marks == values {
        return Ok(());
    }
    let position = tokens.iter().filter(is_mark).nth(values).map_or(Position::START, |token| token.position);
    Err(ParseError::new(position, format!("the statement has {marks} ? mark(s), but {values} value(s) were given")))
}

impl<'a> Parser<'a, '_> {
    /// The value of the `?` that is here.
    pub(super) fn parameter(&self) -> Option<&'a Parameter> {
        match self.kind(0) {
            TokenKind::Parameter(number) => self.source.parameters.get(*number),
            _ => None,
        }
    }

    /// The catalog keeps this part as text, which would lose the values.
    pub(super) fn refuse_parameters_from(&self, start: usize) -> Result<()> {
        match self.source.tokens.iter().take(self.index()).skip(start).find(is_mark) {
            Some(mark) => Err(ParseError::new(mark.position, "a view, a macro or a constraint cannot hold a ? mark")),
            None => Ok(()),
        }
    }
}
