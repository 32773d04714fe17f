//! The values that a setting takes. Hive checks few at SET, and scripts are full of ones that it lets pass.

use std::ops::RangeInclusive;

use combdb_formats::codec::Codec;
use combdb_formats::{Container, FileFormat, SerDe};
use combdb_s3::parse_size;
use combdb_types::{Column, HiveType};

#[derive(Debug)]
pub(super) enum Values {
    Boolean,
    Integer(RangeInclusive<i64>),
    /// In any case.
    OneOf(&'static [&'static str]),
    Codec,
    Codecs,
    /// Checked by the format that takes it. The list is for completion.
    ForFormat(Container, SerDe, &'static [&'static str]),
    Size,
    /// One that starts as S3's do must be well formed.
    Location,
    Zone,
    Text,
    /// Another value would change results in a way that is not implemented.
    Only(&'static str),
}

/// What becomes of any other value.
#[derive(Clone, Copy, Debug)]
pub(super) enum Otherwise {
    Refused,
    /// The default holds.
    Default,
    Means(&'static str),
    /// A number outside the range stands for the nearest one inside. Text is refused.
    Nearest,
    /// It is kept, and fails the statements that need it.
    FailsLater,
}

impl Values {
    /// The value as it is kept, or what is wrong with it.
    pub fn check(&self, key: &str, value: &str) -> Result<String, String> {
        let expect = |is_valid: bool, wanted: String| is_valid.then_some(()).ok_or(format!("expects {wanted}"));
        let is_one_of = |choices: &[&str]| choices.iter().any(|choice| choice.eq_ignore_ascii_case(value));
        let codec = |name: &str| Codec::from_name(name).map(drop).map_err(|cause| cause.to_string());
        match self {
            Self::Boolean => {
                expect(is_one_of(&["true", "false"]), "true or false".to_owned())?;
                return Ok(value.to_ascii_lowercase());
            }
            Self::Integer(range) => expect(
                value.parse().is_ok_and(|number| range.contains(&number)),
                format!("a whole number from {} to {}", range.start(), range.end()),
            ),
            Self::OneOf(choices) => expect(is_one_of(choices), format!("one of [{}]", choices.join(", "))),
            Self::Codec => codec(value),
            Self::Codecs => value.split(',').map(str::trim).filter(|name| !name.is_empty()).try_for_each(codec),
            Self::ForFormat(container, serde, _) => check_with_format(*container, *serde, key, value),
            Self::Size => {
                expect(parse_size(value).is_some_and(|bytes| bytes >= 16 << 20), "a size of 16MB or more".to_owned())
            }
            Self::Location => combdb_fs::Location::parse_remote(value).transpose().map(drop).map_err(str::to_owned),
            Self::Zone => expect(
                super::parse_zone(value).is_some(),
                "LOCAL, a zone such as Asia/Tokyo, or whole hours such as GMT+9".to_owned(),
            ),
            Self::Text => Ok(()),
            Self::Only(only) => expect(*only == value, "its default: no other is supported".to_owned()),
        }?;
        Ok(value.to_owned())
    }

    pub fn nearest(&self, value: &str) -> Option<i64> {
        let Self::Integer(range) = self else { return None };
        Some(value.parse::<i64>().ok()?.clamp(*range.start(), *range.end()))
    }
}

fn check_with_format(container: Container, serde: SerDe, key: &str, value: &str) -> Result<(), String> {
    let properties = [(key, value), ("hive.exec.compress.output", "true")];
    let format = FileFormat {
        container,
        serde,
        columns: vec![Column::new("value", HiveType::Int)],
        properties: properties.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
        time_zone: chrono_tz::UTC,
        field_ids: None,
    };
    format.validate().map_err(|cause| cause.to_string())
}
