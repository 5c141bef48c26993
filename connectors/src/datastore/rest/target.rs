//! An operation as a target.

use arrow::array::RecordBatch;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::requests::Requests;
use super::{Operation, signs};
use crate::datastore::web::{Answer, Client, Courier, Reply, StatusCode, Verdict};
use crate::{Refusal, Result};

#[derive(Debug)]
pub struct Deliveries {
    requests: Requests,
    idempotent: bool,
}

impl Deliveries {
    pub fn new(client: &Client, operation: &Operation, written: &[usize]) -> Self {
        Self { requests: Requests::new(client, operation, written), idempotent: operation.is_idempotent() }
    }
}

impl Courier for Deliveries {
    fn encode(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<Vec<Refusal>> {
        Ok(self.requests.encode(batch.columns(), batch.num_rows(), out))
    }

    fn batch_rows(&self) -> usize {
        let list = self.requests.body.as_ref().filter(|body| body.list);
        list.map_or(1, |list| self.requests.client.batch_rows().min(list.most.unwrap_or(usize::MAX)).max(1))
    }

    fn is_idempotent(&self) -> bool {
        self.idempotent
    }

    /// Sends the first rows that have the same parameters.
    fn deliver(&self, lines: &[&str]) -> Answer {
        let mut rows = lines.iter().map_while(|line| self.requests.address(line).ok());
        let Some(first) = rows.next() else { return Answer::All(Verdict::Failed("a row has no address".into())) };
        let alike = rows.take_while(|row| row.call.url == first.call.url && row.call.headers == first.call.headers);
        let more: Vec<_> = alike.collect();
        let count = 1 + more.len();
        match self.requests.client.send(self.requests.request(&first, &more)) {
            Ok(reply) if reply.status == StatusCode::MULTI_STATUS => Answer::Each(each(&reply, count)),
            Ok(reply) if reply.status.is_success() && signs::of_failure(&reply.body, &self.requests.columns) => {
                Answer::Each(vec![Verdict::Unsure(reply.complaint()); count])
            }
            reply => match reply.map_or_else(Verdict::from, |reply| self.requests.verdict(&reply)) {
                verdict @ Verdict::Refused(_) if count > 1 => Answer::All(verdict),
                verdict => Answer::Each(vec![verdict; count]),
            },
        }
    }
}

/// A list with a `status` for each row.
fn each(reply: &Reply, rows: usize) -> Vec<Verdict> {
    #[derive(Deserialize)]
    struct Item {
        status: u16,
    }
    let verdict = |item: &&RawValue| {
        let status = StatusCode::from_u16(serde_json::from_str::<Item>(item.get()).ok()?.status).ok()?;
        Some(Verdict::of(status, format!("the service answered {status}: {item}")))
    };
    let items = serde_json::from_slice::<Vec<&RawValue>>(&reply.body).ok().filter(|items| items.len() == rows);
    let verdicts = items.and_then(|items| items.iter().map(verdict).collect());
    verdicts.unwrap_or_else(|| vec![Verdict::Unsure(reply.complaint()); rows])
}
