//! From a block's transformed bytes to its bits.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::bits::BitWriter;
use super::front::FrontList;
use super::{BLOCK_MAGIC, GROUP_SYMBOLS, MAX_ALPHABET, MAX_TABLES};

const MAX_CODE_BITS: u8 = 17;
/// How often groups are given to their cheapest table, and the tables fitted to their groups.
const ROUNDS: usize = 4;
/// A group's cost under one table fits in this many bits, so one addition serves all six tables.
const COST_BITS: usize = 10;

pub fn write_block(block: &[u8], origin: usize, checksum: u32, bits: &mut BitWriter) {
    let mut is_used = [false; 256];
    block.iter().for_each(|&byte| is_used[usize::from(byte)] = true);
    let used_bytes: Vec<u8> = (0..=255).filter(|&byte| is_used[usize::from(byte)]).collect();
    let symbols = symbols(block, &used_bytes);
    let (tables, selectors) = choose_tables(&symbols, used_bytes.len() + 2);

    bits.put_magic(BLOCK_MAGIC);
    bits.put(checksum, 32);
    // A zero bit first: the block is not randomised.
    bits.put(origin as u32, 25);
    is_used.chunks(16).for_each(|row| bits.put(row.contains(&true).into(), 1));
    is_used.chunks(16).filter(|row| row.contains(&true)).flatten().for_each(|&used| bits.put(used.into(), 1));
    bits.put(tables.len() as u32, 3);
    bits.put(selectors.len() as u32, 15);
    let mut recent = FrontList::new(&[0, 1, 2, 3, 4, 5]);
    for &selector in &selectors {
        let place = recent.place_of(selector);
        recent.promote(place);
        bits.put((2 << place) - 2, place as u32 + 1);
    }
    tables.iter().for_each(|lengths| write_lengths(lengths, bits));

    let codes: Vec<_> = tables.iter().map(|lengths| codes(lengths)).collect();
    for (group, &selector) in symbols.chunks(GROUP_SYMBOLS).zip(&selectors) {
        let codes = &codes[usize::from(selector)];
        group.iter().map(|&symbol| codes[usize::from(symbol)]).for_each(|(code, length)| bits.put(code, length));
    }
}

/// Each byte's place in the move-to-front list, plus one. A run of the front byte is its length in the digits 1 and 2.
fn symbols(block: &[u8], used_bytes: &[u8]) -> Vec<u16> {
    fn put_run(mut length: usize, symbols: &mut Vec<u16>) {
        while length > 0 {
            symbols.push((length - 1) as u16 & 1);
            length = (length - 1) / 2;
        }
    }

    let mut list = FrontList::new(used_bytes);
    let mut symbols = Vec::with_capacity(block.len() + 1);
    let (mut front, mut run) = (used_bytes[0], 0);
    for &byte in block {
        if byte == front {
            run += 1;
            continue;
        }
        put_run(std::mem::take(&mut run), &mut symbols);
        let place = list.place_of(byte);
        list.promote(place);
        front = byte;
        symbols.push(place as u16 + 1);
    }
    put_run(run, &mut symbols);
    symbols.push(used_bytes.len() as u16 + 1);
    symbols
}

/// The code lengths of each table, and the table of each group.
fn choose_tables(symbols: &[u16], alphabet: usize) -> (Vec<Vec<u8>>, Vec<u8>) {
    let mut tables = first_tables(symbols, alphabet);
    let mut selectors = Vec::new();
    for _ in 0..ROUNDS {
        let mut costs = [0u64; MAX_ALPHABET];
        for (table, lengths) in tables.iter().enumerate() {
            costs.iter_mut().zip(lengths).for_each(|(cost, &length)| *cost |= u64::from(length) << (table * COST_BITS));
        }
        let mut counts = [[0u32; MAX_ALPHABET]; MAX_TABLES];
        selectors.clear();
        for group in symbols.chunks(GROUP_SYMBOLS) {
            let cost: u64 = group.iter().map(|&symbol| costs[usize::from(symbol)]).sum();
            let cost_of = |table: &usize| cost >> (table * COST_BITS) & ((1 << COST_BITS) - 1);
            let cheapest = (0..tables.len()).min_by_key(cost_of).unwrap_or_default();
            group.iter().for_each(|&symbol| counts[cheapest][usize::from(symbol)] += 1);
            selectors.push(cheapest as u8);
        }
        tables.iter_mut().zip(&counts).for_each(|(lengths, counts)| *lengths = code_lengths(&counts[..alphabet]));
    }
    (tables, selectors)
}

/// Each table starts by favouring a range of symbols, and the ranges are about equally frequent.
fn first_tables(symbols: &[u16], alphabet: usize) -> Vec<Vec<u8>> {
    let table_count = 2 + [200, 600, 1200, 2400].iter().filter(|&&enough| symbols.len() >= enough).count();
    let mut counts = vec![0; alphabet];
    symbols.iter().for_each(|&symbol| counts[usize::from(symbol)] += 1);
    let (mut next_symbol, mut remaining) = (0, symbols.len());
    let favour_next_range = |tables_left: usize| {
        let mut lengths = vec![15; alphabet];
        let goal = remaining - remaining / tables_left;
        while remaining > goal && next_symbol < alphabet {
            lengths[next_symbol] = 0;
            remaining -= counts[next_symbol];
            next_symbol += 1;
        }
        lengths
    };
    (1..=table_count).rev().map(favour_next_range).collect()
}

/// Huffman's lengths. Every symbol gets a code, and counts are flattened until the longest code is short enough.
fn code_lengths(counts: &[u32]) -> Vec<u8> {
    let mut weights: Vec<u32> = counts.iter().map(|&count| count.max(1)).collect();
    loop {
        let mut parents = vec![0; weights.len()];
        let mut heap: BinaryHeap<_> = weights.iter().copied().zip(0..).map(Reverse).collect();
        while let (Some(Reverse((weight, node))), Some(Reverse((other_weight, other)))) = (heap.pop(), heap.pop()) {
            let parent = parents.len();
            parents.push(parent);
            (parents[node], parents[other]) = (parent, parent);
            heap.push(Reverse((weight + other_weight, parent)));
        }
        let mut depths = vec![0; parents.len()];
        (0..parents.len() - 1).rev().for_each(|node| depths[node] = depths[parents[node]] + 1);
        depths.truncate(weights.len());
        if depths.iter().all(|&depth| depth <= MAX_CODE_BITS) {
            return depths;
        }
        weights.iter_mut().for_each(|weight| *weight = *weight / 2 + 1);
    }
}

/// Each length is written as steps up or down from the one before.
fn write_lengths(lengths: &[u8], bits: &mut BitWriter) {
    let mut previous = lengths[0];
    bits.put(previous.into(), 5);
    for &length in lengths {
        (0..length.abs_diff(previous)).for_each(|_| bits.put(if length > previous { 0b10 } else { 0b11 }, 2));
        bits.put(0, 1);
        previous = length;
    }
}

/// The canonical code of each symbol, and its length.
fn codes(lengths: &[u8]) -> Vec<(u32, u32)> {
    let mut codes = vec![(0, 0); lengths.len()];
    let mut next = 0;
    for length in 1..=MAX_CODE_BITS {
        for (code, _) in codes.iter_mut().zip(lengths).filter(|(_, own)| **own == length) {
            *code = (next, length.into());
            next += 1;
        }
        next *= 2;
    }
    codes
}
