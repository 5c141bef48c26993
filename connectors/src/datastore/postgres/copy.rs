//! COPY's streams.

use std::collections::VecDeque;
use std::pin::{Pin, pin};
use std::sync::Arc;

use bytes::Bytes;
use futures::{SinkExt, StreamExt, stream};
use thalweg_dsl::Column;
use tokio::sync::mpsc;
use tokio_postgres::{Client, CopyInSink};

use super::connect::{Connection, Subject};
use super::decode::{Decoder, Malformed};
use crate::file::Pending;
use crate::{Result, Unit, Units};

/// The signature, no flags and no extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const TRAILER: &[u8] = b"\xff\xff";
const BLOCK_BYTES: usize = 512 << 10;
const UNIT_BLOCKS: usize = 24;

/// Whole rows as they arrived, a block's worth at a time, each with their number.
type Blocks = Vec<(Vec<u8>, usize)>;
/// With whether they are their statement's last.
type Piece = Result<(Blocks, bool), tokio_postgres::Error>;

/// The rows of the statements, in their order. The connections take the statements in turn, and work at the same time.
pub fn read(connections: Vec<Arc<Connection>>, statements: Vec<String>, columns: Vec<Column>) -> Units {
    let start = |(first, connection): (usize, &Arc<Connection>)| {
        let own: Vec<String> = statements.iter().skip(first).step_by(connections.len()).cloned().collect();
        let (client, (sender, pieces)) = (connection.client.clone(), mpsc::channel(1));
        let task = Pending::start(async move {
            for statement in own {
                if let Err(cause) = receive(&client, &statement, &sender).await {
                    let _ = sender.send(Err(cause)).await;
                    break;
                }
            }
            Ok(())
        });
        Worker { pieces, _task: task, connection: connection.clone() }
    };
    let workers = connections.iter().enumerate().map(start).collect();
    Box::new(Reader { workers, left: statements.len(), decoder: Arc::new(Decoder::new(columns)) })
}

async fn receive(client: &Client, statement: &str, sender: &mpsc::Sender<Piece>) -> Result<(), tokio_postgres::Error> {
    // The server sends each row as a message of its own, and the header with the first.
    let mut messages = pin!(client.copy_out(&format!("COPY ({statement}) TO STDOUT (FORMAT binary)")).await?);
    let fresh = || (Vec::with_capacity(BLOCK_BYTES + BLOCK_BYTES / 8), 0);
    let (mut blocks, mut block, mut skipped, mut bytes) = (Blocks::new(), fresh(), HEADER.len(), 0);
    while let Some(message) = messages.next().await {
        let message = message?;
        let row = message.get(std::mem::take(&mut skipped)..).unwrap_or_default();
        if row == TRAILER {
            continue;
        }
        block.0.extend_from_slice(row);
        block.1 += 1;
        if block.0.len() >= BLOCK_BYTES {
            bytes += block.0.len();
            blocks.push(std::mem::replace(&mut block, fresh()));
            if bytes >= UNIT_BLOCKS * BLOCK_BYTES {
                bytes = 0;
                let _ = sender.send(Ok((std::mem::take(&mut blocks), false))).await;
            }
        }
    }
    blocks.push(block);
    let _ = sender.send(Ok((blocks, true))).await;
    Ok(())
}

struct Worker {
    pieces: mpsc::Receiver<Piece>,
    _task: Pending<()>,
    connection: Arc<Connection>,
}

struct Reader {
    /// The first has the statement that comes next.
    workers: VecDeque<Worker>,
    left: usize,
    decoder: Arc<Decoder>,
}

impl Iterator for Reader {
    type Item = Result<Unit>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.left == 0 {
            self.workers.clear();
        }
        let worker = self.workers.front_mut()?;
        let subject: Subject = worker.connection.subject.clone();
        let piece = futures::executor::block_on(tokio::task::unconstrained(worker.pieces.recv()));
        let piece = piece
            .ok_or_else(|| subject.failure("the reader stopped"))
            .and_then(|piece| piece.map_err(|cause| subject.error(&cause)));
        Some(piece.inspect_err(|_| self.left = 0).map(|(blocks, is_last)| {
            if is_last {
                self.left -= 1;
                self.workers.rotate_left(1);
            }
            let decoder = self.decoder.clone();
            let block = move |(wire, rows): (Vec<u8>, usize)| {
                decoder.block(&wire, rows).map_err(|cause: Malformed| subject.failure(cause))
            };
            Box::new(blocks.into_iter().map(block)) as Unit
        }))
    }
}

/// A `COPY FROM` under way. Its connection does nothing else until it is finished.
pub struct Writer(Pin<Box<CopyInSink<Bytes>>>);

impl Writer {
    /// `table` is followed by its columns.
    pub fn start(connection: &Connection, table: &str, is_binary: bool) -> Result<Self> {
        let sql = format!("COPY {table} FROM STDIN (FORMAT {})", if is_binary { "binary" } else { "text" });
        let writer = Self(Box::pin(connection.run(|client| async move { client.copy_in(&sql).await })?));
        writer.send(connection, Vec::from_iter(is_binary.then(|| HEADER.to_vec())))
    }

    pub fn send(mut self, connection: &Connection, rows: Vec<Vec<u8>>) -> Result<Self> {
        connection.run(|_| async move {
            self.0.send_all(&mut stream::iter(rows).map(Bytes::from).map(Ok)).await?;
            Ok(self)
        })
    }

    /// The end of the data stands for a trailer.
    pub fn finish(mut self, connection: &Connection) -> Result<()> {
        connection.run(|_| async move { self.0.as_mut().finish().await.map(drop) })
    }
}
