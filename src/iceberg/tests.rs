use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};

use combdb_formats::{ByteSource, Comparison, Container, Error, Literal, MemorySource, Predicate, Result};
use combdb_types::{Column, HiveType};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::metrics::at_least;
use crate::prune::{InPartition, project};
use crate::value::{decode, encode};
use crate::*;

#[derive(Default)]
struct Memory(Mutex<BTreeMap<String, Vec<u8>>>);

impl Store for Memory {
    fn open(&self, path: &str, _: Option<u64>) -> Result<Arc<dyn ByteSource>> {
        let bytes =
            self.0.lock().unwrap().get(path).cloned().ok_or_else(|| Error::invalid(format!("{path} is gone")))?;
        Ok(Arc::new(MemorySource::new(path, bytes)))
    }

    fn threads(&self, _: u64) -> usize {
        1
    }
}

impl NewFiles for &Memory {
    fn add(&mut self, name: &str, bytes: &[u8]) -> Result<String> {
        self.0.lock().unwrap().insert(name.to_owned(), bytes.to_vec());
        Ok(name.to_owned())
    }
}

fn table(ty: HiveType, transform: Transform) -> Metadata {
    let mut metadata = Metadata::new("t".to_owned());
    let column = NewColumn { column: Column::new("c", ty), former_name: None, comment: None, is_required: false };
    metadata.set_columns(&[column]).unwrap();
    metadata.set_spec(&[(transform, "c".to_owned())]).unwrap();
    metadata
}

#[test]
fn hashes_are_those_of_the_spec() {
    let micros = 1_510_871_468_000_001;
    let cases = [
        (Literal::Integer(34), Type::Int, 2_017_239_379),
        (Literal::Integer(34), Type::Long, 2_017_239_379),
        (Literal::Integer(1420), Type::Decimal { precision: 4, scale: 2 }, -500_754_589),
        (Literal::Integer(17_486), Type::Date, -653_330_422),
        (Literal::Integer(micros * 1000), Type::Timestamp, -1_207_196_810),
        (Literal::Bytes(b"iceberg".into()), Type::String, 1_210_000_089),
        (Literal::Bytes(vec![0, 1, 2, 3]), Type::Binary, -188_683_207),
    ];
    for (value, ty, hash) in cases {
        let bucket = Transform::Bucket(i32::MAX as u32).apply(value, &ty);
        assert_eq!(bucket, Some(Literal::Integer((hash & i32::MAX).into())), "{ty}");
    }
}

#[test]
fn the_oldest_metadata_is_read_and_what_is_unknown_is_kept() {
    let json = r#"{"format-version": 1, "location": "t", "last-updated-ms": 1, "last-column-id": 1, "current-snapshot-id": -1,
        "schema": {"type": "struct", "fields": [{"id": 1, "name": "A", "required": false, "type": "decimal(9,2)"}]},
        "partition-spec": [{"name": "a_bucket", "transform": "bucket[4]", "source-id": 1}], "newer": [1]}"#;
    let mut metadata = Metadata::parse(json.as_bytes()).unwrap();
    assert_eq!((metadata.current_snapshot_id, metadata.default_spec().unwrap().fields[0].result.id), (None, 1000));
    assert_eq!(metadata.schema().unwrap().fields[0].column(), Column::new("a", HiveType::decimal(9, 2)));
    assert_eq!(Metadata::parse(&metadata.finish().unwrap()).unwrap(), metadata);
    assert!(metadata.others.contains_key("newer"));
}

#[test]
fn a_folder_with_two_last_versions_is_ambiguous() {
    let latest = |names: &[&str]| {
        let names: Vec<_> = names.iter().map(|name| format!("{name}.metadata.json")).collect();
        latest_version(&names).map(|name| name.cloned()).ok()
    };
    assert_eq!(latest(&["v9", "v10", "photo"]), Some(Some("v10.metadata.json".to_owned())));
    assert_eq!(latest(&["00000-a", "00001-b", "00001-c"]), None);
    assert_eq!(latest(&["00000-a", "00000-b", "00001-c"]), None);
}

/// A column's type, a transform of it, and two of its values that lie close together.
fn near_values() -> impl Strategy<Value = (HiveType, Transform, [Literal; 2])> {
    use Transform::*;
    let numbers = |ty: HiveType, transforms: Vec<Transform>, unit: i128| {
        (prop::sample::select(transforms), -800i128..800, -2i128..3).prop_map(move |(transform, steps, apart)| {
            let least = if unit == 1 { 1 } else { 1000 };
            (ty.clone(), transform, [steps * unit, steps * unit + apart * least].map(Literal::Integer))
        })
    };
    let texts = (prop::sample::select(vec![Identity, Bucket(3), Truncate(2)]), prop::array::uniform2("[aé]{0,4}"));
    prop_oneof![
        numbers(HiveType::Int, vec![Identity, Bucket(3), Truncate(4)], 1),
        numbers(HiveType::decimal(9, 2), vec![Bucket(3), Truncate(4)], 1),
        numbers(HiveType::Date, vec![Year, Month, Day], 1),
        numbers(HiveType::Timestamp, vec![Identity, Bucket(3), Year, Month, Day, Hour], 86_400_000_000_000),
        texts.prop_map(|(transform, texts)| (HiveType::String, transform, texts.map(|it| Literal::Bytes(it.into())))),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_partition_with_a_matching_row_is_pruned((ty, transform, [row, bound]) in near_values()) {
        use Comparison::*;
        let metadata = table(ty, transform);
        let (spec, columns) = (metadata.default_spec().unwrap(), &metadata.schema().unwrap().fields);
        let partition = [transform.apply(row.clone(), &columns[0].ty)];
        let verdicts = [(Eq, row == bound), (NotEq, row != bound), (Lt, row < bound), (LtEq, row <= bound), (Gt, row > bound), (GtEq, row >= bound)];
        for (comparison, holds) in verdicts {
            let predicate = Predicate::Compare { column: 0, comparison, value: bound.clone() };
            prop_assert!(!holds || project(&predicate, columns, &spec).may_hold(&InPartition(&partition)), "{comparison:?}");
        }
        prop_assert_eq!(decode(&encode(&row, &columns[0].ty), &columns[0].ty), Some(row));
    }

    #[test]
    fn a_short_upper_bound_is_still_one(text in "[a\u{7f}\u{d7ff}\u{10ffff}]{0,5}", bytes in prop::collection::vec(253u8.., 0..5)) {
        for (value, ty) in [(text.into_bytes(), Type::String), (bytes, Type::Binary)] {
            let Some(bound) = at_least(value.clone(), &ty, 2) else { continue };
            prop_assert!(bound >= value && bound.len() <= 8 && (ty == Type::Binary || str::from_utf8(&bound).is_ok()));
        }
    }

    /// Each step adds a file and perhaps removes one, or goes back, or expires snapshots and deletes their files.
    #[test]
    fn every_kept_snapshot_keeps_its_files(version in 1u8..3, steps in prop::collection::vec((0..5, 0usize..4), 1..10)) {
        let (mut metadata, store) = (table(HiveType::Int, Transform::Identity), Memory::default());
        metadata.format_version = version;
        metadata.properties.insert("commit.manifest.min-count-to-merge".to_owned(), "3".to_owned());
        let mut expected = BTreeMap::<i64, Vec<ContentFile>>::new();
        for (number, (action, choice)) in steps.into_iter().enumerate() {
            let mut files = metadata.current_snapshot_id.map_or(Vec::new(), |id| expected[&id].clone());
            match action {
                0 if let Some(old) = metadata.snapshots.get(choice) => metadata.make_current(&Version::Snapshot(old.snapshot_id)).unwrap(),
                1 => for path in expire(&mut metadata, &store, &Expiry::KeepLast(choice + 1)).unwrap() {
                    prop_assert!(store.0.lock().unwrap().remove(&path).is_some());
                },
                _ => {
                    let mut file = ContentFile::new(Content::Data, (&store).add(&number.to_string(), b"").unwrap(), Container::Orc, 0);
                    (file.partition, file.rows) = (vec![(choice > 0).then(|| (choice as i32).to_le_bytes().into())], 5);
                    file.metrics.lower = vec![(1, vec![number as u8; 4])];
                    let removed: HashSet<_> = (action == 2 && choice < files.len()).then(|| files.remove(choice).path).into_iter().collect();
                    files.push(file.clone());
                    add_snapshot(&mut metadata, &store, Update { operation: Operation::Overwrite, added: vec![file], removed }, &mut &store).unwrap();
                    expected.insert(metadata.current_snapshot_id.unwrap(), files);
                }
            }
            metadata = Metadata::parse(&metadata.finish().unwrap()).unwrap();
        }
        for snapshot in &metadata.snapshots {
            let mut found: Vec<_> = live_entries(&metadata, &store, Some(snapshot), true).unwrap().into_iter().map(|it| it.file).collect();
            found.sort_by(|a, b| a.path.cmp(&b.path));
            prop_assert_eq!(&found, &expected[&snapshot.snapshot_id]);
            prop_assert_eq!(&snapshot.summary["total-records"], &(5 * found.len()).to_string());
            prop_assert!(found.iter().all(|file| store.open(&file.path, None).is_ok()));
        }
    }
}
