//! Functions that count their rows.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::{ArrayRef, Int64Array};
use combdb_types::HiveType;

use crate::call::Call;
use crate::error::bail;
use crate::recipe::{Entry, Origin};
use crate::{Environment, Error, Result, Typed, registry};

pub(super) const ROW_SEQUENCE: &str = "row_sequence";

/// 1, 2, 3 and so on.
pub fn row_sequence(arguments: Vec<Typed>, environment: &Environment) -> Result<Typed> {
    if !arguments.is_empty() {
        bail!("UDFRowSequence takes no arguments");
    }
    let (call, count) =
        (Call::new(Origin::new(Entry::RowSequence, []), ROW_SEQUENCE, arguments, environment), AtomicU64::new(0));
    Ok(call.volatile(HiveType::BigInt, move |rows| numbers(count.fetch_add(rows as u64, Relaxed) + 1, rows)))
}

fn numbers(first: u64, rows: usize) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values((0..rows as u64).map(|row| (first + row) as i64)))
}

/// The keys of one statement. All its calls of `surrogate_key` share the count, so no two rows get the same key.
pub struct SurrogateKeys {
    /// That of the table which the statement writes, or why there is none.
    write_id: Result<u64, String>,
    count: AtomicU64,
}

impl SurrogateKeys {
    pub fn new(write_id: Result<u64, String>) -> Self {
        Self { write_id, count: AtomicU64::new(0) }
    }

    /// A key is the write id and then the count, which takes the bits that Hive divides between a task and its rows.
    pub fn bind(self: Arc<Self>, arguments: Vec<Typed>, environment: &Environment) -> Result<Typed> {
        Call::bind(registry::find("surrogate_key")?, None, arguments, environment, |mut call| {
            let (write_bits, task_bits) = match call.arguments.len() {
                0 => (24, 16),
                2 => (call.constant_count(0)?, call.constant_count(1)?),
                _ => return Err(call.wrong_count()),
            };
            if write_bits.saturating_add(task_bits) > 63 {
                bail!("the bits of the write id and of the task must add up to less than 64");
            }
            call.absorb_constants(0);
            Ok(call.fallible_volatile(HiveType::BigInt, move |rows| self.next(rows, write_bits)))
        })
    }

    fn next(&self, rows: usize, write_bits: usize) -> Result<ArrayRef> {
        let write_id = self.write_id.clone().map_err(Error)?;
        let (first, count_bits) = (self.count.fetch_add(rows as u64, Relaxed), 64 - write_bits);
        if write_id >> write_bits > 0 {
            bail!("the write id {write_id} does not fit in {write_bits} bits");
        }
        if first + rows as u64 > 1 << count_bits {
            bail!("the number of rows does not fit in {count_bits} bits");
        }
        Ok(numbers(write_id << count_bits | first, rows))
    }
}
