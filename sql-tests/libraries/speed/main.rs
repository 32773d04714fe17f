//! Measures each part that stands in a library's place against that library. docs/architecture.md has the results.

#![allow(clippy::unwrap_used, reason = "a measurement that fails should stop")]

#[path = "../files.rs"]
mod files;
mod grammar;
mod tables;

use std::hint::black_box;
use std::io::{Read, Write};

use combdb_formats::codec::RawCodec;
use combdb_formats::{JsonScanner, MAX_JSON_DEPTH, SerDe};
use combdb_types::value::{civil, write_integer};
use combdb_types::{Column, HiveType};
use serde::de::IgnoredAny;

use self::files::Library;
use self::tables::Table;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: usize = 5;
/// The sizes of the blocks that each codec gets in a text file.
const SNAPPY_BLOCK: usize = 192 << 10;
const LZO_BLOCK: usize = 56 << 10;
const DEFLATE_BLOCK: usize = 1 << 20;

fn main() {
    // Otherwise the writers' idle threads would count.
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global().unwrap();
    println!("{:<36}{:<9}{:>9}{:>12}{:>10}{:>13}", "job", "table", "ours, ms", "theirs, ms", "speed-up", "our output");
    for table in tables::all() {
        bzip2(&table);
        snappy(&table);
        lzo(&table);
        deflate(&table);
        for library in [Library::OrcRust, Library::Parquet, Library::ArrowAvro] {
            container(&table, library);
        }
        csv(&table);
        json(&table);
    }
    numbers();
    grammar::report();
}

/// Runs the two in turn, and prints the best time of each. Both return the size of their output.
fn compare(job: &str, table: &str, mut ours: impl FnMut() -> usize, mut theirs: impl FnMut() -> usize) {
    let (mut best, mut sizes) = ([f64::MAX; 2], [0; 2]);
    for _ in 0..ROUNDS {
        for (side, run) in [&mut ours as &mut dyn FnMut() -> usize, &mut theirs].into_iter().enumerate() {
            let start = cpu_millis();
            sizes[side] = black_box(run());
            best[side] = best[side].min(cpu_millis() - start);
        }
    }
    let ([ours, theirs], share) = (best, 100.0 * sizes[0] as f64 / sizes[1] as f64);
    println!("{job:<36}{table:<9}{ours:>9.2}{theirs:>12.2}{:>9.2}x{share:>12.1}%", theirs / ours);
}

fn cpu_millis() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only fills in `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
}

fn compress(codec: RawCodec, block: &[u8]) -> Vec<u8> {
    let mut stored = Vec::new();
    codec.compress(block, &mut stored).unwrap();
    stored
}

fn compressed_size(codec: RawCodec, text: &[u8], block_bytes: usize) -> usize {
    text.chunks(block_bytes).map(|block| compress(codec, block).len()).sum()
}

/// Each block goes into one reused buffer, on our side and on the library's.
fn compare_decoders(
    job: &str,
    table: &Table,
    codec: RawCodec,
    blocks: &[Vec<u8>],
    mut theirs: impl FnMut(&[u8], &mut [u8]) -> usize,
) {
    let (mut our_buffer, mut their_buffer) = (Vec::new(), vec![0; table.text.len()]);
    let mut ours = |block: &Vec<u8>| {
        our_buffer.clear();
        codec.decompress(block, &mut our_buffer, usize::MAX).unwrap();
        our_buffer.len()
    };
    let mut theirs = |block: &Vec<u8>| theirs(block, &mut their_buffer);
    compare(job, table.name, || blocks.iter().map(&mut ours).sum(), || blocks.iter().map(&mut theirs).sum());
}

fn bzip2(table: &Table) {
    let theirs = || {
        let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::best());
        encoder.write_all(&table.text).unwrap();
        encoder.finish().unwrap()
    };
    compare("bzip2 encode / bzip2", table.name, || compress(RawCodec::Bzip2, &table.text).len(), || theirs().len());
    compare_decoders("bzip2 decode / bzip2", table, RawCodec::Bzip2, &[theirs()], |block, buffer| {
        bzip2::bufread::BzDecoder::new(block).read_exact(buffer).unwrap();
        buffer.len()
    });
}

fn snappy(table: &Table) {
    let blocks = Vec::from_iter(table.text.chunks(SNAPPY_BLOCK).map(|block| compress(RawCodec::Snappy, block)));
    compare_decoders("snappy decode / snap", table, RawCodec::Snappy, &blocks, |block, buffer| {
        snap::raw::Decoder::new().decompress(block, buffer).unwrap()
    });
}

fn lzo(Table { name, text, .. }: &Table) {
    let mut dictionary = lzokay::compress::Dict::new();
    let mut theirs = |block| lzokay::compress::compress_with_dict(block, &mut dictionary).unwrap().len();
    let ours = || compressed_size(RawCodec::Lzo, text, LZO_BLOCK);
    compare("LZO encode / lzokay", name, ours, || text.chunks(LZO_BLOCK).map(&mut theirs).sum());
}

fn deflate(table: &Table) {
    let Table { name, text, .. } = table;
    let flate2 = |level, block: &[u8]| {
        let mut stored = Vec::with_capacity(block.len() + 1024);
        let mut encoder = flate2::Compress::new(flate2::Compression::new(level), false);
        encoder.compress_vec(block, &mut stored, flate2::FlushCompress::Finish).unwrap();
        stored
    };
    let sirocco =
        |level, block| sirocco::compress(sirocco::Format::Deflate, sirocco::deflate::Level::new(level), block);
    // These levels come nearest to the sizes that ours give.
    for (job, codec, level) in [("deflate", RawCodec::Deflate, 6), ("fast deflate", RawCodec::FastDeflate, 2)] {
        let ours = || compressed_size(codec, text, DEFLATE_BLOCK);
        let theirs = || text.chunks(DEFLATE_BLOCK).map(|block| flate2(level.into(), block).len()).sum();
        compare(&format!("{job} / flate2 level {level}"), name, ours, theirs);
        let theirs = || text.chunks(DEFLATE_BLOCK).map(|block| sirocco(level, block).len()).sum();
        compare(&format!("{job} / sirocco level {level}"), name, ours, theirs);
    }

    let blocks = Vec::from_iter(text.chunks(DEFLATE_BLOCK).map(|block| flate2(6, block)));
    compare_decoders("inflate / flate2", table, RawCodec::Deflate, &blocks, |block, buffer| {
        let mut decoder = flate2::Decompress::new(false);
        decoder.decompress(block, buffer, flate2::FlushDecompress::Finish).unwrap();
        decoder.total_out() as usize
    });
    let mut decoder = libdeflater::Decompressor::new();
    compare_decoders("inflate / libdeflater", table, RawCodec::Deflate, &blocks, |block, buffer| {
        decoder.deflate_decompress(block, buffer).unwrap()
    });
}

fn container(Table { name, columns, rows, .. }: &Table, library: Library) {
    let (format, prepared) = (files::format(library.serde(), columns), library.prepare(rows));
    let job = |verb| format!("{:?} {verb} / {library:?}", library.serde());
    compare(&job("write"), name, || files::write(&format, rows).len(), || library.write(&prepared).len());
    // orc-rust's own files have no dictionaries, unlike Hive's.
    let file = match library {
        Library::OrcRust => files::write(&format, rows),
        Library::Parquet | Library::ArrowAvro => library.write(&prepared),
    };
    let ours = || files::read_batches(&format, &file).map(|batch| batch.num_rows()).sum();
    compare(&job("read"), name, ours, || library.read(&file).map(|batch| batch.num_rows()).sum());
}

/// The library only finds the fields, while ours makes arrays of them too.
fn csv(table: &Table) {
    let file = files::write(&files::format(SerDe::OpenCsv, &table.columns), &table.rows);
    let strings = Vec::from_iter(table.columns.iter().map(|column| Column::new(&column.name, HiveType::String)));
    for (job, serde, delimiter, file) in [
        ("CSV read / csv", SerDe::OpenCsv, b',', &file),
        ("delimited read / csv", SerDe::LazySimple, b'|', &table.text),
    ] {
        let format = files::format(serde, &strings);
        let theirs = || {
            let mut reader = csv::ReaderBuilder::new().has_headers(false).delimiter(delimiter).from_reader(&file[..]);
            let (mut record, mut count) = (csv::ByteRecord::new(), 0);
            while reader.read_byte_record(&mut record).unwrap() {
                count += 1;
            }
            count
        };
        compare(job, table.name, || files::read_batches(&format, file).map(|batch| batch.num_rows()).sum(), theirs);
    }
}

/// Both pass over each line, and build nothing.
fn json(table: &Table) {
    let file = files::write(&files::format(SerDe::Json, &table.columns), &table.rows);
    let lines = Vec::from_iter(str::from_utf8(&file).unwrap().lines());
    let scan = |line: &str| JsonScanner::new(line.as_bytes(), (0..line.len()).into()).value(MAX_JSON_DEPTH);
    let ours = || lines.iter().filter(|line| scan(line).is_some()).count();
    let theirs = || lines.iter().filter(|line| serde_json::from_str::<IgnoredAny>(line).is_ok()).count();
    compare("JSON scan / serde_json", table.name, ours, theirs);
}

fn numbers() {
    use chrono::Datelike;
    let integers = tables::integers();
    let print_all = |print: &dyn Fn(&mut Vec<u8>, i64)| {
        let mut text = Vec::with_capacity(20 * integers.len());
        integers.iter().for_each(|&integer| print(&mut text, integer));
        text.len()
    };
    let itoa =
        |text: &mut Vec<u8>, integer: i64| text.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
    compare("print integers / itoa", "", || print_all(&write_integer), || print_all(&itoa));

    let days = Vec::from_iter(integers.iter().map(|integer| (integer % 20_000) as i32));
    let sum = |(year, month, day): (i32, u32, u32)| year as usize + month as usize + day as usize;
    let chrono = |days| chrono::NaiveDate::from_epoch_days(days).map(|date| (date.year(), date.month(), date.day()));
    let ours = || days.iter().map(|&days| sum(civil::civil_from_days(days))).sum();
    compare("days to dates / chrono", "", ours, || days.iter().map(|&days| sum(chrono(days).unwrap())).sum());
}
