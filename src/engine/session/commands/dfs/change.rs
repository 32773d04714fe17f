//! The `dfs` commands that make, move and remove files. Each is one commit, under the locks of the tables that it
//! touches.

use std::collections::{BTreeMap, BTreeSet};

use combdb_fs::{Location, Status};
use combdb_metastore::Change;

use super::{Arguments, Item, printed};
use crate::session::Context;
use crate::session::commands::analyze::stage_missing_index;
use crate::session::commands::lock_with_owners;
use crate::{Error, Outcome, Result};

pub(super) fn commit(context: &Context, changes: Vec<Change>) -> Result<Outcome> {
    context.commit(changes).map(|()| Outcome::Done)
}

/// Each source with its new path: inside the last argument if that is a folder, and otherwise that itself.
pub(super) fn sources_and_targets(context: &Context, arguments: &Arguments) -> Result<Vec<(Item, Location)>> {
    let (target, sources) = match arguments.paths {
        [sources @ .., target] if !sources.is_empty() => (target.as_str(), sources),
        sources => (".", sources),
    };
    let from_local = matches!(arguments.command, "-put" | "-copyFromLocal" | "-moveFromLocal");
    let to_local = matches!(arguments.command, "-get" | "-copyToLocal");
    let sources = arguments.existing(context, sources, from_local)?;
    let path = context.resolve(target, to_local)?;
    let is_folder = target.ends_with('/') || context.files().status(&path)?.is_some_and(|status| status.is_folder);
    if sources.len() > 1 && !is_folder {
        return Err(arguments.error(target, "Is not a directory"));
    }
    let target_of = |source: Item| {
        let target = if is_folder { path.join(source.path.name()) } else { path.clone() };
        if target.is_within(&source.path) {
            return Err(arguments.error(&source.shown, "The target is the source, or inside it"));
        }
        Ok((source, target))
    };
    sources.into_iter().map(target_of).collect()
}

/// Stages a new file or folder with `make`, and gives the changes that put it at `target`. With `replaces`, a file
/// that is there goes to the trash.
pub(super) fn publish(
    context: &Context,
    target: &Location,
    replaces: bool,
    make: impl FnOnce(&Location) -> Result<()>,
) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    if let Some(status) = context.files().status(target)? {
        if status.is_folder || !replaces {
            return Err(Error::io(target, "File exists"));
        }
        // `/dev/stdout` is a link, which may lead to a regular file.
        let is_device = status.local.is_some_and(|it| !it.is_file()) || target.folder() == Location::new("/dev");
        if is_device {
            return Err(Error::io(target, "only a regular file can be replaced"));
        }
        changes.push(Change::Remove { path: target.clone(), purge: false });
    }
    let folder = target.folder();
    let staged = context.transaction.staging_folder(&folder)?;
    make(&staged.join(target.name()))?;
    changes.push(Change::AddFiles { staged, folder });
    Ok(changes)
}

pub(super) fn make_empty_files(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let mut files = Vec::new();
    for text in arguments.paths {
        let file = context.resolve(text, false)?;
        match context.files().status(&file)? {
            Some(Status { is_folder: true, .. }) => arguments.skip(text, "Is a directory")?,
            Some(Status { size: 1.., .. }) => arguments.skip(text, "Not a zero-length file")?,
            _ => files.push(file),
        }
    }
    create_empty(context, files)
}

/// Leaves those that exist as they are.
pub(super) fn create_empty(context: &Context, files: Vec<Location>) -> Result<Outcome> {
    lock_with_owners(context, [], &files)?;
    let mut changes = Vec::new();
    for file in BTreeSet::from_iter(files) {
        if context.files().status(&file)?.is_none() {
            changes.extend(publish(context, &file, false, |staged| Ok(context.files().write(staged, &[])?))?);
        }
    }
    commit(context, changes)
}

pub(super) fn index_lzop_files(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let items = arguments.existing(context, arguments.paths, false)?;
    lock_with_owners(context, [], items.iter().map(|item| &item.path))?;
    let mut files = BTreeMap::new();
    for item in items {
        let found = context.files().data_files(&item.path, true)?.into_iter().filter(|file| file.size > 0);
        files.extend(found.map(|file| (file.path.clone(), file)));
    }
    let indexes = files.values().filter_map(|file| stage_missing_index(context, file).transpose());
    commit(context, indexes.collect::<Result<_>>()?)
}

pub(super) fn rename(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let pairs = sources_and_targets(context, arguments)?;
    lock_with_owners(context, [], pairs.iter().flat_map(|(source, target)| [&source.path, target]))?;
    let mut changes = Vec::new();
    for (source, to) in pairs {
        match context.files().status(&to)? {
            Some(_) => arguments.skip(&to.to_string(), "File exists")?,
            None => changes.push(Change::Move { from: source.path, to }),
        }
    }
    commit(context, changes)
}

/// Makes missing parents with or without `-p`, as the Hadoop did for which most scripts were written.
pub(super) fn make_folders(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let mut changes = Vec::new();
    for text in arguments.paths {
        let folder = context.resolve(text, false)?;
        match context.files().status(&folder)? {
            Some(Status { is_folder: false, .. }) => arguments.skip(text, "Is not a directory")?,
            Some(_) if !arguments.has("-p") => arguments.skip(text, "File exists")?,
            _ => changes.push(Change::CreateFolder(folder)),
        }
    }
    commit(context, changes)
}

pub(super) fn remove(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let mut found = Vec::new();
    if arguments.has("-f") {
        for text in arguments.paths {
            found.extend(Item::matching(context, text, false)?);
        }
    } else {
        found = arguments.existing(context, arguments.paths, false)?;
    }
    for item in &found {
        context.paths.check_not_top(&item.shown)?;
        if context.paths.fs_root.as_ref().is_some_and(|root| item.path == Location::new(root)) {
            return Err(arguments.error(&item.shown, "The root cannot be removed"));
        }
    }
    lock_with_owners(context, [], found.iter().map(|item| &item.path))?;
    let only_empty_folders = arguments.command == "-rmdir";
    let recursive = arguments.has("-r") || arguments.has("-R") || arguments.command == "-rmr";
    let mut items = Vec::new();
    for item in found {
        match item.is_walked() {
            false if only_empty_folders => arguments.skip(&item.shown, "Is not a directory")?,
            true if only_empty_folders && !context.files().entries(&item.path)?.is_empty() => {
                if !arguments.has("--ignore-fail-on-non-empty") {
                    arguments.skip(&item.shown, "Directory is not empty")?;
                }
            }
            true if !only_empty_folders && !recursive => arguments.skip(&item.shown, "Is a directory")?,
            _ => items.push(item),
        }
    }
    let purge = only_empty_folders || arguments.has("-skipTrash");
    context.commit(items.iter().map(|item| Change::Remove { path: item.path.clone(), purge }).collect())?;
    printed(if only_empty_folders { &[] } else { &items[..] }.iter().map(|item| format!("Deleted {}", item.shown)))
}

/// Every commit deletes the trash that has expired, so without `-immediate` an empty one is enough.
pub(super) fn empty_trash(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    commit(context, arguments.has("-immediate").then_some(Change::EmptyTrash).into_iter().collect())
}
