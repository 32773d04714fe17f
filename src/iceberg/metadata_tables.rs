//! A table's metadata as rows, as in `FROM db.t.snapshots`.

use std::collections::HashSet;

use arrow::array::RecordBatch;
use combdb_formats::{Error, Literal, Result};
use combdb_types::Column;

use crate::history::NANOS_PER_MILLI;
use crate::records::{Value, batch};
use crate::value::shown;
use crate::{Content, ContentFile, Field, Metadata, Snapshot, Store, Type, live_entries};

const METADATA_TABLES: [&str; 6] = ["snapshots", "history", "refs", "files", "data_files", "delete_files"];

/// The tables of files are those of `snapshot`.
pub fn metadata_table(
    metadata: &Metadata,
    store: &dyn Store,
    name: &str,
    snapshot: Option<&Snapshot>,
) -> Result<(Vec<Column>, RecordBatch)> {
    let (fields, records) = match name {
        "snapshots" => snapshots(metadata),
        "history" => history(metadata),
        "refs" => refs(metadata),
        "files" => files(metadata, store, snapshot, |_| true)?,
        "data_files" => files(metadata, store, snapshot, |content| content == Content::Data)?,
        "delete_files" => files(metadata, store, snapshot, |content| content != Content::Data)?,
        _ => {
            let known = METADATA_TABLES.join(", ");
            return Err(Error::invalid(format!("the metadata table {name} is not supported: use one of {known}")));
        }
    };
    let columns: Vec<_> = fields.iter().map(Field::column).collect();
    let rows = batch(&fields, &columns, records.into_iter())?;
    Ok((columns, rows))
}

type Table = (Vec<Field>, Vec<Value>);

fn table<const N: usize>(columns: [(&str, Type); N], rows: impl Iterator<Item = [Value; N]>) -> Table {
    let fields = columns.into_iter().zip(1..).map(|((name, ty), id)| Field::optional(id, name, ty));
    (fields.collect(), rows.map(|values| Value::Record((1..).zip(values).collect())).collect())
}

fn time(milliseconds: i64) -> Value {
    Literal::Integer(i128::from(milliseconds) * NANOS_PER_MILLI).into()
}

fn snapshots(metadata: &Metadata) -> Table {
    let columns = [
        ("committed_at", Type::TimestampTz),
        ("snapshot_id", Type::Long),
        ("parent_id", Type::Long),
        ("operation", Type::String),
        ("manifest_list", Type::String),
        ("summary", Type::map(7, Type::String, Type::String)),
    ];
    let row = |snapshot: &Snapshot| {
        let figures = snapshot.summary.iter().filter(|(key, _)| *key != "operation");
        [
            time(snapshot.timestamp_ms),
            snapshot.snapshot_id.into(),
            snapshot.parent_snapshot_id.into(),
            snapshot.summary.get("operation").map(String::as_str).into(),
            snapshot.manifest_list.as_deref().into(),
            Value::Map(figures.map(|(key, value)| [key.as_str().into(), value.as_str().into()]).collect()),
        ]
    };
    table(columns, metadata.snapshots.iter().map(row))
}

fn history(metadata: &Metadata) -> Table {
    let columns = [
        ("made_current_at", Type::TimestampTz),
        ("snapshot_id", Type::Long),
        ("parent_id", Type::Long),
        ("is_current_ancestor", Type::Boolean),
    ];
    let ancestors: HashSet<_> = metadata.ancestors(metadata.current_snapshot_id).map(|it| it.snapshot_id).collect();
    let rows = metadata.snapshot_log.iter().map(|entry| {
        let (id, snapshot) = (entry.snapshot_id, metadata.snapshot(entry.snapshot_id).ok());
        let parent = snapshot.and_then(|snapshot| snapshot.parent_snapshot_id);
        [time(entry.timestamp_ms), id.into(), parent.into(), ancestors.contains(&id).into()]
    });
    table(columns, rows)
}

fn refs(metadata: &Metadata) -> Table {
    let columns = [
        ("name", Type::String),
        ("type", Type::String),
        ("snapshot_id", Type::Long),
        ("max_reference_age_in_ms", Type::Long),
        ("min_snapshots_to_keep", Type::Long),
        ("max_snapshot_age_in_ms", Type::Long),
    ];
    let rows = metadata.refs.iter().map(|(name, head)| {
        let [age, count, snapshot_age] = ["max-ref-age-ms", "min-snapshots-to-keep", "max-snapshot-age-ms"]
            .map(|key| head.others.get(key).and_then(serde_json::Value::as_i64).into());
        [
            name.as_str().into(),
            head.kind.to_uppercase().as_str().into(),
            head.snapshot_id.into(),
            age,
            count,
            snapshot_age,
        ]
    });
    table(columns, rows)
}

fn files(
    metadata: &Metadata,
    store: &dyn Store,
    snapshot: Option<&Snapshot>,
    is_wanted: fn(Content) -> bool,
) -> Result<Table> {
    let mut fields = ContentFile::fields(metadata.partition_type()?);
    fields.insert(3, Field::optional(141, "spec_id", Type::Int));
    fields.retain(|field| field.ty != Type::Struct(Vec::new()));
    let (specs, entries) = (metadata.specs()?, live_entries(metadata, store, snapshot, true)?);
    let wanted = entries.iter().map(|entry| &entry.file).filter(|file| is_wanted(file.content));
    Ok((fields, wanted.map(|file| Value::Record(file.record(&specs[&file.spec_id], shown))).collect()))
}
