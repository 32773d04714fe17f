//! Finds the data files that a scan must read, each with the deletes that apply to it.

use std::collections::HashMap;
use std::sync::Arc;

use combdb_formats::{FieldId, Predicate, Result};

use crate::deletes::{DeleteFile, EqualityDeletes, PositionDeletes};
use crate::manifest::{Detail, manifests, map_manifests};
use crate::prune::{InFile, InManifest, InPartition, project};
use crate::read::Shape;
use crate::{
    Content, Entry, Field, Metadata, PartitionValues, ScanFile, Schema, Snapshot, Storage, Store, Type, unsupported,
};

pub struct Plan {
    /// The columns of the files' formats: the schema's, then the row's position, then those that only deletes need.
    pub fields: Vec<Field>,
    /// The oldest first.
    pub files: Vec<Arc<ScanFile>>,
}

/// `predicate` numbers the schema's columns.
pub fn plan_scan(
    metadata: &Metadata,
    store: &dyn Store,
    (snapshot, schema): (Option<&Snapshot>, &Schema),
    storage: &Storage,
    predicate: Option<&Predicate>,
) -> Result<Plan> {
    let (always, columns) = (Predicate::And(Vec::new()), &schema.fields[..]);
    let projected = |(id, spec)| (id, (project(predicate.unwrap_or(&always), columns, &spec), spec));
    let specs: HashMap<_, _> = metadata.specs()?.into_iter().map(projected).collect();
    let mut manifests = manifests(store, snapshot)?;
    manifests.iter().try_for_each(|manifest| metadata.stored_spec(manifest.spec_id).map(drop))?;
    manifests.retain(|manifest| {
        let (on_partitions, spec) = &specs[&manifest.spec_id];
        manifest.has_live_files() && on_partitions.may_hold(&InManifest(manifest, spec))
    });
    let of_each = map_manifests(store, &manifests, |manifest| {
        let (on_partitions, spec) = &specs[&manifest.spec_id];
        let is_settled = |column: &usize| columns.get(*column).is_some_and(|column| spec.identity_of(column).is_some());
        let on_bounds = predicate.filter(|it| !manifest.holds_deletes && !it.columns().keys().all(is_settled));
        let detail = if on_bounds.is_some() || manifest.holds_deletes { Detail::Bounds } else { Detail::NoMetrics };
        let mut entries =
            manifest.entries(store, spec, detail, |values| on_partitions.may_hold(&InPartition(values)))?;
        entries.retain(|Entry { file, .. }| on_bounds.is_none_or(|it| it.may_hold(&InFile(file, columns))));
        entries.iter_mut().for_each(|entry| entry.file.metrics = Default::default());
        Ok(entries)
    })?;
    let mut entries: Vec<_> = of_each.into_iter().rev().flatten().collect();
    entries.sort_by_key(|entry| entry.sequence);
    Plan::new(metadata, schema, storage, entries)
}

/// Where deletes apply.
#[derive(PartialEq, Eq, Hash)]
enum Scope<'a> {
    Table,
    Partition(i32, &'a PartitionValues),
    File(&'a str),
}

impl Plan {
    /// Of these data files and deletes.
    pub fn new(metadata: &Metadata, schema: &Schema, storage: &Storage, entries: Vec<Entry>) -> Result<Self> {
        let mut fields = schema.fields.clone();
        fields.push(Field::required(FieldId::POSITION, "_pos of the row", Type::Long));
        let specs = metadata.specs()?;
        let (mut by_position, mut by_values) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<EqualityDeletes>>::new());
        for Entry { file, sequence, .. } in &entries {
            let (partition, deletes) =
                (Scope::Partition(file.spec_id, &file.partition), || DeleteFile::new(file, *sequence));
            match file.content {
                Content::Data => {}
                Content::PositionDeletes => {
                    let scope = file.data_file.as_deref().map_or(partition, Scope::File);
                    by_position.entry(scope).or_default().push(Arc::new(PositionDeletes::new(deletes())));
                }
                Content::EqualityDeletes => {
                    if file.equality_ids.is_empty() {
                        return Err(unsupported(format!("{} deletes by equality, and names no column", file.path)));
                    }
                    let columns = file.equality_ids.iter().map(|id| place_of(*id, &mut fields, metadata));
                    let columns = columns.collect::<Result<Vec<_>>>()?;
                    let scope = if specs[&file.spec_id].is_partitioned() { partition } else { Scope::Table };
                    let groups = by_values.entry(scope).or_default();
                    match groups.iter_mut().find(|group| group.columns == columns) {
                        Some(group) => group.files.push(deletes()),
                        None => groups.push(EqualityDeletes::new(columns, deletes())),
                    }
                }
            }
        }
        let shared = |(scope, groups): (_, Vec<_>)| (scope, Vec::from_iter(groups.into_iter().map(Arc::new)));
        let by_values: HashMap<_, _> = by_values.into_iter().map(shared).collect();
        let shape = Arc::new(Shape { fields: fields.clone(), position: schema.fields.len(), storage: storage.clone() });
        let scan_file = |Entry { file, sequence, .. }: &Entry| {
            let scopes = [Scope::Table, Scope::Partition(file.spec_id, &file.partition), Scope::File(&file.path)];
            let positions = scopes.iter().filter_map(|scope| by_position.get(scope)).flatten();
            let values = scopes.iter().filter_map(|scope| by_values.get(scope)).flatten();
            let positions = positions.filter(|deletes| deletes.file.sequence >= *sequence);
            let values = values.filter(|deletes| deletes.files.iter().any(|it| it.sequence > *sequence));
            let (spec, deletes) = (&specs[&file.spec_id], (positions.cloned().collect(), values.cloned().collect()));
            Arc::new(ScanFile::new(file, *sequence, spec, shape.clone(), deletes))
        };
        let files = entries.iter().filter(|entry| entry.file.content == Content::Data).map(scan_file).collect();
        Ok(Self { fields, files })
    }
}

/// Deletes still apply when their column has been dropped, so it is read all the same.
fn place_of(id: i32, fields: &mut Vec<Field>, metadata: &Metadata) -> Result<usize> {
    if let Some(place) = fields.iter().position(|field| field.id == id) {
        return Ok(place);
    }
    let dropped = metadata.schemas.iter().rev().flat_map(|schema| &schema.fields).find(|field| field.id == id);
    let dropped = dropped.ok_or_else(|| unsupported(format!("rows are deleted by the nested field {id}")))?;
    fields.push(Field::optional(id, &format!("dropped column {id}"), dropped.ty.clone()));
    Ok(fields.len() - 1)
}
