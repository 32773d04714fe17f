//! What Spark keeps in a table's properties. For a data-source table, which `USING` makes, those alone hold the columns
//! and the format, and the rest of the record may be a placeholder.

use std::collections::BTreeSet;
use std::sync::Arc;

use combdb_types::{Column, HiveType};
use itertools::Itertools;
use serde_json::{Value, json};

use super::convert::{self, Read};
use super::records;
use crate::{Field, Properties, Storage, Table};

const PROVIDER: &str = "spark.sql.sources.provider";
const SCHEMA: &str = "spark.sql.sources.schema";
const BUCKETS: &str = "spark.sql.sources.schema.numBuckets";
/// Among the SerDe's properties, beside the table's options.
const PATH: &str = "path";
/// Spark's own limit for one property.
const PART_CHARACTERS: usize = 4000;
const NAMES: [(&str, HiveType); 6] = [
    ("byte", HiveType::TinyInt),
    ("short", HiveType::SmallInt),
    ("integer", HiveType::Int),
    ("long", HiveType::BigInt),
    ("timestamp", HiveType::Timestamp),
    ("timestamp_ntz", HiveType::Timestamp),
];

/// Gives the storage, without columns, and the properties that mean the same as a provider and its options.
pub type SparkFormats = fn(&str, Properties) -> Result<(Storage, Properties), String>;

pub(super) fn is_data_source(properties: &Properties) -> bool {
    properties.get(PROVIDER).is_some_and(|provider| !provider.eq_ignore_ascii_case("hive"))
}

/// Why Spark would misread the files that combdb writes. It completes "the table ...".
pub(super) fn obstacle_to_writing(properties: &Properties) -> Option<&'static str> {
    if !is_data_source(properties) {
        None
    } else if properties.contains_key(BUCKETS) {
        // Spark finds a bucket by its file's name, and has a hash of its own.
        Some("has Spark's buckets, which only Spark can write")
    } else if !json_keys(properties).iter().map(|key| key.to_lowercase()).all_unique() {
        Some("has two fields whose names differ only in case, so only Spark can write its JSON")
    } else {
        None
    }
}

/// Each name in a JSON table, at any depth. Spark finds a key only in this very case.
fn json_keys(properties: &Properties) -> BTreeSet<String> {
    let is_json = properties.get(PROVIDER).is_some_and(|provider| provider.to_lowercase().ends_with("json"));
    let (mut keys, mut pending) = (BTreeSet::new(), schema(properties).filter(|_| is_json).unwrap_or_default());
    while let Some(mut part) = pending.pop() {
        keys.extend(part["name"].as_str().map(str::to_owned));
        let inner = ["type", "elementType", "valueType"].map(|key| part.get_mut(key).map(Value::take));
        pending.extend(inner.into_iter().flatten().filter(Value::is_object));
        pending.extend(part["fields"].as_array().into_iter().flatten().cloned());
    }
    keys
}

/// The one in which the names of a view's query are looked up.
pub(super) fn view_database(properties: &Properties) -> Option<&String> {
    properties.get("view.catalogAndNamespace.part.1").or(properties.get("view.default.database"))
}

/// The fields of the schema, which a long one has in several parts.
fn schema(properties: &Properties) -> Option<Vec<Value>> {
    let parts = || (0..).map_while(|part| properties.get(&format!("{SCHEMA}.part.{part}"))).cloned().collect();
    let mut schema: Value = serde_json::from_str(&properties.get(SCHEMA).cloned().unwrap_or_else(parts)).ok()?;
    schema.get_mut("fields")?.as_array_mut().map(std::mem::take)
}

fn hive_type(ty: &Value) -> Option<HiveType> {
    Some(match ty["type"].as_str() {
        None => {
            let name = ty.as_str()?;
            let known = NAMES.into_iter().find(|(known, _)| *known == name).map(|(_, ty)| ty);
            known.or_else(|| combdb_hiveql::parse_type(name).ok())?
        }
        Some("array") => HiveType::array(hive_type(&ty["elementType"])?),
        Some("map") => HiveType::Map(hive_type(&ty["keyType"])?.into(), hive_type(&ty["valueType"])?.into()),
        Some("struct") => {
            let fields = ty["fields"].as_array()?.iter().map(|it| field(it).map(|field| field.column()));
            HiveType::Struct(fields.collect::<Option<_>>()?)
        }
        Some(_) => hive_type(ty.get("sqlType")?)?,
    })
}

fn field(field: &Value) -> Option<Field> {
    let comment = field["metadata"]["comment"].as_str().map(str::to_owned);
    Some(Field { name: field["name"].as_str()?.to_lowercase(), ty: hive_type(&field["type"])?, comment })
}

fn spark_type(ty: &HiveType) -> Value {
    match ty {
        HiveType::Array(item) => json!({"type": "array", "elementType": spark_type(item), "containsNull": true}),
        HiveType::Map(key, value) => {
            json!({"type": "map", "keyType": spark_type(key), "valueType": spark_type(value), "valueContainsNull": true})
        }
        HiveType::Struct(fields) => json!({"type": "struct", "fields": Vec::from_iter(fields.iter().map(spark_field))}),
        _ => json!(
            NAMES.iter().find(|(_, known)| known == ty).map_or_else(|| ty.to_string(), |(name, _)| (*name).into())
        ),
    }
}

fn spark_field(Column { name, ty }: &Column) -> Value {
    json!({"name": name, "type": spark_type(ty), "nullable": true, "metadata": {}})
}

/// Completes a table that has been read as Hive reads it.
pub(super) fn fill_in(table: &mut Table, record: &records::Table, formats: SparkFormats) -> Read<()> {
    let properties = &record.parameters;
    // Where Hive lacks a view's types, the metastore gives one column in their place.
    let is_placeholder = |column: &Field| column.column() == Column::new("col", HiveType::array(HiveType::String));
    let lacks_columns =
        table.is_view() && table.storage.columns.iter().all(is_placeholder) && schema(properties).is_some();
    if !is_data_source(properties) && !lacks_columns {
        return Ok(());
    }
    let stored = schema(properties).ok_or("has no columns that combdb can find")?;
    let read = |it: &Value| match it["metadata"].get("EXISTS_DEFAULT") {
        Some(_) => {
            Err(format!("has a default of Spark's for the column {}, which combdb does not support", it["name"]))
        }
        None => {
            field(it).ok_or_else(|| format!("has a column of a type that combdb lacks: {} {}", it["name"], it["type"]))
        }
    };
    let mut columns = stored.iter().map(read).collect::<Read<Vec<_>>>()?;
    let keys = (0..).map_while(|place| properties.get(&format!("{SCHEMA}.partCol.{place}")));
    table.partition_columns =
        keys.flat_map(|key| Vec::from_iter(columns.extract_if(.., |it| it.name == key.to_lowercase()))).collect();
    Arc::make_mut(&mut table.storage).columns = columns;
    let Some(provider) = properties.get(PROVIDER).filter(|_| !table.is_view()) else { return Ok(()) };

    let mut options = record.storage.serde.parameters.clone();
    if let Some((_, path)) = options.extract_if(.., |key, _| key.eq_ignore_ascii_case(PATH)).last() {
        table.location = convert::location(&path)?;
    }
    options.remove("serialization.format");
    let (mut storage, more) = formats(provider, options).map_err(|cause| format!("is a table of Spark's: {cause}"))?;
    let spelled = json_keys(properties).into_iter().filter(|key| *key != key.to_lowercase());
    storage.serde_properties.extend(spelled.map(|key| (format!("mapping.{}", key.to_lowercase()), key)));
    table.storage = Arc::new(Storage { columns: table.storage.columns.clone(), ..storage });
    table.properties.extend(more);
    if table.is_partitioned() && properties.get("spark.sql.partitionProvider").is_none_or(|it| it != "catalog") {
        return Err(
            "is a table of Spark's whose partitions are not in the metastore: run MSCK REPAIR TABLE in Spark".into()
        );
    }
    Ok(())
}

/// A new table may have been given the properties of one of Spark's, as by IMPORT. Without its path, Spark would take it
/// to be empty, so it becomes an ordinary table.
pub(super) fn disown_without_path(record: &mut records::Table) {
    if is_data_source(&record.parameters) && !record.storage.serde.parameters.contains_key(PATH) {
        record.parameters.retain(|key, _| !key.starts_with("spark.sql."));
    }
}

/// Keeps Spark's properties true. Returns whether the record's storage is Hive's own, and must follow the model.
pub(super) fn change(record: &mut records::Table, old: &Table, new: &Table) -> Read<bool> {
    let parameters = &mut record.parameters;
    if new.is_view() && new.kind != old.kind {
        parameters.retain(|key, _| !key.starts_with("view.") && !key.starts_with(SCHEMA));
    }
    if let Some(stored) = schema(parameters).filter(|_| !new.fields().eq(old.fields())) {
        let json = |new: &Field| {
            // A field that has not changed keeps its case, and what else Spark has noted of it.
            let same = stored.iter().find(|it| field(it).is_some_and(|old| old.column() == new.column()));
            let mut json = same.cloned().unwrap_or_else(|| spark_field(&new.column()));
            if let (Some(comment), Some(metadata)) = (&new.comment, json["metadata"].as_object_mut()) {
                metadata.insert("comment".to_owned(), json!(comment));
            }
            json
        };
        store_schema(
            parameters,
            &json!({"type": "struct", "fields": Vec::from_iter(new.fields().map(json))}).to_string(),
        );
    }
    if !is_data_source(&old.properties) {
        return Ok(true);
    }
    if (Storage { columns: old.storage.columns.clone(), ..Storage::clone(&new.storage) }) != *old.storage {
        return Err("is a table of Spark's, so only Spark can change its format or options".to_owned());
    }
    let [was, is] = [old, new].map(|table| table.storage.columns.iter().map(Field::column));
    if !was.eq(is.take(old.storage.columns.len())) {
        return Err("is a table of Spark's, whose columns can only be added to".to_owned());
    }
    let storage = &mut record.storage;
    if new.location != old.location {
        storage.serde.parameters.extend(convert::uri(&new.location).map(|uri| (PATH.to_owned(), uri)));
    }
    // Otherwise they are a placeholder.
    let are_real = storage.columns.iter().map(|it| it.name.to_lowercase()).eq(old
        .storage
        .columns
        .iter()
        .map(|it| it.name.clone()));
    if are_real && new.storage.columns != old.storage.columns {
        storage.columns = convert::schemas(&new.storage.columns, &storage.columns);
    }
    Ok(false)
}

/// In parts, which every version of Spark reads.
fn store_schema(parameters: &mut Properties, text: &str) {
    parameters.retain(|key, _| key != SCHEMA && !key.starts_with(&format!("{SCHEMA}.part.")));
    let characters = Vec::from_iter(text.chars());
    let parts = characters.chunks(PART_CHARACTERS);
    parameters.insert(format!("{SCHEMA}.numParts"), parts.len().to_string());
    parameters
        .extend(parts.enumerate().map(|(number, part)| (format!("{SCHEMA}.part.{number}"), part.iter().collect())));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_schema_of_every_type_reads_back() {
        let ty =
            "struct<a:tinyint,b:smallint,c:int,d:bigint,e:map<string,array<decimal(9,2)>>,f:timestamp,g:varchar(3)>";
        let column = |number| Column::new(format!("é{number}"), combdb_hiveql::parse_type(ty).unwrap());
        let (columns, mut parameters) = (Vec::from_iter((0..20).map(column)), Properties::new());
        store_schema(&mut parameters, &spark_type(&HiveType::Struct(columns.clone())).to_string());
        assert!(parameters.len() > 2);
        assert_eq!(Vec::from_iter(schema(&parameters).unwrap().iter().map(|it| field(it).unwrap().column())), columns);
    }
}
