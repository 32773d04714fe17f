//! The syntax of XPath 1.0.

use crate::{Error, Result};

/// Paths nest, and chains of operators too, by one level for each.
const MAX_PARTS: usize = 200;
/// From the loosest to the tightest. An operator that starts another comes after it.
const OPERATORS: [&[&str]; 6] =
    [&["or"], &["and"], &["=", "!="], &["<=", ">=", "<", ">"], &["+", "-"], &["*", "div", "mod"]];
const AXES: [&str; 12] = [
    "ancestor-or-self",
    "ancestor",
    "attribute",
    "child",
    "descendant-or-self",
    "descendant",
    "following-sibling",
    "following",
    "parent",
    "preceding-sibling",
    "preceding",
    "self",
];
const NODE_TYPES: [&str; 4] = ["node", "text", "comment", "processing-instruction"];

pub enum Expr {
    Number(f64),
    Text(String),
    Root,
    Context,
    Binary(&'static str, Box<Expr>, Box<Expr>),
    Call(String, Vec<Expr>),
    /// Nodes, and the predicates that they must pass.
    Filter(Box<Expr>, Vec<Expr>),
    Step(Box<Expr>, Step),
}

pub struct Step {
    pub axis: &'static str,
    pub test: Test,
    pub predicates: Vec<Expr>,
}

pub enum Test {
    /// A local name, or `*`.
    Name(String),
    Type(&'static str),
}

pub fn parse(path: &str) -> Result<Expr> {
    let mut parser = Parser { rest: path, parts: 0 };
    match parser.binary(0) {
        Some(expr) if parser.rest.trim().is_empty() => Ok(expr),
        _ if parser.parts > MAX_PARTS => Err(Error(format!("an XPath has at most {MAX_PARTS} parts"))),
        _ => Err(Error(format!("the XPath '{path}' is not understood from '{}'", parser.rest))),
    }
}

struct Parser<'a> {
    rest: &'a str,
    parts: usize,
}

fn any_node(from: Expr, axis: &'static str) -> Expr {
    Expr::Step(from.into(), Step { axis, test: Test::Type("node"), predicates: vec![] })
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.expect(token).is_some()
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.rest = self.rest.trim_start().strip_prefix(token)?;
        Some(())
    }

    fn count_part(&mut self) -> Option<()> {
        self.parts += 1;
        (self.parts <= MAX_PARTS).then_some(())
    }

    /// The name that comes next, which may be empty, and what follows it.
    fn peek_name(&self) -> (&'a str, &'a str) {
        let text = self.rest.trim_start();
        let in_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.');
        let starts_name = text.starts_with(|c: char| c.is_alphabetic() || c == '_');
        let (name, rest) =
            text.split_at(if starts_name { text.find(|c| !in_name(c)).unwrap_or(text.len()) } else { 0 });
        (name, rest.trim_start())
    }

    fn binary(&mut self, level: usize) -> Option<Expr> {
        let Some(operators) = OPERATORS.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.eat(operator)) {
            left = Expr::Binary(operator, left.into(), self.binary(level + 1)?.into());
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Expr> {
        self.count_part()?;
        if self.eat("-") {
            return Some(Expr::Binary("*", Expr::Number(-1.0).into(), self.unary()?.into()));
        }
        let path = self.path()?;
        Some(if self.eat("|") { Expr::Binary("|", path.into(), self.unary()?.into()) } else { path })
    }

    fn path(&mut self) -> Option<Expr> {
        self.rest = self.rest.trim_start();
        let (name, after) = self.peek_name();
        let is_number = self.rest.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit());
        let is_call = after.starts_with('(') && !NODE_TYPES.contains(&name);
        let mut path = if is_number || is_call || self.rest.starts_with(['"', '\'']) {
            let (primary, predicates) = (self.primary()?, self.predicates()?);
            if predicates.is_empty() { primary } else { Expr::Filter(primary.into(), predicates) }
        } else if let Some(after) = self.rest.strip_prefix('/') {
            if !after.trim_start().starts_with(|c: char| c.is_alphabetic() || "/_.@*".contains(c)) {
                self.rest = after;
            }
            Expr::Root
        } else {
            self.step(Expr::Context)?
        };
        while self.eat("/") {
            path = if self.eat("/") { any_node(path, "descendant-or-self") } else { path };
            path = self.step(path)?;
        }
        Some(path)
    }

    fn primary(&mut self) -> Option<Expr> {
        if let Some(quote) = ["\"", "'"].into_iter().find(|quote| self.eat(quote)) {
            let (text, rest) = self.rest.split_once(quote)?;
            self.rest = rest;
            return Some(Expr::Text(text.to_owned()));
        }
        let (name, after) = self.peek_name();
        let Some(after) = after.strip_prefix('(') else {
            let end = self.rest.find(|c| !matches!(c, '0'..='9' | '.')).unwrap_or(self.rest.len());
            let (number, rest) = self.rest.split_at(end);
            self.rest = rest;
            return number.parse().ok().map(Expr::Number);
        };
        self.rest = after;
        let mut arguments = vec![];
        while !self.eat(")") {
            if !arguments.is_empty() {
                self.expect(",")?;
            }
            arguments.push(self.binary(0)?);
        }
        match (name, arguments.len()) {
            ("", 1) => arguments.pop(),
            ("", _) => None,
            _ => Some(Expr::Call(name.to_owned(), arguments)),
        }
    }

    fn predicates(&mut self) -> Option<Vec<Expr>> {
        let mut predicates = vec![];
        while self.eat("[") {
            predicates.push(self.binary(0)?);
            self.expect("]")?;
        }
        Some(predicates)
    }

    fn step(&mut self, from: Expr) -> Option<Expr> {
        self.count_part()?;
        if let Some((_, axis)) = [("..", "parent"), (".", "self")].into_iter().find(|(dots, _)| self.eat(dots)) {
            return Some(any_node(from, axis));
        }
        let axis = match self.peek_name() {
            (name, after) if after.starts_with("::") => {
                self.rest = &after[2..];
                AXES.into_iter().find(|axis| *axis == name)?
            }
            _ if self.eat("@") => "attribute",
            _ => "child",
        };
        Some(Expr::Step(from.into(), Step { axis, test: self.test()?, predicates: self.predicates()? }))
    }

    fn test(&mut self) -> Option<Test> {
        // A prefix is passed over.
        self.rest = self.peek_name().1.strip_prefix(':').unwrap_or(self.rest);
        if self.eat("*") {
            return Some(Test::Name("*".to_owned()));
        }
        let (name, after) = Some(self.peek_name()).filter(|(name, _)| !name.is_empty())?;
        self.rest = after;
        if self.eat("(") {
            self.expect(")")?;
            return NODE_TYPES.into_iter().find(|known| *known == name).map(Test::Type);
        }
        Some(Test::Name(name.to_owned()))
    }
}
