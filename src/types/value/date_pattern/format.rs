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
                Part::Literal(text) if let &[byte] = text.as_bytes() => {
                    out.push(byte);
                    continue;
                }
                Part::Literal(text) => {
                    out.extend_from_slice(text.as_bytes());
                    continue;
                }
                &Part::Field(letter, width) => (letter, width),
            };
            let shown = |name: &'static str| if width < 4 { &name.as_bytes()[..3] } else { name.as_bytes() };
            let number = match letter {
                b'u' if width == 1 => civil::weekday(days) + 1,
                b'y' | b'u' | b'Y' => {
                    let year = if letter != b'Y' { year } else { civil::civil_from_days(saturday()).0 };
                    let of_era = if year > 0 { year } else { 1 - year } as u32;
                    if width == 2 { of_era % 100 } else { of_era }
                }
                b'M' | b'L' if width < 3 => month,
                b'd' => day,
                b'H' => hour,
                b'k' => (hour + 23) % 24 + 1,
                b'K' => hour % 12,
                b'h' => (hour + 11) % 12 + 1,
                b'm' => seconds / 60 % 60,
                b's' => seconds % 60,
                b'S' => (nanos % NANOS_PER_SECOND) as u32 / 10_u32.pow(9 - width.min(9) as u32),
                b'D' => days_since_new_year(days) + 1,
                b'w' => days_since_new_year(saturday()) / 7 + 1,
                b'W' => (day + 12 - days_since_sunday(days) as u32) / 7,
                b'F' => day.div_ceil(7),
                _ => {
                    match letter {
                        b'M' | b'L' => out.extend_from_slice(shown(MONTHS[month as usize - 1])),
                        b'E' => out.extend_from_slice(shown(WEEKDAYS[days_since_sunday(days) as usize])),
                        b'G' => out.extend_from_slice(if year > 0 { b"AD" } else { b"BC" }),
                        b'a' => out.extend_from_slice(if hour < 12 { b"AM" } else { b"PM" }),
                        b'X' if offset == 0 => out.push(b'Z'),
                        b'X' => write_offset(out, offset, width),
                        b'Z' => write_offset(out, offset, 2),
                        _ => write_zone_name(out, zone, instant, offset),
                    }
                    continue;
                }
            };
            write_zero_padded(out, number.into(), width);
        }
    }
}

/// Inlined, it would be worked out ahead of the loop for every pattern.
#[inline(never)]
fn days_since_new_year(days: i32) -> u32 {
    days.abs_diff(civil::days_from_civil(civil::civil_from_days(days).0, 1, 1))
}

/// `+08`, `+0800` or `+08:00`, for a width of 1, 2 or more.
fn write_offset(out: &mut Vec<u8>, seconds: i64, width: usize) {
    let minutes = seconds.unsigned_abs() / 60;
    out.push(if seconds < 0 { b'-' } else { b'+' });
    write_zero_padded(out, minutes / 60, 2);
    if width > 2 {
        out.push(b':');
    }
    if width > 1 {
        write_zero_padded(out, minutes % 60, 2);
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
