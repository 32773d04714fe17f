//! Timestamps: seconds since the writer's start of 2015, and nanoseconds.

use arrow::array::Decimal128Array;
use combdb_types::calendar::{hybrid_to_proleptic_nanos, legacy_offset_at};
use combdb_types::value::Zone;
use combdb_types::value::civil::{NANOS_PER_SECOND, SECONDS_PER_DAY};

use super::decoders::IntegerDecoder;
use super::selection::Selection;
use super::stream::Positions;
use crate::Result;
use crate::orc::TIMESTAMP_BASE;

/// How many days' offsets are remembered.
const CACHED_DAYS: usize = 4096;

/// Far beyond any real timestamp, and far from overflow.
const MAX_SECONDS: i64 = 1 << 50;

pub struct Timestamps {
    pub seconds: IntegerDecoder,
    pub nanos: IntegerDecoder,
    pub clock: WriterClock,
    pub is_proleptic: bool,
    /// The nanoseconds of the unit that the writer counted in.
    pub unit: i64,
}

impl Timestamps {
    pub fn seek(&mut self, positions: &mut Positions) -> Result<()> {
        self.seconds.seek(positions)?;
        self.nanos.seek(positions)
    }

    /// Gives the wall clock that the writer saw.
    pub fn read(&mut self, selection: &Selection) -> Result<Decimal128Array> {
        let base = TIMESTAMP_BASE - i64::from(self.clock.zone.offset_at(TIMESTAMP_BASE));
        let instant = |seconds: i64| seconds.clamp(-MAX_SECONDS, MAX_SECONDS) + base;
        let instants = selection.gather(self.seconds.next(selection.stored)?, instant);
        let nanos = selection.gather(self.nanos.next(selection.stored)?, decode_nanos);
        let wall_clock = |(instant, nanos): (i64, i64)| {
            // A writer divides its units toward zero, so before 1970 it stores the following second.
            let instant = instant - i64::from(instant < 0 && nanos >= self.unit);
            let seconds = instant + i64::from(self.clock.offset_at(instant));
            let timestamp = i128::from(seconds) * i128::from(NANOS_PER_SECOND) + i128::from(nanos);
            if self.is_proleptic { timestamp } else { hybrid_to_proleptic_nanos(timestamp) }
        };
        Ok(Decimal128Array::new(instants.into_iter().zip(nanos).map(wall_clock).collect(), selection.nulls.clone()))
    }
}

/// The low three bits count trailing zeros that were taken off, less one. Some writers store a negative number.
#[inline]
fn decode_nanos(stored: i64) -> i64 {
    const FACTORS: [i64; 8] = [1, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    i64::from((stored >> 3) as i32) * FACTORS[stored as usize & 7]
}

/// The writer's offsets from UTC.
pub struct WriterClock {
    zone: Zone,
    is_java: bool,
    /// A day and its offset, for days on which that does not change. Searching the zone's tables is slow.
    days: Vec<(i64, i32)>,
}

impl WriterClock {
    pub fn new(zone: Zone, is_java: bool) -> Self {
        Self { zone, is_java, days: Vec::new() }
    }

    #[inline]
    fn offset_at(&mut self, instant: i64) -> i32 {
        if let Zone::Fixed(offset) = self.zone {
            return offset;
        }
        let day = instant.div_euclid(SECONDS_PER_DAY);
        match self.days.get(day as usize % CACHED_DAYS) {
            Some(&(cached, offset)) if cached == day => offset,
            _ => self.look_up(instant, day),
        }
    }

    fn look_up(&mut self, instant: i64, day: i64) -> i32 {
        let offset_at = |at| if self.is_java { legacy_offset_at(self.zone, at) } else { self.zone.offset_at(at) };
        let offset = offset_at(day * SECONDS_PER_DAY);
        if offset != offset_at((day + 1) * SECONDS_PER_DAY - 1) {
            return offset_at(instant);
        }
        self.days.resize(CACHED_DAYS, (i64::MIN, 0));
        self.days[day as usize % CACHED_DAYS] = (day, offset);
        offset
    }
}
