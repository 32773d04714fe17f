//! What Avro's and Parquet's stored days and instants mean. Hive writes them in its JVM's zone and, by default, in
//! Java's old calendar; only since 3.1 does it say so in the file.

use combdb_types::calendar::{
    GREGORIAN_START_DAY, hybrid_to_proleptic_days, hybrid_to_proleptic_nanos, legacy_offset_at,
    proleptic_to_hybrid_days,
};
use combdb_types::value::{Zone, civil};

use crate::{Error, Result};

/// The key under which a file names its writer's zone.
pub const WRITER_ZONE: &str = "writer.time.zone";

/// Turns what a file stores into dates and wall clocks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clock {
    zone: Zone,
    /// Whether offsets are `java.util.TimeZone`'s, which differ before 1900.
    has_legacy_offsets: bool,
    is_hybrid: bool,
}

impl Clock {
    /// Stored values stand as they are.
    pub const PLAIN: Self = Self::showing(Zone::Fixed(0));

    /// Stored values are instants, shown in `zone`.
    pub const fn showing(zone: Zone) -> Self {
        Self { zone, has_legacy_offsets: false, is_hybrid: false }
    }

    /// The clock of the Hive that wrote a file, from the file's own keys. `unnamed` stands in for a missing zone,
    /// and `is_legacy` says which offsets that zone has.
    pub fn of_writer<'a>(key: impl Fn(&str) -> Option<&'a str>, unnamed: Zone, is_legacy: bool) -> Result<Self> {
        let unknown = |name| Error::invalid(format!("{WRITER_ZONE} names an unknown zone, {name:?}"));
        let named = key(WRITER_ZONE).map(|name| Zone::parse(name).ok_or_else(|| unknown(name))).transpose()?;
        let has_legacy_offsets =
            key("writer.zone.conversion.legacy").map_or(named.is_none() && is_legacy, |value| value == "true");
        Ok(Self { zone: named.unwrap_or(unnamed), has_legacy_offsets, is_hybrid: false })
    }

    pub fn with_hybrid_calendar(self, is_hybrid: bool) -> Self {
        Self { is_hybrid, ..self }
    }

    /// Whether a later stored instant is always a later wall clock, as statistics need.
    pub fn keeps_order(self) -> bool {
        matches!(self.zone, Zone::Fixed(_)) && !self.is_hybrid
    }

    /// Whether stored values stand as they are.
    pub fn keeps_values(self) -> bool {
        self.zone == Zone::Fixed(0) && !self.is_hybrid
    }

    #[inline]
    pub fn date(self, days: i32) -> i32 {
        if self.is_hybrid { hybrid_to_proleptic_days(days) } else { days }
    }

    #[inline]
    pub fn timestamp(self, nanos: i128) -> i128 {
        let offset = match self.zone {
            Zone::Fixed(offset) => offset,
            zone if self.has_legacy_offsets => legacy_offset_at(zone, civil::split_seconds(nanos).0),
            zone => zone.offset_at(civil::split_seconds(nanos).0),
        };
        let wall_clock = nanos + i128::from(i64::from(offset) * civil::NANOS_PER_SECOND);
        if self.is_hybrid { hybrid_to_proleptic_nanos(wall_clock) } else { wall_clock }
    }
}

/// The calendar of a file that is being written. Its zone is always UTC, in which every wall clock exists once.
#[derive(Clone, Copy, Debug)]
pub struct Calendar {
    pub is_proleptic: bool,
    /// The property that chooses the proleptic one.
    pub property: &'static str,
}

impl Calendar {
    #[inline]
    pub fn stored_day(self, days: i32) -> Result<i32> {
        match days {
            _ if self.is_proleptic || days >= GREGORIAN_START_DAY => Ok(days),
            _ if days < GREGORIAN_START_DAY - 10 => Ok(proleptic_to_hybrid_days(days)),
            _ => Err(Error::invalid(format!(
                "the calendar of Hive's files has no days from 1582-10-05 to 1582-10-14; SET {}=true to write them",
                self.property
            ))),
        }
    }

    #[inline]
    pub fn stored_nanos(self, nanos: i128) -> Result<i128> {
        if nanos >= civil::join_timestamp(GREGORIAN_START_DAY, 0) {
            return Ok(nanos);
        }
        let (days, nanos_of_day) = civil::split_timestamp(nanos);
        Ok(civil::join_timestamp(self.stored_day(days)?, nanos_of_day))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_day_depends_on_the_calendar() {
        assert_eq!(civil::civil_from_days(Clock::PLAIN.with_hybrid_calendar(true).date(-354_280)), (1000, 1, 1));
        assert_eq!(civil::civil_from_days(Clock::PLAIN.date(-354_280)), (1000, 1, 6));
    }

    #[test]
    fn days_that_the_old_calendar_lacks_are_refused() {
        let calendar = Calendar { is_proleptic: false, property: "p" };
        let is_stored = |day| calendar.stored_day(civil::days_from_civil(1582, 10, day)).is_ok();
        assert_eq!([4, 5, 14, 15].map(is_stored), [true, false, false, true]);
    }
}
