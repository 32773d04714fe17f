//! Every change that combdb makes to a warehouse's local files, so that tests can fail each one in turn.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use combdb_threads::map_in_parallel;
use rustix::fs::{CWD, RenameFlags};
use rustix::io::Errno;

use crate::{IoContext, Result, if_found};

/// Syncs that run together share one commit of the file system's own journal.
const SYNC_THREADS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// A commit survives a power cut.
    Synced,
    /// Nothing is synced, so a commit survives only a crash of the process. For warehouses that are thrown away.
    Unsynced,
}

/// What is about to be done, as far as a fault depends on it.
#[derive(Clone, Copy, PartialEq)]
pub enum Step<'a> {
    TakesSpace,
    Renames(&'a Path),
    Other,
}

type Fault = fn(Step) -> io::Result<()>;

thread_local! {
    /// The tests of the commit set this, to fail the steps that their thread takes.
    pub static FAULT: Cell<Fault> = const { Cell::new(|_| Ok(())) };
}

pub fn fault_point(step: Step) -> io::Result<()> {
    FAULT.get()(step)
}

pub fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// A link counts, wherever it leads.
pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// A path that cannot be examined must not pass for a missing one, or settling would delete what it should restore.
pub fn is_there(path: &Path) -> Result<bool> {
    match fault_point(Step::Other).and_then(|()| path.symlink_metadata()) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | InvalidFilename) => Ok(false),
        found => found.map(|_| true).context("read", path),
    }
}

/// The absolute path without `..` or symbolic links, whether or not it exists.
pub fn real_path(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).context("resolve", path)?;
    if let Ok(real) = path.canonicalize() {
        return Ok(real);
    }
    let mut real = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            real.pop();
        } else {
            real.push(component);
            real = real.canonicalize().unwrap_or(real);
        }
    }
    Ok(real)
}

/// Everything in a folder, sorted. A missing folder holds nothing.
pub fn entry_names(folder: &Path) -> Result<Vec<OsString>> {
    let entries = if_found(fs::read_dir(folder)).context("list", folder)?.into_iter().flatten();
    let mut names: Vec<_> =
        entries.map(|entry| entry.map(|entry| entry.file_name()).context("list", folder)).collect::<Result<_>>()?;
    names.sort_unstable();
    Ok(names)
}

/// Makes a folder and those above it, unless they exist.
pub fn create_folder(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    fault_point(Step::TakesSpace).and_then(|()| fs::create_dir_all(path)).context("create the folder", path)
}

pub fn write_new(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        fault_point(Step::TakesSpace)?;
        let mut file = File::create_new(path)?;
        fault_point(Step::TakesSpace)?;
        file.write_all(bytes)
    };
    write().context("write", path)
}

/// Keeps what it could write if the disk fills up.
pub fn append_filler(path: &Path, bytes: u64) -> Result<()> {
    // Zeros would take no room on a file system that compresses. Its blocks are no larger than this.
    const PIECE_BYTES: u64 = 128 << 10;
    let append = || {
        fault_point(Step::TakesSpace)?;
        let mut file = File::options().append(true).create(true).open(path)?;
        let noise = RandomState::new();
        let piece: Vec<_> =
            (0..bytes.min(PIECE_BYTES).div_ceil(8)).flat_map(|at| noise.hash_one(at).to_le_bytes()).collect();
        let mut starts = (0..bytes).step_by(PIECE_BYTES as usize);
        starts.try_for_each(|start| file.write_all(&piece[..PIECE_BYTES.min(bytes - start) as usize]))
    };
    append().context("write", path)
}

/// The copy gets default permissions, as any new file in a table does.
pub(crate) fn copy(from: &Path, to: &Path) -> Result<()> {
    create_folder(parent(to))?;
    let mut source = File::open(from).context("read", from)?;
    let mut copy = fault_point(Step::TakesSpace).and_then(|()| File::create_new(to)).context("create", to)?;
    io::copy(&mut source, &mut copy).map(drop).context("copy", from)
}

pub(crate) fn link(from: &Path, to: &Path) -> Result<()> {
    create_folder(parent(to))?;
    fault_point(Step::TakesSpace).and_then(|()| fs::hard_link(from, to)).context("link", from)
}

pub fn symlink(target: &Path, link: &Path) -> Result<()> {
    fault_point(Step::TakesSpace).and_then(|()| std::os::unix::fs::symlink(target, link)).context("create", link)
}

/// Never replaces `to`.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    let rename = || match rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // NFS and some FUSE file systems lack the flag.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) if !exists(to) => fs::rename(from, to),
        result => Ok(result?),
    };
    let naming_the_target = |error: io::Error| io::Error::new(error.kind(), format!("to {}: {error}", to.display()));
    fault_point(Step::Renames(from)).and_then(|()| rename()).map_err(naming_the_target).context("move", from)
}

/// For combdb's own records.
pub fn replace(from: &Path, to: &Path) -> Result<()> {
    fault_point(Step::Other).and_then(|()| fs::rename(from, to)).context("replace", to)
}

pub fn remove_file(path: &Path) -> Result<()> {
    fault_point(Step::Other).and_then(|()| if_found(fs::remove_file(path))).map(drop).context("remove", path)
}

pub fn remove_tree(path: &Path) -> Result<()> {
    fault_point(Step::Other).and_then(|()| if_found(fs::remove_dir_all(path))).map(drop).context("remove", path)
}

pub fn remove_empty_folder(path: &Path) -> Result<()> {
    fault_point(Step::Other).and_then(|()| fs::remove_dir(path)).context("remove", path)
}

/// Leaves a folder that holds anything, or that cannot be removed: an empty folder does no harm.
pub fn remove_if_empty(path: &Path) -> Result<()> {
    fault_point(Step::Other).context("remove", path)?;
    let _ = fs::remove_dir(path);
    Ok(())
}

/// Syncs those of the files and folders that exist.
pub fn sync(paths: impl IntoIterator<Item = PathBuf>, durability: Durability) -> Result<()> {
    let mut paths: Vec<_> = paths.into_iter().collect();
    paths.sort_unstable();
    paths.dedup();
    if let Some(first) = paths.first() {
        fault_point(Step::Other).context("sync", first)?;
    }
    if durability == Durability::Unsynced {
        return Ok(());
    }
    let threads = if paths.len() <= 2 { 1 } else { SYNC_THREADS };
    map_in_parallel(paths.iter(), threads, |path| if_found(sync_one(path)).context("sync", path)).map(drop)
}

fn sync_one(path: &Path) -> io::Result<()> {
    match File::open(path)?.sync_all() {
        // Some shared folders, such as a virtual machine's, can sync only files.
        Err(error) if is_unsupported(&error) && path.is_dir() => Ok(()),
        result => result,
    }
}

fn is_unsupported(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP | Errno::BADF))
}

/// Has the disk begin on a staged file while the rest of it is made, so that the commit's sync finds little to wait
/// for. A failure is left for that sync to report.
pub(crate) fn start_writeback(file: &File) {
    // SAFETY: the descriptor is open for the whole call, which touches no memory of ours.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::sync_file_range(std::os::fd::AsRawFd::as_raw_fd(file), 0, 0, libc::SYNC_FILE_RANGE_WRITE);
    }
}

/// Whether a rename from one existing folder to the other can work.
pub fn is_same_file_system(a: &Path, b: &Path) -> bool {
    let device = |path: &Path| path.metadata().map(|metadata| metadata.dev()).ok();
    // Two mounts may share a device. Linux compares mounts before it looks at the names, and `.` can never be moved.
    device(a).is_some() && device(a) == device(b) && rustix::fs::rename(a.join("."), b.join(".")) != Err(Errno::XDEV)
}
