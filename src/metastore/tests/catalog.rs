use super::*;

#[test]
fn reading_writes_nothing() {
    let (folder, store) = warehouse();
    assert_eq!(select(&store, "t").unwrap(), None);
    assert_eq!(store.database_names().unwrap(), [DEFAULT_DATABASE]);
    assert!(!store.root().exists());

    create(&open(store.root()), "t", "1\n");
    let before = tree(folder.path());
    assert_rows(&store, "t", "1\n");
    assert_eq!(tree(folder.path()), before);
}

#[test]
fn a_warehouse_can_be_moved() {
    let (_folder, store) = warehouse();
    create(&store, "t", "1\n");
    create(&store, "dropped", "2\n");
    commit(&store, &["dropped"], vec![Change::DropTable { name: name("dropped"), purge: false }]).unwrap();
    fs::rename(store.root(), path(&beside(&store, "moved"))).unwrap();

    let store = open(path(&beside(&store, "moved")));
    commit(&store, &["dropped"], vec![Change::UndropTable(name("dropped"))]).unwrap();
    assert_rows(&store, "t", "1\n");
    assert_rows(&store, "dropped", "2\n");
}

#[test]
fn a_temporary_table_hides_a_permanent_one_and_dies_with_its_session() {
    let (_folder, store) = warehouse();
    create(&store, "t", "permanent\n");
    let session = open(store.root());
    let location = session.default_location(&name("t"), true).unwrap();
    let table = Table { temporary: true, location: location.clone(), ..definition(&session, "t") };
    commit(&session, &["t"], vec![Change::CreateTable(table)]).unwrap();
    insert(&session, "t", "temporary\n").unwrap();
    insert(&store, "t", "more\n").unwrap();
    assert_rows(&session, "t", "temporary\n");
    assert_rows(&store, "t", "permanent\nmore\n");
    drop(session);
    assert!(!path(&location).exists());
}

#[test]
fn partitions_keep_their_own_storage_and_location() {
    let (_folder, store) = warehouse();
    let table = partitioned(definition(&store, "t"));
    let mut partitions: Vec<_> = ["10", "9", "a/b=c"].map(|value| table.new_partition(vec![value.into()])).into();
    partitions[0].location = beside(&store, "elsewhere");
    Arc::make_mut(&mut partitions[1].storage).serde = "other".into();
    let put = Change::PutPartitions { table: name("t"), partitions: partitions.clone() };
    commit(&store, &["t"], vec![Change::CreateTable(table.clone()), put]).unwrap();
    let load = |table: &Table| store.partitions(table, &store.partition_values(table).unwrap()).unwrap();
    assert_eq!(load(&table), partitions);

    let renamed = partitioned(definition(&store, "u"));
    commit(&store, &["t", "u"], vec![Change::MoveTable { name: name("t"), table: renamed.clone() }]).unwrap();
    partitions[1].location = inside(&store, "u/p=9");
    partitions[2].location = inside(&store, "u/p=a%2Fb%3Dc");
    assert_eq!(load(&renamed), partitions);

    let relocated = Table { location: beside(&store, "new"), ..renamed };
    commit(&store, &["u"], vec![Change::AlterTable { name: name("u"), table: relocated.clone() }]).unwrap();
    assert_eq!(load(&relocated), partitions);
}

#[test]
fn a_newer_layout_is_refused() {
    let (_folder, store) = warehouse();
    create(&store, "t", "1\n");
    rusqlite::Connection::open(store.folders().catalog()).unwrap().pragma_update(None, "user_version", 4).unwrap();
    assert_refused(Metastore::open(setup(store.root(), Durability::Synced)), "layout version 4");
}

#[test]
fn a_type_that_could_not_be_read_back_is_refused() {
    let (_folder, store) = warehouse();
    let create_nested = |levels: usize| {
        let mut table = definition(&store, &format!("t{levels}"));
        let nested = (0..levels).fold(HiveType::Int, |inner, _| HiveType::Struct(vec![Column::new("f", inner)]));
        Arc::make_mut(&mut table.storage).columns[0].ty = nested;
        commit(&store, &[], vec![Change::CreateTable(table)])
    };
    create_nested(40).unwrap();
    assert!(store.table(&name("t40")).unwrap().is_some());
    assert_refused(create_nested(50), "nested too deeply");
}

/// Warehouses hold this text: renaming a field or a type's variant needs a new layout version.
#[test]
fn the_released_layout_of_a_definition_stays_readable() {
    let text = r#"{"kind":{"view":{"original_text":"a","expanded_text":"b","database":"c"}},"storage":{"columns":[
        {"name":"a","type":{"Union":["Void","Boolean","TinyInt","SmallInt","Int","BigInt","Float","Double",
        {"Decimal":{"precision":5,"scale":2}},"String",{"Varchar":3},{"Char":4},"Binary","Date","Timestamp",
        "TimestampLocalTz","IntervalYearMonth","IntervalDayTime",{"Array":"Int"},{"Map":["Int","Int"]},
        {"Struct":[{"name":"f","ty":"Int"}]}]},"comment":"价格"}],"input_format":"i","output_format":"o","serde":"s",
        "serde_properties":{"k":"v"},"buckets":{"count":2,"columns":["a"],"sorted_by":[{"name":"a","ascending":true}]},
        "skew":{"columns":["a"],"values":[["1"]],"stored_as_directories":false}},
        "partition_columns":[{"name":"p","type":"String"}],"constraints":[{"name":"c","kind":{"default":"1"},
        "columns":["a"],"enabled":true,"validated":false,"rely":true}],"properties":{"k":"v"},"owner":"o","created":1,
        "last_write_id":2}"#;
    let table: Table = serde_json::from_str(text).unwrap();
    assert_eq!(serde_json::to_string(&table).unwrap(), text.split_whitespace().collect::<String>());
}
