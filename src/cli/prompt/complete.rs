//! Completes keywords, tables, columns, functions, settings, properties, SerDes and paths.

use combdb_engine::{Outcome, SETTINGS, Session};
use combdb_formats::SerDe;
use combdb_hiveql::{Region, regions};
use rustyline::Context;
use rustyline::completion::{Completer, FilenameCompleter, Pair};

use super::Assistant;
use super::highlight::{is_keyword, keywords};
use super::properties::{PROPERTIES, values_of};
use crate::output::{printed, printers};

const STATEMENTS: [&str; 24] = [
    "ALTER", "ANALYZE", "ATTACH", "COMPARE", "CREATE", "DELETE", "DESCRIBE", "DROP", "EXPLAIN", "FROM", "INSERT",
    "LOAD", "MERGE", "MSCK", "RESET", "SELECT", "SET", "SHOW", "SOURCE", "TRUNCATE", "UNDROP", "UPDATE", "USE", "WITH",
];

const BEFORE_TABLES: [&str; 14] = [
    "desc",
    "describe",
    "extended",
    "formatted",
    "from",
    "in",
    "into",
    "join",
    "partitions",
    "storage",
    "table",
    "tblproperties",
    "truncate",
    "update",
];

const FORMATS: [&str; 8] = ["AVRO", "CSV", "JSONFILE", "ORC", "PARQUET", "RCFILE", "SEQUENCEFILE", "TEXTFILE"];

/// What belongs at the cursor.
#[derive(Debug, PartialEq)]
enum Wanted {
    Nothing,
    Words(Vec<&'static str>),
    Keywords(&'static [&'static str]),
    Path,
    Databases,
    Tables,
    /// What follows `name.`: the columns of these tables, or the tables of the database `name`.
    Members {
        name: String,
        tables: Vec<String>,
    },
    /// Keywords, functions, and the columns of these tables.
    Anything {
        tables: Vec<String>,
    },
}

impl Completer for Assistant<'_> {
    type Candidate = Pair;

    fn complete(&self, line: &str, position: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        let script = self.earlier_lines.clone() + line;
        let (wanted, typed) = wanted(&script, self.earlier_lines.len() + position);
        if wanted == Wanted::Path {
            return FilenameCompleter::new().complete_path(line, position);
        }
        let mut names = candidates(&mut self.shell.borrow_mut().session, wanted, typed);
        let typed_in_lower_case = typed.to_lowercase();
        // Nobody remembers the package of a SerDe.
        let is_class = |name: &str| {
            name.starts_with("org.") && name.rsplit('.').next().is_some_and(|it| it.starts_with(&typed_in_lower_case))
        };
        let fits = |name: String| name.starts_with(&typed_in_lower_case) || is_class(&name);
        names.retain(|name| fits(name.to_lowercase()) && !name.contains(char::is_control));
        names.sort();
        names.dedup();
        let pairs = names.into_iter().map(|name| Pair { display: name.clone(), replacement: name });
        Ok((position.saturating_sub(typed.len()), pairs.collect()))
    }
}

/// What belongs at `cursor`, and the start of it that is already typed.
fn wanted(script: &str, cursor: usize) -> (Wanted, &str) {
    let mut tokens = Vec::new();
    for (region, range) in regions(script).filter(|(region, _)| *region != Region::Blank) {
        match region {
            Region::Semicolon if range.start < cursor => tokens.clear(),
            Region::Semicolon => break,
            Region::Comment if range.start < cursor && cursor <= range.end => return (Wanted::Nothing, ""),
            Region::Comment => {}
            _ => tokens.push((region, range)),
        }
    }
    let before = &script[tokens.first().map_or(cursor, |(_, range)| range.start.min(cursor))..cursor];
    if let Some(found) = wanted_in_command(before) {
        return found;
    }
    let typed = &before[before.trim_end_matches(|last: char| last.is_alphanumeric() || last == '_').len()..];
    let words: Vec<_> = tokens.iter().map(|(_, range)| script[range.clone()].to_lowercase()).collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let done = tokens
        .iter()
        .take_while(|(region, range)| range.end <= cursor - typed.len() && *region != Region::Unclosed)
        .count();
    let in_quotes = tokens.get(done).is_some_and(|(region, range)| *region != Region::Word && range.start < cursor);
    if let Some((_, quoted)) = tokens.get(done).filter(|_| in_quotes) {
        return match wanted_in_quotes(&words[..done]) {
            Wanted::Words(words) => (Wanted::Words(words), &script[quoted.start + 1..cursor]),
            other => (other, typed),
        };
    }
    let wanted = match &words[..done] {
        [] => Wanted::Keywords(&STATEMENTS),
        [.., "stored", "as"] | [.., "fileformat"] => Wanted::Keywords(&FORMATS),
        ["use"] | [.., "database"] | ["show", "tables", "in" | "from"] => Wanted::Databases,
        [.., name, "."] => Wanted::Members { name: name.to_string(), tables: tables_in(&words, Some(name)) },
        [.., last] if BEFORE_TABLES.contains(last) => Wanted::Tables,
        _ => Wanted::Anything { tables: tables_in(&words, None) },
    };
    (wanted, typed)
}

/// `words` come before the opening quote.
fn wanted_in_quotes(words: &[&str]) -> Wanted {
    let is_quoted = |word: &str| word.starts_with(['\'', '"']);
    let opening = words.iter().rposition(|word| !is_quoted(word) && !matches!(*word, "," | "="));
    let is_in_properties = opening.is_some_and(|opening| match words[..=opening] {
        [.., before, "("] => before.ends_with("properties") || is_quoted(before),
        _ => false,
    });
    match words {
        [.., "inpath" | "location" | "directory" | "from" | "join" | "file"] => Wanted::Path,
        ["describe" | "desc"] | ["describe" | "desc", "formatted" | "extended"] => Wanted::Path,
        [.., "serde"] => Wanted::Words(SerDe::ALL.map(SerDe::class).into()),
        [.., "(" | ","] if is_in_properties => Wanted::Words(PROPERTIES.iter().map(|(key, _)| *key).collect()),
        [.., key, "="] if is_in_properties => Wanted::Words(values_of(key.trim_matches(['\'', '"']))),
        _ => Wanted::Nothing,
    }
}

/// `before` is the statement up to the cursor.
fn wanted_in_command(before: &str) -> Option<(Wanted, &str)> {
    if before.starts_with('!') {
        return Some((Wanted::Path, ""));
    }
    let (first, rest) = before.split_once(char::is_whitespace)?;
    match (first.to_lowercase().as_str(), rest.split_once('=')) {
        ("dfs" | "source" | "add", _) => Some((Wanted::Path, "")),
        ("set", Some((key, value))) => {
            let setting = SETTINGS.iter().find(|setting| setting.names.contains(&key.trim()));
            Some((Wanted::Words(setting.map(|setting| setting.suggestions()).unwrap_or_default()), value.trim_start()))
        }
        (command @ ("set" | "reset" | "help"), _) => {
            let statements = super::help::statements().map(|(word, _)| word).filter(|_| command == "help");
            let settings = SETTINGS.iter().flat_map(|setting| setting.names).copied();
            Some((Wanted::Words(settings.chain(statements).collect()), rest.trim_start()))
        }
        _ => None,
    }
}

/// The tables that a statement names, or those that go by the name or alias `only`.
fn tables_in(words: &[&str], only: Option<&str>) -> Vec<String> {
    let is_name =
        |word: &str| word.starts_with(|first: char| first.is_alphanumeric() || first == '`') && !is_keyword(word);
    let mut tables = Vec::new();
    let mut in_from = false;
    for (index, word) in words.iter().enumerate() {
        in_from = *word == "from" || in_from && !matches!(*word, "select" | "where" | "by" | "on");
        if !(BEFORE_TABLES.contains(word) || in_from && *word == ",") {
            continue;
        }
        let (table, name, rest) = match &words[index + 1..] {
            [database, ".", name, rest @ ..] if is_name(name) => (format!("{database}.{name}"), name, rest),
            [name, rest @ ..] if is_name(name) => (name.to_string(), name, rest),
            _ => continue,
        };
        let alias = rest.iter().find(|word| **word != "as");
        if only.is_none_or(|only| *name == only || alias == Some(&only)) {
            tables.push(table);
        }
    }
    tables
}

fn candidates(session: &mut Session, wanted: Wanted, typed: &str) -> Vec<String> {
    // Keywords follow the case of what is typed.
    let is_lower_case = typed.starts_with(char::is_lowercase);
    let cased = |keyword: &str| if is_lower_case { keyword.to_lowercase() } else { keyword.to_owned() };
    match wanted {
        Wanted::Nothing | Wanted::Path => vec![],
        Wanted::Words(words) => words.into_iter().map(String::from).collect(),
        Wanted::Keywords(keywords) => keywords.iter().map(|keyword| cased(keyword)).collect(),
        Wanted::Databases => first_column(session, "SHOW DATABASES"),
        Wanted::Tables => {
            let databases = first_column(session, "SHOW DATABASES").into_iter().map(|name| name + ".");
            let mut names = first_column(session, "SHOW TABLES");
            names.retain(|name| name.starts_with(&typed.to_lowercase()));
            if names.is_empty() {
                names.extend(databases);
                if !typed.is_empty() {
                    names.extend(keywords().map(cased));
                }
            }
            names
        }
        Wanted::Members { name, tables } => match columns(session, &tables) {
            columns if columns.is_empty() => first_column(session, &format!("SHOW TABLES IN {name}")),
            columns => columns,
        },
        Wanted::Anything { tables } => {
            let mut names = columns(session, &tables);
            if !typed.is_empty() || names.is_empty() {
                let functions = first_column(session, "SHOW FUNCTIONS");
                let functions =
                    functions.iter().filter(|name| name.starts_with(char::is_alphabetic) && !is_keyword(name));
                let in_typed_case = |name: &str| if is_lower_case { name.to_owned() } else { name.to_uppercase() };
                names.extend(functions.map(|name| in_typed_case(name) + "(").chain(keywords().map(cased)));
            }
            names
        }
    }
}

fn columns(session: &mut Session, tables: &[String]) -> Vec<String> {
    tables.iter().flat_map(|table| first_column(session, &format!("SHOW COLUMNS IN {table}"))).collect()
}

/// The names that a SHOW statement lists. It may well fail, on a name that is half typed, and then lists none.
fn first_column(session: &mut Session, statement: &str) -> Vec<String> {
    let Ok(Outcome::Rows(rows)) = session.execute(statement) else { return vec![] };
    let columns = rows.columns().to_vec();
    let mut names = Vec::new();
    for batch in rows.flatten() {
        if let Some(first) = printers(&batch, &columns, session.time_zone()).unwrap_or_default().first() {
            names.extend((0..batch.num_rows()).map(|row| printed(first, row).trim().to_owned()));
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `|` marks the cursor.
    fn at_cursor(marked: &str) -> (Wanted, String) {
        let script = marked.replace('|', "");
        let (wanted, typed) = wanted(&script, marked.find('|').unwrap());
        (wanted, typed.to_owned())
    }

    #[test]
    fn every_statement_that_is_offered_has_help() {
        for word in STATEMENTS {
            assert!(crate::prompt::help::statements().any(|(known, text)| known == word && text.len() > 10), "{word}");
        }
    }

    #[test]
    fn the_place_decides_what_is_offered() {
        let names = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
        for (marked, wanted, typed) in [
            ("select 1; sel|", Wanted::Keywords(&STATEMENTS), "sel"),
            ("select * from\n  us|", Wanted::Tables, "us"),
            (
                "select 'é', na| from d.a x, b join c; from z",
                Wanted::Anything { tables: names(&["d.a", "b", "c"]) },
                "na",
            ),
            ("select x.| from a as x, b", Wanted::Members { name: "x".into(), tables: names(&["a"]) }, ""),
            ("load data local inpath './u|", Wanted::Path, "u"),
            ("select 'from |' from t", Wanted::Nothing, ""),
            ("select * from 'tr|", Wanted::Path, "tr"),
            (
                "create table t (a int) tblproperties ('a'='b', 'transactional'='t|",
                Wanted::Words(vec!["true", "false"]),
                "t",
            ),
            ("from 'f.csv'('skip.h|'", Wanted::Words(PROPERTIES.iter().map(|(key, _)| *key).collect()), "skip.h"),
            ("row format serde 'org.a|", Wanted::Words(SerDe::ALL.map(SerDe::class).into()), "org.a"),
            ("select concat('a', 'b|", Wanted::Nothing, "b"),
            ("-- from |", Wanted::Nothing, ""),
            ("SET hive.cli.print.header = t|", Wanted::Words(vec!["true", "false"]), "t"),
        ] {
            assert_eq!(at_cursor(marked), (wanted, typed.to_owned()), "{marked}");
        }
    }
}
