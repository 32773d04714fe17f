//! HiveServer2: TCLIService over Thrift's binary protocol, so that Hive's clients connect unchanged.
//!
//! The life of a connection:
//! 1. [`Server::run`] accepts it and gives it a thread.
//! 2. `transport` sets up TLS, checks the password or the account, and takes off SASL's framing.
//! 3. `wire` reads each call, and `codec` makes it one of the messages that `tcli` declares.
//! 4. `service` answers it. The sessions and operations that a connection opens are its own, and end with it.
//! 5. Each `operation` runs on a thread of its own and reads some rows ahead into a `queue`. `results` encodes them.

mod accounts;
mod catalog;
mod fault;
mod operation;
mod passwords;
mod queue;
mod results;
mod service;
mod socket;
mod tcli;
#[cfg(test)]
mod tests;
mod transport;
mod wire;

use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use combdb_engine::Warehouse;

pub use fault::as_jdbc_reports;
pub use passwords::password_line;

use crate::operation::Operations;
use crate::passwords::Passwords;
use crate::service::Service;
use crate::socket::Socket;
use crate::transport::Transport;

#[derive(Clone, Debug)]
pub struct Options {
    pub host: String,
    pub port: u16,
    /// Lines made by [`password_line`]. Without it, only the account that runs the server is let in.
    pub password_file: Option<PathBuf>,
    /// PEM files: the certificate chain and its private key.
    pub tls: Option<(PathBuf, PathBuf)>,
    pub max_sessions: usize,
    /// A result that is not read for this long is closed, which releases its tables.
    pub result_timeout: Duration,
    /// A connection that is silent for this long is closed.
    pub session_timeout: Duration,
}

pub struct Server {
    listener: TcpListener,
    shared: Arc<Shared>,
}

/// What all connections have in common.
struct Shared {
    warehouse: Warehouse,
    options: Options,
    admission: Admission,
    tls: Option<Arc<rustls::ServerConfig>>,
    sessions: Arc<AtomicUsize>,
    connections: Arc<AtomicUsize>,
}

/// Who may connect.
enum Admission {
    Passwords(Passwords),
    /// The processes of this machine that have this user id.
    Account(u32),
}

impl Server {
    /// Starts to listen. Clients can do all that the warehouse's sessions can, so it should be a confined one.
    pub fn bind(warehouse: Warehouse, options: Options) -> io::Result<Self> {
        let place = format!("{}:{}", options.host, options.port);
        let at_place = |cause: io::Error| io::Error::new(cause.kind(), format!("cannot listen on {place}: {cause}"));
        let addresses: Vec<_> = (options.host.as_str(), options.port).to_socket_addrs().map_err(at_place)?.collect();
        let is_loopback = addresses.iter().all(|address| address.ip().is_loopback());
        if !is_loopback && (options.password_file.is_none() || options.tls.is_none()) {
            let cause = "an address that is not loopback needs --password-file, --tls-cert and --tls-key";
            return Err(at_place(io::Error::other(cause)));
        }
        let admission = match &options.password_file {
            Some(file) => Admission::Passwords(Passwords::read(file)?),
            None => Admission::Account(accounts::own_account()?),
        };
        let tls = options.tls.as_ref().map(|(chain, key)| transport::tls_config(chain, key)).transpose()?;
        let shared =
            Shared { warehouse, options, admission, tls, sessions: Arc::default(), connections: Arc::default() };
        // A warehouse that cannot be opened is the operator's to hear of, and at once.
        shared.warehouse.session().map_err(io::Error::other)?;
        shared.warehouse.warm_up().map_err(io::Error::other)?;
        Ok(Self { listener: TcpListener::bind(&addresses[..]).map_err(at_place)?, shared: Arc::new(shared) })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Serves until the process ends. What goes wrong with a connection is said on stderr.
    pub fn run(self) -> ! {
        loop {
            if let Err(cause) = self.accept() {
                log(&format!("cannot take a connection: {cause}"));
                // The usual cause is a lack of descriptors or threads, which a busy loop would not mend.
                thread::sleep(Duration::from_millis(100));
            }
        }
    }

    fn accept(&self) -> io::Result<()> {
        let (socket, peer) = self.listener.accept()?;
        // The spare ones let a client in far enough to be told that there are too many sessions.
        let limit = self.shared.options.max_sessions.saturating_mul(2);
        let place = Place::take(&self.shared.connections, limit);
        let place = place.ok_or_else(|| io::Error::other(format!("{limit} are open already")))?;
        let shared = self.shared.clone();
        thread::Builder::new().stack_size(operation::STACK_BYTES).spawn(move || {
            let _place = place;
            if let Err(cause) = serve(socket, &shared) {
                log(&format!("{peer}: {cause}"));
            }
        })?;
        Ok(())
    }
}

fn serve(socket: TcpStream, shared: &Shared) -> io::Result<()> {
    let socket = Socket(Arc::new(socket));
    let Some(mut transport) = Transport::open(&socket, shared)? else { return Ok(()) };
    // While a call waits for its statement, this thread cannot see the client leave.
    let operations = Operations::default();
    let abandoned = operations.clone();
    let _watch = socket.watch(move || abandoned.cancel_all())?;
    let mut service = Service::new(shared, operations);
    while transport.has_more()? {
        let call = wire::Message::read(&mut transport)?;
        transport.send(&service.answer(&call)?)?;
    }
    Ok(())
}

/// One of a limited number, given back when it is dropped.
struct Place(Arc<AtomicUsize>);

impl Place {
    fn take(taken: &Arc<AtomicUsize>, limit: usize) -> Option<Self> {
        let place = Self(taken.clone());
        (taken.fetch_add(1, SeqCst) < limit).then_some(place)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

fn log(text: &str) {
    let _ = writeln!(io::stderr(), "{}", text.replace(char::is_control, " "));
}

/// No lock here guards a state that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
