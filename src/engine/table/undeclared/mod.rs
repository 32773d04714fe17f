//! Makes a table of files that none declares, as in `FROM 'trips.csv'`.
//!
//! 1. `tree` lists the files, and makes partitions of their `k=v` folders.
//! 2. The first file tells the format.
//! 3. ORC, Parquet and Avro files have their columns `recorded`. Those of `text` are inferred.
//! 4. The `overrides` that the statement gives take the place of any of this.

mod overrides;
pub(crate) mod recorded;
mod text;
mod tree;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use combdb_formats::text::Inference;
use combdb_formats::{Container, Guess, SerDe};
use combdb_fs::{DataFile, Location};
use combdb_metastore::{Field, Partition, Properties, Storage, Table, TableKind, TableName};
use combdb_types::{Column, HiveType};

use self::overrides::Overrides;
pub(crate) use self::overrides::{FORMAT, is_override};
use self::tree::Tree;
use super::iceberg::Iceberg;
use super::{Layout, READS_SUBFOLDERS};
use crate::base::{CountedFile, Statement};
use crate::{Error, Result};

/// How much of the files is looked at before their table is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// The scan checks the rest, and a file that cannot be read fails only a scan that needs it.
    Sample,
    Whole,
}

pub(crate) struct Undeclared {
    pub table: Table,
    /// By partition values, each with its files. A table without partitions has one entry, under none.
    pub partitions: BTreeMap<Vec<String>, (Partition, Vec<DataFile>)>,
    /// For text.
    pub inferred: Option<Arc<Inference>>,
    /// If its types come from a sample, what a scan must check its rows against.
    pub guess: Option<Arc<Guess>>,
    /// Set if a partition's files are not all under its one location, so that no catalog could hold it.
    pub scattered: Option<Location>,
    pub warnings: Vec<String>,
    /// An Iceberg table has no `partitions`, since its metadata lists its files.
    pub iceberg: Option<Iceberg>,
}

/// A statement looks at each path once.
impl PartialEq for Undeclared {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// How the files are read.
struct Reading {
    serde: SerDe,
    columns: Vec<Field>,
    properties: Properties,
    inferred: Option<Arc<Inference>>,
    is_sampled: bool,
    warnings: Vec<String>,
}

impl Undeclared {
    /// `path` names a file, a folder or a glob.
    pub fn at(statement: &Statement, path: &str, given: &[(String, String)], depth: Depth) -> Result<Self> {
        let (overrides, place) = (Overrides::new(given)?, statement.locate(path, statement.is_analysts_own(path))?);
        if let Some(found) = Self::of_iceberg(statement, &place)? {
            return match given.first() {
                Some((key, _)) => {
                    Err(Error::semantic(format!("{place} is an Iceberg table, so '{key}' does not apply")))
                }
                None => Ok(found),
            };
        }
        Self::of(statement, Tree::at(statement, path)?, overrides, depth)
    }

    /// As [`Self::at`] for one folder, whatever its name holds and wherever it lies.
    pub fn in_folder(statement: &Statement, folder: &Location) -> Result<Self> {
        match Self::of_iceberg(statement, folder)? {
            Some(found) => Ok(found),
            None => Self::of(statement, Tree::in_folder(statement, folder)?, Overrides::new(&[])?, Depth::Whole),
        }
    }

    fn of_iceberg(statement: &Statement, place: &Location) -> Result<Option<Self>> {
        Ok(Iceberg::found_at(statement, place)?.map(|iceberg| {
            let (partitions, inferred, guess, scattered, warnings) = Default::default();
            Self {
                table: iceberg.table.clone(),
                partitions,
                inferred,
                guess,
                scattered,
                warnings,
                iceberg: Some(iceberg),
            }
        }))
    }

    fn of(statement: &Statement, tree: Tree, overrides: Overrides, depth: Depth) -> Result<Self> {
        let files: Vec<_> = tree.files().filter(|file| recorded::holds_rows(file)).cloned().collect();
        let Some(first) = files.first() else {
            return Err(Error::semantic(format!("{} holds no data, so its columns are unknown", tree.root)));
        };
        let container = match overrides.format {
            Some((container, _)) => container,
            None => Container::sniff(&CountedFile::open(first, &statement.activity)?.uncounted())?,
        };
        let mut holds_events = false;
        let mut reading = match container {
            Container::Text | Container::LzoText => text::reading(statement, &files, &tree.keys, &overrides, depth)?,
            Container::SequenceFile | Container::RcFile => {
                let name = container.name();
                return Err(Error::semantic(format!(
                    "{} is {name}, which does not record its columns; declare a table over it, STORED AS {name}",
                    first.path
                )));
            }
            Container::Orc | Container::Parquet | Container::Avro => {
                let columns;
                (columns, holds_events) = recorded::columns(statement, container, &files, depth)?;
                Reading {
                    serde: SerDe::from_class(combdb_formats::Classes::stored_as(container.name())?.serde)?,
                    columns: columns.into_iter().map(Field::from).collect(),
                    properties: overrides.properties.clone(),
                    inferred: None,
                    is_sampled: false,
                    warnings: Vec::new(),
                }
            }
        };
        let is_by_position = container == Container::Text && !reading.serde.is_json();
        overrides.apply_to(&mut reading.columns, is_by_position)?;
        let mut partition_columns = tree.partition_columns(statement)?;
        if is_by_position {
            make_names_distinct(&mut reading.columns, &partition_columns);
        } else {
            drop_copies(&mut reading.columns, &mut partition_columns);
            let mut names = HashSet::new();
            if let Some(Field { name, .. }) = reading.columns.iter().find(|column| !names.insert(&column.name)) {
                let message = format!("{} has two columns named {name}, since names ignore case", first.path);
                return Err(Error::semantic(message));
            }
        }
        let mut table = table(container, &reading, tree.root.clone(), partition_columns)?;
        if tree.is_transactional {
            let kind = if holds_events { "default" } else { "insert_only" };
            table.properties.extend([("transactional", "true"), ("transactional_properties", kind)].map(owned));
        } else if holds_events {
            let message = format!("{} belongs to a transactional table; name the table's folder", first.path);
            return Err(Error::semantic(message));
        } else if tree.has_subfolders {
            table.properties.extend([owned((READS_SUBFOLDERS, "true"))]);
        }
        let partition = |(values, (location, files)): (Vec<String>, _)| {
            (values.clone(), (Partition { location, ..table.new_partition(values) }, files))
        };
        let partitions = tree.partitions.into_iter().map(partition).collect();
        let Reading { inferred, is_sampled, warnings, .. } = reading;
        let guess = inferred.clone().filter(|_| is_sampled).map(|inference| Arc::new(Guess::new(inference)));
        Ok(Self { table, partitions, inferred, guess, scattered: tree.scattered, warnings, iceberg: None })
    }

    /// As `STORED AS` spells it.
    pub fn format_name(&self) -> Result<&'static str> {
        if self.iceberg.is_some() {
            return Ok("ICEBERG");
        }
        Ok(match SerDe::from_class(&self.table.storage.serde)? {
            SerDe::OpenCsv => "CSV",
            SerDe::Json => "JSONFILE",
            _ => Container::from_input_format(&self.table.storage.input_format)?.name(),
        })
    }
}

fn owned((key, value): (&str, &str)) -> (String, String) {
    (key.to_owned(), value.to_owned())
}

fn table(container: Container, reading: &Reading, location: Location, partition_columns: Vec<Field>) -> Result<Table> {
    if reading.columns.is_empty() {
        return Err(Error::semantic(format!("{location} holds no value from which to take columns")));
    }
    // Other engines look for these among the table's properties.
    let (properties, serde_properties) =
        reading.properties.clone().into_iter().partition(|(key, _)| key.starts_with("skip."));
    let storage = Storage {
        columns: reading.columns.clone(),
        input_format: container.input_format().to_owned(),
        output_format: container.output_format().to_owned(),
        serde: reading.serde.class().to_owned(),
        serde_properties,
        ..Storage::default()
    };
    Ok(Table {
        name: TableName { database: String::new(), table: location.to_string() },
        location,
        kind: TableKind::External,
        storage: Arc::new(storage),
        partition_columns,
        properties,
        ..Table::default()
    })
}

/// A name that is taken gets a number: `a`, `a_2`, `a_3`.
pub(crate) fn make_names_distinct(columns: &mut [Field], partition_columns: &[Field]) {
    let virtual_names = Layout::Plain.virtual_columns().into_iter().map(|Column { name, .. }| name);
    let mut taken: HashSet<_> = partition_columns.iter().map(|it| it.name.clone()).chain(virtual_names).collect();
    let given: HashSet<_> = columns.iter().map(|column| column.name.clone()).collect();
    for Field { name, .. } in columns {
        if taken.contains(name) {
            let mut numbered = (2..).map(|number| format!("{name}_{number}"));
            *name = numbered.find(|it| !taken.contains(it) && !given.contains(it)).unwrap_or_default();
        }
        taken.insert(name.clone());
    }
}

/// Some programs write a partition's value into its files too, which then tell its type.
fn drop_copies(columns: &mut Vec<Field>, partition_columns: &mut [Field]) {
    columns.retain(|column| {
        let Some(partition) = partition_columns.iter_mut().find(|it| it.name == column.name) else { return true };
        let is_spelt_alike = column.ty.is_text() || column.ty.is_integer() || column.ty == HiveType::Boolean;
        if is_spelt_alike {
            partition.ty = column.ty.clone();
        }
        false
    });
}
