//! Finds delimiters and line ends 64 bytes at a time, with the widest vectors that the processor has.

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
mod neon;
mod quoted;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::mem::MaybeUninit;
use std::ops::Range;

pub use self::quoted::Quoting;
use super::Span;

const CHUNK: usize = 64;
/// Room for marks is reserved for this many bytes at a time.
const STRIP: usize = 256 * CHUNK;

type Chunk = [u8; CHUNK];
/// Where a chunk's marks go. More may be written than the chunk has.
type Slots = [MaybeUninit<u32>; CHUNK];

/// The bytes to mark, besides line ends.
#[derive(Clone, Copy, Debug)]
pub struct Needles {
    pub delimiter: u8,
    /// Quotes and escapes. Those that the syntax lacks repeat the delimiter.
    pub specials: [u8; 2],
    /// Whether the first special is a quote, and the delimiter is all of the separator.
    pub has_quotes: bool,
    /// A byte that is not marked, but [seen](Seen::watched).
    pub watched: u8,
}

impl Needles {
    pub const NONE: Self = Self { delimiter: b'\n', specials: [b'\n'; 2], has_quotes: false, watched: 0 };
}

/// What a search came across.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seen {
    pub line_feeds: usize,
    pub carriage_return: bool,
    /// Whether a special was marked.
    pub special: bool,
    /// Set if quotes were followed, so that only the delimiters and line ends outside them were marked.
    pub quoting: Option<Quoting>,
    pub watched: bool,
    pub non_ascii: bool,
}

/// Appends the offset after each needle and line end in `range`.
pub fn mark_lines(bytes: &[u8], range: Range<usize>, needles: Needles, marks: &mut Vec<u32>) -> Seen {
    if needles.has_quotes {
        let start = marks.len();
        if let Some(seen) = run(quoted::MarkQuoted(MarkLines { bytes, range: range.clone(), needles, marks })) {
            return seen;
        }
        marks.truncate(start);
    }
    run(MarkLines { bytes, range, needles, marks })
}

/// For each record, appends its start, the offset after each needle in it, and its end plus one. `ends` gets the
/// length of `marks` after each record.
pub fn mark_records(
    bytes: &[u8],
    records: &[Span],
    needles: Needles,
    marks: &mut Vec<u32>,
    ends: &mut Vec<u32>,
) -> Seen {
    run(MarkRecords { bytes, records, needles, marks, ends })
}

/// How many lines end in `bytes`, which start a line. LF, CRLF and a lone CR each end one.
pub fn count_lines(bytes: &[u8], count_empty: bool) -> usize {
    run(CountLines { bytes, count_empty })
}

/// How many of `bytes` are one of `needles`.
pub fn count_bytes(bytes: &[u8], needles: [u8; 3]) -> usize {
    run(CountBytes { bytes, needles })
}

/// Runs `work` as compiled for the widest vectors. It must be inlined, with its loops.
#[inline(always)]
pub fn vectorised(work: impl FnOnce()) {
    struct Work<F>(F);

    impl<F: FnOnce()> Search for Work<F> {
        type Found = ();

        #[inline(always)]
        unsafe fn run<V: Vector>(self) {
            self.0();
        }
    }

    run(Work(work));
}

/// A chunk in registers.
trait Vector: Copy {
    /// # Safety
    /// The processor must have the vector's instructions.
    unsafe fn load(chunk: &Chunk) -> Self;

    /// One bit for each byte that equals one of `needles`.
    fn matches<const N: usize>(self, needles: [u8; N]) -> u64;

    fn non_ascii(self) -> u64;

    /// Sets each bit that has an odd number of set bits at or below it.
    #[inline(always)]
    fn prefix_parity(self, bits: u64) -> u64 {
        [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
    }

    /// Writes `base` plus the number of each set bit. A fixed few at a time, so that the loop's end is predictable.
    #[inline(always)]
    fn write_marks(self, mut bits: u64, base: u32, slots: &mut Slots) {
        for group in slots.as_chunks_mut::<8>().0 {
            for slot in group {
                slot.write(base.wrapping_add(bits.trailing_zeros()));
                bits &= bits.wrapping_sub(1);
            }
            if bits == 0 {
                break;
            }
        }
    }
}

/// A search that is compiled once for each kind of vector.
trait Search {
    type Found;

    /// # Safety
    /// The processor must have the vector's instructions.
    unsafe fn run<V: Vector>(self) -> Self::Found;
}

fn run<S: Search>(search: S) -> S::Found {
    #[cfg(target_arch = "x86_64")]
    if x86::has_avx512() {
        // SAFETY: the instructions were just detected.
        return unsafe { x86::run_avx512(search) };
    } else if x86::has_avx2() {
        // SAFETY: as above.
        return unsafe { x86::run_avx2(search) };
    }
    #[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
    if std::arch::is_aarch64_feature_detected!("neon") {
        // SAFETY: the instructions were just detected.
        return unsafe { search.run::<neon::Neon>() };
    }
    // SAFETY: this vector is plain Rust.
    unsafe { search.run::<Portable>() }
}

/// Calls `visit` with each chunk of `range`, its offset, and the bits of it that lie in the range.
///
/// # Safety
/// The processor must have the vector's instructions.
#[inline(always)]
unsafe fn for_each_chunk<V: Vector>(bytes: &[u8], range: Range<usize>, mut visit: impl FnMut(V, usize, u64)) {
    let (whole, rest) = bytes[range.clone()].as_chunks::<CHUNK>();
    for (index, chunk) in whole.iter().enumerate() {
        // SAFETY: the caller's promise.
        visit(unsafe { V::load(chunk) }, range.start + index * CHUNK, u64::MAX);
    }
    if !rest.is_empty() {
        let at = range.end - rest.len();
        let mut padded = [0; CHUNK];
        let chunk = bytes[at..].first_chunk().unwrap_or_else(|| {
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        });
        // SAFETY: the caller's promise.
        visit(unsafe { V::load(chunk) }, at, (1 << rest.len()) - 1);
    }
}

/// Appends the offset after each byte whose bit `look` sets, given a chunk and the bits of it that lie in `range`.
///
/// # Safety
/// The processor must have the vector's instructions.
#[inline(always)]
unsafe fn mark<V: Vector>(
    bytes: &[u8],
    mut range: Range<usize>,
    marks: &mut Vec<u32>,
    mut look: impl FnMut(V, u64) -> u64,
) {
    while !range.is_empty() {
        let strip = range.start..range.end.min(range.start + STRIP);
        range.start = strip.end;
        marks.reserve(strip.len() + CHUNK);
        let (slots, mut count) = (marks.as_mut_ptr(), marks.len());
        // SAFETY: the caller's promise covers the instructions. A byte gives at most one mark, so the room just
        // reserved always has a chunk's slots left, and `write_marks` fills one for each bit that is counted.
        unsafe {
            for_each_chunk(
                bytes,
                strip,
                #[inline(always)]
                |chunk: V, at, inside| {
                    let found = look(chunk, inside) & inside;
                    chunk.write_marks(found, at as u32 + 1, &mut *slots.add(count).cast());
                    count += found.count_ones() as usize;
                },
            );
            marks.set_len(count);
        }
    }
}

/// The bits of all chunks so far.
#[derive(Default)]
struct Sightings {
    line_feeds: usize,
    carriage_returns: u64,
    specials: u64,
    watched: u64,
    non_ascii: u64,
}

impl Sightings {
    #[inline(always)]
    fn line_ends(&mut self, chunk: impl Vector, inside: u64) -> u64 {
        let (line_feeds, carriage_returns) = (chunk.matches([b'\n']) & inside, chunk.matches([b'\r']) & inside);
        self.line_feeds += line_feeds.count_ones() as usize;
        self.carriage_returns |= carriage_returns;
        line_feeds | carriage_returns
    }

    #[inline(always)]
    fn needles(&mut self, chunk: impl Vector, inside: u64, needles: Needles) -> u64 {
        let (delimiters, specials) = (chunk.matches([needles.delimiter]), chunk.matches(needles.specials));
        self.specials |= specials & !delimiters & inside;
        self.watched |= chunk.matches([needles.watched]) & inside;
        self.non_ascii |= chunk.non_ascii() & inside;
        delimiters | specials
    }

    fn seen(self) -> Seen {
        Seen {
            line_feeds: self.line_feeds,
            carriage_return: self.carriage_returns != 0,
            special: self.specials != 0,
            quoting: None,
            watched: self.watched != 0,
            non_ascii: self.non_ascii != 0,
        }
    }
}

struct MarkLines<'a> {
    bytes: &'a [u8],
    range: Range<usize>,
    needles: Needles,
    marks: &'a mut Vec<u32>,
}

impl Search for MarkLines<'_> {
    type Found = Seen;

    #[inline(always)]
    unsafe fn run<V: Vector>(self) -> Seen {
        let mut sightings = Sightings::default();
        // SAFETY: the caller's promise.
        unsafe {
            mark(
                self.bytes,
                self.range,
                self.marks,
                #[inline(always)]
                |chunk: V, inside| sightings.line_ends(chunk, inside) | sightings.needles(chunk, inside, self.needles),
            );
        }
        sightings.seen()
    }
}

struct MarkRecords<'a> {
    bytes: &'a [u8],
    records: &'a [Span],
    needles: Needles,
    marks: &'a mut Vec<u32>,
    ends: &'a mut Vec<u32>,
}

impl Search for MarkRecords<'_> {
    type Found = Seen;

    #[inline(always)]
    unsafe fn run<V: Vector>(self) -> Seen {
        let mut sightings = Sightings::default();
        for record in self.records {
            self.marks.push(record.start);
            // SAFETY: the caller's promise.
            unsafe {
                mark(
                    self.bytes,
                    record.range(),
                    self.marks,
                    #[inline(always)]
                    |chunk: V, inside| sightings.needles(chunk, inside, self.needles),
                );
            }
            self.marks.push(record.end + 1);
            self.ends.push(self.marks.len() as u32);
        }
        sightings.seen()
    }
}

struct CountLines<'a> {
    bytes: &'a [u8],
    count_empty: bool,
}

impl Search for CountLines<'_> {
    type Found = usize;

    #[inline(always)]
    unsafe fn run<V: Vector>(self) -> usize {
        // A line end does not count right after a byte that silences it.
        let silencers = if self.count_empty { [b'\r'; 2] } else { [b'\r', b'\n'] };
        let always = if self.count_empty { u64::MAX } else { 0 };
        let (mut count, mut carry) = (0, u64::from(!self.count_empty));
        // SAFETY: the caller's promise.
        unsafe {
            for_each_chunk(
                self.bytes,
                0..self.bytes.len(),
                #[inline(always)]
                |chunk: V, _, inside| {
                    let silencing = chunk.matches(silencers);
                    let ends = chunk.matches([b'\r', b'\n']) & !(silencing << 1 | carry) | silencing & always;
                    count += (ends & inside).count_ones() as usize;
                    carry = silencing >> 63;
                },
            );
        }
        count
    }
}

struct CountBytes<'a> {
    bytes: &'a [u8],
    needles: [u8; 3],
}

impl Search for CountBytes<'_> {
    type Found = usize;

    #[inline(always)]
    unsafe fn run<V: Vector>(self) -> usize {
        let mut count = 0;
        // SAFETY: the caller's promise.
        unsafe {
            for_each_chunk(
                self.bytes,
                0..self.bytes.len(),
                #[inline(always)]
                |chunk: V, _, inside| count += (chunk.matches(self.needles) & inside).count_ones() as usize,
            );
        }
        count
    }
}

/// The compiler turns its comparisons into whatever vectors the target always has.
#[derive(Clone, Copy)]
struct Portable(Chunk);

impl Portable {
    #[inline(always)]
    fn bits(self, test: impl Fn(u8) -> bool) -> u64 {
        let flags = self.0.map(|byte| u8::from(test(byte)));
        let gather = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        flags.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | gather(eight))
    }
}

impl Vector for Portable {
    #[inline(always)]
    unsafe fn load(chunk: &Chunk) -> Self {
        Self(*chunk)
    }

    #[inline(always)]
    fn matches<const N: usize>(self, needles: [u8; N]) -> u64 {
        self.bits(|byte| needles.iter().fold(false, |found, &needle| found | (byte == needle)))
    }

    #[inline(always)]
    fn non_ascii(self) -> u64 {
        self.bits(|byte| !byte.is_ascii())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    /// Runs a search with the best vector and with each lesser one.
    macro_rules! each_vector {
        ($search:expr, |$found:pat_param| $check:block) => {
            for vector in 0..3 {
                let $found = match vector {
                    0 => run($search),
                    // SAFETY: the instructions were just detected.
                    #[cfg(target_arch = "x86_64")]
                    1 if x86::has_avx2() => unsafe { x86::run_avx2($search) },
                    // SAFETY: this vector is plain Rust.
                    _ => unsafe { $search.run::<Portable>() },
                };
                $check
            }
        };
    }

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn every_vector_agrees_with_a_plain_loop(text in "[a,\"\r\né]{0,300}|,{0,200}", start in 0..70usize) {
            let bytes = text.as_bytes();
            let range = start.min(bytes.len())..bytes.len();
            let marked = range.clone().filter(|&at| b",\"\r\n".contains(&bytes[at]));
            let expected: Vec<_> = marked.map(|at| at as u32 + 1).collect();
            let needles = Needles { delimiter: b',', specials: [b'"', b','], ..Needles::NONE };
            let (mut marks, inside) = (Vec::new(), &bytes[range.clone()]);
            each_vector!(MarkLines { bytes, range: range.clone(), needles, marks: &mut marks }, |seen| {
                assert_eq!(std::mem::take(&mut marks), expected);
                assert_eq!((seen.special, seen.non_ascii), (inside.contains(&b'"'), !inside.is_ascii()));
            });

            let lines = text.replace("\r\n", "\n").replace('\r', "\n");
            for count_empty in [false, true] {
                let ended = lines.split_inclusive('\n').filter(|line| line.ends_with('\n'));
                let expected = ended.filter(|line| count_empty || line.len() > 1).count();
                each_vector!(CountLines { bytes, count_empty }, |count| { assert_eq!(count, expected) });
            }
        }
    }
}
