//! What a plan may use as it runs, as plain data.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use combdb_formats::codec::Codec;
use datafusion::common::config::SpillCompression;
use datafusion::config::ConfigOptions;
use datafusion::execution::disk_manager::{DiskManager, DiskManagerMode};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::prelude::SessionConfig;
use serde::{Deserialize, Serialize};

use super::scratch::Scratch;
use crate::Result;
use crate::base::settings::Config;
use crate::operators::memory;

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
        }
    }

    pub fn config(&self, partitions: usize) -> SessionConfig {
        // Making them asks the system for the number of cores.
        static DEFAULTS: LazyLock<ConfigOptions> = LazyLock::new(ConfigOptions::default);
        let mut options = ConfigOptions::clone(&DEFAULTS);
        options.catalog.create_default_catalog_and_schema = false;
        // An array of up to 1 MB finds an integer key faster than a hash table does, however few keys it has.
        options.execution.perfect_hash_join_small_build_threshold = 250_000;
        options.execution.spill_compression = match self.compression {
            Compression::None => SpillCompression::Uncompressed,
            Compression::Lz4 => SpillCompression::Lz4Frame,
            Compression::Zstd => SpillCompression::Zstd,
        };
        SessionConfig::from(options).with_target_partitions(partitions).with_batch_size(self.batch_rows)
    }

    pub fn environment(&self, cores: usize) -> Result<Arc<RuntimeEnv>> {
        let scratch = DiskManagerMode::Custom(Arc::new(Scratch(self.scratch.clone())));
        Ok(RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(memory::Budget::new(self.memory, self.forces_spills)))
            .with_disk_manager_builder(DiskManager::builder().with_mode(scratch))
            .with_max_spill_merge_fan_in(memory::runs_per_merge(self.memory, cores))
            .with_max_temp_directory_size(u64::MAX)
            .build_arc()?)
    }

    /// How many bytes each of so many partitions may produce before its turn.
    pub fn look_ahead(&self, partitions: usize) -> usize {
        (self.memory / 16 / (partitions + 1)).clamp(4 << 10, 32 << 20)
    }
}
