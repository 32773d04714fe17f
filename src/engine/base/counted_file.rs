//! A table's file as a byte source.

use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use combdb_formats::{ByteSource, Parsed};
use combdb_fs::{DataFile, OpenFile};

use super::Activity;
use crate::Result;

/// An open file that counts what is read from it. It stops reading once its statement is cancelled.
pub(crate) struct CountedFile {
    file: OpenFile,
    name: String,
    listed: DataFile,
    parsed: OnceLock<Arc<Parsed>>,
    is_counted: bool,
    activity: Arc<Activity>,
}

impl CountedFile {
    /// Keeps the size that the file had when it was listed, so that all of its splits agree on where it ends.
    pub fn open(listed: &DataFile, activity: &Arc<Activity>) -> Result<Self> {
        let (file, name) = (activity.files().open(listed)?, listed.path.to_string());
        Ok(Self {
            file,
            name,
            listed: listed.clone(),
            parsed: OnceLock::new(),
            is_counted: true,
            activity: activity.clone(),
        })
    }

    /// For a look that only guides a plan.
    pub fn uncounted(self) -> Self {
        Self { is_counted: false, ..self }
    }
}

impl ByteSource for CountedFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn size(&self) -> u64 {
        self.listed.size
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.activity.check_cancelled().map_err(io::Error::other)?;
        self.activity.bytes_read.add(if self.is_counted { buffer.len() as u64 } else { 0 });
        self.file.read_exact_at(buffer, offset)
    }

    fn is_remote(&self) -> bool {
        self.listed.path.is_remote()
    }

    fn parsed(&self) -> Option<&Parsed> {
        Some(self.parsed.get_or_init(|| self.activity.parsed(&self.listed)))
    }

    fn will_read(&self, ranges: &[Range<u64>]) {
        self.file.will_read(ranges);
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;
    use std::time::SystemTime;

    use super::*;

    fn read_after(change: impl Fn(&Path), is_open: bool) -> combdb_formats::Result<Vec<u8>> {
        let (folder, activity) = (tempfile::tempdir().unwrap(), Arc::<Activity>::default());
        let path = folder.path().join("rows");
        fs::write(&path, "11\n11\n").unwrap();
        fs::File::open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        let listed = activity.files().file(&combdb_fs::Location::new(&path)).unwrap();
        let open = || CountedFile::open(&listed, &activity).unwrap();
        let early = is_open.then(open);
        change(&path);
        Ok(early.unwrap_or_else(open).read(0..listed.size)?.into())
    }

    #[test]
    fn a_file_gives_its_listed_bytes_or_fails() {
        for text in ["1\n", "22\n22\n", "1234\n1234\n"] {
            let rewrite = |path: &Path| fs::write(path, text).unwrap();
            let replace = |path: &Path| {
                rewrite(&path.with_extension("new"));
                fs::rename(path.with_extension("new"), path).unwrap();
            };
            for outcome in [read_after(rewrite, false), read_after(rewrite, true), read_after(replace, false)] {
                assert!(outcome.unwrap_err().to_string().contains("replaced or changed"), "{text}");
            }
            assert_eq!(read_after(replace, true).unwrap(), b"11\n11\n");
        }
    }
}
