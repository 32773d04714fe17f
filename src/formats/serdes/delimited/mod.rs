//! LazySimpleSerDe and MultiDelimitSerDe: fields between delimiters, with another delimiter for each level of nesting.

mod read;
mod write;

use combdb_types::HiveType;

pub use self::read::{Delimited, note_odd_rows};
pub use self::write::DelimitedWriter;
use crate::{Error, FileFormat, Result, SerDe};

pub struct Dialect {
    /// For each level, from the row's down. None is empty.
    pub delimiters: Vec<Vec<u8>>,
    /// The one byte that Hive would take for the row's delimiter, if that is another.
    hive_byte: Option<u8>,
    escape: Option<u8>,
    null: Vec<u8>,
    last_column_takes_rest: bool,
}

impl Dialect {
    pub fn new(format: &FileFormat) -> Result<Self> {
        if format.raw_property("line.delim").is_some_and(|end| !matches!(end, "\n" | "10")) {
            return Err(Error::invalid("LINES TERMINATED BY only supports newline '\\n' right now"));
        }
        let first_of =
            |keys: &[&str]| keys.iter().find_map(|key| format.raw_property(key)).filter(|text| !text.is_empty());
        let field = first_of(&["field.delim", "serialization.format"]);
        let named = [field, first_of(&["collection.delim", "colelction.delim"]), first_of(&["mapkey.delim"])];
        let delimiter = |text: &str| match text.parse::<i8>() {
            Err(_) if !format.is_exact() => text.into(),
            _ => vec![hive_byte(text)],
        };
        // Hive's own, which leave out the tab, the line ends, the form feed and the escape.
        let defaults = (1..=8).chain([11]).chain(14..=26).chain(28..=31).chain(128..=255);
        let levels = 1 + format.columns.iter().map(|column| levels(&column.ty)).max().unwrap_or(0);
        let delimiters = defaults.enumerate().take(levels);
        let mut delimiters: Vec<_> =
            delimiters.map(|(level, byte)| named.get(level).copied().flatten().map_or(vec![byte], delimiter)).collect();
        if delimiters.len() < levels {
            let most = delimiters.len() - 1;
            return Err(Error::invalid(format!("text holds {most} levels of nesting, of which a map takes two")));
        }
        let mut hive_byte_for_row = field.map(hive_byte).filter(|&byte| delimiters[0] != [byte]);
        if format.serde == SerDe::MultiDelimit {
            let missing = || Error::invalid("MultiDelimitSerDe needs SERDEPROPERTIES ('field.delim'='...')");
            (delimiters[0], hive_byte_for_row) = (first_of(&["field.delim"]).ok_or_else(missing)?.into(), None);
        }
        Ok(Self {
            delimiters,
            hive_byte: hive_byte_for_row,
            escape: format
                .raw_property("escape.delim")
                .map(|text| if text.is_empty() { b'\\' } else { hive_byte(text) }),
            null: format.raw_property("serialization.null.format").unwrap_or(r"\N").into(),
            last_column_takes_rest: format.flag("serialization.last.column.takes.rest", false)?,
        })
    }
}

/// A number names a byte. Of other text, Hive takes the low byte of the first UTF-16 unit.
fn hive_byte(text: &str) -> u8 {
    text.parse::<i8>().map_or_else(|_| text.encode_utf16().next().unwrap_or(0) as u8, |number| number as u8)
}

/// How many delimiters a value of this type uses.
fn levels(ty: &HiveType) -> usize {
    match ty {
        HiveType::Array(element) => 1 + levels(element),
        HiveType::Map(key, value) => 2 + levels(key).max(levels(value)),
        HiveType::Struct(fields) => 1 + fields.iter().map(|field| levels(&field.ty)).max().unwrap_or(0),
        HiveType::Union(variants) => 1 + variants.iter().map(levels).max().unwrap_or(0),
        _ => 0,
    }
}

impl SerDe {
    /// The SerDe with which Hive reads the files that this one writes: LazySimpleSerDe takes only one byte of a
    /// longer field delimiter.
    pub fn as_hive_needs_it(self, field_delimiter: Option<&str>) -> Self {
        let is_long = field_delimiter.is_some_and(|text| text.len() > 1 && text.parse::<i8>().is_err());
        if self == Self::LazySimple && is_long { Self::MultiDelimit } else { self }
    }
}
