//! Which objects there are. object_store's listing drops the slash that tells a marker from an empty file.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::SystemTime;

use chrono::DateTime;
use combdb_remote::in_parallel;
use percent_encoding::percent_decode_str;
use roxmltree::Node;
use serde::{Deserialize, Serialize};

use crate::error::{KeyContext, failure};
use crate::request::{Request, children, is_truncated, parse, text};
use crate::{Key, Result, S3};

/// One page of a common listing is worth trying in place of this many listings of one folder each.
const FOLDERS_PER_PAGE: usize = 32;
/// SeaweedFS 4.18 counts emptied folders against a page's size, and then calls the short page the last. So no folder
/// is judged by a smaller page than this, and after a last page of this many keys, it is asked whether more follow.
const TRUSTED_PAGE: usize = 100;
/// EMR and Hadoop's first S3 client mark a folder with an empty file beside it.
const OLD_MARKER: &str = "_$folder$";

/// Two listings give equal objects only if nothing has been written to the key between them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Object {
    pub key: Key,
    pub size: u64,
    pub modified: SystemTime,
    e_tag: String,
}

impl Object {
    pub fn is_file(&self) -> bool {
        !self.key.is_marker() && !self.key.name.ends_with(OLD_MARKER)
    }
}

pub enum Entry {
    File(Object),
    Folder,
}

/// All that was at and below some keys.
#[derive(Default)]
pub(crate) struct Listing {
    roots: BTreeSet<Key>,
    objects: BTreeMap<Key, Object>,
}

impl Listing {
    fn covers(&self, key: &Key) -> bool {
        let ends = key.name.match_indices('/').map(|(end, _)| end).chain([0, key.name.len()]);
        ends.map(|end| Key { bucket: key.bucket.clone(), name: key.name[..end].to_owned() })
            .any(|above| self.roots.contains(&above))
    }

    fn below<'a>(&'a self, folder: &Key) -> impl Iterator<Item = &'a Object> {
        let start = folder.as_folder();
        self.objects
            .range(start.clone()..)
            .map(|(_, object)| object)
            .take_while(move |it| it.key.after(&start).is_some())
    }
}

#[derive(Default)]
struct Pages {
    objects: Vec<Object>,
    folders: Vec<String>,
    is_whole: bool,
}

impl S3 {
    /// Lists these folders or files at once. The handle that comes back answers for them from memory.
    pub fn with_listed(&self, mut keys: Vec<Key>) -> Result<Self> {
        if keys.iter().all(|key| self.listed(key).is_some()) {
            return Ok(self.clone());
        }
        let mut listing = Listing::default();
        keys.sort_unstable();
        keys.retain(|key| !listing.covers(key) && listing.roots.insert(key.clone()));
        for keys in keys.chunk_by(|a, b| a.bucket == b.bucket) {
            let objects = match self.list_together(keys) {
                Some(objects) => objects,
                None => in_parallel(keys, |key| self.objects(key))?.concat(),
            };
            listing.objects.extend(objects.into_iter().map(|object| (object.key.clone(), object)));
        }
        Ok(Self { listing: Some(Arc::new(listing)), ..self.clone() })
    }

    /// The objects that have just these keys.
    pub fn find<'a>(&self, keys: impl IntoIterator<Item = &'a Key>) -> Result<BTreeMap<Key, Object>> {
        let wanted: BTreeSet<_> = keys.into_iter().cloned().collect();
        let mut found = Vec::new();
        for keys in Vec::from_iter(wanted.iter().cloned()).chunk_by(|a, b| a.bucket == b.bucket) {
            match self.list_together(keys) {
                Some(objects) => found.extend(objects),
                None => found.extend(in_parallel(keys, |key| self.object(key))?.into_iter().flatten()),
            }
        }
        Ok(found.into_iter().filter(|it| wanted.contains(&it.key)).map(|it| (it.key.clone(), it)).collect())
    }

    /// Many small partitions fit in a few pages of what their names have in common. `None` if they do not, or if the
    /// user may not list that much.
    fn list_together(&self, sorted: &[Key]) -> Option<Vec<Object>> {
        let (first, last) = (sorted.first()?, sorted.last()?);
        let common = first.name.chars().zip(last.name.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a).collect();
        let most_pages = Some(sorted.len() / FOLDERS_PER_PAGE).filter(|pages| *pages > 0)? + 1;
        let pages = self.list(&Key { name: common, ..first.clone() }, None, most_pages).ok()?;
        pages.is_whole.then_some(pages.objects)
    }

    fn listed(&self, key: &Key) -> Option<&Listing> {
        self.listing.as_deref().filter(|listing| listing.covers(key))
    }

    /// Every object below a folder, with markers; or else the file at that key.
    pub fn objects(&self, key: &Key) -> Result<Vec<Object>> {
        let below = match self.listed(key) {
            Some(listing) => listing.below(key).cloned().collect(),
            None => self.list(&key.as_folder(), None, usize::MAX).context("list", key)?.objects,
        };
        if below.is_empty() { Ok(Vec::from_iter(self.file_in_place_of(key)?)) } else { Ok(below) }
    }

    /// For a folder that has listed as empty. A policy that opens `t/*` does not let `t` be looked for.
    pub fn file_in_place_of(&self, folder: &Key) -> Result<Option<Object>> {
        self.object(folder)
            .or_else(|error| if error.source.kind() == ErrorKind::PermissionDenied { Ok(None) } else { Err(error) })
    }

    /// The object with just this key, which sorts before all others that start with it.
    pub fn object(&self, key: &Key) -> Result<Option<Object>> {
        Ok(match self.listed(key) {
            Some(listing) => listing.objects.get(key).cloned(),
            None if key.name.is_empty() => None,
            None => self.first(key, 1)?.filter(|object| object.key == *key),
        })
    }

    pub fn check_reachable(&self, folder: &Key) -> Result<()> {
        self.first(&folder.as_folder(), 1).map(drop)
    }

    fn first(&self, start: &Key, page_size: usize) -> Result<Option<Object>> {
        let request = Request::about(start).query("max-keys", &page_size.to_string());
        let (mut pages, mut token) = (Pages::default(), None);
        while pages.objects.is_empty() && !pages.is_whole {
            self.add_page(request.clone(), &start.bucket, &mut token, &mut pages).context("list", start)?;
        }
        Ok(pages.objects.into_iter().next())
    }

    pub fn entry(&self, key: &Key) -> Result<Option<Entry>> {
        let has_objects = match self.listed(key) {
            Some(listing) => listing.below(key).next().is_some(),
            None => self.first(&key.as_folder(), TRUSTED_PAGE)?.is_some(),
        };
        Ok(if has_objects || key.name.is_empty() {
            Some(Entry::Folder)
        } else {
            self.file_in_place_of(key)?.map(Entry::File)
        })
    }

    /// What is directly in a folder, by name.
    pub fn entries(&self, folder: &Key) -> Result<BTreeMap<String, Entry>> {
        let start = folder.as_folder();
        let Pages { objects, folders, .. } = match self.listed(folder) {
            Some(listing) => Pages { objects: listing.below(folder).cloned().collect(), ..Pages::default() },
            // Only the keys themselves prove that a subfolder still holds any, so they are tried first.
            None => match self.list(&start, None, 1).context("list", folder)? {
                whole if whole.is_whole => whole,
                _ => self.list(&start, Some("/"), usize::MAX).context("list", folder)?,
            },
        };
        let folders = folders.iter().filter_map(|folder| folder.strip_prefix(&start.name)?.strip_suffix('/'));
        let mut entries: BTreeMap<_, _> = folders.map(|name| (name.to_owned(), Entry::Folder)).collect();
        for object in objects {
            let rest = object.key.after(&start).unwrap_or_default();
            match rest.split_once('/') {
                Some((name, _)) => drop(entries.insert(name.to_owned(), Entry::Folder)),
                None if object.is_file() => drop(entries.entry(rest.to_owned()).or_insert(Entry::File(object))),
                None => {}
            }
        }
        // As parts of a path, these would name another folder.
        match ["", ".", ".."].into_iter().find(|name| entries.contains_key(*name)) {
            Some(name) => Err(failure(format!("it holds a folder named '{name}'; rename it"))).context("list", folder),
            None => Ok(entries),
        }
    }

    fn list(&self, start: &Key, delimiter: Option<&str>, most_pages: usize) -> io::Result<Pages> {
        let request = delimiter.iter().fold(Request::about(start), |request, text| request.query("delimiter", text));
        let (mut pages, mut token) = (Pages::default(), None);
        let (mut asked, mut resumed_after) = (request.clone(), None);
        for _ in 0..most_pages {
            let before = pages.objects.len();
            self.add_page(asked.clone(), &start.bucket, &mut token, &mut pages)?;
            if pages.is_whole {
                let last =
                    pages.objects[before..].iter().skip(TRUSTED_PAGE - 1).next_back().map(|last| last.key.name.clone());
                let Some(last) = last.filter(|last| resumed_after.as_ref() != Some(last)) else { break };
                (asked, pages.is_whole) = (request.clone().query("start-after", &last), false);
                resumed_after = Some(last);
            }
        }
        // Not every server keeps to the order of the keys.
        pages.objects.sort_by(|a, b| a.key.cmp(&b.key));
        pages.objects.dedup_by(|a, b| a.key == b.key);
        Ok(pages)
    }

    fn add_page(
        &self,
        request: Request,
        bucket: &str,
        token: &mut Option<String>,
        pages: &mut Pages,
    ) -> io::Result<()> {
        let request = token.iter().fold(request, |request, token| request.query("continuation-token", token));
        parse(&request.query("list-type", "2").query("encoding-type", "url").send(self)?, "ListBucketResult", |page| {
            // XML cannot hold a control character, and a key can.
            let is_encoded = text(page, "EncodingType").is_ok_and(|encoding| encoding == "url");
            let name = |node, tag| match text(node, tag)? {
                name if is_encoded => Ok(percent_decode_str(&name.replace('+', " ")).decode_utf8_lossy().into_owned()),
                name => Ok::<_, io::Error>(name.to_owned()),
            };
            for node in children(page, "Contents") {
                pages.objects.push(object(Key { bucket: bucket.to_owned(), name: name(node, "Key")? }, node)?);
            }
            for node in children(page, "CommonPrefixes") {
                pages.folders.push(name(node, "Prefix")?);
            }
            pages.is_whole = !is_truncated(page);
            let next = (!pages.is_whole).then(|| text(page, "NextContinuationToken").map(str::to_owned)).transpose()?;
            if next.is_some() && next == *token {
                return Err(failure("S3 gave the same page twice"));
            }
            *token = next;
            Ok(())
        })
    }
}

fn object(key: Key, node: Node) -> io::Result<Object> {
    Ok(Object {
        key,
        size: text(node, "Size")?.parse().map_err(failure)?,
        modified: DateTime::parse_from_rfc3339(text(node, "LastModified")?).map_err(failure)?.into(),
        e_tag: text(node, "ETag").unwrap_or_default().to_owned(),
    })
}
