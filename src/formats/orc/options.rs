//! The `orc.*` properties.

use combdb_types::HiveType;

use super::compression::{Compression, DEFAULT_BLOCK_SIZE, KINDS, MAX_BLOCK_SIZE};
use super::schema::FileColumn;
use crate::scan::evolve::Matching;
use crate::{Error, FileFormat, Result};

/// Hive's names for the same settings.
const OTHER_NAMES: [(&str, &str); 7] = [
    ("orc.compress", "hive.exec.orc.default.compress"),
    ("orc.compress.size", "hive.exec.orc.default.buffer.size"),
    ("orc.stripe.size", "hive.exec.orc.default.stripe.size"),
    ("orc.row.index.stride", "hive.exec.orc.default.row.index.stride"),
    ("orc.bloom.filter.fpp", "orc.default.bloom.fpp"),
    ("orc.write.format", "hive.exec.orc.write.format"),
    ("orc.dictionary.key.threshold", "hive.exec.orc.dictionary.key.size.threshold"),
];

/// With whether each is written as 0.11. The draft of 2.0 was never fixed, and every reader of it reads 0.12.
const VERSIONS: [(&str, bool); 3] = [("0.12", false), ("0.11", true), ("UNSTABLE-PRE-2.0", false)];

pub const DEFAULT_STRIDE: usize = 10_000;

/// Java's writer refuses smaller row groups.
const MIN_STRIDE: usize = 1000;

const MAX_INT: usize = i32::MAX as usize;

pub struct ReadOptions {
    /// How many levels of structs, from the top, are matched by position.
    pub positional_levels: usize,
    /// The calendar of Java's files that name none.
    pub proleptic_by_default: bool,
    has_field_ids: bool,
}

impl ReadOptions {
    pub fn parse(format: &FileFormat) -> Result<Self> {
        let levels = format.number("orc.force.positional.evolution.level", 1, 0..=MAX_INT)?;
        Ok(Self {
            positional_levels: if format.flag("orc.force.positional.evolution", false)? { levels } else { 0 },
            proleptic_by_default: format.flag("orc.proleptic.gregorian.default", false)?,
            has_field_ids: format.field_ids.is_some(),
        })
    }

    /// For the fields of a struct that has `depth` columns above it.
    pub fn matching(&self, depth: usize) -> Matching {
        match depth < self.positional_levels {
            _ if self.has_field_ids => Matching::Id,
            true => Matching::Position,
            false => Matching::Name,
        }
    }
}

pub struct WriteOptions {
    pub compression: Compression,
    pub stripe_bytes: usize,
    pub stripe_rows: usize,
    /// The rows in a row group, or `None` to write no index.
    pub stride: Option<usize>,
    /// By column id.
    pub has_bloom_filter: Vec<bool>,
    pub false_positive_rate: f64,
    /// By column id.
    pub is_direct: Vec<bool>,
    /// The largest share of distinct values that still gets a dictionary.
    pub dictionary_threshold: f64,
    pub is_version_11: bool,
    /// `None` leaves the calendar to the writer.
    pub proleptic: Option<bool>,
}

impl WriteOptions {
    pub fn parse(format: &FileFormat, root: &FileColumn) -> Result<Self> {
        if let Some(key) = ["orc.encrypt", "orc.mask"].into_iter().find(|key| format.property(key).is_some()) {
            return Err(Error::invalid(format!("{key}: column encryption is not supported")));
        }
        let key = |name| key_in_use(format, name);
        let compression = Compression {
            kind: choice(format, key("orc.compress"), &KINDS.map(|kind| (kind.as_str_name(), kind)))?,
            block_size: format.number(key("orc.compress.size"), DEFAULT_BLOCK_SIZE, 1..=MAX_BLOCK_SIZE)?,
        };
        let stride = match key("orc.row.index.stride") {
            key if format.property(key) == Some("0") => None,
            key => Some(format.number(key, DEFAULT_STRIDE, MIN_STRIDE..=MAX_INT)?),
        };
        let has_index = format.flag("orc.create.index", true)?;
        let calendar = "orc.proleptic.gregorian";
        Ok(Self {
            compression,
            stripe_bytes: format.number(key("orc.stripe.size"), 64 << 20, 1..=isize::MAX as usize)?,
            stripe_rows: format.number("orc.stripe.row.count", MAX_INT, 1..=MAX_INT)?,
            stride: if has_index { stride } else { None },
            has_bloom_filter: listed_columns(format, "orc.bloom.filter.columns", root),
            false_positive_rate: format.number(key("orc.bloom.filter.fpp"), 0.01, 1e-12..=0.999)?,
            is_direct: listed_columns(format, "orc.column.encoding.direct", root),
            dictionary_threshold: format.number(key("orc.dictionary.key.threshold"), 0.8, 0.0..=1.0)?,
            is_version_11: choice(format, key("orc.write.format"), &VERSIONS)?,
            proleptic: format.property(calendar).map(|_| format.flag(calendar, false)).transpose()?,
        })
    }
}

/// A setting's own name, unless only its other name is set.
fn key_in_use(format: &FileFormat, name: &'static str) -> &'static str {
    let other = OTHER_NAMES.iter().find(|(own, _)| *own == name && format.property(name).is_none());
    other.map_or(name, |(_, other)| other)
}

/// The first choice is the default.
fn choice<T: Copy>(format: &FileFormat, key: &str, choices: &[(&str, T)]) -> Result<T> {
    let value = format.property(key).unwrap_or(choices[0].0);
    choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value)).map(|found| found.1).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        Error::invalid(format!("{key}={value} is not one of {}", names.join(", ")))
    })
}

/// Marks, by id, the columns that a list names and all that are nested in them. As in Hive, a name that the table
/// lacks marks nothing: a session's list serves many tables, and a table's outlives a rename.
fn listed_columns(format: &FileFormat, key: &str, root: &FileColumn) -> Vec<bool> {
    let mut marked = vec![false; root.ids().end];
    for path in format.property(key).into_iter().flat_map(|list| list.split(',')).map(str::trim) {
        let found = if path == "*" { Some(root) } else { path.split('.').try_fold(root, child_named) };
        found.into_iter().for_each(|column| marked[column.ids()].fill(true));
    }
    marked
}

/// One step of a path such as `address.city`, `tags._elem` or `scores._key`.
fn child_named<'a>(column: &'a FileColumn, name: &str) -> Option<&'a FileColumn> {
    column.children.get(match (&column.ty, name.trim_matches('`')) {
        (HiveType::Struct(fields), name) => fields.iter().position(|field| field.name.eq_ignore_ascii_case(name))?,
        (_, "_elem" | "_key") => 0,
        (_, "_value") => 1,
        (_, tag) => tag.parse().ok()?,
    })
}
