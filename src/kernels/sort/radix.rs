//! Sorts words by their high bits.

/// Fewer are sorted faster by comparing them.
const FEW: usize = 96;
const MOST_DIGIT_BITS: u32 = 11;

/// Sorts by the bits from `low` up. The bits below must ascend already, as the places of rows do.
pub fn sort(words: &mut [u64], spare: &mut Vec<u64>, low: u32) {
    if words.len() <= FEW {
        return words.sort_unstable();
    }
    if words.is_sorted() {
        return;
    }
    let varying = words.iter().fold(0, |varying, word| varying | word ^ words[0]);
    let high = 64 - varying.leading_zeros();
    let bits = (words.len().ilog2() - 2).min(MOST_DIGIT_BITS).min(high - low);
    let digit = |word: u64| (word >> (high - bits)) as usize & ((1 << bits) - 1);
    let mut ends = vec![0_u32; 1 << bits];
    words.iter().for_each(|&word| ends[digit(word)] += 1);
    ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    spare.clear();
    spare.extend_from_slice(words);
    for &word in spare.iter() {
        let end = &mut ends[digit(word)];
        words[*end as usize] = word;
        *end += 1;
    }
    if high - bits > low {
        let mut start = 0;
        for end in ends {
            if end - start > 1 {
                sort(&mut words[start as usize..end as usize], spare, low);
            }
            start = end;
        }
    }
}
