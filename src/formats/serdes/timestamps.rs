//! Other spellings than Hive's in which CSV and JSON can write a timestamp.

use combdb_types::value::date_pattern::DatePattern;
use combdb_types::value::{ColumnView, Values, Zone};

use crate::{Error, FileFormat, Result};

const KEY: &str = "combdb.text.timestamp.format";

pub struct TimestampFormat {
    /// For whole milliseconds, whole microseconds and the rest, so that ISO 8601 loses no digit.
    patterns: [DatePattern; 3],
    zone: Zone,
}

impl TimestampFormat {
    pub fn of(format: &FileFormat) -> Result<Option<Self>> {
        let Some(text) = format.raw_property(KEY) else { return Ok(None) };
        let pattern = |digits| {
            let iso = format!("yyyy-MM-dd'T'HH:mm:ss.{}XXX", "S".repeat(digits));
            let pattern = DatePattern::new(if text == "iso8601" { &iso } else { text });
            pattern.map_err(|cause| Error::invalid(format!("'{KEY}': {cause}")))
        };
        Ok(Some(Self { patterns: [pattern(3)?, pattern(6)?, pattern(9)?], zone: Zone::Region(format.time_zone) }))
    }

    /// Appends nothing, and returns false, if the value is no timestamp.
    pub fn write(&self, column: &ColumnView, row: usize, out: &mut Vec<u8>) -> bool {
        let instant = match &column.values {
            Values::Timestamp(values) => self.zone.to_instant(values[row]),
            Values::TimestampLocalTz(values) => values[row],
            _ => return false,
        };
        let finest = usize::from(instant % 1_000_000 != 0) + usize::from(instant % 1000 != 0);
        self.patterns[finest].format(out, instant, self.zone);
        true
    }
}
