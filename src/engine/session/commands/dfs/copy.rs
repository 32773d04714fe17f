//! The `dfs` commands that copy files: `-put`, `-get`, `-cp`, `-moveFromLocal`, `-getmerge` and `-appendToFile`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use combdb_fs::{DataFile, IoContext, Location};
use combdb_metastore::Change;
use tempfile::NamedTempFile;

use super::change::{commit, publish, sources_and_targets};
use super::{Arguments, Item, attributes, print};
use crate::session::Context;
use crate::session::commands::lock_with_owners;
use crate::{Error, Outcome, Result};

/// As a source, it stands for stdin.
const STDIN: &str = "-";

/// The source of each target.
type Copies = BTreeMap<Location, Item>;

/// Reads all of stdin before any lock is taken, since the program that writes it may need those locks.
fn spool_stdin(context: &Context) -> Result<(NamedTempFile, Item)> {
    let folder = context.config.scratch_folder.clone().unwrap_or_else(std::env::temp_dir);
    let spool = std::fs::create_dir_all(&folder).and_then(|()| NamedTempFile::with_prefix_in("combdb-stdin-", &folder));
    let mut spool = spool.context("write in", &folder)?;
    io::copy(&mut io::stdin().lock(), spool.as_file_mut()).context("copy stdin to", &folder)?;
    let path = Location::Local(spool.path().into());
    let status = context.files().status(&path)?.ok_or_else(|| Error::io(&path, "No such file or directory"))?;
    Ok((spool, Item { path, shown: STDIN.to_owned(), status }))
}

pub(super) fn put(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    match arguments.paths {
        [source, text] if source == STDIN => {
            let target = context.resolve(text, false)?;
            if text.ends_with('/') || context.files().status(&target)?.is_some_and(|status| status.is_folder) {
                return Err(arguments.error(text, "Is a directory; name the file to which stdin is written"));
            }
            let (_spool, input) = spool_stdin(context)?;
            copy_pairs(context, arguments, vec![(input, target)])
        }
        _ => copy(context, arguments),
    }
}

pub(super) fn copy(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    copy_pairs(context, arguments, sources_and_targets(context, arguments)?)
}

fn copy_pairs(context: &Context, arguments: &Arguments, named: Vec<(Item, Location)>) -> Result<Outcome> {
    let (mut copies, mut removals) = (Copies::new(), Vec::new());
    for (source, target) in named {
        if add_copies(context, arguments, &source, target, &mut copies)? && arguments.command == "-moveFromLocal" {
            removals.push(source);
        }
    }
    if arguments.has("-f") {
        free_names(context, copies.keys())?;
    }
    lock_with_owners(context, [], copies.keys().chain(removals.iter().map(|source| &source.path)))?;
    let mut changes = Vec::new();
    for (target, source) in &copies {
        let make = |staged: &Location| copy_tree(context, source, staged, arguments.has("-p"));
        changes.extend(publish(context, target, arguments.has("-f"), make)?);
    }
    changes.extend(removals.into_iter().map(|source| match source.status.is_folder || source.path.is_link() {
        true => Change::Remove { path: source.path, purge: false },
        false => Change::RemoveLoaded(source.file()),
    }));
    commit(context, changes)
}

/// A folder is merged into one that exists, or that an earlier source makes. Returns whether nothing was skipped.
fn add_copies(
    context: &Context,
    arguments: &Arguments,
    source: &Item,
    target: Location,
    copies: &mut Copies,
) -> Result<bool> {
    let is_folder = match copies.get(&target) {
        Some(earlier) => Some(earlier.status.is_folder),
        None if copies.range(&target..).next().is_some_and(|(next, _)| next.is_within(&target)) => Some(true),
        None => context.files().status(&target)?.map(|old| old.is_folder),
    };
    match is_folder {
        Some(true) if source.status.is_folder => {
            let (mut children, mut is_whole) = (source.children(context)?, true);
            if !children.is_empty()
                && let Some(earlier) = copies.remove(&target)
            {
                children.splice(0..0, earlier.children(context)?);
            }
            for child in children {
                is_whole &= add_copies(context, arguments, &child, target.join(child.path.name()), copies)?;
            }
            Ok(is_whole)
        }
        Some(is_folder) if is_folder || source.status.is_folder || !arguments.has("-f") => {
            arguments.skip(&target.to_string(), "File exists").map(|()| false)
        }
        _ => {
            copies.insert(target, source.clone());
            Ok(true)
        }
    }
}

/// Where a commit cannot reuse a name that it frees, `-f` first moves the old files to the trash in one of their own.
fn free_names<'a>(context: &Context, targets: impl Iterator<Item = &'a Location>) -> Result<()> {
    let mut old = Vec::new();
    for target in targets.filter(|target| !target.can_be_replaced()) {
        old.extend(context.files().status(target)?.filter(|status| !status.is_folder).map(|_| target));
    }
    if old.is_empty() {
        return Ok(());
    }
    lock_with_owners(context, [], old.iter().copied())?;
    context.commit(old.into_iter().map(|path| Change::Remove { path: path.clone(), purge: false }).collect())
}

fn copy_tree(context: &Context, source: &Item, staged: &Location, preserves: bool) -> Result<()> {
    context.activity.check_cancelled()?;
    if source.status.is_folder {
        context.files().create_folder(staged)?;
        let copy_child = |child: &Item| copy_tree(context, child, &staged.join(child.path.name()), preserves);
        source.children(context)?.iter().try_for_each(copy_child)?;
    } else {
        context.files().stage_copy(&source.file(), staged)?;
    }
    if preserves && source.shown != STDIN { attributes::preserve(context, source, staged) } else { Ok(()) }
}

fn concatenate(context: &Context, files: &[DataFile], ending: &[u8], staged: &Location) -> Result<()> {
    let mut merged = context.files().create(staged)?;
    for file in files {
        context.activity.check_cancelled()?;
        match file.path.local_path() {
            // It may be a pipe, whose size says nothing.
            Ok(path) => {
                let copied = std::fs::File::open(path)
                    .and_then(|source| io::copy(&mut io::BufReader::with_capacity(1 << 20, source), &mut merged));
                copied.context("copy", path).map(drop)?;
            }
            Err(_) => context.files().read_into(file, &mut merged)?,
        }
        merged.write_all(ending).at("write", staged)?;
    }
    Ok(merged.finish().map(drop)?)
}

pub(super) fn get_merged(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let Some((text, sources)) = arguments.paths.split_last() else { return Ok(Outcome::Done) };
    let mut files = Vec::new();
    for source in sources {
        files.extend(files_to_merge(context, arguments, source)?);
    }
    files.retain(|file| file.size > 0 || !arguments.has("-skip-empty-file"));
    let ending: &[u8] = if arguments.has("-nl") { b"\n" } else { b"" };
    if text == "/dev/stdout" {
        return Ok(print::concatenated(context, files, ending));
    }
    let target = context.resolve(text, true)?;
    if target.is_remote() {
        return Err(arguments.error(text, "The target must be a local file"));
    }
    lock_with_owners(context, [], [&target])?;
    commit(context, publish(context, &target, true, |staged| concatenate(context, &files, ending, staged))?)
}

/// Only those directly in a folder, without the checksums that Hadoop keeps beside local files.
fn files_to_merge(context: &Context, arguments: &Arguments, source: &str) -> Result<Vec<DataFile>> {
    let found = Item::matching(context, source, false)?;
    if found.is_empty() {
        return Err(arguments.error(source, "No such file or directory"));
    }
    let mut files = Vec::new();
    for item in found {
        for part in if item.status.is_folder { item.children(context)? } else { vec![item] } {
            let name = part.path.name().to_string_lossy();
            if part.status.is_folder {
                context.warn(&format!("getmerge leaves out the subfolder {}", part.shown));
            } else if !(name.starts_with('.') && name.ends_with(".crc")) {
                files.push(part.file());
            }
        }
    }
    Ok(files)
}

/// Writes the longer file anew, so that a reader sees all of the addition or none.
pub(super) fn append(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let Some((text, sources)) = arguments.paths.split_last() else { return Ok(Outcome::Done) };
    // A link stays, and what it leads to grows.
    let target = context.resolve(text, false)?.resolved()?;
    if !target.can_be_replaced() {
        return Err(arguments.error(text, "Files on S3 cannot be appended to"));
    }
    let spool = if sources == [STDIN] { Some(spool_stdin(context)?) } else { None };
    let sources = match &spool {
        Some((_, input)) => vec![input.clone()],
        None => arguments.existing(context, sources, true)?,
    };
    if sources.is_empty() {
        return Ok(Outcome::Done);
    }
    lock_with_owners(context, [], [&target])?;
    let old = context.files().status(&target)?.map(|status| Item { path: target.clone(), shown: text.clone(), status });
    if let Some(folder) = old.iter().chain(&sources).find(|item| item.status.is_folder) {
        return Err(arguments.error(&folder.shown, "Is a directory"));
    }
    let files: Vec<_> = old.iter().chain(&sources).map(Item::file).collect();
    let mut changes = publish(context, &target, true, |staged| {
        concatenate(context, &files, b"", staged)?;
        old.iter().try_for_each(|old| attributes::preserve_mode(context, old, staged))
    })?;
    // The old file needs no place in the trash, but the commit must fail if another program has changed it.
    changes.retain(|change| !matches!(change, Change::Remove { .. }));
    commit(context, old.map(|old| Change::RemoveLoaded(old.file())).into_iter().chain(changes).collect())
}
