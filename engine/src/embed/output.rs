//! A flow's rows as a stream.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use futures::{FutureExt, Stream};
use parking_lot::Mutex;
use thalweg_dsl::{Code, Diagnostic};
use tokio::sync::{mpsc, oneshot};

use crate::program::{BoxError, Load, Target};
use crate::{Cancel, Error, Failure, Flow, Options, Report};

/// The rows of a flow whose target has `output`, in order. The run goes on only as fast as they are taken.
///
/// The stream ends without an error only if the run has succeeded, so the rows are not to be trusted before that.
/// Dropping it cancels the run.
pub struct Output {
    schema: SchemaRef,
    batches: mpsc::Receiver<RecordBatch>,
    run: State,
    cancel: Cancel,
}

enum State {
    Running(SpawnedTask<Result<Report, Failure>>),
    Succeeded(Box<Report>),
    Failed,
}

impl Flow {
    /// The name that its target gives as `output`, if it has one.
    pub fn output(&self) -> Option<&str> {
        Some(self.syntax.as_ref()?.target.as_ref()?.output.as_ref()?)
    }

    /// Checks a flow whose target has `output`, and starts to run it as a task of the current runtime.
    pub async fn stream(&self, options: &Options) -> Result<Output, Failure> {
        let Some(name) = self.output() else { return Err(self.unstarted(self.lacks_output())) };
        let ((announce, mut announced), (sender, batches)) = (oneshot::channel(), mpsc::channel(2));
        let channel = Channel(Mutex::new(Some((announce, sender))));
        let (flow, own) = (self.clone(), options.clone().output(name, channel));
        let mut run = SpawnedTask::spawn(async move { flow.run(&own).await });
        let output = |schema, run| Output { schema, batches, run, cancel: options.cancel.clone() };
        tokio::select! {
            biased;
            Ok(schema) = &mut announced => Ok(output(schema, State::Running(run))),
            ended = &mut run => {
                let report = ended.map_err(|cause| self.unstarted(cause.into()))??;
                let schema = announced.try_recv().unwrap_or_else(|_| arrow::datatypes::Schema::empty().into());
                Ok(output(schema, State::Succeeded(Box::new(report))))
            }
        }
    }

    fn lacks_output(&self) -> Error {
        let target = self.syntax.iter().flat_map(|syntax| &syntax.target).map(|target| {
            Diagnostic::error(Code::BadTarget, &target.name.span, "this target has no `output` to stream")
                .help("give it `output: NAME` in place of its file or table, or run the flow")
        });
        Error::Mistakes(self.diagnostics.iter().cloned().chain(target).collect())
    }

    fn unstarted(&self, error: Error) -> Failure {
        Failure { error, report: Box::new(Report { flow: self.name().to_owned(), ..Report::default() }) }
    }
}

impl Output {
    /// That of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The report, once the run has succeeded. That of a failed run is in its [`Failure`].
    pub fn report(&self) -> Option<&Report> {
        if let State::Succeeded(report) = &self.run { Some(report) } else { None }
    }
}

impl Stream for Output {
    type Item = Result<RecordBatch, Failure>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { batches, run, cancel, .. } = &mut *self;
        if cancel.is_cancelled() {
            // Rows that were held back are sent by the commit, which only this can stop.
            batches.close();
        }
        if let State::Running(task) = run
            && let Poll::Ready(ended) = task.poll_unpin(context)
        {
            match ended.unwrap_or_else(|cause| Err(Failure { error: cause.into(), report: Box::default() })) {
                Ok(report) => *run = State::Succeeded(Box::new(report)),
                Err(Failure { error, report }) => {
                    *run = State::Failed;
                    batches.close();
                    let error = if cancel.is_cancelled() { Error::Cancelled } else { error };
                    return Poll::Ready(Some(Err(Failure { error, report })));
                }
            }
        }
        match run {
            // Only the run can tell the end: the channel closes after a failure too.
            State::Running(_) => match batches.poll_recv(context) {
                Poll::Ready(Some(batch)) => Poll::Ready(Some(Ok(batch))),
                _ => Poll::Pending,
            },
            State::Succeeded(_) => Poll::Ready(batches.try_recv().ok().map(Ok)),
            State::Failed => Poll::Ready(None),
        }
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output").field("schema", &self.schema).finish_non_exhaustive()
    }
}

/// Until its one load begins.
struct Channel(Mutex<Option<(oneshot::Sender<SchemaRef>, mpsc::Sender<RecordBatch>)>>);

impl Target for Channel {
    fn begin(&self, schema: SchemaRef) -> Result<Box<dyn Load>, BoxError> {
        let (announce, batches) = self.0.lock().take().ok_or("the run had to start over after it gave rows")?;
        announce.send(schema).map_err(|_| ABANDONED)?;
        Ok(Box::new(Sending(batches)))
    }

    fn can_start_over(&self) -> bool {
        false
    }
}

const ABANDONED: &str = "nothing takes its rows any more";

struct Sending(mpsc::Sender<RecordBatch>);

impl Load for Sending {
    fn write(&mut self, batch: RecordBatch) -> Result<(), BoxError> {
        Ok(self.0.blocking_send(batch).map_err(|_| ABANDONED)?)
    }

    fn commit(self: Box<Self>) -> Result<(), BoxError> {
        Ok(())
    }
}
