//! Reads an object by ranges.

use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use combdb_remote::{Reader, Source, Task};
use object_store::{GetOptions, ObjectStore};

use crate::error::{failure, from_store};
use crate::{Key, S3};

struct Version {
    s3: S3,
    key: Key,
    size: u64,
    /// From the first answer.
    e_tag: Arc<OnceLock<Option<String>>>,
}

impl S3 {
    /// Sends no request. `size` is the one that was listed.
    pub fn reader(&self, key: Key, size: u64) -> Reader {
        // The list keeps this copy, which must not keep the list.
        let s3 = Self { opened: Arc::default(), listing: None, ..self.clone() };
        self.opened.reader(key.to_string(), size, Version { s3, key, size, e_tag: Arc::default() })
    }
}

impl Source for Version {
    fn fetch(&self, range: Range<u64>) -> io::Result<Task<Bytes>> {
        let (size, e_tag) = (self.size, self.e_tag.clone());
        self.s3.start(&self.key, async move |bucket, key| {
            let options = GetOptions::new().with_range(Some(range.clone()));
            let found = bucket.store.get_opts(&key.for_store()?, options).await.map_err(from_store)?;
            if found.meta.size != size || *e_tag.get_or_init(|| found.meta.e_tag.clone()) != found.meta.e_tag {
                return Err(failure("the object was replaced while it was being read"));
            }
            let bytes = found.bytes().await.map_err(from_store)?;
            if bytes.len() as u64 == range.end - range.start {
                Ok(bytes)
            } else {
                Err(io::ErrorKind::UnexpectedEof.into())
            }
        })
    }
}
