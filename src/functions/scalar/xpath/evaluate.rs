//! The values and operators of XPath 1.0.

use roxmltree::{Document, Node};

use super::library;
use super::parse::{Expr, Step, Test};
use crate::Result;
use crate::error::bail;

/// A node, or one of its attributes.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    node: Node<'a, 'a>,
    attribute: Option<usize>,
}

impl<'a> Item<'a> {
    fn of(node: Node<'a, 'a>) -> Self {
        Self { node, attribute: None }
    }

    fn document_order(&self) -> (u32, Option<usize>) {
        (self.node.id().get(), self.attribute)
    }

    pub fn name(self) -> &'a str {
        let attribute = self.attribute.and_then(|index| self.node.attributes().nth(index));
        attribute.map_or(self.node.tag_name().name(), |attribute| attribute.name())
    }

    /// The text of anything but an element or the root.
    pub fn own_text(self) -> Option<&'a str> {
        match self.attribute {
            Some(index) => self.node.attributes().nth(index).map(|attribute| attribute.value()),
            None if self.node.is_element() => None,
            None => self.node.text().or_else(|| self.node.pi()?.value),
        }
    }

    pub fn text(self) -> String {
        let within = || self.node.descendants().filter(Node::is_text).filter_map(|node| node.text()).collect();
        self.own_text().map_or_else(within, str::to_owned)
    }

    /// Nearest first.
    fn along(self, axis: &str) -> Vec<Self> {
        let (node, is_attribute) = (self.node, self.attribute.is_some());
        let everything = || node.document().descendants();
        let above = || node.ancestors().skip((!is_attribute).into());
        let nodes: Vec<_> = match axis {
            "self" => return vec![self],
            "parent" => above().take(1).collect(),
            "ancestor" => above().collect(),
            "ancestor-or-self" => return [self].into_iter().chain(above().map(Self::of)).collect(),
            "descendant-or-self" if is_attribute => return vec![self],
            // An element's attributes come before its children.
            "following" if is_attribute => everything().skip(node.id().get_usize() + 1).collect(),
            "following" => everything().skip(node.id().get_usize() + node.descendants().count()).collect(),
            "preceding" => {
                let before =
                    everything().take(node.id().get_usize()).filter(|other| above().all(|above| above != *other));
                before.collect::<Vec<_>>().into_iter().rev().collect()
            }
            _ if is_attribute => vec![],
            "attribute" => {
                return (0..node.attributes().len()).map(|index| Self { node, attribute: Some(index) }).collect();
            }
            "descendant" => node.descendants().skip(1).collect(),
            "descendant-or-self" => node.descendants().collect(),
            "following-sibling" => node.next_siblings().skip(1).collect(),
            "preceding-sibling" => node.prev_siblings().skip(1).collect(),
            _ => node.children().collect(),
        };
        nodes.into_iter().map(Self::of).collect()
    }

    fn passes(self, Step { axis, test, .. }: &Step) -> bool {
        match test {
            Test::Type("node") => true,
            _ if self.attribute.is_some() != (*axis == "attribute") => false,
            Test::Name(name) => self.node.is_element() && (name == "*" || name == self.name()),
            Test::Type("text") => self.node.is_text(),
            Test::Type("comment") => self.node.is_comment(),
            Test::Type(_) => self.node.is_pi(),
        }
    }
}

#[derive(Clone)]
pub enum Value<'a> {
    /// In the order of the document.
    Nodes(Vec<Item<'a>>),
    Text(String),
    Number(f64),
    Boolean(bool),
}

impl<'a> Value<'a> {
    fn from_unordered(mut nodes: Vec<Item<'a>>) -> Self {
        nodes.sort_by_key(Item::document_order);
        nodes.dedup_by_key(|item| item.document_order());
        Self::Nodes(nodes)
    }

    pub fn nodes(self) -> Result<Vec<Item<'a>>> {
        let Self::Nodes(nodes) = self else { bail!("'{}' is used as nodes", self.text()) };
        Ok(nodes)
    }

    pub fn text(&self) -> String {
        match self {
            Self::Nodes(nodes) => nodes.first().map(|node| node.text()).unwrap_or_default(),
            Self::Text(text) => text.clone(),
            Self::Number(number) => (number + 0.0).to_string().replace("inf", "Infinity"),
            Self::Boolean(value) => value.to_string(),
        }
    }

    pub fn number(&self) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Boolean(value) => u8::from(*value).into(),
            _ => {
                let text = self.text();
                let plain = Some(text.trim()).filter(|text| text.chars().all(|c| matches!(c, '0'..='9' | '.' | '-')));
                plain.and_then(|text| text.parse().ok()).unwrap_or(f64::NAN)
            }
        }
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Nodes(nodes) => !nodes.is_empty(),
            Self::Text(text) => !text.is_empty(),
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::Boolean(value) => *value,
        }
    }

    /// Nodes compare as any one of them does.
    fn compare(&self, operator: &str, other: &Self) -> bool {
        let is_equality = matches!(operator, "=" | "!=");
        let order = match (self, other) {
            (Self::Boolean(_), Self::Nodes(_)) | (Self::Nodes(_), Self::Boolean(_)) => {
                self.is_true().partial_cmp(&other.is_true())
            }
            (Self::Nodes(nodes), _) => {
                return nodes.iter().any(|node| Self::Text(node.text()).compare(operator, other));
            }
            (_, Self::Nodes(nodes)) => {
                return nodes.iter().any(|node| self.compare(operator, &Self::Text(node.text())));
            }
            (Self::Boolean(_), _) | (_, Self::Boolean(_)) if is_equality => {
                self.is_true().partial_cmp(&other.is_true())
            }
            (Self::Text(left), Self::Text(right)) if is_equality => left.partial_cmp(right),
            _ => self.number().partial_cmp(&other.number()),
        };
        order.map_or(operator == "!=", |order| match operator {
            "=" => order.is_eq(),
            "!=" => order.is_ne(),
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            _ => order.is_ge(),
        })
    }
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub item: Item<'a>,
    /// From 1.
    pub position: usize,
    pub size: usize,
}

pub fn evaluate<'a>(expr: &Expr, document: &'a Document<'a>) -> Result<Value<'a>> {
    Context { item: Item::of(document.root()), position: 1, size: 1 }.evaluate(expr)
}

fn filter<'a>(mut items: Vec<Item<'a>>, predicates: &[Expr]) -> Result<Vec<Item<'a>>> {
    for predicate in predicates {
        let size = items.len();
        for (item, position) in std::mem::take(&mut items).into_iter().zip(1..) {
            let passes = match (Context { item, position, size }).evaluate(predicate)? {
                Value::Number(wanted) => wanted == position as f64,
                value => value.is_true(),
            };
            items.extend(passes.then_some(item));
        }
    }
    Ok(items)
}

impl<'a> Context<'a> {
    fn evaluate(self, expr: &Expr) -> Result<Value<'a>> {
        Ok(match expr {
            Expr::Number(number) => Value::Number(*number),
            Expr::Text(text) => Value::Text(text.clone()),
            Expr::Root => Value::Nodes(vec![Item::of(self.item.node.document().root())]),
            Expr::Context => Value::Nodes(vec![self.item]),
            Expr::Binary(operator, left, right) => binary(operator, self.evaluate(left)?, self.evaluate(right)?)?,
            Expr::Call(name, arguments) => library::call(
                name,
                &arguments.iter().map(|argument| self.evaluate(argument)).collect::<Result<Vec<_>>>()?,
                self,
            )?,
            Expr::Filter(nodes, predicates) => Value::Nodes(filter(self.evaluate(nodes)?.nodes()?, predicates)?),
            Expr::Step(from, step) => {
                let mut found = vec![];
                for item in self.evaluate(from)?.nodes()? {
                    let mut items = item.along(step.axis);
                    items.retain(|item| item.passes(step));
                    found.extend(filter(items, &step.predicates)?);
                }
                Value::from_unordered(found)
            }
        })
    }
}

fn binary<'a>(operator: &str, left: Value<'a>, right: Value<'a>) -> Result<Value<'a>> {
    Ok(match operator {
        "|" => Value::from_unordered([left.nodes()?, right.nodes()?].concat()),
        "or" => Value::Boolean(left.is_true() || right.is_true()),
        "and" => Value::Boolean(left.is_true() && right.is_true()),
        "+" => Value::Number(left.number() + right.number()),
        "-" => Value::Number(left.number() - right.number()),
        "*" => Value::Number(left.number() * right.number()),
        "div" => Value::Number(left.number() / right.number()),
        "mod" => Value::Number(left.number() % right.number()),
        _ => Value::Boolean(left.compare(operator, &right)),
    })
}
