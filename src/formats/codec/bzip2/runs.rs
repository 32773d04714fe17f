//! The first stage: four equal bytes are followed by a count of further ones.

const RUN: usize = 4;
const MAX_RUN: usize = 255;

/// Replaces `block` with at most `room` bytes, and returns how much of `input` they stand for.
pub fn shorten(input: &[u8], room: usize, block: &mut Vec<u8>) -> usize {
    block.clear();
    let mut rest = input;
    // One byte is kept free for a count.
    while !rest.is_empty() && block.len() + RUN < room {
        let window = &rest[..rest.len().min(room - 1 - block.len())];
        let Some(start) = find_run(window) else {
            block.extend_from_slice(window);
            rest = &rest[window.len()..];
            break;
        };
        let length = rest[start..].iter().take(MAX_RUN).take_while(|&&byte| byte == rest[start]).count();
        block.extend_from_slice(&rest[..start + RUN]);
        block.push((length - RUN) as u8);
        rest = &rest[start + length..];
    }
    input.len() - rest.len()
}

pub fn expand(mut block: &[u8], output: &mut Vec<u8>) {
    while let Some(start) = find_run(block) {
        let Some(&count) = block.get(start + RUN) else { break };
        output.extend_from_slice(&block[..start + RUN]);
        output.resize(output.len() + usize::from(count), block[start]);
        block = &block[start + RUN + 1..];
    }
    output.extend_from_slice(block);
}

/// Where four equal bytes first start. Tries eight places at a time.
fn find_run(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let mut at = 0;
    while let Some(window) = bytes[at..].first_chunk::<11>() {
        let word = |shift: usize| u64::from_le_bytes(std::array::from_fn(|index| window[shift + index]));
        let differences = (word(0) ^ word(1)) | (word(0) ^ word(2)) | (word(0) ^ word(3));
        let zero_bytes = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
        if zero_bytes != 0 {
            return Some(at + zero_bytes.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    bytes[at..].array_windows().position(|window| *window == [window[0]; RUN]).map(|index| at + index)
}
