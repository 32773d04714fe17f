//! Hashes of whole rows, which are the same in every batch and on every thread.

use std::hash::Hasher;
use std::sync::LazyLock;

use arrow::array::ArrayRef;
use arrow::row::SortField;
use foldhash::SharedSeed;
use foldhash::fast::FoldHasher;

use crate::Result;
use crate::values::{
    INLINE_BYTES, RowBytes, Shape, Views, decimals, ends, fill_nulls, integers, length, map_rows, nulls,
};

#[inline(always)]
pub fn mix(first: u64, second: u64) -> u64 {
    let product = u128::from(first ^ 0x243F_6A88_85A3_08D3) * u128::from(second ^ 0x9E37_79B9_7F4A_7C15);
    // One multiplication leaves runs of keys in a pattern.
    ((product >> 64) as u64 ^ product as u64).wrapping_mul(0xD6E8_FEB8_6659_FD93)
}

/// Its high bits are the better ones.
#[inline(always)]
pub fn of_view(view: u128, views: &Views, seed: &SharedSeed) -> u64 {
    if length(view) <= INLINE_BYTES {
        return mix(view as u64, (view >> 64) as u64);
    }
    if let Some([head, tail]) = ends(views.long(view)) {
        return mix(mix(head as u64, (head >> 64) as u64) ^ length(view) as u64, mix(tail as u64, (tail >> 64) as u64));
    }
    let mut hasher = FoldHasher::with_seed(length(view) as u64, seed);
    hasher.write(views.long(view));
    mix(hasher.finish(), 0)
}

/// It differs from one process to the next, so that no input is slow every time.
pub fn seed() -> &'static SharedSeed {
    static SEED: LazyLock<&SharedSeed> = LazyLock::new(SharedSeed::global_random);
    &SEED
}

pub fn of_column(column: &ArrayRef) -> Result<Vec<u64>> {
    let mut hashes = match Shape::of(column.data_type()) {
        Shape::Narrow => integers(column, None).into_iter().map(|value| mix(value as u64, 0)).collect(),
        Shape::Wide => map_rows(decimals(column), None, |value| mix(value as u64, (value >> 64) as u64)),
        Shape::Bytes => {
            // Which rows meet in a partition decides the order of a result, which should not change from run to run.
            let (views, seed) = (Views::of(column), SharedSeed::global_fixed());
            map_rows(views.views, None, |view| of_view(view, &views, seed))
        }
        Shape::Other => return of_column(&RowBytes::new(SortField::new(column.data_type().clone()))?.encode(column)?),
    };
    fill_nulls(&mut hashes, nulls(column).as_ref(), 0);
    Ok(hashes)
}

/// Sorts the rows into so many buckets by their keys, and keeps their order. Each `salt` divides them anew.
pub fn bucket_rows(keys: &[ArrayRef], rows: usize, buckets: usize, salt: u64) -> Result<Vec<Vec<u32>>> {
    let mut hashes = vec![salt; rows];
    for key in keys {
        hashes.iter_mut().zip(of_column(key)?).for_each(|(hash, next)| *hash = mix(*hash, next));
    }
    let mut members: Vec<_> = (0..buckets).map(|_| Vec::with_capacity(rows.div_ceil(buckets) * 5 / 4)).collect();
    for (hash, row) in hashes.into_iter().zip(0..) {
        members[(((hash >> 32) * buckets as u64) >> 32) as usize].push(row);
    }
    Ok(members)
}

#[test]
fn equal_keys_share_a_bucket_and_salts_divide_a_bucket_again() {
    use arrow::array::Int64Array;

    use crate::testing::{TYPES, cells, column, random};
    for ty in TYPES.iter() {
        let keys = column(&mut random(1), ty, 500, 40);
        let (cells, mut homes) = (cells(&keys), std::collections::HashMap::new());
        for (bucket, rows) in bucket_rows(&[keys], 500, 7, 0).unwrap().iter().enumerate() {
            assert!(rows.iter().all(|&row| *homes.entry(&cells[row as usize]).or_insert(bucket) == bucket), "{ty}");
        }
    }
    let keys: ArrayRef = std::sync::Arc::new(Int64Array::from_iter_values(0..64_000));
    let first = crate::take(&keys, &bucket_rows(std::slice::from_ref(&keys), 64_000, 8, 1).unwrap()[0]).unwrap();
    let again = bucket_rows(std::slice::from_ref(&first), first.len(), 8, 2).unwrap();
    assert!(again.iter().all(|rows| (800..1200).contains(&rows.len())));
}
