//! Values out of JSON text, which is scanned in place: no tree is built.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewBuilder};
use combdb_formats::serdes::Span;
use combdb_formats::{JsonScanner, MAX_JSON_DEPTH, unescape_json};
use combdb_types::value::{self, ColumnBuilder};
use combdb_types::{Column, HiveType};

use crate::call::Call;
use crate::error::bail;
use crate::kernel::{Append, Input, Text, compiled};
use crate::registry::define;
use crate::table::Push;
use crate::{Error, Result, Typed, cast};

define! { Scalar:
    "get_json_object", "get_json_object(json, path)",
        "The value at a path such as `$.a[0].b` or `$.a[*].b`, as text; NULL if it is absent or the JSON is bad." => get;
    "json_read", "json_read(json, type)", "The JSON as a value of a type such as `'array<struct<a:int>>'`." => json_read;
}

fn get(mut call: Call) -> Result<Typed> {
    let Some(path) = call.constant_text(1).ok().and_then(steps).filter(|path| matches!(path[..], [Step::Key(_), ..]))
    else {
        return call.write((Text, compiled(|path| Ok(steps(path)))), |(json, path), out| {
            write_found(Found::One(json.trim_start().as_bytes()), path.as_ref()?, out)
        });
    };
    call.expect_count(2..=2)?;
    Text.prepare(&mut call, 0)?;
    call.unary(HiveType::String, move |texts| {
        let (members, mut value) = (Members::of(texts), Vec::new());
        let mut values = BinaryViewBuilder::with_capacity(texts.len());
        for (json, members) in texts.as_string_view().iter().zip(members.of_each_row()) {
            value.clear();
            let written = json.and_then(|json| match (json.as_bytes(), &path[..]) {
                (json @ [b'{', ..], [Step::Key(name), rest @ ..]) => {
                    let [_, found] = members.iter().rfind(|[key, _]| is_named(&json[key.range()], name))?;
                    match rest {
                        [] => write_plain(&json[found.range()], &mut value),
                        _ => write_found(Found::One(&json[found.range()]), rest, &mut value),
                    }
                }
                _ => write_found(Found::One(json.trim_start().as_bytes()), &path, &mut value),
            });
            written.map_or(Ok(()), |()| values.try_append_value(&value))?;
            written.unwrap_or_else(|| values.append_null());
        }
        Ok(Arc::new(values.finish().to_string_view()?))
    })
}

fn write_found(start: Found, path: &[Step], out: &mut Vec<u8>) -> Option<()> {
    match path.iter().try_fold(start, Found::step)? {
        Found::One(value) if path.is_empty() && !matches!(value, [b'{' | b'[', ..]) => None,
        Found::One(value) => write_plain(value, out),
        Found::Many(values) => {
            write_each(b"[]", out, |each| values.into_iter().try_for_each(|value| each(None, value)))
        }
    }
}

/// Where the keys and values of a column of objects lie. A row that is no valid object has none.
#[derive(Default)]
struct Members {
    spans: Vec<[Span; 2]>,
    ends: Vec<usize>,
}

impl Members {
    /// Queries take several members from one column, one call after another. So each thread keeps its last.
    fn of(texts: &ArrayRef) -> Rc<Self> {
        type Scanned = (Weak<dyn Array>, Rc<Members>);
        thread_local! {
            static LAST: Cell<Option<Scanned>> = const { Cell::new(None) };
        }
        let column = Arc::downgrade(texts);
        let known = LAST.take().filter(|(last, _)| last.ptr_eq(&column));
        let members = known.map_or_else(|| Rc::new(Self::scan(texts)), |(_, members)| members);
        LAST.set(Some((column, members.clone())));
        members
    }

    fn scan(texts: &ArrayRef) -> Self {
        let mut members = Self::default();
        for json in texts.as_string_view().iter().map(|json| json.unwrap_or_default().as_bytes()) {
            let start = members.spans.len();
            let member = |scanner: &mut JsonScanner| {
                members.spans.push([scanner.key()?, scanner.value(MAX_JSON_DEPTH)?]);
                Some(())
            };
            if JsonScanner::new(json, (0..json.len()).into()).items(b"{}", member).is_none() {
                members.spans.truncate(start);
            }
            members.ends.push(members.spans.len());
        }
        members
    }

    fn of_each_row(&self) -> impl Iterator<Item = &[[Span; 2]]> {
        self.ends.iter().scan(0, |start, &end| Some(&self.spans[std::mem::replace(start, end)..end]))
    }
}

/// Calls `each` with the quoted key, if this is an object, and the text of each value.
pub fn for_each<'a>(json: &'a [u8], mut each: impl FnMut(Option<&'a [u8]>, &'a [u8]) -> Option<()>) -> Option<()> {
    let mut scanner = JsonScanner::new(json, (0..json.len()).into());
    let is_object = scanner.peek()? == b'{';
    scanner.items(if is_object { b"{}" } else { b"[]" }, |scanner| {
        let key = if is_object { Some(&json[scanner.key()?.range()]) } else { None };
        each(key, &json[scanner.value(MAX_JSON_DEPTH)?.range()])
    })
}

/// Appends what a string holds. As in Hive, a backslash may come before any character.
pub fn unquote(quoted: &[u8], out: &mut Vec<u8>) {
    let inner = &quoted[1..quoted.len() - 1];
    if !inner.contains(&b'\\') {
        return out.extend_from_slice(inner);
    }
    let (mut strict, mut bytes) = (vec![], quoted.iter());
    while let Some(&byte) = bytes.next() {
        match (byte, bytes.as_slice()) {
            (b'\\', [next, ..]) if !br#""\bfnrtu"#.contains(next) => {}
            (b'\\', _) => strict.extend([&byte].into_iter().chain(bytes.next())),
            _ => strict.push(byte),
        }
    }
    let mut text = vec![];
    let is_valid = unescape_json(&strict, &mut text).is_ok();
    out.push_str(&String::from_utf8_lossy(if is_valid { &text } else { inner }));
}

pub fn is_named(quoted: &[u8], name: &str) -> bool {
    // Keys are too short for a call of memchr or memcmp to pay.
    if quoted.iter().all(|byte| *byte != b'\\') {
        return quoted.len() == name.len() + 2
            && quoted[1..].iter().zip(name.bytes()).all(|(own, wanted)| *own == wanted);
    }
    let mut key = vec![];
    unquote(quoted, &mut key);
    key == name.as_bytes()
}

/// A string without its quotes, and anything else as compact JSON. `None` for null.
pub fn write_plain(value: &[u8], out: &mut Vec<u8>) -> Option<()> {
    match value {
        b"null" => return None,
        [b'"', ..] => unquote(value, out),
        _ => write_compact(value, out)?,
    }
    Some(())
}

fn write_compact(value: &[u8], out: &mut Vec<u8>) -> Option<()> {
    match value {
        [b'{', ..] => write_each(b"{}", out, |each| for_each(value, each))?,
        [b'[', ..] => write_each(b"[]", out, |each| for_each(value, each))?,
        [b'"', ..] if value.iter().any(|&byte| byte == b'\\' || byte < b' ') => {
            let mut text = vec![];
            unquote(value, &mut text);
            value::write_json_string(out, &text);
        }
        [b'-' | b'0'..=b'9', rest @ ..] if !rest.iter().all(u8::is_ascii_digit) => {
            value::write_double(out, value::parse_double(value)?);
        }
        _ => out.extend_from_slice(value),
    }
    Some(())
}

type Each<'e> = &'e mut dyn FnMut(Option<&[u8]>, &[u8]) -> Option<()>;

fn write_each(brackets: &[u8; 2], out: &mut Vec<u8>, items: impl FnOnce(Each) -> Option<()>) -> Option<()> {
    out.push(brackets[0]);
    items(&mut |key, value| {
        if let Some(key) = key {
            write_compact(key, out)?;
            out.push(b':');
        }
        write_compact(value, out).map(|()| out.push(b','))
    })?;
    out.pop_if(|last| *last == b',');
    out.push(brackets[1]);
    Some(())
}

enum Step {
    Key(String),
    /// Indexes that are applied in turn. `None` is `*`.
    Indexes(Vec<Option<usize>>),
}

/// `None` if the path is not one, and so finds nothing.
fn steps(path: &str) -> Option<Vec<Step>> {
    let path = path.strip_prefix('$')?;
    let mut steps = vec![];
    for (position, segment) in path.split('.').enumerate() {
        let (key, indexes) = segment.split_at(segment.find('[').unwrap_or(segment.len()));
        match key {
            "" if position == 0 || position == 1 && !indexes.is_empty() => {}
            _ if position == 0 || key.is_empty() => return None,
            _ => steps.push(Step::Key(key.to_owned())),
        }
        if !indexes.is_empty() {
            let index = |index: &str| if index == "*" { Some(None) } else { index.parse().ok().map(Some) };
            let indexes = indexes.strip_prefix('[')?.strip_suffix(']')?.split("][");
            steps.push(Step::Indexes(indexes.map(index).collect::<Option<_>>()?));
        }
    }
    Some(steps)
}

/// One value, or the list that a path gathered.
enum Found<'a> {
    One(&'a [u8]),
    Many(Vec<&'a [u8]>),
}

fn member<'a>(object: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let mut found = None;
    for_each(object, |key, value| {
        found = if is_named(key?, name) { Some(value) } else { found };
        Some(())
    })?;
    found.filter(|value| value != b"null")
}

impl<'a> Found<'a> {
    fn elements(self) -> Option<Vec<&'a [u8]>> {
        match self {
            Self::Many(values) => Some(values),
            Self::One(array @ [b'[', ..]) => {
                let mut values = vec![];
                for_each(array, |_, value| {
                    values.push(value);
                    Some(())
                })?;
                Some(values)
            }
            Self::One(_) => None,
        }
    }

    fn step(self, step: &Step) -> Option<Self> {
        match (self, step) {
            (Self::One(object @ [b'{', ..]), Step::Key(name)) => member(object, name).map(Self::One),
            (list, Step::Key(name)) => {
                let members = list.elements()?.into_iter().filter_map(|element| member(element, name));
                let values: Vec<_> =
                    members.flat_map(|value| Self::One(value).elements().unwrap_or_else(|| vec![value])).collect();
                (!values.is_empty()).then_some(Self::Many(values))
            }
            (list, Step::Indexes(indexes)) => {
                let (mut lists, mut values) = (vec![list], vec![]);
                for index in indexes {
                    let (skipped, taken) = index.map_or((0, usize::MAX), |index| (index, 1));
                    let elements = lists.into_iter().filter_map(Self::elements);
                    values = elements.flat_map(|elements| elements.into_iter().skip(skipped).take(taken)).collect();
                    lists = values.iter().map(|value| Self::One(value)).collect();
                }
                if values.len() > 1 { Some(Self::Many(values)) } else { lists.pop() }
            }
        }
    }
}

/// The value of each key of an object, in one scan. Gives nothing if the text is not an object.
pub fn members(json: &str, names: &[&str], push: Push) {
    let mut values = vec![&b"null"[..]; names.len()];
    let scanned = for_each(json.as_bytes(), |key, value| {
        let key = key?;
        values.iter_mut().zip(names).filter(|(_, name)| is_named(key, name)).for_each(|(slot, _)| *slot = value);
        Some(())
    });
    if scanned.is_none() {
        return;
    }
    let mut text = vec![];
    for value in values {
        text.clear();
        push(write_plain(value, &mut text).and_then(|()| str::from_utf8(&text).ok()));
    }
}

fn json_read(call: Call) -> Result<Typed> {
    let (ty, environment) = (type_named(call.constant_text(1)?)?, call.environment);
    let texts = with_text_leaves(&ty);
    let new_sink = {
        let texts = texts.clone();
        move |rows| ColumnBuilder::new(&texts, rows)
    };
    let read = call.build((Text, Text), texts.clone(), new_sink, move |(json, _), column| -> Result<Option<()>> {
        if json.trim().is_empty() {
            return Ok(None);
        }
        let value = JsonScanner::new(json.as_bytes(), (0..json.len()).into()).value(MAX_JSON_DEPTH);
        match value.and_then(|value| fill(column, &texts, &json.as_bytes()[value.range()])) {
            None => bail!("not JSON of the given type: {}", value::truncate_chars(json, 100)),
            filled => Ok(filled),
        }
    })?;
    cast(read, &ty, environment)
}

/// Reads a type as DESCRIBE prints it, where a field's name has no quotes whatever it holds.
pub fn type_named(name: &str) -> Result<HiveType> {
    let quote = |part: &str| match part.split_once(':') {
        Some((field, rest)) if !field.contains('`') => format!("`{}`:{rest}", field.trim()),
        _ => part.to_owned(),
    };
    let quoted: String = name.split_inclusive(['<', ',']).map(quote).collect();
    combdb_hiveql::parse_type(&quoted).map_err(|_| Error(format!("'{name}' is not a type")))
}

fn with_text_leaves(ty: &HiveType) -> HiveType {
    match ty {
        HiveType::Array(element) => HiveType::array(with_text_leaves(element)),
        HiveType::Map(_, value) => HiveType::map(HiveType::String, with_text_leaves(value)),
        HiveType::Struct(fields) => {
            HiveType::Struct(fields.iter().map(|field| Column::new(&field.name, with_text_leaves(&field.ty))).collect())
        }
        _ => HiveType::String,
    }
}

fn fill(column: &mut ColumnBuilder, ty: &HiveType, json: &[u8]) -> Option<()> {
    let mut text = vec![];
    match (column, ty, json) {
        (column, _, b"null") => column.append_null(),
        (ColumnBuilder::Array(array), HiveType::Array(element), [b'[', ..]) => {
            for_each(json, |_, value| fill(&mut array.elements, element, value))?;
            array.end_row();
        }
        (ColumnBuilder::Map(map), HiveType::Map(key_type, value_type), [b'{', ..]) => {
            for_each(json, |key, value| {
                fill(&mut map.keys, key_type, key?)?;
                fill(&mut map.values, value_type, value)
            })?;
            map.end_row();
        }
        (ColumnBuilder::Struct(structure), HiveType::Struct(fields), [b'{', ..]) => {
            let mut values = vec![&b"null"[..]; fields.len()];
            for_each(json, |key, value| {
                text.clear();
                unquote(key?, &mut text);
                values[fields.iter().position(|field| field.name.as_bytes().eq_ignore_ascii_case(&text))?] = value;
                Some(())
            })?;
            for ((column, field), value) in structure.fields.iter_mut().zip(fields).zip(values) {
                fill(column, &field.ty, value)?;
            }
            structure.end_row();
        }
        (ColumnBuilder::Text(column), _, [b'"', ..]) => {
            unquote(json, &mut text);
            column.append_bytes(&text);
        }
        (ColumnBuilder::Text(column), _, _) => _ = column.append_bytes(json),
        _ => return None,
    }
    Some(())
}
