//! `from_json`. Unlike `json_read`, it converts nothing: a number in quotes is no number.

use std::borrow::Cow;

use arrow::array::{Array, AsArray};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use combdb_hiveql::parse_type;
use combdb_types::value::civil::{self, NANOS_PER_SECOND};
use combdb_types::value::date_pattern::ExactPattern;
use combdb_types::value::{self, ColumnBuilder, StructBuilder, Zone, parse_integer};
use combdb_types::{Column, HiveType};
use foldhash::HashMap;
use serde::de::IgnoredAny;

use super::json::Options;
use super::time::{time_at, time_in_pattern, written_time};
use crate::call::Call;
use crate::error::bail;
use crate::kernel::{Input, Sink, Text};
use crate::rules::is_interval;
use crate::scalar::json::{for_each, is_named, unquote, write_plain};
use crate::{Result, Typed};

const NON_FINITE: [(&str, f64); 6] = [
    ("NaN", f64::NAN),
    ("Infinity", f64::INFINITY),
    ("+Infinity", f64::INFINITY),
    ("+INF", f64::INFINITY),
    ("-Infinity", f64::NEG_INFINITY),
    ("-INF", f64::NEG_INFINITY),
];

pub fn from_json(mut call: Call) -> Result<Typed> {
    call.expect_count(2..=3)?;
    let ty = schema(call.constant_text(1)?)?;
    let options = Options::of(&mut call, 2, &["mode", "dateFormat", "timestampFormat", "timeZone"])?;
    let (session, fails_fast) = (call.environment.zone()?, options.is("mode", "FAILFAST", "PERMISSIVE")?);
    let reader = Reader {
        date: options.get("dateFormat").map(ExactPattern::new).transpose()?,
        time: options.get("timestampFormat").map(ExactPattern::new).transpose()?,
        session,
        zone: options.zone(session)?,
    };
    if fails_fast {
        call.name = "strict from_json".into();
    }
    Text.prepare(&mut call, 0)?;
    call.unary(ty.clone(), move |texts| {
        let mut column = ColumnBuilder::new(&ty, texts.len());
        for text in texts.as_string_view() {
            let Some(text) = text.filter(|text| !text.trim_ascii().is_empty()) else {
                column.append_null();
                continue;
            };
            if reader.document(&mut column, &ty, text.as_bytes()) != Fit::Whole && fails_fast {
                bail!("not JSON of the given schema: {}", value::truncate_chars(text, 100));
            }
        }
        column.into_array()
    })
}

/// A type, or the fields of a struct.
fn schema(text: &str) -> Result<HiveType> {
    let Ok(ty) = parse_type(text).or_else(|_| parse_type(&format!("struct<{text}\n>"))) else {
        bail!("'{text}' is not a schema such as 'a INT, b STRING' or 'array<int>'")
    };
    let is_unreadable = |part: &HiveType| match part {
        HiveType::Map(key, _) => !key.is_text(),
        _ => is_interval(part) || matches!(part, HiveType::Union(_)),
    };
    if ty.is_primitive() || ty.contains(&is_unreadable) {
        bail!(
            "cannot read {ty}: the schema must be a struct, an array or a map, with text keys, and no interval or union"
        );
    }
    Ok(ty)
}

/// How well a value fits its type, the worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// It became NULL, and so does an array or a map that holds it.
    Not,
    /// A field of some struct within it became NULL.
    Partly,
    Whole,
}

struct Reader {
    date: Option<ExactPattern>,
    time: Option<ExactPattern>,
    session: Zone,
    zone: Zone,
}

/// Each method that is given a column appends exactly one value to it.
impl Reader {
    fn document(&self, column: &mut ColumnBuilder, ty: &HiveType, text: &[u8]) -> Fit {
        let json = first_value(text).map(Cow::from).or_else(|| Some(first_value(&standard(text))?.to_vec().into()));
        match (column, ty, json.as_deref().unwrap_or_default()) {
            (ColumnBuilder::Struct(structure), _, json) if !json.starts_with(b"{") => {
                structure.end_row();
                Fit::Not
            }
            (column, HiveType::Array(element), json @ [b'{', ..]) if matches!(**element, HiveType::Struct(_)) => {
                self.value(column, ty, &[b"[", json, b"]"].concat())
            }
            (column, _, json) => self.value(column, ty, json),
        }
    }

    fn value(&self, column: &mut ColumnBuilder, ty: &HiveType, json: &[u8]) -> Fit {
        let mut fit = Fit::Whole;
        let mut note = |part: Fit| {
            fit = fit.min(part);
            (part != Fit::Not).then_some(())
        };
        let appended = match (&mut *column, ty, json) {
            (column, _, b"null") => {
                column.append_null();
                Some(())
            }
            (ColumnBuilder::Array(array), HiveType::Array(element), [b'[', ..]) => {
                for_each(json, |_, json| note(self.value(&mut array.elements, element, json))).map(|()| array.end_row())
            }
            (ColumnBuilder::Map(map), HiveType::Map(key_type, value_type), [b'{', ..]) => {
                let mut entry = |(key, json): (&[u8], &[u8])| {
                    self.value(&mut map.keys, key_type, key);
                    note(self.value(&mut map.values, value_type, json))
                };
                distinct_members(json).and_then(|all| all.into_iter().try_for_each(&mut entry)).map(|()| map.end_row())
            }
            (ColumnBuilder::Struct(structure), HiveType::Struct(fields), [b'{', ..]) => {
                self.fields(structure, fields, json).and_then(note)
            }
            (column, _, _) => self.primitive(column, json),
        };
        if appended.is_none() {
            column.append_null();
            return Fit::Not;
        }
        fit
    }

    /// Appends nothing if it gives `None`.
    fn fields(&self, structure: &mut StructBuilder, fields: &[Column], json: &[u8]) -> Option<Fit> {
        let mut members = vec![&b"null"[..]; fields.len()];
        for_each(json, |key, member| {
            let key = key?;
            if let Some(place) = fields.iter().position(|field| is_named(key, &field.name)) {
                members[place] = member;
            }
            Some(())
        })?;
        let columns = structure.fields.iter_mut().zip(fields).zip(members);
        let worst = columns.map(|((column, field), member)| self.value(column, &field.ty, member)).min();
        structure.end_row();
        Some(worst.unwrap_or(Fit::Whole).max(Fit::Partly))
    }

    /// Appends nothing if it gives `None`.
    fn primitive(&self, column: &mut ColumnBuilder, json: &[u8]) -> Option<()> {
        let text = string(json);
        let is_whole = json.iter().all(|byte| matches!(byte, b'-' | b'0'..=b'9'));
        let non_finite = |text: &[u8]| NON_FINITE.iter().find(|(name, _)| name.as_bytes() == text).map(|it| it.1);
        match (column, text.as_deref()) {
            (ColumnBuilder::Text(values), Some(text)) => _ = values.append_bytes(text),
            (ColumnBuilder::Text(values), None) => {
                let mut compact = vec![];
                write_plain(json, &mut compact)?;
                values.append_bytes(&compact);
            }
            (ColumnBuilder::Boolean(values), None) => values.append_value(value::parse_boolean(json)?),
            (ColumnBuilder::TinyInt(values), None) if is_whole => values.append_value(parse_integer(json)?),
            (ColumnBuilder::SmallInt(values), None) if is_whole => values.append_value(parse_integer(json)?),
            (ColumnBuilder::Int(values), None) if is_whole => values.append_value(parse_integer(json)?),
            (ColumnBuilder::BigInt(values), None) if is_whole => values.append_value(parse_integer(json)?),
            (ColumnBuilder::Float(values), None) => values.append_value(value::parse_float(json)?),
            (ColumnBuilder::Float(values), Some(text)) => values.append_value(non_finite(text)? as f32),
            (ColumnBuilder::Double(values), None) => values.append_value(value::parse_double(json)?),
            (ColumnBuilder::Double(values), Some(text)) => values.append_value(non_finite(text)?),
            (ColumnBuilder::Decimal { values, precision, scale }, text) => {
                let digits: Vec<_> = text.unwrap_or(json).iter().copied().filter(|byte| *byte != b',').collect();
                values.append_value(value::parse_decimal(&digits, *precision, *scale)?);
            }
            (ColumnBuilder::Binary(values), Some(text)) => values.append_value(STANDARD.decode(text).ok()?),
            (ColumnBuilder::Date(values), Some(text)) => {
                values.append_value(civil::split_timestamp(read_time(text, self.date.as_ref())?.0).0);
            }
            (ColumnBuilder::Timestamp(values), text) => {
                values.append_value(time_at(self.instant(text, json, is_whole)?, self.session)?);
            }
            (ColumnBuilder::TimestampLocalTz(values), text) => values.append_value(self.instant(text, json, is_whole)?),
            _ => return None,
        }
        Some(())
    }

    /// Of a string, or of a whole number of seconds.
    fn instant(&self, text: Option<&[u8]>, json: &[u8], is_whole: bool) -> Option<i128> {
        if is_whole {
            return Some(i128::from(parse_integer::<i64>(json)?) * i128::from(NANOS_PER_SECOND));
        }
        let (time, zone) = read_time(text?, self.time.as_ref())?;
        Some(zone.unwrap_or(self.zone).to_instant(time))
    }
}

fn read_time(text: &[u8], pattern: Option<&ExactPattern>) -> Option<(i128, Option<Zone>)> {
    pattern.map_or_else(|| written_time(text), |pattern| time_in_pattern(text, pattern))
}

/// What a JSON string holds. `None` for any other value.
fn string(json: &[u8]) -> Option<Cow<'_, [u8]>> {
    let [b'"', inner @ .., b'"'] = json else { return None };
    if !inner.contains(&b'\\') {
        return Some(inner.into());
    }
    let mut text = vec![];
    unquote(json, &mut text);
    Some(text.into())
}

/// The quoted keys and the values of an object. A key keeps its first place and takes its last value.
fn distinct_members(json: &[u8]) -> Option<Vec<(&[u8], &[u8])>> {
    let (mut members, mut places) = (vec![], HashMap::default());
    for_each(json, |key, member| {
        let place = *places.entry(string(key?)?).or_insert(members.len());
        match members.get_mut(place) {
            Some(known) => *known = (key?, member),
            None => members.push((key?, member)),
        }
        Some(())
    })?;
    Some(members)
}

/// The value that starts the text, if it is valid JSON. As in Spark, what follows it does not count.
fn first_value(text: &[u8]) -> Option<&[u8]> {
    let text = text.trim_ascii_start();
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    text.get(..values.byte_offset())
}

/// Rewrites what Spark reads and JSON lacks: strings in single quotes, and NaN and the infinities without quotes.
#[cold]
fn standard(mut text: &[u8]) -> Vec<u8> {
    let (mut out, mut quote) = (Vec::with_capacity(text.len()), None);
    loop {
        let word = NON_FINITE.iter().map(|(word, _)| word.as_bytes()).find(|word| text.starts_with(word));
        let (written, length): (&[u8], usize) = match (text, quote, word) {
            ([], ..) => return out,
            (_, None, Some(word)) => (&[b"\"", word, b"\""].concat(), word.len()),
            ([mark @ (b'"' | b'\''), ..], ..) if quote.is_none_or(|open| open == *mark) => {
                quote = quote.xor(Some(*mark));
                (b"\"", 1)
            }
            ([b'"', ..], ..) => (b"\\\"", 1),
            ([b'\\', b'\'', ..], ..) => (b"'", 2),
            ([b'\\', _, ..], ..) => (&text[..2], 2),
            _ => (&text[..1], 1),
        };
        out.extend_from_slice(written);
        text = &text[length..];
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::canonical::tests::seeded;
    use crate::{Environment, Typed};

    const SCHEMA: &str = "array<struct<col1:string, col2:bigint, col3:double, col4:map<string,boolean>>>";

    fn call(name: &str, arguments: Vec<Typed>) -> Typed {
        crate::call(name, arguments, &Environment::default()).unwrap()
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn what_is_written_is_read_back(text in "(?s).{0,9}", whole: i64, double: f64, cut: usize, junk in "[]\\[{}\"':,1N\\\\]{0,3}") {
            let map = call("map", vec![Typed::string(&text), Typed::boolean(true)]);
            let fields = vec![Typed::string(text), Typed::bigint(whole), Typed::double(double), map];
            let value = call("array", vec![call("struct", fields)]);
            let json = call("to_json", vec![value.clone()]);
            prop_assert_eq!(call("from_json", vec![json.clone(), Typed::string(SCHEMA)]), value);

            // A call of constants that fails is no constant.
            let mut damaged = json.constant_text().unwrap().to_owned();
            damaged.insert_str(damaged.floor_char_boundary(cut % damaged.len()), &junk);
            prop_assert!(call("from_json", vec![Typed::string(damaged), Typed::string(SCHEMA)]).constant().is_some());
        }
    }
}
