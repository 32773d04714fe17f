//! Rules out a file, its stripes and its row groups.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use combdb_types::fit::keeps_values;
use orc_rust::proto;
use orc_rust::proto::stream::Kind;
use prost::Message;

use super::cursor::RowGroups;
use super::statistics::Judge;
use super::stripe::Stripe;
use super::{File, Origin, Projection};
use crate::orc::bloom::BloomFilter;
use crate::orc::messages::{List, RowIndexEntry};
use crate::scan::skip::{Summaries, Summary};
use crate::{Literal, Predicate, Result};

pub struct Pruner {
    predicate: Predicate,
    /// By the table's column number: each tested column whose statistics apply, and whether to probe its bloom filters.
    judges: BTreeMap<usize, (Judge, bool)>,
    /// The tested columns that the file lacks.
    missing: Vec<usize>,
    stripe_statistics: Option<Vec<Bytes>>,
}

/// What is known of some rows.
struct Evidence<'a> {
    pruner: &'a Pruner,
    summaries: BTreeMap<usize, Summary>,
    /// With whether each hashes timestamps as wall clocks.
    bloom_filters: BTreeMap<usize, (BloomFilter, bool)>,
}

impl Summaries for Evidence<'_> {
    fn summary(&self, column: usize) -> Summary {
        let unlisted = if self.pruner.missing.contains(&column) { Summary::ALL_NULL } else { Summary::UNKNOWN };
        self.summaries.get(&column).cloned().unwrap_or(unlisted)
    }

    fn may_contain(&self, column: usize, value: &Literal) -> bool {
        let probe = self.bloom_filters.get(&column).zip(self.pruner.judges.get(&column));
        probe.is_none_or(|((filter, is_utc), (judge, _))| judge.may_contain(filter, *is_utc, value))
    }
}

impl Pruner {
    pub fn new(predicate: &Predicate, file: &File, projection: &Projection) -> Self {
        let (mut judges, mut missing) = (BTreeMap::new(), Vec::new());
        let has_sound_hashes = file.writer.is_java || !has_faulty_hashes(file.footer.software_version());
        for (column, by_equality) in predicate.columns() {
            match &projection.origins[column] {
                Origin::Missing => missing.push(column),
                Origin::Stored { column: stored, .. } if keeps_values(&stored.ty, &projection.columns[column].ty) => {
                    let judge = Judge::new(file, stored, &projection.options);
                    judges.insert(column, (judge, by_equality && has_sound_hashes && !stored.counts_micros));
                }
                _ => {}
            }
        }
        Self { predicate: predicate.clone(), judges, missing, stripe_statistics: None }
    }

    /// `statistics` are by column id.
    fn evidence(&self, rows: u64, statistics: impl Fn(usize) -> Option<Bytes>) -> Evidence<'_> {
        let summary = |(&column, (judge, _)): (&usize, &(Judge, bool))| {
            Some((column, judge.summary(&statistics(judge.id)?, rows)))
        };
        Evidence {
            pruner: self,
            summaries: self.judges.iter().filter_map(summary).collect(),
            bloom_filters: BTreeMap::new(),
        }
    }

    pub fn admits_file(&self, file: &File) -> bool {
        self.predicate.may_hold(&self.evidence(file.rows(), |id| file.footer.statistics.get(id).cloned()))
    }

    pub fn admits_stripe(&mut self, file: &File, number: usize) -> Result<bool> {
        if file.footer.stripes.len() == 1 || self.judges.is_empty() {
            return Ok(true);
        }
        let stripes = match &self.stripe_statistics {
            Some(stripes) => stripes,
            None => self.stripe_statistics.insert(file.stripe_statistics()?),
        };
        let Some(Ok(List { items })) = stripes.get(number).cloned().map(List::decode) else { return Ok(true) };
        let rows = file.footer.stripes[number].number_of_rows();
        Ok(self.predicate.may_hold(&self.evidence(rows, |id| items.get(id).cloned())))
    }

    /// The id of each column whose index is read, and whether its bloom filters may be.
    pub fn judged_columns(&self) -> impl Iterator<Item = (usize, bool)> {
        self.judges.values().map(|(judge, probes)| (judge.id, *probes))
    }

    /// Those of the `wanted` row groups that may hold a passing row.
    pub fn admitted_groups(&self, stripe: &Stripe, groups: RowGroups, wanted: Range<usize>) -> Result<Vec<usize>> {
        let mut indexes = BTreeMap::new();
        if groups.count > 1 {
            for (judge, _) in self.judges.values() {
                indexes.extend(stripe.index(judge.id, Kind::RowIndex, groups.count)?.map(|index| (judge.id, index)));
            }
        }
        let evidence = |group: usize| {
            let rows = groups.stride.min(stripe.rows - group * groups.stride);
            let entry = |id| RowIndexEntry::decode(indexes.get(&id)?[group].clone()).ok();
            self.evidence(rows as u64, |id| entry(id).map(|entry| entry.statistics))
        };
        let mut admitted: Vec<usize> = wanted.filter(|&group| self.predicate.may_hold(&evidence(group))).collect();

        // Bloom filters are large, so they are fetched only if the bounds leave something to decide.
        let mut filters = Vec::new();
        for (&column, (judge, _)) in self.judges.iter().filter(|(_, (_, probes))| *probes && !admitted.is_empty()) {
            let (items, is_utc) = match stripe.encoding(judge.id)?.1.bloom_encoding() {
                2.. => continue,
                encoding => match stripe.index(judge.id, Kind::BloomFilterUtf8, groups.count)? {
                    Some(items) => (Some(items), encoding == 1),
                    None => (stripe.index(judge.id, Kind::BloomFilter, groups.count)?, false),
                },
            };
            filters.extend(items.map(|items| (column, items, is_utc)));
        }
        if !filters.is_empty() {
            admitted.retain(|&group| {
                let filter = |(column, items, is_utc): &(usize, Vec<Bytes>, bool)| {
                    let message = proto::BloomFilter::decode(items[group].clone()).ok()?;
                    Some((*column, (BloomFilter::from_message(message)?, *is_utc)))
                };
                let bloom_filters = filters.iter().filter_map(filter).collect();
                self.predicate.may_hold(&Evidence { bloom_filters, ..evidence(group) })
            });
        }
        Ok(admitted)
    }
}

/// The C++ writer hashed integers wrongly up to 1.6.11 and in 1.7.0, and named its version only from 1.6.11 on.
fn has_faulty_hashes(version: &str) -> bool {
    matches!(version.split('-').next(), Some("" | "1.6.11" | "1.7.0"))
}
