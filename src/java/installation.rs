//! Finds Java and Hive's jars, and compiles the bridge against them.

use std::ffi::OsString;
use std::io::{Read, Seek};
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, io, thread};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::{Cancel, Error, Result};

macro_rules! sources {
    ($($class:literal),+) => {
        [$((concat!($class, ".java"), include_str!(concat!("bridge/", $class, ".java")))),+]
    };
}

static SOURCES: &[(&str, &str)] = &sources!(
    "AggregateCall",
    "Bridge",
    "Bytes",
    "ColumnReader",
    "ColumnWriter",
    "Function",
    "LlapSigner",
    "Request",
    "ScalarCall",
    "TableCall",
    "Times",
    "Types"
);

const HADOOP_FOLDERS: [&str; 5] = ["common", "common/lib", "mapreduce", "hdfs", "yarn"];

/// Hive's code, and many a function, reaches into these.
const OPENED_PACKAGES: [&str; 9] =
    ["io", "lang", "lang.reflect", "math", "net", "nio", "text", "util", "util.concurrent"];

pub(crate) struct Installation {
    java: PathBuf,
    class_path: OsString,
    /// Holds the bridge's classes if the user has no cache.
    _classes: Option<TempDir>,
}

fn variable(name: &str) -> Option<PathBuf> {
    path::absolute(env::var_os(name)?).ok()
}

fn program(name: &str) -> Result<PathBuf> {
    let folders = match variable("JAVA_HOME") {
        Some(home) => vec![home.join("bin")],
        None => env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect(),
    };
    let found = folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
    found.and_then(|path| path::absolute(path).ok()).ok_or_else(|| {
        let place = if variable("JAVA_HOME").is_some() { "in $JAVA_HOME/bin" } else { "on PATH" };
        Error(format!("Java functions need a JDK, and there is no {name} {place}"))
    })
}

/// Sorted, since the first jar that has a class is the one that counts.
pub(crate) fn jars_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut jars: Vec<_> = entries.filter(|path| path.extension().is_some_and(|it| it == "jar")).collect();
    jars.sort();
    jars
}

/// The folders that hold Hive's and Hadoop's jars.
fn libraries() -> Result<Vec<PathBuf>> {
    let needed = "Java functions need a JDK and Hive's jars: set HIVE_HOME to the folder whose lib/ holds them";
    let lib = variable("HIVE_HOME").ok_or_else(|| Error(needed.to_owned()))?.join("lib");
    if jars_in(&lib).is_empty() {
        return Err(Error(format!("{needed}; there are none in {}", lib.display())));
    }
    let hadoop = variable("HADOOP_HOME").map(|home| HADOOP_FOLDERS.map(|part| home.join("share/hadoop").join(part)));
    Ok([lib].into_iter().chain(hadoop.into_iter().flatten()).collect())
}

fn joined(paths: impl IntoIterator<Item = PathBuf>) -> Result<OsString> {
    env::join_paths(paths).map_err(|cause| Error::at("Java's class path", cause))
}

impl Installation {
    pub fn find(is_cancelled: &Cancel) -> Result<Self> {
        let (libraries, java) = (libraries()?, program("java")?);
        let jars: Vec<_> = libraries.iter().flat_map(|folder| [folder.join("*"), folder.clone()]).collect();
        let cache = variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let cached = cache.map(|cache| cache.join("combdb/java-bridge").join(cache_key(&java, &libraries)));
        let (classes, temporary) = match cached {
            Some(cached) if cached.join("combdb/Bridge.class").is_file() => (cached, None),
            cached => compile_once(cached, &joined(jars.clone())?, is_cancelled)?,
        };
        Ok(Self { java, class_path: joined(jars.into_iter().chain([classes]))?, _classes: temporary })
    }

    pub fn command(&self, time_zone: &str) -> Command {
        let options = env::var("COMBDB_JAVA_OPTIONS").unwrap_or_default();
        let mut command = Command::new(&self.java);
        // Java 8 knows no --add-opens.
        command.args(["-Xmx1g", "-XX:+IgnoreUnrecognizedVMOptions", "-XX:-UsePerfData", "-Dfile.encoding=UTF-8"]);
        command.args(OPENED_PACKAGES.map(|package| format!("--add-opens=java.base/java.{package}=ALL-UNNAMED")));
        // The JVM does not start with two collectors.
        let inherited =
            ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"].map(|it| env::var(it).unwrap_or_default());
        if !inherited.iter().chain([&options]).any(|options| options.contains("-XX:+Use")) {
            command.arg("-XX:+UseParallelGC");
        }
        command.arg(format!("-Duser.timezone={time_zone}")).args(options.split_whitespace());
        command.arg("-cp").arg(&self.class_path).arg("combdb.Bridge");
        command
    }
}

fn cache_key(java: &Path, libraries: &[PathBuf]) -> String {
    let mut digest = Sha256::new();
    SOURCES.iter().for_each(|(_, text)| digest.update(text));
    let jars = libraries.iter().flat_map(|folder| jars_in(folder));
    for path in jars.chain([java.to_owned()]) {
        digest.update(fs::canonicalize(&path).unwrap_or(path).as_os_str().as_encoded_bytes());
    }
    format!("{:.32x}", digest.finalize())
}

/// Returns where the classes are: in `cached`, or if that cannot be written, in a temporary folder.
fn compile_once(cached: Option<PathBuf>, jars: &OsString, is_cancelled: &Cancel) -> Result<(PathBuf, Option<TempDir>)> {
    let javac = program("javac")?;
    let beside = |cached: &PathBuf| {
        let parent = cached.parent()?;
        fs::create_dir_all(parent).and_then(|()| TempDir::new_in(parent)).ok()
    };
    let failed = |cause| Error::at("cannot compile the bridge to Java", cause);
    let folder = cached.as_ref().and_then(beside).map_or_else(TempDir::new, Ok).map_err(failed)?;
    compile(&javac, folder.path(), jars, is_cancelled).map_err(failed)?;
    // The rename fails if another process was first.
    Ok(match cached {
        Some(cached) if fs::rename(folder.path(), &cached).is_ok() => (cached, None),
        _ => (folder.path().to_owned(), Some(folder)),
    })
}

fn compile(javac: &Path, folder: &Path, jars: &OsString, is_cancelled: &Cancel) -> io::Result<()> {
    SOURCES.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
    let (mut command, mut log) = (Command::new(javac), tempfile::tempfile()?);
    command.args(["-J-XX:TieredStopAtLevel=1", "-proc:none", "-nowarn", "-Xmaxerrs", "1", "-d", ".", "-cp"]).arg(jars);
    command.args(SOURCES.iter().map(|(name, _)| name)).current_dir(folder);
    let mut child = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?;
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if is_cancelled() => child.kill()?,
            None => {}
        }
        thread::sleep(Duration::from_millis(20));
    };
    if status.success() {
        return Ok(());
    }
    let mut printed = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut printed)?;
    let printed = String::from_utf8_lossy(&printed);
    let first = printed.lines().find(|line| line.contains("error")).unwrap_or(printed.trim());
    Err(io::Error::other(format!(
        "it needs Hive's jars in $HIVE_HOME/lib, and Hadoop's there or under $HADOOP_HOME (javac: {first})"
    )))
}
