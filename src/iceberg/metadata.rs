//! A table's metadata file. Whatever another engine has put in it is written back.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use combdb_formats::codec::Codec;
use combdb_formats::{ByteSource, Error, Properties, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::partition::{FIRST_FIELD_ID, StoredSpec};
use crate::{Field, Schema, unsupported};

pub const NAME_MAPPING: &str = "schema.name-mapping.default";
pub(crate) const MAIN: &str = "main";
const NEWEST_VERSION: u8 = 2;
const MOST_BYTES: usize = 1 << 30;
const SUFFIXES: [&str; 2] = [".metadata.json", ".metadata.json.gz"];

pub(crate) type Others = serde_json::Map<String, Value>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Metadata {
    pub format_version: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table_uuid: Option<String>,
    pub location: String,
    pub(crate) last_sequence_number: i64,
    pub(crate) last_updated_ms: i64,
    pub(crate) last_column_id: i32,
    pub current_schema_id: i32,
    pub(crate) schemas: Vec<Schema>,
    pub(crate) default_spec_id: i32,
    pub(crate) partition_specs: Vec<StoredSpec>,
    pub(crate) last_partition_id: i32,
    pub properties: Properties,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_snapshot_id: Option<i64>,
    pub(crate) refs: BTreeMap<String, Reference>,
    pub snapshots: Vec<Snapshot>,
    pub(crate) snapshot_log: Vec<MadeCurrent>,
    metadata_log: Vec<Value>,
    #[serde(flatten)]
    pub(crate) others: Others,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Snapshot {
    #[serde(default)]
    pub(crate) sequence_number: i64,
    pub snapshot_id: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) parent_snapshot_id: Option<i64>,
    pub timestamp_ms: i64,
    #[serde(default, skip_serializing_if = "Properties::is_empty")]
    pub summary: Properties,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) manifest_list: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) schema_id: Option<i32>,
    #[serde(flatten)]
    pub(crate) others: Others,
}

/// A branch or a tag.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Reference {
    pub snapshot_id: i64,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(flatten)]
    pub others: Others,
}

impl Reference {
    pub fn branch(snapshot_id: i64) -> Self {
        Self { snapshot_id, kind: "branch".to_owned(), others: Others::new() }
    }

    pub fn is_branch(&self) -> bool {
        self.kind.eq_ignore_ascii_case("branch")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct MadeCurrent {
    pub timestamp_ms: i64,
    pub snapshot_id: i64,
}

impl Metadata {
    /// It still needs its columns and a spec.
    pub fn new(location: String) -> Self {
        let orders = [("sort-orders", json!([{"order-id": 0, "fields": []}])), ("default-sort-order-id", json!(0))];
        Self {
            format_version: NEWEST_VERSION,
            table_uuid: Some(Uuid::new_v4().to_string()),
            location,
            last_partition_id: FIRST_FIELD_ID - 1,
            others: orders.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
            ..Self::default()
        }
    }

    pub fn read(file: &dyn ByteSource) -> Result<Self> {
        let (stored, mut inflated) = (file.read(0..file.size())?, Vec::new());
        let is_gzip = [".gz", ".gz.metadata.json"].iter().any(|suffix| file.name().ends_with(suffix));
        let parsed = match is_gzip {
            true => Codec::Gzip.decompress(&stored, &mut inflated, MOST_BYTES).and_then(|()| Self::parse(&inflated)),
            false => Self::parse(&stored),
        };
        parsed.map_err(|cause| Error::invalid(format!("{}: {cause}", file.name())))
    }

    pub(crate) fn parse(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "kebab-case")]
        struct Head {
            format_version: u8,
        }
        // A newer version may not parse, and its number says more than the place where that fails.
        let Head { format_version } = serde_json::from_slice(json).map_err(Error::corrupt)?;
        if !(1..=NEWEST_VERSION).contains(&format_version) {
            return Err(unsupported(format!("the table has Iceberg's format version {format_version}")));
        }
        let mut metadata: Self = serde_json::from_slice(json).map_err(Error::corrupt)?;
        metadata.fill_in().map_err(Error::corrupt)?;
        if metadata.properties.contains_key("encryption.key-id") {
            return Err(unsupported("the table is encrypted"));
        }
        metadata.schema()?.check()?;
        Ok(metadata)
    }

    /// Supplies what version 1 and old writers leave out.
    fn fill_in(&mut self) -> serde_json::Result<()> {
        if let Some(schema) = self.others.shift_remove("schema").filter(|_| self.schemas.is_empty()) {
            self.schemas.push(serde_json::from_value(schema)?);
            self.current_schema_id = self.schemas[0].schema_id;
        }
        if let Some(fields) = self.others.shift_remove("partition-spec").filter(|_| self.partition_specs.is_empty()) {
            self.partition_specs
                .push(StoredSpec { spec_id: self.default_spec_id, fields: serde_json::from_value(fields)? });
        }
        self.last_partition_id = self.last_partition_id.max(FIRST_FIELD_ID - 1);
        for (field, id) in self.partition_specs.iter_mut().flat_map(|spec| spec.fields.iter_mut().zip(FIRST_FIELD_ID..))
        {
            field.field_id = if field.field_id == 0 { id } else { field.field_id };
            self.last_partition_id = self.last_partition_id.max(field.field_id);
        }
        self.current_snapshot_id.take_if(|id| *id == -1);
        if let Some(id) = self.current_snapshot_id {
            self.refs.entry(MAIN.to_owned()).or_insert(Reference::branch(id));
        }
        Ok(())
    }

    /// Logs the path of the file that this was read from. Returns the paths of earlier files that are to be deleted.
    pub fn follow(&mut self, previous: &str) -> Result<Vec<String>> {
        self.metadata_log.push(json!({"timestamp-ms": self.last_updated_ms, "metadata-file": previous}));
        let most = self.number("write.metadata.previous-versions-max", 100)?.max(1) as usize;
        let deletes = self.flag("write.metadata.delete-after-commit.enabled", false);
        let forgotten = self.metadata_log.drain(..self.metadata_log.len().saturating_sub(most));
        Ok(forgotten.filter(|_| deletes).filter_map(|it| Some(it["metadata-file"].as_str()?.to_owned())).collect())
    }

    /// The next file's bytes.
    pub fn finish(&mut self) -> Result<Vec<u8>> {
        self.last_updated_ms = self.now_ms();
        self.table_uuid.get_or_insert_with(|| Uuid::new_v4().to_string());
        let mut json = json!(self);
        if self.format_version == 1 {
            json["schema"] = json!(self.schema()?);
            json["partition-spec"] = json!(self.stored_spec(self.default_spec_id)?.fields);
        }
        Ok(json.to_string().into_bytes())
    }

    /// Never before anything that the table records, whatever the clock of its last writer said.
    pub(crate) fn now_ms(&self) -> i64 {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as i64);
        self.snapshot_log.last().map_or(now, |last| now.max(last.timestamp_ms)).max(self.last_updated_ms)
    }

    pub fn schema(&self) -> Result<&Schema> {
        self.schema_with(self.current_schema_id)
    }

    pub fn schema_with(&self, id: i32) -> Result<&Schema> {
        let found = self.schemas.iter().find(|schema| schema.schema_id == id);
        found.ok_or_else(|| Error::corrupt(format!("the table has no schema {id}")))
    }

    /// As it is now, or as it last was.
    pub(crate) fn field(&self, id: i32) -> Option<&Field> {
        self.schema().into_iter().chain(self.schemas.iter().rev()).find_map(|schema| Some(schema.find(id)?.1))
    }

    pub fn snapshot(&self, id: i64) -> Result<&Snapshot> {
        let found = self.snapshots.iter().rfind(|snapshot| snapshot.snapshot_id == id);
        found.ok_or_else(|| Error::invalid(format!("the table has no snapshot {id}")))
    }

    pub fn current_snapshot(&self) -> Result<Option<&Snapshot>> {
        self.current_snapshot_id.map(|id| self.snapshot(id)).transpose()
    }

    pub(crate) fn number(&self, key: &str, default: i64) -> Result<i64> {
        let Some(value) = self.properties.get(key) else { return Ok(default) };
        value.trim().parse().map_err(|_| Error::invalid(format!("{key}={value} is not a whole number")))
    }

    /// Whether the table's files are its own to delete.
    pub fn collects_garbage(&self) -> bool {
        self.flag("gc.enabled", true)
    }

    pub fn flag(&self, key: &str, default: bool) -> bool {
        self.properties.get(key).map_or(default, |value| value.eq_ignore_ascii_case("true"))
    }

    /// Whether this operation, such as `delete`, writes files again in place of adding deletes.
    pub fn copies_on_write(&self, operation: &str) -> Result<bool> {
        let key = format!("write.{operation}.mode");
        match self.properties.get(&key).map(|mode| mode.to_lowercase()).as_deref() {
            None | Some("merge-on-read") => Ok(self.format_version == 1),
            Some("copy-on-write") => Ok(true),
            Some(other) => {
                Err(Error::invalid(format!("{key} is '{other}', and must be merge-on-read or copy-on-write")))
            }
        }
    }

    /// A table with files cannot go back to an older version.
    pub fn set_format_version(&mut self, text: &str) -> Result<()> {
        let is_new = self.last_updated_ms == 0;
        match text.trim().parse() {
            Ok(version @ 1..=NEWEST_VERSION) if is_new || version >= self.format_version => {
                self.format_version = version
            }
            Ok(1) => return Err(Error::invalid("a table cannot go back to format-version 1")),
            _ => return Err(unsupported(format!("the format-version is {text}"))),
        }
        Ok(())
    }
}

/// The number in the name of a metadata file, as in `v3.metadata.json` and `00003-<uuid>.metadata.json`.
pub fn version_number(name: &str) -> Option<u64> {
    let stem = SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix))?;
    stem.strip_prefix('v').unwrap_or(stem).split(['.', '-']).next()?.parse().ok()
}

pub fn next_file_name(previous: Option<&str>) -> String {
    let last = previous.and_then(|path| version_number(path.rsplit('/').next()?));
    format!("{:05}-{}{}", last.map_or(0, |number| number.saturating_add(1)), Uuid::new_v4(), SUFFIXES[0])
}

/// The name of the newest metadata file among those of a folder. Only a catalog can tell which of two equal ones counts.
pub fn latest_version(names: &[String]) -> Result<Option<&String>> {
    let numbered = |number| names.iter().filter(move |name| version_number(name) == Some(number));
    let Some(highest) = names.iter().filter_map(|name| version_number(name)).max() else { return Ok(None) };
    for (number, doubt) in [(0, "two tables were created in it"), (highest, "its last version was written twice")] {
        if let [first, second, ..] = numbered(number).collect::<Vec<_>>()[..] {
            return Err(Error::invalid(format!("{doubt}, as {first} and {second}: name the metadata file to read")));
        }
    }
    Ok(numbered(highest).next())
}
