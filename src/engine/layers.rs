//! Reads the source, to keep each part of it from what it should not know.

use std::path::Path;

use regex::Regex;

const LAYERS: [&str; 8] = ["base", "table", "operators", "scan", "write", "optimizer", "run", "session"];

/// Each file's path below `src`, and its text.
fn sources(pattern: &str) -> Vec<(String, String)> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let files = glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(top.to_str().unwrap()))).unwrap().flatten();
    let read =
        |file: &Path| (file.strip_prefix(top).unwrap().display().to_string(), std::fs::read_to_string(file).unwrap());
    let sources: Vec<_> = files.map(|file| read(&file)).collect();
    assert!(!sources.is_empty(), "{pattern}");
    sources
}

#[test]
fn each_module_imports_only_those_before_it() {
    let import = Regex::new(r"\bcrate::(\w+|\{[^}]*)").unwrap();
    for (rank, layer) in LAYERS.iter().enumerate().take(LAYERS.len() - 1) {
        let allowed = [&LAYERS[..=rank], &["Error", "ErrorKind", "Result"]].concat();
        for (file, text) in sources(&format!("engine/{layer}/**/*.rs")) {
            for found in import.captures_iter(&text) {
                for name in found[1].split(['{', ',']).map(str::trim).filter(|name| !name.is_empty()) {
                    assert!(allowed.contains(&name), "{file} imports {name}");
                }
            }
        }
    }
}

#[test]
fn only_the_file_system_and_the_commit_know_the_stores() {
    let knows = |file: &str| {
        ["fs/", "metastore/commit/s3/", "metastore/commit/store.rs", file!().trim_start_matches("src/")]
            .iter()
            .any(|it| file.starts_with(it))
    };
    for (file, text) in sources("**/*.rs") {
        assert!(knows(&file) || !text.contains("Location::S3"), "{file} asks whether a location is on S3");
    }
}
