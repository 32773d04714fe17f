//! ORC's run-length encodings, between values and plain bytes. Nothing here reads a file or decompresses.

pub mod bits;
pub mod byte_runs;
pub mod runs_v1;
pub mod runs_v2;
pub mod runs_v2_encoder;
#[cfg(target_arch = "x86_64")]
mod unpack_avx2;
pub mod varint;

/// A run holds at most this many values.
pub const MAX_RUN_VALUES: usize = 512;

/// A run's decoder touches at most this many bytes, with those that it loads beyond the run's end.
pub const MAX_RUN_BYTES: usize = 4608;

/// A decoder fills whole groups of 16, so it may write beyond the run's end.
pub const RUN_OUTPUT: usize = MAX_RUN_VALUES + 16;

pub type RunBytes = [u8; MAX_RUN_BYTES];

/// The size of a decoded run.
pub struct Run {
    pub bytes: usize,
    pub values: usize,
}

pub trait Runs {
    type Value: Copy + Default;

    /// Decodes the run that `bytes` start with, or gives `None` if it is malformed.
    fn decode(&self, bytes: &RunBytes, out: &mut [Self::Value; RUN_OUTPUT]) -> Option<Run>;
}

#[inline(always)]
pub fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

#[inline(always)]
pub fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

/// A value as a stream of this signedness stores it.
#[inline(always)]
fn to_stored(value: i64, signed: bool) -> u64 {
    if signed { zigzag(value) } else { value as u64 }
}

#[inline(always)]
fn from_stored(value: u64, signed: bool) -> i64 {
    if signed { unzigzag(value) } else { value as i64 }
}

/// Cuts values into runs of three or more that `continues` accepts, and the literals between them, as the byte
/// encoding and version 1 do. `emit` gets each piece, and whether it is a run.
fn split_runs<T>(values: &[T], continues: impl Fn(&[T], usize) -> bool, mut emit: impl FnMut(&[T], bool)) {
    const MAX_RUN: usize = 130;
    const MAX_LITERALS: usize = 128;
    let (mut literals_start, mut at) = (0, 0);
    while at < values.len() {
        let rest = &values[at..values.len().min(at + MAX_RUN)];
        let run = (1..rest.len()).find(|&next| !continues(rest, next)).unwrap_or(rest.len());
        if run < 3 {
            at += 1;
            continue;
        }
        values[literals_start..at].chunks(MAX_LITERALS).for_each(|literals| emit(literals, false));
        emit(&rest[..run], true);
        at += run;
        literals_start = at;
    }
    values[literals_start..].chunks(MAX_LITERALS).for_each(|literals| emit(literals, false));
}

#[cfg(test)]
mod tests;
