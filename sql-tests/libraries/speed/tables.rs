//! Three kinds of table, the same on every run.

use arrow::array::RecordBatch;
use bytes::Bytes;
use combdb_formats::SerDe;
use combdb_types::Column;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::files;

const TEXT_BYTES: usize = 3 << 20;

pub struct Table {
    pub name: &'static str,
    pub columns: Vec<Column>,
    /// Fields between `|`.
    pub text: Bytes,
    pub rows: RecordBatch,
}

pub fn all() -> [Table; 3] {
    [
        table("orders", "id:bigint,part:int,count:int,price:double,day:date,mode:string,note:string", order),
        table("clicks", "millis:bigint,visitor:string,url:string,agent:string,status:int,referrer:string", click),
        table("readings", "seconds:bigint,sensor:int,level:double,errors:int,is_on:boolean", reading),
    ]
}

/// Of up to nine digits, each length about as often.
pub fn integers() -> Vec<i64> {
    let random = &mut StdRng::seed_from_u64(1);
    (0..500_000).map(|_| skewed(random, 1e9) as i64).collect()
}

fn table(name: &'static str, columns: &str, line: fn(&mut StdRng, usize) -> String) -> Table {
    let (random, mut text, mut row) = (&mut StdRng::seed_from_u64(1), String::new(), 0);
    while text.len() < TEXT_BYTES {
        text += &line(random, row);
        text.push('\n');
        row += 1;
    }
    let (columns, text) = (files::columns(columns), Bytes::from(text));
    Table { name, rows: files::read(&files::format(SerDe::LazySimple, &columns), &text), columns, text }
}

/// From 1 up to `most`, the small ones far more often.
fn skewed(random: &mut StdRng, most: f64) -> u64 {
    most.powf(random.random()) as u64
}

fn words(random: &mut StdRng, count: usize, separator: &str) -> String {
    let mut word = |_| {
        let letters = &mut StdRng::seed_from_u64(skewed(random, 500.0));
        let length = letters.random_range(3..10);
        String::from_iter((0..length).map(|_| char::from(*b"eeetttaaooiinnsshrdlcumwfgypb".choose(letters).unwrap())))
    };
    Vec::from_iter((0..count).map(&mut word)).join(separator)
}

fn order(random: &mut StdRng, row: usize) -> String {
    let (part, count) = (random.random_range(1..200_000), random.random_range(1..50));
    let price = f64::from(random.random_range(100..10_000_000)) / 100.0;
    let (year, month, day) = (random.random_range(2018..2025), random.random_range(1..=12), random.random_range(1..29));
    let mode = ["AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "IN PERSON"].choose(random).unwrap();
    format!("{}|{part}|{count}|{price}|{year}-{month:02}-{day:02}|{mode}|{}", row / 4, words(random, 2 + row % 5, " "))
}

fn click(random: &mut StdRng, row: usize) -> String {
    let millis = 1_700_000_000_000 + 40 * row + random.random_range(0..40);
    let visitor = skewed(random, 1e6).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let url = format!("https://example.com/{}?item={}", words(random, 2, "/"), skewed(random, 1e5));
    let system = ["Windows NT 10.0; Win64; x64", "X11; Linux x86_64", "Linux; Android 14"].choose(random).unwrap();
    let agent = format!("Mozilla/5.0 ({system}) Chrome/{}.0 Safari/537.36", 130 - skewed(random, 30.0));
    let status = [200, 200, 200, 200, 304, 404].choose(random).unwrap();
    let referrer = if random.random_bool(0.6) { r"\N".into() } else { format!("{}.example", words(random, 1, "")) };
    format!("{millis}|{visitor:016x}|{url}|{agent}|{status}|{referrer}")
}

fn reading(random: &mut StdRng, row: usize) -> String {
    let level = f64::from(random.random_range(1500..2500)) / 100.0;
    let errors = if random.random_bool(0.1) { r"\N".into() } else { (skewed(random, 20.0) - 1).to_string() };
    format!("{}|{}|{level}|{errors}|{}", 1_700_000_000 + row / 300, row % 300, random.random_bool(0.9))
}
