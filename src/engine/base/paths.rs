//! What the paths in a statement mean.

use std::path;
use std::path::{Component, Path, PathBuf};

use combdb_fs::Location;

use crate::{Error, Result};

/// Hive's usual place for the warehouse, which names ours wherever it is.
const HIVE_WAREHOUSE: &str = "/user/hive/warehouse";

const NAME_A_ROOT: &str =
    "name the folder that stands for the root of HDFS with --fs-root DIR, $COMBDB_FS_ROOT or a program's fs_root";

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Paths {
    /// Where new tables go.
    pub warehouse: Location,
    pub fs_root: Option<PathBuf>,
    /// Only on a real cluster: the root of the file system of paths that name none.
    pub default_root: Option<Location>,
}

impl Paths {
    /// `local` says that the statement called the path LOCAL.
    pub fn locate(&self, text: &str, local: bool) -> Result<Location> {
        let (scheme, path) = split_scheme(text);
        let is_mapped = self.fs_root.is_some() && scheme.as_deref() == Some("hdfs");
        if let Some(location) = Location::parse_remote(text).filter(|_| !is_mapped) {
            return location.map_err(Error::semantic);
        }
        let is_hdfs = match scheme.as_deref() {
            None => !local && path.starts_with('/'),
            Some("file") => false,
            Some("hdfs") => true,
            Some(other) => return Err(Error::semantic(format!("'{text}': {other}:// paths are not supported"))),
        };
        let path = without_dots(&path::absolute(path).map_err(|cause| Error::semantic(format!("'{text}': {cause}")))?);
        let below = |root: Location, rest: &Path| rest.iter().fold(root, |folder, name| folder.join(name));
        match (path.strip_prefix(HIVE_WAREHOUSE), &self.fs_root) {
            _ if !is_hdfs => Ok(Location::Local(path)),
            _ if let Some(root) = &self.default_root => match root.is_remote() || scheme.is_none() {
                true => Ok(below(root.clone(), path.strip_prefix("/").unwrap_or(&path))),
                false => Err(Error::semantic(format!("'{text}' names no NameNode, and fs.defaultFS is not on HDFS"))),
            },
            (Ok(rest), _) => Ok(below(self.warehouse.clone(), rest)),
            (Err(_), Some(root)) => Ok(below(Location::Local(root.clone()), path.strip_prefix("/").unwrap_or(&path))),
            (Err(_), None) if scheme.is_none() => Ok(Location::Local(path)),
            (Err(_), None) => {
                Err(Error::semantic(format!("'{text}' names no NameNode: add its HOST:PORT, or {NAME_A_ROOT}")))
            }
        }
    }

    /// Whether an absolute path without a scheme is not this machine's own.
    pub fn has_root(&self) -> bool {
        self.fs_root.is_some() || self.has_default_hdfs()
    }

    pub fn has_default_hdfs(&self) -> bool {
        self.default_root.as_ref().is_some_and(Location::is_remote)
    }

    /// Without a root, a cluster's path such as `/warehouse/x` would make folders at the root of this machine.
    pub(super) fn check_top_folder(&self, text: &str) -> Result<()> {
        let path = without_dots(Path::new(text));
        let names_warehouse = self.default_root.is_none() && path.starts_with(HIVE_WAREHOUSE);
        if self.has_root() || !text.starts_with('/') || names_warehouse {
            return Ok(());
        }
        let top: PathBuf = path.components().take(2).collect();
        if top.exists() {
            return Ok(());
        }
        let top = top.display();
        Err(Error::semantic(format!(
            "'{text}': this machine has no {top}, and combdb makes no new top-level folder: {NAME_A_ROOT}"
        )))
    }

    /// Whether a path is `/user` or the like: above the warehouse's name, but not above its files.
    pub fn leaves_out_warehouse(&self, text: &str) -> bool {
        let (scheme, path) = split_scheme(text);
        let (path, name) = (without_dots(Path::new(path.trim_end_matches("/*"))), Path::new(HIVE_WAREHOUSE));
        matches!(scheme.as_deref(), None | Some("hdfs"))
            && self.default_root.is_none()
            && path.is_absolute()
            && name.starts_with(&path)
            && name != path
            && self
                .locate(text.trim_end_matches("/*"), false)
                .is_ok_and(|folder| !folder.is_remote() && !self.warehouse.is_within(&folder))
    }

    /// For a path whose removal or change of mode is meant for HDFS, and would hit this machine's `/` or `/tmp`.
    pub fn check_not_top(&self, text: &str) -> Result<()> {
        let (scheme, path) = split_scheme(text);
        let depth = without_dots(Path::new(path)).components().count().saturating_sub(1);
        if !self.has_root() && scheme.is_none() && path.starts_with('/') && depth <= 1 {
            return Err(Error::semantic(format!("'{text}' is at the top of this machine's files: {NAME_A_ROOT}")));
        }
        Ok(())
    }
}

pub(super) fn is_relative(text: &str) -> bool {
    matches!(split_scheme(text), (None, path) if !path.starts_with('/'))
}

/// The scheme of a URI such as `hdfs://host:9000/a` or `file:/a`, and its path.
fn split_scheme(text: &str) -> (Option<String>, &str) {
    let is_scheme = |scheme: &str| !scheme.is_empty() && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
    match text.split_once(':') {
        Some((scheme, rest)) if is_scheme(scheme) && rest.starts_with('/') => {
            let after_host = |rest: &'_ str| rest.find('/').map(|slash| slash + 2);
            let start = rest.strip_prefix("//").map_or(Some(0), after_host);
            (Some(scheme.to_ascii_lowercase()), start.map_or("/", |start| &rest[start..]))
        }
        _ => (None, text),
    }
}

/// Resolves `..` on the text, as Hadoop does, so that it cannot climb out of the root that is put before it.
fn without_dots(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(clean.pop()),
            other => clean.push(other),
        }
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(fs_root: Option<&str>) -> Paths {
        Paths { warehouse: Location::new("/w"), fs_root: fs_root.map(PathBuf::from), default_root: None }
    }

    fn resolve(text: &str, local: bool, fs_root: Option<&str>) -> Result<String> {
        Ok(paths(fs_root).locate(text, local)?.to_string())
    }

    #[test]
    fn on_a_cluster_a_path_is_on_its_default_file_system() {
        let paths = Paths { default_root: Some(Location::new("hdfs://node:1")), ..paths(None) };
        for text in ["/user/hive/warehouse", "hdfs:///user/hive/warehouse", "hdfs://node:1/user/hive/warehouse"] {
            assert_eq!(paths.locate(text, false).unwrap().to_string(), "hdfs://node:1/user/hive/warehouse");
        }
        assert_eq!(paths.locate("/a", true).unwrap().to_string(), "/a");
    }

    #[test]
    fn hives_warehouse_path_names_the_warehouse() {
        assert_eq!(resolve("/user/hive/warehouse", false, None).unwrap(), "/w");
        assert_eq!(resolve("hdfs://master:9000/user/hive/warehouse/t/", false, Some("/r")).unwrap(), "/w/t");
        assert_eq!(resolve("/user/hive/warehouse/t", true, None).unwrap(), "/user/hive/warehouse/t");
    }

    #[test]
    fn without_a_root_the_top_of_the_machine_is_left_alone() {
        for text in ["/", "/tmp", "/tmp/", "/tmp/a/.."] {
            assert!(paths(None).check_not_top(text).is_err() && paths(Some("/r")).check_not_top(text).is_ok());
        }
        for text in ["/tmp/a", "tmp", "file:///tmp", "/user/hive/warehouse"] {
            paths(None).check_not_top(text).unwrap();
        }
        for text in ["/no such folder/x", "/tmp/../no such folder"] {
            assert!(paths(None).check_top_folder(text).is_err() && paths(Some("/r")).check_top_folder(text).is_ok());
        }
        for text in ["/", "/tmp/a/b", "a/b", "file:///no such folder", "/user/hive/warehouse/t"] {
            paths(None).check_top_folder(text).unwrap();
        }
    }

    #[test]
    fn cluster_paths_stay_below_the_root() {
        assert_eq!(resolve("hdfs:///a/../../b", false, Some("/r")).unwrap(), "/r/b");
        assert_eq!(resolve("/a", false, Some("/r")).unwrap(), "/r/a");
        assert_eq!(resolve("/a", true, Some("/r")).unwrap(), "/a");
        assert_eq!(resolve("file:///a", false, Some("/r")).unwrap(), "/a");
        assert!(resolve("hdfs:///a", false, None).unwrap_err().to_string().contains("--fs-root"));
    }
}
