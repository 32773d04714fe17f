//! A connection to the scheduler, on the port that Ballista's gRPC uses too.
//!
//! Ballista's own requests tell neither the version of combdb nor the number of slots, and nothing ends when their
//! sender does. A job or an executor ends with its link. After the greetings and the proofs of the secret, each line is one
//! message, in JSON.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;
use uuid::Uuid;

use super::MOST_MESSAGE_BYTES;
use super::input::Location;
use super::secret::Secret;
use super::stage::Job;
use super::task::Tally;
use crate::{Error, Result};

const GREETING: &str = concat!("combdb ", env!("CARGO_PKG_VERSION"));
const GREETING_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Slots,
    Run(Job),
    /// From the executor that has this id.
    Join(String),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Slots(usize),
    /// Sent each second while a job runs, so that silence means trouble.
    Running,
    Done(Finished),
    Failed(Error),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Finished {
    /// The rows of each partition of the last stage.
    pub locations: Vec<Location>,
    pub tallies: Vec<Tally>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    Caller,
    Scheduler,
}

#[derive(Debug)]
pub(super) struct Link(BufReader<TcpStream>);

impl Link {
    pub async fn connect(scheduler: &str) -> Result<Self> {
        let secret = Secret::get()?;
        let greet = async { Self::greet(TcpStream::connect(scheduler).await?, secret, End::Caller).await };
        let cause = match timeout(GREETING_PATIENCE, greet).await {
            Ok(Ok(link)) => return Ok(link),
            Ok(Err(cause)) => cause.to_string(),
            Err(_) => "it does not answer".to_owned(),
        };
        Err(Error::execution(format!("cannot use the scheduler at {scheduler}: {cause}")))
    }

    /// Whether the first byte is a greeting's. HTTP/2 begins with `P`.
    pub async fn is_wanted_by(socket: &TcpStream) -> bool {
        let mut first = [0];
        socket.peek(&mut first).await.is_ok() && GREETING.as_bytes().starts_with(&first)
    }

    /// `None` if the other end has another version or secret, which it then reports.
    pub async fn accept(socket: TcpStream, secret: &Secret) -> Option<Self> {
        timeout(GREETING_PATIENCE, Self::greet(socket, secret, End::Scheduler)).await.ok()?.ok()
    }

    async fn greet(socket: TcpStream, secret: &Secret, end: End) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        let (mut link, our_challenge) = (Self(BufReader::new(socket)), Uuid::new_v4());
        link.say(&format!("{GREETING}\n{our_challenge}")).await?;
        match link.hear().await? {
            theirs if theirs == GREETING => {}
            theirs if theirs.starts_with("combdb ") => {
                return Err(io::Error::other(format!("it is {theirs}, and this is {GREETING}")));
            }
            _ => return Err(io::Error::other("what answers there is no combdb scheduler")),
        }

        let their_challenge = link.hear().await?;
        // Each text names its end, so that a proof cannot be sent back as the other's.
        let other_end = if end == End::Caller { End::Scheduler } else { End::Caller };
        let our_proof = secret.proof(&format!("{end:?} {our_challenge} {their_challenge}"));
        if end == End::Caller {
            link.say(&our_proof).await?;
        }
        let is_proved =
            secret.is_proof(&link.hear().await?, &format!("{other_end:?} {their_challenge} {our_challenge}"));
        if end == End::Scheduler {
            link.say(if is_proved { &our_proof } else { "refused" }).await?;
        }
        if !is_proved {
            let file = secret.file.display();
            return Err(io::Error::other(format!(
                "its secret differs from that in {file}: copy the scheduler's there"
            )));
        }
        Ok(link)
    }

    async fn say(&mut self, lines: &str) -> io::Result<()> {
        self.0.write_all(format!("{lines}\n").as_bytes()).await
    }

    async fn hear(&mut self) -> io::Result<String> {
        const LONGEST_LINE: u32 = 80;
        Ok(String::from_utf8_lossy(&self.line(LONGEST_LINE).await?).trim_end().to_owned())
    }

    async fn line(&mut self, most: u32) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        match (&mut self.0).take(most.into()).read_until(b'\n', &mut line).await? {
            0 => Err(io::Error::other("it closed the connection")),
            _ => Ok(line),
        }
    }

    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        if line.len() > MOST_MESSAGE_BYTES as usize {
            return Err(io::Error::other("the plan takes more than 1 GB"));
        }
        self.0.write_all(&line).await
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        // The parser's message could quote a secret.
        serde_json::from_slice(&self.line(MOST_MESSAGE_BYTES).await?)
            .map_err(|_| io::Error::other("a message is cut short, or from another build of combdb"))
    }

    /// For when nothing more is to be received.
    pub async fn closed(&mut self) {
        self.0.fill_buf().await.ok();
    }

    pub fn local_address(&self) -> io::Result<SocketAddr> {
        self.0.get_ref().local_addr()
    }

    pub fn peer_address(&self) -> io::Result<SocketAddr> {
        self.0.get_ref().peer_addr()
    }
}
