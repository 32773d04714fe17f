use combdb_types::Column;
use combdb_types::value::parse_integer;

use super::scanner::unescape;
use crate::{FileFormat, Result};

/// How keys name columns and fields.
pub struct Names {
    mappings: Mappings,
    pub ignores_case: bool,
    dots_are_underscores: bool,
}

impl Names {
    pub fn new(format: &FileFormat) -> Result<Self> {
        Ok(Self {
            mappings: Mappings::new(format),
            ignores_case: format.flag("case.insensitive", true)?,
            dots_are_underscores: format.flag("dots.in.keys", false)?,
        })
    }

    /// The fields that a mapping gives the same key as this one.
    pub fn sharing_key<'a>(&'a self, fields: &'a [Column], field: usize) -> impl Iterator<Item = usize> + 'a {
        let key = move |field: usize| self.mappings.key_for(&fields[field].name);
        let candidates = if self.mappings.0.is_empty() { 0 } else { fields.len() };
        (0..candidates).filter(move |&other| self.are_same(key(other).as_bytes(), key(field).as_bytes()))
    }

    fn are_same(&self, one: &[u8], other: &[u8]) -> bool {
        one == other || (self.ignores_case && one.eq_ignore_ascii_case(other))
    }

    /// `key` has its quotes. `guess` is tried first.
    pub fn position(&self, key: &[u8], fields: &[Column], guess: usize) -> Option<usize> {
        let is_named = |field: &Column, key: &[u8]| self.are_same(self.mappings.key_for(&field.name).as_bytes(), key);
        let plain = &key[1..key.len() - 1];
        if fields.get(guess).is_some_and(|field| is_named(field, plain)) {
            return Some(guess);
        }
        let find = |key: &[u8]| fields.iter().position(|field| is_named(field, key));
        let by_number = || parse_integer(plain.strip_prefix(b"_col")?).filter(|&number| number < fields.len());
        find(plain).or_else(by_number).or_else(|| {
            plain.iter().find(|&&byte| byte == b'\\' || byte == b'.' || !byte.is_ascii())?;
            let mut text = Vec::new();
            unescape(key, &mut text).ok()?;
            let text = String::from_utf8(text).ok()?;
            let text = if self.dots_are_underscores { text.replace('.', "_") } else { text };
            find(if self.ignores_case { text.to_lowercase() } else { text }.as_bytes())
        })
    }
}

/// The keys that hold columns and fields of other names, from the `mapping.` properties of the OpenX SerDe.
pub struct Mappings(Vec<(String, String)>);

impl Mappings {
    pub fn new(format: &FileFormat) -> Self {
        let mapping =
            |(key, value): (&String, &String)| Some((key.strip_prefix("mapping.")?.to_owned(), value.clone()));
        Self(format.properties.iter().filter_map(mapping).collect())
    }

    pub fn key_for<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.iter().find(|(mapped, _)| mapped.eq_ignore_ascii_case(name)).map_or(name, |(_, key)| key)
    }
}
