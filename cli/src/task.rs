//! What the user sees of a task: a line for each flow, what its scripts print, and an account at the end.

use std::sync::Arc;

use thalweg_engine::{Event, Options, Report, Status, TaskExplanation, TaskReport, printable};

use crate::progress::Progress;
use crate::summary::duration;
use crate::table::{Column, table};
use crate::terminal::{self, BOLD, GOOD, count};

/// Printed lines go to standard output, unless that is kept for JSON.
pub fn listen(options: &mut Options, is_json: bool) -> Arc<Progress> {
    let progress = Arc::new(Progress::default());
    let bar = progress.clone();
    options.on_event = Some(Arc::new(move |event| {
        let Event::Within { event, .. } = event else { return };
        match *event {
            Event::Printed { line } => bar.aside(|| {
                let line = line.split('\n').map(printable).collect::<Vec<_>>().join("\n");
                // A reader that has gone does not stop the task.
                if is_json { terminal::tell(line) } else { drop(terminal::data(&line)) }
            }),
            Event::FlowEnded { report, error: None } if !is_json => bar.aside(|| loaded(&report)),
            event => bar.show(event),
        }
    }));
    progress
}

fn loaded(flow: &Report) {
    let (name, rows, target) = (printable(&flow.flow), count(flow.rows_loaded, "row"), printable(&flow.target));
    terminal::tell(format!("{GOOD}Loaded{GOOD:#} {rows} into {target} in {} ({name})", duration(flow.seconds)));
    flow.notes.iter().for_each(|note| terminal::note(note));
    if let Some(file) = &flow.rejects {
        terminal::note(&format!("{} rejected, in {file}", count(flow.rows_rejected, "row")));
    }
}

pub fn summarize(report: &TaskReport) {
    report.caught.iter().for_each(|error| terminal::note(&format!("caught: {error}")));
    report.notes.iter().for_each(|note| terminal::note(note));
    if report.status == Status::Succeeded {
        let mut parts =
            vec![count(report.flows_succeeded, "flow"), format!("{} loaded", count(report.rows_loaded, "row"))];
        parts
            .extend((report.rows_rejected > 0).then(|| format!("{} rejected", terminal::number(report.rows_rejected))));
        parts
            .extend((report.steps_skipped > 0).then(|| format!("{} done before", count(report.steps_skipped, "step"))));
        let (name, time) = (printable(&report.task), duration(report.seconds));
        terminal::tell(format!("{GOOD}Finished{GOOD:#} {name} in {time}: {}", parts.join(", ")));
    }
}

/// For `explain`.
pub fn outline(TaskExplanation { task, schedule, variables, steps, .. }: &TaskExplanation) -> String {
    let schedule = schedule.as_ref().map(|schedule| format!(", {}", printable(schedule))).unwrap_or_default();
    let mut parts = vec![format!("{BOLD}Task {}{BOLD:#}{schedule}", printable(task))];
    parts.extend((!variables.is_empty()).then(|| {
        table([
            Column::new("variable", variables.iter().map(|variable| &variable.name)),
            Column::new("type", variables.iter().map(|variable| &variable.ty)),
            Column::new("default", variables.iter().map(|variable| variable.default.as_deref().unwrap_or_default())),
        ])
    }));
    parts.push(table([
        Column::new("step", steps.iter().map(|step| format!("{}{} {}", "│ ".repeat(step.depth), step.kind, step.name))),
        Column::new("loads", steps.iter().map(|step| step.target.as_deref().unwrap_or_default())),
        Column::new("at", steps.iter().map(|step| &step.place)),
    ]));
    parts.join("\n\n")
}
