//! `dfs`: the commands of Hadoop's file system shell, on local files and on S3.

mod change;
mod list;
mod print;

use std::io::Cursor;
use std::path::Path;

use combdb_fs::{DataFile, Location, Status, map_files};
use combdb_metastore::is_private;

use crate::session::Context;
use crate::{Error, Outcome, Result};

type Words = &'static [&'static str];
/// A command's names, its options, the paths that it takes, how many of them it needs at least, and its code.
type Command = (Words, Words, &'static str, usize, fn(&Context, &Arguments) -> Result<Outcome>);

const COMMANDS: &[Command] = &[
    (&["-ls", "-lsr"], &["-C", "-d", "-h", "-R", "-S", "-t", "-r"], "[path ...]", 0, list::ls),
    (&["-du", "-dus"], &["-s", "-h"], "[path ...]", 0, list::du),
    (&["-count"], &["-h"], "path ...", 1, list::count),
    (&["-test"], &["-e", "-d", "-f", "-s", "-z"], "path", 1, list::test),
    (&["-cat"], &[], "file ...", 1, print::cat),
    (&["-text"], &[], "file ...", 1, print::text),
    (&["-head", "-tail"], &[], "file", 1, print::head_or_tail),
    (&["-get", "-copyToLocal"], &["-f"], "source ... [local target]", 1, change::copy),
    (&["-put", "-copyFromLocal"], &["-f"], "local source ... target", 2, change::copy),
    (&["-cp"], &["-f"], "source ... target", 2, change::copy),
    (&["-getmerge"], &[], "source ... local file", 2, change::get_merged),
    (&["-mv"], &[], "source ... target", 2, change::rename),
    (&["-mkdir"], &["-p"], "folder ...", 1, change::make_folders),
    (&["-touchz"], &[], "file ...", 1, change::make_empty_files),
    (&["-rm", "-rmr"], &["-f", "-r", "-R", "-skipTrash"], "path ...", 1, change::remove),
    (&["-rmdir"], &[], "folder ...", 1, change::remove),
    (&["-expunge"], &["-immediate"], "", 0, change::empty_trash),
];

struct Arguments<'a> {
    command: &'a str,
    options: &'a [String],
    paths: &'a [String],
}

impl Arguments<'_> {
    fn has(&self, option: &str) -> bool {
        self.options.iter().any(|given| given == option)
    }

    /// Hadoop's form of an error.
    fn error(&self, path: &str, cause: impl std::fmt::Display) -> Error {
        Error::execution(format!("{}: `{path}': {cause}", &self.command[1..]))
    }

    /// What these paths or globs match. Each must match something.
    fn existing(&self, context: &Context, paths: &[String], local: bool) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for text in paths {
            let found = Item::matching(context, text, local)?;
            if found.is_empty() {
                return Err(self.error(text, "No such file or directory"));
            }
            items.extend(found);
        }
        Ok(items)
    }
}

/// A file or folder, with its path as the user would write it.
#[derive(Clone)]
struct Item {
    path: Location,
    shown: String,
    status: Status,
}

impl Item {
    fn matching(context: &Context, text: &str, local: bool) -> Result<Vec<Self>> {
        let (base, mut paths) = context.expand(text, local)?;
        let base_path = context.resolve(if base.is_empty() { "." } else { base }, local)?;
        let item = |(path, status): (Location, Option<Status>)| {
            let below = path.below(&base_path);
            let shown =
                below.map_or_else(|| path.to_string(), |below| Path::new(base).join(below).display().to_string());
            Some(Self {
                shown: if shown.len() > 1 { shown.trim_end_matches('/').to_owned() } else { shown },
                path,
                status: status?,
            })
        };
        paths.retain(|path| !is_our_own(context, path) || is_our_own(context, &base_path));
        let files = context.files();
        let found = map_files(&paths, |path| path, |path| files.status(path))?;
        Ok(paths.into_iter().zip(found).filter_map(item).collect())
    }

    /// A symbolic link to a folder is followed only where it is named, so that a walk cannot loop.
    fn is_walked(&self) -> bool {
        self.status.is_folder && !self.path.is_link()
    }

    fn children(&self, context: &Context) -> Result<Vec<Self>> {
        let prefix = if self.shown == "." { "" } else { &self.shown };
        let child = |(name, status)| Self {
            path: self.path.join(&name),
            shown: Path::new(prefix).join(&name).display().to_string(),
            status,
        };
        let is_shown = |child: &Self| !is_our_own(context, &child.path) || is_our_own(context, &self.path);
        Ok(context.files().entries(&self.path)?.into_iter().map(child).filter(is_shown).collect())
    }

    fn file(&self) -> DataFile {
        DataFile { path: self.path.clone(), size: self.status.size, modified: self.status.modified }
    }
}

/// Hive's folders hold no catalog, staging or trash, so ours are left out unless they are asked for by name.
fn is_our_own(context: &Context, path: &Location) -> bool {
    path.is_within(&context.metastore.catalog_folder()) || path.names().any(is_private)
}

fn printed(lines: impl IntoIterator<Item = String>) -> Result<Outcome> {
    Ok(Outcome::Bytes(Box::new(Cursor::new(lines.into_iter().map(|line| line + "\n").collect::<String>()))))
}

pub(super) fn run(context: &Context, words: &[String]) -> Result<Outcome> {
    let (command, rest) = words.split_first().map_or(("", words), |(command, rest)| (command, rest));
    let Some((_, known, usage, least, run)) = COMMANDS.iter().find(|(names, ..)| names.contains(&command)) else {
        let known: Vec<_> = COMMANDS.iter().map(|(names, ..)| names[0]).collect();
        return Err(Error::semantic(format!("dfs has no command '{command}'; it has {}", known.join(" "))));
    };
    let (options, paths) = rest.split_at(rest.iter().take_while(|word| word.starts_with('-')).count());
    let problem = match options.iter().find(|option| !known.contains(&option.as_str())) {
        Some(option) => format!("Illegal option {option}"),
        None if paths.len() < *least => "Not enough arguments".to_owned(),
        None => return run(context, &Arguments { command, options, paths }),
    };
    let known: String = known.iter().map(|option| format!("[{option}] ")).collect();
    Err(Error::semantic(format!("{problem}. Usage: dfs {command} {known}{usage}")))
}
