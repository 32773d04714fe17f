//! Hadoop's containers, SequenceFile and RCFile, which share a header and sync markers.

pub(crate) mod rcfile;
pub mod sequencefile;
mod sync;
