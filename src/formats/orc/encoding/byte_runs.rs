//! Runs of bytes. Booleans are packed into such bytes, the first in the highest bit.

use super::{RUN_OUTPUT, Run, RunBytes, Runs, split_runs};

pub struct ByteRuns;

impl Runs for ByteRuns {
    type Value = u8;

    #[inline(always)]
    fn decode(&self, bytes: &RunBytes, out: &mut [u8; RUN_OUTPUT]) -> Option<Run> {
        // Moving the most that a run can hold is quicker than moving an exact count.
        Some(if bytes[0] < 0x80 {
            out[..144].fill(bytes[1]);
            Run { bytes: 2, values: usize::from(bytes[0]) + 3 }
        } else {
            out[..128].copy_from_slice(&bytes[1..129]);
            let values = 256 - usize::from(bytes[0]);
            Run { bytes: 1 + values, values }
        })
    }
}

pub fn encode(values: &[u8], out: &mut Vec<u8>) {
    split_runs(
        values,
        |run, next| run[next] == run[0],
        |piece, is_run| {
            if is_run {
                out.extend([piece.len() as u8 - 3, piece[0]]);
            } else {
                out.push((piece.len() as u8).wrapping_neg());
                out.extend_from_slice(piece);
            }
        },
    );
}
