//! `-ls`, `-du`, `-count` and `-test`.

use std::cmp::Reverse;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use chrono::TimeZone;

use super::{Arguments, Item, printed};
use crate::context::Context;
use crate::{Outcome, Result, settings};

/// With no path, the working folder.
fn items(context: &Context, arguments: &Arguments) -> Result<Vec<Item>> {
    let here = [".".to_owned()];
    arguments.existing(context, if arguments.paths.is_empty() { &here } else { arguments.paths }, false)
}

/// With `-h`, as in `37.4 M`.
fn size_text(arguments: &Arguments, bytes: u64) -> String {
    if !arguments.has("-h") || bytes < 1024 {
        return bytes.to_string();
    }
    let power = bytes.ilog2() / 10;
    let (unit, prefix) = (1u64 << (10 * power), char::from(b" KMGTPE"[power as usize]));
    match bytes % unit {
        0 => format!("{} {prefix}", bytes / unit),
        _ => format!("{:.1} {prefix}", bytes as f64 / unit as f64),
    }
}

/// As on HDFS, a folder has no size of its own.
fn size(metadata: &Metadata) -> u64 {
    if metadata.is_dir() { 0 } else { metadata.len() }
}

pub(super) fn ls(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let recursive = arguments.has("-R") || arguments.command == "-lsr";
    let mut lines = Vec::new();
    for item in items(context, arguments)? {
        let mut entries = Vec::new();
        if item.path.is_dir() && !arguments.has("-d") {
            collect(context, arguments, &item, recursive, &mut entries)?;
            if !recursive && !entries.is_empty() && !arguments.has("-C") {
                lines.push(format!("Found {} items", entries.len()));
            }
        } else {
            entries.push((item.metadata()?, item));
        }
        lines.extend(entries.iter().map(|(metadata, item)| ls_line(context, arguments, metadata, item)));
    }
    printed(lines)
}

fn collect(
    context: &Context,
    arguments: &Arguments,
    folder: &Item,
    recursive: bool,
    entries: &mut Vec<(Metadata, Item)>,
) -> Result<()> {
    let children = folder.children(context)?.into_iter().map(|child| Ok((child.metadata()?, child)));
    let mut children: Vec<_> = children.collect::<Result<_>>()?;
    if arguments.has("-t") {
        children.sort_by_key(|(metadata, _)| Reverse((metadata.mtime(), metadata.mtime_nsec())));
    } else if arguments.has("-S") {
        children.sort_by_key(|(metadata, _)| Reverse(size(metadata)));
    }
    if arguments.has("-r") {
        children.reverse();
    }
    for (metadata, child) in children {
        entries.push((metadata, child.clone()));
        if recursive && child.is_walked() {
            collect(context, arguments, &child, recursive, entries)?;
        }
    }
    Ok(())
}

fn ls_line(context: &Context, arguments: &Arguments, metadata: &Metadata, item: &Item) -> String {
    if arguments.has("-C") {
        return item.shown.clone();
    }
    let (kind, replicas) = if metadata.is_dir() { ('d', '-') } else { ('-', '1') };
    let allowed = |(bit, letter): (usize, char)| if metadata.mode() & (0o400 >> bit) == 0 { '-' } else { letter };
    let mode: String = "rwxrwxrwx".chars().enumerate().map(allowed).collect();
    let is_ours = metadata.uid() == rustix::process::getuid().as_raw();
    let owner = if is_ours { settings::user_name() } else { metadata.uid().to_string() };
    let modified = context.session.settings.time_zone().timestamp_opt(metadata.mtime(), 0).single();
    let modified = modified.map(|time| time.format("%Y-%m-%d %H:%M").to_string()).unwrap_or_default();
    let size = size_text(arguments, size(metadata));
    format!("{kind}{mode}   {replicas} {owner} supergroup {size:>10} {modified} {}", item.shown)
}

#[derive(Default)]
struct Totals {
    folders: u64,
    files: u64,
    bytes: u64,
}

impl Totals {
    fn of(context: &Context, item: &Item) -> Result<Self> {
        context.activity.check_cancelled()?;
        if !item.path.is_dir() {
            return Ok(Self { folders: 0, files: 1, bytes: item.metadata()?.len() });
        }
        let mut totals = Self { folders: 1, ..Self::default() };
        for child in item.children(context)?.iter().filter(|child| child.is_walked() || !child.path.is_dir()) {
            let Self { folders, files, bytes } = Self::of(context, child)?;
            totals =
                Self { folders: totals.folders + folders, files: totals.files + files, bytes: totals.bytes + bytes };
        }
        Ok(totals)
    }
}

/// Prints the size twice: Hadoop's second column counts all replicas, and there is one.
pub(super) fn du(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let summary = arguments.has("-s") || arguments.command == "-dus";
    let mut rows = Vec::new();
    for item in items(context, arguments)? {
        for item in if summary || !item.path.is_dir() { vec![item] } else { item.children(context)? } {
            rows.push((size_text(arguments, Totals::of(context, &item)?.bytes), item.shown));
        }
    }
    let width = rows.iter().map(|(size, _)| size.len()).max().unwrap_or(0);
    printed(rows.iter().map(|(size, path)| format!("{size:width$}  {size:width$}  {path}")))
}

pub(super) fn count(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let line = |item: Item| {
        let Totals { folders, files, bytes } = Totals::of(context, &item)?;
        Ok(format!("{folders:>12} {files:>12} {:>18} {}", size_text(arguments, bytes), item.shown))
    };
    printed(items(context, arguments)?.into_iter().map(line).collect::<Result<Vec<_>>>()?)
}

pub(super) fn test(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    for item in items(context, arguments)? {
        let metadata = item.metadata()?;
        let tests = [
            ("-d", metadata.is_dir(), "Is not a directory"),
            ("-f", metadata.is_file(), "Is not a file"),
            ("-s", size(&metadata) > 0, "Is empty"),
            ("-z", size(&metadata) == 0, "Is not empty"),
        ];
        if let Some((.., problem)) = tests.iter().find(|(option, holds, _)| arguments.has(option) && !holds) {
            return Err(arguments.error(&item.shown, problem));
        }
    }
    Ok(Outcome::Done)
}
