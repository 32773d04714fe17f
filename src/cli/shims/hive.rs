//! `hive`: combdb's own flags, and those that Hive's start script takes.

use std::env;

use super::{HDFS_PATHS, beeline, export, make_usual_folders, print_version};
use crate::arguments::{Arguments, Format};
use crate::failure::{Failure, Result};

/// The release whose behaviour combdb follows. Scripts branch on it.
const VERSION: &str = "3.1.3";
const UNREADABLE_SCRIPT: u8 = 3;

pub(super) fn run(words: Vec<String>) -> Result<()> {
    let (mut service, mut flags) = ("cli".to_owned(), Vec::new());
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let mut value = || words.next().ok_or_else(|| Failure::Other(format!("{word} needs a value")));
        match word.as_str() {
            "--service" => service = value()?,
            "--config" => export("HIVE_CONF_DIR", value()?),
            "--version" | "--orcfiledump" | "--rcfilecat" => service = word[2..].to_owned(),
            "--skiphbasecp" | "--skiphadoopversion" => {}
            _ => flags.push(word),
        }
    }
    match service.as_str() {
        "cli" => run_statements(flags),
        "beeline" => beeline::run(flags),
        "version" => print_version("Hive", VERSION),
        "hiveserver2" => Err(Failure::Other("hive --service hiveserver2 is not supported: run combdb serve".into())),
        other => Err(Failure::Other(format!("hive --service {other} is not supported: only cli and beeline are"))),
    }
}

fn run_statements(flags: Vec<String>) -> Result<()> {
    let mut words = vec!["hive".to_owned(), "--hiveconf".to_owned(), format!("{}={}", HDFS_PATHS.0, HDFS_PATHS.1)];
    words.extend(env::var("HIVE_OPTS").unwrap_or_default().split_whitespace().map(str::to_owned));
    let mut arguments = Arguments::from_words(words.into_iter().chain(flags).map(Into::into));
    if arguments.subcommand.is_some() {
        return Err(Failure::Other("hive has no subcommands: run combdb for those".into()));
    }
    arguments.outputformat.get_or_insert(Format::Tsv);
    make_usual_folders(&arguments.location);
    crate::run_statements(&arguments).map_err(|failure| match failure {
        Failure::Unreadable(_) => failure.reported_as(UNREADABLE_SCRIPT),
        other => other,
    })
}
