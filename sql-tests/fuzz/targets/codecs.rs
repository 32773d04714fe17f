//! The low three bits of the first byte pick the codec, and the others say where the file is cut in two.

#![no_main]

use std::sync::Arc;

use combdb_formats::codec::{Codec, SplitReader};
use combdb_formats::{ByteSource, MemorySource};

const LIMIT: usize = 1 << 18;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, file)) = input.split_first() else { return };
    let codec = Codec::ALL[usize::from(choice & 7)];
    let mut whole = Vec::new();
    if codec.decompress(file, &mut whole, LIMIT).is_ok() {
        assert!(whole.len() <= LIMIT);
    }

    let source = Arc::new(MemorySource::new("file", file.to_vec()));
    let _ = codec.is_splittable(&*source);
    let cut = source.size() * u64::from(choice >> 3) / 32;
    let mut buffer = vec![0; LIMIT / 16];
    for range in [0..cut, cut..source.size()].into_iter().filter(|range| !range.is_empty()) {
        let Ok(mut reader) = SplitReader::open(source.clone(), Some(codec), range) else { continue };
        let end = (0..16).map(|_| reader.read(&mut buffer)).find(|read| !matches!(read, Ok(1..)));
        if let Some(Ok(0)) = end {
            let _ = reader.read_beyond(&mut buffer);
        }
    }
});
