//! File systems that lack something, as far as combdb can tell.

use std::cell::{Cell, RefCell};

use super::*;

thread_local! {
    pub(crate) static IGNORES_CASE: Cell<bool> = const { Cell::new(false) };
    /// As on overlayfs, for the folders of an image.
    pub(super) static RENAMES_ONLY_FILES: Cell<bool> = const { Cell::new(false) };
    /// The disk is full while this exists.
    static FILLER: RefCell<Option<PathBuf>> = const { RefCell::new(None) };
}

pub(super) fn check_rename(from: &Path) -> std::io::Result<()> {
    if RENAMES_ONLY_FILES.get() && from.is_dir() { Err(std::io::ErrorKind::CrossesDevices.into()) } else { Ok(()) }
}

/// Linux's `/proc` answers every sync with EINVAL.
#[cfg(target_os = "linux")]
#[test]
fn only_a_folder_may_be_unable_to_sync() {
    disk::sync(["/proc/self".into()], Durability::Synced).unwrap();
    assert_refused(disk::sync(["/proc/self/status".into()], Durability::Synced), "cannot sync");
}

pub(super) fn is_full() -> bool {
    FILLER.with_borrow(|filler| filler.as_ref().is_some_and(|path| path.exists()))
}

#[test]
fn what_only_removes_files_can_use_the_reserve_of_a_full_disk() {
    let (folder, _) = warehouse();
    let store = Metastore::open(setup(folder.path(), Durability::Synced)).unwrap();
    ["a", "b", "c"].into_iter().for_each(|table| create(&store, table, "1\n"));
    let filler = store.folders().reserve().join("space");
    FILLER.set(Some(filler.clone()));
    assert_refused(insert(&store, "a", "2\n"), "no storage space");
    for change in [
        Change::EmptyFolder { folder: inside(&store, "a"), purge: false },
        Change::DropTable { name: name("b"), purge: true },
        Change::DropTable { name: name("c"), purge: false },
        Change::EmptyTrash,
    ] {
        assert!(filler.metadata().unwrap().len() > 0);
        commit(&store, &["a", "b", "c"], vec![change]).unwrap();
    }
    assert_eq!(store.table_names(DEFAULT_DATABASE).unwrap(), ["a"]);
    assert!(tree(store.root()).iter().all(|(_, bytes)| bytes != b"1\n"));
}

fn add_partitions(store: &Metastore, values: &[[&str; 2]]) -> Result<Vec<String>> {
    let table = store.table(&name("t"))?.unwrap();
    let partitions = values.iter().map(|values| table.new_partition(values.map(String::from).into())).collect();
    commit(store, &["t"], vec![Change::PutPartitions { table: name("t"), partitions }])
}

#[test]
fn partitions_that_differ_only_in_case_cannot_share_a_folder() {
    let (_folder, store) = warehouse();
    let partition_columns = ["c", "d"].map(|column| Column::new(column, HiveType::String).into()).into();
    commit(&store, &["t"], vec![Change::CreateTable(Table { partition_columns, ..definition(&store, "t") })]).unwrap();
    add_partitions(&store, &[["US", "a"], ["É", "a"], ["x", "a"], ["X", "a"]]).unwrap();

    IGNORES_CASE.set(true);
    assert_refused(add_partitions(&store, &[["us", "a"]]), "t/c=us would share the folder");
    fs::create_dir(path(&inside(&store, "t/c=FR"))).unwrap();
    for twins in [
        &[["us", "b"]][..],
        &[["US", "A"]],
        &[["é", "a"]],
        &[["E\u{301}", "a"]],
        &[["fr", "a"]],
        &[["jp", "a"], ["JP", "a"]],
    ] {
        assert_refused(add_partitions(&store, twins), "ignores case");
    }
    add_partitions(&store, &[["US", "a"], ["US", "b"], ["de", "A"]]).unwrap();
    let table = store.table(&name("t")).unwrap().unwrap();
    let apart =
        Partition { location: table.location.join("lower"), ..table.new_partition(vec!["us".into(), "a".into()]) };
    commit(&store, &["t"], vec![Change::PutPartitions { table: name("t"), partitions: vec![apart] }]).unwrap();

    let drop = |values: &[&str]| {
        let values: Vec<_> = values.iter().map(|value| vec![value.to_string(), "a".into()]).collect();
        let partitions = store.partitions(&table, &values)?;
        commit(&store, &["t"], vec![Change::DropPartitions { table: name("t"), partitions, purge: true }])
    };
    assert_refused(drop(&["x"]), "c=x/d=a and c=X/d=a");
    drop(&["x", "X"]).unwrap();
}
