//! The child process, and the requests that are under way in it.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use combdb_threads::lock;
use tokio::runtime::{Handle, RuntimeFlavor};

use crate::message::{Reader, Writer};
use crate::{Cancel, Error, Result};

/// A request that waits looks so often for a cancel.
const PATIENCE: Duration = Duration::from_millis(100);
/// A JVM that has died shows this much of the end of what it printed.
const SHOWN_BYTES: usize = 1000;
/// The size of Java's largest array.
const MOST_MESSAGE_BYTES: usize = i32::MAX as usize - 64;

/// In the order of `Order` in Bridge.java.
#[derive(Clone, Copy)]
pub(crate) enum Order {
    Load,
    Bind,
    Run,
    Resume,
    Release,
}

/// The outcome, and the body.
type Answer = (u8, Vec<u8>);
const DONE: u8 = 0;
const EXCEPTION: u8 = 1;

/// Where each request waits for its answer. `None` once no more can come.
type Waiting = Arc<Mutex<Option<HashMap<u32, Sender<Answer>>>>>;

pub(crate) struct Jvm {
    child: Mutex<Child>,
    socket: UnixStream,
    is_writing: Mutex<()>,
    waiting: Waiting,
    numbers: AtomicU32,
    printed: Arc<Mutex<VecDeque<u8>>>,
    listener: JoinHandle<()>,
    /// What ended it. All requests that were under way fail with this.
    end: OnceLock<String>,
    failure: OnceLock<String>,
    /// The folders that must last as long as the process.
    _kept: Box<dyn Send + Sync>,
}

impl Jvm {
    /// It ends by itself when its socket closes, as it does if this process is killed.
    pub fn start(mut command: Command, kept: impl Send + Sync + 'static) -> io::Result<Self> {
        let ((socket, theirs), (output, printer)) = (UnixStream::pair()?, io::pipe()?);
        let (waiting, printed): (Waiting, _) = (Arc::new(Mutex::new(Some(HashMap::new()))), Arc::default());
        let (answers, waiters, tail) = (socket.try_clone()?, waiting.clone(), Arc::clone(&printed));
        thread::Builder::new().name("java answers".into()).spawn(move || {
            let _closed = deliver(answers, &waiters);
            lock(&waiters).take();
        })?;
        let listener = thread::Builder::new().name("java output".into()).spawn(move || keep_tail(output, &tail))?;
        // In a group of its own, a Ctrl-C at an idle prompt does not reach it.
        command.stdin(OwnedFd::from(theirs)).stdout(printer.try_clone()?).stderr(printer).process_group(0);
        let (child, _kept) = (Mutex::new(command.spawn()?), Box::new(kept));
        let (is_writing, numbers, end, failure) = Default::default();
        Ok(Self { child, socket, is_writing, waiting, numbers, printed, listener, end, failure, _kept })
    }

    /// For a request or a call. It is not negative in Java.
    pub fn next_number(&self) -> u32 {
        self.numbers.fetch_add(1, Relaxed) & i32::MAX as u32
    }

    pub fn is_running(&self) -> bool {
        self.end.get().is_none() && matches!(lock(&self.child).try_wait(), Ok(None))
    }

    pub fn ask(&self, order: Order, call: u32, body: &Writer, is_cancelled: &Cancel) -> Result<Vec<u8>> {
        if is_cancelled() {
            return Err(Error::cancelled());
        }
        if body.0.len() > MOST_MESSAGE_BYTES {
            return Err(Error("the arguments of one batch or group take more than 2 GB".to_owned()));
        }
        let (request, (sender, receiver)) = (self.next_number(), mpsc::channel());
        lock(&self.waiting).as_mut().map(|waiting| waiting.insert(request, sender));
        self.send(request, order, call, &body.0).map_err(|_| self.died())?;
        let answer = receiver.recv_timeout(PATIENCE);
        match answer.or_else(|_| leaving_the_pool(|| self.wait(&receiver, is_cancelled)))? {
            (DONE, body) => Ok(body),
            (EXCEPTION, body) => Err(Error(Reader(&body).text()?)),
            (_, body) => Err(self.kill(Error(Reader(&body).text()?))),
        }
    }

    pub fn release(&self, call: u32) {
        let _has_ended = self.send(self.next_number(), Order::Release, call, &[]);
    }

    fn send(&self, request: u32, order: Order, call: u32, body: &[u8]) -> io::Result<()> {
        let length = 9 + body.len() as u32;
        let header = [&length.to_le_bytes()[..], &request.to_le_bytes(), &[order as u8], &call.to_le_bytes()].concat();
        let _alone = lock(&self.is_writing);
        (&self.socket).write_all(&header)?;
        (&self.socket).write_all(body)
    }

    fn wait(&self, receiver: &Receiver<Answer>, is_cancelled: &Cancel) -> Result<Answer> {
        loop {
            match receiver.recv_timeout(PATIENCE) {
                Ok(answer) => return Ok(answer),
                Err(RecvTimeoutError::Timeout) if is_cancelled() => return Err(self.kill(Error::cancelled())),
                // A program that a function has started may hold the socket open.
                Err(RecvTimeoutError::Timeout) if self.is_running() => {}
                Err(_) => return Err(self.died()),
            }
        }
    }

    fn died(&self) -> Error {
        if let Some(cause) = self.end.get() {
            return Error(cause.clone());
        }
        wait_until(|| self.listener.is_finished() && !self.is_running());
        let status = lock(&self.child).try_wait().ok().flatten();
        let mut cause = format!("the JVM has ended ({})", status.map_or("it hung up".to_owned(), |it| it.to_string()));
        let printed = String::from_utf8_lossy(lock(&self.printed).make_contiguous()).trim().to_owned();
        if !printed.is_empty() {
            cause = format!("{cause}. It last printed: {printed}");
        }
        self.kill(Error(cause))
    }

    /// As [`Self::kill`], for a cause that names its function. The functions that fail along with it report the same.
    pub fn fail(&self, blamed: Error) -> Error {
        let first = self.failure.get_or_init(|| blamed.0).clone();
        self.kill(Error(first.clone()));
        Error(first)
    }

    /// Returns the first cause that it was given.
    fn kill(&self, cause: Error) -> Error {
        let first = self.end.get_or_init(|| cause.0);
        let mut child = lock(&self.child);
        let _has_ended = (child.kill(), child.wait(), self.socket.shutdown(Shutdown::Both));
        Error(first.clone())
    }

    /// Gives the functions a moment to close.
    pub fn stop(&self) {
        let cause = self.end.get_or_init(|| "the session has ended, and its JVM with it".to_owned());
        let _has_ended = self.socket.shutdown(Shutdown::Write);
        wait_until(|| !matches!(lock(&self.child).try_wait(), Ok(None)));
        self.kill(Error(cause.clone()));
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Gives up after most of a second.
fn wait_until(is_done: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < 7 * PATIENCE {
        thread::sleep(Duration::from_millis(2));
    }
}

/// A slow function must not keep a worker thread from other statements.
fn leaving_the_pool<T>(wait: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(wait),
        _ => wait(),
    }
}

fn deliver(socket: UnixStream, waiting: &Waiting) -> io::Result<()> {
    let mut socket = BufReader::new(socket);
    loop {
        let (mut length, mut request, mut outcome) = ([0; 4], [0; 4], [0]);
        [&mut length[..], &mut request, &mut outcome].into_iter().try_for_each(|part| socket.read_exact(part))?;
        let mut body = vec![0; u32::from_le_bytes(length) as usize];
        socket.read_exact(&mut body)?;
        if let Some(waiter) = lock(waiting).as_mut().and_then(|waiting| waiting.remove(&u32::from_le_bytes(request))) {
            let _has_given_up = waiter.send((outcome[0], body));
        }
    }
}

fn keep_tail(mut output: impl Read, tail: &Mutex<VecDeque<u8>>) {
    let mut buffer = [0; 8192];
    loop {
        let length = match output.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => return,
            Ok(length) => length,
        };
        let mut tail = lock(tail);
        tail.extend(&buffer[..length]);
        let excess = tail.len().saturating_sub(SHOWN_BYTES);
        tail.drain(..excess);
    }
}
