use chrono::{Datelike, Utc};

use super::{DatePattern, MONTHS, Parsed, Part, Strictness, WEEKDAYS, days_since_sunday};
use crate::value::civil::{self, NANOS_PER_SECOND};
use crate::value::decimal::split_digits;
use crate::value::{POWERS_OF_TEN, Zone, parse_integer};

/// Names that stand for one offset, in hours, whatever the date.
const ZONE_ABBREVIATIONS: [(&str, i32); 11] = [
    ("EST", -5),
    ("EDT", -4),
    ("CST", -6),
    ("CDT", -5),
    ("MDT", -6),
    ("PST", -8),
    ("PDT", -7),
    ("CET", 1),
    ("CEST", 2),
    ("BST", 1),
    ("KST", 9),
];

#[derive(Default)]
struct Fields {
    is_bc: bool,
    year: Option<i32>,
    week_year: Option<i32>,
    month: Option<i32>,
    day: Option<i32>,
    day_of_year: Option<i32>,
    week: Option<i32>,
    days_since_sunday: i32,
    hour: Option<i64>,
    hour_of_half_day: i64,
    is_pm: bool,
    minute: i64,
    second: i64,
    nanos: i64,
    zone: Option<Zone>,
}

impl DatePattern {
    /// Fields that the pattern lacks are those of 1970-01-01 00:00:00.
    pub fn parse(&self, mut text: &[u8]) -> Option<Parsed> {
        let (mut fields, is_exact) = (Fields::default(), self.strictness == Strictness::Exact);
        for (index, part) in self.parts.iter().enumerate() {
            text = match *part {
                Part::Literal(ref literal) => text.strip_prefix(literal.as_bytes())?,
                Part::Field(letter, width) if is_number(letter, width) => {
                    // With no text between two numbers, only the pattern can say where the first one ends.
                    let abuts =
                        matches!(self.parts.get(index + 1), Some(&Part::Field(next, width)) if is_number(next, width));
                    let text = if is_exact { text } else { text.trim_ascii_start() };
                    let sign = usize::from(!self.is_strict() && text.starts_with(b"-"));
                    let length = sign + split_digits(&text[sign..]).0.len();
                    let (number, rest) = text.split_at(if abuts { length.min(width) } else { length });
                    if is_exact && !is_exact_number(letter, width, number) {
                        return None;
                    }
                    self.set_number(&mut fields, letter, width, number)?;
                    rest
                }
                Part::Field(letter @ (b'X' | b'Z'), width) if is_exact => {
                    let rest = fields.set_name(letter, text)?;
                    is_exact_offset(letter, width, &text[..text.len() - rest.len()]).then_some(rest)?
                }
                Part::Field(letter, _) => fields.set_name(letter, text.trim_ascii_start())?,
            };
        }
        if self.is_strict() && !(text.is_empty() && fields.are_in_range()) {
            return None;
        }
        let days_in_year = 365 + i32::from(civil::is_leap_year(fields.year.unwrap_or(1970)));
        if is_exact && fields.day_of_year.is_some_and(|day| day > days_in_year) {
            return None;
        }
        Some(Parsed { wall_clock: fields.wall_clock()?, zone: fields.zone })
    }

    fn set_number(&self, fields: &mut Fields, letter: u8, width: usize, digits: &[u8]) -> Option<()> {
        let value: i32 = parse_integer(digits)?;
        let year = || match digits {
            [b'0'..=b'9', _] if width <= 2 && self.is_strict() => 2000 + value,
            [b'0'..=b'9', _] if width <= 2 => {
                let earliest = Utc::now().year() - 80;
                earliest + (value - earliest).rem_euclid(100)
            }
            _ => value,
        };
        match letter {
            b'y' => fields.year = Some(year()),
            b'Y' => fields.week_year = Some(year()),
            b'M' | b'L' => fields.month = Some(value),
            b'd' => fields.day = Some(value),
            b'D' => fields.day_of_year = Some(value),
            b'w' => fields.week = Some(value),
            b'u' => fields.days_since_sunday = value % 7,
            b'H' => fields.hour = Some(value.into()),
            b'k' => fields.hour = Some(if value == 24 { 0 } else { value.into() }),
            b'K' => fields.hour_of_half_day = value.into(),
            b'h' => fields.hour_of_half_day = if value == 12 { 0 } else { value.into() },
            b'm' => fields.minute = value.into(),
            b's' => fields.second = value.into(),
            b'S' if self.is_strict() => {
                fields.nanos = i64::from(value) * POWERS_OF_TEN[9usize.checked_sub(digits.len())?] as i64;
            }
            b'S' => fields.nanos = i64::from(value) * 1_000_000,
            // `W` and `F` repeat what the day says.
            _ => {}
        }
        Some(())
    }
}

fn is_exact_number(letter: u8, width: usize, digits: &[u8]) -> bool {
    let has_its_digits = match letter {
        b'S' => digits.len() <= width,
        b'D' => digits.len() >= width,
        _ => width == 1 || digits.len() == width,
    };
    let counts_from_one = matches!(letter, b'h' | b'k' | b'D');
    has_its_digits && !(counts_from_one && digits.iter().all(|digit| *digit == b'0'))
}

fn is_exact_offset(letter: u8, width: usize, offset: &[u8]) -> bool {
    let has_colon = if letter == b'X' { width == 3 || width == 5 } else { width == 5 };
    match offset {
        b"Z" => letter == b'X' || has_colon,
        [b'+' | b'-', _, _] => letter == b'X' && width == 1,
        [b'+' | b'-', _, _, b':', _, _] => has_colon,
        [b'+' | b'-', _, _, _, _] => !has_colon,
        // Four letters ask for `GMT+01:00`.
        _ => letter == b'Z' && width == 4,
    }
}

fn is_number(letter: u8, width: usize) -> bool {
    match letter {
        b'M' | b'L' => width < 3,
        _ => !b"GEazZX".contains(&letter),
    }
}

/// Which of `names`, whole or cut to three letters, the text starts with, and what follows it.
pub fn take_name<'a>(text: &'a [u8], names: &[&str]) -> Option<(i32, &'a [u8])> {
    let after = |name: &[u8]| text.split_at_checked(name.len()).filter(|(head, _)| head.eq_ignore_ascii_case(name));
    (0..).zip(names).find_map(|(index, name)| {
        let name = name.as_bytes();
        Some((index, after(name).or_else(|| after(name.get(..3)?))?.1))
    })
}

fn take_zone(text: &[u8]) -> Option<(Zone, &[u8])> {
    let length = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-:/_".contains(byte)).count();
    (1..=length.min(40)).rev().find_map(|length| {
        let name = str::from_utf8(&text[..length]).ok()?;
        let abbreviation = ZONE_ABBREVIATIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let zone = abbreviation.map(|(_, hours)| Zone::Fixed(hours * 3600)).or_else(|| Zone::parse(name))?;
        Some((zone, &text[length..]))
    })
}

impl Fields {
    fn set_name<'a>(&mut self, letter: u8, text: &'a [u8]) -> Option<&'a [u8]> {
        let names: &[&str] = match letter {
            b'M' | b'L' => &MONTHS,
            b'E' => &WEEKDAYS,
            b'a' => &["AM", "PM"],
            b'G' => &["AD", "BC"],
            _ => {
                let (zone, rest) = take_zone(text)?;
                self.zone = Some(zone);
                return Some(rest);
            }
        };
        let (index, rest) = take_name(text, names)?;
        match letter {
            b'E' => self.days_since_sunday = index,
            b'a' => self.is_pm = index == 1,
            b'G' => self.is_bc = index == 1,
            _ => self.month = Some(index + 1),
        }
        Some(rest)
    }

    fn are_in_range(&self) -> bool {
        let month = self.month.unwrap_or(1) as u32;
        (1..=12).contains(&month)
            && (1..=civil::days_in_month(self.year.unwrap_or(1970), month)).contains(&(self.day.unwrap_or(1) as u32))
            && self.hour.is_none_or(|hour| hour < 24)
            && self.hour_of_half_day < 12
            && self.minute < 60
            && self.second < 60
    }

    fn wall_clock(&self) -> Option<i128> {
        let year = self.year.or(self.week_year).unwrap_or(1970);
        let year = if self.is_bc { 1i32.checked_sub(year)? } else { year };
        let by_week = (self.week_year.is_some() && self.year.is_none()) || (self.week.is_some() && self.day.is_none());
        let days = match self.day_of_year {
            _ if by_week => {
                let into_year = self.week.unwrap_or(1).checked_sub(1)?.checked_mul(7)?;
                let shift = self.days_since_sunday - days_since_sunday(civil::days_from_civil(year, 1, 1));
                civil::days_from_civil(year, 1, into_year.checked_add(shift + 1)?)
            }
            Some(day) if self.day.is_none() => civil::days_from_civil(year, 1, day),
            _ => civil::days_from_civil(year, self.month.unwrap_or(1), self.day.unwrap_or(1)),
        };
        let hour = self.hour.unwrap_or(self.hour_of_half_day + 12 * i64::from(self.is_pm));
        let seconds = i128::from((hour * 60 + self.minute) * 60 + self.second);
        Some(civil::join_timestamp(days, self.nanos) + seconds * i128::from(NANOS_PER_SECOND))
    }
}
