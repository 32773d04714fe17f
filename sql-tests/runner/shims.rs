//! The binary under the names `hive`, `beeline`, `hdfs` and `hadoop`, as a shell job calls it.

use crate::Tested;
use crate::home::{Home, Ran};

trials![
    a_job_finds_its_warehouse_from_any_folder,
    links_replace_no_other_program,
    dfs_answers_with_exit_statuses,
    dfs_reads_stdin,
    hadoop_jar_indexes_lzop_files,
    hive_takes_its_start_scripts_flags,
    beeline_prints_its_formats,
    beeline_reads_its_url,
    beeline_stops_or_goes_on_after_an_error,
    the_root_can_come_from_the_environment,
];

fn home_with_links() -> Tested<Home> {
    let home = Home::new()?;
    home.output(&["shims", "bin", "--warehouse", "w", "--fs-root", "root"])?;
    Ok(home)
}

fn job(home: &Home, script: &str) -> Tested<Ran> {
    let path = format!("{}:/usr/bin:/bin", home.path("bin").display());
    let mut shell = home.command("/bin/sh");
    Ok(shell.env("PATH", path).env("HADOOP_USER_NAME", "ann").args(["-c", script]).output()?.into())
}

/// The stdout of a job in which every command must succeed.
fn output(home: &Home, script: &str) -> Tested<String> {
    let ran = job(home, &format!("set -e; {script}"))?;
    if ran.status == Some(0) { Ok(ran.stdout) } else { Err(format!("{ran:?}").into()) }
}

fn a_job_finds_its_warehouse_from_any_folder() -> Tested {
    let home = home_with_links()?;
    let script = r#"
        mkdir a b; cd a; seq 3 > rows
        hadoop fs -put rows .; hdfs dfs -mkdir -p /data/t; hdfs dfs -cp rows hdfs://nn.invalid:8020/data/t/old
        hive -S -e "CREATE EXTERNAL TABLE t (n INT) LOCATION '/data/t'; LOAD DATA INPATH 'rows' INTO TABLE t"
        cd ../b
        echo "sum $(beeline --silent=true --outputformat=csv2 --showHeader=false -e 'SELECT sum(n) FROM t')"
        hdfs dfs -ls /data/t | awk 'NR > 1 { print $5, $8 }'
        hdfs dfs -du -s /data | cut -d' ' -f1
        hdfs dfs -getmerge /data/t all; hdfs dfs -getmerge /data/t /dev/stdout | cmp - all
        COMBDB_WAREHOUSE=other hive -S -e 'SHOW TABLES'"#;
    assert_eq!(output(&home, script)?, "sum 12\n6 /data/t/old\n6 /data/t/rows\n12\n");
    assert_eq!((home.read("a/rows")?, home.read("root/data/t/rows")?), ("1\n2\n3\n".into(), "1\n2\n3\n".into()));
    Ok(())
}

fn hadoop_jar_indexes_lzop_files() -> Tested {
    let home = home_with_links()?;
    let script = r#"
        hive -S --hiveconf hive.exec.compress.output=true --hiveconf mapred.output.compression.codec=lzop \
          -e "INSERT OVERWRITE DIRECTORY '/data/day=1' SELECT 1"
        hadoop jar /missing/hadoop-lzo.jar com.hadoop.compression.lzo.DistributedLzoIndexer /data
        hadoop jar other.jar Main 2>/dev/null || hdfs dfs -ls -C /data/day=1"#;
    assert_eq!(output(&home, script)?, "/data/day=1/000000_0.lzo\n/data/day=1/000000_0.lzo.index\n");
    Ok(())
}

fn links_replace_no_other_program() -> Tested {
    let home = home_with_links()?;
    home.output(&["shims", "bin"])?;
    assert_eq!(home.path("bin/.combdb-warehouse").read_link()?.file_name(), Some("w".as_ref()));
    home.write("real/hdfs", "a script")?;
    let ran = home.run(&["shims", "real"])?;
    assert!(ran.status == Some(1) && ran.stderr.contains("hdfs: it exists"), "{ran:?}");
    assert!(home.read("real/hdfs")? == "a script" && !home.path("real/hive").exists());
    Ok(())
}

fn dfs_answers_with_exit_statuses() -> Tested {
    let home = home_with_links()?;
    let script = r"
        hdfs dfs -touchz '/a b' '/${x};'
        for words in '-test -e /nope' '-test -d /tmp' '-test -f /tmp' '-rm /nope /a*' '-ls -z' '-rm -r /'; do
            set -f; hdfs dfs $words; echo $?
        done
        hdfs dfs -ls -C '/$*'; hadoop jar x.jar; echo $?";
    let ran = job(&home, script)?;
    assert_eq!(ran.stdout, "1\n0\n1\nDeleted /a b\n1\n255\n1\n/${x};\n1\n", "{ran:?}");
    assert!(ran.stderr.starts_with("rm: `/nope': No such file or directory\nIllegal option -z"), "{ran:?}");
    Ok(())
}

fn dfs_reads_stdin() -> Tested {
    let home = home_with_links()?;
    // The writer of the pipe needs the lock of the table that the pipe is put into.
    let script = "hive -S -e 'CREATE TABLE t (n INT)'
        hive -S -e 'INSERT INTO t VALUES (1); SELECT 2' | hdfs dfs -put - /user/hive/warehouse/t/piped
        echo 3 | hdfs dfs -appendToFile - /user/hive/warehouse/t/piped
        echo 4 | hive -S -e 'dfs -put - /user/hive/warehouse/t/more; SELECT sum(n) FROM t'";
    assert_eq!(output(&home, script)?, "10\n");
    let ran = job(&home, r"printf 'dfs -put - /x;\nSELECT 1;\n' | hive")?;
    assert!(ran.status == Some(1) && ran.stderr.contains("holds the script"), "{ran:?}");
    Ok(())
}

fn hive_takes_its_start_scripts_flags() -> Tested {
    let home = home_with_links()?;
    home.write("job.hql", "SELECT ${hiveconf:a}, ${b}; SET hive.aux.jars.path;")?;
    home.write("lib/u.jar", "")?;
    let script =
        "HIVE_OPTS='-hiveconf a=1' hive --service cli --auxpath lib/u.jar:/v.jar -d b=2 -S -S -f file://$PWD/job.hql
        hdfs dfs -put job.hql /tmp; hive -hiveconf a=3 -hivevar b=4 -f hdfs:///tmp/job.hql | head -1
        hive -f missing.hql || echo $?";
    let jar = home.path("lib/u.jar").canonicalize()?;
    let wanted = format!("1\t2\nhive.aux.jars.path=file://{},file:///v.jar\n3\t4\n3\n", jar.display());
    assert_eq!(output(&home, script)?, wanted);
    let ran = job(&home, "hive -S --hiveconf hive.cli.print.header=1 -e 'SET hive.exec.dynamic.partition.mode=true'")?;
    let warnings: Vec<_> = ran.stderr.lines().filter_map(|line| line.split_once("It is taken as ")).collect();
    assert_eq!(Vec::from_iter(warnings.iter().map(|it| it.1)), ["false", "nonstrict"], "{ran:?}");
    Ok(())
}

fn beeline_prints_its_formats() -> Tested {
    let home = home_with_links()?;
    home.write("a.hql", "SELECT 'x,\"y' AS abc, NULL AS n, TIMESTAMP '2020-01-02 03:04:05' AS t")?;
    let rule = "+-------+-------+------------------------+\n";
    let (header, row) =
        ("|  abc  |   n   |           t            |\n", "| x,\"y  | NULL  | 2020-01-02 03:04:05.0  |\n");
    assert_eq!(output(&home, "beeline -f a.hql")?, [rule, header, rule, row, rule].concat());
    for (command, wanted) in [
        ("beeline --outputformat=csv2", "abc,n,t\nx,\"y,NULL,"),
        ("beeline --outputformat=tsv2 --showHeader=false --nullemptystring=true", "x,\"y\t\t"),
        ("beeline --outputFormat=dsv --delimiterForDSV=';' --showheader=false", "x,\"y;NULL;"),
        ("HADOOP_OPTS=-Ddisable.quoting.for.sv=false beeline --outputformat=csv2", "abc,n,t\n\"x,\"\"y\",NULL,"),
    ] {
        assert_eq!(output(&home, &format!("{command} -f a.hql"))?, format!("{wanted}2020-01-02 03:04:05.0\n"));
    }
    Ok(())
}

fn beeline_reads_its_url() -> Tested {
    let home = home_with_links()?;
    home.write("init.hql", "!connect jdbc:hive2://other.invalid/sales#c=3 bob hush\n")?;
    let script = "hive -S -e 'CREATE DATABASE sales'
        beeline -u 'jdbc:hive2://hs2.invalid:10000/sales;password=hush?a=1#b=0' -n bob -p hush --hivevar b=2 \
            -i init.hql --silent --outputformat=csv2 \
            -e 'SELECT current_database() d, current_user() u, ${a} + ${b} + ${c} n'";
    let ran = job(&home, script)?;
    assert_eq!(ran.stdout, "d,u,n\nsales,bob,6\n", "{ran:?}");
    assert_eq!(
        ran.stderr,
        "WARNING: This is combdb: it runs on the local warehouse, and does not connect to hs2.invalid\n"
    );
    Ok(())
}

fn beeline_stops_or_goes_on_after_an_error() -> Tested {
    let home = home_with_links()?;
    home.write("a.hql", "SELECT\n1;\nSELECT * FROM nope;\nSELECT 2;\n!quit\nSELECT 3;\n")?;
    for (flags, status, rows) in [
        ("-f a.hql", 2, "1\n"),
        ("--force -f a.hql", 0, "1\n2\n"),
        ("< a.hql", 0, "1\n2\n"),
        ("-e 'SELECT * FROM nope; SELECT 1' -e 'SELECT 2'", 1, "2\n"),
    ] {
        let ran = job(&home, &format!("beeline --outputformat=tsv2 --showHeader=false {flags}"))?;
        assert_eq!((ran.status, ran.stdout.as_str()), (Some(status), rows), "{flags}");
        assert!(ran.stderr.contains("Error: Error while compiling") && ran.stderr.contains("(state=42S02,code=10001)"));
    }
    Ok(())
}

fn the_root_can_come_from_the_environment() -> Tested {
    let home = Home::new()?;
    let create = ["-e", "CREATE TABLE t (n INT) LOCATION '/no-such-folder-for-combdb/t'"];
    let refused = home.run(&create)?;
    assert!(refused.status == Some(64) && refused.stderr.contains("--fs-root"), "{refused:?}");
    assert!(home.combdb().env("COMBDB_FS_ROOT", "root").args(create).output()?.status.success());
    assert!(home.path("root/no-such-folder-for-combdb/t").is_dir());
    Ok(())
}
