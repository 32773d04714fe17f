//! HiveQL scripts, statements and types.
