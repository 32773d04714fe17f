//! Many files as one.

use std::sync::Arc;

use crate::hadoop::{rcfile, sequencefile};
use crate::{ByteSource, Container, FileFormat, Output, Result, Scan, Written, text};

/// Files that are opened one at a time.
pub trait Files: Iterator<Item = Result<Arc<dyn ByteSource>>> {}

impl<I: Iterator<Item = Result<Arc<dyn ByteSource>>>> Files for I {}

impl FileFormat {
    /// Writes the rows of all the files, in order, with the codec that the properties choose.
    pub fn concatenate(&self, files: impl Files, output: Output) -> Result<Written> {
        let files = files.filter(|file| !file.as_ref().is_ok_and(|file| file.size() == 0));
        match self.container {
            Container::Text | Container::LzoText => return text::concatenate(self, files, output),
            Container::SequenceFile => return sequencefile::concatenate(self, files, output),
            Container::RcFile => return rcfile::concatenate(self, files, output),
            Container::Orc | Container::Parquet | Container::Avro => {}
        }
        let scan = Scan { projection: (0..self.columns.len()).collect(), ..Scan::default() };
        let mut writer = self.write(output)?;
        for file in files {
            let file = file?;
            self.read(file.clone(), 0..file.size(), &scan)?.try_for_each(|batch| writer.write(&batch?))?;
        }
        writer.close()
    }
}
