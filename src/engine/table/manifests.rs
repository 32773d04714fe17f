//! Tables of SymlinkTextInputFormat. Their folders hold manifests, each line of which names data that lies elsewhere.

use combdb_formats::lists_paths;
use combdb_fs::{DataFile, Glob, Location, is_hidden, map_files};
use combdb_metastore::{Storage, Table};

use crate::base::Statement;
use crate::{Error, Result};

/// A data file that is taken for a manifest may have very long lines.
const LONGEST_PATH: usize = 4096;

/// The files that the manifests name, in their order. As in Hive, one that is named twice is read twice.
pub(super) fn targets(statement: &Statement, manifests: &[DataFile]) -> Result<Vec<DataFile>> {
    let files = statement.files();
    let texts = map_files(manifests, |it| &it.path, |it| Ok::<_, Error>(files.read_to_string(&it.path)))?;
    let mut targets = Vec::new();
    for (manifest, text) in manifests.iter().zip(texts) {
        let found = text.map_err(Error::from).and_then(|text| named_in(statement, &text));
        let in_manifest = |cause: &str| format!("in the manifest {}: {cause}", manifest.path);
        targets.extend(found.map_err(|error| error.reworded(in_manifest))?);
    }
    Ok(targets)
}

/// A line is a file, a folder or a glob, and means what it would in a statement.
fn named_in(statement: &Statement, manifest: &str) -> Result<Vec<DataFile>> {
    let lines: Vec<_> = manifest.trim_start_matches('\u{feff}').lines().filter(|it| !it.trim().is_empty()).collect();
    if lines.iter().any(|line| line.len() > LONGEST_PATH || line.contains('\0')) {
        return Err(Error::semantic("it has a line that is not a path"));
    }
    let mut paths: Vec<Location> = Vec::new();
    for line in lines {
        if line.contains(Glob::WILDCARDS) {
            let (_, matches) = statement.expand(line, false)?;
            paths.extend(matches.into_iter().filter(|path| !is_hidden(path.name())));
        } else {
            paths.push(statement.resolve(line, false)?);
        }
    }
    statement.transaction.will_use(&paths)?;
    let (listed, mut files) = (statement.files().with_listed(&paths)?, Vec::new());
    for path in &paths {
        if !listed.exists(path)? {
            return Err(Error::io(path, "No such file or directory"));
        }
        files.extend(listed.data_files(path, statement.config.reads_subfolders)?);
    }
    Ok(files)
}

/// Rows that were written among manifests would be taken for paths.
pub(crate) fn check_takes_rows(table: &Table, storage: &Storage) -> Result<()> {
    if !lists_paths(&storage.input_format) {
        return Ok(());
    }
    Err(Error::semantic(format!(
        "Rows cannot be written to {}, whose files list paths for SymlinkTextInputFormat. LOAD DATA adds a manifest",
        table.name
    )))
}
