//! Lists the folders of HDFS.

use std::ffi::OsString;
use std::io;
use std::time::{Duration, SystemTime};

use combdb_hdfs::{FileStatus, Hdfs};

use crate::file_system::refuse_subfolder;
use crate::names::is_data;
use crate::{Attributes, DataFile, IoContext, Location, Result, Status};

fn converted(found: &FileStatus) -> Status {
    let time = |milliseconds| SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds);
    let attributes = Attributes {
        mode: found.permission.into(),
        owner: found.owner.clone(),
        group: found.group.clone(),
        replicas: found.replication.unwrap_or(0),
        block_bytes: found.blocksize.unwrap_or(0),
        accessed: time(found.access_time),
    };
    let (size, modified) = (found.length as u64, time(found.modification_time));
    Status { is_folder: found.isdir, size, modified, local: None, hdfs: Some(Box::new(attributes)) }
}

pub(crate) fn status(hdfs: &Hdfs, location: &Location) -> Result<Option<Status>> {
    Ok(hdfs.status(&location.hdfs_path()?).at("read", location)?.as_ref().map(converted))
}

/// A file holds one entry, with no name.
fn listing(hdfs: &Hdfs, folder: &Location) -> Result<Vec<(OsString, Status)>> {
    let path = folder.hdfs_path()?;
    let name =
        |found: &FileStatus| found.path.get(path.path.len()..).unwrap_or_default().trim_start_matches('/').into();
    let listing = hdfs.list(&path).at("list", folder)?.unwrap_or_default();
    Ok(listing.iter().map(|found| (name(found), converted(found))).collect())
}

pub(crate) fn entries(hdfs: &Hdfs, folder: &Location) -> Result<Vec<(OsString, Status)>> {
    Ok(listing(hdfs, folder)?.into_iter().filter(|(name, _)| !name.is_empty()).collect())
}

pub(crate) fn data_files(hdfs: &Hdfs, folder: &Location, recursive: bool) -> Result<Vec<DataFile>> {
    let mut files = Vec::new();
    for (name, Status { is_folder, size, modified, .. }) in listing(hdfs, folder)? {
        let path = if name.is_empty() { folder.clone() } else { folder.join(&name) };
        match is_folder {
            _ if !is_data(&name) => {}
            false => files.push(DataFile { path, size, modified }),
            true if recursive => files.extend(data_files(hdfs, &path, recursive)?),
            true => return refuse_subfolder(&path),
        }
    }
    Ok(files)
}

pub(crate) fn data_file(hdfs: &Hdfs, location: &Location) -> Result<DataFile> {
    let missing = || io::Error::new(io::ErrorKind::NotFound, "No such file or directory");
    let Status { size, modified, .. } = status(hdfs, location)?.ok_or_else(missing).at("read", location)?;
    Ok(DataFile { path: location.clone(), size, modified })
}
