//! Reading tables.

mod file;

pub(crate) use file::CountedFile;
