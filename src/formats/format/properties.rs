//! Reads a format's properties, and refuses a bad value by name.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::{Error, FileFormat, Result};

impl FileFormat {
    /// Without blanks around it. An empty value counts as unset.
    pub fn property(&self, key: &str) -> Option<&str> {
        self.properties.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn flag(&self, key: &str, default: bool) -> Result<bool> {
        let Some(value) = self.property(key) else { return Ok(default) };
        value.to_ascii_lowercase().parse().map_err(|_| Error::invalid(format!("{key}={value} is not true or false")))
    }

    pub fn number<T: FromStr + PartialOrd + Display>(
        &self,
        key: &str,
        default: T,
        range: RangeInclusive<T>,
    ) -> Result<T> {
        let Some(value) = self.property(key) else { return Ok(default) };
        let refused =
            || Error::invalid(format!("{key}={value} is not a number from {} to {}", range.start(), range.end()));
        value.parse().ok().filter(|number| range.contains(number)).ok_or_else(refused)
    }
}
