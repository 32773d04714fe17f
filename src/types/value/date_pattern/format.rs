use super::{DatePattern, MONTHS, Part, WEEKDAYS, days_since_sunday};
use crate::value::Zone;
use crate::value::civil::{self, NANOS_PER_SECOND};
use crate::value::digits::write_zero_padded;
use crate::value::zone::{abbreviation, region_offset};

impl DatePattern {
    /// Appends the wall clock that `instant` shows in `zone`. To format a wall clock as it is, use `Zone::Fixed(0)`.
    pub fn format(&self, out: &mut Vec<u8>, instant: i128, zone: Zone) {
        let wall_clock = zone.to_wall_clock(instant);
        let offset = civil::split_seconds(wall_clock - instant).0;
        let (days, nanos) = civil::split_timestamp(wall_clock);
        let (year, month, day) = civil::civil_from_days(days);
        let seconds = (nanos / NANOS_PER_SECOND) as u32;
        let hour = seconds / 3600;
        let saturday = || days.saturating_add(6 - days_since_sunday(days));
        for part in &self.parts {
            let (letter, width) = match part {
                Part::Literal(text) => {
                    out.extend_from_slice(text.as_bytes());
                    continue;
                }
                &Part::Field(letter, width) => (letter, width),
            };
            let mut number = |value: u32| match (width, value) {
                (2, ..100) => out.extend_from_slice(&two_digits(value)),
                _ => write_zero_padded(out, value.into(), width),
            };
            let shown = |name: &'static str| if width < 4 { &name.as_bytes()[..3] } else { name.as_bytes() };
            match letter {
                b'u' if width == 1 => number(civil::weekday(days) + 1),
                b'y' | b'u' | b'Y' => {
                    let year = if letter != b'Y' { year } else { civil::civil_from_days(saturday()).0 };
                    let of_era = if year > 0 { year } else { 1 - year } as u32;
                    number(if width == 2 { of_era % 100 } else { of_era });
                }
                b'M' | b'L' if width < 3 => number(month),
                b'M' | b'L' => out.extend_from_slice(shown(MONTHS[month as usize - 1])),
                b'd' => number(day),
                b'H' => number(hour),
                b'k' => number((hour + 23) % 24 + 1),
                b'K' => number(hour % 12),
                b'h' => number((hour + 11) % 12 + 1),
                b'm' => number(seconds / 60 % 60),
                b's' => number(seconds % 60),
                b'S' => number((nanos % NANOS_PER_SECOND) as u32 / 10_u32.pow(9 - width.min(9) as u32)),
                b'D' => number(days_since_new_year(days) + 1),
                b'w' => number(days_since_new_year(saturday()) / 7 + 1),
                b'W' => number((day + 12 - days_since_sunday(days) as u32) / 7),
                b'F' => number(day.div_ceil(7)),
                b'E' => out.extend_from_slice(shown(WEEKDAYS[days_since_sunday(days) as usize])),
                b'G' => out.extend_from_slice(if year > 0 { b"AD" } else { b"BC" }),
                b'a' => out.extend_from_slice(if hour < 12 { b"AM" } else { b"PM" }),
                b'X' if offset == 0 => out.push(b'Z'),
                b'X' => write_offset(out, offset, width),
                b'Z' => write_offset(out, offset, 2),
                _ => write_zone_name(out, zone, instant, offset),
            }
        }
    }
}

fn two_digits(value: u32) -> [u8; 2] {
    [b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]
}

fn days_since_new_year(days: i32) -> u32 {
    days.abs_diff(civil::days_from_civil(civil::civil_from_days(days).0, 1, 1))
}

/// `+08`, `+0800` or `+08:00`, for a width of 1, 2 or more.
fn write_offset(out: &mut Vec<u8>, seconds: i64, width: usize) {
    let minutes = (seconds.unsigned_abs() / 60) as u32;
    out.push(if seconds < 0 { b'-' } else { b'+' });
    out.extend_from_slice(&two_digits(minutes / 60));
    if width > 2 {
        out.push(b':');
    }
    if width > 1 {
        out.extend_from_slice(&two_digits(minutes % 60));
    }
}

fn write_zone_name(out: &mut Vec<u8>, zone: Zone, instant: i128, offset: i64) {
    if let Zone::Region(region) = zone
        && let Some(name) = abbreviation(region, &region_offset(region, civil::split_seconds(instant).0))
    {
        out.extend_from_slice(name.as_bytes());
    } else if offset == 0 {
        out.extend_from_slice(b"UTC");
    } else {
        out.extend_from_slice(b"GMT");
        write_offset(out, offset, 3);
    }
}
