//! Chooses the folders of new partitions. Other programs spell a partition otherwise than Hive does, as in
//! `orderDate=a` and `city=S%C3%A3o%20Paulo`, and some refuse a table whose folders spell a column in two ways.

use std::collections::HashMap;

use combdb_fs::{FileSystem, Location};

use crate::{Metastore, Partition, Result, Table, escape_path_name, parse_partition_folder};

/// For one table, in one statement. It lists each folder at most once.
pub struct PartitionFolders<'a> {
    store: &'a Metastore,
    files: &'a FileSystem,
    table: &'a Table,
    /// Whether the catalog shows that the table's columns are spelled as Hive spells them, once it has been asked.
    is_usual: Option<bool>,
    listed: HashMap<Location, Siblings>,
}

/// The folders of one column, in one folder.
#[derive(Default)]
struct Siblings {
    /// As the first of them spells it.
    column: Option<String>,
    names_by_value: HashMap<String, String>,
    first_name: Option<String>,
}

impl<'a> PartitionFolders<'a> {
    pub fn new(store: &'a Metastore, files: &'a FileSystem, table: &'a Table) -> Self {
        Self { store, files, table, is_usual: None, listed: HashMap::new() }
    }

    fn is_usual(&mut self) -> Result<bool> {
        let ask = || self.store.catalog()?.db(self.table.temporary).has_partition_in_usual_folder(&self.table.name);
        Ok(*self.is_usual.insert(self.is_usual.map_or_else(ask, Ok)?))
    }

    /// A partition that is not in the catalog yet. Its folder is the one that already spells its values, or else a new
    /// one that spells the columns as its siblings do.
    pub fn new_partition(&mut self, values: Vec<String>) -> Result<Partition> {
        let partition = self.table.new_partition(values);
        // No program escapes these, so most statements need no listing.
        let is_plain =
            |value: &String| value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        if self.table.is_view() || (partition.values.iter().all(is_plain) && self.is_usual()?) {
            return Ok(partition);
        }
        let location = self.spell(&partition.values)?;
        if location != partition.location && self.serves_another(&location, &partition.values)? {
            return Ok(partition);
        }
        Ok(Partition { location, ..partition })
    }

    fn spell(&mut self, values: &[String]) -> Result<Location> {
        let table = self.table;
        let mut location = table.location.clone();
        // Where `location` does not exist yet, a sibling that does shows how the next column is spelled.
        let mut model = Some(location.clone());
        for (field, value) in table.partition_columns.iter().zip(values) {
            let none = Siblings::default();
            let siblings = match &model {
                Some(model) => self.siblings(model, &field.name)?,
                None => &none,
            };
            let existing = if model.as_ref() == Some(&location) { siblings.names_by_value.get(value) } else { None };
            location = match existing {
                Some(name) => location.join(name),
                None => {
                    let column = siblings.column.clone().unwrap_or_else(|| escape_path_name(&field.name));
                    location.join(format!("{column}={}", escape_path_name(value)))
                }
            };
            model = model.zip(existing.or(siblings.first_name.as_ref())).map(|(model, name)| model.join(name));
        }
        Ok(location)
    }

    fn siblings(&mut self, folder: &Location, column: &str) -> Result<&Siblings> {
        if !self.listed.contains_key(folder) {
            let mut siblings = Siblings::default();
            for (name, _) in self.files.entries(folder)?.into_iter().filter(|(_, status)| status.is_folder) {
                let Some(name) = name.to_str() else { continue };
                let Some((spelling, value)) = parse_partition_folder(name, column) else { continue };
                siblings.column.get_or_insert_with(|| spelling.to_owned());
                siblings.first_name.get_or_insert_with(|| name.to_owned());
                siblings.names_by_value.insert(value, name.to_owned());
            }
            self.listed.insert(folder.to_owned(), siblings);
        }
        Ok(&self.listed[folder])
    }

    /// As after a partition of an external table was renamed, and kept its folder.
    fn serves_another(&self, folder: &Location, values: &[String]) -> Result<bool> {
        let name = self.table.partition_name(values);
        let tenants = self.store.catalog()?.tenants(folder)?;
        Ok(tenants
            .into_iter()
            .any(|tenant| tenant.table == self.table.name && tenant.partition.as_ref() != Some(&name)))
    }
}
