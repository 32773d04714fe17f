//! Decides which ranges of a file to fetch, when, and how long to hold them. It does no I/O of its own.
//!
//! A format announces sets of ranges: a split of a text file, or the wanted columns of one stripe. Small neighbours are
//! merged into one piece, and a long range is cut into several that are fetched side by side.

use std::ops::Range;

pub(crate) const PIECE_BYTES: u64 = 4 << 20;
/// Fetching this much that is not needed is quicker than another request.
const MOST_GAP_BYTES: u64 = 32 << 10;
const MOST_AHEAD_BYTES: u64 = 24 << 20;
/// A reader may step back a little, so a piece that has been read is held until it is this far behind. One that has
/// not is held longer: a split of compressed blocks looks for its end before it starts.
const MOST_BEHIND_BYTES: u64 = 512 << 10;
const MOST_UNREAD_BEHIND_BYTES: u64 = 24 << 20;

struct Piece<T> {
    range: Range<u64>,
    set: usize,
    /// The long range that it was cut from.
    whole: Range<u64>,
    bytes_read: u64,
    fetch: Option<T>,
}

/// `T` is a fetch that has been started. Dropping it frees its bytes.
pub(crate) struct Prefetch<T> {
    /// In the order in which they will be wanted.
    pieces: Vec<Piece<T>>,
    sets: usize,
}

impl<T> Default for Prefetch<T> {
    fn default() -> Self {
        Self { pieces: Vec::new(), sets: 0 }
    }
}

fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}

impl<T> Prefetch<T> {
    /// These ranges will be read side by side, each from its start, after those that were announced before.
    pub fn announce(&mut self, mut ranges: Vec<Range<u64>>, start: impl Fn(Range<u64>) -> T) {
        ranges.retain(|range| !range.is_empty());
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, merged| {
            let end = next.end.max(merged.end);
            let merges =
                end == merged.end || (next.start <= merged.end + MOST_GAP_BYTES && end - merged.start <= PIECE_BYTES);
            // Long ranges stay apart even if they overlap, since each is read at its own pace.
            merged.end = if merges { end } else { merged.end.min(next.start) };
            merges
        });
        let first = self.pieces.len();
        for whole in ranges.into_iter().filter(|range| !range.is_empty()) {
            let step = length(&whole).div_ceil(length(&whole).div_ceil(PIECE_BYTES));
            let piece = |at: u64| Piece {
                range: at..whole.end.min(at + step),
                set: self.sets,
                whole: whole.clone(),
                bytes_read: 0,
                fetch: None,
            };
            self.pieces.extend(whole.clone().step_by(step as usize).map(piece));
        }
        // Columns advance by the same share of their lengths.
        let share = |piece: &Piece<T>| {
            u128::from(piece.range.start - piece.whole.start) * 1024 / u128::from(length(&piece.whole))
        };
        self.pieces[first..].sort_by_key(share);
        self.sets += 1;
        self.fetch_ahead(None, start);
    }

    /// The piece that holds this byte, if one was announced and the reader has not passed it. `wanted` bytes are read from
    /// there.
    pub fn reach(&mut self, offset: u64, wanted: u64, start: impl Fn(Range<u64>) -> T) -> Option<(Range<u64>, &mut T)> {
        let holds_it = |piece: &Piece<T>| piece.range.contains(&offset);
        let Piece { set, whole, range, .. } = self.pieces.iter().find(|piece| holds_it(piece))?;
        let (set, whole, next) = (*set, whole.clone(), range.end);
        let is_passed = |piece: &Piece<T>| {
            let is_read = piece.bytes_read >= length(&piece.range) / 2;
            piece.whole == whole
                && piece.range.end + if is_read { MOST_BEHIND_BYTES } else { MOST_UNREAD_BEHIND_BYTES } <= offset
        };
        self.pieces.retain(|piece| piece.set > set || (piece.set == set && !is_passed(piece)));
        let is_due = |piece: &Piece<T>| {
            let is_next = piece.whole == whole && piece.range.start == next;
            piece.set == set && (holds_it(piece) || is_next || piece.range.start == piece.whole.start)
        };
        self.fetch_ahead(Some(&is_due), start);
        let piece = self.pieces.iter_mut().find(|piece| holds_it(piece))?;
        piece.bytes_read += wanted;
        Some((piece.range.clone(), piece.fetch.as_mut()?))
    }

    /// Where the first piece after this byte starts.
    pub fn next_start(&self, offset: u64) -> Option<u64> {
        self.pieces.iter().map(|piece| piece.range.start).filter(|start| *start > offset).min()
    }

    #[expect(clippy::type_complexity)]
    fn fetch_ahead(&mut self, is_due: Option<&dyn Fn(&Piece<T>) -> bool>, start: impl Fn(Range<u64>) -> T) {
        let mut held: u64 =
            self.pieces.iter().filter(|piece| piece.fetch.is_some()).map(|piece| length(&piece.range)).sum();
        for piece in self.pieces.iter_mut().filter(|piece| piece.fetch.is_none()) {
            if held < MOST_AHEAD_BYTES || is_due.is_some_and(|is_due| is_due(piece)) {
                held += length(&piece.range);
                piece.fetch = Some(start(piece.range.clone()));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn neighbours_are_merged_and_distant_ranges_are_not() {
        let fetched = RefCell::new(Vec::new());
        Prefetch::default()
            .announce(vec![1000..2000, 0..10, 5..5, 900_000..900_001], |range| fetched.borrow_mut().push(range));
        assert_eq!(fetched.into_inner(), [0..2000, 900_000..900_001]);
    }

    #[test]
    fn a_look_at_the_end_or_at_the_next_column_drops_nothing() {
        let (mut prefetch, fetched) = (Prefetch::default(), RefCell::new(0));
        let start = |range: Range<u64>| *fetched.borrow_mut() += length(&range);
        prefetch.announce(vec![0..(16 << 20) + 1000, 16 << 20..64 << 20], start);
        for offset in [0, 15 << 20, 16 << 20, 60 << 20, 0] {
            assert!(prefetch.reach(offset, 1000, start).is_some());
        }
        assert!(fetched.into_inner() <= 64 << 20);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..Config::default() })]
        #[test]
        fn columns_are_fetched_once_in_bounded_memory(
            stripes in prop::collection::vec(prop::collection::vec((0..100_000u64, 0..28u32), 1..5), 1..4),
        ) {
            let (mut prefetch, fetched, mut end) = (Prefetch::default(), RefCell::new(Vec::new()), 0);
            let start = |range: Range<u64>| fetched.borrow_mut().push(range);
            let mut column = |&(gap, power): &(u64, u32)| {
                end += gap + (1 << power);
                end - (1 << power)..end
            };
            let stripes: Vec<Vec<_>> = stripes.iter().map(|columns| columns.iter().map(&mut column).collect()).collect();
            stripes.iter().for_each(|columns| prefetch.announce(columns.clone(), start));
            for columns in &stripes {
                for (step, column) in (0..200).flat_map(|step| columns.iter().map(move |column| (step, column))) {
                    let offset = column.start + length(column) * step / 200;
                    prop_assert!(prefetch.reach(offset, length(column) / 200, start).is_some_and(|(range, ())| range.contains(&offset)));
                    let held: u64 = prefetch.pieces.iter().filter(|it| it.fetch.is_some()).map(|it| length(&it.range)).sum();
                    prop_assert!(held <= MOST_AHEAD_BYTES + (3 * columns.len() as u64 + 1) * PIECE_BYTES);
                }
            }
            let mut fetched = fetched.into_inner();
            fetched.sort_unstable_by_key(|range| range.start);
            prop_assert!(fetched.windows(2).all(|pair| pair[0].end <= pair[1].start));
        }
    }
}
