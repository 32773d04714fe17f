//! The `help` command.

use std::io::{self, Write};

const HELP: &str = "\
Statements end with ; and may take several lines.

  Query files   SELECT * FROM 'trips.csv';  DESCRIBE 'logs/*.json';
                ATTACH DATABASE d FROM 'folder';
  Look around   SHOW DATABASES;  USE db;  SHOW TABLES;  DESCRIBE FORMATTED t;
                SHOW CREATE TABLE t;  SHOW PARTITIONS t;  SHOW FUNCTIONS;
  Add rows      CREATE TABLE t (name STRING, age INT)
                  ROW FORMAT DELIMITED FIELDS TERMINATED BY ',';
                LOAD DATA LOCAL INPATH 'users.csv' INTO TABLE t;
                CREATE TABLE u STORED AS ORC AS SELECT * FROM t;
  Compress      SET hive.exec.compress.output=true;
                SET mapred.output.compression.codec=gzip;  SHOW CODECS;
  Weigh         COMPARE STORAGE t;  SHOW FILES IN t;  SHOW STORAGE t;
                EXPLAIN SELECT ...;  dfs -du -h /user/hive/warehouse;
  Settings      SET;  SET -v;  SET key;  SET key=value;  RESET;
  Output        SET combdb.cli.format=vertical;  (table, tsv, csv, json)
                SET combdb.cli.max.rows=200;
  Outside       SOURCE script.hql;  !shell command

  help NAME describes a statement, a function or a setting. quit or Ctrl-D leaves.
  Tab completes. Ctrl-R searches the history. Ctrl-C cancels a statement.
";

/// For each statement its first words, and then what `help` prints. A blank line parts them.
const STATEMENTS: &str = include_str!("statements.txt");

/// Each statement's first word, with its help.
pub fn statements() -> impl Iterator<Item = (&'static str, &'static str)> {
    let entries = STATEMENTS.split("\n\n").filter_map(|entry| entry.split_once('\n'));
    entries.flat_map(|(words, text)| words.split(' ').map(move |word| (word, text.trim_end())))
}

fn statement_help(word: &str) -> Option<&'static str> {
    statements().find(|(known, _)| known.eq_ignore_ascii_case(word)).map(|(_, text)| text)
}

/// What a `help` line asks about, which may be nothing.
pub fn topic(line: &str) -> Option<&str> {
    let mut words = line.trim().trim_end_matches(';').split_whitespace();
    let is_help = words.next().is_some_and(|word| word.eq_ignore_ascii_case("help") || word == "?");
    let topic = words.next().unwrap_or_default();
    if is_help && (words.next().is_none() || statement_help(topic).is_some()) { Some(topic) } else { None }
}

/// Answers a `help` line: prints what is known here, and returns the script that prints the rest.
pub fn statement_for(line: &str) -> io::Result<Option<String>> {
    let Some(topic) = topic(line) else { return Ok(None) };
    let (text, script) = match combdb_engine::SETTINGS.iter().find(|setting| setting.names.contains(&topic)) {
        Some(setting) => (format!("{}\n", setting.description), format!("SET {topic}")),
        None if let Some(text) = statement_help(topic) => (format!("{text}\n"), String::new()),
        None if topic.is_empty() => (HELP.to_owned(), String::new()),
        None => (String::new(), format!("DESCRIBE FUNCTION EXTENDED `{}`", topic.replace('`', "``"))),
    };
    io::stdout().write_all(text.as_bytes())?;
    Ok(Some(script))
}
