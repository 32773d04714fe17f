//! Lists, reads, writes and copies S3 objects, as files in folders.
//!
//! A path such as `s3a://bucket/t/000000_0` names a [`Key`]. A folder is the keys below its path; an empty one is a
//! marker, a key that ends in a slash, as in Hadoop.
//!
//! Every call on [`S3`] blocks, and may be made from any thread: the requests run on threads of their own. Reads,
//! uploads and deletes are object_store's. Listings and copies need more than it offers, and are sent through its
//! signer and its HTTP client (`request`).

#![forbid(unsafe_code)]

mod answers;
mod bucket;
mod client;
mod copy;
mod error;
mod key;
mod list;
mod read;
mod request;
mod settings;
mod upload;

pub use client::S3;
pub use error::{Error, Result};
pub use key::Key;
pub use list::{Entry, Object};
pub use settings::{DEFAULT_ATTEMPTS, DEFAULT_CONNECTIONS, DEFAULT_PART_SIZE, S3Settings, is_secret, parse_size};
pub use upload::Upload;
