//! `to_json`, and the options that it shares with `from_json`.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BinaryViewBuilder};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use combdb_types::HiveType;
use combdb_types::value::date_pattern::DatePattern;
use combdb_types::value::{self, ColumnView, Values, Zone, civil, write_list};
use datafusion_common::ScalarValue;

use super::time::zone_named;
use crate::call::Call;
use crate::error::bail;
use crate::kernel::Append;
use crate::registry::define;
use crate::rules::is_interval;
use crate::{Result, Typed};

define! { Scalar:
    "to_json", "to_json(x[, options])",
        "A struct, an array or a map as JSON. The options are a map of `ignoreNullFields`, `dateFormat`, `timestampFormat` and `timeZone`."
        => to_json;
    "from_json", "from_json(json, schema[, options])",
        "The JSON as a value of a schema such as `'a INT, b ARRAY<STRING>'` or `'map<string,int>'`. What does not fit is NULL. The options are a map of `mode`, `dateFormat`, `timestampFormat` and `timeZone`."
        => super::from_json::from_json;
}

/// A call's constant map of options, whose names ignore case.
pub struct Options(Vec<(String, String)>);

impl Options {
    /// Reads the argument at `index`, if the call has one.
    pub fn of(call: &mut Call, index: usize, known: &[&str]) -> Result<Self> {
        let mut options = vec![];
        if call.arguments.len() > index {
            call.convert(index, &HiveType::map(HiveType::String, HiveType::String))?;
            let Some(ScalarValue::Map(map)) = call.arguments[index].constant() else {
                bail!("argument {} must be a constant map", index + 1)
            };
            for (name, value) in map.keys().as_string_view().iter().zip(map.values().as_string_view()) {
                let name = name.unwrap_or_default();
                let Some(name) = known.iter().find(|known| known.eq_ignore_ascii_case(name)) else {
                    bail!("the option '{name}' is not supported; the options are {}", known.join(", "))
                };
                let Some(value) = value else { bail!("the option '{name}' is NULL") };
                options.push(((*name).to_owned(), value.to_owned()));
            }
        }
        Ok(Self(options))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// Whether an option is `other`, and not `usual`, which is its default.
    pub fn is(&self, name: &str, other: &str, usual: &str) -> Result<bool> {
        match self.get(name) {
            Some(value) if value.eq_ignore_ascii_case(other) => Ok(true),
            Some(value) if !value.eq_ignore_ascii_case(usual) => {
                bail!("the option '{name}' must be {usual} or {other}, not '{value}'")
            }
            _ => Ok(false),
        }
    }

    /// The zone of the times in the JSON.
    pub fn zone(&self, session: Zone) -> Result<Zone> {
        self.get("timeZone").map_or(Ok(session), zone_named)
    }
}

struct Writer {
    keeps_null_fields: bool,
    date: DatePattern,
    time: DatePattern,
    session: Zone,
    zone: Zone,
}

fn to_json(mut call: Call) -> Result<Typed> {
    call.expect_count(1..=2)?;
    let ty = call.ty(0)?;
    if ty.is_primitive() && ty != HiveType::Void {
        return Err(call.wrong_type(0, "a struct, an array or a map"));
    }
    if ty.contains(&|part| is_interval(part) || matches!(part, HiveType::Union(_))) {
        bail!("cannot write the intervals or unions of {ty}");
    }
    let options = Options::of(&mut call, 1, &["ignoreNullFields", "dateFormat", "timestampFormat", "timeZone"])?;
    let session = call.environment.zone()?;
    let pattern = |name, usual| match options.get(name).unwrap_or(usual) {
        pattern if pattern.contains('[') => bail!("the option '{name}' cannot have a part in brackets"),
        pattern => Ok(DatePattern::new(pattern)?),
    };
    let writer = Writer {
        keeps_null_fields: options.is("ignoreNullFields", "false", "true")?,
        date: pattern("dateFormat", "yyyy-MM-dd")?,
        time: pattern("timestampFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX")?,
        session,
        zone: options.zone(session)?,
    };
    call.unary(HiveType::String, move |values| {
        let (column, mut json) = (ColumnView::new(values, &ty)?, vec![]);
        let mut texts = BinaryViewBuilder::with_capacity(values.len());
        for row in 0..values.len() {
            if column.is_null(row) {
                texts.append_null();
            } else {
                json.clear();
                writer.write(&column, row, &mut json);
                texts.try_append_value(&json)?;
            }
        }
        Ok(Arc::new(texts.finish().to_string_view()?))
    })
}

impl Writer {
    fn write(&self, column: &ColumnView, row: usize, out: &mut Vec<u8>) {
        let quoted = |out: &mut Vec<u8>, write: &dyn Fn(&mut Vec<u8>)| {
            let mut text = vec![];
            write(&mut text);
            write_string(out, &text);
        };
        let print = |out: &mut Vec<u8>| column.print(row, chrono_tz::UTC, out);
        match &column.values {
            _ if column.is_null(row) => out.push_str("null"),
            Values::Float(values) if !values[row].is_finite() => quoted(out, &print),
            Values::Double(values) if !values[row].is_finite() => quoted(out, &print),
            Values::Decimal { values, scale } => write_decimal(out, values[row], *scale),
            Values::Text { values, padded_length: 0 } => write_string(out, values.value(row).as_bytes()),
            Values::Text { .. } => quoted(out, &print),
            Values::Binary(values) => write_string(out, STANDARD.encode(values.value(row)).as_bytes()),
            Values::Date(days) => {
                quoted(out, &|out| self.date.format(out, civil::join_timestamp(days[row], 0), Zone::Fixed(0)));
            }
            Values::Timestamp(times) => {
                quoted(out, &|out| self.time.format(out, self.session.to_instant(times[row]), self.zone));
            }
            Values::TimestampLocalTz(instants) => quoted(out, &|out| self.time.format(out, instants[row], self.zone)),
            Values::Array { offsets, elements } => {
                write_list(out, b"[]", ColumnView::children(offsets, row), |out, at| self.write(elements, at, out));
            }
            Values::Map { offsets, keys, values } => {
                write_list(out, b"{}", ColumnView::children(offsets, row), |out, at| {
                    quoted(out, &|out| keys.print(at, chrono_tz::UTC, out));
                    out.push(b':');
                    self.write(values, at, out);
                });
            }
            Values::Struct(fields) => {
                let written = fields.iter().filter(|(_, field)| self.keeps_null_fields || !field.is_null(row));
                write_list(out, b"{}", written, |out, (name, field)| {
                    write_string(out, name.as_bytes());
                    out.push(b':');
                    self.write(field, row, out);
                });
            }
            _ => print(out),
        }
    }
}

/// Spark's escapes have capital hex digits. Only the last digit of one can be a letter.
fn write_string(out: &mut Vec<u8>, text: &[u8]) {
    let mut at = out.len();
    value::write_json_string(out, text);
    while let Some(distance) = memchr::memchr(b'\\', &out[at..]) {
        at += distance + 2;
        if out[at - 1] == b'u' {
            out[at + 3].make_ascii_uppercase();
        }
    }
}

/// As Java's BigDecimal prints: with an exponent, if more than five zeros follow the point.
fn write_decimal(out: &mut Vec<u8>, digits: i128, scale: u8) {
    let after_first = crate::literal::digit_count(digits) - 1;
    let exponent = i64::from(after_first) - i64::from(scale);
    if exponent >= -6 {
        return value::write_decimal(out, digits, scale);
    }
    value::write_decimal(out, digits, after_first);
    out.push(b'E');
    value::write_integer(out, exponent);
}
