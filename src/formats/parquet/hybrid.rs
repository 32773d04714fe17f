//! Parquet's mix of repeated and bit-packed runs, which holds levels, dictionary keys and booleans.

use bytes::Bytes;

use super::bits::Bits;
use crate::io::wire::{read_bytes, read_varint, write_varint};
use crate::{Error, Result};

/// Calls a function with its width as a constant, so that the shifts in it are fixed.
macro_rules! with_width {
    ($width:expr, $function:ident $arguments:tt) => {
        with_width!($width, $function $arguments,
            1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
    };
    ($width:expr, $function:ident $arguments:tt, $($known:literal)*) => {
        match $width {
            $($known => $function::<$known> $arguments,)*
            _ => $function::<32> $arguments,
        }
    };
}

/// The bits needed for values up to `max`.
pub fn bit_width(max: u32) -> usize {
    (32 - max.leading_zeros()) as usize
}

pub struct Decoder {
    data: Bytes,
    width: usize,
    cursor: Cursor,
}

/// It is copied out for a loop over runs, so that it stays in registers.
#[derive(Clone, Copy, Default)]
struct Cursor {
    /// Where the next run starts.
    next: usize,
    left_in_run: usize,
    is_packed: bool,
    /// In a packed run: where it starts, and how many values have been taken.
    start: usize,
    taken: usize,
    /// Of a repeated run.
    value: u32,
}

impl Cursor {
    /// How many of `count` values the current run holds.
    #[inline(always)]
    fn available(&mut self, count: usize, data: &[u8], width: usize) -> Result<usize> {
        while self.left_in_run == 0 && count > 0 {
            *self = match data.get(self.next..).and_then(|rest| rest.first_chunk::<8>()) {
                Some(bytes) if bytes[0] < 0x80 => {
                    self.run(u64::from(bytes[0]), self.next + 1, (u64::from_le_bytes(*bytes) >> 8) as u32, data, width)
                }
                _ => self.any_run(data, width)?,
            };
        }
        Ok(count.min(self.left_in_run))
    }

    /// For a header of several bytes, or one near the end.
    #[inline(never)]
    fn any_run(self, data: &[u8], width: usize) -> Result<Self> {
        let mut input = data.get(self.next..).unwrap_or_default();
        let header = read_varint(&mut input)?;
        let body = data.len() - input.len();
        let value = read_bytes(&mut input, if header & 1 == 1 { 0 } else { width.div_ceil(8) })?;
        Ok(self.run(header, body, value.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte)), data, width))
    }

    #[inline(always)]
    fn run(self, header: u64, body: usize, value: u32, data: &[u8], width: usize) -> Self {
        let length = (header >> 1) as usize;
        if header & 1 == 0 {
            let value = value & u32::MAX >> (32 - width);
            return Self { next: body + width.div_ceil(8), left_in_run: length, is_packed: false, value, ..self };
        }
        // Some writers leave out the padding of the last group.
        let (bytes, left) = (length.saturating_mul(width), data.len() - body);
        let left_in_run = if bytes <= left { length * 8 } else { left * 8 / width };
        Self { next: body + bytes.min(left), left_in_run, is_packed: true, start: body, taken: 0, ..self }
    }
}

impl Decoder {
    pub fn new(data: Bytes, width: usize) -> Result<Self> {
        match width {
            0 => Ok(Self::zeros()),
            1..=32 => Ok(Self { data, width, cursor: Cursor::default() }),
            _ => Err(Error::corrupt(format!("values cannot be {width} bits wide"))),
        }
    }

    pub fn zeros() -> Self {
        Self { data: Bytes::new(), width: 0, cursor: Cursor { left_in_run: usize::MAX, ..Cursor::default() } }
    }

    /// Over bare bits, with no run headers.
    pub fn bits(data: Bytes) -> Self {
        let cursor = Cursor { next: data.len(), left_in_run: data.len() * 8, is_packed: true, ..Cursor::default() };
        Self { data, width: 1, cursor }
    }

    /// Takes `count` values if one run shows them all to be `value`.
    pub fn take_if_all(&mut self, value: u32, count: usize) -> Result<bool> {
        let is_one_run = self.cursor.available(count, &self.data, self.width)? == count;
        let is_all = is_one_run && !self.cursor.is_packed && self.cursor.value == value;
        if is_all {
            self.cursor.left_in_run -= count;
        }
        Ok(is_all)
    }

    pub fn read(&mut self, count: usize, out: &mut Vec<u32>) -> Result<()> {
        let width = self.width;
        self.advance(count, |data, run, step| match run.is_packed {
            true => with_width!(width, unpack(&data[run.start..], run.taken, step, out)),
            false => out.resize(out.len() + step, run.value),
        })
    }

    /// Takes `count` values, and keeps those at the ascending `places` among them.
    pub fn read_at(&mut self, count: usize, mut places: &[u32], out: &mut Vec<u32>) -> Result<()> {
        let (width, mut first) = (self.width, 0);
        self.advance(count, |data, run, step| {
            while let Some((&place, later)) =
                places.split_first().filter(|(place, _)| (**place as usize) < first + step)
            {
                let value = || bits_at(data, run.start * 8 + (run.taken + place as usize - first) * width) as u32;
                out.push(if run.is_packed { value() & u32::MAX >> (32 - width) } else { run.value });
                places = later;
            }
            first += step;
        })
    }

    /// Takes `count` values, and tells of each whether it is `value`.
    pub fn read_equal(&mut self, value: u32, count: usize) -> Result<Bits> {
        let mut bits = Bits::with_room(count);
        if (self.width, value) != (1, 1) {
            let mut values = Vec::new();
            self.read(count, &mut values)?;
            values.into_iter().for_each(|found| bits.push((found == value).into(), 1));
            return Ok(bits);
        }
        self.advance(count, |data, run, step| match run.is_packed {
            true => (0..step)
                .step_by(56)
                .for_each(|at| bits.push(bits_at(data, run.start * 8 + run.taken + at), (step - at).min(56))),
            false => bits.repeat(run.value == 1, step),
        })?;
        Ok(bits)
    }

    pub fn skip(&mut self, count: usize) -> Result<()> {
        self.advance(count, |_, _, _| ())
    }

    #[inline(always)]
    fn advance(&mut self, mut count: usize, mut visit: impl FnMut(&[u8], &Cursor, usize)) -> Result<()> {
        let (data, width, mut cursor) = (&self.data[..], self.width, self.cursor);
        while count > 0 {
            let step = cursor.available(count, data, width)?;
            visit(data, &cursor, step);
            cursor.taken = cursor.taken.wrapping_add(step);
            cursor.left_in_run -= step;
            count -= step;
        }
        self.cursor = cursor;
        Ok(())
    }
}

/// At least 56 bits, from this one on.
#[inline(always)]
fn bits_at(data: &[u8], bit: usize) -> u64 {
    let bytes = data.get(bit / 8..).unwrap_or_default();
    let word = bytes.first_chunk().copied().unwrap_or_else(|| padded(bytes).first_chunk().copied().unwrap_or_default());
    u64::from_le_bytes(word) >> (bit % 8)
}

/// A group of eight values is read through a window that lets each be taken by one eight-byte load.
const WINDOW: usize = 40;

fn unpack<const WIDTH: usize>(data: &[u8], first: usize, count: usize, out: &mut Vec<u32>) {
    let group = |number: usize| {
        let bytes = &data[number * WIDTH..];
        match bytes.first_chunk() {
            Some(window) => unpack_group::<WIDTH>(window),
            None => unpack_group::<WIDTH>(&padded(bytes)),
        }
    };
    let end = first + count;
    let whole = first.div_ceil(8)..end / 8;
    if !first.is_multiple_of(8) {
        out.extend_from_slice(&group(first / 8)[first % 8..(first % 8 + count).min(8)]);
    }
    if !whole.is_empty() {
        let done = unpack_by_vector(&data[whole.start * WIDTH..], WIDTH, whole.len(), out);
        if done < whole.len() {
            out.extend((whole.start + done..whole.end).flat_map(group));
        }
    }
    if !end.is_multiple_of(8) && whole.start <= whole.end {
        out.extend_from_slice(&group(whole.end)[..end % 8]);
    }
}

/// Returns how many of the groups it took.
#[cfg(target_arch = "x86_64")]
#[inline]
fn unpack_by_vector(bytes: &[u8], width: usize, groups: usize, out: &mut Vec<u32>) -> usize {
    if width > super::unpack_avx2::MAX_WIDTH || !is_x86_feature_detected!("avx2") {
        return 0;
    }
    // SAFETY: the processor has AVX2.
    unsafe { super::unpack_avx2::unpack(bytes, width, groups, out) }
}

#[cfg(not(target_arch = "x86_64"))]
fn unpack_by_vector(_: &[u8], _: usize, _: usize, _: &mut Vec<u32>) -> usize {
    0
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; WINDOW] {
    let mut window = [0; WINDOW];
    window[..bytes.len()].copy_from_slice(bytes);
    window
}

#[inline(always)]
fn unpack_group<const WIDTH: usize>(window: &[u8; WINDOW]) -> [u32; 8] {
    std::array::from_fn(|number| {
        let bit = number * WIDTH;
        let word = window[bit / 8..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
        (word >> (bit % 8)) as u32 & u32::MAX >> (32 - WIDTH)
    })
}

/// Appends `values`, each of at most `width` bits.
pub fn encode(values: &[u32], width: usize, out: &mut Vec<u8>) {
    // A shorter run costs more in headers than it saves.
    let shortest_run = (32 / width).max(8);
    let (mut packed_from, mut at) = (0, 0);
    while let Some(group) = values[at..].first_chunk::<8>() {
        let is_uniform = group.iter().fold(0, |differing, value| differing | value ^ group[0]) == 0;
        let run = if is_uniform { values[at..].iter().take_while(|&&value| value == group[0]).count() } else { 0 };
        if run < shortest_run {
            at += 8;
            continue;
        }
        encode_packed(&values[packed_from..at], width, out);
        encode_repeated(group[0], run, width, out);
        at += run;
        packed_from = at;
    }
    encode_packed(&values[packed_from..], width, out);
}

pub fn encode_repeated(value: u32, count: usize, width: usize, out: &mut Vec<u8>) {
    write_varint(out, (count as u64) << 1);
    out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8)]);
}

fn encode_packed(values: &[u32], width: usize, out: &mut Vec<u8>) {
    if !values.is_empty() {
        write_varint(out, (values.len().div_ceil(8) as u64) << 1 | 1);
        with_width!(width, pack(values, out));
    }
}

/// Pads the last group with zeros.
pub fn pack<const WIDTH: usize>(values: &[u32], out: &mut Vec<u8>) {
    let (groups, rest) = values.as_chunks::<8>();
    let last = (!rest.is_empty()).then(|| std::array::from_fn(|number| rest.get(number).copied().unwrap_or(0)));
    for group in groups.iter().chain(&last) {
        let mut words = [0u64; 5];
        for (number, &value) in group.iter().enumerate() {
            let bit = number * WIDTH;
            let shifted = u128::from(value) << (bit % 64);
            words[bit / 64] |= shifted as u64;
            words[bit / 64 + 1] |= (shifted >> 64) as u64;
        }
        out.extend_from_slice(&words.map(u64::to_le_bytes).as_flattened()[..WIDTH]);
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn any_values_read_back_in_any_steps() {
        let mut random = StdRng::seed_from_u64(1);
        for width in (1..=32).cycle().take(200) {
            let mut values = Vec::new();
            for _ in 0..random.random_range(0..100) {
                let run = if random.random_bool(0.1) { random.random_range(1..70) } else { 1 };
                values.extend(std::iter::repeat_n(random.random::<u32>() >> (32 - width), run));
            }
            let mut bytes = Vec::new();
            encode(&values, width, &mut bytes);
            let mut decoder = Decoder::new(bytes.into(), width).unwrap();
            let mut rest = &values[..];
            while let Some(expected) = rest.split_off(..random.random_range(1..40).min(rest.len().max(1))) {
                let mut found = Vec::new();
                if random.random_bool(0.3) {
                    decoder.skip(expected.len()).unwrap();
                } else if random.random_bool(0.3) {
                    let places: Vec<_> = (0..expected.len() as u32).filter(|_| random.random_bool(0.4)).collect();
                    decoder.read_at(expected.len(), &places, &mut found).unwrap();
                    assert!(found.iter().eq(places.iter().map(|&place| &expected[place as usize])), "width {width}");
                } else if random.random_bool(0.3) {
                    let bits = decoder.read_equal(1, expected.len()).unwrap().finish();
                    assert!(bits.iter().eq(expected.iter().map(|&value| value == 1)), "width {width}");
                } else {
                    decoder.read(expected.len(), &mut found).unwrap();
                    assert_eq!(found, expected, "width {width}");
                }
            }
            assert!(decoder.skip(8).is_err());
        }
    }

    #[test]
    fn packs_the_lowest_bit_first() {
        let mut bytes = Vec::new();
        encode(&[0, 1, 2, 3, 4, 5, 6, 7], 3, &mut bytes);
        assert_eq!(bytes, [3, 0b1000_1000, 0b1100_0110, 0b1111_1010]);
    }
}
