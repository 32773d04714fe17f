//! The calls of TCLIService, for one connection.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono_tz::Tz;
use combdb_engine::{Monitor, Outcome, Session};
use combdb_hiveql::ast::{Command, Statement};
use combdb_hiveql::{parse_statement, split_script};
use combdb_types::Column;
use uuid::Uuid;

use crate::fault::{Fault, Result, success};
use crate::operation::{Operation, Operations, Page, Progress, ResultSet, Schema};
use crate::wire::{Value, fields};
use crate::{Place, Shared, catalog, results};

/// Of `TProtocolVersion`: V6 is the first with rows by columns, and V10 is Hive 3's.
const PROTOCOLS: std::ops::RangeInclusive<i64> = 5..=9;

const MAX_OPERATIONS: usize = 256;
const MAX_PAGE_ROWS: i64 = 10_000;

/// How long a call waits for a running statement before it answers that it is running.
const PATIENCE: Duration = Duration::from_millis(250);

/// Of `TFetchOrientation`.
const FETCH_NEXT: i64 = 0;
const FETCH_FIRST: i64 = 4;

pub(crate) struct Service<'a> {
    shared: &'a Shared,
    sessions: Vec<OpenSession>,
    operations: Operations,
}

struct OpenSession {
    /// Its `THandleIdentifier`.
    id: Value,
    session: Arc<Mutex<Session>>,
    operations: Vec<OpenOperation>,
    _place: Place,
}

struct OpenOperation {
    id: Value,
    operation: Operation,
    /// What its handle says.
    has_rows: bool,
}

/// The fields of a response that come after its status.
type Response = Vec<(i16, Value)>;

impl<'a> Service<'a> {
    pub fn new(shared: &'a Shared, operations: Operations) -> Self {
        Self { shared, sessions: Vec::new(), operations }
    }

    /// The response to a call, or `None` if there is no such method.
    pub fn answer(&mut self, method: &str, request: &Value) -> Option<Value> {
        let response = match method {
            "OpenSession" => self.open_session(request),
            "CloseSession" => self.close_session(request),
            "SetClientInfo" => self.session(request).map(|_| vec![]),
            "GetInfo" => self.session(request).and_then(|_| info(request.field(2).integer())),
            "ExecuteStatement" => self.execute(request),
            "GetOperationStatus" => self.open_operation(request).map(status),
            "GetResultSetMetadata" => self.operation(request).and_then(metadata),
            "FetchResults" => self.operation(request).and_then(|operation| fetch(operation, request)),
            "CancelOperation" => self.operation(request).map(Operation::cancel).map(|()| vec![]),
            "CloseOperation" => self.close_operation(request),
            "GetQueryId" => return Some(fields([(1, query_id(request).as_str().into())])),
            _ => self.list_catalog(catalog::find(method)?, request),
        };
        // These two responses must have their second field even when they fail.
        let required = match method {
            "OpenSession" => Some(Value::I32(*PROTOCOLS.end() as i32)),
            "GetInfo" => Some(fields([(1, "".into())])),
            _ => None,
        };
        let (status, rest) = match response {
            Ok(rest) => (success(), rest),
            Err(fault) => (fault.status(), required.map(|value| (2, value)).into_iter().collect()),
        };
        Some(Value::Struct([(1, status)].into_iter().chain(rest).collect()))
    }

    fn open_session(&mut self, request: &Value) -> Result<Response> {
        let protocol = request.field(1).integer().min(*PROTOCOLS.end());
        if !PROTOCOLS.contains(&protocol) {
            return Err(Fault::in_state("08004", "the client's protocol is older than V6, which came with Hive 0.13"));
        }
        let limit = self.shared.options.max_sessions;
        let full = || Fault::in_state("08004", format!("the server has its limit of {limit} sessions open"));
        let place = Place::take(&self.shared.sessions, limit).ok_or_else(full)?;
        let mut session = self.shared.warehouse.session()?;
        for (key, value) in request.field(4).text_pairs() {
            if key == "use:database" {
                session.execute(&format!("USE `{}`", value.replace('`', "``")))?;
            } else {
                session.set(key.strip_prefix("set:").unwrap_or(&key), &value)?;
            }
        }
        let id = new_id();
        let handle = fields([(1, id.clone())]);
        self.sessions.push(OpenSession {
            id,
            session: Arc::new(Mutex::new(session)),
            operations: vec![],
            _place: place,
        });
        let fetch_size = ("hive.server2.thrift.resultset.default.fetch.size".into(), "1000".into());
        Ok(vec![(2, Value::I32(protocol as i32)), (3, handle), (4, Value::Map(vec![fetch_size]))])
    }

    /// The session whose handle is the request's first field.
    fn session(&mut self, request: &Value) -> Result<&mut OpenSession> {
        let found = self.sessions.iter_mut().find(|open| is_named(request, &open.id));
        found.ok_or_else(|| Fault::in_state("08003", "Invalid SessionHandle: this connection has no such session"))
    }

    fn close_session(&mut self, request: &Value) -> Result<Response> {
        self.session(request)?;
        self.sessions.retain(|open| !is_named(request, &open.id));
        Ok(vec![])
    }

    /// The operation whose handle is the request's first field.
    fn open_operation(&self, request: &Value) -> Result<&OpenOperation> {
        let found = self.sessions.iter().flat_map(|open| &open.operations).find(|open| is_named(request, &open.id));
        found.ok_or_else(|| Fault::new("Invalid OperationHandle: this connection has no such operation"))
    }

    fn operation(&self, request: &Value) -> Result<&Operation> {
        self.open_operation(request).map(|open| &open.operation)
    }

    fn close_operation(&mut self, request: &Value) -> Result<Response> {
        self.operation(request)?;
        self.sessions.iter_mut().for_each(|open| open.operations.retain(|kept| !is_named(request, &kept.id)));
        Ok(vec![])
    }

    fn execute(&mut self, request: &Value) -> Result<Response> {
        let script = request.field(2).text().ok_or_else(|| Fault::in_state("42000", "the statement is not UTF-8"))?;
        let statements = <[_; 1]>::try_from(split_script(script));
        let [statement] = statements.map_err(|_| Fault::in_state("42000", "a call must hold exactly one statement"))?;
        let (text, overlay) = (statement.text.clone(), request.field(3).text_pairs());
        let operation = self.start(request, move |session, monitor| run_with(session, monitor, &text, &overlay))?;
        if let Ok(seconds @ 1..) = request.field(5).integer().try_into() {
            operation.limit_time(Duration::from_secs(seconds))?;
        }
        let has_rows =
            match operation.wait(if *request.field(4) == Value::Bool(true) { PATIENCE } else { Duration::MAX }) {
                Progress::Failed(fault) => return Err(fault),
                Progress::Ready(schema) => schema.is_some(),
                Progress::Running => will_have_rows(&statement.text),
            };
        self.keep(request, operation, 0, has_rows)
    }

    fn list_catalog(&mut self, call: &'static catalog::Call, request: &Value) -> Result<Response> {
        let arguments = request.clone();
        let operation = self.start(request, move |session, _| call.run(session, &arguments).map(Some))?;
        operation.schema()?;
        self.keep(request, operation, call.operation_type, true)
    }

    fn start(
        &mut self,
        request: &Value,
        work: impl FnOnce(&mut Session, &Monitor) -> Result<Option<ResultSet>> + Send + 'static,
    ) -> Result<Operation> {
        let result_timeout = self.shared.options.result_timeout;
        let open = self.session(request)?;
        if open.operations.len() >= MAX_OPERATIONS {
            // Many programs never close a cursor, so one with nothing left to give makes room.
            let spent = open.operations.iter().position(|kept| kept.operation.is_spent());
            let full = || Fault::new(format!("the session has its limit of {MAX_OPERATIONS} operations open"));
            open.operations.remove(spent.ok_or_else(full)?);
        }
        let session = open.session.clone();
        self.operations.start(session, result_timeout, work)
    }

    /// Answers with a `TOperationHandle`.
    fn keep(&mut self, request: &Value, operation: Operation, operation_type: i32, has_rows: bool) -> Result<Response> {
        let id = new_id();
        self.session(request)?.operations.push(OpenOperation { id: id.clone(), operation, has_rows });
        Ok(vec![(2, fields([(1, id), (2, Value::I32(operation_type)), (3, Value::Bool(has_rows))]))])
    }
}

fn new_id() -> Value {
    let random = || Value::Bytes(Uuid::new_v4().into_bytes().into());
    fields([(1, random()), (2, random())])
}

fn is_named(request: &Value, id: &Value) -> bool {
    let given = request.field(1).field(1);
    given.field(1) == id.field(1) && given.field(2) == id.field(2)
}

fn query_id(request: &Value) -> String {
    let Value::Bytes(guid) = request.field(1).field(1).field(1) else { return String::new() };
    Uuid::from_slice(guid).unwrap_or_default().to_string()
}

/// Runs a statement with some settings in force for it alone.
fn run_with(
    session: &mut Session,
    monitor: &Monitor,
    text: &str,
    overlay: &[(String, String)],
) -> Result<Option<ResultSet>> {
    let before: Vec<_> = overlay.iter().map(|(key, _)| (key, session.setting(key).map(str::to_owned))).collect();
    let applied = overlay.iter().try_for_each(|(key, value)| session.set(key, value));
    let outcome = applied.and_then(|()| session.execute_watched(text, monitor));
    for (key, value) in before {
        match value {
            Some(value) => session.set(key, &value)?,
            None => session.reset(key),
        }
    }
    match outcome? {
        Outcome::Done => Ok(None),
        Outcome::Rows(rows) => {
            let labelled = rows.columns().iter().zip(rows.labels());
            let columns = labelled.map(|(column, label)| Column::new(label, column.ty.clone())).collect();
            Ok(Some(ResultSet { columns, batches: Box::new(rows.map(|batch| Ok(batch?))) }))
        }
        _ => Err(Fault::in_state("42000", "this command works only at the command line")),
    }
}

/// For a statement that is still running. Clients ask again with its status.
fn will_have_rows(text: &str) -> bool {
    match parse_statement(text) {
        Ok(Statement::Command(command)) => matches!(command, Command::ListSettings { .. } | Command::ShowSetting(_)),
        Ok(statement) => matches!(
            statement,
            Statement::Query(_)
                | Statement::Explain(_)
                | Statement::Show(_)
                | Statement::Describe(_)
                | Statement::CompareStorage(_)
        ),
        // It has variables.
        Err(_) => true,
    }
}

/// A `TGetInfoValue`, by the number of its `TGetInfoType`.
fn info(kind: i64) -> Result<Response> {
    let value = match kind {
        13 => (1, "Hive".into()),
        14 => (1, "\\".into()),
        17 => (1, "Apache Hive".into()),
        // Tools choose their SQL by this, so it is the Hive whose language this is.
        18 => (1, "3.1.3".into()),
        29 => (1, "`".into()),
        30 | 32 | 35 => (6, Value::I64(128)),
        10006 => (1, "".into()),
        _ => return Err(Fault::in_state("HY096", format!("there is no information of type {kind}"))),
    };
    Ok(vec![(2, fields([value]))])
}

/// The numbers are of `TOperationState`.
fn status(open: &OpenOperation) -> Response {
    match open.operation.wait(PATIENCE) {
        Progress::Running => vec![(2, Value::I32(1))],
        Progress::Ready(schema) => vec![(2, Value::I32(2)), (9, Value::Bool(schema.is_some()))],
        Progress::Failed(Fault { sql_state, code, message }) => {
            let state = match sql_state {
                Fault::CANCELLED => 3,
                Fault::TIMED_OUT => 8,
                _ => 5,
            };
            // JDBC's `executeAsync` asks until it is told whether there are rows, even of a failure.
            let has_rows = (9, Value::Bool(open.has_rows));
            vec![
                (2, Value::I32(state)),
                (3, sql_state.into()),
                (4, Value::I32(code)),
                (5, message.as_str().into()),
                has_rows,
            ]
        }
    }
}

fn metadata(operation: &Operation) -> Result<Response> {
    let columns = operation.schema()?.map(|schema| schema.columns).unwrap_or_default();
    Ok(vec![(2, results::table_schema(&columns))])
}

fn fetch(operation: &Operation, request: &Value) -> Result<Response> {
    let (orientation, wants_log) = (request.field(2).integer(), request.field(4).integer() == 1);
    let page = if wants_log {
        let lines = operation.fetch_log(orientation == FETCH_FIRST);
        let (columns, batch) =
            catalog::table("operation_log", lines.into_iter().map(|line| vec![line.into()]).collect())?;
        Page { schema: Schema { columns, zone: Tz::UTC }, batches: vec![batch], first_row: 0, has_more: false }
    } else if orientation == FETCH_NEXT || orientation == FETCH_FIRST && operation.rows_fetched() == 0 {
        let max_rows = request.field(3).integer();
        operation.fetch(if max_rows > 0 { max_rows.min(MAX_PAGE_ROWS) } else { MAX_PAGE_ROWS } as usize)?
    } else {
        return Err(Fault::in_state("HY106", "a result can be read only once, and only forwards"));
    };
    Ok(vec![(2, Value::Bool(page.has_more)), (3, results::row_set(&page)?)])
}
