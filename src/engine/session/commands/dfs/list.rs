//! `-ls`, `-du`, `-count` and `-test`.

use std::cmp::Reverse;
use std::os::unix::fs::MetadataExt;

use chrono::{DateTime, Utc};
use combdb_fs::Status;

use super::{Arguments, Item, printed};
use crate::base::settings;
use crate::session::Context;
use crate::{Outcome, Result};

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

pub(super) fn ls(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let recursive = arguments.has("-R") || arguments.command == "-lsr";
    let mut lines = Vec::new();
    for item in items(context, arguments)? {
        let mut entries = Vec::new();
        if item.status.is_folder && !arguments.has("-d") {
            collect(context, arguments, &item, recursive, &mut entries)?;
            if !recursive && !entries.is_empty() && !arguments.has("-C") {
                lines.push(format!("Found {} items", entries.len()));
            }
        } else {
            entries.push(item);
        }
        lines.extend(entries.iter().map(|item| ls_line(context, arguments, item)));
    }
    printed(lines)
}

fn collect(
    context: &Context,
    arguments: &Arguments,
    folder: &Item,
    recursive: bool,
    entries: &mut Vec<Item>,
) -> Result<()> {
    let mut children = folder.children(context)?;
    if arguments.has("-t") {
        children.sort_by_key(|child| Reverse(child.status.modified));
    } else if arguments.has("-S") {
        children.sort_by_key(|child| Reverse(child.status.size));
    }
    if arguments.has("-r") {
        children.reverse();
    }
    for child in children {
        entries.push(child.clone());
        if recursive && child.is_walked() {
            collect(context, arguments, &child, recursive, entries)?;
        }
    }
    Ok(())
}

fn ls_line(context: &Context, arguments: &Arguments, item: &Item) -> String {
    if arguments.has("-C") {
        return item.shown.clone();
    }
    let Status { is_folder, size, modified, local } = &item.status;
    // S3 has no modes, and Hadoop shows these in their place.
    let (kind, replicas, usual_mode) = if *is_folder { ('d', '-', 0o777) } else { ('-', '1', 0o666) };
    let mode = local.as_ref().map_or(usual_mode, MetadataExt::mode);
    let allowed = |(bit, letter): (usize, char)| if mode & (0o400 >> bit) == 0 { '-' } else { letter };
    let mode: String = "rwxrwxrwx".chars().enumerate().map(allowed).collect();
    let other_owner = local.as_ref().map(MetadataExt::uid).filter(|owner| *owner != rustix::process::getuid().as_raw());
    let owner = other_owner.map_or_else(settings::user_name, |owner| owner.to_string());
    let zone = context.config.time_zone;
    let modified = DateTime::<Utc>::from(*modified).with_timezone(&zone).format("%Y-%m-%d %H:%M");
    let size = size_text(arguments, *size);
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
        if !item.status.is_folder {
            return Ok(Self { folders: 0, files: 1, bytes: item.status.size });
        }
        let mut totals = Self { folders: 1, ..Self::default() };
        for child in item.children(context)?.iter().filter(|child| child.is_walked() || !child.status.is_folder) {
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
        for item in if summary || !item.status.is_folder { vec![item] } else { item.children(context)? } {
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
        let Status { is_folder, size, .. } = item.status;
        let tests = [
            ("-d", is_folder, "Is not a directory"),
            ("-f", !is_folder, "Is not a file"),
            ("-s", size > 0, "Is empty"),
            ("-z", size == 0, "Is not empty"),
        ];
        if let Some((.., problem)) = tests.iter().find(|(option, holds, _)| arguments.has(option) && !holds) {
            return Err(arguments.error(&item.shown, problem));
        }
    }
    Ok(Outcome::Done)
}
