//! JsonSerDe: one object on each line, whose keys name columns in any case.

mod read;
pub(crate) mod scanner;
mod write;

pub use self::read::JsonReader;
pub use self::write::JsonWriter;
use crate::{Error, FileFormat, Result};

pub fn binary_is_base64(format: &FileFormat) -> Result<bool> {
    match format.raw_property("json.binary.format").map(str::to_ascii_lowercase).as_deref() {
        None | Some("base64") => Ok(true),
        Some("rawstring") => Ok(false),
        Some(other) => Err(Error::invalid(format!("'json.binary.format' is base64 or rawstring, not '{other}'"))),
    }
}

/// The keys that hold columns and fields of other names, from the `mapping.` properties of the OpenX SerDe.
struct Mappings(Vec<(String, String)>);

impl Mappings {
    fn new(format: &FileFormat) -> Self {
        let mapping =
            |(key, value): (&String, &String)| Some((key.strip_prefix("mapping.")?.to_owned(), value.clone()));
        Self(format.properties.iter().filter_map(mapping).collect())
    }

    fn key_for<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.iter().find(|(mapped, _)| mapped.eq_ignore_ascii_case(name)).map_or(name, |(_, key)| key)
    }
}
