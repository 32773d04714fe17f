//! Changes objects without moving their bytes through this machine.

use std::cmp::Reverse;
use std::io::{self, ErrorKind};

use combdb_remote::in_parallel;
use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use object_store::{Attribute, GetOptions, ObjectStore, ObjectStoreExt};

use crate::error::{KeyContext, failure, from_store};
use crate::request::{Request, children, escaped_path, is_truncated, parse, text};
use crate::upload::MOST_PARTS;
use crate::{Key, Result, S3};

/// A larger object is copied in parts: they go at once, a single copy stops at 5 GB, and they can be called off.
const PART_BYTES: u64 = 64 << 20;
const KEYS_PER_DELETE: usize = 1000;
const AUTHOR: &str = "combdb-commit";
const AUTHOR_HEADER: &str = "x-amz-meta-combdb-commit";

impl S3 {
    /// Copies an object to a key that must be free, and records its `author` on the copy.
    pub fn copy(&self, from: &Key, size: u64, to: &Key, author: &str) -> Result<()> {
        let copy = || {
            // Dots or doubled slashes in a URL would name another key.
            from.for_store().and(to.for_store())?;
            let source = ("x-amz-copy-source", escaped_path(&format!("{}/{}", from.bucket, from.name)));
            let mut headers = self.bucket(&to.bucket)?.encryption.clone();
            headers.push((AUTHOR_HEADER, author.to_owned()));
            if size > PART_BYTES {
                return self.copy_in_parts(source, size, to, headers);
            }
            headers.extend([source, ("x-amz-metadata-directive", "REPLACE".to_owned())]);
            self.send_unless_taken(Request::new(Method::PUT, to).headers(headers))
        };
        match copy() {
            // A request that is sent again finds the work of its first attempt.
            Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => {
                match self.author(to)?.is_some_and(|found| found == author) {
                    true => Ok(()),
                    false if error.kind() == ErrorKind::NotFound => Err(error).context("copy", from),
                    false => Err(failure("another program has just written it; try again")).context("write", to),
                }
            }
            result => result.context("write", to),
        }
    }

    fn copy_in_parts(
        &self,
        source: (&'static str, String),
        size: u64,
        to: &Key,
        headers: Vec<(&'static str, String)>,
    ) -> io::Result<()> {
        let started = Request::new(Method::POST, to).query("uploads", "").headers(headers).send(self)?;
        let id = parse(&started, "InitiateMultipartUploadResult", |root| Ok(text(root, "UploadId")?.to_owned()))?;
        let step = PART_BYTES.max(size.div_ceil(MOST_PARTS as u64));
        let parts = in_parallel(&Vec::from_iter(1..=size.div_ceil(step)), |number| {
            let range =
                ("x-amz-copy-source-range", format!("bytes={}-{}", (number - 1) * step, size.min(number * step) - 1));
            let request = Request::new(Method::PUT, to).query("partNumber", &number.to_string()).query("uploadId", &id);
            parse(&request.headers([source.clone(), range]).send(self)?, "CopyPartResult", |root| {
                Ok(format!("<Part><PartNumber>{number}</PartNumber><ETag>{}</ETag></Part>", text(root, "ETag")?))
            })
        })?;
        let body = format!("<CompleteMultipartUpload>{}</CompleteMultipartUpload>", parts.concat());
        self.send_unless_taken(Request::new(Method::POST, to).query("uploadId", &id).body(body))
    }

    /// Not every server can check that the key is still free.
    fn send_unless_taken(&self, request: Request) -> io::Result<()> {
        match request.clone().headers([("if-none-match", "*".to_owned())]).send(self) {
            Err(error) if error.kind() == ErrorKind::Unsupported => request.send(self),
            result => result,
        }
        .map(drop)
    }

    /// Calls off a copy in parts, so that it can no longer be completed.
    pub fn abort_copy(&self, to: &Key, size: u64) -> Result<()> {
        if size > PART_BYTES { self.abort_uploads(to, |name| name == to.name) } else { Ok(()) }
    }

    /// What [`Self::copy`] recorded, if it made the object.
    pub fn author(&self, key: &Key) -> Result<Option<String>> {
        let found = self.call(key, async |bucket, key| {
            let found = bucket.store.get_opts(&key.for_store()?, GetOptions::new().with_head(true)).await;
            Ok(found.map_err(from_store)?.attributes.get(&Attribute::Metadata(AUTHOR.into())).map(|it| it.to_string()))
        });
        unless(found, &[ErrorKind::NotFound]).context("read", key)
    }

    /// Makes a folder exist while it is empty.
    pub fn mark_folder(&self, folder: &Key) -> Result<()> {
        let put = self.call(&folder.as_folder(), async |bucket, key| {
            bucket.store.put(&key.for_store()?, Vec::new().into()).await.map(drop).map_err(from_store)
        });
        put.context("create the folder", folder)
    }

    /// Markers go last, the deepest first, for servers that keep real folders.
    pub fn delete<'a>(&self, keys: impl IntoIterator<Item = &'a Key>) -> Result<()> {
        let mut keys = Vec::from_iter(keys);
        keys.sort_unstable_by_key(|key| (&key.bucket, key.is_marker(), Reverse(&key.name)));
        keys.dedup();
        let is_one_request = keys.len() <= KEYS_PER_DELETE;
        for keys in keys.chunk_by(|a, b| a.bucket == b.bucket && (is_one_request || a.is_marker() == b.is_marker())) {
            in_parallel(&Vec::from_iter(keys.chunks(KEYS_PER_DELETE)), |keys| {
                let paths =
                    keys.iter().map(|key| key.for_store().context("remove", key)).collect::<Result<Vec<_>>>()?;
                let delete = self.call(keys[0], async |bucket, _| {
                    let deleted = bucket.store.delete_stream(stream::iter(paths).map(Ok).boxed());
                    deleted.try_collect::<Vec<_>>().await.map_err(from_store)
                });
                delete.context("remove", keys[0])
            })?;
        }
        Ok(())
    }

    /// Calls off the unfinished uploads to keys that start as this one does. Their parts are in no listing, and are
    /// paid for. Without the right to list them, they are left to the bucket's lifecycle rule.
    pub fn abort_uploads(&self, start: &Key, is_ours: impl Fn(&str) -> bool) -> Result<()> {
        let abort = || {
            let mut request = Some(Request::about(start));
            while let Some(asked) = request.take() {
                let mut uploads = Vec::new();
                parse(&asked.query("uploads", "").send(self)?, "ListMultipartUploadsResult", |page| {
                    for upload in children(page, "Upload") {
                        let key = Key { name: text(upload, "Key")?.to_owned(), ..start.clone() };
                        if key.after(start).is_some() && is_ours(&key.name) {
                            uploads
                                .push(Request::new(Method::DELETE, &key).query("uploadId", text(upload, "UploadId")?));
                        }
                    }
                    if is_truncated(page) {
                        let next =
                            Request::about(start).query("key-marker", text(page, "NextKeyMarker").unwrap_or_default());
                        request = Some(next.query("upload-id-marker", text(page, "NextUploadIdMarker")?));
                    }
                    Ok(())
                })?;
                in_parallel(&uploads, |upload| unless(upload.clone().send(self), &[ErrorKind::NotFound]))?;
            }
            Ok(())
        };
        unless(abort(), &[ErrorKind::PermissionDenied, ErrorKind::Unsupported]).context("end the uploads to", start)
    }
}

fn unless<T: Default>(result: io::Result<T>, harmless: &[ErrorKind]) -> io::Result<T> {
    result.or_else(|error| if harmless.contains(&error.kind()) { Ok(T::default()) } else { Err(error) })
}
