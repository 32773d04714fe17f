//! `-chmod`, `-chown`, `-chgrp`, `-setrep` and `-touch`. As under Hadoop, files on S3 have no attributes to change.

use std::fs::{self, File, FileTimes, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::SystemTime;

use chrono::NaiveDateTime;
use combdb_fs::{IoContext, Location};

use super::{Arguments, Item, change, printed};
use crate::session::Context;
use crate::{Error, Outcome, Result};

pub(super) const STICKY: u32 = 0o1000;

/// What the paths after the first argument match.
fn named_items(context: &Context, arguments: &Arguments) -> Result<Vec<Item>> {
    arguments.existing(context, &arguments.paths[1..], false)
}

/// Calls `visit` for each item, and if `recursive` for all that it holds.
fn visit_all(
    context: &Context,
    mut pending: Vec<Item>,
    recursive: bool,
    mut visit: impl FnMut(&Item) -> Result<()>,
) -> Result<()> {
    pending.reverse();
    while let Some(item) = pending.pop() {
        context.activity.check_cancelled()?;
        if recursive && item.status.is_folder {
            // A link may lead out of the folder that was named.
            pending.extend(item.children(context)?.into_iter().rev().filter(|child| !child.path.is_link()));
        }
        visit(&item)?;
    }
    Ok(())
}

pub(super) fn chmod(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let mode = &arguments.paths[0];
    let changed = |old, is_folder| {
        let invalid = || arguments.misuse(format!("'{mode}' is not a mode such as 755 or u+x,go-w"));
        changed_mode(mode, old, is_folder).ok_or_else(invalid)
    };
    changed(0, false)?;
    let items = named_items(context, arguments)?;
    items.iter().try_for_each(|item| context.paths.check_not_top(&item.shown))?;
    visit_all(context, items, arguments.has("-R"), |item| {
        let (Location::Local(path), Some(old)) = (&item.path, &item.status.local) else { return Ok(()) };
        let new = Permissions::from_mode(changed(old.mode() & 0o7777, old.is_dir())?);
        fs::set_permissions(path, new).or_else(|cause| arguments.skip(&item.shown, cause))
    })?;
    Ok(Outcome::Done)
}

/// `None` if `text` is neither an octal mode nor a list of changes such as `u+x,go-w`.
fn changed_mode(text: &str, old: u32, is_folder: bool) -> Option<u32> {
    // HDFS has no set-id bits, so a local folder keeps the one that gives its files their group.
    const SET_GROUP: u32 = 0o2000;
    if let (3 | 4, Ok(mode @ ..SET_GROUP)) = (text.trim_start_matches('+').len(), u32::from_str_radix(text, 8)) {
        return Some(if is_folder { mode | (old & SET_GROUP) } else { mode });
    }
    text.split(',').try_fold(old, |mode, change| {
        let (who, rest) = change.split_at(change.find(['+', '-', '='])?);
        let (operator, letters) = rest.split_at(1);
        let class =
            |letter| [('u', 0o700), ('g', 0o070), ('o', 0o007), ('a', 0o777)].into_iter().find(|it| it.0 == letter);
        let classes = who.chars().try_fold(0, |bits, letter| Some(bits | class(letter)?.1))?;
        let classes = if who.is_empty() { 0o777 } else { classes };
        let bits = letters.chars().try_fold(0, |bits, letter| match letter {
            'r' => Some(bits | (0o444 & classes)),
            'w' => Some(bits | (0o222 & classes)),
            'X' if !is_folder && old & 0o111 == 0 => Some(bits),
            'x' | 'X' => Some(bits | (0o111 & classes)),
            't' => Some(bits | STICKY),
            _ => None,
        })?;
        Some(match operator {
            "+" => mode | bits,
            "-" => mode & !bits,
            _ => (mode & !classes) | bits,
        })
    })
}

/// A cluster's users and groups are not this machine's, and another owner could lock combdb out of its files.
pub(super) fn chown(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let owner = &arguments.paths[0];
    if owner.is_empty() || !owner.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./@:".contains(letter)) {
        return Err(arguments.misuse(format!("'{owner}' is not the name of a user or group")));
    }
    named_items(context, arguments)?;
    context.warn(&format!("dfs {} changes nothing: files keep their owner and group", arguments.command));
    Ok(Outcome::Done)
}

/// Answers as Hadoop does for local files, of which there is always one copy.
pub(super) fn setrep(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let Ok(replicas @ 1..) = arguments.paths[0].parse::<i16>() else {
        return Err(arguments.misuse(format!("'{}' is not a number of replicas", arguments.paths[0])));
    };
    let mut files = Vec::new();
    visit_all(context, named_items(context, arguments)?, true, |item| {
        files.extend((!item.status.is_folder).then(|| item.shown.clone()));
        Ok(())
    })?;
    let set = files.iter().map(|file| format!("Replication {replicas} set: {file}"));
    let awaited = if arguments.has("-w") { &files[..] } else { &[] };
    printed(set.chain(awaited.iter().map(|file| format!("Waiting for {file} ... done"))))
}

pub(super) fn touch(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let time = match arguments.value("-t") {
        None => SystemTime::now(),
        Some(text) => {
            let local = NaiveDateTime::parse_from_str(text, "%Y%m%d:%H%M%S").ok();
            let time = local.and_then(|local| local.and_local_timezone(context.config.time_zone).earliest());
            time.ok_or_else(|| arguments.misuse(format!("'{text}' is not a time such as 20240131:235959")))?.into()
        }
    };
    let times = match (arguments.has("-a"), arguments.has("-m")) {
        (true, false) => FileTimes::new().set_accessed(time),
        (false, true) => FileTimes::new().set_modified(time),
        _ => FileTimes::new().set_accessed(time).set_modified(time),
    };
    let (mut existing, mut missing) = (Vec::new(), Vec::new());
    for text in arguments.paths {
        let found = Item::matching(context, text, false)?;
        if found.is_empty() && !arguments.has("-c") {
            missing.push(context.resolve(text, false)?);
        }
        existing.extend(found.into_iter().map(|item| item.path));
    }
    if !missing.is_empty() {
        change::create_empty(context, missing.clone())?;
    }
    for path in existing.iter().chain(&missing).filter_map(|file| file.local_path().ok()) {
        set_times(path, times)?;
    }
    Ok(Outcome::Done)
}

fn set_times(path: &Path, times: FileTimes) -> Result<()> {
    Ok(File::open(path).and_then(|file| file.set_times(times)).context("set the times of", path)?)
}

/// For `-p`: gives a local copy the time and mode of its source.
pub(super) fn preserve(source: &Item, copy: &Location) -> Result<()> {
    let Location::Local(path) = copy else { return Ok(()) };
    set_times(path, FileTimes::new().set_modified(source.status.modified))?;
    // A folder that may not be written could not be moved into its place.
    if source.status.is_folder { Ok(()) } else { preserve_mode(source, path) }
}

pub(super) fn preserve_mode(source: &Item, copy: &Path) -> Result<()> {
    let Some(old) = &source.status.local else { return Ok(()) };
    fs::set_permissions(copy, Permissions::from_mode(old.mode() & 0o777)).map_err(|it| Error::io(copy.display(), it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes_are_octal_or_lists_of_changes() {
        let cases =
            [("750", 0o750), ("1777", 0o1777), ("+x", 0o755), ("g+w,o-r", 0o660), ("go=", 0o600), ("a+X", 0o644)];
        for (text, wanted) in cases {
            assert_eq!(changed_mode(text, 0o644, false), Some(wanted), "{text}");
        }
        assert_eq!(changed_mode("a=rX", 0o700, true), Some(0o555));
        for text in ["", "999", "77", "4755", "u", "u+s", "z+r", "u+r,", "é+r"] {
            assert_eq!(changed_mode(text, 0o644, false), None, "{text}");
        }
    }
}
