//! Calls an operation once for each row, with several calls under way, and gives the replies in the rows' order.

use std::collections::VecDeque;

use arrow::array::RecordBatch;
use thalweg_dsl::Column;

use super::Operation;
use super::replies::Replies;
use super::requests::Requests;
use crate::datastore::web::{Awaited, Call, Client, Journal, Verdict};
use crate::datastore::without_secrets;
use crate::format::json::Envelope;
use crate::{Block, Error, Refusal, Result, crash_point};

pub struct Caller {
    name: String,
    requests: Requests,
    replies: Replies,
    /// The key under which a reply that is no object is read.
    bare_key: Option<String>,
    reads_replies: bool,
    idempotent: bool,
    concurrency: usize,
    /// For calls that change something.
    journal: Option<Journal>,
}

enum Slot {
    /// With the row's number in the journal.
    Awaited(Awaited, u64),
    /// The reply, or why the row is refused.
    Known(Result<String, Refusal>),
}

impl Caller {
    /// `given` are ascending positions in the operation's request, and `wanted` some columns of its reply.
    pub fn new(client: &Client, operation: &Operation, given: &[usize], wanted: &[Column], concurrency: usize) -> Self {
        Self {
            name: operation.name.clone(),
            requests: Requests::new(client, operation, given),
            replies: Replies::new(wanted),
            bare_key: operation.reply.first().filter(|_| operation.reply_is_bare).map(|only| only.name.clone()),
            reads_replies: !wanted.is_empty(),
            idempotent: operation.is_idempotent(),
            concurrency,
            journal: None,
        }
    }

    /// From now on no call is made twice, in this run or after its failure. `rows` are all that it will be given.
    pub fn keep_journal(&mut self, step: &str, rows: impl Iterator<Item = std::io::Result<RecordBatch>>) -> Result<()> {
        let object = format!("{} in the step `{step}`", self.name);
        let mut journal = Journal::open(&self.requests.client, &object, self.idempotent, &|| ())?;
        journal.expect(rows.flat_map(|batch| match batch {
            Ok(batch) => self.lines(&batch).into_iter().flatten().map(Ok).collect(),
            Err(cause) => vec![Err(cause)],
        }))?;
        self.journal = Some(journal);
        Ok(())
    }

    /// To be closed when the run has succeeded.
    pub fn into_journal(self) -> Option<Journal> {
        self.journal
    }

    fn lines(&self, batch: &RecordBatch) -> Vec<Result<String, Refusal>> {
        let mut text = Vec::new();
        let mut refused = self.requests.encode(batch.columns(), batch.num_rows(), &mut text).into_iter().peekable();
        let text = String::from_utf8_lossy(&text);
        let mut lines = text.lines().map(str::to_owned);
        let line = |row| match refused.next_if(|refusal| refusal.row == row) {
            Some(refusal) => Err(Refusal { column: None, ..refusal }),
            None => Ok(lines.next().unwrap_or_default()),
        };
        (0..batch.num_rows()).map(line).collect()
    }

    /// The replies to the first rows. It stops early once they are not `wanted`, and calls that change something stop
    /// after a refusal, which may end the run. Those under way are always waited for.
    pub fn call(&mut self, batch: &RecordBatch, wanted: &dyn Fn() -> bool) -> Result<Block> {
        let (mut lines, mut window) = (self.lines(batch).into_iter(), VecDeque::new());
        let (mut objects, mut refused, mut silent, mut failure) = (Vec::new(), Vec::new(), Vec::new(), None);
        loop {
            let goes_on = failure.is_none() && (self.journal.is_none() || refused.is_empty()) && wanted();
            while goes_on
                && window.len() < self.concurrency
                && let Some(line) = lines.next()
            {
                window.push_back(line.map_or_else(|refusal| Ok(Slot::Known(Err(refusal))), |line| self.start(&line))?);
            }
            let reply = match window.pop_front() {
                None => break,
                Some(Slot::Known(reply)) => reply,
                Some(Slot::Awaited(awaited, number)) => match self.finish(awaited, number)? {
                    (Verdict::Accepted, reply) => Ok(reply),
                    (Verdict::Refused(why), _) => Err(refusal(None, why)),
                    (Verdict::Failed(why) | Verdict::Unsure(why), _) => {
                        failure.get_or_insert(why);
                        continue;
                    }
                },
            };
            let row = objects.len();
            let object = reply.and_then(|reply| self.as_object(reply)).unwrap_or_else(|refusal| {
                refused.push(Refusal { row, ..refusal });
                None
            });
            silent.push(object.is_none());
            objects.push(object.unwrap_or_else(|| "{}".to_owned()));
        }
        let object = format!("{}.{}", self.requests.client.name(), self.name).into();
        let block = match (failure, &self.journal) {
            (Some(cause), Some(journal)) => return Err(journal.stopped(&cause)),
            (Some(cause), None) => Err(cause),
            (None, _) => self.replies.read(&format!("[{}]", objects.join(","))),
        };
        let mut block = block.map_err(|cause| Error::Failed { action: "call", object, cause })?;
        block.refused.retain(|refusal| !silent[refusal.row]);
        block.refused.extend(refused);
        Ok(block)
    }

    fn start(&mut self, line: &str) -> Result<Slot> {
        let call = match self.requests.address(line) {
            Ok(row) => self.requests.request(&row, &[]),
            Err((_, reason)) => return Ok(Slot::Known(Err(refusal(None, reason)))),
        };
        let Some(journal) = &mut self.journal else {
            return Ok(Slot::Awaited(self.requests.client.start(Call { idempotent: true, ..call }), 0));
        };
        if let Some(reply) = journal.recall(line)? {
            return Ok(Slot::Known(Ok(reply)));
        }
        let number = journal.announce(&[line])?.start;
        Ok(Slot::Awaited(self.requests.client.start(call), number))
    }

    fn finish(&mut self, awaited: Awaited, number: u64) -> Result<(Verdict, String)> {
        let (verdict, body) = match awaited.wait() {
            Ok(reply) => match (self.requests.verdict(&reply), reply.text()) {
                (Verdict::Accepted, Err(cause)) if self.reads_replies => {
                    (Verdict::Unsure(cause.to_string()), String::new())
                }
                (verdict, text) => (verdict, text.unwrap_or_default().trim().to_owned()),
            },
            Err(no_reply) => (no_reply.into(), String::new()),
        };
        crash_point("call-answered");
        if let Some(journal) = self.journal.as_mut().filter(|_| !matches!(verdict, Verdict::Unsure(_))) {
            journal.settle([(number, (verdict == Verdict::Accepted).then_some(&*body))])?;
        }
        Ok((verdict, body))
    }

    /// `None` for an empty reply. Each is checked by itself, so that none can spill into the next row.
    fn as_object(&self, reply: String) -> Result<Option<String>, Refusal> {
        if reply.is_empty() || !self.reads_replies {
            return Ok(None);
        }
        if let Some(flaw) = Envelope::of(&reply).err() {
            return Err(refusal(Some(without_secrets(&reply)), format!("this reply is not JSON: {flaw}")));
        }
        Ok(Some(match &self.bare_key {
            Some(key) => format!("{{\"{key}\":{reply}}}"),
            None => reply,
        }))
    }
}

fn refusal(value: Option<String>, reason: String) -> Refusal {
    Refusal { row: 0, column: None, value, reason, place: None }
}
