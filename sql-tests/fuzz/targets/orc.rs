#![no_main]

use combdb_formats::{Container, SerDe};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    combdb_fuzz::read_file(Container::Orc, &[SerDe::Orc], input);
});
