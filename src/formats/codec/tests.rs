use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::MemorySource;
use crate::testing::{Counted, hive_file};

const RAW_CODECS: [RawCodec; 7] = [
    RawCodec::Deflate,
    RawCodec::FastDeflate,
    RawCodec::Snappy,
    RawCodec::Lz4,
    RawCodec::Lzo,
    RawCodec::Zstd,
    RawCodec::Bzip2,
];

/// Noise, runs, words and copies of what came before, from near and far.
fn sample(random: &mut StdRng, length: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while bytes.len() < length {
        let count = if random.random_ratio(1, 8) { random.random_range(1..700) } else { random.random_range(1..12) };
        match random.random_range(0..4) {
            0 => bytes.extend((0..count).map(|_| random.random::<u8>())),
            1 => bytes.resize(bytes.len() + count, random.random_range(0..3)),
            2 => bytes.extend((0..count).map(|_| b"etaoin\n"[random.random_range(0..7)])),
            _ => {
                let from = random.random_range(0..=bytes.len());
                bytes.extend_from_within(from..bytes.len().min(from + count));
            }
        }
    }
    bytes.truncate(length);
    bytes
}

fn numbered_lines(count: usize) -> Vec<u8> {
    (0..count).flat_map(|number| format!("{number}\n").into_bytes()).collect()
}

fn write_file(codec: Codec, bytes: &[u8], piece_bytes: usize) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = PieceWriter::new(Some(codec), &mut file);
    bytes.chunks(piece_bytes).for_each(|piece| writer.write(codec.compress_piece(piece).unwrap()).unwrap());
    writer.close().unwrap();
    file
}

fn open(codec: Codec, file: &[u8], range: std::ops::Range<usize>) -> Result<SplitReader> {
    let source = Arc::new(MemorySource::new("the-file", file.to_vec()));
    SplitReader::open(source, Some(codec), range.start as u64..range.end as u64)
}

fn drain(mut read: impl FnMut(&mut [u8]) -> Result<usize>) -> Result<Vec<u8>> {
    let (mut bytes, mut buffer) = (Vec::new(), vec![0; 10_000]);
    while let count @ 1.. = read(&mut buffer)? {
        bytes.extend_from_slice(&buffer[..count]);
    }
    Ok(bytes)
}

/// What each split owns.
fn read_splits(codec: Codec, file: &[u8], split_bytes: usize) -> Result<Vec<Vec<u8>>> {
    let read_split = |start: usize| {
        let mut reader = open(codec, file, start..file.len().min(start.saturating_add(split_bytes)))?;
        drain(|buffer| reader.read(buffer))
    };
    (0..file.len()).step_by(split_bytes).map(read_split).collect()
}

fn read_file(codec: Codec, file: &[u8]) -> Result<Vec<u8>> {
    read_splits(codec, file, usize::MAX).map(|splits| splits.concat())
}

#[test]
fn a_codec_is_found_by_each_of_its_names() {
    for codec in Codec::ALL {
        assert_eq!(Codec::from_name(codec.class_name()).unwrap(), codec);
        assert_eq!(Codec::from_name(&codec.short_name().to_uppercase()).unwrap(), codec);
        assert_eq!(Codec::from_path(&format!("a.gz/000000_0{}", codec.suffix())), Some(codec));
    }
    assert_eq!(Codec::from_name("ZStandardCodec").unwrap(), Codec::Zstd);
    assert_eq!(Codec::from_path("d.lzo.index"), None);
    assert!(Codec::from_name("no.such.Codec").unwrap_err().to_string().contains("no.such.Codec was not found"));
}

#[test]
fn blocks_come_back_and_respect_the_limit() {
    let mut random = StdRng::seed_from_u64(1);
    let mut inputs: Vec<_> = (0..20).chain([300, 5000, 70_000]).map(|length| sample(&mut random, length)).collect();
    inputs.extend([vec![7; 300_000], b"ab".repeat(20_000), b"xyz".repeat(4)]);
    for input in inputs {
        type Compress<'a> = &'a dyn Fn(&[u8], &mut Vec<u8>) -> Result<()>;
        type Decompress<'a> = &'a dyn Fn(&[u8], &mut Vec<u8>, usize) -> Result<()>;
        let check = |name: String, compress: Compress<'_>, decompress: Decompress<'_>| {
            let mut compressed = vec![9];
            compress(&input, &mut compressed).unwrap();
            for limit in [input.len(), usize::MAX] {
                let mut output = vec![8];
                decompress(&compressed[1..], &mut output, limit).unwrap();
                assert!(output[0] == 8 && output[1..] == input, "{name}, {} bytes", input.len());
            }
            if let Some(limit) = input.len().checked_sub(1) {
                assert!(decompress(&compressed[1..], &mut Vec::new(), limit).is_err(), "{name}");
            }
        };
        for codec in RAW_CODECS {
            check(format!("raw {codec:?}"), &|i, o| codec.compress(i, o), &|i, o, l| codec.decompress(i, o, l));
        }
        for codec in Codec::ALL {
            check(format!("{codec:?}"), &|i, o| codec.compress(i, o), &|i, o, l| codec.decompress(i, o, l));
        }
    }
}

#[test]
fn splits_of_any_size_tile_the_file() {
    let mut random = StdRng::seed_from_u64(2);
    let input = [sample(&mut random, 12_000), numbered_lines(3000)].concat();
    for codec in Codec::ALL {
        let file = write_file(codec, &input, 2500);
        for split_bytes in [29, 997, random.random_range(1000..file.len())] {
            let splits = read_splits(codec, &file, split_bytes).unwrap();
            assert!(splits.concat() == input, "{codec:?} in splits of {split_bytes}");
            if split_bytes == 29 {
                let busy = splits.iter().filter(|split| !split.is_empty()).count();
                assert_eq!(busy, if codec == Codec::Deflate { 1 } else { input.len().div_ceil(2500) }, "{codec:?}");
            }
        }
    }
}

#[test]
fn finding_a_block_reads_little() {
    // Unless they are ruled out early, each of these claims a block of a megabyte.
    let mut random = StdRng::seed_from_u64(9);
    let decoy = |_| {
        let mut bytes = random.random::<[u8; 4000]>();
        (bytes[0], bytes[1], bytes[4], bytes[5]) = (0, 16, 0, 15);
        bytes
    };
    let decoys: Vec<u8> = (0..500).flat_map(decoy).collect();
    for codec in [Codec::Lz4, Codec::Lzop] {
        let source = Arc::new(Counted(MemorySource::new("f", write_file(codec, &decoys, 100_000)), AtomicU64::new(0)));
        SplitReader::open(source.clone(), Some(codec), 1000..source.size()).unwrap();
        assert!(source.1.load(Ordering::Relaxed) < 1 << 20, "{codec:?}");
    }
}

#[test]
fn a_split_reads_on_beyond_its_own_bytes() {
    let input = numbered_lines(2000);
    for codec in Codec::ALL {
        let file = write_file(codec, &input, 1000);
        let mut reader = open(codec, &file, 0..file.len() / 2).unwrap();
        let own = drain(|buffer| reader.read(buffer)).unwrap();
        assert_eq!(own.len() < input.len(), codec != Codec::Deflate);
        assert_eq!([own, drain(|buffer| reader.read_beyond(buffer)).unwrap()].concat(), input, "{codec:?}");
    }
}

#[test]
fn a_large_stream_that_cannot_be_split_is_decoded_ahead() {
    let input = sample(&mut StdRng::seed_from_u64(3), 100_000).repeat(40);
    for codec in [Codec::Gzip, Codec::Deflate] {
        let mut file = Vec::new();
        codec.compress(&input, &mut file).unwrap();
        assert!(file.len() > 1 << 20 && !codec.is_splittable(&MemorySource::new("f", file.clone())).unwrap());
        assert!(read_splits(codec, &file, 400_000).unwrap().concat() == input);
        assert!(read_file(codec, &file[..file.len() - 1]).is_err());
    }
    let mut encoder = ::zstd::Encoder::new(Vec::new(), 1).unwrap();
    std::io::Write::write_all(&mut encoder, &input).unwrap();
    assert!(read_splits(Codec::Zstd, &encoder.finish().unwrap(), 20_000).unwrap().concat() == input);
}

#[test]
fn files_joined_end_to_end_read_as_one() {
    let parts = [&b"1\n"[..], b"", &numbered_lines(700), b"2\n"];
    for codec in Codec::ALL {
        let file = [2, 1, 0, 2, 3].map(|part| write_file(codec, parts[part], 1000)).concat();
        let expected = [2, 0, 2, 3].map(|part| parts[part]).concat();
        for split_bytes in [13, usize::MAX] {
            assert_eq!(read_splits(codec, &file, split_bytes).unwrap().concat(), expected, "{codec:?}");
        }
        let mut whole = Vec::new();
        codec.decompress(&file, &mut whole, expected.len()).unwrap();
        assert_eq!(whole, expected, "{codec:?}");
    }
}

#[test]
fn damage_never_panics_and_is_found_wherever_there_is_a_checksum() {
    let mut random = StdRng::seed_from_u64(4);
    let input = sample(&mut random, 1500);
    for codec in Codec::ALL {
        let file = write_file(codec, &input, 500);
        let has_checksum = !matches!(codec, Codec::Snappy | Codec::Lz4 | Codec::Lzo);
        for _ in 0..150 {
            let mut damaged = file.clone();
            damaged[random.random_range(0..file.len())] ^= 1 << random.random_range(0..8);
            match read_splits(codec, &damaged, 300) {
                Ok(splits) => assert!(!has_checksum || splits.concat() == input, "{codec:?}"),
                Err(error) => assert!(error.to_string().starts_with("the-file, at byte "), "{error}"),
            }
            let mut whole = Vec::new();
            assert!(codec.decompress(&damaged, &mut whole, 1 << 20).is_err() || !has_checksum || whole == input);
        }
    }
}

#[test]
fn a_file_cut_anywhere_fails() {
    let input = sample(&mut StdRng::seed_from_u64(5), 300);
    for codec in Codec::ALL {
        let file = write_file(codec, &input, input.len());
        for length in 1..file.len() {
            assert!(read_splits(codec, &file[..length], 100).is_err(), "{codec:?} cut at {length}");
            assert!(codec.decompress(&file[..length], &mut Vec::new(), 1000).is_err(), "{codec:?} cut at {length}");
        }
    }
}

#[test]
fn reads_what_hive_wrote() {
    let expected = hive_file("textfile-none");
    for codec in Codec::ALL {
        let file = hive_file(&format!("textfile-{}", codec.short_name()));
        assert!(read_splits(codec, &file, 1000).unwrap().concat() == expected, "{codec:?}");
    }
}

#[test]
fn libzstd_reads_a_file_of_several_pieces_or_none() {
    let input = sample(&mut StdRng::seed_from_u64(6), 50_000);
    for input in [&input[..], &[]] {
        assert!(::zstd::decode_all(&write_file(Codec::Zstd, input, 7000)[..]).unwrap() == input);
    }
}

#[test]
fn a_small_file_is_as_short_as_hadoop_writes_it() {
    assert_eq!(write_file(Codec::Gzip, b"Alice,20\nBob,25\nCarol,30\n", 100).len(), 45);
    assert_eq!(write_file(Codec::Gzip, b"Bob,25\n", 100).len(), 27);
    assert_eq!(write_file(Codec::Snappy, b"Alice,20\n", 100).len(), 19);
    assert!(write_file(Codec::Bzip2, b"Carol,30\n", 100).len() <= 54);
}

#[test]
fn a_block_may_have_several_chunks() {
    assert_eq!(read_file(Codec::Snappy, b"\0\0\0\x03\0\0\0\x05\x03\x08hi\n").unwrap(), b"hi\n");
    let block = b"\0\0\0\x05\0\0\0\x05\x03\x08abc\0\0\0\x04\x02\x04d\n";
    let file = [&block[..], &[0; 4], block, block].concat();
    for split_bytes in 1..file.len() {
        assert_eq!(read_splits(Codec::Snappy, &file, split_bytes).unwrap().concat(), b"abcd\n".repeat(3));
    }
    assert!(read_file(Codec::Snappy, &block[..13]).unwrap_err().to_string().contains("lacks 2 bytes"));
}

#[test]
fn the_framing_of_the_lz4_tool_is_refused_by_name() {
    let file = b"\x04\x22\x4d\x18\x60\x40\x82\x03\0\0\x80hi\n\0\0\0\0";
    assert!(read_file(Codec::Lz4, file).unwrap_err().to_string().contains("not Hadoop's"));
}

#[test]
fn chunks_fit_hadoops_buffers_even_if_they_do_not_compress() {
    let mut random = StdRng::seed_from_u64(7);
    let noise: Vec<u8> = (0..300_000).map(|_| random.random()).collect();
    for (codec, buffer) in [(Codec::Snappy, 256 << 10), (Codec::Lz4, 256 << 10), (Codec::Lzo, 64 << 10)] {
        let file = write_file(codec, &noise, noise.len());
        let mut lengths = Cursor::over(&file);
        assert!(lengths.u32().unwrap().max(lengths.u32().unwrap()) <= buffer);
        assert!(read_splits(codec, &file, 100_000).unwrap().concat() == noise);
    }
}

#[test]
fn reads_libbz2s_blocks() {
    let input = [sample(&mut StdRng::seed_from_u64(8), 250_000), b"period".repeat(30_000)].concat();
    let mut encoder = ::bzip2::read::BzEncoder::new(&input[..], ::bzip2::Compression::new(1));
    let file = drain(|buffer| Ok(encoder.read(buffer)?)).unwrap();
    let splits = read_splits(Codec::Bzip2, &file, 10_000).unwrap();
    assert!(splits.concat() == input && splits.iter().filter(|split| !split.is_empty()).count() > 2);
}

#[test]
fn bzip2s_magic_number_inside_a_block_starts_no_split() {
    // A block lists the bytes that it uses, in rows of 16 bits. These bytes make three rows spell the magic number.
    let rows = [0x3141u16, 0x5926, 0x5359];
    let alphabet = (0..48u8).filter(|byte| rows[usize::from(byte / 16)] & (0x8000 >> (byte % 16)) != 0);
    let input = alphabet.collect::<Vec<_>>().repeat(30);
    let file = write_file(Codec::Bzip2, &input, 200);
    for split_bytes in 1..40 {
        assert_eq!(read_splits(Codec::Bzip2, &file, split_bytes).unwrap().concat(), input);
    }
}

#[test]
fn reads_a_randomised_bzip2_block() {
    // Scrambling first changes the 618th byte, so a shorter block needs only its flag set.
    let input = numbered_lines(100);
    let mut file = write_file(Codec::Bzip2, &input, input.len());
    file[14] |= 0x80;
    assert_eq!(read_file(Codec::Bzip2, &file).unwrap(), input);
}

#[test]
fn the_lzop_index_lists_each_block() {
    let mut file = Vec::new();
    let mut writer = PieceWriter::new(Some(Codec::Lzop), &mut file).with_lzop_index();
    for piece in [vec![1; 100_000], vec![], vec![2; 10]] {
        writer.write(Codec::Lzop.compress_piece(&piece).unwrap()).unwrap();
    }
    let (suffix, index) = writer.close().unwrap().sidecar.unwrap();
    assert_eq!((suffix, index.len(), &index[..8]), (".index", 24, &38u64.to_be_bytes()[..]));
    assert_eq!(lzop_index(Arc::new(MemorySource::new("f", file.clone()))).unwrap(), index);
    assert!(lzop_index(Arc::new(MemorySource::new("f", file[..100].to_vec()))).is_err());
}
