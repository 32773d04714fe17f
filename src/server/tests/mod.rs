//! The service over a real socket. Hive's own clients are checked by `sql-tests/clients/`.

mod confinement;

use std::io::Read;

use combdb_engine::WarehouseOptions;
use combdb_thrift::{Thrift, structs};
use tempfile::TempDir;
use thrift::protocol::{TMessageIdentifier, TMessageType};

use super::*;
use crate::tcli::*;
use crate::wire::{Message, REQUEST, RESPONSE};

const LONG_RESULT: &str = "SELECT a.n FROM t a, t b";
const ENDLESS: &str = "SELECT sum(a.n ^ b.n ^ c.n ^ d.n) FROM t a, t b, t c, t d";
const THOUSAND_ROWS: &str = "CREATE TABLE t AS SELECT posexplode(split(space(999), ' ')) AS (n, blank)";

fn options() -> Options {
    let (result_timeout, session_timeout) = (Duration::from_secs(600), Duration::from_secs(600));
    let (password_file, tls) = Default::default();
    Options { host: "127.0.0.1".into(), port: 0, password_file, tls, max_sessions: 4, result_timeout, session_timeout }
}

/// A warehouse in the folder's `warehouse`, whose sessions may also use its `open`.
fn bind(folder: &TempDir, options: Options) -> io::Result<Server> {
    let confined_to = Some(vec![folder.path().join("open")]);
    let confined = WarehouseOptions { confined_to, throw_away: true, ..Default::default() };
    Server::bind(Warehouse::open_with(folder.path().join("warehouse"), confined).unwrap(), options)
}

fn start(options: Options) -> (TempDir, SocketAddr) {
    let folder = tempfile::tempdir().unwrap();
    let server = bind(&folder, options).unwrap();
    let address = server.address().unwrap();
    thread::spawn(|| server.run());
    (folder, address)
}

struct Client {
    socket: TcpStream,
    session: TSessionHandle,
}

impl Client {
    fn open(address: SocketAddr) -> Result<Self, String> {
        let mut client = Self { socket: TcpStream::connect(address).unwrap(), session: TSessionHandle::default() };
        let request = TOpenSessionReq { client_protocol: 9, configuration: vec![] };
        client.session = client.call::<TOpenSessionResp>("OpenSession", request)?.session_handle.unwrap();
        Ok(client)
    }

    fn send(&mut self, method: &str, request: impl Thrift) {
        let header = TMessageIdentifier::new(method, TMessageType::Call, 1);
        self.socket.write_all(&wire::encode(&header, REQUEST, request).unwrap()).unwrap();
    }

    /// The response, or its SQLSTATE and message.
    fn call<T: Thrift + Default>(&mut self, method: &str, request: impl Thrift) -> Result<T, String> {
        self.send(method, request);
        let reply = Message::read(io::BufReader::new(&self.socket)).map_err(|cause| cause.to_string())?;
        let StatusResp { status } = reply.body.field(RESPONSE);
        match status.error_message {
            Some(message) => Err(format!("{} {message}", status.sql_state.unwrap())),
            None => Ok(reply.body.field(RESPONSE)),
        }
    }

    fn call_on<T: Thrift + Default>(&mut self, method: &str, operation: &TOperationHandle) -> T {
        self.call(method, OperationReq { operation_handle: operation.clone() }).unwrap()
    }

    fn request(&self, statement: &str) -> TExecuteStatementReq {
        let (session_handle, statement) = (self.session.clone(), Some(statement.into()));
        TExecuteStatementReq { session_handle, statement, ..Default::default() }
    }

    fn execute_with(
        &mut self,
        statement: &str,
        set: fn(&mut TExecuteStatementReq),
    ) -> Result<TOperationHandle, String> {
        let mut request = self.request(statement);
        set(&mut request);
        Ok(self.call::<OperationResp>("ExecuteStatement", request)?.operation_handle)
    }

    fn execute(&mut self, statement: &str) -> Result<TOperationHandle, String> {
        self.execute_with(statement, |_| {})
    }

    fn fetch(&mut self, operation: &TOperationHandle, max_rows: i64) -> Result<Vec<TColumn>, String> {
        let request = TFetchResultsReq { operation_handle: operation.clone(), max_rows, ..Default::default() };
        Ok(self.call::<TFetchResultsResp>("FetchResults", request)?.results.columns)
    }

    fn strings(&mut self, operation: &TOperationHandle, column: usize) -> Vec<String> {
        let column = self.fetch(operation, 1000).unwrap().remove(column).string_val.unwrap();
        column.values.iter().map(|value| String::from_utf8(value.into()).unwrap()).collect()
    }
}

#[test]
fn rows_come_in_pages_with_their_nulls() {
    let (_folder, address) = start(options());
    let mut client = Client::open(address).unwrap();
    let query = "SELECT n, CAST(0.1 AS FLOAT) FROM (SELECT explode(array(1, NULL, 3)) AS n) t;";
    let operation = client.execute(query).unwrap();
    let page = client.fetch(&operation, 2).unwrap();
    let (ints, floats) = (page[0].i32_val.as_ref().unwrap(), page[1].double_val.as_ref().unwrap());
    assert_eq!((ints.values[0], &ints.nulls.0[..], &floats.values[..]), (1, &[0b10][..], &[0.1, 0.1][..]));
    let later_pages = [(); 2].map(|()| client.fetch(&operation, 2).unwrap().remove(0).i32_val.unwrap().values);
    assert_eq!(later_pages, [vec![3], vec![]]);
    assert!(client.execute("SELECT * FROM nope").unwrap_err().starts_with("42S02 "));
}

#[test]
fn sessions_are_separate_and_limited() {
    let (_folder, address) = start(Options { max_sessions: 2, ..options() });
    let (mut first, mut second) = (Client::open(address).unwrap(), Client::open(address).unwrap());
    assert!(Client::open(address).err().unwrap().contains("limit of 2 sessions"));
    first.execute("SET a=1").unwrap();
    let overlaid = second.execute_with("SET a", |request| request.conf_overlay.push(("a".into(), "2".into()))).unwrap();
    let plain = second.execute("SET a").unwrap();
    assert_eq!([second.strings(&overlaid, 0), second.strings(&plain, 0)], [["a=2"], ["a is undefined"]]);
    assert!(first.fetch(&plain, 1).unwrap_err().contains("Invalid OperationHandle"));
    second.call::<StatusResp>("CloseSession", SessionReq { session_handle: second.session.clone() }).unwrap();
    assert!(Client::open(address).is_ok());
}

#[test]
fn statements_can_be_cancelled_or_timed_out() {
    let (_folder, address) = start(options());
    let mut client = Client::open(address).unwrap();
    client.execute(THOUSAND_ROWS).unwrap();
    let operation = client.execute_with(ENDLESS, |request| request.run_async = true).unwrap();
    client.call_on::<StatusResp>("CancelOperation", &operation);
    assert!(client.fetch(&operation, 1).unwrap_err().starts_with("HY008 "));
    assert!(client.execute_with(ENDLESS, |request| request.query_timeout = 1).unwrap_err().starts_with("HYT00 "));
}

#[test]
fn a_failed_operation_says_whether_it_has_rows() {
    let (_folder, address) = start(options());
    let mut client = Client::open(address).unwrap();
    client.execute(THOUSAND_ROWS).unwrap();
    for (statement, has_rows) in [(ENDLESS.to_owned(), true), (format!("CREATE TABLE u AS {ENDLESS}"), false)] {
        let operation = client.execute_with(&statement, |request| request.run_async = true).unwrap();
        client.call_on::<StatusResp>("CancelOperation", &operation);
        client.fetch(&operation, 1).unwrap_err();
        let status: TGetOperationStatusResp = client.call_on("GetOperationStatus", &operation);
        assert_eq!((status.operation_state, status.has_result_set), (CANCELED_STATE, Some(has_rows)));
    }
}

#[test]
fn a_disconnect_cancels_a_call_that_waits() {
    let (_folder, address) = start(options());
    let (mut reader, mut leaver) = (Client::open(address).unwrap(), Client::open(address).unwrap());
    reader.execute(THOUSAND_ROWS).unwrap();
    let unread = reader.execute(LONG_RESULT).unwrap();
    let mut wait_for_writer = |is_there: bool| loop {
        let locks = reader.execute("SHOW LOCKS").unwrap();
        if reader.strings(&locks, 1).contains(&"EXCLUSIVE".to_owned()) == is_there {
            break;
        }
        thread::sleep(Duration::from_millis(10));
    };
    leaver.send("ExecuteStatement", leaver.request("DROP TABLE t PURGE"));
    wait_for_writer(true);
    // Bytes that the server has not read must not hide the end.
    leaver.send("CloseSession", SessionReq { session_handle: leaver.session.clone() });
    drop(leaver);
    wait_for_writer(false);
    reader.call_on::<StatusResp>("CloseOperation", &unread);
    reader.execute("SELECT * FROM t").unwrap();
}

#[test]
fn wide_rows_come_in_short_pages() {
    let (_folder, address) = start(options());
    let mut client = Client::open(address).unwrap();
    client.execute(THOUSAND_ROWS).unwrap();
    let operation = client.execute("SELECT concat(n, space(1000000)) FROM t WHERE n < 40").unwrap();
    let pages = [(); 3].map(|()| client.strings(&operation, 0).len());
    assert_eq!(pages, [34, 6, 0]);
}

#[test]
fn cancelled_joins_give_their_threads_back() {
    let (_folder, address) = start(options());
    let mut client = Client::open(address).unwrap();
    client.execute(THOUSAND_ROWS).unwrap();
    for _ in 0..std::thread::available_parallelism().unwrap().get() {
        let operation = client.execute_with(ENDLESS, |request| request.run_async = true).unwrap();
        std::thread::sleep(Duration::from_millis(100));
        client.call_on::<StatusResp>("CancelOperation", &operation);
    }
    let count = client
        .execute_with("SELECT cast(count(*) AS STRING) FROM t a, t b", |request| request.query_timeout = 30)
        .unwrap();
    assert_eq!(client.strings(&count, 0), ["1000000"]);
}

#[test]
fn an_unread_result_gives_up_its_tables() {
    let (_folder, address) = start(Options { result_timeout: Duration::from_millis(200), ..options() });
    let mut client = Client::open(address).unwrap();
    client.execute(THOUSAND_ROWS).unwrap();
    let operation = client.execute(LONG_RESULT).unwrap();
    client.execute("DROP TABLE t").unwrap();
    let error = std::iter::repeat_with(|| client.fetch(&operation, 1)).find_map(Result::err);
    assert!(error.unwrap().contains("the result was closed"));
}

#[test]
fn catalog_calls_list_tables_and_columns() {
    let (_folder, address) = start(options());
    let mut client = Client::open(address).unwrap();
    client.execute("CREATE TABLE a_b (id INT, PRIMARY KEY (id) DISABLE) PARTITIONED BY (price DECIMAL(5,2))").unwrap();
    client.execute("CREATE VIEW axb AS SELECT 1").unwrap();
    // These calls all have a name in the same field.
    structs! { NamedReq { 1 session_handle: TSessionHandle, 4 name: String } }
    let mut list = |method, name: &str, column| {
        let request = NamedReq { session_handle: client.session.clone(), name: name.into() };
        let response: OperationResp = client.call(method, request).unwrap();
        client.strings(&response.operation_handle, column)
    };
    assert_eq!(list("GetTables", "a_b", 3), ["TABLE", "VIEW"]);
    assert_eq!(list("GetColumns", "a\\_b", 5), ["INT", "DECIMAL(5,2)"]);
    assert_eq!(list("GetPrimaryKeys", "a_b", 3), ["id"]);
    assert_eq!(list("GetFunctions", "regexp\\_rep%", 2), ["regexp_replace"]);
    assert_eq!(list("GetTypeInfo", "", 0).len(), 22);
}

#[test]
fn clients_stay_inside_the_allowed_folders() {
    let (folder, address) = start(options());
    let root = folder.path().display();
    std::fs::create_dir(folder.path().join("open")).unwrap();
    for name in ["open/rows", "private"] {
        std::fs::write(folder.path().join(name), "1\n").unwrap();
    }
    std::os::unix::fs::symlink(folder.path().join("private"), folder.path().join("open/link")).unwrap();
    let mut client = Client::open(address).unwrap();
    client.execute("CREATE TABLE t (a INT)").unwrap();
    let load = |path: &str| format!("LOAD DATA LOCAL INPATH '{root}/{path}' INTO TABLE t");
    client.execute(&load("open/rows")).unwrap();
    for statement in [
        load("private"),
        load("open/../private"),
        load("open/link"),
        load("open"),
        load("warehouse/_meta"),
        format!("CREATE EXTERNAL TABLE u (a INT) LOCATION '{root}'"),
        format!("INSERT OVERWRITE LOCAL DIRECTORY '{root}/out' SELECT 1"),
        format!("SET hive.exec.local.scratchdir={root}"),
        format!("SOURCE {root}/open/rows"),
        format!("dfs -ls {root}/open"),
        "!true".to_owned(),
        "SELECT TRANSFORM (1) USING 'cat'".to_owned(),
    ] {
        let error = client.execute(&statement).unwrap_err();
        assert!(error.contains("not allowed"), "{statement}: {error}");
    }
    assert!(client.execute(&load("open/l*")).unwrap_err().contains("No files matching"));
    let operation = client.execute("SELECT '${env:PATH}'").unwrap();
    assert_eq!(client.strings(&operation, 0), ["${env:PATH}"]);
}

/// Whether SASL PLAIN succeeds.
fn log_in(address: SocketAddr, credentials: &str) -> bool {
    let mut socket = TcpStream::connect(address).unwrap();
    let header = [2, 0, 0, 0, credentials.len() as u8];
    socket.write_all(&[b"\x01\0\0\0\x05PLAIN", &header[..], credentials.as_bytes()].concat()).unwrap();
    let mut status = [0];
    socket.read_exact(&mut status).unwrap();
    status == [5]
}

#[test]
fn without_passwords_only_the_servers_account_is_let_in() {
    let (folder, address) = start(options());
    assert!(log_in(address, "\0anyone\0anything"));
    let mut anothers = bind(&folder, options()).unwrap();
    Arc::get_mut(&mut anothers.shared).unwrap().admission = Admission::Account(accounts::own_account().unwrap() + 1);
    let address = anothers.address().unwrap();
    thread::spawn(|| anothers.run());
    assert!(!log_in(address, "\0anyone\0anything"));
    assert!(Client::open(address).is_err());
}

#[test]
fn a_password_file_is_enforced() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("# users\n{}\n", password_line("ann", "secret").unwrap())).unwrap();
    let (_folder, address) = start(Options { password_file: Some(file.path().into()), ..options() });
    let log_in = |credentials| log_in(address, credentials);
    assert_eq!(["\0ann\0secret", "\0ann\0wrong", "\0bob\0secret", "ann"].map(log_in), [true, false, false, false]);
    assert!(Client::open(address).is_err());
}

#[test]
fn other_addresses_need_passwords_and_tls() {
    let error = bind(&tempfile::tempdir().unwrap(), Options { host: "0.0.0.0".into(), ..options() }).err().unwrap();
    assert!(error.to_string().contains("needs --password-file"), "{error}");
}
