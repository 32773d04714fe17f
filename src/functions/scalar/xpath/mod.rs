//! XPath 1.0 over XML text. Names match by their local part, whatever their namespace.

mod evaluate;
mod library;
mod parse;

use combdb_types::HiveType;
use roxmltree::Document;

use self::evaluate::Value;
use self::parse::{Expr, parse};
use crate::call::Call;
use crate::error::bail;
use crate::kernel::{Append, Bool, Compiled, DOUBLE, Text, compiled};
use crate::registry::define;
use crate::{Error, Result, Typed, cast};

/// The parser of XML recurses once for each level.
const MAX_DEPTH: usize = 200;

define! { Scalar:
    "xpath", "xpath(xml, path)", "The text nodes and attributes that match, as an array." => |call| {
        call.strings((Text, path()), |(xml, path), texts| {
            query(xml, path, |value| {
                let Value::Nodes(nodes) = value else { bail!("the path must give nodes") };
                texts.extend(nodes.iter().filter_map(|node| node.own_text()).map(Some));
                Ok(())
            })?
        })
    };
    "xpath_string", "xpath_string(xml, path)", "The text of the first match."
        => |call| call.write((Text, path()), |(xml, path), out| -> Result<Option<()>> {
            query(xml, path, |value| (!xml.is_empty()).then(|| out.push_str(&value.text())))
        });
    "xpath_boolean", "xpath_boolean(xml, path)", "Whether the path is true, or matches anything."
        => |call| call.map((Text, path()), Bool, |(xml, path)| query(xml, path, |value| value.is_true()));
    "xpath_double" | "xpath_number", "xpath_double(xml, path)", "The path's number, or NaN."
        => |call| number(call, &HiveType::Double);
    "xpath_float", "xpath_float(xml, path)", "The path's number as a FLOAT, or NaN." => |call| number(call, &HiveType::Float);
    "xpath_long", "xpath_long(xml, path)", "The path's number as a BIGINT, or 0." => |call| number(call, &HiveType::BigInt);
    "xpath_int", "xpath_int(xml, path)", "The path's number as an INT, or 0." => |call| number(call, &HiveType::Int);
    "xpath_short", "xpath_short(xml, path)", "The path's number as a SMALLINT, or 0."
        => |call| number(call, &HiveType::SmallInt);
}

/// An empty path matches nothing.
fn path() -> Compiled<Option<Expr>> {
    compiled(|path| (!path.is_empty()).then(|| parse(path)).transpose())
}

fn number(call: Call, ty: &HiveType) -> Result<Typed> {
    let environment = call.environment;
    cast(call.map((Text, path()), DOUBLE, |(xml, path)| query(xml, path, |value| value.number()))?, ty, environment)
}

fn query<T>(xml: &str, path: &Option<Expr>, read: impl FnOnce(Value) -> T) -> Result<T> {
    let path = match path {
        Some(path) if !xml.is_empty() => path,
        _ => return Ok(read(Value::Nodes(vec![]))),
    };
    if depth(xml) > MAX_DEPTH {
        bail!("the XML is nested more than {MAX_DEPTH} deep");
    }
    let document = Document::parse(xml).map_err(|cause| Error(format!("bad XML: {cause}")))?;
    evaluate::evaluate(path, &document).map(read)
}

/// The deepest nesting of elements, if the XML is well formed.
fn depth(mut xml: &str) -> usize {
    let (mut depth, mut deepest) = (0_usize, 0);
    while let Some((_, tag)) = xml.split_once('<') {
        let opaque =
            [("!--", "-->"), ("![CDATA[", "]]>"), ("?", "?>")].into_iter().find(|(start, _)| tag.starts_with(start));
        if let Some((start, end)) = opaque {
            xml = tag[start.len()..].split_once(end).map_or("", |(_, rest)| rest);
            continue;
        }
        let mut quote = None;
        let end = tag.find(|c| {
            quote = if quote == Some(c) { None } else { quote.or(Some(c).filter(|c| matches!(c, '"' | '\''))) };
            quote.is_none() && c == '>'
        });
        let (inside, rest) = tag.split_at(end.unwrap_or(tag.len()));
        depth =
            if inside.starts_with('/') { depth.saturating_sub(1) } else { depth + usize::from(!inside.ends_with('/')) };
        (xml, deepest) = (rest, deepest.max(depth));
    }
    deepest
}
