//! `-ls`, `-du`, `-count`, `-stat` and `-test`.

use std::cmp::Reverse;
use std::os::unix::fs::MetadataExt;

use chrono::{DateTime, Utc};
use combdb_fs::Status;
use rustix::fs::Access;

use super::attributes::STICKY;
use super::{Arguments, Item, printed};
use crate::base::settings;
use crate::session::Context;
use crate::{Outcome, Result};

const GROUP: &str = "supergroup";
const BLOCK_BYTES: u64 = 128 << 20;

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
    let status = &item.status;
    let (kind, replicas) = if status.is_folder { ('d', "-".to_owned()) } else { ('-', replicas(status).to_string()) };
    let (mode, owner, size) = (mode_letters(status), owner(status), size_text(arguments, status.size));
    let zone = context.config.time_zone;
    let modified = DateTime::<Utc>::from(status.modified).with_timezone(&zone).format("%Y-%m-%d %H:%M");
    format!("{kind}{mode} {replicas:>3} {owner} {} {size:>10} {modified} {}", group(status), item.shown)
}

fn replicas(status: &Status) -> u32 {
    status.hdfs.as_ref().map_or(u32::from(!status.is_folder), |it| it.replicas)
}

fn group(status: &Status) -> &str {
    status.hdfs.as_ref().map_or(GROUP, |it| &it.group)
}

fn mode(status: &Status) -> u32 {
    // S3 has no modes, and Hadoop shows these in their place.
    let usual = if status.is_folder { 0o777 } else { 0o666 };
    status.mode().unwrap_or(usual) & (STICKY | 0o777)
}

fn mode_letters(status: &Status) -> String {
    let mode = mode(status);
    let letter = |(bit, letter): (usize, char)| match (mode & (0o400 >> bit) != 0, bit == 8 && mode & STICKY != 0) {
        (true, false) => letter,
        (false, false) => '-',
        (true, true) => 't',
        (false, true) => 'T',
    };
    "rwxrwxrwx".chars().enumerate().map(letter).collect()
}

fn owner(status: &Status) -> String {
    if let Some(attributes) = &status.hdfs {
        return attributes.owner.clone();
    }
    let other = status.local.as_ref().map(MetadataExt::uid).filter(|uid| *uid != rustix::process::getuid().as_raw());
    other.map_or_else(settings::user_name, |uid| uid.to_string())
}

pub(super) fn stat(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let (format, paths) = match arguments.paths {
        [format] if format.contains('%') => return Err(arguments.misuse("Not enough arguments")),
        [format, paths @ ..] if format.contains('%') => (format.as_str(), paths),
        paths => ("%y", paths),
    };
    printed(arguments.existing(context, paths, false)?.iter().map(|item| {
        let (mut line, mut letters) = (String::new(), format.chars());
        while let Some(letter) = letters.next() {
            match letter {
                '%' => line.extend(letters.next().map(|field| stat_field(item, field))),
                _ => line.push(letter),
            }
        }
        line
    }))
}

fn stat_field(item: &Item, field: char) -> String {
    const TIME: &str = "%Y-%m-%d %H:%M:%S";
    let status = &item.status;
    let accessed = status.local.as_ref().and_then(|it| it.accessed().ok());
    let accessed = accessed.or(status.hdfs.as_ref().map(|it| it.accessed)).unwrap_or(status.modified);
    let (modified, accessed) = (DateTime::<Utc>::from(status.modified), DateTime::<Utc>::from(accessed));
    match field {
        'a' => format!("{:o}", mode(status)),
        'A' => mode_letters(status),
        'b' => status.size.to_string(),
        'F' => if status.is_folder { "directory" } else { "regular file" }.to_owned(),
        'g' => group(status).to_owned(),
        'n' => item.path.name().display().to_string(),
        'o' => {
            if status.is_folder { 0 } else { status.hdfs.as_ref().map_or(BLOCK_BYTES, |it| it.block_bytes) }.to_string()
        }
        'r' => replicas(status).to_string(),
        'u' => owner(status),
        'x' => accessed.format(TIME).to_string(),
        'X' => accessed.timestamp_millis().to_string(),
        'y' => modified.format(TIME).to_string(),
        'Y' => modified.timestamp_millis().to_string(),
        other => other.to_string(),
    }
}

#[derive(Default)]
struct Totals {
    folders: u64,
    files: u64,
    bytes: u64,
    bytes_of_replicas: u64,
}

impl Totals {
    fn of(context: &Context, item: &Item) -> Result<Self> {
        context.activity.check_cancelled()?;
        if !item.status.is_folder {
            let bytes = item.status.size;
            return Ok(Self {
                folders: 0,
                files: 1,
                bytes,
                bytes_of_replicas: bytes * u64::from(replicas(&item.status).max(1)),
            });
        }
        let mut totals = Self { folders: 1, ..Self::default() };
        for child in item.children(context)?.iter().filter(|child| child.is_walked() || !child.status.is_folder) {
            let inside = Self::of(context, child)?;
            totals.folders += inside.folders;
            totals.files += inside.files;
            totals.bytes += inside.bytes;
            totals.bytes_of_replicas += inside.bytes_of_replicas;
        }
        Ok(totals)
    }
}

pub(super) fn du(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let summary = arguments.has("-s") || arguments.command == "-dus";
    let mut rows = Vec::new();
    if arguments.has("-v") {
        rows.push(["SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"].map(str::to_owned));
    }
    for item in items(context, arguments)? {
        for item in if summary || !item.status.is_folder { vec![item] } else { item.children(context)? } {
            let Totals { bytes, bytes_of_replicas, .. } = Totals::of(context, &item)?;
            rows.push([size_text(arguments, bytes), size_text(arguments, bytes_of_replicas), item.shown]);
        }
    }
    let [first, second] = [0, 1].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    printed(rows.iter().map(|[size, all, path]| format!("{size:first$}  {all:second$}  {path}")))
}

pub(super) fn count(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let (with_quotas, with_totals) =
        (arguments.has("-q") || arguments.has("-u"), arguments.has("-q") || !arguments.has("-u"));
    let line = |[names, names_left, space, space_left]: [&str; 4], [folders, files, bytes]: [&str; 3], path: &str| {
        let quotas = with_quotas.then(|| format!("{names:>12} {names_left:>15} {space:>15} {space_left:>15} "));
        let totals = with_totals.then(|| format!("{folders:>12} {files:>12} {bytes:>18} "));
        format!("{}{}{path}", quotas.unwrap_or_default(), totals.unwrap_or_default())
    };
    let mut lines = Vec::new();
    if arguments.has("-v") {
        let quotas = ["QUOTA", "REM_QUOTA", "SPACE_QUOTA", "REM_SPACE_QUOTA"];
        lines.push(line(quotas, ["DIR_COUNT", "FILE_COUNT", "CONTENT_SIZE"], "PATHNAME"));
    }
    for item in items(context, arguments)? {
        if with_quotas && item.status.hdfs.is_some() {
            return Err(arguments.misuse("combdb does not show the quotas of HDFS"));
        }
        let Totals { folders, files, bytes, .. } = Totals::of(context, &item)?;
        let totals = [folders.to_string(), files.to_string(), size_text(arguments, bytes)];
        lines.push(line(["none", "inf", "none", "inf"], totals.each_ref().map(String::as_str), &item.shown));
    }
    printed(lines)
}

pub(super) fn test(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    for item in items(context, arguments)? {
        let Status { is_folder, size, .. } = item.status;
        if item.status.hdfs.is_some() && (arguments.has("-r") || arguments.has("-w")) {
            return Err(arguments.misuse("-r and -w are not supported on HDFS"));
        }
        let may = |access| item.path.local_path().ok().is_none_or(|path| rustix::fs::access(path, access).is_ok());
        let tests = [
            ("-d", is_folder, "Is not a directory"),
            ("-f", !is_folder, "Is not a file"),
            ("-s", size > 0, "Is empty"),
            ("-z", size == 0, "Is not empty"),
            ("-r", may(Access::READ_OK), "Is not readable"),
            ("-w", may(Access::WRITE_OK), "Is not writable"),
        ];
        if let Some((.., problem)) = tests.iter().find(|(option, holds, _)| arguments.has(option) && !holds) {
            arguments.skip(&item.shown, problem)?;
        }
    }
    Ok(Outcome::Done)
}
