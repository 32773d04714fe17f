//! The streaming histogram of Ben-Haim and Tom-Tov: when there are too many bins, the two nearest become one.

use crate::java_random::JavaRandom;

/// Up to this many bins, values are merged in one at a time, as Hive does. That takes time in proportion to the
/// number of bins, so above it they are merged many at a time.
const EXACT_BINS: usize = 1_000;
/// Hive's seed for choosing among equally near pairs.
const SEED: i64 = 31_183;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bin {
    pub centre: f64,
    pub height: f64,
}

impl Bin {
    fn absorb(&mut self, other: Bin) {
        let height = self.height + other.height;
        if self.centre != other.centre {
            self.centre = self.centre * (self.height / height) + other.centre / height * other.height;
        }
        self.height = height;
    }
}

#[derive(Clone)]
pub struct Histogram {
    /// In order after [`Histogram::settle`].
    pub bins: Vec<Bin>,
    ties: JavaRandom,
}

impl Default for Histogram {
    fn default() -> Self {
        Self { bins: vec![], ties: JavaRandom::new(SEED) }
    }
}

impl Histogram {
    pub fn add(&mut self, value: f64, limit: usize) {
        let bin = Bin { centre: value, height: 1.0 };
        if limit > EXACT_BINS {
            return self.extend([bin], limit);
        }
        match self.bins.binary_search_by(|bin| bin.centre.total_cmp(&value)) {
            Ok(index) => self.bins[index].absorb(bin),
            Err(index) => self.bins.insert(index, bin),
        }
        self.shrink(limit);
    }

    pub fn extend(&mut self, bins: impl IntoIterator<Item = Bin>, limit: usize) {
        self.bins.extend(bins);
        if limit <= EXACT_BINS || self.bins.len() / 2 >= limit {
            self.settle(limit);
        }
    }

    /// Puts the bins in order, and leaves at most `limit`.
    pub fn settle(&mut self, limit: usize) {
        self.bins.sort_by(|a, b| a.centre.total_cmp(&b.centre));
        self.bins.dedup_by(|next, bin| (next.centre == bin.centre).then(|| bin.absorb(*next)).is_some());
        self.shrink(limit);
    }

    fn shrink(&mut self, limit: usize) {
        while self.bins.len() > limit {
            if limit > EXACT_BINS { self.merge_near_pairs(self.bins.len() - limit) } else { self.merge_nearest_pair() }
        }
    }

    fn gaps(bins: &[Bin]) -> impl Iterator<Item = f64> {
        bins.windows(2).map(|pair| pair[1].centre - pair[0].centre)
    }

    fn merge_nearest_pair(&mut self) {
        let (mut nearest, mut smallest, mut equals) = (0, f64::INFINITY, 1.0);
        for (index, gap) in Self::gaps(&self.bins).enumerate() {
            if gap < smallest {
                (nearest, smallest, equals) = (index, gap, 1.0);
            } else if gap == smallest {
                equals += 1.0;
                nearest = if self.ties.next_double() <= 1.0 / equals { index } else { nearest };
            }
        }
        let next = self.bins.remove(nearest + 1);
        self.bins[nearest].absorb(next);
    }

    /// Merges up to `count` of the nearest pairs, no two of which share a bin.
    fn merge_near_pairs(&mut self, mut count: usize) {
        let mut gaps: Vec<_> = Self::gaps(&self.bins).collect();
        let widest = *gaps.select_nth_unstable_by((count - 1) / 2, f64::total_cmp).1;
        let mut just_merged = false;
        self.bins.dedup_by(|next, bin| {
            just_merged = !just_merged && count > 0 && (next.centre - bin.centre).total_cmp(&widest).is_le();
            if just_merged {
                bin.absorb(*next);
                count -= 1;
            }
            just_merged
        });
    }

    /// Interpolates between the bin that the fraction falls in and the one before.
    pub fn quantile(&self, fraction: f64) -> f64 {
        let total: f64 = self.bins.iter().map(|bin| bin.height).sum();
        let (mut below, mut previous) = (0.0, None);
        for bin in &self.bins {
            if (below + bin.height) / total >= fraction {
                let between = |last: f64| last + (fraction * total - below) * (bin.centre - last) / bin.height;
                return previous.map_or(bin.centre, between);
            }
            (below, previous) = (below + bin.height, Some(bin.centre));
        }
        previous.unwrap_or(f64::NAN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_values_keep_their_count_and_nearly_their_median() {
        for limit in [100, 2_000] {
            let (mut histogram, mut values) = (Histogram::default(), JavaRandom::new(1));
            (0..20_000).for_each(|_| histogram.add(values.next_double(), limit));
            histogram.settle(limit);
            assert_eq!(histogram.bins.len(), limit);
            assert_eq!(histogram.bins.iter().map(|bin| bin.height).sum::<f64>(), 20_000.0);
            assert!((histogram.quantile(0.5) - 0.5).abs() < 0.02);
        }
    }
}
