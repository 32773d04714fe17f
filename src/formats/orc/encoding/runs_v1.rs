//! The integer encoding of version 0.11: runs with a small fixed step, and literals.

use super::{RUN_OUTPUT, Run, RunBytes, Runs, from_stored, split_runs, to_stored, varint};

pub struct RunsV1 {
    pub signed: bool,
}

impl Runs for RunsV1 {
    type Value = i64;

    fn decode(&self, bytes: &RunBytes, out: &mut [i64; RUN_OUTPUT]) -> Option<Run> {
        let is_run = bytes[0] < 0x80;
        let values = if is_run { usize::from(bytes[0]) + 3 } else { 256 - usize::from(bytes[0]) };
        let mut at = 1 + usize::from(is_run);
        if is_run {
            let (first, step) = (from_stored(varint::read(bytes, &mut at)?, self.signed), i64::from(bytes[1] as i8));
            (0..).zip(&mut out[..values]).for_each(|(number, value)| *value = first.wrapping_add(number * step));
        } else {
            for value in &mut out[..values] {
                *value = from_stored(varint::read(bytes, &mut at)?, self.signed);
            }
        }
        Some(Run { bytes: at, values })
    }
}

pub fn encode(values: &[i64], signed: bool, out: &mut Vec<u8>) {
    let step = |run: &[i64], next: usize| run[next].checked_sub(run[next - 1]).and_then(|step| i8::try_from(step).ok());
    split_runs(
        values,
        |run, next| step(run, next).is_some() && step(run, next) == step(run, 1),
        |piece, is_run| {
            if is_run {
                out.extend([piece.len() as u8 - 3, (piece[1] - piece[0]) as u8]);
            } else {
                out.push((piece.len() as u8).wrapping_neg());
            }
            let stored = if is_run { &piece[..1] } else { piece };
            stored.iter().for_each(|&value| varint::write(to_stored(value, signed).into(), out));
        },
    );
}
