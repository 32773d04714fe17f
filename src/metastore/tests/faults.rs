//! Fails every kind of statement at every step, and then its recovery at every step.

use std::cell::Cell;
use std::io;

use super::*;
use combdb_fs::disk::Step;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    /// This step and all later ones do nothing, as if the process had died.
    Kill,
    /// This step alone fails.
    IoError,
    /// From this step on, those that need space fail.
    FullDisk,
}

thread_local! {
    /// The fault to come, and how many steps are left until then. Below zero, it has struck.
    static PLANNED: Cell<Option<(Fault, i64)>> = const { Cell::new(None) };
}

pub(super) fn strike(step: Step) -> io::Result<()> {
    if step == Step::TakesSpace && super::file_systems::is_full() {
        return Err(io::ErrorKind::StorageFull.into());
    }
    let otherwise = || if let Step::Renames(from) = step { file_systems::check_rename(from) } else { Ok(()) };
    let Some((fault, steps_left)) = PLANNED.get() else { return otherwise() };
    PLANNED.set(Some((fault, steps_left - 1)));
    match fault {
        Fault::Kill if steps_left <= 0 => Err(io::Error::other("killed")),
        Fault::IoError if steps_left == 0 => Err(io::Error::from_raw_os_error(libc::EIO)),
        Fault::FullDisk if steps_left <= 0 && step == Step::TakesSpace => Err(io::ErrorKind::StorageFull.into()),
        _ => otherwise(),
    }
}

/// Also says whether `run` got as far as the fault.
fn with_fault<T>(fault: Fault, step: i64, run: impl FnOnce() -> T) -> (T, bool) {
    PLANNED.set(Some((fault, step)));
    let result = run();
    (result, PLANNED.take().is_some_and(|(_, steps_left)| steps_left < 0))
}

type Statement = fn(&Metastore) -> Result<Vec<String>>;

fn prepared() -> (TempDir, Metastore) {
    let (folder, store) = warehouse();
    let transaction = writing(&store, &["t", "p", "dropped"]).unwrap();
    let (t, p) = (definition(&store, "t"), partitioned(definition(&store, "p")));
    let (partition, dropped) = (p.new_partition(vec!["1".into()]), definition(&store, "dropped"));
    let folders = [&t.location, &t.location, &partition.location, &dropped.location];
    let mut changes: Vec<_> = folders.map(|folder| add_rows(&transaction, folder, "old\n").unwrap()).into();
    changes.extend([t, p, dropped].map(Change::CreateTable));
    changes.push(Change::PutPartitions { table: name("p"), partitions: vec![partition] });
    transaction.commit(changes).unwrap();
    commit(&store, &["dropped"], vec![Change::DropTable { name: name("dropped"), purge: false }]).unwrap();
    fs::write(path(&inside(&store, "t/by_hand.txt")), "by hand\n").unwrap();
    fs::create_dir(path(&beside(&store, "user"))).unwrap();
    fs::write(path(&beside(&store, "user/000000_0")), "the user's\n").unwrap();
    (folder, store)
}

/// What a new session sees, after the recovery that its reads bring about.
fn tables(root: &Path) -> Result<Vec<Option<String>>> {
    let store = open(root);
    ["t", "p", "new", "dropped"].iter().map(|table| select(&store, table)).collect()
}

/// The tables, and every file outside `_meta` once the next write has cleaned up.
fn state(store: &Metastore) -> (Vec<Option<String>>, Tree) {
    let tables = tables(store.root()).unwrap();
    commit(store, &[], vec![]).unwrap();
    for leftovers in [store.folders().work(), store.folders().journals()] {
        assert_eq!(entry_names(&leftovers).unwrap(), [""; 0]);
    }
    let top = disk::parent(store.root());
    let files = tree(top).into_iter().filter(|(path, _)| !path.starts_with(store.folders().meta()));
    (tables, files.map(|(path, bytes)| (path.strip_prefix(top).unwrap().into(), bytes)).collect())
}

fn sweep(statement: Statement) {
    let (_folder, store) = prepared();
    let old = state(&store);
    statement(&store).unwrap();
    let new = state(&store);
    assert_ne!(old, new);

    // Says whether each of the two faults struck.
    let run = |fault: Fault, step: i64, in_recovery: Option<(Fault, i64)>| {
        let (_folder, store) = prepared();
        let (outcome, struck) = with_fault(fault, step, || statement(&store));
        let has_journal = !entry_names(&store.folders().journals()).unwrap().is_empty();
        let struck_again = has_journal
            && in_recovery.is_some_and(|(fault, step)| {
                let (seen, struck) = with_fault(fault, step, || tables(store.root()));
                assert!(seen.is_err() || seen.is_ok_and(|seen| seen == old.0 || seen == new.0));
                struck
            });
        let expected = if outcome.is_ok() { &new } else { &old };
        assert_eq!(&state(&store), expected, "{fault:?} at step {step}, then {in_recovery:?}: {outcome:?}");
        (struck, struck_again)
    };
    for fault in [Fault::Kill, Fault::IoError, Fault::FullDisk] {
        let steps = (0..).take_while(|&step| run(fault, step, None).0).count() as i64;
        assert!(steps >= 8, "only {steps} steps");
        // A recovery meets every kind of fault, and is killed after a kill at every step.
        for step in (0..steps).step_by(if fault == Fault::Kill { 1 } else { 4 }) {
            (0..).take_while(|&again| run(Fault::Kill, step, Some((fault, again))).1).for_each(drop);
        }
    }
}

#[test]
fn insert_into() {
    sweep(|store| insert(store, "t", "new\n").map(|()| vec![]));
}

#[test]
fn overwrite() {
    sweep(|store| {
        let (transaction, folder) = (writing(store, &["t"])?, inside(store, "t"));
        let add = add_rows(&transaction, &folder, "new\n")?;
        transaction.commit(vec![Change::EmptyFolder { folder, purge: false }, add])
    });
}

#[test]
fn multi_insert_with_a_new_partition() {
    sweep(|store| {
        let transaction = writing(store, &["t", "p"])?;
        let partition = transaction.read(&name("p"))?.unwrap().new_partition(vec!["2".into()]);
        transaction.commit(vec![
            add_rows(&transaction, &inside(store, "t"), "new\n")?,
            add_rows(&transaction, &partition.location, "new\n")?,
            Change::PutPartitions { table: name("p"), partitions: vec![partition] },
        ])
    });
}

#[test]
fn create_table_as_select() {
    sweep(|store| {
        let (transaction, table) = (writing(store, &["new"])?, definition(store, "new"));
        let add = add_rows(&transaction, &table.location, "new\n")?;
        transaction.commit(vec![Change::CreateTable(table), add])
    });
}

#[test]
fn create_or_replace_table() {
    sweep(|store| replace_table(store, false));
    sweep(|store| replace_table(store, true));
}

fn replace_table(store: &Metastore, purge: bool) -> Result<Vec<String>> {
    let (transaction, table) = (writing(store, &["t"])?, definition(store, "t"));
    let add = add_rows(&transaction, &table.location, "new\n")?;
    transaction.commit(vec![Change::DropTable { name: name("t"), purge }, Change::CreateTable(table), add])
}

#[test]
fn load_that_moves_a_users_file() {
    sweep(|store| {
        let (transaction, folder) = (writing(store, &["p"])?, inside(store, "p/p=1"));
        let (source, staged) = (beside(store, "user/000000_0"), transaction.staging_folder(&folder)?);
        FileSystem::default().stage_move(&FileSystem::default().file(&source)?, &staged.join("000000_0"))?;
        transaction.commit(vec![
            Change::Remove { path: source, purge: true },
            Change::EmptyFolder { folder: folder.clone(), purge: false },
            Change::AddFiles { staged, folder },
        ])
    });
}

#[test]
fn export() {
    sweep(|store| {
        let (transaction, folder) = (writing(store, &[])?, beside(store, "user"));
        let staged = transaction.staging_folder(&folder)?;
        disk::write_new(path(&staged.join("000000_0")), b"new\n")?;
        transaction.commit(vec![Change::Export { staged, folder }])
    });
}

#[test]
fn drop_table() {
    sweep(|store| commit(store, &["p"], vec![Change::DropTable { name: name("p"), purge: false }]));
}

#[test]
fn undrop_table() {
    sweep(|store| commit(store, &["dropped"], vec![Change::UndropTable(name("dropped"))]));
}

#[test]
fn drop_partition() {
    sweep(|store| {
        let partitions = store.partitions(&store.table(&name("p"))?.unwrap(), &[vec!["1".into()]])?;
        commit(store, &["p"], vec![Change::DropPartitions { table: name("p"), partitions, purge: true }])
    });
}

#[test]
fn rename_table() {
    sweep(|store| {
        let table = partitioned(definition(store, "new"));
        commit(store, &["p", "new"], vec![Change::MoveTable { name: name("p"), table }])
    });
}

#[test]
fn drop_where_folders_cannot_be_renamed() {
    file_systems::RENAMES_ONLY_FILES.set(true);
    drop_table();
}

/// The second move reuses the name that the first has left.
#[test]
fn replace_a_folder_where_folders_cannot_be_renamed() {
    file_systems::RENAMES_ONLY_FILES.set(true);
    sweep(|store| {
        let (from, to) = (beside(store, "user"), inside(store, "t"));
        commit(store, &["t"], vec![Change::Remove { path: to.clone(), purge: true }, Change::Move { from, to }])
    });
}

#[test]
fn concatenate_or_compact() {
    sweep(|store| {
        let (transaction, folder) = (writing(store, &["t"])?, inside(store, "t"));
        let files = FileSystem::default().data_files(&folder, false)?;
        let mut changes: Vec<_> = files.iter().map(|f| Change::Remove { path: f.path.clone(), purge: true }).collect();
        changes.push(add_rows(&transaction, &folder, &contents(&files))?);
        transaction.commit(changes)
    });
}

#[test]
fn undoing_leaves_a_file_that_another_engine_has_put_in_the_place_of_ours() {
    for step in 0.. {
        let (_folder, store) = prepared();
        let file = inside(&store, "t/000000_0_copy_2");
        assert!(with_fault(Fault::Kill, step, || insert(&store, "t", "new\n")).0.is_err());
        if path(&file).exists() {
            fs::write(path(&file), "theirs\n").unwrap();
            return assert_rows(&store, "t", "old\nold\ntheirs\nby hand\n");
        }
    }
}

#[test]
fn a_name_reused_after_a_crash_costs_neither_file() {
    for step in 0.. {
        let (_folder, store) = prepared();
        let (folder, file) = (inside(&store, "t"), inside(&store, "t/by_hand.txt"));
        let truncate = || commit(&store, &["t"], vec![Change::EmptyFolder { folder, purge: true }]);
        assert!(with_fault(Fault::Kill, step, truncate).0.is_err());
        if !path(&file).exists() {
            fs::write(path(&file), "later\n").unwrap();
            return assert_rows(&store, "t", "old\nold\nlater\nby hand\n");
        }
    }
}
