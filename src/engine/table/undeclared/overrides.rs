//! The properties in `FROM 'path'('key'='value')`.

use combdb_formats::{Classes, Container, SerDe};
use combdb_metastore::{Field, Properties};
use combdb_types::{Column, HiveType};

use crate::{Error, Result};

pub(crate) const FORMAT: &str = "combdb.format";
const NAMES: &str = "columns";
const TYPES: &str = "columns.types";

/// Those that say how a file is read. Any other key would be ignored, so it is refused.
const KEYS: [&str; 19] = [
    FORMAT,
    NAMES,
    TYPES,
    "separatorChar",
    "field.delim",
    "quoteChar",
    "escapeChar",
    "skip.header.line.count",
    "skip.footer.line.count",
    "serialization.encoding",
    "serialization.null.format",
    "timestamp.formats",
    "combdb.csv.decimal.comma",
    "combdb.csv.ragged.lines",
    "combdb.csv.skip.blank.rows",
    "combdb.csv.max.multiline.bytes",
    "combdb.json.multiline",
    "ignore.malformed.json",
    "use.null.for.invalid.data",
];
const KEY_STARTS: [&str; 9] =
    ["avro.", "orc.", "parquet.", "hive.avro.", "hive.orc.", "hive.parquet.", "collection.", "mapkey.", "escape."];

pub(crate) fn is_override(key: &str) -> bool {
    KEYS.contains(&key) || KEY_STARTS.iter().any(|start| key.starts_with(start))
}

pub(super) struct Overrides {
    pub format: Option<(Container, SerDe)>,
    names: Option<Vec<String>>,
    types: Option<Vec<HiveType>>,
    /// The rest, which the readers take.
    pub properties: Properties,
}

impl Overrides {
    pub fn new(given: &[(String, String)]) -> Result<Self> {
        if let Some((key, _)) = given.iter().find(|(key, _)| !is_override(key)) {
            let keys = KEYS.join(", ");
            return Err(Error::semantic(format!("'{key}' says nothing about how files are read; the keys are {keys}")));
        }
        let mut properties: Properties = given.iter().cloned().collect();
        let names = |text: String| text.split(',').map(|name| name.trim().to_lowercase()).collect();
        Ok(Self {
            format: properties.remove(FORMAT).map(|name| format(&name)).transpose()?,
            names: properties.remove(NAMES).map(names),
            types: properties.remove(TYPES).map(|text| types(&text)).transpose()?,
            properties,
        })
    }

    /// Whether no value need be looked at.
    pub fn gives_types(&self) -> bool {
        self.types.is_some()
    }

    pub fn gives_names(&self) -> bool {
        self.names.is_some()
    }

    /// Names rename columns that are read by position, and choose among the others. One type stands for all.
    pub fn apply_to(&self, columns: &mut Vec<Field>, is_by_position: bool) -> Result<()> {
        let check_count = |key, count: usize, columns: &[Field]| match columns.len() {
            found if found == count => Ok(()),
            found => Err(Error::semantic(format!("'{key}' lists {count} column(s), but the files have {found}"))),
        };
        match &self.names {
            Some(names) if names.iter().any(String::is_empty) => {
                return Err(Error::semantic(format!("'{NAMES}' has an empty name")));
            }
            Some(names) if is_by_position => {
                check_count(NAMES, names.len(), columns)?;
                columns.iter_mut().zip(names).for_each(|(column, name)| column.name.clone_from(name));
            }
            Some(names) => {
                let found = |name: &String| match columns.iter().find(|column| column.name == *name) {
                    Some(column) => Ok(column.clone()),
                    None if self.gives_types() => Ok(Column::new(name, HiveType::String).into()),
                    None => Err(Error::semantic(format!("'{NAMES}' names {name}, which the files lack"))),
                };
                *columns = names.iter().map(found).collect::<Result<_>>()?;
            }
            None => {}
        }
        if let Some(types) = &self.types {
            if types.len() > 1 {
                check_count(TYPES, types.len(), columns)?;
            }
            for (column, ty) in columns.iter_mut().zip(types.iter().cycle()) {
                (column.ty, column.comment) = (ty.clone(), None);
            }
        }
        Ok(())
    }
}

fn format(name: &str) -> Result<(Container, SerDe)> {
    let classes = Classes::stored_as(if name.eq_ignore_ascii_case("json") { "JSONFILE" } else { name });
    let classes = classes.map_err(|_| {
        Error::semantic(format!("'{FORMAT}' is CSV, JSON, TEXTFILE, PARQUET, ORC or AVRO, and not '{name}'"))
    })?;
    Ok((Container::from_input_format(classes.input_format)?, SerDe::from_class(classes.serde)?))
}

/// Hive parts the types with colons or commas.
fn types(text: &str) -> Result<Vec<HiveType>> {
    let mut depth = 0;
    let parts_types = |character| {
        depth += i32::from(matches!(character, '<' | '(')) - i32::from(matches!(character, '>' | ')'));
        depth == 0 && matches!(character, ':' | ',')
    };
    let parse = |name: &str| {
        combdb_hiveql::parse_type(name).map_err(|_| Error::semantic(format!("'{TYPES}': '{name}' is not a type")))
    };
    text.split(parts_types).map(parse).collect()
}
