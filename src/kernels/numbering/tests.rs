use std::collections::HashMap;

use arrow::array::ArrayRef;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::{ABSENT, Numbering};
use crate::testing::{TYPES, column, random, rows_of};

#[test]
fn keys_are_numbered_in_the_order_in_which_they_appear() {
    for seed in 0..300 {
        let random = &mut random(seed);
        let types: Vec<_> = (0..random.random_range(1..5)).map(|_| TYPES.choose(random).unwrap()).collect();
        let (mut numbering, mut expected) = (Numbering::new(types.iter().copied()).unwrap(), HashMap::new());
        let most_rows = if seed % 20 == 0 { 6000 } else { 60 };
        for _ in 0..6 {
            let (rows, spread) = (random.random_range(0..most_rows), 1 << random.random_range(0..14));
            let keys: Vec<ArrayRef> = types.iter().map(|ty| column(random, ty, rows, spread)).collect();
            let known: Vec<_> = rows_of(&keys).iter().map(|key| expected.get(key).copied().unwrap_or(ABSENT)).collect();
            assert_eq!(numbering.find(&keys, rows).unwrap(), known, "{types:?}");
            let mut number = |key| {
                let next = expected.len() as u32;
                *expected.entry(key).or_insert(next)
            };
            let numbers: Vec<_> = rows_of(&keys).into_iter().map(&mut number).collect();
            for _ in 0..2 {
                assert_eq!(numbering.number(&keys, rows).unwrap(), numbers, "{types:?}");
            }
        }
        let keys = numbering.into_keys().unwrap();
        assert!(keys.iter().map(|key| key.data_type()).eq(types));
        assert!(rows_of(&keys).iter().map(|key| expected[key]).eq(0..expected.len() as u32));
    }
}

#[test]
fn rows_without_columns_are_all_equal() {
    let mut numbering = Numbering::new([]).unwrap();
    assert_eq!(numbering.find(&[], 1).unwrap(), [ABSENT]);
    assert_eq!((numbering.number(&[], 3).unwrap(), numbering.count()), (vec![0; 3], 1));
}
