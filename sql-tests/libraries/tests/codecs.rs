//! Each side decodes what the other encodes.

use std::io::Read;

use combdb_formats::codec::{Codec, PieceWriter, RawCodec};
use rand::RngExt;
use rand::rngs::StdRng;

use crate::random::{cases, pick};

/// Stretches of few or many different bytes, and copies from near and far that may overlap themselves.
fn any_bytes(random: &mut StdRng) -> Vec<u8> {
    let longest = pick(random, &[4, 100, 100, 3000, 3000, 3000, 150_000]);
    let (length, mut bytes) = (random.random_range(0..longest), Vec::new());
    let alphabet = pick(random, &[0, 1, 20, 255]);
    while bytes.len() < length {
        let count = pick(random, &[1, 3, 4, 8, 33, 255, 600]) + random.random_range(0..3);
        if bytes.is_empty() || random.random() {
            bytes.extend((0..count).map(|_| random.random_range(0..=alphabet)));
        } else {
            let farthest = pick(random, &[1, 8, 0x800, 0x4000, 0x10000]).min(bytes.len());
            let distance = pick(random, &[farthest, farthest.div_ceil(3)]);
            (0..count).for_each(|_| bytes.push(bytes[bytes.len() - distance]));
        }
    }
    bytes.truncate(length);
    bytes
}

fn all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

/// `encode` takes a level from 1 to 9, and `decode` the plain length.
fn check_raw(codec: RawCodec, encode: fn(&[u8], u32) -> Vec<u8>, decode: fn(&[u8], usize) -> Vec<u8>) {
    for mut random in cases(150) {
        let (input, mut stored, mut plain) = (any_bytes(&mut random), Vec::new(), Vec::new());
        codec.compress(&input, &mut stored).unwrap();
        assert!(decode(&stored, input.len()) == input, "ours encoded");
        codec.decompress(&encode(&input, random.random_range(1..=9)), &mut plain, input.len()).unwrap();
        assert!(plain == input, "ours decoded");
    }
}

/// Ours is written in pieces, as a text file is.
fn check_file(codec: Codec, encode: fn(&[u8], u32) -> Vec<u8>, decode: fn(&[u8]) -> Vec<u8>) {
    for mut random in cases(150) {
        let (input, mut file, mut plain) = (any_bytes(&mut random), Vec::new(), Vec::new());
        let mut writer = PieceWriter::new(Some(codec), &mut file);
        for piece in input.chunks(input.len() / random.random_range(1..4) + 1) {
            writer.write(codec.compress_piece(piece).unwrap()).unwrap();
        }
        writer.close().unwrap();
        assert!(decode(&file) == input, "ours encoded");
        codec.decompress(&encode(&input, random.random_range(1..=9)), &mut plain, input.len()).unwrap();
        assert!(plain == input, "ours decoded");
    }
}

#[test]
fn bzip2_agrees_with_the_bzip2_crate() {
    use bzip2::{Compression, read};
    check_file(
        Codec::Bzip2,
        |input, level| all(read::BzEncoder::new(input, Compression::new(level))),
        |file| all(read::BzDecoder::new(file)),
    );
}

#[test]
fn deflate_agrees_with_flate2() {
    use flate2::{Compression, read};
    for codec in [RawCodec::Deflate, RawCodec::FastDeflate] {
        check_raw(
            codec,
            |input, level| all(read::DeflateEncoder::new(input, Compression::new(level))),
            |stored, _| all(read::DeflateDecoder::new(stored)),
        );
    }
    check_file(
        Codec::Deflate,
        |input, level| all(read::ZlibEncoder::new(input, Compression::new(level))),
        |file| all(read::ZlibDecoder::new(file)),
    );
    check_file(
        Codec::Gzip,
        |input, level| all(read::GzEncoder::new(input, Compression::new(level))),
        |file| all(read::MultiGzDecoder::new(file)),
    );
}

#[test]
fn snappy_agrees_with_snap() {
    check_raw(
        RawCodec::Snappy,
        |input, _| snap::raw::Encoder::new().compress_vec(input).unwrap(),
        |stored, _| snap::raw::Decoder::new().decompress_vec(stored).unwrap(),
    );
}

#[test]
fn lzo_agrees_with_lzokay() {
    let decode = |stored: &[u8], length| {
        let mut plain = vec![0; length];
        assert_eq!(lzokay::decompress::decompress(stored, &mut plain).unwrap(), length);
        plain
    };
    // For no bytes, lzokay writes a stream that neither it nor liblzo2 reads.
    let encode = |input: &[u8], _| match input {
        [] => vec![0x11, 0, 0],
        _ => lzokay::compress::compress(input).unwrap(),
    };
    check_raw(RawCodec::Lzo, encode, decode);
}
