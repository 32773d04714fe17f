//! What a plan may use as it runs, as plain data.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use combdb_formats::codec::Codec;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::config::ConfigOptions;
use datafusion::execution::TaskContext;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::prelude::SessionConfig;
use serde::{Deserialize, Serialize};

use crate::base::Activity;
use crate::base::settings::Config;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Resources {
    /// In bytes.
    pub memory: usize,
    /// Without one, the system's folder is used.
    pub scratch: Option<PathBuf>,
    pub compression: Compression,
    pub batch_rows: usize,
    /// Whether the optional passes run.
    pub optimizes: bool,
    /// Whatever can spill does so, however little it holds.
    pub forces_spills: bool,
    pub is_cluster: bool,
}

/// Of the rows that are spilled or shuffled.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Compression {
    None,
    Lz4,
    Zstd,
}

impl Resources {
    pub fn new(config: &Config) -> Self {
        Self {
            memory: config.memory_limit(),
            scratch: config.scratch_folder.clone(),
            compression: match config.spill_codec {
                _ if !config.compresses_spills => Compression::None,
                Some(Codec::Zstd | Codec::Gzip | Codec::Deflate | Codec::Bzip2) => Compression::Zstd,
                _ => Compression::Lz4,
            },
            batch_rows: config.batch_rows,
            optimizes: config.optimizes,
            forces_spills: config.forces_spills,
            is_cluster: false,
        }
    }

    /// How many bytes each of so many partitions may produce before its turn.
    pub fn look_ahead(&self, partitions: usize) -> usize {
        (self.memory / 16 / (partitions + 1)).clamp(4 << 10, 32 << 20)
    }
}

/// What the operators of a running plan know of their statement.
pub(crate) struct Running {
    pub resources: Resources,
    pub activity: Arc<Activity>,
}

impl Running {
    /// The context in which to execute a plan.
    pub fn into_context(self) -> Arc<TaskContext> {
        // Making the options asks the system for the number of cores.
        static DEFAULTS: LazyLock<(SessionConfig, Arc<RuntimeEnv>)> =
            LazyLock::new(|| (SessionConfig::from(ConfigOptions::default()), Arc::default()));
        let (config, runtime) = DEFAULTS.clone();
        let (scalars, higher, aggregates, windows) = Default::default();
        let config = config.with_extension(Arc::new(self));
        Arc::new(TaskContext::new(None, String::new(), config, scalars, higher, aggregates, windows, runtime))
    }

    pub(super) fn of(context: &TaskContext) -> Result<Arc<Self>> {
        context
            .session_config()
            .get_extension()
            .ok_or_else(|| internal_datafusion_err!("a plan runs without resources"))
    }
}
