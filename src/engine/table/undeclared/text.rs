//! The columns of CSV and JSON files, from a sample of their rows or from all.

use std::ops::Range;
use std::sync::Arc;

use combdb_formats::text::Inference;
use combdb_formats::{ByteSource, Container};
use combdb_fs::DataFile;
use combdb_metastore::Field;
use combdb_threads::map_in_parallel;

use super::overrides::Overrides;
use super::{Depth, Reading};
use crate::base::{CORES, CountedFile, Statement};
use crate::{Error, Result};

/// No more than this is surveyed whole in about the time that a sample takes.
const SMALL_BYTES: u64 = 1 << 20;
const SAMPLED_ROWS: usize = 2000;
const SAMPLED_END_BYTES: u64 = 64 << 10;
const SPLIT_BYTES: u64 = 8 << 20;
/// A remote survey mostly waits.
const REMOTE_THREADS: usize = 16;

/// `keys` are the names of the partition columns.
pub(super) fn reading(
    statement: &Statement,
    files: &[DataFile],
    keys: &[String],
    overrides: &Overrides,
    depth: Depth,
) -> Result<Reading> {
    let open = |file: &DataFile| -> Result<Arc<dyn ByteSource>> {
        Ok(Arc::new(CountedFile::open(file, &statement.activity)?.uncounted()))
    };
    let (first, second) = (open(&files[0])?, files.get(1).map(open).transpose()?);
    let (serde, given) = (overrides.format.map(|(_, serde)| serde), overrides.properties.clone());
    let mut inference =
        Inference::new(&first, second.as_ref(), serde, given, statement.config.time_zone).map_err(Error::semantic)?;

    // A check could not tell these from a wrong guess.
    let is_json = inference.serde().is_json();
    let hides_misfits = overrides.gives_types()
        || (is_json && (overrides.gives_names() || overrides.properties.contains_key("ignore.malformed.json")));
    let is_small = files.iter().map(|file| file.size).sum::<u64>() <= SMALL_BYTES;
    let mut is_sampled = depth == Depth::Sample && !is_small && !hides_misfits;
    if is_sampled {
        inference.widen(inference.survey(first.clone(), 0..first.size(), SAMPLED_ROWS).map_err(Error::semantic)?);
        // Sorted values and totals differ most at the end.
        if first.size() > SAMPLED_END_BYTES && inference.is_splittable(&*first)? {
            let end = first.size() - SAMPLED_END_BYTES..first.size();
            inference.widen(inference.survey(first, end, usize::MAX).map_err(Error::semantic)?);
        }
        // A check needs the table to have the very columns that were inferred.
        let columns = inference.columns()?;
        is_sampled =
            !is_json || (!columns.is_empty() && columns.iter().all(|(column, _)| !keys.contains(&column.name)));
    }
    let is_all_given = is_json && overrides.gives_names() && overrides.gives_types();
    if !is_sampled && !is_all_given {
        survey_all(&mut inference, files, open)?;
    }

    let mut warnings = Vec::from_iter(inference.warning.clone().filter(|_| !overrides.gives_names()));
    if !overrides.gives_types() {
        warnings.extend(inference.doubts().into_iter().map(|doubt| format!("{}: {doubt}", files[0].path)));
    }
    let columns = inference.columns().map_err(|cause| Error::semantic(format!("{}: {cause}", files[0].path)))?;
    Ok(Reading {
        serde: inference.serde(),
        columns: columns.into_iter().map(|(column, comment)| Field { comment, ..column.into() }).collect(),
        properties: inference.properties().clone(),
        inferred: Some(Arc::new(inference)),
        is_sampled,
        warnings,
    })
}

fn survey_all(
    inference: &mut Inference,
    files: &[DataFile],
    open: impl Fn(&DataFile) -> Result<Arc<dyn ByteSource>> + Sync,
) -> Result<()> {
    let mut splits: Vec<(&DataFile, Range<u64>)> = Vec::new();
    for file in files {
        let is_cut = file.size > SPLIT_BYTES && inference.is_splittable(&*open(file)?)?;
        let step = if is_cut { SPLIT_BYTES } else { file.size };
        splits.extend((0..file.size).step_by(step as usize).map(|start| (file, start..file.size.min(start + step))));
    }
    let threads = if files[0].path.is_remote() { REMOTE_THREADS } else { *CORES };
    // Each round starts from what the last has found, and its own findings are all that is held.
    for round in splits.chunks(32 * threads) {
        let survey = |(file, range): &(&DataFile, Range<u64>)| {
            let source = open(file)?;
            inference.survey(source.clone(), range.clone(), usize::MAX).map_err(|cause| {
                match Container::sniff(&*source) {
                    Ok(Container::Text) | Err(_) => Error::semantic(cause),
                    Ok(other) => super::recorded::mixed_formats(file, other, &files[0]),
                }
            })
        };
        map_in_parallel(round.iter(), threads, survey)?.into_iter().for_each(|found| inference.widen(found));
    }
    Ok(())
}
