//! The functions of a row's place in its partition.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, UInt64Array};
use datafusion::common::Result;
use serde::{Deserialize, Serialize};

use super::pages::Pages;
use super::{Evaluator, Places};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Ranking {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumulativeShare,
    /// So many, at least 1.
    Tiles(u64),
}

impl Ranking {
    pub fn name(self) -> &'static str {
        match self {
            Self::RowNumber => "row_number",
            Self::Rank => "rank",
            Self::DenseRank => "dense_rank",
            Self::PercentRank => "percent_rank",
            Self::CumulativeShare => "cume_dist",
            Self::Tiles(_) => "ntile",
        }
    }
}

pub(super) struct Ranks {
    ranking: Ranking,
    last_dense_rank: u64,
}

impl Ranks {
    pub fn new(ranking: Ranking) -> Self {
        Self { ranking, last_dense_rank: 0 }
    }
}

/// The first tiles have one row more than the others.
fn tile(before: u64, rows: u64, tiles: u64) -> u64 {
    let (size, larger) = (rows / tiles, rows % tiles);
    let in_larger = larger * (size + 1);
    1 + if before < in_larger { before / (size + 1) } else { larger + (before - in_larger) / size }
}

impl Evaluator for Ranks {
    fn evaluate(&mut self, places: Places, _: &mut Pages) -> Result<ArrayRef> {
        fn counts(values: impl Iterator<Item = u64>) -> ArrayRef {
            Arc::new(UInt64Array::from(Vec::from_iter(values)))
        }
        fn shares(values: impl Iterator<Item = (u64, u64)>) -> ArrayRef {
            Arc::new(Float64Array::from(Vec::from_iter(values.map(|(part, all)| part as f64 / all.max(1) as f64))))
        }
        let with_peers = places.partitions.iter().zip(places.peers);
        Ok(match self.ranking {
            Ranking::RowNumber => counts(places.rows().map(|(row, all)| row - all.start + 1)),
            Ranking::Tiles(tiles) => {
                counts(places.rows().map(|(row, all)| tile(row - all.start, all.end - all.start, tiles)))
            }
            Ranking::Rank => counts(with_peers.map(|(all, peers)| peers.start - all.start + 1)),
            Ranking::PercentRank => {
                shares(with_peers.map(|(all, peers)| (peers.start - all.start, all.end - all.start - 1)))
            }
            Ranking::CumulativeShare => {
                shares(with_peers.map(|(all, peers)| (peers.end - all.start, all.end - all.start)))
            }
            Ranking::DenseRank => counts(with_peers.zip(places.first..).map(|((all, peers), row)| {
                self.last_dense_rank =
                    if row == all.start { 1 } else { self.last_dense_rank + u64::from(row == peers.start) };
                self.last_dense_rank
            })),
        })
    }
}
