//! Records as the model, and back. Going back changes only what differs between an old model and a new one.

use std::sync::Arc;

use combdb_fs::Location;
use combdb_types::HiveType;

use super::records::{self, FieldSchema, Order, PRINCIPALS, RESOURCES, ResourceUri, SkewedInfo, StorageDescriptor};
use super::{merge, spark};
use crate::{
    Buckets, Database, Field, Function, Materialized, Partition, Properties, Skew, SortColumn, Storage, Table,
    TableKind, TableName,
};

const EXTERNAL: &str = "EXTERNAL";
/// Hive 2 has no place for most constraints, so those that combdb is given are kept in this property, as JSON.
const CONSTRAINTS: &str = "combdb.written.constraints";
/// The most that a metastore's database is sure to take in one property.
const LONGEST_VALUE: usize = 4000;

/// An error completes "the table ...".
pub(super) type Read<T> = Result<T, String>;

pub(super) fn location(uri: &str) -> Read<Location> {
    let local = uri.strip_prefix("file://").or(uri.strip_prefix("file:")).unwrap_or(uri);
    match Location::parse_remote(uri) {
        Some(Ok(location)) => Ok(location),
        // The address may hold keys.
        Some(Err(cause)) => Err(format!("has a location that is not valid: {cause}")),
        None if local.starts_with('/') => Ok(Location::Local(std::path::Path::new(local).components().collect())),
        None => Err(format!("is in a store that combdb does not support: {}:", uri.split(':').next().unwrap_or(uri))),
    }
}

pub(super) fn location_of(storage: &StorageDescriptor) -> Read<Location> {
    storage.location.as_deref().map_or(Ok(Location::default()), location)
}

pub(super) fn uri(location: &Location) -> Option<String> {
    (!location.is_nowhere()).then(|| location.uri())
}

/// A metastore does not quote the names of a struct's fields, whatever they hold.
pub(super) fn parse_type(text: &str) -> Option<HiveType> {
    let quoted = text.split_inclusive(['<', ',']).map(|piece| match piece.rsplit_once(':') {
        Some((name, rest)) if !name.trim().starts_with('`') => format!("`{}`:{rest}", name.trim()),
        _ => piece.to_owned(),
    });
    combdb_hiveql::parse_type(&quoted.collect::<String>()).ok()
}

pub(super) fn fields(schemas: &[FieldSchema]) -> Read<Vec<Field>> {
    let field = |FieldSchema { name, ty, comment }: &FieldSchema| {
        let ty = parse_type(ty).ok_or_else(|| format!("has a column of a type that combdb lacks: {name} {ty}"))?;
        Ok(Field { name: name.to_lowercase(), ty, comment: comment.clone() })
    };
    schemas.iter().map(field).collect()
}

/// A column that has not changed keeps its spelling.
pub(super) fn schemas(fields: &[Field], old: &[FieldSchema]) -> Vec<FieldSchema> {
    let schema = |field: &Field| {
        let is_same = |old: &&FieldSchema| {
            old.name.eq_ignore_ascii_case(&field.name) && parse_type(&old.ty).as_ref() == Some(&field.ty)
        };
        let ty = old.iter().find(is_same).map_or_else(|| field.ty.to_string(), |old| old.ty.clone());
        FieldSchema { name: field.name.clone(), ty, comment: field.comment.clone() }
    };
    fields.iter().map(schema).collect()
}

pub(super) fn storage(record: &StorageDescriptor) -> Read<Storage> {
    let order = |order: &Order| SortColumn { name: order.column.to_lowercase(), ascending: order.ascending != 0 };
    let buckets = (record.buckets > 0 && !record.bucket_columns.is_empty()).then(|| Buckets {
        count: record.buckets.unsigned_abs(),
        columns: record.bucket_columns.iter().map(|name| name.to_lowercase()).collect(),
        sorted_by: record.sort_columns.iter().map(order).collect(),
    });
    let skew = record.skew.clone().filter(|skew| !skew.columns.is_empty()).map(|skew| Skew {
        columns: skew.columns,
        values: skew.values,
        stored_as_directories: record.stored_as_directories == Some(true),
    });
    Ok(Storage {
        columns: fields(&record.columns)?,
        input_format: record.input_format.clone().unwrap_or_default(),
        output_format: record.output_format.clone().unwrap_or_default(),
        serde: record.serde.class.clone().unwrap_or_default(),
        serde_properties: record.serde.parameters.clone(),
        buckets,
        skew,
    })
}

pub(super) fn blank_storage() -> StorageDescriptor {
    let (skew, stored_as_directories) = (Some(SkewedInfo::default()), Some(false));
    StorageDescriptor { buckets: -1, skew, stored_as_directories, ..StorageDescriptor::default() }
}

pub(super) fn change_storage(record: &mut StorageDescriptor, old: &Storage, new: &Storage) {
    if new.columns != old.columns {
        record.columns = schemas(&new.columns, &record.columns);
    }
    for (stored, old, new) in [
        (&mut record.input_format, &old.input_format, &new.input_format),
        (&mut record.output_format, &old.output_format, &new.output_format),
        (&mut record.serde.class, &old.serde, &new.serde),
    ] {
        if new != old {
            *stored = Some(new.clone());
        }
    }
    merge::properties(&mut record.serde.parameters, &old.serde_properties, &new.serde_properties);
    if new.buckets != old.buckets {
        let order = |column: &SortColumn| Order { column: column.name.clone(), ascending: column.ascending.into() };
        record.buckets = new.buckets.as_ref().map_or(-1, |buckets| buckets.count as i32);
        record.bucket_columns = new.buckets.iter().flat_map(|buckets| buckets.columns.clone()).collect();
        record.sort_columns = new.buckets.iter().flat_map(|buckets| &buckets.sorted_by).map(order).collect();
    }
    if new.skew != old.skew {
        let info = |skew: Skew| SkewedInfo { columns: skew.columns, values: skew.values, locations: Vec::new() };
        record.skew = Some(new.skew.clone().map(info).unwrap_or_default());
        record.stored_as_directories = Some(new.skew.as_ref().is_some_and(|skew| skew.stored_as_directories));
    }
}

pub(super) fn database(record: &records::Database) -> Database {
    Database {
        name: record.name.to_lowercase(),
        location: record.location.as_deref().and_then(|uri| location(uri).ok()).unwrap_or_default(),
        comment: record.description.clone(),
        owner: record.owner.clone().unwrap_or_default(),
        owner_type: records::name_of(PRINCIPALS, record.owner_type.unwrap_or(0)),
        properties: record.parameters.clone(),
    }
}

pub(super) fn change_database(mut record: records::Database, old: &Database, new: &Database) -> records::Database {
    (record.name, record.description) = (new.name.clone(), new.comment.clone());
    if new.location != old.location {
        record.location = uri(&new.location);
    }
    if (&new.owner, &new.owner_type) != (&old.owner, &old.owner_type) {
        record.owner = Some(new.owner.clone());
        record.owner_type = Some(records::number_of(PRINCIPALS, &new.owner_type));
    }
    merge::properties(&mut record.parameters, &old.properties, &new.properties);
    record
}

pub(super) fn table_name(record: &records::Table) -> TableName {
    TableName::new(&record.database, &record.name)
}

/// A table that cannot be used can still be listed, described and dropped.
pub(super) fn table(record: &records::Table, spark_formats: spark::SparkFormats) -> Table {
    let mut table = Table {
        name: table_name(record),
        owner: record.owner.clone().unwrap_or_default(),
        created: record.created.into(),
        properties: record.parameters.clone(),
        ..Table::default()
    };
    table.constraints =
        table.properties.remove(CONSTRAINTS).and_then(|it| serde_json::from_str(&it).ok()).unwrap_or_default();
    let database = spark::view_database(&record.parameters).unwrap_or(&table.name.database).to_lowercase();
    let [original_text, expanded_text] =
        [&record.original_text, &record.expanded_text].map(|it| it.clone().unwrap_or_default());
    let is_marked = table.has_flag(EXTERNAL);
    table.properties.remove(EXTERNAL);
    match record.kind.as_str() {
        "VIRTUAL_VIEW" => table.kind = TableKind::View { original_text, expanded_text, database },
        "MATERIALIZED_VIEW" => {
            let (distributed_on, sorted_on) = Default::default();
            table.materialized = Some(Materialized {
                original_text,
                expanded_text,
                database,
                allows_rewrite: false,
                distributed_on,
                sorted_on,
            });
        }
        "EXTERNAL_TABLE" => table.kind = TableKind::External,
        _ if is_marked => table.kind = TableKind::External,
        _ => {}
    }
    let mut outcome = fill_in(&mut table, record);
    if !table.is_iceberg() {
        outcome = outcome.and_then(|()| spark::fill_in(&mut table, record, spark_formats));
    }
    table.unusable = foreign_owner(&table).or(outcome.err());
    table
}

fn fill_in(table: &mut Table, record: &records::Table) -> Read<()> {
    table.partition_columns = fields(&record.partition_keys)?;
    table.storage = Arc::new(storage(&record.storage)?);
    if table.storage.buckets.is_some() {
        // Hive 2 does not record its hash.
        table.properties.entry("bucketing_version".to_owned()).or_insert_with(|| "1".to_owned());
    }
    if !table.is_view() {
        table.location = location_of(&record.storage)?;
    }
    Ok(())
}

/// Says so if the table's rows are not simply those in its files.
fn foreign_owner(table: &Table) -> Option<String> {
    let property = |key| table.properties.get(key);
    if table.has_flag("transactional") {
        Some("is transactional, and only the metastore knows which of its writes are valid: use Hive for it".to_owned())
    } else if table.has_flag("presto_view") {
        Some("is a view of Trino's, whose SQL is not HiveQL".to_owned())
    } else if table.is_iceberg() {
        None
    } else if let Some(kind) = property("table_type").filter(|kind| kind.to_lowercase().starts_with("iceberg")) {
        Some(format!("has the table_type {kind}, and is no Iceberg table that combdb can read"))
    } else {
        property("storage_handler").map(|class| format!("is stored by {class}, which combdb does not support"))
    }
}

/// As the metastore keeps them.
fn parameters(table: &Table) -> Properties {
    let mut parameters = table.properties.clone();
    parameters.extend((table.kind == TableKind::External).then(|| (EXTERNAL.to_owned(), "TRUE".to_owned())));
    let constraints = serde_json::to_string(&table.constraints).ok().filter(|_| !table.constraints.is_empty());
    parameters.extend(constraints.map(|json| (CONSTRAINTS.to_owned(), json)));
    parameters
}

fn change_parameters(stored: &mut Properties, old: &Properties, new: &Properties) {
    merge::properties(stored, old, new);
    // It only guides plans.
    stored.retain(|key, value| key != "combdb.written.columns" || value.len() <= LONGEST_VALUE);
}

pub(super) fn new_table(table: &Table) -> Read<records::Table> {
    let blank = records::Table { created: table.created as i32, storage: blank_storage(), ..records::Table::default() };
    Ok(records::Table { kind: table.type_name().to_owned(), ..change_table(blank, &Table::default(), table)? })
}

pub(super) fn change_table(mut record: records::Table, old: &Table, new: &Table) -> Read<records::Table> {
    (record.database, record.name) = (new.name.database.clone(), new.name.table.clone());
    if new.owner != old.owner {
        record.owner = Some(new.owner.clone());
    }
    if new.kind != old.kind {
        record.kind = new.type_name().to_owned();
        (record.original_text, record.expanded_text) = new.query_texts().map(|(a, b)| (a.into(), b.into())).unzip();
    }
    if new.partition_columns != old.partition_columns {
        record.partition_keys = schemas(&new.partition_columns, &record.partition_keys);
    }
    if new.location != old.location {
        record.storage.location = uri(&new.location);
    }
    change_parameters(&mut record.parameters, &parameters(old), &parameters(new));
    if new.is_iceberg() || spark::change(&mut record, old, new)? {
        change_storage(&mut record.storage, &old.storage, &new.storage);
    }
    Ok(record)
}

/// `known` are storages that it may share.
pub(super) fn partition(table: &Table, record: &records::Partition, known: &mut Vec<Arc<Storage>>) -> Read<Partition> {
    let (storage, location) = match &record.storage {
        // Spark's own tables have one format for all their partitions.
        Some(stored) if spark::is_data_source(&table.properties) => (table.storage.clone(), location_of(stored)?),
        Some(stored) if !table.is_view() => {
            let own = storage(stored)?;
            let shared = [&table.storage].into_iter().chain(&*known).find(|known| ***known == own).cloned();
            (shared.unwrap_or_else(|| known.push_mut(Arc::new(own)).clone()), location_of(stored)?)
        }
        _ => (table.storage.clone(), Location::default()),
    };
    let (values, properties) = (record.values.clone(), record.parameters.clone());
    Ok(Partition { values, location, storage, properties, created: record.created.into() })
}

/// It takes from its table's record what the model lacks.
pub(super) fn new_partition(record: &records::Table, table: &Table, new: &Partition) -> records::Partition {
    let blank = records::Partition {
        values: new.values.clone(),
        database: record.database.clone(),
        table: record.name.clone(),
        created: new.created as i32,
        storage: (!table.is_view()).then(|| record.storage.clone()),
        ..records::Partition::default()
    };
    let old =
        Partition { location: Location::default(), properties: Properties::new(), ..table.new_partition(Vec::new()) };
    change_partition(blank, table, &old, new)
}

pub(super) fn change_partition(
    mut record: records::Partition,
    table: &Table,
    old: &Partition,
    new: &Partition,
) -> records::Partition {
    if let Some(storage) = &mut record.storage {
        if new.location != old.location {
            storage.location = uri(&new.location);
        }
        if !spark::is_data_source(&table.properties) {
            change_storage(storage, &old.storage, &new.storage);
        }
    }
    change_parameters(&mut record.parameters, &old.properties, &new.properties);
    record
}

/// The metastore's operator is trusted, but it keeps no digests: so a server runs none of the function's jars.
pub(super) fn function(record: records::Function) -> Function {
    let resource = |ResourceUri { kind, uri }| (records::name_of(RESOURCES, kind), uri);
    Function {
        database: record.database.to_lowercase(),
        name: record.name.to_lowercase(),
        class: record.class,
        resources: record.resources.into_iter().map(resource).collect(),
        digests: Some(Properties::new()),
    }
}

pub(super) fn new_function(function: &Function, owner: &str) -> records::Function {
    const JAVA: i32 = 1;
    let resource = |(kind, path): &(String, String)| ResourceUri {
        kind: records::number_of(RESOURCES, kind),
        uri: if path.starts_with('/') { format!("file://{path}") } else { path.clone() },
    };
    records::Function {
        name: function.name.clone(),
        database: function.database.clone(),
        class: function.class.clone(),
        owner: Some(owner.to_owned()),
        owner_type: records::number_of(PRINCIPALS, "USER"),
        created: crate::unix_time() as i32,
        language: JAVA,
        resources: function.resources.iter().map(resource).collect(),
        ..records::Function::default()
    }
}
