//! A target that cannot take rows back. It spools all of them first, then sends them in order and notes each answer.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Lines, Seek, Write};
use std::iter::Enumerate;
use std::sync::Arc;

use arrow::array::RecordBatch;

use super::{Client, Journal, Verdict};
use crate::datastore::without_secrets;
use crate::{Encoder, Error, Load, Part, Refusal, Result, Sent, Target, crash_point};

/// A batch ends early once it is this large.
const BATCH_BYTES: usize = 4 << 20;

/// How one kind of service takes rows.
pub trait Courier: Debug + Send + Sync {
    /// Appends a JSON object and a line feed for each row, but for those that it refuses.
    fn encode(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<Vec<Refusal>>;

    /// As [`Self::encode`], for rows that delete their keys. It is asked only if it [`Self::takes_deletes`].
    fn encode_deletes(&self, _batch: &RecordBatch, _out: &mut Vec<u8>) -> Result<Vec<Refusal>> {
        Ok(Vec::new())
    }

    fn takes_deletes(&self) -> bool {
        false
    }

    fn batch_rows(&self) -> usize;

    /// Whether rows that may have arrived can be sent again.
    fn is_idempotent(&self) -> bool;

    /// Comes before the first rows, and changes nothing.
    fn prepare(&self) -> Result<()> {
        Ok(())
    }

    fn deliver(&self, rows: &[&str]) -> Answer;
}

#[derive(Debug)]
pub enum Answer {
    /// Rows that are refused together are sent again in halves, until those at fault stand alone.
    All(Verdict),
    /// In the rows' order. Rows past its end were not looked at, and are sent again.
    Each(Vec<Verdict>),
}

#[derive(Debug)]
pub struct WebTarget {
    client: Client,
    object: String,
    courier: Arc<dyn Courier>,
}

impl WebTarget {
    pub fn new(client: &Client, object: &str, courier: Arc<dyn Courier>) -> Self {
        Self { client: client.clone(), object: object.to_owned(), courier }
    }
}

impl Target for WebTarget {
    fn begin(&self, waiting: &dyn Fn()) -> Result<Box<dyn Load>> {
        Ok(Box::new(Outbox {
            journal: Journal::open(&self.client, &self.object, self.courier.is_idempotent(), waiting)?,
            courier: self.courier.clone(),
            spool: Arc::new(tempfile::tempfile().map_err(unspooled)?),
            unread: None,
            batches: VecDeque::new(),
            failure: None,
            carried: Vec::new(),
        }))
    }
}

struct Outbox {
    journal: Journal,
    courier: Arc<dyn Courier>,
    spool: Arc<File>,
    /// From the first request on.
    unread: Option<Enumerate<Lines<BufReader<Arc<File>>>>>,
    /// What is left of the batch in hand, each row with its number.
    batches: VecDeque<Vec<(usize, String)>>,
    /// Told after the rows that the same request got accepted.
    failure: Option<String>,
    carried: Vec<(String, u64)>,
}

impl Outbox {
    fn spooler(&self, deletes: bool) -> Box<dyn Encoder> {
        Box::new(Spooler { courier: self.courier.clone(), spool: self.spool.clone(), lines: Vec::new(), deletes })
    }

    fn spooled(&self) -> Result<Lines<BufReader<Arc<File>>>> {
        (&*self.spool).rewind().map_err(unspooled)?;
        Ok(BufReader::new(self.spool.clone()).lines())
    }

    /// Counts the rows that it passes for having been accepted before.
    fn next_batch(&mut self, sent: &mut Sent) -> Result<Vec<(usize, String)>> {
        if self.unread.is_none() {
            self.journal.expect(self.spooled()?)?;
            self.unread = Some(self.spooled()?.enumerate());
            self.courier.prepare()?;
        }
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while rows.len() < self.courier.batch_rows()
            && bytes < BATCH_BYTES
            && let Some((number, row)) = self.unread.as_mut().and_then(Iterator::next)
        {
            let row = row.map_err(unspooled)?;
            match self.journal.recall(&row)? {
                Some(_) => sent.earlier += 1,
                None => {
                    bytes += row.len();
                    rows.push((number, row));
                }
            }
        }
        Ok(rows)
    }

    fn send(&mut self, mut rows: Vec<(usize, String)>, sent: &mut Sent) -> Result<()> {
        let texts: Vec<&str> = rows.iter().map(|(_, row)| row.as_str()).collect();
        let numbers = self.journal.announce(&texts)?;
        let verdicts = match self.courier.deliver(&texts) {
            Answer::All(Verdict::Refused(_)) if rows.len() > 1 => {
                self.batches.push_front(rows.split_off(rows.len() / 2));
                Vec::new()
            }
            Answer::All(verdict) => vec![verdict; rows.len()],
            Answer::Each(verdicts) if verdicts.is_empty() || verdicts.len() > rows.len() => {
                vec![Verdict::Unsure("its answers do not match the rows".into()); rows.len()]
            }
            Answer::Each(verdicts) => verdicts,
        };
        crash_point("web-answered");
        self.journal.settle(numbers.enumerate().filter_map(|(at, number)| match verdicts.get(at) {
            Some(Verdict::Unsure(_)) => None,
            verdict => Some((number, (verdict == Some(&Verdict::Accepted)).then_some(""))),
        }))?;
        if rows.len() > verdicts.len() {
            self.batches.push_front(rows.split_off(verdicts.len()));
        }
        for ((number, row), verdict) in rows.into_iter().zip(verdicts) {
            match verdict {
                Verdict::Accepted => sent.accepted += 1,
                Verdict::Refused(why) => sent.refused.push((number, row, without_secrets(&why))),
                Verdict::Failed(why) | Verdict::Unsure(why) => drop(self.failure.get_or_insert(why)),
            }
        }
        Ok(())
    }
}

impl Load for Outbox {
    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        Ok(self.spooler(false))
    }

    fn deleter(&self) -> Option<Box<dyn Encoder>> {
        self.courier.takes_deletes().then(|| self.spooler(true))
    }

    fn can_carry(&self) -> bool {
        true
    }

    fn checkpoint(&mut self, name: &str) -> Result<Option<u64>> {
        Ok(self.journal.carried()?.get(name).copied())
    }

    fn carry(&mut self, name: &str, number: u64) -> Result<()> {
        self.carried.push((name.to_owned(), number));
        Ok(())
    }

    fn is_sent_in_parts(&self) -> bool {
        true
    }

    fn send_next(&mut self) -> Result<Option<Sent>> {
        if let Some(cause) = &self.failure {
            return Err(self.journal.stopped(cause));
        }
        let mut sent = Sent::default();
        let rows = match self.batches.pop_front() {
            Some(rows) => rows,
            None => self.next_batch(&mut sent)?,
        };
        if rows.is_empty() {
            return Ok((sent.earlier > 0).then_some(sent));
        }
        self.send(rows, &mut sent).map(|()| Some(sent))
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.journal.close_carrying(self.carried)
    }
}

struct Spooler {
    courier: Arc<dyn Courier>,
    spool: Arc<File>,
    lines: Vec<u8>,
    deletes: bool,
}

impl Encoder for Spooler {
    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<Refusal>> {
        match self.deletes {
            true => self.courier.encode_deletes(batch, &mut self.lines),
            false => self.courier.encode(batch, &mut self.lines),
        }
    }

    fn finish(&mut self) -> Result<Part> {
        let (mut spool, lines) = (self.spool.clone(), std::mem::take(&mut self.lines));
        Ok(Box::new(move || spool.write_all(&lines).map_err(unspooled)))
    }
}

fn unspooled(cause: io::Error) -> Error {
    Error::Io { action: "keep the rows to send in", file: std::env::temp_dir().display().to_string().into(), cause }
}
