//! `CAST(a AS type FORMAT pattern)`, by the date patterns of SQL:2016.

use combdb_types::HiveType;
use combdb_types::value::civil::{self, NANOS_PER_SECOND};
use combdb_types::value::date_pattern::{MONTHS, WEEKDAYS};

use super::date::{first_day, iso_week};
use super::json::type_named;
use crate::call::Call;
use crate::error::bail;
use crate::kernel::{Append, TIMESTAMP, Text, compiled};
use crate::registry::define;
use crate::rules::is_datetime;
use crate::{Result, Typed, cast};

const SEPARATORS: [char; 8] = ['-', '.', '/', ',', '\'', ';', ':', ' '];
/// A name that starts another comes after it.
const NAMES: [&str; 47] = [
    "yyyy", "yyy", "yy", "y", "rrrr", "rr", "iyyy", "iyy", "iy", "iw", "id", "i", "q", "month", "mon", "mm", "mi",
    "ww", "w", "day", "dy", "ddd", "dd", "d", "hh24", "hh12", "hh", "sssss", "ss", "ff1", "ff2", "ff3", "ff4", "ff5",
    "ff6", "ff7", "ff8", "ff9", "ff", "a.m.", "p.m.", "am", "pm", "fm", "fx", "t", "z",
];

define! { Scalar:
    "cast_format", "CAST(a AS type FORMAT pattern)",
        "A time to or from text, by a pattern of SQL:2016 such as `'YYYY-MM-DD HH24:MI:SS.FF3'`." => cast_format;
}

fn cast_format(mut call: Call) -> Result<Typed> {
    call.expect_count(3..=3)?;
    let (from, to, environment) = (call.ty(0)?, type_named(call.constant_text(2)?)?, call.environment);
    call.arguments.pop();
    let converted = if to.is_text() && (is_datetime(&from) || from == HiveType::Void) {
        call.name = "format time".into();
        call.write((TIMESTAMP, compiled(parts)), |(time, parts), out| {
            parts.iter().for_each(|part| part.write(time, out))
        })?
    } else if is_datetime(&to) && (from.is_text() || from == HiveType::Void) {
        let this_year = civil::civil_from_days(civil::split_timestamp(environment.start_nanos.into()).0).0;
        call.map((Text, compiled(readable_parts)), TIMESTAMP, move |(text, parts)| read(text, parts, this_year))?
    } else {
        bail!("a FORMAT converts between text and a date or time, not from {from} to {to}");
    };
    cast(converted, &to, environment)
}

enum Part {
    Separators(String),
    Literal(String),
    /// The name in lower case, as it was written, and whether FM, which turns padding off, came before it.
    Field(&'static str, String, bool),
}

fn parts(pattern: &str) -> Result<Vec<Part>> {
    let (mut parts, mut rest, mut is_unpadded) = (vec![], pattern, false);
    while !rest.is_empty() {
        let starts_with = |name: &&str| rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
        let separators = rest.len() - rest.trim_start_matches(SEPARATORS).len();
        if let Some((literal, after)) = rest.strip_prefix('"').and_then(|quoted| quoted.split_once('"')) {
            parts.push(Part::Literal(literal.to_owned()));
            rest = after;
        } else if separators > 0 {
            parts.push(Part::Separators(rest[..separators].to_owned()));
            rest = &rest[separators..];
        } else if let Some(name) = NAMES.into_iter().find(starts_with) {
            match name {
                "t" | "z" => parts.push(Part::Literal(name.to_uppercase())),
                "fm" | "fx" => {}
                _ => parts.push(Part::Field(name, rest[..name.len()].to_owned(), is_unpadded)),
            }
            (rest, is_unpadded) = (&rest[name.len()..], name == "fm");
        } else {
            bail!("the pattern '{pattern}' is not understood from '{rest}'");
        }
    }
    Ok(parts)
}

fn readable_parts(pattern: &str) -> Result<Vec<Part>> {
    let parts = parts(pattern)?;
    let has = |names: &[&str]| parts.iter().any(|part| matches!(part, Part::Field(name, ..) if names.contains(name)));
    let has_date = has(&["y", "yy", "yyy", "yyyy", "rr", "rrrr"])
        && (has(&["ddd"]) || has(&["dd"]) && has(&["mm", "mon", "month"]));
    let has_iso_date = has(&["i", "iy", "iyy", "iyyy"]) && has(&["iw"]) && has(&["id", "day", "dy"]);
    if has_date == has_iso_date || has(&["q", "ww", "w", "d"]) {
        bail!("to read a time, the pattern '{pattern}' must give the year and one day of it");
    }
    Ok(parts)
}

/// How many digits a numeric field has.
fn width(name: &str) -> usize {
    match name.as_bytes() {
        b"ff" => 9,
        [b'f', b'f', digits] => usize::from(digits - b'0'),
        [b'h', ..] => 2,
        b"id" => 1,
        _ => name.len(),
    }
}

impl Part {
    fn write(&self, time: i128, out: &mut Vec<u8>) {
        let (name, written, is_unpadded) = match self {
            Self::Separators(text) | Self::Literal(text) => return out.push_str(text),
            Self::Field(name, written, is_unpadded) => (*name, written, *is_unpadded),
        };
        let (days, nanos) = civil::split_timestamp(time);
        let (year, month, day) = civil::civil_from_days(days);
        let (seconds, weekday) = (nanos / NANOS_PER_SECOND, civil::weekday(days) as i32);
        let day_of_year = i64::from(days) - i64::from(first_day(days, 12)) + 1;
        let last_digits = |year: i32| i64::from(year) % 10_i64.pow(width(name) as u32);
        let mut word = |word: &str| {
            let word = if name.len() <= 3 && name != "day" { &word[..3] } else { word };
            let word =
                if is_unpadded || word.len() == 3 && name != "month" { word.to_owned() } else { format!("{word:9}") };
            out.push_str(&in_case_of(written, &word));
        };
        let number = match name {
            "month" | "mon" => return word(MONTHS[month as usize - 1]),
            "day" | "dy" => return word(WEEKDAYS[(weekday as usize + 1) % 7]),
            "am" | "pm" | "a.m." | "p.m." => {
                let half = format!("{}{}", if seconds < 12 * 3600 { 'A' } else { 'P' }, &name[1..]);
                return out.push_str(&in_case_of(written, &half));
            }
            "ff" => {
                return out
                    .push_str(&format!("{:0<1}", format!("{:09}", nanos % NANOS_PER_SECOND).trim_end_matches('0')));
            }
            "iw" => iso_week(days).unwrap_or(0).into(),
            "id" => (weekday + 1).into(),
            "q" => month.div_ceil(3).into(),
            "mm" => month.into(),
            "ww" => (day_of_year + 6) / 7,
            "w" => day.div_ceil(7).into(),
            "ddd" => day_of_year,
            "dd" => day.into(),
            "d" => ((weekday + 1) % 7 + 1).into(),
            "hh24" => seconds / 3600,
            "hh" | "hh12" => (seconds / 3600 + 11) % 12 + 1,
            "mi" => seconds / 60 % 60,
            "ss" => seconds % 60,
            "sssss" => seconds,
            _ if name.starts_with('f') => nanos % NANOS_PER_SECOND / 10_i64.pow(9 - width(name) as u32),
            _ if name.starts_with('i') => last_digits(civil::civil_from_days(days.saturating_add(3 - weekday)).0),
            _ => last_digits(year),
        };
        out.push_str(&format!("{number:00$}", if is_unpadded { 0 } else { width(name) }));
    }
}

/// `MON` gives JAN, `Mon` gives Jan, and `mon` gives jan.
fn in_case_of(written: &str, word: &str) -> String {
    match written
        .bytes()
        .filter(u8::is_ascii_alphabetic)
        .map(|letter| letter.is_ascii_uppercase())
        .take(2)
        .collect::<Vec<_>>()[..]
    {
        [false, _] => word.to_lowercase(),
        [true, true] => word.to_uppercase(),
        _ => word.to_owned(),
    }
}

/// Takes the one of `names`, or its first three letters, that `text` starts with, and gives its position.
fn take_name(text: &mut &str, names: &[&str]) -> Option<i64> {
    let forms = names
        .iter()
        .zip(0..)
        .flat_map(|(name, position)| [(*name, position), (name.get(..3).unwrap_or(name), position)]);
    let (form, position) = forms
        .into_iter()
        .find(|(form, _)| text.get(..form.len()).is_some_and(|start| start.eq_ignore_ascii_case(form)))?;
    *text = &text[form.len()..];
    Some(position)
}

fn read(text: &str, parts: &[Part], this_year: i32) -> Option<i128> {
    let mut text = text.trim();
    let (mut year, mut month, mut day, mut day_of_year, mut week, mut weekday) = (0, 1, 1, None, None, 1);
    let (mut seconds, mut nanos) = (0, 0);
    for part in parts {
        let name = match part {
            Part::Separators(_) => {
                text = text.strip_prefix(SEPARATORS)?.trim_start_matches(SEPARATORS);
                continue;
            }
            Part::Literal(literal) => {
                text = text.split_at_checked(literal.len()).filter(|(start, _)| start.eq_ignore_ascii_case(literal))?.1;
                continue;
            }
            Part::Field(name, ..) => *name,
        };
        let digits =
            text.bytes().take(if name == "rr" { 4 } else { width(name) }).take_while(u8::is_ascii_digit).count();
        let value = text[..digits].parse::<i64>().ok();
        let within = |least, most| value.filter(|value| (least..=most).contains(value));
        text = &text[digits..];
        match name {
            "month" | "mon" => month = take_name(&mut text, &MONTHS)? + 1,
            "day" | "dy" => weekday = (take_name(&mut text, &WEEKDAYS)? + 6) % 7 + 1,
            "am" | "pm" | "a.m." | "p.m." => {
                seconds += take_name(&mut text, &["am", "pm", "a.m.", "p.m."])? % 2 * 12 * 3600
            }
            "mm" => month = within(1, 12)?,
            "dd" => day = value?,
            "ddd" => day_of_year = Some(value?),
            "iw" => week = Some(within(1, 53)?),
            "id" => weekday = within(1, 7)?,
            "hh24" => seconds += within(0, 23)? * 3600,
            "hh" | "hh12" => seconds += within(1, 12)? % 12 * 3600,
            "mi" => seconds += within(0, 59)? * 60,
            "ss" => seconds += within(0, 59)?,
            "sssss" => seconds += within(0, 86_399)?,
            _ if name.starts_with('f') => nanos = value? * 10_i64.pow(9 - digits as u32),
            // A two-digit year is the one nearest to this year's half-century.
            "rr" | "rrrr" if digits == 2 => {
                year = (this_year + 50) / 100 * 100 + value? as i32 - if value? < 50 { 0 } else { 100 }
            }
            _ => year = this_year - this_year % 10_i32.pow(digits as u32) + value? as i32,
        }
    }
    let days = match (week, day_of_year) {
        (Some(week), _) => {
            let in_first_week = civil::days_from_civil(year, 1, 4);
            in_first_week - civil::weekday(in_first_week) as i32 + ((week - 1) * 7 + weekday - 1) as i32
        }
        (_, Some(day)) => {
            Some(civil::days_from_civil(year, 1, day as i32)).filter(|&days| civil::civil_from_days(days).0 == year)?
        }
        _ => Some(civil::days_from_civil(year, month as i32, day as i32))
            .filter(|&days| civil::civil_from_days(days).2 == day as u32)?,
    };
    text.is_empty().then(|| civil::join_timestamp(days, seconds * NANOS_PER_SECOND + nanos))
}
