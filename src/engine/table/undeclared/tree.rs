//! The files at a path, by the `k=v` folders that they lie in.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use combdb_fs::{DataFile, Location, is_hidden};
use combdb_metastore::{DEFAULT_PARTITION, Field, unescape_path_name};
use combdb_types::{Column, HiveType};

use crate::base::Statement;
use crate::table::acid::Version;
use crate::table::{foreign, partitions};
use crate::{Error, Result};

pub(super) struct Tree {
    /// The file or folder that was named, or the folder in which a glob starts.
    pub root: Location,
    pub keys: Vec<String>,
    /// By their values: the folder of the last key, and the files.
    pub partitions: BTreeMap<Vec<String>, (Location, Vec<DataFile>)>,
    /// A second folder for the same values.
    pub scattered: Option<Location>,
    /// Files lie in bases and deltas.
    pub is_transactional: bool,
    pub has_subfolders: bool,
}

impl Tree {
    pub fn at(statement: &Statement, path: &str) -> Result<Self> {
        if path.is_empty() {
            return Err(Error::semantic("The path is empty"));
        }
        let local = statement.is_analysts_own(path);
        let (base, mut matches) = statement.expand(path, local)?;
        let is_glob = base != path;
        let root = statement.resolve(if base.is_empty() { "." } else { base }, local)?;
        if is_glob {
            matches.retain(|found| !found.below(&root).is_some_and(|rest| rest.iter().any(is_hidden)));
        }
        if matches.is_empty() {
            let place = statement.resolve(path, local)?;
            return Err(Error::semantic(format!("No file matches '{path}', which is {place}")));
        }
        // The `k=v` folders that lead up to the root count too.
        let above = root.ancestors().skip(1).take_while(|folder| key_and_value(folder.name()).is_some());
        let is_file = statement.files().status(&root)?.is_some_and(|status| !status.is_folder);
        let top = match (is_file || key_and_value(root.name()).is_some(), above.last()) {
            (true, Some(highest)) => highest.folder(),
            (true, None) => root.folder(),
            (false, _) => root.clone(),
        };
        let tree = Self::of(statement, root, &top, &matches)?;
        let is_version = |location: &Location| location.name().to_str().and_then(Version::parse).is_some();
        if (is_glob && tree.is_transactional) || (!is_file && is_version(&tree.root)) {
            return Err(Error::semantic(format!("'{path}' is part of a transactional table; name the table's folder")));
        }
        Ok(tree)
    }

    pub fn in_folder(statement: &Statement, folder: &Location) -> Result<Self> {
        statement.transaction.will_use([folder])?;
        Self::of(statement, folder.clone(), folder, std::slice::from_ref(folder))
    }

    /// The folders below `top` give the keys.
    fn of(statement: &Statement, root: Location, top: &Location, matches: &[Location]) -> Result<Self> {
        // Between the listing and the scan, a writer of such a table could remove files.
        for table in statement.metastore.tables_using(&root)? {
            let table = statement.transaction.read(&table)?;
            // A Hive metastore may know some of its writes to have failed.
            table.iter().filter(|table| table.has_flag("transactional")).try_for_each(|table| table.check_usable())?;
        }
        let listed = statement.files().with_listed(matches.iter().filter(|_| matches.len() == 1))?;
        foreign::check_sources(&listed, matches)?;
        let files = combdb_fs::map_files(matches, |it| it, |it| listed.data_files(it, true))?;
        let mut files = files.concat();
        // `**` matches a folder, and then all that it holds.
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files.dedup();
        let (keys, partitions, scattered, is_transactional, has_subfolders) = Default::default();
        let mut tree = Self { root, keys, partitions, scattered, is_transactional, has_subfolders };
        files.into_iter().try_for_each(|file| tree.add(file, top))?;
        Ok(tree)
    }

    fn add(&mut self, file: DataFile, top: &Location) -> Result<()> {
        let (mut folder, mut home, mut keys, mut values) = (top.clone(), top.clone(), Vec::new(), Vec::new());
        for name in file.path.folder().below(top).into_iter().flatten() {
            folder = folder.join(name);
            match key_and_value(name) {
                Some((key, value)) => {
                    home = folder.clone();
                    keys.push(key);
                    values.push(value);
                }
                None if name.to_str().and_then(Version::parse).is_some() => self.is_transactional = true,
                None => self.has_subfolders = true,
            }
        }
        let Some(first) = self.files().next() else {
            self.keys = keys;
            self.partitions.insert(values, (home, vec![file]));
            return Ok(());
        };
        if keys != self.keys {
            return Err(Error::semantic(format!(
                "{} lies in folders for [{}], but {} in folders for [{}]; name a glob that matches only files which \
                 are alike",
                first.path,
                self.keys.join(", "),
                file.path,
                keys.join(", ")
            )));
        }
        let (location, files) = self.partitions.entry(values).or_insert_with(|| (home.clone(), Vec::new()));
        if *location != home {
            self.scattered.get_or_insert(home);
        }
        files.push(file);
        Ok(())
    }

    pub fn files(&self) -> impl Iterator<Item = &DataFile> {
        self.partitions.values().flat_map(|(_, files)| files)
    }

    /// A column has the first type that spells each value as its folder does. So `month=01` stays text.
    pub fn partition_columns(&self, statement: &Statement) -> Result<Vec<Field>> {
        let mut columns: Vec<Field> = Vec::new();
        for (place, key) in self.keys.iter().enumerate() {
            if columns.iter().any(|column| column.name == *key) {
                return Err(Error::semantic(format!("The folders in {} name the column {key} twice", self.root)));
            }
            let holds_all = |column: &Column| {
                let texts = self.partitions.keys().map(|values| &values[place]);
                let mut texts = texts.filter(|text| !partitions::is_null(column, text)).peekable();
                let is_held = |text: &String| {
                    partitions::canonical(column, text, statement.config.text_rules).is_ok_and(|own| own == *text)
                };
                texts.peek().is_some() && texts.all(is_held)
            };
            let typed = [HiveType::BigInt, HiveType::Date, HiveType::Timestamp, HiveType::Boolean]
                .map(|ty| Column::new(key, ty))
                .into_iter()
                .find(holds_all);
            columns.push(typed.unwrap_or_else(|| Column::new(key, HiveType::String)).into());
        }
        Ok(columns)
    }
}

fn key_and_value(folder: &OsStr) -> Option<(String, String)> {
    let (key, value) = folder.to_str()?.split_once('=').filter(|(key, _)| !key.is_empty())?;
    let value = if value.is_empty() { DEFAULT_PARTITION.to_owned() } else { unescape_path_name(value) };
    Some((unescape_path_name(key).to_lowercase(), value))
}
