//! A lambda's body as plain data, for its function's recipe.

use datafusion_common::ScalarValue;
use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_expr::expr::{Cast, InList, Like};
use datafusion_expr::{BinaryExpr, Case, Expr, Operator, binary_expr, ident, lit};
use serde::{Deserialize, Serialize};

use crate::error::bail;
use crate::{Error, Recipe, Result};

const OPERATORS: [Operator; 17] = {
    use Operator::*;
    [
        Eq,
        NotEq,
        Lt,
        LtEq,
        Gt,
        GtEq,
        IsDistinctFrom,
        IsNotDistinctFrom,
        And,
        Or,
        Plus,
        Minus,
        Multiply,
        Divide,
        Modulo,
        BitwiseAnd,
        BitwiseOr,
    ]
};

type Test = fn(Box<Expr>) -> Expr;
const TESTS: [Test; 7] =
    [Expr::Not, Expr::IsNull, Expr::IsNotNull, Expr::IsTrue, Expr::IsNotTrue, Expr::IsFalse, Expr::IsNotFalse];

/// The nodes of an expression, each after its operands, and with their number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Postfix<C>(Vec<(Node<C>, usize)>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Node<C> {
    Constant(C),
    /// To the type of this NULL.
    Cast(C),
    Call(Recipe<C>),
    Plain(Plain),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Plain {
    Column(String),
    /// A place in [`OPERATORS`].
    Operator(usize),
    /// A place in [`TESTS`].
    Test(usize),
    Case {
        has_subject: bool,
    },
    In {
        negated: bool,
    },
    Like,
    /// It cannot be built again, such as a function that a program has registered.
    Foreign(String),
}

impl<C> Postfix<C> {
    pub fn map_constants<D, E>(&self, convert: &dyn Fn(&C) -> Result<D, E>) -> Result<Postfix<D>, E> {
        let node = |(node, operands): &(Node<C>, usize)| {
            let node = match node {
                Node::Constant(value) => Node::Constant(convert(value)?),
                Node::Cast(null) => Node::Cast(convert(null)?),
                Node::Call(recipe) => Node::Call(recipe.map_constants(convert)?),
                Node::Plain(plain) => Node::Plain(plain.clone()),
            };
            Ok((node, *operands))
        };
        self.0.iter().map(node).collect::<Result<_, E>>().map(Postfix)
    }
}

impl Postfix<ScalarValue> {
    pub fn of(body: &Expr) -> Result<Self> {
        let mut nodes = vec![];
        body.clone().transform_up(|part| {
            let mut operands = 0;
            part.apply_children(|_| {
                operands += 1;
                Ok(TreeNodeRecursion::Continue)
            })?;
            let foreign = || Node::Plain(Plain::Foreign(part.variant_name().to_owned()));
            nodes.push((node_of(&part).unwrap_or_else(foreign), operands));
            Ok(Transformed::no(part))
        })?;
        Ok(Self(nodes))
    }

    pub fn expression(&self) -> Result<Expr> {
        let mut stack = vec![];
        for (node, count) in &self.0 {
            let operands = stack.split_off(stack.len().saturating_sub(*count));
            stack.push(match node {
                Node::Constant(value) => lit(value.clone()),
                Node::Call(recipe) => recipe.scalar()?.call(operands),
                Node::Cast(null) => {
                    let value = operands.into_iter().next().ok_or_else(misshapen)?;
                    Expr::Cast(Cast::new(value.into(), null.data_type()))
                }
                Node::Plain(Plain::Foreign(name)) => bail!("a lambda that holds {name} cannot run on a cluster"),
                Node::Plain(plain) => plain.expression(operands).ok_or_else(misshapen)?,
            });
        }
        stack.pop().ok_or_else(misshapen)
    }
}

fn misshapen() -> Error {
    Error("the recipe of a lambda is misshapen".into())
}

fn node_of(expr: &Expr) -> Option<Node<ScalarValue>> {
    Some(Node::Plain(match expr {
        Expr::Literal(value, _) => return Some(Node::Constant(value.clone())),
        Expr::Cast(cast) => return ScalarValue::try_new_null(cast.field.data_type()).ok().map(Node::Cast),
        Expr::ScalarFunction(call) => match Recipe::of_scalar(&call.func) {
            Some(recipe) => return Some(Node::Call(recipe.clone())),
            None => Plain::Foreign(format!("the function {}", call.name())),
        },
        Expr::Column(column) => Plain::Column(column.name.clone()),
        Expr::BinaryExpr(BinaryExpr { op, .. }) => Plain::Operator(OPERATORS.iter().position(|known| known == op)?),
        Expr::Case(case) => Plain::Case { has_subject: case.expr.is_some() },
        Expr::InList(list) => Plain::In { negated: list.negated },
        Expr::Like(Like { negated: false, escape_char: None, case_insensitive: false, .. }) => Plain::Like,
        _ => Plain::Test(TESTS.iter().position(|test| test(Box::default()).variant_name() == expr.variant_name())?),
    }))
}

impl Plain {
    fn expression(&self, operands: Vec<Expr>) -> Option<Expr> {
        let mut operands = operands.into_iter();
        Some(match self {
            Self::Column(name) => ident(name),
            Self::Operator(place) => binary_expr(operands.next()?, *OPERATORS.get(*place)?, operands.next()?),
            Self::Test(place) => TESTS.get(*place)?(operands.next()?.into()),
            Self::Case { has_subject } => {
                let mut operands = operands.map(Box::new);
                let subject = if *has_subject { operands.next() } else { None };
                let branches = (0..operands.len() / 2).filter_map(|_| operands.next().zip(operands.next())).collect();
                Expr::Case(Case::new(subject, branches, operands.next()))
            }
            Self::In { negated } => Expr::InList(InList::new(operands.next()?.into(), operands.collect(), *negated)),
            Self::Like => Expr::Like(Like::new(false, operands.next()?.into(), operands.next()?.into(), None, false)),
            Self::Foreign(_) => return None,
        })
    }
}
