//! What a file's footer and dictionaries tell of its columns, for planning.

use std::sync::Arc;

use super::Split;
use super::pages::Pages;
use super::plain::Leaf;
use super::prune::{Pruner, Tested};
use crate::parquet::footer::Footer;
use crate::parquet::thrift::PageKind;
use crate::{ByteSource, ColumnProfile, FileFormat, Profile, Result, Scan};

/// So many row groups, evenly spaced, stand for all.
const MOST_GROUPS: usize = 4;

pub fn profile(format: &FileFormat, source: Arc<dyn ByteSource>, columns: &[usize]) -> Result<Profile> {
    let (footer, scan) = (Footer::shared(&*source)?, Scan { projection: columns.to_vec(), ..Scan::default() });
    let split = Split::new(format, source, footer, 0..0, &scan)?;
    let column = |number| {
        let needed = &split.needed[number];
        let leaf = needed.layout.as_ref().and_then(|layout| layout.summarized_leaf(&needed.column.ty));
        leaf.map(|leaf| of_leaf(&split, leaf)).unwrap_or_default()
    };
    Ok(Profile { rows: split.footer.rows, columns: columns.iter().map(column).collect() })
}

fn of_leaf(Split { source, footer, .. }: &Split, leaf: &Leaf) -> ColumnProfile {
    let (groups, mut profile) = (footer.metadata.row_groups(), ColumnProfile::default());
    let sampled = groups.iter().step_by(groups.len() / MOST_GROUPS + 1).chain(groups.last());
    let summary = |group| Pruner { source: &**source, footer, group, tested: &Tested::new() }.chunk_summary(leaf);
    let summaries: Vec<_> = sampled.map(summary).collect();
    // In a file that is sorted by the column, each row group has values of its own.
    let ascends = matches!(&summaries[..], [first, .., last] if first.max.is_some() && first.max < last.min);
    summaries.into_iter().for_each(|summary| profile.widen(summary));
    let Some(chunk) = groups.first().map(|group| group.column(leaf.number)) else { return profile };
    let in_dictionary = || {
        let header = Pages::new(source.clone(), chunk, footer.creator).ok()?.peek().ok()??;
        (header.kind == PageKind::Dictionary).then_some(header.values as u64)
    };
    let is_worth_reading = leaf.width().is_none() && !source.is_remote();
    let (statistics, rows) = (chunk.statistics(), chunk.num_values().max(1) as f64);
    let distinct =
        statistics.and_then(|it| it.distinct_count_opt()).or_else(|| is_worth_reading.then(in_dictionary)?);
    profile.distinct = distinct.map(|distinct| match ascends {
        true => distinct as f64 * groups.len() as f64,
        false => ColumnProfile::distinct_in_whole(distinct as f64, rows, footer.rows as f64),
    });
    profile.null_share =
        statistics.and_then(|it| it.null_count_opt()).map_or(0.0, |nulls| (nulls as f64 / rows).min(1.0));
    profile
}
