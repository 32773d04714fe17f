//! The last line of DESCRIBE EXTENDED: Hive's Thrift record, as Java prints it.

use combdb_fs::Location;
use combdb_metastore::{Field, Partition, Properties, Storage, Table};

use super::{
    Rows, bucket_texts, constraints, format_classes, java_list, java_map, or_null, properties_with_totals, skew_texts,
};
use crate::session::Context;
use crate::session::commands::definition::{visible_properties, without_internal};
use crate::session::commands::show_create::escaped;
use crate::{Client, Result};

pub(super) fn details(context: &Context, rows: &mut Rows, table: &Table, partition: Option<&Partition>) -> Result<()> {
    let client = rows.client;
    let on_one_line = |record: String| record.replace('\n', "\\n").replace('\t', "\\t");
    let record = match partition {
        Some(partition) => on_one_line(partition_record(table, partition, client)),
        None if rows.is_for_server() => {
            escaped(&table_record(table, &properties_with_totals(context, table)?, client), "\"")
        }
        None => on_one_line(table_record(table, &visible_properties(table), client)),
    };
    let title = if partition.is_some() { "Detailed Partition Information" } else { "Detailed Table Information" };
    rows.push(&[""]);
    rows.push(&[title, &record, ""]);
    if rows.is_for_server() {
        constraints::records(rows, table);
    }
    Ok(())
}

fn table_record(table: &Table, properties: &Properties, client: Client) -> String {
    let (original, expanded) = table.query_texts().unwrap_or(("null", "null"));
    format!(
        "Table(tableName:{}, dbName:{}, owner:{}, createTime:{}, lastAccessTime:0, retention:0, sd:{}, \
         partitionKeys:{}, parameters:{}, viewOriginalText:{original}, viewExpandedText:{expanded}, tableType:{}, \
         {}rewriteEnabled:false{})",
        table.name.table,
        table.name.database,
        table.owner,
        table.created,
        storage_record(table, &table.storage, &table.location, client),
        java_list(&table.partition_columns, field_record),
        java_map(properties),
        table.type_name(),
        if table.temporary { "temporary:true, " } else { "" },
        if client == Client::CommandLine { "" } else { ", catName:hive, ownerType:USER" },
    )
}

fn partition_record(table: &Table, partition: &Partition, client: Client) -> String {
    format!(
        "Partition(values:{}, dbName:{}, tableName:{}, createTime:{}, lastAccessTime:0, sd:{}, parameters:{}{})",
        java_list(&partition.values, String::clone),
        table.name.database,
        table.name.table,
        partition.created,
        storage_record(table, &partition.storage, &partition.location, client),
        java_map(&without_internal(&partition.properties)),
        if client == Client::CommandLine { "" } else { ", catName:hive" },
    )
}

fn field_record(Field { name, ty, comment }: &Field) -> String {
    format!("FieldSchema(name:{name}, type:{ty}, comment:{})", comment.as_deref().unwrap_or("null"))
}

fn storage_record(table: &Table, storage: &Storage, location: &Location, client: Client) -> String {
    let [input, output] = format_classes(storage, client).map(or_null);
    let ([buckets, bucket_columns, sort_columns], [skewed_columns, skewed_values]) =
        (bucket_texts(storage), skew_texts(storage));
    let unless_view = |text: &str| if table.is_view() { "null".to_owned() } else { text.to_owned() };
    format!(
        "StorageDescriptor(cols:{}, location:{}, inputFormat:{input}, outputFormat:{output}, compressed:false, \
         numBuckets:{buckets}, serdeInfo:SerDeInfo(name:null, serializationLib:{}, parameters:{}), \
         bucketCols:{bucket_columns}, sortCols:{sort_columns}, parameters:{{}}, \
         skewedInfo:SkewedInfo(skewedColNames:{skewed_columns}, skewedColValues:{skewed_values}, \
         skewedColValueLocationMaps:{{}}), storedAsSubDirectories:{})",
        java_list(storage.columns.iter().chain(&table.partition_columns), field_record),
        unless_view(&location.uri()),
        unless_view(&storage.serde),
        java_map(&storage.serde_properties),
        storage.skew.as_ref().is_some_and(|skew| skew.stored_as_directories),
    )
}
