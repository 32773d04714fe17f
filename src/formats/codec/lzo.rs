//! A greedy LZO1X encoder. lzokay's searches exhaustively, which is slow.

const MIN_MATCH: usize = 4;
const MAX_DISTANCE: usize = 0xBFFF;
const HASH_BITS: u32 = 13;
const END_OF_STREAM: [u8; 3] = [0x11, 0, 0];

pub fn compress(input: &[u8], output: &mut Vec<u8>) {
    output.reserve(input.len() / 2 + 16);
    let word = |at: usize| input.get(at..).and_then(<[u8]>::first_chunk).map(|bytes| u32::from_le_bytes(*bytes));
    // Only the low bits of a position are kept: a match is never further back than they can tell.
    let mut last_seen = [0u16; 1 << HASH_BITS];
    let (mut at, mut literals_start) = (0, 0);
    while let Some(next) = word(at) {
        let slot = &mut last_seen[(next.wrapping_mul(0x9E37_79B1) >> (32 - HASH_BITS)) as usize];
        let distance = usize::from((at as u16).wrapping_sub(std::mem::replace(slot, at as u16)));
        if !(1..=MAX_DISTANCE).contains(&distance) || word(at - distance) != Some(next) {
            // Strides grow in data that does not compress.
            at += 1 + (at - literals_start) / 32;
            continue;
        }
        let length = MIN_MATCH + common_prefix(&input[at + MIN_MATCH..], &input[at + MIN_MATCH - distance..]);
        put_literals(&input[literals_start..at], literals_start == 0, output);
        put_match(distance, length, output);
        at += length;
        literals_start = at;
    }
    put_literals(&input[literals_start..], literals_start == 0, output);
    output.extend(END_OF_STREAM);
}

fn common_prefix(left: &[u8], right: &[u8]) -> usize {
    let mut length = 0;
    for (left, right) in left.as_chunks().0.iter().zip(right.as_chunks().0) {
        let difference = u64::from_le_bytes(*left) ^ u64::from_le_bytes(*right);
        if difference != 0 {
            return length + difference.trailing_zeros() as usize / 8;
        }
        length += 8;
    }
    length + left[length..].iter().zip(&right[length..]).take_while(|(left, right)| left == right).count()
}

fn put_literals(literals: &[u8], are_first: bool, output: &mut Vec<u8>) {
    match literals.len() {
        0 => {}
        count @ ..=238 if are_first => output.push(17 + count as u8),
        // Every match leaves two bits free for this count.
        count @ ..=3 => {
            let at = output.len() - 2;
            output[at] |= count as u8;
        }
        count => put_length(0, count - 3, 15, output),
    }
    output.extend_from_slice(literals);
}

fn put_match(distance: usize, length: usize, output: &mut Vec<u8>) {
    if length <= 8 && distance <= 0x800 {
        output.extend([((length - 1) << 5 | ((distance - 1) & 7) << 2) as u8, ((distance - 1) >> 3) as u8]);
    } else if distance <= 0x4000 {
        put_length(0x20, length - 2, 31, output);
        output.extend((((distance - 1) << 2) as u16).to_le_bytes());
    } else {
        let beyond = distance - 0x4000;
        put_length(0x10 | (beyond >> 11) as u8 & 8, length - 2, 7, output);
        output.extend(((beyond << 2) as u16).to_le_bytes());
    }
}

/// A length above `most` does not fit in the opcode: each zero byte after it then stands for 255 more.
fn put_length(opcode: u8, length: usize, most: usize, output: &mut Vec<u8>) {
    if length <= most {
        return output.push(opcode | length as u8);
    }
    let rest = length - most - 1;
    output.push(opcode);
    output.resize(output.len() + rest / 255, 0);
    output.push((rest % 255 + 1) as u8);
}
