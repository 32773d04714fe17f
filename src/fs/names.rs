//! Which files hold data, by their names.

use std::ffi::{OsStr, OsString};

/// Follows the name of the lzop file that it indexes.
const INDEX_SUFFIX: &str = ".index";

/// Whether Hive skips a file or folder of this name.
pub fn is_hidden(name: &OsStr) -> bool {
    matches!(name.as_encoded_bytes().first(), Some(b'_' | b'.'))
}

/// The name of the index that belongs beside a data file, if its format has one.
pub fn index_name(name: &OsStr) -> Option<OsString> {
    name.as_encoded_bytes().ends_with(b".lzo").then(|| [name, INDEX_SUFFIX.as_ref()].into_iter().collect())
}

pub(crate) fn is_data(name: &OsStr) -> bool {
    let indexed = name.as_encoded_bytes().strip_suffix(INDEX_SUFFIX.as_bytes());
    !is_hidden(name) && !indexed.is_some_and(|indexed| indexed.ends_with(b".lzo"))
}
