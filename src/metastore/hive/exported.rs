//! The file `_metadata` of an EXPORT. It is JSON that holds, as strings, the metastore's `Table` and `Partition` in
//! Thrift's JSON protocol, where a field is `"number": {"type": value}`.

use std::sync::Arc;

use combdb_thrift::thrift::protocol::TType;
use combdb_thrift::{Thrift, Value};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::convert::{self, Read};
use super::records;
use crate::{Constraint, Partition, Table};

pub const FILE_NAME: &str = "_metadata";

const TYPES: [(TType, &str); 11] = [
    (TType::Bool, "tf"),
    (TType::I08, "i8"),
    (TType::I16, "i16"),
    (TType::I32, "i32"),
    (TType::I64, "i64"),
    (TType::Double, "dbl"),
    (TType::String, "str"),
    (TType::Struct, "rec"),
    (TType::Map, "map"),
    (TType::List, "lst"),
    (TType::Set, "set"),
];

#[derive(Serialize, Deserialize)]
struct Envelope {
    version: String,
    /// The oldest reader's version, if that is not `version`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fcversion: Option<String>,
    table: String,
    #[serde(default)]
    partitions: Vec<String>,
    /// Hive exports none, and passes over this key.
    #[serde(default, rename = "combdb.constraints", skip_serializing_if = "Vec::is_empty")]
    constraints: Vec<Constraint>,
}

pub fn write(table: &Table, partitions: &[Partition]) -> Read<String> {
    let record = convert::new_table(&Table { constraints: Vec::new(), ..table.clone() })?;
    for (column, written) in table.storage.columns.iter().zip(&record.storage.columns) {
        if convert::parse_type(&written.ty).as_ref() != Some(&column.ty) {
            return Err(format!("Hive cannot spell the name of a struct's field in the column {}", column.name));
        }
    }
    let partitions = partitions.iter().map(|partition| text_of(&convert::new_partition(&record, table, partition)));
    let envelope = Envelope {
        version: "0.2".to_owned(),
        fcversion: None,
        table: text_of(&record)?,
        partitions: partitions.collect::<Read<_>>()?,
        constraints: table.constraints.clone(),
    };
    Ok(json!(envelope).to_string())
}

/// The table and its partitions, without their locations. An error says what is wrong with the text.
pub fn read(text: &str) -> Read<(Table, Vec<Partition>)> {
    let envelope: Envelope = serde_json::from_str(text).map_err(|cause| cause.to_string())?;
    if ![Some(&envelope.version), envelope.fcversion.as_ref()].into_iter().flatten().any(|it| it.starts_with("0.")) {
        return Err(format!("its version is {}", envelope.version));
    }
    let record: records::Table = record_in(&envelope.table)?;
    let about_table = |cause| format!("the table {cause}");
    let storage = |record: &records::StorageDescriptor| match &record.serde.class {
        Some(_) => convert::storage(record).map(Arc::new).map_err(about_table),
        None => Err("the SerDe is missing".to_owned()),
    };
    let table = Table {
        name: convert::table_name(&record),
        storage: storage(&record.storage)?,
        partition_columns: convert::fields(&record.partition_keys).map_err(about_table)?,
        properties: record.parameters,
        constraints: envelope.constraints,
        ..Table::default()
    };
    let partition = |text: &String| {
        let records::Partition { values, storage: own, .. } = record_in(text)?;
        if values.len() != table.partition_columns.len() || values.is_empty() {
            return Err(format!("the partition {values:?} does not fit the table's partition columns"));
        }
        Ok(Partition { storage: storage(&own.unwrap_or_default())?, ..table.new_partition(values) })
    };
    let partitions: Vec<_> = envelope.partitions.iter().map(partition).collect::<Read<_>>()?;
    if let Some(values) = partitions.iter().map(|partition| &partition.values).duplicates().next() {
        return Err(format!("the partition {values:?} is listed twice"));
    }
    Ok((table, partitions))
}

fn text_of(record: &impl Thrift) -> Read<String> {
    Ok(to_json(&Value::of(record).map_err(|cause| cause.to_string())?).to_string())
}

fn record_in<T: Thrift>(text: &str) -> Read<T> {
    let json = serde_json::from_str(text).map_err(|cause| cause.to_string())?;
    from_json(TType::Struct, &json).as_ref().and_then(T::read).ok_or_else(|| "a record is malformed".to_owned())
}

fn to_json(value: &Value) -> Json {
    let name = |kind: TType| TYPES.iter().find(|(known, _)| *known == kind).map_or("", |(_, name)| name);
    match value {
        Value::Bool(flag) => json!(u8::from(*flag)),
        Value::Integer(_, number) => json!(number),
        Value::Double(number) => json!(number),
        Value::Bytes(bytes) => json!(String::from_utf8_lossy(bytes)),
        Value::List(kind, items) | Value::Set(kind, items) => {
            [json!(name(*kind)), json!(items.len())].into_iter().chain(items.iter().map(to_json)).collect()
        }
        Value::Map([keys, values], entries) => {
            let entries =
                Map::from_iter(entries.iter().filter_map(|(key, value)| Some((String::read(key)?, to_json(value)))));
            json!([name(*keys), name(*values), entries.len(), entries])
        }
        Value::Struct(fields) => {
            fields.iter().map(|(id, value)| (id.to_string(), json!({name(value.kind()): to_json(value)}))).collect()
        }
    }
}

fn from_json(kind: TType, json: &Json) -> Option<Value> {
    let named = |name: &str| TYPES.iter().find(|(_, known)| *known == name).map(|(kind, _)| *kind);
    Some(match kind {
        TType::Bool => Value::Bool(json.as_i64()? != 0),
        TType::Double => Value::Double(json.as_f64()?),
        TType::String => Value::Bytes(json.as_str()?.into()),
        TType::List | TType::Set => {
            let kind = named(json[0].as_str()?)?;
            Value::List(kind, json.as_array()?.iter().skip(2).map(|item| from_json(kind, item)).collect::<Option<_>>()?)
        }
        TType::Map => {
            let kinds = [TType::String, named(json[1].as_str()?)?];
            let entry =
                |(key, value): (&String, _)| Some((Value::Bytes(key.clone().into()), from_json(kinds[1], value)?));
            Value::Map(kinds, json[3].as_object()?.iter().map(entry).collect::<Option<_>>()?)
        }
        TType::Struct => {
            let field = |(id, typed): (&String, &Json)| {
                let (name, value) = typed.as_object()?.iter().next()?;
                Some((id.parse().ok()?, from_json(named(name)?, value)?))
            };
            Value::Struct(json.as_object()?.iter().map(field).collect::<Option<_>>()?)
        }
        integer => Value::Integer(integer, json.as_i64()?),
    })
}

#[cfg(test)]
mod tests {
    use combdb_types::{Column, HiveType};
    use proptest::prelude::*;

    use super::*;
    use crate::{Buckets, Field, Skew, SortColumn, Storage, TableName};

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_definition_reads_back(
            comment in proptest::option::of(".*"),
            properties in proptest::collection::btree_map(".*", ".*", 0..4),
            values in proptest::collection::btree_set(".+", 0..3).prop_map(Vec::from_iter),
            buckets in proptest::option::of((1..100u32, any::<bool>())),
        ) {
            let ty = HiveType::array(HiveType::Struct(vec![Column::new("x", HiveType::decimal(9, 2))]));
            let storage = Storage {
                columns: vec![Field { name: "a".into(), ty, comment }],
                serde: "class".into(),
                serde_properties: properties.clone(),
                buckets: buckets.map(|(count, ascending)| Buckets {
                    count,
                    columns: vec!["a".into()],
                    sorted_by: vec![SortColumn { name: "a".into(), ascending }],
                }),
                skew: Some(Skew { columns: vec!["a".into()], values: vec![values.clone()], stored_as_directories: true }),
                ..Storage::default()
            };
            let table = Table {
                name: TableName::new("d", "t"),
                storage: Arc::new(storage),
                partition_columns: vec![Column::new("p", HiveType::String).into()],
                properties,
                ..Table::default()
            };
            let partitions: Vec<_> = values.iter().map(|value| table.new_partition(vec![value.clone()])).collect();
            let (read_table, read_partitions) = read(&write(&table, &partitions).unwrap()).unwrap();
            prop_assert_eq!(&read_table, &table);
            prop_assert_eq!(Vec::from_iter(read_partitions.into_iter().flat_map(|it| it.values)), values);
        }
    }
}
