use proptest::prelude::*;

use super::*;
use crate::MemorySource;
use crate::testing::seeded;

fn source(name: &str, bytes: impl AsRef<[u8]>) -> Arc<dyn ByteSource> {
    Arc::new(MemorySource::new(name, bytes.as_ref().to_vec()))
}

fn infer(source: &Arc<dyn ByteSource>, given: &[(&str, &str)], split: u64) -> Result<Inference> {
    let given = given.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    let mut inference = Inference::new(source, None, None, given, Tz::UTC)?;
    let blank = inference.clone();
    for start in (0..source.size()).step_by(split as usize) {
        inference.widen(blank.survey(source.clone(), start..source.size().min(start + split), usize::MAX)?);
    }
    Ok(inference)
}

fn described(name: &str, text: &str, given: &[(&str, &str)]) -> String {
    let columns = infer(&source(name, text), given, 1 << 20).and_then(|inference| inference.columns());
    match columns {
        Ok(columns) => Vec::from_iter(columns.iter().map(|(it, _)| format!("{} {}", it.name, it.ty))).join(", "),
        Err(error) => error.to_string(),
    }
}

#[test]
fn one_table_saved_in_many_ways_has_the_same_columns() {
    for text in [
        "id,Name,price\n1,a,1.5\n2,b,2\n",
        "\u{feff}id,name,price\r\n1,\"a, b\",1.5\r\n2,\"b\r\nc\",2",
        "id,name,price\r1,a,1.5\r2,b,2\r",
        "id;name;price\n1;a, b;1,5\n2;b, c;2\n",
        "id\tname\tprice\n1\t\"a\" b\t1.5\n2\tb,c\t2\n",
        "id\tname\tprice\n1\t\"{\"\"a\\\"\"b\"\"}\"\t1.5\n2\t\"b\n\"\"c\"\" d\te\"\t2\n",
        "id|name|price|\n1|a|1.5|\n2|b|2|\n",
        "id, name, price\n1, a, 1.5\n2, b, 2\n",
        "id,name,price\n1,a,1.5,\n2,b,2,\n,,\n\n",
        "\n,,\n\"id\",\"name\",\"price\"\n\"1\",\"a;b\",\"1.5\"\n",
        "sep=;\nid;name;price\n1;a;1.5\n",
        "id,name,price\n1,\"say \\\"a, b\\\"\",1.5\n2,b,2\n",
        "id,name,price\n1,\"C:\\\",1.5\n2,b,2\n",
    ] {
        assert_eq!(described("t.csv", text, &[]), "id bigint, name string, price double", "{text:?}");
    }
}

#[test]
fn a_header_is_told_from_a_row() {
    for (name, text, columns) in [
        ("t.csv", "1,a\n2,b\n", "_c0 bigint, _c1 string"),
        ("t.csv", "a,x\nb,x\n", "_c0 string, _c1 string"),
        ("t.csv", "name,city\nAl,Rome\n", "name string, city string"),
        ("t.csv", "name,2020,2021\nAl,1,2\n", "name string, 2020 bigint, 2021 bigint"),
        ("t.csv", ",value\n0,a\n1,b\n", "_c0 bigint, value string"),
        ("t.csv", "a,b\n", "a string, b string"),
        ("t.csv", "name\nAl\nSmith, Jo\nBo\n", "name string"),
        ("000000_0", "1\ta,\"b,c\"\n2\td,e\n", "_c0 bigint, _c1 string"),
        ("202401_1.csv", "Name,City\nAl,Rome\n", "name string, city string"),
        ("000000_0", "a\u{1}b,c\u{1}\\N\nd\u{1}e,f\u{1}\\N\n", "_c0 string, _c1 string, _c2 string"),
        ("000000_0", "\"name\",\"city\"\n\"ann\",\"paris\"\n", "name string, city string"),
        ("000000_0", "\"Al\",\"Rome\"\n\"Bo\",\"Paris\"\n", "_c0 string, _c1 string"),
        ("000000_0", "1,\\N\n2,3\n", "_c0 bigint, _c1 bigint"),
    ] {
        assert_eq!(described(name, text, &[]), columns, "{text:?}");
    }
}

#[test]
fn a_title_or_a_broken_line_is_named_with_its_cure() {
    for title in ["Sales\n\n", "Sales,,\n,,\n", "Sales, 2021\r\n\r\n", "\nSales,costs,\n"] {
        let text = format!("{title}a,b,c\n1,2,3\n4,5,6\n");
        let message = described("t.csv", &text, &[]);
        assert!(message.contains(" (\"Sales") && message.contains("('skip.header.line.count'='3')"), "{message}");
        assert_eq!(described("t.csv", &text, &[("skip.header.line.count", "3")]), "a bigint, b bigint, c bigint");
    }
    for broken in ["7", "7,8,9"] {
        let text = format!("a,b\n1,\"x\ny\"\n{broken}\n{}", "3,z\n".repeat(5));
        let message = described("t.csv", &text, &[]);
        assert!(message.starts_with("t.csv, line 4:") && message.ends_with("ragged.lines'='true')"), "{message}");
        assert_eq!(described("t.csv", &text, &[("combdb.csv.ragged.lines", "true")]), "a bigint, b string");
    }
    assert!(described("t.csv", "a,b\n1,2\n3,4\n2 rows\n", &[]).ends_with("('skip.footer.line.count'='1')"));
}

#[test]
fn numbers_that_stay_text_and_totals_give_a_warning() {
    let doubts = |value: &str| {
        let text = format!("a,b\nx,1\ny,2\n{value}\n");
        infer(&source("t.csv", text), &[], 5).unwrap().doubts().concat()
    };
    for value in ["z,\"1,200.50\"", "z,$12", "z,5%", "z,1 200", "z,N/A", "Total,3", "a,b"] {
        assert!(!doubts(value).is_empty(), "{value}");
    }
    for value in ["z,3", "z,007", "z,A12", "z,10.0.0.1", "z,192.168.100.200", "z,03/04/2021", "z,555 1234"] {
        assert_eq!(doubts(value), "", "{value}");
    }
}

#[test]
fn json_gives_nested_columns_and_keeps_what_is_mixed_as_text() {
    let objects = [
        r#"{"a": 1, "B": {"c": [1, null]}, "d": "2021-03-04", "e": 1, "f": null, "g": {"k": 1, "K": 2}}"#,
        r#"{"b": {"c": [2.5], "x": true}, "a": null, "e": {"y": 1}, "h": "007"}"#,
    ];
    let columns = "a bigint, b struct<c:array<double>,x:boolean>, d date, e string, f string, g string, h string";
    assert_eq!(described("t", &objects.join("\n"), &[]), columns);
    assert_eq!(described("t", &format!("[{}]", objects.join(",")), &[]), columns);
    assert_eq!(described("t", &objects.join("\n").replace(", ", ",\n"), &[]), columns);
    assert!(described("t", &format!("[{},", objects[0]), &[]).contains("before its JSON array is closed"));
    assert!(described("t", "{\"a\":1}\n{\"a\":\n{}\n", &[]).starts_with("t, line 2:"));
    let keyed = String::from_iter((0..300).map(|key| format!("{{\"m\":{{\"k{key}\":{key}}}}}\n")));
    assert_eq!(described("t", &keyed, &[]), "m map<string,bigint>");
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_columns_do_not_depend_on_the_splits(
        rows in prop::collection::vec(["[0-9]{0,2}", "[1-9](\\.[0-9])?", "[a,\"\n]{0,3}"], 1..12),
        separator in "[,;\t|]",
        split in 1..40u64,
    ) {
        let mut writer = csv::WriterBuilder::new().delimiter(separator.as_bytes()[0]).from_writer(Vec::new());
        writer.write_record(["x", "y", "z"]).unwrap();
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let file = source("t.csv", writer.into_inner().unwrap());
        let types = |split| Vec::from_iter(infer(&file, &[], split).unwrap().columns().unwrap().into_iter().map(|it| it.0));
        assert_eq!(types(split), types(1 << 20));
        assert_eq!(Vec::from_iter(types(split).into_iter().map(|column| column.name)), ["x", "y", "z"]);
    }

    #[test]
    fn any_bytes_give_columns_or_an_error(bytes in "[a1,;\t\"\\\\\r\n {}\\[\\]:é.]{0,40}") {
        if let Ok(inference) = infer(&source("t", bytes), &[], 7) {
            assert!(inference.serde().is_json() || !inference.columns().unwrap().is_empty());
        }
    }
}
