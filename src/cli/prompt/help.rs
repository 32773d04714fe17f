//! The `help` command.

use std::io::{self, Write};

const HELP: &str = "\
Statements end with ; and may take several lines.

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

  help NAME describes a function or a setting. quit or Ctrl-D leaves.
  Tab completes. Ctrl-R searches the history. Ctrl-C cancels a statement.
";

/// What a `help` line asks about, which may be nothing.
pub fn topic(line: &str) -> Option<&str> {
    let mut words = line.trim().trim_end_matches(';').split_whitespace();
    let is_help = words.next().is_some_and(|word| word.eq_ignore_ascii_case("help") || word == "?");
    let topic = words.next().unwrap_or_default();
    if is_help && words.next().is_none() { Some(topic) } else { None }
}

/// Answers a `help` line: prints what is known here, and returns the script that prints the rest.
pub fn statement_for(line: &str) -> io::Result<Option<String>> {
    let Some(topic) = topic(line) else { return Ok(None) };
    let (text, script) = match combdb_engine::SETTINGS.iter().find(|setting| setting.names.contains(&topic)) {
        Some(setting) => (format!("{}\n", setting.description), format!("SET {topic}")),
        None if topic.is_empty() => (HELP.to_owned(), String::new()),
        None => (String::new(), format!("DESCRIBE FUNCTION EXTENDED `{}`", topic.replace('`', "``"))),
    };
    io::stdout().write_all(text.as_bytes())?;
    Ok(Some(script))
}
