//! `hdfs dfs` and `hadoop fs`.

use std::cell::Cell;
use std::io::{self, BufReader, Write};

use combdb_engine::{ErrorKind, Outcome};

use super::{HDFS_PATHS, export, location, print_version};
use crate::console::Console;
use crate::failure::{Failure, Result};
use crate::terminal::Style;

/// The release whose commands and layouts `dfs` follows.
const VERSION: &str = "3.4.1";
/// Jobs run one of these after each load of lzop files. The jar that they name is not read.
const LZO_INDEXERS: [&str; 2] =
    ["com.hadoop.compression.lzo.LzoIndexer", "com.hadoop.compression.lzo.DistributedLzoIndexer"];
const WRONG_ARGUMENTS: u8 = 255;

pub(super) fn run(words: Vec<String>) -> Result<()> {
    let mut words = words.as_slice();
    loop {
        words = match words {
            [flag, folder, rest @ ..] if flag == "--config" => {
                export("HADOOP_CONF_DIR", folder);
                rest
            }
            [flag, _, rest @ ..] if flag == "--loglevel" => rest,
            [command, rest @ ..] if command == "dfs" || command == "fs" => return run_dfs(rest),
            [command, _, class, paths @ ..] if command == "jar" && LZO_INDEXERS.contains(&class.as_str()) => {
                return run_dfs(&[&["-indexLzo".to_owned()], paths].concat());
            }
            [command] if command == "version" => return print_version("Hadoop", VERSION),
            _ => {
                let asked = words.first().map(|word| format!("'{word}' is not supported: ")).unwrap_or_default();
                return Err(Failure::Other(format!("{asked}combdb has only hdfs dfs, hadoop fs and version")));
            }
        };
    }
}

fn run_dfs(words: &[String]) -> Result<()> {
    let mut session = location().open(vec![(HDFS_PATHS.0.into(), HDFS_PATHS.1.into())], None)?.session()?;
    let console = Console::default();
    console.set_silent(true);
    console.listen_to(&mut session);
    // Its answer is its exit status alone.
    let is_test = words.iter().any(|word| word == "-test");
    let has_skipped = Cell::new(false);
    let on_skipped = |message: &str| {
        has_skipped.set(true);
        if !is_test {
            console.say(Style::Plain, message);
        }
    };
    let outcome = session.run_dfs(words, &on_skipped).map_err(|error| {
        console.say(Style::Plain, error.message());
        Failure::Exit(if error.kind() == ErrorKind::Parse { WRONG_ARGUMENTS } else { 1 })
    })?;
    if let Outcome::Bytes(bytes) = outcome {
        let mut stdout = io::stdout().lock();
        let copied = io::copy(&mut BufReader::with_capacity(1 << 16, bytes), &mut stdout).and_then(|_| stdout.flush());
        match copied.map_err(Failure::from) {
            Ok(()) | Err(Failure::OutputClosed) => {}
            Err(failure) => return Err(failure),
        }
    }
    if has_skipped.get() { Err(Failure::Exit(1)) } else { Ok(()) }
}
