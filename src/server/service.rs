//! The calls of TCLIService, for one connection.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono_tz::Tz;
use combdb_engine::{Client, Monitor, Outcome, Session};
use combdb_hiveql::ast::{Command, Statement};
use combdb_hiveql::{parse_statement, split_script};
use combdb_thrift::{Binary, Thrift};
use combdb_types::Column;
use uuid::Uuid;

use crate::fault::{Fault, Result};
use crate::operation::{Operation, Operations, Page, Progress, ResultSet, Schema};
use crate::tcli::*;
use crate::wire::Message;
use crate::{Place, Shared, catalog, results};

/// Of `TProtocolVersion`: V6 is the first with rows by columns, and V10 is Hive 3's.
const PROTOCOLS: std::ops::RangeInclusive<i32> = 5..=9;

const MAX_OPERATIONS: usize = 256;
const MAX_PAGE_ROWS: i64 = 10_000;

/// How long a call waits for a running statement before it answers that it is running.
const PATIENCE: Duration = Duration::from_millis(250);

/// Of `TOperationType`.
const EXECUTE_STATEMENT: i32 = 0;

/// The `fetch_type` that asks for the log, and not for rows.
const FETCH_LOG: i16 = 1;

/// dbt-spark gives this whenever it opens a session, and it means nothing to Hive.
const MARK_OF_SPARK_CLIENT: &str = "spark.sql.ansi.enabled";

pub(crate) struct Service<'a> {
    shared: &'a Shared,
    sessions: Vec<OpenSession>,
    operations: Operations,
}

struct OpenSession {
    handle: TSessionHandle,
    session: Arc<Mutex<Session>>,
    operations: Vec<OpenOperation>,
    _place: Place,
}

struct OpenOperation {
    handle: TOperationHandle,
    operation: Operation,
}

impl<'a> Service<'a> {
    pub fn new(shared: &'a Shared, operations: Operations) -> Self {
        Self { shared, sessions: Vec::new(), operations }
    }

    /// The encoded reply to a call.
    pub fn answer(&mut self, call: &Message) -> io::Result<Vec<u8>> {
        match call.header.name.as_str() {
            "OpenSession" => respond(call, self.open_session(call.request())),
            "CloseSession" => respond(call, self.close_session(call.request())),
            "SetClientInfo" => respond(call, self.set_client_info(call.request())),
            "GetInfo" => respond(call, self.info(call.request())),
            "ExecuteStatement" => respond(call, self.execute(call.request())),
            "GetOperationStatus" => respond(call, self.status(call.request())),
            "GetResultSetMetadata" => respond(call, self.metadata(call.request())),
            "FetchResults" => respond(call, self.fetch(call.request())),
            "CancelOperation" => respond(call, self.cancel(call.request())),
            "CloseOperation" => respond(call, self.close_operation(call.request())),
            "GetQueryId" => call.reply(query_id(call.request())),
            method => match catalog::find(method) {
                Some(listing) => respond(call, self.list_catalog(listing, call.clone())),
                None => call.refusal(),
            },
        }
    }

    fn open_session(&mut self, request: TOpenSessionReq) -> Result<TOpenSessionResp> {
        let protocol = request.client_protocol.min(*PROTOCOLS.end());
        if !PROTOCOLS.contains(&protocol) {
            return Err(Fault::in_state("08004", "the client's protocol is older than V6, which came with Hive 0.13"));
        }
        let limit = self.shared.options.max_sessions;
        let full = || Fault::in_state("08004", format!("the server has its limit of {limit} sessions open"));
        let place = Place::take(&self.shared.sessions, limit).ok_or_else(full)?;
        let mut session = self.shared.warehouse.session()?;
        if request.configuration.iter().any(|(key, _)| key.ends_with(MARK_OF_SPARK_CLIENT)) {
            session.set_client(Client::Spark);
            session.set("hive.resultset.use.unique.column.names", "false")?;
        } else {
            session.set_client(Client::Hive);
        }
        for (key, value) in request.configuration {
            if key == "use:database" {
                session.execute(&format!("USE `{}`", value.replace('`', "``")))?;
            } else {
                session.set(key.strip_prefix("set:").unwrap_or(&key), &value)?;
            }
        }
        let (handle, session) = (TSessionHandle { session_id: new_id() }, Arc::new(Mutex::new(session)));
        self.sessions.push(OpenSession { handle: handle.clone(), session, operations: vec![], _place: place });
        let fetch_size = ("hive.server2.thrift.resultset.default.fetch.size".into(), "1000".into());
        Ok(TOpenSessionResp {
            status: TStatus::default(),
            server_protocol_version: protocol,
            session_handle: Some(handle),
            configuration: Some(vec![fetch_size]),
        })
    }

    fn session(&mut self, handle: &TSessionHandle) -> Result<&mut OpenSession> {
        let found = self.sessions.iter_mut().find(|open| open.handle == *handle);
        found.ok_or_else(|| Fault::in_state("08003", "Invalid SessionHandle: this connection has no such session"))
    }

    fn close_session(&mut self, request: SessionReq) -> Result<StatusResp> {
        self.session(&request.session_handle)?;
        self.sessions.retain(|open| open.handle != request.session_handle);
        Ok(StatusResp::default())
    }

    /// Nothing here shows a client's name, so it is not kept.
    fn set_client_info(&mut self, request: SessionReq) -> Result<StatusResp> {
        self.session(&request.session_handle)?;
        Ok(StatusResp::default())
    }

    /// The numbers are of `TGetInfoType`.
    fn info(&mut self, request: TGetInfoReq) -> Result<TGetInfoResp> {
        self.session(&request.session_handle)?;
        let info_value = match request.info_type {
            13 => info_text("Hive"),
            14 => info_text("\\"),
            17 => info_text("Apache Hive"),
            // Tools choose their SQL by this, so it is the Hive whose language this is.
            18 => info_text("3.1.3"),
            29 => info_text("`"),
            30 | 32 | 35 => TGetInfoValue { string_value: None, len_value: Some(128) },
            10006 => info_text(""),
            kind => return Err(Fault::in_state("HY096", format!("there is no information of type {kind}"))),
        };
        Ok(TGetInfoResp { status: TStatus::default(), info_value })
    }

    fn execute(&mut self, request: TExecuteStatementReq) -> Result<OperationResp> {
        let script = request.statement.ok_or_else(|| Fault::in_state("42000", "the statement is not UTF-8"))?;
        let statements = <[_; 1]>::try_from(split_script(&script));
        let [statement] = statements.map_err(|_| Fault::in_state("42000", "a call must hold exactly one statement"))?;
        let (text, overlay) = (statement.text.clone(), request.conf_overlay);
        let handle = &request.session_handle;
        let operation = self.start(handle, move |session, monitor| run_with(session, monitor, &text, &overlay))?;
        if let Ok(seconds @ 1..) = request.query_timeout.try_into() {
            operation.limit_time(Duration::from_secs(seconds))?;
        }
        let has_rows = match operation.wait(if request.run_async { PATIENCE } else { Duration::MAX }) {
            Progress::Failed(fault) => return Err(fault),
            Progress::Ready(schema) => schema.is_some(),
            Progress::Running => will_have_rows(&statement.text),
        };
        self.keep(handle, operation, EXECUTE_STATEMENT, has_rows)
    }

    fn list_catalog(&mut self, listing: &'static catalog::Call, call: Message) -> Result<OperationResp> {
        let SessionReq { session_handle } = call.request();
        let operation = self.start(&session_handle, move |session, _| listing.run(session, &call).map(Some))?;
        operation.schema()?;
        self.keep(&session_handle, operation, listing.operation_type, true)
    }

    fn start(
        &mut self,
        handle: &TSessionHandle,
        work: impl FnOnce(&mut Session, &Monitor) -> Result<Option<ResultSet>> + Send + 'static,
    ) -> Result<Operation> {
        let result_timeout = self.shared.options.result_timeout;
        let open = self.session(handle)?;
        if open.operations.len() >= MAX_OPERATIONS {
            // Many programs never close a cursor, so one with nothing left to give makes room.
            let spent = open.operations.iter().position(|kept| kept.operation.is_spent());
            let full = || Fault::new(format!("the session has its limit of {MAX_OPERATIONS} operations open"));
            open.operations.remove(spent.ok_or_else(full)?);
        }
        let session = open.session.clone();
        self.operations.start(session, result_timeout, work)
    }

    fn keep(
        &mut self,
        session: &TSessionHandle,
        operation: Operation,
        operation_type: i32,
        has_result_set: bool,
    ) -> Result<OperationResp> {
        let handle = TOperationHandle { operation_id: new_id(), operation_type, has_result_set };
        self.session(session)?.operations.push(OpenOperation { handle: handle.clone(), operation });
        Ok(OperationResp { status: TStatus::default(), operation_handle: handle })
    }

    fn open_operation(&self, handle: &TOperationHandle) -> Result<&OpenOperation> {
        let mut operations = self.sessions.iter().flat_map(|open| &open.operations);
        let found = operations.find(|open| open.handle.operation_id == handle.operation_id);
        found.ok_or_else(|| Fault::new("Invalid OperationHandle: this connection has no such operation"))
    }

    fn status(&self, request: OperationReq) -> Result<TGetOperationStatusResp> {
        let open = self.open_operation(&request.operation_handle)?;
        let (operation_state, has_result_set, failure) = match open.operation.wait(PATIENCE) {
            Progress::Running => (RUNNING_STATE, None, TStatus::default()),
            Progress::Ready(schema) => (FINISHED_STATE, Some(schema.is_some()), TStatus::default()),
            Progress::Failed(fault) => {
                let state = match fault.sql_state {
                    Fault::CANCELLED => CANCELED_STATE,
                    Fault::TIMED_OUT => TIMEDOUT_STATE,
                    _ => ERROR_STATE,
                };
                // JDBC's `executeAsync` asks until it is told whether there are rows, even of a failure.
                (state, Some(open.handle.has_result_set), fault.status())
            }
        };
        let (status, TStatus { sql_state, error_code, error_message, .. }) = (TStatus::default(), failure);
        Ok(TGetOperationStatusResp { status, operation_state, sql_state, error_code, error_message, has_result_set })
    }

    fn metadata(&self, request: OperationReq) -> Result<TGetResultSetMetadataResp> {
        let schema = self.open_operation(&request.operation_handle)?.operation.schema()?;
        let columns = schema.map(|schema| schema.columns).unwrap_or_default();
        Ok(TGetResultSetMetadataResp { status: TStatus::default(), schema: results::table_schema(columns) })
    }

    fn fetch(&self, request: TFetchResultsReq) -> Result<TFetchResultsResp> {
        let TFetchResultsReq { operation_handle, orientation, max_rows, fetch_type } = request;
        let operation = &self.open_operation(&operation_handle)?.operation;
        let page = if fetch_type == FETCH_LOG {
            let lines = operation.fetch_log(orientation == FETCH_FIRST);
            let (columns, batch) =
                catalog::table("operation_log", lines.into_iter().map(|line| vec![line.into()]).collect())?;
            Page { schema: Schema { columns, zone: Tz::UTC }, batches: vec![batch], first_row: 0, has_more: false }
        } else if orientation == FETCH_NEXT || orientation == FETCH_FIRST && operation.rows_fetched() == 0 {
            operation.fetch(if max_rows > 0 { max_rows.min(MAX_PAGE_ROWS) } else { MAX_PAGE_ROWS } as usize)?
        } else {
            return Err(Fault::in_state("HY106", "a result can be read only once, and only forwards"));
        };
        Ok(TFetchResultsResp {
            status: TStatus::default(),
            has_more_rows: page.has_more,
            results: results::row_set(&page)?,
        })
    }

    fn cancel(&self, request: OperationReq) -> Result<StatusResp> {
        self.open_operation(&request.operation_handle)?.operation.cancel();
        Ok(StatusResp::default())
    }

    fn close_operation(&mut self, request: OperationReq) -> Result<StatusResp> {
        let closed = self.open_operation(&request.operation_handle)?.handle.clone();
        self.sessions.iter_mut().for_each(|open| open.operations.retain(|kept| kept.handle != closed));
        Ok(StatusResp::default())
    }
}

fn respond(call: &Message, response: Result<impl Thrift>) -> io::Result<Vec<u8>> {
    let status = match response {
        Ok(response) => return call.reply(response),
        Err(fault) => fault.status(),
    };
    // Two responses must have their second field even when they fail.
    match call.header.name.as_str() {
        "OpenSession" => {
            call.reply(TOpenSessionResp { status, server_protocol_version: *PROTOCOLS.end(), ..Default::default() })
        }
        "GetInfo" => call.reply(TGetInfoResp { status, info_value: info_text("") }),
        _ => call.reply(StatusResp { status }),
    }
}

fn info_text(text: &str) -> TGetInfoValue {
    TGetInfoValue { string_value: Some(text.into()), len_value: None }
}

fn new_id() -> THandleIdentifier {
    let random = || Binary(Uuid::new_v4().into_bytes().into());
    THandleIdentifier { guid: random(), secret: random() }
}

fn query_id(request: OperationReq) -> TGetQueryIdResp {
    let guid = Uuid::from_slice(&request.operation_handle.operation_id.guid.0);
    TGetQueryIdResp { query_id: guid.unwrap_or_default().to_string() }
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
