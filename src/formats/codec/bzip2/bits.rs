//! Bits in bzip2's order, the highest first.

/// Reads zeros past the end, so that a caller need only check for that once.
#[derive(Clone, Copy)]
pub struct BitReader<'a> {
    bytes: &'a [u8],
    next_byte: usize,
    /// The next bits, at the top.
    word: u64,
    count: u32,
}

impl<'a> BitReader<'a> {
    pub fn new(bytes: &'a [u8], first_bit: usize) -> Self {
        let mut reader = Self { bytes, next_byte: 0, word: 0, count: 0 };
        reader.peek();
        reader.skip(first_bit as u32);
        reader
    }

    pub fn position(&self) -> usize {
        self.next_byte * 8 - self.count as usize
    }

    pub fn is_past_end(&self) -> bool {
        self.position() > self.bytes.len() * 8
    }

    /// The next 32 bits.
    #[inline(always)]
    pub fn peek(&mut self) -> u32 {
        let rest = self.bytes.get(self.next_byte..).unwrap_or_default();
        let fresh = rest.first_chunk().map_or_else(|| padded(rest), |bytes| u64::from_be_bytes(*bytes));
        self.word |= fresh >> self.count;
        self.next_byte += (63 - self.count as usize) / 8;
        self.count |= 56;
        (self.word >> 32) as u32
    }

    /// Drops bits that [`Self::peek`] has shown.
    #[inline(always)]
    pub fn skip(&mut self, count: u32) {
        self.word <<= count;
        self.count -= count;
    }

    /// Reads 1 to 32 bits.
    pub fn read(&mut self, count: u32) -> u32 {
        let value = self.peek() >> (32 - count);
        self.skip(count);
        value
    }

    pub fn read_magic(&mut self) -> u64 {
        u64::from(self.read(24)) << 24 | u64::from(self.read(24))
    }
}

#[cold]
fn padded(bytes: &[u8]) -> u64 {
    u64::from_be_bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)))
}

#[derive(Default)]
pub struct BitWriter {
    words: Vec<[u8; 4]>,
    /// Its lowest `count` bits, fewer than 32, follow the words.
    pending: u64,
    count: u32,
}

impl BitWriter {
    /// `value` fits in `count` bits, which are at most 32.
    #[inline(always)]
    pub fn put(&mut self, value: u32, count: u32) {
        self.pending = self.pending << count | u64::from(value);
        self.count += count;
        if self.count >= 32 {
            self.count -= 32;
            self.words.push(((self.pending >> self.count) as u32).to_be_bytes());
        }
    }

    pub fn put_magic(&mut self, magic: u64) {
        self.put((magic >> 32) as u32, 16);
        self.put(magic as u32, 32);
    }

    pub fn append(&mut self, other: &Self) {
        self.words.reserve(other.words.len() + 1);
        other.words.iter().for_each(|word| self.put(u32::from_be_bytes(*word), 32));
        self.put((other.pending & ((1 << other.count) - 1)) as u32, other.count);
    }

    pub fn take_complete(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.words).into_flattened()
    }

    /// Pads the last byte with zeros.
    pub fn finish(self) -> Vec<u8> {
        let last = ((self.pending << (32 - self.count)) as u32).to_be_bytes();
        [self.words.as_flattened(), &last[..self.count.div_ceil(8) as usize]].concat()
    }
}
