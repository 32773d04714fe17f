//! The Burrows-Wheeler transform: the last bytes of a block's sorted rotations.

use super::damaged;
use crate::codec::decoder::space;
use crate::{Error, Result};

/// Transforms a block that is not empty, and returns the row at which the block itself sorts.
pub fn forward(block: &mut Vec<u8>) -> Result<usize> {
    // Once a text is its own least rotation, its suffixes sort as its rotations do.
    let shift = least_rotation(block);
    let text = [&block[shift..], &block[..shift]].concat();
    let first = (text.len() - shift) % text.len();
    let suffixes = sorted_suffixes(&text)?;
    block.clear();
    block.extend(suffixes.iter().map(|&start| text[(start as usize).checked_sub(1).unwrap_or(text.len() - 1)]));
    Ok(suffixes.iter().position(|&start| start as usize == first).unwrap_or_default())
}

fn sorted_suffixes(text: &[u8]) -> Result<Vec<i32>> {
    let length = i32::try_from(text.len()).map_err(Error::invalid)?;
    let mut suffixes = vec![0; text.len()];
    // SAFETY: both buffers hold `length` elements, no spare room is claimed, and the frequency table is optional.
    let status =
        unsafe { libsais_sys::libsais::libsais(text.as_ptr(), suffixes.as_mut_ptr(), length, 0, std::ptr::null_mut()) };
    if status == 0 { Ok(suffixes) } else { Err(Error::invalid("bzip2: out of memory while sorting a block")) }
}

/// Of two candidates, the greater is ruled out with all that it shares with the other, so the time is linear.
fn least_rotation(text: &[u8]) -> usize {
    let least_byte = text.iter().copied().min().unwrap_or_default();
    let candidate = |from: usize| Some(from + memchr::memchr(least_byte, text.get(from..)?)?);
    let at = |index: usize| text[if index < text.len() { index } else { index - text.len() }];
    let mut best = candidate(0).unwrap_or_default();
    let mut rival = candidate(best + 1);
    while let Some(other) = rival {
        let Some(shared) = (0..text.len()).find(|index| at(best + index) != at(other + index)) else { break };
        if at(best + shared) < at(other + shared) {
            rival = candidate(other + shared + 1);
        } else {
            best = candidate(other.max(best + shared + 1)).unwrap_or(other);
            rival = candidate(best + 1);
        }
    }
    best
}

/// How many stretches are followed at once. Each step is a cache miss, and those of different lanes overlap.
const LANES: usize = 12;
/// A stretch starts at one row in this many.
const SPACING: usize = 512;

/// Undoes the transform. Holds memory to be used again.
#[derive(Default)]
pub struct Inverse {
    /// For each row, the next row and, in the lowest bits, its first byte.
    links: Vec<u32>,
    bytes: Vec<u8>,
    stretches: Vec<Stretch>,
}

/// Part of the text: the bytes from one marked row up to the next.
#[derive(Clone, Copy, Default)]
struct Stretch {
    start: usize,
    end: usize,
    next: usize,
}

impl Inverse {
    pub fn run(&mut self, block: &mut [u8], origin: usize) -> Result<()> {
        if origin >= block.len() {
            return Err(damaged("a block starts beyond its end"));
        }
        self.link(block);
        self.follow(block.len(), origin % SPACING);
        // If the text repeats itself, the stretches form several rings, and going round one of them repeats it.
        let (mut stretch, mut rest) = (origin / SPACING, block);
        while !rest.is_empty() {
            let Stretch { start, end, next } = self.stretches[stretch];
            let (part, after) = rest.split_at_mut((end - start).min(rest.len()));
            part.copy_from_slice(&self.bytes[start..][..part.len()]);
            (stretch, rest) = (next, after);
        }
        Ok(())
    }

    fn link(&mut self, block: &[u8]) {
        // Neighbouring bytes are mostly equal, so two halves are taken in turn, lest each step wait for the last.
        let (front, back) = block.split_at(block.len() / 2);
        let mut rows = [[0u32; 2]; 256];
        let odd_byte = back.get(front.len());
        for (&early, &late) in front.iter().zip(back) {
            rows[usize::from(early)][0] += 1;
            rows[usize::from(late)][1] += 1;
        }
        odd_byte.into_iter().for_each(|&byte| rows[usize::from(byte)][1] += 1);
        let mut total = 0;
        rows.as_flattened_mut().iter_mut().for_each(|count| total += std::mem::replace(count, total));

        let links = space(&mut self.links, block.len());
        let mut put = |half: usize, index: usize, byte: u8| {
            let row = &mut rows[usize::from(byte)][half];
            links[*row as usize] = (index as u32) << 8 | u32::from(byte);
            *row += 1;
        };
        for (index, (&early, &late)) in front.iter().zip(back).enumerate() {
            put(0, index, early);
            put(1, front.len() + index, late);
        }
        odd_byte.into_iter().for_each(|&byte| put(1, block.len() - 1, byte));
    }

    /// Follows the links from each row that is `mark` past a multiple of the spacing. The links are a permutation, so
    /// no row is passed twice.
    fn follow(&mut self, length: usize, mark: usize) {
        let links = &self.links[..length];
        let count = (length - mark).div_ceil(SPACING);
        let lane_bytes = length / LANES;
        let bytes = space(&mut self.bytes, 2 * length);
        let stretches = &mut self.stretches;
        stretches.clear();
        stretches.resize(count, Stretch::default());

        // What is left for one lane alone: stretches, each with its first row.
        let mut unfinished = Vec::new();
        let mut started = 0;
        if count > LANES {
            let mut current: [usize; LANES] = std::array::from_fn(|lane| lane);
            let mut rows = current.map(|stretch| stretch * SPACING + mark);
            current.iter().for_each(|&lane| stretches[lane].start = lane * lane_bytes);
            started = LANES;
            let mut step = 0;
            while started + LANES <= count {
                for lane in 0..LANES {
                    let (link, at) = (links[rows[lane]], lane * lane_bytes + step);
                    bytes[at] = link as u8;
                    rows[lane] = link as usize >> 8;
                    if rows[lane] % SPACING == mark {
                        let ended = &mut stretches[current[lane]];
                        (ended.end, ended.next) = (at + 1, rows[lane] / SPACING);
                        (current[lane], rows[lane]) = (started, started * SPACING + mark);
                        stretches[started].start = at + 1;
                        started += 1;
                    }
                }
                step += 1;
            }
            for lane in 0..LANES {
                let rest = stretches.len();
                stretches.push(Stretch::default());
                (stretches[current[lane]].end, stretches[current[lane]].next) = (lane * lane_bytes + step, rest);
                unfinished.push((rest, rows[lane]));
            }
        }
        unfinished.extend((started..count).map(|stretch| (stretch, stretch * SPACING + mark)));

        let mut end = length;
        for (stretch, mut row) in unfinished {
            let start = end;
            while end == start || row % SPACING != mark {
                (bytes[end], row) = (links[row] as u8, links[row] as usize >> 8);
                end += 1;
            }
            stretches[stretch] = Stretch { start, end, next: row / SPACING };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_short_text_sorts_as_its_rotations_do_and_comes_back() {
        for length in 1..=7 {
            for number in 0..3usize.pow(length) {
                let text: Vec<u8> = (0..length).map(|digit| (number / 3usize.pow(digit) % 3) as u8).collect();
                let mut rotations: Vec<_> = (0..text.len()).map(|at| [&text[at..], &text[..at]].concat()).collect();
                rotations.sort();
                let mut block = text.clone();
                let origin = forward(&mut block).unwrap();
                assert_eq!(block, rotations.iter().map(|row| row[row.len() - 1]).collect::<Vec<_>>(), "{text:?}");
                Inverse::default().run(&mut block, origin).unwrap();
                assert_eq!(block, text);
            }
        }
    }
}
