//! The functions of XPath 1.0, but for those of ids, languages and namespaces.

use super::evaluate::{Context, Value};
use crate::Result;
use crate::error::bail;
use crate::scalar::string::translate;

pub fn call<'a>(name: &str, arguments: &[Value<'a>], context: Context<'a>) -> Result<Value<'a>> {
    use Value::{Boolean, Number, Text};
    let implied = [Value::Nodes(vec![context.item])];
    let round = |value: &Value| (value.number() + 0.5).floor().copysign(value.number());
    Ok(match (name, if arguments.is_empty() { &implied } else { arguments }) {
        ("true" | "false", _) => Boolean(name == "true"),
        ("last", _) => Number(context.size as f64),
        ("position", _) => Number(context.position as f64),
        ("count", [Value::Nodes(nodes)]) => Number(nodes.len() as f64),
        ("sum", [Value::Nodes(nodes)]) => Number(nodes.iter().fold(0.0, |sum, node| sum + Text(node.text()).number())),
        ("name" | "local-name", [Value::Nodes(nodes)]) => Text(nodes.first().map_or("", |node| node.name()).to_owned()),
        ("boolean", [value]) => Boolean(value.is_true()),
        ("not", [value]) => Boolean(!value.is_true()),
        ("number", [value]) => Number(value.number()),
        ("floor", [value]) => Number(value.number().floor()),
        ("ceiling", [value]) => Number(value.number().ceil()),
        ("round", [value]) => Number(round(value)),
        ("string", [text]) => Text(text.text()),
        ("string-length", [text]) => Number(text.text().chars().count() as f64),
        ("normalize-space", [text]) => Text(text.text().split_ascii_whitespace().collect::<Vec<_>>().join(" ")),
        ("concat", [_, _, ..]) => Text(arguments.iter().map(Value::text).collect()),
        ("contains", [text, part]) => Boolean(text.text().contains(&part.text())),
        ("starts-with", [text, part]) => Boolean(text.text().starts_with(&part.text())),
        ("substring-before", [text, part]) => {
            Text(text.text().split_once(&part.text()).unwrap_or_default().0.to_owned())
        }
        ("substring-after", [text, part]) => {
            Text(text.text().split_once(&part.text()).unwrap_or_default().1.to_owned())
        }
        ("substring", [text, start, length @ ..]) if length.len() < 2 => {
            let positions = round(start)..length.first().map_or(f64::INFINITY, |length| round(start) + round(length));
            Text(
                text.text()
                    .chars()
                    .zip(1..)
                    .filter(|(_, at)| positions.contains(&f64::from(*at)))
                    .map(|(c, _)| c)
                    .collect(),
            )
        }
        ("translate", [text, from, to]) => Text(translate(&text.text(), &from.text(), &to.text()).collect()),
        _ => bail!("XPath has no function {name} for these arguments"),
    })
}
