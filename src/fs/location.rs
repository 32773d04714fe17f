//! Where a file or folder is.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fmt, iter};

use combdb_hdfs::HdfsPath;
use combdb_s3::Key;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result, disk, refuse};

/// Amazon's and Hadoop's names for the same thing. The first is the one to compare.
const S3_SCHEMES: [&str; 2] = ["s3://", "s3a://"];
const HDFS_SCHEME: &str = "hdfs://";

/// A file or folder in one of the stores. It is shown and stored as a path or a URI.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    Local(PathBuf),
    /// The path starts with the bucket. The scheme stays as it was written, since Hive knows only `s3a://`.
    S3 {
        scheme: &'static str,
        path: PathBuf,
    },
    /// The path starts with the NameNode's `HOST:PORT`, or with a name service.
    Hdfs(PathBuf),
}

/// Nowhere: the location of a view.
impl Default for Location {
    fn default() -> Self {
        Self::Local(PathBuf::new())
    }
}

impl Location {
    /// Takes the text as it stands.
    pub fn new(text: impl AsRef<OsStr>) -> Self {
        for scheme in S3_SCHEMES {
            if let Some(path) = text.as_ref().as_bytes().strip_prefix(scheme.as_bytes()) {
                return Self::S3 { scheme, path: OsStr::from_bytes(path).into() };
            }
        }
        match text.as_ref().as_bytes().strip_prefix(HDFS_SCHEME.as_bytes()) {
            Some(path) => Self::Hdfs(OsStr::from_bytes(path).into()),
            None => Self::Local(text.as_ref().into()),
        }
    }

    /// Reads a URI that a user wrote, if it names S3 or a certain HDFS. As in Hadoop, `%` is no escape, and `.` and `..`
    /// are resolved. An error does not repeat the URI, which may hold keys.
    pub fn parse_remote(uri: &str) -> Option<Result<Self, &'static str>> {
        let starts = |scheme: &&str| uri.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
        match S3_SCHEMES.into_iter().find(starts) {
            Some(scheme) => Some(tidy_s3_path(&uri[scheme.len()..]).map(|path| Self::S3 { scheme, path })),
            None if ["s3:/", "s3a:/"].iter().any(starts) => Some(Err("an S3 path starts with s3:// or s3a://")),
            None if starts(&HDFS_SCHEME) => {
                let path = &uri[HDFS_SCHEME.len()..];
                (!path.is_empty() && !path.starts_with('/')).then(|| tidy_hdfs_path(path).map(Self::Hdfs))
            }
            None => None,
        }
    }

    fn path(&self) -> &Path {
        match self {
            Self::Local(path) | Self::S3 { path, .. } | Self::Hdfs(path) => path,
        }
    }

    fn with_path(&self, path: PathBuf) -> Self {
        match self {
            Self::Local(_) => Self::Local(path),
            Self::S3 { scheme, .. } => Self::S3 { scheme, path },
            Self::Hdfs(_) => Self::Hdfs(path),
        }
    }

    pub fn local_path(&self) -> Result<&Path> {
        match self {
            Self::Local(path) => Ok(path),
            _ => refuse(format!("{self} is not on this machine")),
        }
    }

    pub fn key(&self) -> Result<Key> {
        match self {
            Self::S3 { path, .. } if let Some(path) = path.to_str() => Ok(Key::new(path)),
            Self::S3 { .. } => refuse(format!("cannot use {self}: its name is not valid UTF-8")),
            _ => refuse(format!("{self} is not on S3")),
        }
    }

    pub(crate) fn hdfs_path(&self) -> Result<HdfsPath> {
        match self {
            Self::Hdfs(path) if let Some(path) = path.to_str() => {
                let (authority, path) = path.split_once('/').unwrap_or((path, ""));
                Ok(HdfsPath { authority: authority.to_owned(), path: format!("/{}", path.trim_end_matches('/')) })
            }
            Self::Hdfs(_) => refuse(format!("cannot use {self}: its name is not valid UTF-8")),
            _ => refuse(format!("{self} is not on HDFS")),
        }
    }

    /// The root of its HDFS, if it is on one.
    pub fn hdfs_root(&self) -> Option<Self> {
        matches!(self, Self::Hdfs(_)).then(|| self.with_path(self.names().take(1).collect()))
    }

    pub fn is_nowhere(&self) -> bool {
        self.path().as_os_str().is_empty()
    }

    /// Whether each look at it is a round trip over the network.
    pub fn is_remote(&self) -> bool {
        !matches!(self, Self::Local(_))
    }

    /// Whether one commit can remove a file here and give its name to another.
    pub fn can_be_replaced(&self) -> bool {
        !matches!(self, Self::S3 { .. })
    }

    /// Whether a commit can move a file from one to the other.
    pub fn is_in_store_of(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other) && self.hdfs_root() == other.hdfs_root()
    }

    /// As Hive prints it.
    pub fn uri(&self) -> String {
        match self {
            Self::Local(path) => format!("file:{}", path.display()),
            _ => self.to_string(),
        }
    }

    /// `None` unless it is valid UTF-8.
    pub fn to_text(&self) -> Option<String> {
        self.path().to_str().map(|_| self.to_string())
    }

    /// From the root, the bucket or the NameNode on.
    pub fn names(&self) -> impl Iterator<Item = &OsStr> {
        self.path().iter()
    }

    /// Empty for the root.
    pub fn name(&self) -> &OsStr {
        self.path().file_name().unwrap_or_default()
    }

    pub fn join(&self, below: impl AsRef<Path>) -> Self {
        self.with_path(self.path().join(below))
    }

    pub fn with_name(&self, name: impl AsRef<OsStr>) -> Self {
        self.with_path(self.path().with_file_name(name))
    }

    /// The file beside this one whose name is longer by `suffix`.
    pub fn with_suffix(&self, suffix: &str) -> Self {
        let mut path = self.path().to_owned();
        path.as_mut_os_string().push(suffix);
        self.with_path(path)
    }

    /// `None` for the root, and for a bucket.
    pub fn parent(&self) -> Option<Self> {
        Some(self.with_path(self.path().parent()?.into())).filter(|parent| !parent.is_nowhere())
    }

    /// The folder that holds it. The root and a bucket hold themselves.
    pub fn folder(&self) -> Self {
        self.parent().unwrap_or_else(|| self.clone())
    }

    /// Itself, and then the folders that hold it, from the nearest.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        iter::successors(Some(self.clone()), Self::parent)
    }

    /// The rest of the path, if this is `folder` or lies in it, however each is spelled.
    pub fn below(&self, folder: &Self) -> Option<&Path> {
        if self.is_in_store_of(folder) { self.path().strip_prefix(folder.path()).ok() } else { None }
    }

    pub fn is_within(&self, folder: &Self) -> bool {
        self.below(folder).is_some()
    }

    /// Every way to write it.
    pub fn spellings(&self) -> Vec<Self> {
        match self {
            Self::Local(_) | Self::Hdfs(_) => vec![self.clone()],
            Self::S3 { path, .. } => S3_SCHEMES.map(|scheme| Self::S3 { scheme, path: path.clone() }).into(),
        }
    }

    pub fn is_link(&self) -> bool {
        matches!(self, Self::Local(path) if path.is_symlink())
    }

    /// The form in which a location is kept: without `..` or symbolic links, whether or not it exists.
    pub fn resolved(&self) -> Result<Self> {
        let refusal = |cause: &str| Error::Refused(cause.to_owned());
        Ok(self.with_path(match self {
            Self::Local(path) => disk::real_path(path)?,
            Self::S3 { path, .. } => tidy_s3_path(&path.to_string_lossy()).map_err(refusal)?,
            Self::Hdfs(path) => tidy_hdfs_path(&path.to_string_lossy()).map_err(refusal)?,
        }))
    }

    /// The form in which locations are compared.
    pub fn real(&self) -> Result<Self> {
        match self {
            Self::Local(_) | Self::Hdfs(_) => self.resolved(),
            Self::S3 { path, .. } => Ok(Self::S3 { scheme: S3_SCHEMES[0], path: path.clone() }),
        }
    }

    /// As [`Self::real`], but a link at the very end stays: that is what a move or a removal takes.
    pub fn real_place(&self) -> Result<Self> {
        match self.parent() {
            Some(folder) if !self.name().is_empty() => Ok(folder.real()?.join(self.name())),
            _ => self.real(),
        }
    }

    /// Relative, if it lies in the local folder `root`.
    pub fn relative_to(&self, root: &Path) -> Self {
        match self {
            Self::Local(path) => Self::Local(path.strip_prefix(root).unwrap_or(path).components().collect()),
            _ => self.clone(),
        }
    }

    /// Undoes [`Self::relative_to`].
    pub fn absolute_from(&self, root: &Path) -> Self {
        match self {
            Self::Local(path) => Self::Local(root.components().chain(path.components()).collect()),
            _ => self.clone(),
        }
    }
}

fn tidy_s3_path(path: &str) -> Result<PathBuf, &'static str> {
    let mut names = path.split('/');
    let bucket = names.next().unwrap_or_default();
    if bucket.contains([':', '@']) {
        return Err("an S3 path takes no keys or port: SET fs.s3a.access.key, fs.s3a.secret.key and fs.s3a.endpoint");
    }
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
    if !bucket.starts_with(|first: char| first.is_ascii_alphanumeric()) || !bucket.bytes().all(is_plain) {
        return Err("an S3 path starts with a bucket's name, made of letters, digits, dots and dashes");
    }
    if path.contains(|c: char| c.is_ascii_control()) {
        return Err("an S3 path cannot hold a control character");
    }
    Ok(without_dots(bucket, names))
}

fn tidy_hdfs_path(path: &str) -> Result<PathBuf, &'static str> {
    let mut names = path.split('/');
    let authority = names.next().unwrap_or_default();
    let (host, port) = authority.split_once(':').unwrap_or((authority, "1"));
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
    let is_host = host.starts_with(|first: char| first.is_ascii_alphanumeric()) && host.bytes().all(is_plain);
    if !is_host || port.parse::<u16>().is_err() {
        return Err("an HDFS path starts with hdfs://HOST:PORT or hdfs://NAMESERVICE");
    }
    Ok(without_dots(authority, names))
}

fn without_dots<'a>(top: &'a str, names: impl Iterator<Item = &'a str>) -> PathBuf {
    let mut kept = Vec::new();
    for name in names {
        match name {
            "" | "." => {}
            ".." => drop(kept.pop()),
            _ => kept.push(name),
        }
    }
    iter::once(top).chain(kept).collect()
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(f),
            Self::S3 { scheme, path } => write!(f, "{scheme}{}", path.display()),
            Self::Hdfs(path) => write!(f, "{HDFS_SCHEME}{}", path.display()),
        }
    }
}

impl Serialize for Location {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let text = self.to_text().ok_or_else(|| serde::ser::Error::custom(format!("{self} is not valid UTF-8")))?;
        serializer.serialize_str(&text)
    }
}

impl<'de> Deserialize<'de> for Location {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uri_is_tidied_and_keeps_its_scheme() {
        let parsed = |uri| Location::parse_remote(uri).unwrap().map(|location| location.to_string());
        assert_eq!(parsed("S3A://b//t/./x/../p=a%2Fb #?/").unwrap(), "s3a://b/t/p=a%2Fb #?");
        assert_eq!(parsed("s3://b/../../c").unwrap(), "s3://b/c");
        assert_eq!(parsed("s3://b/").unwrap(), "s3://b");
        for uri in ["s3://id:se/cret@b/t", "s3:///t", "s3a:/b/t", "s3://../t", "s3://b?x=1/t", "s3://b/a\nb"] {
            assert!(parsed(uri).is_err(), "{uri}");
        }
        assert!(Location::parse_remote("/s3://b").is_none());
    }

    #[test]
    fn only_a_uri_with_a_host_names_an_hdfs() {
        let location = Location::parse_remote("HDFS://node:8020//a/../../b/p=%2F/").unwrap().unwrap();
        assert_eq!(location.to_string(), "hdfs://node:8020/b/p=%2F");
        assert_eq!(location.hdfs_root().unwrap().hdfs_path().unwrap().path, "/");
        assert!(!location.is_in_store_of(&Location::new("hdfs://other:8020/b")));
        assert!(["hdfs:///a", "hdfs:/a", "hdfs://"].iter().all(|uri| Location::parse_remote(uri).is_none()));
        for uri in ["hdfs://u@node/a", "hdfs://node:port/a", "hdfs://../a", "hdfs://node?x/a"] {
            assert!(Location::parse_remote(uri).unwrap().is_err(), "{uri}");
        }
    }

    #[test]
    fn no_folder_holds_a_location_of_another_store() {
        let location = Location::new("s3a://b/t/0");
        assert_eq!(location.ancestors().last(), Some(Location::new("s3a://b")));
        assert_eq!(location.below(&Location::new("s3://b")), Some(Path::new("t/0")));
        assert!(!location.is_within(&Location::new("b")) && !location.is_within(&Location::default()));
    }
}
