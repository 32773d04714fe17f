//! combdb.
