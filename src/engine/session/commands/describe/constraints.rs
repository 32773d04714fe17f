//! A table's constraints, as HiveServer2 describes them.

use combdb_metastore::{Constraint, ConstraintKind, Table};

use super::Rows;
use crate::session::commands::show_create::joined;

const PRIMARY_KEY: &str = "Primary Key";
const NOT_NULL: &str = "Not Null Constraints";
const TITLES: [&str; 6] =
    [PRIMARY_KEY, "Foreign Keys", "Unique Constraints", NOT_NULL, "Default Constraints", "Check Constraints"];

/// Each kind of constraint that the table has, under its title.
fn by_kind(table: &Table) -> impl Iterator<Item = (&'static str, Vec<&Constraint>)> {
    let place = |constraint: &Constraint| match constraint.kind {
        ConstraintKind::PrimaryKey => 0,
        ConstraintKind::ForeignKey { .. } => 1,
        ConstraintKind::Unique => 2,
        ConstraintKind::NotNull => 3,
        ConstraintKind::Default(_) => 4,
        ConstraintKind::Check(_) => 5,
    };
    let kinds = TITLES.into_iter().enumerate().map(move |(at, title)| {
        let mut constraints = Vec::from_iter(table.constraints.iter().filter(|constraint| place(constraint) == at));
        constraints.sort_by_key(|constraint| &constraint.name);
        (title, constraints)
    });
    kinds.filter(|(_, constraints)| !constraints.is_empty())
}

/// The labelled facts of each column of a constraint. The two forms of DESCRIBE label a CHECK differently.
fn column_facts(constraint: &Constraint, check_label: &'static str) -> Vec<Vec<(&'static str, String)>> {
    let facts = |(at, column): (usize, &str)| {
        let (name, sequence) = (("Column Name", column.to_owned()), ("Key Sequence", (at + 1).to_string()));
        match &constraint.kind {
            ConstraintKind::PrimaryKey | ConstraintKind::NotNull => vec![name],
            ConstraintKind::Unique => vec![name, sequence],
            ConstraintKind::Default(value) => vec![name, ("Default Value", value.clone())],
            ConstraintKind::Check(condition) => vec![name, (check_label, condition.clone())],
            ConstraintKind::ForeignKey { table, columns } => {
                let parent = format!("{table}.{}", columns.get(at).map_or("null", String::as_str));
                vec![("Parent Column Name", parent), name, sequence]
            }
        }
    };
    let of_whole_table = constraint.columns.is_empty().then_some("null");
    constraint.columns.iter().map(String::as_str).chain(of_whole_table).enumerate().map(facts).collect()
}

/// For DESCRIBE FORMATTED.
pub(super) fn sections(rows: &mut Rows, table: &Table) {
    for (title, constraints) in by_kind(table) {
        rows.section(title);
        rows.pair("Table:", &table.name.to_string());
        for constraint in constraints {
            rows.pair("Constraint Name:", &constraint.name);
            if [PRIMARY_KEY, NOT_NULL].contains(&title) {
                constraint.columns.iter().for_each(|column| rows.pair("Column Name:", column));
            } else {
                for facts in column_facts(constraint, "Check Value") {
                    let cells = Vec::from_iter(facts.iter().map(|(label, value)| format!("{label}:{value}")));
                    rows.padded(&Vec::from_iter(cells.iter().map(String::as_str)));
                }
            }
            if title != PRIMARY_KEY {
                rows.push(&[""]);
            }
        }
    }
}

/// For DESCRIBE EXTENDED: a row for each kind.
pub(super) fn records(rows: &mut Rows, table: &Table) {
    for (at, (title, constraints)) in by_kind(table).enumerate() {
        let text = |constraint: &Constraint| {
            let (name, columns) = (&constraint.name, constraint.columns.join(","));
            let facts = joined(column_facts(constraint, "Check Expression "), ",", |facts| {
                format!(" ({})", joined(facts, ", ", |(label, value)| format!("{label}: {value}")))
            });
            match title {
                PRIMARY_KEY => format!("{columns}], Constraint Name: {name}"),
                NOT_NULL => format!(" {{Constraint Name: {name}, Column Name: {columns}}}"),
                _ => format!(" {{Constraint Name: {name},{facts}}}"),
            }
        };
        let end = if title == PRIMARY_KEY { "" } else { "]" };
        let record = format!("{title} for {}:[{}{end}", table.name, joined(constraints, ",", text));
        if at == 0 { rows.push(&["Constraints", &record]) } else { rows.push(&[&record]) }
    }
}
