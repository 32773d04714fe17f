//! Manifests, which list files, and the lists of manifests that make up snapshots. The numbers are the spec's field ids.

use combdb_formats::{Error, Literal, Properties, Result};
use combdb_threads::map_in_parallel;
use serde_json::json;

use crate::records::{self, Cell, Value};
use crate::value::{decode, encode, is_nan, order};
use crate::{Content, ContentFile, Field, Metadata, Snapshot, Spec, Store, Transform, Type, unsupported};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Existing = 0,
    Added = 1,
    Deleted = 2,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub(crate) status: Status,
    pub(crate) snapshot_id: i64,
    /// Deletes apply only to files with a number that is not higher than theirs.
    pub(crate) sequence: i64,
    pub(crate) file_sequence: Option<i64>,
    pub file: ContentFile,
}

/// A manifest, as a snapshot lists it.
#[derive(Clone, Debug)]
pub(crate) struct Manifest {
    pub path: String,
    pub length: u64,
    pub spec_id: i32,
    pub holds_deletes: bool,
    pub sequence: i64,
    least_sequence: i64,
    snapshot_id: i64,
    /// The files and the rows of each [`Status`]. Version 1 may lack them.
    counts: [[Option<i64>; 2]; 3],
    /// One for each field of the spec, or none.
    pub partitions: Vec<Range>,
}

/// The values that one field of a spec has in a manifest.
#[derive(Clone, Debug)]
pub(crate) struct Range {
    pub has_null: bool,
    pub has_nan: Option<bool>,
    pub bounds: [Option<Vec<u8>>; 2],
}

const COUNT_IDS: [[i32; 2]; 3] = [[505, 513], [504, 512], [506, 514]];

/// How much of each entry is decoded.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    NoMetrics,
    /// Those that prune.
    Bounds,
    Whole,
}

impl Entry {
    /// For deletes that no snapshot has yet, and that apply to all of its files.
    pub fn uncommitted(file: ContentFile) -> Self {
        Self { status: Status::Added, snapshot_id: 0, sequence: i64::MAX, file_sequence: None, file }
    }
}

fn entry_fields(file: Vec<Field>) -> Vec<Field> {
    vec![
        Field::required(0, "status", Type::Int),
        Field::optional(1, "snapshot_id", Type::Long),
        Field::optional(3, "sequence_number", Type::Long),
        Field::optional(4, "file_sequence_number", Type::Long),
        Field::required(2, "data_file", Type::Struct(file)),
    ]
}

impl Manifest {
    pub fn has_live_files(&self) -> bool {
        self.live_files() != Some(0)
    }

    pub fn live_files(&self) -> Option<i64> {
        Some(self.counts[Status::Existing as usize][0]?.saturating_add(self.counts[Status::Added as usize][0]?))
    }

    /// Version 2 needs the counts, which only the entries can supply.
    pub fn lacks_counts(&self) -> bool {
        self.counts.iter().flatten().any(Option::is_none)
    }

    /// The entries that are not deleted, and whose partitions pass `is_wanted`.
    pub fn entries(
        &self,
        store: &dyn Store,
        spec: &Spec,
        detail: Detail,
        is_wanted: impl Fn(&[Option<Literal>]) -> bool,
    ) -> Result<Vec<Entry>> {
        let mut fields = ContentFile::fields(Type::Struct(spec.active_fields().map(|it| it.result.clone()).collect()));
        fields.retain(|field| match field.id {
            102 => spec.is_partitioned(),
            108 | 109 | 132 => detail == Detail::Whole,
            110 | 137 | 125 | 128 => detail != Detail::NoMetrics,
            _ => true,
        });
        let (mut entries, mut literals) = (Vec::new(), Vec::new());
        let (file, mut live) = (store.open(&self.path, Some(self.length))?, 0);
        records::read(file.clone(), entry_fields(fields), |entry| {
            let status = match entry.require(0)?.number() {
                0 => Status::Existing,
                1 => Status::Added,
                _ => return Ok(()),
            };
            live += 1;
            let file = entry.require(2)?;
            literals.clear();
            literals.extend(spec.fields.iter().map(|field| file.get(102)?.get(field.result.id)?.literal()));
            if !is_wanted(&literals) {
                return Ok(());
            }
            let stored =
                spec.fields.iter().zip(&literals).map(|(field, it)| Some(encode(it.as_ref()?, &field.result.ty)));
            // A new entry, and any of version 1, inherits the numbers that it leaves out.
            let inherited = (status == Status::Added || self.sequence == 0).then_some(self.sequence);
            let sequence = entry.get(3).map(Cell::number).or(inherited);
            entries.push(Entry {
                status,
                snapshot_id: entry.get(1).map_or(self.snapshot_id, Cell::number),
                sequence: sequence.ok_or_else(|| Error::corrupt("an old entry lacks its sequence_number"))?,
                file_sequence: entry.get(4).map(Cell::number).or(inherited),
                file: ContentFile::read(file, spec.id, stored.collect())?,
            });
            Ok(())
        })?;
        // Nothing in an Avro file shows that it was cut between two blocks.
        match self.live_files().filter(|listed| live < *listed && file.size() < self.length) {
            Some(listed) => {
                Err(Error::corrupt(format!("it has {live} of its {listed} files")).at(&self.path, file.size()))
            }
            None => Ok(entries),
        }
    }

    pub fn paths(&self, metadata: &Metadata, store: &dyn Store) -> Result<Vec<String>> {
        let entries = self.entries(store, &metadata.spec(self.spec_id)?, Detail::NoMetrics, |_| true)?;
        Ok(entries.into_iter().map(|entry| entry.file.path).collect())
    }

    /// A manifest for a new snapshot, still without its path, and its bytes. The entries are all data or all deletes.
    pub fn write(metadata: &Metadata, snapshot: &Snapshot, spec: &Spec, entries: &[Entry]) -> Result<(Self, Vec<u8>)> {
        let holds_deletes = entries.iter().any(|entry| entry.file.content != Content::Data);
        let mut file = ContentFile::fields(Type::Struct(spec.result_fields()));
        file.retain(|field| metadata.format_version > 1 || ![134, 135, 143].contains(&field.id));
        if metadata.format_version == 1 {
            file.insert(5, Field::required(105, "block_size_in_bytes", Type::Long));
        }
        let mut fields = entry_fields(file);
        fields.retain(|field| metadata.format_version > 1 || ![3, 4].contains(&field.id));
        let header = header([
            ("schema", json!(metadata.schema()?).to_string()),
            ("schema-id", metadata.current_schema_id.to_string()),
            ("partition-spec", json!(metadata.stored_spec(spec.id)?.fields).to_string()),
            ("partition-spec-id", spec.id.to_string()),
            ("format-version", metadata.format_version.to_string()),
            ("content", if holds_deletes { "deletes" } else { "data" }.to_owned()),
        ]);
        let record = |entry: &Entry| {
            Value::Record(vec![
                (0, (entry.status as i32).into()),
                (1, entry.snapshot_id.into()),
                (3, entry.sequence.into()),
                (4, entry.file_sequence.into()),
                (2, Value::Record(entry.file.record(spec, |literal, _| literal))),
            ])
        };
        let bytes = records::write("manifest_entry", &fields, header, entries.iter().map(record))?;
        let counts = [Status::Existing, Status::Added, Status::Deleted].map(|status| {
            let rows = entries.iter().filter(|entry| entry.status == status).map(|entry| entry.file.rows as i64);
            [Some(rows.clone().count() as i64), Some(rows.sum())]
        });
        let live = entries.iter().filter(|entry| entry.status != Status::Deleted);
        let manifest = Self {
            path: String::new(),
            length: bytes.len() as u64,
            spec_id: spec.id,
            holds_deletes,
            sequence: snapshot.sequence_number,
            least_sequence: live.map(|entry| entry.sequence).min().unwrap_or(snapshot.sequence_number),
            snapshot_id: snapshot.snapshot_id,
            counts,
            partitions: (0..spec.fields.len()).map(|place| Range::of(entries, spec, place)).collect(),
        };
        Ok((manifest, bytes))
    }
}

impl Range {
    fn of(entries: &[Entry], spec: &Spec, place: usize) -> Self {
        let field = &spec.fields[place];
        let values = entries.iter().map(|entry| decode(entry.file.partition[place].as_ref()?, &field.result.ty));
        let ordered = values.clone().flatten().filter(|value| !is_nan(value));
        let bounds = [ordered.clone().min_by(order), ordered.max_by(order)];
        Self {
            has_null: field.transform == Transform::Void || values.clone().any(|value| value.is_none()),
            has_nan: Some(values.flatten().any(|value| is_nan(&value))),
            bounds: bounds.map(|bound| Some(encode(&bound?, &field.result.ty))),
        }
    }
}

fn header<const N: usize>(pairs: [(&str, String); N]) -> Properties {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

fn list_fields(version: u8) -> Vec<Field> {
    let range = vec![
        Field::required(509, "contains_null", Type::Boolean),
        Field::optional(518, "contains_nan", Type::Boolean),
        Field::optional(510, "lower_bound", Type::Binary),
        Field::optional(511, "upper_bound", Type::Binary),
    ];
    let mut fields = vec![
        Field::required(500, "manifest_path", Type::String),
        Field::required(501, "manifest_length", Type::Long),
        Field::required(502, "partition_spec_id", Type::Int),
        Field::required(517, "content", Type::Int),
        Field::required(515, "sequence_number", Type::Long),
        Field::required(516, "min_sequence_number", Type::Long),
        Field::required(503, "added_snapshot_id", Type::Long),
        Field::required(504, "added_files_count", Type::Int),
        Field::required(505, "existing_files_count", Type::Int),
        Field::required(506, "deleted_files_count", Type::Int),
        Field::required(512, "added_rows_count", Type::Long),
        Field::required(513, "existing_rows_count", Type::Long),
        Field::required(514, "deleted_rows_count", Type::Long),
        Field::optional(507, "partitions", Type::list(508, Type::Struct(range))),
        Field::optional(519, "key_metadata", Type::Binary),
    ];
    fields.retain(|field| version > 1 || ![515, 516, 517].contains(&field.id));
    fields
}

pub(crate) fn manifests(store: &dyn Store, snapshot: Option<&Snapshot>) -> Result<Vec<Manifest>> {
    let Some(snapshot @ Snapshot { snapshot_id, manifest_list, .. }) = snapshot else { return Ok(Vec::new()) };
    let no_list = || unsupported(format!("the snapshot {snapshot_id} has no manifest list"));
    let mut manifests = Vec::new();
    records::read(store.open(manifest_list.as_ref().ok_or_else(no_list)?, None)?, list_fields(2), |record| {
        let (path, number) = (record.require(500)?.text().to_owned(), |id| record.get(id).map(Cell::number));
        if record.get(519).is_some_and(|key| !key.bytes().is_empty()) {
            return Err(unsupported(format!("{path} is encrypted")));
        }
        let range = |range: Cell| Range {
            has_null: range.get(509).is_none_or(|flag| flag.number() != 0),
            has_nan: range.get(518).map(|flag| flag.number() != 0),
            bounds: [510, 511].map(|id| range.get(id).map(|bound| bound.bytes().to_vec())),
        };
        manifests.push(Manifest {
            path,
            length: record.require(501)?.number().max(0) as u64,
            spec_id: record.require(502)?.number() as i32,
            holds_deletes: number(517).is_some_and(|content| content != 0),
            sequence: number(515).unwrap_or(0),
            least_sequence: number(516).unwrap_or(0),
            snapshot_id: number(503).unwrap_or(*snapshot_id),
            counts: COUNT_IDS.map(|ids| ids.map(number)),
            partitions: record.get(507).into_iter().flat_map(Cell::items).map(range).collect(),
        });
        Ok(())
    })?;
    // Some writers' totals drift, so a query trusts any list that is not empty.
    if manifests.is_empty() {
        check_is_whole(snapshot, &manifests)?;
    }
    Ok(manifests)
}

/// Fails if a snapshot's list has fewer files than its summary counts, as after a cut between two of its blocks.
pub(crate) fn check_is_whole(snapshot: &Snapshot, manifests: &[Manifest]) -> Result<()> {
    let total = |key: &str| snapshot.summary.get(key).and_then(|count| count.parse::<u32>().ok()).map_or(0, i64::from);
    let counted = total("total-data-files") + total("total-delete-files");
    match manifests.iter().try_fold(0, |sum: i64, manifest| Some(sum.saturating_add(manifest.live_files()?))) {
        Some(listed) if listed < counted => Err(Error::invalid(format!(
            "{} lists {listed} of its snapshot's {counted} files",
            snapshot.manifest_list.as_deref().unwrap_or_default()
        ))),
        _ => Ok(()),
    }
}

/// The bytes of a snapshot's list.
pub(crate) fn write_list(version: u8, snapshot: &Snapshot, manifests: &[Manifest]) -> Result<Vec<u8>> {
    let header = header([
        ("snapshot-id", snapshot.snapshot_id.to_string()),
        ("parent-snapshot-id", json!(snapshot.parent_snapshot_id).to_string()),
        ("sequence-number", snapshot.sequence_number.to_string()),
        ("format-version", version.to_string()),
    ]);
    let range = |Range { has_null, has_nan, bounds: [least, most] }: Range| {
        Value::Record(vec![(509, has_null.into()), (518, has_nan.into()), (510, least.into()), (511, most.into())])
    };
    let record = |manifest: &Manifest| {
        let mut values = vec![
            (500, manifest.path.as_str().into()),
            (501, manifest.length.into()),
            (502, manifest.spec_id.into()),
            (517, manifest.holds_deletes.into()),
            (515, manifest.sequence.into()),
            (516, manifest.least_sequence.into()),
            (503, manifest.snapshot_id.into()),
            (507, Value::List(manifest.partitions.iter().cloned().map(range).collect())),
        ];
        values.extend(COUNT_IDS.into_iter().flatten().zip(manifest.counts.into_iter().flatten().map(Value::from)));
        Value::Record(values)
    };
    records::write("manifest_file", &list_fields(version), header, manifests.iter().map(record))
}

/// Maps manifests on as many threads as suit their store.
pub(crate) fn map_manifests<T: Send>(
    store: &dyn Store,
    manifests: &[Manifest],
    call: impl Fn(&Manifest) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    map_in_parallel(manifests.iter(), store.threads(manifests.iter().map(|manifest| manifest.length).sum()), call)
}

/// All the files of a snapshot, the oldest first.
pub fn live_entries(
    metadata: &Metadata,
    store: &dyn Store,
    snapshot: Option<&Snapshot>,
    with_metrics: bool,
) -> Result<Vec<Entry>> {
    let of_each = map_manifests(store, &manifests(store, snapshot)?, |manifest| {
        let detail = match manifest.holds_deletes {
            _ if with_metrics => Detail::Whole,
            true => Detail::Bounds,
            false => Detail::NoMetrics,
        };
        manifest.entries(store, &metadata.spec(manifest.spec_id)?, detail, |_| true)
    })?;
    let mut entries: Vec<_> = of_each.into_iter().rev().flatten().collect();
    entries.sort_by_key(|entry| entry.sequence);
    Ok(entries)
}
