//! The flags, which are Hive's own where Hive has them.

use std::env;
use std::ffi::OsString;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{self, Path, PathBuf};

use clap::error::ContextKind;
use clap::{Args, Parser, ValueEnum, ValueHint};
use combdb_engine::{Warehouse, WarehouseOptions};

pub const WAREHOUSE_VARIABLE: &str = "COMBDB_WAREHOUSE";
pub const FS_ROOT_VARIABLE: &str = "COMBDB_FS_ROOT";

/// Apache Hive in one binary. With no script, it reads statements from a prompt or from stdin.
#[derive(Debug, Parser)]
#[command(name = "combdb", version, args_conflicts_with_subcommands = true, args_override_self = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub subcommand: Option<Subcommand>,

    #[command(flatten)]
    pub location: Location,

    /// Run these statements
    #[arg(short = 'e', value_name = "SQL", allow_hyphen_values = true, conflicts_with = "file")]
    pub execute: Vec<String>,

    /// Run the statements in this file
    #[arg(short = 'f', value_name = "FILE")]
    pub file: Option<PathBuf>,

    /// Run this file first, in place of .hiverc
    #[arg(short = 'i', value_name = "FILE")]
    pub init: Vec<PathBuf>,

    /// Print only rows, warnings and errors
    #[arg(short = 'S', long)]
    pub silent: bool,

    /// Echo each statement on stderr
    #[arg(short = 'v', long)]
    pub verbose: bool,

    /// Start in this database
    #[arg(long, value_name = "NAME")]
    pub database: Option<String>,

    #[command(flatten)]
    pub definitions: Definitions,

    /// How to print rows [default: table on a terminal, tsv elsewhere and with -S]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    pub outputformat: Option<Format>,
}

#[derive(Debug, Args)]
pub struct Location {
    /// The folder of the tables, made on first use
    #[arg(long, value_name = "DIR", env = WAREHOUSE_VARIABLE, default_value = "warehouse")]
    #[arg(value_hint = ValueHint::DirPath)]
    warehouse: PathBuf,

    /// The folder that stands for the root of hdfs:// paths and of absolute paths that are not LOCAL
    /// [env: COMBDB_FS_ROOT]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    fs_root: Option<PathBuf>,

    /// Use the tables of this Hive metastore, in place of a warehouse folder
    #[arg(long, value_name = "thrift://HOST:PORT")]
    metastore: Option<String>,

    /// Refuse every statement that would change a file or the catalog
    #[arg(long)]
    read_only: bool,

    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Debug, Args)]
pub struct Cluster {
    /// Run queries on the executors of this scheduler
    #[arg(long = "cluster", value_name = "HOST:PORT")]
    pub scheduler: Option<String>,
}

#[derive(Debug, Args)]
pub struct Definitions {
    /// Give a setting a value
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    hiveconf: Vec<(String, String)>,

    /// Define a variable, for ${KEY}
    #[arg(short = 'd', long, visible_alias = "define", value_name = "KEY=VALUE", value_parser = key_and_value)]
    hivevar: Vec<(String, String)>,

    /// Jars for Java functions, or folders of them, with commas or colons between them
    #[arg(long, value_name = "JARS")]
    auxpath: Option<String>,
}

#[derive(Debug, clap::Subcommand)]
pub enum Subcommand {
    /// Run sqllogictest files, each in a fresh warehouse
    Test(TestOptions),
    /// Serve HiveServer2's clients: BeeLine, JDBC, PyHive, impyla
    Serve(ServeOptions),
    /// Run a cluster's scheduler
    Scheduler(SchedulerOptions),
    /// Run tasks for a cluster's scheduler
    Executor(ExecutorOptions),
    /// Make links named hive, beeline, hdfs and hadoop, for the shell jobs that call those
    Shims(ShimsOptions),
    /// Read a password from stdin, and print the line for the server's password file
    Password { user: String },
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Args)]
pub struct ShimsOptions {
    /// The folder for the links
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub folder: PathBuf,

    /// The warehouse that they use where $COMBDB_WAREHOUSE is not set
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub warehouse: Option<PathBuf>,

    /// The root of HDFS that they use where $COMBDB_FS_ROOT is not set
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub fs_root: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct TestOptions {
    /// Test files, and folders to search for *.slt
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,

    /// Write the results of queries into the files
    #[arg(long)]
    pub update: bool,

    /// Also write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,

    /// How many files to run at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,

    #[command(flatten)]
    pub cluster: Cluster,

    #[command(flatten)]
    pub definitions: Definitions,
}

#[derive(Debug, Args)]
pub struct ServeOptions {
    #[command(flatten)]
    pub location: Location,

    /// The address to listen on. Any but loopback needs --password-file and TLS
    #[arg(long, default_value = "127.0.0.1")]
    pub host: String,

    /// The port to listen on, or 0 for any that is free
    #[arg(long, default_value = "10000")]
    pub port: u16,

    /// A folder outside the warehouse, or on S3 or HDFS, that clients may read and write
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub allow: Vec<PathBuf>,

    /// The users who may connect, in lines from `combdb password` [default: only this account]
    #[arg(long, value_name = "FILE")]
    pub password_file: Option<PathBuf>,

    /// The server's certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,

    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,

    /// The most sessions at one time
    #[arg(long, value_name = "N", default_value = "100")]
    pub max_sessions: NonZeroUsize,

    /// Close a result that is not read for this long, which releases its tables
    #[arg(long, value_name = "SECONDS", default_value = "300")]
    pub result_timeout: NonZeroU64,

    /// Close a connection that is silent for this long
    #[arg(long, value_name = "SECONDS", default_value = "14400")]
    pub session_timeout: NonZeroU64,

    #[command(flatten)]
    pub definitions: Definitions,
}

#[derive(Debug, Args)]
pub struct SchedulerOptions {
    /// The address to listen on. Whoever can reach it can run programs on the executors
    #[arg(long, default_value = "127.0.0.1")]
    pub host: String,

    /// The port to listen on, or 0 for any that is free
    #[arg(long, default_value = "50050")]
    pub port: u16,
}

#[derive(Debug, Args)]
pub struct ExecutorOptions {
    /// The scheduler to work for
    #[arg(long, value_name = "HOST:PORT")]
    pub scheduler: String,

    /// The address to listen on, at two free ports. Whoever can reach it can run programs here
    #[arg(long, default_value = "127.0.0.1")]
    pub host: String,

    /// How many tasks to run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    pub slots: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Tsv,
    Csv,
    Json,
    Vertical,
}

impl Arguments {
    pub fn from_words(words: impl IntoIterator<Item = OsString>) -> Self {
        let mut words: Vec<_> = words.into_iter().map(usual_spelling).collect();
        Self::try_parse_from(&words).unwrap_or_else(|error| {
            // A subcommand may also come after its flags: `combdb --warehouse DIR serve`.
            let misplaced = error.get(ContextKind::InvalidSubcommand).map(ToString::to_string);
            if let Some(index @ 2..) = misplaced.and_then(|name| words.iter().rposition(|word| *word == *name)) {
                words[1..=index].rotate_right(1);
                return Self::try_parse_from(&words).unwrap_or_else(|_| exit_without_secrets(&error, &words));
            }
            exit_without_secrets(&error, &words)
        })
    }
}

/// The usual message repeats the word that is wrong, which may be a key to S3.
fn exit_without_secrets(error: &clap::Error, words: &[OsString]) -> ! {
    let mut names = words.iter().filter_map(|word| word.to_str()).flat_map(|word| word.split(['=', ':', ' ']));
    let Some(name) = names.find(|name| error.use_stderr() && combdb_s3::is_secret(name)) else { error.exit() };
    let message = format!("the arguments are wrong, and are not shown as they hold {name}; see --help\n");
    clap::Error::raw(error.kind(), message).exit()
}

/// Hive takes its long flags with one dash too, and `-H` for help.
fn usual_spelling(argument: OsString) -> OsString {
    const LONG_FLAGS: [&str; 7] = ["-database", "-define", "-help", "-hiveconf", "-hivevar", "-silent", "-verbose"];
    match argument.to_str() {
        Some("-H") => "--help".into(),
        Some(text) if LONG_FLAGS.iter().any(|flag| text.split('=').next() == Some(flag)) => format!("-{text}").into(),
        _ => argument,
    }
}

pub fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

impl Location {
    pub fn fs_root(&self) -> Option<PathBuf> {
        self.fs_root.clone().or_else(|| env::var_os(FS_ROOT_VARIABLE).filter(|root| !root.is_empty()).map(Into::into))
    }

    pub fn open(
        &self,
        settings: Vec<(String, String)>,
        confined_to: Option<Vec<PathBuf>>,
    ) -> combdb_engine::Result<Warehouse> {
        let (fs_root, cluster) = (self.fs_root(), self.cluster.scheduler.clone());
        let (metastore, read_only) = (self.metastore.clone(), self.read_only);
        let options =
            WarehouseOptions { fs_root, confined_to, settings, throw_away: false, cluster, metastore, read_only };
        Warehouse::open_with(&self.warehouse, options)
    }
}

impl Definitions {
    /// Each key as SET takes it, with its value.
    pub fn settings(&self) -> Vec<(String, String)> {
        let variables = self.hivevar.iter().map(|(key, value)| (format!("hivevar:{key}"), value.clone()));
        let jars = self.auxpath.iter().map(|list| ("hive.aux.jars.path".to_owned(), jar_uris(list).join(",")));
        jars.chain(self.hiveconf.iter().cloned()).chain(variables).collect()
    }
}

fn jar_uris(list: &str) -> Vec<String> {
    let uri = |path: &Path| format!("file://{}", path::absolute(path).as_deref().unwrap_or(path).display());
    let uris = |part: &str| match part.starts_with("file:") || part.contains("://") {
        true => vec![part.to_owned()],
        false => part.split(':').filter(|path| !path.is_empty()).map(|path| uri(path.as_ref())).collect(),
    };
    list.split(',').flat_map(uris).collect()
}
