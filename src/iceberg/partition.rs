//! Partition specs. A table may have several, since files keep the spec under which they were written.

use std::collections::BTreeMap;

use combdb_formats::{Error, Literal, Result};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::value::decode;
use crate::{Field, Metadata, Transform, Type};

pub(crate) const FIRST_FIELD_ID: i32 = 1000;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// Most file systems take names of 255 bytes. Nothing reads a value back from a folder's name.
const LONGEST_NAME: usize = 200;

/// One for each field of a spec, in the bytes that bounds have. `None` is NULL.
pub type PartitionValues = Vec<Option<Vec<u8>>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct StoredSpec {
    pub spec_id: i32,
    pub fields: Vec<StoredField>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct StoredField {
    pub name: String,
    pub transform: Transform,
    pub source_id: i32,
    /// Version 1 may leave it out.
    #[serde(default)]
    pub field_id: i32,
}

/// A spec with the types of its fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub id: i32,
    pub fields: Vec<SpecField>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpecField {
    pub source: Field,
    pub transform: Transform,
    pub result: Field,
}

impl Spec {
    pub fn is_partitioned(&self) -> bool {
        self.active_fields().next().is_some()
    }

    pub fn active_fields(&self) -> impl Iterator<Item = &SpecField> {
        self.fields.iter().filter(|field| field.transform != Transform::Void)
    }

    /// The place of the field that holds a column's value as it is.
    pub fn identity_of(&self, column: &Field) -> Option<usize> {
        self.fields.iter().position(|field| field.transform == Transform::Identity && field.source.id == column.id)
    }

    pub(crate) fn result_fields(&self) -> Vec<Field> {
        self.fields.iter().map(|field| field.result.clone()).collect()
    }

    /// Orders partitions by their values.
    pub fn sort_key(&self, values: &PartitionValues) -> Vec<Option<(i128, Vec<u8>)>> {
        let key = |(field, bytes): (&SpecField, &Option<Vec<u8>>)| match decode(bytes.as_ref()?, &field.result.ty)? {
            Literal::Integer(value) => Some((value, Vec::new())),
            Literal::Float(value) => Some((value as i128, value.to_be_bytes().into())),
            Literal::Bytes(bytes) => Some((0, bytes)),
        };
        self.fields.iter().zip(values).map(key).collect()
    }

    /// As in `day=2024-01-31/region=emea`.
    pub fn partition_name(&self, values: &PartitionValues) -> String {
        let name = |(SpecField { transform, result, .. }, value): (&SpecField, &Option<Vec<u8>>)| {
            let literal = value.as_ref().and_then(|bytes| decode(bytes, &result.ty));
            let text = literal.map_or("null".to_owned(), |literal| transform.text(&literal, &result.ty));
            let mut name = [&result.name, &text].map(|part| utf8_percent_encode(part, ESCAPED)).iter().join("=");
            name.truncate(LONGEST_NAME);
            name
        };
        self.fields.iter().zip(values).filter(|(field, _)| field.transform != Transform::Void).map(name).join("/")
    }
}

impl Metadata {
    pub fn default_spec(&self) -> Result<Spec> {
        self.spec(self.default_spec_id)
    }

    pub fn spec(&self, id: i32) -> Result<Spec> {
        let typed = |StoredField { name, transform, source_id, field_id }: &StoredField| {
            let missing =
                || Error::corrupt(format!("the partition field {name} comes from a column that no schema has"));
            let source = self.field(*source_id).ok_or_else(missing)?.clone();
            let result = Field::optional(*field_id, name, transform.result_type(&source.ty));
            Ok(SpecField { source, transform: *transform, result })
        };
        Ok(Spec { id, fields: self.stored_spec(id)?.fields.iter().map(typed).collect::<Result<_>>()? })
    }

    /// By their ids.
    pub fn specs(&self) -> Result<BTreeMap<i32, Spec>> {
        self.partition_specs.iter().map(|spec| Ok((spec.spec_id, self.spec(spec.spec_id)?))).collect()
    }

    pub(crate) fn stored_spec(&self, id: i32) -> Result<&StoredSpec> {
        let found = self.partition_specs.iter().find(|spec| spec.spec_id == id);
        found.ok_or_else(|| Error::corrupt(format!("the table has no partition spec {id}")))
    }

    /// Chooses how new files are partitioned. Each transform comes with the name of its column.
    pub fn set_spec(&mut self, transforms: &[(Transform, String)]) -> Result<()> {
        let mut fields: Vec<StoredField> = Vec::new();
        for (transform, column) in transforms {
            let field = self.partition_field(*transform, column)?;
            let repeats = |other: &StoredField| {
                let is_alike =
                    other.transform == *transform || (other.transform.is_of_time() && transform.is_of_time());
                other.name == field.name || (other.source_id == field.source_id && is_alike)
            };
            if fields.iter().any(repeats) {
                return Err(Error::invalid(format!("the partition spec has {column} twice in the same way")));
            }
            fields.push(field);
        }
        if let (1, Ok(old)) = (self.format_version, self.stored_spec(self.default_spec_id)) {
            fields = in_old_places(&old.fields, fields);
        }
        let next_id = self.partition_specs.iter().map(|spec| spec.spec_id + 1).max().unwrap_or(0);
        let known = self.partition_specs.iter().find(|spec| spec.fields == fields).map(|spec| spec.spec_id);
        self.partition_specs.extend(known.is_none().then_some(StoredSpec { spec_id: next_id, fields }));
        self.default_spec_id = known.unwrap_or(next_id);
        Ok(())
    }

    /// One that an earlier spec had keeps its id.
    fn partition_field(&mut self, transform: Transform, column: &str) -> Result<StoredField> {
        let schema = self.schema()?;
        let missing = || Error::invalid(format!("the partition spec names {column}, which is not a column"));
        let source = &schema.fields[schema.place_of(column).ok_or_else(missing)?];
        if !transform.takes(&source.ty) {
            let (call, ty) = (transform.call_text(column), source.ty.hive_type());
            return Err(Error::invalid(format!("a table cannot be partitioned by {call}, since {column} is {ty}")));
        }
        // Version 1 numbers the fields by their places, so it cannot bring back one that was dropped.
        let specs =
            self.partition_specs.iter().filter(|it| self.format_version > 1 || it.spec_id == self.default_spec_id);
        if let Some(old) =
            specs.flat_map(|it| &it.fields).find(|it| (it.source_id, it.transform) == (source.id, transform))
        {
            return Ok(old.clone());
        }
        let mut name = match transform {
            Transform::Identity => source.name.clone(),
            Transform::Bucket(_) => format!("{}_bucket", source.name),
            Transform::Truncate(_) => format!("{}_trunc", source.name),
            other => format!("{}_{other}", source.name),
        };
        let (source_id, field_id) = (source.id, self.last_partition_id + 1);
        let is_taken = self.partition_specs.iter().flat_map(|spec| &spec.fields).any(|old| old.name == name);
        if transform != Transform::Identity && (is_taken || schema.place_of(&name.to_lowercase()).is_some()) {
            name = format!("{name}_{field_id}");
        }
        self.last_partition_id = field_id;
        Ok(StoredField { name, transform, source_id, field_id })
    }

    /// The fields of all the specs together.
    pub(crate) fn partition_type(&self) -> Result<Type> {
        let specs = self.specs()?;
        let fields = specs.values().flat_map(Spec::active_fields).map(|field| field.result.clone());
        Ok(Type::Struct(fields.unique_by(|field| field.id).unique_by(|field| field.name.clone()).collect()))
    }
}

/// Version 1 keeps a dropped field in its place, as a void one.
fn in_old_places(old: &[StoredField], mut new: Vec<StoredField>) -> Vec<StoredField> {
    let kept = |field: &StoredField| match field.transform == Transform::Void || new.contains(field) {
        true => field.clone(),
        false => {
            StoredField { name: format!("{}_{}", field.name, field.field_id), transform: Transform::Void, ..*field }
        }
    };
    let places: Vec<_> = old.iter().map(kept).collect();
    new.retain(|field| !old.contains(field));
    [places, new].concat()
}
