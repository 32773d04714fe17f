//! `combdb test` itself.

use crate::Tested;
use crate::home::Home;

trials![
    failures_show_a_diff_and_reach_the_report,
    updating_records_results_only,
    the_number_of_columns_is_checked,
    finding_no_test_fails,
];

const SETUP: &str = "statement ok\nCREATE TABLE t (a INT, b STRING); INSERT INTO t VALUES (1, '<'), (2, '')\n\n";

fn failures_show_a_diff_and_reach_the_report() -> Tested {
    let home = Home::new()?;
    home.write("tests/good.slt", &format!("{SETUP}query IT rowsort\nSELECT * FROM t\n----\n1 <\n2 (empty)\n"))?;
    home.write("tests/deep/bad.slt", &format!("{SETUP}query T\nSELECT max(b) FROM t\n----\nx\n"))?;
    let ran = home.run(&["test", "tests", "--junit", "report.xml"])?;
    assert_eq!(ran.status, Some(1));
    for wanted in ["ok     tests/good.slt", "-   x\n", "+   <\n", "at tests/deep/bad.slt:4", "1 passed, 1 failed"] {
        assert!(ran.stdout.contains(wanted), "{wanted} is not in {ran:?}");
    }
    let report = home.read("report.xml")?;
    assert!(report.contains(r#"tests="2" failures="1""#) && report.contains("+   &lt;"), "{report}");
    assert!(!home.path("warehouse").exists());
    Ok(())
}

fn updating_records_results_only() -> Tested {
    let home = Home::new()?;
    home.write("setup.inc", SETUP)?;
    let file = |types: &str, rows: &str| {
        format!(
            "# Kept.\ninclude setup.inc\n\nquery {types}\nSELECT a, '${{test.tmp}}' FROM t ORDER BY a\n----\n{rows}"
        )
    };
    home.write("a.slt", &file("", "stale\n"))?;
    home.output(&["test", "--update", "a.slt"])?;
    assert_eq!(home.read("a.slt")?, file("IT", "1 ${test.tmp}\n2 ${test.tmp}\n"));
    home.output(&["test", "a.slt"])?;

    let broken = "query I\nSELECT * FROM nope\n----\n1\n";
    home.write("b.slt", broken)?;
    assert_eq!(home.run(&["test", "--update", "b.slt"])?.status, Some(1));
    assert_eq!(home.read("b.slt")?, broken);
    Ok(())
}

fn the_number_of_columns_is_checked() -> Tested {
    let home = Home::new()?;
    let file = |types: &str| format!("query {types}\nSELECT 'a b', 1\n----\na b 1\n");
    for wrong in ["T", "TTI"] {
        home.write("a.slt", &file(wrong))?;
        let ran = home.run(&["test", "a.slt"])?;
        assert!(ran.status == Some(1) && ran.stdout.contains("columns mismatch"), "{ran:?}");
    }
    home.output(&["test", "--update", "a.slt"])?;
    assert_eq!(home.read("a.slt")?, file("TI"));
    home.output(&["test", "a.slt"]).map(drop)
}

fn finding_no_test_fails() -> Tested {
    let ran = Home::new()?.run(&["-d", "before=subcommand", "test", "."])?;
    assert!(ran.status == Some(1) && ran.stderr.contains("no .slt files"), "{ran:?}");
    Ok(())
}
