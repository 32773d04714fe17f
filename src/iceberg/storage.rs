//! How ORC, Parquet and Avro files hold Iceberg's fields.
//!
//! A field's *stored type* is the Hive type under which a format reads and writes it. It is the table's own, except that
//! a `time` is a number and a `uuid` is bytes. Avro also has fewer names, and keeps most maps as arrays of pairs.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StringViewArray};
use combdb_formats::{Container, Error, FieldId, FieldIds, FileFormat, Properties, Result, SerDe, zone_name};
use combdb_types::nested::{convert_parts, parts};
use combdb_types::value::ColumnView;
use combdb_types::{Column, HiveType};
use serde::{Deserialize, Serialize};

use crate::metadata::NAME_MAPPING;
use crate::value::{literal_at, text};
use crate::{Field, Metadata, Type, avro_schema, unsupported};

/// Iceberg's names for the writers' settings.
const SETTINGS: [(&str, &str); 11] = [
    ("write.parquet.compression-codec", "parquet.compression"),
    ("write.parquet.compression-level", "parquet.compression.codec.zstd.level"),
    ("write.parquet.row-group-size-bytes", "parquet.block.size"),
    ("write.parquet.page-size-bytes", "parquet.page.size"),
    ("write.parquet.page-row-limit", "parquet.page.row.count.limit"),
    ("write.parquet.dict-size-bytes", "parquet.dictionary.page.size"),
    ("write.orc.compression-codec", "orc.compress"),
    ("write.orc.stripe-size-bytes", "orc.stripe.size"),
    ("write.orc.bloom.filter.columns", "orc.bloom.filter.columns"),
    ("write.orc.bloom.filter.fpp", "orc.bloom.filter.fpp"),
    ("write.avro.compression-codec", "avro.output.codec"),
];

/// What the spec demands, whatever the session says.
const FIXED: [(&str, &str); 5] = [
    ("hive.parquet.write.int64.timestamp", "true"),
    ("hive.parquet.timestamp.time.unit", "micros"),
    ("hive.parquet.date.proleptic.gregorian", "true"),
    ("hive.avro.proleptic.gregorian", "true"),
    ("orc.proleptic.gregorian", "true"),
];

pub fn container_named(name: &str) -> Result<Container> {
    let known = [Container::Parquet, Container::Orc, Container::Avro];
    let found = known.into_iter().find(|container| container.name().eq_ignore_ascii_case(name.trim()));
    found.ok_or_else(|| Error::invalid(format!("Iceberg's files are PARQUET, ORC or AVRO, and not {name}")))
}

/// The names that a field has in files without ids.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Mapping {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    field_id: Option<i32>,
    pub names: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    fields: Vec<Mapping>,
}

impl Mapping {
    pub fn of(fields: &[Field]) -> Vec<Self> {
        let mapping =
            |it: &Field| Self { field_id: Some(it.id), names: vec![it.name.clone()], fields: Self::of(it.ty.parts()) };
        fields.iter().map(mapping).collect()
    }

    /// Adds the fields that are missing, without names.
    pub fn extend(mappings: &mut Vec<Self>, fields: &[Field]) {
        for field in fields {
            let place = mappings.iter().position(|mapping| mapping.field_id == Some(field.id)).unwrap_or_else(|| {
                mappings.push(Self { field_id: Some(field.id), names: Vec::new(), fields: Vec::new() });
                mappings.len() - 1
            });
            Self::extend(&mut mappings[place].fields, field.ty.parts());
        }
    }
}

impl Metadata {
    pub(crate) fn name_mapping(&self) -> Result<Option<Vec<Mapping>>> {
        let parse =
            |json: &String| serde_json::from_str(json).map_err(|it| Error::invalid(format!("{NAME_MAPPING}: {it}")));
        self.properties.get(NAME_MAPPING).map(parse).transpose()
    }

    /// The format of new data files.
    pub fn container(&self) -> Result<Container> {
        self.properties.get("write.format.default").map_or(Ok(Container::Parquet), |name| container_named(name))
    }
}

/// All that makes a [`FileFormat`] of a table's fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Storage {
    properties: Properties,
    #[serde(with = "zone_name")]
    time_zone: chrono_tz::Tz,
    mapping: Option<Vec<Mapping>>,
}

impl Storage {
    /// The table's properties override the session's `settings`, and Iceberg's names override Hive's.
    pub fn new(metadata: &Metadata, settings: &Properties, time_zone: chrono_tz::Tz) -> Result<Self> {
        let mut properties = settings.clone();
        properties.extend(metadata.properties.clone());
        properties.remove(NAME_MAPPING);
        // Unlike Hive, Iceberg compresses Avro unless it is told not to.
        properties.entry("hive.exec.compress.output".to_owned()).or_insert_with(|| "true".to_owned());
        let mut set = |key: &str, value: &str| _ = properties.insert(key.to_owned(), value.to_owned());
        for (key, value) in &metadata.properties {
            if let Some(column) = key.strip_prefix("write.parquet.bloom-filter-enabled.column.") {
                set(&format!("parquet.bloom.filter.enabled#{column}"), value);
            }
            match (SETTINGS.iter().find(|(own, _)| own == key).map(|(_, hives)| *hives), value.to_lowercase().as_str())
            {
                (Some(key @ "avro.output.codec"), "gzip") => set(key, "deflate"),
                (Some(key @ "avro.output.codec"), "uncompressed") => set(key, "null"),
                (Some(key), _) => set(key, value),
                (None, _) => {}
            }
        }
        if metadata.properties.keys().any(|key| key.contains("avro.") && key.ends_with("codec")) {
            set("hive.exec.compress.output", "true");
        }
        FIXED.iter().for_each(|(key, value)| set(key, value));
        properties.entry("parquet.compression".to_owned()).or_insert_with(|| "zstd".to_owned());
        Ok(Self { properties, time_zone, mapping: metadata.name_mapping()? })
    }

    pub(crate) fn for_manifests() -> Self {
        let properties = [("hive.exec.compress.output".to_owned(), "true".to_owned())].into();
        Self { properties, time_zone: chrono_tz::UTC, mapping: None }
    }

    pub fn for_reading(&self, container: Container, fields: &[Field]) -> FileFormat {
        self.format(container, fields, None, Properties::new())
    }

    /// `record` and `header` are for Avro.
    pub(crate) fn for_writing(
        &self,
        container: Container,
        fields: &[Field],
        record: &str,
        header: Properties,
    ) -> FileFormat {
        self.format(container, fields, Some(record), header)
    }

    fn format(&self, container: Container, fields: &[Field], record: Option<&str>, header: Properties) -> FileFormat {
        let (mut properties, stored) = (self.properties.clone(), Stored(container));
        if container == Container::Avro {
            let schema = avro_schema::of(record.unwrap_or("table"), fields, record.is_none());
            properties.insert("avro.schema.literal".to_owned(), schema.to_string());
        }
        let serde = match container {
            Container::Orc => SerDe::Orc,
            Container::Avro => SerDe::Avro,
            _ => SerDe::Parquet,
        };
        let columns = stored.ids(fields, self.mapping.as_deref().unwrap_or_default());
        let field_ids = Some(Arc::new(FieldIds { columns, has_name_mapping: self.mapping.is_some(), header }));
        FileFormat {
            container,
            serde,
            columns: stored.columns(fields),
            properties,
            time_zone: self.time_zone,
            field_ids,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Stored(pub Container);

impl Stored {
    fn name(self, field: &Field) -> String {
        if self.0 == Container::Avro { avro_schema::name(&field.name) } else { field.name.clone() }
    }

    fn is_pairs(self, ty: &Type) -> bool {
        self.0 == Container::Avro && matches!(ty, Type::Map(entry) if entry[0].ty != Type::String)
    }

    fn columns(self, fields: &[Field]) -> Vec<Column> {
        fields.iter().map(|field| Column::new(self.name(field), self.ty(&field.ty))).collect()
    }

    pub fn ty(self, ty: &Type) -> HiveType {
        match ty {
            Type::Time => HiveType::BigInt,
            Type::Uuid => HiveType::Binary,
            Type::TimestampTz if self.0 == Container::Avro => HiveType::Timestamp,
            Type::Struct(fields) => HiveType::Struct(self.columns(fields)),
            Type::List(element) => HiveType::array(self.ty(&element.ty)),
            Type::Map(entry) if self.is_pairs(ty) => HiveType::array(HiveType::Struct(self.columns(&entry[..]))),
            Type::Map(entry) => HiveType::map(self.ty(&entry[0].ty), self.ty(&entry[1].ty)),
            _ => ty.hive_type(),
        }
    }

    fn ids(self, fields: &[Field], mappings: &[Mapping]) -> Vec<FieldId> {
        let id = |field: &Field| {
            let mapping = mappings.iter().find(|mapping| mapping.field_id == Some(field.id));
            let mut parts = self.ids(field.ty.parts(), mapping.map_or(&[], |mapping| &mapping.fields));
            if self.is_pairs(&field.ty) {
                parts = vec![FieldId { parts, ..FieldId::default() }];
            }
            let mapped_names = mapping.map(|mapping| mapping.names.clone()).unwrap_or_default();
            FieldId { id: field.id, name: self.name(field), is_required: field.required, mapped_names, parts }
        };
        fields.iter().map(id).collect()
    }

    /// Whether the arrays of the stored type are those of the table's.
    pub fn is_as_in_table(self, ty: &Type) -> bool {
        *ty == Type::TimestampTz || self.ty(ty) == ty.hive_type()
    }

    pub fn to_table(self, array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
        if self.is_as_in_table(ty) {
            return Ok(array.clone());
        }
        if ty.is_shown_as_text() {
            let view = ColumnView::new(array, &self.ty(ty))?;
            let texts = (0..array.len()).map(|row| literal_at(&view, row).map(|literal| text(&literal, ty)));
            return Ok(Arc::new(texts.collect::<StringViewArray>()));
        }
        let sources = (0..ty.parts().len()).map(Some);
        convert_parts(array, &ty.hive_type(), sources, |at, part, _| self.to_table(part, &ty.parts()[at].ty))
    }

    pub fn to_file(self, array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
        if self.is_as_in_table(ty) {
            return Ok(array.clone());
        }
        let stored = self.ty(ty);
        let converted = |array: &dyn Array, to: &HiveType| {
            let sources = (0..ty.parts().len()).map(Some);
            convert_parts(array, to, sources, |at, part, _| self.to_file(part, &ty.parts()[at].ty))
        };
        match (array.as_map_opt(), &parts(&stored)[..]) {
            (_, []) => Err(unsupported(format!("a value would be written as {ty}"))),
            (Some(map), [pair]) => {
                let (field, pairs) = (combdb_types::arrays::element_field(pair), converted(map.entries(), pair)?);
                Ok(Arc::new(ListArray::try_new(field, map.offsets().clone(), pairs, map.nulls().cloned())?))
            }
            _ => converted(array, &stored),
        }
    }
}
