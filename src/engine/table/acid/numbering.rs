//! Row ids for the plain files that a table had before it became transactional.
//!
//! As in Hive, the number that starts a file's name is its bucket, and the rows of a bucket are counted through its
//! files. But an id keeps only twelve bits of that number, and other writers start their names with a date. Where two
//! numbers fall together, their rows are counted as one bucket, from far above any other id.
//!
//! Up to version 0.2.0 such rows shared their ids. A delete of such a former id still hides every row that had it.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use combdb_formats::Container;
use combdb_formats::acid::RowId;
use serde::{Deserialize, Serialize};

use super::flushed::FlushedFile;
use super::originals::{Original, check_unshifted};
use super::row_ids::bucket_property;
use super::versions::{Layer, Version, bucket_of, holds_events};
use crate::Result;
use crate::base::Activity;

const FIRST_OF_SHARED_BUCKET: i64 = 1_000_000_000_000_000;

/// The rows of one file, where they had other ids.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Renumbered {
    pub former_first: RowId,
    pub rows: i64,
    /// What is added to a former row number.
    pub shift: i64,
}

impl Renumbered {
    pub fn id_now(&self, former: RowId) -> Option<RowId> {
        let end = RowId { row_id: self.former_first.row_id + self.rows, ..self.former_first };
        (self.former_first..end).contains(&former).then(|| RowId { row_id: former.row_id + self.shift, ..former })
    }
}

#[derive(Default)]
pub(super) struct Numbering {
    /// The files that hold inserts, each with the id of its first row in case it stores none.
    pub files: Vec<(FlushedFile, RowId)>,
    pub renumbered: Vec<Renumbered>,
    pub originals: Vec<Original>,
}

impl Numbering {
    pub fn of(layers: &[Layer], activity: &Arc<Activity>) -> Result<Self> {
        let mut numbering = Self::default();
        for layer in layers.iter().filter(|layer| !layer.holds_deletes()) {
            numbering.add(layer, activity)?;
        }
        check_unshifted(activity.files(), layers, &numbering.originals)?;
        Ok(numbering)
    }

    fn add(&mut self, layer: &Layer, activity: &Arc<Activity>) -> Result<()> {
        let write_id = layer.version.map_or(0, |version| version.write_ids().1 as i64);
        let statement = layer.version.and_then(Version::statement).unwrap_or(0);
        let number_of = |file: &FlushedFile| bucket_of(&file.listed).unwrap_or(0);
        let mut numbers_of_bucket: HashMap<i32, BTreeSet<usize>> = HashMap::new();
        for number in layer.flushed_files().map(|file| number_of(&file)) {
            numbers_of_bucket.entry(bucket_property(number, statement)).or_default().insert(number);
        }
        let (mut rows_of_number, mut rows_of_bucket) = (HashMap::new(), HashMap::new());
        for file in layer.flushed_files() {
            let mut rows = 0;
            if layer.version.is_none() || !holds_events(&file.listed) {
                rows = Container::Orc.summarize(file.open(activity)?.as_ref())?.rows.unwrap_or(0) as i64;
            }
            let bucket = bucket_property(number_of(&file), statement);
            let in_number = rows_of_number.entry(number_of(&file)).or_insert(0);
            let mut first_id = RowId { write_id, bucket, row_id: *in_number };
            *in_number += rows;
            if numbers_of_bucket[&bucket].len() > 1 {
                let in_bucket = rows_of_bucket.entry(bucket).or_insert(FIRST_OF_SHARED_BUCKET);
                self.renumbered.push(Renumbered { former_first: first_id, rows, shift: *in_bucket - first_id.row_id });
                first_id.row_id = *in_bucket;
                *in_bucket += rows;
            }
            if layer.version.is_none() {
                let name = file.listed.path.below(&layer.path).map(PathBuf::from).unwrap_or_default();
                self.originals.push(Original { name, size: file.listed.size, first_id, rows });
            }
            self.files.push((file, first_id));
        }
        Ok(())
    }
}
