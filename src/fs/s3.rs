//! S3's objects, as files in folders.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::time::SystemTime;

use combdb_s3::{Entry, Key, Object, S3};

use crate::file_system::refuse_subfolder;
use crate::names::is_data;
use crate::{DataFile, IoContext, Location, Result, Status, refuse};

pub(crate) fn status(entry: Entry) -> Status {
    match entry {
        Entry::File(Object { size, modified, .. }) => {
            Status { is_folder: false, size, modified, local: None, hdfs: None }
        }
        Entry::Folder => Status { is_folder: true, size: 0, modified: SystemTime::UNIX_EPOCH, local: None, hdfs: None },
    }
}

pub(crate) fn entries(s3: &S3, folder: &Location) -> Result<Vec<(OsString, Status)>> {
    Ok(s3.entries(&folder.key()?)?.into_iter().map(|(name, entry)| (name.into(), status(entry))).collect())
}

pub(crate) fn data_files(s3: &S3, folder: &Location, recursive: bool) -> Result<Vec<DataFile>> {
    let (top, mut files) = (folder.key()?, Vec::new());
    let start = top.as_folder();
    for Object { key, size, modified, .. } in s3.objects(&top)?.into_iter().filter(Object::is_file) {
        let path = match key.after(&start) {
            None => folder.clone(),
            Some(below) if !below.split('/').all(|name| is_data(name.as_ref())) => continue,
            Some(below) if below.split('/').any(str::is_empty) => {
                return refuse(format!("{key} has two slashes in a row; rename it"));
            }
            Some(below) => match below.split_once('/') {
                Some((subfolder, _)) if !recursive => return refuse_subfolder(&folder.join(subfolder)),
                _ => folder.join(below),
            },
        };
        files.push(DataFile { path, size, modified });
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(files)
}

pub(crate) fn data_file(s3: &S3, location: &Location) -> Result<DataFile> {
    let missing = || io::Error::new(io::ErrorKind::NotFound, "No such file or directory");
    let Object { size, modified, .. } = s3.object(&location.key()?)?.ok_or_else(missing).at("read", location)?;
    Ok(DataFile { path: location.clone(), size, modified })
}

pub(crate) fn remove_tree(s3: &S3, folder: &Key) -> Result<()> {
    let objects = s3.objects(folder)?;
    let markers: BTreeSet<_> = objects.iter().flat_map(|object| object.key.markers_from(folder)).collect();
    Ok(s3.delete(objects.iter().map(|object| &object.key).chain(&markers))?)
}

pub(crate) fn remove_if_empty(s3: &S3, folder: &Key) -> Result<()> {
    if !folder.name.is_empty() && s3.entries(folder)?.is_empty() {
        s3.delete([&folder.as_folder()])?;
    }
    Ok(())
}
