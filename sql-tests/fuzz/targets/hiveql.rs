#![no_main]

use combdb_hiveql::{is_complete, parse_expression, parse_statement, parse_type, regions, split_script, substitute};

fn variable(name: &str) -> Option<String> {
    let value = match name {
        "a" => "é';",
        "b" => "${a}${",
        "c" => "${c}x",
        "test.dir" | "test.tmp" => "/folder",
        _ => return None,
    };
    Some(value.into())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let script = String::from_utf8_lossy(input);
    is_complete(&script);
    assert!(regions(&script).all(|(_, range)| script.get(range).is_some()));
    let _ = parse_expression(&script);
    let _ = parse_type(&script);
    for statement in split_script(&script) {
        let _ = substitute(&statement.text, variable).and_then(|text| parse_statement(&text));
    }
});
