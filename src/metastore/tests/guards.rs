//! The user's files are safe.

use super::*;

fn drop_table(store: &Metastore, table: &str, purge: bool) -> Vec<String> {
    commit(store, &[table], vec![Change::DropTable { name: name(table), purge }]).unwrap()
}

fn create_at(store: &Metastore, table: &str, kind: TableKind, location: Location) -> Result<Vec<String>> {
    commit(store, &[table], vec![Change::CreateTable(Table { kind, location, ..definition(store, table) })])
}

fn undrop(store: &Metastore, table: &str) -> Result<Vec<String>> {
    commit(store, &[table], vec![Change::UndropTable(name(table))])
}

#[test]
fn a_managed_table_cannot_take_over_other_tables_or_the_warehouse() {
    let (folder, store) = warehouse();
    create_at(&store, "e", TableKind::External, beside(&store, "data/e")).unwrap();
    std::os::unix::fs::symlink(store.root(), path(&beside(&store, "alias"))).unwrap();
    let p = partitioned(definition(&store, "p"));
    let partitions = vec![p.new_partition(vec!["1".into()])];
    commit(&store, &["p"], vec![Change::CreateTable(p), Change::PutPartitions { table: name("p"), partitions }])
        .unwrap();
    for (location, reason) in [
        (Location::new(folder.path()), "holds the warehouse"),
        (beside(&store, "alias"), "holds the warehouse"),
        (inside(&store, "missing/../_meta"), "catalog"),
        (beside(&store, "data"), "table default.e"),
        (beside(&store, "data/e"), "table default.e"),
        (beside(&store, "alias/p/p=1"), "table default.p"),
    ] {
        assert_refused(create_at(&store, "t", TableKind::Managed, location), reason);
    }
    create_at(&store, "t", TableKind::Managed, beside(&store, "dat")).unwrap();
}

#[test]
fn drop_leaves_what_an_external_table_reads() {
    let (_folder, store) = warehouse();
    create(&store, "t", "1\n");
    create_at(&store, "e", TableKind::External, inside(&store, "t")).unwrap();
    assert!(drop_table(&store, "t", true)[0].contains("table default.e"));
    drop_table(&store, "e", true);
    assert_eq!(tree(path(&inside(&store, "t"))).len(), 1);
}

#[test]
fn an_overwrite_cannot_empty_the_warehouse() {
    let (_folder, store) = warehouse();
    create_at(&store, "inner", TableKind::External, beside(&store, "data/inner")).unwrap();
    for (folder, reason) in [(Location::new(store.root()), "the warehouse"), (beside(&store, "data"), "default.inner")]
    {
        assert_refused(commit(&store, &["e"], vec![Change::EmptyFolder { folder, purge: true }]), reason);
    }
}

#[test]
fn an_overwrite_trashes_all_that_combdb_did_not_write() {
    let (_folder, store) = warehouse();
    create(&store, "t", "1\n");
    let folder = inside(&store, "t");
    let others = ["202401_0.csv", "_SUCCESS", "mine.csv", "part-2024.csv", "sums.crc"];
    for file in others.iter().chain(&[".notes"]) {
        fs::write(path(&folder.join(file)), "x").unwrap();
    }
    commit(&store, &["t"], vec![Change::EmptyFolder { folder: folder.clone(), purge: false }]).unwrap();
    assert_eq!(entry_names(path(&folder)).unwrap(), [".notes"]);
    let trash = tree(&store.folders().trash());
    assert_eq!(Vec::from_iter(trash.iter().map(|(path, _)| path.file_name().unwrap())), others);
}

#[test]
fn undrop_brings_back_the_latest_first() {
    let (_folder, store) = warehouse();
    for (rows, purge) in [("first\n", false), ("second\n", false), ("purged\n", true)] {
        create(&store, "t", rows);
        drop_table(&store, "t", purge);
    }
    for rows in ["second\n", "first\n"] {
        undrop(&store, "t").unwrap();
        assert_rows(&store, "t", rows);
        assert_refused(undrop(&store, "t"), "already exists");
        drop_table(&store, "t", true);
    }
    assert_refused(undrop(&store, "t"), "not in the trash");
    assert_eq!(entry_names(&store.folders().trash()).unwrap(), [""; 0]);
}

#[test]
fn expired_trash_is_deleted_by_the_next_write() {
    let (_folder, store) = warehouse();
    create(&store, "t", "1\n");
    drop_table(&store, "t", false);
    let catalog = rusqlite::Connection::open(store.folders().catalog()).unwrap();
    catalog.execute("UPDATE trash SET expires = expires - 8 * 24 * 3600", []).unwrap();
    assert_refused(undrop(&store, "t"), "not in the trash");
    create(&store, "other", "1\n");
    assert_eq!(tree(&store.folders().trash()), []);
    assert_eq!(catalog.query_row("SELECT count(*) FROM tables", [], |row| row.get::<_, i64>(0)).unwrap(), 1);
}

#[test]
fn an_export_replaces_only_job_output_outside_tables() {
    let (_folder, store) = warehouse();
    create(&store, "t", "1\n");
    let folder = beside(&store, "out");
    fs::create_dir(path(&folder)).unwrap();
    fs::write(path(&folder.join("part-00000")), "x").unwrap();
    store.check_export(&FileSystem::default(), &folder).unwrap();
    fs::write(path(&folder.join("thesis.tex")), "x").unwrap();
    assert_refused(store.check_export(&FileSystem::default(), &folder), "thesis.tex");
    assert_refused(store.check_export(&FileSystem::default(), &inside(&store, "t")), "table default.t");
    assert_refused(store.check_export(&FileSystem::default(), &inside(&store, "t/sub")), "table default.t");
    assert_refused(store.check_export(&FileSystem::default(), &Location::new(store.root())), "the warehouse");
}

#[test]
fn no_name_leaves_its_folder() {
    let (_folder, store) = warehouse();
    assert_refused(store.default_location(&name("../x"), false), "not a valid table name");
    assert_refused(store.default_database_location(".."), "not a valid database name");
    assert_eq!(store.default_location(&name("/a"), false).unwrap(), inside(&store, "-47-a"));
    assert_refused(commit(&store, &["_meta"], vec![Change::CreateTable(definition(&store, "_meta"))]), "catalog");
}

#[test]
fn a_table_on_another_file_system_is_staged_and_trashed_there() {
    let (_folder, store) = warehouse();
    // Where there is no such mount, this repeats the test on one file system.
    let other = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let location = Location::new(other.path().join("t")).real().unwrap();
    create_at(&store, "t", TableKind::Managed, location.clone()).unwrap();
    insert(&store, "t", "1\n").unwrap();
    assert_eq!(entry_names(path(&location)).unwrap(), ["000000_0"]);
    drop_table(&store, "t", false);
    undrop(&store, "t").unwrap();
    assert_rows(&store, "t", "1\n");
    drop_table(&store, "t", true);
    assert_eq!(entry_names(other.path()).unwrap(), [""; 0]);
}
