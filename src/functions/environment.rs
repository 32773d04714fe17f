use serde::{Deserialize, Serialize};

/// All that a function's result depends on, besides its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Environment {
    /// The session's zone, by its Java name: `UTC`, `Asia/Tokyo`, `GMT+08:00`.
    pub time_zone: String,
    /// When the statement began, in nanoseconds since 1970 in UTC.
    pub start_nanos: i64,
    pub database: String,
    pub user: String,
    /// `hive.int.timestamp.conversion.in.seconds`: an integer cast to TIMESTAMP counts seconds, not milliseconds.
    pub integer_timestamps_in_seconds: bool,
}

impl Default for Environment {
    fn default() -> Self {
        Self {
            time_zone: "UTC".to_owned(),
            start_nanos: 0,
            database: "default".to_owned(),
            user: String::new(),
            integer_timestamps_in_seconds: false,
        }
    }
}
