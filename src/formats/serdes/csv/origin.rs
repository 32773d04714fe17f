//! Tells a job's files from those that people save, which are read with more allowance.

/// Who wrote a file, by its name.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Hive,
    Spark,
    Unknown,
}

impl Origin {
    pub fn of(path: &str) -> Self {
        let name = path.rsplit('/').next().unwrap_or_default();
        match name.as_bytes().split_at_checked(6) {
            // A task's number starts with zeros, unlike the month in `202401_1.csv`.
            Some(([b'0', b'0', task @ ..], [b'_', b'0'..=b'9', ..])) if task.iter().all(u8::is_ascii_digit) => {
                Self::Hive
            }
            _ if name.starts_with("part-") => Self::Spark,
            _ => Self::Unknown,
        }
    }
}
