//! The xz stream that holds one block.

use std::io::{Read, Write};

use lzma_rust2::{XzOptions, XzReader, XzWriter};

use crate::io::wire::{read_array, read_bytes, read_varint};
use crate::{Error, Result};

const LZMA2_FILTER: u64 = 0x21;

/// Stands for 256 MiB, four times the window of `xz -9`.
const MAX_WINDOW_CODE: u8 = 32;

pub fn compress(data: &[u8]) -> Result<Vec<u8>> {
    // A higher level's window would be larger than a block.
    let mut writer = XzWriter::new(Vec::new(), XzOptions::with_preset(1))?;
    writer.write_all(data)?;
    Ok(writer.finish()?)
}

pub fn decompress(stored: &[u8], data: &mut Vec<u8>, limit: usize) -> Result<()> {
    check_windows(stored)?;
    if XzReader::new(stored, false).take(limit as u64 + 1).read_to_end(data).map_err(Error::corrupt)? > limit {
        return Err(Error::corrupt(format!("a block holds more than {limit} bytes")));
    }
    Ok(())
}

/// The crate fills whatever window each of the stream's own blocks claims, up to 4 GiB.
fn check_windows(mut stream: &[u8]) -> Result<()> {
    let input = &mut stream;
    let check_kind = read_array::<12>(input)?[7] & 15;
    let check_bytes = if check_kind == 0 { 0 } else { 2 << check_kind.div_ceil(3) };
    while let [header_words @ 1..=u8::MAX] = read_array(input)? {
        check_filters(read_bytes(input, usize::from(header_words) * 4 + 3)?)?;
        let before_chunks = input.len();
        while let [control @ 1..=u8::MAX] = read_array(input)? {
            // A compressed chunk has its plain size first, and may bring a byte of properties.
            read_bytes(input, if control >= 0x80 { 2 } else { 0 })?;
            let size = usize::from(u16::from_be_bytes(read_array(input)?)) + 1;
            read_bytes(input, size + usize::from(control >= 0xC0))?;
        }
        let padding = (before_chunks - input.len()).wrapping_neg() % 4;
        read_bytes(input, padding + check_bytes)?;
    }
    Ok(())
}

fn check_filters(mut header: &[u8]) -> Result<()> {
    let [flags] = read_array(&mut header)?;
    for _size in 0..(flags >> 6).count_ones() {
        read_varint(&mut header)?;
    }
    for _ in 0..=flags & 3 {
        let (filter, length) = (read_varint(&mut header)?, read_varint(&mut header)?);
        let properties = read_bytes(&mut header, length as usize)?;
        if filter == LZMA2_FILTER && properties.first() > Some(&MAX_WINDOW_CODE) {
            return Err(Error::invalid("an xz window may be at most 256 MiB"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use lzma_rust2::CheckType;
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_huge_window_is_refused_in_any_block() {
        let random = &mut StdRng::seed_from_u64(1);
        // The first half cannot be compressed, so there are chunks of both kinds.
        let data: Vec<u8> = (0..16_001).map(|at| if at < 8192 { random.random() } else { 7 }).collect();
        for check_type in [CheckType::None, CheckType::Crc32, CheckType::Crc64, CheckType::Sha256] {
            let mut options = XzOptions { check_type, block_size: 4096.try_into().ok(), ..XzOptions::with_preset(0) };
            options.lzma_options.dict_size = 4096;
            let mut writer = XzWriter::new(Vec::new(), options).unwrap();
            data.chunks(4096).for_each(|piece| writer.write_all(piece).unwrap());
            let (stream, mut read) = (writer.finish().unwrap(), Vec::new());
            decompress(&stream, &mut read, data.len()).unwrap();
            assert_eq!(read, data);

            let headers = Vec::from_iter(memchr::memmem::find_iter(&stream, &stream[12..24]));
            assert_eq!(headers.len(), 4);
            for at in headers {
                let mut greedy = stream.clone();
                greedy[at + 4] = 38;
                let checksum = crc32fast::hash(&greedy[at..at + 8]);
                greedy[at + 8..at + 12].copy_from_slice(&checksum.to_le_bytes());
                let error = decompress(&greedy, &mut Vec::new(), data.len()).unwrap_err();
                assert!(error.to_string().contains("at most 256 MiB"), "{error}");
            }
        }
    }
}
