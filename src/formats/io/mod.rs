//! Where bytes come from and go to, and the encodings of numbers that several formats share.

pub(crate) mod cursor;
pub(crate) mod groups;
pub mod parallel;
pub(crate) mod source;
pub mod wire;
pub(crate) mod writable;
pub(crate) mod write;
