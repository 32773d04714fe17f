//! A condition on partition columns, in the metastore's language of filters.
//!
//! The metastore compares values in its own database, by that one's rules. So a filter says only what every database
//! takes to be true of at least the partitions that meet the condition, and the caller checks the condition again.

use combdb_types::HiveType;
use itertools::Itertools;

use crate::Field;

/// A longer filter overflows the stack of the metastore's parser.
const MOST_TERMS: usize = 200;

#[derive(Clone, Debug)]
pub enum Condition {
    /// Of the partition column at this place, with a value as a partition spells it.
    Compare(usize, Comparison, String),
    /// True if it is empty.
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Equal,
    AtLeast,
    AtMost,
}

impl Condition {
    /// `None` if the metastore could leave no partition out.
    pub(super) fn to_filter(&self, columns: &[Field]) -> Option<String> {
        let (terms, operator) = match self {
            Self::Compare(place, comparison, value) => return compare(columns.get(*place)?, *comparison, value),
            Self::All(all) => (all.iter().filter_map(|it| it.to_filter(columns)).take(MOST_TERMS).collect(), " and "),
            Self::Any(any) => (any.iter().map(|it| it.to_filter(columns)).collect::<Option<Vec<_>>>()?, " or "),
        };
        (1..=MOST_TERMS).contains(&terms.len()).then(|| format!("({})", terms.iter().join(operator)))
    }
}

fn compare(Field { name, ty, .. }: &Field, comparison: Comparison, value: &str) -> Option<String> {
    let is_plain_name = name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    // The language has no escapes, and a database's collation may order letters otherwise than bytes.
    let is_safe = |letter: char| match comparison {
        Comparison::Equal => letter.is_ascii_alphanumeric() || " -_.:".contains(letter),
        Comparison::AtLeast | Comparison::AtMost => letter.is_ascii_digit() || letter == '-',
    };
    let literal = match ty {
        _ if !is_plain_name || value.is_empty() || !value.chars().all(is_safe) => return None,
        HiveType::String | HiveType::Date => format!("\"{value}\""),
        _ if ty.is_integer() => value.parse::<i64>().ok()?.to_string(),
        _ => return None,
    };
    let sign = match comparison {
        Comparison::Equal => "=",
        Comparison::AtLeast => ">=",
        Comparison::AtMost => "<=",
    };
    Some(format!("{name} {sign} {literal}"))
}

#[cfg(test)]
mod tests {
    use combdb_types::Column;

    use super::Comparison::*;
    use super::Condition::*;
    use super::*;

    #[test]
    fn what_cannot_be_said_widens_the_filter() {
        let columns = [("day", HiveType::String), ("n", HiveType::Int), ("x", HiveType::Double)];
        let columns = columns.map(|(name, ty)| Field::from(Column::new(name, ty)));
        let term = |place, comparison, value: &str| Compare(place, comparison, value.to_owned());
        let unsaid = [term(0, Equal, "a\" or \"b"), term(0, AtLeast, "a"), term(2, Equal, "1"), All(Vec::new())];
        let said = Any(vec![term(0, AtMost, "2024-01"), term(1, Equal, "-3")]);
        for unsaid in unsaid {
            assert_eq!(Any(vec![said.clone(), unsaid.clone()]).to_filter(&columns), None);
            let both = All(vec![said.clone(), unsaid]).to_filter(&columns);
            assert_eq!(both.unwrap(), "((day <= \"2024-01\" or n = -3))");
        }
    }
}
