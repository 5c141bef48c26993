//! A replication connection: its commands, and the stream of a slot. Every call here blocks.

use std::io;
use std::time::{Duration, Instant};

use bytes::{Buf, BytesMut};
use futures::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;
use tokio_postgres::types::PgLsn;

use super::sign_in::{self, Socket};
use crate::datastore::postgres::connect::{SESSION, Server, Subject};
use crate::datastore::sql::quoted;
use crate::file::Pending;
use crate::{Error, Result};

/// Nothing is sent while a run is busy with its rows. The server still notices a machine that has gone.
const PATIENT: &str = "SET wal_sender_timeout = 0; SET idle_in_transaction_session_timeout = 0;
                       SET statement_timeout = 0; SET tcp_keepalives_idle = 60";
const READ_BYTES: usize = 256 << 10;
/// After this long without a message, the server is asked how far it has come.
const SILENCE: Duration = Duration::from_secs(1);
/// How long the server may take to notice that a slot's last reader has gone.
pub const RELEASE: Duration = Duration::from_secs(20);
pub const PAUSE: Duration = Duration::from_millis(2);
const OBJECT_IN_USE: &str = "55006";

/// Dropped, it waits until the server has let go of its slots.
pub struct Replication {
    /// `None` once it has failed.
    socket: Option<Socket>,
    received: BytesMut,
    is_streaming: bool,
    subject: Subject,
    /// Of the server's last error.
    code: String,
}

pub enum Streamed {
    /// One of pgoutput's messages.
    Data(BytesMut),
    /// All that was committed before this place has been sent.
    Reached(u64),
}

impl Replication {
    /// Of several hosts, the first that is no standby.
    pub fn open(server: &Server, subject: Subject) -> Result<Self> {
        let tls = server.tls.connector().map_err(|cause| server.unreachable(cause))?;
        let patience = server.config.get_connect_timeout().copied().unwrap_or(Duration::MAX);
        let mut causes = Vec::new();
        for host in 0..server.config.get_hosts().len() {
            for mode in server.tls.attempts {
                let opening = sign_in::open(server.config.clone().ssl_mode(*mode).clone(), host, tls.clone());
                let opened = Pending::start(async move { timeout(patience, opening).await?.map_err(io::Error::other) });
                let socket = match opened.wait() {
                    Ok(socket) => Some(socket),
                    Err(cause) => {
                        causes.push(cause.to_string());
                        continue;
                    }
                };
                let (received, subject, code) = (BytesMut::new(), subject.clone(), String::new());
                let mut connection = Self { socket, received, is_streaming: false, subject, code };
                if connection.command(&format!("{SESSION}; {PATIENT}; SELECT pg_is_in_recovery()"))? == ["f"] {
                    return Ok(connection);
                }
                causes.push("it is a standby".to_owned());
                break;
            }
        }
        causes.dedup();
        Err(server.unreachable(causes.join("; and then ")))
    }

    /// The values of the last row that it gives. A command that starts a stream gives none.
    pub fn command(&mut self, command: &str) -> Result<Vec<String>> {
        self.send(b'Q', &[command.as_bytes(), b"\0"].concat())?;
        let (mut values, mut failure) = (Vec::new(), None);
        loop {
            match self.message().map_err(|error| failure.take().unwrap_or(error))? {
                (b'D', row) => values = row_values(&row).ok_or_else(|| self.subject.failure("a reply is damaged"))?,
                (b'E', fields) => failure = Some(self.error(&fields)),
                (b'Z', _) => return failure.map_or(Ok(values), Err),
                (b'W', _) => {
                    self.is_streaming = true;
                    return Ok(values);
                }
                _ => {}
            }
        }
    }

    /// Streams what was committed from this place on.
    pub fn start(&mut self, slot: &str, publication: &str, from: u64) -> Result<()> {
        let (from, began) = (PgLsn::from(from), Instant::now());
        let names = quoted(&quoted(publication, '"'), '\'');
        let command =
            format!("START_REPLICATION SLOT {slot} LOGICAL {from} (proto_version '1', publication_names {names})");
        loop {
            match self.command(&command) {
                Err(Error::Failed { .. }) if self.code == OBJECT_IN_USE && began.elapsed() < RELEASE => {
                    std::thread::sleep(PAUSE + began.elapsed() / 4);
                }
                started => return started.map(drop),
            }
        }
    }

    pub fn next(&mut self) -> Result<Streamed> {
        // Before the data stand two places in the log, and a time.
        const HEAD: usize = 1 + 3 * 8;
        loop {
            match self.message()? {
                (b'd', mut body) if body.len() > HEAD && body[0] == b'w' => {
                    body.advance(HEAD);
                    return Ok(Streamed::Data(body));
                }
                (b'd', body) if body.len() > 8 && body[0] == b'k' => {
                    return Ok(Streamed::Reached((&body[1..]).get_u64()));
                }
                (b'E', fields) => return Err(self.error(&fields)),
                (b'N' | b'S', _) => {}
                _ => return Err(self.cut("the server ended the stream")),
            }
        }
    }

    /// Moves the slot that it streams.
    pub fn confirm(mut self, place: u64) -> Result<()> {
        self.send(b'd', &status(place, false))?;
        self.close()
    }

    fn close(&mut self) -> Result<()> {
        self.send(b'X', &[])?;
        self.with_socket(|mut socket| async move {
            // A server that is amid a long transaction goes on sending, until the socket is cut.
            let mut rest = (&mut socket).take(READ_BYTES as u64);
            _ = timeout(RELEASE, tokio::io::copy(&mut rest, &mut tokio::io::sink())).await?;
            Ok((None, ()))
        })
    }

    fn message(&mut self) -> Result<(u8, BytesMut)> {
        loop {
            if let Some([kind, length @ ..]) = self.received.first_chunk::<5>().copied() {
                let length = 1 + (u32::from_be_bytes(length) as usize).max(4);
                if self.received.len() >= length {
                    self.received.advance(5);
                    return Ok((kind, self.received.split_to(length - 5)));
                }
            }
            self.receive()?;
        }
    }

    fn receive(&mut self) -> Result<()> {
        let (mut received, is_streaming) = (std::mem::take(&mut self.received), self.is_streaming);
        received.reserve(READ_BYTES);
        self.received = self.with_socket(|mut socket| async move {
            let wanted = received.len() + READ_BYTES / 2;
            loop {
                match timeout(SILENCE, socket.read_buf(&mut received)).await {
                    Ok(Ok(0)) => return Err(io::Error::other("the server closed the connection")),
                    Ok(read) => break read.map(drop)?,
                    Err(_) if is_streaming => write(&mut socket, b'd', &status(0, true)).await?,
                    Err(_) => {}
                }
            }
            while received.len() < wanted && matches!(socket.read_buf(&mut received).now_or_never(), Some(Ok(1..))) {}
            Ok((Some(socket), received))
        })?;
        Ok(())
    }

    fn send(&mut self, kind: u8, body: &[u8]) -> Result<()> {
        let body = body.to_vec();
        self.with_socket(|mut socket| async move { write(&mut socket, kind, &body).await.map(|()| (Some(socket), ())) })
    }

    fn with_socket<T: Send + 'static, F>(&mut self, work: impl FnOnce(Socket) -> F) -> Result<T>
    where
        F: Future<Output = io::Result<(Option<Socket>, T)>> + Send + 'static,
    {
        let socket = self.socket.take().ok_or_else(|| self.cut("the connection is closed"))?;
        let (socket, answer) = Pending::start(work(socket)).wait().map_err(|cause| self.cut(cause))?;
        self.socket = socket;
        Ok(answer)
    }

    fn cut(&self, cause: impl ToString) -> Error {
        Error::Unreachable { datastore: self.subject.datastore.clone(), cause: cause.to_string() }
    }

    fn error(&mut self, fields: &[u8]) -> Error {
        let field = |kind| fields.split(|byte| *byte == 0).find_map(|field| field.strip_prefix(&[kind]));
        let field = |kind| field(kind).map(|text| String::from_utf8_lossy(text).trim_end_matches('.').to_owned());
        self.code = field(b'C').unwrap_or_default();
        self.subject.failure([b'M', b'D', b'H'].into_iter().filter_map(field).collect::<Vec<_>>().join("; "))
    }
}

impl Drop for Replication {
    fn drop(&mut self) {
        _ = self.close();
    }
}

async fn write(socket: &mut Socket, kind: u8, body: &[u8]) -> io::Result<()> {
    socket.write_all(&[&[kind][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()).await?;
    socket.flush().await
}

/// Tells that all before this place is written, flushed and applied. The place 0 tells nothing.
fn status(place: u64, wants_reply: bool) -> Vec<u8> {
    let (place, time) = (place.to_be_bytes(), [0; 8]);
    [&b"r"[..], &place, &place, &place, &time, &[wants_reply.into()]].concat()
}

/// NULL is empty.
fn row_values(mut row: &[u8]) -> Option<Vec<String>> {
    let count = row.try_get_u16().ok()?;
    let value = |_| {
        let length = row.try_get_i32().ok()?.max(0) as usize;
        Some(String::from_utf8_lossy(row.split_off(..length)?).into_owned())
    };
    (0..count).map(value).collect()
}
