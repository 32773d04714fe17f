//! Decodes the integer encoding of version 0.12. A run's first two bits name one of four layouts.

use super::bits::{closest_width, load_big_endian, packed_bytes, unpack, width_of_code};
use super::{RUN_OUTPUT, Run, RunBytes, Runs, from_stored, unzigzag, varint};

pub const SHORT_REPEAT: u8 = 0;
pub const DIRECT: u8 = 1;
pub const PATCHED_BASE: u8 = 2;
pub const DELTA: u8 = 3;

pub const MAX_SHORT_REPEAT: usize = 10;

pub struct RunsV2 {
    pub signed: bool,
}

impl Runs for RunsV2 {
    type Value = i64;

    #[inline(always)]
    fn decode(&self, bytes: &RunBytes, out: &mut [i64; RUN_OUTPUT]) -> Option<Run> {
        let values = (usize::from(bytes[0] & 1) << 8 | usize::from(bytes[1])) + 1;
        let width = width_of_code(bytes[0] >> 1);
        let bytes = match bytes[0] >> 6 {
            SHORT_REPEAT => {
                let length = usize::from(bytes[0] >> 3) + 1;
                let value = load_big_endian(&bytes[1..]) >> (64 - 8 * length);
                out[..MAX_SHORT_REPEAT].fill(from_stored(value, self.signed));
                return Some(Run { bytes: 1 + length, values: usize::from(bytes[0] & 7) + 3 });
            }
            DIRECT => {
                unpack(&bytes[2..], width, self.signed, values, out);
                2 + packed_bytes(values, width)
            }
            PATCHED_BASE => decode_patched(bytes, width, values, out)?,
            _ => self.decode_delta(bytes, width, values, out)?,
        };
        Some(Run { bytes, values })
    }
}

impl RunsV2 {
    #[inline(always)]
    fn decode_delta(&self, bytes: &RunBytes, width: usize, values: usize, out: &mut [i64]) -> Option<usize> {
        let mut at = 2;
        let mut value = from_stored(varint::read(bytes, &mut at)?, self.signed);
        let step = unzigzag(varint::read(bytes, &mut at)?);
        // Here the code of width 1 means that every step is the same.
        if width == 1 {
            let mut group: [i64; 16] =
                std::array::from_fn(|number| value.wrapping_add(step.wrapping_mul(number as i64)));
            for slots in &mut out.as_chunks_mut().0[..values.div_ceil(16)] {
                *slots = group;
                group.iter_mut().for_each(|value| *value = value.wrapping_add(step.wrapping_mul(16)));
            }
            return Some(at);
        }
        let packed = values.checked_sub(2)?;
        out[0] = value;
        value = value.wrapping_add(step);
        out[1] = value;
        unpack(&bytes[at..], width, false, packed, &mut out[2..]);
        for slot in &mut out[2..values] {
            value = if step < 0 { value.wrapping_sub(*slot) } else { value.wrapping_add(*slot) };
            *slot = value;
        }
        Some(at + packed_bytes(packed, width))
    }
}

#[inline(always)]
fn decode_patched(bytes: &RunBytes, width: usize, values: usize, out: &mut [i64]) -> Option<usize> {
    let (base_bytes, patch_width) = (usize::from(bytes[2] >> 5) + 1, width_of_code(bytes[2]));
    let (gap_width, patch_count) = (usize::from(bytes[3] >> 5) + 1, usize::from(bytes[3] & 31));
    if patch_width + gap_width > 64 {
        return None;
    }
    let base = load_big_endian(&bytes[4..]);
    let magnitude = (base << 1 >> (65 - 8 * base_bytes)) as i64;
    let base = if base >> 63 == 1 { -magnitude } else { magnitude };
    unpack(&bytes[4 + base_bytes..], width, false, values, out);
    let out = &mut out[..values];

    let patches_start = 4 + base_bytes + packed_bytes(values, width);
    let entry_width = closest_width(patch_width + gap_width);
    let mut entries = [0; 32];
    unpack(&bytes[patches_start..], entry_width, false, patch_count, &mut entries);
    let mut at = 0usize;
    for &entry in &entries[..patch_count] {
        at = at.checked_add((entry as u64 >> patch_width) as usize)?;
        *out.get_mut(at)? |= (entry & ((1 << patch_width) - 1)).unbounded_shl(width as u32);
    }
    out.iter_mut().for_each(|value| *value = value.wrapping_add(base));
    Some(patches_start + packed_bytes(patch_count, entry_width))
}
