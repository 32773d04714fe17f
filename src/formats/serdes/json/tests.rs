//! The OpenX SerDe.

use combdb_hiveql::parse_type;
use combdb_types::{Column, HiveType};
use proptest::prelude::*;

use super::lenient::rewrite;
use crate::serdes::tests::{EXACT, read, rows, table};
use crate::testing::{all_columns, read_file, seeded, write_file};
use crate::{FileFormat, SerDe};

fn openx(types: &[&str], properties: &[(&str, &str)]) -> FileFormat {
    let types: Vec<_> = types.iter().map(|ty| parse_type(ty).unwrap()).collect();
    table(SerDe::OpenXJson, &types, properties)
}

#[test]
fn values_are_read_as_openx_reads_them() {
    for (ty, json, expected) in [
        ("timestamp", "1577934245", "2020-01-02 03:04:05"),
        ("timestamp", "\"1577934245250\"", "2020-01-02 03:04:05.25"),
        ("timestamp", "1577934245.123456", "2020-01-02 03:04:05.123456"),
        ("timestamp", "-1.5", "1969-12-31 23:59:58.5"),
        ("timestamp", "\"2020-01-02T04:04:05+0100\"", "2020-01-02 03:04:05"),
        ("date", "18276", "2020-01-15"),
        ("int", "0x1F", "31"),
        ("int", "\"0X10\"", "16"),
        ("boolean", "TRUE", "true"),
        ("double", "NaN", "NaN"),
        ("string", "NULL", "NULL"),
        ("string", r#"'it\'s "so"'"#, r#"it's "so""#),
        ("string", r#""it\'s""#, "it's"),
        ("string", "two words ", "two words"),
        ("string", r#"{"Key" : [1, "Value"]}"#, r#"{"key":[1,"Value"]}"#),
        ("array<string>", "\"x\"", r#"["x"]"#),
        ("array<array<int>>", "7", "[[7]]"),
        ("array<struct<x:int>>", r#"{"x":1}"#, r#"[{"x":1}]"#),
        ("array<int>", "[1,,2;3,]", "[1,null,2,3]"),
        ("array<int>", "\"\"", "NULL"),
        ("map<string,string>", r#"{"K":"V","\u00C9":"É"}"#, r#"{"k":"V","é":"É"}"#),
        ("map<string,int>", "\" \"", "NULL"),
        ("struct<x:int,y:int>", "[1]", r#"{"x":1,"y":null}"#),
        ("struct<x:int>", "[]", "NULL"),
        ("struct<x:int>", "{x => 1; /* why */ y = 2,}", r#"{"x":1}"#),
        ("uniontype<int,array<int>,string>", "\"x\"", r#"{2:"x"}"#),
        ("uniontype<int,array<int>,string>", "[1]", "{1:[1]}"),
        ("uniontype<int,array<int>,string>", r#"{"0":5}"#, "{0:5}"),
    ] {
        let read = read(&openx(&[ty], &[]), format!("{{\"a\":{json}}}")).unwrap();
        assert_eq!(read, (vec![expected.into()], "".into()), "{ty} {json}");
    }
}

#[test]
fn loose_lines_lie_among_strict_ones() {
    let format = openx(&["int", "string"], &[]);
    let text = "{\"a\":1,\"b\":\"é\"},\n{\"a\":2}\n{a:3, b:'longer than a view'} // why\n[4,\"x\"]\n]\n";
    let (found, notices) = read(&format, text).unwrap();
    assert_eq!(found, ["1 | é", "2 | NULL", "3 | longer than a view", "4 | x", "NULL | NULL"]);
    assert!(notices.contains("1 line(s) had text after") && notices.contains("1 line(s) were not JSON"), "{notices}");
    for bad in ["{", "{\"a\":1}{\"a\":2}", "[{\"a\":1},{\"a\":2}]", &"[".repeat(100_000)] {
        assert!(read(&format, bad).unwrap_err().to_string().contains("on a line of its own"), "{bad}");
    }
    assert_eq!(rows(&openx(&["int"], &[EXACT]), "{\"a\":1}{\"a\":2}\n\n"), ["1", "NULL"]);
    assert_eq!(rows(&openx(&["int"], &[("ignore.malformed.json", "TRUE")]), "{\"a\":1,\n"), ["NULL"]);
}

#[test]
fn each_property_is_honoured() {
    let format = openx(&["int", "int", "map<string,int>"], &[("case.insensitive", "false"), ("mapping.b", "A")]);
    assert_eq!(rows(&format, r#"{"a":1,"A":2,"c":{"K":1,"k":2}}"#), [r#"1 | 2 | {"K":1,"k":2}"#]);

    let format = openx(&["int", "string", "struct<a:int,b:string>"], &[("mapping.b", "a")]);
    assert_eq!(rows(&format, r#"{"a":1,"c":{"a":2}}"#), [r#"1 | 1 | {"a":2,"b":"2"}"#]);

    let columns = vec![Column::new("x_y", HiveType::Int)];
    assert_eq!(rows(&FileFormat { columns, ..openx(&[], &[("dots.in.keys", "true")]) }, r#"{"X.y":1}"#), ["1"]);

    let invalid = |value| read(&openx(&["int"], &[("use.null.for.invalid.data", value)]), r#"{"a":"x"}"#);
    assert_eq!(invalid("true").unwrap().0, ["NULL"]);
    assert!(invalid("false").unwrap_err().to_string().contains("column a: the value \"x\" does not fit"));

    for (explicit, text) in [("false", "{\"b\":{}}\n"), ("true", "{\"a\":null,\"b\":{\"x\":null}}\n")] {
        let format = openx(&["int", "struct<x:int>"], &[("explicit.null", explicit)]);
        let rows = read_file(&format, b"{\"b\":{}}", usize::MAX, &all_columns(&format)).unwrap();
        assert_eq!(write_file(&format, &rows, 1).unwrap(), text.as_bytes());
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn a_rewrite_is_json_and_means_what_json_meant(text in r#"\[(\[|\]|\{"a":|\}|,|;|"b\\""|'"'|1|-|x|null| ){0,8}\]"#) {
        let mut out = Vec::new();
        let rewritten = rewrite(text.as_bytes(), false, &mut out).map(|_| serde_json::from_slice::<serde_json::Value>(&out).unwrap());
        if let Ok(strict) = serde_json::from_str(&text) {
            assert_eq!(rewritten, Some(strict));
        }
    }
}
