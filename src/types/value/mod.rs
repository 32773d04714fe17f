//! Values to and from text, as Hive has them, and in and out of Arrow arrays. CAST and the SerDes share these.
//!
//! `parse_*` gives `None` where Hive gives NULL. `write_*` appends to the caller's buffer.

mod builder;
pub mod civil;
pub mod date_pattern;
mod decimal;
mod digits;
pub mod evident;
mod interval;
pub mod java_regex;
mod number;
mod printer;
mod rules;
mod string;
mod time;
mod view;
mod zone;

pub use builder::{ArrayBuilder, ColumnBuilder, MapBuilder, StructBuilder, TextBuilder, UnionBuilder};
pub use decimal::{
    POWERS_OF_TEN, fits_precision, parse_decimal, rescale_decimal, write_decimal, write_decimal_trimmed,
};
pub use interval::{
    parse_interval_day_time, parse_interval_year_month, write_interval_day_time, write_interval_year_month,
};
pub use number::{
    parse_boolean, parse_double, parse_float, parse_integer, write_boolean, write_double, write_float, write_integer,
};
pub use printer::{Printer, write_json_string, write_list};
pub use rules::TextRules;
pub use string::{enforce_length, trim, truncate_chars, write_padded};
pub use time::{
    parse_date, parse_real_date, parse_real_timestamp, parse_timestamp, parse_timestamp_tz, write_date,
    write_timestamp, write_timestamp_tz,
};
pub use view::{ColumnView, Values};
pub use zone::Zone;

#[cfg(test)]
fn printed(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    write(&mut out);
    String::from_utf8(out).unwrap()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::date_pattern::DatePattern;
    use super::*;
    use crate::seeded;

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn printed_values_parse_back(bits: u64, digits: i128, scale in 0..=38u8, days in -719_528..2_932_897) {
            let double = f64::from_bits(bits);
            let parsed = parse_double(printed(|out| write_double(out, double)).as_bytes()).unwrap();
            assert!(parsed == double || double.is_nan());

            let decimal = (digits % POWERS_OF_TEN[38]) >> (bits % 120);
            for write in [write_decimal, write_decimal_trimmed] {
                assert_eq!(parse_decimal(printed(|out| write(out, decimal, scale)).as_bytes(), 38, scale), Some(decimal));
            }

            let nanos = civil::join_timestamp(days, (bits % civil::NANOS_PER_DAY as u64) as i64);
            assert_eq!(parse_timestamp(printed(|out| write_timestamp(out, nanos)).as_bytes()), Some(nanos));
            assert_eq!(parse_interval_day_time(printed(|out| write_interval_day_time(out, nanos)).as_bytes()), Some(nanos));

            let (pattern, millis) = (DatePattern::new("G yyyy MMM d hhmmss.SSS a").unwrap(), nanos - nanos.rem_euclid(1_000_000));
            let text = printed(|out| pattern.format(out, nanos, Zone::Fixed(0)));
            assert_eq!(pattern.parse(text.as_bytes()).unwrap().wall_clock, millis);
        }
    }
}
