//! The one list of built-in functions.

use crate::aggregate::Aggregation;
use crate::call::Call;
use crate::{Error, Over, Result, Typed, aggregate, scalar, table, window};

/// Where a function may be called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Bound by [`crate::call`].
    Scalar,
    /// Bound by [`crate::aggregate`], or with OVER by [`crate::window`].
    Aggregate,
    /// Needs OVER. Bound by [`crate::window`].
    Window,
    /// Bound by [`crate::table_function`].
    Table,
}

pub struct Function {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// How it is called: `substr(text, start[, length])`.
    pub usage: &'static str,
    pub description: &'static str,
    pub(crate) binder: Binder,
}

#[derive(Clone, Copy)]
pub(crate) enum Binder {
    Scalar(fn(Call) -> Result<Typed>),
    Aggregate(fn(Call, Aggregation) -> Result<Typed>),
    Window(fn(Call, &Over) -> Result<Typed>),
    Table(fn(Call) -> Result<Typed>),
}

/// A name and then its aliases.
type Names = &'static [&'static str];

impl Function {
    pub(crate) const fn new(names: Names, usage: &'static str, description: &'static str, binder: Binder) -> Self {
        Self { name: names[0], aliases: names.split_at(1).1, usage, description, binder }
    }

    pub fn kind(&self) -> Kind {
        match self.binder {
            Binder::Scalar(_) => Kind::Scalar,
            Binder::Aggregate(_) => Kind::Aggregate,
            Binder::Window(_) => Kind::Window,
            Binder::Table(_) => Kind::Table,
        }
    }

    /// Says why this function cannot be called where it was.
    pub(crate) fn misplaced(&self) -> Error {
        let place = match self.kind() {
            Kind::Scalar => "is not an aggregate, window or table function",
            Kind::Aggregate => "is an aggregate, which is not allowed here",
            Kind::Window => "needs an OVER clause",
            Kind::Table => "is a table function: it belongs in LATERAL VIEW, or alone after SELECT",
        };
        Error(format!("{} {place}", self.name))
    }

    /// The name, then the aliases.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }
}

/// Lists functions, each as `"name" | "alias", "usage", "description" => binder;`.
macro_rules! define {
    ($kind:ident: $($($name:literal)|+, $usage:literal, $description:literal => $binder:expr;)+) => {
        pub static FUNCTIONS: &[$crate::Function] = &[$($crate::Function::new(
            &[$($name),+],
            $usage,
            $description,
            $crate::registry::Binder::$kind($binder),
        )),+];
    };
}
pub(crate) use define;

/// The functions by topic, as the manual lists them.
static TOPICS: &[(&str, &[&[Function]])] = &[
    ("Operators", &[scalar::comparison::FUNCTIONS, scalar::logic::FUNCTIONS, scalar::arithmetic::FUNCTIONS]),
    ("Conditions", &[scalar::conditional::FUNCTIONS]),
    ("Numbers", &[scalar::math::FUNCTIONS, scalar::rounding::FUNCTIONS]),
    (
        "Text",
        &[
            scalar::string::FUNCTIONS,
            scalar::search::FUNCTIONS,
            scalar::format::FUNCTIONS,
            scalar::sentences::FUNCTIONS,
        ],
    ),
    ("JSON, XML and URLs", &[scalar::json::FUNCTIONS, scalar::xpath::FUNCTIONS, scalar::url::FUNCTIONS]),
    ("Dates and times", &[scalar::date::FUNCTIONS, scalar::interval::FUNCTIONS, scalar::sql_pattern::FUNCTIONS]),
    (
        "Arrays, maps, structs and unions",
        &[scalar::collection::FUNCTIONS, scalar::array::FUNCTIONS, scalar::structure::FUNCTIONS],
    ),
    (
        "Encodings, hashes and masks",
        &[scalar::encoding::FUNCTIONS, scalar::hash::FUNCTIONS, scalar::crypto::FUNCTIONS, scalar::mask::FUNCTIONS],
    ),
    ("The session", &[scalar::session::FUNCTIONS]),
    (
        "Aggregates",
        &[
            aggregate::basic::FUNCTIONS,
            aggregate::moments::FUNCTIONS,
            aggregate::distribution::FUNCTIONS,
            aggregate::ngrams::FUNCTIONS,
        ],
    ),
    ("Window functions", &[window::FUNCTIONS]),
    ("Table functions", &[table::FUNCTIONS]),
    ("Functions that Hive lacks", EVERYDAY),
    ("Spark's functions", SPARKS),
    ("Functions that take lambdas", &[scalar::lambda::FUNCTIONS]),
];

static EVERYDAY: &[&[Function]] = &[scalar::everyday::FUNCTIONS, aggregate::everyday::FUNCTIONS];

static SPARKS: &[&[Function]] = &[
    scalar::spark::FUNCTIONS,
    scalar::spark::time::FUNCTIONS,
    scalar::spark::json::FUNCTIONS,
    scalar::spark::array::FUNCTIONS,
    scalar::spark::map::FUNCTIONS,
];

/// False for the built-in functions that Hive lacks, whose names a script may give to functions of its own.
pub fn is_hives(name: &str) -> bool {
    let lists = EVERYDAY.iter().chain(SPARKS).chain([&scalar::lambda::FUNCTIONS]);
    !lists.copied().flatten().flat_map(Function::names).any(|known| known == name)
}

pub fn functions() -> impl Iterator<Item = &'static Function> {
    TOPICS.iter().flat_map(|(_, lists)| lists.iter().copied().flatten())
}

pub(crate) fn find(name: &str) -> Result<&'static Function> {
    lookup(name).ok_or_else(|| Error(format!("Invalid function {name}")))
}

/// Finds a function or an operator by its name or an alias, in any case.
pub fn lookup(name: &str) -> Option<&'static Function> {
    functions().find(|function| function.names().any(|known| known.eq_ignore_ascii_case(name)))
}

/// The known name that `name` is most likely a misspelling of.
pub fn nearest(name: &str) -> Option<&'static str> {
    let name = name.to_ascii_lowercase();
    let distances = functions().flat_map(Function::names).map(|known| (strsim::osa_distance(&name, known), known));
    distances.min().filter(|(distance, _)| *distance <= name.len().div_ceil(3)).map(|(_, known)| known)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/functions.md");
    const MARK: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -p combdb-functions registry -->\n";

    fn tables() -> String {
        let mut text = String::new();
        for (topic, lists) in TOPICS {
            text += &format!("\n## {topic}\n\n| call | result |\n|---|---|\n");
            for function in lists.iter().copied().flatten() {
                let aliases: Vec<_> = function.aliases.iter().map(|alias| format!("`{alias}`")).collect();
                let also = if aliases.is_empty() { String::new() } else { format!(" Also {}.", aliases.join(", ")) };
                let cells = [format!("`{}`", function.usage), format!("{}{also}", function.description)];
                text += &format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
            }
        }
        text
    }

    #[test]
    fn the_manual_lists_every_function() {
        let page = std::fs::read_to_string(MANUAL).unwrap();
        let current = format!("{}{MARK}{}", page.split(MARK).next().unwrap(), tables());
        if std::env::var_os("UPDATE_DOCS").is_some() {
            return std::fs::write(MANUAL, current).unwrap();
        }
        assert!(page == current, "docs/functions.md is out of date: {MARK}");
    }

    #[test]
    fn no_name_is_used_twice() {
        let mut names = HashSet::new();
        functions().flat_map(Function::names).for_each(|name| assert!(names.insert(name), "{name}"));
    }

    #[test]
    fn a_misspelling_finds_its_function() {
        assert_eq!(nearest("SUBSTRNG"), Some("substring"));
        assert_eq!(nearest("frobnicate"), None);
    }
}
