//! Lists this machine's folders.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use crate::disk::entry_names;
use crate::file_system::refuse_subfolder;
use crate::names::is_data;
use crate::{DataFile, IoContext, Location, Result, Status, if_found, refuse};

/// Stops a loop of symbolic links.
const MAX_FOLDER_DEPTH: usize = 32;

/// A link that leads nowhere stands for itself.
pub(crate) fn status(path: &Path) -> Option<Status> {
    let local = path.metadata().or_else(|_| path.symlink_metadata()).ok()?;
    let (is_folder, modified) = (local.is_dir(), local.modified().ok()?);
    let size = if is_folder { 0 } else { local.len() };
    Some(Status { is_folder, size, modified, local: Some(local), hdfs: None })
}

pub(crate) fn entries(folder: &Path) -> Result<Vec<(OsString, Status)>> {
    let with_status = |name: OsString| status(&folder.join(&name)).map(|status| (name, status));
    Ok(entry_names(folder)?.into_iter().filter_map(with_status).collect())
}

pub(crate) fn visible_names(folder: &Path) -> Vec<(OsString, bool)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| (entry.file_name(), entry.file_type().is_ok_and(|it| it.is_dir()))).collect()
}

pub(crate) fn data_files(folder: &Path, recursive: bool) -> Result<Vec<DataFile>> {
    let mut files = Vec::new();
    match if_found(fs::metadata(folder)).context("read", folder)? {
        Some(metadata) if metadata.is_dir() => collect(folder, recursive, 0, &mut files)?,
        Some(metadata) => files.push(data_file(folder.to_owned(), &metadata)?),
        None => {}
    }
    Ok(files)
}

fn collect(folder: &Path, recursive: bool, depth: usize, files: &mut Vec<DataFile>) -> Result<()> {
    if depth > MAX_FOLDER_DEPTH {
        return refuse(format!("{} is more than {MAX_FOLDER_DEPTH} folders deep", folder.display()));
    }
    for name in entry_names(folder)?.into_iter().filter(|name| is_data(name)) {
        let path = folder.join(name);
        let metadata = fs::metadata(&path).context("read", &path)?;
        if metadata.is_file() {
            files.push(data_file(path, &metadata)?);
        } else if !metadata.is_dir() {
            return refuse(format!("{} is not a regular file", path.display()));
        } else if recursive {
            collect(&path, recursive, depth + 1, files)?;
        } else {
            return refuse_subfolder(&Location::Local(path));
        }
    }
    Ok(())
}

pub(crate) fn data_file(path: PathBuf, metadata: &Metadata) -> Result<DataFile> {
    let modified = metadata.modified().context("read", &path)?;
    Ok(DataFile { path: Location::Local(path), size: metadata.len(), modified })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_only_data() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("_temporary")).unwrap();
        for name in ["b", "a.lzo", "a.lzo.index", "_SUCCESS", ".b.crc", "_temporary/c"] {
            fs::write(folder.path().join(name), "x").unwrap();
        }
        let count = |recursive| data_files(folder.path(), recursive).map(|files| files.len());
        assert_eq!(count(false).unwrap(), 2);
        fs::rename(folder.path().join("_temporary"), folder.path().join("sub")).unwrap();
        assert!(count(false).unwrap_err().to_string().contains("sub is a folder"));
        assert_eq!(count(true).unwrap(), 3);
    }
}
