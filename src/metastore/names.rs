//! Hive's names for folders and files.

use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::path::Path;

use combdb_fs::index_name;

use crate::Result;
use crate::error::refuse;

/// The partition value that stands for NULL and for the empty string.
pub const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

const MAX_DATABASE_NAME: usize = 128;
/// Leaves room for a suffix within the 255 bytes of a file name.
const MAX_TABLE_NAME: usize = 240;
/// Those of the codecs that text is written with.
const OWN_SUFFIXES: [&str; 10] =
    ["", ".bz2", ".deflate", ".gz", ".lz4", ".lzo", ".lzo.index", ".lzo_deflate", ".snappy", ".zst"];

/// Escapes a partition's column or value for use in a folder name.
pub fn escape_path_name(text: &str) -> String {
    if text.is_empty() {
        return DEFAULT_PARTITION.to_owned();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(character) {
            let _ = write!(escaped, "%{:02X}", character as u32);
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Hive escapes only ASCII. pyarrow and DuckDB also escape each byte of other characters, in UTF-8. A byte that is no
/// part of one stands for the character with its code, as in Hive.
pub fn unescape_path_name(name: &str) -> String {
    if !name.contains('%') {
        return name.to_owned();
    }
    let mut pieces = name.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(code) => {
                bytes.push(code);
                bytes.extend(piece[2..].bytes());
            }
            None => {
                bytes.push(b'%');
                bytes.extend(piece.bytes());
            }
        }
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().copied().map(char::from));
    }
    text
}

/// If this names a folder of a partition column: how it spells the column, and its value.
pub fn parse_partition_folder<'a>(name: &'a str, column: &str) -> Option<(&'a str, String)> {
    let (spelling, value) = name.split_once('=')?;
    (unescape_path_name(spelling).to_lowercase() == column).then(|| (spelling, unescape_path_name(value)))
}

/// A partition's name, which is also its folder below the table's. Each part holds `=` and no `/`, so none can be `..`.
pub fn partition_name<'a>(columns: impl IntoIterator<Item = &'a str>, values: &[String]) -> String {
    let part = |(column, value): (&str, &String)| format!("{}={}", escape_path_name(column), escape_path_name(value));
    columns.into_iter().zip(values).map(part).collect::<Vec<_>>().join("/")
}

/// Undoes [`partition_name`].
pub(crate) fn partition_values(name: &str) -> Vec<String> {
    name.split('/').map(|part| unescape_path_name(part.split_once('=').map_or(part, |(_, value)| value))).collect()
}

/// The folder name for a database or table name, in which Hive spells other characters by their codes.
pub(crate) fn folder_name(name: &str) -> String {
    let spell = |c: char| if is_name_character(c) { c.to_string() } else { format!("-{}-", c as u32) };
    name.chars().map(spell).collect()
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

pub(crate) fn check_database_name(name: &str) -> Result<()> {
    check_name("database", name, MAX_DATABASE_NAME)
}

pub fn check_table_name(name: &str) -> Result<()> {
    check_name("table", name, MAX_TABLE_NAME)
}

fn check_name(kind: &str, name: &str, limit: usize) -> Result<()> {
    if name.is_empty() || !name.chars().all(|c| is_name_character(c) || ((' '..='~').contains(&c) && !".`".contains(c)))
    {
        return refuse(format!(
            "`{name}` is not a valid {kind} name: it is empty, or holds a dot, a backtick or an unusual symbol"
        ));
    }
    if folder_name(name).len() > limit {
        return refuse(format!("`{name}` is not a valid {kind} name: the limit is {limit} bytes"));
    }
    Ok(())
}

/// As in `000003_0.gz`. In a bucketed table the task is the bucket.
pub fn part_file_name(task: usize, suffix: &str) -> String {
    format!("{task:06}_0{suffix}")
}

/// The task in a name such as `000003_0_copy_1.gz`.
pub fn task_number(file_name: &str) -> Option<usize> {
    let (task, rest) = file_name.split_once('_')?;
    let is_part_file = task.len() >= 6 && task.bytes().all(|byte| byte.is_ascii_digit());
    (is_part_file && rest.starts_with(|c: char| c.is_ascii_digit())).then(|| task.parse().ok())?
}

/// Whether a file is named exactly as combdb names those that it writes, as in `000003_0_copy_1.gz`. A statement that
/// replaces files deletes these for good, and no others: `202401_0.csv` and `part-2024.csv` may be a user's only copy.
pub fn is_own_output(name: &OsStr) -> bool {
    let Some(name) = name.to_str() else { return false };
    let (stem, suffix) = name.split_at(name.find('.').unwrap_or(name.len()));
    let (first_name, copy) = stem.split_once("_copy_").unwrap_or((stem, "1"));
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    // No table has 100,000 buckets, and a month such as 202401 has six digits too.
    let is_task = |task: &str| task.len() == 6 && task.starts_with('0') && is_number(task);
    first_name.strip_suffix("_0").is_some_and(is_task) && is_number(copy) && OWN_SUFFIXES.contains(&suffix)
}

/// Whether a file is named as the output of a Hive or Hadoop job is. That lets it be replaced, but not erased.
pub(crate) fn is_job_output(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let stem = name.split('.').next().unwrap_or_default();
    let is_part_file =
        task_number(stem).is_some() && stem.split("_copy_").next().and_then(|s| s.get(6..)) == Some("_0");
    is_part_file || name.starts_with("part-") || name == "_SUCCESS" || name.ends_with(".crc")
}

/// `name` if it is free, or else the first free one of `stem_copy_1.suffix`, `stem_copy_2.suffix` and so on.
pub(crate) fn free_name<E>(name: &OsStr, exists: impl FnMut(&OsStr) -> Result<bool, E>) -> Result<OsString, E> {
    free_name_after(name, &mut 0, exists)
}

/// Tries no copy up to this number, and leaves the number at the one that it finds.
pub(crate) fn free_name_after<E>(
    name: &OsStr,
    copy: &mut usize,
    mut exists: impl FnMut(&OsStr) -> Result<bool, E>,
) -> Result<OsString, E> {
    let path = Path::new(name);
    let mut candidate = name.to_owned();
    while exists(&candidate)? || index_name(&candidate).map_or(Ok(false), |index| exists(&index))? {
        *copy += 1;
        candidate = path.file_stem().unwrap_or_default().to_owned();
        candidate.push(format!("_copy_{copy}"));
        if let Some(suffix) = path.extension() {
            candidate.push(".");
            candidate.push(suffix);
        }
    }
    Ok(candidate)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn escapes_what_hive_escapes() {
        assert_eq!(partition_name(["p"], &["a/b c+d:e".into()]), "p=a%2Fb c+d%3Ae");
        assert_eq!(escape_path_name("=%#?*[]{^} ,&@~é\n"), "%3D%25%23%3F%2A%5B%5D%7B%5E} ,&@~é%0A");
        assert_eq!(escape_path_name(""), DEFAULT_PARTITION);
        assert_eq!(unescape_path_name("100%+1%zz%4"), "100%+1%zz%4");
        assert_eq!(unescape_path_name("S%C3%A3o%20S%E3o"), "São São");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
        #[test]
        fn any_value_makes_one_folder_and_comes_back(value in r"[./%=0-9A-F\x00-\x20é\\]{1,12}") {
            let name = partition_name(["p"], std::slice::from_ref(&value));
            prop_assert_eq!(Path::new(&name).file_name(), Some(name.as_ref()));
            prop_assert_eq!(unescape_path_name(&name[2..]), value);
        }

        #[test]
        fn a_value_with_every_byte_escaped_comes_back(value in ".{1,12}") {
            let name: String = value.bytes().map(|byte| format!("%{byte:02X}")).collect();
            prop_assert_eq!(unescape_path_name(&name), value);
        }
    }

    #[test]
    fn a_copy_number_goes_before_the_suffix() {
        let taken = ["000000_0", "000000_0_copy_1", "000000_0.gz", "a.txt.gz", "b.lzo.index"];
        let free = |name: &str| {
            free_name(name.as_ref(), |name| Ok::<_, ()>(taken.iter().any(|taken| *taken == name))).unwrap()
        };
        assert_eq!(free("000000_0"), "000000_0_copy_2");
        assert_eq!(free("000000_0.gz"), "000000_0_copy_1.gz");
        assert_eq!(free("000000_0.bz2"), "000000_0.bz2");
        assert_eq!(free("a.txt.gz"), "a.txt_copy_1.gz");
        assert_eq!(free("b.lzo"), "b_copy_1.lzo");
    }

    #[test]
    fn tells_its_own_files_from_all_others() {
        for name in ["000000_0", "000012_0_copy_3.gz", "000000_0_copy_1.lzo.index"] {
            assert!(is_own_output(name.as_ref()), "{name}");
        }
        let others = "part-2024.csv part-00000 sums.crc _SUCCESS 202401_0 000001_0.csv 000000_0.gz.bak 000000_0_copy_ \
                      000000_0_copy_of_mine 000000_1 0000000_0";
        for name in others.split(' ') {
            assert!(!is_own_output(name.as_ref()), "{name}");
        }
    }

    #[test]
    fn tells_job_output_from_a_users_files() {
        for name in ["000000_0", "000012_0_copy_3.gz", "part-r-00000", "_SUCCESS", ".000000_0.crc"] {
            assert!(is_job_output(name.as_ref()), "{name}");
        }
        for name in ["users.csv", "20240101_0.csv", "202401_01.csv", "000000"] {
            assert!(!is_job_output(name.as_ref()), "{name}");
        }
        assert_eq!(task_number("000012_0_copy_3.gz"), Some(12));
    }
}
