//! A temporary folder in which the binary runs, cut off from the settings of whoever runs the tests.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

use crate::Tested;

pub struct Home(TempDir);

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Home {
    pub fn new() -> Tested<Self> {
        Ok(Self(tempfile::tempdir()?))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> Tested {
        fs::create_dir_all(self.path(name).with_file_name(""))?;
        Ok(fs::write(self.path(name), text)?)
    }

    pub fn read(&self, name: &str) -> Tested<String> {
        Ok(fs::read_to_string(self.path(name))?)
    }

    pub fn combdb(&self) -> Command {
        self.command(env!("CARGO_BIN_EXE_combdb"))
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for name in ["COMBDB_WAREHOUSE", "COMBDB_FS_ROOT", "HADOOP_CONF_DIR", "HIVE_CONF_DIR", "HIVE_OPTS", "NO_COLOR"]
        {
            command.env_remove(name);
        }
        // A cluster's roles and its sessions have different homes.
        command.env("COMBDB_CLUSTER_SECRET_FILE", concat!(env!("CARGO_TARGET_TMPDIR"), "/cluster-secret"));
        command.current_dir(&self.0).env("HOME", self.0.path()).env("TZ", "UTC").env("TERM", "xterm");
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Tested<Ran> {
        Ok(self.combdb().args(arguments).output()?.into())
    }

    /// The stdout of a run that must succeed.
    pub fn output(&self, arguments: &[&str]) -> Tested<String> {
        let ran = self.run(arguments)?;
        if ran.status == Some(0) { Ok(ran.stdout) } else { Err(format!("{ran:?}").into()) }
    }
}
