//! Encodes integers for version 0.12, giving each stretch the layout that takes the fewest bytes.

use super::bits::{bit_length, closest_width, code_of_width, pack, packed_bytes};
use super::runs_v2::{DELTA, DIRECT, MAX_SHORT_REPEAT, PATCHED_BASE, SHORT_REPEAT};
use super::{MAX_RUN_VALUES, to_stored, varint, zigzag};

/// A run lists up to 31 patches, and two may be needed to bridge long gaps.
const MAX_OUTLIERS: usize = 29;
const MAX_GAP: usize = 255;

#[derive(Clone, Copy)]
pub struct EncoderV2 {
    pub signed: bool,
    /// Keeps values from straddling bytes, so that a codec can see them repeat.
    pub aligned: bool,
}

/// What one pass over some values tells.
struct Shape {
    min: i64,
    max: i64,
    min_step: i64,
    max_step: i64,
}

impl Shape {
    fn of(values: &[i64]) -> Self {
        let mut shape = Self { min: values[0], max: values[0], min_step: i64::MAX, max_step: i64::MIN };
        for (&previous, &value) in values.iter().zip(&values[1..]) {
            let step = value.wrapping_sub(previous);
            shape.min = shape.min.min(value);
            shape.max = shape.max.max(value);
            shape.min_step = shape.min_step.min(step);
            shape.max_step = shape.max_step.max(step);
        }
        shape
    }

    /// The bits of the largest distance from the minimum, unless that overflows.
    fn range_bits(&self) -> Option<usize> {
        self.max.checked_sub(self.min).map(|range| bit_length(range as u64))
    }

    /// The bits of the largest step, if all steps go one way. Zero if they are all the same.
    fn step_bits(&self) -> Option<usize> {
        self.range_bits()?;
        let bits = bit_length(self.min_step.unsigned_abs() | self.max_step.unsigned_abs()).max(2);
        (self.min_step >= 0 || self.max_step <= 0).then_some(if self.min_step == self.max_step { 0 } else { bits })
    }
}

impl EncoderV2 {
    pub fn encode(self, mut values: &[i64], out: &mut Vec<u8>) {
        while !values.is_empty() {
            values = &values[self.encode_block(values, out)..];
        }
    }

    fn width(self, bits: usize) -> usize {
        match bits {
            0..=8 if self.aligned => bits.next_power_of_two(),
            _ if self.aligned => bits.next_multiple_of(8),
            _ => closest_width(bits),
        }
    }

    fn direct_width(self, shape: &Shape) -> usize {
        self.width(bit_length(to_stored(shape.min, self.signed) | to_stored(shape.max, self.signed)))
    }

    /// Encodes about one full run of values, and returns how many. Takes out the repeats that are long enough to pay
    /// for two more headers, and for the reader's time.
    fn encode_block(self, values: &[i64], out: &mut Vec<u8>) -> usize {
        let block = &values[..values.len().min(MAX_RUN_VALUES)];
        let shape = Shape::of(block);
        if shape.min == shape.max {
            self.repeat(block, out);
            return block.len();
        }
        let bits = shape.step_bits().or(shape.range_bits()).unwrap_or(64).max(1);
        let worthwhile = (48 + self.direct_width(&shape)).div_ceil(bits).max(3);
        let (mut start, mut at, mut repeats) = (0, 1, 1);
        while at < block.len() {
            repeats = 1 + repeats * usize::from(block[at] == block[at - 1]);
            at += 1;
            if repeats >= worthwhile {
                let end = at - 1 + leading_repeats(&values[at - 1..values.len().min(at - repeats + MAX_RUN_VALUES)]);
                self.literals(&block[start..at - repeats], out);
                self.repeat(&values[at - repeats..end], out);
                (start, at, repeats) = (end, end + 1, 1);
            }
        }
        if start > MAX_RUN_VALUES / 2 {
            return start;
        }
        if start == 0 {
            self.shaped_literals(block, &shape, out)
        } else {
            self.literals(&block[start..], out)
        }
        block.len()
    }

    fn repeat(self, run: &[i64], out: &mut Vec<u8>) {
        let stored = to_stored(run[0], self.signed);
        match run.len() {
            ..3 => self.direct(run, self.width(bit_length(stored)), out),
            3..=MAX_SHORT_REPEAT => {
                let length = bit_length(stored | 1).div_ceil(8);
                out.push(SHORT_REPEAT << 6 | (length as u8 - 1) << 3 | (run.len() as u8 - 3));
                out.extend_from_slice(&stored.to_be_bytes()[8 - length..]);
            }
            _ => self.delta(run, 0, out),
        }
    }

    fn literals(self, values: &[i64], out: &mut Vec<u8>) {
        if !values.is_empty() {
            self.shaped_literals(values, &Shape::of(values), out);
        }
    }

    fn shaped_literals(self, values: &[i64], shape: &Shape, out: &mut Vec<u8>) {
        let (count, direct_width) = (values.len(), self.direct_width(shape));
        let direct_bytes = packed_bytes(count, direct_width);
        if shape.min == shape.max {
            return self.repeat(values, out);
        }
        if count > 2
            && let Some(bits) = shape.step_bits()
        {
            let width = if bits == 0 { 0 } else { self.width(bits) };
            if direct_width.div_ceil(7) + 4 + packed_bytes(count - 2, width) < direct_bytes {
                // The first step gives the direction, so it must not be zero.
                let (repeated, rest) = values.split_at(leading_repeats(values) - 1);
                if !repeated.is_empty() {
                    self.repeat(repeated, out);
                }
                return if rest.len() > 2 {
                    self.delta(rest, width, out)
                } else {
                    self.direct(rest, direct_width, out)
                };
            }
        }
        match self.plan_patches(values, shape) {
            Some(plan) if plan.bytes < direct_bytes => patched(values, shape.min, &plan, out),
            _ => self.direct(values, direct_width, out),
        }
    }

    fn direct(self, values: &[i64], width: usize, out: &mut Vec<u8>) {
        write_header(DIRECT, width, values.len(), out);
        pack(values.iter().map(|&value| to_stored(value, self.signed)), width, out);
    }

    /// A width of zero means that every step is the same.
    fn delta(self, values: &[i64], width: usize, out: &mut Vec<u8>) {
        write_header(DELTA, width, values.len(), out);
        varint::write(to_stored(values[0], self.signed).into(), out);
        varint::write(zigzag(values[1] - values[0]).into(), out);
        if width > 0 {
            pack(values[1..].windows(2).map(|pair| pair[0].abs_diff(pair[1])), width, out);
        }
    }

    /// Narrows the width for as long as few values stick out.
    fn plan_patches(self, values: &[i64], shape: &Shape) -> Option<Patches> {
        let range_bits = shape.range_bits().filter(|&bits| bits <= 56 && shape.min.unsigned_abs() >> 56 == 0)?;
        let base_bytes = (bit_length(shape.min.unsigned_abs()) + 1).div_ceil(8);
        let plan = |width: usize, outliers: usize| {
            let patch_width = closest_width(range_bits.saturating_sub(width));
            let list_bytes = packed_bytes(outliers.max(1), closest_width(patch_width + 8));
            let bytes = 2 + base_bytes + packed_bytes(values.len(), width) + list_bytes;
            Patches { base_bytes, width, patch_width, bytes }
        };
        let mut best = plan(self.width(range_bits), 0);
        for width in (1..best.width).rev().filter(|&width| self.width(width) == width) {
            let outliers = values.iter().filter(|&&value| (value - shape.min) >> width != 0).count();
            if outliers > MAX_OUTLIERS.min(values.len() / 8) {
                break;
            }
            best = std::cmp::min_by_key(best, plan(width, outliers), |plan| plan.bytes);
        }
        Some(best)
    }
}

struct Patches {
    base_bytes: usize,
    width: usize,
    patch_width: usize,
    bytes: usize,
}

fn patched(values: &[i64], base: i64, plan: &Patches, out: &mut Vec<u8>) {
    let &Patches { base_bytes, width, patch_width, .. } = plan;
    let (mut entries, mut count, mut last) = ([0; MAX_OUTLIERS + 2], 0, 0);
    for (at, &value) in values.iter().enumerate().filter(|&(_, value)| (value - base) >> width != 0) {
        while at - last > MAX_GAP {
            entries[count] = (MAX_GAP as u64) << patch_width;
            (count, last) = (count + 1, last + MAX_GAP);
        }
        entries[count] = ((at - last) as u64) << patch_width | (value - base) as u64 >> width;
        (count, last) = (count + 1, at);
    }
    // Readers refuse an empty list, so a run that only needs a base gets a patch of nothing.
    let entries = &entries[..count.max(1)];
    let gap_width = bit_length(entries.iter().fold(1, |gaps, entry| gaps | entry >> patch_width));

    write_header(PATCHED_BASE, width, values.len(), out);
    out.push((base_bytes as u8 - 1) << 5 | code_of_width(patch_width));
    out.push((gap_width as u8 - 1) << 5 | entries.len() as u8);
    let sign = u64::from(base < 0) << (8 * base_bytes - 1);
    out.extend_from_slice(&(base.unsigned_abs() | sign).to_be_bytes()[8 - base_bytes..]);
    pack(values.iter().map(|&value| (value - base) as u64 & ((1 << width) - 1)), width, out);
    pack(entries.iter().copied(), closest_width(patch_width + gap_width), out);
}

fn write_header(layout: u8, width: usize, count: usize, out: &mut Vec<u8>) {
    out.extend([layout << 6 | code_of_width(width) << 1 | ((count - 1) >> 8) as u8, (count - 1) as u8]);
}

fn leading_repeats(values: &[i64]) -> usize {
    values.iter().position(|&value| value != values[0]).unwrap_or(values.len())
}
