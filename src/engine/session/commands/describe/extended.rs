//! The last line of DESCRIBE EXTENDED: Hive's Thrift record, as Java prints it.

use combdb_fs::Location;
use combdb_metastore::{Field, Partition, Storage, Table};

use super::{Rows, bucket_texts, java_list, java_map, skew_texts};
use crate::session::commands::definition::{visible_properties, without_internal};

pub(super) fn details(rows: &mut Rows, table: &Table, partition: Option<&Partition>) {
    let (title, record) = match partition {
        Some(partition) => ("Detailed Partition Information", partition_record(table, partition)),
        None => ("Detailed Table Information", table_record(table)),
    };
    rows.heading("");
    rows.0.push([title.to_owned(), record.replace('\n', "\\n").replace('\t', "\\t"), String::new()]);
}

fn table_record(table: &Table) -> String {
    let (original, expanded) = table.query_texts().unwrap_or(("null", "null"));
    format!(
        "Table(tableName:{}, dbName:{}, owner:{}, createTime:{}, lastAccessTime:0, retention:0, sd:{}, \
         partitionKeys:{}, parameters:{}, viewOriginalText:{original}, viewExpandedText:{expanded}, tableType:{}, \
         {}rewriteEnabled:false)",
        table.name.table,
        table.name.database,
        table.owner,
        table.created,
        storage_record(table, &table.storage, &table.location),
        java_list(&table.partition_columns, field_record),
        java_map(&visible_properties(table)),
        table.type_name(),
        if table.temporary { "temporary:true, " } else { "" },
    )
}

fn partition_record(table: &Table, partition: &Partition) -> String {
    format!(
        "Partition(values:{}, dbName:{}, tableName:{}, createTime:{}, lastAccessTime:0, sd:{}, parameters:{})",
        java_list(&partition.values, String::clone),
        table.name.database,
        table.name.table,
        partition.created,
        storage_record(table, &partition.storage, &partition.location),
        java_map(&without_internal(&partition.properties)),
    )
}

fn field_record(Field { name, ty, comment }: &Field) -> String {
    format!("FieldSchema(name:{name}, type:{ty}, comment:{})", comment.as_deref().unwrap_or("null"))
}

fn storage_record(table: &Table, storage: &Storage, location: &Location) -> String {
    let ([buckets, bucket_columns, sort_columns], [skewed_columns, skewed_values]) =
        (bucket_texts(storage), skew_texts(storage));
    let unless_view = |text: &str| if table.is_view() { "null".to_owned() } else { text.to_owned() };
    format!(
        "StorageDescriptor(cols:{}, location:{}, inputFormat:{}, outputFormat:{}, compressed:false, \
         numBuckets:{buckets}, serdeInfo:SerDeInfo(name:null, serializationLib:{}, parameters:{}), \
         bucketCols:{bucket_columns}, sortCols:{sort_columns}, parameters:{{}}, \
         skewedInfo:SkewedInfo(skewedColNames:{skewed_columns}, skewedColValues:{skewed_values}, \
         skewedColValueLocationMaps:{{}}), storedAsSubDirectories:{})",
        java_list(storage.columns.iter().chain(&table.partition_columns), field_record),
        unless_view(&location.uri()),
        unless_view(&storage.input_format),
        unless_view(&storage.output_format),
        unless_view(&storage.serde),
        java_map(&storage.serde_properties),
        storage.skew.as_ref().is_some_and(|skew| skew.stored_as_directories),
    )
}
