//! Paths that a statement does not spell out. Every file that is aimed at is a decoy in the test's own folder.

use std::fs;
use std::os::unix::fs::symlink;

use super::*;

fn decoy(folder: &TempDir, name: &str) -> PathBuf {
    let path = folder.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, "decoy\n").unwrap();
    path
}

/// Runs statements as the command line does, with `ROOT` for the test's folder.
fn as_owner(folder: &TempDir, script: &str) {
    let options = WarehouseOptions { throw_away: true, ..Default::default() };
    let mut session = Warehouse::open_with(folder.path().join("warehouse"), options).unwrap().session().unwrap();
    for statement in script.replace("ROOT", folder.path().to_str().unwrap()).split(';') {
        session.execute(statement).unwrap();
    }
}

impl Client {
    fn run(&mut self, script: &str) {
        for statement in script.split(';') {
            self.execute(statement).unwrap_or_else(|error| panic!("{statement}: {error}"));
        }
    }

    fn is_refused(&mut self, statement: &str) {
        let error = self.execute(statement).expect_err(statement);
        assert!(error.contains("not allowed"), "{statement}: {error}");
    }

    fn query(&mut self, query: &str) -> Vec<String> {
        let operation = self.execute(query).unwrap();
        self.strings(&operation, 0)
    }
}

#[test]
fn a_relative_location_stays_inside() {
    let (folder, address) = start(options());
    decoy(&folder, "private/rows");
    let mut client = Client::open(address).unwrap();
    client.run("CREATE TABLE p (s STRING) PARTITIONED BY (k INT)");
    symlink(folder.path().join("private"), folder.path().join("warehouse/p/link")).unwrap();
    for location in [
        "../../private",
        "../../private/rows",
        "../../new",
        "missing/../../../private",
        "link",
        "link/new",
        "../_meta",
        "../_meta/catalog.db",
        "../_meta/trash",
        "../_meta/work",
        "../_meta/work/new/1",
    ] {
        client.is_refused(&format!("ALTER TABLE p ADD PARTITION (k=1) LOCATION '{location}'"));
    }
    assert!(!folder.path().join("new").exists() && !folder.path().join("private/new").exists());
    client.run("ALTER TABLE p ADD PARTITION (k=1) LOCATION '../beside'; INSERT INTO p PARTITION (k=1) VALUES ('a')");
    assert_eq!(client.query("SELECT s FROM p"), ["a"]);
}

#[test]
fn a_default_location_stays_inside() {
    let (folder, address) = start(options());
    let decoy = decoy(&folder, "private/rows");
    let mut client = Client::open(address).unwrap();
    client.run("CREATE TABLE p (s STRING) PARTITIONED BY (k INT)");
    for link in ["warehouse/link", "warehouse/linked.db", "warehouse/p/k=1"] {
        symlink(folder.path().join("private"), folder.path().join(link)).unwrap();
    }
    for statement in [
        "CREATE EXTERNAL TABLE `_meta` (s STRING)",
        "CREATE EXTERNAL TABLE `_meta` (s STRING) PARTITIONED BY (k INT)",
        "CREATE EXTERNAL TABLE `_meta` AS SELECT 'a'",
        "ALTER TABLE p RENAME TO `_meta`",
        "CREATE EXTERNAL TABLE link (s STRING)",
        "CREATE DATABASE linked",
        "ALTER TABLE p ADD PARTITION (k=1)",
        "MSCK REPAIR TABLE p",
        "INSERT OVERWRITE TABLE p PARTITION (k=1) VALUES ('a')",
        "INSERT OVERWRITE TABLE p PARTITION (k) VALUES ('a', 1)",
    ] {
        client.is_refused(statement);
    }
    assert_eq!(fs::read_to_string(decoy).unwrap(), "decoy\n");
    assert_eq!(fs::read_dir(folder.path().join("private")).unwrap().count(), 1);
}

#[test]
fn a_link_in_an_open_folder_leads_nowhere_else() {
    let (folder, address) = start(options());
    let (secret, inside) = (decoy(&folder, "private/rows"), decoy(&folder, "warehouse/plain/rows"));
    as_owner(&folder, "CREATE DATABASE d LOCATION 'ROOT/d'; CREATE TABLE d.p (s STRING) PARTITIONED BY (k INT)");
    let mut client = Client::open(address).unwrap();
    client.run(
        "CREATE TABLE near (s STRING); CREATE TABLE t (s STRING); SET mapred.input.dir.recursive=true;
         CREATE TABLE p (s STRING) PARTITIONED BY (k INT); ALTER TABLE p ADD PARTITION (k=1)",
    );
    symlink(inside, folder.path().join("warehouse/near/link")).unwrap();
    symlink(&secret, folder.path().join("warehouse/t/link")).unwrap();
    symlink(secret.parent().unwrap(), folder.path().join("warehouse/p/k=1/link")).unwrap();
    assert_eq!(client.query("SELECT s FROM near"), ["decoy"]);
    for statement in [
        "SELECT s FROM t",
        "SELECT s FROM p",
        "SHOW FILES IN t",
        "LOAD DATA INPATH '/user/hive/warehouse/t' INTO TABLE near",
        "ALTER TABLE t RENAME TO d.t",
        "ALTER TABLE d.p EXCHANGE PARTITION (k=1) WITH TABLE p",
    ] {
        client.is_refused(statement);
    }
    client.run("DROP TABLE t PURGE; DROP TABLE p PURGE");
    assert!(secret.exists());
}

#[test]
fn no_stored_location_opens_the_catalog() {
    let (folder, address) = start(options());
    as_owner(&folder, "CREATE EXTERNAL TABLE inside (s STRING) LOCATION 'ROOT/warehouse/_meta'");
    let mut client = Client::open(address).unwrap();
    for statement in ["SELECT * FROM inside", "INSERT INTO inside VALUES ('a')", "SHOW FILES IN inside"] {
        client.is_refused(statement);
    }
    client.run("DROP TABLE inside");
}

#[test]
fn the_owners_tables_stay_usable_wherever_they_are() {
    let (folder, address) = start(options());
    for name in ["far/rows", "part/rows", "disk/rows", "private/rows"] {
        decoy(&folder, name);
    }
    symlink(decoy(&folder, "target"), folder.path().join("far/link")).unwrap();
    as_owner(&folder, "CREATE TABLE p (s STRING) PARTITIONED BY (k INT)");
    symlink(folder.path().join("disk"), folder.path().join("warehouse/p/k=2")).unwrap();
    as_owner(
        &folder,
        "CREATE EXTERNAL TABLE far (s STRING) LOCATION 'ROOT/far';
         ALTER TABLE p ADD PARTITION (k=1) LOCATION 'ROOT/part' PARTITION (k=2);
         CREATE TABLE acid (s STRING) PARTITIONED BY (k INT) STORED AS ORC LOCATION 'ROOT/acid'
             TBLPROPERTIES ('transactional'='true');
         CREATE DATABASE d LOCATION 'ROOT/d'",
    );
    let mut client = Client::open(address).unwrap();
    client
        .run("INSERT INTO far VALUES ('a'); ALTER TABLE far SET TBLPROPERTIES ('a'='b'); ALTER TABLE far RENAME TO f");
    assert_eq!(client.query("SELECT s FROM f ORDER BY s"), ["a", "decoy", "decoy"]);
    client.run("INSERT INTO p VALUES ('a', 1), ('b', 2)");
    assert_eq!(client.query("SELECT s FROM p ORDER BY s"), ["a", "b", "decoy", "decoy"]);
    client.run(
        "INSERT INTO acid VALUES ('a', 1), ('b', 1); DELETE FROM acid WHERE s = 'a';
         ALTER TABLE acid PARTITION (k=1) COMPACT 'major'; ALTER TABLE acid ADD PARTITION (k=2) LOCATION 'two';
         DROP TABLE acid; UNDROP TABLE acid",
    );
    assert_eq!(client.query("SELECT s FROM acid"), ["b"]);
    client.is_refused("ALTER TABLE acid ADD PARTITION (k=3) LOCATION '../private'");
    client.run(
        "ALTER DATABASE d SET DBPROPERTIES ('a'='b'); CREATE TABLE d.t PARTITIONED BY (k) AS SELECT 'a' s, 1 k;
         ALTER TABLE d.t RENAME TO d.u; CREATE TEMPORARY TABLE copy AS SELECT s FROM d.u; COMPARE STORAGE f",
    );
    assert_eq!(client.query("SELECT s FROM copy"), ["a"]);
    client.run("ALTER TABLE p DROP PARTITION (k=1); TRUNCATE TABLE p; DROP DATABASE d CASCADE");
    assert!(!folder.path().join("part").exists());
}

#[test]
fn a_view_has_no_place_to_check() {
    let (_folder, address) = start(options());
    let mut client = Client::open(address).unwrap();
    client.run("CREATE VIEW v PARTITIONED ON (k) AS SELECT 'a' AS s, 1 AS k; ALTER VIEW v ADD PARTITION (k=1)");
    assert_eq!(client.query("SHOW PARTITIONS v"), ["k=1"]);
}
