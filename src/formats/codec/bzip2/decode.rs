//! From a block's bits to its transformed bytes.

use super::bits::BitReader;
use super::front::FrontList;
use super::{GROUP_SYMBOLS, MAX_BLOCK_BYTES, MAX_TABLES, damaged};
use crate::Result;

const MAX_CODE_BITS: usize = 20;
const LOOKUP_BITS: usize = 10;
/// A run up to this long is written with one store.
const SHORT_RUN: usize = 32;

pub struct Header {
    pub checksum: u32,
    pub is_randomised: bool,
    pub origin: usize,
    used_bytes: Vec<u8>,
    /// Which table codes each group of symbols.
    selectors: Vec<u8>,
    tables: Vec<Table>,
}

impl Header {
    /// Starts at the block's magic number.
    pub fn read(bits: &mut BitReader<'_>) -> Result<Self> {
        bits.read_magic();
        let (checksum, is_randomised, origin) = (bits.read(32), bits.read(1) == 1, bits.read(24) as usize);
        let mut used_bytes = Vec::new();
        for high in set_bits(bits.read(16)) {
            used_bytes.extend(set_bits(bits.read(16)).map(|low| high * 16 + low));
        }
        let (table_count, selector_count) = (bits.read(3) as usize, bits.read(15));
        if origin >= MAX_BLOCK_BYTES || used_bytes.is_empty() || !(2..=MAX_TABLES).contains(&table_count) {
            return Err(damaged("a block's header is not valid"));
        }
        let mut recent = FrontList::new(&[0, 1, 2, 3, 4, 5]);
        let read_selector = |_| {
            let place = bits.peek().leading_ones();
            if place as usize >= table_count {
                return Err(damaged("a block names a table that it lacks"));
            }
            bits.skip(place + 1);
            Ok(recent.promote(place as usize))
        };
        let selectors = (0..selector_count).map(read_selector).collect::<Result<_>>()?;
        let tables = (0..table_count).map(|_| Table::read(bits, used_bytes.len() + 2)).collect::<Result<_>>()?;
        Ok(Self { checksum, is_randomised, origin, used_bytes, selectors, tables })
    }

    /// Decodes the block's bytes to the front of `block`, which is scratch memory, and returns their count.
    pub fn read_symbols(&self, bits: &mut BitReader<'_>, block: &mut Vec<u8>) -> Result<usize> {
        // A copy stays in registers.
        let mut reader = *bits;
        let length = self.decode(&mut reader, block);
        *bits = reader;
        length.filter(|&length| length <= MAX_BLOCK_BYTES).ok_or_else(|| damaged("a block's codes are not valid"))
    }

    #[inline(always)]
    fn decode(&self, bits: &mut BitReader<'_>, block: &mut Vec<u8>) -> Option<usize> {
        let mut list = FrontList::new(&self.used_bytes);
        let end_symbol = self.used_bytes.len() + 1;
        // Symbols 0 and 1 are the digits 1 and 2 of a run's length, the lowest first.
        let (mut length, mut digit_weight) = (0, 1);
        for &selector in &self.selectors {
            let table = &self.tables[usize::from(selector)];
            for _ in 0..GROUP_SYMBOLS {
                let symbol = table.decode(bits)?;
                if symbol == end_symbol {
                    return Some(length);
                }
                // A digit moves the front byte to the front, which spares a branch that no processor can predict.
                let is_digit = symbol < 2;
                let byte = list.promote(symbol.saturating_sub(1));
                let count = std::hint::select_unpredictable(is_digit, digit_weight << (symbol & 1), 1);
                digit_weight = std::hint::select_unpredictable(is_digit, digit_weight * 2, 1);
                match block.get_mut(length..length + SHORT_RUN) {
                    Some(space) if count <= SHORT_RUN => space.copy_from_slice(&[byte; SHORT_RUN]),
                    _ => put_run(block, length, count, byte)?,
                }
                length += count;
            }
        }
        None
    }
}

#[cold]
fn put_run(block: &mut Vec<u8>, start: usize, count: usize, byte: u8) -> Option<()> {
    let end = Some(start + count).filter(|&end| end <= MAX_BLOCK_BYTES)?;
    if block.len() < end + SHORT_RUN {
        block.resize((2 * end).min(MAX_BLOCK_BYTES) + SHORT_RUN, 0);
    }
    block[start..end].fill(byte);
    Some(())
}

/// The places of the set bits among 16, from the highest.
fn set_bits(bits: u32) -> impl Iterator<Item = u8> {
    (0..16).filter(move |place| bits & (0x8000 >> place) != 0)
}

/// A canonical Huffman code.
struct Table {
    /// By the next bits: the symbol and, in the lowest five bits, its length; or zero for a longer code.
    lookup: [u16; 1 << LOOKUP_BITS],
    /// By length: the end of the codes up to that length, when all are padded to the longest.
    ends: [u32; MAX_CODE_BITS + 1],
    /// By length: how many codes are no longer.
    counts: [u16; MAX_CODE_BITS + 1],
    /// In the order of their codes.
    symbols: Vec<u16>,
}

impl Table {
    fn read(bits: &mut BitReader<'_>, alphabet: usize) -> Result<Self> {
        let mut length = bits.read(5) as usize;
        let mut lengths = Vec::with_capacity(alphabet);
        while lengths.len() < alphabet {
            if !(1..=MAX_CODE_BITS).contains(&length) {
                return Err(damaged("a code's length is not valid"));
            }
            match bits.read(1) {
                0 => lengths.push(length),
                _ => length = length + 1 - 2 * bits.read(1) as usize,
            }
        }
        Ok(Self::new(&lengths))
    }

    /// A table that no group uses may have more codes than there is room for. Those are left out.
    fn new(lengths: &[usize]) -> Self {
        let mut symbols: Vec<u16> = (0..lengths.len() as u16).collect();
        symbols.sort_by_key(|&symbol| lengths[usize::from(symbol)]);
        let (mut lookup, mut ends, mut counts) = ([0; _], [0; _], [0; _]);
        let mut code = 0;
        for (count, &symbol) in (1..).zip(&symbols) {
            let length = lengths[usize::from(symbol)];
            let end = code + (1 << (MAX_CODE_BITS - length));
            let slots = code >> (MAX_CODE_BITS - LOOKUP_BITS)..end >> (MAX_CODE_BITS - LOOKUP_BITS);
            if length <= LOOKUP_BITS
                && let Some(slots) = lookup.get_mut(slots)
            {
                slots.fill(symbol << 5 | length as u16);
            }
            ends[length..].fill(end as u32);
            counts[length..].fill(count);
            code = end;
        }
        Self { lookup, ends, counts, symbols }
    }

    #[inline(always)]
    fn decode(&self, bits: &mut BitReader<'_>) -> Option<usize> {
        let next = bits.peek();
        let entry = match self.lookup[next as usize >> (32 - LOOKUP_BITS)] {
            0 => self.long_entry(next >> (32 - MAX_CODE_BITS))?,
            entry => entry,
        };
        bits.skip(u32::from(entry & 31));
        Some(usize::from(entry >> 5))
    }

    fn long_entry(&self, code: u32) -> Option<u16> {
        let length = (LOOKUP_BITS + 1..=MAX_CODE_BITS).find(|&length| code < self.ends[length])?;
        let rank = code.checked_sub(self.ends[length - 1])? >> (MAX_CODE_BITS - length);
        Some(self.symbols.get(usize::from(self.counts[length - 1]) + rank as usize)? << 5 | length as u16)
    }
}
