//! The statistics of columns that Hive and Trino store.

use combdb_thrift::{Map, structs};

use super::HiveCatalog;
use super::connection::Failure;
use crate::{Result, Table, TableName};

/// Hive 4 keeps each engine's apart.
const ENGINE: &str = "hive";

structs! {
    TableStatsRequest { 1 database: String, 2 table: String, 3 columns: Vec<String>, 6 engine: String }
    TableStatsResult { 1 columns: Vec<ColumnStatisticsObj> }
    PartitionsStatsRequest {
        1 database: String, 2 table: String, 3 columns: Vec<String>, 4 partitions: Vec<String>, 7 engine: String
    }
    PartitionsStatsResult { 1 partitions: Map<Vec<ColumnStatisticsObj>> }
    ColumnStatisticsObj { 1 name: String, 3 data: ColumnStatisticsData }
    ColumnStatisticsData {
        2 long: Option<LongData>, 3 double: Option<Counts>, 4 string: Option<Counts>, 6 decimal: Option<Counts>,
        7 date: Option<Counts>
    }
    LongData { 1 least: Option<i64>, 2 most: Option<i64>, 3 nulls: i64, 4 distinct: i64 }
    /// The part that the other types have in common.
    Counts { 3 nulls: i64, 4 distinct: i64 }
}

/// It may be out of date.
pub struct ColumnStatistics {
    pub name: String,
    /// Only of integers.
    pub range: Option<(i64, i64)>,
    pub nulls: i64,
    pub distinct: i64,
}

impl HiveCatalog {
    pub fn statistics(&self, table: &Table, values: &[String], names: &[String]) -> Result<Vec<ColumnStatistics>> {
        let (partitions, columns, engine) = (vec![table.partition_name(values)], names.to_vec(), ENGINE.to_owned());
        let TableName { database, table } = table.name.clone();
        let answer = if values.is_empty() {
            let request = TableStatsRequest { database, table, columns, engine };
            self.client.ask("get_table_statistics_req", &[&request]).map(|result: TableStatsResult| result.columns)
        } else {
            let request = PartitionsStatsRequest { database, table, columns, partitions, engine };
            let answer = self.client.ask::<PartitionsStatsResult>("get_partitions_statistics_req", &[&request]);
            answer.map(|result| result.partitions.into_iter().flat_map(|(_, columns)| columns).collect())
        };
        match answer {
            Ok(columns) => Ok(columns.into_iter().filter_map(converted).collect()),
            // A query can do without them.
            Err(Failure::Refused { .. } | Failure::Unknown(_)) => Ok(Vec::new()),
            Err(failure) => Err(self.error(failure)),
        }
    }
}

fn converted(ColumnStatisticsObj { name, data }: ColumnStatisticsObj) -> Option<ColumnStatistics> {
    let range = data.long.as_ref().and_then(|long| long.least.zip(long.most));
    let long = data.long.map(|LongData { nulls, distinct, .. }| Counts { nulls, distinct });
    let Counts { nulls, distinct } = long.or(data.double).or(data.string).or(data.decimal).or(data.date)?;
    Some(ColumnStatistics { name, range, nulls, distinct })
}
