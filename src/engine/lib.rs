//! Sessions, commands, scans and writes.
