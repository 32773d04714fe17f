//! `combdb shims`: the links, and the folders that they keep to.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use rustix::fs::Access;

use super::{PROGRAMS, export};
use crate::arguments::{FS_ROOT_VARIABLE, ShimsOptions, WAREHOUSE_VARIABLE};
use crate::failure::{Failure, Result};

/// Links beside the programs, each to the folder that stands in for its variable.
const WAREHOUSE_LINK: &str = ".combdb-warehouse";
const FS_ROOT_LINK: &str = ".combdb-fs-root";

/// Makes links to `program`, the word by which this process was started.
pub fn make(program: &OsStr, options: &ShimsOptions) -> Result<()> {
    let program =
        find(program).ok_or_else(|| Failure::at(program.as_ref(), "start combdb by its path, or from $PATH"))?;
    let absolute = |path: &Path| path::absolute(path).map_err(|cause| Failure::at(path, cause));
    let folder = absolute(&options.folder)?;
    let mut links = Vec::from(PROGRAMS.map(|(name, _)| (folder.join(name), program.clone())));
    let is_ours = |target: PathBuf| target.file_name() == program.file_name();
    let is_taken = |link: &Path| link.symlink_metadata().is_ok() && !link.read_link().is_ok_and(is_ours);
    if let Some((taken, _)) = links.iter().find(|(link, _)| is_taken(link)) {
        return Err(Failure::at(taken, "it exists, and is not a link to combdb"));
    }
    for (name, target) in [(WAREHOUSE_LINK, &options.warehouse), (FS_ROOT_LINK, &options.fs_root)] {
        if let Some(target) = target {
            links.push((folder.join(name), absolute(target)?));
        }
    }
    fs::create_dir_all(&folder).map_err(|cause| Failure::at(&folder, cause))?;
    for (link, target) in &links {
        replace_link(&folder, link, target).map_err(|cause| Failure::at(link, cause))?;
    }
    let kept =
        |name, otherwise: &str| folder.join(name).read_link().map_or(otherwise.into(), |it| it.display().to_string());
    let warehouse = kept(WAREHOUSE_LINK, "./warehouse, wherever a job is at the time");
    let root = kept(FS_ROOT_LINK, "this machine's own");
    Ok(writeln!(
        io::stderr(),
        "Linked hive, beeline, hdfs and hadoop in {}. Put that folder first in $PATH.\n\
         The warehouse is ${WAREHOUSE_VARIABLE}, or else {warehouse}.\n\
         The root of HDFS is ${FS_ROOT_VARIABLE}, or else {root}.",
        folder.display()
    )?)
}

/// In one step, since jobs may be using the old link.
fn replace_link(folder: &Path, link: &Path, target: &Path) -> io::Result<()> {
    let new = tempfile::Builder::new().make_in(folder, |path| symlink(target, path))?;
    Ok(new.into_temp_path().persist(link)?)
}

/// Gives the variables that are not set the folders that were chosen when `link` was made.
pub(super) fn export_folders(link: &OsStr) {
    let Some(link) = find(link) else { return };
    for (variable, name) in [(WAREHOUSE_VARIABLE, WAREHOUSE_LINK), (FS_ROOT_VARIABLE, FS_ROOT_LINK)] {
        if env::var_os(variable).is_none_or(|value| value.is_empty())
            && let Ok(folder) = link.with_file_name(name).read_link()
        {
            export(variable, link.with_file_name("").join(folder));
        }
    }
}

/// The file that a shell runs for this word. The process's own executable will not do: it is Python's, if the Python
/// package's script was run, and it does not tell which link was used.
fn find(word: &OsStr) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok();
    let found = if word.as_encoded_bytes().contains(&b'/') {
        Some(PathBuf::from(word)).filter(is_program)
    } else {
        env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(word)).find(is_program)
    };
    path::absolute(found?).ok()
}
