//! The `dfs` commands that change files. Each is one commit, under the locks of the tables that it touches.

use combdb_fs::{Location, Status};
use combdb_metastore::Change;

use super::{Arguments, Item, printed};
use crate::session::Context;
use crate::session::commands::lock_with_owners;
use crate::{Outcome, Result};

fn commit(context: &Context, changes: Vec<Change>) -> Result<Outcome> {
    context.commit(changes).map(|()| Outcome::Done)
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

fn resolve_all(context: &Context, paths: &[String]) -> Result<Vec<Location>> {
    paths.iter().map(|text| context.resolve(text, false)).collect()
}

/// Each source with its new path: inside the last argument if that is a folder, and otherwise that itself.
fn sources_and_targets(context: &Context, arguments: &Arguments) -> Result<Vec<(Item, Location)>> {
    let (target, sources) = match arguments.paths {
        [sources @ .., target] if !sources.is_empty() => (target.as_str(), sources),
        sources => (".", sources),
    };
    let from_local = matches!(arguments.command, "-put" | "-copyFromLocal");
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

/// Stages a new file or folder with `make`, and gives the changes that put it at `target`.
fn publish(
    context: &Context,
    arguments: &Arguments,
    target: &Location,
    make: impl FnOnce(&Location) -> Result<()>,
) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    if let Some(status) = context.files().status(target)? {
        if status.is_folder || !(arguments.has("-f") || arguments.command == "-getmerge") {
            return Err(arguments.error(&target.to_string(), "File exists"));
        }
        changes.push(Change::Remove { path: target.clone(), purge: false });
    }
    let folder = target.folder();
    let staged = context.transaction.staging_folder(&folder)?;
    make(&staged.join(target.name()))?;
    changes.push(Change::AddFiles { staged, folder });
    Ok(changes)
}

pub(super) fn copy(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let pairs = sources_and_targets(context, arguments)?;
    if arguments.has("-f") {
        free_names(context, pairs.iter().map(|(_, target)| target))?;
    }
    lock_with_owners(context, [], pairs.iter().map(|(_, target)| target))?;
    let mut changes = Vec::new();
    for (source, target) in &pairs {
        changes.extend(publish(context, arguments, target, |staged| copy_tree(context, source, staged))?);
    }
    commit(context, changes)
}

fn copy_tree(context: &Context, source: &Item, staged: &Location) -> Result<()> {
    context.activity.check_cancelled()?;
    if !source.status.is_folder {
        return Ok(context.files().stage_copy(&source.file(), staged)?);
    }
    context.files().create_folder(staged)?;
    let copy_child = |child: &Item| copy_tree(context, child, &staged.join(child.path.name()));
    source.children(context)?.iter().try_for_each(copy_child)
}

pub(super) fn get_merged(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let Some((target, sources)) = arguments.paths.split_last() else { return Ok(Outcome::Done) };
    let mut files = Vec::new();
    for item in arguments.existing(context, sources, false)? {
        files.extend(context.files().data_files(&item.path, true)?);
    }
    let target = context.resolve(target, true)?;
    if target.is_remote() {
        return Err(arguments.error(&target.to_string(), "The target must be a local file"));
    }
    lock_with_owners(context, [], [&target])?;
    let merge = |staged: &Location| {
        let mut merged = context.files().create(staged)?;
        Ok(files.iter().try_for_each(|file| context.files().read_into(file, &mut merged))?)
    };
    commit(context, publish(context, arguments, &target, merge)?)
}

pub(super) fn make_empty_files(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let mut files = resolve_all(context, arguments.paths)?;
    lock_with_owners(context, [], &files)?;
    files.retain(|file| !matches!(context.files().status(file), Ok(Some(Status { is_folder: false, size: 0, .. }))));
    let create = |staged: &Location| Ok(context.files().write(staged, &[])?);
    let changes = files.iter().map(|file| publish(context, arguments, file, create));
    commit(context, changes.collect::<Result<Vec<_>>>()?.concat())
}

pub(super) fn rename(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let pairs = sources_and_targets(context, arguments)?;
    lock_with_owners(context, [], pairs.iter().flat_map(|(source, target)| [&source.path, target]))?;
    commit(context, pairs.into_iter().map(|(source, to)| Change::Move { from: source.path, to }).collect())
}

/// Makes missing parents with or without `-p`, as the Hadoop did for which most scripts were written.
pub(super) fn make_folders(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let folders = resolve_all(context, arguments.paths)?;
    for (folder, text) in folders.iter().zip(arguments.paths) {
        if !arguments.has("-p") && context.files().status(folder)?.is_some() {
            return Err(arguments.error(text, "File exists"));
        }
    }
    commit(context, folders.into_iter().map(Change::CreateFolder).collect())
}

pub(super) fn remove(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let mut items = Vec::new();
    if arguments.has("-f") {
        for text in arguments.paths {
            items.extend(Item::matching(context, text, false)?);
        }
    } else {
        items = arguments.existing(context, arguments.paths, false)?;
    }
    lock_with_owners(context, [], items.iter().map(|item| &item.path))?;
    let only_empty_folders = arguments.command == "-rmdir";
    let recursive = arguments.has("-r") || arguments.has("-R") || arguments.command == "-rmr";
    for item in &items {
        let problem = match item.is_walked() {
            false if only_empty_folders => "Is not a directory",
            true if only_empty_folders && !context.files().entries(&item.path)?.is_empty() => "Directory is not empty",
            true if !only_empty_folders && !recursive => "Is a directory",
            _ => continue,
        };
        return Err(arguments.error(&item.shown, problem));
    }
    let purge = only_empty_folders || arguments.has("-skipTrash");
    context.commit(items.iter().map(|item| Change::Remove { path: item.path.clone(), purge }).collect())?;
    printed(if only_empty_folders { &[] } else { &items[..] }.iter().map(|item| format!("Deleted {}", item.shown)))
}

/// Every commit deletes the trash that has expired, so without `-immediate` an empty one is enough.
pub(super) fn empty_trash(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    commit(context, arguments.has("-immediate").then_some(Change::EmptyTrash).into_iter().collect())
}
