//! The settings as typed fields. Nothing else in the engine reads a setting by its name.

use std::path::PathBuf;
use std::sync::LazyLock;

use chrono_tz::Tz;
use combdb_formats::Properties;
use combdb_formats::codec::Codec;
use combdb_fs::Location;
use combdb_functions::Environment;
use combdb_planner::{Options, Strict};
use combdb_s3::parse_size;
use combdb_types::value::TextRules;

use super::{Settings, WAREHOUSE_DIR, parse_zone};

/// The starts of the keys that a file format may look at. Others stay out, so that `SET field.delim=,` reaches no table.
const FORMAT_PREFIXES: &str =
    "avro.mapred. avro.output. combdb. hive. io. mapreduce. orc. parquet. textinputformat. zlib.";

/// [`super::SETTINGS`] says what each one means, and gives its default.
pub(crate) struct Config {
    pub substitutes_variables: bool,
    pub time_zone: Tz,
    pub text_rules: TextRules,
    /// Where new tables go, if not in the warehouse's folder.
    pub remote_warehouse: Option<Location>,
    pub starts_paths_at_home: bool,
    pub for_formats: Properties,
    /// Each statement fills in its own start, database and user.
    pub binding: Options,
    pub new_tables: NewTables,
    pub drops_what_is_missing: bool,

    pub reads_subfolders: bool,
    pub prunes_loaded_buckets: bool,
    pub checks_loaded_formats: bool,

    pub allows_dynamic_partitions: bool,
    pub needs_a_static_partition: bool,
    pub most_dynamic_partitions: usize,
    pub least_part_bytes: u64,
    pub most_deltas: usize,

    pub optimizes: bool,
    pub forces_spills: bool,
    /// Unless it is chosen, the size of the input decides.
    pub partitions: Option<usize>,
    pub batch_rows: usize,
    pub most_recursion_rounds: usize,
    memory_limit: Option<usize>,
    pub scratch_folder: Option<PathBuf>,
    pub compresses_spills: bool,
    pub spill_codec: Option<Codec>,

    pub scripts: Scripts,
}

pub(crate) struct NewTables {
    pub format: String,
    pub managed_format: Option<String>,
    pub text_serde: String,
    pub rcfile_serde: String,
    pub properties: Vec<(String, String)>,
    pub are_acid: bool,
    pub are_insert_only: bool,
    pub purge_when_external: bool,
}

/// Those of TRANSFORM.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Scripts {
    pub escape_rows: bool,
    pub may_stop_early: bool,
    pub id_variable: String,
}

impl Config {
    pub(super) fn new(settings: &Settings) -> Self {
        let text = |key| settings.get(key).unwrap_or_default();
        let is = |key, wanted| text(key).eq_ignore_ascii_case(wanted);
        let is_on = |key| is(key, "true");
        let count = |key| text(key).parse::<usize>().unwrap_or(0);

        let time_zone = parse_zone(text("hive.local.time.zone")).unwrap_or(Tz::UTC);
        let text_rules = TextRules { exact: is_on("combdb.text.exact"), zone: time_zone };
        let recursive = "mapreduce.input.fileinputformat.input.dir.recursive";
        let both_positions = is_on("hive.groupby.orderby.position.alias");
        let mut for_formats = settings.values.clone();
        for_formats.retain(|key, _| FORMAT_PREFIXES.split(' ').any(|prefix| key.starts_with(prefix)));
        Self {
            substitutes_variables: is_on("hive.variable.substitute"),
            time_zone,
            text_rules,
            remote_warehouse: settings.remote_warehouse_at(text(WAREHOUSE_DIR)),
            starts_paths_at_home: is("combdb.relative.paths", "home"),
            for_formats,
            binding: Options {
                temporary_views: Vec::new(),
                environment: Environment {
                    time_zone: time_zone.name().to_owned(),
                    integer_timestamps_in_seconds: is_on("hive.int.timestamp.conversion.in.seconds"),
                    divides_integers_exactly: !is("hive.compat", "0.12"),
                    parses_times_leniently: is("hive.datetime.formatter", "SIMPLE"),
                    masks_with_sha512: is("hive.masking.algo", "sha512"),
                    last_map_key_wins: is("spark.sql.mapKeyDedupPolicy", "LAST_WIN"),
                    reads_text_exactly: text_rules.exact,
                    ..Environment::default()
                },
                allows_scripts: !settings.is_confined,
                strict: Strict::new(|key| settings.get(key)),
                nulls_last: is_on("hive.default.nulls.last"),
                group_by_position: both_positions || is_on("hive.groupby.position.alias"),
                order_by_position: both_positions || is_on("hive.orderby.position.alias"),
                regex_columns: is("hive.support.quoted.identifiers", "none"),
                qualified_labels: is_on("hive.resultset.use.unique.column.names"),
                checks_partition_types: is_on("hive.typecheck.on.insert"),
                reducers: Some(count("mapreduce.job.reduces") as u32).filter(|count| *count > 1),
            },
            new_tables: NewTables {
                format: text("hive.default.fileformat").to_owned(),
                managed_format: Some(text("hive.default.fileformat.managed").to_owned())
                    .filter(|name| !name.eq_ignore_ascii_case("none")),
                text_serde: text("hive.default.serde").to_owned(),
                rcfile_serde: text("hive.default.rcfile.serde").to_owned(),
                properties: parse_pairs(text("hive.table.parameters.default")),
                are_acid: is_on("hive.create.as.acid"),
                are_insert_only: is_on("hive.create.as.insert.only"),
                purge_when_external: is_on("hive.external.table.purge.default"),
            },
            drops_what_is_missing: is_on("hive.exec.drop.ignorenonexistent"),

            // Hive on Tez reads them unless it is told not to.
            reads_subfolders: is_on(recursive) || (text_rules.exact && !settings.values.contains_key(recursive)),
            prunes_loaded_buckets: is_on("hive.tez.bucket.pruning"),
            checks_loaded_formats: is_on("hive.fileformat.check"),

            allows_dynamic_partitions: is_on("hive.exec.dynamic.partition"),
            needs_a_static_partition: is("hive.exec.dynamic.partition.mode", "strict"),
            most_dynamic_partitions: count("hive.exec.max.dynamic.partitions"),
            least_part_bytes: count("hive.merge.smallfiles.avgsize") as u64,
            most_deltas: count("hive.compactor.delta.num.threshold"),

            optimizes: is_on("combdb.optimize"),
            forces_spills: is_on("combdb.execution.spill"),
            partitions: Some(count("combdb.execution.partitions")).filter(|count| *count > 0),
            batch_rows: count("combdb.execution.batch.rows"),
            most_recursion_rounds: count("combdb.recursion.limit"),
            memory_limit: parse_size(text("combdb.memory.limit")),
            scratch_folder: settings.get("hive.exec.local.scratchdir").map(PathBuf::from),
            compresses_spills: is_on("hive.exec.compress.intermediate") || is_on("mapreduce.map.output.compress"),
            spill_codec: Codec::from_name(text("mapreduce.map.output.compress.codec")).ok(),

            scripts: Scripts {
                escape_rows: is_on("hive.transform.escape.input"),
                may_stop_early: is_on("hive.exec.script.allow.partial.consumption"),
                id_variable: settings
                    .get("hive.script.operator.id.env.var")
                    .unwrap_or("HIVE_SCRIPT_OPERATOR_ID")
                    .into(),
            },
        }
    }

    /// In bytes.
    pub fn memory_limit(&self) -> usize {
        static MACHINE_MEMORY: LazyLock<usize> = LazyLock::new(|| {
            let mut system = sysinfo::System::new();
            system.refresh_memory();
            system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) as usize
        });
        self.memory_limit.unwrap_or_else(|| *MACHINE_MEMORY / 2)
    }
}

/// From `k=v,k=v`.
fn parse_pairs(text: &str) -> Vec<(String, String)> {
    let pairs = text.split(',').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_name_is_misspelt() {
        let quoted = regex::Regex::new(r#""((?:hive|combdb|mapreduce)\.[a-z.]+)""#).unwrap();
        let names = quoted.captures_iter(include_str!("config.rs")).map(|found| found[1].to_owned());
        let unlisted: Vec<_> = names.filter(|name| super::super::known::find(name).is_none()).collect();
        assert_eq!(unlisted.join(" "), "hive.groupby.orderby.position.alias hive.script.operator.id.env.var");
    }
}
