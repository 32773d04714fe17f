//! `-chmod`, `-chown`, `-chgrp`, `-setrep` and `-touch`. As under Hadoop, files on S3 have no attributes to change.

use std::fs::{self, File, FileTimes, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::time::{SystemTime, UNIX_EPOCH};

use chrono::NaiveDateTime;
use combdb_fs::{Attribute, IoContext, Location};

use super::{Arguments, Item, change, printed};
use crate::session::Context;
use crate::{Outcome, Result};

pub(super) const STICKY: u32 = 0o1000;

/// What the paths after the first argument match.
fn named_items(context: &Context, arguments: &Arguments) -> Result<Vec<Item>> {
    context.metastore.check_may_write()?;
    arguments.existing(context, &arguments.paths[1..], false)
}

/// Does nothing unless the item is on HDFS.
fn set_on_hdfs(context: &Context, arguments: &Arguments, item: &Item, attribute: Attribute) -> Result<()> {
    if item.status.hdfs.is_none() {
        return Ok(());
    }
    context.files().set_attribute(&item.path, attribute).or_else(|cause| arguments.skip(&item.shown, cause))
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
        if let Some(old) = &item.status.hdfs {
            return set_on_hdfs(context, arguments, item, Attribute::Mode(changed(old.mode, item.status.is_folder)?));
        }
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

/// Only on HDFS. A cluster's users and groups are not this machine's, and another owner could lock combdb out of its files.
pub(super) fn chown(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let owner = &arguments.paths[0];
    if owner.is_empty() || !owner.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./@:".contains(letter)) {
        return Err(arguments.misuse(format!("'{owner}' is not the name of a user or group")));
    }
    let (user, group) =
        if arguments.command == "-chgrp" { ("", owner.as_str()) } else { owner.split_once(':').unwrap_or((owner, "")) };
    let [user, group] = [user, group].map(|name| (!name.is_empty()).then(|| name.to_owned()));
    let (on_hdfs, others): (Vec<_>, Vec<_>) =
        named_items(context, arguments)?.into_iter().partition(|it| it.status.hdfs.is_some());
    visit_all(context, on_hdfs, arguments.has("-R"), |item| {
        set_on_hdfs(context, arguments, item, Attribute::Owner { user: user.clone(), group: group.clone() })
    })?;
    if !others.is_empty() {
        context.warn(&format!("dfs {} changes nothing: files keep their owner and group", arguments.command));
    }
    Ok(Outcome::Done)
}

/// A file that is not on HDFS always has one copy, and gets the answer that Hadoop gives for it.
pub(super) fn setrep(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let Ok(replicas @ 1..) = arguments.paths[0].parse::<i16>() else {
        return Err(arguments.misuse(format!("'{}' is not a number of replicas", arguments.paths[0])));
    };
    let mut files = Vec::new();
    visit_all(context, named_items(context, arguments)?, true, |item| {
        if item.status.is_folder {
            return Ok(());
        } else if item.status.hdfs.is_some() && arguments.has("-w") {
            return Err(arguments.misuse("-w is not supported on HDFS, since combdb cannot see a block's replicas"));
        }
        files.push(item.shown.clone());
        set_on_hdfs(context, arguments, item, Attribute::Replicas(replicas.unsigned_abs().into()))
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
    context.metastore.check_may_write()?;
    let [accessed, modified] =
        [("-a", "-m"), ("-m", "-a")].map(|(own, other)| (arguments.has(own) || !arguments.has(other)).then_some(time));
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
    existing.iter().chain(&missing).try_for_each(|file| set_times(context, file, accessed, modified))?;
    Ok(Outcome::Done)
}

fn set_times(
    context: &Context,
    file: &Location,
    accessed: Option<SystemTime>,
    modified: Option<SystemTime>,
) -> Result<()> {
    if let Location::Local(path) = file {
        let times = accessed.into_iter().fold(FileTimes::new(), FileTimes::set_accessed);
        let times = modified.into_iter().fold(times, FileTimes::set_modified);
        File::open(path).and_then(|file| file.set_times(times)).context("set the times of", path)?;
    } else if file.hdfs_root().is_some() {
        let milliseconds = |time: Option<SystemTime>| Some(time?.duration_since(UNIX_EPOCH).ok()?.as_millis() as u64);
        let times = Attribute::Times { modified: milliseconds(modified), accessed: milliseconds(accessed) };
        context.files().set_attribute(file, times)?;
    }
    Ok(())
}

/// For `-p`: gives a copy the time and mode of its source.
pub(super) fn preserve(context: &Context, source: &Item, copy: &Location) -> Result<()> {
    set_times(context, copy, None, Some(source.status.modified))?;
    // A folder that may not be written could not be moved into its place.
    if source.status.is_folder { Ok(()) } else { preserve_mode(context, source, copy) }
}

pub(super) fn preserve_mode(context: &Context, source: &Item, copy: &Location) -> Result<()> {
    let Some(mode) = source.status.mode().map(|mode| mode & 0o777) else { return Ok(()) };
    if let Location::Local(path) = copy {
        fs::set_permissions(path, Permissions::from_mode(mode)).context("set the mode of", path)?;
    } else if copy.hdfs_root().is_some() {
        context.files().set_attribute(copy, Attribute::Mode(mode))?;
    }
    Ok(())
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
