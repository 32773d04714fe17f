//! The files of transactional tables.

use std::ops::Range;
use std::sync::Arc;

use crate::{Batches, ByteSource, Error, FileFormat, FileWriter, Output, Result, Scan};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowId {
    pub write_id: i64,
    pub bucket: i32,
    pub row_id: i64,
}

pub fn read(_: &FileFormat, _: Arc<dyn ByteSource>, _: Range<u64>, _: &Scan, _first_id: RowId) -> Result<Batches> {
    Err(Error::invalid("transactional files are not supported"))
}

pub fn write(_: &FileFormat, _: Output) -> Result<Box<dyn FileWriter>> {
    Err(Error::invalid("transactional files are not supported"))
}
