use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::byte_runs::ByteRuns;
use super::runs_v1::RunsV1;
use super::runs_v2::RunsV2;
use super::runs_v2_encoder::EncoderV2;
use super::*;

/// The values, and the first byte of each run.
fn decode<R: Runs>(runs: &R, bytes: &[u8]) -> (Vec<R::Value>, Vec<u8>) {
    let padded = [bytes, &[0; MAX_RUN_BYTES]].concat();
    let (mut at, mut values, mut headers) = (0, Vec::new(), Vec::new());
    while at < bytes.len() {
        let mut out = [R::Value::default(); RUN_OUTPUT];
        let run = runs.decode(padded[at..].first_chunk().unwrap(), &mut out).unwrap();
        values.extend_from_slice(&out[..run.values]);
        headers.push(bytes[at]);
        at += run.bytes;
    }
    assert_eq!(at, bytes.len());
    (values, headers)
}

/// Stretches of repeats, slopes, noise, outliers and extremes, of every width.
fn mixed_integers(random: &mut StdRng) -> Vec<i64> {
    let mut values = Vec::new();
    for _ in 0..random.random_range(1..4) {
        let (base, shift) = (random.random::<i64>() >> random.random_range(0..64), random.random_range(0..64));
        let (kind, outlier_shift) = (random.random_range(0..7), random.random_range(0..64));
        let mut value = base;
        for _ in 0..random.random_range(1..1 << 10) >> random.random_range(0..8) {
            let noise = (random.random::<u64>() >> shift) as i64;
            value = match kind {
                0 => base,
                1 => value.wrapping_add(shift - 32),
                2 => value.wrapping_add(noise),
                3 => value.wrapping_sub(noise),
                4 if random.random_ratio(1, 150) => base.wrapping_add((random.random::<u64>() >> outlier_shift) as i64),
                5 => [i64::MIN, i64::MAX, 0, value, value][random.random_range(0..5)],
                _ => base.wrapping_add(noise),
            };
            values.push(value);
        }
    }
    values
}

#[test]
fn the_specifications_examples_decode() {
    let patched = [
        0x8e, 0x13, 0x2b, 0x21, 0x07, 0xd0, 0x1e, 0x00, 0x14, 0x70, 0x28, 0x32, 0x3c, 0x46, 0x50, 0x5a, 0x64, 0x6e,
        0x78, 0x82, 0x8c, 0x96, 0xa0, 0xaa, 0xb4, 0xbe, 0xfc, 0xe8,
    ];
    let v2 = |bytes: &[u8]| decode(&RunsV2 { signed: false }, bytes).0;
    assert_eq!(v2(&[0x0a, 0x27, 0x10]), [10_000; 5]);
    assert_eq!(v2(&[0x5e, 0x03, 0x5c, 0xa1, 0xab, 0x1e, 0xde, 0xad, 0xbe, 0xef]), [23_713, 43_806, 57_005, 48_879]);
    assert_eq!(v2(&patched)[..5], [2030, 2000, 2020, 1_000_000, 2040]);
    assert_eq!(v2(&[0xc6, 0x09, 0x02, 0x02, 0x22, 0x42, 0x42, 0x46]), [2, 3, 5, 7, 11, 13, 17, 19, 23, 29]);
    assert_eq!(decode(&RunsV1 { signed: false }, &[0x61, 0xff, 0x64]).0, (1..=100).rev().collect::<Vec<_>>());
    assert_eq!(decode(&ByteRuns, &[0x00, 0x07, 0xfe, 0x44, 0x45]).0, [7, 7, 7, 0x44, 0x45]);
}

#[test]
fn integers_come_back_and_every_layout_is_used() {
    let mut random = StdRng::seed_from_u64(1);
    let mut layouts = [0; 4];
    for round in 0..3000 {
        let (values, signed, aligned) = (mixed_integers(&mut random), round % 2 == 0, round % 3 == 0);
        let values: Vec<_> = values.iter().map(|&value| if signed { value } else { value & i64::MAX }).collect();
        let mut bytes = Vec::new();
        EncoderV2 { signed, aligned }.encode(&values, &mut bytes);
        let (decoded, headers) = decode(&RunsV2 { signed }, &bytes);
        assert_eq!(decoded, values);
        headers.iter().for_each(|header| layouts[usize::from(header >> 6)] += 1);

        bytes.clear();
        runs_v1::encode(&values, signed, &mut bytes);
        assert_eq!(decode(&RunsV1 { signed }, &bytes).0, values);

        let values: Vec<_> = values.iter().map(|&value| value as u8).collect();
        bytes.clear();
        byte_runs::encode(&values, &mut bytes);
        assert_eq!(decode(&ByteRuns, &bytes).0, values);
    }
    assert!(layouts.iter().all(|&count| count > 50), "{layouts:?}");
}

#[test]
fn every_width_unpacks_alike_with_and_without_vectors() {
    let mut random = StdRng::seed_from_u64(4);
    for (width, signed) in (0..64).map(|code| (bits::width_of_code(code), code < 32)) {
        let stored: Vec<u64> = (0..37).map(|_| random.random::<u64>() >> (64 - width)).collect();
        let mut bytes = Vec::new();
        bits::pack(stored.iter().copied(), width, &mut bytes);
        bytes.extend([0xff; 128]);
        let (mut fast, mut plain) = ([0; 48], [0; 37]);
        bits::unpack(&bytes, width, signed, 37, &mut fast);
        bits::unpack_each(&bytes, width, signed, &mut plain);
        assert_eq!(plain.map(|value| to_stored(value, signed))[..], stored);
        assert_eq!(fast[..37], plain);
    }
}

#[test]
fn each_shape_takes_few_bytes() {
    let size = |value: fn(i64) -> i64| {
        let mut bytes = Vec::new();
        EncoderV2 { signed: true, aligned: false }.encode(&(0..512).map(value).collect::<Vec<_>>(), &mut bytes);
        bytes.len()
    };
    assert_eq!(size(|_| 7), 4);
    assert_eq!(size(|row| row * 3), 4);
    assert!(size(|row| 1_000_000 + row / 4) < 150);
    assert!(size(|row| 1_000_000 + row * 7 % 16) < 270);
    assert!(size(|row| if row == 500 { 1 << 40 } else { row * 7 % 16 }) < 280);
}

#[test]
fn digits_of_any_size_come_back() {
    let mut random = StdRng::seed_from_u64(2);
    for max_bits in [6, 20, 60, 128] {
        let values: Vec<i128> =
            (0..2000).map(|_| random.random::<i128>() >> (128 - random.random_range(1..=max_bits))).collect();
        let mut bytes = Vec::new();
        values.iter().for_each(|&value| varint::write_signed(value, &mut bytes));
        let length = bytes.len();
        bytes.extend([0; 72]);
        let (mut digits, mut at) = (varint::Digits::default(), 0);
        while digits.narrow.len() < values.len() {
            at += digits.read_block(bytes[at..].first_chunk().unwrap(), values.len() - digits.narrow.len());
        }
        let mut decoded: Vec<i128> = digits.narrow.iter().map(|&value| value.into()).collect();
        digits.wide.iter().for_each(|&(at, value)| decoded[at] = value.unwrap());
        assert_eq!((decoded, at), (values, length));
    }
}

#[test]
fn any_bytes_are_a_run_within_bounds_or_are_refused() {
    let mut random = StdRng::seed_from_u64(3);
    let mut bytes = [0; MAX_RUN_BYTES];
    random.fill(&mut bytes[..]);
    for header in 0..=u16::MAX {
        bytes[..4].copy_from_slice(&[header as u8, random.random::<u8>() | 0xfe, (header >> 8) as u8, random.random()]);
        if header % 7 == 0
            && let Some(run) = (RunsV2 { signed: true }).decode(&bytes, &mut [0; RUN_OUTPUT])
        {
            assert!(run.bytes <= MAX_RUN_BYTES && (1..=MAX_RUN_VALUES).contains(&run.values));
        }
    }
}
