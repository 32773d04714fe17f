//! The flags, the output formats and the exit statuses.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::Tested;
use crate::home::{Home, Ran};

trials![
    rows_go_to_stdout_and_the_rest_to_stderr,
    a_script_stops_at_its_first_error,
    an_unquoted_number_beside_a_partition_of_its_spelling_gives_a_warning,
    errors_can_be_ignored,
    variables_and_settings_come_from_flags,
    start_up_files_run_first,
    the_warehouse_and_the_database_can_be_named,
    scripts_can_source_scripts,
    stdin_is_answered_statement_by_statement,
    output_formats,
    many_rows_keep_their_order,
    a_closed_pipe_is_a_quiet_success,
    a_script_goes_on_after_its_pipe_is_closed,
    bad_arguments_are_refused,
    a_mistyped_secret_is_not_repeated,
    shell_completions,
    alter_and_load_warn_of_files_that_will_be_misread,
    misspelt_keys_get_a_warning,
];

const MANY_ROWS: &str = "SELECT n FROM (SELECT posexplode(split(space(99999), ' ')) AS (n, blank)) t ORDER BY n";

fn rows_go_to_stdout_and_the_rest_to_stderr() -> Tested {
    let home = Home::new()?;
    let script = "CREATE TABLE t (a INT, b STRING); INSERT INTO t VALUES (1, NULL); SET x=y; SELECT * FROM t";
    let ran = home.run(&["-v", "-e", script])?;
    assert_eq!((ran.status, ran.stdout.as_str()), (Some(0), "1\tNULL\n"), "{ran:?}");
    assert_eq!(ran.stderr.lines().filter(|line| *line == "OK").count(), 3);
    for wanted in
        ["SELECT * FROM t\n", "HDFS Read: 0 HDFS Write: 5\n", "HDFS Read: 5 ", " seconds, Fetched: 1 row(s)\n"]
    {
        assert!(ran.stderr.contains(wanted), "{wanted} is not in {ran:?}");
    }
    let silent = home.run(&["-S", "-e", "SET hive.cli.print.header=true; SELECT * FROM t"])?;
    assert_eq!((silent.stdout.as_str(), silent.stderr.as_str()), ("t.a\tt.b\n1\tNULL\n", ""));
    let script = "SET hive.fetch.output.serde=org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe; SELECT * FROM t";
    assert_eq!(home.output(&["-S", "-e", script])?, "1\x01\\N\n");
    Ok(())
}

fn a_script_stops_at_its_first_error() -> Tested {
    let home = Home::new()?;
    home.write("a.hql", "\u{feff}SELECT 1;\r\n-- next\r\nSELECT *\r\nFROM nope;\r\nSELECT 2;\r\n")?;
    let ran = home.run(&["-S", "-f", "a.hql"])?;
    assert_eq!((ran.status, ran.stdout.as_str()), (Some(17), "1\n"));
    assert_eq!(ran.stderr, "FAILED: SemanticException [Error 10001]: Line 2:5 Table not found 'nope'\n  at a.hql:4\n");
    assert_eq!(home.run(&["-e", "selec 1"])?.status, Some(64));
    assert_eq!(home.output(&["-e", "SELECT 1; quit; selec 2"])?, "1\n");
    Ok(())
}

fn an_unquoted_number_beside_a_partition_of_its_spelling_gives_a_warning() -> Tested {
    let script = "CREATE TABLE t (n INT) PARTITIONED BY (mon STRING); INSERT INTO t PARTITION (mon=04) VALUES (1);
        INSERT INTO t PARTITION (mon='03') VALUES (2); INSERT OVERWRITE TABLE t PARTITION (mon=03) VALUES (3)";
    let ran = Home::new()?.run(&["-S", "-e", script])?;
    assert_eq!(ran.stderr, "WARNING: mon=03 means mon='3', and not the partition mon='03'\n");
    Ok(())
}

fn errors_can_be_ignored() -> Tested {
    let output = Home::new()?.output(&["--hiveconf", "hive.cli.errors.ignore=true", "-e", "selec 1; SELECT 2"])?;
    assert_eq!(output, "2\n");
    Ok(())
}

fn variables_and_settings_come_from_flags() -> Tested {
    let script = "-- a comment\nSELECT '${a}', ${hivevar:b}, ${c}, '${hiveconf:d}', '${nope}'";
    let flags = ["-hivevar", "a=x=y", "-d", "b=2", "--define", "c=3", "-hiveconf", "d=", "-e", script];
    assert_eq!(Home::new()?.output(&flags)?, "x=y\t2\t3\t\t${nope}\n");
    Ok(())
}

fn start_up_files_run_first() -> Tested {
    let home = Home::new()?;
    home.write(".hiverc", "SET who=hiverc;")?;
    home.write("init.hql", "SET who=${who}init")?;
    assert_eq!(home.output(&["-e", "SET who"])?, "who=hiverc\n");
    assert_eq!(home.output(&["--hiveconf", "who=only ", "-i", "init.hql", "-e", "SET who"])?, "who=only init\n");
    Ok(())
}

fn the_warehouse_and_the_database_can_be_named() -> Tested {
    let home = Home::new()?;
    home.write("root/data/a.txt", "7\n")?;
    let script = "CREATE DATABASE d; CREATE EXTERNAL TABLE d.t (a INT) LOCATION 'hdfs://host/data'";
    home.output(&["--warehouse", "w", "--fs-root", "root", "-e", script])?;
    let mut command = home.combdb();
    let ran =
        Ran::from(command.env("COMBDB_WAREHOUSE", "w").args(["-database", "d", "-e", "SELECT * FROM t"]).output()?);
    assert_eq!(ran.stdout, "7\n", "{ran:?}");
    assert!(!home.path("warehouse").exists());
    assert!(home.run(&["--database", "d", "-e", "SELECT 1"])?.stderr.contains("does not exist"));
    Ok(())
}

fn scripts_can_source_scripts() -> Tested {
    let home = Home::new()?;
    home.write("inner.hql", "SELECT ${n};")?;
    home.write("loop.hql", "SOURCE loop.hql;")?;
    assert_eq!(home.output(&["-e", "SET n=5; SOURCE inner.hql; !echo done"])?, "5\ndone\n");
    let ran = home.run(&["-f", "loop.hql"])?;
    assert!(ran.status == Some(1) && ran.stderr.contains("more than 50 deep"), "{ran:?}");
    Ok(())
}

fn stdin_is_answered_statement_by_statement() -> Tested {
    let home = Home::new()?;
    let mut child =
        home.combdb().arg("-S").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).ok_or("no pipes")?;
    input.write_all(b"SELECT\n'a;\nb' = '';\n")?;
    assert_eq!(BufReader::new(output).lines().next().transpose()?.as_deref(), Some("false"));
    input.write_all(b"selec 2")?;
    drop(input);
    let ran = Ran::from(child.wait_with_output()?);
    assert!(ran.status == Some(64) && ran.stderr.ends_with("at stdin:4\n"), "{ran:?}");
    Ok(())
}

fn output_formats() -> Tested {
    let home = Home::new()?;
    let query = r#"SELECT 'a,"b"' AS s, '' AS e, CAST(NULL AS INT) AS n, map(1, CAST('NaN' AS DOUBLE)) AS m"#;
    let printed = |format: &str| home.output(&[&format!("--outputformat={format}"), "-e", query]);
    assert_eq!(printed("tsv")?, "a,\"b\"\t\tNULL\t{1:NaN}\n");
    assert_eq!(printed("csv")?, "s,e,n,m\n\"a,\"\"b\"\"\",\"\",,{1:NaN}\n");
    assert_eq!(printed("json")?, format!("[\n{}\n]\n", r#"{"s":"a,\"b\"","e":"","n":null,"m":{"1":"NaN"}}"#));
    assert_eq!(printed("vertical")?, "-[ row 1 ]-\ns  a,\"b\"\ne  \nn  NULL\nm  {1:NaN}\n");
    assert!(printed("table")?.contains("│ a,\"b\"  │        │ NULL │ {1:NaN}         │\n"));
    assert_eq!(home.output(&["-e", "SET combdb.cli.format=json; SELECT 1 WHERE false"])?, "[\n]\n");
    Ok(())
}

fn many_rows_keep_their_order() -> Tested {
    let wanted: String = (0..100_000).map(|number| format!("{number}\n")).collect();
    assert!(Home::new()?.output(&["-e", MANY_ROWS])? == wanted);
    Ok(())
}

fn a_closed_pipe_is_a_quiet_success() -> Tested {
    let home = Home::new()?;
    let mut child =
        home.combdb().args(["-S", "-e", MANY_ROWS]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    drop(child.stdout.take());
    let ran = Ran::from(child.wait_with_output()?);
    assert_eq!((ran.status, ran.stderr.as_str()), (Some(0), ""));
    Ok(())
}

fn a_script_goes_on_after_its_pipe_is_closed() -> Tested {
    let home = Home::new()?;
    home.write("inner.hql", &format!("{MANY_ROWS}; CREATE TABLE t AS SELECT 1;"))?;
    let script =
        "SOURCE inner.hql; !seq 100000 && echo done > marker; SET x; INSERT INTO t VALUES (2); SELECT * FROM nope";
    let mut child = home.combdb().args(["-S", "-e", script]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    drop(child.stdout.take());
    let ran = Ran::from(child.wait_with_output()?);
    assert_eq!(ran.status, Some(17), "{ran:?}");
    assert_eq!(home.read("marker")?, "done\n");
    assert_eq!(home.output(&["-e", "SELECT count(*) FROM t"])?, "2\n");
    Ok(())
}

fn bad_arguments_are_refused() -> Tested {
    let home = Home::new()?;
    for (arguments, cause) in [
        (["-f", "missing.hql"], "missing.hql: No such file"),
        (["--hivevar", "novalue"], "expected KEY=VALUE"),
        (["--hiveconf", "combdb.optimize=maybe"], "expects true or false"),
    ] {
        let ran = home.run(&arguments)?;
        assert!(ran.status != Some(0) && ran.stderr.contains(cause), "{ran:?}");
    }
    Ok(())
}

fn a_mistyped_secret_is_not_repeated() -> Tested {
    for words in [&["--hiveconf", "fs.s3a.secret.key", "hush"][..], &["--hiveconf", "fs.s3a.secret.key:hush"]] {
        let ran = Home::new()?.run(words)?;
        assert!(ran.status == Some(2) && !ran.stderr.contains("hush"), "{ran:?}");
    }
    Ok(())
}

fn shell_completions() -> Tested {
    assert!(Home::new()?.output(&["completions", "bash"])?.contains("--warehouse"));
    Ok(())
}

fn alter_and_load_warn_of_files_that_will_be_misread() -> Tested {
    let home = Home::new()?;
    let cases = [
        ("TEXTFILE", "ALTER TABLE t CHANGE b b INT FIRST", Some("read by position, so b will not show")),
        ("TEXTFILE", "ALTER TABLE t CHANGE b b TINYINT", Some("values of b that are not tinyint")),
        ("TEXTFILE", "ALTER TABLE t REPLACE COLUMNS (x STRING, y DOUBLE)", None),
        ("PARQUET", "ALTER TABLE t CHANGE b c INT", Some("c will be NULL where they call it b")),
        ("PARQUET", "ALTER TABLE t CHANGE b b INT FIRST", None),
        ("ORC", "ALTER TABLE t CHANGE b c INT", None),
        ("ORC", "ALTER TABLE t REPLACE COLUMNS (a INT, c INT)", Some("c will be NULL where they call it b")),
        ("RCFILE", "ALTER TABLE t CHANGE a a INT", Some("hold a as a binary smallint")),
        ("RCFILE", "ALTER TABLE t CHANGE b b BIGINT", None),
        (
            "ORC",
            "CREATE TABLE u (a INT, z INT) STORED AS ORC; LOAD DATA INPATH '/user/hive/warehouse/t' INTO TABLE u",
            Some("has no column z, which will read as NULL; its columns are a, b"),
        ),
    ];
    for (format, change, warning) in cases {
        let script = format!("DROP TABLE t; CREATE TABLE t STORED AS {format} AS SELECT 1S AS a, 2 AS b; {change}");
        let ran = home.run(&["-S", "-e", &script])?;
        assert_eq!(ran.status, Some(0), "{ran:?}");
        assert!(warning.map_or(ran.stderr.is_empty(), |warning| ran.stderr.contains(warning)), "{script}: {ran:?}");
    }
    Ok(())
}

fn misspelt_keys_get_a_warning() -> Tested {
    let home = Home::new()?;
    for (script, meant) in [
        ("CREATE TABLE t (a INT) STORED AS ORC TBLPROPERTIES ('orc.compression'='ZSTD')", Some("orc.compress")),
        ("CREATE TABLE u TBLPROPERTIES ('PARQUET.COMPRESS'='GZIP') AS SELECT 1", Some("parquet.compression")),
        ("ALTER TABLE t SET TBLPROPERTIES ('external'='true')", Some("EXTERNAL")),
        ("SET parquet.compress=GZIP", Some("parquet.compression")),
        ("ALTER TABLE t SET TBLPROPERTIES ('orc.compression'='ZSTD', 'orc.compress'='ZSTD', 'team'='red')", None),
        ("SET external=true", None),
    ] {
        let Ran { status, stderr, .. } = home.run(&["-S", "-e", script])?;
        assert_eq!(status, Some(0), "{script}: {stderr}");
        let names = |meant| stderr.contains(&format!("Did you mean '{meant}'?"));
        assert!(meant.map_or(stderr.is_empty(), names), "{script}: {stderr}");
    }
    Ok(())
}
