//! Carries calls to a metastore, in Thrift's binary protocol over a plain socket.

use std::cell::RefCell;
use std::collections::HashSet;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use combdb_remote::IsCancelled;
use combdb_threads::lock;
use combdb_thrift::thrift::protocol::{TMessageIdentifier, TMessageType, TOutputProtocol};
use combdb_thrift::{Limits, Message, Thrift, Value, Writer, thrift};
use itertools::Itertools;

use crate::error::refuse;
use crate::{Error, Result};

const CONNECT_LIMIT: Duration = Duration::from_secs(3);
const GREETING_LIMIT: Duration = Duration::from_secs(6);
/// A call may rightly take minutes. So after each such silence, a second connection checks that the metastore lives.
const SILENCE: Duration = Duration::from_secs(3);
const CANCEL_CHECK: Duration = Duration::from_millis(50);
/// Some repeat a whole record.
const LONGEST_MESSAGE: usize = 300;
const MOST_IDLE: usize = 8;
const REPLY_LIMITS: Limits = Limits { bytes: 1 << 30, values: 50_000_000 };
/// The type of the `TApplicationException` for a call that the server lacks.
const UNKNOWN_METHOD: i32 = 1;

#[derive(Debug)]
pub(crate) enum Failure {
    /// The metastore answered with the exception that has this place in the call's `throws`, or with 0 for another.
    Refused {
        place: i16,
        message: String,
    },
    /// This version lacks the call.
    Unknown(&'static str),
    /// The call was not sent.
    Unreachable(String),
    /// The call may have taken effect.
    Lost(String),
    Cancelled,
}

pub(super) type Answer<T> = std::result::Result<T, Failure>;

/// A value of any type, in a list of arguments.
pub(super) trait Argument {
    fn write_as(&self, id: i16, out: &mut Writer) -> thrift::Result<()>;
}

impl<T: Thrift> Argument for T {
    fn write_as(&self, id: i16, out: &mut Writer) -> thrift::Result<()> {
        self.write_field(id, out)
    }
}

pub(super) struct Server {
    pub uris: String,
    /// Each is `HOST:PORT`.
    addresses: Vec<String>,
    pub user: String,
    idle: Mutex<Vec<TcpStream>>,
    unknown_calls: Mutex<HashSet<&'static str>>,
}

impl Server {
    pub fn new(uris: &str, user: String) -> Result<Self> {
        let address = |uri: &str| {
            let address = uri.trim().strip_prefix("thrift://")?.trim_end_matches('/');
            let (host, port) = address.rsplit_once(':')?;
            let is_host = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_[]:".contains(c));
            (is_host && port.parse::<u16>().is_ok()).then(|| address.to_ascii_lowercase())
        };
        let Some(addresses) = uris.split(',').map(address).collect() else {
            return refuse(format!("'{uris}' is not the address of a metastore, such as thrift://HOST:9083"));
        };
        Ok(Self { uris: uris.to_owned(), addresses, user, idle: Mutex::default(), unknown_calls: Mutex::default() })
    }

    /// Names the metastore in a folder's name.
    pub fn key(&self) -> String {
        self.addresses.iter().sorted().join(",")
    }

    fn connect(&self) -> io::Result<TcpStream> {
        first_success(&self.addresses, |address| self.greet(address.as_str()))
    }

    /// The greeting names the user, for whom the metastore then makes folders and checks permissions.
    fn greet(&self, address: impl ToSocketAddrs) -> io::Result<TcpStream> {
        let socket = first_success(address.to_socket_addrs()?, |it| TcpStream::connect_timeout(&it, CONNECT_LIMIT))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(CANCEL_CHECK))?;
        socket.set_write_timeout(Some(GREETING_LIMIT))?;
        let start = Instant::now();
        let keeps_waiting = || match start.elapsed() < GREETING_LIMIT {
            true => Ok(()),
            false => Err(io::Error::new(ErrorKind::TimedOut, format!("it has not answered in {GREETING_LIMIT:?}"))),
        };
        let greeting = encoded("set_ugi", &[&self.user, &Vec::<String>::new()])?;
        match exchange(&socket, &greeting, keeps_waiting) {
            Ok(_) => Ok(socket),
            Err(cause) if cause.kind() == ErrorKind::TimedOut => Err(cause),
            Err(cause) => Err(io::Error::other(format!(
                "{cause}. It is no metastore, or it needs Kerberos or TLS, which combdb does not support"
            ))),
        }
    }
}

fn first_success<I, T>(
    items: impl IntoIterator<Item = I>,
    mut attempt: impl FnMut(I) -> io::Result<T>,
) -> io::Result<T> {
    let mut outcome = Err(io::Error::other("its name has no address"));
    for item in items {
        outcome = attempt(item);
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

fn encoded(name: &str, arguments: &[&dyn Argument]) -> io::Result<Vec<u8>> {
    combdb_thrift::encode(&TMessageIdentifier::new(name, TMessageType::Call, 1), |out| {
        (1..).zip(arguments).try_for_each(|(id, argument)| argument.write_as(id, out))?;
        out.write_field_stop()
    })
}

/// `keeps_waiting` is asked whenever the socket has been silent for a moment.
fn exchange(mut socket: &TcpStream, call: &[u8], keeps_waiting: impl FnMut() -> io::Result<()>) -> io::Result<Message> {
    socket.write_all(call)?;
    let mut reader = Patient { socket, keeps_waiting, cause: None };
    Message::read(BufReader::new(&mut reader), REPLY_LIMITS).map_err(|malformed| reader.cause.unwrap_or(malformed))
}

struct Patient<'a, F> {
    socket: &'a TcpStream,
    keeps_waiting: F,
    /// Thrift's reader does not pass an error on as it is.
    cause: Option<io::Error>,
}

impl<F: FnMut() -> io::Result<()>> Read for Patient<'_, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use ErrorKind::{Interrupted, TimedOut, WouldBlock};
        self.cause = Some(loop {
            match self.socket.read(buffer) {
                Ok(0) => break io::Error::other("it has closed the connection"),
                Ok(count) => return Ok(count),
                Err(cause) if !matches!(cause.kind(), WouldBlock | TimedOut | Interrupted) => break cause,
                Err(_) => {
                    if let Err(cause) = (self.keeps_waiting)() {
                        break cause;
                    }
                }
            }
        });
        Err(ErrorKind::Other.into())
    }
}

/// One session's way to the metastore.
pub(super) struct Client {
    pub server: Arc<Server>,
    is_cancelled: RefCell<Option<IsCancelled>>,
    /// Why the metastore could not be reached. A statement waits for it only once.
    silence: RefCell<Option<String>>,
}

impl Client {
    pub fn new(server: Arc<Server>) -> Self {
        Self { server, is_cancelled: RefCell::default(), silence: RefCell::default() }
    }

    pub fn begin(&self, is_cancelled: Option<IsCancelled>) {
        self.is_cancelled.replace(is_cancelled);
        self.silence.take();
    }

    /// For calls that must be seen through.
    pub fn without_cancel<T>(&self, calls: impl FnOnce() -> T) -> T {
        let is_cancelled = self.is_cancelled.take();
        let outcome = calls();
        self.is_cancelled.replace(is_cancelled);
        outcome
    }

    pub fn error(&self, failure: Failure) -> Error {
        let uris = &self.server.uris;
        Error::Refused(match failure {
            Failure::Refused { message, .. } => format!("the metastore at {uris} answered: {message}"),
            Failure::Unknown(name) => format!("the metastore at {uris} lacks the call {name}"),
            Failure::Unreachable(cause) | Failure::Lost(cause) => {
                format!("cannot reach the metastore at {uris}: {cause}")
            }
            Failure::Cancelled => return Error::Cancelled,
        })
    }

    /// A call that changes nothing, and so is repeated if its connection turns out to be dead.
    pub fn ask<T: Thrift + Default>(&self, name: &'static str, arguments: &[&dyn Argument]) -> Answer<T> {
        match self.call(name, arguments) {
            Err(Failure::Lost(_)) => self.call(name, arguments),
            answer => answer,
        }
        .map(|reply| reply.field(0))
    }

    pub fn tell(&self, name: &'static str, arguments: &[&dyn Argument]) -> Answer<()> {
        self.call(name, arguments).map(drop)
    }

    fn call(&self, name: &'static str, arguments: &[&dyn Argument]) -> Answer<Value> {
        if lock(&self.server.unknown_calls).contains(name) {
            return Err(Failure::Unknown(name));
        }
        let call = encoded(name, arguments).map_err(|cause| Failure::Unreachable(cause.to_string()))?;
        let Message { header, body } = self.send(&call)?;
        let refusal = |place, exception: &Value| {
            let text: String = exception.field(1);
            let words = text.lines().take_while(|line| !line.starts_with("\tat ")).join(" ");
            let message =
                if words.is_empty() { "an error".into() } else { words.chars().take(LONGEST_MESSAGE).collect() };
            Err(Failure::Refused { place, message })
        };
        match (header.message_type, body.fields().first()) {
            (TMessageType::Exception, _) if body.field::<i32>(2) == UNKNOWN_METHOD => {
                lock(&self.server.unknown_calls).insert(name);
                Err(Failure::Unknown(name))
            }
            (TMessageType::Exception, _) => refusal(0, &body),
            (_, Some((place @ 1.., exception))) => refusal(*place, exception),
            _ => Ok(body),
        }
    }

    fn send(&self, call: &[u8]) -> Answer<Message> {
        let is_cancelled = || self.is_cancelled.borrow().as_ref().is_some_and(|is_cancelled| is_cancelled());
        let falls_silent = |cause: &io::Error| drop(self.silence.replace(Some(cause.to_string())));
        if let Some(cause) = self.silence.borrow().clone() {
            return Err(Failure::Unreachable(cause));
        } else if is_cancelled() {
            return Err(Failure::Cancelled);
        }
        let idle = lock(&self.server.idle).pop();
        let socket = idle.map_or_else(|| self.server.connect().inspect_err(falls_silent), Ok);
        let socket = socket.map_err(|cause| Failure::Unreachable(cause.to_string()))?;
        let mut last_sign = Instant::now();
        let keeps_waiting = || {
            if is_cancelled() {
                return Err(io::Error::other("cancelled"));
            } else if last_sign.elapsed() > SILENCE {
                self.server.greet(socket.peer_addr()?).inspect_err(falls_silent)?;
                last_sign = Instant::now();
            }
            Ok(())
        };
        let reply = exchange(&socket, call, keeps_waiting);
        let mut idle = lock(&self.server.idle);
        match reply {
            Ok(reply) => {
                idle.truncate(MOST_IDLE - 1);
                idle.push(socket);
                Ok(reply)
            }
            Err(_) if is_cancelled() => Err(Failure::Cancelled),
            Err(cause) => {
                // The others are likely dead too.
                idle.clear();
                Err(Failure::Lost(cause.to_string()))
            }
        }
    }
}
