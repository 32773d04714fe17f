//! Files that a streaming writer has not closed.
//!
//! At each commit such a writer adds a footer to its file, and the file's length to a side file. Whatever follows the
//! last of those lengths is unfinished.

use std::collections::HashMap;
use std::sync::Arc;

use combdb_formats::{ByteSource, Prefix};
use combdb_fs::{DataFile, FileSystem, Location};
use serde::{Deserialize, Serialize};

use crate::base::{Activity, CountedFile};
use crate::{Error, Result};

const SIDE_SUFFIX: &str = "_flush_length";

/// A file, and how much of it counts.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct FlushedFile {
    pub listed: DataFile,
    pub length: u64,
}

impl FlushedFile {
    pub fn open(&self, activity: &Arc<Activity>) -> Result<Arc<dyn ByteSource>> {
        Ok(Prefix::of(Arc::new(CountedFile::open(&self.listed, activity)?), self.length))
    }
}

/// Takes the side files out of a folder's `listed` files, and returns the length that each gives its data file.
pub(super) fn take_lengths(files: &FileSystem, listed: &mut Vec<DataFile>) -> Result<HashMap<Location, u64>> {
    let data_path = |side: &DataFile| Some(side.path.with_name(side.path.name().to_str()?.strip_suffix(SIDE_SUFFIX)?));
    let sides: Vec<_> = listed.extract_if(.., |file| data_path(file).is_some()).collect();
    let mut lengths = HashMap::new();
    for side in sides {
        let path = data_path(&side).unwrap_or_default();
        let size = listed.iter().find(|file| file.path == path).map_or(0, |file| file.size);
        let mut bytes = Vec::new();
        files.read_into(&side, &mut bytes)?;
        // The last length may be half written.
        let problem = match bytes.as_chunks().0.last().copied().map(u64::from_be_bytes) {
            Some(length) if length > size => format!("it counts {length} bytes, but its data file has only {size}"),
            None if size > 0 => "it holds no length".to_owned(),
            length => {
                lengths.insert(path, length.unwrap_or(0));
                continue;
            }
        };
        return Err(Error::io(&side.path, format!("{problem}; copy both files again")));
    }
    Ok(lengths)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn length_of_100_bytes(side: &[u8]) -> Result<u64> {
        let (folder, files) = (tempfile::tempdir().unwrap(), FileSystem::default());
        std::fs::write(folder.path().join("bucket_00000"), [0; 100]).unwrap();
        std::fs::write(folder.path().join("bucket_00000_flush_length"), side).unwrap();
        let mut listed = files.data_files(&Location::new(folder.path()), false)?;
        let lengths = take_lengths(&files, &mut listed)?;
        assert_eq!(listed.len(), 1);
        Ok(lengths[&listed[0].path])
    }

    #[test]
    fn the_last_whole_length_counts() {
        let side = [0_u64, 40, 70, 200].map(u64::to_be_bytes).concat();
        assert_eq!(length_of_100_bytes(&side[..8]).unwrap(), 0);
        assert_eq!(length_of_100_bytes(&side[..24]).unwrap(), 70);
        assert_eq!(length_of_100_bytes(&side[..31]).unwrap(), 70);
        assert!(length_of_100_bytes(&side).unwrap_err().message().contains("has only 100"));
        assert!(length_of_100_bytes(&[]).unwrap_err().message().contains("no length"));
    }
}
