//! Checks each part that stands in a library's place against that library, on random inputs.

#![cfg(test)]

mod codecs;
#[path = "../files.rs"]
mod files;
mod formats;
mod hiveql;
mod json_members;
#[path = "../random.rs"]
mod random;
mod xpath;
