//! `dfs`: the commands of Hadoop's file system shell, on local files, on S3 and on HDFS.

mod arguments;
mod attributes;
mod change;
mod copy;
mod list;
mod print;

use std::io::Cursor;
use std::path::Path;

use combdb_fs::{DataFile, Location, Status, map_files};
use combdb_metastore::is_private;

use self::arguments::{Arguments, generic_options, usage};
use crate::session::Context;
use crate::{Error, Outcome, Result, Session};

type Words = &'static [&'static str];
/// A command's names, its options, the paths that it takes, how many of them it needs at least, and its code.
type Command = (Words, Words, &'static str, usize, fn(&Context, &Arguments) -> Result<Outcome>);

/// `-d`, `-l`, `-t` and `-q` only say how Hadoop should go about a copy.
const PUT_OPTIONS: Words = &["-f", "-p", "-d", "-l", "-t threads", "-q size"];
const GET_OPTIONS: Words = &["-f", "-p", "-ignoreCrc", "-t threads", "-q size"];

const COMMANDS: &[Command] = &[
    (&["-ls", "-lsr"], &["-C", "-d", "-h", "-R", "-S", "-t", "-r"], "[path ...]", 0, list::ls),
    (&["-du", "-dus"], &["-s", "-h", "-v", "-x"], "[path ...]", 0, list::du),
    (&["-count"], &["-h", "-q", "-u", "-v", "-x"], "path ...", 1, list::count),
    (&["-stat"], &[], "[format] path ...", 1, list::stat),
    (&["-test"], &["-e", "-d", "-f", "-s", "-z", "-r", "-w"], "path", 1, list::test),
    (&["-cat"], &["-ignoreCrc"], "file ...", 1, print::cat),
    (&["-text"], &["-ignoreCrc"], "file ...", 1, print::text),
    (&["-head", "-tail"], &[], "file", 1, print::head_or_tail),
    (&["-get", "-copyToLocal"], GET_OPTIONS, "source ... [local target]", 1, copy::copy),
    (&["-put", "-copyFromLocal"], PUT_OPTIONS, "local source ... [target]", 1, copy::put),
    (&["-moveFromLocal"], PUT_OPTIONS, "local source ... [target]", 1, copy::copy),
    (&["-cp"], PUT_OPTIONS, "source ... target", 2, copy::copy),
    (&["-getmerge"], &["-nl", "-skip-empty-file"], "source ... local file", 2, copy::get_merged),
    (&["-appendToFile"], &["-n"], "local source ... file", 2, copy::append),
    (&["-mv"], &[], "source ... target", 2, change::rename),
    (&["-mkdir"], &["-p"], "folder ...", 1, change::make_folders),
    (&["-touchz"], &[], "file ...", 1, change::make_empty_files),
    (&["-touch"], &["-a", "-m", "-c", "-t yyyyMMdd:HHmmss"], "path ...", 1, attributes::touch),
    (&["-chmod"], &["-R"], "mode path ...", 2, attributes::chmod),
    (&["-chown", "-chgrp"], &["-R"], "name path ...", 2, attributes::chown),
    (&["-setrep"], &["-R", "-w"], "replicas path ...", 2, attributes::setrep),
    (&["-rm", "-rmr"], &["-f", "-r", "-R", "-skipTrash", "-safely"], "path ...", 1, change::remove),
    (&["-rmdir"], &["--ignore-fail-on-non-empty"], "folder ...", 1, change::remove),
    (&["-indexLzo"], &[], "path ...", 1, change::index_lzop_files),
    (&["-expunge"], &["-immediate"], "", 0, change::empty_trash),
    (&["-help", "-usage"], &[], "[command ...]", 0, help),
];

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
        let base_path = context.locate(if base.is_empty() { "." } else { base }, local)?;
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

fn help(_: &Context, arguments: &Arguments) -> Result<Outcome> {
    let is_wanted = |name: &str| arguments.paths.is_empty() || arguments.paths.iter().any(|it| *it == name[1..]);
    printed(COMMANDS.iter().flat_map(|(names, options, paths, ..)| {
        names.iter().filter(|name| is_wanted(name)).map(move |name| usage(name, options, paths))
    }))
}

pub(super) fn run(context: &mut Context, words: &[String]) -> Result<Outcome> {
    let (settings, words) = generic_options(words)?;
    name_default_root(context, &settings)?;
    let uses_hdfs = context.paths.fs_root.is_none()
        && (context.paths.has_default_hdfs() || words.iter().any(|word| word.starts_with("hdfs:")));
    // Other settings, such as the number of replicas or the size of a block, mean nothing outside HDFS.
    let matters =
        |key: &str| key.starts_with("fs.s3") || (uses_hdfs && (key.starts_with("dfs.") || key.starts_with("fs.perm")));
    if let Some((key, _)) = settings.iter().find(|(key, _)| matters(key)) {
        return Err(Error::semantic(format!("dfs -D does not take {key} in a statement: SET it first")));
    }
    run_command(context, words, None)
}

fn name_default_root(context: &mut Context, settings: &[(&str, &str)]) -> Result<()> {
    let mut named = settings.iter().filter(|(key, _)| ["fs.defaultFS", "fs.default.name"].contains(key));
    named.try_for_each(|(_, uri)| context.use_default_root(uri))
}

fn run_command(context: &Context, words: &[String], on_skipped: Option<&dyn Fn(&str)>) -> Result<Outcome> {
    let (name, rest) = words.split_first().map_or(("", words), |(name, rest)| (name, rest));
    let Some(command @ (.., run)) = COMMANDS.iter().find(|(names, ..)| names.contains(&name)) else {
        let known: Vec<_> = COMMANDS.iter().map(|(names, ..)| names[0]).collect();
        return Err(Error::parse(format!("dfs has no command '{name}'; it has {}", known.join(" "))));
    };
    run(context, &Arguments::parse(name, command, rest, on_skipped)?)
}

impl Session {
    /// Runs the arguments of `hdfs dfs` as that program does. They are taken as they stand, and `-D` changes the
    /// session's settings. A path that fails is reported to `on_skipped`, and the command goes on with the others.
    /// Wrong arguments give [`crate::ErrorKind::Parse`].
    pub fn run_dfs(&mut self, words: &[String], on_skipped: &dyn Fn(&str)) -> Result<Outcome> {
        if self.is_confined() {
            return Err(Error::semantic("dfs is not allowed through the server"));
        }
        let (settings, words) = generic_options(words)?;
        settings.iter().try_for_each(|(key, value)| self.set(key, value))?;
        let mut context = self.begin_command();
        let outcome =
            name_default_root(&mut context, &settings).and_then(|()| run_command(&context, words, Some(on_skipped)));
        drop(context);
        outcome.map_err(|error| error.reworded(|message| self.hide_secrets(message)))
    }

    /// The text of a script, at a local path or a URI.
    pub fn read_script(&mut self, path: &str) -> Result<String> {
        let context = self.begin_command();
        Ok(context.files().read_to_string(&context.resolve(path, true)?)?)
    }

    fn begin_command(&mut self) -> Context<'_> {
        self.monitor.begin_statement();
        let activity = self.monitor.current();
        Context::new(self, activity)
    }
}
