//! Hive's strict mode, which refuses queries that tend to be costly or mistaken.

use combdb_functions::Typed;
use combdb_types::HiveType;

use crate::{Error, Result};

const MODE: &str = "hive.mapred.mode";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    OrderWithoutLimit,
    NoPartitionFilter,
    CartesianProduct,
    TypeSafety,
}

impl Check {
    const ALL: [Self; 4] = [Self::OrderWithoutLimit, Self::NoPartitionFilter, Self::CartesianProduct, Self::TypeSafety];

    /// Its setting, and what it refuses, in the words that people know from Hive.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::OrderWithoutLimit => ("hive.strict.checks.orderby.no.limit", "Order by-s without limit"),
            Self::NoPartitionFilter => (
                "hive.strict.checks.no.partition.filter",
                "Queries against partitioned tables without a partition filter",
            ),
            Self::CartesianProduct => ("hive.strict.checks.cartesian.product", "Cartesian products"),
            Self::TypeSafety => ("hive.strict.checks.type.safety", "Unsafe compares between different types"),
        }
    }
}

/// The checks that are on, each with the setting that would turn it off. By default there are none.
#[derive(Clone, Debug, Default)]
pub struct Strict(Vec<(Check, String)>);

impl Strict {
    /// The mode, if it is set, overrides the single checks.
    pub fn new<'a>(setting: impl Fn(&str) -> Option<&'a str>) -> Self {
        let is = |key, wanted| setting(key).is_some_and(|value| value.eq_ignore_ascii_case(wanted));
        let cure = |check: Check| {
            // Hive 2 has one setting for the two.
            let is_large = matches!(check, Check::OrderWithoutLimit | Check::NoPartitionFilter);
            let mut keys = [check.names().0].into_iter().chain(is_large.then_some("hive.strict.checks.large.query"));
            match setting(MODE) {
                Some(_) => is(MODE, "strict").then(|| format!("{MODE}=nonstrict")),
                None => keys.find(|key| is(key, "true")).map(|key| format!("{key}=false")),
            }
        };
        Self(Check::ALL.into_iter().filter_map(|check| Some((check, cure(check)?))).collect())
    }

    pub fn is_lenient(&self) -> bool {
        self.0.is_empty()
    }

    /// Fails if the check is on. `finding` says what the statement does.
    pub fn refuse(&self, check: Check, finding: &str) -> Result<()> {
        let Some((_, cure)) = self.0.iter().find(|(on, _)| *on == check) else { return Ok(()) };
        Err(Error::new(format!(
            "{} are disabled for safety reasons: {finding}. To allow it, SET {cure}",
            check.names().1
        )))
    }

    /// A BIGINT and a STRING are compared as DOUBLEs, which hold neither exactly. A constant string is read as a BIGINT.
    pub(crate) fn check_call(&self, name: &str, arguments: &[Typed]) -> Result<()> {
        let ("=" | "==" | "<>" | "!=" | "<" | "<=" | ">" | ">=" | "<=>", [left, right]) = (name, arguments) else {
            return Ok(());
        };
        let is_lossy = |number: &Typed, text: &Typed| {
            number.ty == HiveType::BigInt && text.ty == HiveType::String && text.constant().is_none()
        };
        if is_lossy(left, right) || is_lossy(right, left) {
            self.refuse(Check::TypeSafety, "a bigint is compared with a string")?;
        }
        Ok(())
    }
}
