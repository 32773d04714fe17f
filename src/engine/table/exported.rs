//! The file `_metadata` of an EXPORT. It is JSON that holds, as strings, the metastore's `Table` and `Partition` in
//! Thrift's JSON protocol, where a field is `"number": {"type": value}`.

use std::sync::Arc;

use combdb_hiveql::parse_type;
use combdb_metastore::{
    Buckets, Constraint, Field, Partition, Properties, Skew, SortColumn, Storage, Table, TableName,
};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub(crate) const FILE_NAME: &str = "_metadata";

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

pub(crate) fn write(table: &Table, partitions: &[Partition]) -> String {
    let name = &table.name;
    let table_record = record([
        (1, text(&name.table)),
        (2, text(&name.database)),
        (3, text(&table.owner)),
        (4, number(table.created)),
        (5, number(0)),
        (6, number(0)),
        (7, storage_record(&table.storage, &table.location.uri())),
        (8, fields_list(&table.partition_columns)),
        (9, map(&table.properties)),
        (12, text(table.type_name())),
    ]);
    let partition_record = |partition: &Partition| {
        let fields = record([
            (1, texts(&partition.values)),
            (2, text(&name.database)),
            (3, text(&name.table)),
            (4, number(partition.created)),
            (5, number(0)),
            (6, storage_record(&partition.storage, &partition.location.uri())),
            (7, map(&partition.properties)),
        ]);
        fields["rec"].to_string()
    };
    let envelope = Envelope {
        version: "0.2".to_owned(),
        fcversion: None,
        table: table_record["rec"].to_string(),
        partitions: partitions.iter().map(partition_record).collect(),
        constraints: table.constraints.clone(),
    };
    json!(envelope).to_string()
}

fn storage_record(storage: &Storage, location: &str) -> Value {
    let (buckets, skew) = (storage.buckets.as_ref(), storage.skew.as_ref());
    let order = |column: &SortColumn| record([(1, text(&column.name)), (2, number(column.ascending.into()))]);
    let skewed = record([
        (1, texts(skew.map_or(&[], |skew| &skew.columns))),
        (2, list("lst", skew.iter().flat_map(|skew| &skew.values).map(|values| texts(values)))),
        (3, json!({"map": ["lst", "str", 0, {}]})),
    ]);
    record([
        (1, fields_list(&storage.columns)),
        (2, text(location)),
        (3, text(&storage.input_format)),
        (4, text(&storage.output_format)),
        (5, json!({"tf": 0})),
        (6, number(buckets.map_or(-1, |buckets| buckets.count.into()))),
        (7, record([(2, text(&storage.serde)), (3, map(&storage.serde_properties))])),
        (8, texts(buckets.map_or(&[], |buckets| &buckets.columns))),
        (9, list("rec", buckets.iter().flat_map(|buckets| &buckets.sorted_by).map(order))),
        (10, map(&Properties::new())),
        (11, skewed),
        (12, json!({"tf": u8::from(skew.is_some_and(|skew| skew.stored_as_directories))})),
    ])
}

fn fields_list(fields: &[Field]) -> Value {
    let one = |field: &Field| {
        let comment = field.comment.as_ref().map(|comment| (3, text(comment)));
        record([(1, text(&field.name)), (2, text(&field.ty.to_string()))].into_iter().chain(comment))
    };
    list("rec", fields.iter().map(one))
}

fn record(fields: impl IntoIterator<Item = (u8, Value)>) -> Value {
    json!({"rec": Map::from_iter(fields.into_iter().map(|(number, value)| (number.to_string(), value)))})
}

fn text(text: &str) -> Value {
    json!({"str": text})
}

fn number(number: i64) -> Value {
    json!({"i32": number as i32})
}

fn texts(items: &[String]) -> Value {
    list("str", items.iter().map(|item| text(item)))
}

/// A list names its items' type once.
fn list(ty: &str, items: impl Iterator<Item = Value>) -> Value {
    let items: Vec<_> = items.map(|mut item| item[ty].take()).collect();
    json!({"lst": Vec::from_iter([json!(ty), json!(items.len())].into_iter().chain(items))})
}

fn map(properties: &Properties) -> Value {
    json!({"map": ["str", "str", properties.len(), properties]})
}

type Read<T> = Result<T, String>;

/// The table and its partitions, without their locations. An error says what is wrong with the text.
pub(crate) fn read(text: &str) -> Read<(Table, Vec<Partition>)> {
    let parse = |text: &str| serde_json::from_str::<Value>(text).map_err(|cause| cause.to_string());
    let envelope: Envelope = serde_json::from_str(text).map_err(|cause| cause.to_string())?;
    if ![Some(&envelope.version), envelope.fcversion.as_ref()].into_iter().flatten().any(|it| it.starts_with("0.")) {
        return Err(format!("its version is {}", envelope.version));
    }
    let fields = parse(&envelope.table)?;
    let table = Table {
        name: TableName::new(&text_of(&fields["2"], "the database")?, &text_of(&fields["1"], "the table's name")?),
        storage: Arc::new(read_storage(&fields["7"]["rec"])?),
        partition_columns: read_fields(&fields["8"])?,
        properties: read_map(&fields["9"])?,
        constraints: envelope.constraints,
        ..Table::default()
    };
    let partition = |text: &String| {
        let fields = parse(text)?;
        let values = texts_in(&fields["1"]["lst"])?;
        if values.len() != table.partition_columns.len() || values.is_empty() {
            return Err(format!("the partition {values:?} does not fit the table's partition columns"));
        }
        Ok(Partition { storage: Arc::new(read_storage(&fields["6"]["rec"])?), ..table.new_partition(values) })
    };
    let partitions: Vec<_> = envelope.partitions.iter().map(partition).collect::<Read<_>>()?;
    if let Some(values) = partitions.iter().map(|partition| &partition.values).duplicates().next() {
        return Err(format!("the partition {values:?} is listed twice"));
    }
    Ok((table, partitions))
}

fn read_storage(fields: &Value) -> Read<Storage> {
    let order = |order: &Value| {
        Ok(SortColumn { name: text_of(&order["1"], "a sorted column")?, ascending: order["2"]["i32"] != 0 })
    };
    let (columns, sorted_by) =
        (texts_in(&fields["8"]["lst"])?, items(&fields["9"]["lst"]).map(order).collect::<Read<_>>()?);
    let count = fields["6"]["i32"].as_u64().and_then(|count| u32::try_from(count).ok());
    let (serde, skewed) = (&fields["7"]["rec"], &fields["11"]["rec"]);
    let skew = Skew {
        columns: texts_in(&skewed["1"]["lst"])?,
        values: items(&skewed["2"]["lst"]).map(texts_in).collect::<Read<_>>()?,
        stored_as_directories: fields["12"]["tf"] == 1,
    };
    Ok(Storage {
        columns: read_fields(&fields["1"])?,
        input_format: text_of(&fields["3"], "the input format")?,
        output_format: text_of(&fields["4"], "the output format")?,
        serde: text_of(&serde["2"], "the SerDe")?,
        serde_properties: read_map(&serde["3"])?,
        buckets: count.filter(|count| *count > 0 && !columns.is_empty()).map(|count| Buckets {
            count,
            columns,
            sorted_by,
        }),
        skew: (!skew.columns.is_empty()).then_some(skew),
    })
}

fn read_fields(list: &Value) -> Read<Vec<Field>> {
    let one = |field: &Value| {
        let (name, ty) = (text_of(&field["1"], "a column's name")?, text_of(&field["2"], "a column's type")?);
        let ty = parse_type(&ty).map_err(|_| format!("the column {name} has the type {ty}"))?;
        Ok(Field { name: name.to_lowercase(), ty, comment: field["3"]["str"].as_str().map(str::to_owned) })
    };
    items(&list["lst"]).map(one).collect()
}

fn read_map(map: &Value) -> Read<Properties> {
    Option::<Properties>::deserialize(&map["map"][3]).map(Option::unwrap_or_default).map_err(|cause| cause.to_string())
}

fn text_of(field: &Value, what: &str) -> Read<String> {
    field["str"].as_str().map(str::to_owned).ok_or_else(|| format!("{what} is missing"))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten().skip(2)
}

fn texts_in(list: &Value) -> Read<Vec<String>> {
    items(list).map(|item| item.as_str().map(str::to_owned).ok_or_else(|| format!("{item} is not a string"))).collect()
}

#[cfg(test)]
mod tests {
    use combdb_types::{Column, HiveType};
    use proptest::prelude::*;

    use super::*;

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
            let (read_table, read_partitions) = read(&write(&table, &partitions)).unwrap();
            prop_assert_eq!(&read_table, &table);
            prop_assert_eq!(Vec::from_iter(read_partitions.into_iter().flat_map(|it| it.values)), values);
        }
    }
}
