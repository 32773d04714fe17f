use chrono_tz::Tz;
use combdb_types::value::{TextRules, Zone};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// All that a function's result depends on, besides its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Environment {
    /// The session's zone, by its name in the tz database: `UTC`, `Asia/Tokyo`.
    pub time_zone: String,
    /// When the statement began, in nanoseconds since 1970 in UTC.
    pub start_nanos: i64,
    pub database: String,
    pub user: String,
    /// `hive.int.timestamp.conversion.in.seconds`: an integer cast to TIMESTAMP counts seconds, not milliseconds.
    pub integer_timestamps_in_seconds: bool,
    /// `hive.compat` above 0.12: `/` of integers gives a DECIMAL.
    pub divides_integers_exactly: bool,
    /// `hive.datetime.formatter=SIMPLE`: `unix_timestamp` rolls fields over, and ignores text after its pattern.
    pub parses_times_leniently: bool,
    /// `hive.masking.algo=sha512`.
    pub masks_with_sha512: bool,
    /// `spark.sql.mapKeyDedupPolicy=LAST_WIN`: a key that occurs twice is no error in Spark's functions.
    pub last_map_key_wins: bool,
    /// `combdb.text.exact`: text converts as in Hive, even where that garbles it.
    pub reads_text_exactly: bool,
}

impl Environment {
    pub(crate) fn region(&self) -> Result<Tz> {
        self.time_zone.parse().map_err(|_| Error(format!("unknown time zone '{}'", self.time_zone)))
    }

    pub(crate) fn text_rules(&self) -> Result<TextRules> {
        Ok(TextRules { exact: self.reads_text_exactly, zone: self.region()? })
    }

    pub(crate) fn zone(&self) -> Result<Zone> {
        self.region().map(Zone::from)
    }
}

impl Default for Environment {
    fn default() -> Self {
        Self {
            time_zone: "UTC".to_owned(),
            start_nanos: 0,
            database: "default".to_owned(),
            user: String::new(),
            integer_timestamps_in_seconds: false,
            divides_integers_exactly: false,
            parses_times_leniently: false,
            masks_with_sha512: false,
            last_map_key_wins: false,
            reads_text_exactly: false,
        }
    }
}
