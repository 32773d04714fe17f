//! ANALYZE TABLE.

use std::sync::Arc;

use combdb_formats::codec::{Codec, lzop_index};
use combdb_formats::{Container, FileFormat, Scan};
use combdb_fs::{DataFile, FileSystem, map_files};
use combdb_hiveql::ast::{self, Ident, PartitionSpec};
use combdb_metastore::{Change, Partition, Table};

use super::{definition, lock_table, partition_spec};
use crate::base::CountedFile;
use crate::session::Context;
use crate::table::{Layout, Statistics, foreign, partitions};
use crate::{Outcome, Result};

/// No statistics are stored for columns: DESCRIBE FORMATTED computes them when it is asked.
pub(super) fn run(
    context: &Context,
    name: &ast::TableName,
    spec: &PartitionSpec,
    noscan: bool,
    columns: &[Ident],
) -> Result<Outcome> {
    let table = lock_table(context, name)?;
    columns.iter().try_for_each(|column| definition::find_field(table.fields(), &column.name).map(drop))?;
    let mut parts = partition_spec::parts(context, &table, spec)?;
    let (mut changes, mut summary) = (Vec::new(), Vec::new());
    let listed = context.list(&parts)?;
    foreign::check_read(&listed, &table, &parts)?;
    for part in &mut parts {
        let files = listed.data_files(&part.location, true)?;
        let mut statistics = Statistics::of_files(&files, &part.properties);
        if !noscan {
            let format = context.file_format(&table, &part.storage)?;
            statistics.rows = Some(count_rows(context, &listed, &table, part, &format)?);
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

fn count_rows(
    context: &Context,
    listed: &FileSystem,
    table: &Table,
    part: &Partition,
    format: &FileFormat,
) -> Result<u64> {
    let (files, activity) = (Layout::of(table).files(context, listed, part)?.1, &context.activity);
    let counts = map_files(
        &files,
        |(file, _)| &file.path,
        |(file, versioned)| {
            let (source, scan) = (Arc::new(CountedFile::open(file, activity)?), Scan::default());
            let batches = match versioned {
                Some(versioned) => versioned.read(format, source, 0..file.size, scan, activity)?,
                None => format.read(source, 0..file.size, &scan)?,
            };
            batches.map(|batch| Ok(batch?.num_rows() as u64)).sum::<Result<u64>>()
        },
    )?;
    Ok(counts.iter().sum())
}

fn stage_missing_index(context: &Context, file: &DataFile) -> Result<Option<Change>> {
    let index = file.path.with_suffix(Codec::LZOP_INDEX_SUFFIX);
    if Codec::from_path(&file.path.to_string()) != Some(Codec::Lzop) || context.files().exists(&index)? {
        return Ok(None);
    }
    let bytes = lzop_index(Arc::new(CountedFile::open(file, &context.activity)?))?;
    let staged = context.transaction.staging_folder(&index.folder())?;
    context.files().write(&staged.join(index.name()), &bytes)?;
    Ok(Some(Change::AddFiles { staged, folder: index.folder() }))
}
