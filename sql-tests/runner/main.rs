//! The integration tests: each file under `sql-tests/slt/` by its name, and the tests of the binary itself.

/// The trials for these test functions, named after their module.
macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        pub fn trials() -> Vec<libtest_mimic::Trial> {
            let module = module_path!().rsplit("::").next().unwrap_or_default();
            vec![$(libtest_mimic::Trial::test(format!("{module}::{}", stringify!($test)), $test)),*]
        }
    };
}

#[cfg(feature = "cluster")]
mod cluster;
mod command_line;
mod home;
mod processes;
mod prompt;
mod server;
mod shims;
mod suites;

use std::path::Path;

use libtest_mimic::{Arguments, Failed, Trial};

use crate::home::Home;

type Tested<T = ()> = Result<T, Failed>;

/// Small inputs run on one core and never spill, so each file must also give its rows in each of these ways.
const WAYS: [(&str, &[&str]); 3] = [
    ("unoptimized", &["combdb.optimize=false"]),
    ("divided", &["combdb.execution.partitions=3", "combdb.execution.batch.rows=2"]),
    ("spilled", &["combdb.execution.spill=true", "combdb.execution.partitions=2", "combdb.execution.batch.rows=3"]),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("sql-tests/slt");
    let mut trials = Vec::new();
    for path in glob::glob(&format!("{}/**/*.slt", glob::Pattern::escape(&folder.to_string_lossy())))? {
        let path = path?;
        let name = path.strip_prefix(&folder)?.display().to_string();
        #[cfg(feature = "cluster")]
        trials.push(Trial::test(format!("cluster::{name}"), {
            let path = path.clone();
            move || cluster::run_slt(&path)
        }));
        for (way, settings) in WAYS {
            let (path, flags) = (path.clone(), settings.iter().flat_map(|setting| ["--hiveconf", setting]));
            trials.push(Trial::test(format!("{way}::{name}"), move || run_slt(&path, &Vec::from_iter(flags))));
        }
        trials.push(Trial::test(name, move || run_slt(&path, &[])));
    }
    if trials.is_empty() {
        return Err(format!("there are no .slt files in {}", folder.display()).into());
    }
    trials.extend(
        [
            command_line::trials(),
            processes::trials(),
            prompt::trials(),
            server::trials(),
            shims::trials(),
            suites::trials(),
        ]
        .into_iter()
        .flatten(),
    );
    #[cfg(feature = "cluster")]
    trials.extend(cluster::trials());
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn run_slt(path: &Path, flags: &[&str]) -> Tested {
    let home = Home::new()?;
    let output = home.combdb().current_dir(env!("CARGO_MANIFEST_DIR")).arg("test").args(flags).arg(path).output()?;
    if output.status.success() {
        return Ok(());
    }
    Err(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}
