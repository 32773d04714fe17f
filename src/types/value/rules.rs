//! Text as a value of another type, wherever a query converts it: CAST, literals, comparisons and partition values.

use std::str::FromStr;

use chrono_tz::Tz;

use super::{
    Zone, civil, evident, parse_double, parse_float, parse_real_date, parse_real_timestamp, parse_timestamp_tz, trim,
};

/// Reads what the text reader reads. But a day or an hour that does not exist is NULL, since no warning could say that
/// it was rolled over.
#[derive(Clone, Copy, Debug)]
pub struct TextRules {
    /// `combdb.text.exact`: as Hive's CAST.
    pub exact: bool,
    /// The session's zone.
    pub zone: Tz,
}

impl TextRules {
    pub fn boolean(self, text: &[u8]) -> Option<bool> {
        if self.exact {
            // Whatever does not say no is true.
            return Some(!["false", "", "0", "no", "off"].iter().any(|no| no.as_bytes().eq_ignore_ascii_case(text)));
        }
        evident::boolean(text)
    }

    pub fn float(self, text: &[u8]) -> Option<f32> {
        parse_float(text).or_else(|| self.non_finite(text))
    }

    pub fn double(self, text: &[u8]) -> Option<f64> {
        parse_double(text).or_else(|| self.non_finite(text))
    }

    /// `inf` and `nan`, as languages other than Java print them.
    fn non_finite<T: FromStr>(self, text: &[u8]) -> Option<T> {
        if self.exact { None } else { str::from_utf8(trim(text)).ok()?.parse().ok() }
    }

    pub fn date(self, text: &[u8]) -> Option<i32> {
        if self.exact { parse_real_date(text) } else { evident::date(text)?.real() }
    }

    /// As [`Self::date`], but a time that names a zone is moved first, so that its day goes with its hour.
    pub fn day_in_zone(self, text: &[u8]) -> Option<i32> {
        let is_of_plain_time = |byte: &u8| matches!(byte, b'0'..=b':' | b'.' | b' ' | b'T');
        if text.iter().skip("2021-03-04".len()).all(is_of_plain_time) {
            return self.date(text);
        }
        self.timestamp(text).map(|time| civil::split_timestamp(time).0).or_else(|| self.date(text))
    }

    pub fn timestamp(self, text: &[u8]) -> Option<i128> {
        if self.exact {
            return parse_real_timestamp(text).or_else(|| loose_timestamp(text));
        }
        evident::timestamp(text, self.zone.into())?.real()
    }

    /// As [`Self::timestamp`], and a time with no date is on the first day of 1970.
    pub fn time(self, text: &[u8]) -> Option<i128> {
        self.timestamp(text).or_else(|| {
            let has_minutes = text.contains(&b':');
            if has_minutes && !self.exact { self.timestamp(&[b"1970-01-01 ", text].concat()) } else { None }
        })
    }

    /// In the zone that the text names, or else in the session's.
    pub fn instant(self, text: &[u8]) -> Option<i128> {
        match parse_timestamp_tz(text, self.zone) {
            None if !self.exact => evident::instant(text, self.zone.into()),
            instant => instant,
        }
    }
}

/// Hive takes a time with no date, and drops a zone. Of a time that is cut short, it keeps the date alone.
#[cold]
fn loose_timestamp(text: &[u8]) -> Option<i128> {
    let text = str::from_utf8(trim(text)).ok().filter(|text| text.starts_with(|c: char| c.is_ascii_digit()))?;
    let Some((date, rest)) = text.split_once([' ', 'T']) else {
        return parse_real_timestamp(format!("1970-01-01T{text}").as_bytes());
    };
    let (time, zone) = rest.split_at(rest.find(|c: char| !matches!(c, '0'..='9' | ':' | '.')).unwrap_or(rest.len()));
    let is_whole = time.matches(':').count() == 2 && (zone.is_empty() || Zone::parse(zone.trim_start()).is_some());
    parse_real_timestamp(format!("{date} {}", if is_whole { time } else { "" }).as_bytes())
}
