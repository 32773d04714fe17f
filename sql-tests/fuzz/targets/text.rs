#![no_main]

use combdb_formats::{Container, SerDe};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    combdb_fuzz::read_file(
        Container::Text,
        &[
            SerDe::LazySimple,
            SerDe::Json,
            SerDe::OpenCsv,
            SerDe::MultiDelimit,
            SerDe::Regex,
            SerDe::LazyBinary,
            SerDe::OpenXJson,
        ],
        input,
    );
});
