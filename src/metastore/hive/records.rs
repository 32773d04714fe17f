//! The structs of `hive_metastore.thrift` that a catalog stores. They are named as there.

use combdb_thrift::structs;
use serde::{Deserialize, Serialize};

use crate::Properties;

structs! {
    #[derive(Serialize, Deserialize)]
    Database {
        1 name: String, 2 description: Option<String>, 3 location: Option<String>, 4 parameters: Properties,
        6 owner: Option<String>, 7 owner_type: Option<i32>; others
    }
    #[derive(Serialize, Deserialize)]
    Table {
        1 name: String, 2 database: String, 3 owner: Option<String>, 4 created: i32, 5 accessed: i32, 6 retention: i32,
        7 storage: StorageDescriptor, 8 partition_keys: Vec<FieldSchema>, 9 parameters: Properties,
        10 original_text: Option<String>, 11 expanded_text: Option<String>, 12 kind: String; others
    }
    #[derive(Serialize, Deserialize)]
    Partition {
        1 values: Vec<String>, 2 database: String, 3 table: String, 4 created: i32, 5 accessed: i32,
        6 storage: Option<StorageDescriptor>, 7 parameters: Properties; others
    }
    #[derive(Serialize, Deserialize)]
    StorageDescriptor {
        1 columns: Vec<FieldSchema>, 2 location: Option<String>, 3 input_format: Option<String>,
        4 output_format: Option<String>, 5 compressed: bool, 6 buckets: i32, 7 serde: SerDeInfo,
        8 bucket_columns: Vec<String>, 9 sort_columns: Vec<Order>, 10 parameters: Properties, 11 skew: Option<SkewedInfo>,
        12 stored_as_directories: Option<bool>; others
    }
    #[derive(Serialize, Deserialize)]
    FieldSchema { 1 name: String, 2 ty: String, 3 comment: Option<String> }
    #[derive(Serialize, Deserialize)]
    SerDeInfo { 2 class: Option<String>, 3 parameters: Properties; others }
    #[derive(Serialize, Deserialize)]
    Order { 1 column: String, 2 ascending: i32 }
    #[derive(Serialize, Deserialize)]
    SkewedInfo { 1 columns: Vec<String>, 2 values: Vec<Vec<String>>, 3 locations: SkewedLocations }
    #[derive(Serialize, Deserialize)]
    Function {
        1 name: String, 2 database: String, 3 class: String, 4 owner: Option<String>, 5 owner_type: i32, 6 created: i32,
        7 language: i32, 8 resources: Vec<ResourceUri>; others
    }
    #[derive(Serialize, Deserialize)]
    ResourceUri { 1 kind: i32, 2 uri: String }
}

/// The folder of each list of skewed values.
pub(super) type SkewedLocations = Vec<(Vec<String>, String)>;

/// The names of `PrincipalType` and of `ResourceType`, which count from 1.
pub(super) const PRINCIPALS: [&str; 3] = ["USER", "ROLE", "GROUP"];
pub(super) const RESOURCES: [&str; 3] = ["JAR", "FILE", "ARCHIVE"];

pub(super) fn name_of(names: [&str; 3], number: i32) -> String {
    (1..).zip(names).find(|(known, _)| *known == number).map_or(names[0], |(_, name)| name).to_owned()
}

pub(super) fn number_of(names: [&str; 3], name: &str) -> i32 {
    (1..).zip(names).find(|(_, known)| known.eq_ignore_ascii_case(name)).map_or(1, |(number, _)| number)
}
