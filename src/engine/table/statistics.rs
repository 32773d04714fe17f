//! The sizes that the catalog keeps for a table or partition. They guide plans and never answer a query, since files
//! can be changed by hand.

use combdb_fs::{DataFile, FileSystem, Location};
use combdb_metastore::{Properties, Table};
use serde::{Deserialize, Serialize};

use crate::Result;

/// Says that combdb put every row in its bucket's file, so that a query may skip the other buckets.
const BUCKETED: &str = "combdb.written.buckets";

const ACCURATE: &str = "COLUMN_STATS_ACCURATE";

/// The properties in which Hive keeps statistics.
pub(crate) const KEYS: [&str; 6] = [ACCURATE, "numFiles", "numPartitions", "numRows", "rawDataSize", "totalSize"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Statistics {
    pub files: u64,
    pub bytes: u64,
    /// Unknown once a file has come in unread.
    pub rows: Option<u64>,
}

impl Statistics {
    pub const EMPTY: Self = Self { files: 0, bytes: 0, rows: Some(0) };

    /// The recorded row count is believed only if it is marked as accurate, and while the files are as many and as large
    /// as they were.
    pub fn of_files(files: &[DataFile], recorded: &Properties) -> Self {
        let likely = Self::likely(files, recorded);
        let is_accurate = recorded.get(ACCURATE).is_some_and(|mark| mark.contains("BASIC_STATS") || mark == "true");
        Self { rows: likely.rows.filter(|_| is_accurate || likely.bytes == 0), ..likely }
    }

    /// For estimates, which can use a count without the mark. Trino sets none.
    pub fn likely(files: &[DataFile], recorded: &Properties) -> Self {
        let number = |key| recorded.get(key)?.parse::<u64>().ok();
        let (count, bytes) = (files.len() as u64, files.iter().map(|file| file.size).sum());
        let is_current = number("numFiles") == Some(count) && number("totalSize") == Some(bytes);
        let rows = match bytes {
            0 => Some(0),
            _ if is_current => number("numRows").filter(|rows| *rows > 0 || recorded.contains_key(ACCURATE)),
            _ => None,
        };
        Self { files: count, bytes, rows }
    }

    pub fn of_folder(files: &FileSystem, folder: &Location, recorded: &Properties) -> Result<Self> {
        Ok(Self::of_files(&files.data_files(folder, true)?, recorded))
    }

    pub fn plus(self, other: Self) -> Self {
        let rows = self.rows.zip(other.rows).map(|(a, b)| a + b);
        Self { files: self.files + other.files, bytes: self.bytes + other.bytes, rows }
    }

    pub fn record(self, properties: &mut Properties) {
        let values = [
            (ACCURATE, self.rows.map(|_| r#"{"BASIC_STATS":"true"}"#.to_owned())),
            ("numFiles", Some(self.files.to_string())),
            ("numRows", self.rows.map(|rows| rows.to_string())),
            ("totalSize", Some(self.bytes.to_string())),
        ];
        for (key, value) in values {
            match value {
                Some(value) => properties.insert(key.to_owned(), value),
                None => properties.remove(key),
            };
        }
    }

    /// Hive's line for a table, or for one of its partitions.
    pub fn describe(self, table: &Table, partition: &[String]) -> String {
        let rows = self.rows.map(|rows| format!("numRows={rows}, ")).unwrap_or_default();
        let figures = format!("stats: [numFiles={}, {rows}totalSize={}]", self.files, self.bytes);
        if partition.is_empty() {
            return format!("Table {} {figures}", table.name);
        }
        let pairs =
            table.partition_columns.iter().zip(partition).map(|(column, value)| format!("{}={value}", column.name));
        format!("Partition {}{{{}}} {figures}", table.name, pairs.collect::<Vec<_>>().join(", "))
    }

    pub fn is_bucketed(self, table: &Table, recorded: &Properties) -> bool {
        self.bytes == 0 || self.bucketing(table).is_some_and(|now| recorded.get(BUCKETED) == Some(&now))
    }

    pub fn record_as_bucketed(self, table: &Table, properties: &mut Properties) {
        properties.extend(self.bucketing(table).map(|bucketing| (BUCKETED.to_owned(), bucketing)));
    }

    /// All that decides a row's bucket, and the files that were written so.
    fn bucketing(self, table: &Table) -> Option<String> {
        let buckets = table.storage.buckets.as_ref()?;
        let columns = &table.storage.columns;
        let key = |name: &String| {
            let position = columns.iter().position(|column| column.name == *name)?;
            Some(format!("{position}:{}", columns[position].ty))
        };
        let keys = buckets.columns.iter().map(key).collect::<Option<Vec<_>>>()?.join(" ");
        let version = table.properties.get("bucketing_version").map_or("1", String::as_str);
        Some(format!("version {version}, {} by {keys}, {} files, {} bytes", buckets.count, self.files, self.bytes))
    }
}
