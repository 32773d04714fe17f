//! Iceberg's files name each field by a number, which outlives renames.
//!
//! A reader gives each of a file's fields the name that its id has in the table, and an empty name if the table lacks
//! it. From there on, fields match by name.

use serde::{Deserialize, Serialize};

use crate::{Error, Properties, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FieldIds {
    /// One for each of the format's columns.
    pub columns: Vec<FieldId>,
    /// Whether files without ids can be read, by [`FieldId::mapped_names`].
    pub has_name_mapping: bool,
    /// More keys for the header of a new Avro file.
    pub header: Properties,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FieldId {
    pub id: i32,
    /// As in the format's columns.
    pub name: String,
    pub is_required: bool,
    /// What it is called in files without ids.
    pub mapped_names: Vec<String>,
    /// An array's element, a map's key and value, or a struct's fields.
    pub parts: Vec<FieldId>,
}

impl FieldIds {
    /// The place of the column that [`FieldId::POSITION`] marks.
    pub(crate) fn position_column(&self) -> Option<usize> {
        self.columns.iter().position(|column| column.id == FieldId::POSITION)
    }

    pub(crate) fn check_file(&self, has_ids: bool) -> Result<()> {
        if has_ids || self.has_name_mapping {
            return Ok(());
        }
        Err(Error::invalid("the file has no field ids, and its Iceberg table has no schema.name-mapping.default"))
    }
}

impl FieldId {
    /// A BIGINT that no file stores: the row's number in its file.
    pub const POSITION: i32 = 2_147_483_645;

    /// Which of a struct's fields is the one that a file stores under this name and id.
    pub(crate) fn find<'a>(fields: &'a [Self], name: &str, id: Option<i32>) -> Option<&'a Self> {
        let named = |is_same: fn(&str, &str) -> bool| {
            fields.iter().find(|field| field.mapped_names.iter().any(|mapped| is_same(mapped, name)))
        };
        match id {
            Some(id) => fields.iter().find(|field| field.id == id),
            None => named(str::eq).or_else(|| named(str::eq_ignore_ascii_case)),
        }
    }

    pub(crate) fn name_of(field: Option<&Self>) -> &str {
        field.map_or("", |field| &field.name)
    }

    pub(crate) fn part(field: Option<&Self>, number: usize) -> Option<&Self> {
        field?.parts.get(number)
    }
}
