use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, mpsc};
use std::thread;

use super::*;

/// Gives up as soon as it has said what it waits for.
fn impatient() -> (Waiter, Arc<Mutex<String>>) {
    let message = Arc::new(Mutex::new(String::new()));
    let (to_write, to_read) = (Arc::clone(&message), Arc::clone(&message));
    let waiter = Waiter {
        announce: Arc::new(move |text| *to_write.lock().unwrap() = text.to_owned()),
        is_cancelled: Arc::new(move || !to_read.lock().unwrap().is_empty()),
    };
    (waiter, message)
}

#[test]
fn a_second_writer_says_what_it_waits_for_and_can_be_cancelled() {
    let (_folder, store) = warehouse();
    let first = writing(&store, &["t"]).unwrap();
    let (waiter, message) = impatient();
    assert!(matches!(store.begin(FileSystem::default(), waiter).lock_for_write(&[name("t")]), Err(Error::Cancelled)));
    assert_eq!(*message.lock().unwrap(), "Waiting for another statement that is writing to default.t");
    drop(first);
    writing(&store, &["t"]).unwrap();
}

#[test]
fn a_running_query_lets_inserts_pass_and_holds_up_removals() {
    let (_folder, store) = warehouse();
    create(&store, "t", "1\n");
    let query = store.begin(FileSystem::default(), patient());
    let files = list(&store, &query, "t").unwrap().unwrap();
    query.finish_listing();
    insert(&store, "t", "2\n").unwrap();

    let dropping = store.begin(FileSystem::default(), impatient().0);
    dropping.lock_for_write(&[name("t")]).unwrap();
    let outcome = dropping.commit(vec![Change::DropTable { name: name("t"), purge: true }]);
    assert!(matches!(outcome, Err(Error::Cancelled)));
    assert_eq!(contents(&files), "1\n");
    assert_rows(&store, "t", "1\n2\n");
}

#[test]
fn tables_that_share_files_lock_each_other_out() {
    let (_folder, store) = warehouse();
    create(&store, "t", "1\n");
    create(&store, "t2", "1\n");
    let external = |table, folder| Table {
        kind: TableKind::External,
        location: inside(&store, folder),
        ..definition(&store, table)
    };
    let lender = partitioned(definition(&store, "lender"));
    let partitions = vec![Partition { location: inside(&store, "t"), ..lender.new_partition(vec!["1".into()]) }];
    let mut changes = Vec::from([external("same", "t"), external("inner", "t/sub"), lender].map(Change::CreateTable));
    changes.push(Change::PutPartitions { table: name("lender"), partitions });
    commit(&store, &[], changes).unwrap();

    let try_to_write = |table| store.begin(FileSystem::default(), impatient().0).lock_for_write(&[name(table)]);
    for (first, second) in [("t", "same"), ("t", "inner"), ("inner", "t"), ("t", "lender"), ("lender", "inner")] {
        let _first = writing(&store, &[first]).unwrap();
        assert!(matches!(try_to_write(second), Err(Error::Cancelled)), "{first} and {second}");
        try_to_write("t2").unwrap();
    }
    let query = store.begin(FileSystem::default(), patient());
    query.read(&name("same")).unwrap();
    query.finish_listing();
    let dropping = store.begin(FileSystem::default(), impatient().0);
    dropping.lock_for_write(&[name("t")]).unwrap();
    let outcome = dropping.commit(vec![Change::Remove { path: inside(&store, "t/000000_0"), purge: true }]);
    assert!(matches!(outcome, Err(Error::Cancelled)));
}

/// Finishes another statement, once it has had to wait for it.
fn meanwhile(finish: impl FnOnce() + Send + 'static) -> Waiter {
    let finish = Mutex::new(Some(finish));
    Waiter { announce: Arc::new(move |_| finish.lock().unwrap().take().into_iter().for_each(|it| it())), ..patient() }
}

#[test]
fn a_writer_locks_the_tables_whose_folder_it_got_while_it_waited() {
    let (_folder, store) = warehouse();
    create(&store, "t", "1\n");
    let table = Table { kind: TableKind::External, location: inside(&store, "t"), ..definition(&store, "x") };
    let creating = writing(&store, &["x"]).unwrap();
    let waiter = meanwhile(move || drop(creating.commit(vec![Change::CreateTable(table)]).unwrap()));
    let inserting = store.begin(FileSystem::default(), waiter);
    inserting.lock_for_write(&[name("x")]).unwrap();
    let overwriting = store.begin(FileSystem::default(), impatient().0);
    assert!(matches!(overwriting.lock_for_write(&[name("t")]), Err(Error::Cancelled)));
}

#[test]
fn a_load_keeps_a_source_that_was_replaced_while_it_waited() {
    let (_folder, store) = warehouse();
    create(&store, "t", "1\n");
    let source = path(&beside(&store, "rows")).to_owned();
    fs::write(&source, "old\n").unwrap();
    let loaded = FileSystem::default().file(&beside(&store, "rows")).unwrap();
    let query = store.begin(FileSystem::default(), patient());
    query.read(&name("t")).unwrap();
    let replaced = source.clone();
    let waiter = meanwhile(move || {
        fs::write(replaced, "newer\n").unwrap();
        drop(query);
    });
    let loading = store.begin(FileSystem::default(), waiter);
    loading.lock_for_write(&[name("t")]).unwrap();
    assert_refused(loading.commit(vec![Change::RemoveLoaded(loaded)]), "was replaced while it was loaded");
    assert_eq!(fs::read_to_string(source).unwrap(), "newer\n");
}

#[test]
fn a_waiting_commit_does_not_block_a_reader_that_it_waits_for() {
    let (_folder, store) = warehouse();
    create(&store, "a", "1\n");
    create(&store, "b", "1\n");
    let query = store.begin(FileSystem::default(), patient());
    query.read(&name("b")).unwrap();
    let (sender, is_waiting) = mpsc::channel();
    let waiter = Waiter { announce: Arc::new(move |_| sender.send(()).unwrap()), ..patient() };
    thread::scope(|scope| {
        scope.spawn(|| {
            let transaction = open(store.root()).begin(FileSystem::default(), waiter);
            transaction.lock_for_write(&[name("a"), name("b")]).unwrap();
            transaction.commit(vec![add_rows(&transaction, &inside(&store, "a"), "2\n").unwrap()]).unwrap();
        });
        is_waiting.recv().unwrap();
        assert_eq!(contents(&list(&store, &query, "a").unwrap().unwrap()), "1\n");
        query.finish_listing();
    });
    assert_rows(&store, "a", "1\n2\n");
}

#[test]
fn sessions_create_one_warehouse_at_once() {
    let (_folder, store) = warehouse();
    thread::scope(|scope| {
        for table in ["a", "b", "c", "d"] {
            let root = store.root();
            scope.spawn(move || create(&open(root), table, "1\n"));
        }
    });
    assert_eq!(store.table_names(DEFAULT_DATABASE).unwrap(), ["a", "b", "c", "d"]);
}

/// Every statement adds one row to each of two tables: by appending, or by rewriting the table from itself.
#[test]
fn writers_lose_no_row_and_readers_see_whole_statements() {
    const WRITERS: usize = 6;
    const STATEMENTS: usize = 12;
    let (_folder, store) = warehouse();
    create(&store, "a", "");
    create(&store, "b", "");
    let (root, done) = (store.root(), &AtomicBool::new(false));
    let write = |rewrites: bool| {
        let store = open(root);
        for _ in 0..STATEMENTS {
            let transaction = writing(&store, &["b", "a"]).unwrap();
            let mut changes = Vec::new();
            for table in ["a", "b"] {
                let (folder, mut rows) = (inside(&store, table), "row\n".to_owned());
                if rewrites {
                    rows += &contents(&list(&store, &transaction, table).unwrap().unwrap());
                    changes.push(Change::EmptyFolder { folder: folder.clone(), purge: false });
                }
                changes.push(add_rows(&transaction, &folder, &rows).unwrap());
            }
            transaction.commit(changes).unwrap();
        }
    };
    let read = |tables: [&str; 2]| {
        let store = open(root);
        while !done.load(Ordering::Relaxed) {
            let transaction = store.begin(FileSystem::default(), patient());
            let [first, second] = tables.map(|table| list(&store, &transaction, table).unwrap().unwrap());
            transaction.finish_listing();
            assert_eq!(contents(&first), contents(&second));
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| read(["a", "b"]));
        scope.spawn(|| read(["b", "a"]));
        let writers: Vec<_> = (0..WRITERS).map(|writer| scope.spawn(move || write(writer % 2 == 0))).collect();
        let outcomes: Vec<_> = writers.into_iter().map(|writer| writer.join()).collect();
        done.store(true, Ordering::Relaxed);
        assert!(outcomes.iter().all(Result::is_ok));
    });
    assert_rows(&store, "a", &"row\n".repeat(WRITERS * STATEMENTS));
}
