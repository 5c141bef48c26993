//! Runs a flow: its lanes encode rows, one writer appends them in order, and one commit publishes them.

mod preview;
mod verify;

use std::sync::Arc;
use std::time::{Duration, Instant};

use thalweg_connectors::file;
use thalweg_dsl::flow::Mode;

pub use preview::{Preview, Sample};

use crate::assemble::{Compiled, compile};
use crate::cluster::Session;
use crate::compile::{Learned, Purpose};
use crate::flow::Receipt;
use crate::load::{self, Staged};
use crate::run::{Counter, OnRefusal, Rejects, Run, Tally};
use crate::steps::target::Place;
use crate::{Error, Event, Failure, Flow, Options, Report, Result, Status};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

impl Flow {
    /// Checks the flow, then runs it. Unless it succeeds, the target is as it was.
    pub async fn run(&self, options: &Options) -> Result<Report, Failure> {
        options.tell_with(|| Event::FlowStarted { flow: self.name().to_owned() });
        let outcome = self.attempts(options).await;
        options.tell_with(|| match &outcome {
            Ok(report) => Event::FlowEnded { report: Box::new(report.clone()), error: None },
            Err(Failure { error, report }) => Event::FlowEnded { report: report.clone(), error: Some(error.clone()) },
        });
        outcome
    }

    async fn attempts(&self, options: &Options) -> Result<Report, Failure> {
        let started = Instant::now();
        let blank = Report { flow: self.name().to_owned(), run: uuid::Uuid::new_v4().to_string(), ..Report::default() };
        let mut learned = Learned::default();
        loop {
            let mut report = blank.clone();
            let outcome = self.attempt(options, &learned, &mut report).await;
            report.seconds = started.elapsed().as_secs_f64();
            options.mask.report(&mut report);
            match outcome {
                Ok(()) => return Ok(Report { status: Status::Succeeded, ..report }),
                Err(error) if learned.learn_from(&error, options) => {}
                Err(error) => {
                    let rows_loaded = if let Error::PartlyLoaded { accepted, .. } = error { accepted } else { 0 };
                    let error = options.mask.error(error);
                    return Err(Failure { error, report: Box::new(Report { rows_loaded, ..report }) });
                }
            }
        }
    }

    pub(crate) async fn compile_to_run(&self, options: &Options, learned: &Learned) -> Result<Compiled> {
        let (flow, settings, learned) = (self.clone(), options.clone(), learned.clone());
        options.cancel.guard_blocking(move || compile(&flow, &settings, &learned, Purpose::Run)).await?
    }

    async fn attempt(&self, options: &Options, learned: &Learned, report: &mut Report) -> Result<()> {
        let mut compiled = self.compile_to_run(options, learned).await?;
        options.tell_with(|| Event::Variables(compiled.variables.clone()));
        options.tell_with(|| Event::Planned(Arc::new(options.mask.explanation(self.explanation(&compiled)))));
        report.target.clone_from(&compiled.load.place.shown);
        let warnings = compiled.warnings.iter().map(|warning| format!("{}: {}", warning.span, warning.message));
        report.notes = warnings.chain(compiled.sources.iter().flat_map(|opened| opened.source.notes())).collect();
        if options.save_imports {
            let unsaved = compiled.imports.iter().filter_map(|(catalog, object)| catalog.save(object).err());
            report.notes.extend(unsaved.map(load::not_imported));
        }
        let cluster = Session::open(self, &mut compiled, learned, options, report).await?;
        let set_aside = |settings| match self.rehearsal {
            None => OnRefusal::SetAside(Box::new(Rejects::new(settings, &report.run))),
            Some(_) => OnRefusal::OnlyCount,
        };
        let run = Run::new(&compiled.steps, compiled.rejects.clone().map_or(OnRefusal::Fail, set_aside), options)?;
        if self.rehearsal.is_none() {
            run.calls.allow();
        }

        let staged = tokio::select! {
            biased;
            staged = options.cancel.guard(load::stage(&compiled, &run, options)) => staged.flatten(),
            never = tell_progress(&compiled, &run, options) => match never {},
        };
        cluster.close().await;
        let (staged, accepted) = match staged {
            Ok(staged) if staged.load.is_sent_in_parts() => {
                let sent = send(staged, &compiled, &run, options, report).await;
                (sent, run.tally(compiled.load.step).rows_out.get())
            }
            staged => (staged, 0),
        };
        report.count(run.tallies());
        let receipt = receipt(self, &compiled);
        let (place, mut done) = (compiled.load.place, std::mem::take(report));
        let finishing = tokio::task::spawn_blocking(move || (finish(staged, &run, &place, receipt, &mut done), done));
        let outcome;
        (outcome, *report) = finishing.await?;
        outcome
            .map_err(|cause| if accepted > 0 { Error::PartlyLoaded { cause: cause.into(), accepted } } else { cause })
    }
}

/// The flow's receipt, if loading the same rows once more would change the target again.
fn receipt(flow: &Flow, compiled: &Compiled) -> Option<Arc<dyn Receipt>> {
    let (receipt, syntax) = (flow.caller.as_ref()?.receipt.as_ref()?, flow.syntax.as_ref()?);
    // A subscription moves with the commit.
    if compiled.replication.is_some() {
        return None;
    }
    let datastore = syntax.target.as_ref()?.datastore.as_ref();
    let mut read = compiled.sources.iter().filter_map(|source| source.table.as_ref());
    let may_read_target = read.any(|found| {
        let is_target = found.object.definition.is_some()
            || found.connection.shown(&found.object.name) == compiled.load.place.shown;
        is_target && datastore.is_some_and(|datastore| thalweg_dsl::same_name(datastore, &found.connection.name))
    });
    let at = |location| file::resolved(&flow.project.root, location);
    let reads_own_file = compiled.sources.iter().any(|source| at(&source.shown) == at(&compiled.load.place.shown));
    let calls = compiled.steps.iter().any(|step| step.kind == "call");
    (matches!(compiled.load.mode, Mode::Append | Mode::History) || may_read_target || reads_own_file || calls)
        .then(|| receipt.clone())
}

async fn send(
    mut staged: Staged,
    compiled: &Compiled,
    run: &Arc<Run>,
    options: &Options,
    report: &mut Report,
) -> Result<Staged> {
    let (step, shared, (cancel, _until_dropped)) = (compiled.load.step, run.clone(), options.cancel.or_dropped());
    let send = move || load::send(&mut *staged.load, step, &shared, &cancel).map(|note| (staged, note));
    let (staged, note) = tokio::select! {
        sent = tokio::task::spawn_blocking(send) => sent??,
        never = tell_progress(compiled, run, options) => match never {},
    };
    report.notes.extend(note);
    Ok(staged)
}

/// Publishes the rejects, and commits. Ending a load may wait for its target, either way.
fn finish(
    mut staged: Result<Staged>,
    run: &Run,
    place: &Place,
    receipt: Option<Arc<dyn Receipt>>,
    report: &mut Report,
) -> Result<()> {
    if let OnRefusal::SetAside(rejects) = &run.on_refusal {
        staged = staged.and_then(|staged| rejects.check_share(report.rows_read).map(|()| staged));
        // Before the commit, so that no row is missing from both the target and the rejects.
        if matches!(staged, Ok(_) | Err(Error::TooManyRejects { .. })) && rejects.publish()? {
            report.rejects = Some(rejects.settings.shown.clone());
        }
    }
    let mut staged = staged?;
    receipt.map_or(Ok(()), |receipt| receipt.attach(&mut *staged.load))?;
    report.changes = staged.changes;
    staged.commit(place, report).inspect_err(|_| report.changes = None)?;
    report.notes.extend(run.calls.notes());
    report.notes.extend(run.calls.close().err().map(|error| format!("the next run may leave out calls: {error}")));
    Ok(())
}

async fn tell_progress(compiled: &Compiled, run: &Arc<Run>, options: &Options) -> std::convert::Infallible {
    if options.on_event.is_none() {
        return std::future::pending().await;
    }
    let bytes_total = compiled.sources.iter().map(|opened| opened.source.size().bytes).sum();
    let of_sources = |counter: fn(&Tally) -> &Counter| {
        run.tallies().filter(|(step, _)| step.is_source()).map(|(_, tally)| counter(tally).get()).sum()
    };
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let mut counts = Box::<Report>::default();
        counts.count(run.tallies());
        options.tell(Event::Counted(counts));
        options.tell(Event::Progress {
            bytes_read: of_sources(|tally| &tally.bytes),
            bytes_total,
            rows_read: of_sources(|tally| &tally.rows_in),
            rows_loaded: run.tally(compiled.load.step).rows_out.get(),
            rows_rejected: run.tallies().map(|(_, tally)| tally.rejected.get()).sum(),
        });
    }
}
