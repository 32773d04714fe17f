//! The programs that shell jobs call by name. A link of such a name makes the binary act as that program.

mod beeline;
mod hadoop;
mod hive;
pub mod links;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::{env, fs};

use crate::arguments::{Arguments, Location};
use crate::failure::{Failure, Result};

type Program = fn(Vec<String>) -> Result<()>;

const PROGRAMS: [(&str, Program); 4] =
    [("hive", hive::run), ("beeline", beeline::run), ("hdfs", hadoop::run), ("hadoop", hadoop::run)];

/// In a job, a relative path is one of HDFS, and must not reach the files of the working folder.
const HDFS_PATHS: (&str, &str) = ("combdb.relative.paths", "home");

/// Runs the program that the first word names, if it is one of these.
pub fn run(words: &[OsString]) -> Option<Result<()>> {
    let (link, rest) = words.split_first()?;
    let (_, program) = PROGRAMS.iter().find(|(name, _)| Path::new(link).file_name() == Some(name.as_ref()))?;
    links::export_folders(link);
    let text =
        |word: &OsString| word.clone().into_string().map_err(|_| Failure::Other("an argument is not UTF-8".into()));
    Some(rest.iter().map(text).collect::<Result<_>>().and_then(program))
}

/// These programs have no flags for it, so it comes from the environment.
fn location() -> Location {
    let location = Arguments::from_words(["combdb".into()]).location;
    make_usual_folders(&location);
    location
}

/// Jobs copy files into `/tmp` and into their home, which every cluster has. Without them, such a copy would become a
/// file of that name. A root that cannot be written can still be read.
fn make_usual_folders(location: &Location) {
    let Some(root) = location.fs_root() else { return };
    for folder in [root.join("tmp"), root.join("user").join(combdb_engine::user_name())] {
        let _ = fs::create_dir_all(folder);
    }
}

/// Sets a variable for this process and for those that it starts. Call it only before a warehouse is opened.
fn export(name: &str, value: impl AsRef<OsStr>) {
    // SAFETY: until a warehouse is opened, the only other thread is the main one, which waits for this one to end.
    unsafe { env::set_var(name, value) }
}

fn print_version(program: &str, version: &str) -> Result<()> {
    use std::io::Write;
    Ok(writeln!(std::io::stdout(), "{program} {version}\ncombdb {}", env!("CARGO_PKG_VERSION"))?)
}
