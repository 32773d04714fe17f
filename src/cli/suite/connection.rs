//! A test file's warehouse, and the sessions that its records run in.

use std::error::Error;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use combdb_engine::{Outcome, Rows, Session, Warehouse, WarehouseOptions};
use combdb_hiveql::split_script;
use combdb_types::HiveType;
use sqllogictest::{DB, DBOutput, DefaultColumnType};
use tempfile::TempDir;

use crate::arguments::TestOptions;
use crate::output::{printed, printers};
use crate::shell::MAX_SOURCE_DEPTH;
use crate::terminal::printable;

const WAREHOUSE_DIR: &str = "hive.metastore.warehouse.dir";

/// A fresh warehouse and a scratch folder, which go when this is dropped.
pub struct Sandbox {
    warehouse: Warehouse,
    /// Each variable with the path that it stands for. A path comes before those that may contain it.
    folders: [(&'static str, String); 3],
    /// The label of the remote store that holds its tables.
    store: Option<&'static str>,
    _root: TempDir,
}

impl Sandbox {
    pub fn new(test_file: &Path, options: &TestOptions) -> Result<Self, Box<dyn Error>> {
        let root =
            tempfile::Builder::new().prefix("combdb-test-").permissions(fs::Permissions::from_mode(0o700)).tempdir()?;
        let (warehouse, scratch) =
            (root.path().canonicalize()?.join("warehouse"), root.path().canonicalize()?.join("tmp"));
        fs::create_dir(&scratch)?;
        let mut own_folder = test_file.canonicalize()?;
        own_folder.pop();
        // Each file gets a new folder below the one that was given.
        let given = options.definitions.settings().into_iter().rfind(|(key, _)| key == WAREHOUSE_DIR);
        let remote = given.and_then(|(_, value)| combdb_fs::Location::parse_remote(&value)).transpose()?;
        let store = remote.as_ref().map(|folder| if folder.hdfs_root().is_some() { "hdfs" } else { "s3" });
        let remote =
            remote.map(|folder| PathBuf::from(folder.join(root.path().file_name().unwrap_or_default()).to_string()));
        let folders = [
            ("test.warehouse", remote.as_ref().unwrap_or(&warehouse)),
            ("test.tmp", &scratch),
            ("test.dir", &own_folder),
        ];
        let folders = folders.map(|(name, path)| (name, path.display().to_string()));
        let mut settings = vec![("hive.local.time.zone".to_owned(), "UTC".to_owned())];
        settings.extend(folders.iter().map(|(name, path)| (format!("hivevar:{name}"), path.clone())));
        settings.extend(options.definitions.settings());
        settings.extend(remote.iter().map(|folder| (WAREHOUSE_DIR.to_owned(), folder.display().to_string())));
        let cluster = options.cluster.scheduler.clone();
        let options = WarehouseOptions { settings, throw_away: true, cluster, ..Default::default() };
        Ok(Self { warehouse: Warehouse::open_with(warehouse, options)?, folders, store, _root: root })
    }

    /// The labels for `skipif` and `onlyif` that hold in every session.
    pub fn labels(&self) -> combdb_engine::Result<Vec<&'static str>> {
        let session = self.warehouse.session()?;
        let labels = [
            ("s3", self.store == Some("s3")),
            ("hdfs", self.store == Some("hdfs")),
            ("unoptimized", session.setting("combdb.optimize") == Some("false")),
            ("divided", session.setting("combdb.execution.partitions") != Some("0")),
            ("spilled", session.setting("combdb.execution.spill") == Some("true")),
        ];
        Ok(labels.into_iter().filter_map(|(label, holds)| holds.then_some(label)).collect())
    }

    pub fn hide_secrets(&self, text: &str) -> combdb_engine::Result<String> {
        Ok(self.warehouse.session()?.hide_secrets(text))
    }

    pub fn connect(&self) -> io::Result<Connection> {
        Ok(Connection { session: self.warehouse.session().map_err(io::Error::other)?, folders: self.folders.clone() })
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if self.store.is_some() {
            let _ =
                self.warehouse.session().and_then(|mut it| it.execute("dfs -rm -r -f -skipTrash /user/hive/warehouse"));
        }
    }
}

pub struct Connection {
    session: Session,
    folders: [(&'static str, String); 3],
}

/// What the statements of one record have printed.
#[derive(Default)]
struct Printed {
    types: Vec<DefaultColumnType>,
    rows: Vec<Vec<String>>,
}

impl DB for Connection {
    type Error = io::Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, script: &str) -> io::Result<DBOutput<DefaultColumnType>> {
        let mut output = Printed::default();
        let result = self.run_script(script, &mut output, 0);
        result.map_err(|error| io::Error::other(self.without_paths(&error.to_string())))?;
        Ok(DBOutput::Rows { types: output.types, rows: output.rows })
    }

    fn engine_name(&self) -> &str {
        "combdb"
    }
}

impl Connection {
    fn run_script(&mut self, script: &str, output: &mut Printed, depth: usize) -> Result<(), Box<dyn Error>> {
        if depth > MAX_SOURCE_DEPTH {
            return Err(format!("SOURCE is nested more than {MAX_SOURCE_DEPTH} deep").into());
        }
        for statement in split_script(script) {
            match self.session.execute(&statement.text)? {
                Outcome::Done => {}
                Outcome::Rows(rows) => self.add_rows(rows, output)?,
                Outcome::Bytes(mut reader) => {
                    let mut bytes = Vec::new();
                    reader.read_to_end(&mut bytes)?;
                    output.types = vec![DefaultColumnType::Text];
                    output.rows.extend(String::from_utf8_lossy(&bytes).lines().map(|line| vec![self.cell(line)]));
                }
                Outcome::Script { name: _, text } => self.run_script(&text, output, depth + 1)?,
                Outcome::Quit => break,
            }
            self.keep_report()?;
        }
        Ok(())
    }

    fn add_rows(&self, rows: Rows, output: &mut Printed) -> Result<(), Box<dyn Error>> {
        let columns = rows.columns().to_vec();
        output.types = columns.iter().map(|column| type_letter(&column.ty)).collect();
        for batch in rows {
            let batch = batch?;
            let printers = printers(&batch, &columns, self.session.time_zone())?;
            let row = |row| printers.iter().map(|printer| self.cell(&printed(printer, row))).collect();
            output.rows.extend((0..batch.num_rows()).map(row));
        }
        Ok(())
    }

    /// Lets the next statement test what this one read, wrote and warned of.
    fn keep_report(&mut self) -> combdb_engine::Result<()> {
        let report = self.session.monitor().report();
        let notices = self.without_paths(&report.notices.join(" ")).replace('\\', "\\\\").replace('\'', "\\'");
        self.session.set("hivevar:test.notices", &notices)?;
        self.session.set("hivevar:test.bytes.read", &report.bytes_read.to_string())?;
        self.session.set("hivevar:test.bytes.written", &report.bytes_written.to_string())?;
        self.session.set("hivevar:test.bytes.spilled", &report.bytes_spilled.to_string())
    }

    /// A value on one line that is never blank, since a blank line ends a result.
    fn cell(&self, text: &str) -> String {
        let text = printable(&self.without_paths(text)).replace('\n', "\\n");
        if text.trim().is_empty() { "(empty)".to_owned() } else { text }
    }

    /// Names the folders that differ from run to run by their variables.
    fn without_paths(&self, text: &str) -> String {
        let folders = self.folders.iter().filter(|(_, path)| path.len() > 1);
        folders.fold(text.to_owned(), |text, (name, path)| text.replace(path, &format!("${{{name}}}")))
    }
}

fn type_letter(ty: &HiveType) -> DefaultColumnType {
    match ty {
        _ if ty.is_integer() => DefaultColumnType::Integer,
        _ if ty.is_numeric() => DefaultColumnType::FloatingPoint,
        _ => DefaultColumnType::Text,
    }
}
