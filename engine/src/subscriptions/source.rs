//! What a subscription has at its source.

use std::sync::Arc;

use datafusion::logical_expr::Operator;
use thalweg_connectors::Request;
use thalweg_connectors::changes::{Feed, FeedKind, FeedSettings, Subscriber};
use thalweg_dsl::flow::Capture as By;
use thalweg_dsl::{Spanned, Text};

use super::Subscription;
use crate::assemble::compile;
use crate::changes::capture::{Capture, Method};
use crate::changes::run::counted;
use crate::changes::run::files::Consumed;
use crate::changes::store::{FeedPlace, Record, State};
use crate::changes::watermark;
use crate::compile::{Compiler, Learned, Purpose};
use crate::datastore::Endpoint;
use crate::expression::logic::holds;
use crate::expression::{Evaluator, Expression};
use crate::plan::{self, lanes};
use crate::{Error, Flow, Options, Project, Result};

impl Project {
    /// Asks the source what waits for a subscription. It stays unknown for a snapshot, where only a run can tell.
    pub fn ask_backlog(&self, subscription: &mut Subscription, options: &Options) -> Result<()> {
        let record = subscription.record()?;
        let Some(state) = &record.current else { return Ok(()) };
        if let (Some(feed), Some(position)) = (self.feed(subscription, &record, options)?, &state.feed) {
            let backlog = feed.backlog(&subscription.subscriber(), position)?;
            let counts = [(backlog.requests, "request"), (backlog.bytes, "byte")];
            subscription.backlog = counts.into_iter().find_map(|(count, noun)| Some(counted(count?, noun)));
        } else if !subscription.orphan && record.by != By::Snapshot.to_string() {
            let flow = self.callers_variables(&self.flow(&self.root.join(&subscription.file))?);
            let compiled = compile(&flow, &for_flow(&flow, &record, options), &Learned::default(), Purpose::Check)?;
            let own =
                compiled.replication.filter(|it| record.source.is(&it.capture.source) && record.id == it.capture.id);
            let Some(replication) = own else { return Ok(()) };
            subscription.backlog = match (&replication.capture.method, &state.files) {
                (Method::Log(source), Some(files)) => {
                    let mut consumed: Consumed = subscription.folder.value(files)?;
                    let new = source.as_ref().map(|source| consumed.take(source)).transpose()?;
                    Some(counted(new.map_or(0, |new| new.len() as u64), "file"))
                }
                (Method::Window, _) => {
                    rows_after(&replication.capture, &replication.told, state)?.map(|rows| counted(rows, "row"))
                }
                _ => None,
            };
        }
        Ok(())
    }

    pub(super) fn end_feed(&self, subscription: &Subscription, record: &Record, options: &Options) -> Result<()> {
        let position = record.current.as_ref().and_then(|state| state.feed.as_ref());
        let end = || match self.feed(subscription, record, options)? {
            Some(feed) => Ok(feed.remove(&subscription.subscriber(), position)?),
            None => Ok::<_, Error>(()),
        };
        end().map_err(|cause| {
            subscription
                .failed(&format!("{cause}\nIf the source is gone, or you end it there yourself, add `--forget`."))
        })
    }

    /// Through the datastore of its flow, or if that is gone, of the project.
    fn feed(&self, subscription: &Subscription, record: &Record, options: &Options) -> Result<Option<Arc<dyn Feed>>> {
        let Some(FeedPlace { datastore, object, key, additive }) = record.feed.clone() else { return Ok(None) };
        let alone = || Flow { project: self.clone(), ..Flow::default() };
        let flow = self.flow(&self.root.join(&subscription.file)).unwrap_or_else(|_| alone());
        let (options, learned) = (for_flow(&flow, record, options), Learned::default());
        let mut compiler = Compiler::new(&flow, &options, &learned, Purpose::Run);
        flow.syntax.iter().for_each(|syntax| compiler.declare(&syntax.variables));
        let name = Spanned { span: Text::detached("datastore", &datastore).span, value: datastore.clone() };
        let connection = compiler.connection(&name).map_err(|mistakes| {
            compiler.failure.take().unwrap_or_else(|| Error::Mistakes([mistakes.0, compiler.diagnostics].concat()))
        })?;
        if !record.source.is(&Endpoint::of_object(&self.root, &connection, &object, String::new())) {
            let cause = format!("`{datastore}` now leads to another server or database than when it last ran");
            return Err(Error::Failed { what: format!("cannot reach the source of {}", record.name), cause });
        }
        let kind = if record.by == By::Log.to_string() { FeedKind::Log } else { FeedKind::Odp };
        Ok(connection.store.and_then(|store| store.feed(&object, &FeedSettings { kind, key, additive })).transpose()?)
    }
}

impl Subscription {
    fn subscriber(&self) -> Subscriber {
        Subscriber { id: self.name.clone(), folder: self.folder.for_feed() }
    }
}

/// The configuration of its last run, and those of the values that the flow has variables for.
fn for_flow(flow: &Flow, record: &Record, options: &Options) -> Options {
    let declared = || flow.syntax.iter().flat_map(|syntax| &syntax.variables);
    let mut options = Options { configuration: record.owner.configuration.clone(), ..options.clone() };
    options.variables.retain(|(name, _)| declared().any(|(own, _)| thalweg_dsl::same_name(own, name)));
    options
}

/// How many rows lie beyond the watermark.
fn rows_after(capture: &Capture, conditions: &[Expression], state: &State) -> Result<Option<u64>> {
    let (order, Some(source)) = (&capture.order[0], capture.scanned()) else { return Ok(None) };
    let Some(high) = state.window.high.as_ref().and_then(|high| watermark::constant(high, order.ty())) else {
        return Ok(None);
    };
    let conditions = [conditions, &[Expression::column(order).compare(Operator::Gt, &high)]].concat();
    let read = Expression::slots_of(&conditions);
    let columns: Vec<usize> = (0..capture.columns.len()).filter(|at| read.contains(&capture.columns[*at])).collect();
    let schema = plan::schema(columns.iter().map(|at| &capture.columns[*at]));
    let (test, mut rows) = (Evaluator::new([&Expression::all(&conditions)], &schema)?, 0);
    for unit in capture.told(source, &conditions).read(&Request { columns, hints: Vec::new() })? {
        for block in unit? {
            let batch = block?.batch;
            let verdict = test.attempt(&lanes::batch(&schema, batch.columns().to_vec(), batch.num_rows())?);
            rows += verdict.map_or(0, |verdict| holds(&verdict[0]).count_set_bits() as u64);
        }
    }
    Ok(Some(rows))
}
