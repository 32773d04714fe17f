//! ANALYZE TABLE.

use std::sync::{Arc, Mutex};

use combdb_formats::codec::{Codec, lzop_index};
use combdb_formats::{Container, FileFormat, Scan};
use combdb_fs::{DataFile, FileSystem, map_files};
use combdb_hiveql::ast::{self, Ident, PartitionSpec};
use combdb_metastore::{Change, Partition, Table};
use combdb_threads::lock;
use itertools::Itertools;

use super::{definition, lock_table, partition_spec};
use crate::base::CountedFile;
use crate::session::Context;
use crate::table::analyzed::{Analyzed, Tally};
use crate::table::{Layout, Statistics, Versioning, foreign, partitions};
use crate::{Outcome, Result};

/// An empty list of columns stands for all of them.
pub(super) fn run(
    context: &Context,
    name: &ast::TableName,
    spec: &PartitionSpec,
    noscan: bool,
    columns: Option<&[Ident]>,
) -> Result<Outcome> {
    let table = lock_table(context, name)?;
    columns.into_iter().flatten().try_for_each(|it| definition::find_field(table.fields(), &it.name).map(drop))?;
    if table.is_iceberg() {
        context.info(&format!("{} is an Iceberg table, whose manifests already hold its statistics", table.name));
        return Ok(Outcome::Done);
    }
    let is_asked_for = |name: &str| columns.is_some_and(|all| all.is_empty() || all.iter().any(|it| it.name == name));
    let mut parts = partition_spec::parts(context, &table, spec)?;
    let (mut changes, mut summary) = (Vec::new(), Vec::new());
    let listed = context.list(&parts)?;
    foreign::check_read(&listed, &table, &parts)?;
    for part in &mut parts {
        let files = listed.data_files(&part.location, true)?;
        let mut statistics = Statistics::of_files(&files, &part.properties);
        if !noscan {
            let format = context.file_format(&table, &part.storage)?;
            let places: Vec<_> =
                format.columns.iter().positions(|it| is_asked_for(&it.name) && it.ty.is_primitive()).collect();
            let (rows, tallies) = read(context, &listed, &table, part, &format, &places)?;
            statistics.rows = Some(rows);
            if !places.is_empty() {
                let names = places.iter().map(|place| format.columns[*place].name.clone());
                let columns = names.zip(tallies.iter().map(|tally| tally.profile(rows))).collect();
                Analyzed { rows, columns }.record(&mut part.properties)?;
            }
            if format.container == Container::LzoText {
                for file in files.iter().filter(|file| file.size > 0) {
                    changes.extend(stage_missing_index(context, file)?);
                }
            }
        }
        statistics.record(&mut part.properties);
        summary.push(statistics.describe(&table, &part.values));
    }
    changes.push(partitions::save(table, parts));
    context.commit(changes)?;
    summary.iter().for_each(|line| context.info(line));
    Ok(Outcome::Done)
}

/// Counts the rows, and tallies the columns at these places.
fn read(
    context: &Context,
    listed: &FileSystem,
    table: &Table,
    part: &Partition,
    format: &FileFormat,
    places: &[usize],
) -> Result<(u64, Vec<Tally>)> {
    let (files, activity) = (Layout::files(context, listed, table, part)?.1, &context.activity);
    let blank = vec![Tally::default(); places.len()];
    let of_all = Mutex::new(blank.clone());
    let counts = map_files(
        &files,
        |(file, _)| &file.path,
        |(file, versioned)| -> Result<u64> {
            let source = Arc::new(CountedFile::open(file, activity)?);
            let scan = Scan { projection: places.to_vec(), ..Scan::default() };
            let batches = match versioned {
                Some(Versioning::Acid(own)) => own.read(format, source, 0..file.size, scan, activity)?,
                _ => format.read(source, 0..file.size, &scan)?,
            };
            let (mut rows, mut tallies) = (0, blank.clone());
            for batch in batches {
                let batch = batch?;
                rows += batch.num_rows() as u64;
                tallies.iter_mut().zip(batch.columns()).try_for_each(|(tally, column)| tally.add(column))?;
            }
            lock(&of_all).iter_mut().zip(tallies).for_each(|(of_all, tally)| of_all.merge(tally));
            Ok(rows)
        },
    )?;
    Ok((counts.iter().sum(), std::mem::take(&mut lock(&of_all))))
}

pub(super) fn stage_missing_index(context: &Context, file: &DataFile) -> Result<Option<Change>> {
    let index = file.path.with_suffix(Codec::LZOP_INDEX_SUFFIX);
    if Codec::from_path(&file.path.to_string()) != Some(Codec::Lzop) || context.files().exists(&index)? {
        return Ok(None);
    }
    let bytes = lzop_index(Arc::new(CountedFile::open(file, &context.activity)?))?;
    let staged = context.transaction.staging_folder(&index.folder())?;
    context.files().write(&staged.join(index.name()), &bytes)?;
    Ok(Some(Change::AddFiles { staged, folder: index.folder() }))
}
