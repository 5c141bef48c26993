//! Adds a web service's reply to each row. One thread makes the calls, and the first lane hands their rows on.

use std::sync::Arc;

use arrow::array::{RecordBatch, new_null_array};
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, stream};
use thalweg_connectors::Refusal;
use thalweg_connectors::datastore::rest::{Caller, Operation};
use thalweg_connectors::datastore::web::Client;
use thalweg_connectors::types::to_arrow;
use thalweg_dsl::Column;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use crate::plan::lanes::{self, Batches, Exec};
use crate::plan::order::{self, Turn};
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots, Store};
use crate::run::{Run, StepId};
use crate::{Error, Result};

/// The rows of one round of calls start few, so that a preview makes few calls, and double up to the most.
const FIRST_ROWS: usize = 32;
const MOST_ROWS: usize = 1024;

#[derive(Debug, Clone)]
pub struct Call {
    pub step: StepId,
    /// `None` in a check that lacks a value.
    pub client: Option<Client>,
    pub operation: Operation,
    /// Each with its position in the operation's request.
    pub request: Vec<(usize, Slot)>,
    pub reply: Vec<(Slot, Column)>,
    /// Whether a call changes something in the service.
    pub changes: bool,
    pub concurrency: usize,
}

impl Plan {
    pub fn call(&self, call: Call) -> Plan {
        let added: Vec<Slot> = call.reply.iter().map(|(slot, _)| slot.clone()).collect();
        self.then(call, added)
    }
}

impl Operator for Call {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted.iter().chain(self.request.iter().map(|(_, slot)| slot)).cloned().collect()
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let wanted = self.reply.iter().filter(|(slot, _)| demand.slots.contains(slot));
        let (slots, columns): (Vec<Slot>, Vec<Column>) = wanted.cloned().unzip();
        let (input, name) = (inputs[0].clone(), run.name(self.step));
        let schema = plan::extended(&input.schema(), &slots);
        if self.changes && !run.calls.are_allowed() {
            run.calls.withhold(name);
            return Ok(lanes::map("Call", input, schema.clone(), move |batch| {
                let nulls = slots.iter().map(|slot| new_null_array(&to_arrow(slot.ty()), batch.num_rows()));
                lanes::batch(&schema, batch.columns().iter().cloned().chain(nulls).collect(), batch.num_rows())
            }));
        }
        let unset =
            || Error::Failed { what: format!("cannot call in `{name}`"), cause: "a setting lacks a value".into() };
        let client = self.client.clone().ok_or_else(unset)?;
        let given: Vec<usize> = self.request.iter().map(|(at, _)| *at).collect();
        let request = Slot::positions(self.request.iter().map(|(_, slot)| slot), &input.schema())?;
        let (call, run) = (self.clone(), run.clone());
        Ok(lanes::operator("Call", vec![input], schema.clone(), run.lanes, move |lane| {
            if lane.index > 0 {
                return Ok(stream::empty().boxed());
            }
            let (sender, mut batches) = mpsc::channel(1);
            let calling = Calling {
                caller: Caller::new(&client, &call.operation, &given, &columns, call.concurrency),
                step: call.step,
                request: request.clone(),
                schema: schema.clone(),
                run: run.clone(),
                sender,
                rows: 0,
            };
            let (input, changes) = (order::batches(&lane.inputs[0], &lane.context), call.changes);
            let thread = tokio::task::spawn_blocking(move || calling.all(input, changes));
            let failure =
                stream::once(thread).filter_map(|done| async { done.unwrap_or_else(|panic| Err(panic.into())).err() });
            Ok(stream::poll_fn(move |context| batches.poll_recv(context)).map(Ok).chain(failure.map(Err)).boxed())
        }))
    }
}

struct Calling {
    caller: Caller,
    step: StepId,
    request: Vec<usize>,
    schema: SchemaRef,
    run: Arc<Run>,
    /// Closed once nobody wants more rows.
    sender: mpsc::Sender<RecordBatch>,
    rows: usize,
}

impl Calling {
    /// Calls that change something wait for all of the input, so that a bad row fails the run before any is made.
    fn all(mut self, mut input: Batches, changes: bool) -> Result<()> {
        let sender = self.sender.clone();
        let mut input = std::iter::from_fn(|| {
            Handle::current().block_on(async {
                tokio::select! {
                    () = sender.closed() => Some(Err(Error::Cancelled)),
                    batch = input.next() => batch,
                }
            })
        });
        if !changes {
            return input.try_for_each(|batch| self.batch(batch?));
        }
        let (mut store, mut count) = (Store::new(self.run.memory.clone()), 0);
        for batch in input {
            store.push(vec![batch?])?;
            count += 1;
        }
        let stored = || (0..count).flat_map(|number| lanes::each_of(store.read(number)));
        let requests = stored().map(|batch| batch.and_then(|batch| Ok(batch.project(&self.request)?)));
        self.caller
            .keep_journal(self.run.name(self.step), requests.map(|batch| batch.map_err(std::io::Error::other)))?;
        stored().try_for_each(|batch| self.batch(batch?))?;
        self.caller.into_journal().into_iter().for_each(|journal| self.run.calls.keep(journal));
        Ok(())
    }

    fn batch(&mut self, mut rest: RecordBatch) -> Result<()> {
        while rest.num_rows() > 0 {
            let rows = rest.slice(0, rest.num_rows().min(self.rows.clamp(FIRST_ROWS, MOST_ROWS)));
            let replies = self.caller.call(&rows.project(&self.request)?, &|| !self.sender.is_closed())?;
            let done = replies.batch.num_rows();
            let columns = [rows.slice(0, done).columns(), replies.batch.columns()].concat();
            let moved =
                |refusal: Refusal| Refusal { column: refusal.column.map(|at| at + rows.num_columns()), ..refusal };
            let refused = replies.refused.into_iter().map(moved).collect();
            let batch = self.run.refuse_values(self.step, &lanes::batch(&self.schema, columns, done)?, refused)?;
            // Units double as well, up to the usual size.
            let turn = (self.rows.min(order::UNIT_ROWS) + 1).ilog2() as usize + self.rows / order::UNIT_ROWS;
            self.sender.blocking_send(Turn::new(turn).mark(batch)).map_err(|_| Error::Cancelled)?;
            (self.rows, rest) = (self.rows + done, rest.slice(done, rest.num_rows() - done));
        }
        Ok(())
    }
}
