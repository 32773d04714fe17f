//! The integration tests: each `.slt` file under `sql-tests/` by its name, and the tests of the binary itself.

use std::path::Path;
use std::process::Command;

use libtest_mimic::{Arguments, Failed, Trial};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("sql-tests");
    let mut trials = Vec::new();
    for path in glob::glob(&format!("{}/**/*.slt", glob::Pattern::escape(&folder.to_string_lossy())))? {
        let path = path?;
        trials.push(Trial::test(path.strip_prefix(&folder)?.display().to_string(), move || run_slt(&path)));
    }
    if trials.is_empty() {
        return Err(format!("there are no .slt files in {}", folder.display()).into());
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn run_slt(path: &Path) -> Result<(), Failed> {
    let output = combdb().arg("test").arg(path).output()?;
    if output.status.success() {
        return Ok(());
    }
    Err(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

/// The binary, cut off from the settings of whoever runs the tests.
fn combdb() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_combdb"));
    for name in ["COMBDB_WAREHOUSE", "HADOOP_CONF_DIR", "HIVE_CONF_DIR", "NO_COLOR"] {
        command.env_remove(name);
    }
    command.env("TZ", "UTC");
    command
}
